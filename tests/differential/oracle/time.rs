//! Ticks, drift and jumps.

use std::rc::Rc;

use dmx_check::{
    Protocol,
    protocol::{Cap, Node, Phase, Timer},
};

use super::system::{Local, State, Step, System};

impl System {
    /// Each running timer, with its ticks left.
    pub fn timers(&self, local: &Local) -> Vec<(usize, u32)> {
        let mut running = Vec::new();
        self.protocol.timers(&mut local.variables.clone(), &mut |index, timer| {
            if let Timer::Running(left) = *timer {
                running.push((index, left));
            }
        });
        running
    }

    pub fn holds_time_back(&self, state: &State, candidates: &[Step]) -> bool {
        candidates.iter().any(|step| match step {
            Step::Timeout(..) => true,
            Step::Resume(node) => state.nodes[*node].pause_left == Some(0),
            Step::Deliver(packet) => {
                self.delay == Cap::Of(packet.age) && self.guard(state, step) != Ok(false)
            }
            _ => false,
        })
    }

    /// Whether time could pass without changing anything.
    pub fn is_at_rest(&self, state: &State) -> bool {
        !self.holds_time_back(state, &self.steps_of_nodes(state))
            && self.after_tick(state) == *state
    }

    pub fn after_tick(&self, state: &State) -> State {
        let mut next = state.clone();
        for local in next.nodes.iter_mut().filter(|local| local.phase != Phase::Crashed) {
            let local = Rc::make_mut(local);
            self.lower_timers(local, 1);
            local.pause_left = local.pause_left.map(|left| left.saturating_sub(1));
        }
        for packet in &mut next.network {
            if matches!(self.delay, Cap::Of(most) if packet.age < most) {
                Rc::make_mut(packet).age += 1;
            }
        }
        next
    }

    pub fn after_jump(&self, state: &State, node: Node) -> Vec<State> {
        let longest = self.timers(&state.nodes[node]).into_iter().map(|(_, left)| left).max();
        let jumped = |by| {
            let mut next = state.clone();
            self.lower_timers(Rc::make_mut(&mut next.nodes[node]), by);
            next
        };
        (1..=longest.unwrap()).map(jumped).collect()
    }

    /// A state for each length that the timers can have which the node has just started.
    pub fn with_timers_running(&self, state: State, node: Node) -> Vec<State> {
        let mut started = None;
        self.protocol.timers(&mut state.nodes[node].variables.clone(), &mut |index, timer| {
            if let Timer::Started(ticks) = *timer {
                started = Some((index, ticks));
            }
        });
        let Some((wanted, ticks)) = started else { return vec![state] };
        let slack = (f64::from(ticks * u32::from(self.options.drift)) / 100.0).ceil() as u32;
        let lasting = |length| {
            let mut next = state.clone();
            self.protocol.timers(
                &mut Rc::make_mut(&mut next.nodes[node]).variables,
                &mut |index, timer| {
                    if index == wanted {
                        *timer = Timer::Running(length);
                    }
                },
            );
            self.with_timers_running(next, node)
        };
        (ticks - slack..=ticks + slack).flat_map(lasting).collect()
    }

    fn lower_timers(&self, local: &mut Local, by: u32) {
        self.protocol.timers(&mut local.variables, &mut |_, timer| {
            if let Timer::Running(left) = timer {
                *left = left.saturating_sub(by);
            }
        });
    }
}
