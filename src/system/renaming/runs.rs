//! Between runs of the renamed system and real ones, and when a real lap can be repeated.
//!
//! The proofs here rest on one fact. If no number lies in the wide stretch just below some place on
//! a scale, throughout a run, then adding any amount to all numbers from that place up gives another
//! run with the same steps.

use std::cmp::Ordering;

use super::{Numbers, Renaming};
use crate::system::{Effect, Envelope, GlobalState, System, Transition};

/// The place just below a number on a scale.
#[derive(Clone, Copy)]
pub struct Cut {
    scale: usize,
    below: i64,
    /// By how much a lap changes the gap there.
    pub change: u64,
}

/// What a lap does to the wide gaps of its first state, and does again each time that it is taken.
/// If none shrinks, it can be taken for ever.
#[derive(Default)]
pub struct LapEffect {
    pub growing: Vec<Cut>,
    pub shrinking: Vec<Cut>,
}

impl Renaming {
    /// Takes steps of the renamed system from a real state, and gives them with their real messages.
    /// Where the real gaps are not those that the steps assumed, it goes on for as long as it can.
    pub fn lift(
        &self,
        system: &System,
        state: &mut GlobalState,
        renamed: &[Transition],
    ) -> Option<Vec<Transition>> {
        let lift_step = |transition: &Transition| {
            let mut real = transition.clone();
            if let Some(message) = transition.step.message() {
                let message = self.real_message(system, state, message)?;
                real.step = transition.step.map(|_| message);
            }
            (state.take(system, &real)?.effect != Effect::Cut).then_some(real)
        };
        renamed.iter().map(lift_step).collect()
    }

    /// The message that has this canonical name, or else one that differs only in its timestamps.
    fn real_message(
        &self,
        system: &System,
        state: &GlobalState,
        name: &Envelope,
    ) -> Option<Envelope> {
        let (numbers, steps) = (self.numbers(system, state), state.offered(system, name.to));
        let offered = || steps.iter().filter_map(|step| step.message().copied());
        let erased =
            |message| system.rename_envelope(message, &mut |scale, it| self.erase(scale, it));
        let exact =
            offered().find(|message| self.canonical_message(system, &numbers, message) == *name);
        exact.or_else(|| offered().find(|message| erased(message) == erased(name))).cloned()
    }

    /// The steps of a real run, each with the canonical name of its message. `states` has the state
    /// before each step.
    pub fn lower(
        &self,
        system: &System,
        states: &[GlobalState],
        real: &[Transition],
    ) -> Vec<Transition> {
        let lower_step = |(state, transition): (&GlobalState, &Transition)| {
            let rename =
                |message| self.canonical_message(system, &self.numbers(system, state), message);
            Transition { step: transition.step.map(rename), ..*transition }
        };
        states.iter().zip(real).map(lower_step).collect()
    }

    fn canonical_message(
        &self,
        system: &System,
        numbers: &Numbers,
        message: &Envelope,
    ) -> Envelope {
        system.rename_envelope(message, &mut |scale, number| {
            self.canonical_name(numbers, scale, number)
        })
    }

    /// `lap` has the numbers of each state of a real run, whose first and last states have one
    /// canonical form. It gives `None` if a further lap may do something else.
    pub fn effect_of_lap(&self, lap: &[Numbers]) -> Option<LapEffect> {
        let (first, last, mut effect) = (lap.first()?, lap.last()?, LapEffect::default());
        for (scale, axis) in self.axes.iter().enumerate() {
            for ((top, before), (_, after)) in
                axis.gaps(&first.0[scale]).zip(axis.gaps(&last.0[scale]))
            {
                let cut = Cut { scale, below: top, change: before.abs_diff(after) };
                match after.cmp(&before) {
                    Ordering::Equal => {}
                    _ if !self.stays_open(cut, lap) || cut.gap_in(first) != cut.gap_in(last) => {
                        return None;
                    }
                    Ordering::Greater => effect.growing.push(cut),
                    Ordering::Less => effect.shrinking.push(cut),
                }
            }
        }
        Some(effect)
    }

    /// Whether the run could be stretched at a cut.
    pub fn stays_open(&self, cut: Cut, run: &[Numbers]) -> bool {
        let stretch = cut.below - i64::from(self.axes[cut.scale].gap) + 1..cut.below;
        run.iter().flat_map(|numbers| &numbers.0[cut.scale]).all(|number| !stretch.contains(number))
    }
}

impl Cut {
    /// The scale and the index of the gap in which it lies.
    pub fn gap_in(self, numbers: &Numbers) -> (usize, usize) {
        (self.scale, numbers.0[self.scale].partition_point(|&number| number < self.below))
    }
}
