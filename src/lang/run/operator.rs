//! What the operators do to values.

use itertools::Itertools;

use super::{
    Value,
    machine::{Machine, Result},
};
use crate::lang::{
    diagnostic::counted,
    ir::{Comparison, Expr, Operator, Unary},
    source::Span,
};

impl Machine<'_> {
    pub fn unary(&mut self, operator: Unary, operand: &Expr, span: Span) -> Result<Value> {
        let value = self.eval(operand)?;
        match operator {
            Unary::Not => Ok((!value.is_true()).into()),
            Unary::Negate => self.fitting(value.scalar().checked_neg(), span),
            Unary::Abs => self.fitting(value.scalar().checked_abs(), span),
            Unary::Len => Ok(Value::count(value.items().len())),
            Unary::PlaceIn(role) => {
                Ok(Value::count(value.scalar() as usize - self.at.topology.members(role).start))
            }
            Unary::ToNode => self.existing_node(value, span),
        }
    }

    pub fn apply(&mut self, a: Value, operator: Operator, b: Value, span: Span) -> Result<Value> {
        if !matches!(operator, Operator::Index) {
            self.spend(a.size() + b.size(), span)?;
        }
        let in_b = |item: &&Value| b.items().binary_search(item).is_ok();
        let made = match operator {
            Operator::Add => return self.fitting(a.scalar().checked_add(b.scalar()), span),
            Operator::Subtract => return self.fitting(a.scalar().checked_sub(b.scalar()), span),
            Operator::Multiply => return self.fitting(a.scalar().checked_mul(b.scalar()), span),
            Operator::Divide | Operator::Remainder if b.scalar() == 0 => {
                return Err(self.fault(span, "divides by zero"));
            }
            Operator::Divide => {
                return self.fitting(a.scalar().checked_div_euclid(b.scalar()), span);
            }
            Operator::Index => return Ok(a.items()[self.position(&a, &b, span)?].clone()),
            Operator::Remainder => Value::Scalar(a.scalar().wrapping_rem_euclid(b.scalar())),
            Operator::Min => a.min(b),
            Operator::Max => a.max(b),
            Operator::Compare(how) => compare(&a, how, &b).into(),
            Operator::CompareSets(how) => compare_sets(a.items(), how, b.items()).into(),
            Operator::Range => {
                let range = a.scalar()..b.scalar();
                self.within_size(range.size_hint().0, span)?;
                range.map(Value::Scalar).collect()
            }
            Operator::Concatenate => a.items().iter().chain(b.items()).cloned().collect(),
            Operator::Union => a.items().iter().merge(b.items()).dedup().cloned().collect(),
            Operator::Intersection => a.items().iter().filter(in_b).cloned().collect(),
            Operator::Difference => a.items().iter().filter(|item| !in_b(item)).cloned().collect(),
        };
        self.admit(made, span)
    }

    /// An index that is known to be within its collection.
    pub fn position(&self, collection: &Value, index: &Value, span: Span) -> Result<usize> {
        let (index, length) = (index.scalar(), collection.items().len());
        usize::try_from(index).ok().filter(|&index| index < length).ok_or_else(|| {
            let elements = counted(length, "element");
            self.fault(span, &format!("is out of range: the index is {index}, with {elements}"))
        })
    }

    fn fitting(&self, number: Option<i64>, span: Span) -> Result<Value> {
        number.map(Value::Scalar).ok_or_else(|| self.fault(span, "overflows 64 bits"))
    }

    fn existing_node(&self, number: Value, span: Span) -> Result<Value> {
        let (asked, last) = (number.scalar(), self.at.topology.nodes() as i64 - 1);
        if (0..=last).contains(&asked) {
            return Ok(number);
        }
        Err(self.fault(span, &format!("names node {asked}, but the nodes are 0 to {last}")))
    }
}

fn compare(a: &Value, how: Comparison, b: &Value) -> bool {
    match how {
        Comparison::Equal => a == b,
        Comparison::NotEqual => a != b,
        Comparison::Less => a < b,
        Comparison::AtMost => a <= b,
        Comparison::Greater => a > b,
        Comparison::AtLeast => a >= b,
        Comparison::In => b.items().contains(a),
        Comparison::NotIn => !b.items().contains(a),
    }
}

fn compare_sets(a: &[Value], how: Comparison, b: &[Value]) -> bool {
    let (inner, outer) =
        if matches!(how, Comparison::Less | Comparison::AtMost) { (a, b) } else { (b, a) };
    let may_be_equal = matches!(how, Comparison::AtMost | Comparison::AtLeast);
    (may_be_equal || inner.len() < outer.len())
        && inner.iter().all(|item| outer.binary_search(item).is_ok())
}
