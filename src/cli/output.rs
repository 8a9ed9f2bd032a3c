//! Hands a check's result to the user.

use super::{args::OutputArgs, exit::Exit, files, terminal};
use crate::{Error, Report, report};

/// Writes a report's traces and prints it.
pub fn present(mut report: Report, output: &OutputArgs) -> Result<Exit, Error> {
    files::save_traces(&mut report, &output.out);
    let printed = if output.json {
        terminal::print_json(&report)
    } else {
        terminal::print(report::summary(&report))
    };
    match (printed, report.verdict.into()) {
        // A violation stands even if it cannot be shown.
        (Err(error), Exit::Violated) => {
            terminal::complain(&error);
            Ok(Exit::Violated)
        }
        (printed, exit) => printed.map(|()| exit),
    }
}
