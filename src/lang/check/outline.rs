//! What a model declares about itself, as far as its text alone decides it.

use super::names::{ByRole, Table, unknown};
use crate::{
    lang::{
        diagnostic::{Result, SourceError},
        syntax::tree::{self, File, Trigger},
    },
    protocol::{Action, Claim, Handler, Outline, names},
};

pub fn outline(file: &File, text: &str) -> Result<Outline> {
    let mut outline = Outline::default();
    outline.network = file.network.unwrap_or(outline.network);
    outline.backlog_only_when_endless =
        file.backlog.as_ref().is_some_and(|backlog| backlog.only_when_endless);
    outline.unchecked = unchecked(file)?;
    outline.claims = claims(file)?;
    let (mut events, mut actions) = (ByRole::default(), ByRole::default());
    for tree::Handler { title, trigger, role, .. } in &file.handlers {
        match trigger {
            Trigger::Message { .. } => {}
            Trigger::CrashOf(_) => outline.hears_of_crashes = true,
            Trigger::Action { name, optional } => {
                actions.declare(*role, name, ())?;
                outline.actions.push(Action { name: name.text.clone(), optional: *optional });
            }
            _ => events.declare(*role, title, ())?,
        }
        outline.handlers.push(Handler { name: title.text.clone(), line: title.span.line(text) });
    }
    Ok(outline)
}

fn unchecked(file: &File) -> Result<Vec<String>> {
    let mut seen = Table::default();
    for name in &file.unchecked {
        if !names::OPTIONAL.contains(&name.text.as_str()) {
            let error = unknown("built-in property", name).suggest(&name.text, names::OPTIONAL);
            return Err(error.help(format!("they are {}", names::OPTIONAL.join(", "))));
        }
        seen.declare(name, ())?;
    }
    Ok(file.unchecked.iter().map(|name| name.text.clone()).collect())
}

fn claims(file: &File) -> Result<Vec<Claim>> {
    let mut seen = Table::default();
    let claim = |tree::Claim { name, kind, .. }: &tree::Claim| {
        // A claim may be called `availability`. The built-in property then takes another name.
        let text = name.text.as_str();
        if names::OPTIONAL.contains(&text) && text != names::AVAILABILITY
            || text == names::MODEL_ERROR
        {
            return Err(SourceError::new(
                name.span,
                format!("`{}` is a built-in property", name.text),
            ));
        }
        seen.declare(name, ())?;
        Ok(Claim { name: name.text.clone(), kind: *kind })
    };
    file.claims.iter().map(claim).collect()
}
