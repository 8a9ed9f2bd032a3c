//! Groups of nodes that run different code, and what a node is called.

use std::ops::Range;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Node;

/// Some consecutive nodes that play one part, such as the clients.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Role {
    /// What traces call its members.
    pub name: String,
    /// How many members it has. Without a count it is one node, whose name has no number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
}

/// The roles in the order in which their members are numbered. There are none if all nodes are alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Roles(pub Vec<Role>);

impl Roles {
    /// Whether all nodes are alike.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The members of each role.
    pub fn members(&self) -> impl Iterator<Item = Range<Node>> {
        self.0.iter().scan(0, |next: &mut Node, role| {
            let first = *next;
            *next = first.saturating_add(role.count.unwrap_or(1));
            Some(first..*next)
        })
    }

    /// The index of a node's role, and the node's place in it.
    pub fn of(&self, node: Node) -> Option<(usize, usize)> {
        let (role, members) = self.members().find_position(|members| members.contains(&node))?;
        Some((role, node - members.start))
    }

    /// As in "node 2", "client 1" or "server".
    pub fn name(&self, node: Node) -> String {
        match self.of(node).map(|(role, place)| (&self.0[role], place)) {
            None => format!("node {node}"),
            Some((Role { name, count: None }, _)) => name.clone(),
            Some((Role { name, .. }, place)) => format!("{name} {place}"),
        }
    }

    /// The same, but a bare number where there are no roles.
    pub(crate) fn short_name(&self, node: Node) -> String {
        if self.is_empty() { node.to_string() } else { self.name(node) }
    }
}
