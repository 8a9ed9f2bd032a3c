//! Real processes on loopback give the answers of one machine, and fail cleanly.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    sync::atomic::{AtomicU16, Ordering::Relaxed},
};

use rustix::process::Signal;

use crate::sandbox::{ENDLESS, Output, Running, Sandbox, model_text, wait_until};

const TINY: &str = "raymond --rounds 1";
const MEDIUM: &str = "raymond --nodes 4 --rounds 2 --max-wait 0 --keep-going";

/// A hosts file and a secret.
struct Cluster {
    sandbox: Sandbox,
    addresses: Vec<String>,
}

impl Cluster {
    fn new(size: usize) -> Self {
        // Below the ports that the system hands out, so that none is taken before it is used.
        static NEXT: AtomicU16 = AtomicU16::new(0);
        let first = 10_000 + (std::process::id() % 200) as u16 * 100;
        let ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, Relaxed));
        let free = ports.map(|port| format!("127.0.0.1:{port}"));
        let addresses = Vec::from_iter(free.filter(|it| TcpListener::bind(it).is_ok()).take(size));
        let sandbox = Sandbox::new();
        let hosts = format!("\u{feff}# the lab\r\n\r\n{}", addresses.join("  # next\r\n"));
        fs::write(sandbox.path("hosts"), hosts).unwrap();
        fs::write(sandbox.path("secret"), "open sesame\r\n").unwrap();
        Self { sandbox, addresses }
    }

    fn start(&self, index: usize, check: &str) -> Running {
        let place = format!("--hosts hosts --process {index} --secret-file secret --threads 1");
        self.sandbox.start(&format!("{check} {place}"))
    }

    fn start_with_secret(&self, index: usize, check: &str, secret: &str) -> Running {
        let mut command = self.sandbox.command(&format!("{check} --hosts hosts --process {index}"));
        Running::start(command.arg("--json").env("DMX_CHECK_SECRET", secret))
    }

    fn start_all(&self, check: &str) -> Vec<Running> {
        (0..self.addresses.len()).map(|index| self.start(index, check)).collect()
    }

    fn run(&self, check: &str) -> Vec<Output> {
        self.start_all(check).into_iter().map(Running::end).collect()
    }
}

#[track_caller]
fn agrees_with_one_machine(size: usize, check: &str, property: &str, status: &str) {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("claim.dmx"), false_claim()).unwrap();
    let alone = sandbox.check(check);
    let together = sandbox.check(&format!("{check} --processes {size} --out other"));
    assert_eq!(alone.report["properties"][property]["status"], status, "{alone:?}");
    assert_eq!(together.answer(), alone.answer());
    assert_eq!(together.err, "");
    assert!(alone.report.get("sent").is_none());
    assert_eq!(together.report["sent"].as_u64().unwrap() > 0, size > 1);
}

fn false_claim() -> String {
    let model = model_text("raymond");
    format!("{model}\ninvariant few_ask: count(i.asked for i in nodes) < 3\n")
}

#[test]
fn what_holds_has_the_counts_of_one_machine() {
    agrees_with_one_machine(1, TINY, "mutual-exclusion", "holds");
    agrees_with_one_machine(2, "ricart-agrawala --rounds 2", "bounded-wait", "holds");
    agrees_with_one_machine(3, "ricart-agrawala --rounds 1 --no-reduce", "model-error", "holds");
    agrees_with_one_machine(4, "raymond --nodes 4 --rounds 1 --threads 2", "one_token", "holds");
}

#[test]
fn a_deadlock_has_the_trace_of_one_machine() {
    for (size, options) in [(2, ""), (3, "--no-reduce"), (4, "--keep-going")] {
        let check = format!("maekawa --nodes 3 --rounds 1 {options}");
        agrees_with_one_machine(size, &check, "deadlock-freedom", "violated");
    }
}

#[test]
fn what_the_probe_finds_has_the_trace_of_one_machine() {
    agrees_with_one_machine(2, "maekawa --nodes 4", "deadlock-freedom", "violated");
}

#[test]
fn a_false_invariant_has_the_trace_of_one_machine() {
    agrees_with_one_machine(3, "claim.dmx --nodes 4 --rounds 1", "few_ask", "violated");
}

#[test]
fn overtakes_are_those_of_one_machine() {
    let endless = "raymond --nodes 4 --rounds forever --check bounded-wait";
    agrees_with_one_machine(2, &format!("{endless} --all-overtakes"), "bounded-wait", "holds");
    agrees_with_one_machine(3, &format!("{endless} --max-wait 0"), "bounded-wait", "violated");
    for options in ["--all-overtakes", "--no-reduce"] {
        let check = format!("ricart-agrawala --nodes 2 --rounds 3 --max-wait 0 {options}");
        agrees_with_one_machine(2, &check, "bounded-wait", "violated");
    }
}

#[test]
fn starvation_and_endless_rounds_are_decided_as_by_one_process() {
    let sandbox = Sandbox::new();
    for line in [
        "raymond",
        "ricart-agrawala",
        "newest-first.dmx",
        "rejoin.dmx",
        "own-tickets.dmx --nodes 4",
        "multiplied.dmx",
    ] {
        let [alone, together] =
            ["", "--processes 2"].map(|more| sandbox.check(&format!("{line} {more}")));
        assert_eq!(together.answer(), alone.answer(), "{line}");
        assert_ne!(alone.code, 3, "{line}");
    }
}

#[test]
fn only_the_first_process_speaks_and_all_exit_alike() {
    let (cluster, check) = (Cluster::new(3), "maekawa --nodes 3 --rounds 1");
    let start = |index| cluster.start(index, &format!("{check} --out out{index}"));
    let [third, second, first] = [2, 1, 0].map(start).map(Running::end);
    assert_eq!(first.answer(), cluster.sandbox.check(check).answer());
    for (other, out) in [(second, "out1"), (third, "out2")] {
        assert_eq!((other.code, other.report.is_null(), &*other.err), (1, true, ""));
        assert!(!cluster.sandbox.path(out).exists());
    }
}

#[test]
fn strangers_are_dropped_and_the_run_goes_on() {
    let cluster = Cluster::new(2);
    let first = cluster.start(0, TINY);
    let call = || TcpStream::connect(&cluster.addresses[0]);
    wait_until(|| call().is_ok());
    let _silent = [(); 5].map(|()| call().unwrap());
    let mut babbler = call().unwrap();
    babbler.write_all(b"GET / HTTP/1.1\r\n").unwrap();
    assert_eq!(babbler.read_to_end(&mut Vec::new()).unwrap(), 48, "it is only greeted");
    cluster.start_with_secret(1, TINY, "open barley").end().assert_error(2, "another secret");

    assert_eq!(cluster.start_with_secret(1, TINY, "open sesame").end().code, 0);
    assert_eq!(first.end().answer(), cluster.sandbox.check(TINY).answer());
}

#[test]
fn a_process_that_never_starts_is_named() {
    for (index, absent) in [(0, "nothing came from process 1"), (1, "nothing came from process 0")]
    {
        let ended = Cluster::new(2).start(index, &format!("{TINY} --patience 2s")).end();
        ended.assert_error(3, absent);
    }
}

#[test]
fn every_process_names_a_mismatch() {
    for (odd, cause) in [
        ("suzuki-kasami --rounds 1", "its model differs"),
        ("raymond --rounds 2", "its scope (`rounds`) differs"),
        ("raymond --rounds 1 --seed 1", "its `--seed` differs"),
        ("raymond --rounds 1 --search bfs", "its `--search` differs"),
        ("raymond --rounds 1 --max-states 9", "its `--max-states` differs"),
        ("raymond --rounds 1 --checkpoint saves", "its use of `--checkpoint` differs"),
    ] {
        let cluster = Cluster::new(3);
        for running in [cluster.start(0, TINY), cluster.start(1, odd), cluster.start(2, TINY)] {
            running.end().assert_error(2, cause);
        }
    }
}

#[test]
fn bad_settings_are_refused_with_the_cause() {
    let cluster = Cluster::new(2);
    let run = |options: &str| cluster.sandbox.check(&format!("{TINY} {options}"));
    run("--hosts hosts --process 0").assert_error(2, "needs a shared secret");
    run("--processes 17").assert_error(2, "1 to 16");
    run("--processes 2 --search dfs").assert_error(2, "only a breadth-first search");
    cluster.start(2, TINY).end().assert_error(2, "no process 2");
    for (hosts, cause) in [
        ("# none", "it lists 0 hosts"),
        ("127.0.0.1:7\n127.0.0.1", "line 2: expected HOST:PORT"),
        ("127.0.0.1:7\n127.0.0.1:7", "listed twice"),
    ] {
        fs::write(cluster.sandbox.path("hosts"), hosts).unwrap();
        cluster.start(0, TINY).end().assert_error(2, cause);
    }
}

/// Sends one of three processes the signal in mid-search, and gives the others' ends.
fn lose(victim: usize, signal: Signal, options: &str) -> Vec<Output> {
    let cluster = Cluster::new(3);
    let saving = "--checkpoint saves --checkpoint-every 0s";
    let mut all = cluster.start_all(&format!("{ENDLESS} {saving} {options}"));
    wait_until(|| cluster.sandbox.saves("saves") > 4);
    let victim = all.remove(victim);
    victim.signal(signal);
    all.into_iter().map(Running::end).collect()
}

#[test]
fn a_death_ends_the_others() {
    let ended = lose(1, Signal::KILL, "");
    ended[0].assert_stopped("is gone");
    ended[1].assert_error(3, "the cluster broke up");
    lose(0, Signal::KILL, "").iter().for_each(|ended| ended.assert_error(3, "is gone"));
}

#[test]
fn silence_ends_the_others() {
    let ended = lose(2, Signal::STOP, "--patience 5s");
    ended[0].assert_stopped("the cluster broke up");
    ended[1].assert_error(3, "the cluster broke up");
    assert!(format!("{ended:?}").contains("went silent"));
}

#[test]
fn a_limit_or_an_interrupt_in_one_process_stops_all() {
    let cluster = Cluster::new(2);
    let both = [cluster.start(0, TINY), cluster.start(1, &format!("{TINY} --max-time 0s"))];
    let [first, second] = both.map(Running::end);
    first.assert_stopped("time limit");
    assert_eq!(second.code, 3);
    lose(2, Signal::INT, "").remove(0).assert_stopped("it was interrupted");
}

#[test]
fn a_broken_run_resumes_to_the_answer_of_one_machine() {
    let cluster = Cluster::new(3);
    let mut way = "--checkpoint";
    for (victim, signal) in [(1, Signal::KILL), (2, Signal::INT), (0, Signal::KILL)] {
        let before = cluster.sandbox.saves("saves");
        let all = cluster.start_all(&format!("{MEDIUM} {way} saves --checkpoint-every 0s"));
        wait_until(|| cluster.sandbox.saves("saves") > before + 4);
        all[victim].signal(signal);
        all.into_iter().for_each(|running| assert_ne!(running.end().code, 0));
        way = "--resume";
    }
    let resume = format!("{MEDIUM} --resume saves");
    assert_eq!(cluster.run(&resume)[0].answer(), cluster.sandbox.check(MEDIUM).answer());
    cluster
        .sandbox
        .check(&format!("{resume} --processes 2"))
        .assert_error(2, "made by 3 processes");
}

/// A time limit stops each process at another point, perhaps while it numbers local states.
#[test]
fn a_run_stopped_within_levels_resumes_to_the_answer_of_one_machine() {
    let (sandbox, check) =
        (Sandbox::new(), "lamport --nodes 2 --rounds 3 --max-wait 0 --keep-going");
    let run = |options: &str| sandbox.check(&format!("{check} --processes 2 {options}"));
    run("--checkpoint saves --max-states 5").assert_stopped("5 states");
    let mut resumed =
        (0..).map(|step| run(&format!("--resume saves --max-time {}ms", step * step)));
    let ended = resumed.find(|ended| ended.report["stopped"] != "the time limit was reached");
    assert_eq!(ended.unwrap().answer(), sandbox.check(check).answer());
}

#[test]
fn the_saves_of_two_runs_cannot_be_mixed() {
    let sandbox = Sandbox::new();
    for folder in ["a", "b"] {
        sandbox.check(&format!("{TINY} --processes 2 --checkpoint {folder}"));
    }
    let file = sandbox.files("a").remove(0);
    fs::copy(&file, sandbox.path("b").join(file.file_name().unwrap())).unwrap();
    sandbox.check(&format!("{TINY} --processes 2 --resume b")).assert_error(2, "different runs");
}

#[test]
fn no_child_outlives_a_killed_parent() {
    let sandbox = Sandbox::new();
    let check = ENDLESS.replace("--max-time 5m", "--processes 3 --checkpoint saves");
    let parent = sandbox.start(&check);
    wait_until(|| sandbox.saves("saves") > 0);
    parent.signal(Signal::KILL);
    // The children share its standard error, so this returns only when they have all ended.
    let ended = parent.end();
    assert_eq!((ended.code, &*ended.err), (-9, ""));
}
