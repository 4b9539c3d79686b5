//! Passes a cell from one iteration to a later one in variables, instead of through memory.
//!
//! In `a[i] = a[i - 1] + x`, the load reads what the iteration before stored, and in
//! `a[i] + a[i + 2]` the first load reads what the second did two iterations earlier. Such a load
//! moves ahead of the loop, for the first iterations only.

use super::chosen;
use super::edit::{Slice, initial_values};
use crate::analysis::affine::{Atom, Forms, Located};
use crate::analysis::memory::{Pointers, Touch, touches};
use crate::analysis::nest::{holds, is_regular, only_var};
use crate::analysis::{CountedLoop, Ranges};
use crate::ir::{Graph, Node, Op, Type, Use, Value};
use crate::passes::motion::all_nodes;

/// Loops with more accesses are left alone, which keeps the search for pairs short.
const MOST_ACCESSES: usize = 64;
/// The most iterations that a cell travels. Each takes a register, and a load ahead of the loop.
const FARTHEST: i128 = 8;
/// With shorter steps than this, a cell cannot travel around the address space.
const LONGEST_STEP: i128 = 1 << 32;

/// An access in a loop.
struct Site {
    touch: Touch,
    /// Whether every iteration makes it, as a plain load or store.
    is_sure: bool,
    /// The place in the body's order of the node that is, or holds, the access.
    position: usize,
    at: Located,
}

/// A load reads what `access` had so many iterations earlier. Each moves the address by `step`
/// bytes.
struct Source {
    access: Node,
    distance: i128,
    step: i128,
}

pub(crate) fn run(graph: &mut Graph) {
    chosen::run(graph, false);
    carry_where(graph, |_, _, _| true);
}

/// Carries only the cells of arrays that the loop writes.
pub(crate) fn run_on_stores(graph: &mut Graph) {
    chosen::run(graph, false);
    carry_where(graph, |body, load, _| body.rivals(load).next().is_some());
}

/// Carries only what the iteration just before has stored, in loops of at least `least` iterations.
pub(crate) fn run_on_recurrences(graph: &mut Graph, least: u64) {
    carry_where(graph, |&Body { graph, theta, .. }, _, source| {
        matches!(graph.op(source.access), Some(Op::Store(_)))
            && source.distance == 1
            && CountedLoop::new(graph, theta).and_then(|it| it.count) >= Some(least)
    });
}

fn carry_where(graph: &mut Graph, is_wanted: impl Fn(&Body, &Site, &Source) -> bool) {
    let (ranges, pointers) = (Ranges::new(graph), Pointers::new(graph));
    let mut forms = Forms::new(graph, &ranges);
    let mut plans = Vec::new();
    for theta in all_nodes(graph).into_iter().filter(|&node| graph.is_theta(node)) {
        let sites = sites(graph, &mut forms, theta).unwrap_or_default();
        let body = Body { graph, pointers: &pointers, theta, sites: &sites };
        for load in sites.iter().filter(|site| site.is_sure && !site.touch.writes) {
            plans.extend(
                body.earlier(load)
                    .filter(|it| is_wanted(&body, load, it))
                    .map(|source| (theta, load.touch.node, source)),
            );
        }
    }
    let carried = |(theta, load, source)| Some((load, carry(graph, theta, load, &source)?));
    for (load, carried) in plans.into_iter().filter_map(carried).collect::<Vec<_>>() {
        graph.set_name(carried, graph.name(graph.output(load, 0)));
        graph.divert(graph.output(load, 0), carried);
    }
}

/// The accesses of an innermost loop that touches memory in no other way.
fn sites(graph: &Graph, forms: &mut Forms, theta: Node) -> Option<Vec<Site>> {
    let mut sites = Vec::new();
    for (position, outer) in graph.top_down(graph.body(theta)).into_iter().enumerate() {
        let inner = graph.regions(outer).iter().flat_map(|&arm| graph.nodes_within(arm));
        for node in inner.chain([outer]) {
            let is_plain =
                |op: &Op| !matches!(op, Op::Call(_) | Op::Fence(_) | Op::Opaque(..) | Op::VaArg(_));
            if graph.is_theta(node) || !graph.op(node).is_none_or(is_plain) {
                return None;
            }
            for touch in touches(graph, node) {
                if touch.ordered || sites.len() == MOST_ACCESSES {
                    return None;
                }
                let at = forms.address(touch.pointer);
                let is_sure =
                    node == outer && matches!(graph.op(node), Some(Op::Load(..) | Op::Store(_)));
                sites.push(Site { touch, is_sure, position, at });
            }
        }
    }
    Some(sites)
}

struct Body<'a> {
    graph: &'a Graph,
    pointers: &'a Pointers,
    theta: Node,
    sites: &'a [Site],
}

impl Body<'_> {
    /// The sure accesses that have the type and the base of `load`, the last first.
    fn alike<'s>(&'s self, load: &'s Site) -> impl Iterator<Item = &'s Site> {
        let ty = |site: &Site| self.graph.ty(cell(self.graph, site.touch.node));
        let is_steady = !holds(self.graph, self.theta, load.at.base);
        let sites = self.sites.iter().rev().filter(move |site| is_steady && site.is_sure);
        sites.filter(move |site| site.at.base == load.at.base && ty(site) == ty(load))
    }

    /// The stores that may write the object that `load` reads.
    fn rivals(&self, load: &Site) -> impl Iterator<Item = &Site> {
        let target = self.pointers.target(load.touch.pointer);
        let stores = self.sites.iter().filter(|site| site.touch.writes);
        stores.filter(move |store| self.pointers.target(store.touch.pointer).may_overlap(target))
    }

    /// The latest access that always stored or loaded what `load` reads, in an earlier iteration.
    fn earlier(&self, load: &Site) -> Option<Source> {
        let step = load.at.offset.coefficient(Atom::Iteration(self.theta));
        if !(1..LONGEST_STEP).contains(&step.abs())
            || !is_regular(self.graph, self.theta, &load.at.offset)
        {
            return None;
        }
        // How far beyond the load's address that of `site` is, in one iteration.
        let beyond = |site: &Site| load.at.distance_to(&site.at);
        let misses = |store: &Site, ago: i128| {
            let bytes = beyond(store).zip(store.touch.size.zip(load.touch.size));
            bytes.is_some_and(|(start, (own, read))| {
                start + i128::from(own) <= ago * step || ago * step + i128::from(read) <= start
            })
        };
        (1..=FARTHEST).find_map(|distance| {
            let source = self.alike(load).find(|site| beyond(site) == Some(distance * step))?;
            let is_harmless = |store: &Site| {
                let first = i128::from(store.position > load.position);
                let last = distance - i128::from(store.position <= source.position);
                (first..=last).all(|ago| misses(store, ago))
            };
            let source = Source { access: source.touch.node, distance, step };
            self.rivals(load).all(is_harmless).then_some(source)
        })
    }
}

/// The value that a load gives or a store takes.
fn cell(graph: &Graph, access: Node) -> Value {
    match graph.op(access) {
        Some(Op::Load(..)) => graph.output(access, 0),
        _ => graph.input(access, 1),
    }
}

/// Adds the variables that the cell goes through, and gives the one that `load` would read.
fn carry(graph: &mut Graph, theta: Node, load: Node, source: &Source) -> Option<Value> {
    let address = first_address(graph, theta, load)?;
    let Source { access, distance, step } = *source;
    let mut next = cell(graph, access);
    // The cells between the first load and its source exist, even if the loop ends early.
    for iteration in (0..distance).rev() {
        let first = load_ahead(graph, theta, load, address, iteration * step);
        let index = graph.add_entry(theta, first);
        graph.set_next(theta, index, next);
        next = graph.loop_var(theta, index).argument;
    }
    Some(next)
}

/// Computes ahead of the loop what `load` reads first, if the load can be made there.
fn first_address(graph: &mut Graph, theta: Node, load: Node) -> Option<Value> {
    only_var(graph, theta, Type::MEM)?;
    if graph.is_held_back(load) {
        return None;
    }
    let (slice, mut copies) =
        (Slice::of(graph, [graph.input(load, 0)]), initial_values(graph, theta));
    if !slice.is_speculatable(graph) {
        return None;
    }
    slice.copy(graph, [graph.body(theta), graph.parent(theta)], &mut copies);
    Some(copies[&graph.input(load, 0)])
}

/// Copies `load` ahead of the loop, to read so many `bytes` beyond `address`.
fn load_ahead(graph: &mut Graph, theta: Node, load: Node, address: Value, bytes: i128) -> Value {
    let (outside, mut copies) = (graph.parent(theta), initial_values(graph, theta));
    let memory = only_var(graph, theta, Type::MEM).expect("the loop has one state");
    let bytes = graph.add_int(outside, Type::I64, bytes);
    let address = graph.add_value(outside, Op::Gep(Type::I8), &[address, bytes]);
    copies.extend([(graph.input(load, 0), address), (graph.input(load, 1), memory.initial)]);
    let first = graph.copy_node(load, outside, &mut copies);
    graph.set_origin(Use::Input(theta, memory.index as u32), graph.output(first, 1));
    graph.output(first, 0)
}
