//! Proves the partial-order reduction sound for one model, by checking confluence on its handlers.
//!
//! **The reduction.** A delivery is *silent* if it is deterministic, sends nothing, and changes
//! nothing that a property reads. In a state that has one, the search takes that step alone: it is
//! a singleton ample set. That is sound if the delivery is *confluent*: it commutes with whatever
//! could happen at its node while it is delayed. Steps of other nodes commute with it anyway, since
//! they only add to the node's inbox.
//!
//! **The check.** The reduced search never delays such a delivery, so the tables only hold the steps
//! that were offered *after* it. Each of those could also have come before it, unless it queues behind
//! it. So each is tried there, and both orders must end in the same local state with the same sends.
//! That gives a new local state in which the delivery is still delayed, and a new step that is known
//! to be offered. Those are tried in turn, until nothing is new.
//!
//! **Why that is enough.** By induction on the length of a run, every state of the full system is
//! some silent deliveries away from a state that the reduced search expanded in full. The properties
//! cannot tell the two apart. Silent deliveries empty the network, so no cycle is made of them alone,
//! and no other step is ignored for ever.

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
    // Drop only the kinds that failed in the earliest round. Later failures may be artefacts of
    // those, and are checked again after the restart.
    let earliest = refutations.iter().map(|refutation| refutation.round).min();
    let first = refutations.into_iter().filter(|refutation| Some(refutation.round) == earliest);
    Ok(first.flat_map(|refutation| refutation.kinds).collect())
}

#[derive(Serialize, Deserialize)]
struct Refutation {
    round: u32,
    kinds: BTreeSet<String>,
}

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
    /// What the next round must try.
    new_offered: Vec<HandlerCall>,
    new_delayed: Vec<DelayedDelivery>,
}

/// It goes in rounds, so that what fails first does not depend on the numbering.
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
        let delivery = step.message().and_then(|&message| check.silent_delivery(local, message));
        check.add_delayed(delivery.expect("an ample call is a silent delivery"));
    }
    for (call, _) in tables.handlers(node).calls() {
        check.add_offered(call);
    }
    let (max_offered, mut by_local) = (WORK_FACTOR * (check.offered.len() + 1000), TiVec::new());
    let mut round = 0;
    while !check.new_offered.is_empty() || !check.new_delayed.is_empty() {
        let failed = if check.offered.len() > max_offered {
            check.delayed.iter().map(|&(_, message)| message).collect()
        } else {
            check.run_round(&mut by_local, budget)?
        };
        if !failed.is_empty() {
            // The time limit makes a handler fail, which is no reason to refute anything.
            budget.check_time()?;
            let kinds = failed.into_iter().map(|id| check.messages.kind(id).to_owned()).collect();
            return Ok(Some(Refutation { round, kinds }));
        }
        round += 1;
    }
    Ok(None)
}

impl ConfluenceCheck<'_> {
    /// Tries each new step against the deliveries that lead to its local state, and then each new
    /// delivery against the steps. Gives the messages whose delivery did not commute.
    fn run_round(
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
            if self.check_commutes(delivery, step).is_none() {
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

    /// Checks that a step that is offered after a delivery does the same before it. It gives `None`
    /// if that is not so.
    fn check_commutes(&mut self, delivery: DelayedDelivery, step: Step<MessageId>) -> Option<()> {
        let delayed_envelope = self.messages.envelope(delivery.message);
        if step.message().is_some_and(|&other| {
            self.system.queues_behind(delayed_envelope, self.messages.envelope(other))
        }) {
            return Some(());
        }
        let early_call = HandlerCall { local: delivery.before, step };
        self.add_offered(early_call);
        let early = self.results(early_call)?.to_vec();
        // The delivery may enable a step, but may not disable one or change what it does.
        if early.is_empty() {
            return Some(());
        }
        let late = self.results(HandlerCall { local: delivery.after, step })?.to_vec();
        if early.len() != late.len() {
            return None;
        }
        for (early, late) in early.into_iter().zip(late) {
            // A step that is cut in one order must be cut in the other.
            let Some(local) = early.target.get() else {
                if early == late { continue } else { return None }
            };
            let later = self.silent_delivery(local, delivery.message)?;
            let both_orders_agree =
                HandlerResult { target: Target::new(later.after), ..early } == late;
            if !both_orders_agree || later.handler != delivery.handler {
                return None;
            }
            self.add_delayed(later);
        }
        Some(())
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

    fn silent_delivery(&mut self, before: LocalId, message: MessageId) -> Option<DelayedDelivery> {
        let call = HandlerCall { local: before, step: Step::Deliver(message) };
        self.results(call)?;
        let HandlerResult { target, handler, .. } =
            self.handlers.silent_result(&self.messages, call)?;
        Some(DelayedDelivery { before, message, after: target.get()?, handler })
    }

    /// The results of a call, which is made if it is new. It gives `None` if the call raises an
    /// error, since an error must not depend on a delay.
    fn results(&mut self, call: HandlerCall) -> Option<&[HandlerResult]> {
        if self.handlers.results(call).is_none() {
            let reaction = self.handlers.react(self.system, &self.messages, call);
            self.handlers
                .record(self.system, self.claims, &mut self.messages, call, &reaction)
                .ok()?;
        }
        let is_error =
            |result: &HandlerResult| matches!(result.target, Target::FAILED | Target::GUARD_FAILED);
        self.handlers.results(call).filter(|results| !results.iter().any(is_error))
    }
}
