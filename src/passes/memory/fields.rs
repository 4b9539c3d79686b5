//! Splits loads and stores of whole structs into those of their fields.
//!
//! Clang passes and returns a small struct through an `alloca` that it accesses both ways, which
//! `promote` would leave in memory.

use crate::ir::{Access, Constant, Graph, Node, Op, Type, TypeKind, Value, Values};
use crate::passes::motion::all_nodes;

/// A struct with more fields stays whole.
const MOST_FIELDS: usize = 8;

pub(crate) fn run(graph: &mut Graph) {
    for node in all_nodes(graph) {
        let (ty, access) = match graph.op(node) {
            Some(&Op::Load(ty, access)) => (ty, access),
            Some(&Op::Store(access)) => (graph.ty(graph.input(node, 1)), access),
            _ => continue,
        };
        if matches!(graph.types().kind(ty), TypeKind::Struct(_)) && !access.is_ordered() {
            let fields = (0..).map_while(|index| graph.types().element(ty, index));
            let fields: Vec<(Type, u64)> = fields.take(MOST_FIELDS + 1).collect();
            if fields.len() <= MOST_FIELDS {
                split(graph, node, (ty, access), &fields);
            }
        }
    }
}

fn split(graph: &mut Graph, node: Node, (ty, access): (Type, Access), fields: &[(Type, u64)]) {
    let (region, anchor) = (graph.parent(node), graph.anchor(node));
    let is_load = matches!(graph.op(node), Some(Op::Load(..)));
    let (mut whole, mut state) = match is_load {
        true => {
            (graph.add_value(region, Op::Const(ty, Constant::Undef), &[]), graph.input(node, 1))
        }
        false => (graph.input(node, 1), graph.input(node, 2)),
    };
    for (index, &(field, offset)) in (0..).zip(fields) {
        let bytes = graph.add_int(region, Type::I64, offset.into());
        let address = graph.add_value(region, Op::Gep(Type::I8), &[graph.input(node, 0), bytes]);
        let access = Access::plain(1 << (u64::from(access.align) | offset).trailing_zeros());
        let mut add = |graph: &mut Graph, op: Op, operands: &[Value]| {
            let operands: Values = operands.iter().copied().chain([state]).chain(anchor).collect();
            let new = graph.add_op(region, op, &operands);
            graph.set_location(new, graph.location(node));
            state = graph.output(new, usize::from(is_load));
            graph.output(new, 0)
        };
        if is_load {
            let part = add(graph, Op::Load(field, access), &[address]);
            whole = graph.add_value(region, Op::Insert([index].into()), &[whole, part]);
        } else {
            let part = graph.add_value(region, Op::Extract([index].into()), &[whole]);
            add(graph, Op::Store(access), &[address, part]);
        }
    }
    for (old, new) in graph.outputs(node).to_vec().into_iter().rev().zip([state, whole]) {
        graph.divert(old, new);
    }
    graph.remove_node(node);
}
