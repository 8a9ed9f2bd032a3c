//! Proves from the tables alone, where it can, that the state graph has no cycle.
//!
//! A cycle of the whole system is a cycle of local states at each node, has no rationed fault, and sends each
//! message that it delivers. Steps that cannot meet those conditions are struck out, up to a fixed point.
//!
//! Under renaming, a clock that rises can still lie on a cycle. So local states and messages are then
//! known only by their orbits.

use rayon::prelude::*;

use crate::{
    analysis::graph::{Label, Marks, Visitor, find_components},
    limits::{Budget, Stop},
    protocol::{Node, Phase},
    system::{Set, Step, System},
    tables::{LocalId, MessageId, Sends, Tables},
};

/// A step that takes a node from one local state to another.
pub struct LocalStep {
    pub from: LocalId,
    pub step: Step<MessageId>,
    to: LocalId,
    sends: Sends,
}

pub fn may_cycle(system: &System, tables: &Tables, budget: &Budget) -> Result<bool, Stop> {
    Ok(cyclic_steps(system, tables, None, budget)?.iter().any(|steps| !steps.is_empty()))
}

/// For each node, its steps that may lie on a cycle. With a `waiter`, only the cycles throughout
/// which that node waits count.
pub fn cyclic_steps(
    system: &System,
    tables: &Tables,
    waiter: Option<Node>,
    budget: &Budget,
) -> Result<Vec<Vec<LocalStep>>, Stop> {
    if tables.is_graded() {
        return Ok(Vec::new());
    }
    budget.make_room(tables.handler_calls() * 2 * size_of::<LocalStep>())?;
    let nodes = (0..tables.nodes()).into_par_iter();
    let mut by_node: Vec<_> =
        nodes.map(|node| repeatable_steps(system, tables, node, waiter == Some(node))).collect();
    let count = |by_node: &[Vec<LocalStep>]| by_node.iter().map(Vec::len).sum::<usize>();
    loop {
        let before = count(&by_node);
        by_node.par_iter_mut().enumerate().try_for_each(|(node, steps)| {
            keep_local_cycles(steps, tables.handlers(node).locals().len(), budget)
        })?;
        let sent: Set<MessageId> = by_node
            .iter()
            .flatten()
            .flat_map(|step| tables.messages().sent(step.sends))
            .map(|message| tables.message_orbit(message))
            .collect();
        for steps in &mut by_node {
            steps.retain(|step| step.step.message().is_none_or(|message| sent.contains(message)));
        }
        if count(&by_node) == before {
            return Ok(by_node);
        }
    }
}

fn repeatable_steps(
    system: &System,
    tables: &Tables,
    node: Node,
    only_while_waiting: bool,
) -> Vec<LocalStep> {
    let (handlers, mut steps) = (tables.handlers(node), Vec::new());
    for (call, results) in handlers.calls() {
        let is_waiting = handlers.visible_part(call.local).phase == Phase::Waiting;
        if system.is_rationed(&call.step) || only_while_waiting && !is_waiting {
            continue;
        }
        for result in results {
            if let Some(to) = result.target.get() {
                steps.push(LocalStep {
                    from: tables.local_orbit(node, call.local),
                    step: call.step.map(|&message| tables.message_orbit(message)),
                    to: tables.local_orbit(node, to),
                    sends: result.sends,
                });
            }
        }
    }
    steps
}

/// Keeps the steps that stay within a strongly connected component of the node's local states.
fn keep_local_cycles(
    steps: &mut Vec<LocalStep>,
    locals: usize,
    budget: &Budget,
) -> Result<(), Stop> {
    if steps.is_empty() {
        return Ok(());
    }
    steps.sort_unstable_by_key(|step| step.from);
    let mut starts = vec![0; locals + 1];
    for step in &*steps {
        starts[usize::from(step.from) + 1] += 1;
    }
    for local in 1..=locals {
        starts[local] += starts[local - 1];
    }
    let mut marks = Marks::default();
    find_components(&mut LocalGraph { steps, starts }, locals, &mut marks, budget)?;
    steps.retain(|step| marks.label(step.from) == marks.label(step.to));
    Ok(())
}

/// One node's steps, sorted by where they start. Each component gets a label of its own.
struct LocalGraph<'a> {
    steps: &'a [LocalStep],
    starts: Vec<usize>,
}

impl Visitor for LocalGraph<'_> {
    type Vertex = LocalId;
    type EdgeData = ();
    type Summary = ();

    fn open(&mut self, local: LocalId, edges: &mut Vec<(LocalId, ())>) {
        let local = usize::from(local);
        edges.extend(
            self.steps[self.starts[local]..self.starts[local + 1]].iter().map(|step| (step.to, ())),
        );
    }

    fn follow(&mut self, (): &mut (), (): (), _: Option<Label>) {}

    fn merge(&mut self, (): &mut (), (): ()) {}

    fn close(&mut self, (): (), members: &[LocalId], _: &Marks<LocalId>) -> Result<Label, Stop> {
        Ok(Label(members[0].0))
    }
}
