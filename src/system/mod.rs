//! The transition system: network, faults and rounds around any protocol.
//!
//! [`System`] states the rules. [`World`] follows them on whole states, one handler run at a time;
//! [`Tables`] follows them on numbered states, and runs each handler once.

mod behaviour;
mod inbox;
mod interner;
mod layout;
mod rules;
mod step;
mod tables;
mod world;

pub use behaviour::{Behaviour, decode};
pub use interner::Interner;
pub use layout::Layout;
pub use rules::{Faults, System};
pub use step::{Choice, Effect, Envelope, Fault, Local, Outcome, Reaction, Step};
pub use tables::{Eager, Expansion, Flags, Halt, LocalStep, Miss, Move, Survey, Tables, Target};
pub use world::World;

// The one place that names the hasher of the small numbering maps.
type SmallHasher = fxhash::FxBuildHasher;
pub type Map<K, V> = std::collections::HashMap<K, V, SmallHasher>;
pub type Set<T> = std::collections::HashSet<T, SmallHasher>;
