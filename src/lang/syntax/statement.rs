//! The grammar of blocks, statements and patterns.

use super::{parser::Parser, tree::*};
use crate::lang::diagnostic::{Result, SourceError};

impl Parser<'_> {
    pub fn block(&mut self) -> Result<Vec<Stmt>> {
        let open = self.peek().span;
        self.expect("{")?;
        let mut block = Vec::new();
        loop {
            while self.eat(";") {}
            if self.eat("}") {
                return Ok(block);
            }
            if self.at_end() || self.at_declaration() {
                return Err(SourceError::new(open, "this `{` is never closed"));
            }
            let start = self.peek().span;
            let kind = self.nested(Self::statement)?;
            block.push(Stmt { kind, span: self.since(start) });
            self.end_of_line()?;
        }
    }

    fn at_declaration(&self) -> bool {
        let keywords = ["on", "fn", "enter", "action", "invariant", "reachable"];
        self.at_two_names() && keywords.contains(&self.peek().text)
    }

    fn statement(&mut self) -> Result<StmtKind> {
        let (first, second) = (self.peek(), self.peek_second());
        let is_variable = second.text == "." || assignment(second.text).is_some();
        let stands_alone = second.starts_line || matches!(second.text, ";" | "}");
        let rest: fn(&mut Self) -> Result<StmtKind> = match first.text {
            "if" => Self::if_statement,
            "for" => Self::for_statement,
            _ if is_variable => return self.assignment_or_call(),
            "assert" => |parser| parser.expression().map(StmtKind::Assert),
            _ if second.text == "[" => return self.assignment_or_call(),
            "let" => Self::let_statement,
            "choose" => Self::choose_statement,
            "send" if second.text != "(" => Self::send_statement,
            "withdraw" if stands_alone => |_| Ok(StmtKind::Withdraw),
            "leave" if stands_alone => |_| Ok(StmtKind::Leave),
            word => match advice_on(word) {
                Some(help) if second.text != "(" || matches!(word, "elif" | "while" | "else") => {
                    return Err(self.no_statement().help(help));
                }
                _ => return self.assignment_or_call(),
            },
        };
        self.advance();
        rest(self)
    }

    fn no_statement(&self) -> SourceError {
        SourceError::new(
            self.peek().span,
            format!("expected a statement, found `{}`", self.peek().text),
        )
    }

    fn if_statement(&mut self) -> Result<StmtKind> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.expression()?, self.block()?));
            if !self.eat("else") {
                return Ok(StmtKind::If(arms, Vec::new()));
            }
            if !self.eat("if") {
                return Ok(StmtKind::If(arms, self.block()?));
            }
        }
    }

    fn for_statement(&mut self) -> Result<StmtKind> {
        let pattern = self.patterns()?;
        self.expect("in")?;
        Ok(StmtKind::For(pattern, self.expression()?, self.block()?))
    }

    fn let_statement(&mut self) -> Result<StmtKind> {
        let pattern = self.patterns()?;
        let ty = self.eat(":").then(|| self.ty()).transpose()?;
        self.expect("=")?;
        Ok(StmtKind::Let(pattern, ty, self.expression()?))
    }

    fn choose_statement(&mut self) -> Result<StmtKind> {
        let pattern = self.patterns()?;
        self.expect("in")?;
        Ok(StmtKind::Choose(pattern, self.expression()?))
    }

    fn send_statement(&mut self) -> Result<StmtKind> {
        let name = self.name("a message's name")?;
        let fields = if self.eat("(") { self.arguments()? } else { Vec::new() };
        self.expect("to")?;
        Ok(StmtKind::Send(name, fields, self.expression()?))
    }

    fn assignment_or_call(&mut self) -> Result<StmtKind> {
        if self.at_two_names() {
            let keywords = ["let", "choose", "send", "assert", "withdraw", "for"];
            return Err(self.no_statement().suggest(self.peek().text, keywords));
        }
        let target = self.expression()?;
        let Some(operator) = assignment(self.peek().text) else {
            return Ok(StmtKind::Expr(target));
        };
        self.advance();
        Ok(StmtKind::Assign(target, operator, self.expression()?))
    }

    /// A pattern, or a tuple of them without its parentheses.
    pub fn patterns(&mut self) -> Result<Pattern> {
        let start = self.peek().span;
        let mut parts = vec![self.pattern()?];
        while self.eat(",") {
            parts.push(self.pattern()?);
        }
        Ok(if parts.len() == 1 {
            parts.remove(0)
        } else {
            Pattern::Tuple(parts, self.since(start))
        })
    }

    pub fn pattern(&mut self) -> Result<Pattern> {
        let start = self.peek().span;
        if !self.eat("(") {
            return self.name("a name").map(Pattern::Name);
        }
        self.nested(|parser| {
            let first = parser.pattern()?;
            if parser.eat(")") {
                return Ok(first);
            }
            let parts = parser.rest_of_list(first, ")", Self::pattern)?;
            Ok(Pattern::Tuple(parts, parser.since(start)))
        })
    }
}

/// For `=`, `+=` and the like: the operator, if there is one.
fn assignment(symbol: &str) -> Option<Option<Operator>> {
    match symbol.strip_suffix('=')? {
        "" => Some(None),
        operator => Operator::written(operator).map(Some),
    }
}

/// What to write instead of another language's statement.
fn advice_on(word: &str) -> Option<&'static str> {
    Some(match word {
        "elif" | "elsif" | "elseif" => "write `else if`",
        "else" => "an `else` must follow the block of an `if`",
        "while" | "loop" => "the only loop is `for`; an `action` repeats while its guard holds",
        "return" | "break" | "continue" => "a block runs to its end; put the rest in an `if`",
        "pass" | "skip" => "a block may be empty: `{ }`",
        "var" => "write `let`, or declare the variable outside the block",
        "broadcast" => "write `send Name to others`",
        _ => return None,
    })
}
