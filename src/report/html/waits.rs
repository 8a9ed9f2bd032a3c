//! A deadlock's wait-for graph, with its nodes on a circle.

use std::f64::consts::{FRAC_PI_2, TAU};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use maud::{Markup, html};

use super::shapes::{Point, head, label};
use crate::{
    protocol::Node,
    report::{narrator::Narrator, words::printable},
    trace::Diagnosis,
};

const NODE: f64 = 15.0;
const CENTRE: Point = Point { x: 0.0, y: 0.0 };
/// More arrows than this leave no room for labels.
const LABELLED: usize = 6;

pub fn graph(diagnosis: &Diagnosis, narrator: &Narrator) -> Markup {
    let mut edges = IndexMap::<(Node, Node), Vec<String>>::new();
    for message in diagnosis.waits_for.iter().map(|wait| &wait.message) {
        edges.entry((message.from, message.to)).or_default().push(narrator.content(message));
    }
    // The cycle comes first, so that it runs round the circle.
    let ends = edges.keys().flat_map(|&(from, to)| [from, to]);
    let nodes: IndexSet<Node> = diagnosis.cycle.iter().copied().chain(ends).collect();
    let cycle: IndexSet<(Node, Node)> =
        diagnosis.cycle.iter().copied().circular_tuple_windows().collect();
    let radius = (nodes.len() as f64 * 9.0).max(64.0);
    let first = if nodes.len() == 2 { TAU / 2.0 } else { -FRAC_PI_2 };
    let places: IndexMap<Node, Point> = (nodes.iter().enumerate())
        .map(|(index, &node)| {
            (node, CENTRE.along(first + TAU * index as f64 / nodes.len() as f64, radius))
        })
        .collect();

    let room = if edges.keys().any(|(from, to)| from == to) { 58.0 } else { 36.0 };
    let (top, bottom) =
        places.values().fold((0f64, 0f64), |(top, bottom), at| (top.min(at.y), bottom.max(at.y)));
    let (width, height) = (2.0 * (radius + 64.0), (bottom - top + 2.0 * room).round());
    html! {
        svg #waits width=(width) height=(height) viewBox=(format!("{} {:.0} {width} {height}", -width / 2.0, top - room))
            role="img" aria-label="Wait-for graph" {
            @for (&(from, to), names) in &edges {
                @let name = (edges.len() <= LABELLED).then(|| names.join(", "));
                g .edge .bad[cycle.contains(&(from, to))] {
                    @if from == to { (ear(places[&from])) } @else { (arc(places[&from], places[&to], name)) }
                }
            }
            @for (node, at) in &places {
                g .vertex .waiting[diagnosis.nodes.contains(node)] transform=(at.place()) {
                    circle r=(NODE) {}
                    text text-anchor="middle" { (printable(&narrator.roles.short_name(*node))) }
                }
            }
        }
    }
}

/// It bends to its left, and so keeps clear of an arrow that comes back.
fn arc(from: Point, to: Point, name: Option<String>) -> Markup {
    let left = from.bearing(to) - FRAC_PI_2;
    let middle = Point { x: (from.x + to.x) / 2.0, y: (from.y + to.y) / 2.0 };
    let turn = middle.along(left, 20.0);
    let tip = to.towards(turn, NODE + 3.0);
    let anchor = match left.cos() {
        ..-0.5 => "end",
        0.5.. => "start",
        _ => "middle",
    };
    html! {
        path .line d=(format!("M{}Q{turn} {tip}", from.towards(turn, NODE))) {}
        (head(turn, tip))
        @if let Some(name) = name { (label(&name, middle.along(left, 23.0), anchor)) }
    }
}

/// An arrow from a node to itself, on the outside of the circle.
fn ear(at: Point) -> Markup {
    let out = CENTRE.bearing(at);
    let [start, first, second, tip] = [(-0.5, NODE), (-0.6, 58.0), (0.6, 58.0), (0.5, NODE + 3.0)]
        .map(|(turn, distance)| at.along(out + turn, distance));
    html! {
        path .line d=(format!("M{start}C{first} {second} {tip}")) {}
        (head(second, tip))
    }
}
