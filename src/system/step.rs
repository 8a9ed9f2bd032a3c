//! The values that states and steps are made of.

use serde::{Deserialize, Serialize};

use crate::protocol::{ModelError, Node, Phase};

/// Everything that a state holds about one node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LocalState {
    pub phase: Phase,
    /// Stays 0 when rounds are endless.
    pub requests: u32,
    pub variables: Vec<u8>,
}

impl LocalState {
    const PHASES: [Phase; 4] = [Phase::Idle, Phase::Waiting, Phase::Critical, Phase::Crashed];

    pub fn to_bytes(&self) -> Vec<u8> {
        [&[self.phase as u8][..], &self.requests.to_be_bytes(), &self.variables].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (phase, requests) = Self::header(bytes);
        Self { phase, requests, variables: bytes[5..].to_vec() }
    }

    /// The phase and the count of requests, without copying the variables.
    pub fn header(bytes: &[u8]) -> (Phase, u32) {
        let requests = u32::from_be_bytes([bytes[1], bytes[2], bytes[3], bytes[4]]);
        (Self::PHASES[usize::from(bytes[0])], requests)
    }
}

/// A message in flight.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Envelope {
    pub from: Node,
    pub to: Node,
    /// A notice that the sender has crashed has none.
    pub body: Option<Vec<u8>>,
    pub reliable: bool,
    pub always_accepted: bool,
}

/// A step of one node, where `M` is however messages are named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step<M> {
    Request,
    Enter,
    Exit,
    Deliver(M),
    Action(u32),
    Lose(M),
    Duplicate(M),
    Crash,
    Restart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Loss,
    Duplicate,
    Crash,
    Restart,
}

impl Fault {
    pub const ALL: [Self; 4] = [Self::Loss, Self::Duplicate, Self::Crash, Self::Restart];

    /// As the option that asks for it is called.
    pub fn name(self) -> &'static str {
        match self {
            Self::Loss => "loss",
            Self::Duplicate => "duplicate",
            Self::Crash => "crash",
            Self::Restart => "restart",
        }
    }
}

impl<M> Step<M> {
    pub fn map<'a, N>(&'a self, rename: impl FnOnce(&'a M) -> N) -> Step<N> {
        match self {
            Self::Request => Step::Request,
            Self::Enter => Step::Enter,
            Self::Exit => Step::Exit,
            Self::Deliver(message) => Step::Deliver(rename(message)),
            Self::Action(index) => Step::Action(*index),
            Self::Lose(message) => Step::Lose(rename(message)),
            Self::Duplicate(message) => Step::Duplicate(rename(message)),
            Self::Crash => Step::Crash,
            Self::Restart => Step::Restart,
        }
    }

    pub fn message(&self) -> Option<&M> {
        match self {
            Self::Deliver(message) | Self::Lose(message) | Self::Duplicate(message) => {
                Some(message)
            }
            _ => None,
        }
    }

    #[inline]
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Lose(_) => Some(Fault::Loss),
            Self::Duplicate(_) => Some(Fault::Duplicate),
            Self::Crash => Some(Fault::Crash),
            Self::Restart => Some(Fault::Restart),
            _ => None,
        }
    }
}

/// What a node does when it is offered a step: every way that the step can go, which is none if
/// its guard refuses it. The error is the guard's.
pub type Reaction = Result<Vec<Outcome>, ModelError>;

/// One way that a step can go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub handler: Option<usize>,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Done {
        local: LocalState,
        sent: Vec<Envelope>,
    },
    /// A state constraint (a `bound`) is false afterwards, so the search does not go past the step.
    Cut,
    Failed(ModelError),
}

impl Effect {
    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let Self::Done { local, sent } = self else { return 0 };
        let bodies = sent.iter().flat_map(|envelope| &envelope.body);
        local.variables.len() + bodies.map(|body| body.len() + size_of::<Envelope>()).sum::<usize>()
    }
}

/// One step of a run, named by value, so that it means the same without the tables.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transition {
    pub node: Node,
    pub step: Step<Envelope>,
    /// The index of its outcome.
    pub branch: usize,
}
