//! Seeded random walks. They find deep violations, and can prove nothing.

use std::collections::BTreeSet;

use fastrand::Rng;
use rayon::prelude::*;

use super::{Budget, Goals, Stop};
use crate::{
    property::{Judge, Property, Sign},
    protocol::Node,
    system::{Choice, Move, Step, System, Tables},
};

/// How many walks a thread takes between two looks at the results.
const ROUND: u64 = 8;
/// A thread starts its tables afresh when they pass this size.
const TABLE_BYTES: usize = 16 << 20;
/// Several ways to one violation give shrinking more chances.
const WAYS: usize = 8;

#[derive(Default)]
pub struct Walks {
    pub steps: u64,
    pub longest: u32,
    /// Ways to violations, which need not be short.
    pub paths: Vec<(Property, Vec<Choice>)>,
    pub stop: Option<Stop>,
}

/// Walks for about `most_steps` steps. The result depends on the seed, and not on the threads.
pub fn walk(system: &System, goals: &Goals, seed: u64, most_steps: u64, budget: &Budget) -> Walks {
    let threads = rayon::current_num_threads() as u64;
    let mut walkers: Vec<Option<Walker>> = (0..threads).map(|_| None).collect();
    let mut total = Walks::default();
    let mut most_steps = most_steps;
    for round in 0.. {
        let share = |(thread, walker): (usize, &mut Option<Walker>)| -> Vec<Walks> {
            let mut take = |index: u64, walk: &mut Walks| {
                let room = TABLE_BYTES.min(budget.allowance() / 4 / threads as usize);
                walker.take_if(|walker| walker.tables.bytes() > room);
                if walker.is_none() {
                    *walker = Some(Walker {
                        tables: goals.new_tables(system)?,
                        judge: Judge::new(&goals.properties),
                    });
                }
                let random =
                    Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(index).u64(..));
                walker.as_mut().expect("made above").walk(system, goals, random, budget, walk)
            };
            let one = |index: u64| {
                let mut walk = Walks::default();
                Walks { stop: take(index, &mut walk).err(), ..walk }
            };
            let first = (round * threads + thread as u64) * ROUND;
            (first..first + ROUND).map(one).collect()
        };
        for walk in walkers.par_iter_mut().enumerate().flat_map_iter(share).collect::<Vec<_>>() {
            total.steps += walk.steps.max(1);
            total.longest = total.longest.max(walk.longest);
            for (property, path) in walk.paths {
                let ways = total.paths.iter().filter(|(found, _)| *found == property).count();
                if goals.decisive.contains(&property) {
                    let enough = ways + 1 == WAYS;
                    most_steps =
                        most_steps.min(if enough { 0 } else { total.steps * WAYS as u64 + 10_000 });
                }
                total.paths.extend((ways < WAYS).then_some((property, path)));
            }
            // Later walks are dropped, since it depends on the threads which of them were taken.
            if walk.stop.is_some() || total.steps >= most_steps {
                return Walks { stop: walk.stop, ..total };
            }
        }
        budget.report("walking at random", total.steps, total.longest);
    }
    total
}

struct Walker {
    tables: Tables,
    judge: Judge,
}

impl Walker {
    /// Adds one walk to `walk`, which keeps its violations if a limit is met.
    fn walk(
        &mut self,
        system: &System,
        goals: &Goals,
        mut random: Rng,
        budget: &Budget,
        walk: &mut Walks,
    ) -> Result<(), Stop> {
        let habits = Habits::new(system.nodes(), &mut random);
        let length = (16 + 8 * system.nodes()) << random.usize(..6);
        let mut state = self.tables.first_state();
        let (mut taken, mut violated) = (Vec::<Taken>::new(), BTreeSet::new());
        loop {
            budget.check(0)?;
            let (survey, mut moves) =
                self.tables.moves_now(system, &state, &|bytes| budget.check_tables(bytes))?;
            let (tables, mut stop) = (&self.tables, None);
            self.judge.examine(system, tables, &state, survey, |sign| match sign {
                Sign::Violated(property, last) if violated.insert(*property) => {
                    let last = last.map(|(node, one)| tables.choice(&state, node, &one));
                    let path =
                        taken.iter().map(|(cell, node, one)| tables.choice_at(*node, *cell, one));
                    walk.paths.push((*property, path.chain(last).collect()));
                }
                Sign::PastLimit(error) => stop = Some(error.clone().into()),
                _ => {}
            });
            moves.retain(|(_, one)| one.target().get().is_some());
            let over = taken.len() == length
                || goals.decisive.iter().any(|property| violated.contains(property));
            let Some(&(node, one)) =
                habits.pick(&moves, &mut random).filter(|_| !over && stop.is_none())
            else {
                (walk.steps, walk.longest) = (taken.len() as u64, taken.len() as u32);
                return stop.map_or(Ok(()), Err);
            };
            taken.push((state[node], node, one));
            state = self.tables.apply_now(system, &state, node, &one);
        }
    }
}

/// A move, after the cell and the node that it is of.
type Taken = (u32, Node, Move);

/// Each walk favours other nodes and other kinds of step, which reaches races and contention among
/// a few nodes that uniform choices would almost never meet.
struct Habits {
    speeds: Vec<u32>,
    requesters: Vec<bool>,
    /// For requests, entries, exits, deliveries, actions and faults.
    likings: [u32; 6],
}

impl Habits {
    fn new(nodes: usize, random: &mut Rng) -> Self {
        let most = if random.bool() { nodes } else { nodes.min(6) };
        let count = if random.u8(..4) == 0 { nodes } else { random.usize(nodes.min(2)..=most) };
        let mut requesters: Vec<bool> = (0..nodes).map(|node| node < count).collect();
        random.shuffle(&mut requesters);
        let mut weight = || 1 << (2 * random.u32(..3));
        Self {
            speeds: (0..nodes).map(|_| weight()).collect(),
            requesters,
            likings: [(); 6].map(|()| weight()),
        }
    }

    fn weight(&self, &(node, ref one): &(Node, Move)) -> u64 {
        let kind = match one.step {
            Step::Request if !self.requesters[node] => return 0,
            Step::Request => 0,
            Step::Enter => 1,
            Step::Exit => 2,
            Step::Deliver(_) => 3,
            Step::Action(_) => 4,
            _ => 5,
        };
        u64::from(self.speeds[node] * self.likings[kind])
    }

    fn pick<'a>(&self, moves: &'a [(Node, Move)], random: &mut Rng) -> Option<&'a (Node, Move)> {
        let total: u64 = moves.iter().map(|one| self.weight(one)).sum();
        let (drawn, mut passed) = (random.u64(..total.max(1)), 0);
        moves.iter().find(|one| {
            passed += self.weight(one);
            passed > drawn
        })
    }
}
