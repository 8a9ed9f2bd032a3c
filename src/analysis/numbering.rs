//! Numbers for the states of a finished search, in the order of their keys.
//!
//! A step changes few bits of a key, so neighbours lead to neighbours, and a walk over the graph
//! mostly stays in the cache. Numbered by hash, the same walk takes several times as long.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    components::Mark,
    links::{Found, Links},
};
use crate::{
    protocol::Node,
    search::{Bfs, Budget, Space, Stop},
    store::{Key, compare, keys, less, overlap, with_width},
    system::{Expansion, Layout},
};

pub struct Numbering<'a> {
    space: &'a Space,
    layout: Layout,
    /// The sorted keys of the states that carry no watch. The first state's is the least.
    words: Vec<u64>,
}

/// Finds the edges of a range of states.
pub type Linker<'a> = Box<dyn FnMut(Range<usize>) -> Links + 'a>;

impl<'a> Numbering<'a> {
    pub fn new(search: &'a Bfs, budget: &Budget) -> Result<Self, Stop> {
        if search.standing.states > Mark::GREATEST.into() {
            return Err(Stop::Other("there are too many states to number".to_owned()));
        }
        let space = &search.space;
        // Nodes with few cells go lowest, so that most steps lead a short way.
        let nodes = (0..space.tables.nodes()).rev().sorted_by_key(|&node| space.tables.cells(node));
        let layout = space
            .layout
            .side_by_side(nodes.chain([space.tables.fault_field(), space.tables.tag_field()]));
        let words = with_width!(layout.width(), W => sorted_keys::<W>(search, &layout, budget)?.into_flattened());
        Ok(Self { space, layout, words })
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.layout.width()
    }

    #[inline]
    pub fn cell(&self, vertex: u32, node: Node) -> u32 {
        with_width!(self.layout.width(), W => {
            self.layout.read_side_by_side(&keys::<W>(&self.words)[vertex as usize], node)
        })
    }

    #[inline]
    pub fn unpack(&self, vertex: u32, fields: &mut [u32]) {
        with_width!(self.layout.width(), W => {
            self.layout.unpack(&keys::<W>(&self.words)[vertex as usize], fields)
        })
    }

    pub fn linker(&self) -> Linker<'_> {
        with_width!(self.layout.width(), W => {
            let (mut expansion, mut found) = (Expansion::<W>::default(), Found::default());
            Box::new(move |states| self.link(states, &mut expansion, &mut found))
        })
    }

    fn link<const W: usize>(
        &self,
        states: Range<usize>,
        expansion: &mut Expansion<W>,
        found: &mut Found,
    ) -> Links {
        let (Space { system, tables, .. }, sorted) = (self.space, keys::<W>(&self.words));
        found.states.clear();
        found.targets.clear();
        for group in sorted[states].chunks(Expansion::<W>::group_size(tables)) {
            expansion.expand(system, tables, &self.layout, group, &mut Vec::new());
            let first = found.targets.len();
            found.states.extend(expansion.surveys.iter().enumerate().map(|(index, survey)| {
                let survey = survey.expect("the search expanded it");
                (first + expansion.edges_from(index).end, survey.is_quiet())
            }));
            found.targets.resize(first + expansion.targets.len(), 0);
            find_all(sorted, &expansion.targets, &mut found.targets[first..]);
        }
        Links::new(found)
    }
}

fn sorted_keys<const W: usize>(
    search: &Bfs,
    layout: &Layout,
    budget: &Budget,
) -> Result<Vec<Key<W>>, Stop> {
    let (states, tags) = (search.standing.states as usize, search.space.tag_mask::<W>());
    budget.make_room(states * size_of::<Key<W>>())?;
    let mut plain = Vec::with_capacity(states);
    for shard in &search.shards {
        budget.check(0)?;
        shard.scan::<W>(&(0..=u32::MAX), |key, _| {
            if !overlap(key, &tags) {
                plain.push(*key);
            }
        })?;
    }
    plain.par_iter_mut().for_each_with(search.space.tables.first_state(), |state, key| {
        search.space.layout.unpack(key, state);
        *key = layout.pack(state);
    });
    plain.par_sort_unstable_by(compare);
    Ok(plain)
}

/// Moves each of `places`, which start at 0, to its key. The binary searches go in step, so that
/// none waits for memory while another could go on.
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
