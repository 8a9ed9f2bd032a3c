//! The least and the most that a way to a goal can cost.

use std::{cmp::Reverse, collections::BinaryHeap, hash::Hash};

use indexmap::IndexSet;

use super::{
    Range,
    components::{Mark, Visitor, components},
};
use crate::{
    property::Amount,
    search::{Budget, Stop},
};

/// Labels are a cost plus one. These two are not.
const NO_WAY: u32 = 0;
const UNBOUNDED: u32 = Mark::GREATEST;

/// A place's successors with their costs, or nothing at a goal.
type Onward<P> = Option<Vec<(P, u32)>>;

/// Explores from `starts`. Also says whether some place was reached from which no goal can be.
pub fn extremes<P: Clone + Eq + Hash>(
    starts: impl IntoIterator<Item = P>,
    budget: &Budget,
    mut ways: impl FnMut(&P) -> Result<Onward<P>, Stop>,
) -> Result<(Option<Range>, bool), Stop> {
    let mut places: IndexSet<P> = starts.into_iter().collect();
    let (starts, mut graph) = (places.len(), Vec::<Onward<u32>>::new());
    while let Some(place) = places.get_index(graph.len()) {
        budget.check(places.len() * 2 * size_of::<P>())?;
        if let Some(most) = budget.states().filter(|&most| places.len() as u64 > most) {
            return Err(Stop::States(most));
        }
        let onward = ways(place)?;
        graph.push(onward.map(|edges| {
            edges
                .into_iter()
                .map(|(next, cost)| (places.insert_full(next).0 as u32, cost))
                .collect()
        }));
    }
    let most = dearest(graph.len(), budget, &mut |place, edges| {
        edges.extend(graph[place as usize].iter().flatten());
        graph[place as usize].is_none()
    })?;
    let range = cheapest(&graph, starts).zip(most[..starts].iter().flatten().max());
    Ok((range.map(|(least, &most)| Range { least, most }), most.contains(&None)))
}

fn cheapest(graph: &[Onward<u32>], starts: usize) -> Option<u32> {
    let mut queue: BinaryHeap<_> = (0..starts as u32).map(|place| Reverse((0, place))).collect();
    let mut done = vec![false; graph.len()];
    while let Some(Reverse((spent, place))) = queue.pop() {
        let Some(edges) = &graph[place as usize] else { return Some(spent) };
        if !std::mem::replace(&mut done[place as usize], true) {
            queue.extend(edges.iter().map(|&(next, cost)| Reverse((spent + cost, next))));
        }
    }
    None
}

/// Lists a vertex's targets with their costs, and says whether it is a goal.
type Open<'a> = &'a mut dyn FnMut(u32, &mut Vec<(u32, u32)>) -> bool;

/// For each vertex, the most that a way from it to a goal can cost, if there is a way.
pub fn dearest(vertices: usize, budget: &Budget, open: Open) -> Result<Vec<Option<Amount>>, Stop> {
    let mut marks = Vec::new();
    components(&mut Dearest(open), vertices, &mut marks, budget)?;
    budget.make_room(vertices * size_of::<Option<Amount>>())?;
    let amount = |label: u32| {
        if label == UNBOUNDED {
            Some(Amount::Unbounded)
        } else {
            label.checked_sub(1).map(Amount::Exactly)
        }
    };
    Ok(marks.into_iter().map(|mark| mark.label().and_then(amount)).collect())
}

struct Dearest<'a>(Open<'a>);

impl Visitor for Dearest<'_> {
    type Edge = u32;
    /// A label, and whether an edge within the component costs anything.
    type Sum = (u32, bool);

    fn open(&mut self, vertex: u32, edges: &mut Vec<(u32, u32)>) -> Self::Sum {
        ((self.0)(vertex, edges).into(), false)
    }

    fn follow(&mut self, (most, pays): &mut Self::Sum, cost: u32, label: Option<u32>) {
        match label {
            Some(NO_WAY) => {}
            Some(label) => *most = (label + cost).clamp(*most, UNBOUNDED),
            None => *pays |= cost > 0,
        }
    }

    fn absorb(&mut self, sum: &mut Self::Sum, other: Self::Sum) {
        *sum = (sum.0.max(other.0), sum.1 || other.1);
    }

    fn close(&mut self, (most, pays): Self::Sum, _: &[u32], _: &[Mark]) -> Result<u32, Stop> {
        Ok(if pays && most != NO_WAY { UNBOUNDED } else { most })
    }
}
