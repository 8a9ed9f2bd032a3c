//! Numbers the states of a complete search in the order of their keys, and finds their edges.
//!
//! A step changes few bits of a key, so neighbours lead to neighbours, and a walk over the graph
//! mostly stays in the cache. Numbered by hash, the same walk takes several times as long.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    MAX_ID, StateId,
    csr::{CsrBlock, CsrBuilder},
};
use crate::{
    limits::{Budget, Stop},
    protocol::Node,
    search::ExploredStates,
    store::{Key, Layout, compare, keys, less, with_width},
    tables::{CellId, Expansion, StateVector, fault_field, tag_field},
};

pub struct StateIndex<'a> {
    pub explored: &'a ExploredStates<'a>,
    layout: Layout,
    /// The sorted keys of the states. The initial state's is the least.
    words: Vec<u64>,
}

/// Finds the edges of a range of states.
pub type EdgeBuilder<'a> = Box<dyn FnMut(Range<usize>) -> CsrBlock + 'a>;

impl<'a> StateIndex<'a> {
    pub fn new(explored: &'a ExploredStates<'a>, budget: &Budget) -> Result<Self, Stop> {
        assert!(!explored.is_distributed(), "all states are in this process");
        if explored.counts().states > MAX_ID.into() {
            return Err(Stop::Other("there are too many states to number".to_owned()));
        }
        let (tables, nodes) = (explored.tables(), explored.system().nodes());
        // Nodes with few cells go lowest, so that most steps lead a short way.
        let by_size = (0..nodes).rev().sorted_by_key(|&node| tables.cell_count(node));
        budget.check(Layout::bytes(nodes, explored.layout().places().len()))?;
        let layout =
            explored.layout().contiguous(by_size.chain([fault_field(nodes), tag_field(nodes)]));
        let words = with_width!(layout.width(), W => {
            sorted_keys::<W>(explored, &layout, budget)?.into_flattened()
        });
        Ok(Self { explored, layout, words })
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.layout.width()
    }

    #[inline]
    pub fn cell(&self, state: StateId, node: Node) -> CellId {
        with_width!(self.layout.width(), W => {
            CellId(self.layout.read_contiguous(self.key::<W>(state), node))
        })
    }

    #[inline]
    pub fn unpack(&self, state: StateId, into: &mut StateVector) {
        with_width!(self.layout.width(), W => {
            self.layout.unpack(self.key::<W>(state), into.fields_mut())
        })
    }

    #[inline(always)]
    fn key<const W: usize>(&self, state: StateId) -> &Key<W> {
        &keys::<W>(&self.words)[usize::from(state)]
    }

    pub fn edge_builder(&self) -> EdgeBuilder<'_> {
        with_width!(self.layout.width(), W => {
            let (mut expansion, mut builder) = (Expansion::<W>::default(), CsrBuilder::default());
            Box::new(move |states| self.find_edges(states, &mut expansion, &mut builder))
        })
    }

    fn find_edges<const W: usize>(
        &self,
        states: Range<usize>,
        expansion: &mut Expansion<W>,
        builder: &mut CsrBuilder,
    ) -> CsrBlock {
        let (system, tables, sorted) =
            (self.explored.system(), self.explored.tables(), keys::<W>(&self.words));
        builder.rows.clear();
        builder.targets.clear();
        for group in sorted[states].chunks(tables.group_size()) {
            expansion.expand(system, tables, &self.layout, group, &mut Vec::new());
            let first = builder.targets.len();
            for (index, flags) in expansion.flags.iter().enumerate() {
                let is_quiet = flags.expect("the search expanded it").is_quiet();
                builder.add_row(first + expansion.edges_from(index).end, is_quiet);
            }
            builder.targets.resize(first + expansion.successors.len(), 0);
            find_all(sorted, &expansion.successors, &mut builder.targets[first..]);
        }
        builder.build()
    }
}

fn sorted_keys<const W: usize>(
    explored: &ExploredStates,
    layout: &Layout,
    budget: &Budget,
) -> Result<Vec<Key<W>>, Stop> {
    let states = explored.counts().states as usize;
    budget.make_room(states * size_of::<Key<W>>())?;
    let mut all = Vec::with_capacity(states);
    explored.for_each_key::<W>(|key| all.push(*key))?;
    let scratch = StateVector::initial(explored.system().nodes());
    all.par_chunks_mut(1 << 14).try_for_each_with(scratch, |state, part| {
        for key in part {
            explored.layout().unpack(key, state.fields_mut());
            *key = layout.pack(state.fields());
        }
        budget.check(0)
    })?;
    sort_within(&mut all, budget)?;
    Ok(all)
}

/// A parallel quicksort at the top, so that the time limit is checked while many keys are sorted.
fn sort_within<const W: usize>(keys: &mut [Key<W>], budget: &Budget) -> Result<(), Stop> {
    budget.check_time()?;
    if keys.len() < 1 << 22 {
        keys.par_sort_unstable_by(compare);
        return Ok(());
    }
    let (low, _, high) = keys.select_nth_unstable_by(keys.len() / 2, compare);
    let (low, high) = rayon::join(|| sort_within(low, budget), || sort_within(high, budget));
    low.and(high)
}

/// Moves each of `places`, which start at 0, to the index of its wanted key. The binary searches go
/// in step, so that none waits for memory while another could go on.
fn find_all<const W: usize>(sorted: &[Key<W>], wanted: &[Key<W>], places: &mut [u32]) {
    let mut size = sorted.len() as u32;
    while size > 1 {
        let half = size / 2;
        for (place, key) in places.iter_mut().zip(wanted) {
            let is_before = less(key, &sorted[(*place + half) as usize]);
            *place = std::hint::select_unpredictable(is_before, *place, *place + half);
        }
        size -= half;
    }
    let found = places.iter().zip(wanted).all(|(&place, key)| sorted[place as usize] == *key);
    assert!(found, "every successor was stored");
}
