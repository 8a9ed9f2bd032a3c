//! Exit codes.

use serde::{Deserialize, Serialize};

use crate::{Error, Verdict};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Holds = 0,
    Violated = 1,
    Refused = 2,
    Inconclusive = 3,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Holds => Self::Holds,
            Verdict::Violated => Self::Violated,
            Verdict::Inconclusive => Self::Inconclusive,
        }
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        if matches!(error, Error::Unfinished(_)) { Self::Inconclusive } else { Self::Refused }
    }
}
