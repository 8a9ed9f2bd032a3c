//! Standard output and error, and the progress line.

use std::{
    fmt::Display,
    io::{BufWriter, ErrorKind, Write},
    time::Duration,
};

use anstyle::AnsiColor;
use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use serde::Serialize;

use super::signals;
use crate::{
    Check, Error, Model,
    limits::describe_io_error,
    report::{ascii, printable},
};

/// Styles are dropped unless it goes to a terminal. A reader that has left is no error.
pub fn print(text: impl Display) -> Result<(), Error> {
    let mut out = BufWriter::new(anstream::stdout().lock());
    match write!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::File { path: "standard output".into(), cause: describe_io_error(&error) })
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<(), Error> {
    print(ascii(&serde_json::to_string_pretty(value).expect("plain data serialises")) + "\n")
}

pub fn complain(error: &Error) {
    let text = error.to_string();
    let text = text.strip_prefix("error: ").unwrap_or(&text).lines().map(printable).join("\n");
    let red = AnsiColor::Red.on_default().bold();
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr(), "{red}error{red:#}: {text}");
}

/// Shows a model's warnings, for a command whose output has no place for them.
pub fn warn(model: &Model) {
    let yellow = AnsiColor::Yellow.on_default().bold();
    for warning in model.warnings() {
        let text = format!("{}, line {}: {}", model.name(), warning.line, warning.message);
        let _ = writeln!(anstream::stderr(), "{yellow}warning{yellow:#}: {}", printable(&text));
    }
}

pub fn without_progress<T>(check: Check, work: impl FnOnce(&Check) -> T) -> T {
    work(&check.on_progress(|_| signals::heed_a_second()))
}

/// Runs `work` on a check with a progress line, if standard error is a terminal.
pub fn with_progress<T>(check: Check, work: impl FnOnce(&Check) -> T) -> T {
    let style =
        ProgressStyle::with_template("{prefix}: {human_pos} states, {per_sec:0}, {wide_msg}")
            .expect("a valid template");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        return without_progress(check, work);
    }
    let shown = bar.clone();
    let result = work(&check.on_progress(move |progress| {
        signals::heed_a_second();
        if shown.elapsed() > Duration::from_millis(200) {
            shown.set_prefix(progress.stage);
            shown.set_message(format!("depth {}, {}", progress.depth, ByteSize(progress.memory)));
            shown.set_position(progress.states);
        }
    }));
    bar.finish_and_clear();
    result
}
