//! Suites, and the JUnit XML that they write.

use crate::sandbox::Sandbox;

#[test]
fn a_suite_runs_each_value_of_a_list_and_passes_on_known_violations() {
    let suite = "\u{feff}[[check]]\r\nmodel = \"maekawa\"\r\nnodes = [3, 4]\r\nexpect = \"deadlock-freedom\"\r\n\r\n\
                 [[check]]\r\nmodel = \"../newest-first.dmx\"\r\nset = { oldest = true }\r\nno_reduce = true\r\nmax-wait = 1\r\n";
    let ran = Sandbox::with("ci/locks.toml", suite).run("suite ci/locks.toml");
    assert_eq!((ran.code, ran.out.lines().count()), (0, 4), "{ran:?}");
    assert!(
        ran.out.contains("ok    maekawa --nodes 4: violated")
            && ran.out.ends_with("3 passed, 0 failed\n")
    );
}

#[test]
fn a_run_that_ends_otherwise_fails_with_its_trace_in_the_xml() {
    let suite = "[[check]]\nmodel = 'maekawa'\n[[check]]\nmodel = 'raymond'\nexpect = 'mutual-exclusion'\n\
                 [[check]]\nmodel = 'lamport'\nmax-states = 100\n[[check]]\nmodel = 'central'";
    let sandbox = Sandbox::with("dmx-check.toml", suite);
    let ran = sandbox.run("suite --junit out/junit.xml");
    assert!(ran.code == 1 && ran.out.ends_with("1 passed, 3 failed\n"), "{ran:?}");
    let xml = sandbox.read("out/junit.xml");
    assert!(
        xml.contains("failures=\"3\"")
            && xml.contains("node 0 requests")
            && xml.contains("inconclusive"),
        "{xml}"
    );
}

#[test]
fn a_suite_with_a_mistake_is_refused_before_anything_runs() {
    for (suite, cause) in [
        ("", "an empty suite is no pass"),
        ("[[checks]]\nmodel = 'raymond'", "unknown field `checks`"),
        (
            "[[check]]\nmodel = 'raymond'\n[[check]]\nmodel = 'raymond'\nnods = 3",
            "check 2: unknown key `nods`; did you mean `nodes`?",
        ),
        ("[[check]]\nnodes = 3", "no `model`"),
        ("[[check]]\nmodel = 'raymond'\nnodes = []", "empty list"),
        ("[[check]]\nmodel = 'raymond'\nnodes = 'many'", "invalid value 'many'"),
        ("[[check]]\nmodel = 'raymond'\nexpect = 'deadlock'", "did you mean `deadlock-freedom`?"),
        ("[[check]]\nmodel = 'raymond'\nquorums = 'grid'", "does not use `quorum`"),
    ] {
        Sandbox::with("dmx-check.toml", suite).refuses("suite", cause);
    }
}
