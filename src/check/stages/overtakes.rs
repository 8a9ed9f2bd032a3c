//! Settles `bounded-wait` with monitors, as far as the earlier stages have not.

use std::collections::BTreeMap;

use super::{Context, Coverage, Findings, existence, shorten::search_for};
use crate::{
    check::setup::Setup,
    limits::Stop,
    property::{Amount, Counting, MonitorConfig, Property},
    protocol::Rounds,
    search::{SearchConfig, SearchOutcome},
    system::Transition,
    tables::Reduction,
    trace::{self, PropertyCheck, Pump},
};

/// A run with more overtakes than this nearly always repeats a state between two of them.
const LOW_BOUND: u32 = 4;

/// The worst cases that a check was asked for.
pub fn countings(setup: &Setup) -> Vec<Counting> {
    let from_quiet = setup.checks(Property::BoundedWait).then_some(Counting::FromQuiet);
    from_quiet.into_iter().chain(setup.options.all_overtakes.then_some(Counting::All)).collect()
}

/// Counting to two more than the bound shows a violation, and often that there is no bound at all.
pub fn first_cap(setup: &Setup) -> u32 {
    let cap = setup.scope.max_wait + 2;
    match setup.scope.rounds {
        Rounds::Finite(rounds) => cap.max(8).min(rounds.saturating_add(1)),
        Rounds::Forever => cap,
    }
}

/// The worst cases that the monitors of a complete search give, unless their cap hides them.
pub fn counted_by(monitors: &MonitorConfig, outcome: &SearchOutcome) -> BTreeMap<Counting, Amount> {
    let worst_case = |&counting: &Counting| {
        let edges = outcome.observations.entries.get(&counting).map_or(&[][..], Vec::as_slice);
        Some((counting, MonitorConfig::worst_case(edges, monitors.cap)?))
    };
    monitors.countings.iter().filter_map(worst_case).collect()
}

/// After a complete main search.
pub fn settle(
    context: &Context,
    reduction: &Reduction,
    coverage: &Coverage,
    known: &Findings,
) -> Findings {
    let setup = context.setup;
    Findings::collect(|found| {
        if !setup.checks(Property::BoundedWait) {
            return Ok(());
        }
        found.overtakes.clone_from(&known.overtakes);
        let bound = Amount::Exactly(setup.scope.max_wait);
        let from_quiet = count(found, context, Counting::FromQuiet, reduction)?;
        if from_quiet > bound && !known.has_path(Property::BoundedWait) {
            let searched = pump_overtaking(found, context, coverage, from_quiet)
                .and_then(|()| find_overtaking(found, context, None))
                .and_then(|()| find_real_overtaking(found, context, coverage));
            if let Err(stop) = &searched {
                found.add_seen(context, Property::BoundedWait, Err(stop.clone()), false);
            }
            searched?;
        }
        if setup.options.all_overtakes
            || from_quiet == Amount::Exactly(0) && !setup.rounds_keep_the_bound()
        {
            count(found, context, Counting::All, reduction)?;
        }
        if from_quiet <= bound {
            found.settled.insert(Property::BoundedWait);
        }
        Ok(())
    })
}

/// After a main search without monitors has met a limit on states, looks for overtaking among as
/// many states.
pub fn look_within_state_limit(context: &Context, main: &SearchConfig) -> Findings {
    let is_unmonitored =
        context.setup.checks(Property::BoundedWait) && main.monitors.countings.is_empty();
    Findings::collect(|found| {
        if is_unmonitored { find_overtaking(found, context, main.effort) } else { Ok(()) }
    })
}

/// The worst case. Unless it is known, it searches with ever higher caps.
fn count(
    found: &mut Findings,
    context: &Context,
    counting: Counting,
    reduction: &Reduction,
) -> Result<Amount, Stop> {
    let mut cap = first_cap(context.setup);
    while !found.overtakes.contains_key(&counting) {
        if cap > MonitorConfig::MAX_CAP {
            return Err(Stop::Other(format!(
                "overtakes are counted up to {}",
                MonitorConfig::MAX_CAP
            )));
        }
        let monitors = MonitorConfig { countings: vec![counting], cap, request_order: false };
        let mut search = context.start(SearchConfig {
            stage: "counting overtakes",
            monitors: monitors.clone(),
            reduction: reduction.clone(),
            max_wait: context.setup.scope.max_wait,
            ..SearchConfig::default()
        })?;
        let (searched, outcome) = (search.run(), search.outcome());
        if let Err(stop) = searched {
            // Only a search that is stopped gives its path. Otherwise a shortest one is sought next.
            found.add_search(context, &outcome);
            return Err(stop);
        }
        found.stored += outcome.stored;
        found.overtakes.extend(counted_by(&monitors, &outcome));
        cap *= 2;
    }
    Ok(found.overtakes[&counting])
}

/// A shortest way past a high bound takes long to find. If overtaking has no end, a way past a low
/// bound has a loop that gives some way past any. That serves if a limit comes first.
fn pump_overtaking(
    found: &mut Findings,
    context: &Context,
    coverage: &Coverage,
    worst: Amount,
) -> Result<(), Stop> {
    let (setup, property) = (context.setup, Property::BoundedWait);
    if worst != Amount::Unbounded || setup.scope.max_wait < 4 * LOW_BOUND {
        return Ok(());
    }
    let check = setup.property_check(&context.system, property, context.resources.budget);
    let pump = find_pump(found, context, coverage, Counting::FromQuiet)?;
    if let Some(pumped) = pump.and_then(|pump| pump.run(check)) {
        found.add_violation(context, property, Ok(pumped.into()), false);
    }
    Ok(())
}

/// Whether real runs reach a worst case that the renamed system has, and that is not 0.
pub fn is_real(
    found: &mut Findings,
    context: &Context,
    coverage: &Coverage,
    counting: Counting,
    worst: Amount,
) -> Result<bool, Stop> {
    Ok(match worst {
        Amount::Exactly(most) => run_past(found, context, None, counting, most - 1)?.is_some(),
        Amount::Unbounded => find_pump(found, context, coverage, counting)?.is_some(),
    })
}

fn find_pump(
    found: &mut Findings,
    context: &Context,
    coverage: &Coverage,
    counting: Counting,
) -> Result<Option<Pump>, Stop> {
    let mut attempt = |context: &Context, effort, bound| {
        let run = run_past(found, context, effort, counting, bound)?;
        Ok(run.and_then(|run| Pump::find(check_of(context, counting, bound), &run)))
    };
    match (attempt(context, None, LOW_BOUND)?, context.numbers.renaming()) {
        // The renamed system never pays for a lag, so its shortest run lacks the loop that does.
        (None, Some(renaming)) => {
            let (effort, bound) = (existence::effort(coverage), LOW_BOUND + renaming.widest_gap());
            attempt(&context.with_real_numbers(), Some(effort), bound)
        }
        (pump, _) => Ok(pump),
    }
}

fn check_of<'a>(context: &'a Context, counting: Counting, max_wait: u32) -> PropertyCheck<'a> {
    let (system, budget) = (&context.system, context.resources.budget);
    PropertyCheck {
        counting,
        max_wait,
        ..context.setup.property_check(system, Property::BoundedWait, budget)
    }
}

/// A shortest run with more overtakes than `bound`, if that is real and is found within the effort.
fn run_past(
    found: &mut Findings,
    context: &Context,
    effort: Option<u64>,
    counting: Counting,
    bound: u32,
) -> Result<Option<Vec<Transition>>, Stop> {
    let mut search = context.start(SearchConfig {
        stage: "confirming overtakes",
        stop_on: vec![Property::BoundedWait],
        monitors: MonitorConfig { countings: vec![counting], cap: bound + 1, request_order: false },
        counting,
        max_wait: bound,
        effort,
        ..SearchConfig::default()
    })?;
    let (searched, mut outcome) = (search.run(), search.outcome());
    found.stored += outcome.stored;
    searched.or_else(|stop| if stop == Stop::Effort { Ok(()) } else { Err(stop) })?;
    let Some(path) = outcome.paths.remove(&Property::BoundedWait) else { return Ok(None) };
    let Some(renaming) = context.numbers.renaming() else { return path.transitions.map(Some) };
    let real =
        trace::lift(check_of(context, counting, bound), renaming, &path.transitions?.into())?;
    Ok(real.map(|path| path.transitions))
}

fn find_overtaking(
    found: &mut Findings,
    context: &Context,
    effort: Option<u64>,
) -> Result<(), Stop> {
    let config = SearchConfig {
        stage: "looking for overtaking",
        effort,
        ..search_for(context.setup, Property::BoundedWait)
    };
    let mut search = context.start(config)?;
    let (searched, outcome) = (search.run(), search.outcome());
    drop(search);
    found.add_search(context, &outcome);
    searched
}

/// The renamed system's shortest overtaking often has a lag that no real run has so early. A real
/// one that is not far is quicker to find than with a finer renaming.
fn find_real_overtaking(
    found: &mut Findings,
    context: &Context,
    coverage: &Coverage,
) -> Result<(), Stop> {
    if !context.is_renamed() || found.has_path(Property::BoundedWait) {
        return Ok(());
    }
    match find_overtaking(found, &context.with_real_numbers(), Some(existence::effort(coverage))) {
        Err(Stop::Effort) => Ok(()),
        searched => searched,
    }
}
