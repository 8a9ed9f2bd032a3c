//! Memoises one node's guards and handlers, which are pure functions of a local state and a step.

use typed_index_collections::TiVec;

use super::{
    Claims, Interner, LocalId, LocalProjectionId, MessageId, MessageTable, Sends, Span, Target,
};
use crate::{
    protocol::{ModelError, Node, Phase},
    system::{Effect, LocalState, Map, Pause, Reaction, Step, System},
};

/// A step that is offered to a local state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HandlerCall {
    pub local: LocalId,
    pub step: Step<MessageId>,
}

impl HandlerCall {
    /// No handler sees a message's age, so all ages share one call.
    pub fn new(messages: &MessageTable, local: LocalId, step: Step<MessageId>) -> Self {
        Self { local, step: step.map(|&message| messages.as_sent(message)) }
    }
}

/// One way that a call can go. A call whose guard is false has none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HandlerResult {
    pub target: Target<LocalId>,
    pub sends: Sends,
    /// The handler that ran, by its index in the outline.
    pub handler: Option<u32>,
    pub starts_timers: bool,
    pub drifts: bool,
}

/// What the properties can tell of a local state. A step that keeps it is invisible.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VisiblePart {
    pub phase: Phase,
    pub requests: u32,
    pub pause: Option<Pause>,
    pub projection: LocalProjectionId,
}

#[derive(Clone)]
pub struct HandlerCache {
    node: Node,
    locals: Interner<LocalId, u8>,
    visible_parts: TiVec<LocalId, VisiblePart>,
    pub(super) projections: Interner<LocalProjectionId, u8>,
    /// For each call that has been made, its span of `results`.
    calls: Map<HandlerCall, Span>,
    results: Vec<HandlerResult>,
}

impl HandlerCache {
    pub(super) fn new(node: Node) -> Self {
        Self {
            node,
            locals: Interner::default(),
            visible_parts: TiVec::new(),
            projections: Interner::default(),
            calls: Map::default(),
            results: Vec::new(),
        }
    }

    /// The local states as bytes, in the order in which they were found.
    pub fn locals(&self) -> &Interner<LocalId, u8> {
        &self.locals
    }

    pub fn visible_part(&self, local: LocalId) -> VisiblePart {
        self.visible_parts[local]
    }

    pub fn call_count(&self) -> usize {
        self.calls.len()
    }

    /// Every call that has been made, with its results, in no particular order.
    pub fn calls(&self) -> impl Iterator<Item = (HandlerCall, &[HandlerResult])> {
        self.calls.iter().map(|(&call, span)| (call, &self.results[span.range()]))
    }

    /// The results of a call, if it has been made.
    pub fn results(&self, call: HandlerCall) -> Option<&[HandlerResult]> {
        self.calls.get(&call).map(|span| &self.results[span.range()])
    }

    /// The one result of a call that has been made, if the call is a *silent* delivery: it is
    /// deterministic, sends nothing, and changes no phase and nothing that a claim reads.
    pub fn silent_result(
        &self,
        messages: &MessageTable,
        call: HandlerCall,
    ) -> Option<HandlerResult> {
        let (Step::Deliver(message), &[result]) = (call.step, self.results(call)?) else {
            return None;
        };
        let is_invisible = !messages.is_visible(message)
            && self.visible_part(result.target.get()?) == self.visible_part(call.local);
        (is_invisible && result.sends == Sends::NOTHING).then_some(result)
    }

    /// Runs the guard and the handler. It changes nothing, so many can run at once.
    pub fn react(&self, system: &System, messages: &MessageTable, call: HandlerCall) -> Reaction {
        let local = LocalState::from_bytes(self.locals.get(call.local));
        system.react(self.node, &local, call.step.map(|&message| messages.envelope(message)))
    }

    /// Remembers the reaction to a call. It fails if the model has passed one of the checker's limits.
    pub fn record(
        &mut self,
        system: &System,
        claims: &Claims,
        messages: &mut MessageTable,
        call: HandlerCall,
        reaction: &Reaction,
    ) -> Result<&[HandlerResult], ModelError> {
        let start = self.results.len();
        match reaction {
            Err(error) if error.past_limit => return Err(error.clone()),
            Err(_) => {
                let target = Target::GUARD_FAILED;
                self.results.push(HandlerResult {
                    target,
                    sends: Sends::NOTHING,
                    handler: None,
                    starts_timers: false,
                    drifts: false,
                });
            }
            Ok(outcomes) => {
                for outcome in outcomes {
                    let (target, sends) = match &outcome.effect {
                        Effect::Cut => (Target::CUT, Sends::NOTHING),
                        Effect::Failed(_) => (Target::FAILED, Sends::NOTHING),
                        Effect::Done { local, sent } => (
                            Target::new(self.intern_local(system, claims, &local.to_bytes())?),
                            messages.intern_sends(system, claims, self.node, sent),
                        ),
                    };
                    let handler = outcome.handler.map(|index| index as u32);
                    self.results.push(HandlerResult {
                        target,
                        sends,
                        handler,
                        starts_timers: !outcome.started.is_empty(),
                        drifts: outcome.drifts(),
                    });
                }
            }
        }
        self.calls.insert(call, Span::new(start..self.results.len()));
        Ok(&self.results[start..])
    }

    pub(super) fn intern_local(
        &mut self,
        system: &System,
        claims: &Claims,
        bytes: &[u8],
    ) -> Result<LocalId, ModelError> {
        if let Some(known) = self.locals.find(bytes) {
            return Ok(known);
        }
        let projection = if claims.is_empty() {
            LocalProjectionId::default()
        } else {
            self.projections.intern(&claims.project(system, &LocalState::from_bytes(bytes))?)
        };
        let LocalState { phase, requests, pause, .. } = LocalState::header(bytes);
        self.visible_parts.push(VisiblePart { phase, requests, pause, projection });
        Ok(self.locals.intern(bytes))
    }

    /// The largest of the counts that must stay below the tables' limit.
    pub(super) fn largest_count(&self) -> usize {
        self.locals.len().max(self.results.len() / 8)
    }

    pub fn bytes(&self) -> usize {
        self.locals.bytes()
            + self.projections.bytes()
            + self.calls.capacity() * (size_of::<(HandlerCall, Span)>() + 1)
            + size_of_val(&self.visible_parts.raw[..])
            + size_of_val(&self.results[..])
    }
}
