//! The properties that speak of a whole wait.
//!
//! No step ends one wait and begins the next, so a wait is a path on which the node is waiting.

use std::collections::VecDeque;

use dmx_check::protocol::{Node, Phase};
use fxhash::FxHashSet;
use itertools::Itertools;
use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::{Graph, graph::Vertex, system::Step};

/// Stands for a count that has no limit.
pub const UNBOUNDED: u32 = u32::MAX;

/// Follows what `rival` does during each wait of `waiter`.
#[derive(Clone, Copy)]
pub struct Watch {
    waiter: Node,
    rival: Node,
    kind: WatchKind,
}

#[derive(Clone, Copy)]
pub enum WatchKind {
    BoundedWait,
    RequestOrder,
}

impl Graph {
    pub(super) fn watches(&self, kind: WatchKind) -> impl Iterator<Item = Watch> {
        self.nodes().permutations(2).map(move |pair| Watch {
            waiter: pair[0],
            rival: pair[1],
            kind,
        })
    }

    /// What the watch remembers after `step` from `state`, or `None` if that is the violation.
    pub(super) fn observe(
        &self,
        watch: Watch,
        memory: u32,
        state: usize,
        step: &Step,
    ) -> Option<u32> {
        if !self.waits(state, watch.waiter) {
            return Some(0);
        }
        let (quiet, enters) = (self.vertices[state].is_quiet(), *step == Step::Enter(watch.rival));
        match watch.kind {
            WatchKind::BoundedWait => {
                Some(memory + u32::from(quiet && enters)).filter(|&n| n <= self.system.max_wait)
            }
            WatchKind::RequestOrder => {
                let is_later =
                    memory == 1 || quiet && self.phase(state, watch.rival) == Phase::Idle;
                (!(is_later && enters)).then_some(is_later.into())
            }
        }
    }

    /// The length of a shortest run that some watch of this kind objects to.
    pub(super) fn shortest_objection(&self, kind: WatchKind) -> Option<usize> {
        let shortest = |watch| {
            let (mut seen, mut queue) = (FxHashSet::default(), VecDeque::from([(0, 0, 0)]));
            while let Some((state, memory, steps)) = queue.pop_front() {
                for (step, next) in &self.vertices[state].edges {
                    let Some(memory) = self.observe(watch, memory, state, step) else {
                        return Some(steps + 1);
                    };
                    if seen.insert((*next, memory)) {
                        queue.push_back((*next, memory, steps + 1));
                    }
                }
            }
            None
        };
        self.watches(kind).filter_map(shortest).min()
    }

    /// The most entries of one node during one wait of another.
    pub(super) fn overtakes(&self, only_from_quiet: bool) -> u32 {
        let mut worst = 0;
        for waiter in self.nodes() {
            let components = self.components(waiter, |_, _| true);
            for rival in self.nodes() {
                // The most from each state on. It is known already for every later component.
                let mut ahead: Vec<Option<u32>> = vec![None; self.states.len()];
                for component in &components {
                    let from_edge = |(state, step, next): (usize, &Step, usize)| {
                        let counts = *step == Step::Enter(rival)
                            && (self.vertices[state].is_quiet() || !only_from_quiet);
                        match ahead[next] {
                            Some(later) => later.saturating_add(counts.into()),
                            None if counts => UNBOUNDED,
                            None => 0,
                        }
                    };
                    let edges = component.iter().flat_map(|&state| self.wait_edges(state, waiter));
                    let most = edges.map(from_edge).max().unwrap_or(0);
                    component.iter().for_each(|&state| ahead[state] = Some(most));
                    worst = worst.max(most);
                }
            }
        }
        worst
    }

    /// The least depth of a state on a fair loop that keeps a node waiting.
    ///
    /// More states and steps only make a loop weakly fairer, so it is enough to try whole components.
    /// A state in which a delivery is possible that its component never takes is on no fair loop.
    pub(super) fn nearest_fair_loop(&self) -> Option<usize> {
        let nearest = |waiter| {
            let mut is_out = vec![false; self.states.len()];
            loop {
                let (before, loops) =
                    (is_out.clone(), self.loops_from(waiter, |state, _| !is_out[state]));
                for (states, steps) in &loops {
                    for &state in states {
                        is_out[state] |= self.puts_off_a_delivery(state, steps);
                    }
                }
                if is_out == before {
                    let fair =
                        loops.iter().filter(|(states, steps)| self.is_fair_loop(states, steps));
                    return fair.map(|(states, _)| self.vertices[states[0]].depth).min();
                }
            }
        };
        self.nodes().filter_map(nearest).min()
    }

    fn puts_off_a_delivery(&self, state: usize, taken: &[&Step]) -> bool {
        self.vertices[state].possible.iter().any(|step| self.system.is_put_off(step, taken))
    }

    /// Whether a node can wait for ever, if an action need not be taken while it is held back.
    pub(super) fn waits_on_the_backlog(&self) -> bool {
        let is_held = |state: usize, step: &Step| {
            let Vertex { held_back, edges, cut, failing, .. } = &self.vertices[state];
            let mut other_ways = edges.iter().map(|(step, _)| step).chain(cut).chain(failing);
            held_back.contains(step) && !other_ways.contains(step)
        };
        let is_stuck = |state: usize| {
            let mut owed =
                self.vertices[state].possible.iter().filter(|it| self.system.is_obliged(it));
            self.someone_waits(state)
                && !self.is_deadlock(state)
                && owed.all(|step| is_held(state, step))
        };
        let mut loops = self.nodes().flat_map(|waiter| self.loops(waiter, |_| true));
        if self.system.options.loss_forever {
            return false;
        }
        self.nearest(is_stuck).is_some()
            || loops.any(|(states, steps)| {
                let is_owed = |step: &Step| {
                    self.system.is_obliged(step) && !states.iter().all(|&it| is_held(it, step))
                };
                self.is_fair_to(is_owed, &states, &steps) && self.lets_time_pass(&states, &steps)
            })
    }

    /// Each component of a wait over the steps that are `allowed`, with those steps within it.
    pub(super) fn loops(
        &self,
        waiter: Node,
        allowed: impl Fn(&Step) -> bool,
    ) -> Vec<(Vec<usize>, Vec<&Step>)> {
        self.loops_from(waiter, |_, step| allowed(step))
    }

    fn loops_from(
        &self,
        waiter: Node,
        allowed: impl Fn(usize, &Step) -> bool,
    ) -> Vec<(Vec<usize>, Vec<&Step>)> {
        let with_steps = |states: Vec<usize>| {
            let edges = states.iter().flat_map(|&state| self.wait_edges(state, waiter));
            let inner = edges.filter(|(state, step, next)| {
                allowed(*state, step) && states.binary_search(next).is_ok()
            });
            let steps = inner.map(|(_, step, _)| step).collect();
            (states, steps)
        };
        self.components(waiter, &allowed).into_iter().map(with_steps).collect()
    }

    pub(super) fn is_fair_loop(&self, states: &[usize], taken: &[&Step]) -> bool {
        self.is_fair_to(|step| self.system.is_weakly_fair(step), states, taken)
            && self.lets_time_pass(states, taken)
            && !states.iter().any(|&state| self.puts_off_a_delivery(state, taken))
    }

    fn lets_time_pass(&self, states: &[usize], taken: &[&Step]) -> bool {
        taken.contains(&&Step::Tick)
            || states.iter().any(|&it| self.system.is_at_rest(&self.states[it]))
    }

    /// Whether a loop through `states` takes every owed step that is possible in all of them.
    pub(super) fn is_fair_to(
        &self,
        is_owed: impl Fn(&Step) -> bool,
        states: &[usize],
        taken: &[&Step],
    ) -> bool {
        let is_neglected = |step: &Step| {
            is_owed(step)
                && states
                    .iter()
                    .all(|&state| self.vertices[state].possible.iter().any(|it| it.is_like(step)))
                && !taken.iter().any(|it| it.is_like(step))
        };
        !taken.is_empty() && !self.vertices[states[0]].possible.iter().any(is_neglected)
    }

    fn wait_edges(
        &self,
        state: usize,
        waiter: Node,
    ) -> impl Iterator<Item = (usize, &Step, usize)> {
        let edges = self.vertices[state].edges.iter().map(move |(step, next)| (state, step, *next));
        edges.filter(move |&(state, _, next)| self.waits(state, waiter) && self.waits(next, waiter))
    }

    /// The strongly connected components of the states in which `waiter` waits. Each is sorted, and
    /// comes after those that it leads to.
    fn components(&self, waiter: Node, allowed: impl Fn(usize, &Step) -> bool) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::<(), (), usize>::default();
        let ids = self.states.iter().map(|_| graph.add_node(())).collect_vec();
        let edges = (0..ids.len()).flat_map(|state| self.wait_edges(state, waiter));
        for (state, _, next) in edges.filter(|(state, step, _)| allowed(*state, step)) {
            graph.add_edge(ids[state], ids[next], ());
        }
        let components = kosaraju_scc(&graph).into_iter();
        let waiting = components.filter(|component| self.waits(component[0].index(), waiter));
        waiting.map(|component| component.iter().map(|id| id.index()).sorted().collect()).collect()
    }
}
