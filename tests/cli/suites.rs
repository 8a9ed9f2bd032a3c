//! Suites, and the JUnit XML that they write.

use itertools::Itertools;

use crate::sandbox::{Sandbox, model_text};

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

#[cfg(unix)]
#[test]
fn junit_replaces_nothing_but_junit() {
    let suite = "[[check]]\nmodel = 'newest-first.dmx'\nset = { oldest = true }";
    let sandbox = Sandbox::with("dmx-check.toml", suite);
    sandbox.write("notes.xml", "<?xml version='1.0'?>\n<settings><testsuite/></settings>");
    std::os::unix::fs::symlink("dmx-check.toml", sandbox.path("link.xml")).unwrap();
    for file in ["dmx-check.toml", "newest-first.dmx", "notes.xml", "link.xml"] {
        let before = sandbox.read(file);
        sandbox.refuses(&format!("suite --junit {file}"), "not JUnit XML");
        assert_eq!(sandbox.read(file), before);
    }
    assert_eq!(sandbox.run("suite --junit out.xml").code, 0);
    std::os::unix::fs::symlink("out.xml", sandbox.path("latest.xml")).unwrap();
    assert_eq!(sandbox.run("suite --junit latest.xml").code, 0);
    assert!(sandbox.path("latest.xml").is_symlink());
}

#[test]
fn a_pass_shows_what_it_leaves_open() {
    let sandbox = Sandbox::with("dmx-check.toml", "[[check]]\nmodel = 'm.dmx'\nrounds = 1");
    sandbox.write(
        "m.dmx",
        model_text("central") + "bound len(queue) < 2\nunchecked starvation-freedom",
    );
    let ran = sandbox.run("suite --junit out.xml");
    assert_eq!(ran.code, 0, "{ran:?}");
    for shown in [ran.out, sandbox.read("out.xml")] {
        assert!(shown.contains("bounded-wait is not exercised"), "{shown}");
        assert!(shown.contains("A bound cut some runs short"), "{shown}");
    }
}

#[test]
fn junit_names_are_unique() {
    let sandbox = Sandbox::with("dmx-check.toml", "[[check]]\nmodel = 'central'\n".repeat(3));
    sandbox.run("suite --junit out.xml");
    let xml = sandbox.read("out.xml");
    let names = xml.split("<testcase name=\"").skip(1).map(|rest| rest.split('"').next());
    assert_eq!(names.unique().count(), 3, "{xml}");
}

#[test]
fn a_suite_that_is_refused_leaves_no_green_file() {
    let sandbox = Sandbox::with("dmx-check.toml", "[[check]]\nmodel = 'central'");
    sandbox.run("suite --junit out.xml");
    assert!(!sandbox.read("out.xml").contains("<error"));
    sandbox.refuses("suite --junit out.xml --bogus", "--bogus");
    assert!(sandbox.read("out.xml").contains("<error"));
    sandbox.run("suite --junit out.xml");
    sandbox.write("dmx-check.toml", "[[check]]\nmodel = 'centre'");
    sandbox.refuses("suite --junit out.xml", "centre");
    assert!(sandbox.read("out.xml").contains("<error"));
}
