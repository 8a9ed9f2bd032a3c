//! A check that could not have failed is no pass, and its hints lead to one that could.

use serde_json::Value;

use crate::sandbox::{Sandbox, model_text, status};

/// No lock at all, and only one client.
const ONE_CLIENT: &str = "nodes 2\nrequest when self != node(0)\nenter when true\n";

fn reason<'a>(result: &'a Value, property: &str) -> &'a str {
    result["properties"][property]["reason"].as_str().unwrap()
}

#[test]
fn mutual_exclusion_is_exercised_only_if_two_nodes_can_enter() {
    for (text, cause) in [
        (ONE_CLIENT, "only node 1 ever enters; look at `request when`"),
        ("enter when true\nbound not critical", "no node ever enters; a `bound` cuts"),
        ("nodes 1\nenter when true", "it takes two nodes"),
        (
            "rounds 1\nunchecked deadlock-freedom\nenter when self == node(0)",
            "look at `enter when`",
        ),
    ] {
        for options in ["", "--search dfs", "--no-reduce", "--check mutual-exclusion"] {
            let result = Sandbox::with("m.dmx", text).json(3, &format!("m.dmx {options}"));
            assert_eq!(status(&result, "mutual-exclusion"), "not-exercised");
            assert!(reason(&result, "mutual-exclusion").contains(cause), "{result}");
        }
    }
}

#[test]
fn the_two_nodes_need_not_enter_in_the_same_run() {
    let text = "nodes 2\nrounds 1\nunchecked deadlock-freedom\nmessage Go\n\
                var may: bool = false\nvar done: bool = false\n\
                action pick when self == node(0) and not done { choose j in nodes; send Go to j; done = true }\n\
                on Go { may = true }\nenter when may";
    assert_eq!(status(&Sandbox::with("m.dmx", text).json(0, "m.dmx"), "mutual-exclusion"), "holds");
}

#[test]
fn invariants_pass_by_themselves_only_if_they_were_asked_for_by_themselves() {
    let text =
        "enter when true\nbound false\ninvariant alone: count(i.critical for i in nodes) <= 1\n";
    let sandbox = Sandbox::with("m.dmx", text);
    assert_eq!(status(&sandbox.json(3, "m.dmx"), "alone"), "holds");
    sandbox.json(0, "m.dmx --check alone");
    sandbox.write("m.dmx", format!("{text}unchecked mutual-exclusion"));
    assert_eq!(
        reason(&sandbox.json(3, "m.dmx"), "deadlock-freedom"),
        "a `bound` cuts every request"
    );
    let all = "mutual-exclusion, deadlock-freedom, bounded-wait, starvation-freedom";
    sandbox.write("m.dmx", format!("{text}unchecked {all}"));
    sandbox.json(0, "m.dmx");
}

#[test]
fn a_fault_that_never_strikes_is_no_pass_and_says_why() {
    for (more, fault, cause) in [
        ("crash when false", "crash", "`crash when` is never true"),
        ("bound idle or waiting or critical", "crash", "a `bound` cuts every crash"),
        ("restart when false", "restart", "`restart when` is never true"),
    ] {
        let sandbox = Sandbox::with("m.dmx", model_text("central") + more);
        let ran = sandbox.run(&format!("m.dmx --{fault} 1 --check mutual-exclusion"));
        assert!(ran.code == 3 && ran.out.contains(cause), "{ran:?}");
        assert!(ran.out.contains(&format!("inconclusive: no {fault} ever happens")), "{ran:?}");
    }
    let silent = Sandbox::with("m.dmx", "enter when true")
        .json(3, "m.dmx --loss 1 --check deadlock-freedom");
    assert_eq!(silent["faults_not_exercised"]["loss"], "no message is ever sent");
}

#[test]
fn a_deadlock_inside_the_critical_section_is_a_deadlock() {
    let sandbox = Sandbox::new();
    for options in ["", "--no-reduce", "--check deadlock-freedom", "--rounds 1"] {
        let result = sandbox.json(1, &format!("upgrade.dmx {options}"));
        assert_eq!(result["properties"]["deadlock-freedom"]["steps"], 12, "{options}");
    }
    for search in ["dfs", "random"] {
        let result = sandbox.json(1, &format!("upgrade.dmx --search {search}"));
        assert_eq!(status(&result, "deadlock-freedom"), "violated");
    }
    assert!(sandbox.run("upgrade.dmx").out.contains("1 and 2 are stuck in the critical section"));
    sandbox.json(0, "upgrade.dmx --set upgrades=false");
}

#[test]
fn a_hint_leads_to_a_scope_in_which_two_nodes_enter() {
    let sandbox = Sandbox::with("one.dmx", ONE_CLIENT);
    assert_eq!(sandbox.json(3, "one.dmx")["advice"], "with `--nodes 3` two nodes can enter");
    sandbox.json(1, "one.dmx --nodes 3");

    sandbox.write("clients.dmx", model_text("central") + "request when self != node(0)");
    let advice = |nodes| {
        sandbox.json(3, &format!("clients.dmx --nodes {nodes} --max-states 9"))["advice"].take()
    };
    assert_eq!(advice(3), "try a higher `--max-states`");
    assert_eq!(advice(4), "try a smaller scope, such as `--nodes 3`, or a higher `--max-states`");
}

#[test]
fn hints_about_rounds_do_not_lead_in_a_circle() {
    let sandbox = Sandbox::new();
    let starvation = |line| reason(&sandbox.json(0, line), "starvation-freedom").to_owned();
    let cure = |cure| {
        format!("livelock is ruled out, but starvation by overtaking is not; it takes {cure}")
    };
    assert_eq!(starvation("central --rounds 2"), cure("`--rounds forever`"));
    assert_eq!(starvation("lamport --nodes 2 --rounds 2"), cure("`--rounds forever`"));
    assert_eq!(starvation("suzuki-kasami --rounds 2"), cure("`--rounds forever`"));
    let obstacle = "endless rounds, in which the variable `clock` keeps growing";
    assert!(starvation("multiplied.dmx --rounds 2").starts_with(&cure(obstacle)));
}

#[test]
fn nothing_is_exercised_if_nobody_requests() {
    let sandbox = Sandbox::with("m.dmx", "rounds forever\nrequest when false\nenter when true");
    for (line, remedy) in [("m.dmx", "`request when`"), ("central --rounds 0", "`--rounds 1`")] {
        let result = sandbox.json(3, line);
        for property in
            ["mutual-exclusion", "deadlock-freedom", "bounded-wait", "starvation-freedom"]
        {
            assert!(reason(&result, property).contains(remedy), "{result}");
        }
    }
}

#[test]
fn model_error_passes_by_itself_only_if_it_is_named() {
    let all = "mutual-exclusion, deadlock-freedom, bounded-wait, starvation-freedom";
    let sandbox = Sandbox::with("m.dmx", format!("unchecked {all}\nenter when true"));
    sandbox.json(3, "m.dmx");
    sandbox.json(0, "m.dmx --check model-error");
}

#[test]
fn the_handlers_that_never_ran_are_listed() {
    let text = "on restart {}\non request {}\nenter when true";
    let result = Sandbox::with("m.dmx", text).json(0, "m.dmx --check deadlock-freedom");
    assert_eq!(result["never_ran"], serde_json::json!(["on restart (line 1)"]));
}
