use super::*;

const PARAMS: &str = "enum Mode { slow, fast }; nodes half * 2; rounds tries
    param twice: int = 2 * tries; param tries: int = 1; param half: int = 2
    param mode: Mode = slow; param boss: node = node(2); param spare: set<node> = nodes
    require len(nodes) > half";

#[test]
fn settings_replace_params_and_whatever_depends_on_them() {
    let given = settings(&["tries=3", "half=1", "mode=fast", "boss=1", "spare={node(0)}"]);
    assert_eq!(model(PARAMS).default_nodes(&[]), Ok(4));
    assert_eq!(model(PARAMS).default_nodes(&given), Ok(2));
    assert_eq!(model("").default_nodes(&[]), Ok(3));
    let params = model(PARAMS).instantiate(&topology(2), &given).unwrap().outline().params;
    let expected =
        json!({"twice": 6, "tries": 3, "half": 1, "mode": "fast", "boss": 1, "spare": [0]});
    assert_eq!(Json::from(params), expected);
}

#[test]
fn a_bad_scope_is_refused_in_one_sentence() {
    let refusal = |(nodes, given): (usize, &[&str])| {
        let (model, given) = (model(PARAMS), settings(given));
        let result = model.default_nodes(&given).and(model.instantiate(&topology(nodes), &given));
        format!("{}\n", result.unwrap_err())
    };
    let scopes: [(usize, &[&str]); 12] = [
        (3, &["speed=1"]),
        (3, &["trie=1"]),
        (3, &["half=1", "half=1"]),
        (3, &["tries=true"]),
        (3, &["tries="]),
        (3, &["mode=fsat"]),
        (3, &["boss=3"]),
        (3, &["tries=-1"]),
        (3, &["half=len(nodes)"]),
        (3, &["half=0"]),
        (2, &[]),
        (2, &["half=1"]),
    ];
    assert_snapshot!(scopes.map(refusal).concat(), @"
    the model has no param called `speed`; it has `twice`, `tries`, `half`, `mode`, `boss`, `spare`
    the model has no param called `trie`; did you mean `tries`?
    `half` is set twice
    cannot set `tries` to `true`: expected `int`, found `bool`
    cannot set `tries` to ``: expected an expression, but the text ends
    cannot set `mode` to `fsat`: there is no value called `fsat`; did you mean `fast`?
    cannot set `boss` to `3`: `3` names node 3, but the nodes are 0 to 2
    `rounds` on line 1 is -1 (the param `tries`), but must be from 0 to 4294967295
    cannot set `half` to `len(nodes)`: it decides the number of nodes, so it cannot depend on them
    `nodes` on line 1 is 0, but must be from 1 to 64
    the model requires `len(nodes) > half`, which is false with 2 nodes, half = 2
    cannot evaluate `boss` on line 3: `node(2)` names node 2, but the nodes are 0 to 1
    ");
}
