//! Looks for proof that a system's timestamps grow for ever: a real lap that raises them, and that
//! can be repeated.

use fastrand::Rng;

use crate::{
    limits::Budget,
    protocol::Node,
    system::{GlobalState, Map, Step, Successor, System},
};

const WALKS: u64 = 8;
const STEPS: usize = 300;

impl System {
    /// A "no" proves nothing: only a few short walks are tried.
    pub fn is_seen_to_grow_for_ever(&self, budget: &Budget) -> bool {
        !self.renaming.is_empty() && (0..WALKS).any(|walk| self.walk_grows(walk, budget).is_some())
    }

    /// A state comes round again soonest if few nodes request, and each request is served at once.
    fn walk_grows(&self, walk: u64, budget: &Budget) -> Option<()> {
        let (mut random, mut state) = (Rng::with_seed(walk), GlobalState::initial(self));
        let mut requesters: Vec<Node> = Vec::new();
        let (mut history, mut last_seen) = (Vec::new(), Map::default());
        for step in 0..STEPS {
            budget.check(0).ok()?;
            history.push(self.renaming.numbers(self, &state));
            if let Some(start) = last_seen.insert(self.renaming.canonical(self, &state), step)
                && history[start] != history[step]
                && self
                    .renaming
                    .effect_of_lap(&history[start..])
                    .is_some_and(|it| it.shrinking.is_empty())
            {
                return Some(());
            }
            let mut ways: Vec<Successor> = state
                .successors(self, |step| step.fault().is_none())
                .collect::<Result<_, _>>()
                .ok()?;
            random.shuffle(&mut ways);
            let rank = |way: &Successor| match way.transition.step {
                Step::Request if requesters.len() as u64 <= walk / 2 => 1,
                Step::Request if !requesters.contains(&way.transition.node) => 2,
                Step::Request => 1,
                _ => 0,
            };
            let is_hasty = random.u8(..) < 64 * (walk % 2) as u8 + 8;
            ways.sort_by_key(|way| if is_hasty { rank(way) / 2 } else { rank(way) });
            let (way, next) = ways.iter().find_map(|way| Some((way, state.after(self, way)?)))?;
            if way.transition.step == Step::Request && !requesters.contains(&way.transition.node) {
                requesters.push(way.transition.node);
            }
            state = next;
        }
        None
    }
}
