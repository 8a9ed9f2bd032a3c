//! The commands and options, as they are typed.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use bytesize::ByteSize;
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};

use super::{names, signals};
use crate::{
    Error, Limits, Options, Search, checkpoint,
    protocol::{Cap, Network, Quorums, Rounds, Tree},
};

const HELP: &str = "\
{about}

Examples:
  dmx-check maekawa --nodes 4             find Maekawa's deadlock
  dmx-check ricart-agrawala --loss 1      let the network lose a message
  dmx-check list                          see the built-in models
  dmx-check new mine.dmx --from raymond   start your own, then: dmx-check mine.dmx

{usage-heading} {usage}

{all-args}

Exit codes: 0 holds, 1 violated, 2 bad input, 3 inconclusive.";

#[derive(Parser)]
#[command(version, about, help_template = HELP, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// A built-in model, or the path of a .dmx file
    #[arg(required_unless_present = "resume")]
    pub model: Option<String>,
    #[command(flatten)]
    pub check: CheckArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the built-in models
    List,
    /// Start a model of your own
    New {
        /// The file to write; it must not exist
        file: PathBuf,
        /// The model to copy
        #[arg(long, value_name = "MODEL", default_value = "builtin:central")]
        from: String,
    },
    /// Measure messages per entry and synchronisation delay
    Cost {
        /// Several models give a comparison table
        #[arg(required = true, value_name = "MODEL")]
        models: Vec<String>,
        /// Print JSON: an object for one model, a list for several
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Print a small state graph as DOT
    Graph {
        /// A built-in model, or the path of a .dmx file
        model: String,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Print a saved counterexample
    Show {
        /// Its JSON file
        trace: PathBuf,
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Run a saved counterexample again; exits with 1 if it still happens
    Replay {
        /// Its JSON file
        trace: PathBuf,
        /// Run it on this model instead of the one inside it
        #[arg(long)]
        model: Option<String>,
        /// Print the outcome as JSON
        #[arg(long)]
        json: bool,
    },
    /// Run the checks of a suite, and compare each with what is expected
    Suite {
        #[arg(default_value = "dmx-check.toml")]
        file: PathBuf,
        /// Write JUnit XML to this file
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
        /// Where unexpected counterexamples go
        #[arg(long, value_name = "DIR", default_value = "counterexamples")]
        out: PathBuf,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// Numbered steps, as a check prints them
    Text,
    /// One page with a space-time diagram to step through
    Html,
    /// A sequence diagram, for pull requests
    Mermaid,
    /// The Informal Trace Format of Apalache and Quint
    Itf,
}

/// What `cost` and `graph` share with a check.
#[derive(Args)]
pub struct ScopeArgs {
    /// The number of nodes, 1 to 64
    #[arg(long, value_name = "N", help_heading = "Scope")]
    nodes: Option<usize>,
    /// Requests per node
    #[arg(long, value_name = "R|forever", help_heading = "Scope")]
    rounds: Option<Rounds>,
    /// A node with K messages of one kind on their way to one node starts nothing new
    #[arg(long, value_name = "K|none", help_heading = "Scope")]
    backlog: Option<Cap>,
    /// A message that can be delivered takes at most T ticks
    #[arg(long, value_name = "T|none", help_heading = "Scope")]
    delay: Option<Cap>,
    /// The order in which messages may arrive
    #[arg(long, value_name = "fifo|unordered", help_heading = "Scope")]
    network: Option<Network>,
    /// Set a parameter of the model
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting, help_heading = "Scope")]
    set: Vec<(String, String)>,
    /// cyclic, grid, majority, all, or a JSON file with a list of lists of nodes
    #[arg(long, value_name = "KIND|FILE", help_heading = "Scope")]
    quorums: Option<String>,
    /// binary, line, star, or a JSON file with a list of parents
    #[arg(long, value_name = "KIND|FILE", help_heading = "Scope")]
    tree: Option<String>,

    /// At most K messages are lost, or any number
    #[arg(long, value_name = "K|forever", value_parser = loss, help_heading = "Faults")]
    loss: Option<Loss>,
    /// At most K messages are duplicated
    #[arg(long, value_name = "K", help_heading = "Faults")]
    duplicate: Option<u8>,
    /// At most K nodes crash
    #[arg(long, value_name = "K", help_heading = "Faults")]
    crash: Option<u8>,
    /// At most K restarts happen
    #[arg(long, value_name = "K", help_heading = "Faults")]
    restart: Option<u8>,
    /// Each timer runs up to P% long or short
    #[arg(long, value_name = "P%", value_parser = percentage, help_heading = "Faults")]
    drift: Option<u8>,
    /// At most K times, a node stops for a while
    #[arg(long, value_name = "K", help_heading = "Faults")]
    pause: Option<u8>,
    /// A pause lasts at most T ticks [default: no limit]
    #[arg(long, value_name = "T", help_heading = "Faults")]
    max_pause: Option<u32>,
    /// At most K times, a node's clock jumps ahead
    #[arg(long, value_name = "K", help_heading = "Faults")]
    jump: Option<u8>,

    /// Threads to use [default: all cores]
    #[arg(long, value_name = "T", help_heading = "Search")]
    threads: Option<usize>,
    /// Store every state, so that the counts are exact
    #[arg(long, help_heading = "Search")]
    no_reduce: bool,

    /// Such as 2GiB [default: what is free]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    max_memory: Option<ByteSize>,
    /// Such as 90s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, help_heading = "Limits")]
    max_time: Option<Duration>,
    /// The most states to store
    #[arg(long, value_name = "S", help_heading = "Limits")]
    max_states: Option<u64>,
    /// Disk for states past the memory limit; 0 stops instead [default: half of what is free]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    max_disk: Option<ByteSize>,
    /// Where those states go [default: $TMPDIR or /var/tmp]
    #[arg(long, value_name = "DIR", help_heading = "Limits")]
    spill: Option<PathBuf>,
}

/// All that shapes a check. A suite's entries are read as these.
#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    scope: ScopeArgs,

    /// Check these properties only
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Properties")]
    check: Vec<String>,
    /// How often one node may overtake a waiter
    #[arg(long, value_name = "K", help_heading = "Properties")]
    max_wait: Option<u32>,
    /// Decide every property, instead of stopping at the first violation
    #[arg(long, help_heading = "Properties")]
    keep_going: bool,
    /// Also find the worst overtaking when every entry counts
    #[arg(long, help_heading = "Properties")]
    all_overtakes: bool,

    /// How to search [default: bfs, with a brief random probe]
    #[arg(long, value_enum, help_heading = "Search")]
    search: Option<Strategy>,
    /// The seed of random walks
    #[arg(long, value_name = "S", help_heading = "Search")]
    seed: Option<u64>,

    /// Save the search here at intervals, at a limit and on Ctrl-C
    #[arg(long, value_name = "DIR", help_heading = "Long runs")]
    checkpoint: Option<PathBuf>,
    /// That interval [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, help_heading = "Long runs")]
    checkpoint_every: Option<Duration>,
    /// Go on from the checkpoint here, with its model and scope
    #[arg(long, value_name = "DIR", help_heading = "Long runs")]
    resume: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster", group = ArgGroup::new("cluster"))]
pub struct ClusterArgs {
    /// Be one process of a cluster; the file has a HOST:PORT line for each
    #[arg(long, value_name = "FILE", group = "cluster", requires = "process")]
    pub hosts: Option<PathBuf>,
    /// Which of them this is, from 0; process 0 prints the result
    #[arg(long, value_name = "I", requires = "hosts", conflicts_with = "processes")]
    pub process: Option<usize>,
    /// The secret that they share [default: $DMX_CHECK_SECRET]
    #[arg(long, value_name = "FILE", requires = "hosts", conflicts_with = "processes")]
    pub secret_file: Option<PathBuf>,
    /// Run a whole cluster on this machine, of 1 to 16 processes
    #[arg(long, value_name = "P", group = "cluster")]
    pub processes: Option<usize>,
    /// How long to wait for a process that has not started or is silent [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, requires = "cluster")]
    pub patience: Option<Duration>,
    /// This process was started by `--processes`
    #[arg(long, hide = true, requires = "processes")]
    pub spawned: bool,
}

impl ClusterArgs {
    pub fn are_given(&self) -> bool {
        self.hosts.is_some() || self.processes.is_some()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Where counterexamples go
    #[arg(long, value_name = "DIR", default_value = "counterexamples")]
    pub out: PathBuf,
    /// Print the result as JSON, alone on standard output
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Strategy {
    Bfs,
    Dfs,
    Random,
}

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    AtMost(u8),
    Forever,
}

fn loss(text: &str) -> Result<Loss, &'static str> {
    match text {
        "forever" => Ok(Loss::Forever),
        _ => text.parse().map(Loss::AtMost).map_err(|_| "expected a count up to 255, or `forever`"),
    }
}

fn percentage(text: &str) -> Result<u8, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).trim().parse().ok();
    number
        .filter(|&number| number <= 100)
        .ok_or("expected a whole percentage up to 100, such as 10%")
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

impl ScopeArgs {
    /// Paths are taken from `folder`.
    pub fn options(&self, folder: &Path) -> Result<Options, Error> {
        let quorums = [
            ("cyclic", Quorums::Cyclic),
            ("grid", Quorums::Grid),
            ("majority", Quorums::Majority),
            ("all", Quorums::All),
        ];
        let trees = [("binary", Tree::Binary), ("line", Tree::Line), ("star", Tree::Star)];
        let quorums = self.quorums.as_ref().map(|given| {
            names::topology(given, folder, &quorums, "a list of lists of nodes", Quorums::Given)
        });
        let tree = self
            .tree
            .as_ref()
            .map(|given| names::topology(given, folder, &trees, "a list of parents", Tree::Given));
        Ok(Options {
            nodes: self.nodes,
            rounds: self.rounds,
            backlog: self.backlog,
            delay: self.delay,
            network: self.network,
            set: self.set.clone(),
            quorums: quorums.transpose()?,
            tree: tree.transpose()?,
            loss: if let Some(Loss::AtMost(count)) = self.loss { count } else { 0 },
            loss_forever: self.loss == Some(Loss::Forever),
            duplicate: self.duplicate.unwrap_or(0),
            crash: self.crash.unwrap_or(0),
            restart: self.restart.unwrap_or(0),
            drift: self.drift.unwrap_or(0),
            pause: self.pause.unwrap_or(0),
            max_pause: self.max_pause,
            jump: self.jump.unwrap_or(0),
            threads: self.threads,
            no_reduce: self.no_reduce,
            limits: Limits {
                memory: self.max_memory.map(|size| size.0),
                time: self.max_time,
                states: self.max_states,
                disk: self.max_disk.map(|size| size.0),
                spill: self.spill.as_ref().map(|path| folder.join(path)),
                interrupt: signals::interrupt(),
            },
            ..Options::default()
        })
    }
}

impl CheckArgs {
    /// Paths are taken from `folder`.
    pub fn options(&self, folder: &Path) -> Result<Options, Error> {
        self.refuse_overruled_zeros(folder)?;
        Ok(Options {
            check: self.check.iter().map(|name| name.trim().to_owned()).collect(),
            max_wait: self.max_wait,
            keep_going: self.keep_going,
            all_overtakes: self.all_overtakes,
            search: match self.search {
                None => Search::Auto,
                Some(Strategy::Bfs) => Search::Bfs,
                Some(Strategy::Dfs) => Search::Dfs,
                Some(Strategy::Random) => Search::Random,
            },
            seed: self.seed,
            checkpoint: self.checkpoint.as_ref().map(|path| folder.join(path)),
            checkpoint_every: self.checkpoint_every,
            resume: self.resume.as_ref().map(|path| folder.join(path)),
            ..self.scope.options(folder)?
        })
    }

    /// `Options` cannot tell `--loss 0` from no `--loss`, which a checkpoint would fill in.
    fn refuse_overruled_zeros(&self, folder: &Path) -> Result<(), Error> {
        let Some(Ok(saved)) =
            self.resume.as_ref().map(|path| checkpoint::describe(&folder.join(path)))
        else {
            return Ok(());
        };
        let (given, saved) = (&self.scope, saved.scope);
        let faults = [
            (
                "loss",
                (given.loss == Some(Loss::AtMost(0))).then_some(0),
                saved.loss.max(saved.loss_forever.into()),
            ),
            ("duplicate", given.duplicate, saved.duplicate),
            ("crash", given.crash, saved.crash),
            ("restart", given.restart, saved.restart),
            ("drift", given.drift, saved.drift),
            ("pause", given.pause, saved.pause),
            ("jump", given.jump, saved.jump),
        ];
        match faults.into_iter().find(|&(_, given, saved)| given == Some(0) && saved > 0) {
            Some((name, ..)) => Err(Error::Options(format!(
                "the checkpoint is of another check: its scope (`{name}`) differs"
            ))),
            None => Ok(()),
        }
    }
}
