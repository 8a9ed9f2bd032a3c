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
    system::Mapping,
    tables::{CellId, Expansion, StateVector, fault_fields, tag_field},
};

pub struct StateIndex<'a> {
    pub explored: &'a ExploredStates<'a>,
    layout: Layout,
    /// The sorted keys of the states. The initial state's is the least.
    words: Vec<u64>,
}

/// Expands stored states again, whatever the width of their keys.
pub trait EdgeFinder {
    fn edges(&mut self, states: Range<usize>) -> CsrBlock;

    /// For each edge of a state under renaming, whether it is of the same move as the one before,
    /// and its mapping.
    fn mappings(&mut self, state: usize) -> Vec<(bool, Mapping)>;
}

struct Finder<'a, const W: usize> {
    index: &'a StateIndex<'a>,
    expansion: Expansion<W>,
    builder: CsrBuilder,
}

impl<'a> StateIndex<'a> {
    /// In a cluster only process 0 gets one.
    pub fn gather(explored: &'a ExploredStates<'a>, budget: &Budget) -> Result<Option<Self>, Stop> {
        if explored.counts().states > MAX_ID.into() {
            return Err(Stop::Other("there are too many states to number".to_owned()));
        }
        let words = with_width!(explored.layout().width(), W => {
            explored.gather_keys::<W>(budget)?.map(Vec::into_flattened)
        });
        let Some(mut words) = words else { return Ok(None) };
        let (tables, nodes) = (explored.tables(), explored.system().nodes());
        // Nodes with few cells go lowest, so that most steps lead a short way.
        let by_size = (0..nodes).rev().sorted_by_key(|&node| tables.cell_count(node));
        budget.check(Layout::bytes(nodes, explored.layout().places().len()))?;
        let layout = explored
            .layout()
            .contiguous(by_size.chain(fault_fields(nodes).into_iter().chain([tag_field(nodes)])));
        with_width!(layout.width(), W => {
            repack_and_sort::<W>(words.as_chunks_mut().0, explored, &layout, budget)?
        });
        Ok(Some(Self { explored, layout, words }))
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

    pub fn edge_finder(&self) -> Box<dyn EdgeFinder + '_> {
        with_width!(self.layout.width(), W => {
            Box::new(Finder::<W> { index: self, expansion: Expansion::default(), builder: CsrBuilder::default() })
        })
    }
}

impl<const W: usize> Finder<'_, W> {
    fn expand(&mut self, group: &[Key<W>]) {
        let StateIndex { explored, layout, .. } = self.index;
        self.expansion.expand(explored.system(), explored.tables(), layout, group, &mut Vec::new());
    }
}

impl<const W: usize> EdgeFinder for Finder<'_, W> {
    fn edges(&mut self, states: Range<usize>) -> CsrBlock {
        let sorted = keys::<W>(&self.index.words);
        self.builder.rows.clear();
        self.builder.targets.clear();
        for group in sorted[states].chunks(self.index.explored.tables().group_size()) {
            self.expand(group);
            let Self { expansion, builder, .. } = self;
            let first = builder.targets.len();
            for (index, flags) in expansion.flags.iter().enumerate() {
                let is_quiet = flags.expect("the search expanded it").is_quiet();
                builder.add_row(first + expansion.edges_from(index).end, is_quiet);
            }
            builder.targets.resize(first + expansion.successors.len(), 0);
            find_all(sorted, &expansion.successors, &mut builder.targets[first..]);
        }
        self.builder.build()
    }

    fn mappings(&mut self, state: usize) -> Vec<(bool, Mapping)> {
        self.expand(&keys::<W>(&self.index.words)[state..=state]);
        let (edges, mappings) = (self.expansion.edges(), &self.expansion.mappings);
        let repeats = |index: usize| index > 0 && edges[index - 1] == edges[index];
        mappings.iter().enumerate().map(|(index, &mapping)| (repeats(index), mapping)).collect()
    }
}

/// Takes keys from the layout of the search to another.
fn repack_and_sort<const W: usize>(
    all: &mut [Key<W>],
    explored: &ExploredStates,
    layout: &Layout,
    budget: &Budget,
) -> Result<(), Stop> {
    let scratch = StateVector::initial(explored.system().nodes());
    all.par_chunks_mut(1 << 14).try_for_each_with(scratch, |state, part| {
        for key in part {
            explored.layout().unpack(key, state.fields_mut());
            *key = layout.pack(state.fields());
        }
        budget.check(0)
    })?;
    sort_within(all, budget)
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
