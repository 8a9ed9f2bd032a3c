//! What is known of a component of waiting states, in one word.

use std::ops::Range;

use super::components::Mark;
use crate::system::{Interner, Map};

/// A label stands for the most entries of each rival, by each counting, that can follow in a wait.
/// A fair component has a label of its own, so that its members can be told apart afterwards.
pub struct Labels {
    counts: Interner<u32>,
    joins: Map<(u32, u32), u32>,
    /// The counts of each fair component. Their labels run down from the greatest.
    fair: Vec<u32>,
}

impl Labels {
    /// Label 0 stands for this many counts of 0.
    pub fn new(slots: usize) -> Self {
        let mut counts = Interner::default();
        counts.intern(&vec![0; slots]);
        Self { counts, joins: Map::default(), fair: Vec::new() }
    }

    pub fn add_fair(&mut self, counts: u32) -> u32 {
        self.fair.push(counts);
        Mark::GREATEST + 1 - self.fair.len() as u32
    }

    pub fn any_fair(&self) -> bool {
        !self.fair.is_empty()
    }

    /// The greatest count that any label has in these slots.
    pub fn most(&self, slots: Range<usize>) -> u32 {
        let all = (0..self.counts.len() as u32).flat_map(|id| &self.counts.get(id)[slots.clone()]);
        all.copied().max().unwrap_or(0)
    }

    pub fn is_fair(&self, label: u32) -> bool {
        ((Mark::GREATEST - label) as usize) < self.fair.len()
    }

    pub fn counts_of(&self, label: u32) -> u32 {
        self.fair.get((Mark::GREATEST - label) as usize).copied().unwrap_or(label)
    }

    #[inline]
    pub fn join(&mut self, a: u32, b: u32) -> u32 {
        if a == b || a.min(b) == 0 {
            return a.max(b);
        }
        if self.joins.len() > 1 << 16 {
            self.joins.clear();
        }
        *self.joins.entry((a, b)).or_insert_with(|| {
            let most: Vec<u32> =
                self.counts.get(a).iter().zip(self.counts.get(b)).map(|(a, b)| *a.max(b)).collect();
            self.counts.intern(&most)
        })
    }

    pub fn raise(&mut self, counts: u32, slot: usize) -> u32 {
        let mut raised = self.counts.get(counts).to_vec();
        raised[slot] += 1;
        self.counts.intern(&raised)
    }
}
