//! What needs the whole graph, or the whole of the tables.

mod acyclic;
mod components;
mod cost;
mod fairness;
mod graph;
mod growth;
mod journeys;
mod labels;
mod links;
mod numbering;
mod roots;
mod waits;

pub use acyclic::may_cycle;
pub use cost::{Range, alone, delay, quiet_states, worst};
pub use graph::Graph;
pub use growth::what_grows;
pub use roots::Cycles;
pub use waits::{Waits, examine_waits};
