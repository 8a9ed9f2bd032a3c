//! Invariants that are Rust closures, added to any protocol's own claims.

use std::sync::Arc;

use crate::{
    protocol::{
        Claim, ClaimKind, Context, Data, Delivery, Event, Fields, ModelError, Node, Outline, Phase,
        Rename, View, VisitTimer,
    },
    system::{ErasedProtocol, LocalState, Reaction, decode},
};

type Test = dyn Fn(&dyn ErasedProtocol, &View<&[u8], &[u8]>) -> bool + Send + Sync;

#[derive(Clone)]
pub struct Invariant {
    name: String,
    holds: Arc<Test>,
}

/// Turns stored states and messages into what a closure is shown.
pub struct Decoder<S, M> {
    state: fn(&dyn ErasedProtocol, &[u8]) -> S,
    message: fn(&dyn ErasedProtocol, &[u8]) -> M,
}

impl Decoder<Fields, (String, Fields)> {
    pub fn by_name() -> Self {
        Self {
            state: |protocol, bytes| protocol.variables(bytes),
            message: |protocol, bytes| protocol.message(bytes),
        }
    }
}

impl<S: Data, M: Data> Decoder<S, M> {
    pub fn typed() -> Self {
        Self { state: |_, bytes| decode(bytes), message: |_, bytes| decode(bytes) }
    }
}

impl<S: 'static, M: 'static> Decoder<S, M> {
    pub fn invariant(
        &self,
        name: &str,
        holds: impl Fn(&View<S, M>) -> bool + Send + Sync + 'static,
    ) -> Invariant {
        let Self { state, message } = *self;
        let holds = move |protocol: &dyn ErasedProtocol, view: &View<&[u8], &[u8]>| {
            holds(&view.map(|bytes| state(protocol, bytes), |bytes| message(protocol, bytes)))
        };
        Invariant { name: name.to_owned(), holds: Arc::new(holds) }
    }
}

/// A protocol whose first claims are closures, which read everything.
pub struct WithInvariants {
    pub inner: Arc<dyn ErasedProtocol>,
    pub invariants: Vec<Invariant>,
}

impl WithInvariants {
    fn inner_claim(&self, claim: usize) -> Option<usize> {
        claim.checked_sub(self.invariants.len())
    }
}

impl ErasedProtocol for WithInvariants {
    fn outline(&self) -> Outline {
        let mut outline = self.inner.outline();
        let claims = self
            .invariants
            .iter()
            .map(|invariant| Claim { name: invariant.name.clone(), kind: ClaimKind::Invariant });
        outline.claims.splice(..0, claims);
        outline
    }

    fn project(&self, claim: usize, local: &LocalState) -> Result<(Phase, Vec<u8>), ModelError> {
        match self.inner_claim(claim) {
            Some(claim) => self.inner.project(claim, local),
            None => Ok((local.phase, local.variables.clone())),
        }
    }

    fn delivery(&self, body: &[u8]) -> Delivery {
        self.inner.delivery(body)
    }

    fn reads(&self, claim: usize, body: &[u8]) -> bool {
        self.inner_claim(claim).is_none_or(|claim| self.inner.reads(claim, body))
    }

    fn evaluate(&self, claim: usize, view: &View<&[u8], &[u8]>) -> Result<bool, ModelError> {
        match self.inner_claim(claim) {
            Some(claim) => self.inner.evaluate(claim, view),
            None => Ok((self.invariants[claim].holds)(&*self.inner, view)),
        }
    }

    fn initial_variables(&self, at: &Context) -> Result<Vec<u8>, ModelError> {
        self.inner.initial_variables(at)
    }

    fn react(&self, at: &Context, event: Event<&[u8]>, after: &LocalState) -> Reaction {
        self.inner.react(at, event, after)
    }

    fn edit_timers(&self, bytes: &[u8], visit: VisitTimer) -> Vec<u8> {
        self.inner.edit_timers(bytes, visit)
    }

    fn rename_variables(&self, node: Node, bytes: &[u8], rename: Rename) -> Vec<u8> {
        self.inner.rename_variables(node, bytes, rename)
    }

    fn rename_body(&self, from: Node, to: Node, body: &[u8], rename: Rename) -> Vec<u8> {
        self.inner.rename_body(from, to, body, rename)
    }

    fn variables(&self, bytes: &[u8]) -> Fields {
        self.inner.variables(bytes)
    }

    fn message(&self, body: &[u8]) -> (String, Fields) {
        self.inner.message(body)
    }
}
