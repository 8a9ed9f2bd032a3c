//! Settles a check that goes on from a checkpoint. The checkpoint supplies whatever the user leaves
//! open, so a release may change a built-in model or a default, and old checkpoints still resume.

use std::path::Path;

use super::{
    Error, Options,
    setup::{Setup, Subject},
};
use crate::{
    checkpoint::{self, Description, LoadError},
    lang::{Model, Reader},
    limits::Budget,
};

/// The model that the checkpoint in a folder is of.
pub fn saved_model(folder: &Path, budget: &Budget) -> Result<Model, Error> {
    from_description(folder, budget, model_of)
}

pub fn setup(
    subject: &Subject,
    given: &Options,
    folder: &Path,
    budget: &Budget,
) -> Result<Setup, Error> {
    from_description(folder, budget, |saved| {
        let is_same_built_in =
            |model: &Model| saved.built_in && model.is_built_in && model.name() == saved.model.name;
        let subject = match subject.model() {
            Some(model) if is_same_built_in(model) => subject.with_model(model_of(saved)?),
            Some(model) if Some(model.text()) != saved.model.text.as_deref() => {
                return Err(refusal(folder, mismatch("model")));
            }
            _ => subject.clone(),
        };
        let options = Options {
            check: if given.check.is_empty() { saved.named.clone() } else { given.check.clone() },
            keep_going: given.keep_going || saved.keep_going,
            no_reduce: given.no_reduce || saved.no_reduce,
            all_overtakes: given.all_overtakes || saved.all_overtakes,
            ..given.clone()
        };
        let mut scope = saved.scope.clone();
        let mut setup = Setup::new(&subject, &options, Some(&scope), budget);
        // A checkpoint may have the values of the params, and not the settings that gave them.
        if let Some(model) = subject.model().filter(|_| scope.set.is_empty()) {
            for param in model.params() {
                let current =
                    setup.as_ref().ok().and_then(|setup| setup.scope.params.get(&param.name));
                if let Some(value) =
                    scope.params.get(&param.name).filter(|&value| Some(value) != current)
                {
                    scope.set.push((param.name.clone(), param.ty.write(value, Reader::Parser)));
                }
            }
            if !scope.set.is_empty() {
                setup = Setup::new(&subject, &options, Some(&scope), budget);
            }
        }
        let mut setup = setup?;
        // Rounds that are given are kept to, and those that were the default may still fall back.
        setup.may_fall_back = saved.may_fall_back && given.rounds.is_none();
        setup.fell_back.clone_from(&saved.fell_back);
        check_matches(&setup, saved).map_err(|error| refusal(folder, error))?;
        Ok(setup)
    })
}

/// Refuses a checkpoint of another check.
pub fn check_matches(setup: &Setup, saved: &Description) -> Result<(), LoadError> {
    let mut current = setup.description(saved.attempt);
    current.may_fall_back = saved.may_fall_back;
    // The default properties are today's, whichever they were when the checkpoint was made.
    if current.named == saved.named {
        current.evaluated.clone_from(&saved.evaluated);
    }
    current
        .fingerprint()
        .first_difference(&saved.fingerprint())
        .map_or(Ok(()), |name| Err(mismatch(name)))
}

fn mismatch(name: &str) -> LoadError {
    LoadError::Refused(format!("the checkpoint is of another check: its {name} differs"))
}

pub fn refusal(folder: &Path, error: LoadError) -> Error {
    match error {
        LoadError::Refused(cause) => Error::Options(format!("{}: {cause}", folder.display())),
        LoadError::Stopped(stop) => stop.into(),
    }
}

/// A description is read without the file's checksum. So if it makes no sense, the checksum is
/// asked whether damage is the cause.
fn from_description<T>(
    folder: &Path,
    budget: &Budget,
    use_it: impl FnOnce(&Description) -> Result<T, Error>,
) -> Result<T, Error> {
    let saved = checkpoint::describe(folder).map_err(|error| refusal(folder, error));
    saved.and_then(|saved| use_it(&saved)).map_err(|error| {
        match checkpoint::verify_newest(folder, budget) {
            Err(damage @ LoadError::Refused(_)) => refusal(folder, damage),
            _ => error,
        }
    })
}

fn model_of(saved: &Description) -> Result<Model, Error> {
    let name = &saved.model.name;
    let in_rust = || {
        Error::Options(format!("{name} has Rust code in it, so only its own program can resume it"))
    };
    let text = saved.model.text.as_ref().filter(|_| saved.program.is_none()).ok_or_else(in_rust)?;
    let mut model = Model::parse(name, &format!("the checkpoint's copy of {name}"), text)?;
    model.is_built_in = saved.built_in;
    Ok(model)
}
