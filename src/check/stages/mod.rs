//! The stages of a check. Each is a function that returns its [`Findings`], and [`gather_evidence`]
//! runs them in order:
//!
//! 1. `main_search`: all that a single state or a monitor shows
//! 2. `cycles`: starvation, and overtaking with endless rounds
//! 3. `withdrawal`: availability and polling, if a node can withdraw
//! 4. `overtakes`: the counts and the trace that are still missing for `bounded-wait`
//! 5. `shorten`: shorter counterexamples

mod cycles;
mod findings;
mod main_search;
mod overtakes;
mod saving;
mod shorten;
mod withdrawal;

use std::sync::Arc;

pub use self::findings::{Coverage, Evidence, Findings, Violation};
use self::{cycles::CycleStage, main_search::MainSearch, saving::Saving};
use super::{Error, Search as SearchMode, setup::Setup};
use crate::{
    limits::Stop,
    property::Property,
    search::{Bfs, Exchange, Resources, Search, SearchConfig},
    system::{Faults, System},
    tables::Reduction,
};

/// What every stage works from.
pub struct Context<'a> {
    pub setup: &'a Setup,
    pub system: Arc<System>,
    pub resources: Resources<'a>,
}

/// The error refuses the check. A limit is no error, and is part of the evidence.
pub fn gather_evidence(context: &Context) -> Result<Evidence, Error> {
    let mut evidence = match context.setup.options.search {
        SearchMode::Auto | SearchMode::Bfs => breadth_first(context, Findings::default())?,
        SearchMode::Random => main_search::random(context),
        SearchMode::Dfs => {
            let evidence = main_search::depth_first(context);
            // Depth-first search checks state properties only. Bounded wait, starvation,
            // availability and request order need a second, breadth-first search.
            if evidence.coverage.complete
                && needs_more_than_states(context.setup, &evidence.coverage)
            {
                breadth_first(context, evidence.findings)?
            } else {
                evidence
            }
        }
    };
    // A lost process interrupts the others, so a broken cluster goes before any other reason to stop.
    match context.resources.communicator.bytes_sent() {
        Ok(bytes) => evidence.bytes_sent = bytes,
        Err(broken) => evidence.findings.stop = Some(broken),
    }
    Ok(evidence)
}

fn needs_more_than_states(setup: &Setup, coverage: &Coverage) -> bool {
    let is_at_stake = |property| property != Property::Availability || coverage.activity.withdraws;
    setup
        .selection
        .checked
        .iter()
        .any(|&property| !property.is_state_property() && is_at_stake(property))
}

fn breadth_first(context: &Context, mut findings: Findings) -> Result<Evidence, Error> {
    let config = main_search::config(context);
    let (mut saving, mut search) = match Saving::open(context, config)? {
        Ok(opened) => opened,
        Err(stop) => return Ok(Evidence::stopped(stop)),
    };
    let MainSearch { mut coverage, explored, config, probed, save_failure } = loop {
        let (main, found) = main_search::breadth_first(context, search, &mut saving);
        findings.add(found);
        let Some(explored) = &main.explored else { break main };
        let CycleStage { found, needs_unreduced } = cycles::examine(context, explored, &findings);
        context.end_stage(&mut findings, found);
        if !needs_unreduced || findings.stop.is_some() {
            break main;
        }
        let unreduced = SearchConfig { reduction: Reduction::Off, ..main.config.clone() };
        match context.start(unreduced) {
            Ok(fresh) => search = fresh,
            Err(stop) => {
                findings.stop = Some(stop);
                break main;
            }
        }
    };

    // The stages that follow search again, and have use for the memory of the explored states.
    if let (Some(explored), None) = (explored, &findings.stop) {
        let found = withdrawal::examine(context, explored, &coverage, &findings);
        context.end_stage(&mut findings, found);
    }
    if coverage.complete && findings.stop.is_none() {
        let found = overtakes::settle(context, &config.reduction, &findings);
        context.end_stage(&mut findings, found);
    } else if !coverage.complete && matches!(findings.stop, Some(Stop::States(_))) {
        findings.add(overtakes::look_within_state_limit(context, &config));
    }
    if findings.stop.is_none() {
        let (found, widest) = shorten::shorten(context, &config.reduction, &coverage, &findings);
        findings.add(found);
        coverage.count_the_larger(widest);
    }
    if findings.stop.is_some() {
        findings.add(Findings::of_untraced(context, probed, &findings));
    }
    findings.stop = save_failure.or(findings.stop);
    Ok(Evidence::new(coverage, findings))
}

impl<'a> Context<'a> {
    fn start(&self, config: SearchConfig) -> Result<Search<'a, Bfs>, Stop> {
        Search::new(self.system.clone(), config, self.resources)
    }

    /// The partial-order reduction that a search may assume. A fault commutes with nothing.
    pub fn reduction(&self) -> Reduction {
        if self.setup.options.no_reduce || self.system.faults != Faults::NONE {
            Reduction::Off
        } else {
            Reduction::On { refuted: Default::default() }
        }
    }

    /// Adds a stage's findings. If one process of a cluster must stop, all do.
    fn end_stage(&self, findings: &mut Findings, found: Findings) {
        findings.add(found);
        let own = findings.stop.clone().map_or(Ok(()), Err);
        findings.stop = self.resources.communicator.try_all_gather(Exchange::StageEnd, own).err();
    }
}
