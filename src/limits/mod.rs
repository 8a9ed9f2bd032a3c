//! The limits on a check, and the reasons that it can stop early. Only this folder asks the
//! operating system about memory and free disk.

mod budget;
mod cgroup;
pub mod machine;

use std::{
    io,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

pub use budget::Budget;

use crate::protocol::ModelError;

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

/// Why some work was not finished.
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
    #[error("the protocol's timestamps are not what its scales promise: {0}")]
    Promise(String),
    /// The next three end one attempt, and another may follow.
    #[error("the search did not end within its fixed effort")]
    Effort,
    #[error("a timestamp kept growing")]
    Outgrown,
    #[error("a state has too many different timestamps to rename")]
    TooManyNumbers,
    #[error("{0}")]
    Other(String),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Disk(describe_io_error(&error))
    }
}

impl From<ModelError> for Stop {
    fn from(error: ModelError) -> Self {
        if error == ModelError::out_of_time() {
            return Self::Time;
        }
        Self::Model(match error.line {
            Some(line) => format!("{error} (line {line})"),
            None => error.message,
        })
    }
}

/// The cause of an I/O error in plain words, without the name of any temporary file.
pub fn describe_io_error(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::StorageFull => "the disk is full".to_owned(),
        io::ErrorKind::QuotaExceeded => "the disk quota is used up".to_owned(),
        io::ErrorKind::Other => error.to_string(),
        kind => kind.to_string(),
    }
}
