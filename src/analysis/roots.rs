//! Which states must be examined for one node's waits. Leaving out the rest saves most where they
//! form huge components that the tables show to be unfair.

use super::{Graph, acyclic::cyclic_steps, graph::Reader};
use crate::{
    property::Counting,
    protocol::Node,
    search::{Budget, Stop},
    system::{Flags, Set, Step},
};

/// Which cycles are looked for, besides those on which a rival enters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cycles {
    None,
    Any,
    Fair,
}

pub struct Roots {
    /// Every state in which it waits must be examined.
    all: bool,
    /// Entries from quiet states are counted.
    quiet: bool,
    /// For each node and cell, whether a fair cycle may pass through it. Empty if none is sought.
    passable: Vec<Vec<bool>>,
}

impl Roots {
    pub fn new(
        graph: &Graph,
        waiter: Node,
        countings: &[Counting],
        cycles: Cycles,
        budget: &Budget,
    ) -> Result<Self, Stop> {
        let tables = &graph.space.tables;
        let steps = if cycles == Cycles::None {
            Vec::new()
        } else {
            cyclic_steps(tables, Some(waiter), budget)?
        };
        let may_cycle = steps.iter().any(|steps| !steps.is_empty());
        let passable = steps.iter().enumerate().filter(|_| may_cycle).map(|(node, steps)| {
            let moving: Set<u32> = steps.iter().map(|one| one.from).collect();
            let delivered: Set<u32> = steps.iter().filter_map(|one| one.step.message().copied()).collect();
            // A cycle is unfair to a node that must move and never does, and to a message that can
            // always arrive and never does.
            let stuck = |cell| tables.flags(node, cell).has(Flags::OBLIGED) && !moving.contains(&tables.local(node, cell));
            let neglected = |step| matches!(step, Step::Deliver(id) if tables.envelope(id).always_accepted && !delivered.contains(&id));
            let passable = |cell| !stuck(cell) && !tables.cell_moves(node, cell).iter().any(|one| neglected(one.step));
            (0..tables.cells(node)).map(passable).collect()
        });
        Ok(Self {
            all: countings.contains(&Counting::All) || cycles == Cycles::Any && may_cycle,
            quiet: countings.contains(&Counting::FromQuiet),
            passable: passable.collect(),
        })
    }

    /// Whether everything that follows this state in the wait must be examined.
    #[inline]
    pub fn starts_counting(&self, reader: &mut Reader, vertex: u32) -> bool {
        self.all || self.quiet && reader.is_quiet(vertex)
    }

    /// Whether the state may lie on a fair cycle.
    pub fn is_passable(&self, graph: &Graph, vertex: u32) -> bool {
        let mut nodes = self.passable.iter().enumerate();
        nodes.len() > 0 && nodes.all(|(node, cells)| cells[graph.cell(vertex, node) as usize])
    }
}
