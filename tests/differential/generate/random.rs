//! Models that use every kind of declaration at random.
//!
//! A message costs its sender a coin, which the receiver may get. So the network stays small, and
//! still can be busy for ever.

use super::grammar::Grammar;

pub const RANDOM: &Grammar = &[
    ("MODEL", &[MODEL]),
    ("COINS", &["1 if self == node(0) else 0", "1", "2 if self == node(0) else 0"]),
    ("REQUEST", &["$50?BODY"]),
    ("ENTER", &["$20?BODY"]),
    ("EXIT", &["$50?BODY"]),
    ("ALSO", &["", "", "", "", "and ($TEST)", "and coins > 0", "or $ATOM"]),
    ("WHEN", &["when $TEST"]),
    ("REFUND", &["coins = min(coins + 1, 2);"]),
    ("SECOND_HANDLER", &["on Data(v) when v == $SMALL { $70?REFUND $BODY }"]),
    ("ACTION", &["$40?OPTIONAL action tick $85?WHEN { $BODY }"]),
    (
        "OTHER_ACTION",
        &[
            "$40?OPTIONAL action tock $85?WHEN { $BODY }",
            "$60?OPTIONAL action hurry when critical and ($TEST) { $50?BODY; leave }",
            "$60?OPTIONAL action give_up when waiting and ($TEST) { withdraw; $50?BODY }",
        ],
    ),
    ("EXIT_GUARD", &["exit when $TEST"]),
    ("CRASH_GUARD", &["crash when $TEST"]),
    ("RESTART_GUARD", &["restart when $TEST"]),
    ("ON_CRASH", &["on crash of j $30?WHEN { $HEARD }"]),
    ("ON_RESTART", &["on restart { $BODY }"]),
    ("BOUND", &["bound x < 2", "bound x < 2 or $ATOM", "bound not ($ATOM and $ATOM)"]),
    ("INVARIANT", &["invariant always: not ($SIGHT and $SIGHT)"]),
    ("REACHABLE", &["reachable sometimes: $SIGHT", "reachable sometimes: $SIGHT and $SIGHT"]),
    ("UNCHECKED", &["unchecked mutual-exclusion", "unchecked deadlock-freedom, bounded-wait"]),
    ("BODY", &["$STATEMENT", "$SEND", "$STATEMENT; $STATEMENT", "$STATEMENT; $SEND"]),
    ("HEARD", &["", "$BODY", "$BODY", "peer = j", "peer = j; $BODY", "if j == self { $BODY }"]),
    (
        "STATEMENT",
        &[
            "$CHANGE",
            "$CHANGE",
            "$CHANGE",
            "$CHANGE",
            "$SEND",
            "if $TEST { $CHANGE }",
            "if $TEST { $SEND } else { $CHANGE }",
            "$CHOICE",
            "$40?RISK",
        ],
    ),
    (
        "CHOICE",
        &[
            "if true { choose c in [0, 1, 2]; x = c }",
            "if true { choose c in [true, false]; if c { $CHANGE } else { $SEND } }",
            "if true { choose c in nodes; choose d in [0, 1]; if d == 1 { peer = c } }",
        ],
    ),
    (
        "RISK",
        &[
            "if waiting { withdraw }",
            "if critical and $ATOM { choose c in Side; tally[c] = Mark(x, peer); x = tally[left].count }",
            "if waiting and $ATOM { withdraw }",
            "assert $ATOM or $ATOM",
            "x = 2 / x",
            "if true { choose c in range(x); x = c }",
        ],
    ),
    (
        "CHANGE",
        &[
            "flag = true",
            "flag = false",
            "flag = not flag",
            "x = $SMALL",
            "x = (x + 1) % 3",
            "x = min(x + 1, 2)",
            "peer = peer.successor",
        ],
    ),
    ("SEND", &["if coins > 0 { coins -= 1; send $MESSAGE to $TARGET }"]),
    ("MESSAGE", &["Ping", "Ping", "Data(x)", "Data($SMALL)"]),
    ("TARGET", &["successor", "successor", "self", "peer", "$NODE", "parent"]),
    ("TEST", &["$ATOM", "$ATOM", "$ATOM and $ATOM", "$ATOM or $ATOM"]),
    (
        "ATOM",
        &[
            "flag",
            "not flag",
            "x == $SMALL",
            "x != $SMALL",
            "$PHASE",
            "$PHASE",
            "coins > 0",
            "self == $NODE",
            "peer == self",
            "x != 2 $20?MAY_FAIL",
        ],
    ),
    ("MAY_FAIL", &["and 1 / (1 - x) == 1"]),
    (
        "SIGHT",
        &[
            "any(i.flag for i in nodes)",
            "all(i.waiting for i in nodes)",
            "count(i.critical for i in nodes) == $SMALL",
            "any(i.x == $SMALL and not i.idle for i in nodes)",
            "any(i.crashed for i in nodes)",
            "$NODE.x == 2",
            "$NODE.peer != $NODE",
            "in_flight(Ping) > $SMALL",
            "in_flight(Data) + sum(i.coins for i in nodes) == $SMALL",
            "in_flight(Data) == 1 $40?CLAIM_MAY_FAIL",
        ],
    ),
    ("CLAIM_MAY_FAIL", &["and 1 / node(0).x == 1"]),
];

const MODEL: &str = "
$25?RELIABLE message Ping
$25?RELIABLE message Data(v: int)
$30?DURABLE var x: int = 0
$30?DURABLE var flag: bool = false
var peer: node = self
enum Side { left, right }
record Mark(count: int, by: node)
var tally: map<Side, Mark> = {side: Mark(0, self) for side in Side}
$70?DURABLE var coins: int = $COINS
$LOCK
on Ping from j $30?WHEN { $70?REFUND $HEARD }
$30?SECOND_HANDLER
on Data(v) from j $30?WHEN { $70?REFUND x = v; $HEARD }
$35?ACTION
$20?OTHER_ACTION
$10?EXIT_GUARD
$20?CRASH_GUARD
$20?RESTART_GUARD
$50?ON_CRASH
$50?ON_RESTART
$20?BOUND
$40?INVARIANT
$30?REACHABLE
$05?UNCHECKED
";
