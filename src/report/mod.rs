//! Results, traces, costs and graphs as text for people and for other programs.

mod assert;
mod cost;
mod dot;
mod flight;
mod html;
mod itf;
mod junit;
mod mermaid;
mod narrator;
mod replay;
mod rows;
mod story;
mod summary;
mod words;

pub use self::{cost::cost_table, dot::dot, html::html, itf::itf, mermaid::mermaid};
pub(crate) use self::{
    itf::streamed_itf,
    junit::{RunStatus, SuiteRun, is_junit, junit},
    replay::replayed,
    summary::{caveats, headline, summary},
    words::{ascii, printable},
};
