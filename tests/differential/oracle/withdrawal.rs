//! What only a lock from which a node can withdraw raises: availability and polling.

use dmx_check::protocol::{Node, Phase};

use super::{Graph, system::Step};

impl Graph {
    pub(super) fn someone_withdraws(&self) -> bool {
        self.edges().any(|(state, step, next)| {
            let waited = self.waits(state, step.node()) || matches!(step, Step::Request(_));
            waited
                && self.phase(next, step.node()) == Phase::Idle
                && !matches!(step, Step::Restart(_))
        })
    }

    /// For each state, whether `node` can request there and is not seen to enter afterwards.
    fn is_stranded(&self, node: Node) -> Vec<bool> {
        let enters = |state: usize| {
            self.vertices[state].edges.iter().any(|(step, _)| *step == Step::Enter(node))
        };
        let can_request = self.vertices.iter().map(|vertex| {
            vertex.possible.contains(&Step::Request(node))
                && !vertex.failing_guards.contains(&Step::Request(node))
        });
        can_request
            .zip(self.leads_to(enters))
            .map(|(requests, enters)| requests && !enters)
            .collect()
    }

    /// For each state, whether `node` is stranded there, and nothing unexplored could change that.
    pub(super) fn is_locked_out(&self, node: Node) -> Vec<bool> {
        let is_open_ended = |state: usize| {
            let vertex = &self.vertices[state];
            let mut unexplored =
                [&vertex.cut, &vertex.held_back, &vertex.failing, &vertex.failing_guards]
                    .into_iter()
                    .flatten();
            unexplored.any(|step| self.is_request_or_obliged(step))
                || self.system.only_rounds_forbid_a_request(&self.states[state])
        };
        let states = self.is_stranded(node).into_iter().zip(self.leads_to(is_open_ended));
        states.map(|(stranded, open_ended)| stranded && !open_ended).collect()
    }

    pub(super) fn nearest_lockout(&self) -> Option<usize> {
        let nearest = |locked_out: Vec<bool>| self.nearest(|state| locked_out[state]);
        self.nodes().filter_map(|node| nearest(self.is_locked_out(node))).min()
    }

    pub(super) fn someone_is_stranded(&self) -> bool {
        self.nodes().any(|node| self.is_stranded(node).contains(&true))
    }

    pub(super) fn is_request_or_obliged(&self, step: &Step) -> bool {
        matches!(step, Step::Request(_)) || self.system.is_obliged(step)
    }

    /// For each state, whether some run of requests and obliged steps from it reaches a goal.
    fn leads_to(&self, is_goal: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut leads: Vec<bool> = (0..self.states.len()).map(is_goal).collect();
        loop {
            let before = leads.clone();
            for (state, step, next) in self.edges().rev() {
                leads[state] |= leads[next] && self.is_request_or_obliged(step);
            }
            if leads == before {
                return leads;
            }
        }
    }

    /// Whether a waiter takes a step on a loop that has no request, or waits throughout a loop that
    /// puts off no delivery and no entry.
    pub(super) fn someone_polls(&self) -> bool {
        let is_owed = |step: &Step| matches!(step, Step::Deliver(_) | Step::Enter(_));
        self.nodes().any(|waiter| {
            let polls = |steps: &[&Step]| {
                steps.iter().any(|&step| step.node() == waiter && *step != Step::Tick)
            };
            let without_requests = self.loops(waiter, |step| !matches!(step, Step::Request(_)));
            without_requests.iter().any(|(_, steps)| polls(steps))
                || (self.loops(waiter, |_| true).iter())
                    .any(|(states, steps)| self.is_fair_to(is_owed, states, steps))
        })
    }
}
