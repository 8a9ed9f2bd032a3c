//! The state graph of a complete search. Its edges are stored if there is room for them, and are
//! otherwise found again whenever they are asked for.

mod csr;
mod index;
mod scc;

use std::iter;

use itertools::Itertools;
use rayon::prelude::*;

pub use self::scc::{Label, MAX_ID, Marks, Visitor, find_components};
use self::{
    csr::CsrBlock,
    index::{EdgeFinder, StateIndex},
};
use crate::{
    id::ids,
    limits::{Budget, Stop},
    protocol::Node,
    search::{ExploredStates, Witness},
    system::{Mapping, System},
    tables::{CellId, Move, StateFlags, StateRef, StateVector, Tables},
};

/// The edges of this many states are found and stored together.
const BLOCK: usize = 1 << 10;
/// Edges are stored only if this many times their size is free, since the analyses need room too.
const HEADROOM: usize = 3;

ids! {
    /// A vertex of the state graph. 0 is the initial state.
    StateId,
}

pub struct Graph<'a> {
    index: StateIndex<'a>,
    /// Empty if the edges are not stored.
    blocks: Vec<CsrBlock>,
}

/// A move that is enabled in a state. One that is cut or fails has no target. Under renaming a move
/// may have several targets, and then has consecutive edges.
#[derive(Clone, Copy)]
pub struct Edge {
    pub node: Node,
    pub mv: Move,
    pub target: Option<StateId>,
}

impl<'a> Graph<'a> {
    /// The graph of a search that ran in this process alone.
    pub fn new(explored: &'a ExploredStates<'a>, budget: &Budget) -> Result<Self, Stop> {
        assert!(!explored.is_distributed(), "all states are in this process");
        Ok(Self::gather(explored, budget)?.expect("this is process 0"))
    }

    /// All processes of a cluster call this, and only process 0 gets the graph.
    pub fn gather(explored: &'a ExploredStates<'a>, budget: &Budget) -> Result<Option<Self>, Stop> {
        let counts = explored.counts();
        budget.report("numbering the states", counts.states, counts.depth.unwrap_or(0));
        let Some(index) = StateIndex::gather(explored, budget)? else { return Ok(None) };
        let bytes = CsrBlock::bytes(index.len(), counts.transitions as usize);
        let stored = if budget.make_room(bytes * HEADROOM).is_ok() { index.len() } else { 0 };
        let blocks = (0..stored).into_par_iter().step_by(BLOCK).map_init(
            || index.edge_finder(),
            |finder, first| {
                budget.check(0).map(|()| finder.edges(first..stored.min(first + BLOCK)))
            },
        );
        Ok(Some(Self { blocks: blocks.collect::<Result<_, _>>()?, index }))
    }

    pub fn system(&self) -> &'a System {
        self.index.explored.system()
    }

    #[inline]
    pub fn tables(&self) -> &'a Tables {
        self.index.explored.tables()
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    #[inline]
    pub fn cell(&self, state: StateId, node: Node) -> CellId {
        self.index.cell(state, node)
    }

    /// A [`GraphReader`] does this without allocating.
    pub fn state(&self, id: StateId) -> StateVector {
        let mut state = StateVector::initial(self.system().nodes());
        self.index.unpack(id, &mut state);
        state
    }

    pub fn reader(&self) -> GraphReader<'_> {
        GraphReader {
            graph: self,
            finder: self.index.edge_finder(),
            rebuilt: None,
            state: StateVector::initial(self.system().nodes()),
            edges: Vec::new(),
            mappings: Vec::new(),
        }
    }

    /// Of the states that are `wanted`, the nearest to the initial state, and among those the first
    /// by value. There must be one.
    pub fn nearest(
        &self,
        wanted: impl Fn(StateId) -> bool,
        budget: &Budget,
    ) -> Result<(StateId, Witness), Stop> {
        budget.make_room(self.len())?;
        let (mut reader, mut seen) = (self.reader(), vec![false; self.len()]);
        let (mut level, mut depth) = (vec![StateId(0)], 0);
        seen[0] = true;
        loop {
            assert!(!level.is_empty(), "the initial state leads to every other");
            let found = level
                .iter()
                .filter(|&&id| wanted(id))
                .map(|&id| (id, reader.state(id).to_vector()));
            if let Some((id, state)) =
                found.min_by(|a, b| self.tables().compare(a.1.as_ref(), b.1.as_ref()))
            {
                return Ok((id, Witness { state, depth, last: None }));
            }
            for part in std::mem::take(&mut level).chunks(BLOCK) {
                budget.check(size_of_val(&level[..]))?;
                for &id in part {
                    let is_new = |&target: &StateId| {
                        !std::mem::replace(&mut seen[usize::from(target)], true)
                    };
                    level.extend(reader.targets(id).filter(is_new));
                }
            }
            level.sort_unstable();
            depth += 1;
        }
    }
}

/// One thread's buffers for reading a graph.
pub struct GraphReader<'a> {
    pub graph: &'a Graph<'a>,
    finder: Box<dyn EdgeFinder + 'a>,
    /// The edges that had to be found again last.
    rebuilt: Option<CsrBlock>,
    state: StateVector,
    edges: Vec<Edge>,
    mappings: Vec<Mapping>,
}

impl GraphReader<'_> {
    pub fn state(&mut self, id: StateId) -> StateRef<'_> {
        self.graph.index.unpack(id, &mut self.state);
        self.state.as_ref()
    }

    #[inline]
    pub fn is_quiet(&mut self, id: StateId) -> bool {
        match self.graph.blocks.get(usize::from(id) / BLOCK) {
            Some(block) => block.is_quiet(usize::from(id) % BLOCK),
            None => self.flags(id).is_quiet(),
        }
    }

    /// A state's successors. This is much quicker than [`Self::edges`].
    #[inline]
    pub fn targets(&mut self, id: StateId) -> impl Iterator<Item = StateId> {
        let index = usize::from(id);
        let targets = match self.graph.blocks.get(index / BLOCK) {
            Some(block) => block.targets(index % BLOCK),
            None => self.rebuilt.insert(self.finder.edges(index..index + 1)).targets(0),
        };
        targets.map(StateId)
    }

    /// A state and its edges, in an order that does not depend on the numbering.
    pub fn edges(&mut self, id: StateId) -> (StateRef<'_>, &[Edge]) {
        let (graph, flags) = (self.graph, self.flags(id));
        let mut edges = std::mem::take(&mut self.edges);
        edges.clear();
        graph.tables().for_each_move(graph.system(), self.state.as_ref(), flags, |node, &mv| {
            edges.push(Edge { node, mv, target: None });
        });
        if graph.tables().renaming().is_some() {
            edges = self.with_renamed_forms(id, &edges);
        }
        let onward = edges.iter_mut().filter(|edge| edge.mv.target.get().is_some());
        for (edge, target) in onward.zip_eq(self.targets(id)) {
            edge.target = Some(target);
        }
        self.edges = edges;
        (self.state.as_ref(), &self.edges)
    }

    /// What the last call of [`Self::edges`] gave, each edge with what it does to the timestamps.
    pub fn last_edges(&self) -> impl Iterator<Item = (Edge, Mapping)> {
        let mappings = self.mappings.iter().copied().chain(iter::repeat(Mapping::default()));
        self.edges.iter().copied().zip(mappings)
    }

    /// Repeats each move as often as it has targets, and fills `self.mappings`.
    fn with_renamed_forms(&mut self, id: StateId, moves: &[Edge]) -> Vec<Edge> {
        let found = self.finder.mappings(id.into());
        let (mut by_move, mut edges) = (found.chunk_by(|_, &(repeats, _)| repeats), Vec::new());
        self.mappings.clear();
        for &edge in moves {
            let forms = edge.mv.target.get().and_then(|_| by_move.next());
            for &(_, mapping) in forms.unwrap_or(&[(false, Mapping::default())]) {
                edges.push(edge);
                self.mappings.push(mapping);
            }
        }
        edges
    }

    /// It leaves the state in `self.state`.
    pub fn flags(&mut self, id: StateId) -> StateFlags {
        let tables = self.graph.tables();
        tables.state_flags(self.state(id), &mut Vec::new()).expect("the search expanded it")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        id::first_ids,
        lang::Model,
        limits::Limits,
        protocol::{Network, Rounds, Topology},
        search::{Bfs, Communicator, Resources, Search, SearchConfig},
        system::{Fault, Faults},
    };

    #[test]
    fn edges_that_are_found_again_are_those_that_would_be_stored() {
        let topology = Topology::new(5, &Default::default(), &Default::default()).unwrap();
        let model = Model::parse("m", "m", include_str!("../../../models/raymond.dmx")).unwrap();
        let protocol = Arc::new(model.instantiate(&topology, &[]).unwrap());
        let faults = Faults::new(|fault| (fault == Fault::Loss).into());
        let budget = &Budget::new(Limits::default(), None, 0);
        let system = System::new(
            protocol,
            topology,
            Network::Unordered,
            Rounds::Forever,
            None,
            faults,
            budget,
        );
        let resources = Resources { budget, communicator: &Communicator::default() };
        let mut search =
            Search::<Bfs>::new(system.unwrap().into(), SearchConfig::default(), resources).unwrap();
        search.run().unwrap();
        let explored = search.into_explored().unwrap();

        let stored = Graph::new(&explored, budget).unwrap();
        let bare = Graph { blocks: Vec::new(), ..Graph::new(&explored, budget).unwrap() };
        let edges = |graph: &Graph| {
            let mut reader = graph.reader();
            let read = |id| (reader.is_quiet(id), Vec::from_iter(reader.targets(id)));
            Vec::from_iter(first_ids(graph.len()).map(read))
        };
        assert!(stored.blocks.len() > 1);
        assert_eq!(edges(&bare), edges(&stored));
        let count: usize = edges(&bare).iter().map(|(_, targets)| targets.len()).sum();
        assert_eq!(count as u64, explored.counts().transitions);
    }
}
