//! The start of a cluster: each process calls those before it, and answers those after it.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    net::{Shutdown, TcpListener, TcpStream, ToSocketAddrs},
    sync::{Arc, Weak, mpsc},
    thread,
    time::{Duration, Instant},
};

use itertools::Itertools;

use super::handshake::{self, HandshakeError, Member};
use crate::Error;

const LOOK_EVERY: Duration = Duration::from_millis(5);
const CALL_EVERY: Duration = Duration::from_millis(50);
const CONNECT_WITHIN: Duration = Duration::from_secs(3);
/// Past this many callers that have yet to prove themselves, the oldest is dropped.
const MAX_PENDING: usize = 256;

/// What a process needs to find the others.
pub struct Rendezvous {
    pub own: Member,
    pub addresses: Vec<String>,
    pub secret: String,
    /// How long to wait for them, at the start and whenever one is silent.
    pub patience: Duration,
}

type Greeted = Result<(Member, Arc<TcpStream>), HandshakeError>;

/// How a handshake went, with the process that was called, if this one called.
type HandshakeResult = (Option<usize>, Greeted);

impl Rendezvous {
    /// A socket to each other process, by its index. `give_up` may name a reason to wait no longer.
    pub(super) fn connect_all(
        self: &Arc<Self>,
        listener: TcpListener,
        mut give_up: impl FnMut() -> Option<String>,
    ) -> Result<BTreeMap<usize, Arc<TcpStream>>, Error> {
        let (started, (results_in, results)) = (Instant::now(), mpsc::channel());
        let failure = |cause| Error::Unfinished(format!("the cluster did not start: {cause}"));
        listener.set_nonblocking(true).map_err(|error| failure(error.to_string()))?;
        for index in 0..self.own.index {
            self.keep_calling(index, results_in.clone());
        }

        let (mut peers, mut pending) = (Peers::default(), PendingHandshakes::default());
        while peers.sockets.len() + 1 < self.own.size {
            let late = (started.elapsed() > self.patience).then(|| self.absences(&peers));
            if let Some(cause) = late.or_else(&mut give_up) {
                return Err(peers.mismatch.unwrap_or_else(|| failure(cause)));
            }
            for socket in listener.incoming().map_while(Result::ok).take(MAX_PENDING / 8) {
                self.answer(pending.admit(socket), results_in.clone());
            }
            for result in results.recv_timeout(LOOK_EVERY).into_iter().chain(results.try_iter()) {
                self.note(result, &mut peers)?;
            }
            pending.trim(MAX_PENDING, &peers);
        }
        pending.trim(0, &peers);
        // A mismatch is held back until all have met, so that each of them learns of it.
        peers.mismatch.map_or(Ok(peers.sockets), Err)
    }

    fn keep_calling(self: &Arc<Self>, index: usize, results_in: mpsc::Sender<HandshakeResult>) {
        let rendezvous = self.clone();
        thread::spawn(move || {
            loop {
                let socket = connect(&rendezvous.addresses[index]).map_err(HandshakeError::from);
                let greeted = socket.and_then(|it| rendezvous.greet(Arc::new(it), handshake::call));
                let done = matches!(greeted, Ok(_) | Err(HandshakeError::Secret));
                if results_in.send((Some(index), greeted)).is_err() || done {
                    return;
                }
                thread::sleep(CALL_EVERY);
            }
        });
    }

    /// On a thread of its own, so that a silent stranger delays nobody.
    fn answer(self: &Arc<Self>, socket: Arc<TcpStream>, results_in: mpsc::Sender<HandshakeResult>) {
        let rendezvous = self.clone();
        let answer = move || {
            // Nobody listens once all have met.
            let _ = results_in.send((None, rendezvous.greet(socket, handshake::answer)));
        };
        // If there is no thread for it, the caller is dropped and calls again.
        let _ = thread::Builder::new().spawn(answer);
    }

    fn greet(
        &self,
        socket: Arc<TcpStream>,
        shake: fn(&TcpStream, &str, &Member) -> Result<Member, HandshakeError>,
    ) -> Greeted {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(self.patience))?;
        Ok((shake(&socket, &self.secret, &self.own)?, socket))
    }

    fn note(&self, (called, greeted): HandshakeResult, peers: &mut Peers) -> Result<(), Error> {
        let (other, socket) = match (called, greeted) {
            (_, Ok(greeted)) => greeted,
            (Some(index), Err(HandshakeError::Secret)) => {
                return Err(Error::Options(format!("{} has another secret", self.name(index))));
            }
            (Some(index), Err(failure)) => {
                peers.failed_calls.insert(index, failure);
                return Ok(());
            }
            (None, Err(failure)) => {
                peers.wrong_secret |= matches!(failure, HandshakeError::Secret);
                return Ok(());
            }
        };
        let (own, index) = (&self.own, other.index);
        let expected = called.map_or(own.index + 1..own.size, |called| called..called + 1);
        if other.size != own.size || !expected.contains(&index) {
            return Err(Error::Options(format!("process {index} has another list of hosts")));
        }
        if let Some(name) = own.fingerprint.first_difference(&other.fingerprint) {
            let cause = format!("{} runs another check: its {name} differs", self.name(index));
            peers.mismatch = Some(Error::Options(cause));
        }
        // A process that was started again takes its earlier place.
        peers.sockets.insert(index, socket);
        Ok(())
    }

    fn absences(&self, peers: &Peers) -> String {
        let is_absent =
            |index: &usize| *index != self.own.index && !peers.sockets.contains_key(index);
        let describe = |index| match peers.failed_calls.get(&index) {
            Some(failure) => format!("{} ({failure})", self.name(index)),
            None => self.name(index),
        };
        format!(
            "within {} nothing came from {}{}",
            humantime::format_duration(self.patience),
            (0..self.own.size).filter(is_absent).map(describe).join(", "),
            if peers.wrong_secret { "; a caller with another secret was turned away" } else { "" }
        )
    }

    pub(super) fn name(&self, index: usize) -> String {
        format!("process {index} at {}", self.addresses[index])
    }
}

/// Who has come, and what has gone wrong.
#[derive(Default)]
struct Peers {
    sockets: BTreeMap<usize, Arc<TcpStream>>,
    mismatch: Option<Error>,
    failed_calls: BTreeMap<usize, HandshakeError>,
    wrong_secret: bool,
}

/// The callers whose handshake may still be going on, oldest first.
#[derive(Default)]
struct PendingHandshakes(VecDeque<Weak<TcpStream>>);

impl PendingHandshakes {
    fn admit(&mut self, socket: TcpStream) -> Arc<TcpStream> {
        let socket = Arc::new(socket);
        self.0.push_back(Arc::downgrade(&socket));
        socket
    }

    /// Hangs up on all but the newest `most` of those that have not become peers.
    fn trim(&mut self, most: usize, peers: &Peers) {
        let joined = peers.sockets.values().map(Arc::as_ptr).collect_vec();
        self.0.retain(|caller| caller.strong_count() > 0 && !joined.contains(&caller.as_ptr()));
        for caller in self.0.drain(..self.0.len().saturating_sub(most)) {
            if let Some(socket) = caller.upgrade() {
                let _ = socket.shutdown(Shutdown::Both);
            }
        }
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let attempts = address
        .to_socket_addrs()?
        .map(|address| TcpStream::connect_timeout(&address, CONNECT_WITHIN));
    attempts.find_or_last(Result::is_ok).unwrap_or(Err(io::ErrorKind::NotFound.into()))
}
