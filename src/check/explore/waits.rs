//! Settles starvation and overtaking, once the main search is complete.
//!
//! With finite rounds few states get a watch, so the main search counts overtakes as it goes. With
//! endless rounds many would; the search for cycles, which is needed anyway, gives the counts for less.
//! Where that cannot be had, a search with watches gives them after all.

use super::Explorer;
use crate::{
    analysis::{self, Cycles, Graph, Waits},
    property::{Amount, Counting, Property, Watches},
    protocol::Rounds,
    search::{Bfs, Goals, Stop},
    system::Eager,
    trace::Path,
};

impl Explorer<'_> {
    fn countings(&self) -> Vec<Counting> {
        let quiet = self.setup.checks(Property::BoundedWait).then_some(Counting::FromQuiet);
        quiet.into_iter().chain(self.options.all_overtakes.then_some(Counting::All)).collect()
    }

    /// Two more than the bound shows both a violation and, often, that there is no bound at all.
    fn first_cap(&self) -> u32 {
        let cap = self.setup.scope.max_wait + 2;
        match self.setup.scope.rounds {
            Rounds::Finite(rounds) => cap.max(8).min(rounds.saturating_add(1)),
            Rounds::Forever => cap,
        }
    }

    pub(super) fn main_watches(&self) -> Watches {
        let countings =
            if self.setup.scope.rounds == Rounds::Forever { Vec::new() } else { self.countings() };
        Watches {
            countings,
            cap: self.first_cap(),
            request_order: self.setup.checks(Property::RequestOrder),
        }
    }

    /// Gives the goals of a search that must replace this one, if its reduction is in the way.
    pub(super) fn settle_waits(&mut self, main: Bfs) -> Result<Option<Goals>, Stop> {
        let starvation = self.setup.checks(Property::StarvationFreedom);
        self.read_counts(&main);
        let wants_counts =
            self.countings().iter().any(|counting| !self.evidence.overtakes.contains_key(counting));
        let mut waits = Ok(None);
        if starvation || wants_counts {
            waits = self.examine_graph(&main, wants_counts);
        }
        match waits {
            // Delivering early can keep a step possible that was not, so fairness is not preserved.
            Ok(Some(waits))
                if starvation && waits.has_cycle && !self.evidence.reduced.is_empty() =>
            {
                self.evidence.overtakes.clear();
                return Ok(Some(Goals { eager: Eager::Never, ..main.space.goals }));
            }
            Ok(waits) => {
                self.evidence
                    .overtakes
                    .extend(waits.iter().flat_map(|waits| waits.overtakes.iter().copied()));
                if let Some((start, cycle)) = waits.and_then(|waits| waits.starvation) {
                    let stem = main.path_to(&start)?;
                    let path = Path { cycle: Some(stem.len()), choices: [stem, cycle].concat() };
                    self.keep(Property::StarvationFreedom, path, true);
                }
                self.evidence.settled.insert(Property::StarvationFreedom);
            }
            Err(stop @ (Stop::Memory(_) | Stop::Other(_))) => {
                let reason = format!(
                    "the search for fair cycles needs all states in one memory, and {stop}"
                );
                self.evidence.no_cycle_search = Some(reason);
            }
            Err(stop) => return Err(stop),
        }
        let eager = main.space.goals.eager.clone();
        drop(main);
        if self.setup.checks(Property::BoundedWait) {
            self.settle_overtakes(&eager)?;
        }
        Ok(None)
    }

    /// Nothing, if no cycle is possible and no counts are wanted.
    fn examine_graph(&self, main: &Bfs, wants_counts: bool) -> Result<Option<Waits>, Stop> {
        let may_cycle = self.team.agree(analysis::may_cycle(&main.space.tables, self.budget))?[0];
        if !may_cycle && (!wants_counts || self.team.size() > 1) {
            return Ok(None);
        }
        if self.team.size() > 1 {
            return Err(Stop::Other("this is a cluster".to_owned()));
        }
        let cycles = match (
            self.setup.checks(Property::StarvationFreedom),
            self.evidence.reduced.is_empty(),
        ) {
            (false, _) => Cycles::None,
            (true, true) => Cycles::Fair,
            (true, false) => Cycles::Any,
        };
        analysis::examine_waits(
            &Graph::new(main, self.budget)?,
            &self.countings(),
            cycles,
            self.budget,
        )
        .map(Some)
    }

    fn read_counts(&mut self, search: &Bfs) {
        let Watches { countings, cap, .. } = &search.space.goals.watches;
        for &counting in countings {
            let tally = search.standing.tally.entries.get(&counting).map_or(&[][..], Vec::as_slice);
            self.evidence
                .overtakes
                .extend(Watches::worst_case(tally, *cap).map(|most| (counting, most)));
        }
    }

    fn settle_overtakes(&mut self, eager: &Eager) -> Result<(), Stop> {
        let bound = Amount::Exactly(self.setup.scope.max_wait);
        let quiet = self.count(Counting::FromQuiet, eager)?;
        if quiet > bound && !self.evidence.counterexamples.contains_key(&Property::BoundedWait) {
            self.find_overtaking()?;
        }
        let may_exceed = !matches!(self.setup.scope.rounds, Rounds::Finite(rounds) if Amount::Exactly(rounds) <= bound);
        if self.options.all_overtakes || quiet == Amount::Exactly(0) && may_exceed {
            self.count(Counting::All, eager)?;
        }
        if quiet <= bound {
            self.evidence.settled.insert(Property::BoundedWait);
        }
        Ok(())
    }

    /// The worst case, by searches with ever higher caps unless it is known.
    fn count(&mut self, counting: Counting, eager: &Eager) -> Result<Amount, Stop> {
        let mut cap = self.first_cap();
        while !self.evidence.overtakes.contains_key(&counting) {
            if cap > Watches::MAX_CAP {
                return Err(Stop::Other(format!(
                    "overtakes are counted up to {}",
                    Watches::MAX_CAP
                )));
            }
            let watches = Watches { countings: vec![counting], cap, request_order: false };
            let mut search = self.start(Goals {
                watches,
                eager: eager.clone(),
                max_wait: u32::MAX,
                ..Goals::default()
            })?;
            search.stage = "counting overtakes";
            search.run()?;
            self.evidence.stored += search.standing.stored;
            self.read_counts(&search);
            cap *= 2;
        }
        Ok(self.evidence.overtakes[&counting])
    }

    fn find_overtaking(&mut self) -> Result<(), Stop> {
        let mut search = self.start(self.goal(Property::BoundedWait))?;
        search.stage = "looking for overtaking";
        let ended = search.run();
        self.evidence.stored += search.standing.stored;
        if let Some(witness) = search.standing.tally.witnesses.get(&Property::BoundedWait) {
            self.keep(Property::BoundedWait, search.path_to(witness)?.into(), true);
        }
        ended
    }

    /// After the limit on states, looks for overtaking among as many, if the main search did not.
    pub(super) fn watch_what_was_covered(&mut self) {
        if self.setup.checks(Property::BoundedWait) && self.setup.scope.rounds == Rounds::Forever {
            // It will meet the same limit, which is reported already.
            let _ = self.find_overtaking();
        }
    }
}
