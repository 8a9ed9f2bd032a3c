//! Files that earlier releases wrote. They are never rewritten: a change that breaks one of these
//! tests needs a new format number and a migration.

use std::fs;

use serde_json::json;

use crate::desk::{Desk, ROOT};

/// A desk with the files that lie directly in a folder of `tests/data`.
fn desk(folder: &str) -> Desk {
    let desk = Desk::new();
    let entries = fs::read_dir(format!("{ROOT}/tests/data/{folder}")).unwrap().flatten();
    for file in entries.filter(|entry| entry.path().is_file()) {
        fs::copy(file.path(), desk.path(file.file_name().to_str().unwrap())).unwrap();
    }
    desk
}

#[test]
fn a_trace_of_format_1_replays() {
    assert_eq!(desk("format-1").json(1, "replay trace.json")["differs_at"], json!(null));
}

#[test]
fn checkpoints_of_format_1_resume() {
    for (folder, code, line) in [
        ("format-1", 0, "lock.dmx --nodes 2 --rounds 2 --no-reduce"),
        // Stopped among copies that carry a watch.
        ("format-1/reduced", 0, "lock.dmx --nodes 3 --rounds 2"),
        // Keys of two words, merged levels, steps back to earlier levels, and a trace through all.
        ("format-1/wide", 1, "dial.dmx --keep-going"),
    ] {
        let desk = desk(folder);
        let [resumed, unbroken] =
            [" --resume .", ""].map(|more| desk.json(code, &format!("{line}{more}")));
        for field in ["states", "transitions", "depth", "properties"] {
            assert_eq!(resumed[field], unbroken[field], "{folder}");
        }
    }
}
