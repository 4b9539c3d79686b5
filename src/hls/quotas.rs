//! The operations of a lowered graph that `allocation` or a small budget limits, and how many operators they get.

use hashbrown::HashSet;
use indexmap::IndexMap;

use super::functions;
use super::pragmas::{self, Directive, Note, Resource};
use super::thrift::Thrift;
use super::timing::{pieces, shareable};
use crate::ir::{BinaryOp, Graph, Hardware, Node};

/// One kind of operator under one limit.
pub(super) struct Quota {
    /// The pragma that sets the limit, if one does, and what it calls the operator.
    pub asked: Option<(Note, String)>,
    pub kind: Option<Kind>,
    pub users: HashSet<Node>,
    /// The most operators. A multiplier of several DSP blocks or slices counts as so many.
    pub copies: u32,
}

/// The operators that can be shared.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// A product or a shift.
    Logic(BinaryOp),
    Divider,
    /// The pipelined function with this name.
    Unit(String),
}

pub(super) fn quotas(graph: &Graph) -> Vec<Quota> {
    let mut quotas = asked(graph);
    quotas.extend(Thrift::of(graph).operators.into_iter().flat_map(|it| of_each_kind(graph, it)));
    quotas
}

fn of_each_kind(graph: &Graph, copies: u32) -> Vec<Quota> {
    let mut kinds = IndexMap::<Kind, HashSet<Node>>::new();
    for node in outside_units(graph) {
        Kind::of(graph, node)
            .into_iter()
            .for_each(|it| _ = kinds.entry(it).or_default().insert(node));
    }
    let quota = |(kind, users)| Quota { asked: None, kind: Some(kind), users, copies };
    kinds.into_iter().map(quota).collect()
}

fn asked(graph: &Graph) -> Vec<Quota> {
    let mut quotas = Vec::new();
    for note in pragmas::of_functions(graph) {
        let Directive::Allocation(resources, limit) = &note.directive else { continue };
        for resource in resources {
            let Resource::Operation(name) = resource else { continue };
            let kind = Kind::named(name);
            let is_user = |&node: &Node| {
                kind.is_some()
                    && Kind::of(graph, node) == kind
                    && graph.ancestors(node).any(|it| note.covers(graph, it))
            };
            let users: HashSet<Node> = outside_units(graph).filter(is_user).collect();
            let copies =
                limit.saturating_mul(users.iter().map(|&it| pieces(graph, it)).max().unwrap_or(1));
            quotas.push(Quota { asked: Some((note.clone(), name.clone())), kind, users, copies });
        }
    }
    quotas
}

/// The nodes of all functions but the pipelined ones.
fn outside_units(graph: &Graph) -> impl Iterator<Item = Node> {
    let unit = |node| match graph.hardware(node)? {
        Hardware::Pipe { function, .. } => Some(function as usize),
        _ => None,
    };
    let units: HashSet<usize> = graph.nodes_within(graph.root()).filter_map(unit).collect();
    let others = functions(graph).into_iter().enumerate().filter(move |it| !units.contains(&it.0));
    others.flat_map(|(_, function)| graph.nodes_within(graph.body(function)))
}

impl Kind {
    /// Vitis starts the name of an operation on `float` with `f`, and of one on `double` with `d`.
    fn named(name: &str) -> Option<Kind> {
        Some(match name {
            "mul" => Kind::Logic(BinaryOp::Mul),
            "shl" => Kind::Logic(BinaryOp::Shl),
            "lshr" => Kind::Logic(BinaryOp::LShr),
            "ashr" => Kind::Logic(BinaryOp::AShr),
            "sdiv" | "udiv" | "srem" | "urem" | "fdiv" | "ddiv" => Kind::Divider,
            _ => {
                let bits = if name.starts_with('f') { 32 } else { 64 };
                match name.strip_prefix(['f', 'd'])? {
                    "add" | "sub" => Kind::Unit(format!("fadd{bits}")),
                    "mul" => Kind::Unit(format!("fmul{bits}")),
                    math @ ("sqrt" | "exp" | "log") => Kind::Unit(format!("{math}{bits}")),
                    _ => return None,
                }
            }
        })
    }

    fn of(graph: &Graph, node: Node) -> Option<Kind> {
        let name = |function: u32| {
            let address = graph.result(graph.root(), function as usize);
            graph.producer(address).map(|it| graph.symbol_name(it))
        };
        match graph.hardware(node) {
            Some(Hardware::Divide(_)) => Some(Kind::Divider),
            Some(Hardware::Call { function, .. }) => {
                (name(function)? == "divider").then_some(Kind::Divider)
            }
            Some(Hardware::Pipe { function, .. }) => Some(Kind::Unit(name(function)?.to_owned())),
            _ => shareable(graph, node).map(Kind::Logic),
        }
    }
}
