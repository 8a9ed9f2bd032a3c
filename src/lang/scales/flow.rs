//! Runs every handler, guard and claim on shapes, for each node and each sender.
//!
//! Conditions are not decided: every branch is taken. A node that gets a name is tried as each node
//! in turn, so `seen[j]` meets only what belongs to the same j.

use std::mem;

use itertools::{Itertools, iproduct};

use super::shape::{Algebra, Interval, Shape};
use crate::{
    lang::{
        Value,
        ir::{
            Edit, Field, GuardKind, Handler, Owner, Pattern, Place, Program, Stmt, Trigger, Var,
            overlap,
        },
        source::Span,
        types::Type,
    },
    protocol::{Node, Topology},
};

/// A loop of unknown length that still raises a number after this many passes may do so for ever.
const MAX_PASSES: usize = 8;

/// The analysis has used up its operations.
pub struct TooLarge;

pub type Result<T = ()> = std::result::Result<T, TooLarge>;

pub struct Flow<'a> {
    pub program: &'a Program,
    pub topology: &'a Topology,
    pub algebra: Algebra,
    /// How many nodes it tells apart: all of them, or else 1.
    pub width: usize,
    pub params: Vec<Shape>,
    /// Each node's variables before a step.
    pub variables: Vec<Vec<Shape>>,
    /// The fields of each kind of message, by sender and receiver.
    pub messages: Vec<Vec<Vec<Vec<Shape>>>>,
    /// The running node, with its variables and locals at this point of the step.
    pub node: Node,
    pub vars: Vec<Shape>,
    pub locals: Vec<Shape>,
    pub is_leaving: bool,
    pub operations_left: usize,
}

impl Flow<'_> {
    pub fn run(&mut self, params: &[Value]) -> Result {
        let (program, width) = (self.program, self.width);
        for (param, value) in program.params.iter().zip(params) {
            let shape = self.constant(value, &param.field.ty);
            self.params.push(shape);
        }
        for node in 0..width {
            let role = self.role_of(node);
            let own = |var: &Var| {
                if overlap(var.role, role) {
                    self.slots_of(&var.field.ty)
                } else {
                    Ok(Shape::Plain)
                }
            };
            let slots = program.vars.iter().map(own).try_collect()?;
            self.variables.push(slots);
        }
        for kind in &program.messages {
            let mut from_one = |_| (0..width).map(|_| self.slots(&kind.fields)).try_collect();
            let by_sender = (0..width).map(&mut from_one).try_collect()?;
            self.messages.push(by_sender);
        }
        for claim in &program.claims {
            self.eval(&claim.expr)?;
        }
        for node in 0..width {
            let role = self.role_of(node);
            (self.node, self.vars) = (node, self.variables[node].clone());
            self.eval_all(
                program.guards.iter().filter(|it| overlap(it.role, role)).map(|it| &it.test),
            )?;
            for (_, handler) in program.handlers_of(role) {
                self.handle(handler)?;
            }
        }
        Ok(())
    }

    /// Where nodes are not told apart, the one that stands for all has the code of every role.
    fn role_of(&self, node: Node) -> Owner {
        self.topology.roles().of(node).filter(|_| self.width > 1).map(|(role, _)| role)
    }

    pub fn spend(&mut self, operations: usize) -> Result {
        self.operations_left = self.operations_left.checked_sub(operations).ok_or(TooLarge)?;
        Ok(())
    }

    /// A node, if the analysis tells nodes apart.
    pub fn known(&self, node: Node) -> Shape {
        Shape::Node((self.width > 1).then_some(node))
    }

    /// The nodes that a shape may stand for.
    pub fn candidates(&self, node: &Shape) -> std::ops::Range<Node> {
        if let Shape::Node(Some(node)) = *node { node..node + 1 } else { 0..self.width }
    }

    fn slots<'f>(&mut self, fields: impl IntoIterator<Item = &'f Field>) -> Result<Vec<Shape>> {
        fields.into_iter().map(|field| self.slots_of(&field.ty)).collect()
    }

    /// A new slot for each int in a value of this type.
    fn slots_of(&mut self, ty: &Type) -> Result<Shape> {
        self.spend(1)?;
        Ok(match ty.unwrapped() {
            Type::Int => Shape::Offset(self.algebra.classes.new_slot(), Interval::ZERO),
            Type::Node | Type::Role(..) => Shape::Node(None),
            Type::Tuple(parts) => {
                Shape::Tuple(parts.iter().map(|ty| self.slots_of(ty)).try_collect()?)
            }
            Type::Record(record) => Shape::Tuple(self.slots(&record.fields)?.into()),
            // Only a map by node has its entries told apart.
            Type::Map(key, ty) if **key != Type::Node => {
                Shape::Items(self.slots_of(ty)?.into(), None)
            }
            Type::Map(_, ty) => {
                Shape::Map((0..self.width).map(|_| self.slots_of(ty)).try_collect()?)
            }
            Type::Set(ty) if ty.is_node() => self.set_of_nodes(self.algebra.nodes),
            Type::Set(ty) | Type::List(ty) => Shape::Items(self.slots_of(ty)?.into(), None),
            _ => Shape::Plain,
        })
    }

    pub fn set_of_nodes(&self, most: usize) -> Shape {
        Shape::Items(Shape::Node(None).into(), Some(most))
    }

    fn constant(&mut self, value: &Value, ty: &Type) -> Shape {
        let mut common = |ty: &Type| {
            let all = value.items().iter().map(|item| self.constant(item, ty)).collect_vec();
            self.algebra.join_all(&all, Span::default())
        };
        match (value, ty.unwrapped()) {
            (Value::None, _) => Shape::Plain,
            (_, Type::Int) => Shape::Within(Interval::exactly(value.scalar())),
            (_, Type::Node | Type::Role(..)) => self.known(value.scalar() as Node),
            (_, Type::Set(ty) | Type::List(ty)) => {
                Shape::Items(common(ty).into(), Some(value.items().len()))
            }
            (_, Type::Map(key, ty)) if **key != Type::Node => Shape::Items(common(ty).into(), None),
            (_, Type::Map(_, ty)) => Shape::Map(vec![common(ty); self.width].into()),
            (_, ty @ (Type::Tuple(_) | Type::Record(_))) => {
                let parts = value.items().iter().zip(ty.parts());
                Shape::Tuple(parts.map(|(part, ty)| self.constant(part, ty)).collect())
            }
            _ => Shape::Plain,
        }
    }

    fn handle(&mut self, handler: &Handler) -> Result {
        let (program, node) = (self.program, self.node);
        let has_peer = match handler.trigger {
            Trigger::Message(_) | Trigger::CrashOf => true,
            Trigger::Timeout(var) => {
                matches!(&program.vars[var].field.ty, Type::Map(key, _) if key.is_node())
            }
            _ => false,
        };
        for peer in if has_peer { 0..self.width } else { node..node + 1 } {
            let fields = match handler.trigger {
                Trigger::Message(kind) => self.messages[kind][peer][node].clone(),
                _ => Vec::new(),
            };
            let mut names = Vec::new();
            for (pattern, field) in handler.fields.iter().zip(&fields) {
                destructure(pattern, field, &mut names);
            }
            destructure(
                &handler.peer,
                &if has_peer { self.known(peer) } else { Shape::Plain },
                &mut names,
            );
            self.vars = self.variables[node].clone();
            self.for_each_case(names, handler.span, &mut |flow| {
                flow.eval_all(&handler.guard)?;
                flow.block(&handler.body)
            })?;
            self.eval_all(program.guards_of(self.role_of(node), GuardKind::Bound))?;
        }
        Ok(())
    }

    /// Binds a pattern, and goes on once for each node that its names may stand for.
    pub fn bind(
        &mut self,
        pattern: &Pattern,
        value: &Shape,
        span: Span,
        go_on: &mut dyn FnMut(&mut Self) -> Result,
    ) -> Result {
        let mut names = Vec::new();
        destructure(pattern, value, &mut names);
        self.for_each_case(names, span, go_on)
    }

    /// Runs the body of a function or procedure with its arguments as the only locals.
    pub fn call(
        &mut self,
        args: Vec<Shape>,
        span: Span,
        body: &mut dyn FnMut(&mut Self) -> Result,
    ) -> Result {
        let outer = mem::take(&mut self.locals);
        self.for_each_case(args.into_iter().enumerate().collect(), span, body)?;
        self.locals = outer;
        Ok(())
    }

    fn for_each_case(
        &mut self,
        names: Vec<(usize, Shape)>,
        span: Span,
        go_on: &mut dyn FnMut(&mut Self) -> Result,
    ) -> Result {
        let cases_of = |(local, shape): &(usize, Shape)| match shape {
            Shape::Node(None) => (0..self.width).map(|node| (*local, self.known(node))).collect(),
            _ => vec![(*local, shape.clone())],
        };
        let cases = names.iter().map(cases_of).collect_vec().into_iter().multi_cartesian_product();
        self.alternatives(cases, span, |flow, case| {
            for (local, shape) in case {
                flow.locals.truncate(local);
                flow.locals.push(shape);
            }
            go_on(flow)
        })
    }

    /// Runs each alternative from the same variables, and joins what they leave.
    fn alternatives<T>(
        &mut self,
        alternatives: impl IntoIterator<Item = T>,
        span: Span,
        mut run: impl FnMut(&mut Self, T) -> Result,
    ) -> Result {
        let (before, mut after) = (self.vars.clone(), None::<Vec<Shape>>);
        for alternative in alternatives {
            self.spend(1 + before.len())?;
            run(self, alternative)?;
            let own = mem::replace(&mut self.vars, before.clone());
            after = Some(match after {
                Some(earlier) => self.join_variables(&earlier, &own, span),
                None => own,
            });
        }
        self.vars = after.unwrap_or(before);
        Ok(())
    }

    fn join_variables(&mut self, a: &[Shape], b: &[Shape], span: Span) -> Vec<Shape> {
        let join = |(a, b): (&Shape, &Shape)| {
            if a == b { a.clone() } else { self.algebra.join(a, b, span) }
        };
        a.iter().zip(b).map(join).collect()
    }

    fn block(&mut self, mut block: &[Stmt]) -> Result {
        while let [stmt, rest @ ..] = block {
            match stmt {
                Stmt::Let(pattern, source) | Stmt::Choose(pattern, source) => {
                    let value = self.eval(source)?;
                    let value =
                        if matches!(stmt, Stmt::Choose(..)) { value.element() } else { value };
                    return self.bind(pattern, &value, source.span, &mut |flow| flow.block(rest));
                }
                Stmt::Assign(place, value) => {
                    let new = self.eval(value)?;
                    self.store(place, &new, place.span.to(value.span))?;
                }
                Stmt::SetTimer(place, ticks) => {
                    self.read(place)?;
                    let length = self.eval(ticks)?;
                    self.algebra.obstruct(&length, place.span.to(ticks.span));
                }
                Stmt::Update(place, operator, operand) => {
                    let span = place.span.to(operand.span);
                    let (old, operand) = (self.read(place)?, self.eval(operand)?);
                    let new = self.apply(&old, *operator, &operand, span);
                    self.store(place, &new, span)?;
                }
                Stmt::Edit(place, edit, element) => {
                    let span = place.span.to(element.span);
                    let (old, element) = (self.read(place)?, self.eval(element)?);
                    match edit {
                        Edit::Remove => self.algebra.compare(&old.element(), &element, span),
                        _ => self.store(place, &Shape::Items(element.into(), None), span)?,
                    }
                }
                Stmt::If(arms, otherwise) => {
                    self.eval_all(arms.iter().map(|(test, _)| test))?;
                    let blocks = arms.iter().map(|(_, block)| block).chain([otherwise]);
                    self.alternatives(blocks, arms[0].0.span, |flow, block| flow.block(block))?;
                }
                Stmt::For(pattern, source, body) => {
                    let items = self.eval(source)?;
                    self.repeat(pattern, &items, body, source.span)?;
                }
                Stmt::Send { kind, fields, to } => {
                    let (values, receivers) = (self.eval_all(fields)?, self.eval(to)?);
                    let sent = values.iter().zip(fields).enumerate();
                    for ((field, (value, expr)), to) in iproduct!(sent, self.candidates(&receivers))
                    {
                        self.algebra.keep(value, expr.span);
                        self.algebra.join(
                            &self.messages[*kind][self.node][to][field],
                            value,
                            expr.span,
                        );
                    }
                }
                Stmt::Call { procedure, args, span } => {
                    let (body, args) = (&self.program.procedures[*procedure], self.eval_all(args)?);
                    self.call(args, *span, &mut |flow| flow.block(body))?;
                }
                Stmt::Assert(test) => _ = self.eval(test)?,
                // Within `on exit` a `leave` fails, so it goes no deeper.
                Stmt::Leave(span) if !self.is_leaving => {
                    self.is_leaving = true;
                    let handlers = self.program.handlers_of(self.role_of(self.node));
                    for (_, on_exit) in handlers.filter(|(_, it)| it.trigger == Trigger::Exit) {
                        let before = self.vars.clone();
                        self.call(Vec::new(), *span, &mut |flow| flow.block(&on_exit.body))?;
                        self.vars = self.join_variables(&before, &self.vars.clone(), *span);
                    }
                    self.is_leaving = false;
                }
                Stmt::Withdraw(_) | Stmt::Leave(_) => {}
            }
            block = rest;
        }
        Ok(())
    }

    /// Goes through a loop until its variables are stable, or as often as it can run.
    fn repeat(&mut self, pattern: &Pattern, items: &Shape, body: &[Stmt], span: Span) -> Result {
        let most = items.most_items().filter(|&most| most <= MAX_PASSES.max(self.algebra.nodes));
        for pass in 1..=most.unwrap_or(MAX_PASSES) {
            let before = self.vars.clone();
            self.bind(pattern, &items.element(), span, &mut |flow| flow.block(body))?;
            let after = mem::take(&mut self.vars);
            self.vars = self.join_variables(&before, &after, span);
            if self.vars == before {
                break;
            }
            if most.is_none() && pass == MAX_PASSES {
                let [before, after] =
                    [&before, &self.vars].map(|vars| vars.iter().flat_map(Shape::numbers));
                for (_, rising) in before.zip(after).filter(|(before, after)| before != after) {
                    self.algebra.obstruct(rising, span);
                }
            }
        }
        Ok(())
    }

    pub fn read(&mut self, place: &Place) -> Result<Shape> {
        let mut part = self.vars[place.var].clone();
        for index in self.eval_all(&place.path)? {
            part = self.index(&part, &index, place.span);
        }
        Ok(part)
    }

    fn store(&mut self, place: &Place, value: &Shape, span: Span) -> Result {
        let (path, old) = (self.eval_all(&place.path)?, self.vars[place.var].clone());
        self.algebra.keep(value, span);
        self.vars[place.var] = match (self.stored_in(&old, &path, value, span), value) {
            // A whole int is replaced, so its earlier offset no longer counts.
            (Shape::Offset(slot, _), &Shape::Offset(_, offset)) => Shape::Offset(slot, offset),
            // No set has more nodes than there are.
            (Shape::Items(element, _), _) => Shape::Items(element, old.most_items()),
            (joined, _) => joined,
        };
        Ok(())
    }

    /// A whole, one of whose parts may have been replaced by a value.
    fn stored_in(&mut self, whole: &Shape, path: &[Shape], value: &Shape, span: Span) -> Shape {
        let [index, deeper @ ..] = path else { return self.algebra.join(whole, value, span) };
        let mut with_parts = |parts: &[Shape], places: std::ops::Range<usize>| {
            let mut parts = parts.to_vec();
            for part in &mut parts[places] {
                *part = self.stored_in(part, deeper, value, span);
            }
            parts.into()
        };
        match (whole, index) {
            (Shape::Map(entries), &Shape::Node(Some(node))) => {
                Shape::Map(with_parts(entries, node..node + 1))
            }
            (Shape::Map(entries), _) => Shape::Map(with_parts(entries, 0..entries.len())),
            (Shape::Tuple(parts), &Shape::Within(Interval { low, .. })) => {
                Shape::Tuple(with_parts(parts, low as usize..low as usize + 1))
            }
            _ => {
                self.algebra.obstruct(index, span);
                let element = self.stored_in(&whole.element(), deeper, value, span);
                Shape::Items(element.into(), whole.most_items())
            }
        }
    }
}

/// Appends each local that a pattern binds, with its part of the value.
fn destructure(pattern: &Pattern, value: &Shape, names: &mut Vec<(usize, Shape)>) {
    match pattern {
        Pattern::Ignore => {}
        Pattern::Local(local) => names.push((*local, value.clone())),
        Pattern::Tuple(patterns) => {
            for (index, pattern) in patterns.iter().enumerate() {
                let part = if let Shape::Tuple(parts) = value { &parts[index] } else { value };
                destructure(pattern, part, names);
            }
        }
    }
}
