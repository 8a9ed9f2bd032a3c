//! Weak fairness: a cycle is fair if no obliged step stays enabled throughout it without being taken.

use std::collections::VecDeque;

use itertools::Itertools;

use crate::{
    analysis::graph::{Edge, Graph, GraphReader, Marks, StateId},
    limits::{Budget, Stop},
    protocol::Node,
    system::{Map, Set, Step, Transition},
    tables::{CellId, Flags, MessageId, Move, Tables},
};

/// A step that has been enabled all along, and so must still be taken or disabled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Obligation {
    node: Node,
    step: Step<MessageId>,
}

impl Obligation {
    fn of(edge: &Edge) -> Self {
        Self { node: edge.node, step: edge.mv.step }
    }
}

/// Whether a cycle through all states and edges of an unfinished component is fair to the steps that
/// are `owed`, which must be obliged ones. If it is not, no cycle in the component is.
pub fn is_fair(
    reader: &mut GraphReader,
    members: &[StateId],
    marks: &Marks<StateId>,
    owed: impl Fn(&Step<MessageId>) -> bool,
    budget: &Budget,
) -> Result<bool, Stop> {
    let (graph, mut obligations) = (reader.graph, Set::default());
    for (node, cell) in reader.state(members[0]).cells().enumerate() {
        if !graph.tables().flags(node, cell).has(Flags::OBLIGED) {
            continue;
        }
        budget.check(size_of_val(members))?;
        let cells = members.iter().map(|&member| graph.cell(member, node)).dedup();
        let cells: Vec<CellId> = cells.sorted_unstable().dedup().collect();
        for lasting in lasting_steps(graph.tables(), node, &cells, &owed) {
            // This settles nearly all unfair components, without a look at their edges.
            if !lasting.may_stay {
                return Ok(false);
            }
            obligations.insert(Obligation { node, step: lasting.step });
        }
    }
    for &member in members {
        budget.check(0)?;
        for edge in reader.edges(member).1 {
            if edge.target.is_some_and(|target| marks.label(target).is_none()) {
                obligations.remove(&Obligation::of(edge));
            }
        }
        if obligations.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A step that is enabled in every cell that a node has in some component.
struct LastingStep {
    step: Step<MessageId>,
    /// Whether it can lead from one of those cells to one of them.
    may_stay: bool,
}

/// `cells` must be sorted.
fn lasting_steps(
    tables: &Tables,
    node: Node,
    cells: &[CellId],
    owed: impl Fn(&Step<MessageId>) -> bool,
) -> Vec<LastingStep> {
    let mut moves: Vec<(CellId, &Move)> = Vec::new();
    for &cell in cells {
        moves.extend(
            tables.moves(node, cell).iter().filter(|mv| owed(&mv.step)).map(|mv| (cell, mv)),
        );
    }
    moves.sort_unstable_by_key(|&(cell, mv)| (mv.step, cell));
    let stays =
        |mv: &Move| mv.target.get().is_some_and(|target| cells.binary_search(&target).is_ok());
    let mut lasting = Vec::new();
    for same_step in moves.chunk_by(|(_, a), (_, b)| a.step == b.step) {
        if same_step.iter().map(|(cell, _)| cell).dedup().count() == cells.len() {
            let may_stay = same_step.iter().any(|(_, mv)| stays(mv));
            lasting.push(LastingStep { step: same_step[0].1.step, may_stay });
        }
    }
    lasting
}

/// An edge within a component.
#[derive(Clone, Copy)]
struct InnerEdge {
    from: StateId,
    edge: Edge,
    to: StateId,
}

/// Builds a weakly fair cycle in a fair component. It searches breadth first for the nearest edge
/// that takes or disables an obliged step that is still enabled, again and again, and then for the
/// way back to `start`.
pub fn fair_cycle(
    graph: &Graph,
    start: StateId,
    is_member: &dyn Fn(StateId) -> bool,
    budget: &Budget,
) -> Result<Vec<Transition>, Stop> {
    let (mut reader, mut look_ahead) = (graph.reader(), graph.reader());
    let mut obligations: Vec<Obligation> =
        reader.edges(start).1.iter().map(Obligation::of).collect();
    obligations.retain(|obligation| graph.system().is_obliged(&obligation.step));
    let mut left_after = |obligations: &[Obligation], taken: &InnerEdge| -> Vec<Obligation> {
        let enabled = look_ahead.edges(taken.to).1;
        let is_left = |&obligation: &Obligation| {
            obligation != Obligation::of(&taken.edge)
                && enabled.iter().any(|edge| Obligation::of(edge) == obligation)
        };
        obligations.iter().copied().filter(is_left).collect()
    };
    let (mut here, mut cycle) = (start, Vec::new());
    while here != start || cycle.is_empty() || !obligations.is_empty() {
        let is_goal = |inner: &InnerEdge| {
            if obligations.is_empty() {
                inner.to == start
            } else {
                left_after(&obligations, inner).len() < obligations.len()
            }
        };
        for inner in shortest_path(&mut reader, here, is_member, is_goal, budget)? {
            let Edge { node, mv, .. } = inner.edge;
            cycle.push(graph.tables().transition(node, graph.cell(inner.from, node), &mv));
            obligations = left_after(&obligations, &inner);
            here = inner.to;
        }
    }
    Ok(cycle)
}

/// The shortest path within the component whose last edge is a goal.
fn shortest_path(
    reader: &mut GraphReader,
    start: StateId,
    is_member: &dyn Fn(StateId) -> bool,
    mut is_goal: impl FnMut(&InnerEdge) -> bool,
    budget: &Budget,
) -> Result<Vec<InnerEdge>, Stop> {
    let (mut reached_by, mut queue) =
        (Map::<StateId, InnerEdge>::default(), VecDeque::from([start]));
    loop {
        budget.check(reached_by.len() * 3 * size_of::<InnerEdge>())?;
        let from = queue.pop_front().expect("a fair component meets every obligation");
        for &edge in reader.edges(from).1 {
            let Some(to) = edge.target.filter(|&to| is_member(to)) else { continue };
            let inner = InnerEdge { from, edge, to };
            if is_goal(&inner) {
                let mut path: Vec<InnerEdge> = std::iter::successors(Some(inner), |later| {
                    reached_by.get(&later.from).copied()
                })
                .collect();
                path.reverse();
                return Ok(path);
            }
            if to != start && !reached_by.contains_key(&to) {
                reached_by.insert(to, inner);
                queue.push_back(to);
            }
        }
    }
}
