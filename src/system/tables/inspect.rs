//! Questions about the tables that are off the hot path.

use std::{cmp::Ordering, collections::BTreeSet};

use super::{
    Eager, Move, Tables,
    node::{Answer, Span},
};
use crate::{
    protocol::Node,
    system::{Choice, Envelope, Faults, Interner, Local, Step, World},
};

/// A step that took a node from one local state to another.
pub struct LocalStep {
    pub from: u32,
    pub step: Step<u32>,
    pub to: u32,
    answer: Answer,
}

impl Tables {
    pub fn envelope(&self, message: u32) -> &Envelope {
        self.mail.envelope(message)
    }

    pub fn kind(&self, message: u32) -> &str {
        &self.mail.messages[message as usize].kind
    }

    /// A node's local states as bytes, in the order in which they were found.
    pub fn locals(&self, node: Node) -> &Interner<u8> {
        &self.nodes[node].locals
    }

    pub fn cells(&self, node: Node) -> u32 {
        self.nodes[node].rows.len() as u32
    }

    pub fn local(&self, node: Node, cell: u32) -> u32 {
        self.row(node, cell).local
    }

    pub fn inbox(&self, node: Node, cell: u32) -> &[u32] {
        self.nodes[node].cell(cell).1
    }

    pub fn cell_moves(&self, node: Node, cell: u32) -> &[Move] {
        self.nodes[node].moves(self.row(node, cell))
    }

    /// Orders states by what they hold, so that no choice depends on the numbering. States in which
    /// the last nodes have done least come first.
    pub fn compare(&self, a: &[u32], b: &[u32]) -> Ordering {
        let Some(field) = (0..a.len()).rev().find(|&field| a[field] != b[field]) else {
            return Ordering::Equal;
        };
        let Some(table) = self.nodes.get(field) else {
            return a[field].cmp(&b[field]);
        };
        let [(a, a_inbox), (b, b_inbox)] = [a, b].map(|state| table.cell(state[field]));
        let read = |&id: &u32| self.envelope(id);
        let locals = table.locals.get(a).cmp(table.locals.get(b));
        locals.then_with(|| a_inbox.iter().map(read).cmp(b_inbox.iter().map(read)))
    }

    pub fn world(&self, state: &[u32]) -> World {
        let nodes = self.nodes.iter().zip(state).map(|(table, &cell)| {
            let (local, inbox) = table.cell(cell);
            let inbox = inbox.iter().map(|&id| self.envelope(id).clone()).collect();
            (Local::from_bytes(table.locals.get(local)), inbox)
        });
        let (locals, inboxes) = nodes.unzip();
        World { locals, inboxes, faults: Faults(state[self.fault_field()]) }
    }

    /// Names a move by value.
    pub fn choice(&self, state: &[u32], node: Node, one: &Move) -> Choice {
        self.choice_at(node, state[node], one)
    }

    pub fn choice_at(&self, node: Node, cell: u32, one: &Move) -> Choice {
        let step = one.step.map(|&id| self.envelope(id).clone());
        Choice { node, step, branch: self.branch(node, cell, one) }
    }

    fn branch(&self, node: Node, cell: u32, one: &Move) -> usize {
        let mut branches = self.cell_moves(node, cell).iter().filter(|m| m.step == one.step);
        branches.position(|branch| branch == one).expect("the move is one of this state's")
    }

    /// How many messages a move sends.
    pub fn sent_by(&self, state: &[u32], node: Node, one: &Move) -> u32 {
        let table = &self.nodes[node];
        let span = table.reactions[&(one.step, table.cell(state[node]).0)];
        self.sent(table.answers(span)[self.branch(node, state[node], one)]).count() as u32
    }

    pub fn sent_in(&self, step: &LocalStep) -> impl Iterator<Item = u32> {
        self.sent(step.answer)
    }

    pub(super) fn sent(&self, answer: Answer) -> impl Iterator<Item = u32> {
        let parcels = self.mail.mailings.get(answer.mailing).iter().map(|&(_, parcel)| parcel);
        parcels.chain([answer.own]).flat_map(|parcel| self.mail.parcels.get(parcel)).copied()
    }

    /// How many times a guard, and then perhaps a handler, has been run.
    pub fn reactions(&self) -> usize {
        self.nodes.iter().map(|table| table.reactions.len()).sum()
    }

    /// Each local state of a node with each step that it was offered, and whether that is eager.
    pub fn offers(&self, node: Node) -> impl Iterator<Item = (u32, Step<u32>, bool)> {
        let table = &self.nodes[node];
        table.reactions.iter().map(|(&(step, local), &span)| {
            (local, step, table.is_eager(&self.mail, &self.eager, local, step, span))
        })
    }

    /// The kinds of message that some local state takes before all other steps.
    pub fn eager_kinds(&self) -> BTreeSet<String> {
        let offers = (0..self.nodes())
            .filter(|_| self.eager != Eager::Never)
            .flat_map(|node| self.offers(node));
        let eager = offers.filter_map(|(_, step, eager)| step.message().copied().filter(|_| eager));
        let kinds: BTreeSet<&str> = eager.map(|message| self.kind(message)).collect();
        kinds.into_iter().map(str::to_owned).collect()
    }

    pub fn local_steps(&self, node: Node) -> impl Iterator<Item = LocalStep> {
        let table = &self.nodes[node];
        table.reactions.iter().flat_map(move |(&(step, from), &span)| {
            table.answers(span).iter().filter_map(move |answer| {
                Some(LocalStep { from, step, to: answer.local.get()?, answer: *answer })
            })
        })
    }

    pub fn has_requested(&self, node: Node) -> bool {
        let table = &self.nodes[node];
        let completes = |span: Span| table.answers(span).iter().any(|a| a.local.get().is_some());
        table.reactions.iter().any(|(&(step, _), &span)| step == Step::Request && completes(span))
    }

    pub fn has_run(&self, handler: usize) -> bool {
        let mut answers = self.nodes.iter().flat_map(|table| &table.answers);
        answers.any(|answer| answer.handler == Some(handler as u32))
    }
}
