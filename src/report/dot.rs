//! A state graph for Graphviz.

use itertools::Itertools;
use petgraph::{
    dot::{Config, Dot},
    graph::{DiGraph, EdgeReference, NodeIndex},
};

use super::{
    narrator::Narrator,
    words::{self, printable},
};
use crate::check::{Arrow, StateGraph, Vertex};

/// The graph in the DOT language. The first state has a double border, and violations are red.
pub fn dot(graph: &StateGraph) -> String {
    let narrator = &Narrator { roles: &graph.roles, model: graph.source.clone() };
    let mut drawn = DiGraph::<&Vertex, &Arrow, usize>::default();
    for state in &graph.states {
        drawn.add_node(state);
    }
    for step in &graph.steps {
        drawn.add_edge(step.from.into(), step.to.into(), step);
    }
    let arrow = |step: &Arrow| {
        format!(
            "{} {}",
            graph.roles.short_name(step.node),
            narrator.deed(step.event, step.action.as_deref(), step.message.as_ref())
        )
    };
    let edge = |_, edge: EdgeReference<&Arrow, usize>| {
        format!("label = \"{}\"", quoted(&arrow(edge.weight())))
    };
    let node = |_, (index, state): (NodeIndex<usize>, &&Vertex)| {
        let first = if index.index() == 0 { ", peripheries = 2" } else { "" };
        let bad = if state.violates.is_empty() { "" } else { ", color = red, penwidth = 3" };
        format!(
            "label = \"{}\"{first}{bad}",
            lines(narrator, state).map(|line| quoted(&line) + "\\l").join("")
        )
    };
    let config = [Config::GraphContentOnly, Config::NodeNoLabel, Config::EdgeNoLabel];
    let content = Dot::with_attr_getters(&drawn, &config, &edge, &node);
    format!("digraph \"{}\" {{\n    node [ shape = box ]\n{content:?}}}\n", quoted(&graph.model))
}

fn lines(narrator: &Narrator, state: &Vertex) -> impl Iterator<Item = String> {
    let nodes = state.nodes.iter().enumerate().map(|(index, node)| {
        format!(
            "{} {}: {}",
            narrator.roles.short_name(index),
            words::phase(node.phase),
            narrator.assignments(index, &node.variables)
        )
    });
    let messages = state
        .in_flight
        .iter()
        .map(|message| format!("{}: {}", narrator.channel(message), narrator.content(message)));
    nodes
        .chain(messages)
        .chain(state.violates.iter().map(|property| format!("violates {property}")))
}

/// Graphviz reads backslash escapes and HTML entities in a quoted string.
fn quoted(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
