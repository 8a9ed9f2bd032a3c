//! Numbers for local states, messages and cells, and every handler's answer, remembered.
//!
//! A *cell* is one node's local state with its inbox. A state is a list of *fields*: a cell for
//! each node, the count of faults, and a tag that the tables leave to the search.
//!
//! The tables are only read while states are expanded. What they lack is reported as a [`Miss`],
//! and added between batches by [`Tables::fill`], so threads share no lock, and processes that are
//! given the same misses give the same numbers.

mod expansion;
mod fill;
mod grading;
mod inspect;
mod node;
mod pairs;
mod sight;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::{expansion::Expansion, inspect::LocalStep};
use self::{
    grading::Grading,
    node::{NodeTable, Row},
};
use super::{Envelope, Faults, Interner, Map, Step, System};
use crate::protocol::{ModelError, Node, Phase};

#[derive(Serialize, Deserialize)]
pub struct Tables {
    nodes: Vec<NodeTable>,
    mail: Mail,
    /// The claims that are being checked, by their index in the outline.
    claims: Vec<usize>,
    eager: Eager,
    grading: Option<Grading>,
}

/// Which kinds of message are delivered before anything else happens, where that shows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Eager {
    #[default]
    Never,
    AllBut(BTreeSet<String>),
}

impl Eager {
    fn includes(&self, kind: &str) -> bool {
        matches!(self, Self::AllBut(refuted) if !refuted.contains(kind))
    }

    pub fn exclude(&mut self, kinds: BTreeSet<String>) {
        if let Self::AllBut(refuted) = self {
            refuted.extend(kinds);
        }
    }
}

/// Messages, and the groups in which a step sends them.
#[derive(Default, Serialize, Deserialize)]
struct Mail {
    messages: Vec<Message>,
    numbers: Map<Envelope, u32>,
    /// The messages that one step sends to one node.
    parcels: Interner<u32>,
    /// The parcels that one step sends to other nodes, each after its receiver.
    mailings: Interner<(u32, u32)>,
}

#[derive(Serialize, Deserialize)]
struct Message {
    envelope: Envelope,
    kind: String,
    /// Whether a claim reads it.
    visible: bool,
}

/// An entry that the tables lack: a cell's moves, or what it becomes when a parcel is sent to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Miss {
    node: u32,
    parcel: Option<u32>,
    cell: u32,
}

/// Why the tables could not be filled.
#[derive(Debug)]
pub enum Halt<E> {
    Told(E),
    PastLimit(ModelError),
}

/// One way that one step of a cell can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub step: Step<u32>,
    to: Target,
    mailing: u32,
}

/// The number of what a step leads to, unless it is cut or fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target(u32);

impl Target {
    pub const CUT: Self = Self(u32::MAX);
    pub const FAILED: Self = Self(u32::MAX - 1);
    /// The step's guard fails. It may be possible, so it shows no deadlock and no quiet.
    pub const BROKEN_GUARD: Self = Self(u32::MAX - 2);

    #[inline(always)]
    pub fn get(self) -> Option<u32> {
        (self.0 < Self::BROKEN_GUARD.0).then_some(self.0)
    }
}

impl Move {
    #[inline(always)]
    pub fn target(&self) -> Target {
        self.to
    }
}

/// What is true of a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flags(u16);

impl Flags {
    pub const IDLE: Self = Self(1 << Phase::Idle as u16);
    pub const WAITING: Self = Self(1 << Phase::Waiting as u16);
    pub const CRITICAL: Self = Self(1 << Phase::Critical as u16);
    const CRASHED: Self = Self(1 << Phase::Crashed as u16);
    /// The node will never enter again.
    pub const SPENT: Self = Self(1 << 4);
    /// The cell's moves are not tabled yet, nor are the flags below.
    const UNKNOWN: Self = Self(1 << 5);
    /// An obliged step is possible.
    pub const OBLIGED: Self = Self(1 << 6);
    /// A delivery is possible.
    pub const RECEIVING: Self = Self(1 << 7);
    /// A step is cut or fails, or a guard fails.
    pub const IRREGULAR: Self = Self(1 << 8);
    /// Its one move is a delivery that goes before all other steps.
    const EAGER: Self = Self(1 << 9);
    /// Either of those two: not every move of the state's cells leads to a successor.
    const CHOOSY: Self = Self(Self::IRREGULAR.0 | Self::EAGER.0);

    #[inline(always)]
    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    fn add_if(&mut self, condition: bool, flag: Self) {
        self.0 |= if condition { flag.0 } else { 0 };
    }
}

/// What is true of a state's cells.
#[derive(Clone, Copy, Debug, Default)]
pub struct Survey {
    /// Of at least one.
    pub any: Flags,
    /// Of at least two.
    pub several: Flags,
}

impl Survey {
    /// Whether each of the state's moves has a target.
    pub fn is_regular(self) -> bool {
        !self.any.has(Flags::IRREGULAR)
    }

    pub fn is_quiet(self) -> bool {
        !self.any.has(Flags::RECEIVING)
    }
}

impl Tables {
    /// In new tables the first state is the one whose fields are all 0.
    pub fn new(system: &System, claims: Vec<usize>, eager: Eager) -> Result<Self, ModelError> {
        let grading = (system.faults == Faults::default()).then(|| Grading::new(system.nodes()));
        let mut mail = Mail::default();
        mail.parcels.intern(&[]);
        mail.mailings.intern(&[]);
        let nodes = system.first.iter().map(|first| NodeTable::new(system, &claims, &mail, first));
        Ok(Self { nodes: nodes.collect::<Result<_, _>>()?, mail, claims, eager, grading })
    }

    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    /// Whether the steps tabled so far are proven to lead to each state at one depth only.
    pub fn is_graded(&self) -> bool {
        self.grading.is_some()
    }

    pub fn fault_field(&self) -> usize {
        self.nodes.len()
    }

    pub fn tag_field(&self) -> usize {
        self.nodes.len() + 1
    }

    pub fn first_state(&self) -> Vec<u32> {
        vec![0; self.nodes.len() + 2]
    }

    /// For each node, the bits that the number of one of its cells can have.
    pub fn cell_bits(&self) -> impl Iterator<Item = u32> {
        self.nodes.iter().map(|table| table.rows.len().next_power_of_two() as u32 - 1)
    }

    #[inline(always)]
    fn row(&self, node: Node, cell: u32) -> &Row {
        &self.nodes[node].rows[cell as usize]
    }

    #[inline(always)]
    pub fn flags(&self, node: Node, cell: u32) -> Flags {
        self.row(node, cell).flags
    }

    /// Looks over a state's cells, or adds to `misses` those that are not tabled.
    #[inline(always)]
    pub fn survey(&self, state: &[u32], misses: &mut Vec<Miss>) -> Option<Survey> {
        let mut survey = Survey::default();
        for (table, &cell) in self.nodes.iter().zip(state) {
            let flags = table.rows[cell as usize].flags;
            survey.several.0 |= survey.any.0 & flags.0;
            survey.any.0 |= flags.0;
        }
        if !survey.any.has(Flags::UNKNOWN) {
            return Some(survey);
        }
        let unknown = (0..self.nodes()).filter(|&n| self.flags(n, state[n]).has(Flags::UNKNOWN));
        misses.extend(unknown.map(|n| Miss { node: n as u32, cell: state[n], parcel: None }));
        None
    }

    /// Visits the moves of a surveyed state, in an order that does not depend on the numbering.
    #[inline(always)]
    pub fn for_each_move(
        &self,
        system: &System,
        state: &[u32],
        survey: Survey,
        mut visit: impl FnMut(Node, &Move),
    ) {
        self.for_each_index(system, state, survey, |node, index| {
            visit(node, &self.nodes[node].moves[index as usize])
        });
    }

    #[inline(always)]
    fn for_each_index(
        &self,
        system: &System,
        state: &[u32],
        survey: Survey,
        mut visit: impl FnMut(Node, u32),
    ) {
        let faults = Faults(state[self.fault_field()]);
        let mut rows = self
            .nodes
            .iter()
            .zip(state)
            .map(|(table, &cell)| &table.rows[cell as usize])
            .enumerate();
        if survey.any.has(Flags::EAGER) {
            let (node, row) =
                rows.find(|(_, row)| row.flags.has(Flags::EAGER)).expect("it was surveyed");
            return visit(node, row.moves.start);
        }
        for (node, row) in rows {
            for index in row.moves.start..row.moves.end {
                if faults == Faults::default()
                    || system.allows(&self.nodes[node].moves[index as usize].step, faults)
                {
                    visit(node, index);
                }
            }
        }
    }

    /// How many messages in flight must still be delivered before a deadlock, if nobody crashes.
    pub fn backlog(&self, state: &[u32]) -> u32 {
        (0..self.nodes()).map(|node| u32::from(self.row(node, state[node]).backlog)).sum()
    }

    pub fn bytes(&self) -> usize {
        let mail = &self.mail;
        let largest =
            mail.messages.last().and_then(|m| m.envelope.body.as_ref()).map_or(0, Vec::len);
        let messages = mail.messages.len() * (256 + 2 * largest);
        let nodes: usize = self.nodes.iter().map(NodeTable::bytes).sum();
        nodes
            + messages
            + self.grading.as_ref().map_or(0, Grading::bytes)
            + mail.parcels.bytes()
            + mail.mailings.bytes()
    }
}
