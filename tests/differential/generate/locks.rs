//! Small locks to build on, so that generated models often hold.
//!
//! A family adds its own `$REQUEST`, `$ENTER`, `$EXIT` and `$ALSO` (the tail of the entry guard).

use super::grammar::Grammar;

pub const LOCKS: &Grammar = &[
    ("LOCK", &[OPEN, ALONE, RING, SERVER, SERVER, ROLES, RESENDING, POLLING, ASK_ALL, TRY_LOCK]),
    ("REFUSED", &["withdraw", "withdraw", "withdraw", "send Try to node(0)", "refused = true"]),
    ("PROXY", &[PROXY]),
    ("UNLOCK", &["busy = false", "busy = false", "busy = false", "", "busy = j == self"]),
    (
        "AFTER_REFUSAL",
        &[
            "action quit when refused and waiting { refused = false; withdraw }",
            "$50?OPTIONAL action retry when refused { refused = false; send Try to node(0) }",
        ],
    ),
    ("NEXT", &["line[0]", "line[0]", "line[len(line) - 1]", "min(line)"]),
    ("PHASE", &["idle", "waiting", "critical", "not idle", "not critical"]),
    ("NODE", &["node(0)", "node(len(nodes) - 1)"]),
    ("CLIENTS", &["1", "2", "2"]),
    ("DURABLE", &["durable "]),
    ("RELIABLE", &["reliable "]),
    ("OPTIONAL", &["optional "]),
    ("SMALL", &["0", "1", "2"]),
];

const OPEN: &str = "
on request { $REQUEST }
enter when true $ALSO
on enter { $ENTER }
on exit { $EXIT }
";

const ALONE: &str = "
request when self == $NODE
on request { $REQUEST }
enter when true $ALSO
on enter { $ENTER }
on exit { $EXIT }
";

const RING: &str = "
$50?RELIABLE message Token
$30?DURABLE var token: bool = self == node(0)
on Token { token = true }
action forward when token and idle { token = false; send Token to successor }
on request { $REQUEST }
enter when token $ALSO
on enter { $ENTER }
on exit { token = false; send Token to successor; $EXIT }
";

const SERVER: &str = "
$50?RELIABLE message Ask
message Grant
message Done
$30?DURABLE var line: list<node> = []
var busy: bool = false
var granted: bool = false
fn serve() {
    if not busy and line != [] {
        let next = $NEXT
        line.remove(next); busy = true; send Grant to next
    }
}
on Ask from j { if j not in line { line.append(j) }; serve() }
on Done { busy = false; serve() }
on Grant { granted = true }
on request { send Ask to node(0); $REQUEST }
enter when granted $ALSO
on enter { $ENTER }
on exit { granted = false; send Done to node(0); $EXIT }
";

const ROLES: &str = "
    message Ask
    message Grant
    message Done
    role server {
        var line: list<client> = []
        var served: map<client, bool> = {c: false for c in client}
        on Ask from c { line.append(c); if line == [c] { send Grant to c } }
        on Done from c { line.remove(c); served[c] = true; if line != [] { send Grant to $NEXT } }
    }
    role client[$CLIENTS] {
        var granted: bool = false
        on Grant { granted = true }
        on request { send Ask to server; $REQUEST }
        enter when granted $ALSO
        on exit { granted = false; send Done to server; $EXIT }
    }
";

/// Node 0 lets anyone in, and says so as often as it is asked.
const RESENDING: &str = "
    message Ask
    $20?RELIABLE message Grant
    var granted: bool = false
    $15?OPTIONAL action ask when waiting and not granted { send Ask to node(0) }
    on Ask from j $20?WHEN { send Grant to j }
    on Grant { granted = waiting }
    on request { $REQUEST }
    enter when granted $ALSO
    on exit { granted = false; $EXIT }
";

const POLLING: &str = "
message Try
message Busy
message Grant
var busy: bool = false
var granted: bool = false
message Done
on Try from j { if busy { send Busy to j } else { busy = true; send Grant to j } }
on Busy when waiting { send Try to node(0) }
on Grant { granted = true }
on Done { busy = false }
on request { send Try to node(0); $REQUEST }
enter when granted $ALSO
on enter { $ENTER }
on exit { granted = false; send Done to node(0); $EXIT }
";

const ASK_ALL: &str = "
message Ask
$50?RELIABLE message Agree
var agreed: set<node> = {}
on Ask from j when idle or waiting and j < self and j not in agreed { send Agree to j }
on Agree from j { agreed.add(j) }
on request { send Ask to others; $REQUEST }
enter when agreed == others $ALSO
on enter { $ENTER }
on exit { agreed = {}; $EXIT }
";

const TRY_LOCK: &str = "
message Try
$50?RELIABLE message Answer(won: bool)
message Done
$30?DURABLE var busy: bool = false
var granted: bool = false
var refused: bool = false
$30?PROXY
on Try from j { send Answer(not busy) to j; busy = true }
on Answer(won) { if won { granted = true } else if waiting { $REFUSED } }
on Done from j { $UNLOCK }
$AFTER_REFUSAL
on request { send Try to node(0); $30?REQUEST }
enter when granted $ALSO
on enter { $ENTER }
on exit { granted = false; send Done to node(0); $30?EXIT }
";

/// The server retries on behalf of a client.
const PROXY: &str = "
message Retry(client: node)
on Try from j when busy { send Retry(j) to self }
on Retry(j) { if busy { send Retry(j) to self } else { busy = true; send Answer(true) to j } }
$50?OPTIONAL action cancel when waiting and granted { granted = false; withdraw; send Done to node(0) }
";
