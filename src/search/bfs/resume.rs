//! Takes a breadth-first search apart for a checkpoint, and puts it together again.

use rayon::prelude::*;

use super::{Bfs, Levels};
use crate::{
    limits::{Budget, Stop},
    search::{
        Exchange, Observations, Resources, Search, SearchProgress, StateSpace, Termination,
        observations::Inspector, workers::WorkerPool,
    },
    store::{Key, SHARDS, Shard, with_width},
};

/// Stored states are checked again this many at a time.
const CHUNK: usize = 4096;

impl Bfs {
    /// Takes this process's shards in order, and spills them if they do not fit.
    pub fn restore(
        space: &StateSpace,
        level_sizes: Vec<u64>,
        resources: Resources,
        mut next_shard: impl FnMut() -> Result<Shard, Stop>,
    ) -> Result<Self, Stop> {
        let (mut levels, budget) = (Levels::new(level_sizes), resources.budget);
        for index in 0..SHARDS {
            levels.shards[index] = next_shard()?;
            if let Some(disk) = levels.disk(budget) {
                levels.shards[index].spill(disk)?;
            }
            with_width!(space.layout.width(), W => levels.spill_if_needed::<W>(space, budget))?;
            budget.check(0)?;
        }
        Ok(Self { levels, pool: WorkerPool::new(space, resources) })
    }

    /// Checks every expanded state again, and gives what they show.
    pub fn observe_again(
        &self,
        space: &StateSpace,
        Resources { budget, communicator }: Resources,
    ) -> Result<Observations, Stop> {
        let Some(deepest) = self.levels.frontier_depth().checked_sub(1) else {
            return Ok(Observations::default());
        };
        budget.report("checking the saved states", self.levels.sizes.iter().sum(), deepest);
        let observe = |shard| {
            with_width!(space.layout.width(), W => {
                observe_shard::<W>(space, shard, deepest, budget)
            })
        };
        let add = |mut total: Observations, part: Observations| {
            total.add(&part, &space.tables);
            total
        };
        let own = self
            .levels
            .shards
            .par_iter()
            .map(observe)
            .try_reduce(Observations::default, |a, b| Ok(add(a, b)));
        Ok(communicator
            .try_all_gather(Exchange::Observations, own)?
            .into_iter()
            .fold(Observations::default(), add))
    }
}

fn observe_shard<const W: usize>(
    space: &StateSpace,
    shard: &Shard,
    deepest: u32,
    budget: &Budget,
) -> Result<Observations, Stop> {
    let mut inspector = Inspector::new(space);
    let mut inspect = |keys: &[Key<W>], depths: &[u32]| match budget.check(0) {
        Ok(()) => space.expand_again(keys, |first, group| {
            inspector.inspect(space, group, |index| depths[first + index])
        }),
        Err(stop) => inspector.stop = Some(stop),
    };
    let (mut keys, mut depths) = (Vec::new(), Vec::new());
    budget.check(0)?;
    shard.scan::<W>(&(0..=deepest), |key, depth| {
        keys.push(*key);
        depths.push(depth);
        if keys.len() == CHUNK {
            inspect(&std::mem::take(&mut keys), &std::mem::take(&mut depths));
        }
    })?;
    inspect(&keys, &depths);
    inspector.stop.map_or(Ok(inspector.observations), Err)
}

impl<'a> Search<'a, Bfs> {
    /// Goes on from a state between two levels.
    pub fn resume(
        space: StateSpace,
        progress: SearchProgress,
        bfs: Bfs,
        resources: Resources<'a>,
    ) -> Self {
        let is_exhausted = bfs.level_sizes().last() == Some(&0);
        let mut search = Self::from_parts(space, progress, bfs, resources);
        search.unverified = is_exhausted.then_some(Termination::Exhausted);
        search.rebuild_new_paths();
        search
    }

    /// What a checkpoint is made from.
    pub fn parts(&self) -> (&StateSpace, &SearchProgress, &Bfs) {
        (&self.space, &self.progress, &self.strategy)
    }
}
