//! Groups local states, messages or cells that differ only in the names of their timestamps.

use std::hash::Hash;

use hashbrown::HashTable;
use typed_index_collections::TiVec;

use super::Interner;
use crate::{
    id::{Id, ids},
    store::hash,
    system::{Mapping, NumberSet},
};

ids! {
    /// A value with each timestamp replaced by its rank.
    PatternId,
}

/// An orbit is all values with one pattern. A member is known by its orbit and its numbers, so the
/// image of a value under any renaming is one look-up, and no renaming is ever stored.
pub struct Orbits<I, Word> {
    entries: TiVec<I, Entry<I>>,
    members: HashTable<(Entry<I>, I)>,
    patterns: Interner<PatternId, Word>,
    representatives: TiVec<PatternId, I>,
}

#[derive(Clone, Copy, PartialEq)]
struct Entry<I> {
    /// The first member of the orbit.
    representative: I,
    numbers: NumberSet,
}

impl<I: Id> Entry<I> {
    #[inline(always)]
    fn hash(self) -> u64 {
        let [low, high] = self.numbers.words();
        hash(&[low, high ^ u64::from(self.representative.raw()) << 32]).rotate_left(32)
    }
}

impl<I, Word> Default for Orbits<I, Word> {
    fn default() -> Self {
        Self {
            entries: TiVec::new(),
            members: HashTable::new(),
            patterns: Interner::default(),
            representatives: TiVec::new(),
        }
    }
}

impl<I: Id + PartialEq + From<usize>, Word: Copy + Eq + Hash> Orbits<I, Word> {
    /// The id that [`Self::push`] takes to be next.
    pub fn next_id(&self) -> I {
        self.entries.len().into()
    }

    pub fn push(&mut self, pattern: &[Word], numbers: NumberSet) {
        let (id, pattern) = (self.next_id(), self.patterns.intern(pattern));
        if usize::from(pattern) == self.representatives.len() {
            self.representatives.push(id);
        }
        let entry = Entry { representative: self.representatives[pattern], numbers };
        self.entries.push(entry);
        self.members.insert_unique(entry.hash(), (entry, id), |(entry, _)| entry.hash());
    }

    #[inline(always)]
    pub fn numbers(&self, id: I) -> NumberSet {
        self.entries.raw[id.raw() as usize].numbers
    }

    #[inline(always)]
    pub fn representative(&self, id: I) -> I {
        self.entries.raw[id.raw() as usize].representative
    }

    /// The value with its numbers mapped. If that has no id yet, the error has the numbers.
    #[inline(always)]
    pub fn image(&self, id: I, mapping: Mapping) -> Result<I, NumberSet> {
        let own = self.entries.raw[id.raw() as usize];
        let wanted = Entry { numbers: mapping.apply(own.numbers), ..own };
        if wanted.numbers == own.numbers {
            return Ok(id);
        }
        let found = self.members.find(wanted.hash(), |(entry, _)| *entry == wanted);
        found.map(|&(_, image)| image).ok_or(wanted.numbers)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.entries.raw[..])
            + self.members.allocation_size()
            + self.patterns.bytes()
            + size_of_val(&self.representatives.raw[..])
    }
}
