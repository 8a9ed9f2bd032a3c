//! Any text is refused, or is a trace that can be shown in every format and replayed.

#![no_main]

use dmx_check::{Check, Error, report, trace::Trace};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(trace) = Trace::from_json(text) else { return };
    let _ = (trace.to_string(), report::html(&trace), report::mermaid(&trace), report::itf(&trace));
    if let Err(Error::Panic(cause)) = trace.model().and_then(|model| Check::model(model).replay(&trace)) {
        panic!("{cause}");
    }
});
