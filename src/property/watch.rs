//! Watches: how the properties about one wait are checked without a counter for every pair.
//!
//! Where something first happens that such a property cares about, the search goes on both as usual
//! and in a copy of the state that is tagged with one waiter and one rival. The copy is dropped when
//! the wait ends, or when the rival can enter no more. Few states ever get a copy.

use serde::{Deserialize, Serialize};

use crate::{
    protocol::Node,
    system::{Flags, Move, Step, Survey, Tables},
};

/// Which entries of a rival count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Counting {
    FromQuiet,
    All,
}

impl Counting {
    #[inline]
    pub fn counts(self, from_quiet: bool) -> bool {
        from_quiet || self == Self::All
    }
}

/// A worst case, such as the most times that one node enters during one wait of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Amount {
    Exactly(u32),
    Unbounded,
}

/// What a search watches for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watches {
    pub countings: Vec<Counting>,
    /// Entries are counted up to this.
    pub cap: u32,
    pub request_order: bool,
}

#[derive(Clone, Copy)]
struct Watch {
    waiter: Node,
    rival: Node,
    /// None if the watch is for `request-order`.
    entries: Option<(Counting, u32)>,
}

impl Watches {
    /// The greatest cap whose tags fit a field.
    pub const MAX_CAP: u32 = 1 << 18;

    /// `tally[c - 1]` is the number of steps that can be a rival's c-th entry, for c up to `cap`.
    /// The steps for c + 1 are among those for c and follow from them alone, so if there are as
    /// many of both, there are as many for every greater count.
    pub fn worst_case(tally: &[u64], cap: u32) -> Option<Amount> {
        if tally.len() < cap as usize {
            Some(Amount::Exactly(tally.len() as u32))
        } else {
            tally.windows(2).any(|pair| pair[0] == pair[1]).then_some(Amount::Unbounded)
        }
    }

    /// Whether a state can have a watch, or start one.
    #[inline(always)]
    pub fn concern(&self, tag: u32, survey: Survey) -> bool {
        let starts = match self.countings.last() {
            Some(Counting::All) => true,
            Some(Counting::FromQuiet) => survey.is_quiet(),
            None => survey.is_quiet() && self.request_order,
        };
        tag != 0 || starts && survey.any.has(Flags::WAITING)
    }

    /// The bits that a tag can have.
    pub fn tag_bits(&self, nodes: usize) -> u32 {
        let kinds = usize::from(self.request_order)
            + self.countings.len() * self.cap.saturating_sub(1) as usize;
        // No node is its own rival, so the tag 0 is free for states without a watch.
        ((kinds * nodes * nodes).next_power_of_two() - 1) as u32
    }

    fn tag(&self, watch: Watch, nodes: usize) -> u32 {
        let kind = watch.entries.map_or(0, |(counting, count)| {
            let position = usize::from(counting != self.countings[0]);
            usize::from(self.request_order) + (count as usize - 1) * self.countings.len() + position
        });
        ((kind * nodes + watch.waiter) * nodes + watch.rival) as u32
    }

    fn untag(&self, tag: u32, nodes: usize) -> Watch {
        let (tag, modes) = (tag as usize, self.countings.len());
        let counted = (tag / nodes / nodes).checked_sub(usize::from(self.request_order));
        let entries = counted.map(|kind| (self.countings[kind % modes], (kind / modes + 1) as u32));
        Watch { waiter: tag / nodes % nodes, rival: tag % nodes, entries }
    }

    /// Carries a state's watch over a move that has a target, or starts the watches that it calls
    /// for. `entered` is told of a rival's entry: with its count, or without for `request-order`.
    /// `tagged` is told the tag of each copy of the move's successor.
    pub fn follow(
        &self,
        tables: &Tables,
        state: &[u32],
        survey: Survey,
        (node, one): (Node, &Move),
        mut entered: impl FnMut(Option<(Counting, u32)>),
        mut tagged: impl FnMut(u32),
    ) {
        let nodes = tables.nodes();
        let after = tables.flags(node, one.target().get().expect("the move has a target"));
        let enters = one.step == Step::Enter;
        let counts = |counting: Counting| counting.counts(survey.is_quiet());
        let mut carry = |mut watch: Watch| {
            if node == watch.rival && enters {
                let Some((counting, count)) = &mut watch.entries else { return entered(None) };
                if counts(*counting) {
                    *count += 1;
                    entered(Some((*counting, *count)));
                    if *count >= self.cap {
                        return;
                    }
                }
            }
            let wait_ends = node == watch.waiter && !after.has(Flags::WAITING);
            if !(wait_ends || node == watch.rival && after.has(Flags::SPENT)) {
                tagged(self.tag(watch, nodes));
            }
        };
        let tag = state[tables.tag_field()];
        if tag != 0 {
            return carry(self.untag(tag, nodes));
        }
        let starts_order = self.request_order && survey.is_quiet();
        if !enters && !starts_order {
            return;
        }
        let flags = |node: Node| tables.flags(node, state[node]);
        for waiter in (0..nodes).filter(|&waiter| flags(waiter).has(Flags::WAITING)) {
            for &counting in
                self.countings.iter().filter(|&&c| enters && waiter != node && counts(c))
            {
                carry(Watch { waiter, rival: node, entries: Some((counting, 0)) });
            }
            let may_request =
                |&rival: &Node| flags(rival).has(Flags::IDLE) && !flags(rival).has(Flags::SPENT);
            for rival in (0..nodes).filter(|_| starts_order).filter(may_request) {
                carry(Watch { waiter, rival, entries: None });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;

    #[test]
    fn every_watch_has_a_tag_of_its_own_within_the_tag_bits() {
        let countings = [
            vec![Counting::FromQuiet],
            vec![Counting::All],
            vec![Counting::FromQuiet, Counting::All],
        ];
        for (countings, cap, request_order, nodes) in
            iproduct!(countings, 1..12, [false, true], 2..6)
        {
            let watches = Watches { countings, cap, request_order };
            let counted = iproduct!(watches.countings.iter().copied(), 1..cap).map(Some);
            for (entries, pair) in
                iproduct!(counted.chain(request_order.then_some(None)), (0..nodes).permutations(2))
            {
                let tag = watches.tag(Watch { waiter: pair[0], rival: pair[1], entries }, nodes);
                assert!(tag != 0 && tag & !watches.tag_bits(nodes) == 0, "{watches:?}");
                let back = watches.untag(tag, nodes);
                assert_eq!((back.waiter, back.rival, back.entries), (pair[0], pair[1], entries));
            }
        }
    }

    #[test]
    fn a_count_that_reaches_its_cap_is_unbounded_or_unknown() {
        assert_eq!(Watches::worst_case(&[9, 4], 3), Some(Amount::Exactly(2)));
        assert_eq!(Watches::worst_case(&[9, 4, 1], 3), None);
        assert_eq!(Watches::worst_case(&[9, 4, 4], 3), Some(Amount::Unbounded));
    }
}
