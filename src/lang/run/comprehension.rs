//! Evaluates comprehensions, and the functions that consume them.

use std::collections::BTreeSet;

use super::{
    Value,
    machine::{Machine, Result},
};
use crate::lang::{
    ir::{Clause, Collection, Expr, Generator, Operator, Reduction},
    source::Span,
    types::Type,
};

/// Takes one element, and says whether it wants more.
type Consumer<'c, 'a> = &'c mut dyn FnMut(&mut Machine<'a>, Value) -> Result<bool>;

impl<'a> Machine<'a> {
    pub fn collect(&mut self, into: &Collection, from: &Generator, span: Span) -> Result<Value> {
        let value = match into {
            Collection::Set => self.collect_set(from, span),
            Collection::List => self.collect_list(from, span),
            Collection::Map(key) => self.collect_map(key, from, span),
        }?;
        self.admit(value, span)
    }

    fn collect_set(&mut self, from: &Generator, span: Span) -> Result<Value> {
        let mut set = BTreeSet::new();
        self.generate(&from.clauses, &from.element, &mut |machine, element| {
            machine.spend(element.size(), span)?;
            set.insert(element);
            machine.within_size(set.len(), span).map(|()| true)
        })?;
        Ok(Value::from_iter(set))
    }

    fn collect_list(&mut self, from: &Generator, span: Span) -> Result<Value> {
        let mut list = Vec::new();
        self.generate(&from.clauses, &from.element, &mut |machine, element| {
            list.push(element);
            machine.within_size(list.len(), span).map(|()| true)
        })?;
        Ok(Value::from_iter(list))
    }

    fn collect_map(&mut self, key: &Type, from: &Generator, span: Span) -> Result<Value> {
        let topology = self.at.topology;
        let keys = match key {
            Type::Enum(declared) => 0..declared.values.len(),
            Type::Role(role, _) => topology.members(*role),
            _ => 0..topology.nodes(),
        };
        let name = |place: usize| match key {
            Type::Enum(declared) => format!("`{}`", declared.values[place]),
            _ => topology.roles().name(keys.start + place),
        };
        let mut entries = vec![None; keys.len()];
        self.generate(&from.clauses, &from.element, &mut |machine, entry| {
            let (place, value) =
                (entry.items()[0].scalar() as usize - keys.start, entry.items()[1].clone());
            match entries[place].replace(value) {
                None => Ok(true),
                Some(_) => Err(machine.fault(span, &format!("gives {} two entries", name(place)))),
            }
        })?;
        match entries.iter().position(Option::is_none) {
            None => Ok(entries.into_iter().flatten().collect()),
            Some(place) => Err(self.fault(span, &format!("gives {} no entry", name(place)))),
        }
    }

    pub fn reduce(&mut self, reduction: Reduction, from: &Generator, span: Span) -> Result<Value> {
        // With bools as 0 and 1, `all` is their least, `any` their greatest and `count` their sum.
        let (operator, mut result, decisive) = match reduction {
            Reduction::All => (Operator::Min, Some(true.into()), Some(false.into())),
            Reduction::Any => (Operator::Max, Some(false.into()), Some(true.into())),
            Reduction::Count | Reduction::Sum => (Operator::Add, Some(Value::Scalar(0)), None),
            Reduction::Min => (Operator::Min, None, None),
            Reduction::Max => (Operator::Max, None, None),
        };
        self.generate(&from.clauses, &from.element, &mut |machine, element| {
            result = Some(match result.take() {
                Some(so_far) => machine.apply(so_far, operator, element, span)?,
                None => element,
            });
            Ok(result != decisive)
        })?;
        result.ok_or_else(|| self.fault(span, "has no elements to pick from"))
    }

    /// Feeds the consumer, and says whether it still wants more.
    fn generate(
        &mut self,
        clauses: &[Clause],
        element: &Expr,
        consume: Consumer<'_, 'a>,
    ) -> Result<bool> {
        match clauses {
            [] => {
                let value = self.eval(element)?;
                consume(self, value)
            }
            [Clause::If(test), rest @ ..] => {
                if self.test(test)? {
                    self.generate(rest, element, consume)
                } else {
                    Ok(true)
                }
            }
            [Clause::For(pattern, source), rest @ ..] => {
                for item in self.eval(source)?.items() {
                    self.bind(pattern, item, source.span)?;
                    if !self.generate(rest, element, consume)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
        }
    }
}
