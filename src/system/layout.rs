//! Packs a state's fields into the bits of a key.
//!
//! A bit of a field gets a place only once some value needs it, and that place is above all others.
//! Keys that were made earlier have a zero there, so they stay valid as the tables grow.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The sizes of key, in words, that the engine is compiled for.
const WIDTHS: [usize; 5] = [1, 2, 4, 8, 32];

#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Places", into = "Places")]
pub struct Layout {
    places: Places,
    /// For each field, the bits that have a place.
    placed: Vec<u32>,
    width: usize,
    /// For each field, byte of a value and content of that byte: its bits in a key.
    scatter: Vec<u64>,
    /// For each byte of a key and content of that byte: its bits with the fields side by side.
    gather: Vec<u64>,
    /// Where each field starts when they are side by side in the order of their first places, and
    /// its mask.
    spans: Vec<(u32, u32)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Places {
    fields: usize,
    /// For each bit of a key, the field and the bit of it that it holds.
    bits: Vec<(usize, u32)>,
}

impl Layout {
    pub fn new(fields: usize) -> Self {
        Places { fields, bits: Vec::new() }.into()
    }

    /// The words in a key. One bit is always spare, so no key is all ones.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Gives a place to every bit that is set in `needed`, which has a mask for each field.
    pub fn cover(&mut self, needed: impl Iterator<Item = u32>) {
        let before = self.places.bits.len();
        for (field, needed) in needed.enumerate() {
            let missing = needed & !self.placed[field];
            if missing != 0 {
                let bits = (0..u32::BITS).filter(|bit| missing >> bit & 1 == 1);
                self.places.bits.extend(bits.map(|bit| (field, bit)));
            }
        }
        if self.places.bits.len() > before {
            *self = self.places.clone().into();
        }
    }

    /// A layout of the same width whose keys hold all fields side by side, in this order from below.
    pub fn side_by_side(&self, fields: impl Iterator<Item = usize>) -> Self {
        let bits =
            |field: usize| (0..self.spans[field].1.count_ones()).map(move |bit| (field, bit));
        Places { bits: fields.flat_map(bits).collect(), ..self.places }.into()
    }

    /// One field of a key whose layout is [`Self::side_by_side`].
    #[inline(always)]
    pub fn read_side_by_side<const W: usize>(&self, key: &[u64; W], field: usize) -> u32 {
        read(key, self.spans[field])
    }

    /// Flips the bits of one field that are set in `change`.
    #[inline(always)]
    pub fn flip<const W: usize>(&self, key: &mut [u64; W], field: usize, change: u32) {
        debug_assert!(W == self.width && change & !self.placed[field] == 0);
        let table = &self.scatter.as_chunks::<W>().0[field * 1024..][..1024];
        for (position, byte) in change.to_le_bytes().into_iter().enumerate() {
            let bits = &table[position * 256 + usize::from(byte)];
            (0..W).for_each(|word| key[word] ^= bits[word]);
        }
    }

    pub fn pack<const W: usize>(&self, fields: &[u32]) -> [u64; W] {
        let mut key = [0; W];
        fields.iter().enumerate().for_each(|(field, &value)| self.flip(&mut key, field, value));
        key
    }

    #[inline(always)]
    pub fn unpack<const W: usize>(&self, key: &[u64; W], fields: &mut [u32]) {
        let mut joined = [0; W];
        let tables = self.gather.as_chunks::<W>().0.as_chunks::<256>().0;
        for (position, table) in tables.iter().enumerate() {
            let byte = (key[position / 8 % W] >> (position % 8 * 8)) as u8;
            (0..W).for_each(|word| joined[word] |= table[usize::from(byte)][word]);
        }
        for (field, &span) in fields.iter_mut().zip(&self.spans) {
            *field = read(&joined, span);
        }
    }
}

#[inline(always)]
fn read<const W: usize>(words: &[u64; W], (start, mask): (u32, u32)) -> u32 {
    let word = start as usize / 64 % W;
    let pair = u128::from(words[word]) | u128::from(words[(word + 1) % W]) << 64;
    (pair >> (start % 64)) as u32 & mask
}

impl From<Places> for Layout {
    fn from(places: Places) -> Self {
        let mut placed = vec![0u32; places.fields];
        places.bits.iter().for_each(|&(field, bit)| placed[field] |= 1 << bit);
        let (mut spans, mut end) = (vec![(0, 0); places.fields], 0);
        for field in places.bits.iter().map(|&(field, _)| field).unique() {
            let size = placed[field].ilog2() + 1;
            spans[field] = (end, u32::MAX >> (u32::BITS - size));
            end += size;
        }
        let fits = |&width: &usize| (end as usize) < width * 64;
        let width = WIDTHS.into_iter().find(fits).expect("the tables limit their numbers");
        let mut scatter = vec![0; places.fields * 1024 * width];
        let mut gather = vec![0; places.bits.len().div_ceil(8) * 256 * width];
        // Sets bit `to` in each entry of a byte's table whose index has bit `from`.
        let wire = |tables: &mut [u64], from: usize, to: usize| {
            for byte in (0..256).filter(|byte| byte >> (from % 8) & 1 == 1) {
                tables[(from / 8 * 256 + byte) * width + to / 64] |= 1 << (to % 64);
            }
        };
        for (place, &(field, bit)) in places.bits.iter().enumerate() {
            wire(&mut scatter, field * 32 + bit as usize, place);
            wire(&mut gather, place, (spans[field].0 + bit) as usize);
        }
        Self { places, placed, width, scatter, gather, spans }
    }
}

impl From<Layout> for Places {
    fn from(layout: Layout) -> Self {
        layout.places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_stay_valid_while_fields_and_words_are_added() {
        let mut layout = Layout::new(3);
        layout.cover([0b111, 0, 0x0100_0001].into_iter());
        let [old] = layout.pack::<1>(&[5, 0, 0x0100_0000]);
        layout.cover([u32::MAX; 3].into_iter());
        assert_eq!(layout.width(), 2);
        let mut fields = [0; 3];
        layout.unpack(&[old, 0], &mut fields);
        assert_eq!(fields, [5, 0, 0x0100_0000]);
        let wide = [0xdead_beef, 0x8000_0001, 0xffff_fffe];
        layout.unpack(&layout.pack::<2>(&wide), &mut fields);
        assert_eq!(fields, wide);
    }

    #[test]
    fn fields_that_are_side_by_side_are_read_one_at_a_time() {
        let mut layout = Layout::new(4);
        layout.cover([u32::MAX, 0, 0x0100_0001, u32::MAX >> 1].into_iter());
        let (layout, fields) =
            (layout.side_by_side([2, 1, 3, 0].into_iter()), [0xdead_beef, 0, 0x0100_0001, 77]);
        let key = layout.pack::<2>(&fields);
        assert_eq!(key[0] as u32, 77 << 25 | 0x0100_0001);
        assert_eq!([0, 1, 2, 3].map(|field| layout.read_side_by_side(&key, field)), fields);
    }

    #[test]
    fn a_full_word_is_widened_so_that_no_key_is_all_ones() {
        let mut layout = Layout::new(2);
        layout.cover([u32::MAX, u32::MAX >> 1].into_iter());
        assert_eq!(layout.width(), 1);
        layout.cover([u32::MAX; 2].into_iter());
        assert_eq!(layout.width(), 2);
    }
}
