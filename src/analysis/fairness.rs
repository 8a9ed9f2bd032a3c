//! Fair loops: those in which no obliged step stays possible without being taken.

use std::collections::VecDeque;

use itertools::Itertools;

use super::graph::{Graph, Reader, Way};
use crate::{
    protocol::Node,
    search::{Budget, Space, Stop},
    system::{Choice, Map, Move, Step},
};

/// An obliged step that has been possible all along and has not been taken.
type Debt = (Node, Step<u32>);

fn debt(way: &Way) -> Debt {
    (way.node, way.one.step)
}

/// The obliged steps that are possible in a state, whether or not they are cut.
fn debts_at(space: &Space, state: &[u32]) -> impl Iterator<Item = Debt> {
    let Space { system, tables, .. } = space;
    let steps =
        move |node| tables.cell_moves(node, state[node]).iter().map(move |one| (node, one.step));
    (0..system.nodes()).flat_map(steps).filter(|(_, step)| system.is_obliged(step))
}

/// Whether a loop through all of a component is fair. If it is not, no loop in the component is.
pub fn is_fair(reader: &mut Reader, members: &[u32], is_member: impl Fn(u32) -> bool) -> bool {
    let (graph, mut cells) = (reader.graph, Vec::new());
    let first = reader.state(members[0]).to_vec();
    debts_at(graph.space, &first).all(|(node, step)| {
        cells.clear();
        cells.extend(members.iter().map(|&member| graph.cell(member, node)).dedup());
        cells.sort_unstable();
        cells.dedup();
        let branches = |&cell: &u32| {
            graph.space.tables.cell_moves(node, cell).iter().filter(move |one| one.step == step)
        };
        // The node's cells nearly always show that the step leaves, which saves a look at each edge.
        let may_stay =
            |one: &Move| one.target().get().is_some_and(|to| cells.binary_search(&to).is_ok());
        let stays = |way: &Way| debt(way) == (node, step) && way.target.is_some_and(&is_member);
        cells.iter().any(|cell| branches(cell).next().is_none())
            || cells.iter().flat_map(branches).any(may_stay)
                && members.iter().any(|&member| reader.ways(member).1.iter().any(stays))
    })
}

#[derive(Clone, Copy)]
struct Hop {
    from: u32,
    node: Node,
    one: Move,
    to: u32,
}

/// A fair loop from `start` within a fair component: it goes to the nearest place that settles a
/// debt until none is left, and then home.
pub fn fair_loop(
    graph: &Graph,
    start: u32,
    is_member: &dyn Fn(u32) -> bool,
    budget: &Budget,
) -> Result<Vec<Choice>, Stop> {
    let (mut reader, mut scout) = (graph.reader(), graph.reader());
    let mut debts: Vec<Debt> = debts_at(graph.space, reader.state(start)).collect();
    let mut unsettled = |debts: &[Debt], hop: &Hop| -> Vec<Debt> {
        let ways = scout.ways(hop.to).1;
        let stays = |&owed: &Debt| {
            owed != (hop.node, hop.one.step) && ways.iter().any(|way| debt(way) == owed)
        };
        debts.iter().copied().filter(stays).collect()
    };
    let (mut here, mut choices) = (start, Vec::new());
    while here != start || choices.is_empty() || !debts.is_empty() {
        let arrives = |hop: &Hop| {
            if debts.is_empty() {
                hop.to == start
            } else {
                unsettled(&debts, hop).len() < debts.len()
            }
        };
        let hops = nearest(&mut reader, here, is_member, arrives, budget)?;
        budget.make_room_for_trace(choices.len() + hops.len())?;
        for hop in hops {
            choices.push(graph.space.tables.choice(reader.state(hop.from), hop.node, &hop.one));
            (debts, here) = (unsettled(&debts, &hop), hop.to);
        }
    }
    Ok(choices)
}

/// The shortest way within the component whose last hop `arrives`.
fn nearest(
    reader: &mut Reader,
    start: u32,
    is_member: &dyn Fn(u32) -> bool,
    mut arrives: impl FnMut(&Hop) -> bool,
    budget: &Budget,
) -> Result<Vec<Hop>, Stop> {
    let (mut reached, mut queue) = (Map::<u32, Hop>::default(), VecDeque::from([start]));
    loop {
        budget.check(reached.len() * 3 * size_of::<Hop>())?;
        let from = queue.pop_front().expect("a fair component settles every debt");
        for &Way { node, one, target } in reader.ways(from).1 {
            let Some(to) = target.filter(|&to| is_member(to)) else { continue };
            let hop = Hop { from, node, one, to };
            if arrives(&hop) {
                let mut hops: Vec<Hop> =
                    std::iter::successors(Some(hop), |hop| reached.get(&hop.from).copied())
                        .collect();
                hops.reverse();
                return Ok(hops);
            }
            if to != start && !reached.contains_key(&to) {
                reached.insert(to, hop);
                queue.push_back(to);
            }
        }
    }
}
