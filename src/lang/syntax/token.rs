//! From text to tokens.

use logos::Logos;

use crate::lang::{
    diagnostic::{Result, SourceError},
    limits::MAX_WORD,
    source::Span,
};

/// Keywords are words like any other, so that most of them can also serve as names.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\n\x0c\u{a0}\u{2000}-\u{200b}\u{202f}\u{2060}\u{3000}\u{feff}]+")]
#[logos(skip(r"#[^\n]*", allow_greedy = true))]
pub enum Kind {
    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Word,
    #[regex("[0-9]+")]
    Number,
    #[regex(r"[-+*/%|&<>=]=?|!=|->|[()\[\]{},;:.?]")]
    Symbol,
    /// Lexed whole, so that the error can say what to write instead.
    #[regex(r"&&|\|\||//|/\*|\+\+|:=|===")]
    Foreign,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
    pub span: Span,
    pub starts_line: bool,
}

/// The tokens of `text`, of which the last is [`Kind::End`].
pub fn tokenise(text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut previous_end = 0;
    for (kind, range) in Kind::lexer(text).spanned() {
        let span = Span { start: range.start, end: text.ceil_char_boundary(range.end) };
        let kind = match kind {
            Ok(Kind::Foreign) | Err(()) => return Err(foreign(span, span.of(text))),
            Ok(kind) => kind,
        };
        if range.len() > MAX_WORD {
            return Err(SourceError::new(
                span,
                format!("this is longer than {MAX_WORD} characters"),
            ));
        }
        let starts_line = text[previous_end..span.start].contains('\n');
        tokens.push(Token { kind, text: span.of(text), span, starts_line });
        previous_end = span.end;
    }
    let span = Span { start: previous_end, end: previous_end };
    tokens.push(Token { kind: Kind::End, text: "", span, starts_line: true });
    Ok(tokens)
}

fn foreign(span: Span, text: &str) -> SourceError {
    let help = match text {
        "&&" | "∧" => Some("write `and`"),
        "||" | "∨" => Some("write `or`"),
        "!" | "¬" => Some("write `not`"),
        "//" => Some("a comment starts with `#`, and `/` divides whole numbers"),
        "/*" => Some("a comment starts with `#`"),
        "++" => Some("write `+= 1`, or `+` to join lists"),
        ":=" => Some("write `=`"),
        "===" => Some("write `==`"),
        "≠" => Some("write `!=`"),
        "≤" => Some("write `<=`"),
        "≥" => Some("write `>=`"),
        "−" | "–" => Some("write `-`"),
        "\"" | "'" => Some("there are no strings; declare an `enum`"),
        "\\" => Some("a line that ends or starts with an operator continues by itself"),
        _ if text.starts_with(char::is_alphabetic) => Some("names are written in ASCII"),
        _ => None,
    };
    let shown = if matches!(text, "\"" | "'" | "\\") {
        text.into()
    } else {
        text.escape_debug().to_string()
    };
    SourceError::new(span, format!("`{shown}` is not part of the language")).or_help(help)
}
