//! Matches the steps of a stored trace with the steps of a system, which may be another one.
//!
//! Where `choose` lets a step go several ways, all of them are followed at once.

use std::collections::BTreeSet;

use super::{
    Event, Message, Step, diagnosis,
    recorder::{self, Recorder},
};
use crate::{
    limits::{Budget, Stop},
    system::{self, Effect, Envelope, Set, System, TIMEKEEPER, Transition},
};

/// The most candidates that are followed at once.
pub const MAX_CANDIDATES: usize = 64;
/// The most extra messages that are delivered after one step.
const MAX_EXTRAS: usize = 100;
/// The most ticks that are added before a timeout.
const MAX_EXTRA_TICKS: usize = 1000;

/// One way to take the steps so far.
#[derive(Clone)]
pub struct Candidate<'a> {
    pub recorder: Recorder<'a>,
    pub transitions: Vec<Transition>,
    /// How many of them come before the trace's loop.
    pub stem_length: usize,
    /// The messages in flight that the stored steps do not send.
    extras: Vec<Envelope>,
}

/// Whether a step that was taken has the effect of the stored one.
pub type IsAlike = fn(taken: &Step, stored: &Step) -> bool;

pub struct Matcher<'a> {
    system: &'a System,
    budget: &'a Budget,
    is_alike: IsAlike,
    /// Whether messages that the stored steps do not send are delivered as soon as they can be, and
    /// ticks are added or left out where a timer now has another length.
    pub is_lenient: bool,
    pub candidates: Vec<Candidate<'a>>,
    /// Whether some way was left out, because there were too many.
    pub dropped_some: bool,
    /// Whether a `bound` cut some way that a step can go.
    pub met_cut: bool,
    /// The first model error that some way met, in words.
    pub model_error: Option<String>,
    /// Each kind of message that some way has sent.
    pub kinds_sent: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Match {
    Alike,
    OtherEffect,
    /// No candidate can take the step, and they all stay where they were.
    NotEnabled,
}

/// A candidate with one more step.
struct Extension<'a> {
    candidate: usize,
    recorder: Recorder<'a>,
    transition: Transition,
    extras: Vec<Envelope>,
}

impl<'a> Matcher<'a> {
    pub fn new(system: &'a System, budget: &'a Budget, is_alike: IsAlike) -> Self {
        Self {
            system,
            budget,
            is_alike,
            is_lenient: false,
            candidates: vec![Candidate {
                recorder: Recorder::new(system),
                transitions: Vec::new(),
                stem_length: 0,
                extras: Vec::new(),
            }],
            dropped_some: false,
            met_cut: false,
            model_error: None,
            kinds_sent: BTreeSet::new(),
        }
    }

    /// Takes a stored step in every candidate that can. Ways with the same effect are preferred.
    pub fn take(&mut self, stored: &Step) -> Result<Match, Stop> {
        self.budget.check(0)?;
        if self.is_lenient && stored.event == Event::Timeout {
            let is_possible = |recorder: &Recorder| {
                let outcomes = |step| recorder.state.outcomes(self.system, stored.node, &step);
                matching_steps(self.system, recorder, stored)
                    .into_iter()
                    .flat_map(outcomes)
                    .next()
                    .is_some()
            };
            self.candidates.iter_mut().for_each(|candidate| candidate.tick_until(is_possible));
        }
        let (mut alike, mut others, mut seen) = (Vec::new(), Vec::new(), Set::default());
        for (index, Candidate { recorder, transitions, .. }) in self.candidates.iter().enumerate() {
            for step in matching_steps(self.system, recorder, stored) {
                let outcomes = match recorder.state.react(
                    self.system,
                    stored.node,
                    step.map(|message| message),
                ) {
                    Err(error) if error.past_limit => return Err(error.into()),
                    reaction => reaction.unwrap_or_default(),
                };
                for (branch, outcome) in outcomes.iter().enumerate() {
                    self.met_cut |= outcome.effect == Effect::Cut;
                    let transition = Transition { node: stored.node, step: step.clone(), branch };
                    let mut recorder = recorder.clone();
                    let Some(taken) = recorder.apply(&transition, outcome) else { continue };
                    if let (Some(error), None) = (&taken.error, &stored.error) {
                        let what = format!("step {}", transitions.len() + 1);
                        self.model_error.get_or_insert(diagnosis::model_error(
                            &what,
                            &error.message,
                            error.line,
                        ));
                        continue;
                    }
                    self.kinds_sent.extend(taken.sent.iter().map(|message| message.kind.clone()));
                    let is_alike = (self.is_alike)(&taken, stored);
                    let ways = if is_alike { &mut alike } else { &mut others };
                    if ways.len() <= MAX_CANDIDATES
                        && seen.insert((is_alike, recorder.state.clone()))
                    {
                        let extras = self.extras(&outcome.effect, stored);
                        ways.push(Extension { candidate: index, recorder, transition, extras });
                    }
                }
            }
        }
        Ok(match (alike.is_empty(), others.is_empty()) {
            (true, true) if self.is_lenient && stored.event == Event::Tick => Match::OtherEffect,
            (true, true) => Match::NotEnabled,
            (true, false) => {
                self.extend(others);
                Match::OtherEffect
            }
            (false, _) => {
                self.extend(alike);
                Match::Alike
            }
        })
    }

    /// A pause may be too short for a timer that is now longer. This adds the ways in which it starts
    /// as close to the next timeout among the `later` steps as it did before.
    pub fn put_off_pause(&mut self, later: &[Step]) {
        let Some(next) = later.iter().position(|step| step.event == Event::Timeout) else { return };
        let ticks = later[..next].iter().filter(|step| step.event == Event::Tick).count();
        let (system, Step { node, timer, .. }) = (self.system, &later[next]);
        let is_near = |recorder: &Recorder| {
            let running = system.running_timers(&recorder.state.locals[*node]);
            running.into_iter().all(|(index, left)| {
                Some(&system.outline.timers[index]) != timer.as_ref() || left as usize <= ticks
            })
        };
        let mut put_off = self.candidates.clone();
        put_off.iter_mut().for_each(|candidate| candidate.tick_until(is_near));
        self.candidates.extend(put_off);
    }

    fn extend(&mut self, mut ways: Vec<Extension<'a>>) {
        self.dropped_some |= ways.len() > MAX_CANDIDATES;
        ways.truncate(MAX_CANDIDATES);
        let is_only_way = ways.len() == 1;
        let extend = |Extension { candidate, recorder, transition, extras }| {
            let earlier: &mut Candidate = &mut self.candidates[candidate];
            let mut transitions = if is_only_way {
                std::mem::take(&mut earlier.transitions)
            } else {
                earlier.transitions.clone()
            };
            transitions.push(transition);
            let extras = [&earlier.extras[..], &extras].concat();
            let mut later =
                Candidate { recorder, transitions, stem_length: earlier.stem_length, extras };
            later.deliver_extras(self.system);
            later
        };
        self.candidates = ways.into_iter().map(extend).collect();
    }

    /// What a step sends beyond what the stored one does, by receiver and kind.
    fn extras(&self, effect: &Effect, stored: &Step) -> Vec<Envelope> {
        let mut extras = match effect {
            Effect::Done { sent, .. } if self.is_lenient => sent.clone(),
            _ => return Vec::new(),
        };
        for Message { to, kind, .. } in &stored.sent {
            let is_it = |sent: &Envelope| sent.to == *to && self.system.describe(sent).0 == *kind;
            if let Some(position) = extras.iter().position(is_it) {
                extras.remove(position);
            }
        }
        extras
    }
}

impl Candidate<'_> {
    /// Lets time pass until something holds, or until time cannot pass.
    fn tick_until(&mut self, holds: impl Fn(&Recorder) -> bool) {
        let tick = Transition { node: TIMEKEEPER, step: system::Step::Tick, branch: 0 };
        for _ in 0..MAX_EXTRA_TICKS {
            if holds(&self.recorder) || self.recorder.take(&tick).is_none() {
                return;
            }
            self.transitions.push(tick.clone());
        }
    }

    /// Delivers the extra messages that can be delivered, and those that this sends.
    fn deliver_extras(&mut self, system: &System) {
        for _ in 0..MAX_EXTRAS {
            let delivery = self.extras.iter().enumerate().find_map(|(position, extra)| {
                let step = system::Step::Deliver(extra.clone());
                let outcome =
                    self.recorder.state.outcomes(system, extra.to, &step).into_iter().next()?;
                let Effect::Done { sent, .. } = outcome.effect else { return None };
                Some((position, Transition { node: extra.to, step, branch: 0 }, sent))
            });
            let Some((position, transition, sent)) = delivery else { return };
            self.extras.remove(position);
            self.extras.extend(sent);
            self.recorder.take(&transition);
            self.transitions.push(transition);
        }
    }
}

pub fn has_same_effect(taken: &Step, stored: &Step) -> bool {
    let is_same =
        |(a, b): (&Message, &Message)| (a.to, &a.kind, &a.fields) == (b.to, &b.kind, &b.fields);
    (&taken.changed, &taken.ticked, taken.phase, taken.error.is_some())
        == (&stored.changed, &stored.ticked, stored.phase, stored.error.is_some())
        && taken.sent.len() == stored.sent.len()
        && taken.sent.iter().zip(&stored.sent).all(is_same)
}

/// The offered steps that have the stored step's event and name, and its message's sender and
/// kind. If some also have its fields or its age, only those.
fn matching_steps(
    system: &System,
    recorder: &Recorder,
    stored: &Step,
) -> Vec<system::Step<Envelope>> {
    let mut steps = recorder.state.offered(system, stored.node);
    steps.retain(|step| {
        recorder::name(system, step) == (stored.event, stored.name().map(str::to_owned))
    });
    if let Some(Message { from, kind, fields, .. }) = &stored.message {
        let describe = |step: &system::Step<&Envelope>| {
            step.message().map(|envelope| system.describe(envelope))
        };
        steps.retain(|step| step.message().is_some_and(|envelope| envelope.from == *from));
        steps.retain(|step| describe(step).is_some_and(|described| described.0 == *kind));
        let has_its_fields = |step: &system::Step<&Envelope>| {
            describe(step).is_some_and(|described| described.1 == *fields)
        };
        if steps.iter().any(has_its_fields) {
            steps.retain(has_its_fields);
        }
        let has_its_age =
            |step: &system::Step<&Envelope>| step.message().map(|it| it.age) == stored.age;
        if steps.iter().any(has_its_age) {
            steps.retain(has_its_age);
        }
    }
    steps.into_iter().map(|step| step.map(|&envelope| envelope.clone())).collect()
}
