//! Figures from a separate, plain implementation of the semantics. SPIN, Rumur and Stateright give
//! the same counts, and Lamport's 724,274 is that of `LamportMutex` in the TLA+ examples.

use serde_json::{Map, Value, json};

use crate::sandbox::{Sandbox, status};

fn entries(large: bool) -> Vec<Value> {
    let all: Vec<Value> = serde_json::from_str(include_str!("../data/yardstick.json")).unwrap();
    all.into_iter().filter(|entry| entry.get("overtakes").is_none() == large).collect()
}

fn check(entry: &Value, options: &str) -> Value {
    let model = entry["model"].as_str().unwrap();
    let own = if matches!(model, "raymond" | "suzuki-kasami") { ",one_token" } else { "" };
    let more = entry.get("overtakes").map_or(String::new(), |_| {
        format!(",bounded-wait,starvation-freedom,request-order{own} --all-overtakes")
    });
    let scope = entry["options"].as_str().unwrap();
    let line = format!(
        "{model} {scope} {options} --keep-going --json --check mutual-exclusion,deadlock-freedom{more}"
    );
    let result: Value = serde_json::from_str(&Sandbox::new().run(&line).out).unwrap();

    let with = |wanted: &'static str| {
        result["properties"]
            .as_object()
            .unwrap()
            .iter()
            .filter(move |(_, found)| found["status"] == wanted)
    };
    let violated: Map<_, _> =
        with("violated").map(|(name, found)| (name.clone(), found["steps"].clone())).collect();
    assert_eq!(Value::from(violated), entry["violated"], "{line}");
    assert!(with("violated").all(|(_, found)| found["shortest"] == true), "{line}");
    if !more.is_empty() {
        assert_eq!(
            json!(Vec::from_iter(with("undecided").map(|(name, _)| name))),
            entry["undecided"],
            "{line}"
        );
        assert_eq!(
            status(&result, "starvation-freedom") == "violated",
            entry["fair_cycle"],
            "{line}"
        );
        for figure in ["overtakes", "all_overtakes"] {
            assert_eq!(result["properties"]["bounded-wait"][figure], entry[figure], "{line}");
        }
    }
    result
}

fn counts_are_exact(large: bool, threads: usize) {
    for entry in entries(large) {
        let result = check(&entry, &format!("--no-reduce --threads {threads}"));
        assert_eq!(
            [&result["states"], &result["depth"]],
            [&entry["states"], &entry["depth"]],
            "{entry}"
        );
    }
}

#[test]
fn every_figure_is_met() {
    counts_are_exact(false, 2);
}

#[test]
fn the_reduction_keeps_every_verdict_and_figure() {
    for entry in entries(false) {
        let states = check(&entry, "")["states"].as_u64().unwrap();
        assert!(states <= entry["states"].as_u64().unwrap(), "{entry}");
    }
}

#[test]
#[ignore = "it takes minutes"]
fn the_large_counts_are_met() {
    counts_are_exact(true, 1);
    counts_are_exact(true, 2);
}
