//! Ctrl-C, hang-ups and kills.

use std::{thread, time::Duration};

use rustix::process::Signal;

use crate::sandbox::{ENDLESS, Running, Sandbox, wait_until};

/// Its threads start after it has set itself to catch signals.
fn searching(running: Running) -> Running {
    wait_until(|| running.status("Threads:") > Some(2));
    running
}

#[test]
fn a_signal_ends_a_check_with_what_was_covered_and_then_the_process() {
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = Sandbox::new();
        let running = searching(sandbox.start(&format!("{ENDLESS} --threads 2")));
        running.signal(signal);
        let output = running.end();
        assert_eq!(
            (output.code, &output.report["stopped"]),
            (-signal.as_raw(), &"it was interrupted".into())
        );
        assert!(!output.out.contains("holds"), "{output:?}");
    }
}

#[test]
fn a_signal_that_was_inherited_as_ignored_stays_ignored() {
    let sandbox = Sandbox::new();
    let line = format!("{ENDLESS} --threads 2 --json --checkpoint saves --checkpoint-every 0s");
    let running = searching(Running::start(&mut sandbox.command_after("trap '' HUP INT", &line)));
    running.signal(Signal::HUP);
    running.signal(Signal::INT);
    let saves = sandbox.saves("saves");
    wait_until(|| sandbox.saves("saves") > saves + 2 || running.status("VmRSS:").is_none());
    running.signal(Signal::TERM);
    assert_eq!(running.end().code, -Signal::TERM.as_raw());
}

#[test]
fn a_second_ctrl_c_leaves_the_last_checkpoint_whole() {
    let sandbox = Sandbox::new();
    let running = sandbox.start(&format!("{ENDLESS} --checkpoint saves"));
    wait_until(|| running.status("VmRSS:") > Some(100 << 10));
    while running.status("VmRSS:").is_some() {
        running.signal(Signal::INT);
        thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(running.end().code, -Signal::INT.as_raw());
    sandbox.check("--resume saves --max-states 99").assert_stopped("99 states");
}

#[test]
fn an_interrupted_suite_is_neither_green_nor_a_failure_of_the_model() {
    let suite =
        "[[check]]\nmodel = 'raymond'\nnodes = 14\nthreads = 2\n[[check]]\nmodel = 'central'";
    for signal in [Signal::INT, Signal::KILL] {
        let sandbox = Sandbox::with("dmx-check.toml", suite);
        let running = searching(Running::start(&mut sandbox.command("suite --junit out.xml")));
        running.signal(signal);
        let (output, xml) = (running.end(), sandbox.read("out.xml"));
        assert_eq!(output.code, -signal.as_raw());
        assert!(xml.contains("<error") && !xml.contains("<failure"), "{xml}");
        assert!(!output.out.contains("FAIL"), "{output:?}");
    }
}
