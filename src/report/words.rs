//! The phrases that all formats share.

use std::borrow::Cow;

use itertools::Itertools;
use serde_json::Value;

use crate::{
    protocol::{Fields, Phase, Rounds, names},
    trace::{Diagnosis, Event, Fate, Message, Scope, Step, Trace, WaitsFor},
};

/// Escapes what a terminal would obey instead of showing, line ends included, and what XML forbids.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_command = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(is_command) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_command(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// As in "1,234 states".
pub fn counted(count: u64, noun: &str) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    format!("{groups} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn value(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(self::value).join(", ")),
        Value::Object(entries) => format!(
            "{{{}}}",
            entries.iter().map(|(key, item)| format!("{key}: {}", self::value(item))).join(", ")
        ),
        other => other.to_string(),
    }
}

/// As in "clock = 2, pending = [1]".
pub fn assignments(fields: &Fields) -> String {
    fields.iter().map(|(name, new)| format!("{name} = {}", value(new))).join(", ")
}

pub fn phase(phase: Phase) -> &'static str {
    match phase {
        Phase::Idle => "idle",
        Phase::Waiting => "waiting",
        Phase::Critical => "critical",
        Phase::Crashed => "crashed",
    }
}

/// As in "Request(3)".
pub fn content(message: &Message) -> String {
    match message.fields.is_empty() {
        true => message.kind.clone(),
        false => format!("{}({})", message.kind, message.fields.values().map(value).join(", ")),
    }
}

/// What a node does in a step, as in "receives Request(3) from 1".
pub fn deed(event: Event, action: Option<&str>, message: Option<&Message>) -> String {
    let message = message
        .map(|message| format!("{} from {}", content(message), message.from))
        .unwrap_or_default();
    match event {
        Event::Request => "requests".to_owned(),
        Event::Enter => "enters".to_owned(),
        Event::Exit => "exits".to_owned(),
        Event::Deliver => format!("receives {message}"),
        Event::Action => format!("does {}", action.unwrap_or("an action")),
        Event::Lose => format!("never gets {message}: it is lost"),
        Event::Duplicate => format!("will get {message} twice: it is duplicated"),
        Event::Crash => "crashes".to_owned(),
        Event::Restart => "restarts".to_owned(),
    }
}

/// What a step changes and sends, a phrase each. `before` is its node's phase until then.
pub fn effects(step: &Step, before: Phase) -> Vec<String> {
    let waits = before == Phase::Waiting || step.event == Event::Request;
    let turns_idle = step.phase == Phase::Idle
        && !matches!(step.event, Event::Exit | Event::Restart)
        && step.error.is_none();
    let gives_up =
        if waits { Some("withdraws") } else { (before == Phase::Critical).then_some("leaves") };
    let mut phrases = Vec::from_iter(gives_up.filter(|_| turns_idle).map(str::to_owned));
    phrases.extend((!step.changed.is_empty()).then(|| assignments(&step.changed)));
    for (content, messages) in &step
        .sent
        .iter()
        .filter(|_| step.event != Event::Duplicate)
        .chunk_by(|message| content(message))
    {
        phrases
            .push(format!("sends {content} to {}", messages.map(|message| message.to).join(", ")));
    }
    phrases.extend(step.error.iter().map(|error| format!("fails: {}", error.message)));
    phrases
}

/// As in "node 0 waits for node 2: its Request has had no answer".
fn waiting(wait: &WaitsFor) -> String {
    let Message { from, to, .. } = wait.message;
    let whom = if from == to { "itself".to_owned() } else { format!("node {to}") };
    if wait.is_answer {
        return format!("node {from} has given its {} to {whom}", content(&wait.message));
    }
    let fate = match wait.fate {
        Fate::Delivered => "has had no answer",
        Fate::InFlight => "is in flight, and no handler accepts it",
        Fate::Lost => "was lost",
        Fate::ReceiverCrashed => "has had no answer, and that node has crashed",
    };
    format!("node {from} waits for {whom}: its {} {fate}", content(&wait.message))
}

/// The scope in one line, without the topology.
pub fn scope(scope: &Scope) -> String {
    let rounds = match scope.rounds {
        Rounds::Finite(rounds) => counted(rounds.into(), "round"),
        Rounds::Forever => "endless rounds".to_owned(),
    };
    let faults = [
        (scope.loss, "loss", "losses"),
        (scope.duplicate, "duplicate", "duplicates"),
        (scope.crash, "crash", "crashes"),
        (scope.restart, "restart", "restarts"),
    ];
    let faults = faults
        .into_iter()
        .filter(|fault| fault.0 > 0)
        .map(|(most, one, many)| format!("{most} {}", if most == 1 { one } else { many }));
    let faults = match faults.collect_vec() {
        faults if faults.is_empty() => "no faults".to_owned(),
        faults => format!("at most {}", faults.join(" and ")),
    };
    let params = (!scope.params.is_empty()).then(|| assignments(&scope.params));
    let backlog = scope.backlog.map(|backlog| format!("backlog {backlog}"));
    let size = [counted(scope.nodes as u64, "node"), rounds].into_iter().chain(backlog);
    size.chain([format!("{} network", scope.network), faults]).chain(params).join(", ")
}

/// How long a starvation's loop goes on.
pub fn for_ever(trace: &Trace) -> &'static str {
    if trace.loop_grows { "for ever, while the numbers go on growing" } else { "for ever" }
}

/// The quorums and the tree that the model reads, a line each.
pub fn topology(scope: &Scope) -> Vec<String> {
    let quorums = scope.quorums.iter().map(|quorums| {
        let each = quorums
            .iter()
            .enumerate()
            .map(|(node, members)| format!("{node}: {{{}}}", members.iter().join(",")));
        format!("quorums {}", each.format("  "))
    });
    let tree = scope.tree.iter().map(|parents| {
        let each = parents.iter().enumerate().map(|(node, &parent)| {
            if node == parent {
                format!("{node} is the root")
            } else {
                format!("{node}→{parent}")
            }
        });
        format!("tree {}", each.format(", "))
    });
    quorums.chain(tree).collect()
}

/// As in "maekawa violates deadlock-freedom".
pub fn title(trace: &Trace) -> String {
    format!("{} violates {}", trace.model.name, trace.property)
}

/// As in "node 0 receives Request(3) from 1".
pub fn sentence(step: &Step) -> String {
    let deed = deed(step.event, step.action.as_deref(), step.message.as_ref());
    format!("node {} {deed}", step.node)
}

/// The lines under a diagnosis's summary, but for its cycle.
pub fn details(trace: &Trace) -> Vec<String> {
    let diagnosis = &trace.diagnosis;
    let mut phases = trace.initial.iter().map(|node| node.phase).collect_vec();
    for step in &trace.steps {
        phases[step.node] = step.phase;
    }
    let mut lines = diagnosis.waits_for.iter().map(waiting).collect_vec();
    if trace.property == names::DEADLOCK_FREEDOM {
        let inside = phases.iter().positions(|&phase| phase == Phase::Critical);
        let unnamed = inside.filter(|node| !diagnosis.nodes.contains(node));
        lines.extend(unnamed.map(|node| format!("node {node} is stuck in the critical section")));
    }
    for step in &diagnosis.refusal {
        let effects = effects(step, std::mem::replace(&mut phases[step.node], step.phase));
        lines.push(if effects.is_empty() {
            sentence(step)
        } else {
            format!("{}: {}", sentence(step), effects.join("; "))
        });
    }
    lines
}

/// As in "cycle: 0 → 1 → 0", if there is one.
pub fn cycle(Diagnosis { cycle, .. }: &Diagnosis) -> Option<String> {
    cycle.first().map(|first| format!("cycle: {} → {first}", cycle.iter().join(" → ")))
}

/// The same JSON without the characters that a terminal might obey.
pub fn ascii(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    text
}
