//! A global state as a short list of numbers.

use serde::{Deserialize, Serialize};

use super::CellId;
use crate::{id::ids, protocol::Node, system::Faults};

ids! {
    /// The state of the monitor that a copy of a state carries. Only `property` knows its meaning.
    MonitorTag,
}

impl MonitorTag {
    /// The tag of the system's own states, which carry no monitor.
    pub const NONE: Self = Self(0);
}

/// A global state: one field for each node's cell, two for the fault counts, and a monitor's tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StateVector<Fields = Vec<u32>>(Fields);

pub type StateRef<'a> = StateVector<&'a [u32]>;

/// Checkpoints know the fields by these places.
pub const fn fault_fields(nodes: usize) -> [usize; 2] {
    [nodes, nodes + 2]
}

pub const fn tag_field(nodes: usize) -> usize {
    nodes + 1
}

pub const fn field_count(nodes: usize) -> usize {
    nodes + 3
}

impl<Fields: AsRef<[u32]>> StateVector<Fields> {
    #[inline(always)]
    pub fn fields(&self) -> &[u32] {
        self.0.as_ref()
    }

    #[inline(always)]
    fn nodes(&self) -> usize {
        self.fields().len() - field_count(0)
    }

    #[inline(always)]
    pub fn cell(&self, node: Node) -> CellId {
        CellId(self.fields()[node])
    }

    /// Each node's cell, in the order of the nodes.
    #[inline(always)]
    pub fn cells(&self) -> impl Iterator<Item = CellId> {
        self.fields()[..self.nodes()].iter().map(|&cell| CellId(cell))
    }

    #[inline(always)]
    pub fn faults(&self) -> Faults {
        Faults::from_words(fault_fields(self.nodes()).map(|field| self.fields()[field]))
    }

    #[inline(always)]
    pub fn monitor_tag(&self) -> MonitorTag {
        MonitorTag(self.fields()[tag_field(self.nodes())])
    }
}

impl<'a> StateRef<'a> {
    #[inline(always)]
    pub(super) fn from_fields(fields: &'a [u32]) -> Self {
        Self(fields)
    }

    pub fn to_vector(self) -> StateVector {
        StateVector(self.0.to_vec())
    }
}

impl StateVector {
    pub fn initial(nodes: usize) -> Self {
        Self(vec![0; field_count(nodes)])
    }

    #[inline(always)]
    pub fn as_ref(&self) -> StateRef<'_> {
        StateVector(&self.0)
    }

    /// For unpacking a key into.
    #[inline(always)]
    pub fn fields_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }

    pub(super) fn set_cell(&mut self, node: Node, cell: CellId) {
        self.0[node] = cell.0;
    }

    pub(super) fn set_faults(&mut self, faults: Faults) {
        for (field, word) in fault_fields(self.nodes()).into_iter().zip(faults.to_words()) {
            self.0[field] = word;
        }
    }
}
