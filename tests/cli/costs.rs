//! Costs of locks with loops and actions, which the catalogue has few of.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, model_text};

/// The costs of `central` at two nodes, with these declarations before its own.
fn central_with(declarations: &str) -> Value {
    let sandbox = Sandbox::with("m.dmx", format!("{declarations}\n{}", model_text("central")));
    sandbox.json(0, "cost m.dmx --nodes 2")
}

#[test]
fn a_server_that_may_refuse_any_number_of_times_has_no_greatest_cost() {
    let costs = central_with(
        "message Busy\nvar asker: node? = none\non Busy { send Request to node(0) }\n\
         on Request from j when not busy and asker == none { asker = j }\n\
         optional action refuse when asker != none { send Busy to asker; asker = none }\n\
         action grant when asker != none and not busy { busy = true; send Grant to asker; asker = none }",
    );
    assert_eq!(costs["messages"], json!({"alone": [3, "unbounded"], "worst": "unbounded"}));
}

#[test]
fn a_loop_that_sends_nothing_costs_nothing() {
    let costs = central_with(
        "var turn: int = 0\nvar asker: node? = none\n\
         on Request from j when not busy { asker = j; busy = true }\n\
         optional action spin when asker != none { turn = (turn + 1) % 3 }\n\
         action grant when turn == 2 { send Grant to asker; asker = none; turn = 0 }",
    );
    assert_eq!(costs["messages"], json!({"alone": [3, 3], "worst": 3}));
}

#[test]
fn an_action_that_need_not_happen_or_changes_nothing_holds_back_no_wave() {
    for action in ["optional action flip { flag = not flag }", "action stay { flag = flag }"] {
        let mut costs = central_with(&format!("var flag: bool = false\n{action}"));
        assert_eq!(costs, central_with(""), "{action}");
        assert_eq!(costs["sync_delay"].take(), json!([2, 2]));
    }
}

#[test]
fn an_obliged_action_happens_before_the_next_wave() {
    // The echo is in flight meanwhile, so a wave could start if the action did not hold it back.
    let costs = central_with(
        "message Echo\nvar freed: bool = false\non Echo {}\n\
         on Release when queue != [] { freed = true; send Echo to self }\n\
         action pass_on when freed { freed = false; send Grant to queue.pop_front() }",
    );
    assert_eq!(costs["sync_delay"], json!([2, 2]));
}

#[test]
fn only_an_exit_with_a_waiter_starts_a_delay() {
    let ran = Sandbox::new().run("cost central");
    assert!(ran.code == 0 && !ran.out.contains("left out"), "{ran:?}");
}
