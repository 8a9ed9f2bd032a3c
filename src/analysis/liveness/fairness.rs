//! Weak fairness: a cycle is fair if no obliged step stays enabled throughout it without being taken.
//! Under endless loss it must also take each delivery that is enabled anywhere on it.
//!
//! Time must go on as well. So a tick counts as enabled in every state that is not at rest.

use std::collections::VecDeque;

use itertools::Itertools;

use crate::{
    analysis::graph::{Edge, Graph, GraphReader, Marks, StateId},
    limits::{Budget, Stop},
    protocol::{Network, Node},
    system::{Map, Mapping, Set, Step, TIMEKEEPER, Transition},
    tables::{CellId, Flags, MessageId, Move, Tables, Target},
};

/// A step that has been enabled all along, and so must still be taken or disabled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Obligation {
    node: Node,
    pub step: Step<MessageId>,
}

impl Obligation {
    const TICK: Self = Self { node: TIMEKEEPER, step: Step::Tick };

    fn of(tables: &Tables, edge: &Edge) -> Self {
        Self { node: edge.node, step: edge.mv.step.map(|&it| tables.messages().as_sent(it)) }
    }

    pub fn is_weakly_fair(self, graph: &Graph) -> bool {
        graph.system().is_weakly_fair(&self.step.map(|&it| graph.tables().messages().envelope(it)))
    }

    /// What it is called after an edge, unless that edge takes it. A message that stays in flight
    /// is renamed with the rest of the state.
    pub fn after(self, tables: &Tables, edge: &Edge, mapping: Mapping) -> Option<Self> {
        let step =
            tables.step_image(self.step, mapping).filter(|_| self != Self::of(tables, edge))?;
        Some(Self { step, ..self })
    }
}

/// Whether a cycle through all states and edges of an unfinished component is fair to the steps that
/// are `owed`, which must be obliged ones. If it is not, no cycle in the component is.
///
/// Under renaming it knows a message only by its orbit, so only a "no" is certain.
pub fn is_fair(
    reader: &mut GraphReader,
    members: &[StateId],
    marks: &Marks<StateId>,
    owed: impl Fn(Obligation) -> bool,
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
        for lasting in lasting_steps(graph, node, &cells, |&step| owed(Obligation { node, step })) {
            // This settles nearly all unfair components, without a look at their edges.
            if !lasting.may_stay {
                return Ok(false);
            }
            obligations.insert(Obligation { node, step: lasting.step });
        }
    }
    if graph.system().is_timed()
        && owed(Obligation::TICK)
        && !members.iter().any(|&member| reader.flags(member).is_at_rest())
    {
        obligations.insert(Obligation::TICK);
    }
    for &member in members {
        budget.check(0)?;
        for edge in reader.edges(member).1 {
            if edge.target.is_some_and(|target| marks.label(target).is_none()) {
                obligations.remove(&Obligation {
                    node: edge.node,
                    step: orbit(graph.tables(), edge.mv.step),
                });
            }
        }
        if obligations.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The actions that the backlog holds back, in every way that they can go, in all of these states.
pub fn held_back_throughout(reader: &mut GraphReader, states: &[StateId]) -> Vec<Obligation> {
    let (tables, mut held) = (reader.graph.tables(), obligations_in(reader, states[0]));
    for &state in states {
        held.retain(|&action| {
            let mut ways =
                reader.edges(state).1.iter().filter(|edge| Obligation::of(tables, edge) == action);
            ways.clone().next().is_some() && ways.all(|edge| edge.mv.target == Target::HELD_BACK)
        });
        if held.is_empty() {
            break;
        }
    }
    held
}

/// A step that is enabled in every cell that a node has in some component.
struct LastingStep {
    step: Step<MessageId>,
    /// Whether it can lead from one of those cells to one of them.
    may_stay: bool,
}

fn orbit(tables: &Tables, step: Step<MessageId>) -> Step<MessageId> {
    step.map(|&message| tables.message_orbit(message))
}

fn lasting_steps(
    graph: &Graph,
    node: Node,
    cells: &[CellId],
    owed: impl Fn(&Step<MessageId>) -> bool,
) -> Vec<LastingStep> {
    let tables = graph.tables();
    // Two messages of one orbit might take turns at being accepted, and then neither is owed.
    let stays_the_same = |&message: &MessageId| {
        !tables.is_ever_renamed(message)
            || tables.messages().envelope(message).always_accepted
            || graph.system().network == Network::Fifo
    };
    let mut moves: Vec<(Step<MessageId>, CellId, &Move)> = Vec::new();
    for &cell in cells {
        let own = tables.moves(node, cell).iter();
        let own = own.filter(|mv| owed(&mv.step) && mv.step.message().is_none_or(stays_the_same));
        moves.extend(own.map(|mv| (orbit(tables, mv.step), cell, mv)));
    }
    moves.sort_unstable_by_key(|&(step, cell, _)| (step, cell));
    let orbits =
        cells.iter().map(|&cell| tables.cell_orbit(node, cell)).sorted_unstable().collect_vec();
    let is_among_them = |target| orbits.binary_search(&tables.cell_orbit(node, target)).is_ok();
    let mut lasting = Vec::new();
    for same_step in moves.chunk_by(|(a, ..), (b, ..)| a == b) {
        if same_step.iter().map(|(_, cell, _)| cell).dedup().count() == cells.len() {
            let may_stay =
                same_step.iter().any(|(.., mv)| mv.target.get().is_some_and(is_among_them));
            lasting.push(LastingStep { step: same_step[0].0, may_stay });
        }
    }
    lasting
}

/// An edge within a component.
#[derive(Clone, Copy)]
pub struct InnerEdge {
    pub from: StateId,
    /// Its place among the edges of its state.
    pub index: usize,
    pub edge: Edge,
    pub mapping: Mapping,
    pub to: StateId,
}

/// The edges of a state that have a target.
pub fn onward_edges<'r>(
    reader: &'r mut GraphReader,
    from: StateId,
) -> impl Iterator<Item = InnerEdge> + 'r {
    reader.edges(from);
    reader.last_edges().enumerate().filter_map(move |(index, (edge, mapping))| {
        Some(InnerEdge { from, index, edge, mapping, to: edge.target? })
    })
}

/// Under endless loss, the identity of the message that an edge delivers.
pub fn delivery_of(graph: &Graph, edge: &Edge) -> Option<MessageId> {
    let Step::Deliver(message) = edge.mv.step else { return None };
    graph.system().loses_for_ever().then(|| graph.tables().messages().identity(message))
}

/// The same for all edges of a state.
pub fn deliveries_in(reader: &mut GraphReader, state: StateId) -> Vec<MessageId> {
    let graph = reader.graph;
    reader.edges(state).1.iter().filter_map(|edge| delivery_of(graph, edge)).collect()
}

/// The weakly fair steps that are enabled in a state.
pub fn obligations_in(reader: &mut GraphReader, state: StateId) -> Vec<Obligation> {
    let graph = reader.graph;
    let tick = (!reader.flags(state).is_at_rest()).then_some(Obligation::TICK);
    let enabled = reader.edges(state).1.iter().map(|edge| Obligation::of(graph.tables(), edge));
    enabled.filter(|it| it.is_weakly_fair(graph)).chain(tick).dedup().collect()
}

/// Builds a fair cycle in a fair component. It searches breadth first for the nearest edge
/// that takes or disables an obliged step that is still owed, again and again, and then for the
/// way back to `start`.
pub fn fair_cycle(
    graph: &Graph,
    start: StateId,
    is_inner: &dyn Fn(&InnerEdge) -> bool,
    budget: &Budget,
) -> Result<Vec<Transition>, Stop> {
    let (mut reader, mut look_ahead) = (graph.reader(), graph.reader());
    let mut obligations = obligations_in(&mut reader, start);
    let mut left_after = |obligations: &[Obligation], taken: &InnerEdge| -> Vec<Obligation> {
        let enabled = obligations_in(&mut look_ahead, taken.to);
        let left = obligations
            .iter()
            .filter_map(|it| it.after(graph.tables(), &taken.edge, taken.mapping));
        left.filter(|obligation| enabled.contains(obligation)).collect()
    };
    let (mut here, mut cycle) = (start, Vec::new());
    let (mut due, mut delivered) =
        (Set::from_iter(deliveries_in(&mut reader, start)), Set::default());
    while here != start || cycle.is_empty() || !obligations.is_empty() || !due.is_empty() {
        let is_goal = |inner: &InnerEdge| {
            if obligations.is_empty() && due.is_empty() {
                inner.to == start
            } else {
                delivery_of(graph, &inner.edge).is_some_and(|it| due.contains(&it))
                    || left_after(&obligations, inner).len() < obligations.len()
            }
        };
        for inner in shortest_path(&mut reader, here, is_inner, is_goal, budget)? {
            let Edge { node, mv, .. } = inner.edge;
            cycle.push(graph.tables().transition(node, graph.cell(inner.from, node), &mv));
            obligations = left_after(&obligations, &inner);
            here = inner.to;
            delivered.extend(delivery_of(graph, &inner.edge));
            due.extend(deliveries_in(&mut reader, here));
            due.retain(|message| !delivered.contains(message));
        }
    }
    Ok(cycle)
}

/// The shortest path within the component whose last edge is a goal.
fn shortest_path(
    reader: &mut GraphReader,
    start: StateId,
    is_inner: &dyn Fn(&InnerEdge) -> bool,
    mut is_goal: impl FnMut(&InnerEdge) -> bool,
    budget: &Budget,
) -> Result<Vec<InnerEdge>, Stop> {
    let (mut reached_by, mut queue) =
        (Map::<StateId, InnerEdge>::default(), VecDeque::from([start]));
    loop {
        budget.check(reached_by.len() * 3 * size_of::<InnerEdge>())?;
        let from = queue.pop_front().expect("a fair component meets every obligation");
        for inner in onward_edges(reader, from).filter(is_inner) {
            let to = inner.to;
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
