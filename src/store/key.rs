//! Keys of any width. Adding words of zeros to a key changes neither its hash nor its order.

use std::cmp::Ordering;

/// A packed state, least significant word first. It is never all ones.
pub type Key<const W: usize> = [u64; W];

pub const SHARDS: usize = 256;
/// The shard of the key of all zeros, whose hash is 0.
pub const FIRST_SHARD: usize = 0;

/// Evaluates an expression with a constant set to a key's width in words.
macro_rules! with_width {
    ($width:expr, $name:ident => $body:expr) => {
        with_width!($width, $name => $body, 1 2 4 8 32)
    };
    ($width:expr, $name:ident => $body:expr, $($words:literal)*) => {
        match $width {
            $($words => {
                const $name: usize = $words;
                $body
            })*
            other => unreachable!("no key has {other} words"),
        }
    };
}
pub(crate) use with_width;

#[inline(always)]
pub fn keys<const W: usize>(words: &[u64]) -> &[Key<W>] {
    words.as_chunks().0
}

pub fn widen<const W: usize>(words: &[u64]) -> Key<W> {
    std::array::from_fn(|index| words.get(index).copied().unwrap_or(0))
}

/// The words of some keys, with zeros added to take each from one width to a greater one.
pub fn widen_all(words: &[u64], from: usize, to: usize) -> Vec<u64> {
    let mut widened = vec![0; words.len() / from * to];
    for (key, wide) in words.chunks(from).zip(widened.chunks_mut(to)) {
        wide[..from].copy_from_slice(key);
    }
    widened
}

#[inline(always)]
pub fn less<const W: usize>(a: &Key<W>, b: &Key<W>) -> bool {
    match W {
        1 => a[0] < b[0],
        2 => {
            (u128::from(a[1]) << 64 | u128::from(a[0]))
                < (u128::from(b[1]) << 64 | u128::from(b[0]))
        }
        _ => a.iter().rev().lt(b.iter().rev()),
    }
}

#[inline(always)]
pub fn compare<const W: usize>(a: &Key<W>, b: &Key<W>) -> Ordering {
    if less(a, b) { Ordering::Less } else { less(b, a).cmp(&false) }
}

pub fn sort<const W: usize>(keys: &mut [Key<W>]) {
    keys.sort_unstable_by(compare);
}

/// Sorts keys that are a few sorted lists end to end.
pub fn merge_sorted<const W: usize>(keys: &mut [Key<W>]) {
    keys.sort_by(compare);
}

/// It only spreads keys out: equal hashes never stand for equal keys.
#[inline(always)]
pub fn hash<const W: usize>(key: &Key<W>) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    key.iter().rev().fold(0, |hash, word| {
        let product = u128::from(hash ^ word) * u128::from(ODD);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(ODD)
    })
}

#[inline(always)]
pub fn shard_of(hash: u64) -> usize {
    (hash >> (u64::BITS - SHARDS.ilog2())) as usize
}

/// Maps the bits of a hash that its shard does not use to a number below `size`.
#[inline(always)]
pub fn scale(hash: u64, size: usize) -> usize {
    ((u128::from(hash << SHARDS.ilog2()) * size as u128) >> 64) as usize
}

/// Whether some bit is set in both.
#[inline(always)]
pub fn overlap<const W: usize>(a: &Key<W>, b: &Key<W>) -> bool {
    (0..W).any(|word| a[word] & b[word] != 0)
}
