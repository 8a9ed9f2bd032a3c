//! A counterexample as one web page. All of it is drawn here, once; its script only moves through it.

mod diagram;
mod shapes;
mod time;
mod waits;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::json;

use self::diagram::{Diagram, goes_wrong};
use super::{
    flight::{Flight, flights},
    narrator::Narrator,
    rows::Rows,
    words::{self, printable},
};
use crate::{
    protocol::Fields,
    trace::{Event, Fate, Trace},
};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      base-uri 'none'; form-action 'none'";

/// The trace as one web page that loads nothing: a space-time diagram to step through, with each
/// node's variables, the messages in flight, the model's text and the diagnosis.
///
/// ```
/// # use dmx_check::{Check, Model, report};
/// let trace = Check::model(Model::built_in("maekawa")?).assert_violates("deadlock-freedom");
/// assert!(report::html(&trace).contains("<title>maekawa violates deadlock-freedom</title>"));
/// # Ok::<(), dmx_check::Error>(())
/// ```
pub fn html(trace: &Trace) -> String {
    let numbered = &Rows::of(trace);
    let (trace, narrator) = (&*numbered.trace, &Narrator::of(trace));
    let flights = flights(trace, narrator);
    let diagram = Diagram::new(numbered, narrator, &flights);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(&words::title(trace))) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body style=(diagram.measures()) {
                (header(trace))
                main {
                    div #run {
                        div .chart { (diagram.lane_heads()) (rows(numbered, narrator, &flights)) (diagram.draw()) div .veil {} }
                        (diagnosis(trace, narrator))
                    }
                    (diagram.legend())
                }
                aside {
                    (controls(trace))
                    section .nodes { h2 { "Nodes" } div #nodes {} }
                    (in_flight(narrator, &flights))
                    @if let Some(text) = &trace.model.text { (source(text)) }
                }
                script #changes type="application/json" { (PreEscaped(changes(numbered, narrator))) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn header(trace: &Trace) -> Markup {
    html! {
        header {
            h1 { (printable(&trace.model.name)) span { " violates " } em { (printable(&trace.property)) } }
            p { (printable(&words::scope(&trace.scope))) }
            @for line in words::topology(&trace.scope) { p { (line) } }
        }
    }
}

/// The rows behind the diagram: the first state, each step, and each message that is left over.
fn rows(numbered: &Rows, narrator: &Narrator, flights: &[Flight]) -> Markup {
    let trace = &numbered.trace;
    let mut phases = trace.initial.iter().map(|node| node.phase).collect_vec();
    html! {
        ol #steps {
            li { span .number {} div .words { b { "the first state" } } }
            @for (index, step) in trace.steps.iter().enumerate() {
                @let before = std::mem::replace(&mut phases[step.node], step.phase);
                @let looped = trace.loop_start.is_some_and(|start| start <= index);
                li .looped[looped] {
                    span .number { (numbered.number(index + 1)) }
                    div .words .bad[goes_wrong(step)] {
                        b {
                            @if trace.loop_start == Some(index) { mark { "and then, " (words::for_ever(trace)) ":" } " " }
                            (printable(&narrator.sentence(step)))
                        }
                        small { (printable(&narrator.effects(step, before).join("; "))) }
                    }
                }
            }
        }
        ul .leftovers {
            @for flight in flights.iter().filter(|flight| flight.fate == Fate::InFlight) {
                li { div .words { small {
                    (printable(&flight.name())) " from " (printable(&narrator.roles.short_name(flight.message.from)))
                    " to " (printable(&narrator.roles.short_name(flight.message.to)))
                    " is still in flight"
                } } }
            }
        }
    }
}

fn diagnosis(trace: &Trace, narrator: &Narrator) -> Markup {
    let diagnosis = &trace.diagnosis;
    html! {
        section #diagnosis {
            @if !diagnosis.waits_for.is_empty() { (waits::graph(diagnosis, narrator)) }
            div {
                h2 { "Diagnosis" }
                p { (printable(&diagnosis.summary)) }
                ul {
                    @for line in narrator.details(trace) { li { (printable(&line)) } }
                    @if let Some(cycle) = narrator.cycle(diagnosis) { li .bad { (printable(&cycle)) } }
                }
            }
        }
    }
}

fn controls(trace: &Trace) -> Markup {
    html! {
        section .controls {
            nav {
                button #first title="First state (Home)" aria-label="First state" { "«" }
                button #back title="Step back (← or ↑)" aria-label="Step back" { "‹" }
                button #next title="Next step (→ or ↓)" aria-label="Next step" { "›" }
                button #last title="Last step (End)" aria-label="Last step" { "»" }
                input #slider type="range" min="0" max=(trace.steps.len()) aria-label="Step";
                output #position {}
            }
            div #now aria-live="polite" { noscript { "Stepping needs JavaScript." } }
        }
    }
}

/// Every message once, in the order of its queue. The script hides those that are not under way.
fn in_flight(narrator: &Narrator, flights: &[Flight]) -> Markup {
    html! {
        section .flights {
            h2 { "In flight" }
            ul #flights {
                @for flight in flights.iter().sorted_by_key(|flight| flight.original) {
                    li hidden data-sent=(flight.sent) data-ended=[flight.ended] {
                        span { (printable(&narrator.channel(flight.message))) } " " (printable(&flight.name()))
                    }
                }
            }
        }
    }
}

fn source(text: &str) -> Markup {
    html! {
        section .source {
            h2 { "Model" }
            ol #source {
                @for line in text.replace('\t', "    ").lines().map(printable) {
                    @let (code, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
                    li { (code) @if !comment.is_empty() { i { (comment) } } }
                }
            }
        }
    }
}

/// The first state and what each step changes, as JSON that cannot end its script element.
fn changes(numbered: &Rows, narrator: &Narrator) -> String {
    let trace = &numbered.trace;
    let shown = |node, fields: &Fields| {
        let pair = |(name, value): (&String, _)| {
            json!([printable(name), printable(&narrator.variable(node, name, value))])
        };
        fields.iter().map(pair).collect_vec()
    };
    let initial = trace.initial.iter().enumerate();
    let initial =
        initial.map(|(node, state)| {
        let name = narrator.roles.short_name(node);
        json!({ "name": printable(&name), "phase": state.phase, "variables": shown(node, &state.variables) })
    });
    let steps = (1..).zip(&trace.steps).map(|(row, step)| {
        json!({
            "number": numbered.last_step(row),
            "node": (step.event != Event::Tick).then_some(step.node),
            "event": step.event,
            "phase": step.phase,
            "changed": step.changes().map(|(node, changed)| (node, shown(node, changed))).collect_vec(),
            "line": step.line,
            "failed": step.error.as_ref().and_then(|error| error.line),
        })
    });
    let changes = json!({ "initial": initial.collect_vec(), "steps": steps.collect_vec() });
    changes.to_string().replace('<', "\\u003c")
}
