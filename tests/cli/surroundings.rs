//! Too little memory, folders that cannot be written, and readers that leave.

use crate::sandbox::{Output, Running, Sandbox, wait_until};

const LIMIT_KIB: u64 = 96 << 10;

/// Too large for the limit by its states, its tables, one value, its messages and its choices.
fn gluttons() -> (Sandbox, [&'static str; 7]) {
    let sandbox = Sandbox::new();
    let idle = "nodes 2\nrounds 0\nenter when true\n";
    sandbox.write("tables.dmx", format!("{idle}var n: int = 0\naction grow when self == node(0) {{ choose k in range(40); n = (n * 41 + k) % 1000000007 }}"));
    sandbox.write("values.dmx", format!("{idle}var l: list<int> = range(5000)\naction grow {{ choose k in range(30); l[k] += 1 }}"));
    sandbox.write("mail.dmx", format!("{idle}message M(k: int)\non M {{}}\naction flood {{ choose k in range(9); for i in range(20) {{ send M(k * i) to nodes }} }}"));
    let lines = [
        "raymond --nodes 12 --max-disk 0",
        "raymond --nodes 12 --search dfs",
        "raymond --nodes 64 --max-disk 0",
        "lamport --nodes 5 --max-disk 0",
        "tables.dmx",
        "values.dmx",
        "mail.dmx --no-reduce",
    ];
    (sandbox, lines)
}

/// A check's output, and the greatest resident size that was seen, in KiB.
fn measure(sandbox: &Sandbox, line: &str) -> (Output, u64) {
    let (running, mut peak) = (sandbox.start(line), 0);
    wait_until(|| running.status("VmHWM:").inspect(|&size| peak = size).is_none());
    (running.end(), peak)
}

fn run_after(sandbox: &Sandbox, prelude: &str, line: &str) -> Output {
    Running::start(&mut sandbox.command_after(prelude, line)).end()
}

#[test]
fn the_memory_limit_is_kept_within_a_tenth() {
    let (sandbox, lines) = gluttons();
    for line in lines {
        let (Output { code, .. }, peak) =
            measure(&sandbox, &format!("{line} --threads 2 --max-memory {LIMIT_KIB}KiB"));
        assert!(code == 3 && peak <= LIMIT_KIB * 11 / 10, "{line}: {code:?} at {peak} KiB");
    }
}

#[test]
fn a_limit_on_the_address_space_ends_a_search_and_not_the_process() {
    let (sandbox, lines) = gluttons();
    for line in lines {
        let ran = run_after(&sandbox, "ulimit -v 262144", &format!("{line} --threads 2"));
        assert!(ran.code == 3 && ran.out.contains("memory limit"), "{line}: {ran:?}");
    }
}

#[test]
fn a_search_for_cycles_that_does_not_fit_leaves_starvation_undecided() {
    let result = Sandbox::new().json(3, "raymond --nodes 9 --check mutual-exclusion,starvation-freedom --threads 2 --max-memory 72MiB");
    assert_eq!(result["properties"]["mutual-exclusion"]["status"], "holds");
    assert!(
        result["properties"]["starvation-freedom"]["reason"]
            .as_str()
            .unwrap()
            .contains("memory limit")
    );
}

#[test]
fn a_finding_is_printed_although_it_cannot_be_written() {
    let sandbox = Sandbox::with("file", "");
    for folder in ["file/below", "/proc/self"] {
        let ran = sandbox.run(&format!("maekawa --out {folder}"));
        assert!(
            ran.code == 1 && ran.out.contains("12. node") && ran.err.contains("cannot be written"),
            "{ran:?}"
        );
    }
    // With no room for a file's content, as on a full disk, nothing is left behind.
    let ran = run_after(&sandbox, "trap '' XFSZ; ulimit -f 0", "maekawa");
    assert!(
        ran.code == 1 && ran.out.contains("12. node") && ran.err.contains("cannot be written"),
        "{ran:?}"
    );
    assert_eq!(sandbox.path("counterexamples").read_dir().unwrap().count(), 0);
}

#[test]
fn runs_that_share_a_folder_each_keep_their_trace() {
    let sandbox = Sandbox::new();
    let start = |index: u32| sandbox.start(&format!("maekawa --rounds {}", 1 + index % 4));
    let all: Vec<Running> = (0..12).map(start).collect();
    assert!(all.into_iter().all(|running| running.end().code == 1));
    let files: Vec<_> = sandbox.path("counterexamples").read_dir().unwrap().flatten().collect();
    assert_eq!(files.len(), 4);
    assert!(
        files
            .iter()
            .all(|file| sandbox.run(&format!("replay {}", file.path().display())).code == 1)
    );
}

#[test]
fn a_closed_pipe_changes_nothing() {
    let (sandbox, (reader, writer)) = (Sandbox::new(), std::io::pipe().unwrap());
    drop(reader);
    let ran = Running::start(sandbox.command("maekawa").stdout(writer)).end();
    assert_eq!((ran.code, ran.err.as_str()), (1, ""));
}

#[test]
fn a_violation_is_reported_with_its_trace_within_the_memory_limit() {
    let sandbox = Sandbox::new();
    for (model, mebibytes, steps) in [("deep.dmx", 48, 20_000), ("large-trace.dmx", 64, 3000)] {
        let (output, peak) =
            measure(&sandbox, &format!("{model} --threads 2 --max-memory {mebibytes}MiB"));
        assert!(
            output.code == 1 && peak <= (mebibytes << 10) * 11 / 10,
            "{model}: {output:?} at {peak} KiB"
        );
        let trace = dmx_check::trace::Trace::from_json(&sandbox.trace(&output.report, "small"));
        assert_eq!(trace.unwrap().steps.len(), steps);
    }
}

#[test]
fn a_wide_choice_keeps_to_the_memory_limit() {
    let (output, peak) =
        measure(&Sandbox::new(), "wide-choice.dmx --nodes 64 --threads 2 --max-memory 50MiB");
    output.assert_stopped("memory limit");
    assert!(peak <= 55 << 10 && !output.out.contains("keeps growing"), "{output:?} at {peak} KiB");
}

#[test]
fn a_full_disk_is_called_a_full_disk() {
    let sandbox = Sandbox::new();
    let full = std::fs::File::create("/dev/full").unwrap();
    let ran = Running::start(sandbox.command("central").stdout(full)).end();
    assert!(ran.code != 0 && ran.err.contains("the disk is full"), "{ran:?}");
}
