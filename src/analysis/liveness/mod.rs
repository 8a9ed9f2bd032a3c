//! Liveness under weak fairness, and the worst overtaking, from strongly connected components.
//!
//! For each node in turn, take the subgraph of the states in which it waits. A wait is a path in
//! that subgraph. The node can starve just if some component has a weakly fair cycle. Its rivals'
//! entries are counted along the longest path through the components, and have no bound if one of
//! them lies on a cycle.

mod acyclic;
mod fairness;
mod labels;
mod polling;
mod pruning;
mod splitting;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::{acyclic::may_cycle, polling::some_waiter_polls, pruning::Cycles};
use self::{
    fairness::{InnerEdge, Obligation},
    labels::{CountsId, Labels},
    pruning::Pruning,
    splitting::FairEdges,
};
use super::graph::{Graph, GraphReader, Label, Marks, StateId, Visitor, find_components};
use crate::{
    limits::{Budget, Stop},
    property::{Amount, Counting},
    protocol::Node,
    search::Witness,
    system::{Step, Transition},
    tables::{Flags, Tables},
};

/// What can happen during one wait. After a `stop`, it is only what was seen until then.
#[derive(Default, Serialize, Deserialize)]
pub struct WaitAnalysis {
    /// Whether a node was seen to wait throughout a cycle, fair or not.
    pub has_cycle: bool,
    /// Whether a node can starve. A limit may have kept any lasso from being built.
    pub starves: bool,
    /// Whether it could, if the actions that the backlog always holds back were not owed.
    pub starves_on_backlog: bool,
    /// The nearest first. Under renaming, each may or may not be a real run.
    pub lassos: Vec<Lasso>,
    pub overtakes: BTreeMap<Counting, Amount>,
    pub stop: Option<Stop>,
}

/// The nearest state on a weakly fair cycle throughout which a node waits, and that cycle.
#[derive(Serialize, Deserialize)]
pub struct Lasso {
    pub start: Witness,
    pub cycle: Vec<Transition>,
}

pub fn analyse_waits(
    graph: &Graph,
    countings: &[Counting],
    cycles: Cycles,
    budget: &Budget,
) -> WaitAnalysis {
    budget.report("looking for cycles", graph.len() as u64, 0);
    let nodes = graph.system().nodes();
    let passes_at_once = rayon::current_num_threads().min(nodes);
    if let Err(stop) =
        budget.make_room(graph.len() * Marks::<StateId>::BYTES_PER_VERTEX * passes_at_once)
    {
        return WaitAnalysis::stopped(stop);
    }
    let analyse = |marks: &mut Marks<StateId>, node: Node| {
        let pass =
            budget.check(0).and_then(|()| WaitPass::new(graph, node, countings, cycles, budget));
        (node, pass.map_or_else(WaitAnalysis::stopped, |pass| pass.run(marks)))
    };
    // Each thread keeps its marks from one waiter to the next, as the allocator may not reuse them.
    let by_waiter: BTreeMap<Node, WaitAnalysis> =
        (0..nodes).par_bridge().map_init(Marks::default, analyse).collect();
    by_waiter
        .into_values()
        .fold(WaitAnalysis::default(), |total, one| total.join(one, graph.tables()))
}

impl WaitAnalysis {
    pub fn stopped(stop: Stop) -> Self {
        Self { stop: Some(stop), ..Self::default() }
    }

    fn join(mut self, other: Self, tables: &Tables) -> Self {
        self.has_cycle |= other.has_cycle;
        self.stop = self.stop.or(other.stop);
        for (counting, amount) in other.overtakes {
            let worst = self.overtakes.entry(counting).or_insert(amount);
            *worst = amount.max(*worst);
        }
        self.starves |= other.starves;
        self.starves_on_backlog |= other.starves_on_backlog;
        self.lassos.extend(other.lassos);
        self.lassos.sort_by(|Lasso { start: a, .. }, Lasso { start: b, .. }| {
            a.depth.cmp(&b.depth).then_with(|| tables.compare(a.state.as_ref(), b.state.as_ref()))
        });
        self
    }
}

/// The pass over the states in which one node waits.
struct WaitPass<'a> {
    reader: GraphReader<'a>,
    tables: &'a Tables,
    budget: &'a Budget,
    waiter: Node,
    nodes: usize,
    countings: &'a [Counting],
    cycles: Cycles,
    pruning: Pruning,
    is_counting_sweep: bool,
    labels: Labels,
    /// Where components are split further, these stand in for the labels of fair components.
    fair_edges: FairEdges,
    has_cycle: bool,
    starves_on_backlog: bool,
    /// For each counting, whether a cycle has an entry that it counts.
    is_unbounded: Vec<bool>,
}

/// A rival's entry. It is small, as the search keeps one beside each edge that it has yet to follow.
#[derive(Clone, Copy)]
struct Entry {
    rival: u16,
    from_quiet: bool,
}

#[derive(Default)]
struct Summary {
    /// The most entries that can follow in the wait.
    counts: CountsId,
    has_cycle: bool,
}

impl<'a> WaitPass<'a> {
    fn new(
        graph: &'a Graph,
        waiter: Node,
        countings: &'a [Counting],
        cycles: Cycles,
        budget: &'a Budget,
    ) -> Result<Self, Stop> {
        let nodes = graph.system().nodes();
        Ok(Self {
            reader: graph.reader(),
            tables: graph.tables(),
            budget,
            waiter,
            nodes,
            countings,
            cycles,
            pruning: Pruning::new(graph, waiter, countings, cycles, budget)?,
            is_counting_sweep: true,
            labels: Labels::new(countings.len() * nodes),
            fair_edges: FairEdges::default(),
            has_cycle: false,
            starves_on_backlog: false,
            is_unbounded: vec![false; countings.len()],
        })
    }

    fn run(mut self, marks: &mut Marks<StateId>) -> WaitAnalysis {
        let (graph, budget) = (self.reader.graph, self.budget);
        let stop = find_components(&mut self, graph.len(), marks, budget).err();
        let mut lassos = Vec::new();
        let lasso_stop = self.add_lassos(marks, &mut lassos).err();
        let overtakes = self
            .countings
            .iter()
            .enumerate()
            .map(|(position, &counting)| (counting, self.worst(position)));
        WaitAnalysis {
            has_cycle: self.has_cycle,
            starves: self.labels.any_fair() || !self.fair_edges.all.is_empty(),
            starves_on_backlog: self.starves_on_backlog,
            lassos,
            overtakes: overtakes.collect(),
            stop: stop.or(lasso_stop),
        }
    }

    fn add_lassos(&self, marks: &Marks<StateId>, lassos: &mut Vec<Lasso>) -> Result<(), Stop> {
        let (graph, budget) = (self.reader.graph, &self.budget.overtime());
        if self.labels.any_fair() {
            let is_fair =
                |state| marks.label(state).is_some_and(|label| self.labels.is_fair(label));
            let (first, start) = graph.nearest(is_fair, budget)?;
            let is_inner = |edge: &InnerEdge| marks.label(edge.to) == marks.label(first);
            lassos.push(Lasso {
                start,
                cycle: fairness::fair_cycle(graph, first, &is_inner, budget)?,
            });
        }
        for edges in [&self.fair_edges.certain, &self.fair_edges.all] {
            if !edges.is_empty() {
                let (first, start) = graph.nearest(|state| edges.contains_key(&state), budget)?;
                let is_inner = |edge: &InnerEdge| edges[&edge.from].contains(&edge.index);
                lassos.push(Lasso {
                    start,
                    cycle: fairness::fair_cycle(graph, first, &is_inner, budget)?,
                });
            }
        }
        Ok(())
    }

    /// The worst case by the counting at this position.
    fn worst(&self, position: usize) -> Amount {
        if self.is_unbounded[position] {
            Amount::Unbounded
        } else {
            Amount::Exactly(self.labels.most(position * self.nodes..(position + 1) * self.nodes))
        }
    }

    /// Adds an entry to the `counts` of the component that it leads to. `None` stands for the
    /// entry's own component, where it can come round again and again.
    fn count(&mut self, entry: Entry, mut counts: Option<CountsId>) -> Option<CountsId> {
        for (position, counting) in self.countings.iter().enumerate() {
            if counting.counts(entry.from_quiet) {
                let slot = position * self.nodes + usize::from(entry.rival);
                self.is_unbounded[position] |= counts.is_none();
                counts = counts.map(|counts| self.labels.increment(counts, slot));
            }
        }
        counts
    }
}

impl Visitor for WaitPass<'_> {
    type Vertex = StateId;
    /// `Some` if the edge is a rival's entry. It may be `None` if no counting would count that entry.
    type EdgeData = Option<Entry>;
    type Summary = Summary;

    /// The first sweep takes in all the states over which entries are counted. The rest can only
    /// matter to fairness, so the second sweep goes no further than a fair cycle could.
    const SWEEPS: usize = 2;

    fn includes(&mut self, state: StateId) -> bool {
        self.tables
            .flags(self.waiter, self.reader.graph.cell(state, self.waiter))
            .has(Flags::WAITING)
    }

    #[inline]
    fn is_root(&mut self, sweep: usize, state: StateId) -> bool {
        self.is_counting_sweep = sweep == 0;
        !self.is_counting_sweep || self.pruning.starts_counting(&mut self.reader, state)
    }

    #[inline]
    fn open(&mut self, state: StateId, edges: &mut Vec<(StateId, Option<Entry>)>) -> Summary {
        if !self.is_counting_sweep && !self.pruning.may_lie_on_fair_cycle(self.reader.graph, state)
        {
            return Summary::default();
        }
        let from_quiet = self.reader.is_quiet(state);
        if self.countings.iter().any(|counting| counting.counts(from_quiet)) {
            for edge in self.reader.edges(state).1 {
                let Some(target) = edge.target else { continue };
                let overtakes = edge.mv.step == Step::Enter && edge.node != self.waiter;
                edges.push((
                    target,
                    overtakes.then_some(Entry { rival: edge.node as u16, from_quiet }),
                ));
            }
        } else {
            for target in self.reader.targets(state) {
                edges.push((target, None));
            }
        }
        Summary::default()
    }

    #[inline]
    fn follow(&mut self, summary: &mut Summary, entry: Option<Entry>, label: Option<Label>) {
        let counts = label.map(|label| self.labels.counts_of(label));
        match entry.map_or(counts, |entry| self.count(entry, counts)) {
            Some(counts) => summary.counts = self.labels.join(summary.counts, counts),
            None => summary.has_cycle = true,
        }
    }

    fn merge(&mut self, summary: &mut Summary, other: Summary) {
        summary.counts = self.labels.join(summary.counts, other.counts);
    }

    #[inline]
    fn close(
        &mut self,
        summary: Summary,
        members: &[StateId],
        marks: &Marks<StateId>,
    ) -> Result<Label, Stop> {
        self.has_cycle |= summary.has_cycle;
        let (graph, system) = (self.reader.graph, self.reader.graph.system());
        let is_fair = self.cycles == Cycles::Fair
            && summary.has_cycle
            && fairness::is_fair(
                &mut self.reader,
                members,
                marks,
                |owed| owed.is_weakly_fair(graph),
                self.budget,
            )?;
        if self.cycles == Cycles::Fair && summary.has_cycle && !is_fair && system.backlog.is_some()
        {
            let held = fairness::held_back_throughout(&mut self.reader, members);
            let is_owed = |owed: Obligation| system.is_obliged(&owed.step) && !held.contains(&owed);
            self.starves_on_backlog |= !held.is_empty()
                && fairness::is_fair(&mut self.reader, members, marks, is_owed, self.budget)?;
        }
        let is_split = self.tables.renaming().is_some() || system.loses_for_ever();
        if is_fair && is_split {
            self.fair_edges.add_component(&mut self.reader, members, self.budget)?;
        }
        Ok(self.labels.label(summary.counts, is_fair && !is_split))
    }
}
