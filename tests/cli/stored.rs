//! Files that earlier releases wrote. They are never rewritten: a change that breaks one of these
//! tests needs a new format number and a migration.

use serde_json::json;

use crate::desk::Desk;

#[test]
fn a_trace_of_format_1_replays() {
    let desk = Desk::copy_of("data/format-1");
    assert_eq!(desk.json(1, "replay trace.json")["differs_at"], json!(null));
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
        let desk = Desk::copy_of(&format!("data/{folder}"));
        let [resumed, unbroken] =
            [" --resume .", ""].map(|more| desk.json(code, &format!("{line}{more}")));
        for field in ["states", "transitions", "depth", "properties"] {
            assert_eq!(resumed[field], unbroken[field], "{folder}");
        }
    }
}
