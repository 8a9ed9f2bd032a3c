//! Where models come from: the built-in ones, and users' files.

use std::{fs::File, io::Read, path::Path};

use include_dir::{Dir, include_dir};

use super::Error;
use crate::{
    lang::{MAX_TEXT, Model},
    spelling::suggestion,
};

static MODELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/models");

/// Each built-in model's name and text, in the order of their names.
pub fn built_in_models() -> Vec<(&'static str, &'static str)> {
    let named = |file: &'static include_dir::File| {
        Some((file.path().to_str()?.strip_suffix(".dmx")?, file.contents_utf8()?))
    };
    let mut models: Vec<_> = MODELS.files().filter_map(named).collect();
    models.sort_unstable();
    models
}

/// A name as a built-in model would spell it.
pub fn built_in_spelling(name: &str) -> String {
    name.to_lowercase().replace(['_', ' '], "-")
}

impl Model {
    /// A built-in model. Case does not matter, and `_` stands for `-`.
    pub fn built_in(name: &str) -> Result<Self, Error> {
        let (models, wanted) = (built_in_models(), built_in_spelling(name));
        match models.iter().find(|(name, _)| *name == wanted) {
            Some((name, text)) => {
                let mut model = Self::parse(name, &format!("{name}.dmx"), text)?;
                model.is_built_in = true;
                Ok(model)
            }
            None => {
                let hint = suggestion(&wanted, models.iter().map(|(name, _)| *name));
                Err(Error::Options(format!("`{name}` is no built-in model and no file; {hint}")))
            }
        }
    }

    /// The model in a `.dmx` file, named by the file's stem.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Self::parse(&name, &path.to_string_lossy(), &read_text(path, MAX_TEXT)?)?)
    }
}

/// Reads a text file of at most `limit` bytes. A byte-order mark selects its encoding.
pub fn read_text(path: &Path, limit: usize) -> Result<String, Error> {
    let refusal = |cause: String| Error::File { path: path.to_owned(), cause };
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| refusal(error.to_string()))? > limit {
        return Err(refusal(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
