//! One node's cells, the moves from each, and what each becomes when messages are sent to it.

use typed_index_collections::TiVec;

use super::{
    BatchId, CellId, Claims, Flags, HandlerCache, HandlerCall, InboxId, Interner, LocalId,
    LocalProjectionId, MessageId, MessageTable, Move, ProjectionId, Reduction, SendSetId, Span,
    Target, pair_map::PairMap,
};
use crate::{
    id::first_ids,
    protocol::{Node, Phase},
    system::{Map, Step, System, inbox},
};

/// What a node's cells are built from, and only read.
#[derive(Clone, Copy)]
pub struct CellContext<'a> {
    pub system: &'a System,
    pub claims: &'a Claims,
    pub messages: &'a MessageTable,
    pub handlers: &'a HandlerCache,
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub local: LocalId,
    pub inbox: InboxId,
    /// Its span of [`CellTable::moves`]. In a timed system, its part in a tick follows that span.
    pub moves: Span,
    pub flags: Flags,
    /// The messages in its inbox that no guard can refuse.
    pub certain_deliveries: u16,
}

#[derive(Default)]
pub struct CellTable {
    pub cells: TiVec<CellId, Cell>,
    pub cell_ids: PairMap<LocalId, InboxId, CellId>,
    pub moves: Vec<Move>,
    /// The most moves that any one cell has.
    pub most_moves: usize,
    pub inboxes: Interner<InboxId, MessageId>,
    /// For an inbox and a batch that is sent to it, the inbox afterwards.
    pub arrivals: PairMap<InboxId, BatchId, InboxId>,
    /// A [`LocalProjectionId`], and then the [`MessageId`] of each visible message.
    projections: Interner<ProjectionId, u32>,
    /// Empty if no claim is checked.
    pub cell_projections: TiVec<CellId, ProjectionId>,
    /// A bit for each node that a cell's inbox makes backlogged. Empty if the scope has no backlog.
    pub backlogged: TiVec<CellId, u64>,
}

impl CellTable {
    #[inline(always)]
    pub fn moves(&self, cell: CellId) -> &[Move] {
        &self.moves[self.cells[cell].moves.range()]
    }

    #[inline(always)]
    pub fn tick_index(&self, cell: CellId) -> usize {
        self.cells[cell].moves.range().end
    }

    #[inline(always)]
    pub fn after_tick(&self, cell: CellId) -> CellId {
        self.moves[self.tick_index(cell)].target.known()
    }

    pub fn inbox(&self, cell: CellId) -> &[MessageId] {
        self.inboxes.get(self.cells[cell].inbox)
    }

    pub fn projection(
        &self,
        id: ProjectionId,
    ) -> (LocalProjectionId, impl Iterator<Item = MessageId>) {
        let words = self.projections.get(id);
        (LocalProjectionId(words[0]), words[1..].iter().map(|&word| MessageId(word)))
    }

    /// The steps that a cell's phase and inbox allow, before any guard is asked.
    pub fn offered(&self, context: CellContext, cell: CellId) -> Vec<Step<MessageId>> {
        let part = context.handlers.visible_part(self.cells[cell].local);
        let envelope = |message| context.messages.envelope(message);
        context.system.offered((part.phase, part.requests), self.inbox(cell), envelope)
    }

    pub fn intern_cell(
        &mut self,
        context: CellContext,
        local: LocalId,
        inbox: &[MessageId],
    ) -> CellId {
        let inbox = self.inboxes.intern(inbox);
        self.intern_pair(context, local, inbox)
    }

    fn intern_pair(&mut self, context: CellContext, local: LocalId, inbox: InboxId) -> CellId {
        if let Some(known) = self.cell_ids.get(local, inbox) {
            return known;
        }
        let CellContext { system, claims, messages, handlers } = context;
        let (part, in_flight) = (handlers.visible_part(local), self.inboxes.get(inbox));
        let mut flags = Flags::UNEXPANDED | Flags::of_phase(part.phase);
        let has_used_its_rounds =
            part.phase != Phase::Waiting && !system.has_rounds_left(part.requests);
        if has_used_its_rounds || part.phase == Phase::Crashed {
            flags.insert(Flags::DONE);
        }
        if !claims.is_empty() {
            let mut words = vec![part.projection.0];
            words.extend(in_flight.iter().filter(|&&id| messages.is_visible(id)).map(|id| id.0));
            self.cell_projections.push(self.projections.intern(&words));
        }
        if system.backlog.is_some() {
            let piled = in_flight.iter().map(|&id| (messages.envelope(id).from, messages.kind(id)));
            let senders = system.backlogged(piled);
            self.backlogged.push(senders);
            if senders != 0 {
                flags.insert(Flags::BACKLOG);
            }
        }
        let certain = in_flight.iter().filter(|&&id| messages.envelope(id).always_accepted).count();
        let certain_deliveries = certain.try_into().unwrap_or(u16::MAX);
        let cell = Cell { local, inbox, moves: Span::new(0..0), flags, certain_deliveries };
        let id = self.cells.push_and_get_key(cell);
        self.cell_ids.insert(local, inbox, id);
        id
    }

    /// The cell that a cell becomes when a batch is sent to it. A crashed node receives nothing.
    pub fn add_arrival(&mut self, context: CellContext, cell: CellId, batch: BatchId) -> CellId {
        let Cell { local, inbox, flags, .. } = self.cells[cell];
        if flags.has(Flags::CRASHED) {
            return cell;
        }
        let grown = self.arrivals.get(inbox, batch).unwrap_or_else(|| {
            let mut in_flight = self.inboxes.get(inbox).to_vec();
            context.messages.post(context.system, &mut in_flight, batch);
            let grown = self.inboxes.intern(&in_flight);
            self.arrivals.insert(inbox, batch, grown);
            grown
        });
        self.intern_pair(context, local, grown)
    }

    /// Adds every arrival that leads from one known inbox to another. It works backwards from each
    /// inbox, because most pairs of an inbox and a batch never meet.
    pub fn add_arrivals_between_known_inboxes(&mut self, context: CellContext) {
        let CellContext { system, messages, .. } = context;
        let mut by_first_message: Map<MessageId, Vec<BatchId>> = Map::default();
        for batch in first_ids(messages.batches.len()).skip(1) {
            by_first_message.entry(messages.batches.get(batch)[0]).or_default().push(batch);
        }
        for (after, in_flight) in first_ids(self.inboxes.len()).zip(self.inboxes.slices()) {
            let distinct = in_flight.chunk_by(PartialEq::eq).map(|copies| copies[0]);
            for &batch in distinct.flat_map(|first| by_first_message.get(&first)).flatten() {
                let mut rest = in_flight.to_vec();
                for sent in messages.batches.get(batch) {
                    if let Some(place) = rest.iter().rposition(|message| message == sent) {
                        rest.remove(place);
                    }
                }
                let Some(before) = self.inboxes.find(&rest) else { continue };
                messages.post(system, &mut rest, batch);
                if rest == in_flight && self.arrivals.get(before, batch).is_none() {
                    self.arrivals.insert(before, batch, after);
                }
            }
        }
    }

    /// The same where links drop messages, so that an inbox does not show what was sent to it.
    pub fn add_arrivals_by_trying_all(&mut self, context: CellContext, node: Node) {
        let CellContext { system, messages, .. } = context;
        let is_to_node =
            |&batch: &BatchId| messages.envelope(messages.batches.get(batch)[0]).to == node;
        for batch in first_ids(messages.batches.len()).skip(1).filter(is_to_node) {
            for before in first_ids(self.inboxes.len()) {
                let mut in_flight = self.inboxes.get(before).to_vec();
                messages.post(system, &mut in_flight, batch);
                if let (Some(after), None) =
                    (self.inboxes.find(&in_flight), self.arrivals.get(before, batch))
                {
                    self.arrivals.insert(before, batch, after);
                }
            }
        }
    }

    /// Works out a cell's moves and flags. The handler cache must hold all of its offered calls.
    pub fn add_moves(&mut self, context: CellContext, reduction: &Reduction, cell: CellId) {
        let CellContext { system, messages, handlers, .. } = context;
        let Cell { local, mut flags, .. } = self.cells[cell];
        let call = |step| HandlerCall::new(messages, local, step);
        let with_results = |step| (step, handlers.results(call(step)).expect("it has been made"));
        let mut calls: Vec<_> = self.offered(context, cell).into_iter().map(with_results).collect();
        let tick = calls.pop_if(|(step, _)| *step == Step::Tick);
        let pause = handlers.visible_part(local).pause;
        flags.remove(Flags::UNEXPANDED);
        for (step, results) in calls.iter().filter(|(_, results)| !results.is_empty()) {
            if results.iter().any(|result| result.target.get().is_none()) {
                flags.insert(Flags::HAS_CUT_OR_ERROR);
            }
            if system.is_obliged(step) {
                flags.insert(Flags::OBLIGED);
            }
            if matches!(step, Step::Deliver(_) | Step::Resume) {
                flags.insert(Flags::RECEIVING);
            }
            if tick.is_some() && system.is_urgent(&step.map(|&it| messages.envelope(it)), pause) {
                flags.insert(Flags::URGENT);
            }
        }
        if let Some(&ample) =
            calls.iter().find(|(step, _)| reduction.is_ample(handlers, messages, call(*step)))
        {
            calls = vec![ample];
            flags.insert(Flags::AMPLE);
        }
        let (start, mut in_flight) = (self.moves.len(), Vec::new());
        for (step, results) in calls {
            for result in results {
                let target = result.target.map(|local| {
                    self.inbox(cell).clone_into(&mut in_flight);
                    inbox::apply(&mut in_flight, &step);
                    messages.post(system, &mut in_flight, result.sends.to_self);
                    self.intern_cell(context, local, &in_flight)
                });
                self.moves.push(Move { step, target, sends: result.sends.to_others });
            }
        }
        self.most_moves = self.most_moves.max(self.moves.len() - start);
        self.cells[cell].moves = Span::new(start..self.moves.len());
        if let Some((step, results)) = tick.filter(|_| !flags.has(Flags::URGENT)) {
            let local = results.first().map_or(local, |result| result.target.known());
            let older = self.inbox(cell).iter().map(|&it| messages.after_tick(system, it));
            let after = self.intern_cell(context, local, &Vec::from_iter(older));
            self.moves.push(Move { step, target: Target::new(after), sends: SendSetId::EMPTY });
            if after != cell {
                flags.insert(Flags::TICKING);
            }
        }
        self.cells[cell].flags = flags;
    }

    /// The largest of the counts that must stay below the tables' limit.
    pub fn largest_count(&self) -> usize {
        self.cells.len().max(self.inboxes.len()).max(self.moves.len() / 8)
    }

    pub fn bytes(&self) -> usize {
        self.inboxes.bytes()
            + self.projections.bytes()
            + self.arrivals.bytes()
            + self.cell_ids.bytes()
            + size_of_val(&self.cells.raw[..])
            + size_of_val(&self.cell_projections.raw[..])
            + size_of_val(&self.backlogged.raw[..])
            + size_of_val(&self.moves[..])
    }
}
