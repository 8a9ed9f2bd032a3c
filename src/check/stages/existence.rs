//! After a complete search under renaming, finds a real run for all else that the result would say
//! exists: the steps that exercise the properties, and the worst overtaking.

use super::{Context, Coverage, Findings, overtakes};
use crate::{
    analysis::Activity,
    limits::Stop,
    property::{Amount, Counting, Property},
    search::SearchConfig,
};

/// The steps in question nearly always come within a few hundred states.
const LEAST_EFFORT: u64 = 1_000_000;

pub fn confirm(context: &Context, coverage: &Coverage, known: &Findings) -> Findings {
    let setup = context.setup;
    Findings::collect(|found| {
        if !is_really_active(found, context, coverage)? {
            for &property in &setup.selection.checked {
                found.doubt(property, "the steps that exercise it");
            }
        }
        for (&counting, &worst) in &known.overtakes {
            let is_reported = counting == Counting::FromQuiet || setup.options.all_overtakes;
            if is_reported && !overtakes::is_real(found, context, coverage, counting, worst)? {
                found.doubtful_overtakes.insert(counting);
                // Whether waiters are overtaken at all decides if the bound was put to the test.
                let once = Amount::Exactly(1);
                if counting == Counting::FromQuiet
                    && (worst == once
                        || !overtakes::is_real(found, context, coverage, counting, once)?)
                {
                    found.doubt(Property::BoundedWait, "overtaking");
                }
            }
        }
        Ok(())
    })
}

/// Searches with real numbers until it has seen each kind of step on which a verdict depends.
fn is_really_active(
    found: &mut Findings,
    context: &Context,
    coverage: &Coverage,
) -> Result<bool, Stop> {
    let (real, wanted) = (context.with_real_numbers(), &coverage.activity);
    let mut search = real.start(SearchConfig {
        stage: "confirming with real numbers",
        reduction: real.reduction(),
        effort: Some(effort(coverage)),
        ..SearchConfig::default()
    })?;
    let outcome = loop {
        let seen = Activity::of(search.tables(), &search.progress().observations.unhindered);
        let is_covered = seen.requesters.is_empty() == wanted.requesters.is_empty()
            && seen.entrants.len() >= wanted.entrants.len().min(2)
            && (seen.withdraws, &seen.faults) == (wanted.withdraws, &wanted.faults);
        if is_covered || search.is_finished() {
            break Ok(is_covered);
        }
        match search.advance() {
            Err(Stop::Effort) => break Ok(false),
            Err(stop) => break Err(stop),
            Ok(()) => {}
        }
    };
    found.stored += search.progress().stored;
    outcome
}

/// What a search with real numbers may take, since it need not end.
pub fn effort(coverage: &Coverage) -> u64 {
    LEAST_EFFORT.max(2 * coverage.counts.states) * 4
}
