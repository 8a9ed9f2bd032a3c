//! Locks from which a node can withdraw.

use serde_json::Value;

use crate::sandbox::{Sandbox, model_text, status};

#[test]
fn a_lock_that_refuses_a_node_for_ever_is_unavailable() {
    let sandbox = Sandbox::new();
    for (model, steps) in [("try-lock.dmx", 2), ("locked-out.dmx", 2), ("nobody-enters.dmx", 0)] {
        let mut ways =
            vec!["", "--no-reduce", "--check availability", "--search dfs", "--keep-going"];
        ways.extend(cfg!(feature = "cluster").then_some("--processes 2 --check availability"));
        for options in ways {
            let result = sandbox.json(1, &format!("{model} {options}"));
            assert_eq!(result["properties"]["availability"]["steps"], steps, "{model} {options}");
        }
    }
}

#[test]
fn the_diagnosis_shows_how_a_request_is_turned_down() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox.run("try-lock.dmx").out.contains("node 1 receives Answer(false) from 0: withdraws")
    );
    let text = sandbox.trace(&sandbox.json(1, "try-lock.dmx"), "availability");
    let trace: Value = serde_json::from_str(&text).unwrap();
    let refusal = trace["diagnosis"]["refusal"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(refusal.iter().map(|step| &step["event"])),
        ["request", "deliver", "deliver"]
    );

    sandbox.write("trace.json", text);
    sandbox.json(1, "replay trace.json");
    for format in ["html", "mermaid", "itf"] {
        assert!(
            sandbox.run(&format!("show trace.json --format {format}")).out.contains("locked out")
        );
    }
    sandbox
        .write("mended.dmx", sandbox.read("try-lock.dmx").replace("if fixed", "if true or fixed"));
    sandbox.json(0, "replay trace.json --model mended.dmx");
}

#[test]
fn redlock_is_available_only_because_it_unlocks() {
    let selfish = model_text("redlock")
        .replace("on exit { unlock() }", "on exit { locked = {}; decided = false }");
    let sandbox = Sandbox::with("selfish.dmx", selfish);
    assert_eq!(status(&sandbox.json(0, "redlock"), "availability"), "holds");
    assert_eq!(status(&sandbox.json(1, "selfish.dmx"), "availability"), "violated");
}

#[test]
fn it_is_undecided_where_a_bound_or_the_rounds_may_hide_an_entry() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "cut.dmx",
        sandbox.read("nobody-enters.dmx") + "var n: int = 0\non request { n += 1 }\nbound n < 3",
    );
    for (line, cause) in [("try-lock.dmx --rounds 2", "the rounds"), ("cut.dmx", "a bound cuts")] {
        let finding = &sandbox.json(3, line)["properties"]["availability"];
        assert_eq!(finding["status"], "undecided");
        assert!(finding["reason"].as_str().unwrap().contains(cause), "{finding}");
    }
    let advice = &sandbox.json(3, "try-lock.dmx --rounds 2")["advice"];
    assert_eq!(advice, "`--rounds forever` decides availability");
}

#[test]
fn it_is_checked_only_where_a_node_can_withdraw() {
    let sandbox = Sandbox::new();
    assert_eq!(status(&sandbox.json(0, "central"), "availability"), "absent");
    assert_eq!(
        status(&sandbox.json(3, "central --check availability"), "availability"),
        "not-exercised"
    );
}

#[test]
fn a_claim_may_still_be_called_availability() {
    let sandbox = Sandbox::new();
    sandbox.write("m.dmx", sandbox.read("try-lock.dmx") + "invariant availability: true");
    let result = sandbox.json(1, "m.dmx");
    assert_eq!(
        [status(&result, "availability"), status(&result, "built-in availability")],
        ["holds", "violated"]
    );
}

#[test]
fn a_sound_try_lock_passes_and_a_lock_that_can_poll_does_not() {
    let sandbox = Sandbox::new();
    let result = sandbox.json(0, "try-lock.dmx --set fixed=true");
    assert_eq!(
        [status(&result, "bounded-wait"), status(&result, "availability")],
        ["not-exercised", "holds"]
    );

    let retry = "choose again in [true, false]; if again { send Try to node(0) } else { withdraw }";
    sandbox.write("retrying.dmx", sandbox.read("try-lock.dmx").replace("withdraw", retry));
    let result = sandbox.json(3, "retrying.dmx --set fixed=true --check bounded-wait,availability");
    assert_eq!(status(&result, "bounded-wait"), "undecided");
}

#[test]
fn a_lock_whose_server_polls_for_its_clients_does_not_pass() {
    let text = "network fifo\nrounds 3\nmessage Try(who: node)\nmessage Grant\nmessage Unlock\n\
        var taken: bool = false\nvar mine: bool = false\nrequest when self != node(0)\n\
        on request { send Try(self) to node(0) }\n\
        on Try(who) { if taken { send Try(who) to self } else { taken = true; send Grant to who } }\n\
        on Grant { mine = true }\nenter when mine\non exit { mine = false; send Unlock to node(0) }\n\
        on Unlock { taken = false }\n\
        optional action cancel when waiting and mine { mine = false; withdraw; send Unlock to node(0) }";
    assert_eq!(status(&Sandbox::with("m.dmx", text).json(3, "m.dmx"), "bounded-wait"), "undecided");
}

#[test]
fn a_lockout_is_not_gone_just_because_a_bound_or_an_error_hides_it() {
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", sandbox.trace(&sandbox.json(1, "try-lock.dmx"), "availability"));
    let text = sandbox.read("try-lock.dmx");
    sandbox.write(
        "cut.dmx",
        text.replace("withdraw", "c += 1; withdraw") + "var c: int = 0\nbound c < 3",
    );
    sandbox.refuses("replay trace.json --model cut.dmx", "bound");
    sandbox.write("error.dmx", text.replace("if fixed { taken = false }", "assert fixed"));
    assert!(sandbox.json(1, "replay trace.json --model error.dmx")["model_error"].is_string());
}

#[test]
fn steps_without_end_in_a_wait_are_polling_only_if_they_are_the_waiters() {
    let sandbox = Sandbox::new();
    for (spinner, code) in [("idle and self == node(0)", 0), ("waiting", 3)] {
        let spin = format!(
            "var turn: int = 0\noptional action spin when {spinner} {{ turn = (turn + 1) % 3 }}"
        );
        sandbox.write("m.dmx", sandbox.read("try-lock.dmx") + &spin);
        sandbox.json(code, "m.dmx --set fixed=true");
    }
}

#[test]
fn a_try_lock_is_known_for_one_after_a_reduced_search_too() {
    let sandbox = Sandbox::new();
    let result =
        sandbox.json(0, "try-lock.dmx --set fixed=true --check mutual-exclusion,availability");
    assert_eq!(result["reduced"], serde_json::json!(["Answer"]));
    sandbox.write("m.dmx", sandbox.read("try-lock.dmx") + "unchecked starvation-freedom");
    assert_eq!(status(&sandbox.json(0, "m.dmx --set fixed=true"), "bounded-wait"), "not-exercised");
}

#[test]
fn a_waiter_that_pings_the_server_for_as_long_as_it_waits_polls() {
    let sandbox = Sandbox::new();
    let pinging = "message Ping\nmessage Pong\nvar pinging: bool = false\nrequest when self != node(0) and not pinging\n\
        on Ping from j { send Pong to j }\non Pong { if waiting { send Ping to node(0) } else { pinging = false } }\n\
        on request { pinging = true; send Ping to node(0);";
    sandbox.write("m.dmx", sandbox.read("try-lock.dmx").replace("on request {", pinging));
    assert_eq!(status(&sandbox.json(3, "m.dmx --set fixed=true"), "bounded-wait"), "undecided");
}
