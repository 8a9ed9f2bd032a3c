//! Rebuilds the path to a violation. No parent pointer is stored: the states that could be the
//! parent are expanded again, and the first by value that leads to the child is taken.

use serde::{Deserialize, Serialize};

use super::{StateSpace, Witness};
use crate::{
    limits::{Budget, Stop},
    store::{keys, with_width},
    system::Transition,
    tables::StateVector,
};

/// A state, and a step from it.
#[derive(Serialize, Deserialize)]
pub struct Predecessor {
    state: StateVector,
    transition: Transition,
}

impl StateSpace {
    /// The steps to a witness. `predecessor_of` is given a state and the depth just above it.
    pub(super) fn rebuild_path(
        &self,
        witness: &Witness,
        mut predecessor_of: impl FnMut(&StateVector, u32) -> Result<Option<Predecessor>, Stop>,
    ) -> Result<Vec<Transition>, Stop> {
        let (mut child, mut path) = (witness.state.clone(), Vec::from_iter(witness.last.clone()));
        for depth in (0..witness.depth).rev() {
            let Predecessor { state, transition } = predecessor_of(&child, depth)?
                .expect("each state was found from one just above it");
            path.push(transition);
            child = state;
        }
        path.reverse();
        Ok(path)
    }

    /// Among some expanded states, given as the words of their keys, the first by value that leads
    /// to `child`.
    pub(super) fn find_predecessor(
        &self,
        words: &[u64],
        child: &StateVector,
        budget: &Budget,
    ) -> Result<Option<Predecessor>, Stop> {
        budget.check_time()?;
        let mut found = Vec::new();
        with_width!(self.layout.width(), W => {
            let wanted = self.layout.pack::<W>(child.fields());
            self.expand_again(keys::<W>(words), |_, group| {
                for (edge, _) in group.successors().filter(|(_, key)| **key == wanted) {
                    let edge = group.expansion.edges()[edge];
                    let state = group.expansion.state(edge.source());
                    let (node, mv) = self.tables.move_of(edge);
                    let transition = self.tables.transition(node, state.cell(node), mv);
                    found.push(Predecessor { state: state.to_vector(), transition });
                }
            });
        });
        Ok(self.first_by_value(found))
    }

    pub(super) fn first_by_value(
        &self,
        predecessors: impl IntoIterator<Item = Predecessor>,
    ) -> Option<Predecessor> {
        predecessors
            .into_iter()
            .min_by(|a, b| self.tables.compare(a.state.as_ref(), b.state.as_ref()))
    }
}
