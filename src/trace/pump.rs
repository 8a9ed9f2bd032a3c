//! Pumping: proves from the loops in one run that overtaking has no bound, and makes longer runs.

use std::ops::Range;

use indexmap::IndexSet;
use itertools::Itertools;

use super::{
    PropertyCheck,
    confirm::{Execution, Violation},
};
use crate::{
    protocol::Phase,
    system::{Cut, GlobalState, LapEffect, Numbers, Transition},
};

/// A real run with a loop on which a rival overtakes a waiter.
///
/// On that loop a lagging timestamp may gain on another, so that it cannot go on for ever. Then an
/// earlier loop widens the gap between them, as far as any number of laps needs.
pub struct Pump {
    /// With the canonical names of their messages, which are the same on every lap.
    steps: Vec<Transition>,
    widening: Range<usize>,
    /// How many laps of `widening` pay for one of `overtaking`.
    laps_per_overtaking: usize,
    overtaking: Range<usize>,
}

impl Pump {
    /// `run` must violate the check's bound at its last step.
    pub fn find(check: PropertyCheck, run: &[Transition]) -> Option<Self> {
        let (system, renaming) = (check.system, &check.system.renaming);
        let (mut execution, mut last) = (Execution::new(check), None);
        let mut states = vec![execution.state.clone()];
        for transition in run {
            last = execution.take(transition).ok()?;
            states.push(execution.state.clone());
        }
        let Violation::Overtaken { waiter, entries, .. } = last? else { return None };
        let wait =
            states.iter().rposition(|state| state.locals[waiter].phase != Phase::Waiting)? + 1;
        let numbers = states.iter().map(|state| renaming.numbers(system, state)).collect_vec();
        let mut forms = IndexSet::new();
        let form = |state| forms.insert_full(renaming.canonical(system, state)).0;
        let by_form = states.iter().map(form).zip(0..).into_group_map();
        let spans =
            by_form.into_values().flat_map(|places| places.into_iter().array_combinations());
        let loops = spans.sorted().filter_map(|[start, end]| {
            Some((start..end, renaming.effect_of_lap(&numbers[start..=end])?))
        });
        let loops = loops.collect_vec();

        let overtakes =
            |lap: &Range<usize>| lap.start >= wait && entries.iter().any(|it| lap.contains(it));
        let mut overtaking = loops.iter().filter(|(lap, _)| overtakes(lap));
        let (widening, laps_per_overtaking, overtaking) =
            overtaking.find_map(|(lap, effect)| {
                let Some(most) = effect.shrinking.iter().map(|cut| cut.change).max() else {
                    return Some((0..0, 0, lap.clone()));
                };
                let pays = |earlier: &&(Range<usize>, LapEffect)| {
                    pays_for(check, &numbers, earlier, lap, &effect.shrinking)
                };
                Some((loops.iter().find(pays)?.0.clone(), most as usize, lap.clone()))
            })?;
        Some(Self {
            steps: renaming.lower(system, &states, run),
            widening,
            laps_per_overtaking,
            overtaking,
        })
    }

    /// A run that passes the check's bound.
    pub fn run(&self, check: PropertyCheck) -> Option<Vec<Transition>> {
        let Self { steps, widening, overtaking, .. } = self;
        let (system, laps) = (check.system, check.max_wait as usize + 1);
        let stretches = [(0..widening.end, 1), (widening.clone(), laps * self.laps_per_overtaking)];
        let stretches = stretches
            .into_iter()
            .chain([(widening.end..overtaking.start, 1), (overtaking.clone(), laps)]);
        let (mut execution, mut state, mut pumped) =
            (Execution::new(check), GlobalState::initial(system), Vec::new());
        for stretch in stretches.flat_map(|(stretch, times)| std::iter::repeat_n(stretch, times)) {
            check.budget.check(size_of_val(&pumped[..])).ok()?;
            for transition in system.renaming.lift(system, &mut state, &steps[stretch])? {
                let violation = execution.take(&transition).ok()?;
                pumped.push(transition);
                if violation.is_some() {
                    return Some(pumped);
                }
            }
        }
        None
    }
}

/// Whether an earlier loop can be taken any number of times before `lap`, and widens each gap that
/// shrinks on `lap`.
fn pays_for(
    check: PropertyCheck,
    numbers: &[Numbers],
    (earlier, effect): &(Range<usize>, LapEffect),
    lap: &Range<usize>,
    shrinking: &[Cut],
) -> bool {
    let stays_open =
        |&cut| check.system.renaming.stays_open(cut, &numbers[earlier.start..=lap.end]);
    let gap = |cut: &Cut| cut.gap_in(&numbers[lap.start]);
    earlier.end <= lap.start
        && effect.shrinking.is_empty()
        && effect.growing.iter().all(stays_open)
        && shrinking.iter().all(|cut| effect.growing.iter().any(|growing| gap(growing) == gap(cut)))
}
