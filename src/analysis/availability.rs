//! Availability: wherever a node can request, some run of requests and obliged steps lets it enter.
//!
//! In CTL that is `AG (can_request -> EF enters)`, with `EF` over those steps only. One pass over the
//! strongly connected components decides it for all nodes, since every state of a component has the
//! same future.

use indexmap::IndexSet;

use super::graph::{Graph, GraphReader, Label, Marks, StateId, Visitor, find_components};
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
    Ok(found)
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

    fn close(&mut self, future: Future, _: &[StateId], _: &Marks<StateId>) -> Result<Label, Stop> {
        Ok(self.futures.insert_full(future).0.into())
    }
}
