//! The edges of some consecutive states, in few bytes.

/// States and their edges as they are found, before they are packed.
#[derive(Default)]
pub struct Found {
    /// For each state, where its targets end and whether it is quiet.
    pub states: Vec<(usize, bool)>,
    pub targets: Vec<u32>,
}

pub struct Links {
    /// 0, and then for each state twice the end of its targets, plus 1 if it is quiet.
    ends: Packed,
    targets: Packed,
}

impl Links {
    /// At most what so many states and edges take.
    pub fn bytes(states: usize, edges: usize) -> usize {
        (states + edges) * size_of::<u32>()
    }

    pub fn new(found: &Found) -> Self {
        let ends = found.states.iter().map(|&(end, quiet)| 2 * end as u32 + u32::from(quiet));
        let ends: Vec<u32> = std::iter::once(0).chain(ends).collect();
        Self { ends: Packed::new(&ends), targets: Packed::new(&found.targets) }
    }

    #[inline(always)]
    pub fn is_quiet(&self, place: usize) -> bool {
        self.ends.get(place + 1) % 2 == 1
    }

    /// The targets of the state at this place, in the order of its moves.
    #[inline(always)]
    pub fn targets(&self, place: usize) -> impl Iterator<Item = u32> {
        let edges = self.ends.get(place) / 2..self.ends.get(place + 1) / 2;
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
            let states = vec![(3, false), (3, true), (4, false)];
            let links = Links::new(&Found { states, targets: targets.clone() });
            let read = |place| (Vec::from_iter(links.targets(place)), links.is_quiet(place));
            assert_eq!(
                [0, 1, 2].map(read),
                [(targets[..3].to_vec(), false), (vec![], true), (vec![greatest], false)]
            );
        }
    }
}
