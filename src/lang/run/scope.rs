//! Evaluates what is settled before a run: params, the number of nodes, rounds and requirements.

use itertools::Itertools;

use super::{Instance, Value, instance::show, machine::Machine};
use crate::{
    lang::{
        Model,
        check::check_setting,
        diagnostic::counted,
        ir::{self, Expr, Param, Tracked, Use},
        limits::MAX_TEXT,
        source::{Span, printable},
        syntax::parse_expression,
    },
    protocol::{
        Cap, DEFAULT_NODES, MAX_DELAY, MAX_NODES, ModelError, Quorums, Role, Roles, Rounds,
        Topology, Tree,
    },
    spelling::nearest,
};

/// Why a model cannot be checked with these settings or this many nodes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ScopeError(String);

type Result<T> = std::result::Result<T, ScopeError>;

/// A param's value from the command line.
struct Setting<'a> {
    text: &'a str,
    value: Expr,
    depends_on_nodes: bool,
}

/// One for each param, if it is set.
type Settings<'a> = Vec<Option<Setting<'a>>>;

pub fn default_nodes(model: &Model, settings: &[(String, String)]) -> Result<usize> {
    match (&model.program().nodes, roles(model, settings)?.members().last()) {
        (Some(count), _) => count_of_nodes(model, settings, "nodes", count),
        (None, last_role) => Ok(last_role.map_or(DEFAULT_NODES, |members| members.end)),
    }
}

pub fn roles(model: &Model, settings: &[(String, String)]) -> Result<Roles> {
    let role = |ir::Role { name, count }: &ir::Role| {
        let count = count.as_ref().map(|count| count_of_nodes(model, settings, name, count));
        Ok(Role { name: name.clone(), count: count.transpose()? })
    };
    model.program().roles.iter().map(role).collect::<Result<_>>().map(Roles)
}

fn count_of_nodes(
    model: &Model,
    settings: &[(String, String)],
    name: &str,
    count: &Tracked,
) -> Result<usize> {
    let (program, settings) = (model.program(), read_settings(model, settings)?);
    for (index, setting) in settings.iter().enumerate() {
        if let Some(Setting { text, depends_on_nodes: true, .. }) = setting
            && count.reads_param(index)
        {
            let reason = "it decides the number of nodes, so it cannot depend on them";
            return Err(cannot_set(&program.params[index].field.name, text, reason));
        }
    }
    // Nothing that is evaluated here looks at the topology.
    let topology = Topology::new(1, &Quorums::All, &Tree::Star).expect("one node is a topology");
    let mut machine = Machine::new(model, &topology);
    evaluate_params(&mut machine, &settings, |param| count.reads_param(param))?;
    Ok(number(&mut machine, name, &count.expr, 1, MAX_NODES as u32)? as usize)
}

pub fn instantiate(
    model: &Model,
    topology: &Topology,
    settings: &[(String, String)],
) -> Result<Instance> {
    if roles(model, settings)? != *topology.roles() {
        return Err(ScopeError("the topology does not have the model's roles".to_owned()));
    }
    let (program, settings) = (model.program(), read_settings(model, settings)?);
    let mut machine = Machine::new(model, topology);
    for requirement in &program.requirements {
        // It may be what keeps some other param from failing, so only its own are evaluated first.
        evaluate_params(&mut machine, &settings, |param| requirement.reads_param(param))?;
        if !machine.test(&requirement.expr).map_err(|error| failed("a requirement", &error))? {
            return Err(unmet(&machine, requirement));
        }
    }
    evaluate_params(&mut machine, &settings, |_| true)?;
    let mut outline = program.outline.clone();
    outline.roles = topology.roles().clone();
    if let Some(declared) = &program.rounds {
        outline.rounds = rounds(&mut machine, declared)?;
    }
    if let Some(backlog) = &program.backlog {
        outline.backlog = Cap::Of(number(&mut machine, "backlog", backlog, 1, u32::MAX)?);
    }
    if let Some(delay) = &program.delay {
        outline.delay = Cap::Of(number(&mut machine, "delay", delay, 1, MAX_DELAY)?);
    }
    if let Some(max_wait) = &program.max_wait {
        outline.max_wait = number(&mut machine, "max_wait", max_wait, 0, u32::MAX)?;
    }
    let params = machine.params.into_owned();
    outline.params = show(program.params.iter().map(|param| &param.field).zip(&params), topology);
    Ok(Instance::new(model.clone(), params, outline, topology.clone()))
}

fn read_settings<'a>(model: &Model, given: &'a [(String, String)]) -> Result<Settings<'a>> {
    let params = &model.program().params;
    let mut settings: Settings = params.iter().map(|_| None).collect();
    for (name, text) in given {
        let index = params.iter().position(|param| param.field.name == *name);
        let index = index.ok_or_else(|| unknown_param(model, name))?;
        if settings[index].is_some() {
            return Err(ScopeError(format!("`{name}` is set twice")));
        }
        if text.len() > MAX_TEXT {
            return Err(cannot_set(name, text, "the value is longer than 1 MiB"));
        }
        let (value, depends_on_nodes) = parse_expression(text)
            .and_then(|value| check_setting(&value, &params[index].field.ty, model.names(), text))
            .map_err(|error| cannot_set(name, text, &error.sentence()))?;
        settings[index] = Some(Setting { text, value, depends_on_nodes });
    }
    Ok(settings)
}

fn evaluate_params<'a>(
    machine: &mut Machine<'a>,
    settings: &Settings<'a>,
    needed: impl Fn(usize) -> bool,
) -> Result<()> {
    let (program, model_text) = (machine.program, machine.text);
    machine.params.to_mut().resize(program.params.len(), Value::None);
    for &index in program.param_order.iter().filter(|&&index| needed(index)) {
        let Param { field, default } = &program.params[index];
        let name = &field.name;
        machine.params.to_mut()[index] = match &settings[index] {
            None => machine.store(default).map_err(|error| failed(&format!("`{name}`"), &error))?,
            Some(Setting { text, value, .. }) => {
                machine.text = text;
                let value = machine.store(value);
                machine.text = model_text;
                value.map_err(|error| cannot_set(name, text, &error.message))?
            }
        };
    }
    Ok(())
}

fn rounds(machine: &mut Machine, declared: &ir::Rounds) -> Result<Rounds> {
    match declared {
        ir::Rounds::Forever => Ok(Rounds::Forever),
        ir::Rounds::Count(count) => {
            number(machine, "rounds", count, 0, u32::MAX).map(Rounds::Finite)
        }
        ir::Rounds::Conditional(arms, otherwise) => {
            let chosen =
                machine.pick(arms, otherwise).map_err(|error| failed("`rounds`", &error))?;
            rounds(machine, chosen)
        }
    }
}

fn number(machine: &mut Machine, name: &str, expr: &Expr, least: u32, most: u32) -> Result<u32> {
    let value = machine.eval(expr).map_err(|error| failed(&format!("`{name}`"), &error))?.scalar();
    u32::try_from(value).ok().filter(|value| (least..=most).contains(value)).ok_or_else(|| {
        let line = expr.span.line(machine.text);
        let param = match expr.kind {
            ir::ExprKind::Param(index) => {
                format!(" (the param `{}`)", machine.program.params[index].field.name)
            }
            _ => String::new(),
        };
        ScopeError(format!(
            "`{name}` on line {line} is {value}{param}, but must be from {least} to {most}"
        ))
    })
}

fn unmet(machine: &Machine, requirement: &Tracked) -> ScopeError {
    let mut scope = Vec::new();
    if requirement.uses.contains(&Use::NodeCount) {
        scope.push(counted(machine.at.topology.nodes(), "node"));
    }
    for (index, Param { field, .. }) in machine.program.params.iter().enumerate() {
        if requirement.reads_param(index) {
            scope.push(format!(
                "{} = {}",
                field.name,
                machine.params[index].to_json(&field.ty, machine.at.topology)
            ));
        }
    }
    let with = if scope.is_empty() { String::new() } else { format!(" with {}", scope.join(", ")) };
    let quoted = requirement.expr.span.quote(machine.text);
    ScopeError(format!("the model requires {quoted}, which is false{with}"))
}

fn unknown_param(model: &Model, name: &str) -> ScopeError {
    let known = || model.program().params.iter().map(|param| param.field.name.as_str());
    let advice = match nearest(name, known()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known().next().is_none() => "it has no params".to_owned(),
        None => format!("it has `{}`", known().join("`, `")),
    };
    ScopeError(format!("the model has no param called `{}`; {advice}", printable(name)))
}

fn cannot_set(name: &str, text: &str, reason: &str) -> ScopeError {
    let value = Span { start: 0, end: text.len() }.quote(text);
    ScopeError(format!("cannot set `{name}` to {value}: {reason}"))
}

fn failed(what: &str, error: &ModelError) -> ScopeError {
    let place = error.line.map(|line| format!(" on line {line}")).unwrap_or_default();
    ScopeError(format!("cannot evaluate {what}{place}: {error}"))
}
