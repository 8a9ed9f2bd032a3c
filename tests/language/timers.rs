use super::*;

#[test]
fn a_timer_is_only_started_stopped_and_compared_with_none() {
    let timers = "var t: timer; var m: map<node, timer>; var x: int = 0\n";
    for (code, cause) in [
        ("on exit { x = t }", "may only ask whether a timer is `none`"),
        ("exit when t > 0", "may only ask whether a timer is `none`"),
        ("exit when t == m[self]", "may only ask whether a timer is `none`"),
        ("exit when m == none", "may only ask whether a timer is `none`"),
        ("exit when [t] == [none]", "may only ask whether a timer is `none`"),
        ("invariant i: node(0).t == 3", "may only ask whether a timer is `none`"),
        ("on exit { t += 1 }", "start it again"),
        ("on exit { m = none }", "one at a time"),
        ("on exit { t = true }", "expected `int?`"),
        ("var u: timer = 3", "`none` at first"),
        ("var u: list<timer>", "a timer cannot stand here"),
        ("message M(u: timer)", "a timer cannot stand here"),
        ("on timeout x { }", "no timer called `x`"),
        ("on timeout m { }", "write `on timeout m[j]`"),
        ("on timeout t[j] { }", "has no keys"),
        ("on timeout t when idle { }", "cannot be put off"),
        ("on timeout t { }; on timeout t { }", "declared twice"),
        ("on timeout { }", "name the timer"),
    ] {
        let error = refusal(&format!("{timers}{code}"));
        assert!(error.contains(cause), "{code}: {error}");
    }
}

#[test]
fn a_timer_runs_for_at_least_one_tick() {
    let error =
        Node::start("var t: timer; on request { t = 1 - 1 }").unwrap().step(Event::Request, &[]);
    assert!(
        error.err().unwrap().message.ends_with("starts a timer for 0 ticks, and the least is 1")
    );
}

#[test]
fn the_words_of_time_are_still_names() {
    let node = Node::after_request(
        "enum timer { tick, pause }; message timeout; var delay: timer = pause; var jump: int = 0
         on timeout from j when jump == 0 { }
         on timeout when jump == 1 { }
         on request { delay = tick; jump += 1; send timeout to self }",
    );
    assert_eq!(node.vars(), json!({"delay": "tick", "jump": 1}));
}
