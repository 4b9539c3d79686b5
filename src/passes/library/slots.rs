//! Lets a constant stand for a slot that only ever holds a copy of it, such as a local table.

use super::call::library;
use crate::analysis::flow::handed_on;
use crate::analysis::memory::is_plain_load;
use crate::ir::{Definition, Graph, Library, Node, Op, Router, Type, Use, Value};
use crate::passes::calls::address_for;
use crate::passes::memory::edit::remove_access;
use crate::passes::memory::initializer::constant_variable;

/// A constant is aligned further only up to this, which no loader refuses.
const MOST_ALIGNMENT: u32 = 16;

pub(super) fn replace_by_constant(graph: &mut Graph, function: Node, alloca: Node) -> Option<()> {
    let &Op::Alloca { ty, align } = graph.op(alloca)? else { return None };
    let slot = graph.output(alloca, 0);
    if graph.inputs(alloca).len() != 0 || graph.ty(slot) != Type::PTR {
        return None;
    }
    let copy = only_write(graph, slot)?;
    let delta = constant_variable(graph, graph.input(copy, 1))?;
    let (symbol, types) = (graph.symbol(delta)?, graph.types());
    let known = if symbol.align == 0 { types.align(symbol.ty) as u32 } else { symbol.align };
    let wanted = if align == 0 { types.align(ty) as u32 } else { align };
    let can_align = wanted <= MOST_ALIGNMENT
        && graph.definition(delta) == Definition::Exact
        && graph.attributes(delta).section().is_none();
    let suits = symbol.pointer == Type::PTR && types.size(ty) <= types.size(symbol.ty);
    if !suits || (wanted > known && !can_align) {
        return None;
    }

    let address = address_for(graph, graph.input(copy, 1), function)?;
    if known < wanted {
        graph.symbol_mut(delta)?.align = wanted;
    }
    let address = Router::default().route(graph, address, graph.parent(alloca))?;
    remove_access(graph, copy);
    graph.divert(slot, address);
    Some(())
}

/// The `memcpy` to the start of `slot`, if all else only reads it and nothing keeps its address.
fn only_write(graph: &Graph, slot: Value) -> Option<Node> {
    let (mut write, mut pending) = (None, vec![slot]);
    while let Some(pointer) = pending.pop() {
        for &user in graph.users(pointer) {
            let (node, operand) = match user {
                Use::Input(node, operand) if graph.op(node).is_some() => (node, operand),
                _ => {
                    pending.extend(handed_on(graph, user)?);
                    continue;
                }
            };
            match graph.op(node)? {
                Op::Gep(_) => pending.push(graph.output(node, 0)),
                Op::MemCopy { volatile: false, .. } if operand == 0 => {
                    if graph.source(pointer) != slot || write.replace(node).is_some() {
                        return None;
                    }
                }
                _ if only_reads(graph, node) => {}
                _ => return None,
            }
        }
    }
    write
}

fn only_reads(graph: &Graph, node: Node) -> bool {
    use Library::{CompareBytes, CompareStrings, Length};
    is_plain_load(graph, node)
        || matches!(graph.op(node), Some(Op::MemCopy { volatile: false, .. }))
        || matches!(library(graph, node), Some((CompareBytes | CompareStrings | Length, _)))
}
