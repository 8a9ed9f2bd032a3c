//! Breadth-first search, a level at a time, over sharded states.

mod checkpoint;
mod level;
mod path;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use checkpoint::{CheckpointError, Checkpoints};

use super::{Budget, Goals, Space, Stop, Tally, Team, crew::Crew, reduction};
use crate::{
    store::{FIRST_SHARD, SHARDS, Shard},
    system::{Eager, System},
};

/// The reduction is verified each time that the tables have grown this many times over, so that a
/// wrong assumption is dropped early and all verifications together cost little more than the last.
const VERIFY_GROWTH: usize = 8;

pub struct Bfs<'a> {
    pub space: Space,
    pub standing: Standing,
    pub shards: Vec<Shard>,
    /// What [`Budget::report`] calls this search.
    pub stage: &'static str,
    crew: Crew,
    budget: &'a Budget,
    team: &'a Team,
    /// Whether finished levels go to disk.
    spilling: bool,
}

/// Where a search stands between two levels. It is the same in every process.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    /// The states at each depth, with the copies that carry a watch. The last level is the frontier.
    levels: Vec<u64>,
    /// The distinct states so far, and the depth of the deepest.
    pub states: u64,
    pub depth: u32,
    /// Every key stored so far, with those of attempts whose reduction was refuted.
    pub stored: u64,
    /// What the expanded levels showed.
    pub tally: Tally,
    pub ending: Option<Ending>,
    /// The ending that stands once the reduction is verified.
    unverified: Option<Ending>,
    /// The size of the tables after the last whole level.
    tabled: usize,
    /// The size of the tables when the reduction was last verified.
    verified_at: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exhausted,
    Decided,
}

impl<'a> Bfs<'a> {
    pub fn new(
        system: Arc<System>,
        goals: Goals,
        budget: &'a Budget,
        team: &'a Team,
    ) -> Result<Self, Stop> {
        let standing = Standing { levels: vec![1], states: 1, stored: 1, ..Standing::default() };
        let mut search = Self::without_states(Space::new(system, goals)?, standing, budget, team);
        if team.owner(FIRST_SHARD) == team.index() {
            search.shards[FIRST_SHARD] = Shard::with_first_state();
        }
        Ok(search)
    }

    fn without_states(
        space: Space,
        standing: Standing,
        budget: &'a Budget,
        team: &'a Team,
    ) -> Self {
        Self {
            crew: Crew::new(&space, budget.allowance(), team.size()),
            shards: (0..SHARDS).map(|_| Shard::default()).collect(),
            space,
            standing,
            stage: "searching",
            budget,
            team,
            spilling: false,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.standing.ending == Some(Ending::Exhausted)
    }

    /// Whether only the verification of the reduction is left.
    pub fn is_ending(&self) -> bool {
        self.standing.unverified.is_some()
    }

    /// The depth of the level that is expanded next.
    pub fn frontier_depth(&self) -> u32 {
        self.standing.levels.len() as u32 - 1
    }

    /// About how many keys will have been stored after the next level, if it grows as the last did.
    pub fn forecast(&self) -> u64 {
        match self.standing.levels[..] {
            [.., before, last] => self.standing.stored + last.saturating_mul(last) / before.max(1),
            _ => self.standing.stored,
        }
    }

    /// Searches to the end.
    pub fn run(&mut self) -> Result<(), Stop> {
        while self.standing.ending.is_none() {
            self.advance()?;
        }
        Ok(())
    }

    /// Expands one level, or verifies the reduction and starts again if it is refuted. After an error the search
    /// stands between two levels, and keeps the violations that it has seen.
    pub fn advance(&mut self) -> Result<(), Stop> {
        // Verifying is a step of its own, so that a search that is stopped in it resumes in it.
        let size = self.standing.tabled;
        let due =
            self.standing.unverified.is_some() || size > self.standing.verified_at * VERIFY_GROWTH;
        if !due {
            self.standing.unverified = self.next_level()?;
            return Ok(());
        }
        if self.space.goals.eager != Eager::Never {
            self.budget.report(
                "verifying the reduction",
                self.standing.states,
                self.standing.depth,
            );
            let refuted = reduction::refuted(&self.space, self.budget, self.team)?;
            if !refuted.is_empty() {
                let mut goals = self.space.goals.clone();
                goals.eager.exclude(refuted);
                let fresh = Self::new(self.space.system.clone(), goals, self.budget, self.team)?;
                let wasted = self.standing.stored;
                *self = Self { stage: self.stage, ..fresh };
                self.standing.stored += wasted;
                return Ok(());
            }
        }
        self.standing.verified_at = size;
        self.standing.ending = self.standing.unverified;
        if self.standing.ending.is_some() {
            // What follows the search has use for the memory of its buffers.
            self.crew.dismiss();
            self.shards.iter_mut().for_each(Shard::discard);
        }
        Ok(())
    }
}
