//! Messages per entry and synchronisation delay, measured on the state space.

use super::{Graph, graph::Way, journeys};
use crate::{
    property::Amount,
    protocol::Node,
    search::{Bfs, Budget, Goals, Stop},
    store::with_width,
    system::{Flags, Move, Step, Survey, System, Tables},
};

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub least: u32,
    pub most: Amount,
}

type State = Vec<u32>;

/// The quiet states of a finished search. A reduced search has them all.
pub fn quiet_states(search: &Bfs, budget: &Budget) -> Result<Vec<State>, Stop> {
    let (tables, layout) = (&search.space.tables, &search.space.layout);
    let (mut quiet, mut state) = (Vec::new(), tables.first_state());
    for shard in &search.shards {
        with_width!(layout.width(), W => shard.scan::<W>(&(0..=u32::MAX), |key, _| {
            layout.unpack(key, &mut state);
            if tables.survey(&state, &mut Vec::new()).is_some_and(Survey::is_quiet) {
                quiet.push(state.clone());
            }
        }))?;
        budget.check(size_of_val(&quiet[..]))?;
    }
    Ok(quiet)
}

/// The most messages in any run of a graph.
pub fn worst(graph: &Graph, budget: &Budget) -> Result<Amount, Stop> {
    let (tables, mut reader) = (&graph.space.tables, graph.reader());
    let most = journeys::dearest(graph.len(), budget, &mut |vertex, edges| {
        let (state, ways) = reader.ways(vertex);
        let sent = |way: &Way| tables.sent_by(state, way.node, &way.one);
        edges.extend(ways.iter().filter_map(|way| Some((way.target?, sent(way)))));
        true
    })?;
    Ok(most.into_iter().flatten().max().expect("there is a first state"))
}

/// Steps on unreduced tables of its own, from states that another search found.
struct Stepper<'a> {
    system: &'a System,
    tables: Tables,
    budget: &'a Budget,
}

impl<'a> Stepper<'a> {
    /// Also renumbers those of the search's `quiet` states that are `wanted`.
    fn new(
        search: &'a Bfs,
        quiet: &[State],
        wanted: impl Fn(Survey) -> bool,
        budget: &'a Budget,
    ) -> Result<(Self, Vec<State>), Stop> {
        let (system, found) = (&*search.space.system, &search.space.tables);
        let mut tables = Goals::default().new_tables(system)?;
        let chosen =
            quiet.iter().filter(|state| found.survey(state, &mut Vec::new()).is_some_and(&wanted));
        let states = chosen
            .map(|state| tables.number(system, &found.world(state)))
            .collect::<Result<_, _>>()?;
        Ok((Self { system, tables, budget }, states))
    }

    /// The moves that are no fault and have a target.
    fn moves(&mut self, state: &[u32]) -> Result<(Survey, Vec<(Node, Move)>), Stop> {
        let (survey, mut moves) =
            self.tables.moves_now(self.system, state, &|bytes| self.budget.check_tables(bytes))?;
        moves.retain(|(_, one)| one.step.fault().is_none() && one.target().get().is_some());
        Ok((survey, moves))
    }

    fn take(&mut self, state: &[u32], (node, one): (Node, Move)) -> (State, u32) {
        (
            self.tables.apply_now(self.system, state, node, &one),
            self.tables.sent_by(state, node, &one),
        )
    }

    fn in_flight(&self, state: &[u32]) -> Vec<u32> {
        let mut messages: Vec<u32> = (0..self.system.nodes())
            .flat_map(|node| self.tables.inbox(node, state[node]))
            .copied()
            .collect();
        messages.sort_unstable();
        messages
    }
}

/// The messages that one request causes when nobody else wants the lock.
pub fn alone(search: &Bfs, quiet: &[State], budget: &Budget) -> Result<Option<Range>, Stop> {
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    enum Stage {
        Before,
        Requested,
        Left,
    }
    let all_idle =
        |survey: Survey| !survey.any.has(Flags::WAITING) && !survey.any.has(Flags::CRITICAL);
    let (mut stepper, starts) = Stepper::new(search, quiet, all_idle, budget)?;
    let starts = starts.into_iter().map(|state| (state, Stage::Before));
    let (range, _) = journeys::extremes(starts, budget, |&(ref state, stage)| {
        let (survey, mut moves) = stepper.moves(state)?;
        if stage == Stage::Left && survey.is_quiet() {
            return Ok(None);
        }
        moves.retain(|(_, one)| (one.step == Step::Request) == (stage == Stage::Before));
        let take = |(node, one): (Node, Move)| {
            let (next, sent) = stepper.take(state, (node, one));
            let stage = match one.step {
                Step::Request => Stage::Requested,
                Step::Exit => Stage::Left,
                _ => stage,
            };
            ((next, stage), sent)
        };
        Ok(Some(moves.into_iter().map(take).collect()))
    })?;
    Ok(range)
}

/// The waves of messages between an exit and the next entry, and whether runs in which nobody can
/// enter were left out.
pub fn delay(
    search: &Bfs,
    quiet: &[State],
    budget: &Budget,
) -> Result<(Option<Range>, bool), Stop> {
    let contended =
        |survey: Survey| survey.any.has(Flags::WAITING) && survey.any.has(Flags::CRITICAL);
    let (mut stepper, before) = Stepper::new(search, quiet, contended, budget)?;
    // A place is a state, with the messages of the present wave that have yet to arrive.
    let mut starts: Vec<(State, Vec<u32>)> = Vec::new();
    for state in before {
        for exit in stepper.moves(&state)?.1.into_iter().filter(|(_, one)| one.step == Step::Exit) {
            starts.push((stepper.take(&state, exit).0, Vec::new()));
        }
    }
    journeys::extremes(starts, budget, |(state, due)| {
        let moves = stepper.moves(state)?.1;
        if moves.iter().any(|(_, one)| one.step == Step::Enter) {
            return Ok(None);
        }
        let (mut onward, mut wave_is_over, mut more_can_arrive) = (Vec::new(), true, false);
        for (node, one) in moves {
            let mut due = due.clone();
            match one.step {
                Step::Action(_) => {}
                Step::Deliver(message) if let Ok(place) = due.binary_search(&message) => {
                    due.remove(place);
                }
                other => {
                    more_can_arrive |= other.message().is_some();
                    continue;
                }
            }
            let next = stepper.take(state, (node, one)).0;
            // Actions take no time, so those that must happen do so before the next wave.
            let idles = matches!(one.step, Step::Action(_))
                && (next == *state || !stepper.system.is_obliged(&one.step));
            wave_is_over &= idles;
            onward.push(((next, due), 0));
        }
        if wave_is_over && more_can_arrive {
            onward.push(((state.clone(), stepper.in_flight(state)), 1));
        }
        Ok(Some(onward))
    })
}
