//! A socket that never fails in `timely`'s hands, whose threads would panic if it did.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, TcpStream},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread::{self, Thread},
};

use timely_communication::allocator::zero_copy::stream::Stream;

/// What all of a process's wires report to.
#[derive(Default)]
pub struct LinkStatus {
    /// The first thing that went wrong. Whatever follows is likely its consequence.
    pub fault: OnceLock<String>,
    /// Set when a wire ends, so that a search that is far from its next exchange stops.
    pub interrupt: Arc<AtomicBool>,
    pub sent: AtomicU64,
}

#[derive(Clone)]
pub struct Wire {
    pub socket: Arc<TcpStream>,
    /// What the other end is called.
    pub name: String,
    pub status: Arc<LinkStatus>,
    /// Set once all that will ever arrive has been handed to `timely`.
    pub ended: Arc<AtomicBool>,
    /// The thread to wake then.
    pub watcher: Thread,
}

impl Wire {
    /// A read can only give `timely` data or make it panic, so its thread sleeps until the exit.
    fn end(&self, how: &str) -> ! {
        self.status.fault.get_or_init(|| format!("{} {how}", self.name));
        self.status.interrupt.store(true, SeqCst);
        // This frees a write that waits for a silent process.
        let _ = self.socket.shutdown(Shutdown::Both);
        self.ended.store(true, SeqCst);
        self.watcher.unpark();
        loop {
            thread::park();
        }
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (&*self.socket).read(buffer).map_err(|error| error.kind()) {
                Ok(size @ 1..) => return Ok(size),
                Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => self.end("went silent"),
                Ok(0) | Err(_) => self.end("is gone"),
            }
        }
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Only `timely`'s farewell is all zeros. A reader that gets it holds back the frames that
        // came with it until one more read returns, which on a wire none does.
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(bytes.len());
        }
        self.status.sent.fetch_add(bytes.len() as u64, SeqCst);
        if (&*self.socket).write_all(bytes).is_err() {
            // Nothing may follow a gap. The reading thread reports the end.
            let _ = self.socket.shutdown(Shutdown::Both);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Wire {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    /// It blocks already, which is all that `timely` asks for.
    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket.shutdown(how).or(Ok(()))
    }
}
