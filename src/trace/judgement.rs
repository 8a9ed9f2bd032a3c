//! Judges what a trace's steps come to on a model that may have changed.

use super::{
    Path, PropertyCheck, Step, Trace,
    confirm::{Execution, Lap, Violation},
    diagnosis,
    lockout::{self, Prospect},
    matching::{Candidate, Match, Matcher, has_same_effect},
    recorder::Recorder,
};
use crate::{
    limits::Stop,
    property::Property,
    system::{Effect, GlobalState, Set, Transition},
};

/// The most steps that are added to see whether a run still ends in a deadlock.
const MAX_DRAIN: usize = 1000;
/// A starvation's loop is followed until a state repeats, or else this many times.
const MAX_LAPS: usize = 256;

pub enum Judgement {
    Violates,
    ModelError(String),
    /// A `bound` hides what follows.
    Cut,
    Harmless,
}

/// What one way through the trace comes to. `is_whole` says whether it took every step.
pub fn judge(
    check: PropertyCheck,
    trace: &Trace,
    candidate: &Candidate,
    is_whole: bool,
    is_lenient: bool,
) -> Result<Judgement, Stop> {
    let (mut execution, mut error) = (Execution::new(check), None);
    for transition in &candidate.transitions {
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
            let (transitions, cycle) = (candidate.transitions.clone(), Some(candidate.stem_length));
            check.confirm(&Path { transitions, cycle, locked_out: None })?.is_some()
                || starves(check, &trace.steps[start..], candidate, is_lenient, &mut end)?
        }
        (Property::Availability, _) => match judge_lockout(check, &end)? {
            Judgement::Harmless => false,
            judgement => return Ok(judgement),
        },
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

/// The worst that any node can expect from this state.
fn judge_lockout(check: PropertyCheck, end: &GlobalState) -> Result<Judgement, Stop> {
    let mut worst = Judgement::Harmless;
    for node in 0..check.system.nodes() {
        match lockout::prospect(check, end, node)? {
            Prospect::LockedOut => return Ok(Judgement::Violates),
            Prospect::Fails(error) => {
                let what = format!("a step after a request of {}", check.system.name(node));
                worst = Judgement::ModelError(diagnosis::model_error(
                    &what,
                    &error.message,
                    error.line,
                ));
            }
            Prospect::Hidden if matches!(worst, Judgement::Harmless) => worst = Judgement::Cut,
            Prospect::Hidden | Prospect::Served => {}
        }
    }
    Ok(worst)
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
            let what = format!("the next step of {}", check.system.name(successor.transition.node));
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
    stored_loop: &[Step],
    candidate: &Candidate,
    is_lenient: bool,
    end: &mut GlobalState,
) -> Result<bool, Stop> {
    let (stem, first_lap) = candidate.transitions.split_at(candidate.stem_length);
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
            if index == steps.len()
                && let Some((node, step)) = lap.owed()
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
        waiters.retain(|node| lap.is_fair() && lap.waiters.contains(node));
        *end = lap.state;
        match next_lap(check, &recorder, stored_loop, is_lenient)? {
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
    is_lenient: bool,
) -> Result<Option<Vec<Transition>>, Stop> {
    let mut matcher = Matcher::new(check.system, check.budget, has_same_effect);
    matcher.is_lenient = is_lenient;
    matcher.candidates[0].recorder = recorder.clone();
    for step in stored {
        if matcher.take(step)? == Match::NotEnabled {
            return Ok(None);
        }
    }
    Ok(Some(matcher.candidates.swap_remove(0).transitions))
}
