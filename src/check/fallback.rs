//! Endless rounds by default, and the fall-back to two where those give no answer.

use super::{
    Error, Report, Status, Verdict, advice,
    attempts::{self, BRIEF_EFFORT, EFFORT},
    conclude,
    setup::Setup,
    stages::{Evidence, Saving},
};
use crate::{
    limits::Stop,
    property::Property,
    protocol::Rounds,
    search::{Exchange, Resources},
};

/// Checks a setup, in its own scope or else in that with fewer rounds.
pub fn check(setup: &Setup, resources: Resources) -> Result<Report, Error> {
    let mut saving = match Saving::open(&setup.options, resources.communicator)? {
        Ok(saving) => saving,
        Err(stop) => return conclude::report(setup, Evidence::stopped(stop), resources.budget),
    };
    let (endless, cause) = check_scope(setup, resources, &mut saving)?;
    let agreed = resources.communicator.all_gather(Exchange::Plan, cause);
    let Some(cause) = agreed.ok().and_then(|mut causes| causes.swap_remove(0)) else {
        return Ok(endless);
    };
    let (mut report, _) =
        check_scope(&setup.falling_back(cause, resources.budget)?, resources, &mut saving)?;
    report.stored += endless.stored;
    Ok(report)
}

/// It also gives the cause to fall back, if there is one.
fn check_scope(
    setup: &Setup,
    resources: Resources,
    saving: &mut Saving,
) -> Result<(Report, Option<String>), Error> {
    let Resources { budget, communicator } = resources;
    let system = setup.system(budget)?;
    let obstacle = |system| advice::obstacle_to_endless_rounds(setup, system, budget);
    let may_fall_back = system.as_ref().ok().filter(|_| setup.may_fall_back);
    let own = system.as_ref().map(|_| may_fall_back.and_then(|system| obstacle(system)));
    // If one process meets a limit before the search, all stop.
    let foreseen = communicator.try_all_gather(Exchange::Start, own.map_err(Clone::clone));
    let (mut evidence, foreseen) = match foreseen
        .and_then(|mut all| Ok((system.as_ref().map_err(Clone::clone)?, all.swap_remove(0))))
    {
        Ok((system, foreseen)) => {
            let effort = setup.may_fall_back.then_some(if foreseen.is_some() {
                BRIEF_EFFORT
            } else {
                EFFORT
            });
            let mut evidence = attempts::gather_evidence(setup, system, effort, resources, saving)?;
            let lacks_endless_rounds = evidence.findings.wants_endless_rounds
                || setup.checks(Property::StarvationFreedom)
                    && setup.scope.rounds != Rounds::Forever;
            if lacks_endless_rounds && evidence.coverage.complete && setup.fell_back.is_none() {
                evidence.obstacle_to_endless_rounds = obstacle(system);
            }
            (evidence, foreseen)
        }
        Err(stop) => (Evidence::stopped(stop), None),
    };
    let stop = evidence.findings.stop.clone();
    let growth = advice::growth(setup, &evidence.coverage);
    evidence.advice = advice::advise(setup, &evidence, budget);
    let report = conclude::report(setup, evidence, budget)?;
    let cause =
        setup.may_fall_back.then(|| cause_to_fall_back(setup, &report, stop, growth.or(foreseen)));
    Ok((report, cause.flatten()))
}

/// Why endless rounds gave no answer, unless they gave one or a limit of the user's is the cause.
fn cause_to_fall_back(
    setup: &Setup,
    report: &Report,
    stop: Option<Stop>,
    obstacle: Option<String>,
) -> Option<String> {
    let limits = &setup.options.limits;
    let mut undecided = report.properties.iter().filter(|(_, it)| it.status == Status::Undecided);
    match stop {
        _ if report.verdict != Verdict::Inconclusive => None,
        None => undecided.next().map(|(name, finding)| {
            format!("{name} is undecided ({})", finding.reason.as_deref().unwrap_or_default())
        }),
        // A complete search whose analysis does not fit has ended undecided.
        Some(Stop::Memory(_) | Stop::Disk(_))
            if !report.complete && (limits.memory.is_some() || limits.disk.is_some()) =>
        {
            None
        }
        Some(
            stop @ (Stop::Effort
            | Stop::Model(_)
            | Stop::Memory(_)
            | Stop::Disk(_)
            | Stop::Other(_)),
        ) => Some(obstacle.unwrap_or_else(|| stop.to_string())),
        Some(_) => None,
    }
}
