//! Tests what a Rust protocol says of its timestamps. Nothing can prove it, as the text of a model can.

use super::{Numbers, Renaming};
use crate::{
    protocol::{Node, Rename},
    system::{Effect, Envelope, LocalState, Reaction, Step, System},
};

/// By how much the wide gaps are stretched: a little for remainders and equalities, and very far for
/// thresholds.
const STRETCHES: [i64; 7] = [1, 2, 3, 4, 5, 6, 1 << 20];

impl Renaming {
    /// Whether a step raises no number too far, and does the same when its wide gaps are wider still.
    pub fn is_respected_by(
        &self,
        system: &System,
        node: Node,
        local: &LocalState,
        step: Step<&Envelope>,
        reaction: &Reaction,
    ) -> bool {
        let given = self.gather(|visit| {
            system.rename_local(node, local, visit);
            step.map(|envelope| system.rename_envelope(envelope, visit));
        });
        let made = self.gather(|visit| _ = renamed(system, node, reaction, visit));
        self.is_within_reach(&given, &made)
            && STRETCHES.into_iter().all(|by| {
                let stretch =
                    &mut |scale, number| number + by * self.wide_gaps_up_to(&given, scale, number);
                let other_local = system.rename_local(node, local, stretch);
                let other_step = step.map(|envelope| system.rename_envelope(envelope, stretch));
                let other = system.react(node, &other_local, other_step.map(|envelope| envelope));
                renamed(system, node, reaction, stretch)
                    == renamed(system, node, &other, &mut |_, it| it)
            })
    }

    fn is_within_reach(&self, given: &Numbers, made: &Numbers) -> bool {
        self.axes.iter().zip(&given.0).zip(&made.0).all(|((axis, given), made)| {
            let sources = || given.iter().chain(axis.is_anchored.then_some(&axis.floor));
            made.iter().all(|new| sources().any(|old| (0..axis.gap.into()).contains(&(new - old))))
        })
    }

    /// Below the least number of a scale that has no anchor, there is any amount of room.
    fn wide_gaps_up_to(&self, numbers: &Numbers, scale: usize, number: i64) -> i64 {
        let axis = self.axes[scale];
        let gaps = axis.gaps(&numbers.0[scale]).take_while(|&(top, _)| top <= number);
        let wide = gaps.filter(|&(_, size)| size >= axis.gap.into()).count() as i64;
        wide + i64::from(!axis.is_anchored && number > axis.floor)
    }
}

/// The effects of a reaction, renamed. An error's words may have numbers in them, and are left out.
fn renamed(
    system: &System,
    node: Node,
    reaction: &Reaction,
    rename: Rename,
) -> Option<Vec<Option<Effect>>> {
    let effects = reaction.as_ref().ok()?.iter().map(|outcome| match &outcome.effect {
        Effect::Done { local, sent } => Some(Effect::Done {
            local: system.rename_local(node, local, rename),
            sent: sent.iter().map(|envelope| system.rename_envelope(envelope, rename)).collect(),
        }),
        Effect::Cut => Some(Effect::Cut),
        Effect::Failed(_) => None,
    });
    Some(effects.collect())
}
