//! Tells a try-lock, whose waiters are answered and then give up, from a lock whose waiters poll.
//!
//! A node polls if it can take steps without end in one wait, which is to say on a cycle. One kind
//! of cycle does not count: one that has new requests *and* puts off a delivery or an entry for
//! ever. There the node only serves others while its own request is delayed, as any server does.

use super::fairness;
use crate::{
    analysis::graph::{Graph, GraphReader, Label, Marks, StateId, Visitor, find_components},
    limits::{Budget, Stop},
    protocol::Node,
    system::Step,
    tables::Flags,
};

/// The two kinds of cycle that count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CycleKind {
    WithoutRequests,
    FairToWaiters,
}

/// The graph must be unreduced.
pub fn some_waiter_polls(graph: &Graph, budget: &Budget) -> Result<bool, Stop> {
    budget.report("looking for polling", graph.len() as u64, 0);
    let mut marks = Marks::default();
    for waiter in 0..graph.system().nodes() {
        for kind in [CycleKind::WithoutRequests, CycleKind::FairToWaiters] {
            let mut pass =
                PollingPass { reader: graph.reader(), budget, waiter, kind, polls: false };
            find_components(&mut pass, graph.len(), &mut marks, budget)?;
            if pass.polls {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

struct PollingPass<'a> {
    reader: GraphReader<'a>,
    budget: &'a Budget,
    waiter: Node,
    kind: CycleKind,
    polls: bool,
}

impl Visitor for PollingPass<'_> {
    type Vertex = StateId;
    /// Whether the edge is a step of the waiter.
    type EdgeData = bool;
    /// Whether such an edge lies within the component.
    type Summary = bool;

    fn includes(&mut self, state: StateId) -> bool {
        let graph = self.reader.graph;
        graph.tables().flags(self.waiter, graph.cell(state, self.waiter)).has(Flags::WAITING)
    }

    fn open(&mut self, state: StateId, targets: &mut Vec<(StateId, bool)>) -> bool {
        for edge in self.reader.edges(state).1 {
            if self.kind != CycleKind::WithoutRequests || edge.mv.step != Step::Request {
                targets.extend(edge.target.map(|target| (target, edge.node == self.waiter)));
            }
        }
        false
    }

    fn follow(&mut self, waiter_steps: &mut bool, is_waiters: bool, label: Option<Label>) {
        *waiter_steps |= is_waiters && label.is_none();
    }

    fn merge(&mut self, waiter_steps: &mut bool, other: bool) {
        *waiter_steps |= other;
    }

    fn close(
        &mut self,
        waiter_steps: bool,
        members: &[StateId],
        marks: &Marks<StateId>,
    ) -> Result<Label, Stop> {
        if waiter_steps && !self.polls {
            let is_owed = |step: &Step<_>| matches!(step, Step::Deliver(_) | Step::Enter);
            self.polls = self.kind == CycleKind::WithoutRequests
                || fairness::is_fair(&mut self.reader, members, marks, is_owed, self.budget)?;
        }
        Ok(Label(0))
    }
}
