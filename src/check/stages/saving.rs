//! When the main search is saved, and where it starts from.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use super::Context;
use crate::{
    check::{Error, resume},
    checkpoint::{CheckpointFolder, LoadError},
    limits::Stop,
    search::{Bfs, Exchange, Search, SearchConfig},
};

const INTERVAL: Duration = Duration::from_secs(600);

pub struct Saving<'a> {
    context: &'a Context<'a>,
    /// None if the check keeps no checkpoints.
    folder: Option<CheckpointFolder<'a>>,
    /// Without one a save is due at once, so that a run can be resumed however early it is killed.
    last_save: Option<Instant>,
}

impl<'a> Saving<'a> {
    /// Also gives the main search, resumed or new. The inner error is a limit that was met meanwhile.
    pub fn open(
        context: &'a Context<'a>,
        config: SearchConfig,
    ) -> Result<Result<(Self, Search<'a, Bfs>), Stop>, Error> {
        match Self::try_open(context, config) {
            Ok(opened) => Ok(Ok(opened)),
            Err((_, LoadError::Stopped(stop))) => Ok(Err(stop)),
            Err((folder, refusal)) => Err(resume::refusal(folder, refusal)),
        }
    }

    fn try_open(
        context: &'a Context<'a>,
        config: SearchConfig,
    ) -> Result<(Self, Search<'a, Bfs>), (&'a Path, LoadError)> {
        let (options, communicator) = (&context.setup.options, context.resources.communicator);
        let open = |path: &'a Path| {
            CheckpointFolder::open(path, communicator).map_err(|error| (path, error))
        };
        let (resumed_from, saves_to) = (
            options.resume.as_deref(),
            options.checkpoint.as_deref().or(options.resume.as_deref()),
        );
        let source = resumed_from.map(open).transpose()?;
        let is_one_folder = resumed_from
            .zip(saves_to)
            .is_some_and(|(a, b)| a.canonicalize().ok() == b.canonicalize().ok());
        let target = if is_one_folder { None } else { saves_to.map(open).transpose()? };
        if let Some((path, folder)) = saves_to.zip(target.as_ref().or(source.as_ref())) {
            folder.check_writable(is_one_folder).map_err(|error| (path, error))?;
        }
        let search = match resumed_from.zip(source.as_ref()) {
            Some((path, folder)) => {
                let accept = |saved: &_| resume::check_matches(context.setup, saved);
                folder
                    .load(context.system.clone(), config, context.resources, accept)
                    .map_err(|error| (path, error))?
            }
            None => context.start(config).map_err(|stop| (Path::new(""), stop.into()))?,
        };
        Ok((
            Self {
                context,
                folder: target.or(source),
                last_save: is_one_folder.then(Instant::now),
            },
            search,
        ))
    }

    pub fn save_if_due(&mut self, search: &Search<Bfs>) -> Result<(), Stop> {
        if self.folder.is_none() {
            return Ok(());
        }
        let interval = self.context.setup.options.checkpoint_every.unwrap_or(INTERVAL);
        let is_due = self.last_save.is_none_or(|last| last.elapsed() >= interval);
        // The clock of process 0 decides for all.
        if self.context.resources.communicator.all_gather(Exchange::SaveDue, is_due)?[0] {
            self.save(search)?;
            self.last_save = Some(Instant::now());
        }
        Ok(())
    }

    /// Saves a search that has ended or was stopped, unless what stopped it rules that out.
    pub fn save_at_end(&self, search: &Search<Bfs>, stop: Option<&Stop>) -> Result<(), Stop> {
        if matches!(stop, Some(Stop::Cluster(_) | Stop::Checkpoint(_))) {
            Ok(())
        } else {
            self.save(search)
        }
    }

    fn save(&self, search: &Search<Bfs>) -> Result<(), Stop> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let progress = search.progress();
        self.context.resources.budget.report(
            "saving the checkpoint",
            progress.states,
            progress.depth,
        );
        folder.save(&self.context.setup.description(), search)
    }
}
