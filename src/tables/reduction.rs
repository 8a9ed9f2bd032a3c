//! Partial-order reduction: which deliveries form a singleton ample set.
//!
//! This only states the assumption. `search/confluence.rs` proves it, or refutes some kinds.

use std::collections::BTreeSet;

use super::{HandlerCache, HandlerCall, MessageId, MessageTable, Tables};
use crate::protocol::Node;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reduction {
    #[default]
    Off,
    /// A state with a silent delivery takes that step alone, unless its kind has been refuted.
    On { refuted: BTreeSet<String> },
}

impl Reduction {
    pub fn exclude(&mut self, kinds: BTreeSet<String>) {
        if let Self::On { refuted } = self {
            refuted.extend(kinds);
        }
    }

    pub(super) fn is_ample(
        &self,
        handlers: &HandlerCache,
        messages: &MessageTable,
        call: HandlerCall,
    ) -> bool {
        let (Self::On { refuted }, Some(&message)) = (self, call.step.message()) else {
            return false;
        };
        handlers.silent_result(messages, call).is_some()
            && !refuted.contains(messages.kind(message))
    }
}

impl Tables {
    pub fn reduction(&self) -> &Reduction {
        &self.reduction
    }

    /// The deliveries that a node takes before all other steps.
    pub fn ample_calls(&self, node: Node) -> impl Iterator<Item = HandlerCall> {
        let handlers = &self.handlers[node];
        let calls = handlers.calls().map(|(call, _)| call);
        calls.filter(|&call| self.reduction.is_ample(handlers, &self.messages, call))
    }

    /// The kinds of message that are delivered first somewhere.
    pub fn reduced_kinds(&self) -> BTreeSet<String> {
        self.ample_kinds(|_| true)
    }

    /// Those of [`Self::reduced_kinds`] that a guard may refuse. A shorter deadlock may leave
    /// such a message in flight, and only a search of every state rules that out.
    pub fn refusable_reduced_kinds(&self) -> BTreeSet<String> {
        self.ample_kinds(|message| !self.messages.envelope(message).always_accepted)
    }

    fn ample_kinds(&self, wanted: impl Fn(MessageId) -> bool) -> BTreeSet<String> {
        if self.reduction == Reduction::Off {
            return BTreeSet::new();
        }
        let calls = (0..self.nodes()).flat_map(|node| self.ample_calls(node));
        let messages = calls.filter_map(|call| call.step.message().copied());
        let kinds: BTreeSet<&str> =
            messages.filter(|&id| wanted(id)).map(|id| self.messages.kind(id)).collect();
        kinds.into_iter().map(str::to_owned).collect()
    }
}
