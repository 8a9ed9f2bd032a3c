//! Proves, on the handler tables, that delivering some kinds of message at once loses nothing.
//!
//! A reduced search takes a delivery before all other steps if its kind is assumed to commute and
//! it is *silent*: it goes one way, sends nothing, and changes nothing that a property reads. That
//! is sound if the delivery commutes with whatever could happen at its node while it is delayed.
//!
//! The tables hold what was offered to the node after the delivery. Each such step could also have
//! come before it, unless it queues behind it. So each is tried there, which gives a local state
//! with the delivery still due and one more step known to be offered; and so on, until nothing is
//! new. By induction on a run's length, every state of the full system is then some silent
//! deliveries away from a state that the reduced search expanded in full. Silent deliveries empty
//! the network, so no cycle is made of them alone.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::{Budget, Space, Stop, Team};
use crate::{
    protocol::Node,
    system::{Effect, Envelope, Interner, Local, Map, Outcome, Set, Step},
};

/// The proof gives up on a node that it would take this many times the tables' handler runs for.
const PATIENCE: usize = 32;

/// The assumed kinds that could not be proven. The rest must be proven again without them.
pub fn refuted(space: &Space, budget: &Budget, team: &Team) -> Result<BTreeSet<String>, Stop> {
    let own =
        (0..space.system.nodes()).into_par_iter().filter(|node| node % team.size() == team.index());
    let own = own.map(|node| Proof::new(space, node).run(budget)).collect::<Result<Vec<_>, _>>();
    let failures: Vec<Failure> = team.agree(own)?.into_iter().flatten().flatten().collect();
    // What a wrong assumption leads to can make a right one look wrong, so only the first go.
    let first = failures.iter().map(|(wave, _)| *wave).min();
    Ok(failures
        .into_iter()
        .filter(|(wave, _)| Some(*wave) == first)
        .flat_map(|(_, kinds)| kinds)
        .collect())
}

/// The wave of a proof in which some kinds failed.
type Failure = (u32, BTreeSet<String>);

/// A step, and the local state that it is offered to.
type Offer = (Step<u32>, u32);

/// A silent delivery that may be due in a local state.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Due {
    before: u32,
    message: u32,
    after: u32,
    handler: Option<usize>,
}

/// One way that a step goes. A cut has no local state.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Branch {
    local: Option<u32>,
    sent: u32,
    handler: Option<usize>,
}

/// The proof for one node.
struct Proof<'a> {
    space: &'a Space,
    node: Node,
    locals: Interner<u8>,
    /// For each local state, the number of all that a property reads of it.
    shown: Map<u32, Option<u32>>,
    sights: Interner<u8>,
    mailings: Map<Vec<Envelope>, u32>,
    /// A span of `branches`, or none if the guard or some branch fails.
    reactions: Map<Offer, Option<(u32, u32)>>,
    branches: Vec<Branch>,
    offers: Set<Offer>,
    dues: Set<(u32, u32)>,
    /// By local state: the steps offered there, and the due deliveries that lead there.
    meetings: Vec<(Vec<Step<u32>>, Vec<Due>)>,
    /// What the next wave must try.
    new_offers: Vec<(u32, Step<u32>)>,
    new_dues: Vec<Due>,
}

impl<'a> Proof<'a> {
    fn new(space: &'a Space, node: Node) -> Self {
        Self {
            space,
            node,
            locals: space.tables.locals(node).clone(),
            shown: Map::default(),
            sights: Interner::default(),
            mailings: Map::from_iter([(Vec::new(), 0)]),
            reactions: Map::default(),
            branches: Vec::new(),
            offers: Set::default(),
            dues: Set::default(),
            meetings: Vec::new(),
            new_offers: Vec::new(),
            new_dues: Vec::new(),
        }
    }

    /// Goes in waves, so that what fails first does not depend on the numbering.
    fn run(mut self, budget: &Budget) -> Result<Option<Failure>, Stop> {
        let tables = &self.space.tables;
        let eager = tables
            .offers(self.node)
            .filter_map(|(local, step, eager)| Some((local, *step.message()?)).filter(|_| eager));
        for (local, message) in eager {
            let due = self.silent(local, message).expect("the tables found it silent");
            self.add_due(due);
        }
        if self.new_dues.is_empty() {
            return Ok(None);
        }
        tables.offers(self.node).for_each(|(local, step, _)| self.add_offer(local, step));
        let patience = PATIENCE * (self.offers.len() + 1000);
        for wave in 0.. {
            let (offers, dues) =
                (std::mem::take(&mut self.new_offers), std::mem::take(&mut self.new_dues));
            if offers.is_empty() && dues.is_empty() {
                break;
            }
            let mut failed = BTreeSet::new();
            if self.offers.len() > patience {
                failed.extend(self.dues.iter().map(|&(_, message)| message));
            } else {
                self.wave(offers, dues, &mut failed, budget)?;
            }
            if !failed.is_empty() {
                return Ok(Some((
                    wave,
                    failed.into_iter().map(|id| tables.kind(id).to_owned()).collect(),
                )));
            }
        }
        Ok(None)
    }

    /// Tries each new offer against the deliveries that it meets, and then each new delivery.
    fn wave(
        &mut self,
        offers: Vec<(u32, Step<u32>)>,
        dues: Vec<Due>,
        failed: &mut BTreeSet<u32>,
        budget: &Budget,
    ) -> Result<(), Stop> {
        self.meetings.resize_with(self.locals.len(), Default::default);
        let mut meetings = std::mem::take(&mut self.meetings);
        let mut tries = 0u32;
        let mut attempt = |proof: &mut Self, due: Due, step: Step<u32>| {
            let known = proof.reactions.len();
            if proof.commutes(due, step).is_none() {
                failed.insert(due.message);
            }
            tries = tries.wrapping_add(1);
            // One run of a handler may take long, and a look-up does not.
            if proof.reactions.len() > known || tries.is_multiple_of(64) {
                budget.check_tables(proof.reactions.len() * 64 + proof.locals.bytes())
            } else {
                Ok(())
            }
        };
        for (local, step) in offers {
            let (steps, dues) = &mut meetings[local as usize];
            steps.push(step);
            dues.iter().try_for_each(|&due| attempt(self, due, step))?;
        }
        for due in dues {
            let (steps, dues) = &mut meetings[due.after as usize];
            dues.push(due);
            steps.iter().try_for_each(|&step| attempt(self, due, step))?;
        }
        self.meetings = meetings;
        Ok(())
    }

    /// Checks that a step that is offered after a delivery does the same before it.
    fn commutes(&mut self, due: Due, step: Step<u32>) -> Option<()> {
        let Space { system, tables, .. } = self.space;
        if step.message().is_some_and(|&other| {
            system.queues_behind(tables.envelope(due.message), tables.envelope(other))
        }) {
            return Some(());
        }
        self.add_offer(due.before, step);
        let early = self.react(due.before, step)?;
        // The delivery may enable a step, but may not disable one or change what it does.
        if early.is_empty() {
            return Some(());
        }
        let late = self.react(due.after, step).filter(|late| late.len() == early.len())?;
        for (early, late) in early.zip(late) {
            let (early, late) = (self.branches[early], self.branches[late]);
            let delayed = match early.local {
                Some(local) => Some(
                    self.silent(local, due.message).filter(|later| later.handler == due.handler)?,
                ),
                None => None,
            };
            (Branch { local: delayed.map(|delayed| delayed.after), ..early } == late)
                .then_some(())?;
            delayed.into_iter().for_each(|delayed| self.add_due(delayed));
        }
        Some(())
    }

    fn add_offer(&mut self, local: u32, step: Step<u32>) {
        if self.offers.insert((step, local)) {
            self.new_offers.push((local, step));
        }
    }

    fn add_due(&mut self, due: Due) {
        if self.dues.insert((due.before, due.message)) {
            self.new_dues.push(due);
            self.add_offer(due.before, Step::Deliver(due.message));
        }
    }

    fn silent(&mut self, before: u32, message: u32) -> Option<Due> {
        let span = self.react(before, Step::Deliver(message))?;
        let [Branch { local: Some(after), sent: 0, handler }] = self.branches[span] else {
            return None;
        };
        (self.shown(before)? == self.shown(after)?).then_some(Due {
            before,
            message,
            after,
            handler,
        })
    }

    fn shown(&mut self, local: u32) -> Option<u32> {
        let Self { space, locals, sights, shown, .. } = self;
        *shown.entry(local).or_insert_with(|| {
            let local = Local::from_bytes(locals.get(local));
            let variables = space.tables.blank(&space.system, &local).ok()?;
            Some(sights.intern(&Local { variables, ..local }.to_bytes()))
        })
    }

    fn react(&mut self, local: u32, step: Step<u32>) -> Option<std::ops::Range<usize>> {
        let span = self.reactions.get(&(step, local)).copied().unwrap_or_else(|| {
            let Space { system, tables, .. } = self.space;
            let state = Local::from_bytes(self.locals.get(local));
            let reaction = system.react(self.node, &state, step.map(|&id| tables.envelope(id)));
            let span = reaction.ok().and_then(|outcomes| self.number(outcomes));
            self.reactions.insert((step, local), span);
            span
        });
        span.map(|(start, end)| start as usize..end as usize)
    }

    fn number(&mut self, outcomes: Vec<Outcome>) -> Option<(u32, u32)> {
        let start = self.branches.len() as u32;
        for Outcome { handler, effect } in outcomes {
            let (local, sent) = match effect {
                Effect::Failed(_) => return None,
                Effect::Cut => (None, 0),
                Effect::Done { local, sent } => {
                    let next = self.mailings.len() as u32;
                    (
                        Some(self.locals.intern(&local.to_bytes())),
                        *self.mailings.entry(sent).or_insert(next),
                    )
                }
            };
            self.branches.push(Branch { local, sent, handler });
        }
        Some((start, self.branches.len() as u32))
    }
}
