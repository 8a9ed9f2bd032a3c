//! The abstract values of the analysis, and what joins and arithmetic do to them.

use std::rc::Rc;

use super::classes::{Class, Classes, Slot};
use crate::{
    lang::{ir::Operator, source::Span},
    protocol::Node,
};

/// All that the analysis knows of a value.
#[derive(Clone, PartialEq)]
pub enum Shape {
    /// It holds no int and no node.
    Plain,
    /// A node, and which one if that is known. As an int, it is the node's number.
    Node(Option<Node>),
    /// An int that no renamed number has a part in.
    Within(Interval),
    /// A number that the slot's class had before the step, plus an offset.
    Offset(Slot, Interval),
    /// The difference of two such numbers, plus an offset. It may only be compared with a constant.
    Difference(Slot, Interval),
    Tuple(Rc<[Shape]>),
    /// A set or a list, with a bound on its length if one is known.
    Items(Rc<Shape>, Option<usize>),
    /// An entry for each node that the analysis tells apart.
    Map(Rc<[Shape]>),
}

/// The ints from `low` to `high`.
#[derive(Clone, Copy, PartialEq)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    pub const ZERO: Self = Self::exactly(0);

    pub const fn exactly(number: i64) -> Self {
        Self { low: number, high: number }
    }

    pub fn up_to(count: usize) -> Self {
        Self { low: 0, high: count as i64 }
    }

    pub fn exact(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn negated(self) -> Self {
        Self { low: self.high.saturating_neg(), high: self.low.saturating_neg() }
    }

    fn plus(self, other: Self) -> Self {
        Self { low: self.low.saturating_add(other.low), high: self.high.saturating_add(other.high) }
    }

    fn times(self, other: Self) -> Self {
        let corners =
            [self.low, self.high].map(|a| [other.low, other.high].map(|b| a.saturating_mul(b)));
        corners.as_flattened().iter().copied().map(Self::exactly).reduce(Self::hull).expect("four")
    }
}

impl Shape {
    /// The element of a collection. That of `none` is never reached.
    pub fn element(&self) -> Self {
        if let Self::Items(element, _) = self { (**element).clone() } else { Self::Plain }
    }

    pub fn most_items(&self) -> Option<usize> {
        if let Self::Items(_, most) = self { *most } else { Some(0) }
    }

    /// Each of its parts that comes from a slot.
    pub fn numbers(&self) -> Vec<&Self> {
        match self {
            Self::Offset(..) | Self::Difference(..) => vec![self],
            Self::Tuple(parts) | Self::Map(parts) => parts.iter().flat_map(Self::numbers).collect(),
            Self::Items(element, _) => element.numbers(),
            _ => Vec::new(),
        }
    }

    pub fn slot(&self) -> Option<Slot> {
        if let Self::Offset(slot, _) | Self::Difference(slot, _) = *self {
            Some(slot)
        } else {
            None
        }
    }
}

/// Combines shapes, and records in the classes what that implies.
pub struct Algebra {
    pub classes: Classes,
    pub nodes: usize,
}

impl Algebra {
    /// Two values that are compared, or that one expression or one place may have.
    pub fn join(&mut self, a: &Shape, b: &Shape, span: Span) -> Shape {
        use Shape::*;
        match (a, b) {
            (Plain, known) | (known, Plain) => known.clone(),
            (Node(a), Node(b)) => Node(a.filter(|_| a == b)),
            (Tuple(a), Tuple(b)) => Tuple(self.join_each(a, b, span)),
            (Map(a), Map(b)) => Map(self.join_each(a, b, span)),
            (Items(a, a_most), Items(b, b_most)) => {
                Items(self.join(a, b, span).into(), a_most.zip(*b_most).map(|(a, b)| a.max(b)))
            }
            _ => match (self.as_int(a), self.as_int(b)) {
                (Within(a), Within(b)) => Within(a.hull(b)),
                (Offset(slot, offset), Within(constant))
                | (Within(constant), Offset(slot, offset)) => {
                    let greatest_constant = Some((constant.high, span));
                    self.classes.add(slot, Class { greatest_constant, ..Class::default() });
                    self.offset(slot, offset.hull(Interval::ZERO), span)
                }
                (Offset(slot, a), Offset(other, b)) => {
                    self.classes.unite(slot, other);
                    self.offset(slot, a.hull(b), span)
                }
                _ => self.unknown([a, b], span),
            },
        }
    }

    fn join_each(&mut self, a: &[Shape], b: &[Shape], span: Span) -> Rc<[Shape]> {
        a.iter().zip(b).map(|(a, b)| self.join(a, b, span)).collect()
    }

    pub fn join_all<'s>(&mut self, all: impl IntoIterator<Item = &'s Shape>, span: Span) -> Shape {
        all.into_iter().fold(Shape::Plain, |joined, next| self.join(&joined, next, span))
    }

    pub fn compare(&mut self, a: &Shape, b: &Shape, span: Span) {
        match (self.as_int(a), self.as_int(b)) {
            (Shape::Difference(slot, offset), Shape::Within(constant))
            | (Shape::Within(constant), Shape::Difference(slot, offset)) => {
                self.offset(slot, offset.plus(constant.negated()), span);
            }
            _ => _ = self.join(a, b, span),
        }
    }

    pub fn arithmetic(&mut self, a: &Shape, operator: Operator, b: &Shape, span: Span) -> Shape {
        use {
            Operator::{Add, Divide, Multiply, Remainder, Subtract},
            Shape::*,
        };
        match (self.as_int(a), operator, self.as_int(b)) {
            (Plain, ..) | (.., Plain) => Plain,
            (_, Subtract, Within(b)) => self.arithmetic(a, Add, &Within(b.negated()), span),
            (Within(a), Add, Within(b)) => Within(a.plus(b)),
            (Offset(slot, a), Add, Within(b)) | (Within(b), Add, Offset(slot, a)) => {
                self.offset(slot, a.plus(b), span)
            }
            (Difference(slot, a), Add, Within(b)) | (Within(b), Add, Difference(slot, a)) => {
                Difference(slot, a.plus(b))
            }
            (Offset(slot, a), Subtract, Offset(other, b)) => {
                self.classes.unite(slot, other);
                Difference(slot, a.plus(b.negated()))
            }
            (Within(a), Multiply, Within(b)) => Within(a.times(b)),
            (Within(a), Divide, Within(b)) if let Some(divisor @ 1..) = b.exact() => {
                Within(Interval {
                    low: a.low.div_euclid(divisor),
                    high: a.high.div_euclid(divisor),
                })
            }
            (Within(_), Remainder, Within(b)) if b.low > 0 => {
                Within(Interval { low: 0, high: b.high - 1 })
            }
            _ => self.unknown([a, b], span),
        }
    }

    /// Takes account of a value that outlives the step.
    pub fn keep(&mut self, value: &Shape, span: Span) {
        for number in value.numbers() {
            match *number {
                Shape::Offset(slot, offset) if offset.low >= 0 => {
                    self.classes
                        .add(slot, Class { is_raised: offset.high > 0, ..Class::default() });
                }
                _ => self.obstruct(number, span),
            }
        }
    }

    /// The code at `span` reads the exact values of the numbers in a value.
    pub fn obstruct(&mut self, value: &Shape, span: Span) {
        for slot in value.numbers().into_iter().filter_map(Shape::slot) {
            self.classes.obstruct(slot, span);
        }
    }

    /// An int that the code at `span` works out in a way that the analysis does not follow.
    pub fn unknown<'s>(&mut self, from: impl IntoIterator<Item = &'s Shape>, span: Span) -> Shape {
        for operand in from {
            self.obstruct(operand, span);
        }
        let slot = self.classes.new_slot();
        self.classes.obstruct(slot, span);
        Shape::Offset(slot, Interval::ZERO)
    }

    pub fn as_int(&self, shape: &Shape) -> Shape {
        match shape {
            Shape::Node(_) => Shape::Within(Interval::up_to(self.nodes - 1)),
            other => other.clone(),
        }
    }

    fn offset(&mut self, slot: Slot, offset: Interval, span: Span) -> Shape {
        let Interval { low, high } = offset.hull(Interval::ZERO);
        let widest_offset = Some((high.abs_diff(low), span));
        self.classes.add(slot, Class { widest_offset, ..Class::default() });
        Shape::Offset(slot, offset)
    }
}
