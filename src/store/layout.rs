//! Packs a state's fields into the bits of a key.
//!
//! A bit of a field gets a place only once some value needs it, and that place is above all others.
//! Keys that were made earlier have a zero there, so they stay valid as the tables grow.

use itertools::Itertools;

/// The sizes of key, in words, that the engine is compiled for.
const WIDTHS: [usize; 5] = [1, 2, 4, 8, 32];

pub struct Layout {
    /// For each bit of a key, from the lowest, what it holds.
    places: Vec<FieldBit>,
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

/// One bit of one field.
#[derive(Clone, Copy)]
pub struct FieldBit {
    pub field: usize,
    pub bit: u32,
}

impl Layout {
    /// A layout of this many fields, whose keys hold these bits.
    pub fn new(fields: usize, places: Vec<FieldBit>) -> Self {
        let mut placed = vec![0u32; fields];
        for place in &places {
            placed[place.field] |= 1 << place.bit;
        }
        let (mut spans, mut end) = (vec![(0, 0); fields], 0);
        for field in places.iter().map(|place| place.field).unique() {
            let size = placed[field].ilog2() + 1;
            spans[field] = (end, u32::MAX >> (u32::BITS - size));
            end += size;
        }
        let fits = |&width: &usize| (end as usize) < width * 64;
        let width = WIDTHS.into_iter().find(fits).expect("the tables limit their numbers");
        let mut scatter = vec![0; fields * 1024 * width];
        let mut gather = vec![0; places.len().div_ceil(8) * 256 * width];
        // Sets bit `to` in each entry of a byte's table whose index has bit `from`.
        let wire = |tables: &mut [u64], from: usize, to: usize| {
            for byte in (0..256).filter(|byte| byte >> (from % 8) & 1 == 1) {
                tables[(from / 8 * 256 + byte) * width + to / 64] |= 1 << (to % 64);
            }
        };
        for (place, &FieldBit { field, bit }) in places.iter().enumerate() {
            wire(&mut scatter, field * 32 + bit as usize, place);
            wire(&mut gather, place, (spans[field].0 + bit) as usize);
        }
        Self { places, placed, width, scatter, gather, spans }
    }

    pub fn places(&self) -> &[FieldBit] {
        &self.places
    }

    /// The words in a key. One bit is always spare, so no key is all ones.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The places of a layout that also has every bit that is set in `needed`, which has a mask for
    /// each field. It gives `None` if this one has them all.
    pub fn places_covering(&self, needed: impl Iterator<Item = u32>) -> Option<Vec<FieldBit>> {
        let mut added = Vec::new();
        for (field, needed) in needed.enumerate() {
            let missing = needed & !self.placed[field];
            if missing != 0 {
                let bits = (0..u32::BITS).filter(|bit| missing >> bit & 1 == 1);
                added.extend(bits.map(|bit| FieldBit { field, bit }));
            }
        }
        (!added.is_empty()).then(|| [&self.places[..], &added].concat())
    }

    /// About how much memory a layout of this many places comes to use.
    pub fn bytes(fields: usize, places: usize) -> usize {
        let width = WIDTHS.into_iter().find(|width| places < width * 64).unwrap_or(32);
        (fields + places / 4) * 256 * width * size_of::<u64>()
    }

    /// A layout of the same width in which each field's bits are adjacent, with the fields in this
    /// order from the lowest bit.
    pub fn contiguous(&self, fields: impl Iterator<Item = usize>) -> Self {
        let bits = |field: usize| {
            (0..self.spans[field].1.count_ones()).map(move |bit| FieldBit { field, bit })
        };
        Self::new(self.placed.len(), fields.flat_map(bits).collect())
    }

    /// One field of a key whose layout is [`Self::contiguous`].
    #[inline(always)]
    pub fn read_contiguous<const W: usize>(&self, key: &[u64; W], field: usize) -> u32 {
        read(key, self.spans[field])
    }

    /// Flips the bits of one field that are set in `change`.
    #[inline(always)]
    pub fn flip<const W: usize>(&self, key: &mut [u64; W], field: usize, change: u32) {
        debug_assert!(W == self.width && change & !self.placed[field] == 0);
        let table = &self.scatter.as_chunks::<W>().0[field * 1024..][..1024];
        for (position, byte) in change.to_le_bytes().into_iter().enumerate() {
            let bits = &table[position * 256 + usize::from(byte)];
            for word in 0..W {
                key[word] ^= bits[word];
            }
        }
    }

    pub fn pack<const W: usize>(&self, fields: &[u32]) -> [u64; W] {
        let mut key = [0; W];
        for (field, &value) in fields.iter().enumerate() {
            self.flip(&mut key, field, value);
        }
        key
    }

    #[inline(always)]
    pub fn unpack<const W: usize>(&self, key: &[u64; W], fields: &mut [u32]) {
        let mut joined = [0; W];
        let tables = self.gather.as_chunks::<W>().0.as_chunks::<256>().0;
        for (position, table) in tables.iter().enumerate() {
            let byte = (key[position / 8 % W] >> (position % 8 * 8)) as u8;
            for (word, bits) in joined.iter_mut().zip(&table[usize::from(byte)]) {
                *word |= bits;
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn covering<const N: usize>(layout: Layout, needed: [u32; N]) -> Layout {
        Layout::new(N, layout.places_covering(needed.into_iter()).unwrap())
    }

    #[test]
    fn keys_stay_valid_while_fields_and_words_are_added() {
        let mut layout = Layout::new(3, Vec::new());
        layout = covering(layout, [0b111, 0, 0x0100_0001]);
        let [old] = layout.pack::<1>(&[5, 0, 0x0100_0000]);
        layout = covering(layout, [u32::MAX; 3]);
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
        let mut layout = Layout::new(4, Vec::new());
        layout = covering(layout, [u32::MAX, 0, 0x0100_0001, u32::MAX >> 1]);
        let (layout, fields) =
            (layout.contiguous([2, 1, 3, 0].into_iter()), [0xdead_beef, 0, 0x0100_0001, 77]);
        let key = layout.pack::<2>(&fields);
        assert_eq!(key[0] as u32, 77 << 25 | 0x0100_0001);
        assert_eq!([0, 1, 2, 3].map(|field| layout.read_contiguous(&key, field)), fields);
    }

    #[test]
    fn a_full_word_is_widened_so_that_no_key_is_all_ones() {
        let mut layout = Layout::new(2, Vec::new());
        layout = covering(layout, [u32::MAX, u32::MAX >> 1]);
        assert_eq!(layout.width(), 1);
        layout = covering(layout, [u32::MAX; 2]);
        assert_eq!(layout.width(), 2);
    }
}
