//! Faults as steps, and the declarations that aim them.

use serde_json::Value;

use crate::sandbox::{Sandbox, model_text};

#[test]
fn a_trace_shows_the_fault_as_a_step() {
    for (options, property, event, told) in [
        ("--loss 1", "deadlock-freedom", "lose", "it is lost"),
        ("--crash 1", "deadlock-freedom", "crash", "has crashed"),
        ("--duplicate 1", "mutual-exclusion", "duplicate", "it is duplicated"),
        ("--restart 1", "mutual-exclusion", "restart", "restarts"),
    ] {
        let (sandbox, line) =
            (Sandbox::new(), format!("ricart-agrawala --nodes 2 {options} --check {property}"));
        let trace: Value =
            serde_json::from_str(&sandbox.trace(&sandbox.json(1, &line), property)).unwrap();
        assert_eq!(
            trace["steps"].as_array().unwrap().iter().filter(|step| step["event"] == event).count(),
            1
        );
        assert!(sandbox.run(&line).out.contains(told), "{line}");
    }
}

#[test]
fn faults_strike_only_where_the_model_lets_them() {
    let sheltered = model_text("central").replace("\nmessage ", "\nreliable message ");
    let sandbox = Sandbox::with(
        "sheltered.dmx",
        sheltered + "crash when idle and self != node(0)\nrestart when false\n",
    );
    sandbox.json(0, "sheltered.dmx --crash 1");
    let result = sandbox.json(3, "sheltered.dmx --loss 1 --duplicate 1 --crash 1 --restart 1");
    let reliable = "every message that can arrive is `reliable`";
    assert_eq!(
        result["faults_not_exercised"],
        serde_json::json!({"loss": reliable, "duplicate": reliable, "restart": "`restart when` is never true"})
    );
    for fault in ["loss", "duplicate", "crash", "restart"] {
        sandbox.json(1, &format!("central --{fault} 1"));
    }
}

#[test]
fn a_random_walk_has_no_more_faults_than_the_scope_allows() {
    let text = "nodes 1\ndurable var restarts: int = 0\non restart { restarts += 1 }\nenter when true\n\
                invariant once: node(0).restarts < 2";
    let sandbox = Sandbox::with("m.dmx", text);
    for (code, restarts) in [(3, 1), (1, 2)] {
        sandbox
            .json(code, &format!("m.dmx --search random --max-states 1000 --restart {restarts}"));
    }
}
