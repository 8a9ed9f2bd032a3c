//! Strongly connected components, without recursion and in one word a vertex (Pearce's variant of
//! Tarjan's algorithm). What a visitor wants to know of a component is summed up on the way, so each
//! vertex is opened once.

use itertools::iproduct;

use crate::search::{Budget, Stop};

const DONE: u32 = 1 << 31;

/// A vertex's standing: unseen, the order in which it was reached, or its component's label.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u32);

impl Mark {
    const UNSEEN: Self = Self(0);
    /// No vertex and no label is greater.
    pub const GREATEST: u32 = DONE - 1;

    #[inline]
    pub fn label(self) -> Option<u32> {
        self.0.checked_sub(DONE)
    }
}

/// A graph, and what is summed up of its components.
pub trait Visitor {
    type Edge: Copy;
    type Sum;

    /// How often the vertices are gone through for roots.
    const SWEEPS: usize = 1;

    /// Whether a vertex is part of the graph. One that is not has the label 0.
    fn includes(&mut self, _vertex: u32) -> bool {
        true
    }

    /// Whether the search starts from this vertex in this sweep.
    fn is_root(&mut self, _sweep: usize, _vertex: u32) -> bool {
        true
    }

    /// Lists a vertex's edges, each after its target, and starts its sum.
    fn open(&mut self, vertex: u32, edges: &mut Vec<(u32, Self::Edge)>) -> Self::Sum;

    /// Adds an edge to the sum of its source, which is the vertex opened last that is not yet
    /// absorbed or closed. The edge leads to a component with this label, or stays within its own.
    fn follow(&mut self, sum: &mut Self::Sum, edge: Self::Edge, label: Option<u32>);

    /// Adds the sum of a vertex to that of the one that it was reached from, in one component.
    fn absorb(&mut self, sum: &mut Self::Sum, other: Self::Sum);

    /// Labels a component, after all those that it leads to. So a target of its members is a
    /// member unless its mark has a label.
    fn close(&mut self, sum: Self::Sum, members: &[u32], marks: &[Mark]) -> Result<u32, Stop>;
}

/// A vertex on the search's path.
struct Frame<S> {
    vertex: u32,
    order: Mark,
    /// Where its edges that have yet to be followed start.
    first_edge: u32,
    sum: S,
}

/// Puts in `marks` the mark of each number below `vertices`. Only what a root leads to is searched.
pub fn components<V: Visitor>(
    visitor: &mut V,
    vertices: usize,
    marks: &mut Vec<Mark>,
    budget: &Budget,
) -> Result<(), Stop> {
    budget.make_room(vertices.saturating_sub(marks.len()) * size_of::<Mark>())?;
    let first_mark = |vertex| if visitor.includes(vertex) { Mark::UNSEEN } else { Mark(DONE) };
    marks.clear();
    marks.extend((0..vertices as u32).map(first_mark));
    let marks = &mut marks[..];
    let (mut path, mut edges) = (Vec::<Frame<V::Sum>>::new(), Vec::<(u32, V::Edge)>::new());
    let (mut unclosed, mut reached) = (Vec::<u32>::new(), 0u32);
    for (sweep, root) in iproduct!(0..V::SWEEPS, 0..vertices as u32) {
        let mut next = Some(root)
            .filter(|&root| marks[root as usize] == Mark::UNSEEN && visitor.is_root(sweep, root));
        while let Some(vertex) = next {
            reached += 1;
            if reached.is_multiple_of(4096) {
                budget.check(size_of_val(&path[..]) + size_of_val(&edges[..]))?;
            }
            marks[vertex as usize] = Mark(reached);
            let first_edge = edges.len() as u32;
            let sum = visitor.open(vertex, &mut edges);
            let mut frame = Frame { vertex, order: Mark(reached), first_edge, sum };
            next = loop {
                if let Some(unseen) = follow_seen(visitor, &mut frame, &mut edges, marks) {
                    path.push(frame);
                    break Some(unseen);
                }
                unclosed.push(frame.vertex);
                let mut parent = path.pop();
                if marks[frame.vertex as usize] == frame.order {
                    let members = unclosed
                        .iter()
                        .rev()
                        .take_while(|&&member| marks[member as usize] >= frame.order);
                    let first = unclosed.len() - members.count();
                    let done = Mark(DONE + visitor.close(frame.sum, &unclosed[first..], marks)?);
                    unclosed.drain(first..).for_each(|member| marks[member as usize] = done);
                } else if let Some(parent) = &mut parent {
                    visitor.absorb(&mut parent.sum, frame.sum);
                }
                let Some(parent) = parent else { break None };
                frame = parent;
            };
        }
    }
    Ok(())
}

/// Follows and drops a vertex's edges, up to one whose target has not been seen. Gives that target.
#[inline(always)]
fn follow_seen<V: Visitor>(
    visitor: &mut V,
    frame: &mut Frame<V::Sum>,
    edges: &mut Vec<(u32, V::Edge)>,
    marks: &mut [Mark],
) -> Option<u32> {
    let (mut low, mut unseen) = (marks[frame.vertex as usize], None);
    while let Some(&(target, edge)) = edges[frame.first_edge as usize..].last() {
        let mark = marks[target as usize];
        if mark == Mark::UNSEEN {
            unseen = Some(target);
            break;
        }
        low = low.min(mark);
        visitor.follow(&mut frame.sum, edge, mark.label());
        edges.pop();
    }
    marks[frame.vertex as usize] = low;
    unseen
}
