//! Proves from the tables alone, where it can, that the state graph has no cycle.
//!
//! A cycle of the whole system is a cycle at each node, has no fault, and sends each message that
//! it delivers. Steps that cannot meet that are struck out until none is left, or none can be.

use rayon::prelude::*;

use super::components::{Mark, Visitor, components};
use crate::{
    protocol::{Node, Phase},
    search::{Budget, Stop},
    system::{Local, LocalStep, Set, Tables},
};

pub fn may_cycle(tables: &Tables, budget: &Budget) -> Result<bool, Stop> {
    Ok(cyclic_steps(tables, None, budget)?.iter().any(|steps| !steps.is_empty()))
}

/// For each node, its steps that may lie on a cycle. With a `waiter`, only cycles throughout which
/// that node waits count.
pub fn cyclic_steps(
    tables: &Tables,
    waiter: Option<Node>,
    budget: &Budget,
) -> Result<Vec<Vec<LocalStep>>, Stop> {
    if tables.is_graded() {
        return Ok(Vec::new());
    }
    budget.make_room(tables.reactions() * 2 * size_of::<LocalStep>())?;
    let candidates = |node: Node| {
        let waits = |local: u32| Local::header(tables.locals(node).get(local)).0 == Phase::Waiting;
        let fits = |one: &LocalStep| {
            one.step.fault().is_none() && (waiter != Some(node) || waits(one.from))
        };
        tables.local_steps(node).filter(fits).collect()
    };
    let mut nodes: Vec<Vec<LocalStep>> =
        (0..tables.nodes()).into_par_iter().map(candidates).collect();
    let count = |nodes: &[Vec<LocalStep>]| nodes.iter().map(Vec::len).sum::<usize>();
    loop {
        let before = count(&nodes);
        let local_cycles = |(node, steps)| keep_cycles(steps, tables.locals(node).len(), budget);
        nodes.par_iter_mut().enumerate().try_for_each(local_cycles)?;
        let sent: Set<u32> = nodes.iter().flatten().flat_map(|one| tables.sent_in(one)).collect();
        for steps in &mut nodes {
            steps.retain(|one| one.step.message().is_none_or(|message| sent.contains(message)));
        }
        if count(&nodes) == before {
            return Ok(nodes);
        }
    }
}

fn keep_cycles(steps: &mut Vec<LocalStep>, locals: usize, budget: &Budget) -> Result<(), Stop> {
    if steps.is_empty() {
        return Ok(());
    }
    steps.sort_unstable_by_key(|one| one.from);
    let mut starts = vec![0; locals + 1];
    steps.iter().for_each(|one| starts[one.from as usize + 1] += 1);
    (1..=locals).for_each(|local| starts[local] += starts[local - 1]);
    let mut marks = Vec::new();
    components(&mut LocalGraph { steps, starts }, locals, &mut marks, budget)?;
    steps.retain(|one| marks[one.from as usize] == marks[one.to as usize]);
    Ok(())
}

/// One node's steps, sorted by where they start. Each component gets a label of its own.
struct LocalGraph<'a> {
    steps: &'a [LocalStep],
    starts: Vec<usize>,
}

impl Visitor for LocalGraph<'_> {
    type Edge = ();
    type Sum = ();

    fn open(&mut self, local: u32, edges: &mut Vec<(u32, ())>) {
        let steps = &self.steps[self.starts[local as usize]..self.starts[local as usize + 1]];
        edges.extend(steps.iter().map(|one| (one.to, ())));
    }

    fn follow(&mut self, (): &mut (), (): (), _: Option<u32>) {}

    fn absorb(&mut self, (): &mut (), (): ()) {}

    fn close(&mut self, (): (), members: &[u32], _: &[Mark]) -> Result<u32, Stop> {
        Ok(members[0])
    }
}
