//! Confirms that a node can request and can never enter, and finds how its request is turned down.
//!
//! Unlike the other violations, this one is about all runs from a state. They are searched on global
//! states, those with the fewest requests first, up to a fixed effort.

use std::{cmp::Reverse, collections::BinaryHeap};

use indexmap::IndexSet;

use super::{PropertyCheck, confirm::Violation};
use crate::{
    limits::Stop,
    protocol::{ModelError, Node, Phase},
    system::{Effect, GlobalState, SmallHasher, Step, Successor, System, Transition},
};

/// The most states that one search expands, and the most that it holds.
const MAX_EXPANDED: usize = 5_000;
const MAX_HELD: usize = 20_000;

/// What can come of a node's request from some state.
pub enum Prospect {
    /// It can enter, or does not ask to.
    Served,
    LockedOut,
    /// It is not seen to enter, but might past a cut, or after a request that the rounds forbid.
    Hidden,
    /// It is not seen to enter, and a step on the way fails.
    Fails(ModelError),
}

pub fn prospect(check: PropertyCheck, state: &GlobalState, node: Node) -> Result<Prospect, Stop> {
    let system = check.system;
    if state.outcomes(system, node, &Step::Request).is_empty() {
        return Ok(Prospect::Served);
    }
    let (mut is_hidden, mut failure) = (is_out_of_rounds(system, state), None);
    let enters = |effect: &Effect, next: Option<&GlobalState>| {
        if let Effect::Failed(error) = effect {
            failure.get_or_insert(error.clone());
        }
        is_hidden |= next.is_none_or(|next| is_out_of_rounds(system, next));
        next.is_some_and(|next| next.locals[node].phase == Phase::Critical)
    };
    let entry = find_run(check, state, |_| true, enters)?;
    // Past the time limit every evaluation fails, so what was concluded then means nothing.
    check.budget.check_time()?;
    Ok(match (entry, failure) {
        (Some(_), _) => Prospect::Served,
        (None, Some(error)) => Prospect::Fails(error),
        (None, None) if is_hidden => Prospect::Hidden,
        (None, None) => Prospect::LockedOut,
    })
}

pub fn confirm(
    check: PropertyCheck,
    state: &GlobalState,
    node: Node,
) -> Result<Option<Violation>, Stop> {
    if !matches!(prospect(check, state, node)?, Prospect::LockedOut) {
        return Ok(None);
    }
    let own_request =
        |transition: &Transition| transition.node == node && transition.step == Step::Request;
    let is_turned_down = |_: &Effect, next: Option<&GlobalState>| {
        next.is_some_and(|next| next.locals[node].phase == Phase::Idle)
    };
    let refusal = find_run(check, state, own_request, is_turned_down)?.unwrap_or_default();
    Ok(Some(Violation::LockedOut { node, refusal }))
}

/// Whether only the rounds keep some node from requesting.
fn is_out_of_rounds(system: &System, state: &GlobalState) -> bool {
    state.locals.iter().enumerate().any(|(node, local)| {
        local.phase == Phase::Idle
            && !system.has_rounds_left(local.requests)
            && system.would_request(node, local)
    })
}

/// A run of requests and obliged steps that starts with a step that `may_start` it, and ends in a
/// goal. `is_goal` is given no state for a step that is cut or fails.
fn find_run(
    PropertyCheck { system, budget, .. }: PropertyCheck,
    start: &GlobalState,
    may_start: impl Fn(&Transition) -> bool,
    mut is_goal: impl FnMut(&Effect, Option<&GlobalState>) -> bool,
) -> Result<Option<Vec<Transition>>, Stop> {
    let mut states: IndexSet<GlobalState, SmallHasher> = [start.clone()].into_iter().collect();
    // For each state but the first, the index of the state before it and the step from there.
    let mut reached_by: Vec<Option<(usize, Transition)>> = vec![None];
    // Indices rise in the order of discovery, so among equals this is breadth first.
    let mut by_requests = BinaryHeap::from([Reverse((0, 0))]);
    for _ in 0..MAX_EXPANDED {
        let Some(Reverse((requests, index))) = by_requests.pop() else { break };
        budget.check(0)?;
        let state = states[index].clone();
        for successor in state.successors(system, |step| system.is_request_or_obliged(step)) {
            let successor = successor?;
            if index == 0 && !may_start(&successor.transition) {
                continue;
            }
            let next = state.after(system, &successor);
            let Successor { transition, effect } = successor;
            if is_goal(&effect, next.as_ref()) {
                let steps = std::iter::successors(reached_by[index].as_ref(), |(before, _)| {
                    reached_by[*before].as_ref()
                });
                let mut run: Vec<Transition> = steps.map(|(_, step)| step.clone()).collect();
                run.reverse();
                run.push(transition);
                return Ok(Some(run));
            }
            if states.len() < MAX_HELD && next.is_some_and(|next| states.insert(next)) {
                by_requests.push(Reverse((
                    requests + u32::from(transition.step == Step::Request),
                    states.len() - 1,
                )));
                reached_by.push(Some((index, transition)));
            }
        }
    }
    Ok(None)
}
