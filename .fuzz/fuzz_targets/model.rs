//! Any text is refused, or is a model whose first steps run.

#![no_main]

use dmx_check::{
    Model, Protocol,
    protocol::{Context, Event, Phase, Quorums, Topology, Tree, Turn},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let topology = Topology::new(3, &Quorums::Cyclic, &Tree::Binary).unwrap();
    let model = match Model::parse("fuzzed", "fuzzed.dmx", text) {
        Ok(model) => model,
        Err(refusal) => return assert!(!refusal.to_string().is_empty()),
    };
    let _ = model.default_nodes(&[]);
    let Ok(instance) = model.instantiate(&topology, &[]) else { return };
    let at = Context { node: 1, phase: Phase::Waiting, topology: &topology };
    let Ok(mut state) = instance.initial(&at) else { return };
    let actions = (0..instance.outline().actions.len()).map(Event::Action);
    for event in [Event::Request, Event::Enter, Event::Exit].into_iter().chain(actions) {
        let mut turn = Turn::new(at, &[]);
        if instance.guard(&at, &state, event).is_err() || instance.handle(&mut turn, &mut state, event).is_err() {
            return;
        }
        for (_, message) in turn.sent().iter().take(4) {
            let (event, mut state) = (Event::Deliver { from: 0, message }, state.clone());
            if instance.guard(&at, &state, event) == Ok(true) {
                let _ = instance.handle(&mut Turn::new(at, &[]), &mut state, event);
            }
        }
    }
});
