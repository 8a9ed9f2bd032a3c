//! What became of a trace that was replayed.

use super::{
    narrator::Narrator,
    words::{self, printable},
};
use crate::trace::{Replay, Trace};

pub fn replayed(trace: &Trace, replay: &Replay) -> String {
    let narrator = Narrator::of(trace);
    let step =
        |number: usize| format!("Step {number} ({})", narrator.sentence(&trace.steps[number - 1]));
    let (property, steps) = (&trace.property, words::counted(trace.steps.len() as u64, "step"));
    let lines = [
        replay
            .differs_at
            .filter(|_| replay.differs_at != replay.stops_at)
            .map(|number| format!("{} now has another effect.", step(number))),
        replay
            .stops_at
            .filter(|_| replay.model_error.is_none())
            .map(|number| format!("{} is no longer possible.", step(number))),
        replay.differs_at.is_none().then(|| format!("The run is the same in its {steps}.")),
        Some(match (replay.still_happens, &replay.model_error) {
            (_, Some(error)) => {
                format!("{error} So the violation of {property} is not shown to be gone.")
            }
            (true, None) => format!("The violation of {property} still happens."),
            (false, None) => format!(
                "This violation of {property} no longer happens. Only a check shows that no other does."
            ),
        }),
    ];
    lines.into_iter().flatten().map(|line| printable(&line).into_owned() + "\n").collect()
}
