//! Removes a block of the heap that nothing reads, with all that writes or frees it.

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use super::call::{Replacement, arguments, library, result};
use crate::analysis::flow::{passed_from, passed_to};
use crate::analysis::memory::touches;
use crate::ir::{Condition, Constant, Graph, Library, Node, Op, Type, Use, Value};
use crate::passes::memory::edit::remove_access;
use crate::passes::motion::{add_unread, is_undefined};

/// C lets an allocation that is never made succeed, whatever its size.
pub(super) fn remove_if_unread(graph: &mut Graph, allocation: Node) -> Option<()> {
    let block = result(graph, allocation).filter(|&it| graph.ty(it) == Type::PTR)?;
    for user in users(graph, block)? {
        match graph.op(user) {
            Some(&Op::Compare(condition)) => {
                let differs = (condition == Condition::Ne).into();
                let known = graph.add_int(graph.parent(user), Type::I1, differs);
                graph.divert(graph.output(user, 0), known);
            }
            _ => remove_access(graph, user),
        }
    }
    let nothing = add_unread(graph, graph.parent(allocation), Type::PTR);
    Replacement::of(graph, allocation).finish(Some(nothing));
    Some(())
}

/// The nodes that write `block`, free it or compare it with null, if no other uses it.
fn users(graph: &Graph, block: Value) -> Option<Vec<Node>> {
    let mut pointers: IndexSet<Value, DefaultHashBuilder> = IndexSet::from_iter([block]);
    let (mut users, mut done) = (Vec::new(), 0);
    while let Some(&pointer) = pointers.get_index(done) {
        done += 1;
        for &user in graph.users(pointer) {
            match user {
                Use::Input(node, _) if matches!(graph.op(node), Some(Op::Gep(_))) => {
                    pointers.insert(graph.output(node, 0));
                }
                Use::Input(node, operand) if graph.op(node).is_some() => {
                    let is_start = graph.source(pointer) == block;
                    users.push(is_harmless(graph, node, operand, is_start).then_some(node)?);
                }
                _ => pointers.extend(Some(passed_to(graph, user)).filter(|it| !it.is_empty())?),
            }
        }
    }
    let mut merged = pointers.iter().flat_map(|&pointer| passed_from(graph, pointer));
    merged.all(|it| pointers.contains(&it) || is_undefined(graph, it)).then_some(users)
}

fn is_harmless(graph: &Graph, node: Node, operand: u32, is_start: bool) -> bool {
    match graph.op(node) {
        Some(Op::Compare(Condition::Eq | Condition::Ne)) => {
            is_start
                && graph.constant(graph.input(node, 1 - operand as usize)) == Some(&Constant::Zero)
        }
        Some(Op::Call(_)) => {
            library(graph, node) == Some((Library::Free, "free"))
                && (operand, arguments(graph, node).len(), result(graph, node)) == (1, 1, None)
        }
        _ => touches(graph, node).get(operand as usize).is_some_and(|it| !it.reads),
    }
}
