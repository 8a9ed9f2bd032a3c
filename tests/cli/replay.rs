//! A saved trace as a regression test.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, model_text};

fn saved(line: &str, property: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("trace.json", sandbox.trace(&sandbox.json(1, line), property));
    sandbox
}

#[test]
fn every_kind_of_trace_still_happens_on_its_own_model() {
    for (line, property) in [
        ("maekawa --nodes 4 --quorums grid", "deadlock-freedom"),
        ("redlock --restart 1", "mutual-exclusion"),
        ("suzuki-kasami --loss 1", "one_token"),
        ("newest-first.dmx --max-wait 2", "bounded-wait"),
        ("newest-first.dmx --set oldest=false", "starvation-freedom"),
        ("suzuki-kasami --check request-order", "request-order"),
    ] {
        let replay = saved(line, property).json(1, "replay trace.json");
        assert_eq!(
            replay,
            json!({"still_happens": true, "differs_at": null, "stops_at": null}),
            "{line}"
        );
    }
}

#[test]
fn a_mended_model_says_where_the_run_now_differs() {
    let sandbox = saved("newest-first.dmx", "starvation-freedom");
    sandbox.write("mended.dmx", sandbox.read("newest-first.dmx").replace("pop_back", "pop_front"));
    let ran = sandbox.run("replay trace.json --model mended.dmx");
    assert_eq!(ran.code, 0, "{ran:?}");
    assert!(
        ran.out.contains("receives Release") && ran.out.contains("no longer happens"),
        "{ran:?}"
    );
}

#[test]
fn a_change_that_mends_nothing_does_not_pass() {
    let sandbox = saved("maekawa", "deadlock-freedom");
    let chatty = model_text("maekawa")
        .replace("voted", "given")
        .replace("{ votes.add(j) }", "{ votes.add(j); send Thanks to self }");
    sandbox
        .write("chatty.dmx", chatty.replace("network fifo", "") + "message Thanks\non Thanks {}\n");
    let replay = sandbox.json(1, "replay trace.json --model chatty.dmx");
    assert!(replay["differs_at"].is_u64(), "{replay}");
}

#[test]
fn an_edited_or_truncated_trace_is_never_confirmed() {
    let sandbox = saved("maekawa", "deadlock-freedom");
    let text = sandbox.read("trace.json");
    let edits: [fn(&mut Value); 7] = [
        |trace| drop(trace["steps"].as_array_mut().unwrap().pop()),
        |trace| trace["steps"][1]["changed"] = json!({}),
        |trace| trace["steps"][0]["node"] = json!(9),
        |trace| trace["property"] = json!("mutual-exclusion"),
        |trace| trace["initial"][0]["variables"]["voted"] = json!(true),
        |trace| trace["diagnosis"]["summary"] = json!("All is well."),
        |trace| trace["loop"] = json!(0),
    ];
    for edit in edits {
        let mut trace: Value = serde_json::from_str(&text).unwrap();
        edit(&mut trace);
        sandbox.write("edited.json", trace.to_string());
        sandbox.refuses("replay edited.json", "trace");
        sandbox.refuses("replay edited.json --model maekawa", "trace");
    }
    sandbox.write("half.json", &text[..text.len() / 2]);
    sandbox.refuses("replay half.json", "not a valid trace");
}

#[test]
fn a_trace_that_names_what_the_model_lacks_does_not_apply() {
    let sandbox = saved("lease", "mutual-exclusion");
    let lease = model_text("lease");
    sandbox.write("action.dmx", lease.replace("action timeout", "action expire"));
    sandbox.write("message.dmx", lease.replace("Grant", "Give"));
    sandbox.write("cut.dmx", lease + "bound not critical");
    for (model, cause) in [
        ("action.dmx", "no action `timeout`"),
        ("token-ring", "no action `timeout`"),
        ("message.dmx", "`Grant`"),
        ("cut.dmx", "bound"),
    ] {
        let ran = sandbox.run(&format!("replay trace.json --model {model}"));
        ran.assert_error(2, cause);
        ran.assert_error(2, "Run a check");
    }
}

#[test]
fn a_model_error_on_the_way_is_no_fix() {
    let sandbox = saved("lease", "mutual-exclusion");
    sandbox
        .write("m.dmx", model_text("lease").replace("on request {", "on request { assert false;"));
    let replay = sandbox.json(1, "replay trace.json --model m.dmx");
    assert!(replay["model_error"].as_str().unwrap().contains("step 1 fails"), "{replay}");
}

#[test]
fn a_starvation_whose_loop_now_takes_several_laps_still_happens() {
    let sandbox = saved("newest-first.dmx", "starvation-freedom");
    for laps in [2, 6] {
        let counting = format!("var served: int = 0\non exit {{ served = (served + 1) % {laps};");
        sandbox.write("m.dmx", sandbox.read("newest-first.dmx").replace("on exit {", &counting));
        sandbox.json(1, "replay trace.json --model m.dmx");
    }
}

#[test]
fn one_more_harmless_message_mends_nothing() {
    for (line, property) in [
        ("lease", "mutual-exclusion"),
        ("newest-first.dmx --check bounded-wait", "bounded-wait"),
        ("newest-first.dmx --network fifo", "starvation-freedom"),
        ("maekawa", "deadlock-freedom"),
    ] {
        let sandbox = saved(line, property);
        let trace: Value = serde_json::from_str(&sandbox.read("trace.json")).unwrap();
        for handler in ["on request {", "on exit {"] {
            let logging = format!("message Log\non Log {{}}\n{handler} send Log to node(0);");
            sandbox.write(
                "m.dmx",
                trace["model"]["text"].as_str().unwrap().replace(handler, &logging),
            );
            sandbox.json(1, "replay trace.json --model m.dmx");
        }
    }
}
