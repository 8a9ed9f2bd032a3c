//! Depth-first search. It goes down a batch of states at a time, so that threads can share it.

use std::sync::Arc;

use rayon::prelude::*;

use super::{
    Budget, Goals, Space, Stop, Tally, Team,
    crew::{Crew, Supply, grain},
    reduction,
};
use crate::{
    property::Property,
    store::{FIRST_SHARD, KeySet, SHARDS, keys, with_width},
    system::{Choice, System},
};

/// About how many cells each thread expands in a batch.
const BATCH_CELLS: usize = 2048;
/// How many states a thread takes at a time.
const UNIT: usize = 32;

pub struct Descent {
    pub space: Space,
    pub states: u64,
    pub tally: Tally,
    /// A way to each violation, which need not be short.
    pub paths: Vec<(Property, Vec<Choice>)>,
    /// Whether every state was visited.
    pub exhausted: Result<bool, Stop>,
}

/// The new successors of the batch in the frame below.
struct Frame {
    waiting: Vec<u64>,
    batch: Vec<u64>,
}

pub fn depth_first(system: &Arc<System>, goals: Goals, budget: &Budget) -> Result<Descent, Stop> {
    let mut space = Space::new(system.clone(), goals)?;
    loop {
        let width = space.layout.width();
        let mut descent = Descent {
            space,
            states: 1,
            tally: Tally::default(),
            paths: Vec::new(),
            exhausted: Ok(false),
        };
        descent.exhausted = with_width!(width, W => descent.descend::<W>(budget));
        if descent.exhausted == Ok(false) && descent.space.layout.width() > width {
            space = descent.space;
            continue;
        }
        if descent.exhausted != Ok(true) {
            return Ok(descent);
        }
        match reduction::refuted(&descent.space, budget, &Team::default()) {
            Ok(refuted) if !refuted.is_empty() => {
                let mut goals = descent.space.goals;
                goals.eager.exclude(refuted);
                space = Space::new(system.clone(), goals)?;
            }
            verified => return Ok(Descent { exhausted: verified.map(|_| true), ..descent }),
        }
    }
}

impl Descent {
    /// Says whether it visited every state. It gives up when keys grow wider.
    fn descend<const W: usize>(&mut self, budget: &Budget) -> Result<bool, Stop> {
        let mut crew = Crew::new(&self.space, budget.allowance(), 1);
        let mut seen: Vec<KeySet> = (0..SHARDS).map(|_| KeySet::default()).collect();
        seen[FIRST_SHARD].extend(&[[0; W]], |_| {});
        let batch_words = W
            * (BATCH_CELLS * rayon::current_num_threads()).div_ceil(self.space.system.nodes() * W);
        let mut stack = vec![Frame { waiting: vec![0; W], batch: Vec::new() }];
        while let Some(top) = stack.last_mut() {
            if top.waiting.is_empty() {
                stack.pop();
                continue;
            }
            top.batch = top.waiting.split_off(top.waiting.len().saturating_sub(batch_words));
            let depth = stack.len() - 1;
            let new =
                self.expand::<W>(&stack[depth].batch, depth as u32, &mut crew, &mut seen, budget);
            if self.space.layout.width() > W {
                return new.map(|_| false);
            }
            // What the batch showed stands even if a limit cut it short.
            self.note::<W>(&crew.finish(&self.space), &stack[..depth]);
            let new = new?;
            if self.space.goals.is_decided(&self.tally) {
                return Ok(false);
            }
            let states = self.states + (new.len() / W) as u64;
            if let Some(most) = budget.states().filter(|&most| states > most) {
                return Err(Stop::States(most));
            }
            self.states = states;
            budget.report("searching depth first", states, depth as u32);
            stack.push(Frame { waiting: new, batch: Vec::new() });
        }
        Ok(true)
    }

    /// Gives a batch's new successors. It breaks off if keys grow wider.
    fn expand<const W: usize>(
        &mut self,
        batch: &[u64],
        depth: u32,
        crew: &mut Crew,
        seen: &mut [KeySet],
        budget: &Budget,
    ) -> Result<Vec<u64>, Stop> {
        let units: Vec<&[u64]> = batch.chunks(UNIT * W).collect();
        let supply = Supply::new(units.len(), batch.len() / W, |unit, words: &mut Vec<u64>| {
            words.extend(units[unit]);
            Ok(())
        });
        let (mut new, mut more) = (Vec::new(), true);
        while more && self.space.layout.width() == W {
            more = crew.expand::<W>(&self.space, depth, &supply)?;
            let store = |mut new: Vec<u64>, (shard, set): (usize, &mut KeySet)| {
                let before = set.bytes();
                crew.successors(shard)
                    .for_each(|words| set.extend(keys::<W>(words), |key| new.extend(key)));
                if set.bytes() > before {
                    budget.check(2 * set.bytes()).map(|()| new)
                } else {
                    Ok(new)
                }
            };
            let sets = seen.par_iter_mut().enumerate().with_min_len(grain(batch.len() / W).max(32));
            new.extend(sets.try_fold(Vec::new, store).collect::<Result<Vec<_>, _>>()?.concat());
            crew.clear_successors();
            self.space.fill(&mut crew.take_misses(), budget)?;
            budget.check(0)?;
        }
        Ok(new)
    }

    /// Adds a batch's tally, with the way down through the `frames` below it to each new violation.
    fn note<const W: usize>(&mut self, tally: &Tally, frames: &[Frame]) {
        let space = &self.space;
        for (&property, witness) in
            tally.witnesses.iter().filter(|(p, _)| !self.tally.witnesses.contains_key(p))
        {
            let mut path = Vec::from_iter(
                witness.last.map(|(node, one)| space.tables.choice(&witness.state, node, &one)),
            );
            let mut target = space.layout.pack::<W>(&witness.state);
            for frame in frames.iter().rev() {
                let mut origin = None;
                space.find_origin(&frame.batch, &target, &mut origin);
                let origin = origin.expect("each state was found from the batch below it");
                target = space.layout.pack(&origin.0);
                path.push(space.choice(&origin));
            }
            path.reverse();
            self.paths.push((property, path));
        }
        self.tally.add(tally, &space.tables);
    }
}
