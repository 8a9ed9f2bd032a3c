//! Evaluates expressions.

use std::collections::BTreeSet;

use super::{
    Message, Value,
    machine::{Machine, Result},
};
use crate::{
    lang::{
        ir::{Builtin, Expr, ExprKind, Operator, Var, overlap},
        source::Span,
        types::Type,
    },
    protocol::{Context, Node, View},
};

impl<'a> Machine<'a> {
    pub fn eval(&mut self, expr: &Expr) -> Result<Value> {
        let span = expr.span;
        self.spend(1, span)?;
        match &expr.kind {
            ExprKind::Scalar(number) => Ok(Value::Scalar(*number)),
            ExprKind::None => Ok(Value::None),
            ExprKind::Local(slot) => Ok(self.locals[*slot].clone()),
            ExprKind::Param(param) => Ok(self.params[*param].clone()),
            ExprKind::Var(var) => Ok(self.vars[*var].clone()),
            ExprKind::Nodes => self.node_set(0..self.at.topology.nodes(), span),
            ExprKind::Members(role) => {
                match (&self.program.roles[*role].count, self.at.topology.members(*role)) {
                    (Some(_), members) => self.node_set(members, span),
                    (None, members) => Ok(Value::node(members.start)),
                }
            }
            ExprKind::Builtin(builtin) => self.builtin(self.at, *builtin, span),
            ExprKind::VarOf(node, var) => self.var_of(node, *var),
            ExprKind::BuiltinOf(node, builtin) => self.builtin_of(node, *builtin),
            ExprKind::InFlight(kind) => self.in_flight(*kind, span),
            ExprKind::Tuple(parts) | ExprKind::List(parts) => self.sequence(parts, span),
            ExprKind::Set(elements) => self.set(elements, span),
            ExprKind::Collect(collection, generator) => self.collect(collection, generator, span),
            ExprKind::Reduce(reduction, generator) => self.reduce(*reduction, generator, span),
            ExprKind::Unwrap(inner) => self.unwrap(inner),
            ExprKind::Narrow(inner, ty) => self.narrow(inner, ty),
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand, span),
            ExprKind::And(operands) => self.short_circuit(operands, false),
            ExprKind::Or(operands) => self.short_circuit(operands, true),
            ExprKind::Chain(first, rest) => self.chain(first, rest, span),
            ExprKind::Conditional(arms, otherwise) => {
                self.pick(arms, otherwise).and_then(|value| self.eval(value))
            }
            ExprKind::Call(function, args) => self.call(*function, args),
            ExprKind::Pop(place, end) => self.pop(place, *end),
        }
    }

    pub fn test(&mut self, expr: &Expr) -> Result<bool> {
        Ok(self.eval(expr)?.is_true())
    }

    /// Evaluates something that outlives the evaluation, so that its size counts as work.
    pub fn store(&mut self, expr: &Expr) -> Result<Value> {
        let value = self.eval(expr)?;
        self.admit(value, expr.span)
    }

    pub fn eval_all(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            values.push(self.eval(expr)?);
        }
        Ok(values)
    }

    /// The first arm whose test holds.
    pub fn pick<'t, T>(&mut self, arms: &'t [(Expr, T)], otherwise: &'t T) -> Result<&'t T> {
        for (test, arm) in arms {
            if self.test(test)? {
                return Ok(arm);
            }
        }
        Ok(otherwise)
    }

    fn builtin(&mut self, at: Context, builtin: Builtin, span: Span) -> Result<Value> {
        let Context { node, phase, topology } = at;
        match builtin {
            Builtin::Itself => Ok(Value::node(node)),
            Builtin::Parent => Ok(Value::node(topology.parent(node))),
            Builtin::Successor => Ok(Value::node(topology.successor(node))),
            Builtin::InPhase(asked) => Ok((phase == asked).into()),
            Builtin::Others => self.node_set(at.others(), span),
            Builtin::Quorum => self.node_set(topology.quorum(node).iter().copied(), span),
        }
    }

    fn node_set(&mut self, ascending: impl Iterator<Item = Node>, span: Span) -> Result<Value> {
        self.admit(ascending.map(Value::node).collect(), span)
    }

    fn whole_state(&self) -> &'a View<'a, Vec<Value>, Message> {
        self.view.expect("the type checker lets only claims read the whole state")
    }

    fn var_of(&mut self, node: &Expr, var: usize) -> Result<Value> {
        let (span, node) = (node.span, self.eval(node)?.scalar() as Node);
        let Var { field, role, .. } = &self.program.vars[var];
        if !overlap(*role, Context { node, ..self.at }.role()) {
            let name = self.at.topology.roles().name(node);
            return Err(self.fault(span, &format!("is {name}, which has no `{}`", field.name)));
        }
        Ok(self.whole_state().states[node][var].clone())
    }

    fn builtin_of(&mut self, node: &Expr, builtin: Builtin) -> Result<Value> {
        let (span, node) = (node.span, self.eval(node)?.scalar() as Node);
        match builtin {
            Builtin::InPhase(asked) => Ok((self.whole_state().phases[node] == asked).into()),
            _ => self.builtin(Context { node, ..self.at }, builtin, span),
        }
    }

    fn in_flight(&mut self, kind: usize, span: Span) -> Result<Value> {
        let messages = &self.whole_state().in_flight;
        self.spend(messages.len(), span)?;
        Ok(Value::count(messages.iter().filter(|sent| sent.message.kind == kind).count()))
    }

    fn sequence(&mut self, parts: &[Expr], span: Span) -> Result<Value> {
        let parts = self.eval_all(parts)?;
        self.admit(Value::from_iter(parts), span)
    }

    fn set(&mut self, elements: &[Expr], span: Span) -> Result<Value> {
        let elements = self.eval_all(elements)?;
        self.spend(elements.iter().map(Value::size).sum(), span)?;
        self.admit(Value::from_iter(BTreeSet::from_iter(elements)), span)
    }

    fn unwrap(&mut self, inner: &Expr) -> Result<Value> {
        let value = self.eval(inner)?;
        self.present(&value, inner.span)?;
        Ok(value)
    }

    pub fn present(&self, value: &Value, span: Span) -> Result<()> {
        match value {
            Value::None => Err(self.fault(span, "gives none where a value is needed")),
            _ => Ok(()),
        }
    }

    fn narrow(&mut self, inner: &Expr, ty: &Type) -> Result<Value> {
        let value = self.eval(inner)?;
        self.spend(value.size(), inner.span)?;
        let topology = self.at.topology;
        if value.conforms_to(ty, topology) {
            return Ok(value);
        }
        let misfit = match value {
            _ if topology.roles().is_empty() => "holds none".to_owned(),
            Value::Scalar(node) => format!("is {}", topology.roles().name(node as Node)),
            _ => "holds none, or a node of another role,".to_owned(),
        };
        Err(self.fault(inner.span, &format!("{misfit} where `{ty}` is needed")))
    }

    fn short_circuit(&mut self, operands: &[Expr], decisive: bool) -> Result<Value> {
        for operand in operands {
            if self.test(operand)? == decisive {
                return Ok(decisive.into());
            }
        }
        Ok((!decisive).into())
    }

    fn chain(&mut self, first: &Expr, rest: &[(Operator, Expr)], span: Span) -> Result<Value> {
        let mut left = self.eval(first)?;
        for (operator, operand) in rest {
            let right = self.eval(operand)?;
            left = self.apply(left, *operator, right, span)?;
        }
        Ok(left)
    }

    fn call(&mut self, function: usize, args: &[Expr]) -> Result<Value> {
        let (body, args) = (&self.program.functions[function], self.eval_all(args)?);
        self.with_frame(args, |machine| machine.eval(body))
    }
}
