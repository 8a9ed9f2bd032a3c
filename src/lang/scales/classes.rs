//! Which ints meet: a union-find over the places that hold one, with what is known of each class.

use petgraph::unionfind::UnionFind;

use crate::lang::source::Span;

/// A place that holds an int: a part of one node's variable, or of a message on one channel.
pub type Slot = usize;

/// What the code does to the ints of one class.
#[derive(Clone, Copy, Default)]
pub struct Class {
    /// Whether a step can store a greater number than it was given.
    pub is_raised: bool,
    /// The widest offset between two numbers that one evaluation makes from the class.
    pub widest_offset: Option<(u64, Span)>,
    /// The greatest constant that it meets.
    pub greatest_constant: Option<(i64, Span)>,
    /// The first code that depends on more than the order of its numbers and their small gaps.
    pub obstacle: Option<Span>,
}

impl Class {
    fn join(self, other: Self) -> Self {
        fn greater<T: Ord + Copy>(both: [Option<(T, Span)>; 2]) -> Option<(T, Span)> {
            both.into_iter().flatten().max_by_key(|&(number, _)| number)
        }
        let obstacles = [self.obstacle, other.obstacle].into_iter().flatten();
        Self {
            is_raised: self.is_raised || other.is_raised,
            widest_offset: greater([self.widest_offset, other.widest_offset]),
            greatest_constant: greater([self.greatest_constant, other.greatest_constant]),
            obstacle: obstacles.min_by_key(|span| span.start),
        }
    }
}

#[derive(Default)]
pub struct Classes {
    sets: UnionFind<Slot>,
    /// Only the entry of a class's representative is kept up.
    facts: Vec<Class>,
}

impl Classes {
    pub fn new_slot(&mut self) -> Slot {
        self.facts.push(Class::default());
        self.sets.new_set()
    }

    pub fn representative(&self, slot: Slot) -> Slot {
        self.sets.find(slot)
    }

    pub fn of(&self, slot: Slot) -> Class {
        self.facts[self.representative(slot)]
    }

    pub fn unite(&mut self, a: Slot, b: Slot) {
        let both = self.of(a).join(self.of(b));
        self.sets.union(a, b);
        self.add(a, both);
    }

    /// Adds to what is known of a slot's class.
    pub fn add(&mut self, slot: Slot, more: Class) {
        let class = &mut self.facts[self.sets.find_mut(slot)];
        *class = class.join(more);
    }

    pub fn obstruct(&mut self, slot: Slot, span: Span) {
        self.add(slot, Class { obstacle: Some(span), ..Class::default() });
    }
}
