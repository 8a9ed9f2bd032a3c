//! A whole cluster on this machine. The first process starts the others: each tells it through a
//! pipe which free port it has taken, and is sent its [`ChildConfig`].

use std::{
    env,
    io::{self, BufRead, BufReader, Write},
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::atomic::Ordering::SeqCst,
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::{Options, limits::machine};

/// Each has two threads for every other, and all share this machine.
pub const MAX_LOCAL: usize = 16;
const ANY_PORT: &str = "127.0.0.1:0";
/// How long the others get to remove their files before they are killed.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
pub struct ChildConfig {
    pub index: usize,
    pub addresses: Vec<String>,
    pub secret: String,
    pub share: ResourceShare,
}

/// One process's part of what a check may use by default.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ResourceShare {
    memory: u64,
    disk: u64,
    threads: usize,
}

impl ResourceShare {
    fn new(options: &Options, size: usize) -> Self {
        let spill = options.limits.spill.clone().unwrap_or_else(machine::spill_folder);
        Self {
            memory: machine::default_memory() / size as u64,
            disk: (machine::default_disk(&spill) / size as u64).max(1),
            threads: (thread::available_parallelism().map_or(1, usize::from) / size).max(1),
        }
    }

    /// Fills in what the user left open.
    pub fn apply(self, options: &mut Options) {
        options.limits.memory.get_or_insert(self.memory);
        options.limits.disk.get_or_insert(self.disk);
        options.threads.get_or_insert(self.threads);
    }
}

/// The processes that this one started. None outlives it.
#[derive(Default)]
pub struct Children(Vec<Child>);

impl Children {
    /// Runs this command again, with `flag` in front, until there are `size` processes.
    pub fn start(
        &mut self,
        size: usize,
        flag: &str,
        options: &Options,
    ) -> io::Result<(TcpListener, ChildConfig)> {
        let (listener, share) = (TcpListener::bind(ANY_PORT)?, ResourceShare::new(options, size));
        for _ in 1..size {
            let mut command = Command::new(env::current_exe()?);
            command.arg(flag).args(env::args_os().skip(1));
            self.0.push(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        }
        let mut addresses = vec![listener.local_addr()?.to_string()];
        for child in &mut self.0 {
            addresses.push(line(BufReader::new(child.stdout.take().expect("it is piped")))?);
        }
        let mut secret = [0u8; 32];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let config = ChildConfig { index: 0, addresses, secret: format!("{secret:x?}"), share };
        for (index, child) in (1..).zip(&mut self.0) {
            let json = serde_json::to_string(&ChildConfig { index, ..config.clone() })?;
            writeln!(child.stdin.as_mut().expect("it is piped"), "{json}")?;
        }
        Ok((listener, config))
    }

    /// Names a process that has ended, if one has.
    pub fn first_exited(&mut self) -> Option<String> {
        let index = self.0.iter_mut().position(|child| !is_running(child))?;
        Some(format!("process {} has ended", index + 1))
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        for child in &mut self.0 {
            child.stdin = None;
        }
        let started = Instant::now();
        while self.0.iter_mut().any(is_running) && started.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(2));
        }
        for child in &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

fn is_running(child: &mut Child) -> bool {
    matches!(child.try_wait(), Ok(None))
}

/// The other side of [`Children::start`].
pub fn report_to_parent(options: &Options) -> io::Result<(TcpListener, ChildConfig)> {
    let listener = TcpListener::bind(ANY_PORT)?;
    writeln!(io::stdout(), "{}", listener.local_addr()?)?;
    let config = serde_json::from_str(&line(io::stdin().lock())?)?;
    // The pipe closes however the parent ends, even before there is a socket to it.
    let interrupt = options.limits.interrupt.clone();
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        interrupt.store(true, SeqCst);
    });
    Ok((listener, config))
}

fn line(pipe: impl BufRead) -> io::Result<String> {
    pipe.lines().next().unwrap_or_else(|| Err(io::Error::other("one of them has ended")))
}
