//! The edges of some consecutive states as compressed sparse rows, in few bytes.

/// A block as it is found, before it is packed.
#[derive(Default)]
pub struct CsrBuilder {
    /// As in [`CsrBlock`], without the leading 0.
    pub rows: Vec<u32>,
    pub targets: Vec<u32>,
}

impl CsrBuilder {
    /// Adds a state whose targets end at this index.
    pub fn add_row(&mut self, end: usize, is_quiet: bool) {
        self.rows.push(2 * end as u32 + u32::from(is_quiet));
    }

    pub fn build(&self) -> CsrBlock {
        CsrBlock {
            rows: Packed::new(&[&[0], &self.rows[..]].concat()),
            targets: Packed::new(&self.targets),
        }
    }
}

pub struct CsrBlock {
    /// 0, and then for each state twice the end of its targets, plus 1 if it is quiet.
    rows: Packed,
    targets: Packed,
}

impl CsrBlock {
    /// At most what so many states and edges take.
    pub fn bytes(states: usize, edges: usize) -> usize {
        (states + edges) * size_of::<u32>()
    }

    #[inline(always)]
    pub fn is_quiet(&self, row: usize) -> bool {
        self.rows.get(row + 1) % 2 == 1
    }

    /// The targets of the state in this row, in the order of its moves.
    #[inline(always)]
    pub fn targets(&self, row: usize) -> impl Iterator<Item = u32> {
        let edges = self.rows.get(row) / 2..self.rows.get(row + 1) / 2;
        edges.map(|edge| self.targets.get(edge as usize))
    }
}

/// Numbers, each in as many bytes as the greatest needs.
struct Packed {
    /// It has spare bytes at its end, so that any number can be read as a whole word.
    bytes: Box<[u8]>,
    size: usize,
    mask: u32,
}

impl Packed {
    fn new(numbers: &[u32]) -> Self {
        let size = numbers.iter().fold(1, |all, number| all | number).ilog2() / 8 + 1;
        let (mask, size) = (u32::MAX >> (32 - 8 * size), size as usize);
        let mut bytes = vec![0; numbers.len() * size + size_of::<u32>()];
        for (index, number) in numbers.iter().enumerate() {
            bytes[index * size..][..4].copy_from_slice(&number.to_le_bytes());
        }
        Self { bytes: bytes.into(), size, mask }
    }

    #[inline(always)]
    fn get(&self, index: usize) -> u32 {
        let word = self.bytes[index * self.size..].first_chunk().expect("bytes are spare");
        u32::from_le_bytes(*word) & self.mask
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_of_every_size_come_back() {
        for greatest in [0, 255, 256, 65_535, 65_536, (1 << 24) - 1, 1 << 24, u32::MAX] {
            let targets = vec![greatest, greatest / 3, 0, greatest];
            let mut builder = CsrBuilder { rows: Vec::new(), targets: targets.clone() };
            for (end, is_quiet) in [(3, false), (3, true), (4, false)] {
                builder.add_row(end, is_quiet);
            }
            let block = builder.build();
            let read = |row| (Vec::from_iter(block.targets(row)), block.is_quiet(row));
            assert_eq!(
                [0, 1, 2].map(read),
                [(targets[..3].to_vec(), false), (vec![], true), (vec![greatest], false)]
            );
        }
    }
}
