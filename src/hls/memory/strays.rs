//! Refuses the pointers that lead to no memory, or that would have to lead from one to another.

use super::{Object, Objects, object_name};
use crate::analysis::induction::known_int;
use crate::analysis::memory::Touch;
use crate::hls::error::{Error, Result};
use crate::hls::nest::holds;
use crate::hls::symbol_name;
use crate::ir::{BinaryOp, CastOp, Graph, Node, NodeKind, Op, Type};

pub(super) fn refuse(
    graph: &Graph,
    function: Node,
    objects: &Objects,
    nodes: &[Node],
    accesses: &[Touch],
) -> Result {
    for &node in nodes {
        if let Some(error) = range_fault(graph, objects, function, node) {
            return Err(error.at(graph, node));
        }
        if let Some(Op::Cast(CastOp::IntToPtr, _)) = graph.op(node)
            && objects.targets(graph.input(node, 0)).is_empty()
            && known_int(graph, graph.input(node, 0)).is_none_or(|number| !number.is_zero())
        {
            let error = Error::new(
                "a pointer that is made from a number leads to no memory of the circuit",
            );
            return Err(error.at(graph, node).with_help("pass the pointer as a parameter"));
        }
    }
    for touch in accesses {
        for index in objects.targets(touch.pointer) {
            if let Object::Node(node) = objects.list[index]
                && matches!(graph.kind(node), NodeKind::Alias(_) | NodeKind::Foreign(_))
            {
                let message =
                    format!("the alias `{}` cannot become hardware", symbol_name(graph, node));
                return Err(Error::new(message).at(graph, touch.node));
            }
        }
    }
    Ok(())
}

/// Finds two parameters that are used as the ends of one array: a loop moves one towards the other,
/// or they are subtracted.
fn range_fault(graph: &Graph, objects: &Objects, function: Node, node: Node) -> Option<Error> {
    let operand = |index: usize| graph.source(graph.input(node, index));
    let moves = |index: usize| {
        let mut loops = graph.ancestors(node).filter(|&around| graph.is_theta(around));
        graph.ty(operand(index)) == Type::PTR
            && loops.any(|theta| holds(graph, theta, operand(index)))
    };
    let is_address = |index: usize| {
        let op = graph.producer(operand(index)).and_then(|cast| graph.op(cast));
        matches!(op, Some(Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr, _)))
    };
    match graph.op(node)? {
        Op::Compare(_) if moves(0) || moves(1) => {}
        Op::Binary(BinaryOp::Sub) if is_address(0) && is_address(1) => {}
        _ => return None,
    }
    let parameter = |index: usize| match objects.targets(operand(index))[..] {
        [only] => Some(objects.list[only]).filter(|object| matches!(object, Object::Parameter(_))),
        _ => None,
    };
    let ends = Some([parameter(0)?, parameter(1)?]).filter(|[a, b]| a != b)?;
    let [a, b] = ends.map(|end| object_name(graph, function, end));
    let message = format!(
        "`{a}` and `{b}` are memories of their own, so they cannot be the ends of one array"
    );
    Some(Error::new(message).with_help("pass one pointer and a length"))
}
