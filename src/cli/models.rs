//! The commands about models as files: `list` and `new`.

use std::{
    io::{ErrorKind, Write},
    path::Path,
};

use super::{exit::Exit, files, names, terminal};
use crate::{Error, Model, check::built_in_models, report::printable};

/// Each model's first line of comment, and the line in it that starts with "Expected:".
pub fn list() -> Result<Exit, Error> {
    let models = built_in_models();
    let column = models.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, _) in models {
        let model = Model::built_in(name)?;
        let mut lines = model.description().lines();
        terminal::print(format_args!("{name:column$}  {}\n", lines.next().unwrap_or_default()))?;
        if let Some(expected) = lines.find(|line| line.starts_with("Expected:")) {
            terminal::print(format_args!("{:column$}  {expected}\n", ""))?;
        }
    }
    Ok(Exit::Holds)
}

pub fn new(file: &Path, from: &str) -> Result<Exit, Error> {
    let model = names::model(from, Path::new(""))?;
    let written = files::draft(file, |draft| draft.write_all(model.text().as_bytes()))
        .and_then(|draft| Ok(draft.persist_noclobber(file)?));
    written.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => files::problem(file, "it exists already, and is left as it is"),
        _ => files::unwritable(file, &error),
    })?;
    let file = file.to_string_lossy();
    let folder = if names::is_bare(&file) { "./" } else { "" };
    let note = format!(
        "Wrote {file}, a copy of {}. Check it with: dmx-check {folder}{file}",
        model.name()
    );
    terminal::print(format_args!("{}\n", printable(&note))).map(|()| Exit::Holds)
}
