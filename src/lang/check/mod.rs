//! From a syntax tree to a program: resolves names, checks types and keeps guards free of effects.

mod body;
mod call;
mod call_graph;
mod change;
mod expression;
mod handler;
mod lint;
mod names;
mod operator;
mod outline;
mod statement;
mod timer;

use std::collections::{BTreeMap, BTreeSet};

use super::{
    diagnostic::{Lint, Result, SourceError},
    ir::{
        Expr, ExprKind, Field, Guard, GuardKind, Handler, Owner, Param, Program, Role, Rounds,
        Stmt, Tracked, Trigger, Unary, Use, Var,
    },
    limits::MAX_WARNINGS,
    syntax::tree::{self, File, FunctionBody},
    types::Type,
};
use body::{Body, Uses};
use call_graph::{CallGraph, Definition, EvalContext};
pub use names::Names;

/// Checks a model that was parsed from `text`.
pub fn check(file: &File, names: &Names, text: &str) -> Result<Program> {
    let mut definitions = Definitions::default();
    definitions.check(file, names)?;
    let Definitions { functions, procedures, params, direct, lints } = definitions;
    let mentioned = direct.values().flat_map(|definition| definition.uses.clone()).collect();
    let direct_uses: Vec<_> = direct.iter().map(|(&key, code)| (key, code.uses.clone())).collect();
    let mut checker =
        Checker { file, names, text, calls: CallGraph::new(direct)?, mentioned, lints };
    for (key, uses) in direct_uses {
        match key {
            Use::Param(_) => checker.permit(EvalContext::Constant, uses).map(drop)?,
            Use::Procedure(_) => checker.permit(EvalContext::Node, uses).map(drop)?,
            _ => {}
        }
    }

    let backlog = file.backlog.as_ref().map(|backlog| &backlog.count);
    let mut program = Program {
        outline: outline::outline(file, text)?,
        nodes: checker.number(file.nodes.as_ref(), EvalContext::NodeCount)?,
        roles: checker.roles()?,
        rounds: file.rounds.as_ref().map(|rounds| checker.rounds(rounds)).transpose()?,
        backlog: checker.number(backlog, EvalContext::Constant)?.map(|count| count.expr),
        delay: checker.number(file.delay.as_ref(), EvalContext::Constant)?.map(|ticks| ticks.expr),
        max_wait: checker
            .number(file.max_wait.as_ref(), EvalContext::Constant)?
            .map(|count| count.expr),
        requirements: checker.tests(&file.requirements, EvalContext::Constant)?,
        params,
        param_order: checker.param_order(),
        vars: checker.vars()?,
        messages: names.message_kinds(),
        functions,
        procedures,
        handlers: checker.handlers()?,
        claims: checker.tests(file.claims.iter().map(|claim| &claim.test), EvalContext::Claim)?,
        may_withdraw: checker.mentioned.contains_key(&Use::Withdraw),
        warnings: Vec::new(),
        guards: checker.guards()?,
    };
    checker.every_message_is_handled(&program)?;
    program.outline.uses_quorums = checker.mentioned.contains_key(&Use::Quorums);
    program.outline.uses_tree = checker.mentioned.contains_key(&Use::Tree);
    checker.lints.extend(lint::whole_model(file, &program, &checker.mentioned, text));
    // Finding a line takes a pass over the text, and nobody reads more warnings than this.
    program
        .warnings
        .extend(checker.lints.into_iter().take(MAX_WARNINGS).map(|lint| lint.locate(text)));
    program.warnings.sort();
    Ok(program)
}

/// Checks a param's value from the command line, and tells whether it depends on `nodes`.
pub fn check_setting(
    value: &tree::Expr,
    wanted: &Type,
    names: &Names,
    text: &str,
) -> Result<(Expr, bool)> {
    let mut body = Body::new(names, None);
    let checked = body.expr(value)?;
    if matches!(value.kind, tree::ExprKind::Int(_)) && *wanted.unwrapped() == Type::Node {
        let kind = ExprKind::Unary(Unary::ToNode, Box::new(checked.expr));
        return Ok((Expr { kind, span: value.span }, true));
    }
    EvalContext::Constant.permit(&body.uses, text)?;
    let declared =
        body.uses.iter().find(|(used, _)| matches!(used, Use::Param(_) | Use::Function(_)));
    if let Some((_, &span)) = declared {
        return Err(SourceError::new(span, format!("a setting cannot use {}", span.quote(text))));
    }
    Ok((checked.coerce(wanted)?, body.uses.contains_key(&Use::NodeCount)))
}

/// The code that other code can use. It is checked first, so that uses can be followed through it.
#[derive(Default)]
struct Definitions<'a> {
    functions: Vec<Expr>,
    procedures: Vec<Vec<Stmt>>,
    params: Vec<Param>,
    direct: BTreeMap<Use, Definition<'a>>,
    lints: Vec<Lint>,
}

impl<'a> Definitions<'a> {
    fn check(&mut self, file: &'a File, names: &Names) -> Result<()> {
        for tree::Param { name, ty, value } in &file.params {
            let (mut body, field) = (Body::new(names, None), names.field(name, ty)?);
            let default = body.expect(value, &field.ty)?;
            self.record(Use::Param(self.params.len()), name, body);
            self.params.push(Param { field, default });
        }
        for function in &file.functions {
            let mut body = Body::new(names, function.role);
            for (name, ty) in &function.args {
                body.bind_name(name, &names.resolve(ty)?, 0)?;
            }
            let key = match &function.body {
                FunctionBody::Value(ty, value) => {
                    self.functions.push(body.expect(value, &names.resolve(ty)?)?);
                    Use::Function(self.functions.len() - 1)
                }
                FunctionBody::Procedure(block) => {
                    self.procedures.push(body.block(block)?);
                    Use::Procedure(self.procedures.len() - 1)
                }
            };
            self.record(key, &function.name, body);
        }
        Ok(())
    }

    fn record(&mut self, key: Use, name: &'a tree::Name, body: Body) {
        self.lints.extend(body.lints);
        self.direct.insert(key, Definition { name, uses: body.uses, height: body.height });
    }
}

/// Checks the code that nothing else uses.
struct Checker<'a> {
    file: &'a File,
    names: &'a Names,
    text: &'a str,
    calls: CallGraph<'a>,
    /// What any code so far uses.
    mentioned: Uses,
    lints: Vec<Lint>,
}

impl<'a> Checker<'a> {
    /// Checks that code reads only what its context allows, and gives all that it uses.
    fn permit(&mut self, context: EvalContext, direct: Uses) -> Result<BTreeSet<Use>> {
        let uses = self.calls.through_calls(&direct);
        context.permit(&uses, self.text)?;
        self.mentioned.extend(direct);
        Ok(uses.into_keys().collect())
    }

    fn expr(&mut self, expr: &tree::Expr, ty: &Type, context: EvalContext) -> Result<Tracked> {
        self.expr_in(None, expr, ty, context)
    }

    fn expr_in(
        &mut self,
        role: Owner,
        expr: &tree::Expr,
        ty: &Type,
        context: EvalContext,
    ) -> Result<Tracked> {
        let mut body = Body::new(self.names, role);
        let expr = body.expect(expr, ty)?;
        self.lints.extend(body.lints);
        Ok(Tracked { expr, uses: self.permit(context, body.uses)? })
    }

    fn tests(
        &mut self,
        tests: impl IntoIterator<Item = &'a tree::Expr>,
        context: EvalContext,
    ) -> Result<Vec<Tracked>> {
        tests.into_iter().map(|test| self.expr(test, &Type::Bool, context)).collect()
    }

    fn number(
        &mut self,
        number: Option<&tree::Expr>,
        context: EvalContext,
    ) -> Result<Option<Tracked>> {
        number.map(|number| self.expr(number, &Type::Int, context)).transpose()
    }

    fn rounds(&mut self, written: &tree::Expr) -> Result<Rounds> {
        Ok(match &written.kind {
            tree::ExprKind::Name(name) if name.text == "forever" => Rounds::Forever,
            tree::ExprKind::Conditional(arms, otherwise) => {
                let mut checked = Vec::new();
                for (test, value) in arms {
                    let test = self.expr(test, &Type::Bool, EvalContext::Constant)?.expr;
                    checked.push((test, self.rounds(value)?));
                }
                Rounds::Conditional(checked, Box::new(self.rounds(otherwise)?))
            }
            _ => Rounds::Count(self.expr(written, &Type::Int, EvalContext::Constant)?.expr),
        })
    }

    fn roles(&mut self) -> Result<Vec<Role>> {
        if let (Some(count), false) = (&self.file.nodes, self.file.roles.is_empty()) {
            let error = SourceError::new(count.span, "the roles give the number of nodes");
            return Err(error.help("leave out `nodes`"));
        }
        let file = self.file;
        let role = |tree::Role { name, count }: &tree::Role| {
            Ok(Role {
                name: name.text.clone(),
                count: self.number(count.as_ref(), EvalContext::NodeCount)?,
            })
        };
        file.roles.iter().map(role).collect()
    }

    fn guards(&mut self) -> Result<Vec<Guard>> {
        let mut guards = Vec::new();
        for &tree::Guard { kind, ref test, role } in &self.file.guards {
            let mut body = Body::new(self.names, role);
            guards.push(Guard { kind, test: body.expect(test, &Type::Bool)?, role });
            self.lints
                .extend(body.lints.into_iter().chain(lint::phases_in_guard(kind, &body.uses)));
            self.permit(EvalContext::Node, body.uses)?;
        }
        if !guards.iter().any(|guard| guard.kind == GuardKind::Enter) {
            let error =
                SourceError::new(self.file.end, "the model does not say when a node may enter");
            return Err(error.help("add `enter when` and a condition"));
        }
        Ok(guards)
    }

    fn param_order(&self) -> Vec<usize> {
        let index = |key: &Use| if let Use::Param(index) = *key { Some(index) } else { None };
        self.calls.order.iter().filter_map(index).collect()
    }

    fn vars(&mut self) -> Result<Vec<Var>> {
        let mut vars = Vec::new();
        for tree::Var { name, ty, value, durable, role } in &self.file.vars {
            let field = Field { name: name.text.clone(), ty: self.names.resolve_for_var(ty)? };
            let context = EvalContext::FirstValue(vars.len());
            let first = match value {
                _ if field.ty.has_timers() => {
                    timer::stopped_at_first(value.as_ref()).map(|()| None)?
                }
                Some(value) => Some(self.expr_in(*role, value, &field.ty, context)?.expr),
                None => {
                    return Err(SourceError::new(
                        name.span,
                        format!("`{}` needs a first value", name.text),
                    ));
                }
            };
            vars.push(Var { field, first, durable: *durable, role: *role });
        }
        Ok(vars)
    }

    fn handlers(&mut self) -> Result<Vec<Handler>> {
        let (mut handlers, mut actions) = (Vec::new(), 0);
        for written in &self.file.handlers {
            let mut body = Body::new(self.names, written.role);
            let handler = body.handler(written, actions)?;
            let uses = self.permit(EvalContext::Node, body.uses.clone())?;
            if handler.trigger == Trigger::Enter && uses.contains(&Use::Leave) {
                let span = self.calls.through_calls(&body.uses)[&Use::Leave];
                let error =
                    SourceError::new(span, "a node cannot leave in the step in which it enters");
                return Err(error.help("no state would show it inside; leave from an `action`"));
            }
            let may_withdraw = uses.contains(&Use::Withdraw);
            self.lints.extend(body.lints);
            self.lints.extend(lint::impossible_phases(&handler, &body.uses, may_withdraw));
            actions += usize::from(matches!(handler.trigger, Trigger::Action(_)));
            handlers.push(handler);
        }
        Ok(handlers)
    }

    fn every_message_is_handled(&self, program: &Program) -> Result<()> {
        for (kind, message) in program.messages.iter().enumerate() {
            if let Some(&span) = self.mentioned.get(&Use::Send(kind))
                && !program.handlers.iter().any(|handler| handler.trigger == Trigger::Message(kind))
            {
                let name = &message.name;
                let error = SourceError::new(span, format!("`{name}` is sent but has no handler"));
                return Err(error.help(format!("add `on {name} from j {{ }}`")));
            }
            for (index, Role { name: role, .. }) in program.roles.iter().enumerate() {
                if let Some(&span) = self.mentioned.get(&Use::SendTo(kind, index))
                    && !program.handles(Some(index), Trigger::Message(kind))
                {
                    let name = &message.name;
                    let error = SourceError::new(
                        span,
                        format!("the role `{role}` has no handler for `{name}`"),
                    );
                    return Err(error.help(format!("add `on {name} from j {{ }}` to it")));
                }
            }
        }
        Ok(())
    }
}
