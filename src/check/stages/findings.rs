//! The values that the stages of a check return.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use crate::{
    analysis::{Activity, Growth, what_grows},
    limits::Stop,
    property::{Amount, Counting, Property},
    search::{Counts, Observations, SearchOutcome, Termination},
    system::Transition,
    tables::Tables,
    trace::{self, Path, Recording},
};

/// All that a result is concluded from.
#[derive(Default)]
pub struct Evidence {
    pub coverage: Coverage,
    pub findings: Findings,
    pub bytes_sent: Option<u64>,
    /// Why `--rounds forever` would not help, if it is wanted and would not.
    pub obstacle_to_endless_rounds: Option<String>,
    /// What to try next.
    pub advice: Option<String>,
}

impl Evidence {
    pub fn new(coverage: Coverage, findings: Findings) -> Self {
        Self { coverage, findings, ..Self::default() }
    }

    /// The evidence of a check that met a limit before it began to search.
    pub fn stopped(stop: Stop) -> Self {
        Self::new(Coverage::default(), Findings { stop: Some(stop), ..Findings::default() })
    }

    /// Whether waiters are overtaken more often than the bound, but never from a quiet state.
    pub fn is_overtaken_only_when_busy(&self, max_wait: u32) -> bool {
        let overtakes = |counting| self.findings.overtakes.get(&counting).copied();
        overtakes(Counting::FromQuiet) == Some(Amount::Exactly(0))
            && overtakes(Counting::All) > Some(Amount::Exactly(max_wait))
    }

    /// Whether a node can withdraw and no waiter polls. A `bound` could hide the polling.
    pub fn is_try_lock(&self) -> bool {
        self.findings.some_waiter_polls == Some(false)
            && !self.coverage.observations.cut_while_waiting
    }
}

/// What the main search went through.
#[derive(Default)]
pub struct Coverage {
    /// Whether it expanded every state, and any reduction was verified.
    pub complete: bool,
    pub counts: Counts,
    pub reduced_kinds: BTreeSet<String>,
    pub observations: Observations,
    pub activity: Activity,
    /// What may have kept it from ending, and the size that this had reached.
    pub growth: Option<(Growth, u64)>,
}

impl Coverage {
    pub(super) fn new(
        context: &Context,
        outcome: &SearchOutcome,
        tables: &Tables,
        was_stopped: bool,
    ) -> Self {
        // A few levels show no trend, however many values their choices have.
        let may_grow = was_stopped && outcome.counts.depth.is_none_or(|depth| depth > 3);
        Self {
            complete: outcome.termination == Some(Termination::Exhausted),
            counts: outcome.counts,
            reduced_kinds: outcome.reduced_kinds.clone(),
            observations: outcome.observations.clone(),
            activity: Activity::of(tables, &outcome.observations.unhindered),
            growth: if may_grow { what_grows(&context.system, tables) } else { None },
        }
    }

    /// A check that is not complete reports the counts of the search that went furthest.
    pub(super) fn count_the_larger(&mut self, other: Option<SearchOutcome>) {
        if let Some(other) =
            other.filter(|other| !self.complete && other.counts.states > self.counts.states)
        {
            (self.counts, self.reduced_kinds) = (other.counts, other.reduced_kinds);
        }
    }
}

/// What some stages have found out.
#[derive(Default)]
pub struct Findings {
    pub violations: BTreeMap<Property, Violation>,
    /// The properties whose analysis, after the main search, was finished.
    pub settled: BTreeSet<Property>,
    /// Those whose analysis could not decide them, with the reason.
    pub undecided: BTreeMap<Property, String>,
    /// The exact worst cases.
    pub overtakes: BTreeMap<Counting, Amount>,
    /// Looked into only if a node can withdraw.
    pub some_waiter_polls: Option<bool>,
    /// Whether only the rounds keep availability from being decided.
    pub wants_endless_rounds: bool,
    /// The keys that their searches stored.
    pub stored: u64,
    pub stop: Option<Stop>,
}

/// A violation that was seen. A limit may have kept its path from being found, or from being recorded.
pub struct Violation {
    pub path: Option<Path>,
    /// Whether no shorter run violates the property.
    pub shortest: bool,
    /// `Ok(None)` if the path does not violate the property when it is run again.
    pub recording: Result<Option<Recording>, Stop>,
}

impl Violation {
    pub fn steps(&self) -> Option<usize> {
        self.path.as_ref().map(|path| path.transitions.len())
    }

    fn is_better_than(&self, known: &Self) -> bool {
        let is_shorter =
            self.steps().is_some_and(|steps| known.steps().is_none_or(|known| steps < known));
        match (&self.recording, &known.recording) {
            (Ok(_), Err(_)) => true,
            (Err(_), Ok(_)) => false,
            _ => self.shortest || is_shorter || known.path.is_none(),
        }
    }
}

impl Findings {
    /// Runs a stage that adds to its findings as it goes, and keeps them if it is stopped.
    pub(super) fn collect(stage: impl FnOnce(&mut Self) -> Result<(), Stop>) -> Self {
        let mut findings = Self::default();
        findings.stop = stage(&mut findings).err();
        findings
    }

    pub(super) fn add(&mut self, later: Self) {
        for (property, violation) in later.violations {
            self.keep_best(property, violation);
        }
        self.settled.extend(later.settled);
        self.undecided.extend(later.undecided);
        self.overtakes.extend(later.overtakes);
        self.some_waiter_polls = later.some_waiter_polls.or(self.some_waiter_polls);
        self.wants_endless_rounds |= later.wants_endless_rounds;
        self.stored += later.stored;
        self.stop = self.stop.take().or(later.stop);
    }

    pub(super) fn has_path(&self, property: Property) -> bool {
        self.violations.get(&property).is_some_and(|violation| violation.path.is_some())
    }

    /// Confirms and records the path at once, while there is time for that.
    pub(super) fn add_violation(
        &mut self,
        context: &Context,
        property: Property,
        path: Result<Path, Stop>,
        shortest: bool,
    ) {
        let (setup, budget) = (context.setup, &context.resources.budget.overtime());
        let check = setup.property_check(&context.system, property, budget);
        let violation = match path {
            Ok(path) => Violation {
                shortest: shortest || path.transitions.is_empty(),
                recording: trace::record(check, &path, &setup.source, &setup.scope),
                path: Some(path),
            },
            Err(stop) => Violation { path: None, shortest: false, recording: Err(stop) },
        };
        self.keep_best(property, violation);
    }

    /// Adds the violations of checked properties that a search found, with their paths as they are.
    pub(super) fn add_search(&mut self, context: &Context, outcome: &SearchOutcome) {
        self.stored += outcome.stored;
        for (&property, found) in &outcome.paths {
            if context.setup.checks(property) {
                self.add_violation(
                    context,
                    property,
                    found.transitions.clone().map(Path::from),
                    found.shortest,
                );
            }
        }
    }

    /// Adds for each checked property the shortest that any of its paths shrinks to.
    pub(super) fn add_shrunk(
        &mut self,
        context: &Context,
        paths: Vec<(Property, Vec<Transition>)>,
    ) {
        // Most of the time is left for recording what comes of this.
        let budget = &context.resources.budget.overtime().interruptible().share_of_time(3);
        let mut best: BTreeMap<Property, Vec<Transition>> = BTreeMap::new();
        for (property, path) in
            paths.into_iter().filter(|(property, _)| context.setup.checks(*property))
        {
            budget.report("shrinking the trace", self.stored, path.len() as u32);
            let path = trace::shrink(
                context.setup.property_check(&context.system, property, budget),
                path,
            );
            if best.get(&property).is_none_or(|known| path.len() < known.len()) {
                best.insert(property, path);
            }
        }
        for (property, path) in best {
            self.add_violation(context, property, Ok(path.into()), false);
        }
    }

    /// Those of the `paths` whose property has no path in `known`, shrunk.
    pub(super) fn of_untraced(
        context: &Context,
        mut paths: Vec<(Property, Vec<Transition>)>,
        known: &Self,
    ) -> Self {
        paths.retain(|(property, _)| !known.has_path(*property));
        // Time may be short, and the shorter paths shrink sooner.
        paths.sort_by_key(|(_, path)| path.len());
        let mut findings = Self::default();
        findings.add_shrunk(context, paths);
        findings
    }

    fn keep_best(&mut self, property: Property, violation: Violation) {
        if self.violations.get(&property).is_none_or(|known| violation.is_better_than(known)) {
            self.violations.insert(property, violation);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::Step;

    fn violation(steps: Option<usize>, shortest: bool, is_recorded: bool) -> Violation {
        let step = Transition { node: 0, step: Step::Request, branch: 0 };
        Violation {
            path: steps.map(|steps| vec![step; steps].into()),
            shortest,
            recording: if is_recorded { Ok(None) } else { Err(Stop::Time) },
        }
    }

    #[test]
    fn a_trace_goes_before_none_and_a_shorter_before_a_longer() {
        let worst_first = [
            violation(None, false, false),
            violation(Some(2), false, false),
            violation(Some(9), false, true),
            violation(Some(5), false, true),
            violation(Some(5), true, true),
        ];
        for (place, worse) in worst_first.iter().enumerate() {
            for better in &worst_first[place + 1..] {
                assert!(better.is_better_than(worse) && !worse.is_better_than(better));
            }
        }
    }
}
