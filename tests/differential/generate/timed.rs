//! Models with timers: leases, retries and heartbeats, and timers that are used at random.

use super::grammar::Grammar;

/// It goes before the grammar of random models, whose other rules it uses.
pub const TIMED: &Grammar = &[
    ("MODEL", &[MODEL]),
    ("TIMED_LOCK", &["$LOCK", "$LOCK", LEASE, LEASE, RETRYING]),
    ("TICKS", &["1", "1", "2", "2", "3", "x + 1", "x"]),
    ("MORE_TICKS", &["2", "3", "4"]),
    ("DELAY", &["delay 1", "delay 2"]),
    ("TIMEOUT", &["on timeout t { $50?AGAIN $BODY }", "on timeout t { $GIVE_UP }"]),
    ("AGAIN", &["t = $TICKS;", "if waiting { t = 1 };"]),
    ("GIVE_UP", &["if waiting { withdraw }", "if critical { leave }"]),
    ("PEER_TIMEOUT", &["on timeout heard[j] { $HEARD }"]),
    ("PAUSE_GUARD", &["pause when $TEST"]),
    ("JUMP_GUARD", &["jump when $TEST"]),
    (
        "CHANGE",
        &[
            "t = $TICKS",
            "t = $TICKS",
            "t = none",
            "heard[peer] = 1",
            "flag = not flag",
            "x = $SMALL",
        ],
    ),
    ("ATOM", &["t == none", "t != none", "heard[peer] == none", "flag", "x == $SMALL", "$PHASE"]),
    (
        "SIGHT",
        &[
            "any(i.t != none for i in nodes)",
            "$NODE.t == none",
            "in_flight(Ping) > 0",
            "$NODE.critical",
        ],
    ),
];

/// It goes before the grammar of models whose numbers grow.
pub const WITH_CLOCKS: &Grammar = &[
    ("ACTION", &["$70?OPTIONAL action wind when fuse == none and $PHASE { fuse = $TICKS }"]),
    (
        "TIMERS",
        &[
            "var fuse: timer\non timeout fuse { $BODY }\naction rewind when waiting and fuse == none { fuse = $TICKS }",
        ],
    ),
    ("TICKS", &["1", "1", "1", "2", "2", "2", "min(a, 1) + 1"]),
];

const MODEL: &str = "
    $25?RELIABLE message Ping
    message Data(v: int)
    var x: int = 1
    var flag: bool = false
    var peer: node = self
    enum Side { left, right }
    record Mark(count: int, by: node)
    var tally: map<Side, Mark> = {side: Mark(0, self) for side in Side}
    durable var coins: int = $COINS
    $20?DURABLE var t: timer
    var heard: map<node, timer>
    $20?DELAY
    $TIMED_LOCK
    on Ping from j $20?WHEN { $70?REFUND $HEARD }
    on Data(v) from j { $70?REFUND $HEARD }
    $80?TIMEOUT
    $40?PEER_TIMEOUT
    $25?ACTION
    $10?EXIT_GUARD
    $20?PAUSE_GUARD
    $20?JUMP_GUARD
    $30?ON_CRASH
    $40?ON_RESTART
    $08?BOUND
    $25?INVARIANT
    $25?REACHABLE
";

const LEASE: &str = "
    message Try
    message Answer(won: bool)
    role server {
        var lease: timer
        on Try from c { send Answer(lease == none) to c; if lease == none { lease = $MORE_TICKS } }
    }
    role client[$CLIENTS] {
        var granted: bool = false
        var valid: timer
        on request { valid = $TICKS; send Try to server; $20?REQUEST }
        on Answer(won) { granted = won and valid != none; if not granted and waiting { withdraw } }
        enter when granted
        on exit { granted = false; valid = none }
        on timeout valid { if critical { leave } else if granted { granted = false; withdraw } }
    }
";

const RETRYING: &str = "
    message Ask
    message Grant
    var granted: bool = false
    var retry: timer
    on request { retry = 1; $20?REQUEST }
    on timeout retry { if waiting and not granted { retry = $MORE_TICKS; send Ask to node(0) } }
    on Ask from j $20?WHEN { send Grant to j }
    on Grant { granted = waiting }
    enter when granted $ALSO
    on exit { granted = false; retry = none }
";
