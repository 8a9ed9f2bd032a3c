//! Pumping: makes a run with few overtakes into one with many, by repeating a loop in it.

use itertools::Itertools;

use super::{PropertyCheck, confirm::Execution};
use crate::system::Transition;

/// `run` ends in an entry that overtakes a waiter. Gives a run that passes the check's bound, if the
/// last loop with such an entry does that when it is repeated.
pub fn pump(check: PropertyCheck, run: &[Transition]) -> Option<Vec<Transition>> {
    let mut execution = Execution::new(check);
    let mut states = vec![execution.state.clone()];
    for transition in run {
        execution.take(transition).ok()?;
        states.push(execution.state.clone());
    }
    let entry = run.last()?;
    let mut spans = (0..states.len()).rev().array_combinations();
    let [end, start] = spans
        .find(|&[end, start]| states[start] == states[end] && run[start..end].contains(entry))?;

    let laps = std::iter::repeat_n(&run[start..end], check.max_wait as usize + 1);
    let (mut execution, mut pumped) = (Execution::new(check), Vec::new());
    for transition in run[..start].iter().chain(laps.flatten()) {
        check.budget.check_time().ok()?;
        pumped.push(transition.clone());
        if execution.take(transition).ok()?.is_some() {
            return Some(pumped);
        }
    }
    None
}
