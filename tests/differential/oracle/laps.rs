//! Starvation while numbers grow. No state comes round again, so a loop counts if it can be taken,
//! fairly and with real numbers, for many more laps than any lag that a short run can build up.

use dmx_check::{
    Protocol,
    protocol::{Node, Phase},
};
use fastrand::Rng;
use itertools::Itertools;

use super::{
    Graph,
    system::{Outcome, State, Step, System},
};

const LAPS: usize = 60;
const WALKS: u64 = 12;
const WALK_STEPS: usize = 80;

/// A step without its message's fields.
type Outline = (Node, std::mem::Discriminant<Step>, String);

impl Graph {
    /// Whether `steps`, which keep a node waiting, can be taken again and again from a state.
    pub(super) fn can_repeat(&self, state: usize, steps: &[&Step]) -> bool {
        self.system.can_repeat(&self.states[state], steps)
    }

    /// Tries the loops of some random runs. It may well miss a starvation.
    pub fn is_seen_to_starve(&self) -> bool {
        (0..WALKS).any(|seed| self.system.walk_starves(Rng::with_seed(seed)))
    }
}

impl System {
    fn walk_starves(&self, mut random: Rng) -> bool {
        let victim = random.usize(..self.first.nodes.len());
        let (mut states, mut steps) = (vec![self.first.clone()], Vec::new());
        let mut looks = vec![self.look(&self.first)];
        for _ in 0..WALK_STEPS {
            let mut ways = self.ways(states.last().unwrap());
            ways.retain(|(step, _)| *step != Step::Enter(victim));
            let Some((step, next)) = random.choice(ways) else { return false };
            let look = self.look(&next);
            steps.push(step);
            let mut starts = looks.iter().positions(|earlier| *earlier == look).rev().take(3);
            if starts
                .any(|start| self.can_repeat(&states[start], &steps[start..].iter().collect_vec()))
            {
                return true;
            }
            states.push(next);
            looks.push(look);
        }
        false
    }

    /// The phases and the kinds of message in flight.
    fn look(&self, state: &State) -> (Vec<Phase>, Vec<Outline>) {
        let in_flight =
            state.network.iter().map(|packet| self.outline(&Step::Deliver(packet.clone())));
        (state.nodes.iter().map(|local| local.phase).collect(), in_flight.collect())
    }

    fn can_repeat(&self, start: &State, steps: &[&Step]) -> bool {
        let mut waiters =
            (0..start.nodes.len()).filter(|&it| start.nodes[it].phase == Phase::Waiting);
        waiters.any(|waiter| {
            let mut states = vec![start.clone()];
            (0..LAPS).all(|_| {
                states = self.after_fair_lap(&states, steps, waiter);
                !states.is_empty()
            })
        })
    }

    fn after_fair_lap(&self, starts: &[State], steps: &[&Step], waiter: Node) -> Vec<State> {
        let owed = |state: &State| {
            let mut steps = self.possible(state);
            steps.retain(|step| self.is_weakly_fair(step));
            steps.extend((!self.is_at_rest(state)).then_some(Step::Tick));
            steps
        };
        let mut runs = starts.iter().map(|state| (state.clone(), owed(state))).collect_vec();
        for wanted in steps {
            let mut longer = Vec::new();
            runs.retain(|(state, _)| {
                !self.possible(state).iter().any(|it| self.is_put_off(it, steps))
            });
            for (state, neglected) in &runs {
                for (step, next) in self.ways(state) {
                    if self.outline(&step) == self.outline(wanted)
                        && next.nodes[waiter].phase == Phase::Waiting
                    {
                        let mut left = owed(&next);
                        left.retain(|it| {
                            !it.is_like(&step) && neglected.iter().any(|old| old.is_like(it))
                        });
                        longer.push((next, left));
                    }
                }
            }
            runs = longer.into_iter().dedup().take(64).collect();
        }
        let fair = runs.into_iter().filter(|(_, neglected)| neglected.is_empty());
        fair.map(|(state, _)| state).unique().collect()
    }

    fn possible(&self, state: &State) -> Vec<Step> {
        let mut steps = self.candidates(state);
        steps.retain(|step| self.guard(state, step) != Ok(false));
        steps
    }

    fn ways(&self, state: &State) -> Vec<(Step, State)> {
        let mut ways = Vec::new();
        for step in
            self.candidates(state).into_iter().filter(|it| self.guard(state, it) == Ok(true))
        {
            for outcome in self.outcomes(state, &step) {
                if let Outcome::Next(next) = outcome {
                    ways.push((step.clone(), next));
                }
            }
        }
        ways
    }

    fn outline(&self, step: &Step) -> Outline {
        let detail = match step {
            Step::Action(_, action) | Step::Timeout(_, action) => action.to_string(),
            Step::Deliver(packet) | Step::Lose(packet) | Step::Duplicate(packet) => {
                let kind = packet.message.as_ref().map(|it| self.protocol.show_message(it).0);
                format!("{kind:?} from {}", packet.from)
            }
            _ => String::new(),
        };
        (step.node(), std::mem::discriminant(step), detail)
    }
}
