//! Finds what is legal and is almost surely a mistake.

use super::body::Uses;
use crate::{
    lang::{
        diagnostic::Lint,
        ir::{Expr, ExprKind, GuardKind, Handler, Program, Trigger, Use},
        source::Span,
        syntax::tree::{self, File, FunctionBody, Name},
        types::Type,
    },
    protocol::Phase,
};

/// The warning for a name that hides a phase. With any type but `bool`, a mix-up is a type error.
pub fn hidden_phase(name: &Name, ty: &Type) -> Option<Lint> {
    let text = name.text.as_str();
    let is_phase = matches!(text, "idle" | "waiting" | "critical" | "crashed");
    let message = format!(
        "this hides the built-in `{text}`, so `{text}` no longer tells the node's phase; rename it"
    );
    (is_phase && *ty.unwrapped() == Type::Bool).then(|| Lint::new(name.span, message))
}

/// The warnings for a handler that reads a phase which its node cannot be in. `uses` are its own.
pub fn impossible_phases(handler: &Handler, uses: &Uses, may_withdraw: bool) -> Vec<Lint> {
    let (event, actual) = match handler.trigger {
        Trigger::Request if !may_withdraw => ("request", "waiting"),
        Trigger::Enter => ("enter", "critical"),
        Trigger::Exit => ("exit", "idle"),
        Trigger::Restart => ("restart", "idle"),
        _ => return Vec::new(),
    };
    other_phases(uses, actual, &format!("`on {event}` runs once the node is {actual}"))
}

/// The same for a guard, most of which are asked in one phase only.
pub fn phases_in_guard(kind: GuardKind, uses: &Uses) -> Vec<Lint> {
    let (event, actual) = match kind {
        GuardKind::Request => ("request", "idle"),
        GuardKind::Enter => ("enter", "waiting"),
        GuardKind::Exit => ("exit", "critical"),
        _ => return Vec::new(),
    };
    other_phases(uses, actual, &format!("`{event} when` is asked only while the node is {actual}"))
}

/// The warnings for code that runs only in the `actual` phase, and reads another.
fn other_phases(uses: &Uses, actual: &str, reason: &str) -> Vec<Lint> {
    let phases =
        [(Phase::Idle, "idle"), (Phase::Waiting, "waiting"), (Phase::Critical, "critical")];
    let lint = |(phase, name): (Phase, &str)| {
        let message = format!("`{name}` is always false here: {reason}");
        Some(Lint::new(*uses.get(&Use::OwnPhase(phase))?, message))
    };
    phases.into_iter().filter(|&(_, name)| name != actual).filter_map(lint).collect()
}

/// The warnings that need the whole model. `mentioned` is what any of its code uses.
pub fn whole_model(file: &File, program: &Program, mentioned: &Uses, text: &str) -> Vec<Lint> {
    let is_used = |used| mentioned.contains_key(&used);
    let mut lints = Vec::new();
    for (index, (written, var)) in file.vars.iter().zip(&program.vars).enumerate() {
        let (name, is_read) =
            (&written.name, is_used(Use::OwnVar(index)) || is_used(Use::AnyVar(index)));
        lints.extend(hidden_phase(name, &var.field.ty));
        if is_used(Use::Change(index)) {
            continue;
        } else if var.first.is_none() {
            lints.push(Lint::new(name.span, format!("the timer `{}` is never started", name.text)));
        } else if is_read && var.first.as_ref().is_some_and(is_literal) {
            let message = format!(
                "`{}` is read but never changed; if it is a constant, make it a `param`",
                name.text
            );
            lints.push(Lint::new(name.span, message));
        }
    }
    for (index, (written, param)) in file.params.iter().zip(&program.params).enumerate() {
        lints.extend(hidden_phase(&written.name, &param.field.ty));
        if !is_used(Use::Param(index)) {
            let message = format!(
                "the param `{}` is never read, so setting it changes nothing",
                written.name.text
            );
            lints.push(Lint::new(written.name.span, message));
        }
    }
    let procedures = file
        .functions
        .iter()
        .filter(|function| matches!(function.body, FunctionBody::Procedure(_)));
    for (index, tree::Function { name, .. }) in procedures.enumerate() {
        if !is_used(Use::Procedure(index)) {
            lints.push(Lint::new(name.span, format!("`{}` is never called", name.text)));
        }
    }
    for (index, written) in file.handlers.iter().enumerate() {
        let problem = handler_problem(file, program, index, mentioned, text);
        lints.extend(problem.map(|message| Lint::new(written.title.span, message)));
    }
    let requests = |role: Option<usize>| {
        let mut entries = file.guards.iter().filter(|guard| guard.kind == GuardKind::Enter);
        entries.any(|guard| guard.role.is_none() || role.is_none() || guard.role == role)
    };
    let guards =
        file.guards.iter().filter(|it| matches!(it.kind, GuardKind::Request | GuardKind::Exit));
    let handlers = file.handlers.iter().zip(&program.handlers).filter(|(_, handler)| {
        matches!(handler.trigger, Trigger::Request | Trigger::Enter | Trigger::Exit)
    });
    let about_requests = (guards.map(|guard| (guard.role, guard.test.span)))
        .chain(handlers.map(|(written, _)| (written.role, written.title.span)));
    for (_, span) in about_requests.filter(|&(role, _)| !requests(role)) {
        let message = "this never runs: a role without `enter when` never requests";
        lints.push(Lint::new(span, message.to_owned()));
    }
    lints
}

fn is_literal(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Scalar(_) | ExprKind::None => true,
        ExprKind::Set(parts) | ExprKind::List(parts) => parts.is_empty(),
        _ => false,
    }
}

fn handler_problem(
    file: &File,
    program: &Program,
    index: usize,
    mentioned: &Uses,
    text: &str,
) -> Option<String> {
    let (written, trigger) = (&file.handlers[index], program.handlers[index].trigger);
    let title = &written.title.text;
    let hides_it = |&earlier: &usize| {
        program.handlers[earlier].trigger == trigger
            && [None, written.role].contains(&file.handlers[earlier].role)
            && takes_all_of(&file.handlers[earlier], written, text)
    };
    if let Some(earlier) = (0..index).find(hides_it) {
        let line = file.handlers[earlier].title.span.line(text);
        return Some(format!(
            "this `{title}` never runs: the one at line {line} takes every such message first"
        ));
    }
    match (&written.trigger, trigger) {
        (tree::Trigger::Message { name, .. }, Trigger::Message(kind))
            if !mentioned.contains_key(&Use::Send(kind)) =>
        {
            Some(format!("`{title}` never runs: nothing sends `{}`", name.text))
        }
        (tree::Trigger::Action { name, .. }, _)
            if matches!(name.text.as_str(), "request" | "enter" | "exit") =>
        {
            Some(format!(
                "an action does not change the node's phase; write `{0} when` and `on {0}`",
                name.text
            ))
        }
        _ => None,
    }
}

/// Whether the earlier of two handlers of one trigger accepts all that the later one does: its guard
/// is absent or `true`, or is one of the conditions of the later guard, under the same names.
fn takes_all_of(earlier: &tree::Handler, later: &tree::Handler, text: &str) -> bool {
    let Some(guard) = &earlier.guard else { return true };
    let words = |span: Span| span.of(text).split_whitespace().collect::<String>();
    let conditions = |guard: &tree::Expr| match &guard.kind {
        tree::ExprKind::And(parts) => parts.iter().map(|part| words(part.span)).collect(),
        _ => vec![words(guard.span)],
    };
    let later_conditions = later.guard.as_ref().map(conditions).unwrap_or_default();
    matches!(guard.kind, tree::ExprKind::Bool(true))
        || bound_names(earlier) == bound_names(later)
            && conditions(guard).iter().all(|it| later_conditions.contains(it))
}

/// The names that a handler gives to its message's fields, and to its sender.
fn bound_names(handler: &tree::Handler) -> Vec<&str> {
    fn collect<'a>(pattern: &'a tree::Pattern, names: &mut Vec<&'a str>) {
        match pattern {
            tree::Pattern::Name(name) => names.push(&name.text),
            tree::Pattern::Tuple(parts, _) => parts.iter().for_each(|part| collect(part, names)),
        }
    }
    let mut names = Vec::new();
    match &handler.trigger {
        tree::Trigger::Message { fields, sender, .. } => {
            for field in fields.iter().flatten() {
                collect(field, &mut names);
            }
            names.extend(sender.iter().flat_map(|sender| ["from", &sender.text]));
        }
        tree::Trigger::CrashOf(crashed) => names.push(&crashed.text),
        _ => {}
    }
    names
}
