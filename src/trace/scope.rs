//! The scope of a check, as results, traces and checkpoints store it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    protocol::{Fields, Network, Node, Roles, Rounds},
    system::Fault,
};

/// Everything besides the model that shapes its runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Scope {
    /// The number of nodes.
    pub nodes: usize,
    /// The parts that they play, in the order of their numbers.
    #[serde(default, skip_serializing_if = "Roles::is_empty")]
    pub roles: Roles,
    /// The most requests that a node makes.
    pub rounds: Rounds,
    /// A node with this many messages of one kind in flight to one node makes no request, and takes
    /// no action that sends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backlog: Option<u32>,
    /// The most ticks that a message takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<u32>,
    /// The order in which messages may arrive.
    pub network: Network,
    /// The K of `bounded-wait`.
    pub max_wait: u32,
    /// The most messages lost in a run.
    pub loss: u8,
    /// Whether any number of messages may be lost. `backlog` is then the most copies of one that a
    /// link keeps, and holds nothing back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub loss_forever: bool,
    /// The most messages duplicated in a run.
    pub duplicate: u8,
    /// The most crashes in a run.
    pub crash: u8,
    /// The most restarts in a run.
    pub restart: u8,
    /// By how many per cent each timer may run long or short.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub drift: u8,
    /// The most pauses in a run.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pause: u8,
    /// The most ticks that a pause lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_pause: Option<u32>,
    /// The most jumps of a clock in a run.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub jump: u8,
    /// The value of each of the model's parameters.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub params: Fields,
    /// The parameters that were set, each as it was written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<(String, String)>,
    /// Each node's quorum, if the model reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quorums: Option<Vec<Vec<Node>>>,
    /// Each node's parent, if the model reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Vec<Node>>,
}

fn is_zero(count: &u8) -> bool {
    *count == 0
}

impl Scope {
    /// How many faults of a kind a run may have, if they are counted.
    pub(crate) fn most(&self, fault: Fault) -> u8 {
        match fault {
            Fault::Loss => self.loss,
            Fault::Duplicate => self.duplicate,
            Fault::Crash => self.crash,
            Fault::Restart => self.restart,
            Fault::Pause => self.pause,
            Fault::Jump => self.jump,
            Fault::Drift => 0,
        }
    }

    pub(crate) fn has(&self, fault: Fault) -> bool {
        self.most(fault) > 0
            || fault == Fault::Loss && self.loss_forever
            || fault == Fault::Drift && self.drift > 0
    }
}
