//! Finds the arrays that each iteration of a loop writes afresh, and gives them two halves that take turns.
//!
//! The last phases of one iteration can then read one half while the next iteration writes the other.
//! Calls that overlap count as iterations.

use hashbrown::HashSet;

use super::locals::Local;
use crate::analysis::CountedLoop;
use crate::analysis::affine::{Atom, Forms};
use crate::analysis::flow::passed_from;
use crate::analysis::memory::Touch;
use crate::analysis::nest::{holds, is_around};
use crate::hls::memory::{Scratch, node_name};
use crate::hls::phases::Phase;
use crate::ir::{
    Access, BinaryOp, Def, Flags, Graph, Logic, Node, NodeKind, Op, Region, Symbol, Type, TypeKind,
    Use, Value,
};
use crate::passes::motion::add_undef;

/// An array is not given a second half that is larger than this.
const MOST_BYTES: u64 = 1 << 20;

/// Whether `local` can take turns, and some loop would then overlap another.
pub(super) fn suits(graph: &Graph, forms: &mut Forms, local: &Local) -> bool {
    let outermost = loops_around(graph, local.region).pop();
    let count = local.phases.iter().rev().take_while(|it| local.only(graph, it, false)).count();
    let (others, readers) = local.phases.split_at(local.phases.len() - count);
    let repeats = |phases: &[Phase]| phases.iter().any(|it| it.repeats(graph));
    let is_alloca = graph.symbol(local.node).is_none();
    let is_fresh = |forms: &mut Forms| {
        let writers = local.leading_writers(graph);
        Scratch::is_promised(graph, local.node)
            || written_bytes(graph, forms, local, writers).is_some_and(|it| !it.contains(&false))
            || is_alloca
                && writers.len() == others.len()
                && outermost.is_none_or(|it| is_steady(graph, local, writers, it))
    };
    (outermost.is_some() || local.overlaps)
        && local.size <= MOST_BYTES
        && local.touches.iter().all(|it| !it.ordered)
        && repeats(others)
        && repeats(readers)
        && is_fresh(forms)
}

/// The innermost first.
fn loops_around(graph: &Graph, region: Region) -> Vec<Node> {
    let around = graph.owner(region).into_iter().flat_map(|it| graph.ancestors(it));
    around.filter(|&it| graph.is_theta(it)).collect()
}

/// The gammas and thetas around `access` within the region of `local`.
fn structures(graph: &Graph, local: &Local, access: Node) -> impl Iterator<Item = Node> {
    let outside = graph.owner(local.region);
    graph.ancestors(access).skip(1).take_while(move |&it| Some(it) != outside)
}

/// For each byte, whether `writers` are sure to write it. There is none if they stray outside.
fn written_bytes(
    graph: &Graph,
    forms: &mut Forms,
    local: &Local,
    writers: &[Phase],
) -> Option<Vec<bool>> {
    let mut is_written = vec![false; local.size as usize];
    for touch in local.touches_in(writers) {
        for start in starts(graph, forms, local, touch).unwrap_or_default() {
            let start = usize::try_from(start).ok()?;
            is_written.get_mut(start..start + touch.size? as usize)?.fill(true);
        }
    }
    Some(is_written)
}

/// The offsets at which `touch` is made, if they are constants.
fn starts(graph: &Graph, forms: &mut Forms, local: &Local, touch: &Touch) -> Option<Vec<i128>> {
    let at = forms.address(touch.pointer);
    if graph.symbol_node(at.base).or(graph.producer(at.base)) != Some(local.node) {
        return None;
    }
    let (mut starts, mut terms) = (vec![at.offset.coefficient(Atom::One)], 0);
    for theta in structures(graph, local, touch.node) {
        let count = CountedLoop::new(graph, theta)?.count?;
        let step = at.offset.coefficient(Atom::Iteration(theta));
        if step != 0 {
            if count.checked_mul(starts.len() as u64)? > local.size {
                return None;
            }
            let moved = |done: u64| starts.iter().map(move |start| start + step * i128::from(done));
            (starts, terms) = ((0..count).flat_map(moved).collect(), terms + 1);
        }
    }
    (at.offset.without_constant().0.terms().len() == terms).then_some(starts)
}

/// Whether `writers` write the same bytes each time, as long as the loop `outermost` runs. Any other
/// byte is then never written.
fn is_steady(graph: &Graph, local: &Local, writers: &[Phase], outermost: Node) -> bool {
    let choice = |it: Node| if graph.is_theta(it) { graph.repeat(it) } else { graph.input(it, 0) };
    let (mut pending, mut seen) = (Vec::new(), HashSet::new());
    for touch in local.touches_in(writers) {
        pending.extend(structures(graph, local, touch.node).map(choice).chain([touch.pointer]));
        pending.extend(touch.size.is_none().then(|| graph.input(touch.node, 2)));
    }
    while let Some(value) = pending.pop().map(|it| graph.source(it)) {
        if !seen.insert(value) || graph.ty(value).is_state() || !holds(graph, outermost, value) {
            continue;
        }
        match (graph.def(value), graph.producer(value).and_then(|it| graph.op(it))) {
            (Def::Output(node, _), Some(op)) if op.is_pure() || node == local.node => {
                pending.extend(graph.inputs(node))
            }
            (Def::Output(node, _), None) => {
                pending.extend(passed_from(graph, value).into_iter().chain([choice(node)]))
            }
            (Def::Argument(region, _), _) if !is_around(graph, region, local.region) => {
                pending.extend(passed_from(graph, value))
            }
            _ => return false,
        }
    }
    true
}

/// Moves every access of `local` to its second half in every second pass through its region.
pub(super) fn double(graph: &mut Graph, local: &Local) {
    let alignment = |it: &Touch| it.size.map_or(8, |size| (size as u64).next_power_of_two().min(8));
    let half = local.size.next_multiple_of(local.touches.iter().map(alignment).fold(1, u64::max));
    let (ty, turn) =
        (graph.types_mut().intern(TypeKind::Array(half, Type::I8)), turn(graph, local));
    let mut logic = Logic::new(graph, local.region);
    for touch in &local.touches {
        logic.region = logic.graph.parent(touch.node);
        let index = logic.fit(turn, 32);
        let moved = logic.node(Op::Gep(ty), Flags::INBOUNDS, &[touch.pointer, index])[0];
        let is_source =
            !touch.writes && matches!(logic.graph.op(touch.node), Some(Op::MemCopy { .. }));
        logic.graph.set_origin(Use::Input(touch.node, is_source.into()), moved);
    }
    Scratch::double(graph, local.node, half);
}

/// A bit that changes with each pass through `region`. It goes through all that is around, since one
/// run of a loop may start before the last has ended.
fn turn(graph: &mut Graph, local: &Local) -> Value {
    let owners = graph.ancestors(graph.owner(local.region).expect("the region is in a function"));
    let mut path: Vec<Node> = owners.take_while(|&it| !graph.is_function(it)).collect();
    while !local.overlaps && path.pop_if(|it| !graph.is_theta(*it)).is_some() {}
    path.reverse();
    let (region, outside) =
        (local.region, path.first().map_or(local.region, |&it| graph.parent(it)));
    let inner = path.iter().skip(1).map(|&it| graph.parent(it)).chain([region]);
    let levels: Vec<(Node, Region)> = path.iter().copied().zip(inner).collect();

    let kept = local.overlaps.then(|| KeptBit::load(graph, outside, local.node));
    let mut turn = kept.as_ref().map_or_else(|| graph.add_int(outside, Type::I1, 0), |it| it.bit);
    let mut entries = Vec::new();
    for &(node, inner) in &levels {
        entries.push(graph.add_entry(node, turn));
        turn = graph.entry_argument(inner, entries[entries.len() - 1]);
    }
    let mut next = Logic::new(graph, region).not(turn);
    for ((node, inner), entry) in levels.into_iter().zip(entries).rev() {
        next = if graph.is_theta(node) {
            graph.set_next(node, entry, next);
            graph.output(node, entry)
        } else if inner == region && graph.regions(node).len() == 2 {
            // The next iteration then need not wait for an exit of the gamma.
            let (before, predicate) = (graph.input(node, entry), graph.input(node, 0));
            let (is_first_arm, outside) = (graph.arm_index(inner) == 0, graph.parent(node));
            let mut logic = Logic::new(graph, outside);
            let runs = logic.with(BinaryOp::Xor, predicate, is_first_arm);
            logic.op(BinaryOp::Xor, before, runs)
        } else {
            let own =
                |&arm: &Region| if arm == inner { next } else { graph.entry_argument(arm, entry) };
            let results: Vec<Value> = graph.regions(node).iter().map(own).collect();
            graph.add_exit(node, &results)
        };
    }
    kept.inspect(|it| it.store(graph, next));
    turn
}

/// A bit that one call leaves for the next, in a variable of its own.
struct KeptBit {
    address: Value,
    bit: Value,
}

impl KeptBit {
    /// `body` is that of the top function.
    fn load(graph: &mut Graph, body: Region, local: Node) -> KeptBit {
        let name = graph.intern(&format!("{}.turn", node_name(graph, local)));
        let variable = graph.add_symbol(graph.root(), NodeKind::Delta, Symbol::new(name, Type::I8));
        let zero = graph.add_int(graph.body(variable), Type::I8, 0);
        graph.push_result(graph.body(variable), zero);
        let (address, state) = (graph.output(variable, 0), add_undef(graph, body, Type::MEM));
        let mut logic = Logic::new(graph, body);
        let address = logic.here(address);
        let byte = logic.value(Op::Load(Type::I8, Access::plain(1)), &[address, state]);
        KeptBit { address, bit: logic.fit(byte, 1) }
    }

    fn store(&self, graph: &mut Graph, bit: Value) {
        let body = graph.region_of(self.address);
        let end = Use::Result(body, graph.results(body).len() as u32 - 2);
        let (state, mut logic) = (graph.origin(end), Logic::new(graph, body));
        let byte = logic.fit(bit, 8);
        let stored = logic.value(Op::Store(Access::plain(1)), &[self.address, byte, state]);
        graph.set_origin(end, stored);
    }
}
