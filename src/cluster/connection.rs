//! Exchanges over `timely`'s channels. These belong to one I/O thread, which also sends
//! heartbeats however busy the search is.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc::{self, Receiver, Sender, TryRecvError},
    },
    thread::{self, JoinHandle},
    time::Instant,
};

use timely_bytes::arc::Bytes;
use timely_communication::{
    Allocator, Bytesable, Hooks,
    allocator::{ProcessBuilder, zero_copy::initialize::initialize_networking_from_sockets},
};

use super::{
    Rendezvous,
    wire::{LinkStatus, Wire},
};
use crate::{Error, search::Transport};

/// Heartbeats within the patience. Every pair trades them, so more would burden a large cluster.
const HEARTBEATS: u32 = 6;

/// This process's end of a cluster.
pub struct Connection {
    index: usize,
    size: usize,
    status: Arc<LinkStatus>,
    /// Gone once the connection has failed or is closed: no exchange may follow a failed one.
    channels: Mutex<Option<Channels>>,
}

struct Channels {
    outbox: Sender<(usize, Frame)>,
    /// By sender. The I/O thread closes one when its wire has ended.
    inboxes: BTreeMap<usize, Receiver<Frame>>,
    io_thread: JoinHandle<()>,
}

impl Connection {
    /// Waits for the other processes. When one of them is lost later, `interrupt` is set.
    pub fn open(
        rendezvous: Rendezvous,
        listener: TcpListener,
        interrupt: Arc<AtomicBool>,
        mut give_up: impl FnMut() -> Option<String>,
    ) -> Result<Self, Error> {
        let rendezvous = Arc::new(rendezvous);
        let interrupted = || interrupt.load(SeqCst).then(|| "it was interrupted".to_owned());
        let sockets = rendezvous.connect_all(listener, || interrupted().or_else(&mut give_up))?;
        let (index, size) = (rendezvous.own.index, rendezvous.own.size);
        let status = Arc::new(LinkStatus { interrupt, ..LinkStatus::default() });
        let (outbox, outgoing) = mpsc::channel();
        let channels = sockets.keys().map(|&other| (other, mpsc::channel()));
        let (incoming, inboxes) =
            channels.map(|(other, (put, take))| ((other, put), (other, take))).unzip();
        let io_thread = IoThread { rendezvous, status: status.clone(), outgoing, incoming };
        let io_thread = thread::spawn(move || io_thread.run(sockets));
        Ok(Self {
            index,
            size,
            status,
            channels: Mutex::new(Some(Channels { outbox, inboxes, io_thread })),
        })
    }

    /// After the last exchange, waits until the others have all that this process sent.
    pub fn close(&self) {
        let channels = self.channels.lock().expect("no holder panics").take();
        if let Some(Channels { outbox, io_thread, .. }) = channels {
            drop(outbox);
            io_thread.thread().unpark();
            let _ = io_thread.join();
        }
    }

    fn swap(
        &self,
        channels: &Channels,
        tag: u32,
        mut payloads: Vec<Vec<u8>>,
    ) -> Option<Vec<Vec<u8>>> {
        for &other in channels.inboxes.keys() {
            let body = std::mem::take(&mut payloads[other]);
            channels.outbox.send((other, Frame { from: self.index as u32, tag, body })).ok()?;
        }
        channels.io_thread.thread().unpark();
        for (&other, inbox) in &channels.inboxes {
            let frame = inbox.recv().ok()?;
            if frame.tag != tag {
                self.status.fault.get_or_init(|| format!("process {other} fell out of step"));
                return None;
            }
            payloads[other] = frame.body;
        }
        Some(payloads)
    }
}

impl Transport for Connection {
    fn index(&self) -> usize {
        self.index
    }

    fn size(&self) -> usize {
        self.size
    }

    fn sent(&self) -> u64 {
        self.status.sent.load(SeqCst)
    }

    fn all_to_all(&self, tag: u32, payloads: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, String> {
        let mut channels = self.channels.lock().expect("no holder panics");
        channels.as_ref().and_then(|channels| self.swap(channels, tag, payloads)).ok_or_else(|| {
            *channels = None;
            self.status.fault.get_or_init(|| "the connection is closed".to_owned()).clone()
        })
    }
}

struct IoThread {
    rendezvous: Arc<Rendezvous>,
    status: Arc<LinkStatus>,
    outgoing: Receiver<(usize, Frame)>,
    incoming: BTreeMap<usize, Sender<Frame>>,
}

impl IoThread {
    fn run(mut self, sockets: BTreeMap<usize, Arc<TcpStream>>) {
        let wire = |other| {
            Some(Wire {
                socket: sockets.get(&other)?.clone(),
                name: self.rendezvous.name(other),
                status: self.status.clone(),
                ended: Arc::default(),
                watcher: thread::current(),
            })
        };
        let wires: Vec<Option<Wire>> = (0..self.rendezvous.own.size).map(wire).collect();
        let has_ended = |other: &usize| wires[*other].iter().all(|wire| wire.ended.load(SeqCst));
        match start_timely(wires.clone(), self.rendezvous.own.index) {
            Ok(allocator) => self.carry(allocator, has_ended),
            Err(error) => {
                self.status.fault.get_or_init(|| format!("no thread starts: {error}"));
                return;
            }
        }
        // Without its allocator `timely` sends what is left and hangs up, and so do the others.
        while !sockets.keys().all(has_ended) {
            thread::park();
        }
    }

    /// Carries frames both ways until the outbox is closed.
    fn carry(&mut self, mut allocator: Allocator, has_ended: impl Fn(&usize) -> bool) {
        let (mut senders, mut arrivals) = allocator.allocate::<Frame>(0);
        // A heartbeat has done its work once it is read from the socket, so nothing pulls these.
        let (mut heartbeats, _) = allocator.allocate::<Frame>(1);
        let (mut last_beat, interval) = (Instant::now(), self.rendezvous.patience / HEARTBEATS);
        loop {
            // Looked at first, so that a wire's last frames are delivered before its inbox closes.
            let ended: Vec<usize> = self.incoming.keys().copied().filter(&has_ended).collect();
            allocator.receive();
            allocator.events().borrow_mut().clear();
            while let Some(frame) = arrivals.recv() {
                if let Some(inbox) = self.incoming.get(&(frame.from as usize)) {
                    // The connection drops its inboxes once an exchange has failed.
                    let _ = inbox.send(frame);
                }
            }
            self.incoming.retain(|other, _| !ended.contains(other));
            loop {
                match self.outgoing.try_recv() {
                    Ok((other, frame)) => senders[other].send(frame),
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return,
                }
            }
            if last_beat.elapsed() >= interval {
                for &other in self.incoming.keys() {
                    heartbeats[other].send(Frame::default());
                }
                last_beat = Instant::now();
            }
            allocator.release();
            thread::park_timeout(interval.saturating_sub(last_beat.elapsed()));
        }
    }
}

fn start_timely(wires: Vec<Option<Wire>>, index: usize) -> io::Result<Allocator> {
    let hooks = Hooks::default();
    let workers = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
    let (mut builders, threads) =
        initialize_networking_from_sockets(workers, wires, index, 1, hooks)?;
    // Dropping it would join the reading threads, which a wire never lets go.
    std::mem::forget(threads);
    Ok(Allocator::Tcp(builders.remove(0).build()))
}

#[derive(Default)]
struct Frame {
    from: u32,
    tag: u32,
    body: Vec<u8>,
}

impl Bytesable for Frame {
    fn from_bytes(bytes: Bytes) -> Self {
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        Self { from: word(0), tag: word(1), body: bytes[8..].to_vec() }
    }

    fn length_in_bytes(&self) -> usize {
        8 + self.body.len()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        for part in [&self.from.to_le_bytes()[..], &self.tag.to_le_bytes(), &self.body] {
            writer.write_all(part).expect("timely has made room for it");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{
        cluster::{Member, listen},
        limits::Stop,
        search::{Communicator, Exchange},
    };

    const PATIENCE: Duration = Duration::from_secs(3);

    fn in_each_of<T: Send>(size: usize, work: impl Fn(Communicator) -> T + Sync) -> Vec<T> {
        let listeners = Vec::from_iter((0..size).map(|_| listen("127.0.0.1:0").unwrap()));
        let addresses = Vec::from_iter(
            listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()),
        );
        let take_part = &|index, listener| {
            let (own, addresses) =
                (Member { index, size, fingerprint: Default::default() }, addresses.clone());
            let rendezvous = Rendezvous { own, addresses, secret: "s".into(), patience: PATIENCE };
            let link = Connection::open(rendezvous, listener, Arc::default(), || None).unwrap();
            let link = Arc::new(link);
            let result = work(Communicator(Some(link.clone())));
            link.close();
            result
        };
        thread::scope(|scope| {
            let start = |(index, listener)| scope.spawn(move || take_part(index, listener));
            let threads = Vec::from_iter(listeners.into_iter().enumerate().map(start));
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }

    #[test]
    fn payloads_of_any_size_reach_the_right_process() {
        let payload = |from: usize, to: usize, size| vec![(from * 3 + to) as u8; size];
        in_each_of(3, |communicator| {
            for size in [0, 1, 5 << 20, 7] {
                let payloads = (0..3).map(|to| payload(communicator.index(), to, size)).collect();
                let expected =
                    Vec::from_iter((0..3).map(|from| payload(from, communicator.index(), size)));
                assert!(
                    communicator.all_to_all(Exchange::Successors, payloads).unwrap() == expected
                );
            }
        });
    }

    #[test]
    fn the_last_frames_arrive_though_their_senders_hang_up() {
        for _ in 0..20 {
            assert!(
                in_each_of(3, |communicator| communicator.all_gather(Exchange::Batch, ()))
                    .iter()
                    .all(Result::is_ok)
            );
        }
    }

    #[test]
    fn a_busy_process_is_not_taken_for_a_silent_one() {
        let gathered = in_each_of(2, |communicator| {
            thread::sleep(2 * PATIENCE * communicator.index() as u32);
            communicator.all_gather(Exchange::Batch, communicator.index())
        });
        assert_eq!(gathered, [Ok(vec![0, 1]), Ok(vec![0, 1])]);
    }

    #[test]
    fn processes_that_fall_out_of_step_exchange_nothing_more() {
        let results = in_each_of(3, |communicator| {
            // These have the same bytes.
            let first = match communicator.index() {
                0 => communicator.all_gather(Exchange::Probe, true).map(drop),
                _ => communicator.all_gather(Exchange::SaveDue, true).map(drop),
            };
            [first, communicator.all_gather(Exchange::Batch, ()).map(drop)]
        });
        assert!(
            results.as_flattened().iter().all(|result| matches!(result, Err(Stop::Cluster(_))))
        );
    }
}
