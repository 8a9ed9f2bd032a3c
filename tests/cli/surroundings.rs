//! Too little memory, folders that cannot be written, readers that leave, and Ctrl-C.

use std::{
    fs,
    process::{Child, Stdio},
    thread::sleep,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::desk::{Desk, ran};

const LIMIT_KIB: u64 = 96 << 10;

/// Too large for the limit by its states, its tables, one value, its messages and its choices.
fn gluttons() -> (Desk, [&'static str; 7]) {
    let desk = Desk::new();
    let idle = "nodes 2\nrounds 0\nenter when true\n";
    desk.write("tables.dmx", format!("{idle}var n: int = 0\naction grow when self == node(0) {{ choose k in range(40); n = (n * 41 + k) % 1000000007 }}"));
    desk.write("values.dmx", format!("{idle}var l: list<int> = range(5000)\naction grow {{ choose k in range(30); l[k] += 1 }}"));
    desk.write("mail.dmx", format!("{idle}message M(k: int)\non M {{}}\naction flood {{ choose k in range(9); for i in range(20) {{ send M(k * i) to nodes }} }}"));
    let lines = [
        "raymond --nodes 12 --max-disk 0",
        "raymond --nodes 12 --search dfs",
        "raymond --nodes 64 --max-disk 0",
        "lamport --nodes 5 --max-disk 0",
        "tables.dmx",
        "values.dmx",
        "mail.dmx --no-reduce",
    ];
    (desk, lines)
}

fn status_field(child: &Child, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    Some(
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))?
            .trim()
            .trim_end_matches(" kB")
            .to_owned(),
    )
}

/// The exit code, and the greatest resident size that was seen, in KiB.
fn measure(desk: &Desk, line: &str) -> (Option<i32>, u64) {
    let (mut child, mut peak) = (desk.command(line).stdout(Stdio::null()).spawn().unwrap(), 0);
    loop {
        peak = status_field(&child, "VmHWM:").map_or(peak, |size| size.parse().unwrap());
        if let Some(status) = child.try_wait().unwrap() {
            return (status.code(), peak);
        }
        sleep(Duration::from_millis(1));
    }
}

#[test]
fn the_memory_limit_is_kept_within_a_tenth() {
    let (desk, lines) = gluttons();
    for line in lines {
        let (code, peak) =
            measure(&desk, &format!("{line} --threads 2 --max-memory {LIMIT_KIB}KiB"));
        assert!(code == Some(3) && peak <= LIMIT_KIB * 11 / 10, "{line}: {code:?} at {peak} KiB");
    }
}

#[test]
fn a_limit_on_the_address_space_ends_a_search_and_not_the_process() {
    let (desk, lines) = gluttons();
    for line in lines {
        let ran = desk.run_after("ulimit -v 262144", &format!("{line} --threads 2"));
        assert!(ran.code == 3 && ran.out.contains("memory limit"), "{line}: {ran:?}");
    }
}

#[test]
fn a_search_for_cycles_that_does_not_fit_leaves_starvation_undecided() {
    let result = Desk::new().json(3, "raymond --nodes 9 --check mutual-exclusion,starvation-freedom --threads 2 --max-memory 72MiB");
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
    let desk = Desk::with("file", "");
    for folder in ["file/below", "/proc/self"] {
        let ran = desk.run(&format!("maekawa --out {folder}"));
        assert!(
            ran.code == 1 && ran.out.contains("12. node") && ran.err.contains("cannot be written"),
            "{ran:?}"
        );
    }
    // With no room for a file's content, as on a full disk, nothing is left behind.
    let ran = desk.run_after("trap '' XFSZ; ulimit -f 0", "maekawa");
    assert!(
        ran.code == 1 && ran.out.contains("12. node") && ran.err.contains("cannot be written"),
        "{ran:?}"
    );
    assert_eq!(desk.path("counterexamples").read_dir().unwrap().count(), 0);
}

#[test]
fn runs_that_share_a_folder_each_keep_their_trace() {
    let desk = Desk::new();
    let start = |index: u32| {
        desk.command(&format!("maekawa --rounds {}", 1 + index % 4))
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let children: Vec<Child> = (0..12).map(start).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().code() == Some(1)));
    let files: Vec<_> = desk.path("counterexamples").read_dir().unwrap().flatten().collect();
    assert_eq!(files.len(), 4);
    assert!(
        files.iter().all(|file| desk.run(&format!("replay {}", file.path().display())).code == 1)
    );
}

#[test]
fn a_closed_pipe_changes_nothing() {
    let (desk, (reader, writer)) = (Desk::new(), std::io::pipe().unwrap());
    drop(reader);
    let ran = ran(desk.command("maekawa").stdout(writer));
    assert_eq!((ran.code, ran.err.as_str()), (1, ""));
}

#[test]
fn ctrl_c_ends_with_what_was_covered() {
    let desk = Desk::new();
    let child =
        desk.command("raymond --nodes 14 --threads 2").stdout(Stdio::piped()).spawn().unwrap();
    // Its threads start after it has set itself to catch the signal.
    while status_field(&child, "Threads:").is_some_and(|threads| threads == "1") {
        sleep(Duration::from_millis(1));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    let out = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(3)
            && out.contains("it was interrupted")
            && !out.contains("holds"),
        "{out}"
    );
}

#[test]
fn a_trace_that_does_not_fit_leaves_the_properties_about_waits_undecided() {
    let text = "nodes 1\nrounds forever\nvar c: int = 0\nenter when false\naction spin when waiting {}\n\
                action tick when waiting and c < 60000 { c += 1 }\ninvariant small: node(0).c < 60000";
    let result = Desk::with("deep.dmx", text)
        .json(3, "deep.dmx --keep-going --threads 2 --max-memory 96MiB");
    assert_eq!(result["complete"], true);
    for property in ["small", "starvation-freedom", "bounded-wait"] {
        assert_eq!(result["properties"][property]["status"], "undecided");
    }
}
