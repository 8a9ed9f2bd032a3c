//! A scratch folder to run the command line in.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_dmx-check");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Desk(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Desk {
    /// It starts with the test models in it.
    pub fn new() -> Self {
        Self::copy_of("cli/models")
    }

    /// It starts with the files that lie directly in a folder of `tests`.
    pub fn copy_of(folder: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        let entries = fs::read_dir(format!("{ROOT}/tests/{folder}")).unwrap().flatten();
        for file in entries.filter(|entry| entry.path().is_file()) {
            fs::copy(file.path(), desk.0.path().join(file.file_name())).unwrap();
        }
        desk
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let desk = Self::new();
        desk.write(name, content);
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(&self.0).args(line.split_whitespace()).env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        ran(&mut self.command(line))
    }

    /// Runs a command in a shell that has first run `prelude`.
    #[cfg(target_os = "linux")]
    pub fn run_after(&self, prelude: &str, line: &str) -> Ran {
        let script = format!("{prelude}; exec \"$0\" {line}");
        ran(Command::new("sh").args(["-c", &script, BINARY]).current_dir(&self.0))
    }

    /// The JSON result of a command that must end with this code.
    #[track_caller]
    pub fn json(&self, code: i32, line: &str) -> Value {
        let ran = self.run(&format!("{line} --json"));
        assert_eq!(ran.code, code, "{line}: {}{}", ran.out, ran.err);
        serde_json::from_str(&ran.out).unwrap()
    }

    /// The text of the counterexample that a result names.
    pub fn trace(&self, result: &Value, property: &str) -> String {
        self.read(result["properties"][property]["trace"].as_str().unwrap())
    }

    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let ran = self.run(line);
        assert!(ran.code == 2 && ran.out.is_empty() && ran.err.contains(cause), "{line}: {ran:?}");
    }
}

pub fn ran(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap_or(-1),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

pub fn status<'a>(result: &'a Value, property: &str) -> &'a str {
    result["properties"][property]["status"].as_str().unwrap_or("absent")
}

pub fn model_text(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/models/{name}.dmx")).unwrap()
}
