//! Why a check could not be made.

use std::{fmt, path::PathBuf};

use crate::{lang::Diagnostic, limits::Stop};

/// Why a check could not be made. A violated property is no error.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A model does not parse or type-check.
    #[error(transparent)]
    Model(#[from] Diagnostic),
    /// A file cannot be read.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The options do not fit one another, the model or a checkpoint.
    #[error("{0}")]
    Options(String),
    /// A trace is not a run of its own model.
    #[error("the trace has been edited or cut short: {0}")]
    Forged(String),
    /// A trace shows nothing about the model that it was to be replayed on.
    #[error("the trace does not apply: {0}. Run a check to see whether the fault is gone")]
    Inapplicable(String),
    /// A measurement could not be finished within the limits.
    #[error("the search stopped early: {0}")]
    Unfinished(String),
    /// The protocol, an invariant or the checker panicked.
    #[error("the check ended in a panic: {0}")]
    Panic(String),
    /// The protocol gave two answers to one question, or the checker is at fault.
    #[error(
        "a violation of {0} did not happen again when it was replayed; is the protocol a pure function of its arguments?"
    )]
    Unconfirmed(String),
}

impl Error {
    pub(crate) fn options(cause: impl ToString) -> Self {
        Self::Options(cause.to_string())
    }
}

// `unwrap` and a test's `?` show this, and an underlined source line must stay readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Unfinished(stop.to_string())
    }
}
