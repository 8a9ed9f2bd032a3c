//! Numbers for messages, and for the groups in which a step sends them. All nodes share these.

use itertools::Itertools;
use typed_index_collections::TiVec;

use super::{BatchId, Claims, Interner, MessageId, SendSetId};
use crate::{
    protocol::Node,
    system::{Envelope, Map, System, inbox},
};

#[derive(Clone)]
pub struct MessageTable {
    /// All ages of a message have consecutive ids, from age 0 up.
    messages: TiVec<MessageId, Message>,
    ids: Map<Envelope, MessageId>,
    /// Under endless loss, the first message with each identity.
    identities: Map<Envelope, MessageId>,
    pub(super) batches: Interner<BatchId, MessageId>,
    pub(super) send_sets: Interner<SendSetId, Send>,
    body_bytes: usize,
}

#[derive(Clone)]
struct Message {
    envelope: Envelope,
    kind: String,
    identity: MessageId,
    /// Whether a claim reads it while it is in flight.
    visible: bool,
}

/// What a step sends to one other node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Send {
    pub receiver: u32,
    pub batch: BatchId,
}

/// All that a step sends. What a node sends to itself is kept apart, as it stays in the same cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sends {
    pub to_self: BatchId,
    pub to_others: SendSetId,
}

impl Sends {
    pub const NOTHING: Self = Self { to_self: BatchId::EMPTY, to_others: SendSetId::EMPTY };
}

impl MessageTable {
    pub(super) fn new() -> Self {
        let (mut batches, mut send_sets) = (Interner::default(), Interner::default());
        batches.intern(&[]);
        send_sets.intern(&[]);
        Self {
            messages: TiVec::new(),
            ids: Map::default(),
            identities: Map::default(),
            batches,
            send_sets,
            body_bytes: 0,
        }
    }

    #[inline]
    pub fn envelope(&self, message: MessageId) -> &Envelope {
        &self.messages[message].envelope
    }

    /// Every message, in the order of their ids.
    pub fn envelopes(&self) -> impl ExactSizeIterator<Item = &Envelope> {
        self.messages.iter().map(|message| &message.envelope)
    }

    pub(super) fn envelopes_from(&self, first: MessageId) -> impl Iterator<Item = &Envelope> {
        self.messages[first..].iter().map(|message| &message.envelope)
    }

    /// The same message at age 0.
    #[inline]
    pub fn as_sent(&self, message: MessageId) -> MessageId {
        MessageId(message.0 - self.envelope(message).age)
    }

    pub(super) fn after_tick(&self, system: &System, message: MessageId) -> MessageId {
        MessageId(self.as_sent(message).0 + system.age_after_tick(self.envelope(message).age))
    }

    pub fn kind(&self, message: MessageId) -> &str {
        &self.messages[message].kind
    }

    /// Under endless loss, one message that stands for all that differ only in timestamps and age.
    pub fn identity(&self, message: MessageId) -> MessageId {
        self.messages[message].identity
    }

    pub(super) fn is_visible(&self, message: MessageId) -> bool {
        self.messages[message].visible
    }

    /// The messages among `sends`.
    pub fn sent(&self, sends: Sends) -> impl Iterator<Item = MessageId> {
        let batches = self.send_sets.get(sends.to_others).iter().map(|send| send.batch);
        batches.chain([sends.to_self]).flat_map(|batch| self.batches.get(batch)).copied()
    }

    pub(super) fn intern(
        &mut self,
        system: &System,
        claims: &Claims,
        envelope: &Envelope,
    ) -> MessageId {
        if let Some(&known) = self.ids.get(envelope) {
            return known;
        }
        let first = self.messages.next_key();
        let identity = if system.loses_for_ever() {
            *self.identities.entry(system.identity(envelope)).or_insert(first)
        } else {
            first
        };
        let (kind, visible) = (system.describe(envelope).0, claims.read_message(system, envelope));
        for age in 0..=system.timing.delay.unwrap_or(0) {
            let envelope = Envelope { age, ..envelope.clone() };
            self.body_bytes += envelope.body.as_ref().map_or(0, Vec::len);
            self.ids.insert(envelope.clone(), self.messages.next_key());
            self.messages.push(Message { envelope, kind: kind.clone(), identity, visible });
        }
        MessageId(first.0 + envelope.age)
    }

    pub(super) fn intern_sends(
        &mut self,
        system: &System,
        claims: &Claims,
        sender: Node,
        sent: &[Envelope],
    ) -> Sends {
        let (mut to_self, mut to_others) = (BatchId::EMPTY, Vec::new());
        let by_receiver = sent.iter().sorted_by_key(|envelope| envelope.to);
        for (receiver, envelopes) in &by_receiver.chunk_by(|envelope| envelope.to) {
            let messages =
                envelopes.map(|envelope| self.intern(system, claims, envelope)).collect_vec();
            let batch = self.batches.intern(&messages);
            if receiver == sender {
                to_self = batch;
            } else {
                to_others.push(Send { receiver: receiver as u32, batch });
            }
        }
        Sends { to_self, to_others: self.send_sets.intern(&to_others) }
    }

    /// Adds a batch to an inbox, each message at its canonical place unless its link is full.
    pub(super) fn post(&self, system: &System, inbox: &mut Vec<MessageId>, batch: BatchId) {
        for &new in self.batches.get(batch) {
            let copies =
                || inbox.iter().filter(|&&old| self.identity(old) == self.identity(new)).count();
            if system.is_full(self.envelope(new), copies) {
                continue;
            }
            let goes_before = |&old: &MessageId| {
                inbox::goes_before(system.network, self.envelope(old), self.envelope(new))
            };
            inbox.insert(inbox.partition_point(goes_before), new);
        }
    }

    pub fn bytes(&self) -> usize {
        // Each envelope is held twice: in the list, and as a key.
        let messages = self.messages.len() * 256 + 2 * self.body_bytes;
        messages + self.batches.bytes() + self.send_sets.bytes()
    }
}
