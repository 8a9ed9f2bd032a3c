//! Why a text was refused, and what is suspect in one that was not.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use schemars::JsonSchema;
use serde::Serialize;

use super::source::{Span, printable};
use crate::spelling::nearest;

/// Why a model was refused. It displays as plain text that shows the place in the source.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Diagnostic(String);

impl Diagnostic {
    pub(super) fn about_file(file: &str, message: &str) -> Self {
        Self(format!("error: {}: {message}", printable(file)))
    }
}

/// Something in a model that is legal, and is almost surely a mistake.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Warning {
    /// The line of the model, counted from 1.
    pub line: u32,
    /// What is wrong there.
    pub message: String,
}

/// A warning at some place in a text.
pub struct Lint {
    span: Span,
    message: String,
}

impl Lint {
    pub fn new(span: Span, message: String) -> Self {
        Self { span, message }
    }

    pub fn locate(self, text: &str) -> Warning {
        Warning { line: self.span.line(text), message: self.message }
    }
}

pub type Result<T> = std::result::Result<T, SourceError>;

/// A mistake at some place in a text.
#[derive(Debug)]
pub struct SourceError {
    span: Span,
    message: String,
    help: Option<String>,
}

impl SourceError {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        self.or_help(Some(help))
    }

    /// Adds the advice, if there is any and the error has none yet.
    pub fn or_help(self, help: Option<impl Into<String>>) -> Self {
        Self { help: self.help.or(help.map(Into::into)), ..self }
    }

    pub fn suggest<'a>(self, typo: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        self.or_help(nearest(typo, known).map(|name| format!("did you mean `{name}`?")))
    }

    /// The error without its place.
    pub fn sentence(&self) -> String {
        match &self.help {
            Some(help) => format!("{}; {help}", self.message),
            None => self.message.clone(),
        }
    }

    /// Shows the error under the line on which it starts.
    pub fn render(&self, file: &str, text: &str) -> Diagnostic {
        let Span { start, end } = self.span;
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = text[start..].find('\n').map_or(text.len(), |newline| start + newline);
        let shown = |end: usize| printable(&text[line_start..end]);
        let underlined = shown(start).len()..shown(end.min(line_end)).len();
        let snippet = Snippet::source(shown(line_end))
            .path(printable(file))
            .line_start(self.span.line(text) as usize)
            .annotation(AnnotationKind::Primary.span(underlined));
        let report = Level::ERROR
            .primary_title(&self.message)
            .element(snippet)
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        Diagnostic(Renderer::plain().render(&[report]))
    }
}

/// Such as "1 field" or "2 fields".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
