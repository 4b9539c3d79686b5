//! Spells out the guards of C++'s static locals, for one thread.

use hashbrown::HashSet;

use super::calls::{calls_of, operands, settle};
use crate::ir::{Access, CastOp, Condition, Graph, Library, Node, Op, Type};
use crate::passes::motion::replace;

/// The key of a note on the store that sets a guard.
const ONCE: &str = "once";

/// The first byte of a guard says whether its variable has been made.
pub(super) fn spell_out_guards(graph: &mut Graph) {
    let acquires = |name: &str| match name {
        "__cxa_guard_acquire" => Some(true),
        "__cxa_guard_release" => Some(false),
        _ => None,
    };
    let mut guards = HashSet::new();
    for (call, acquires) in calls_of(graph, acquires) {
        let ((arguments, [memory, io]), region) = (operands(graph, call), graph.parent(call));
        let Some(&guard) = arguments.first().filter(|&&it| graph.ty(it) == Type::PTR) else {
            continue;
        };
        guards.extend(graph.symbol_node(guard));
        let byte = graph.add_int(region, Type::I8, (!acquires).into());
        let (result, memory) = if acquires {
            let load = graph.add_op(region, Op::Load(Type::I8, Access::plain(1)), &[guard, memory]);
            let is_new =
                graph.add_value(region, Op::Compare(Condition::Eq), &[graph.output(load, 0), byte]);
            (
                Some(graph.add_value(region, Op::Cast(CastOp::ZExt, Type::I32), &[is_new])),
                graph.output(load, 1),
            )
        } else {
            let store = graph.add_op(region, Op::Store(Access::plain(1)), &[guard, byte, memory]);
            graph.set_note(store, ONCE, "").expect("it has just been made");
            (None, graph.output(store, 0))
        };
        settle(graph, call, result, [memory, io]);
    }
    if !guards.is_empty() {
        let nodes: Vec<Node> = graph.nodes_within(graph.root()).collect();
        nodes.into_iter().for_each(|node| relax(graph, node, &guards));
    }
}

/// Whether `node` is part of making a static local, and so runs at most once.
pub(super) fn runs_once(graph: &Graph, node: Node) -> bool {
    let sets_a_guard = |it: Node| graph.note(graph.notes(it), ONCE).is_some();
    let mut around = graph.ancestors(node).take_while(|&it| it == node || graph.is_gamma(it));
    around.any(|it| graph.nodes(graph.parent(it)).any(sets_a_guard))
}

/// Makes an atomic load of a guard a plain one.
fn relax(graph: &mut Graph, node: Node, guards: &HashSet<Node>) {
    let Some(&Op::Load(ty, Access { align, volatile: false, atomic: Some(_) })) = graph.op(node)
    else {
        return;
    };
    let [guard, memory, io] = [0, 1, 2].map(|index| graph.input(node, index));
    if graph.symbol_node(guard).is_some_and(|it| guards.contains(&it)) {
        let load =
            graph.add_op(graph.parent(node), Op::Load(ty, Access::plain(align)), &[guard, memory]);
        graph.set_location(load, graph.location(node));
        replace(graph, node, &[graph.output(load, 0), graph.output(load, 1), io]);
    }
}

/// For a program that never exits: what is to run at its exit need not be registered.
pub(crate) fn forget_exit_handlers(graph: &mut Graph) {
    for (call, _) in
        calls_of(graph, |name| Library::named(name).filter(|&it| it == Library::AtExit))
    {
        settle(graph, call, None, operands(graph, call).1);
    }
}
