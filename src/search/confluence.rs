//! Proves the partial-order reduction sound for one model, by checking confluence on its handlers.
//!
//! **The reduction.** A delivery is *silent* if it is deterministic, sends nothing, and changes no
//! phase and nothing that a claim reads. In a state that has one, the search takes that step alone:
//! it is a singleton ample set. That is sound if the delivery is *confluent*: it commutes with whatever
//! could happen at its node while it is delayed. Steps of other nodes commute with it anyway, since
//! they only add to the node's inbox.
//!
//! **The check.** The reduced search never delays such a delivery, so the tables lack the local states
//! and arrivals that only a delay leads to. A step that is offered after the delivery could also have
//! come before it, unless it queues behind it. So it is tried there, and both orders must end in the
//! same local state with the same sends. That gives a new local state in which the delivery is still
//! delayed, and a new step that is known to be offered. Those are tried in turn, until nothing is new.
//!
//! **Why that is enough.** Every reachable state s leads by silent deliveries to a state r that the
//! reduced search expanded in full. By induction: take a step t from s. Either t is one of those
//! deliveries, or t is offered in r too, and the check has commuted it past each of them. Then the
//! state after t leads by silent deliveries to a successor of r. Each such delivery removes a message
//! and sends none, so they run out, and no other step is ignored for ever.
//!
//! Phases and claims agree in s and r. A quiet state or a deadlock has no delivery pending, so there
//! s is r, and is itself in the reduced graph.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use typed_index_collections::TiVec;

use super::{Exchange, Resources, StateSpace};
use crate::{
    limits::{Budget, Stop},
    protocol::Node,
    system::{Set, Step, System},
    tables::{
        Claims, HandlerCache, HandlerCall, HandlerResult, LocalId, MessageId, MessageTable, Target,
    },
};

/// Give up on a node once the check needs this many times more calls than the search made.
const WORK_FACTOR: usize = 32;

/// The kinds of message whose deliveries were taken first and could not be proven confluent. The
/// other kinds must be proven again without them.
pub fn refuted_kinds(
    space: &StateSpace,
    Resources { budget, communicator }: Resources,
) -> Result<BTreeSet<String>, Stop> {
    let own_nodes =
        (0..space.system.nodes()).into_par_iter().filter(|&node| communicator.owns(node));
    let own = own_nodes.map(|node| check_node(space, node, budget)).collect::<Result<Vec<_>, _>>();
    let all = communicator.try_all_gather(Exchange::Confluence, own)?;
    let refutations: Vec<Refutation> = all.into_iter().flatten().flatten().collect();
    // Drop only the kinds that failed in the earliest iteration. Later failures may be artefacts of
    // those, and are checked again after the restart.
    let earliest = refutations.iter().map(|refutation| refutation.iteration).min();
    let first = refutations.into_iter().filter(|refutation| Some(refutation.iteration) == earliest);
    Ok(first.flat_map(|refutation| refutation.kinds).collect())
}

#[derive(Serialize, Deserialize)]
struct Refutation {
    iteration: u32,
    kinds: BTreeSet<String>,
}

/// A delivery is not confluent.
struct Refuted;

/// A silent delivery that may be pending in the local state `before`.
#[derive(Clone, Copy)]
struct DelayedDelivery {
    before: LocalId,
    message: MessageId,
    after: LocalId,
    handler: Option<u32>,
}

/// What is known of one local state. Each step has been tried against each delivery.
#[derive(Default)]
struct AtLocal {
    offered: Vec<Step<MessageId>>,
    /// The delayed deliveries that lead to it.
    reached_by: Vec<DelayedDelivery>,
}

struct ConfluenceCheck<'a> {
    system: &'a System,
    claims: &'a Claims,
    /// Copies of the search's own, to which the check adds the calls that only a delay leads to.
    handlers: HandlerCache,
    messages: MessageTable,
    offered: Set<HandlerCall>,
    delayed: Set<(LocalId, MessageId)>,
    /// What the next iteration must try.
    new_offered: Vec<HandlerCall>,
    new_delayed: Vec<DelayedDelivery>,
}

/// It goes in iterations, so that what fails first does not depend on the numbering.
fn check_node(space: &StateSpace, node: Node, budget: &Budget) -> Result<Option<Refutation>, Stop> {
    let tables = &space.tables;
    if tables.ample_calls(node).next().is_none() {
        return Ok(None);
    }
    budget.check(2 * tables.handlers(node).bytes() + tables.messages().bytes())?;
    let mut check = ConfluenceCheck {
        system: &space.system,
        claims: tables.claims(),
        handlers: tables.handlers(node).clone(),
        messages: tables.messages().clone(),
        offered: Set::default(),
        delayed: Set::default(),
        new_offered: Vec::new(),
        new_delayed: Vec::new(),
    };
    for HandlerCall { local, step } in tables.ample_calls(node) {
        let delivery =
            step.message().and_then(|&message| check.silent_delivery(local, message).ok());
        check.add_delayed(delivery.expect("an ample call is a silent delivery"));
    }
    for (call, _) in tables.handlers(node).calls() {
        check.add_offered(call);
    }
    let max_offered = WORK_FACTOR * (check.offered.len() + 1000);
    let mut by_local = TiVec::new();
    let mut iteration = 0;
    while !check.new_offered.is_empty() || !check.new_delayed.is_empty() {
        let failed = if check.offered.len() > max_offered {
            check.delayed.iter().map(|&(_, message)| message).collect()
        } else {
            check.iterate(&mut by_local, budget)?
        };
        if !failed.is_empty() {
            // The time limit makes a handler fail, which is no reason to refute anything.
            budget.check_time()?;
            let kinds = failed.into_iter().map(|id| check.messages.kind(id).to_owned()).collect();
            return Ok(Some(Refutation { iteration, kinds }));
        }
        iteration += 1;
    }
    Ok(None)
}

impl ConfluenceCheck<'_> {
    /// Tries each new step against the deliveries that lead to its local state, and then each new
    /// delivery against the steps. Gives the messages whose delivery did not commute.
    fn iterate(
        &mut self,
        by_local: &mut TiVec<LocalId, AtLocal>,
        budget: &Budget,
    ) -> Result<BTreeSet<MessageId>, Stop> {
        let new_offered = std::mem::take(&mut self.new_offered);
        let new_delayed = std::mem::take(&mut self.new_delayed);
        by_local.resize_with(self.handlers.locals().len(), AtLocal::default);
        let (mut failed, mut tries) = (BTreeSet::new(), 0u32);
        let mut try_pair = |delivery: DelayedDelivery, step: Step<MessageId>| {
            let calls_before = self.handlers.call_count();
            if self.check_commutes(delivery, step).is_err() {
                failed.insert(delivery.message);
            }
            tries = tries.wrapping_add(1);
            // One run of a handler may take long, and a look-up does not.
            if self.handlers.call_count() > calls_before || tries.is_multiple_of(64) {
                budget.check_tables(2 * self.handlers.bytes())?;
            }
            Ok::<(), Stop>(())
        };
        for HandlerCall { local, step } in new_offered {
            by_local[local].offered.push(step);
            for &delivery in &by_local[local].reached_by {
                try_pair(delivery, step)?;
            }
        }
        for delivery in new_delayed {
            by_local[delivery.after].reached_by.push(delivery);
            for &step in &by_local[delivery.after].offered {
                try_pair(delivery, step)?;
            }
        }
        Ok(failed)
    }

    /// Checks that a step that is offered after a delivery does the same before it.
    fn check_commutes(
        &mut self,
        delivery: DelayedDelivery,
        step: Step<MessageId>,
    ) -> Result<(), Refuted> {
        let delayed_envelope = self.messages.envelope(delivery.message);
        if step.message().is_some_and(|&other| {
            self.system.queues_behind(delayed_envelope, self.messages.envelope(other))
        }) {
            return Ok(());
        }
        let early_call = HandlerCall { local: delivery.before, step };
        self.add_offered(early_call);
        let early = self.results(early_call)?.to_vec();
        // The delivery may enable a step, but may not disable one or change what it does.
        if early.is_empty() {
            return Ok(());
        }
        let late = self.results(HandlerCall { local: delivery.after, step })?.to_vec();
        if early.len() != late.len() {
            return Err(Refuted);
        }
        for (early, late) in early.into_iter().zip(late) {
            // A step that is cut in one order must be cut in the other.
            let Some(local) = early.target.get() else {
                if early == late { continue } else { return Err(Refuted) }
            };
            let later = self.silent_delivery(local, delivery.message)?;
            let both_orders_agree =
                HandlerResult { target: Target::new(later.after), ..early } == late;
            // The same handler must run, or the list of those that never ran would be wrong.
            if !both_orders_agree || later.handler != delivery.handler {
                return Err(Refuted);
            }
            self.add_delayed(later);
        }
        Ok(())
    }

    fn add_offered(&mut self, call: HandlerCall) {
        if self.offered.insert(call) {
            self.new_offered.push(call);
        }
    }

    fn add_delayed(&mut self, delivery: DelayedDelivery) {
        if self.delayed.insert((delivery.before, delivery.message)) {
            self.new_delayed.push(delivery);
            self.add_offered(HandlerCall {
                local: delivery.before,
                step: Step::Deliver(delivery.message),
            });
        }
    }

    fn silent_delivery(
        &mut self,
        before: LocalId,
        message: MessageId,
    ) -> Result<DelayedDelivery, Refuted> {
        let call = HandlerCall { local: before, step: Step::Deliver(message) };
        self.results(call)?;
        let HandlerResult { target, handler, .. } =
            self.handlers.silent_result(&self.messages, call).ok_or(Refuted)?;
        Ok(DelayedDelivery { before, message, after: target.get().ok_or(Refuted)?, handler })
    }

    /// The results of a call, which is made if it is new. A call that raises an error refutes the
    /// delivery, since an error must not depend on a delay.
    fn results(&mut self, call: HandlerCall) -> Result<&[HandlerResult], Refuted> {
        if self.handlers.results(call).is_none() {
            let reaction = self.handlers.react(self.system, &self.messages, call);
            self.handlers
                .record(self.system, self.claims, &mut self.messages, call, &reaction)
                .map_err(|_| Refuted)?;
        }
        let is_error =
            |result: &HandlerResult| matches!(result.target, Target::FAILED | Target::GUARD_FAILED);
        self.handlers.results(call).filter(|results| !results.iter().any(is_error)).ok_or(Refuted)
    }
}
