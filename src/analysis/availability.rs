//! Availability: wherever a node can request, some run of requests and obliged steps lets it enter.
//!
//! In CTL that is `AG (can_request -> EF enters)`, with `EF` over those steps only. One pass over the
//! strongly connected components decides it for all nodes, since every state of a component has the
//! same future.

use std::mem;

use indexmap::IndexSet;
use itertools::iproduct;

use super::graph::{Edge, Graph, GraphReader, Label, Marks, StateId, Visitor, find_components};
use crate::{
    id::first_ids,
    limits::{Budget, Stop},
    protocol::Node,
    search::Witness,
    system::{Set, Step},
    tables::{Flags, LocalId, Target},
};

pub enum Availability {
    Holds,
    /// The nearest state in which this node can request and can never enter. The error is the limit
    /// that kept it from being found.
    Violated(Result<(Node, Witness), Stop>),
    /// Some node can enter only past a step that a `bound` cuts, if at all.
    HiddenByBound,
    /// Some node can enter only after a request that the rounds forbid, if at all.
    HiddenByRounds,
    /// Under renaming, some node can enter only if a wide gap has the right size.
    HiddenByRenaming,
}

/// What runs of requests and obliged steps from a state can lead to.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Future {
    /// A bit for each node that can enter.
    entrants: u64,
    /// A step that is cut or fails, past which anything might happen.
    meets_cut: bool,
    /// A request that only the rounds forbid, past which anything might happen.
    meets_last_round: bool,
}

impl Future {
    fn join(&mut self, other: Self) {
        self.entrants |= other.entrants;
        self.meets_cut |= other.meets_cut;
        self.meets_last_round |= other.meets_last_round;
    }
}

/// On a reduced graph, only [`Availability::Holds`] can be relied on.
pub fn check_availability(graph: &Graph, budget: &Budget) -> Result<Availability, Stop> {
    budget.report("checking availability", graph.len() as u64, 0);
    let mut pass = FuturePass {
        reader: graph.reader(),
        out_of_rounds: out_of_rounds(graph, budget)?,
        futures: IndexSet::new(),
        finished: graph.tables().renaming().map(|_| Vec::new()),
    };
    let mut marks = Marks::default();
    find_components(&mut pass, graph.len(), &mut marks, budget)?;
    let future = |state| pass.future(marks.label(state).expect("every state is a root"));
    let stranded = |state: StateId| {
        let mut nodes = 0..graph.system().nodes();
        nodes.find(|&node| {
            future(state).entrants >> node & 1 == 0 && can_request(graph, state, node)
        })
    };
    let is_violation = |state| {
        !future(state).meets_cut && !future(state).meets_last_round && stranded(state).is_some()
    };

    let mut found = Availability::Holds;
    for state in first_ids(graph.len()).filter(|&state| stranded(state).is_some()) {
        if is_violation(state) {
            let nearest = graph.nearest(is_violation, &budget.overtime());
            let node_in = |state| stranded(state).expect("it is a violation");
            return Ok(Availability::Violated(
                nearest.map(|(state, witness)| (node_in(state), witness)),
            ));
        } else if future(state).meets_cut {
            found = Availability::HiddenByBound;
        } else if matches!(found, Availability::Holds) {
            found = Availability::HiddenByRounds;
        }
    }
    if let (Availability::Holds, Some(order)) = (&found, pass.finished.take()) {
        let entrants = certain_entrants(
            graph,
            order,
            |state| pass.future(marks.label(state).expect("a root")).entrants,
            budget,
        )?;
        let mut pairs = iproduct!(first_ids::<StateId>(graph.len()), 0..graph.system().nodes());
        if pairs.any(|(state, node)| {
            entrants[usize::from(state)] >> node & 1 == 0 && can_request(graph, state, node)
        }) {
            found = Availability::HiddenByRenaming;
        }
    }
    Ok(found)
}

/// For each state under renaming, a bit for each node that can enter whatever the real sizes of the
/// wide gaps are. A run chooses its moves, and not which of a move's targets it comes to, so this is
/// the least fixed point of a game. `order` has successors first, which saves sweeps.
fn certain_entrants(
    graph: &Graph,
    mut order: Vec<StateId>,
    possible: impl Fn(StateId) -> u64,
    budget: &Budget,
) -> Result<Vec<u64>, Stop> {
    budget.make_room(graph.len() * size_of::<u64>())?;
    let (mut entrants, mut reader) = (vec![0; graph.len()], graph.reader());
    loop {
        let mut has_changed = false;
        for &state in &order {
            budget.check_time()?;
            let moves = reader.edges(state).1.chunk_by(|a, b| (a.node, a.mv) == (b.node, b.mv));
            let mut certain = 0;
            for edges in
                moves.filter(|edges| graph.system().is_request_or_obliged(&edges[0].mv.step))
            {
                let after = |edge: &Edge| {
                    edge.target.map_or(0, |target| {
                        entrants[usize::from(target)]
                            | u64::from(edge.mv.step == Step::Enter) << edge.node
                    })
                };
                certain |= edges.iter().map(after).fold(u64::MAX, |all, one| all & one);
            }
            has_changed |= mem::replace(&mut entrants[usize::from(state)], certain) != certain;
        }
        order.retain(|&state| entrants[usize::from(state)] != possible(state));
        if !has_changed {
            return Ok(entrants);
        }
    }
}

fn can_request(graph: &Graph, state: StateId, node: Node) -> bool {
    let moves = graph.tables().moves(node, graph.cell(state, node));
    moves.iter().any(|mv| mv.step == Step::Request && mv.target != Target::GUARD_FAILED)
        && graph.tables().backlogged(graph.state(state).as_ref()) >> node & 1 == 0
}

/// For each node, its local states in which only the rounds keep it from requesting.
fn out_of_rounds(graph: &Graph, budget: &Budget) -> Result<Vec<Set<LocalId>>, Stop> {
    let (system, tables) = (graph.system(), graph.tables());
    let of_node = |node: Node| {
        let (mut asked, mut found) = (Set::default(), Set::default());
        for cell in first_ids(tables.cell_count(node)) {
            let (flags, local) = (tables.flags(node, cell), tables.local(node, cell));
            if flags.has(Flags::IDLE) && flags.has(Flags::DONE) && asked.insert(local) {
                budget.check(0)?;
                if system.would_request(node, &tables.local_state(node, cell)) {
                    found.insert(local);
                }
            }
        }
        Ok(found)
    };
    (0..system.nodes()).map(of_node).collect()
}

/// Labels each component with its future.
struct FuturePass<'a> {
    reader: GraphReader<'a>,
    out_of_rounds: Vec<Set<LocalId>>,
    /// A label is an index into these.
    futures: IndexSet<Future>,
    /// Under renaming, the states in the order in which their components were finished.
    finished: Option<Vec<StateId>>,
}

impl FuturePass<'_> {
    fn future(&self, label: Label) -> Future {
        self.futures[usize::from(label)]
    }
}

impl Visitor for FuturePass<'_> {
    type Vertex = StateId;
    type EdgeData = ();
    type Summary = Future;

    fn open(&mut self, state: StateId, targets: &mut Vec<(StateId, ())>) -> Future {
        let (system, tables) = (self.reader.graph.system(), self.reader.graph.tables());
        let (vector, edges) = self.reader.edges(state);
        let mut future = Future::default();
        for edge in edges.iter().filter(|edge| system.is_request_or_obliged(&edge.mv.step)) {
            match edge.target {
                Some(target) => {
                    targets.push((target, ()));
                    future.entrants |= u64::from(edge.mv.step == Step::Enter) << edge.node;
                }
                None => future.meets_cut = true,
            }
        }
        let mut cells = vector.cells().enumerate();
        future.meets_last_round =
            cells.any(|(node, cell)| self.out_of_rounds[node].contains(&tables.local(node, cell)));
        future
    }

    fn follow(&mut self, future: &mut Future, (): (), label: Option<Label>) {
        if let Some(label) = label {
            future.join(self.future(label));
        }
    }

    fn merge(&mut self, future: &mut Future, other: Future) {
        future.join(other);
    }

    fn close(
        &mut self,
        future: Future,
        members: &[StateId],
        _: &Marks<StateId>,
    ) -> Result<Label, Stop> {
        if let Some(finished) = &mut self.finished {
            finished.extend(members);
        }
        Ok(self.futures.insert_full(future).0.into())
    }
}
