//! The space-time diagram: a lane for each node, and a row for each step below the first state's.
//!
//! At most one message ends in a row and its label stands there, so labels never collide.

use indexmap::IndexSet;
use itertools::Itertools;
use maud::{Markup, html};

use super::shapes::{Point, cross, head, label};
use crate::{
    protocol::{Node, Phase},
    report::{
        flight::Flight,
        narrator::Narrator,
        rows::Rows,
        words::{self, printable},
    },
    trace::{Event, Fate, Message, Step, Trace},
};

const ROW: f64 = 38.0;
/// Room for the steps' numbers, and for a label beside an outer lane.
pub const GUTTER: f64 = 52.0;
const MARGIN: f64 = 92.0;
/// How far from its receiver's lane the network does something to a message.
const SHORT: f64 = 26.0;
/// The style sheet has this many colours for kinds of message.
const COLOURS: usize = 6;

pub struct Diagram<'a> {
    pub(super) rows: &'a Rows<'a>,
    pub(super) trace: &'a Trace,
    narrator: &'a Narrator<'a>,
    flights: &'a [Flight<'a>],
    kinds: IndexSet<&'a str>,
    /// The ids of the messages that are still in flight. Each has a row below the last step.
    leftovers: IndexSet<usize>,
    /// The distance between two lanes.
    gap: f64,
}

impl<'a> Diagram<'a> {
    pub fn new(rows: &'a Rows, narrator: &'a Narrator, flights: &'a [Flight]) -> Self {
        let trace = &*rows.trace;
        let leftovers = flights.iter().filter(|flight| flight.fate == Fate::InFlight);
        Self {
            rows,
            trace,
            narrator,
            flights,
            kinds: flights.iter().map(|flight| flight.message.kind.as_str()).collect(),
            leftovers: leftovers.map(|flight| flight.message.id).collect(),
            gap: (480 / trace.initial.len())
                .clamp(if narrator.roles.is_empty() { 42 } else { 84 }, 170)
                as f64,
        }
    }

    /// The lengths that the rows around the picture must agree with, as CSS properties.
    pub fn measures(&self) -> String {
        format!("--row: {ROW}px; --lanes: {}px", self.width())
    }

    pub fn lane_heads(&self) -> Markup {
        html! {
            div .heads {
                @for node in self.nodes() {
                    span style={ "left: " (self.at(node, 0).x) "px" } {
                        @let roles = self.narrator.roles;
                        (printable(&if self.gap > 70.0 { roles.name(node) } else { roles.short_name(node) }))
                    }
                }
            }
        }
    }

    pub fn draw(&self) -> Markup {
        html! {
            svg #diagram width=(self.width()) height=(self.height()) role="img" aria-label="Space-time diagram" {
                (self.time_axis())
                @for node in self.nodes() { (self.lane(node)) (self.timers(node)) (self.pauses(node)) }
                @if let Some(start) = self.trace.loop_start { (self.way_back(start)) }
                @for flight in self.flights { (self.arrow(flight)) }
                @for (number, step) in (1..).zip(&self.trace.steps) { (self.event(number, step)) }
                @for (row, &id) in (self.trace.steps.len() + 1..).zip(&self.leftovers) {
                    @let message = self.flights[id].message;
                    g class=(self.colour(message)) { (self.name(message, row)) }
                }
            }
        }
    }

    pub fn legend(&self) -> Markup {
        let any = |test: fn(&Flight) -> bool| self.flights.iter().any(test);
        html! {
            footer {
                span .key.waiting { "waiting" }
                span .key.critical { "critical" }
                @for (index, kind) in self.kinds.iter().enumerate() {
                    span class={ "stroke kind" (index % COLOURS) } { (printable(kind)) }
                }
                @if !self.leftovers.is_empty() { span .stroke.dashed { "not delivered" } }
                @if any(|flight| flight.fate == Fate::Lost) { span .bad { "✕ lost" } }
                @if any(|flight| flight.fate == Fate::ReceiverCrashed) { span .bad { "✕ its receiver has crashed" } }
                @if any(|flight| flight.is_copy()) { span .bad { "◆ duplicated" } }
                @if self.trace.steps.iter().any(|step| !step.started.is_empty()) { span .stroke { "running timer" } }
                @if self.trace.steps.iter().any(|step| step.event == Event::Pause) { span .key.paused { "paused" } }
                span .hint { kbd { "←" } kbd { "→" } " or click a step" }
            }
        }
    }

    fn nodes(&self) -> std::ops::Range<Node> {
        0..self.trace.initial.len()
    }

    pub(super) fn width(&self) -> f64 {
        self.at(self.trace.initial.len() - 1, 0).x + MARGIN + 12.0
    }

    pub(super) fn height(&self) -> f64 {
        (1 + self.trace.steps.len() + self.leftovers.len()) as f64 * ROW
    }

    pub(super) fn at(&self, node: Node, row: usize) -> Point {
        Point { x: GUTTER + MARGIN + node as f64 * self.gap, y: (row as f64 + 0.5) * ROW }
    }

    /// Just before a message would arrive. One to its own sender comes from the left.
    fn short_of(&self, message: &Message, row: usize) -> Point {
        self.at(message.to, row).moved(if message.from > message.to { SHORT } else { -SHORT }, 0.0)
    }

    fn colour(&self, message: &Message) -> String {
        format!("kind{}", self.kinds.get_index_of(message.kind.as_str()).unwrap_or(0) % COLOURS)
    }

    /// A line, with a band for each period in which the node is not idle.
    fn lane(&self, node: Node) -> Markup {
        let own = (1..).zip(&self.trace.steps).filter(|(_, step)| step.node == node);
        let starts = [(0.0, self.trace.initial[node].phase)]
            .into_iter()
            .chain(own.map(|(row, step)| (self.at(node, row).y, step.phase)))
            .dedup_by(|earlier, later| earlier.1 == later.1);
        let periods = starts.chain([(self.height(), Phase::Idle)]).tuple_windows();
        let x = self.at(node, 0).x;
        html! {
            @for ((top, phase), (bottom, _)) in periods {
                @if matches!(phase, Phase::Waiting | Phase::Critical) {
                    rect class={ "band " (words::phase(phase)) } x=(x - 9.0) y=(top) width="18" height=(bottom - top) rx="3" {}
                }
                path .lane .gone[phase == Phase::Crashed] d={ "M" (x) " " (top) "V" (bottom) } {}
            }
        }
    }

    /// From the last step back to the first of the loop.
    fn way_back(&self, start: usize) -> Markup {
        let [top, bottom] = [start + 1, self.trace.steps.len()].map(|row| self.at(0, row).y);
        let (tip, bottom) = (Point { x: GUTTER + 12.0, y: top - 8.0 }, bottom + 8.0);
        html! {
            g .loop {
                path .line d={ "M" (tip.x) " " (bottom) "h-14q-6 0-6-6V" (tip.y + 6.0) "q0-6 6-6h12" } {}
                (head(tip.moved(-1.0, 0.0), tip))
            }
        }
    }

    /// A message's way, through each point at which it is duplicated.
    fn arrow(&self, flight: &Flight) -> Markup {
        let message = flight.message;
        let start = match flight.is_copy() {
            true => self.short_of(message, flight.sent),
            false => self.at(message.from, flight.sent),
        };
        let row = flight.ended.unwrap_or_else(|| {
            self.trace.steps.len() + 1 + self.leftovers.get_index_of(&message.id).unwrap_or(0)
        });
        let (end, class) = match flight.fate {
            Fate::Delivered => (self.at(message.to, row), "delivered"),
            Fate::InFlight => (self.at(message.to, row), "undelivered"),
            Fate::Lost => (self.short_of(message, row), "lost"),
            Fate::ReceiverCrashed => {
                (self.short_of(message, row).moved(0.0, ROW / 3.0), "vanished")
            }
        };
        let arrives = matches!(flight.fate, Fate::Delivered | Fate::InFlight);
        let forks = flight.copied.iter().map(|&row| self.short_of(message, row));
        let (mut path, mut from) = (format!("M{start}"), start);
        for fork in forks {
            path += &format!("L{fork}");
            from = fork;
        }
        // A way that would run along its receiver's lane bows out from it.
        let (across, down) = (from.x - end.x, end.y - from.y);
        let hugs = arrives && (across == 0.0 || across.abs() <= SHORT && down > 2.0 * ROW);
        let side = if across > 0.0 { 1.0 } else { -1.0 };
        let bow = hugs.then(|| side * (18.0 + down / 6.0).min(self.gap * 0.7));
        let last_turn = bow.map_or(from, |bow| end.moved(bow, -ROW / 4.0));
        let tip = end.towards(last_turn, if arrives { 7.0 } else { 0.0 });
        path += &match bow {
            Some(bow) => format!("C{} {last_turn} {tip}", from.moved(bow, ROW / 4.0)),
            None => format!("L{tip}"),
        };
        html! {
            g class={ "message " (class) " " (self.colour(message)) } data-sent=(flight.sent) data-ended=[flight.ended] {
                path .line d=(path) {}
                @if arrives { (head(last_turn, tip)) } @else { (cross(end)) }
            }
        }
    }

    /// A message's label, across its receiver's lane from where it comes.
    fn name(&self, message: &Message, row: usize) -> Markup {
        let (side, anchor) =
            if message.from > message.to { (-14.0, "end") } else { (14.0, "start") };
        label(&self.narrator.content(message), self.at(message.to, row).moved(side, -2.0), anchor)
    }

    fn event(&self, number: usize, step: &Step) -> Markup {
        let at = self.at(step.node, number);
        let colour = step.message.as_ref().map(|message| self.colour(message)).unwrap_or_default();
        html! {
            g class={ "event " (if goes_wrong(step) { "bad" } else { &colour }) } {
                @match (step.event, &step.message) {
                    (Event::Lose | Event::Tick, _) => {}
                    (Event::Duplicate, Some(message)) => {
                        path .fork d="M0-7 7 0 0 7-7 0z" transform=(self.short_of(message, number).place()) {}
                    }
                    (Event::Crash, _) => { rect .crash x=(at.x - 10.0) y=(at.y - 3.0) width="20" height="6" rx="1" {} }
                    (Event::Restart, _) => { circle .restart cx=(at.x) cy=(at.y) r="6" {} }
                    _ => { circle cx=(at.x) cy=(at.y) r="4.5" {} }
                }
                @if let Some(message) = &step.message {
                    (self.name(message, number))
                } @else if step.event != Event::Tick {
                    @let deed = match step.event {
                        Event::Timeout => "timeout".to_owned(),
                        Event::Jump => "clock jumps".to_owned(),
                        event => step.action.clone().unwrap_or_else(|| self.narrator.deed(event, None, None)),
                    };
                    g .deed { (label(&deed, at.moved(14.0, -6.0), "start")) }
                }
            }
        }
    }
}

/// Whether a step is a fault, or fails.
pub fn goes_wrong(step: &Step) -> bool {
    step.event.is_fault() || step.error.is_some()
}
