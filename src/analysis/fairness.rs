//! Fair loops: those in which no obliged step stays possible without being taken.

use std::collections::VecDeque;

use itertools::Itertools;

use super::graph::{Graph, Reader, Way};
use crate::{
    protocol::Node,
    search::{Budget, Space, Stop},
    system::{Choice, Flags, Map, Move, Set, Step},
};

/// An obliged step that has been possible all along and has not been taken.
type Debt = (Node, Step<u32>);

fn debt(way: &Way) -> Debt {
    (way.node, way.one.step)
}

/// Whether a loop through all of a component is fair. If it is not, no loop in the component is.
pub fn is_fair(
    reader: &mut Reader,
    members: &[u32],
    is_member: impl Fn(u32) -> bool,
    budget: &Budget,
) -> Result<bool, Stop> {
    let (graph, mut debts) = (reader.graph, Set::<Debt>::default());
    for (node, &cell) in (0..graph.space.system.nodes()).zip(reader.state(members[0])) {
        if graph.space.tables.flags(node, cell).has(Flags::OBLIGED) {
            budget.check(size_of_val(members))?;
            let cells = members.iter().map(|&member| graph.cell(member, node)).dedup();
            let cells: Vec<u32> = cells.sorted_unstable().dedup().collect();
            for (step, may_stay) in lasting_steps(graph.space, node, &cells) {
                // This settles nearly all unfair components, without a look at their edges.
                if !may_stay {
                    return Ok(false);
                }
                debts.insert((node, step));
            }
        }
    }
    for &member in members {
        budget.check(0)?;
        for way in reader.ways(member).1.iter().filter(|way| way.target.is_some_and(&is_member)) {
            debts.remove(&debt(way));
        }
        if debts.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The obliged steps that are possible in all of a node's sorted `cells`, each with whether it can
/// lead from one of them to one of them.
fn lasting_steps(space: &Space, node: Node, cells: &[u32]) -> Vec<(Step<u32>, bool)> {
    let mut moves = Vec::new();
    for &cell in cells {
        let obliged = |one: &&Move| space.system.is_obliged(&one.step);
        for one in space.tables.cell_moves(node, cell).iter().filter(obliged) {
            let stays = one.target().get().is_some_and(|to| cells.binary_search(&to).is_ok());
            moves.push((one.step, cell, stays));
        }
    }
    moves.sort_unstable();
    let steps = moves.chunk_by(|a, b| a.0 == b.0);
    let lasting = steps.filter(|moves| moves.chunk_by(|a, b| a.1 == b.1).count() == cells.len());
    lasting.map(|moves| (moves[0].0, moves.iter().any(|&(.., stays)| stays))).collect()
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
    let possible = reader.ways(start).1.iter().map(debt);
    let mut debts: Vec<Debt> =
        possible.filter(|(_, step)| graph.space.system.is_obliged(step)).collect();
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
