//! The interpreter: a walk over the checked program.

mod comprehension;
mod expression;
mod instance;
mod machine;
mod operator;
pub mod scope;
mod statement;
mod timers;
mod value;

pub use instance::{Instance, Message};
pub use value::Value;
