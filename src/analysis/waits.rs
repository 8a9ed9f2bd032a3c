//! What can happen during one wait, from the components of the states in which one node waits.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{
    Graph,
    components::{Mark, Visitor, components},
    fairness,
    graph::Reader,
    labels::Labels,
    roots::{Cycles, Roots},
};
use crate::{
    property::{Amount, Counting},
    protocol::Node,
    search::{Budget, Stop, Witness},
    system::{Choice, Flags, Step},
};

pub struct Waits {
    /// Whether a node was seen to wait throughout a cycle, fair or not.
    pub has_cycle: bool,
    /// The nearest state on a fair cycle throughout which a node waits, and that cycle.
    pub starvation: Option<(Witness, Vec<Choice>)>,
    pub overtakes: Vec<(Counting, Amount)>,
}

pub fn examine_waits(
    graph: &Graph,
    countings: &[Counting],
    cycles: Cycles,
    budget: &Budget,
) -> Result<Waits, Stop> {
    budget.report("looking for cycles", graph.len() as u64, 0);
    let nodes = graph.space.system.nodes();
    budget.make_room(graph.len() * size_of::<Mark>() * rayon::current_num_threads().min(nodes))?;
    let examine = |marks: &mut Vec<Mark>, node: Node| {
        let mut waiter = Waiter::new(graph, node, countings, cycles, budget)?;
        components(&mut waiter, graph.len(), marks, budget)?;
        let lasso = waiter.labels.any_fair().then(|| {
            let label = |vertex: u32| marks[vertex as usize].label();
            let (start, witness) = graph.nearest(
                |vertex| label(vertex).is_some_and(|label| waiter.labels.is_fair(label)),
                budget,
            )?;
            let is_member = |vertex: u32| label(vertex) == label(start);
            fairness::fair_loop(graph, start, &is_member, budget).map(|cycle| (witness, cycle))
        });
        let overtakes = (0..countings.len())
            .map(|position| (countings[position], waiter.worst(position)))
            .collect();
        Ok((node, Waits { has_cycle: waiter.has_cycle, starvation: lasso.transpose()?, overtakes }))
    };
    // Each thread keeps its marks from one waiter to the next, as the allocator may not reuse them.
    let each: BTreeMap<Node, Waits> =
        (0..nodes).par_bridge().map_init(Vec::new, examine).collect::<Result<_, Stop>>()?;
    let nearer = |(a, _): &(Witness, _), (b, _): &(Witness, _)| {
        a.depth.cmp(&b.depth).then_with(|| graph.space.tables.compare(&a.state, &b.state))
    };
    let join = |a: Waits, b: Waits| Waits {
        has_cycle: a.has_cycle || b.has_cycle,
        starvation: a.starvation.into_iter().chain(b.starvation).min_by(nearer),
        overtakes: a.overtakes.into_iter().zip(b.overtakes).map(|(a, b)| a.max(b)).collect(),
    };
    Ok(each.into_values().reduce(join).expect("there is a node"))
}

/// The states in which one node waits.
struct Waiter<'a> {
    reader: Reader<'a>,
    budget: &'a Budget,
    node: Node,
    nodes: usize,
    roots: Roots,
    /// Whether this is the first sweep.
    counting: bool,
    countings: &'a [Counting],
    fairness: bool,
    labels: Labels,
    has_cycle: bool,
    /// For each counting, whether a cycle has an entry that it counts.
    unbounded: Vec<bool>,
}

/// A rival's entry. It is small, as the search keeps one beside each edge that it has yet to follow.
#[derive(Clone, Copy)]
struct Entry {
    rival: u16,
    from_quiet: bool,
}

#[derive(Default)]
struct Sum {
    counts: u32,
    cyclic: bool,
}

impl<'a> Waiter<'a> {
    fn new(
        graph: &'a Graph,
        node: Node,
        countings: &'a [Counting],
        cycles: Cycles,
        budget: &'a Budget,
    ) -> Result<Self, Stop> {
        let nodes = graph.space.system.nodes();
        Ok(Self {
            reader: graph.reader(),
            budget,
            node,
            nodes,
            roots: Roots::new(graph, node, countings, cycles, budget)?,
            counting: true,
            countings,
            fairness: cycles == Cycles::Fair,
            labels: Labels::new(countings.len() * nodes),
            has_cycle: false,
            unbounded: vec![false; countings.len()],
        })
    }

    fn worst(&self, position: usize) -> Amount {
        if self.unbounded[position] {
            Amount::Unbounded
        } else {
            Amount::Exactly(self.labels.most(position * self.nodes..(position + 1) * self.nodes))
        }
    }

    /// Adds an entry to the `counts` of the component that it leads to. `None` stands for its own
    /// component, where it can come round again and again.
    fn count(&mut self, entry: Entry, mut counts: Option<u32>) -> Option<u32> {
        for (position, counting) in self.countings.iter().enumerate() {
            if counting.counts(entry.from_quiet) {
                let slot = position * self.nodes + usize::from(entry.rival);
                self.unbounded[position] |= counts.is_none();
                counts = counts.map(|counts| self.labels.raise(counts, slot));
            }
        }
        counts
    }
}

impl Visitor for Waiter<'_> {
    /// An entry that no counting counts may be left unsaid.
    type Edge = Option<Entry>;
    type Sum = Sum;

    /// The first sweep takes in all that entries are counted over. What is left can only matter to
    /// fairness, so the second goes no further than a fair cycle could.
    const SWEEPS: usize = 2;

    fn includes(&mut self, vertex: u32) -> bool {
        let graph = self.reader.graph;
        graph.space.tables.flags(self.node, graph.cell(vertex, self.node)).has(Flags::WAITING)
    }

    #[inline]
    fn is_root(&mut self, sweep: usize, vertex: u32) -> bool {
        self.counting = sweep == 0;
        !self.counting || self.roots.starts_counting(&mut self.reader, vertex)
    }

    #[inline]
    fn open(&mut self, vertex: u32, edges: &mut Vec<(u32, Self::Edge)>) -> Sum {
        if !self.counting && !self.roots.is_passable(self.reader.graph, vertex) {
            return Sum::default();
        }
        let from_quiet = self.reader.is_quiet(vertex);
        if self.countings.iter().any(|counting| counting.counts(from_quiet)) {
            edges.extend(self.reader.ways(vertex).1.iter().filter_map(|way| {
                let overtakes = way.one.step == Step::Enter && way.node != self.node;
                Some((
                    way.target?,
                    overtakes.then_some(Entry { rival: way.node as u16, from_quiet }),
                ))
            }));
        } else {
            for target in self.reader.targets(vertex) {
                edges.push((target, None));
            }
        }
        Sum::default()
    }

    #[inline]
    fn follow(&mut self, sum: &mut Sum, entry: Self::Edge, label: Option<u32>) {
        let counts = label.map(|label| self.labels.counts_of(label));
        match entry.map_or(counts, |entry| self.count(entry, counts)) {
            Some(counts) => sum.counts = self.labels.join(sum.counts, counts),
            None => sum.cyclic = true,
        }
    }

    fn absorb(&mut self, sum: &mut Sum, other: Sum) {
        sum.counts = self.labels.join(sum.counts, other.counts);
    }

    #[inline]
    fn close(&mut self, sum: Sum, members: &[u32], marks: &[Mark]) -> Result<u32, Stop> {
        self.has_cycle |= sum.cyclic;
        let is_member = |target: u32| marks[target as usize].label().is_none();
        let is_fair = self.fairness
            && sum.cyclic
            && fairness::is_fair(&mut self.reader, members, is_member, self.budget)?;
        Ok(if is_fair { self.labels.add_fair(sum.counts) } else { sum.counts })
    }
}
