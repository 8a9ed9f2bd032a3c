//! From one level to the next: expand in batches, share out the successors, drop the duplicates.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Bfs, Ending};
use crate::{
    search::{
        Stop, Tally,
        crew::{Supply, grain},
    },
    store::{BLOCK, Disk, Run, SHARDS, Shard, overlap, with_width},
    system::Miss,
};

/// Whether a level was expanded to its end, or must be begun again with wider keys.
#[derive(PartialEq)]
enum Pass {
    Whole,
    Widened,
}

impl Bfs<'_> {
    /// Makes the next level the frontier, or says how the search ends.
    pub(super) fn next_level(&mut self) -> Result<Option<Ending>, Stop> {
        loop {
            let width = self.space.layout.width();
            let pass = with_width!(width, W => self.expand_frontier::<W>());
            let own = self.crew.finish(&self.space);
            let step = self.team.gather(own).and_then(|tallies| {
                let mut tally = Tally::default();
                tallies.iter().for_each(|part| tally.add(part, &self.space.tables));
                // Processes that stop within a level may not all have tabled what the others saw.
                if pass.is_ok() || self.team.size() == 1 {
                    self.standing.tally.add_findings(&tally, &self.space.tables);
                }
                match pass? {
                    Pass::Whole => with_width!(width, W => self.conclude::<W>(&tally)).map(Some),
                    Pass::Widened => Ok(None),
                }
            });
            if !matches!(step, Ok(Some(None))) {
                self.shards.iter_mut().for_each(Shard::discard);
                self.crew.clear_successors();
            }
            if let Some(ending) = step? {
                return Ok(ending);
            }
        }
    }

    fn expand_frontier<const W: usize>(&mut self) -> Result<Pass, Stop> {
        let runs: Vec<Arc<Run>> =
            self.shards.iter().filter_map(|shard| shard.frontier.clone()).collect();
        let size = runs.iter().map(|run| run.len()).sum();
        // A file is read in longer stretches than memory is.
        let unit = if self.spilling { size / (SHARDS * BLOCK * 16) } else { 1 }.clamp(1, 64);
        let mut units: Vec<(&Run, usize)> = runs
            .iter()
            .flat_map(|run| (0..run.blocks()).step_by(unit).map(|block| (&**run, block)))
            .collect();
        // States that are near in order share cells, whose rows then stay in the cache.
        units.sort_by_key(|&(run, block)| block * 1024 / run.blocks());
        let supply = Supply::new(units.len(), size, |index, words: &mut Vec<u64>| {
            let (run, first) = units[index];
            run.read_keys::<W>(first..run.blocks().min(first + unit), |keys| {
                words.extend_from_slice(keys.as_flattened())
            })
        });
        let depth = self.frontier_depth();
        loop {
            let more = self.crew.expand::<W>(&self.space, depth, &supply);
            let batches = self.team.agree(more.map(|more| (more, self.crew.take_misses())))?;
            let more = batches.iter().any(|&(more, _)| more);
            let misses: Vec<Miss> = batches.into_iter().flat_map(|(_, misses)| misses).collect();
            let received = self.share_successors()?;
            let status = self.absorb::<W>(&received, misses, size);
            let widened = self.space.layout.width() > W;
            if !more || widened || status.is_err() {
                // A process that stops alone meets the others at their next batch, which it ends.
                self.team.agree(status.map(|()| (false, Vec::<Miss>::new())))?;
                return Ok(if widened { Pass::Widened } else { Pass::Whole });
            }
        }
    }

    /// Sends the other processes the successors that are theirs. Gives those received, by shard.
    fn share_successors(&self) -> Result<Vec<Vec<u64>>, Stop> {
        if self.team.size() == 1 {
            return Ok(Vec::new());
        }
        let mut parcels = vec![Vec::new(); self.team.size()];
        for shard in (0..SHARDS).filter(|&shard| self.team.owner(shard) != self.team.index()) {
            let parcel = &mut parcels[self.team.owner(shard)];
            for words in self.crew.successors(shard) {
                parcel.extend(
                    [shard as u64, words.len() as u64]
                        .iter()
                        .chain(words)
                        .flat_map(|word| word.to_le_bytes()),
                );
            }
        }
        let mut received = vec![Vec::new(); SHARDS];
        for parcel in self.team.exchange(parcels)? {
            let mut words =
                parcel.as_chunks::<8>().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
            while let (Some(shard), Some(len)) = (words.next(), words.next()) {
                received[shard as usize].extend(words.by_ref().take(len as usize));
            }
        }
        Ok(received)
    }

    /// Stores a batch's successors while its misses are filled.
    fn absorb<const W: usize>(
        &mut self,
        received: &[Vec<u64>],
        mut misses: Vec<Miss>,
        size: usize,
    ) -> Result<(), Stop> {
        let decided = self.crew.is_decided(&self.space);
        let Self { shards, crew, space, team, budget, .. } = self;
        let mut store = || {
            shards.par_iter_mut().enumerate().with_min_len(grain(size)).try_for_each(
                |(index, shard)| {
                    let parts =
                        crew.successors(index).chain(received.get(index).map(Vec::as_slice));
                    for words in parts.filter(|_| !decided && team.owner(index) == team.index()) {
                        let before = shard.found_bytes();
                        shard.add::<W>(words);
                        // Shards fill evenly, so when one grows the others are about to.
                        if shard.found_bytes() > before {
                            budget.check(2 * shard.found_bytes())?;
                        }
                    }
                    Ok::<_, Stop>(())
                },
            )
        };
        let (filled, stored) = if misses.is_empty() || grain(size) > 1 {
            (space.fill(&mut misses, budget), store())
        } else {
            rayon::join(|| space.fill(&mut misses, budget), store)
        };
        self.crew.clear_successors();
        filled.and(stored)?;
        if grain(size) == 1 || self.frontier_depth().is_multiple_of(64) {
            self.relieve::<W>()?;
            self.budget.report(self.stage, self.standing.states, self.standing.depth);
        }
        self.budget.check(0)
    }

    /// Moves states to disk if they take more than their share of memory. Memory that one part
    /// frees may not serve the other, so finished levels and the next level each have their own.
    pub(super) fn relieve<const W: usize>(&mut self) -> Result<(), Stop> {
        let Some(disk) = self.budget.disk() else { return Ok(()) };
        let share = self.budget.allowance().saturating_sub(self.space.tables.bytes() * 2) / 3;
        let (runs, found) = self.shards.iter().fold((0, 0), |(runs, found), shard| {
            (runs + shard.run_bytes(), found + shard.found_bytes())
        });
        if runs > share && !self.spilling {
            self.spilling = true;
            self.shards.par_iter_mut().try_for_each(|shard| shard.spill(disk))?;
        }
        // A full set doubles at its next batch or so; emptying it instead keeps its slots in use.
        let full = |shard: &&mut Shard| shard.is_nearly_full::<W>();
        if found * 3 / 2 > share.max(1 << 20) {
            self.shards
                .par_iter_mut()
                .filter(full)
                .try_for_each(|shard| shard.set_aside::<W>(disk))?;
        }
        Ok(())
    }

    fn run_disk(&self) -> Option<&Arc<Disk>> {
        self.budget.disk().filter(|_| self.spilling)
    }

    /// Seals the level that has been found, and adopts it unless the search ends here.
    fn conclude<const W: usize>(&mut self, tally: &Tally) -> Result<Option<Ending>, Stop> {
        if self.space.goals.is_decided(&self.standing.tally) {
            return Ok(Some(Ending::Decided));
        }
        let (depth, tags, budget) =
            (self.frontier_depth() + 1, self.space.tag_mask::<W>(), self.budget);
        let (disk, searched) = (self.run_disk().cloned(), !self.space.tables.is_graded());
        let found: usize = self.shards.iter().map(Shard::found_len).sum();
        let seal = |shard: &mut Shard| {
            budget.check(3 * size_of::<[u64; W]>() * shard.found_len())?;
            let new = shard.seal::<W>(depth, searched, disk.as_ref())?;
            let untagged = new.iter().filter(|key| !overlap(key, &tags));
            Ok((new.len() as u64, untagged.count() as u64))
        };
        let add = |a: (u64, u64), b: (u64, u64)| (a.0 + b.0, a.1 + b.1);
        let shards = self
            .shards
            .par_iter_mut()
            .with_min_len(grain(found))
            .filter(|shard| shard.found_len() > 0);
        let own = shards.map(seal).try_reduce(|| (0, 0), |a, b| Ok(add(a, b)));
        let (stored, states) = self.team.agree(own)?.into_iter().fold((0, 0), add);

        let standing = &mut self.standing;
        if let Some(most) = budget.states().filter(|&most| standing.states + states > most) {
            return Err(Stop::States(most));
        }
        standing.tally.add(tally, &self.space.tables);
        standing.tabled = self.space.tables.reactions();
        standing.levels.push(stored);
        standing.stored += stored;
        standing.states += states;
        standing.depth = if states > 0 { depth } else { standing.depth };
        self.shards.iter_mut().for_each(Shard::advance);
        if stored == 0 {
            return Ok(Some(Ending::Exhausted));
        }
        let shards = self
            .shards
            .par_iter_mut()
            .with_min_len(grain(found))
            .filter(|shard| shard.to_merge(searched).is_some());
        let merged = shards.try_for_each(|shard| {
            budget.check(if disk.is_some() { 0 } else { 2 * shard.run_bytes() })?;
            Ok(shard.merge::<W>(searched, disk.as_ref())?)
        });
        self.team.agree(merged).map(|_| None)
    }
}
