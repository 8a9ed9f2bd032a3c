//! The limits on a check, and the reasons that a search can stop early.

use std::{
    io,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::machine;
use crate::{protocol::ModelError, store::Disk, system::Halt};

/// What may be allocated between two looks at the process's size.
const SLACK: u64 = 8 << 20;
/// About what a step of a trace takes, in all its forms together.
const TRACE_STEP: usize = 2 << 10;
const LOOK_EVERY: Duration = Duration::from_millis(1);

/// What a check may use.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// Bytes of memory for the whole process; by default what the machine or its cgroup has free.
    pub memory: Option<u64>,
    /// Time for the whole check.
    pub time: Option<Duration>,
    /// States in any one search; for a random search, steps.
    pub states: Option<u64>,
    /// Bytes of disk for states past the memory limit; by default half of what is free.
    pub disk: Option<u64>,
    /// Where those states go; by default `$TMPDIR` or `/var/tmp`.
    pub spill: Option<PathBuf>,
    /// Setting this ends the check with what it has covered.
    pub interrupt: Arc<AtomicBool>,
}

/// How far a search has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: &'static str,
    /// The states that it has stored, or the steps that it has walked.
    pub states: u64,
    /// The distance from the first state that it has reached.
    pub depth: u32,
    /// The bytes that the process has in memory.
    pub memory: u64,
}

pub type Observer = Arc<dyn Fn(Progress) + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Stop {
    #[error("it was interrupted")]
    Interrupted,
    #[error("the time limit was reached")]
    Time,
    #[error("the limit of {0} states was reached")]
    States(u64),
    #[error("the memory limit of {} was reached", ByteSize(*.0))]
    Memory(u64),
    #[error("states could not be kept on disk: {0}")]
    Disk(String),
    #[error("the checkpoint could not be saved: {0}")]
    Checkpoint(String),
    #[error("the model passed a limit: {0}")]
    Model(String),
    #[error("the cluster broke up: {0}")]
    Cluster(String),
    #[error("{0}")]
    Other(String),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}

impl From<ModelError> for Stop {
    fn from(error: ModelError) -> Self {
        Self::Model(match error.line {
            Some(line) => format!("{error} (line {line})"),
            None => error.message,
        })
    }
}

impl From<Halt<Stop>> for Stop {
    fn from(halt: Halt<Stop>) -> Self {
        match halt {
            Halt::Told(stop) => stop,
            Halt::PastLimit(error) => error.into(),
        }
    }
}

pub struct Budget {
    limits: Limits,
    started: Instant,
    memory: u64,
    /// What the process had in memory before the check.
    baseline: u64,
    address_space: u64,
    disk: Option<Arc<Disk>>,
    observer: Option<Observer>,
    /// In microseconds from the start.
    next_look: AtomicU64,
    /// What the process had at the last look, and what more it could have had.
    resident: AtomicU64,
    room: AtomicU64,
}

impl Budget {
    pub fn new(limits: Limits, observer: Option<Observer>) -> Self {
        let (baseline, mapped) = machine::footprint();
        let address_space = machine::address_space().unwrap_or(u64::MAX);
        let memory = limits.memory.unwrap_or_else(|| baseline + machine::free_memory() / 10 * 9);
        let memory = memory.min(baseline.saturating_add(address_space.saturating_sub(mapped)));
        let folder = limits.spill.clone().unwrap_or_else(machine::spill_folder);
        let disk = limits.disk.unwrap_or_else(|| machine::free_disk(&folder) / 2);
        Self {
            limits,
            started: Instant::now(),
            memory,
            baseline,
            address_space,
            disk: (disk > 0).then(|| Disk::new(folder, disk)),
            observer,
            next_look: 0.into(),
            resident: baseline.into(),
            room: 0.into(),
        }
    }

    /// Leaves room for `bytes` that the process will come to use besides the check.
    pub fn reserving(self, bytes: u64) -> Self {
        Self { baseline: self.baseline + bytes, ..self }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn states(&self) -> Option<u64> {
        self.limits.states
    }

    pub fn disk(&self) -> Option<&Arc<Disk>> {
        self.disk.as_ref()
    }

    /// The bytes that the check itself may hold.
    pub fn allowance(&self) -> usize {
        self.memory.saturating_sub(self.baseline + SLACK) as usize
    }

    /// Whether to go on, given that `more` bytes may be allocated at once. It is cheap to call.
    pub fn check(&self, more: usize) -> Result<(), Stop> {
        if self.limits.interrupt.load(Relaxed) {
            return Err(Stop::Interrupted);
        }
        let elapsed = self.elapsed();
        if self.limits.time.is_some_and(|time| elapsed >= time) {
            return Err(Stop::Time);
        }
        let recently = (elapsed.as_micros() as u64) < self.next_look.load(Relaxed);
        if recently && more as u64 <= self.room.load(Relaxed) {
            return Ok(());
        }
        self.make_room(more)?;
        self.next_look.store((elapsed + LOOK_EVERY).as_micros() as u64, Relaxed);
        Ok(())
    }

    /// Whether `more` bytes fit within the memory limit.
    pub fn make_room(&self, more: usize) -> Result<(), Stop> {
        let (resident, mapped) = machine::footprint();
        self.resident.store(resident, Relaxed);
        // Past the address space an allocation aborts the process, so that limit gets more slack.
        let room =
            self.memory.saturating_sub(resident).min(self.address_space.saturating_sub(mapped) / 2);
        self.room.store(room.saturating_sub(SLACK), Relaxed);
        if more as u64 + SLACK <= room { Ok(()) } else { Err(Stop::Memory(self.memory)) }
    }

    /// As [`Self::check`], while tables of this size grow. One of their maps may double at any time.
    pub fn check_tables(&self, bytes: usize) -> Result<(), Stop> {
        self.check(bytes / 2)
    }

    /// Whether a trace can be rebuilt, recorded and written out. A short one always can.
    pub fn make_room_for_trace(&self, steps: usize) -> Result<(), Stop> {
        let bytes = steps * TRACE_STEP;
        if bytes as u64 > SLACK / 2 { self.make_room(bytes) } else { Ok(()) }
    }

    pub fn report(&self, stage: &'static str, states: u64, depth: u32) {
        if let Some(observer) = &self.observer {
            observer(Progress { stage, states, depth, memory: self.resident.load(Relaxed) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// So much that what the tests themselves hold does not matter.
    const LIMIT: usize = 1 << 40;

    fn budget() -> Budget {
        Budget::new(Limits { memory: Some(LIMIT as u64), ..Limits::default() }, None)
    }

    #[test]
    fn what_does_not_fit_is_refused_even_just_after_a_look() {
        let (budget, refused) = (budget(), Err(Stop::Memory(LIMIT as u64)));
        for _ in 0..10 {
            assert_eq!([budget.check(LIMIT / 2), budget.check(LIMIT)], [Ok(()), refused.clone()]);
        }
        assert_eq!(budget.check_tables(LIMIT), Ok(()));
        assert_eq!(budget.check_tables(2 * LIMIT), refused);
        assert_eq!(budget.make_room_for_trace(LIMIT / 2 / TRACE_STEP), Ok(()));
        assert_eq!(budget.make_room_for_trace(LIMIT / TRACE_STEP), refused);
    }

    #[test]
    fn what_is_reserved_is_taken_from_the_allowance() {
        let budget = budget();
        assert_eq!(budget.allowance() - 1000, budget.reserving(1000).allowance());
    }
}
