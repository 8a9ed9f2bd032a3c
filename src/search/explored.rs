//! The states of a complete search, as much as an analysis may see of them.

use super::{Bfs, Counts, Exchange, Resources, Search, Strategy, Termination, Witness};
use crate::{
    limits::{Budget, Stop},
    store::{Key, Layout, Shard, keys, overlap},
    system::{System, Transition},
    tables::Tables,
};

/// Every reachable state of a system, or those that a verified reduction keeps.
pub struct ExploredStates<'a> {
    search: Search<'a, Bfs>,
    counts: Counts,
    is_reduced: bool,
}

impl<'a> Search<'a, Bfs> {
    /// Its states, if it has been through all of them.
    pub fn into_explored(self) -> Option<ExploredStates<'a>> {
        let outcome = self.outcome();
        let (counts, is_reduced) = (outcome.counts, !outcome.reduced_kinds.is_empty());
        (outcome.termination == Some(Termination::Exhausted)).then_some(ExploredStates {
            search: self,
            counts,
            is_reduced,
        })
    }
}

impl ExploredStates<'_> {
    pub fn system(&self) -> &System {
        &self.search.space.system
    }

    /// They hold all that these states need to be expanded.
    pub fn tables(&self) -> &Tables {
        self.search.tables()
    }

    pub fn layout(&self) -> &Layout {
        &self.search.space.layout
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn is_reduced(&self) -> bool {
        self.is_reduced
    }

    /// Whether other processes hold some of the states.
    pub fn is_distributed(&self) -> bool {
        self.search.resources.communicator.size() > 1
    }

    /// Visits the key of each state that this process holds, in no useful order.
    pub fn for_each_key<const W: usize>(&self, mut visit: impl FnMut(&Key<W>)) -> Result<(), Stop> {
        for shard in self.search.strategy.shards() {
            self.scan(shard, &mut visit)?;
        }
        Ok(())
    }

    /// The keys of all states, in no useful order. In a cluster only process 0 gets them.
    pub fn gather_keys<const W: usize>(
        &self,
        budget: &Budget,
    ) -> Result<Option<Vec<Key<W>>>, Stop> {
        let communicator = self.search.resources.communicator;
        let states = if communicator.index() == 0 { self.counts.states as usize } else { 0 };
        communicator
            .try_all_gather(Exchange::Room, budget.make_room(states * size_of::<Key<W>>()))?;
        let mut all = Vec::with_capacity(states);
        for shard in self.search.strategy.shards() {
            let scanned = self.scan::<W>(shard, |key| all.push(*key));
            communicator.try_all_gather(Exchange::Room, scanned)?;
            let mut payloads = vec![Vec::new(); communicator.size()];
            if communicator.index() > 0 {
                payloads[0].extend(all.drain(..).flatten().flat_map(u64::to_le_bytes));
            }
            for payload in communicator.all_to_all(Exchange::Keys, payloads)? {
                let words: Vec<u64> =
                    payload.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
                all.extend_from_slice(keys::<W>(&words));
            }
        }
        Ok((communicator.index() == 0).then_some(all))
    }

    fn scan<const W: usize>(
        &self,
        shard: &Shard,
        mut visit: impl FnMut(&Key<W>),
    ) -> Result<(), Stop> {
        let tag_mask = self.search.space.tag_mask::<W>();
        self.search.resources.budget.check(0)?;
        Ok(shard.scan::<W>(&(0..=u32::MAX), |key, _| {
            if !overlap(key, &tag_mask) {
                visit(key);
            }
        })?)
    }

    /// A shortest path to one of the states.
    pub fn path_to(&self, witness: &Witness) -> Result<Vec<Transition>, Stop> {
        let Search { space, strategy, resources, .. } = &self.search;
        strategy.path_to(
            space,
            witness,
            Resources { budget: &resources.budget.overtime(), ..*resources },
        )
    }
}
