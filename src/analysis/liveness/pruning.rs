//! Which states one waiter's pass may leave out. That saves most where they form huge components
//! that the tables alone show to be unfair.

use super::acyclic::{LocalStep, cyclic_steps};
use crate::{
    analysis::graph::{Graph, GraphReader, StateId},
    id::first_ids,
    limits::{Budget, Stop},
    property::Counting,
    protocol::Node,
    system::{Set, Step},
    tables::{CellId, Flags, LocalId, MessageId, Move},
};
use typed_index_collections::TiVec;

/// Which cycles a pass looks for, besides those on which a rival enters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cycles {
    None,
    Any,
    Fair,
}

pub struct Pruning {
    /// Whether no state can be left out.
    keeps_all: bool,
    counts_from_quiet: bool,
    /// For each node and cell, whether a fair cycle may pass through it. Empty if no cycle is
    /// possible, or none is sought.
    may_be_fair: Vec<TiVec<CellId, bool>>,
}

impl Pruning {
    pub fn new(
        graph: &Graph,
        waiter: Node,
        countings: &[Counting],
        cycles: Cycles,
        budget: &Budget,
    ) -> Result<Self, Stop> {
        let tables = graph.tables();
        let mut may_be_fair = Vec::new();
        if cycles != Cycles::None {
            let steps = cyclic_steps(graph.system(), tables, Some(waiter), budget)?;
            if steps.iter().any(|steps| !steps.is_empty()) {
                may_be_fair.extend(
                    steps.iter().enumerate().map(|(node, steps)| fair_cells(graph, node, steps)),
                );
            }
        }
        Ok(Self {
            keeps_all: countings.contains(&Counting::All)
                || cycles == Cycles::Any && !may_be_fair.is_empty(),
            counts_from_quiet: countings.contains(&Counting::FromQuiet),
            may_be_fair,
        })
    }

    /// Whether everything that follows this state in the wait must be examined.
    #[inline]
    pub fn starts_counting(&self, reader: &mut GraphReader, state: StateId) -> bool {
        self.keeps_all || self.counts_from_quiet && reader.is_quiet(state)
    }

    pub fn may_lie_on_fair_cycle(&self, graph: &Graph, state: StateId) -> bool {
        let mut nodes = self.may_be_fair.iter().enumerate();
        !self.may_be_fair.is_empty() && nodes.all(|(node, cells)| cells[graph.cell(state, node)])
    }
}

/// For each of a node's cells, whether a weakly fair cycle may pass through it. `cyclic` holds
/// every step that the node can take on any cycle.
fn fair_cells(graph: &Graph, node: Node, cyclic: &[LocalStep]) -> TiVec<CellId, bool> {
    let (system, tables) = (graph.system(), graph.tables());
    let moves_on_a_cycle: Set<LocalId> = cyclic.iter().map(|step| step.from).collect();
    let delivered_on_a_cycle: Set<MessageId> =
        cyclic.iter().filter_map(|step| step.step.message().copied()).collect();

    // The node has an obliged step, and takes no step on any cycle through this local state. So
    // that step stays enabled and is never taken.
    let is_never_held_back =
        |mv: &Move| !matches!(mv.step, Step::Action(_)) && system.is_obliged(&mv.step);
    let is_stuck = |cell| {
        tables.flags(node, cell).has(Flags::OBLIGED)
            && (system.backlog.is_none() || tables.moves(node, cell).iter().any(is_never_held_back))
            && !moves_on_a_cycle.contains(&tables.local_orbit(node, tables.local(node, cell)))
    };
    // No guard can refuse the message, and no cycle delivers it. So its delivery stays enabled and
    // is never taken.
    let is_neglected = |message| {
        let envelope = tables.messages().envelope(message);
        // Under endless loss, one with other timestamps may be delivered in its place.
        envelope.always_accepted
            && (system.outline.scales.is_empty() || system.is_weakly_fair(&Step::Deliver(envelope)))
            && !delivered_on_a_cycle.contains(&tables.message_orbit(message))
    };
    let neglects_a_message = |cell| {
        tables
            .moves(node, cell)
            .iter()
            .any(|mv| matches!(mv.step, Step::Deliver(message) if is_neglected(message)))
    };
    first_ids(tables.cell_count(node))
        .map(|cell| !is_stuck(cell) && !neglects_a_message(cell))
        .collect()
}
