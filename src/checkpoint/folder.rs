//! The files in a checkpoint folder: their names, their lock, and how a cluster agrees on a save.
//!
//! A file gets its name only when it is whole. Each process of a cluster writes its own, and keeps
//! its last until all have written the next.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;

use super::{
    Description, LoadError,
    file::{self, CheckpointFile, Stamp},
    snapshot::Snapshot,
};
use crate::{
    limits::{Budget, Stop, describe_io_error},
    search::{Bfs, Communicator, Exchange, Resources, Search, SearchConfig},
    system::System,
};

const NO_CHECKPOINT: &str =
    "there is no checkpoint in it; start afresh, with `--checkpoint` and an empty folder";

/// One process's file of one save.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FileName {
    number: u64,
    process: usize,
    processes: usize,
}

impl FileName {
    fn parse(name: &str) -> Option<Self> {
        let (process, rest) = name.strip_prefix("process-")?.split_once("-of-")?;
        let (processes, number) = rest.strip_suffix(".checkpoint")?.split_once("-save-")?;
        Some(Self {
            number: number.parse().ok()?,
            process: process.parse().ok()?,
            processes: processes.parse().ok()?,
        })
    }

    fn all_in(folder: &Path) -> Vec<Self> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::parse(entry.file_name().to_str()?)).collect()
    }

    fn path_in(self, folder: &Path) -> PathBuf {
        let Self { number, process, processes } = self;
        folder.join(format!("process-{process}-of-{processes}-save-{number}.checkpoint"))
    }
}

/// What the checkpoint in a folder is of. Only the head of one file is read, so damage may go unseen.
pub fn describe(folder: &Path) -> Result<Description, LoadError> {
    Ok(CheckpointFile::open(&newest_file(folder)?)?.description)
}

/// Checks the whole of the file that [`describe`] reads.
pub fn verify_newest(folder: &Path, budget: &Budget) -> Result<(), LoadError> {
    file::verify(&newest_file(folder)?, budget)
}

fn newest_file(folder: &Path) -> Result<PathBuf, LoadError> {
    let newest = FileName::all_in(folder).into_iter().max();
    Ok(newest.ok_or_else(|| LoadError::Refused(NO_CHECKPOINT.to_owned()))?.path_in(folder))
}

/// A folder of checkpoints that no other run can use while this is held.
pub struct CheckpointFolder<'a> {
    path: &'a Path,
    communicator: &'a Communicator,
    /// Where the processes of a cluster share a folder, one of them holds its lock.
    _lock: Option<File>,
}

impl<'a> CheckpointFolder<'a> {
    /// Creates the folder if need be, and locks it.
    pub fn open(path: &'a Path, communicator: &'a Communicator) -> Result<Self, LoadError> {
        let opened =
            fs::create_dir_all(path).and_then(|()| Ok((open_lock(path)?, path.canonicalize()?)));
        let (lock, full_path) = agree(communicator, opened.map_err(unwritable))?;
        // A file system without locks gives another error, and is used unlocked.
        let is_held = !matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        let full_path = full_path.to_string_lossy().into_owned();
        let locks = communicator.all_gather(Exchange::FolderLock, (full_path, is_held))?;
        if locks.iter().any(|(folder, _)| !locks.contains(&(folder.clone(), true))) {
            return Err(LoadError::Refused("another run is using this folder".to_owned()));
        }
        Ok(Self { path, communicator, _lock: is_held.then_some(lock) })
    }

    /// Makes sure that saves can be written here, and that they would replace no other search.
    pub fn check_writable(&self, was_resumed_from_here: bool) -> Result<(), LoadError> {
        let own = match tempfile::tempfile_in(self.path) {
            Err(error) => Err(unwritable(error)),
            Ok(_) if was_resumed_from_here || FileName::all_in(self.path).is_empty() => Ok(()),
            Ok(_) => Err(LoadError::Refused(
                "it holds a checkpoint already; go on with `--resume`, or remove it".to_owned(),
            )),
        };
        agree(self.communicator, own)
    }

    fn own_file(&self, number: u64) -> FileName {
        FileName { number, process: self.communicator.index(), processes: self.communicator.size() }
    }

    fn own_numbers(&self) -> Vec<u64> {
        let own = FileName::all_in(self.path)
            .into_iter()
            .filter(|&name| name == self.own_file(name.number));
        own.map(|name| name.number).collect()
    }

    pub fn save(&self, description: &Description, search: &Search<Bfs>) -> Result<(), Stop> {
        let (communicator, earlier) = (self.communicator, self.own_numbers());
        let own: (Option<u64>, Stamp) =
            (earlier.iter().copied().max(), fastrand::u64(..).to_le_bytes());
        let offers = communicator.all_gather(Exchange::SaveNumber, own)?;
        let number = offers.iter().filter_map(|&(last, _)| last).max().map_or(1, |last| last + 1);
        let (_, stamp) = offers[0];

        let name = self.own_file(number);
        let unfinished = self
            .path
            .join(format!("process-{}-of-{}-save-unfinished", name.process, name.processes));
        // A run that was killed while it saved has left one.
        let _ = fs::remove_file(&unfinished);
        let (_, _, bfs) = search.parts();
        let written =
            file::write(&unfinished, description, stamp, &Snapshot::of(search), bfs.shards())
                .and_then(|()| {
                    fs::rename(&unfinished, name.path_in(self.path))?;
                    // The new name must be on the disk before the old files go.
                    if cfg!(unix) { File::open(self.path)?.sync_all() } else { Ok(()) }
                });
        if written.is_err() {
            let _ = fs::remove_file(&unfinished);
        }
        let failure = |error: io::Error| Stop::Checkpoint(describe_io_error(&error));
        communicator.try_all_gather(Exchange::FileOutcome, written.map_err(failure))?;
        let removed = earlier
            .into_iter()
            .try_for_each(|number| fs::remove_file(self.own_file(number).path_in(self.path)));
        communicator.try_all_gather(Exchange::FileOutcome, removed.map_err(failure))?;
        Ok(())
    }

    /// Takes up the newest save that every process has. `accept` is shown what it is of, once that
    /// is known to be undamaged.
    pub fn load<'r>(
        &self,
        system: Arc<System>,
        config: SearchConfig,
        resources: Resources<'r>,
        accept: impl FnOnce(&Description) -> Result<(), LoadError>,
    ) -> Result<Search<'r, Bfs>, LoadError> {
        let Resources { budget, communicator } = resources;
        let path = self.newest_common_save()?;
        let own = file::verify(&path, budget).and_then(|()| {
            let file = CheckpointFile::open(&path)?;
            accept(&file.description)?;
            Ok((file.stamp, file.read(budget)?))
        });
        let (stamp, (own_snapshot, next_shard)) = agree(communicator, own)?;
        // Two runs of one check may number their states differently.
        if !communicator.all_gather(Exchange::SaveStamp, stamp)?.iter().all_equal() {
            return Err(LoadError::Refused(
                "the processes' checkpoints are of different runs".to_owned(),
            ));
        }
        // Processes that stopped within a level may have numbered on differently. No stored state
        // uses those numbers, so the numbering of process 0 serves for all.
        let mut snapshot: Snapshot =
            communicator.broadcast(Exchange::Snapshot, &own_snapshot)?.unwrap_or(own_snapshot);

        let own = snapshot.restore_space(system, config, budget).and_then(|space| {
            let bfs =
                Bfs::restore(&space, snapshot.progress.level_sizes.clone(), resources, next_shard)?;
            Ok((space, bfs))
        });
        let (space, bfs) = agree(communicator, own.map_err(LoadError::from))?;
        let saved = snapshot.own_observations();
        let all_have_them = communicator
            .all_gather(Exchange::HasObservations, saved.is_some())?
            .into_iter()
            .all(|it| it);
        let observations = match saved {
            Some(observations) if all_have_them => observations,
            _ => bfs.observe_again(&space, resources)?,
        };
        Ok(Search::resume(space, snapshot.restore_progress(observations), bfs, resources))
    }

    fn newest_common_save(&self) -> Result<PathBuf, LoadError> {
        let lists = self.communicator.all_gather(Exchange::SavesHeld, self.own_numbers())?;
        let common =
            lists[0].iter().filter(|number| lists.iter().all(|list| list.contains(number)));
        if let Some(&newest) = common.max() {
            return Ok(self.own_file(newest).path_in(self.path));
        }
        let mut sizes = FileName::all_in(self.path).into_iter().map(|name| name.processes);
        Err(LoadError::Refused(match sizes.find(|&size| size != self.communicator.size()) {
            None => NO_CHECKPOINT.to_owned(),
            Some(1) => {
                "its checkpoint was made by one process; resume it with no cluster".to_owned()
            }
            Some(size) => format!(
                "its checkpoint was made by {size} processes; resume it with as many, as by `--processes {size}`"
            ),
        }))
    }
}

/// On Unix the folder itself is locked, which leaves no file behind and needs no right to write.
fn open_lock(folder: &Path) -> io::Result<File> {
    if cfg!(unix) {
        File::open(folder)
    } else {
        File::options().create(true).append(true).open(folder.join("lock"))
    }
}

fn unwritable(error: io::Error) -> LoadError {
    LoadError::Refused(format!(
        "checkpoints cannot be written there: {}",
        describe_io_error(&error)
    ))
}

/// Turns one process's error into that of all.
fn agree<T>(communicator: &Communicator, own: Result<T, LoadError>) -> Result<T, LoadError> {
    let (value, error) = match own {
        Ok(value) => (Some(value), None),
        Err(error) => (None, Some(error)),
    };
    match communicator.all_gather(Exchange::FileOutcome, error)?.into_iter().flatten().next() {
        Some(error) => Err(error),
        None => Ok(value.expect("no process has an error")),
    }
}
