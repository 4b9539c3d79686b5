//! Refuses the pointers that lead to no memory.

use super::{Object, Objects};
use crate::analysis::induction::known_int;
use crate::analysis::memory::Touch;
use crate::error::{Error, Result};
use crate::hls::symbol_name;
use crate::ir::{CastOp, Graph, Node, NodeKind, Op};

pub(super) fn refuse(
    graph: &Graph,
    objects: &Objects,
    nodes: &[Node],
    accesses: &[Touch],
) -> Result {
    for &node in nodes {
        if let Some(Op::Cast(CastOp::IntToPtr, _)) = graph.op(node)
            && objects.targets(graph.input(node, 0)).is_empty()
            && known_int(graph, graph.input(node, 0)).is_none_or(|number| !number.is_zero())
        {
            let error = Error::new(
                "a pointer that is made from a number leads to no memory of the circuit",
            );
            return Err(error.at_node(graph, node).with_help("pass the pointer as a parameter"));
        }
    }
    for touch in accesses {
        let targets = objects.targets(touch.pointer);
        if targets.is_empty() && objects.is_from_outside(touch.pointer) {
            let message = "a pointer that is loaded from outside leads to no memory of the circuit";
            return Err(Error::new(message).at_node(graph, touch.node));
        }
        for index in targets {
            if let Object::Node(node) = objects.list[index]
                && matches!(graph.kind(node), NodeKind::Alias(_) | NodeKind::Foreign(_))
            {
                let message =
                    format!("the alias `{}` cannot become hardware", symbol_name(graph, node));
                return Err(Error::new(message).at_node(graph, touch.node));
            }
        }
    }
    Ok(())
}
