//! Discrete time: what a tick does, what holds it back, and the faults of clocks.

use std::iter;

use itertools::Itertools;

use super::{
    Effect, Envelope, LocalState, Outcome, Reaction, Step, System,
    erased::{MAX_BRANCHES, too_many_branches},
};
use crate::protocol::{Node, Phase, Timer};

/// The node among whose steps a tick is listed.
pub const TIMEKEEPER: Node = 0;

/// What a scope says about time.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// The most ticks for which a message that can be delivered stays in flight.
    pub delay: Option<u32>,
    /// In per cent.
    pub drift: u8,
    pub max_pause: Option<u32>,
}

/// The most ticks for which a paused node may still stay so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pause(pub(super) u32);

impl Pause {
    const UNLIMITED: Self = Self(u32::MAX);

    pub fn ticks_left(self) -> Option<u32> {
        (self != Self::UNLIMITED).then_some(self.0)
    }

    fn after_tick(self) -> Self {
        self.ticks_left().map_or(self, |left| Self(left.saturating_sub(1)))
    }
}

/// A timer that a step starts for so many `ticks`, and that `runs` for more or fewer under drift.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimerStart {
    pub timer: usize,
    pub ticks: u32,
    pub runs: u32,
}

impl System {
    /// Whether a tick can change anything.
    #[inline]
    pub fn is_timed(&self) -> bool {
        !self.outline.timers.is_empty() || self.timing.delay.or(self.timing.max_pause).is_some()
    }

    /// Whether no tick is possible while this step is. `pause` is that of its node.
    pub fn is_urgent(&self, step: &Step<&Envelope>, pause: Option<Pause>) -> bool {
        match step {
            Step::Timeout(_) => true,
            Step::Deliver(message) => Some(message.age) == self.timing.delay,
            Step::Resume => pause == Some(Pause(0)),
            _ => false,
        }
    }

    pub fn age_after_tick(&self, age: u32) -> u32 {
        (age + 1).min(self.timing.delay.unwrap_or(0))
    }

    pub fn local_after_tick(&self, local: &LocalState) -> LocalState {
        if local.phase == Phase::Crashed {
            return local.clone();
        }
        LocalState {
            pause: local.pause.map(Pause::after_tick),
            ..self.with_timers_lowered(local, 1)
        }
    }

    /// The index of each timer that runs, with its ticks left.
    pub fn running_timers(&self, local: &LocalState) -> Vec<(usize, u32)> {
        let mut running = Vec::new();
        self.with_timers(local, |index, left| running.push((index, *left)));
        running
    }

    fn with_timers_lowered(&self, local: &LocalState, by: u32) -> LocalState {
        self.with_timers(local, |_, left| *left = left.saturating_sub(by))
    }

    fn with_timers(&self, local: &LocalState, mut edit: impl FnMut(usize, &mut u32)) -> LocalState {
        if self.outline.timers.is_empty() {
            return local.clone();
        }
        let variables = self.protocol.edit_timers(&local.variables, &mut |index, timer| {
            if let Timer::Running(left) = timer {
                edit(index, left);
            }
        });
        LocalState { variables, ..*local }
    }

    pub(super) fn fresh_pause(&self) -> Pause {
        self.timing.max_pause.map_or(Pause::UNLIMITED, Pause)
    }

    /// The most by which a node's clock can jump.
    pub(super) fn longest_timer(&self, local: &LocalState) -> u32 {
        self.running_timers(local).into_iter().map(|(_, left)| left).max().unwrap_or(0)
    }

    /// An outcome for each size of a jump, from 1 up.
    pub(super) fn jumps(&self, local: &LocalState) -> Reaction {
        let longest = self.longest_timer(local);
        if longest as usize > MAX_BRANCHES {
            return Err(too_many_branches());
        }
        Ok((1..=longest).map(|by| Outcome::plain(self.with_timers_lowered(local, by))).collect())
    }

    /// Each outcome, followed by the ways in which the timers that it starts can drift.
    pub(super) fn with_drift(&self, outcomes: Vec<Outcome>) -> Reaction {
        if self.timing.drift == 0 {
            return Ok(outcomes);
        }
        let mut all = Vec::new();
        for outcome in outcomes {
            let Effect::Done { local, sent } = &outcome.effect else {
                all.push(outcome);
                continue;
            };
            for started in
                outcome.started.iter().map(|&it| self.drifts_of(it)).multi_cartesian_product()
            {
                if all.len() == MAX_BRANCHES {
                    return Err(too_many_branches());
                }
                let local = self.with_timers(local, |index, left| {
                    *left = started.iter().find(|it| it.timer == index).map_or(*left, |it| it.runs);
                });
                let effect = Effect::Done { local, sent: sent.clone() };
                all.push(Outcome { handler: outcome.handler, effect, started });
            }
        }
        Ok(all)
    }

    /// The exact length comes first.
    fn drifts_of(&self, start: TimerStart) -> impl Iterator<Item = TimerStart> + Clone {
        let ticks = start.ticks;
        let most = (u64::from(ticks) * u64::from(self.timing.drift)).div_ceil(100) as u32;
        let others = (1..=most).flat_map(move |by| [ticks - by, ticks.saturating_add(by)]);
        iter::once(ticks).chain(others).map(move |runs| TimerStart { runs, ..start })
    }
}
