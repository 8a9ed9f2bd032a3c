//! Reorders a run's independent steps so that a cause is followed by its effects. It is a list
//! scheduler: the result is another linearisation of the run's happened-before order.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
};

use itertools::Itertools;

use super::{Event, Path, recorder::Recorder};
use crate::{
    limits::Budget,
    protocol::{Network, Node, Phase},
    system::{Effect, Envelope, LocalState, Step, System, Transition},
};

/// How many of its node's steps a delivery may move ahead of.
const REACH: usize = 12;

/// How freely steps move. Each message is always sent before it arrives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reordering {
    /// A delivery may also pass steps of its own node that it commutes with.
    Commuting,
    /// Each node's steps keep their order.
    AcrossNodes,
    /// As `AcrossNodes`, and no step passes a quiet state, which the properties about one wait read.
    BetweenQuietStates,
}

/// The most readable first. Whether an order still shows the violation is for the caller to confirm.
pub const REORDERINGS: [Reordering; 3] =
    [Reordering::Commuting, Reordering::AcrossNodes, Reordering::BetweenQuietStates];

/// It gives `None` if the time runs out.
pub fn readable(
    system: &System,
    path: &Path,
    reordering: Reordering,
    budget: &Budget,
) -> Option<Path> {
    let (mut recorder, mut senders) = (Recorder::without_variables(system), Vec::new());
    let (mut causes, mut barriers) = (Vec::new(), vec![0, path.transitions.len()]);
    barriers.extend(path.cycle);
    for (index, transition) in path.transitions.iter().enumerate() {
        budget.check_time().ok()?;
        let quiet = reordering == Reordering::BetweenQuietStates && recorder.state.is_quiet(system);
        let step = recorder.take(transition)?;
        // A crash takes with it what is in flight to its node, and a tick moves all nodes.
        if quiet || step.error.is_some() || matches!(step.event, Event::Crash | Event::Tick) {
            barriers.extend([index, index + 1]);
        }
        causes.push(step.message.map(|message| senders[message.id]));
        senders.extend(step.sent.iter().map(|_| index));
    }
    barriers.sort_unstable();

    let mut scheduler = Scheduler {
        system,
        transitions: &path.transitions,
        causes,
        reach: if reordering == Reordering::Commuting { REACH } else { 0 },
        queues: vec![VecDeque::new(); system.nodes()],
        locals: system.initial.clone(),
        places: vec![None; path.transitions.len()],
        latest: vec![None; system.nodes()],
    };
    let mut transitions = Vec::new();
    for stretch in barriers.windows(2) {
        for index in stretch[0]..stretch[1] {
            scheduler.queues[path.transitions[index].node].push_back(index);
        }
        while let Some((node, position)) = scheduler.best() {
            budget.check_time().ok()?;
            let index = scheduler.queues[node].remove(position)?;
            scheduler.places[index] = Some(transitions.len());
            scheduler.latest[node] = Some(transitions.len());
            if path.transitions[index].step == Step::Tick {
                scheduler.locals =
                    scheduler.locals.iter().map(|it| system.local_after_tick(it)).collect();
            } else if let Some((local, _)) = scheduler.take(&scheduler.locals[node], index) {
                scheduler.locals[node] = local;
            }
            transitions.push(path.transitions[index].clone());
        }
    }
    Some(Path { transitions, ..*path })
}

/// Steps are named by their indices in the run as it was found.
struct Scheduler<'a> {
    system: &'a System,
    transitions: &'a [Transition],
    /// For a step about a message, the step that sent it.
    causes: Vec<Option<usize>>,
    reach: usize,
    /// Each node's steps that have yet to be placed, and its state before them.
    queues: Vec<VecDeque<usize>>,
    locals: Vec<LocalState>,
    /// The new place of each step, and of each node's last.
    places: Vec<Option<usize>>,
    latest: Vec<Option<usize>>,
}

/// What a few steps of one node do together.
#[derive(PartialEq)]
struct Effects {
    local: LocalState,
    /// Each step's change of phase, and what it sends.
    by_step: BTreeMap<usize, (Option<[Phase; 2]>, Vec<Envelope>)>,
    /// On a fifo network, the order in which they send to each node shows too.
    channels: Vec<Envelope>,
}

impl Scheduler<'_> {
    /// Of the steps that can come next, the one whose cause is the most recent: its node, and its
    /// position in that node's queue.
    fn best(&self) -> Option<(Node, usize)> {
        let ranked = |node: Node, position: usize| {
            let index = self.queues[node][position];
            let cause = match self.causes[index] {
                Some(sender) => Some(self.places[sender]?),
                None if self.transitions[index].step == Step::Request => None,
                None => self.latest[node],
            };
            Some((Reverse(cause), node, position))
        };
        let within_reach = |node: Node| {
            (0..self.queues[node].len().min(self.reach + 1))
                .filter_map(move |position| ranked(node, position))
        };
        let mut candidates = (0..self.queues.len())
            .flat_map(within_reach)
            .sorted()
            .map(|(_, node, position)| (node, position));
        candidates.find(|&(node, position)| position == 0 || self.can_lead(node, position))
    }

    /// Whether the delivery at this position can go before the steps ahead of it in its node's
    /// queue, with no change to what any of them does.
    fn can_lead(&self, node: Node, position: usize) -> bool {
        let original: Vec<usize> = self.queues[node].range(..=position).copied().collect();
        let Step::Deliver(message) = &self.transitions[original[position]].step else {
            return false;
        };
        let mut passed_messages =
            original[..position].iter().filter_map(|&index| self.transitions[index].step.message());
        if passed_messages.any(|earlier| self.system.queues_behind(earlier, message)) {
            return false;
        }
        let mut led = original.clone();
        led.rotate_right(1);
        self.run(node, &led).is_some_and(|effects| Some(effects) == self.run(node, &original))
    }

    /// What some of a node's steps do when they are taken next, in this order.
    fn run(&self, node: Node, order: &[usize]) -> Option<Effects> {
        let mut effects = Effects {
            local: self.locals[node].clone(),
            by_step: BTreeMap::new(),
            channels: Vec::new(),
        };
        for &index in order {
            let (next, sent) = self.take(&effects.local, index)?;
            if self.system.network == Network::Fifo {
                effects.channels.extend(sent.iter().cloned());
            }
            let phase_change =
                (next.phase != effects.local.phase).then_some([effects.local.phase, next.phase]);
            effects.by_step.insert(index, (phase_change, sent));
            effects.local = next;
        }
        effects.channels.sort_by_key(|sent| sent.to);
        Some(effects)
    }

    fn take(&self, local: &LocalState, index: usize) -> Option<(LocalState, Vec<Envelope>)> {
        let Transition { node, step, branch } = &self.transitions[index];
        match self
            .system
            .react(*node, local, step.map(|message| message))
            .ok()?
            .into_iter()
            .nth(*branch)?
            .effect
        {
            Effect::Done { local, sent } => Some((local, sent)),
            _ => None,
        }
    }
}
