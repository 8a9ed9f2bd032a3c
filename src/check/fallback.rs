//! Endless rounds by default, and the fall-back to two where those give no answer.

use std::sync::Arc;

use super::{
    Error, Report, Status, Verdict, advice,
    attempts::{self, BRIEF_EFFORT, EFFORT},
    conclude,
    setup::Setup,
    stages::{Evidence, Saving},
};
use crate::{
    checkpoint::FellBack,
    limits::Stop,
    property::Property,
    protocol::Rounds,
    search::{Exchange, Resources},
    system::System,
};

/// Checks a setup, in its own scope or else in that with fewer rounds.
pub fn check(setup: &Setup, resources: Resources) -> Result<Report, Error> {
    let mut saving = match Saving::open(&setup.options, resources.communicator)? {
        Ok(saving) => saving,
        Err(stop) => return conclude::report(setup, Evidence::stopped(stop), resources.budget),
    };
    let (endless, own) = check_scope(setup, resources, &mut saving)?;
    let agreed = resources.communicator.all_gather(Exchange::Plan, own);
    let Some(fell_back) = agreed.ok().and_then(|mut all| all.swap_remove(0)) else {
        return Ok(endless);
    };
    let fewer = setup.falling_back(fell_back, resources.budget)?;
    let (mut report, _) = check_scope(&fewer, resources, &mut saving)?;
    report.stored += endless.stored;
    Ok(report)
}

/// It also gives what to fall back with, if the check is to do that.
fn check_scope(
    setup: &Setup,
    resources: Resources,
    saving: &mut Saving,
) -> Result<(Report, Option<FellBack>), Error> {
    let (mut evidence, foreseen) = match start(setup, resources)? {
        Ok((system, foreseen)) => {
            let effort = if foreseen.is_some() { BRIEF_EFFORT } else { EFFORT };
            let effort = setup.may_fall_back.then_some(effort);
            let mut evidence =
                attempts::gather_evidence(setup, &system, effort, resources, saving)?;
            let lacks_endless_rounds = evidence.findings.wants_endless_rounds
                || setup.checks(Property::StarvationFreedom)
                    && setup.scope.rounds != Rounds::Forever;
            if lacks_endless_rounds && evidence.coverage.complete && setup.fell_back.is_none() {
                evidence.obstacle_to_endless_rounds =
                    advice::obstacle_to_endless_rounds(setup, &system, resources.budget);
            }
            (evidence, foreseen)
        }
        Err(stop) => (Evidence::stopped(stop), None),
    };
    let obstacle = advice::growth(setup, &evidence.coverage).or(foreseen);
    let (stop, reached) = (evidence.findings.stop.clone(), setup.names(&evidence.really_reached()));
    evidence.advice = advice::advise(setup, &evidence, resources.budget);
    let report = conclude::report(setup, evidence, resources.budget)?;
    let cause = cause_to_fall_back(setup, &report, stop, obstacle);
    Ok((report, cause.map(|cause| FellBack { cause, reached })))
}

/// A system, and what is expected to keep it from ending if its rounds are endless only by default.
type Start = (Arc<System>, Option<String>);

/// If one process meets a limit before the search, all stop.
fn start(setup: &Setup, resources: Resources) -> Result<Result<Start, Stop>, Error> {
    let Resources { budget, communicator } = resources;
    let system = setup.system(budget)?;
    let foresee = |system: &Arc<System>| {
        setup
            .may_fall_back
            .then(|| advice::obstacle_to_endless_rounds(setup, system, budget))
            .flatten()
    };
    let foreseen = communicator
        .try_all_gather(Exchange::Start, system.as_ref().map(foresee).map_err(Stop::clone));
    Ok(foreseen.and_then(|mut all| Ok((system?, all.swap_remove(0)))))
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
        _ if !setup.may_fall_back || report.verdict != Verdict::Inconclusive => None,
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
