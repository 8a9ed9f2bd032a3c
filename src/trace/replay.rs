//! Runs a stored trace again, on its own model or on another.

use serde::Serialize;

use super::{
    Message, Path, PropertyCheck, Step, Trace,
    confirm::{Execution, Lap, Violation},
    diagnosis, lockout,
    matching::{Candidate, MAX_CANDIDATES, Match, Matcher},
    record,
    recorder::Recorder,
};
use crate::{
    limits::Stop,
    property::Property,
    system::{CRASH_NOTICE, Effect, GlobalState, Set, Transition},
};

/// The most steps that are added to see whether a run still ends in a deadlock.
const MAX_DRAIN: usize = 1000;
/// A starvation's loop is followed until a state repeats, or else this many times.
const MAX_LAPS: usize = 256;

/// What became of a trace on a model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// Whether the property is still violated, or the run meets a model error instead.
    pub still_happens: bool,
    /// The first step, counted from 1, that is no longer possible or has another effect.
    pub differs_at: Option<usize>,
    /// The step, counted from 1, that is no longer possible.
    pub stops_at: Option<usize>,
    /// The model error that the run meets instead of its violation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_error: Option<String>,
}

pub enum ReplayError {
    /// The trace is not what its own model gives.
    Forged(String),
    /// The trace shows nothing about this model.
    Inapplicable(String),
    Stopped(Stop),
}

impl From<Stop> for ReplayError {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

/// Checks that the trace is just what its run on this system records.
pub fn verify(check: PropertyCheck, trace: &Trace) -> Result<(), ReplayError> {
    let mut matcher = Matcher::new(check.system, check.budget, |taken, stored| taken == stored);
    for (number, stored) in (1..).zip(&trace.steps) {
        let follows_an_error = number < trace.steps.len() && stored.error.is_some();
        if follows_an_error || matcher.take(stored)? != Match::Alike {
            return Err(ReplayError::Forged(format!("step {number} is not what its model does")));
        }
    }
    for Candidate { transitions, .. } in matcher.candidates {
        let path = Path {
            transitions,
            cycle: trace.loop_start,
            locked_out: trace.diagnosis.nodes.first().copied(),
        };
        if let Some(head) = record::head(check, &path, &trace.model, &trace.scope)? {
            if (&head.initial, &head.diagnosis) == (&trace.initial, &trace.diagnosis) {
                return Ok(());
            }
            return Err(ReplayError::Forged(
                "its first state or its diagnosis is not its model's".to_owned(),
            ));
        }
    }
    Err(ReplayError::Forged(format!("its steps do not end in a violation of {}", trace.property)))
}

/// Follows the trace on a model that may have changed. `declared_kinds` are the model's kinds of
/// message, if it can list them.
///
/// The violation counts as gone only if every step exists in this model, and one of them is now
/// disabled or acts otherwise.
pub fn follow(
    check: PropertyCheck,
    trace: &Trace,
    declared_kinds: Option<&[String]>,
) -> Result<Replay, ReplayError> {
    let mut matcher = Matcher::new(check.system, check.budget, has_same_effect);
    let mut replay =
        Replay { still_happens: true, differs_at: None, stops_at: None, model_error: None };
    for (number, stored) in (1..).zip(&trace.steps) {
        let matched = matcher.take(stored)?;
        if matched != Match::Alike {
            replay.differs_at.get_or_insert(number);
        }
        if matched == Match::NotEnabled {
            replay.stops_at = Some(number);
            break;
        }
    }
    let (mut model_error, mut met_cut) = (matcher.model_error.take(), matcher.met_cut);
    for candidate in &matcher.candidates {
        match judge(check, trace, &candidate.transitions, replay.stops_at.is_none())? {
            Judgement::Violates => return Ok(replay),
            Judgement::ModelError(error) => model_error = model_error.or(Some(error)),
            Judgement::Cut => met_cut = true,
            Judgement::Harmless => {}
        }
    }
    if model_error.is_some() {
        return Ok(Replay { model_error, ..replay });
    }
    let obstacle = if let Some(name) = missing_name(check, trace, declared_kinds, &matcher) {
        format!("the model has no {name}")
    } else if met_cut {
        "a `bound` cuts its run short".to_owned()
    } else if matcher.dropped_some {
        format!("its steps can now go more than {MAX_CANDIDATES} ways")
    } else {
        return Ok(Replay { still_happens: false, ..replay });
    };
    Err(ReplayError::Inapplicable(obstacle))
}

fn has_same_effect(taken: &Step, stored: &Step) -> bool {
    let is_same =
        |(a, b): (&Message, &Message)| (a.to, &a.kind, &a.fields) == (b.to, &b.kind, &b.fields);
    (&taken.changed, taken.phase, taken.error.is_some())
        == (&stored.changed, stored.phase, stored.error.is_some())
        && taken.sent.len() == stored.sent.len()
        && taken.sent.iter().zip(&stored.sent).all(is_same)
}

/// An action or a kind of message that the trace names and the model lacks.
fn missing_name(
    check: PropertyCheck,
    trace: &Trace,
    declared_kinds: Option<&[String]>,
    matcher: &Matcher,
) -> Option<String> {
    let outline = &check.system.outline;
    let mut actions = trace.steps.iter().filter_map(|step| step.action.as_ref());
    if let Some(action) =
        actions.find(|&name| outline.actions.iter().all(|action| action.name != *name))
    {
        return Some(format!("action `{action}`"));
    }
    let kinds = || trace.steps.iter().flat_map(|step| &step.sent).map(|message| &message.kind);
    // A Rust protocol lists no kinds. One has probably been renamed if the run now sends a new one.
    let sends_a_new_kind = matcher.kinds_sent.iter().any(|sent| kinds().all(|kind| kind != sent));
    let is_missing = |kind: &&String| match declared_kinds {
        _ if *kind == CRASH_NOTICE => !outline.hears_of_crashes,
        Some(declared) => !declared.contains(kind),
        None => sends_a_new_kind && !matcher.kinds_sent.contains(*kind),
    };
    kinds().find(is_missing).map(|kind| format!("message `{kind}`"))
}

enum Judgement {
    Violates,
    ModelError(String),
    /// A `bound` hides what follows.
    Cut,
    Harmless,
}

/// What one way through the trace comes to. `is_whole` says whether it took every step.
fn judge(
    check: PropertyCheck,
    trace: &Trace,
    transitions: &[Transition],
    is_whole: bool,
) -> Result<Judgement, Stop> {
    let (mut execution, mut error) = (Execution::new(check), None);
    for transition in transitions {
        check.budget.check_time()?;
        if execution.is_violated() {
            return Ok(Judgement::Violates);
        }
        error = error.or_else(|| check.error_in(&execution.state));
        if let Ok(Some(_)) = execution.take(transition) {
            return Ok(Judgement::Violates);
        }
    }
    let mut end = execution.state.clone();
    let violates = match (check.property, trace.loop_start) {
        (Property::StarvationFreedom, Some(start)) if is_whole => {
            starves(check, trace, transitions, start, &mut end)?
        }
        (Property::Availability, _) => {
            let confirmed =
                (0..check.system.nodes()).map(|node| lockout::confirm(check, &end, node));
            itertools::process_results(confirmed, |mut all| {
                all.any(|violation| violation.is_some())
            })?
        }
        // A changed model may send more, which must arrive before it is stuck in the same way.
        (Property::DeadlockFreedom, _) if is_whole => {
            let is_stuck = execution.drain(MAX_DRAIN).is_some();
            end = execution.state;
            is_stuck
        }
        _ => execution.is_violated(),
    };
    check.budget.check_time()?;
    if violates {
        return Ok(Judgement::Violates);
    }
    if let Some(Violation::Error { what, error, .. }) = error.or_else(|| check.error_in(&end)) {
        return Ok(Judgement::ModelError(diagnosis::model_error(
            &what,
            &error.message,
            error.line,
        )));
    }
    judge_end(check, &end)
}

/// Looks at the state in which a run stopped without a violation, for what may have stopped it.
fn judge_end(check: PropertyCheck, end: &GlobalState) -> Result<Judgement, Stop> {
    if let Some(Err(past_limit)) =
        check.property.claim().map(|claim| end.claim(check.system, claim))
    {
        return Err(past_limit.into());
    }
    let mut is_cut = false;
    for successor in end.successors(check.system, |step| check.system.is_obliged(step)) {
        let successor = successor?;
        is_cut |= successor.effect == Effect::Cut;
        if let Effect::Failed(error) = &successor.effect {
            let what = format!("the next step of node {}", successor.transition.node);
            return Ok(Judgement::ModelError(diagnosis::model_error(
                &what,
                &error.message,
                error.line,
            )));
        }
    }
    let is_about_progress =
        matches!(check.property, Property::DeadlockFreedom | Property::StarvationFreedom);
    Ok(if is_about_progress && is_cut { Judgement::Cut } else { Judgement::Harmless })
}

/// Whether some node still waits for ever. On a changed model the loop may take several laps to
/// close, or may never close, and it may leave new steps neglected. So it is followed again and
/// again, with the neglected steps taken after each lap. `end` is left where the laps stopped.
fn starves(
    check: PropertyCheck,
    trace: &Trace,
    transitions: &[Transition],
    start: usize,
    end: &mut GlobalState,
) -> Result<bool, Stop> {
    let (stem, first_lap) = transitions.split_at(start);
    let mut recorder = Recorder::new(check.system);
    for transition in stem {
        recorder.take(transition);
    }
    let mut waiters = Lap::new(check, recorder.state.clone()).waiters;
    let (mut lap_starts, mut steps) = (Set::default(), first_lap.to_vec());
    while lap_starts.len() < MAX_LAPS && lap_starts.insert(recorder.state.clone()) {
        let mut lap = Lap::new(check, recorder.state.clone());
        for index in 0.. {
            check.budget.check_time()?;
            if let (true, Some((node, step))) =
                (index == steps.len(), lap.neglected.first().cloned())
            {
                steps.push(Transition { node, step, branch: 0 });
            }
            let Some(transition) = steps.get(index) else { break };
            if lap.take(transition).is_err() {
                *end = lap.state;
                return Ok(false);
            }
            recorder.take(transition);
        }
        waiters.retain(|node| lap.waiters.contains(node));
        *end = lap.state;
        match next_lap(check, &recorder, &trace.steps[start..])? {
            Some(next) if !waiters.is_empty() => steps = next,
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// A way to take the loop's steps from where the recorder stands.
fn next_lap(
    check: PropertyCheck,
    recorder: &Recorder,
    stored: &[Step],
) -> Result<Option<Vec<Transition>>, Stop> {
    let mut matcher = Matcher::new(check.system, check.budget, has_same_effect);
    matcher.candidates[0].recorder = recorder.clone();
    for step in stored {
        if matcher.take(step)? == Match::NotEnabled {
            return Ok(None);
        }
    }
    Ok(Some(matcher.candidates.swap_remove(0).transitions))
}
