//! Models whose nodes play different parts.

use serde_json::json;

use crate::sandbox::{Sandbox, status};

#[test]
fn a_service_holds_for_endless_rounds_at_any_size() {
    let sandbox = Sandbox::new();
    for (clients, nodes) in [(2, 4), (3, 5)] {
        let result = sandbox.json(0, &format!("service --set clients={clients}"));
        assert_eq!(
            (&result["scope"]["nodes"], status(&result, "starvation-freedom")),
            (&json!(nodes), "holds")
        );
        assert_eq!((&result["never_ran"], &result["warnings"]), (&json!([]), &json!([])));
        assert_eq!(result["renamed"], json!(["number", "lease"]));
    }
    assert!(
        sandbox.run("service").out.starts_with("service: 4 nodes (server, client[2], store), ")
    );
    sandbox.refuses("service --nodes 4", "--set clients=N");
    sandbox.refuses("service --set clients=0", "from 1 to 64");
    sandbox.refuses("service --set clients=63", "1 to 64 nodes");
}

#[test]
fn every_format_names_nodes_by_their_roles() {
    let sandbox = Sandbox::new();
    let result = sandbox.json(1, "service --set releases=false --check deadlock-freedom");
    sandbox.write("t.json", sandbox.trace(&result, "deadlock-freedom"));
    let text = sandbox.run("show t.json").out;
    for phrase in [
        "server receives Ask from client 0",
        "is_queued = {client 0: true, client 1: false}",
        "sends Grant(Lease(client 0, 1)) to client 0",
        "leaves; lease = none",
        "waits for server",
    ] {
        assert!(text.contains(phrase), "{phrase}: {text}");
    }
    for line in [
        "show t.json",
        "show t.json --format html",
        "show t.json --format mermaid",
        "graph service --rounds 1",
    ] {
        let shown = sandbox.run(line).out;
        assert!(shown.contains("client 1") && !shown.contains("node 1"), "{line}: {shown}");
    }
    let trace: serde_json::Value = serde_json::from_str(&sandbox.read("t.json")).unwrap();
    assert_eq!(trace["initial"][3]["variables"], json!({"number": 0}));
    assert_eq!(sandbox.run("show t.json --format itf").code, 0);
    sandbox.json(1, "replay t.json");
    sandbox.write("mended.dmx", sandbox.read("service.dmx").replace("if releases", "if true"));
    sandbox.json(0, "replay t.json --model mended.dmx");
    sandbox.write("larger.dmx", sandbox.read("service.dmx").replace("[clients]", "[clients + 1]"));
    sandbox.refuses("replay t.json --model larger.dmx", "roles");
}

#[test]
fn neighbours_are_of_a_nodes_own_role() {
    let model = "role a[2] { enter when true }\nrole b[3] { }\nunchecked mutual-exclusion, bounded-wait\n\
        invariant own: all(i.others | {i} == b and i.quorum <= b and i.successor in b for i in b)\n\
        invariant root: [id(i.parent) for i in nodes] == [0, 0, 2, 2, 2]\n\
        invariant only_a_asks: all(i.idle for i in b)";
    let sandbox = Sandbox::with("m.dmx", model);
    sandbox.json(0, "m.dmx --checkpoint saved");
    sandbox.json(0, "--resume saved");
    let result = sandbox.json(1, "m.dmx --check mutual-exclusion");
    sandbox.write("t.json", sandbox.trace(&result, "mutual-exclusion"));
    assert!(sandbox.run("show t.json").out.contains("A 0 and a 1 are in the critical section"));
    sandbox.json(1, "replay t.json");
}

#[test]
fn a_role_without_a_handler_for_crashes_drops_their_notices() {
    let model = "role a { var heard: bool = false; on crash of j { heard = true }; enter when true }\n\
        role b[2] { }\nreachable heard: a.heard";
    let result =
        Sandbox::with("m.dmx", model).json(0, "m.dmx --crash 1 --check heard,deadlock-freedom");
    assert_eq!(status(&result, "heard"), "holds");
}

#[test]
fn a_node_of_the_wrong_role_is_a_model_error() {
    for (code, cause) in [
        ("on request { other = node(0) }", "is a where `b?` is needed"),
        ("on request { send M to node(0) }", "names a, which has no handler for `M`"),
        ("}; invariant i: all(i.other == none for i in nodes); role c {", "which has no `other`"),
    ] {
        let model = format!(
            "message M\nrole b {{ on M {{ }} }}\nrole a {{ var other: b? = none; enter when true; {code} }}"
        );
        let sandbox = Sandbox::with("m.dmx", model.replace("node(0)", "node(1)"));
        let output = sandbox.run("m.dmx");
        assert!(output.code == 1 && output.out.contains(cause), "{output:?}");
    }
}

#[test]
fn mistakes_with_roles_are_refused_with_their_cause() {
    for (text, cause) in [
        (
            "message M\nrole b[2] { }\nrole c { on M { } }\non request { send M to b }",
            "`b` has no handler for `M`",
        ),
        ("role a { var x: int = 0 }\nrole b { bound x > 0 }", "belongs to the role `a`"),
        ("role a { var x: int = 0 }\nvar x: int = 0", "declared twice"),
        ("role a { on exit { } }\non exit { }", "declared twice"),
        ("role a { enter when false }", "declared twice"),
        (
            "role a { var x: int = 0 }\nrole b { var x: int = 0 }\ninvariant i: node(0).x == 0",
            "several roles",
        ),
        ("role a { }\nrole b { var x: a = self }", "expected `a`, found `b`"),
        ("role a { message M }", "whole model"),
        ("role a[len(nodes)] { }", "depends on the number of nodes"),
        ("nodes 2\nrole a { }", "leave out `nodes`"),
        ("role a {", "never closed"),
    ] {
        Sandbox::with("m.dmx", format!("enter when true\n{text}")).refuses("m.dmx", cause);
    }
}

#[test]
fn costs_count_leaving_as_an_exit() {
    let cost = Sandbox::new().json(0, "cost service");
    assert_eq!((&cost["messages"]["alone"], &cost["sync_delay"]), (&json!([4, 4]), &json!([2, 2])));
}
