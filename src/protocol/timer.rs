//! A countdown in a node's variables.

use serde::{Deserialize, Serialize};

/// A countdown in ticks. When it reaches 0, the node gets an [`Event::Timeout`](super::Event::Timeout).
///
/// A protocol sets it to `Started` or `Stopped`, and asks only [`is_running`](Self::is_running).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Option<u32>", into = "Option<u32>")]
pub enum Timer {
    /// It was never started, was stopped, or has timed out.
    #[default]
    Stopped,
    /// This step has started it for so many ticks, which must be at least 1. The checker then
    /// applies any drift, and makes it `Running`.
    Started(u32),
    /// It has so many ticks left.
    Running(u32),
}

/// Is shown a timer, with its index in [`Outline::timers`](super::Outline::timers).
pub type VisitTimer<'a> = &'a mut dyn FnMut(usize, &mut Timer);

impl Timer {
    /// Whether its timeout is still to come.
    pub fn is_running(self) -> bool {
        self != Self::Stopped
    }
}

impl From<Option<u32>> for Timer {
    fn from(left: Option<u32>) -> Self {
        left.map_or(Self::Stopped, Self::Running)
    }
}

impl From<Timer> for Option<u32> {
    fn from(timer: Timer) -> Self {
        match timer {
            Timer::Stopped => None,
            Timer::Started(ticks) | Timer::Running(ticks) => Some(ticks),
        }
    }
}
