//! The grammar of expressions, with Python's precedences.

use super::{
    parser::{Parser, too_deep},
    token::Kind,
    tree::*,
};
use crate::lang::{
    diagnostic::{Result, SourceError},
    limits::MAX_NESTING,
    source::Span,
};

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Conditional,
    Or,
    And,
    Not,
    Comparison,
    Union,
    Intersection,
    Sum,
    Product,
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        let start = self.peek().span;
        let mut value = self.unconditional()?;
        let mut arms = Vec::new();
        while self.at_conditional() {
            self.advance();
            let test = self.unconditional()?;
            self.expect("else")?;
            arms.push((test, std::mem::replace(&mut value, self.unconditional()?)));
        }
        if arms.is_empty() {
            return Ok(value);
        }
        self.finish(start, ExprKind::Conditional(arms, Box::new(value)))
    }

    /// An `if` that starts a line starts a statement, unless `else` follows its test.
    fn at_conditional(&mut self) -> bool {
        let has_else = |ahead: &mut Self| {
            ahead.advance();
            ahead.unconditional().is_ok() && ahead.at("else")
        };
        self.at("if") && (!self.at_line_break() || self.looking_at(has_else))
    }

    fn unconditional(&mut self) -> Result<Expr> {
        self.tighter_than(Precedence::Conditional)
    }

    /// No statement starts with a binary operator, so one that starts a line continues the last.
    fn tighter_than(&mut self, floor: Precedence) -> Result<Expr> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let mut left = parser.prefixed(floor)?;
            while let Some(precedence) = parser.precedence().filter(|&next| next > floor) {
                let kind = match precedence {
                    Precedence::Or => ExprKind::Or(parser.operands(left, precedence)?),
                    Precedence::And => ExprKind::And(parser.operands(left, precedence)?),
                    Precedence::Comparison => parser.comparison(left)?,
                    _ => parser.chain(left, precedence)?,
                };
                left = parser.finish(start, kind)?;
            }
            Ok(left)
        })
    }

    fn precedence(&self) -> Option<Precedence> {
        Some(match self.peek().text {
            "or" => Precedence::Or,
            "and" => Precedence::And,
            "|" => Precedence::Union,
            "&" => Precedence::Intersection,
            "+" | "-" => Precedence::Sum,
            "*" | "/" | "%" => Precedence::Product,
            _ => self.peek_comparison().map(|_| Precedence::Comparison)?,
        })
    }

    fn peek_comparison(&self) -> Option<Comparison> {
        Some(match self.peek().text {
            "==" => Comparison::Equal,
            "!=" => Comparison::NotEqual,
            "<" => Comparison::Less,
            "<=" => Comparison::AtMost,
            ">" => Comparison::Greater,
            ">=" => Comparison::AtLeast,
            "in" => Comparison::In,
            "not" if self.peek_second().text == "in" => Comparison::NotIn,
            _ => return None,
        })
    }

    fn operands(&mut self, first: Expr, precedence: Precedence) -> Result<Vec<Expr>> {
        let mut operands = vec![first];
        while self.precedence() == Some(precedence) {
            self.advance();
            operands.push(self.tighter_than(precedence)?);
        }
        Ok(operands)
    }

    fn comparison(&mut self, left: Expr) -> Result<ExprKind> {
        let comparison = self.peek_comparison().ok_or_else(|| self.expected("a comparison"))?;
        self.eat("not");
        self.advance();
        let right = self.tighter_than(Precedence::Comparison)?;
        if self.peek_comparison().is_some() {
            let error = SourceError::new(self.peek().span, "comparisons do not chain");
            return Err(error.help("write `a < b and b < c`"));
        }
        Ok(ExprKind::Compare(Box::new(left), comparison, Box::new(right)))
    }

    fn chain(&mut self, first: Expr, precedence: Precedence) -> Result<ExprKind> {
        let mut rest = Vec::new();
        while self.precedence() == Some(precedence)
            && let Some(operator) = Operator::written(self.peek().text)
        {
            self.advance();
            rest.push((operator, self.tighter_than(precedence)?));
        }
        Ok(ExprKind::Chain(Box::new(first), rest))
    }

    fn prefixed(&mut self, floor: Precedence) -> Result<Expr> {
        let start = self.peek().span;
        let kind = if self.eat("not") {
            ExprKind::Not(Box::new(self.tighter_than(floor.max(Precedence::Not))?))
        } else if self.eat("-") {
            ExprKind::Negate(Box::new(self.tighter_than(Precedence::Product)?))
        } else {
            let kind = self.primary()?;
            return self.suffixed(start, kind);
        };
        self.finish(start, kind)
    }

    fn suffixed(&mut self, start: Span, mut kind: ExprKind) -> Result<Expr> {
        loop {
            let expr = self.finish(start, kind)?;
            kind = if self.eat_on_this_line("[") {
                let index = self.bracketed(Self::expression)?;
                self.expect("]")?;
                ExprKind::Index(Box::new(expr), Box::new(index))
            } else if self.eat(".") {
                self.member(Box::new(expr))?
            } else {
                return Ok(expr);
            };
        }
    }

    fn member(&mut self, owner: Box<Expr>) -> Result<ExprKind> {
        if self.peek().kind == Kind::Number {
            let help = "a tuple's part is written `t[0]`, and all numbers are whole";
            return Err(self.expected("a name").help(help));
        }
        let name = self.name("a name")?;
        if self.eat_on_this_line("(") {
            return Ok(ExprKind::Method(owner, name, self.arguments()?));
        }
        Ok(ExprKind::Member(owner, name))
    }

    fn primary(&mut self) -> Result<ExprKind> {
        let token = self.peek();
        let rest: fn(&mut Self) -> Result<ExprKind> = match token.text {
            "true" => |_| Ok(ExprKind::Bool(true)),
            "false" => |_| Ok(ExprKind::Bool(false)),
            "none" => |_| Ok(ExprKind::None),
            "(" => |parser| parser.bracketed(Self::parenthesised),
            "[" => |parser| parser.bracketed(Self::list_display),
            "{" => |parser| parser.bracketed(Self::set_or_map_display),
            _ if token.kind == Kind::Number => Self::number,
            _ if self.at_name() && !(token.starts_line && self.at_two_names()) => {
                return self.name_or_call();
            }
            _ => return Err(self.expected("an expression")),
        };
        self.advance();
        rest(self)
    }

    fn number(&mut self) -> Result<ExprKind> {
        let token = self.previous();
        let too_large = |_| SourceError::new(token.span, "this number does not fit in 64 bits");
        token.text.parse().map(ExprKind::Int).map_err(too_large)
    }

    fn name_or_call(&mut self) -> Result<ExprKind> {
        let name = self.name("a name")?;
        if self.eat_on_this_line("(") {
            return Ok(ExprKind::Call(name, self.arguments()?));
        }
        Ok(ExprKind::Name(name))
    }

    /// What follows the `(` of a call.
    pub fn arguments(&mut self) -> Result<Vec<Expr>> {
        self.bracketed(|parser| parser.list(")", Self::argument))
    }

    fn argument(&mut self) -> Result<Expr> {
        let value = self.expression()?;
        if !self.at("for") {
            return Ok(value);
        }
        let start = value.span;
        let kind = ExprKind::Comprehension(Shape::Bare, Box::new(value), self.clauses()?);
        self.finish(start, kind)
    }

    fn parenthesised(&mut self) -> Result<ExprKind> {
        let first = self.argument()?;
        if self.eat(")") {
            return Ok(first.kind);
        }
        self.rest_of_list(first, ")", Self::expression).map(ExprKind::Tuple)
    }

    fn list_display(&mut self) -> Result<ExprKind> {
        if self.eat("]") {
            return Ok(ExprKind::List(Vec::new()));
        }
        let first = self.expression()?;
        if self.at("for") {
            return self.comprehension(Shape::List, first, "]");
        }
        self.rest_of_list(first, "]", Self::expression).map(ExprKind::List)
    }

    fn set_or_map_display(&mut self) -> Result<ExprKind> {
        if self.eat("}") {
            return Ok(ExprKind::Set(Vec::new()));
        }
        let first = self.expression()?;
        if self.at("for") {
            return self.comprehension(Shape::Set, first, "}");
        }
        if self.eat(":") {
            return self.map_display(first);
        }
        self.rest_of_list(first, "}", Self::expression).map(ExprKind::Set)
    }

    fn map_display(&mut self, key: Expr) -> Result<ExprKind> {
        let (start, value) = (key.span, self.expression()?);
        if !self.at("for") {
            return Err(self.expected("`for`").help("a map is written `{j: e for j in nodes}`"));
        }
        let entry = self.finish(start, ExprKind::Tuple(vec![key, value]))?;
        self.comprehension(Shape::Map, entry, "}")
    }

    fn comprehension(&mut self, shape: Shape, element: Expr, close: &str) -> Result<ExprKind> {
        let clauses = self.clauses()?;
        self.eat(",");
        self.expect(close)?;
        Ok(ExprKind::Comprehension(shape, Box::new(element), clauses))
    }

    fn clauses(&mut self) -> Result<Vec<Clause>> {
        let mut clauses = Vec::new();
        loop {
            if self.eat("for") {
                let pattern = self.patterns()?;
                self.expect("in")?;
                clauses.push(Clause::For(pattern, self.unconditional()?));
            } else if self.eat("if") {
                clauses.push(Clause::If(self.unconditional()?));
            } else {
                return Ok(clauses);
            }
        }
    }

    fn eat_on_this_line(&mut self, text: &str) -> bool {
        !self.at_line_break() && self.eat(text)
    }

    fn finish(&self, start: Span, kind: ExprKind) -> Result<Expr> {
        let (span, height) = (self.since(start), kind.height());
        if height > MAX_NESTING { Err(too_deep(span)) } else { Ok(Expr { kind, span, height }) }
    }
}
