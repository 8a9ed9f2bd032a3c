//! Saves a breadth-first search between two levels, and takes it up again.
//!
//! A checkpoint holds, by value, only what gives its stored states their meaning: the check's
//! [`Description`] and the numbering of the cells. The tables are rebuilt from those on load, so they
//! can change freely. What cannot change without a new format is which successors a state has, the
//! bytes of a local state and of a message, and the store's hash, shards and blocks.

mod description;
mod file;
mod folder;
mod snapshot;
mod v1;

#[cfg(feature = "cluster")]
pub use description::Fingerprint;
pub use description::{Attempt, Description, FellBack, program_checksum};
pub use folder::{CheckpointFolder, describe, verify_newest};

use crate::limits::Stop;

/// Why a checkpoint was not loaded.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub enum LoadError {
    Refused(String),
    /// A limit was met. The checkpoint is fine.
    Stopped(Stop),
}

impl From<Stop> for LoadError {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}
