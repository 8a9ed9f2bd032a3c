//! A name that could mean two things is refused.

use crate::sandbox::Sandbox;

const NO_LOCK: &str = "enter when true";

#[test]
fn a_file_beside_a_built_in_model_of_its_name_is_refused_by_every_command() {
    let sandbox = Sandbox::with("central.dmx", NO_LOCK);
    sandbox
        .write("trace.json", sandbox.trace(&sandbox.json(1, "./central.dmx"), "mutual-exclusion"));
    sandbox.write("dmx-check.toml", "[[check]]\nmodel = 'central'");
    let both_ways = "`./central.dmx` for that file, or `builtin:central` for the built-in one";
    for line in [
        "central",
        "Central",
        "cost central",
        "graph central",
        "new mine.dmx --from central",
        "replay trace.json --model central",
        "suite",
    ] {
        sandbox.refuses(line, both_ways);
    }
    sandbox.json(0, "builtin:central");
    sandbox.json(1, "central.dmx");
    assert_eq!(sandbox.run("new mine.dmx").code, 0);
}

#[test]
fn a_suite_looks_for_a_model_of_the_same_name_beside_itself() {
    let sandbox = Sandbox::with("ci/central.dmx", NO_LOCK);
    sandbox.write("ci/locks.toml", "[[check]]\nmodel = 'central'");
    sandbox.refuses("suite ci/locks.toml", "could mean more than one thing");
    sandbox.write("ci/locks.toml", "[[check]]\nmodel = 'builtin:central'");
    assert_eq!(sandbox.run("suite ci/locks.toml").code, 0);
}

#[test]
fn so_is_a_file_that_has_the_name_of_a_kind_of_tree() {
    let sandbox = Sandbox::with("star", "[0, 0, 1]");
    sandbox.refuses("raymond --tree star", "`./star` for that file, or `builtin:star`");
    for (tree, parent) in [("./star", 1), ("builtin:star", 0)] {
        assert_eq!(sandbox.json(0, &format!("raymond --tree {tree}"))["scope"]["tree"][2], parent);
    }
}
