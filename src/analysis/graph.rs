//! The state graph of a finished search. Its edges are stored if there is room for them, and are
//! otherwise found again whenever they are asked for.

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    links::Links,
    numbering::{Linker, Numbering},
};
use crate::{
    protocol::Node,
    search::{Bfs, Budget, Space, Stop, Witness},
    system::{Move, Survey},
};

/// The edges of this many states are found and stored together.
const BLOCK: usize = 1 << 10;
/// Edges are stored only if this many times their size is free, since searches need room too.
const HEADROOM: usize = 3;

pub struct Graph<'a> {
    pub space: &'a Space,
    states: Numbering<'a>,
    /// Empty if the edges are not stored.
    blocks: Vec<Links>,
}

/// A move that is possible in a state. One that is cut or fails has no target.
#[derive(Clone, Copy)]
pub struct Way {
    pub node: Node,
    pub one: Move,
    pub target: Option<u32>,
}

impl<'a> Graph<'a> {
    pub fn new(search: &'a Bfs, budget: &Budget) -> Result<Self, Stop> {
        budget.report("numbering the states", search.standing.states, search.standing.depth);
        let states = Numbering::new(search, budget)?;
        let bytes = Links::bytes(states.len(), search.standing.tally.transitions as usize);
        let stored = if budget.make_room(bytes * HEADROOM).is_ok() { states.len() } else { 0 };
        let blocks = (0..stored).into_par_iter().step_by(BLOCK).map_init(
            || states.linker(),
            |link, first| budget.check(0).map(|()| link(first..stored.min(first + BLOCK))),
        );
        Ok(Self { space: &search.space, blocks: blocks.collect::<Result<_, _>>()?, states })
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    #[inline]
    pub fn cell(&self, vertex: u32, node: Node) -> u32 {
        self.states.cell(vertex, node)
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader {
            graph: self,
            link: self.states.linker(),
            found: None,
            state: self.space.tables.first_state(),
            ways: Vec::new(),
        }
    }

    /// Of the states that are `wanted`, the nearest to the first, and among those the first by value.
    /// There must be one.
    pub fn nearest(
        &self,
        wanted: impl Fn(u32) -> bool,
        budget: &Budget,
    ) -> Result<(u32, Witness), Stop> {
        budget.make_room(self.len())?;
        let (mut reader, mut seen) = (self.reader(), vec![false; self.len()]);
        let (mut level, mut depth) = (vec![0], 0);
        seen[0] = true;
        loop {
            assert!(!level.is_empty(), "the first state leads to every other");
            let found = level.iter().filter(|&&vertex| wanted(vertex));
            let states = found.map(|&vertex| (vertex, reader.state(vertex).to_vec()));
            if let Some((vertex, state)) =
                states.min_by(|a, b| self.space.tables.compare(&a.1, &b.1))
            {
                return Ok((vertex, Witness { state, depth, last: None }));
            }
            for some in std::mem::take(&mut level).chunks(BLOCK) {
                budget.check(size_of_val(&level[..]))?;
                for &vertex in some {
                    let is_new =
                        |&target: &u32| !std::mem::replace(&mut seen[target as usize], true);
                    level.extend(reader.targets(vertex).filter(is_new));
                }
            }
            level.sort_unstable();
            depth += 1;
        }
    }
}

/// One thread's view of a graph.
pub struct Reader<'a> {
    pub graph: &'a Graph<'a>,
    link: Linker<'a>,
    /// The edges that had to be found again last.
    found: Option<Links>,
    state: Vec<u32>,
    ways: Vec<Way>,
}

impl Reader<'_> {
    pub fn state(&mut self, vertex: u32) -> &[u32] {
        self.graph.states.unpack(vertex, &mut self.state);
        &self.state
    }

    #[inline]
    pub fn is_quiet(&mut self, vertex: u32) -> bool {
        match self.graph.blocks.get(vertex as usize / BLOCK) {
            Some(block) => block.is_quiet(vertex as usize % BLOCK),
            None => self.survey(vertex).is_quiet(),
        }
    }

    #[inline]
    pub fn targets(&mut self, vertex: u32) -> impl Iterator<Item = u32> {
        let index = vertex as usize;
        match self.graph.blocks.get(index / BLOCK) {
            Some(block) => block.targets(index % BLOCK),
            None => self.found.insert((self.link)(index..index + 1)).targets(0),
        }
    }

    /// A state and its moves, in an order that does not depend on the numbering.
    pub fn ways(&mut self, vertex: u32) -> (&[u32], &[Way]) {
        let (Space { system, tables, .. }, survey) = (self.graph.space, self.survey(vertex));
        let mut ways = std::mem::take(&mut self.ways);
        ways.clear();
        tables.for_each_move(system, &self.state, survey, |node, &one| {
            ways.push(Way { node, one, target: None })
        });
        let onward = ways.iter_mut().filter(|way| way.one.target().get().is_some());
        onward.zip_eq(self.targets(vertex)).for_each(|(way, target)| way.target = Some(target));
        self.ways = ways;
        (&self.state, &self.ways)
    }

    fn survey(&mut self, vertex: u32) -> Survey {
        let tables = &self.graph.space.tables;
        tables.survey(self.state(vertex), &mut Vec::new()).expect("the search expanded it")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        lang::Model,
        protocol::{Network, Rounds, Topology},
        search::{Goals, Limits, Team},
        system::{Faults, System},
    };

    #[test]
    fn edges_that_are_found_again_are_those_that_would_be_stored() {
        let topology = Topology::new(5, &Default::default(), &Default::default()).unwrap();
        let model = Model::parse("m", "m", include_str!("../../models/raymond.dmx")).unwrap();
        let behaviour = Arc::new(model.instantiate(&topology, &[]).unwrap());
        let faults = Faults::new(1, 0, 0, 0);
        let system = System::new(behaviour, topology, Network::Unordered, Rounds::Forever, faults);
        let (budget, team) = (Budget::new(Limits::default(), None), Team::default());
        let mut search =
            Bfs::new(system.unwrap().into(), Goals::default(), &budget, &team).unwrap();
        search.run().unwrap();

        let stored = Graph::new(&search, &budget).unwrap();
        let bare = Graph { blocks: Vec::new(), ..Graph::new(&search, &budget).unwrap() };
        let edges = |graph: &Graph| {
            let mut reader = graph.reader();
            let read = |vertex| (reader.is_quiet(vertex), Vec::from_iter(reader.targets(vertex)));
            Vec::from_iter((0..graph.len() as u32).map(read))
        };
        assert!(stored.blocks.len() > 1);
        assert_eq!(edges(&bare), edges(&stored));
        let count: usize = edges(&bare).iter().map(|(_, targets)| targets.len()).sum();
        assert_eq!(count as u64, search.standing.tally.transitions);
    }
}
