//! A map from two ids to a third, with open addressing.
//!
//! Large ones are read at random on the hot path, so it is one flat array whose slots can be
//! prefetched.

use std::marker::PhantomData;

use crate::{id::Id, prefetch::prefetch};

const EMPTY: Slot = Slot { pair: [u32::MAX; 2], value: 0 };

pub struct PairMap<A, B, V> {
    slots: Vec<Slot>,
    len: usize,
    ids: PhantomData<(A, B, V)>,
}

#[derive(Clone, Copy)]
struct Slot {
    pair: [u32; 2],
    value: u32,
}

impl<A, B, V> Default for PairMap<A, B, V> {
    fn default() -> Self {
        Self { slots: vec![EMPTY; 16], len: 0, ids: PhantomData }
    }
}

impl<A: Id, B: Id, V: Id> PairMap<A, B, V> {
    #[inline(always)]
    fn home(&self, [a, b]: [u32; 2]) -> usize {
        let mixed = a.wrapping_mul(0x9e37_79b1) ^ b.wrapping_mul(0x85eb_ca6b);
        let mixed = mixed.rotate_left(15).wrapping_mul(0xc2b2_ae35);
        ((u64::from(mixed) * self.slots.len() as u64) >> 32) as usize
    }

    /// Where the entry is, or would go.
    #[inline(always)]
    fn place(&self, pair: [u32; 2]) -> usize {
        let mut index = self.home(pair);
        while (self.slots[index].pair != pair) & (self.slots[index].pair != EMPTY.pair) {
            index = if index + 1 == self.slots.len() { 0 } else { index + 1 };
        }
        index
    }

    #[inline(always)]
    pub fn prefetch(&self, a: A, b: B) {
        let home = self.home([a.raw(), b.raw()]);
        prefetch(&self.slots, home);
        prefetch(&self.slots, home + 2);
    }

    #[inline(always)]
    pub fn get(&self, a: A, b: B) -> Option<V> {
        let pair = [a.raw(), b.raw()];
        let slot = &self.slots[self.place(pair)];
        (slot.pair == pair).then_some(V::from_raw(slot.value))
    }

    /// The pair must be new.
    pub fn insert(&mut self, a: A, b: B, value: V) {
        self.len += 1;
        if self.len * 2 > self.slots.len() {
            let larger = vec![EMPTY; self.slots.len() * 2];
            let old = std::mem::replace(&mut self.slots, larger);
            for slot in old.into_iter().filter(|slot| slot.pair != EMPTY.pair) {
                self.put(slot);
            }
        }
        self.put(Slot { pair: [a.raw(), b.raw()], value: value.raw() });
    }

    fn put(&mut self, slot: Slot) {
        let place = self.place(slot.pair);
        self.slots[place] = slot;
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }
}
