//! Looks for shorter counterexamples, and proves where it can afford to that there is none.

use itertools::Itertools;

use super::{Context, Coverage, Findings};
use crate::{
    check::setup::Setup,
    limits::Stop,
    property::{Counting, MonitorConfig, Property},
    search::{Exchange, SearchConfig, SearchOutcome},
    system::{Fault, Transition},
    tables::Reduction,
};

/// The states that one proof may store, at up to `SMALL` nodes. Beyond that each state costs more,
/// and a proof is less likely to end.
const EFFORT: u64 = 8_000_000;
const SMALL: u64 = 8;

/// An unreduced search for one property's violation.
pub fn search_for(setup: &Setup, property: Property) -> SearchConfig {
    let max_wait = setup.scope.max_wait;
    let monitors = MonitorConfig {
        countings: Vec::from_iter(
            (property == Property::BoundedWait).then_some(Counting::FromQuiet),
        ),
        cap: max_wait + 1,
        request_order: property == Property::RequestOrder,
    };
    // A model error may lie in any claim that is checked.
    let properties = if property == Property::ModelError {
        setup.selection.evaluated.clone()
    } else {
        vec![property]
    };
    let stage = "looking for a shorter trace";
    SearchConfig {
        stage,
        properties,
        stop_on: vec![property],
        monitors,
        max_wait,
        ..SearchConfig::default()
    }
}

/// Takes up each counterexample that is not known to be a shortest. It also gives the outcome of the
/// search that found the most states.
pub fn shorten(
    context: &Context,
    reduction: &Reduction,
    coverage: &Coverage,
    known: &Findings,
) -> (Findings, Option<SearchOutcome>) {
    let is_doubtful =
        |property| !known.violations[property].shortest && *property != Property::StarvationFreedom;
    let doubtful = known.violations.iter().filter(|(property, _)| is_doubtful(*property));
    let paths: Vec<(Property, &[Transition])> = doubtful
        .filter_map(|(&property, violation)| {
            Some((property, &violation.path.as_ref()?.transitions[..]))
        })
        .collect();
    let mut widest = None;
    let found = Findings::collect(|found| {
        // The lengths steer what follows, and a limit may have cut one process's shrinking short.
        let lengths = paths.iter().map(|(property, path)| (*property, path.len())).collect_vec();
        if !context
            .resources
            .communicator
            .all_gather(Exchange::TraceLengths, lengths)?
            .iter()
            .all_equal()
        {
            return Err(Stop::Other("a process met a limit while it shrank a trace".to_owned()));
        }
        for (property, path) in paths {
            let nodes = SMALL.max(context.system.nodes() as u64);
            let states = widest
                .as_ref()
                .filter(|_| !coverage.complete)
                .map_or(0, |it: &SearchOutcome| it.counts.states);
            let effort =
                (EFFORT * SMALL.pow(3) / nodes.pow(3)).max(2 * states.max(coverage.counts.states));
            let mut prove = |context: &Context| {
                let max_stored = found.stored + effort;
                let mut proof = Proof { context, property, max_stored, found, widest: &mut widest };
                // A crash takes messages with it, so those in flight then set no lower bound.
                if property == Property::DeadlockFreedom
                    && context.system.faults.count(Fault::Crash) == 0
                {
                    proof.deepen_horizon(reduction.clone(), path)
                } else {
                    proof
                        .search(search_for(context.setup, property))
                        .map(|outcome| outcome.is_some())
                }
            };
            let mut proven = prove(context);
            if proven == Ok(false) && context.is_renamed() {
                proven = prove(&context.with_real_numbers());
            }
            match proven {
                Ok(true) => {}
                Ok(false) | Err(Stop::States(_)) => {
                    found.add_shrunk(context, vec![(property, path.to_vec())])
                }
                Err(stop) => return Err(stop),
            }
        }
        Ok(())
    });
    (found, widest)
}

/// The searches for one property's shortest counterexample.
struct Proof<'a> {
    context: &'a Context<'a>,
    property: Property,
    /// It is over budget once `found.stored` would pass this.
    max_stored: u64,
    found: &'a mut Findings,
    widest: &'a mut Option<SearchOutcome>,
}

impl Proof<'_> {
    /// Iterative deepening with a lower bound, as in IDA*. Each message in flight must arrive before a
    /// deadlock, so few states can lie on a short one. It says whether it ended within its budget.
    fn deepen_horizon(
        &mut self,
        mut reduction: Reduction,
        known: &[Transition],
    ) -> Result<bool, Stop> {
        let longest = known.len() as u32 - 1;
        let (mut horizon, mut stride, mut states_before) = (0, 1u32, 1);
        loop {
            let config = SearchConfig {
                reduction,
                horizon: Some(horizon),
                ..search_for(self.context.setup, self.property)
            };
            let Some((states, reduction_left)) = self.search(config)? else { return Ok(false) };
            if self.found.violations.get(&self.property).is_some_and(|found| found.shortest) {
                return Ok(true);
            }
            if horizon == longest {
                self.found.add_violation(
                    self.context,
                    self.property,
                    Ok(known.to_vec().into()),
                    true,
                );
                return Ok(true);
            }
            // Longer strides while the searches grow slowly keep the sum near the cost of the last.
            stride = if states < states_before * 3 / 2 { stride * 2 } else { stride.div_ceil(2) };
            horizon = longest.min(horizon + stride);
            (states_before, reduction) = (states, reduction_left);
        }
    }

    /// Runs a search and keeps what it finds. If it ends within the budget, and not at a violation
    /// that only the renamed system has, it gives the states that it found and what is left of its
    /// reduction.
    fn search(&mut self, config: SearchConfig) -> Result<Option<(u64, Reduction)>, Stop> {
        let mut search = self.context.start(config)?;
        let mut advanced = Ok(());
        while advanced.is_ok() && !search.is_finished() {
            if search.is_expanding()
                && self.found.stored + search.forecast_stored() > self.max_stored
            {
                break;
            }
            advanced = search.advance();
        }
        let mut outcome = search.outcome();
        drop(search);
        outcome.paths.retain(|property, _| *property == self.property);
        self.found.add_search(self.context, &outcome);
        let is_spurious = self.found.doubts.remove(&self.property).is_some();
        let ended = outcome
            .termination
            .filter(|_| !is_spurious)
            .map(|_| (outcome.counts.states, outcome.reduction.clone()));
        if self.widest.as_ref().is_none_or(|widest| outcome.counts.states > widest.counts.states) {
            *self.widest = Some(outcome);
        }
        advanced.map(|()| ended)
    }
}
