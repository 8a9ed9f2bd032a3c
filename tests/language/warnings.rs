//! What is legal and almost surely a mistake.

use super::*;

fn warnings(text: &str) -> Vec<String> {
    let model = model(&text.replace("; ", "\n"));
    model
        .warnings()
        .iter()
        .map(|warning| format!("{}: {}", warning.line, warning.message))
        .collect()
}

const MAIL: &str = "message M(n: int); on request { send M(1) to others }";

#[test]
fn each_mistake_is_named_with_its_line() {
    let mistakes = [
        &format!("{MAIL}; on M {{ }}; on M(n) when n > 0 {{ }}"),
        &format!("{MAIL}; on M(n) when n > 0 {{ }}; on M(n) when idle and n > 0 {{ }}"),
        &format!("{MAIL}; var n: int = 0; on M(n) {{ }}"),
        "var waiting: bool = false; on request { waiting = true }",
        "param critical: bool = false; enter when critical",
        "on request { let idle = true; assert idle }",
        "var granted: bool = false; enter when granted",
        "param spare: int = 0",
        "fn tidy() { }",
        "message M; on M { }",
        "action exit { }",
        "on exit { assert not critical }",
        "exit when waiting",
    ];
    let told = mistakes.map(|text| format!("{text}\n    {}\n", warnings(text).join("\n    ")));
    assert_snapshot!(told.concat());
}

#[test]
fn a_role_that_never_requests_has_no_use_for_an_exit() {
    let text = "role server { on exit { } }\nrole client[2] { enter when true }";
    let model = Model::parse("m", "m.dmx", text).unwrap();
    assert!(model.warnings()[0].message.contains("a role without `enter when`"));
}

#[test]
fn what_looks_alike_and_is_right_gets_none() {
    for text in [
        &format!("{MAIL}; on M(n) when n > 0 {{ }}; on M {{ }}"),
        &format!("{MAIL}; on M(n) when idle and n > 0 {{ }}; on M(n) when n > 0 {{ }}"),
        "var waiting: set<node> = {}; on request { waiting.add(self) }",
        "var first: bool = self == node(0); enter when first",
        "on request { withdraw; assert idle }",
    ] {
        assert_eq!(warnings(text), [""; 0], "{text}");
    }
}

#[test]
fn the_models_that_come_with_the_project_get_none() {
    for folder in ["models", "docs/tutorial"] {
        for entry in std::fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap()
        {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "dmx") {
                assert_eq!(Model::load(&path).unwrap().warnings(), [], "{path:?}");
            }
        }
    }
}
