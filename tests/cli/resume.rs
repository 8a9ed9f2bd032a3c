//! What `--resume` takes from a checkpoint, and which checkpoints it refuses.

use std::fs;

use crate::sandbox::{ENDLESS, Sandbox, model_text, status, wait_until};

#[test]
fn a_checkpoint_holds_its_model_its_scope_and_its_properties() {
    for check in [
        "newest-first.dmx --nodes 4 --set oldest=true --rounds 2 --check deadlock-freedom,request-order --keep-going",
        "maekawa --nodes 4 --quorums grid --rounds 1 --no-reduce --network unordered",
        "raymond --tree line --loss 1 --max-wait 2 --all-overtakes",
        "try-lock.dmx",
    ] {
        let sandbox = Sandbox::new();
        let unbroken = sandbox.check(check).answer();
        sandbox
            .check(&format!("{check} --checkpoint saves --max-states 9"))
            .assert_stopped("9 states");
        fs::remove_file(sandbox.path("newest-first.dmx")).unwrap();
        assert_eq!(sandbox.check("--resume saves").answer(), unbroken, "{check}");
    }
}

#[test]
fn a_file_that_has_changed_is_refused() {
    let sandbox = Sandbox::with("m.dmx", model_text("central"));
    sandbox.json(0, "m.dmx --checkpoint saves");
    sandbox.write("m.dmx", model_text("central").replace("pop_front", "pop_back"));
    sandbox.refuses("m.dmx --resume saves", "its model differs");
}

#[test]
fn a_built_in_model_resumes_from_the_text_that_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.check("maekawa --checkpoint saves --max-states 9").assert_stopped("9 states");
    // As if this release had changed a word of the model.
    let file = sandbox.files("saves").remove(0);
    let mut saved = fs::read(&file).unwrap();
    saved.truncate(saved.len() - 4);
    let word = saved.windows(8).position(|bytes| bytes == b"Expected").unwrap();
    saved[word..word + 8].copy_from_slice(b"Foreseen");
    saved.extend(crc32fast::hash(&saved).to_le_bytes());
    fs::write(file, saved).unwrap();
    let result = sandbox.json(1, "maekawa --resume saves");
    assert!(sandbox.trace(&result, "deadlock-freedom").contains("Foreseen"));
}

/// The release that saved these found no fault in them.
#[test]
fn saved_states_are_judged_by_the_definitions_of_today() {
    let sandbox = Sandbox::copy_of("tests/data/format-1/passed");
    for (folder, property, steps) in
        [("upgrade", "deadlock-freedom", 12), ("locked-out", "availability", 2)]
    {
        let result = sandbox.json(1, &format!("--resume {folder}"));
        assert_eq!(result["properties"][property]["steps"], steps);
    }
    assert_eq!(
        status(&sandbox.json(3, "--resume one-client"), "mutual-exclusion"),
        "not-exercised"
    );
}

#[test]
fn a_limit_that_is_met_while_resuming_is_inconclusive() {
    let sandbox = Sandbox::new();
    sandbox
        .check(&format!("{ENDLESS} --checkpoint saves --max-states 500000"))
        .assert_stopped("states");
    for limit in ["--max-time 0s", "--max-memory 1MiB"] {
        assert_eq!(sandbox.run(&format!("--resume saves {limit}")).code, 3);
    }
    sandbox.check("--resume saves --max-states 600000").assert_stopped("600000 states");
}

#[test]
fn two_runs_cannot_use_one_folder_at_once() {
    let sandbox = Sandbox::new();
    let _running = sandbox.start(&format!("{ENDLESS} --checkpoint saves --threads 1"));
    wait_until(|| sandbox.saves("saves") == 1);
    sandbox.refuses("--resume saves", "another run");
}

#[test]
fn a_checkpoint_of_another_check_is_refused() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.check("raymond --rounds 1 --checkpoint saves").code, 0);
    for (check, cause) in [
        ("raymond --rounds 1 --check deadlock-freedom", "its list of properties differs"),
        ("suzuki-kasami --rounds 1", "its model differs"),
        ("raymond --rounds 2", "its scope (`rounds`) differs"),
        ("raymond --rounds 1 --loss 1", "its scope (`loss`) differs"),
        ("raymond --rounds 1 --no-reduce", "its `--no-reduce` differs"),
    ] {
        sandbox.check(&format!("{check} --resume saves")).assert_error(2, cause);
    }
    sandbox.check("raymond --checkpoint saves").assert_error(2, "holds a checkpoint already");
}

#[test]
fn a_damaged_or_missing_checkpoint_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.check("raymond --checkpoint saves");
    let [file] = &sandbox.files("saves")[..] else { panic!("only the last save is kept") };
    let (whole, resume) = (fs::read(file).unwrap(), || sandbox.check("raymond --resume saves"));
    for place in [0, 3, 22, whole.len() / 2, whole.len() - 1] {
        let mut flipped = whole.clone();
        flipped[place] ^= 1;
        for damaged in [&flipped[..], &whole[..place]] {
            fs::write(file, damaged).unwrap();
            resume().assert_error(2, "the checkpoint is damaged");
        }
    }
    let mut later = whole[..whole.len() - 4].to_vec();
    later["dmx-check checkpoint\n".len()] = 9;
    later.extend(crc32fast::hash(&later).to_le_bytes());
    fs::write(file, later).unwrap();
    resume().assert_error(2, "has format 9");
    fs::remove_file(file).unwrap();
    resume().assert_error(2, "there is no checkpoint in it");
}

#[test]
fn a_search_is_saved_where_it_stopped() {
    let sandbox = Sandbox::new();
    let stopped = sandbox.json(3, "lamport --checkpoint saves --max-states 5000");
    assert_eq!(sandbox.json(3, "--resume saves --max-states 9")["states"], stopped["states"]);
}
