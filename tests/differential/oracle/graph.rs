//! Every state and step, found breadth first.

use dmx_check::protocol::{Node, Phase};
use fxhash::FxBuildHasher;
use indexmap::IndexSet;

use super::{
    Skip,
    system::{Outcome, State, Step, System},
};

/// A network that holds more than this is most likely growing without end.
const MAX_IN_FLIGHT: usize = 16;

/// What is known of one state.
#[derive(Default)]
pub struct Vertex {
    pub depth: usize,
    /// With those that are cut or fail, and those whose guard fails.
    pub possible: Vec<Step>,
    /// One for each way that a step goes, even if two lead to the same state.
    pub edges: Vec<(Step, usize)>,
    pub failing: Vec<Step>,
    pub failing_guards: Vec<Step>,
    pub cut: Vec<Step>,
    pub held_back: Vec<Step>,
    /// `None` where one fails.
    pub claims: Vec<Option<bool>>,
}

impl Vertex {
    pub fn is_quiet(&self) -> bool {
        !self.possible.iter().any(|step| matches!(step, Step::Deliver(_) | Step::Resume(_)))
    }
}

/// States are numbered in order of depth, from 0.
pub struct Graph {
    pub(super) system: System,
    pub(super) states: IndexSet<State, FxBuildHasher>,
    pub(super) vertices: Vec<Vertex>,
    pub(super) is_whole: bool,
}

impl Graph {
    pub(super) fn new(system: System, cap: usize) -> Result<Self, Skip> {
        let mut is_too_big = false;
        let graph = Self::of_part(system, |graph, state, _| {
            is_too_big |=
                graph.states.len() > cap || graph.states[state].network.len() > MAX_IN_FLIGHT;
            !is_too_big
        });
        if is_too_big || graph.states.len() > cap {
            Err(Skip::TooBig)
        } else {
            Ok(Self { is_whole: true, ..graph })
        }
    }

    /// A step that `follows` turns down counts as cut. That is given the graph so far, and a state.
    pub(super) fn of_part(
        system: System,
        mut follows: impl FnMut(&Self, usize, &Step) -> bool,
    ) -> Self {
        let states = [system.first.clone()].into_iter().collect();
        let (mut graph, mut depths) =
            (Self { system, states, vertices: Vec::new(), is_whole: false }, vec![0]);
        while let Some(state) = graph.states.get_index(graph.vertices.len()).cloned() {
            let (index, claims) = (graph.vertices.len(), graph.system.claims(&state));
            let mut vertex = Vertex { depth: depths[index], claims, ..Vertex::default() };
            for step in graph.system.candidates(&state) {
                let outcomes = match graph.system.guard(&state, &step) {
                    Ok(false) => continue,
                    Ok(true) => graph.system.outcomes(&state, &step),
                    Err(_) => {
                        vertex.failing_guards.push(step.clone());
                        Vec::new()
                    }
                };
                for outcome in outcomes {
                    match outcome {
                        Outcome::Next(next) if follows(&graph, index, &step) => {
                            vertex.edges.push((step.clone(), graph.states.insert_full(next).0));
                            depths.resize(graph.states.len(), vertex.depth + 1);
                        }
                        Outcome::Next(_) | Outcome::Cut => vertex.cut.push(step.clone()),
                        Outcome::HeldBack => vertex.held_back.push(step.clone()),
                        Outcome::Fails => vertex.failing.push(step.clone()),
                    }
                }
                vertex.possible.push(step);
            }
            graph.vertices.push(vertex);
        }
        graph
    }

    pub(super) fn nodes(&self) -> std::ops::Range<Node> {
        0..self.system.first.nodes.len()
    }

    /// Each with the state that it leaves and the state that it leads to.
    pub(super) fn edges(&self) -> impl DoubleEndedIterator<Item = (usize, &Step, usize)> {
        self.vertices.iter().enumerate().flat_map(|(state, vertex)| {
            vertex.edges.iter().map(move |(step, next)| (state, step, *next))
        })
    }

    pub(super) fn phase(&self, state: usize, node: Node) -> Phase {
        self.states[state].nodes[node].phase
    }

    pub(super) fn waits(&self, state: usize, node: Node) -> bool {
        self.phase(state, node) == Phase::Waiting
    }

    pub(super) fn someone_waits(&self, state: usize) -> bool {
        self.nodes().any(|node| self.waits(state, node))
    }

    pub(super) fn two_are_critical(&self, state: usize) -> bool {
        self.nodes().filter(|&node| self.phase(state, node) == Phase::Critical).count() > 1
    }

    pub(super) fn is_deadlock(&self, state: usize) -> bool {
        let possible = &self.vertices[state].possible;
        let is_busy = |node| matches!(self.phase(state, node), Phase::Waiting | Phase::Critical);
        self.nodes().any(is_busy) && !possible.iter().any(|step| self.system.is_obliged(step))
    }

    /// Whether a guard fails in the state, or a claim that is checked.
    pub(super) fn is_broken(&self, state: usize, is_checked: impl Fn(&str) -> bool) -> bool {
        let vertex = &self.vertices[state];
        let mut claims = self.system.outline.claims.iter().zip(&vertex.claims);
        !vertex.failing_guards.is_empty()
            || claims.any(|(claim, value)| value.is_none() && is_checked(&claim.name))
    }

    /// The least depth of a state that passes the test.
    pub(super) fn nearest(&self, test: impl Fn(usize) -> bool) -> Option<usize> {
        (0..self.states.len()).find(|&state| test(state)).map(|state| self.vertices[state].depth)
    }
}
