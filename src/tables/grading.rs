//! Looks for a progress measure, as in the sweep-line method, that every step raises by exactly
//! one. If there is one, the state graph is *graded*: each state lies at one depth only. A search
//! then need not look for a new state among the earlier levels, and there is no cycle.
//!
//! The measure is a sum of weights: one for each node's local state, and one for the kind of each
//! message in flight. A local state's weight is kept as a linear form in the unknown weights of the
//! kinds, so a second way to reach it gives an equation. The weights exist while the equations are
//! consistent, which Gaussian elimination decides, modulo a prime above any depth.

use typed_index_collections::TiVec;

use super::LocalId;
use crate::protocol::Node;

const PRIME: u64 = (1 << 31) - 1;
/// A model with more kinds of message than this gets no proof.
const KINDS: usize = 7;

/// A coefficient for each kind, and a constant.
type Form = [u32; KINDS + 1];

pub struct Grading {
    kinds: Vec<String>,
    /// For each node, the weight of each local state that some step has reached.
    weights: Vec<TiVec<LocalId, Form>>,
    /// Forms that equal zero, each with the index of its first coefficient that is not zero.
    equations: Vec<(usize, Form)>,
}

/// No coefficient of a real weight is this large.
const UNWEIGHED: Form = [u32::MAX; KINDS + 1];

impl Grading {
    pub fn new(nodes: usize) -> Self {
        let weights = vec![vec![Form::default()].into(); nodes];
        Self { kinds: Vec::new(), weights, equations: Vec::new() }
    }

    /// Takes account of a step from one local state to another. It gives `None` once there is no
    /// measure, and the grading must then be dropped.
    pub fn add_step<'a>(
        &mut self,
        node: Node,
        from: LocalId,
        to: LocalId,
        received: Option<&str>,
        sent: impl Iterator<Item = &'a str>,
    ) -> Option<()> {
        let mut weight = *self.weights[node].get(from).filter(|&&weight| weight != UNWEIGHED)?;
        let mut add = |index: usize, more: u64| {
            weight[index] = ((u64::from(weight[index]) + more) % PRIME) as u32
        };
        add(KINDS, 1);
        if let Some(kind) = received {
            add(self.unknown(kind)?, 1);
        }
        for kind in sent {
            add(self.unknown(kind)?, PRIME - 1);
        }
        let weights = &mut self.weights[node];
        weights.resize(weights.len().max(usize::from(to) + 1), UNWEIGHED);
        if weights[to] == UNWEIGHED {
            weights[to] = weight;
            return Some(());
        }
        let mut equation = combine(1, &weight, 1, &weights[to]);
        for (pivot, earlier) in &self.equations {
            equation = combine(earlier[*pivot], &equation, equation[*pivot], earlier);
        }
        match equation.iter().position(|&coefficient| coefficient != 0) {
            // Only the constant is left, so the equation is false.
            Some(KINDS) => return None,
            Some(pivot) => self.equations.push((pivot, equation)),
            None => {}
        }
        Some(())
    }

    /// The index of a kind's coefficient.
    fn unknown(&mut self, kind: &str) -> Option<usize> {
        let index = self.kinds.iter().position(|known| known == kind).unwrap_or_else(|| {
            self.kinds.push(kind.to_owned());
            self.kinds.len() - 1
        });
        (index < KINDS).then_some(index)
    }

    pub fn bytes(&self) -> usize {
        self.weights.iter().map(|weights| size_of_val(&weights.raw[..])).sum()
    }
}

/// `p * a - q * b`
fn combine(p: u32, a: &Form, q: u32, b: &Form) -> Form {
    std::array::from_fn(|i| {
        ((u64::from(p) * u64::from(a[i]) + (PRIME - u64::from(q)) * u64::from(b[i])) % PRIME) as u32
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grade(steps: &[([u32; 2], Option<&str>, &[&str])]) -> bool {
        let mut grading = Grading::new(1);
        steps.iter().all(|&([from, to], received, sent)| {
            grading
                .add_step(0, LocalId(from), LocalId(to), received, sent.iter().copied())
                .is_some()
        })
    }

    #[test]
    fn a_step_from_a_local_state_that_no_step_has_reached_ends_the_proof() {
        assert!(grade(&[([0, 2], None, &[]), ([2, 1], None, &[])]));
        assert!(!grade(&[([0, 2], None, &[]), ([1, 3], None, &[])]));
    }

    #[test]
    fn steps_that_leave_no_trace_are_graded_by_the_messages_that_they_use_up() {
        assert!(grade(&[
            ([0, 1], None, &["Ask"]),
            ([1, 1], Some("Ask"), &["Ack"]),
            ([1, 1], Some("Ack"), &[])
        ]));
    }

    #[test]
    fn a_cycle_or_a_short_cut_has_no_grading() {
        assert!(!grade(&[([0, 1], None, &["Ping"]), ([1, 0], Some("Ping"), &[])]));
        assert!(!grade(&[([0, 1], None, &[]), ([1, 2], None, &[]), ([0, 2], None, &[])]));
        assert!(!grade(&[
            ([0, 0], Some("Ask"), &["Ack"]),
            ([0, 0], Some("Ack"), &[]),
            ([0, 0], Some("Ask"), &[])
        ]));
    }
}
