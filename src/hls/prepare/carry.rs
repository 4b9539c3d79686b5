//! Passes a cell from one iteration to the next in a variable, instead of through memory.
//!
//! In `a[i] = a[i - 1] + x`, the load reads what the iteration before stored, and in
//! `a[i] + a[i + 1]` the first load reads what the second did. Such a load moves ahead of the loop,
//! for the first iteration only. Longer distances follow when the cells between are touched too.

use hashbrown::HashSet;

use crate::analysis::Ranges;
use crate::analysis::affine::{Affine, Atom, Forms};
use crate::analysis::memory::{Pointers, Touch, touches};
use crate::ir::{Def, Graph, Node, Op, Substitution, Type, Use, Value};

/// Loops with more accesses are left alone, which keeps the search for pairs short.
const MOST_ACCESSES: usize = 64;

/// An access in a loop.
struct Site {
    touch: Touch,
    /// Whether every iteration makes it, as a plain load or store.
    is_sure: bool,
    /// The place in the body's order of the node that is, or holds, the access.
    position: usize,
    /// The address as a pointer and an offset, if only the iteration's number changes it.
    address: Option<(Value, Affine)>,
}

pub(super) fn run(graph: &mut Graph) {
    let (ranges, pointers) = (Ranges::new(graph), Pointers::new(graph));
    let mut forms = Forms::new(graph, &ranges);
    let thetas = graph.nodes_within(graph.root()).filter(|&node| graph.is_theta(node));
    let mut plans = Vec::new();
    for theta in thetas {
        let sites = sites(graph, &mut forms, theta).unwrap_or_default();
        for load in sites.iter().filter(|site| site.is_sure && !site.touch.writes) {
            let mut sources = sites.iter().rev();
            let source =
                sources.find(|source| feeds(graph, &pointers, theta, &sites, [source, load]));
            plans.extend(source.map(|source| (theta, load.touch.node, source.touch.node)));
        }
    }
    let mut replaced = Vec::new();
    for (theta, load, source) in plans {
        if let Some(first) = first_load(graph, theta, load) {
            let index = graph.add_entry(theta, first);
            graph.set_next(theta, index, cell(graph, source));
            replaced.push((graph.output(load, 0), graph.loop_var(theta, index).argument));
        }
    }
    for (loaded, carried) in replaced {
        graph.set_name(carried, graph.name(loaded));
        graph.divert(loaded, carried);
    }
}

/// The accesses of an innermost loop that makes no call.
fn sites(graph: &Graph, forms: &mut Forms, theta: Node) -> Option<Vec<Site>> {
    let is_outside = |value: Value| {
        let owner = graph.owner(graph.region_of(value));
        owner.is_none_or(|owner| graph.ancestors(owner).all(|node| node != theta))
    };
    let is_steady = |atom: Atom| match atom {
        Atom::Value(value, _) => is_outside(value),
        Atom::One | Atom::Iteration(_) => true,
    };
    let mut sites = Vec::new();
    for (position, outer) in graph.top_down(graph.body(theta)).into_iter().enumerate() {
        let inner = graph.regions(outer).iter().flat_map(|&arm| graph.nodes_within(arm));
        for node in inner.chain([outer]) {
            if graph.is_theta(node) || matches!(graph.op(node), Some(Op::Call(_))) {
                return None;
            }
            for touch in touches(graph, node) {
                if touch.ordered || sites.len() == MOST_ACCESSES {
                    return None;
                }
                let address = Some(forms.address(touch.pointer)).filter(|(base, offset)| {
                    let mut terms = offset.terms().iter().map(|(term, _)| term);
                    is_outside(*base)
                        && terms.all(|term| match term.scale {
                            Some(scale) => {
                                is_steady(scale)
                                    && is_steady(term.atom)
                                    && term.atom != Atom::Iteration(theta)
                            }
                            None => is_steady(term.atom),
                        })
                });
                let is_sure =
                    node == outer && matches!(graph.op(node), Some(Op::Load(..) | Op::Store(_)));
                sites.push(Site { touch, is_sure, position, address });
            }
        }
    }
    Some(sites)
}

/// Whether `load` always reads what `source` stored or loaded one iteration earlier.
fn feeds(
    graph: &Graph,
    pointers: &Pointers,
    theta: Node,
    sites: &[Site],
    [source, load]: [&Site; 2],
) -> bool {
    let Some((base, offset)) = &load.address else { return false };
    // How far beyond the load's address that of `site` is, in one iteration.
    let distance = |site: &Site| {
        let (_, other) = site.address.as_ref().filter(|(other, _)| other == base)?;
        other.clone().plus(-1, offset)?.as_constant()
    };
    let step = offset.coefficient(Atom::Iteration(theta));
    let misses = |store: &Site, at: i128| {
        let bytes = distance(store).zip(store.touch.size.zip(load.touch.size));
        bytes.is_some_and(|(start, (own, read))| {
            start + i128::from(own) <= at || at + i128::from(read) <= start
        })
    };
    let is_harmless = |store: &Site| {
        !pointers.target(store.touch.pointer).may_overlap(pointers.target(load.touch.pointer))
            || (store.position <= source.position || misses(store, step))
                && (store.position > load.position || misses(store, 0))
    };
    source.is_sure
        && step != 0
        && distance(source) == Some(step)
        && graph.ty(cell(graph, source.touch.node)) == graph.ty(cell(graph, load.touch.node))
        && sites.iter().filter(|site| site.touch.writes).all(is_harmless)
}

/// The value that a load gives or a store takes.
fn cell(graph: &Graph, access: Node) -> Value {
    match graph.op(access) {
        Some(Op::Load(..)) => graph.output(access, 0),
        _ => graph.input(access, 1),
    }
}

/// Does ahead of the loop what `load` does in the first iteration.
fn first_load(graph: &mut Graph, theta: Node, load: Node) -> Option<Value> {
    let states: Vec<_> =
        graph.loop_vars(theta).filter(|var| graph.ty(var.initial) == Type::MEM).collect();
    let [memory] = states[..] else { return None };
    let (mut needed, mut pending) = (HashSet::new(), vec![graph.input(load, 0)]);
    while let Some(value) = pending.pop() {
        if let Def::Output(node, _) = graph.def(value)
            && needed.insert(node)
        {
            graph.is_speculatable(node).then(|| pending.extend(graph.inputs(node)))?;
        }
    }
    let mut copies: Substitution =
        graph.loop_vars(theta).map(|v| (v.argument, v.initial)).collect();
    if graph.inputs(load).skip(2).any(|anchor| !copies.contains_key(&anchor)) {
        return None;
    }
    copies.insert(graph.input(load, 1), memory.initial);
    let (outside, mut order) = (graph.parent(theta), graph.top_down(graph.body(theta)));
    order.retain(|node| needed.contains(node));
    for node in order {
        graph.copy_node(node, outside, &mut copies);
    }
    let first = graph.copy_node(load, outside, &mut copies);
    graph.set_origin(Use::Input(theta, memory.index as u32), graph.output(first, 1));
    Some(graph.output(first, 0))
}
