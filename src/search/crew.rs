//! The threads that expand a batch of states. Each writes only what is its own.

use std::{
    io,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use rayon::prelude::*;

use super::{Space, Stop, Tally, space::Group};
use crate::{
    prefetch::prefetch,
    property::{Judge, Sign},
    store::{Key, SHARDS, hash, keys, shard_of},
    system::{Expansion, Miss},
};

/// A batch ends when one thread has made this many words of successors, misses, or evaluations of
/// the claims. Limits are looked at between batches.
const BATCH_WORDS: usize = 1 << 20;
const BATCH_MISSES: usize = 1 << 13;
const BATCH_EVALUATIONS: u64 = 1 << 8;
/// Fewer states than this are not worth waking another thread for.
const WORTH_SHARING: usize = 256;

/// For `with_min_len`: work on so few states is not split.
pub fn grain(states: usize) -> usize {
    if states < WORTH_SHARING { usize::MAX } else { 1 }
}

/// States to expand, in units that threads take one at a time.
pub struct Supply<F> {
    /// Appends the words of one unit's keys.
    read: F,
    units: usize,
    states: usize,
    next: AtomicUsize,
}

impl<F: Fn(usize, &mut Vec<u64>) -> io::Result<()> + Sync> Supply<F> {
    pub fn new(units: usize, states: usize, read: F) -> Self {
        Self { read, units, states, next: 0.into() }
    }

    /// Appends a unit, if one is left.
    fn read_next(&self, words: &mut Vec<u64>) -> io::Result<bool> {
        let unit = self.next.fetch_add(1, Relaxed);
        if unit < self.units { (self.read)(unit, words).map(|()| true) } else { Ok(false) }
    }
}

pub struct Crew {
    workers: Vec<Worker>,
    /// The most words of successors that one thread makes in a batch.
    quota: usize,
}

/// Aligned so that no two threads write to one cache line.
#[repr(align(128))]
struct Worker {
    todo: Vec<u64>,
    /// States that wait for the tables to be filled.
    deferred: Vec<u64>,
    /// Successors, by shard.
    outbox: Vec<Vec<u64>>,
    misses: Vec<Miss>,
    judge: Judge,
    tally: Tally,
}

impl Crew {
    /// Its buffers take a small part of `allowance` bytes. It is smaller the more `processes` share it.
    pub fn new(space: &Space, allowance: usize, processes: usize) -> Self {
        let worker = |_| Worker {
            todo: Vec::new(),
            deferred: Vec::new(),
            outbox: vec![Vec::new(); SHARDS],
            misses: Vec::new(),
            judge: Judge::new(&space.goals.properties),
            tally: Tally::default(),
        };
        let threads = rayon::current_num_threads();
        Self {
            workers: (0..threads).map(worker).collect(),
            quota: (allowance / threads / 512).clamp(1024, BATCH_WORDS / (processes - 1).max(1)),
        }
    }

    /// Expands one batch, and says whether states are left for another.
    pub fn expand<const W: usize>(
        &mut self,
        space: &Space,
        depth: u32,
        supply: &Supply<impl Fn(usize, &mut Vec<u64>) -> io::Result<()> + Sync>,
    ) -> Result<bool, Stop> {
        let (over, quota) = (AtomicBool::new(false), self.quota);
        let crew = if supply.states < WORTH_SHARING { 1 } else { self.workers.len() };
        let workers = &mut self.workers[..crew];
        workers
            .par_iter_mut()
            .try_for_each(|worker| worker.work::<W>(space, depth, supply, quota, &over))?;
        let busy = workers.iter().any(|worker| !worker.todo.is_empty());
        Ok(busy || supply.next.load(Relaxed) < supply.units)
    }

    pub fn take_misses(&mut self) -> Vec<Miss> {
        self.workers.iter_mut().flat_map(|worker| worker.misses.drain(..)).collect()
    }

    /// The successors for one shard that the last batch made.
    pub fn successors(&self, shard: usize) -> impl Iterator<Item = &[u64]> {
        self.workers
            .iter()
            .map(move |worker| &worker.outbox[shard][..])
            .filter(|words| !words.is_empty())
    }

    pub fn clear_successors(&mut self) {
        self.workers.iter_mut().flat_map(|worker| &mut worker.outbox).for_each(Vec::clear);
    }

    pub fn dismiss(&mut self) {
        self.workers.clear();
    }

    /// Whether it has found what ends the search.
    pub fn is_decided(&self, space: &Space) -> bool {
        self.workers.iter().any(|worker| space.goals.is_decided(&worker.tally))
    }

    /// Ends a level, finished or not, and gives what was seen in it.
    pub fn finish(&mut self, space: &Space) -> Tally {
        let mut total = Tally::default();
        for worker in &mut self.workers {
            total.add(&std::mem::take(&mut worker.tally), &space.tables);
            worker.todo.clear();
            worker.deferred.clear();
            worker.misses.clear();
        }
        total
    }
}

impl Worker {
    fn work<const W: usize>(
        &mut self,
        space: &Space,
        depth: u32,
        supply: &Supply<impl Fn(usize, &mut Vec<u64>) -> io::Result<()> + Sync>,
        quota: usize,
        over: &AtomicBool,
    ) -> Result<(), Stop> {
        let (mut group, size) =
            (Group::<W>::default(), W * Expansion::<W>::group_size(&space.tables));
        let (mut made, evaluated) = (0, self.judge.evaluations());
        // It is written once a batch, so reading it costs nothing.
        while !over.load(Relaxed) {
            while self.todo.len() < size && supply.read_next(&mut self.todo)? {}
            if self.todo.is_empty() {
                break;
            }
            let rest = self.todo.len().saturating_sub(size);
            let keys = keys::<W>(&self.todo[rest..]);
            space.expand(keys, &mut group, &mut self.misses);
            let unexpanded =
                keys.iter().zip(&group.expansion.surveys).filter(|(_, survey)| survey.is_none());
            self.deferred.extend(unexpanded.flat_map(|(key, _)| key));
            self.todo.truncate(rest);
            self.judge(space, depth, &group);
            self.post(space, depth, &group);
            made += size + W * group.expansion.targets.len();
            if made > quota
                || self.misses.len() > BATCH_MISSES
                || self.judge.evaluations() > evaluated + BATCH_EVALUATIONS
            {
                over.store(true, Relaxed);
            }
        }
        self.todo.append(&mut self.deferred);
        self.misses.sort_unstable();
        self.misses.dedup();
        self.tally.stop.take().map_or(Ok(()), Err)
    }

    fn judge<const W: usize>(&mut self, space: &Space, depth: u32, group: &Group<W>) {
        let (Space { system, goals, tables, .. }, expansion) = (space, &group.expansion);
        for (index, (survey, &plain)) in expansion.surveys.iter().zip(&group.plain).enumerate() {
            if let (&Some(survey), true) = (survey, plain) {
                let state = expansion.state(index);
                self.judge.examine(system, tables, state, survey, |sign| {
                    self.tally.note(sign, tables, state, depth)
                });
                self.tally.transitions += expansion.edges_from(index).len() as u64;
            }
        }
        for &(edge, entry) in &group.entries {
            if let Some((counting, count)) = entry {
                self.tally.count_entries(counting, count, 1);
            }
            if let Some(property) = goals.violated_by(entry) {
                let (state, node, one) = group.origin(tables, edge);
                self.tally.note(
                    &Sign::Violated(property, Some((node, one))),
                    tables,
                    &state,
                    depth,
                );
            }
        }
    }

    fn post<const W: usize>(&mut self, space: &Space, depth: u32, group: &Group<W>) {
        let outbox: &mut [Vec<u64>; SHARDS] =
            (&mut self.outbox[..]).try_into().expect("one for each shard");
        let mut post = |(_, key): (usize, &Key<W>)| {
            let words = &mut outbox[shard_of(hash(key))];
            words.extend_from_slice(key);
            prefetch(words, words.len() + 8);
        };
        let Some(horizon) = space.goals.horizon else { return group.successors().for_each(post) };
        let mut state = space.tables.first_state();
        for successor in group.successors() {
            space.layout.unpack(successor.1, &mut state);
            if depth + 1 + space.tables.backlog(&state) <= horizon {
                post(successor);
            }
        }
    }
}
