//! A network that never stops losing messages.

use serde_json::json;

use crate::sandbox::{Sandbox, status};

/// The counts come from a separate, plain implementation.
#[test]
fn retransmission_survives_endless_loss_only_if_everything_is_sent_again() {
    let sandbox = Sandbox::new();
    let line = "retransmit --loss forever --keep-going --no-reduce";
    let sound = sandbox.json(0, line);
    assert_eq!((&sound["states"], status(&sound, "starvation-freedom")), (&json!(41_988), "holds"));
    assert_eq!(
        (&sound["scope"]["loss_forever"], &sound["scope"]["backlog"]),
        (&json!(true), &json!(2))
    );

    let broken = sandbox.json(1, &format!("{line} --set repeat_release=false"));
    assert_eq!((&broken["states"], status(&broken, "deadlock-freedom")), (&json!(3424), "holds"));
    sandbox.write("t.json", sandbox.trace(&broken, "starvation-freedom"));
    assert!(sandbox.read("t.json").contains(r#""format": 2"#));
    sandbox.json(1, "replay t.json");
}

#[test]
fn a_link_keeps_only_so_many_copies_and_the_trace_says_so() {
    let model = "nodes 2\nmessage Ping\non Ping { }\non request { send Ping to [successor, successor] }\n\
        enter when true";
    let sandbox = Sandbox::with("m.dmx", model);
    let shown = sandbox.run("m.dmx --loss forever --backlog 1").out;
    assert!(
        shown.contains("backlog 1 (a link drops further copies), unordered network, endless loss")
    );
    assert!(shown.contains("the link to 1 is full, and loses Ping"), "{shown}");
    for format in ["html", "mermaid", "itf"] {
        let line = format!("show counterexamples/m-n2-mutual-exclusion.json --format {format}");
        assert_eq!(sandbox.run(&line).code, 0);
    }
    sandbox.refuses("m.dmx --loss forever --backlog none", "needs a backlog");
    sandbox.refuses("cost m.dmx --loss forever", "without faults");
}

#[test]
fn copies_that_differ_only_in_their_timestamps_count_as_one_message() {
    let model = "nodes 1\nunchecked mutual-exclusion\nmessage Ask(n: int)\nvar n: int = 0\nvar heard: bool = false\n\
        action ask when waiting and not heard { n += 1; send Ask(n) to self }\n\
        on Ask { heard = waiting }\nenter when heard\non exit { heard = false }";
    let result = Sandbox::with("m.dmx", model).json(0, "m.dmx --loss forever");
    assert_eq!(
        (status(&result, "starvation-freedom"), &result["renamed"]),
        ("holds", &json!(["n"]))
    );
}

#[test]
fn it_resumes_and_runs_on_a_cluster() {
    let (sandbox, line) = (Sandbox::new(), "retransmit --loss forever --set repeat_release=false");
    let unbroken = sandbox.check(line).answer();
    sandbox.json(3, &format!("{line} --checkpoint saved --max-states 500"));
    sandbox.refuses("--resume saved --loss 0", "another check");
    for _ in 0..2 {
        assert_eq!(sandbox.check("--resume saved").answer(), unbroken);
    }
    if cfg!(all(unix, feature = "cluster")) {
        assert_eq!(sandbox.check(&format!("{line} --processes 2")).answer(), unbroken);
    }
}

#[test]
fn a_burst_of_numbered_parts_can_arrive_whole() {
    let model = "rounds 1\nunchecked mutual-exclusion, bounded-wait\nmessage Part(n: int)\n\
        role server { var seen: set<int> = {}; on Part(n) { seen.add(n) } }\n\
        role client { var n: int = 0; fn part() { n += 1; send Part(n) to server }\n\
        on request { part(); part(); part() }; enter when true }\n\
        invariant never_whole: len(server.seen) < 3";
    let sandbox = Sandbox::with("m.dmx", model);
    let result = sandbox.json(1, "m.dmx --loss forever");
    assert_eq!(status(&result, "never_whole"), "violated");
    assert_eq!(result["ignored_in_copies"], json!(["seen", "n"]));
    sandbox.write("t.json", sandbox.trace(&result, "never_whole"));
    assert_eq!(sandbox.run("replay t.json").code, 1);
}

#[test]
fn each_part_of_a_burst_is_owed_its_own_delivery() {
    let model = "network fifo\nmessage Part(n: int)\nreliable message Go(n: int)\n\
        role server { on Part(n) from c { send Go(n) to c } }\n\
        role client { var base: int = 0; var ok: bool = false; var again: timer\n\
        fn push() { send Part(base + 1) to server; send Part(base + 2) to server; again = 1 }\n\
        on request { push() }; on timeout again { push() }\n\
        on Go(n) { if waiting and n == base + 2 { ok = true; again = none } }\n\
        enter when ok; on exit { ok = false; base += 3 } }";
    let line = "m.dmx --loss forever --backlog 1 --delay 1 --check starvation-freedom";
    Sandbox::with("m.dmx", model).json(0, line);
}
