//! Guesses what keeps growing in a search that does not end.

use std::{collections::BTreeMap, fmt};

use itertools::{Itertools, iproduct};
use serde_json::Value;

use crate::{
    id::Id,
    protocol::Rounds,
    system::{LocalState, System},
    tables::Tables,
};

/// The tables are sampled where they had reached one over each of these of their size.
const ERAS: [usize; 4] = [27, 9, 3, 1];
const SAMPLES: usize = 64;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    /// With the names of its ends.
    Channel {
        from: String,
        to: String,
    },
    Variable(String),
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Channel { from, to } => write!(f, "the channel from {from} to {to}"),
            Self::Variable(name) => write!(f, "the variable `{name}`"),
        }
    }
}

/// A variable or channel whose greatest size rose in each era, beyond what the scope explains, with
/// the size that it has reached. With `renames`, timestamps that can be renamed do not count.
pub fn what_grows(system: &System, tables: &Tables, renames: bool) -> Option<(Growth, u64)> {
    let mut sizes: BTreeMap<Growth, [u64; ERAS.len()]> = BTreeMap::new();
    for (node, (era, divisor)) in iproduct!(0..system.nodes(), ERAS.into_iter().enumerate()) {
        let mut see = |what: Growth, size: u64| {
            let greatest = &mut sizes.entry(what).or_default()[era];
            *greatest = size.max(*greatest);
        };
        let locals = tables.handlers(node).locals();
        // Showing large variables takes long, so fewer of those are looked at.
        let samples =
            SAMPLES.div_ceil(1 + system.initial[node].variables.len() * system.nodes() / 2048);
        for local in sample(locals.len() / divisor, samples) {
            let mut local = LocalState::from_bytes(locals.get(local));
            if renames {
                local = system.rename_local(node, &local, &mut |scale, number| {
                    system.renaming.erase(scale, number)
                });
            }
            for (name, value) in system.protocol.variables(&local.variables) {
                see(Growth::Variable(name), size(&value));
            }
        }
        for cell in sample(tables.cell_count(node) / divisor, SAMPLES) {
            let senders =
                tables.inbox(node, cell).iter().map(|&id| tables.messages().envelope(id).from);
            for (count, from) in senders.dedup_with_count() {
                see(
                    Growth::Channel { from: system.name(from), to: system.name(node) },
                    count as u64,
                );
            }
        }
    }
    // With finite rounds a clock or a counter rises for a while, and then stops by itself.
    let per_node = match system.rounds {
        Rounds::Finite(rounds) => 3 * u64::from(rounds),
        Rounds::Forever => 1,
    };
    let explained = system.nodes() as u64 * per_node + 2;
    // A value that is chosen from a wide range also sets new records, but only by a little.
    let grows = |sizes: &[u64; ERAS.len()]| {
        sizes.is_sorted_by(|a, b| a < b) && sizes[ERAS.len() - 1] - sizes[0] > sizes[0] / 4
    };
    let growing = sizes.into_iter().filter(|(_, sizes)| grows(sizes));
    let reached =
        growing.map(|(what, [.., last])| (what, last)).filter(|&(_, last)| last > explained);
    // `max_by_key` gives the last of equals, so the order is reversed to give the first.
    reached.rev().max_by_key(|&(_, last)| last)
}

/// About `count` ids from the newer half of those below `end`.
fn sample<I: Id>(end: usize, count: usize) -> impl Iterator<Item = I> {
    (end as u32 / 2..end as u32).rev().step_by(end / 2 / count + 1).map(I::from_raw)
}

fn size(value: &Value) -> u64 {
    match value {
        Value::Number(number) => number.as_i64().map_or(0, i64::unsigned_abs),
        Value::Array(items) => items.iter().map(size).fold(items.len() as u64, u64::max),
        Value::Object(fields) => fields.values().map(size).max().unwrap_or(0),
        _ => 0,
    }
}
