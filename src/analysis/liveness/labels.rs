//! What is known of a component of waiting states, in one word.

use std::ops::Range;

use crate::{
    analysis::graph::{Label, MAX_ID},
    id::ids,
    system::Map,
    tables::Interner,
};

/// The most joins that are memoised at a time.
const MAX_JOINS: usize = 1 << 16;

ids! {
    /// A list with the most entries of each rival, by each counting. In list 0 all are 0.
    CountsId,
}

/// An unfair component's label is the id of its counts. A fair component gets a label of its own,
/// counted down from the greatest, so that its members can be told apart afterwards.
pub struct Labels {
    counts: Interner<CountsId, u32>,
    joins: Map<(CountsId, CountsId), CountsId>,
    /// The counts of each fair component.
    fair: Vec<CountsId>,
}

impl Labels {
    pub fn new(slots: usize) -> Self {
        let mut counts = Interner::default();
        counts.intern(&vec![0; slots]);
        Self { counts, joins: Map::default(), fair: Vec::new() }
    }

    #[inline]
    pub fn label(&mut self, counts: CountsId, is_fair: bool) -> Label {
        if !is_fair {
            return Label(counts.0);
        }
        self.fair.push(counts);
        Label(MAX_ID + 1 - self.fair.len() as u32)
    }

    pub fn any_fair(&self) -> bool {
        !self.fair.is_empty()
    }

    pub fn is_fair(&self, label: Label) -> bool {
        ((MAX_ID - label.0) as usize) < self.fair.len()
    }

    pub fn counts_of(&self, label: Label) -> CountsId {
        self.fair.get((MAX_ID - label.0) as usize).copied().unwrap_or(CountsId(label.0))
    }

    /// The greatest count that any list has in these slots.
    pub fn most(&self, slots: Range<usize>) -> u32 {
        self.counts.slices().flat_map(|counts| &counts[slots.clone()]).copied().max().unwrap_or(0)
    }

    /// The greater count in each slot.
    #[inline]
    pub fn join(&mut self, a: CountsId, b: CountsId) -> CountsId {
        if a == b || a.min(b) == CountsId(0) {
            return a.max(b);
        }
        if self.joins.len() > MAX_JOINS {
            self.joins.clear();
        }
        *self.joins.entry((a, b)).or_insert_with(|| {
            let most: Vec<u32> =
                self.counts.get(a).iter().zip(self.counts.get(b)).map(|(a, b)| *a.max(b)).collect();
            self.counts.intern(&most)
        })
    }

    pub fn increment(&mut self, counts: CountsId, slot: usize) -> CountsId {
        let mut raised = self.counts.get(counts).to_vec();
        raised[slot] += 1;
        self.counts.intern(&raised)
    }
}
