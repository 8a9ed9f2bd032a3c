//! Joins the processes of a cluster, and carries what they exchange over the channels of
//! `timely_communication`.

mod connection;
mod handshake;
mod hosts;
pub mod local;
mod rendezvous;
mod wire;

pub use connection::Connection;
pub use handshake::Member;
pub use hosts::{listen, read_hosts};
pub use rendezvous::Rendezvous;

/// With more, the shards of the store could not be shared out evenly enough.
const MAX_PROCESSES: usize = 64;
