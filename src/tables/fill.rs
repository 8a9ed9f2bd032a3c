//! Adds to the tables what a batch of states found missing.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use rayon::prelude::*;

use super::{
    CellContext, CellTable, HandlerCall, Images, Miss, Need, NumberPolicy, Reduction, Tables,
};
use crate::{
    limits::{Budget, Stop},
    protocol::Node,
    system::{Effect, LocalState, Reaction, System},
};

/// With this many cells at each of 64 nodes, a state still fits the widest key.
const MAX_CELLS: usize = 1 << 28;
/// The most messages on their way to one node.
const MAX_INBOX: usize = 10_000;
/// Less work than this is done on the calling thread.
const MIN_PARALLEL: usize = 32;
/// Handlers run a portion at a time, with the limits checked in between. A portion is sized to
/// take about this long, and ends early once its reactions take this much memory.
const PORTION_TIME: Duration = Duration::from_millis(2);
const PORTION_BYTES: usize = 2 << 20;
const MAX_PORTION: usize = 2048;
/// The limits are also checked each time that about this many words have been added to a node.
const WORDS_BETWEEN_CHECKS: usize = 1 << 14;

impl Tables {
    /// Adds the missing entries. The ids that it gives out depend only on the set of misses, so
    /// processes that pool their misses keep equal tables.
    pub fn fill(
        &mut self,
        system: &System,
        misses: &mut Vec<Miss>,
        budget: &Budget,
    ) -> Result<(), Stop> {
        misses.sort();
        misses.dedup();
        let min_len = if misses.len() < MIN_PARALLEL { usize::MAX } else { 1 };
        let parts = misses.par_chunks(256).with_min_len(min_len);
        let mut calls =
            parts.map(|part| self.calls_needed(system, part)).collect::<Vec<_>>().concat();
        calls.sort_unstable();
        calls.dedup();
        self.add_images_of_parts(system, misses, min_len, budget)?;
        self.run_handlers(system, &calls, budget)?;

        let table_bytes = self.bytes();
        let Self { cells, handlers, messages, claims, reduction, images, .. } = self;
        cells.par_iter_mut().enumerate().with_min_len(min_len).try_for_each(|(node, table)| {
            let context = CellContext { system, claims, messages, handlers: &handlers[node] };
            let [start, end] =
                [node, node + 1].map(|node| misses.partition_point(|miss| miss.node() < node));
            let check = || budget.check_tables(table_bytes);
            fill_node(table, context, reduction, images.as_ref(), &misses[start..end], check)
        })?;
        misses.clear();
        self.add_orbits(system, min_len)
    }

    fn calls_needed(&self, system: &System, misses: &[Miss]) -> Vec<(Node, HandlerCall)> {
        let mut needed = Vec::new();
        for miss in misses.iter().filter(|miss| miss.need == Need::Moves) {
            let (node, context) = (miss.node(), self.context(system, miss.node()));
            for step in self.cells[node].offered(context, miss.cell) {
                let call = HandlerCall::new(&self.messages, self.local(node, miss.cell), step);
                if context.handlers.results(call).is_none() {
                    needed.push((node, call));
                }
            }
        }
        needed
    }

    /// Runs the handlers in parallel, and records their results in the order of the calls.
    fn run_handlers(
        &mut self,
        system: &System,
        mut calls: &[(Node, HandlerCall)],
        budget: &Budget,
    ) -> Result<(), Stop> {
        let mut portion = 16;
        while !calls.is_empty() {
            let started = Instant::now();
            let reactions = self.react_while_small(system, &calls[..portion.min(calls.len())]);
            for (&(node, call), reaction) in calls.iter().zip(&reactions) {
                self.record(system, node, call, reaction.as_ref().map_err(Stop::clone)?)?;
            }
            budget.check_tables(self.bytes())?;
            calls = &calls[reactions.len()..];
            let has_room = reactions.len() == portion && started.elapsed() < PORTION_TIME;
            portion =
                if has_room { MAX_PORTION.min(portion * 8) } else { reactions.len().div_ceil(2) };
        }
        Ok(())
    }

    /// The reactions to a prefix of `calls` that has at least one.
    fn react_while_small(
        &self,
        system: &System,
        calls: &[(Node, HandlerCall)],
    ) -> Vec<Result<Reaction, Stop>> {
        // Small reactions are not counted: a whole portion of them fits, and threads share no write.
        const SMALL: usize = PORTION_BYTES / MAX_PORTION;
        let bytes = AtomicUsize::new(0);
        let react = |(index, &(node, call)): (usize, &(Node, HandlerCall))| {
            if index > 0 && bytes.load(Relaxed) > PORTION_BYTES {
                return None;
            }
            let reaction = self.handlers[node].react(system, &self.messages, call);
            let size = reaction.iter().flatten().map(|outcome| outcome.effect.bytes()).sum();
            if size > SMALL {
                bytes.fetch_add(size, Relaxed);
            }
            Some(self.check_numbers(system, node, call, &reaction).map(|()| reaction))
        };
        let reactions: Vec<_> =
            calls.par_iter().enumerate().with_min_len(MIN_PARALLEL).map(react).collect();
        reactions.into_iter().map_while(|reaction| reaction).collect()
    }

    /// Whether a reaction is within what the policy on numbers allows.
    fn check_numbers(
        &self,
        system: &System,
        node: Node,
        call: HandlerCall,
        reaction: &Reaction,
    ) -> Result<(), Stop> {
        match &self.number_policy {
            &NumberPolicy::RealUpTo(gaps) => {
                let outgrows = |effect: &Effect| {
                    matches!(effect, Effect::Done { local, sent }
                    if system.renaming.has_outgrown(system, node, local, sent, gaps))
                };
                if reaction.iter().flatten().any(|outcome| outgrows(&outcome.effect)) {
                    return Err(Stop::Outgrown);
                }
            }
            NumberPolicy::Renamed { renaming, is_promised: true } => {
                let local = LocalState::from_bytes(self.handlers[node].locals().get(call.local));
                let step = call.step.map(|&message| self.messages.envelope(message));
                if !renaming.is_respected_by(system, node, &local, step, reaction) {
                    return Err(Stop::Promise(format!(
                        "a step of node {node} depends on more than their order and their small gaps"
                    )));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn record(
        &mut self,
        system: &System,
        node: Node,
        call: HandlerCall,
        reaction: &Reaction,
    ) -> Result<(), Stop> {
        let Self { handlers, messages, claims, grading, .. } = self;
        for result in handlers[node].record(system, claims, messages, call, reaction)? {
            if let (Some(proof), Some(target)) = (grading.as_mut(), result.target.get()) {
                let received = call.step.message().map(|&id| messages.kind(id));
                let sent = messages.sent(result.sends).map(|id| messages.kind(id));
                if proof.add_step(node, call.local, target, received, sent).is_none() {
                    *grading = None;
                }
            }
        }
        Ok(())
    }
}

fn fill_node(
    table: &mut CellTable,
    context: CellContext,
    reduction: &Reduction,
    images: Option<&Images>,
    misses: &[Miss],
    check_limits: impl Fn() -> Result<(), Stop>,
) -> Result<(), Stop> {
    let mut words = 0;
    for miss in misses {
        let (node, in_flight) = (miss.node, table.inbox(miss.cell).len());
        if table.largest_count().max(context.handlers.largest_count()) >= MAX_CELLS {
            return Err(Stop::Model(format!("node {node} has more than {MAX_CELLS} states")));
        }
        if in_flight > MAX_INBOX {
            return Err(Stop::Model(format!(
                "more than {MAX_INBOX} messages are on their way to node {node}"
            )));
        }
        let cells_before = table.cells.len();
        match miss.need {
            Need::Moves => table.add_moves(context, reduction, miss.cell),
            Need::Arrival(batch) => _ = table.add_arrival(context, miss.cell, batch),
            _ => images.expect("only renaming needs more").add_image(table, context, miss),
        }
        words += (1 + table.cells.len() - cells_before) * (16 + in_flight);
        if words > WORDS_BETWEEN_CHECKS {
            check_limits()?;
            words = 0;
        }
    }
    Ok(())
}
