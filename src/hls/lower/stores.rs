//! Drops a store that the next one to its memory overwrites, even if only in some arms of a gamma.
//!
//! `y[i] = 0; for (...) y[i] += ...` then stores once, after the loop, and the next `i` need not
//! wait for it. A load that may see a store uses its state, so such a store has more than one user.

use hashbrown::HashSet;

use crate::analysis::induction::known_int;
use crate::hls::interface::Protocol;
use crate::hls::memory::{Memories, Place};
use crate::ir::{Graph, Hardware, Node, Op, Region, Use, Value, Values};

const ADDRESS: usize = 1;
const DATA: usize = 2;
const MASK: usize = 3;

pub(super) fn run(graph: &mut Graph, memories: &Memories) {
    let is_plain = |&node: &Node| match graph.hardware(node) {
        Some(Hardware::Store(memory)) => {
            let memory = &memories.list[memory as usize];
            !memory.is_volatile && memory.place != Place::Console && is_whole(graph, node)
        }
        _ => false,
    };
    let regions = graph.regions_within(graph.root()).into_iter();
    let stores: Vec<Node> =
        regions.flat_map(|region| graph.top_down(region)).filter(is_plain).collect();
    for mut store in stores {
        while let Some(later) = graph.has_node(store).then(|| sink(graph, store)).flatten() {
            store = later;
        }
    }
}

/// Makes a wire of each parameter of which only the first word is written, and none is read.
pub(super) fn find_wires(graph: &Graph, memories: &mut Memories, piecewise: &HashSet<usize>) {
    let (mut written, mut others) = (HashSet::new(), piecewise.clone());
    for node in graph.nodes_within(graph.root()) {
        let Some((op, memory)) = graph.hardware(node).and_then(|op| Some((op, op.memory()?)))
        else {
            continue;
        };
        let is_first = known_int(graph, graph.input(node, ADDRESS)).is_some_and(|it| it.is_zero());
        if is_first && op == Hardware::Store(memory) { &mut written } else { &mut others }
            .insert(memory as usize);
    }
    for &number in written.difference(&others) {
        let memory = &mut memories.list[number];
        if memory.place == Place::Parameter && memory.may_be_wire {
            memory.protocol = Protocol::Wire;
        }
    }
}

fn is_whole(graph: &Graph, store: Node) -> bool {
    graph
        .constant_bits(graph.source(graph.input(store, MASK)))
        .is_some_and(|mask| mask.to_i64() == Some(-1))
}

/// The one user of `state`, behind any joins.
fn only_user(graph: &Graph, mut state: Value) -> Option<Use> {
    loop {
        match *graph.users(state) {
            [Use::Input(node, _)] if graph.op(node) == Some(&Op::Join) => {
                state = graph.output(node, 0)
            }
            [user] => return Some(user),
            _ => return None,
        }
    }
}

fn overwrites(graph: &Graph, later: Node, store: Node) -> bool {
    let address = |node| graph.source(graph.input(node, ADDRESS));
    let (a, b) = (|| address(later), address(store));
    graph.op(later) == graph.op(store)
        && is_whole(graph, later)
        && (a() == b || graph.constant(b).is_some() && graph.constant(a()) == graph.constant(b))
}

fn remove(graph: &mut Graph, store: Node) {
    graph.divert(graph.output(store, 0), graph.input(store, 0));
    graph.remove_node(store);
}

/// Removes `store`, or moves it behind a gamma and gives it back.
fn sink(graph: &mut Graph, store: Node) -> Option<Node> {
    let Use::Input(next, input) = only_user(graph, graph.output(store, 0))? else { return None };
    if !graph.is_gamma(next) {
        if overwrites(graph, next, store) {
            remove(graph, store);
        }
        return None;
    }
    let arms = graph.regions(next).to_vec();
    let ends: Vec<_> =
        arms.iter().map(|&arm| end(graph, arm, input as usize, store)).collect::<Option<_>>()?;
    let output = Some(ends[0].0).filter(|&output| ends.iter().all(|end| end.0 == output))?;

    let mut operands: Values = graph.inputs(store).collect();
    let entry = graph.add_entry(next, operands[DATA]);
    let word = |(&arm, end): (&Region, &(u32, Option<Node>))| {
        end.1.map_or(graph.entry_argument(arm, entry), |later| graph.input(later, DATA))
    };
    let words: Values = arms.iter().zip(&ends).map(word).collect();
    (operands[0], operands[DATA]) =
        (graph.output(next, output as usize), graph.add_exit(next, &words));
    let users = graph.users(operands[0]).to_vec();
    let moved = graph.add_op(graph.parent(store), graph.op(store)?.clone(), &operands);
    graph.set_location(moved, graph.location(store));
    users.into_iter().for_each(|user| graph.set_origin(user, graph.output(moved, 0)));
    ends.into_iter().filter_map(|end| end.1).chain([store]).for_each(|store| remove(graph, store));
    Some(moved)
}

/// The result by which the state at `input` leaves `arm`, and the one store on its way, if any.
fn end(graph: &Graph, arm: Region, input: usize, store: Node) -> Option<(u32, Option<Node>)> {
    let (later, user) = match only_user(graph, graph.entry_argument(arm, input))? {
        Use::Input(later, _) if overwrites(graph, later, store) => {
            (Some(later), only_user(graph, graph.output(later, 0))?)
        }
        user => (None, user),
    };
    if let Use::Result(_, index) = user { Some((index, later)) } else { None }
}
