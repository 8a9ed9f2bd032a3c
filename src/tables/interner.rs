//! Small numbers for distinct slices.

use std::{
    hash::{BuildHasher, Hash},
    marker::PhantomData,
};

use hashbrown::HashTable;

use crate::{id::Id, system::SmallHasher};

/// Numbers slices from 0 in the order in which they are first seen.
#[derive(Clone)]
pub struct Interner<I, T> {
    items: Vec<T>,
    /// Slice `i` is `items[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    index: HashTable<u32>,
    id: PhantomData<I>,
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), bounds: vec![0], index: HashTable::new(), id: PhantomData }
    }
}

impl<I: Id, T: Copy + Eq + Hash> Interner<I, T> {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn get(&self, id: I) -> &[T] {
        let index = id.raw() as usize;
        &self.items[self.bounds[index]..self.bounds[index + 1]]
    }

    /// Every slice, in the order of their ids.
    pub fn slices(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.bounds.windows(2).map(|ends| &self.items[ends[0]..ends[1]])
    }

    pub fn find(&self, slice: &[T]) -> Option<I> {
        let found = self.index.find(hash(slice), |&raw| self.get(I::from_raw(raw)) == slice);
        found.map(|&raw| I::from_raw(raw))
    }

    pub fn intern(&mut self, slice: &[T]) -> I {
        if let Some(known) = self.find(slice) {
            return known;
        }
        let raw = self.len() as u32;
        let Self { items, bounds, index, .. } = self;
        items.extend_from_slice(slice);
        bounds.push(items.len());
        let rehash = |&raw: &u32| hash(&items[bounds[raw as usize]..bounds[raw as usize + 1]]);
        index.insert_unique(hash(slice), raw, rehash);
        I::from_raw(raw)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.bounds[..]) + self.index.allocation_size()
    }
}

fn hash<T: Hash>(slice: &[T]) -> u64 {
    // The hasher's best bits are its highest, and the table starts from the lowest.
    SmallHasher::default().hash_one(slice).rotate_left(26)
}
