//! Uses what the whole program does to the objects that nothing outside it can reach.
//!
//! A write of bytes that are never read goes, be they a global's or an `alloca`'s. A load of bytes
//! that are never changed becomes their initial contents, and a global without any write becomes
//! a constant.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::edit::{remove_access, replace_load};
use super::initializer::{self, Datum, variable};
use super::table::Bytes;
use crate::analysis::Analyses;
use crate::analysis::calls::lambdas;
use crate::analysis::memory::{Class, Places, Pointers, Target, Touch, touches};
use crate::ir::{Graph, Node, Op, Router, Traits, Type};

/// An access, with its offsets in its object if those are known.
struct Site {
    function: Node,
    touch: Touch,
    target: Target,
    range: Option<Range<i64>>,
}

const EVERYWHERE: Range<i64> = i64::MIN..i64::MAX;

pub(crate) fn run(graph: &mut Graph, functions: &[Node], analyses: &Analyses) {
    let pointers = analyses.pointers(graph);
    let sites = sites(graph, pointers);
    let read = Usage::new(pointers, sites.iter().filter(|site| site.touch.reads));
    let open: HashSet<Node> = functions.iter().copied().collect();
    let changes = |site: &&Site| {
        site.touch.writes && !(open.contains(&site.function) && restores(graph, site))
    };
    let changed = Usage::new(pointers, sites.iter().filter(changes));

    let mut router = Router::default();
    for site in sites.iter().filter(|site| !site.touch.ordered && open.contains(&site.function)) {
        let node = site.touch.node;
        if !graph.has_node(node) {
            continue;
        }
        let is_constant = !changed.includes(site.target, site.range.clone());
        if site.touch.writes && (is_constant || !read.includes(site.target, site.range.clone())) {
            remove_access(graph, node);
        } else if let Some(&Op::Load(ty, _)) = graph.op(node).filter(|_| is_constant)
            && let Some(datum) = initial(graph, site, ty)
        {
            let at = (site.function, graph.parent(node));
            let value = initializer::build(graph, &mut router, &datum, at);
            replace_load(graph, node, value);
        }
    }

    for node in graph.symbol_nodes() {
        let address = graph.output(node, 0);
        if variable(graph, address).is_some() && !changed.includes(pointers.target(address), None) {
            graph.add_traits(node, Traits::CONSTANT);
        }
    }
}

fn sites(graph: &Graph, pointers: &Pointers) -> Vec<Site> {
    let (mut sites, mut places) = (Vec::new(), Places::default());
    for function in lambdas(graph) {
        for touch in graph.nodes_within(graph.body(function)).flat_map(|node| touches(graph, node))
        {
            let bytes = Bytes::of(graph, pointers, &mut places, &touch);
            let pointer = places.pointer(bytes.place.base);
            let start = graph.symbol_node(pointer).or(graph.producer(pointer));
            let is_exact = places.is_plain(bytes.place.base)
                && start.is_some()
                && start == bytes.target.object();
            let range = bytes.range().filter(|_| is_exact);
            sites.push(Site { function, touch, target: bytes.target, range });
        }
    }
    sites
}

/// The `ty` that a global starts with at `site`.
fn initial(graph: &Graph, site: &Site, ty: Type) -> Option<Datum> {
    let object = site.target.object().filter(|&object| graph.symbol(object).is_some())?;
    let delta = variable(graph, graph.output(object, 0))?;
    initializer::read(graph, delta, site.range.as_ref().map(|range| range.start), ty)
}

/// Whether `site` stores the constant that the global starts with.
fn restores(graph: &Graph, site: &Site) -> bool {
    let node = site.touch.node;
    if site.touch.ordered || !matches!(graph.op(node), Some(Op::Store(_))) {
        return false;
    }
    let value = graph.source(graph.input(node, 1));
    match initial(graph, site, graph.ty(value)) {
        Some(Datum::Constant(_, constant)) => graph.constant(value) == Some(&constant),
        Some(Datum::Expression(address)) => graph.source(address) == value,
        None => false,
    }
}

/// The bytes that some accesses may touch.
struct Usage {
    /// For each object, disjoint ranges in order.
    objects: HashMap<Node, Vec<Range<i64>>>,
    /// The classes that are touched at all, and those that may be touched anywhere.
    partly: HashSet<Class>,
    wholly: HashSet<Class>,
}

impl Usage {
    fn new<'a>(pointers: &Pointers, sites: impl Iterator<Item = &'a Site>) -> Usage {
        let wholly = [pointers.escaped()].into_iter().collect();
        let mut usage = Usage { objects: HashMap::new(), partly: HashSet::new(), wholly };
        for site in sites {
            usage.partly.insert(site.target.class);
            match site.target.object() {
                Some(object) => usage
                    .objects
                    .entry(object)
                    .or_default()
                    .push(site.range.clone().unwrap_or(EVERYWHERE)),
                None => _ = usage.wholly.insert(site.target.class),
            }
        }
        for ranges in usage.objects.values_mut() {
            ranges.sort_unstable_by_key(|range| range.start);
            ranges.dedup_by(|next, range| {
                let joins = next.start <= range.end;
                range.end = if joins { range.end.max(next.end) } else { range.end };
                joins
            });
        }
        usage
    }

    fn includes(&self, target: Target, range: Option<Range<i64>>) -> bool {
        let range = range.unwrap_or(EVERYWHERE);
        let in_object = |object: Node| {
            let ranges = self.objects.get(&object).map_or(&[][..], Vec::as_slice);
            let first = ranges.partition_point(|other| other.end <= range.start);
            ranges.get(first).is_some_and(|other| other.start < range.end)
        };
        self.wholly.contains(&target.class)
            || target.object().map_or(self.partly.contains(&target.class), in_object)
    }
}
