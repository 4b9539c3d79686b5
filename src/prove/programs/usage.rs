//! What is done with the address of a variable.

use hashbrown::HashSet;

use crate::analysis::calls::known_callee;
use crate::analysis::flow::passed_to;
use crate::ir::{Graph, Node, Op, Use, Value};

#[derive(Clone, Copy, Default)]
pub(in crate::prove) struct Usage {
    pub is_read: bool,
    pub is_written: bool,
    /// Whether it gets to where it cannot be followed, so that anything may be done with it.
    pub escapes: bool,
    /// Whether it meets other pointers, in a choice, a loop variable or a parameter.
    pub strays: bool,
}

impl Usage {
    /// Follows `address`. It does not stray by being passed to a function that `is_inlined`.
    pub fn of(graph: &Graph, address: Value, is_inlined: impl Fn(Node) -> bool) -> Usage {
        let (mut usage, mut pending, mut seen) = (Usage::default(), vec![address], HashSet::new());
        while let Some(value) = pending.pop().filter(|_| !usage.escapes) {
            let mut follow = |to: Value, is_direct: bool| {
                usage.strays |= !is_direct && !graph.users(to).is_empty();
                pending.extend(Some(to).filter(|&to| seen.insert(to)));
            };
            for &user in graph.users(value) {
                let simple = match user {
                    Use::Input(node, index) => graph.op(node).map(|op| (node, op, index as usize)),
                    Use::Result(..) => None,
                };
                let Some((node, op, index)) = simple else {
                    let ports = passed_to(graph, user);
                    usage.escapes |= ports.is_empty();
                    ports.into_iter().for_each(|to| follow(to, graph.outer(to).is_some()));
                    continue;
                };
                match (op, index) {
                    (Op::Compare(_), _) => {}
                    (Op::Gep(_), 0) => follow(graph.output(node, 0), true),
                    (Op::Select | Op::Freeze, _) => follow(graph.output(node, 0), false),
                    (Op::Load(..), 0) | (Op::MemCopy { .. }, 1) if op.takes_anchor() => {
                        usage.is_read = true;
                    }
                    (Op::Store(_) | Op::MemCopy { .. } | Op::MemSet { .. }, 0)
                        if op.takes_anchor() =>
                    {
                        usage.is_written = true;
                    }
                    (Op::Call(_), 1..)
                        if let Some((callee, to)) = parameter(graph, node, index) =>
                    {
                        follow(to, is_inlined(callee));
                    }
                    _ => usage.escapes = true,
                }
            }
        }
        usage
    }

    /// Whether every access can be seen to be one of this variable.
    pub fn is_private(self) -> bool {
        !self.escapes && !self.strays
    }
}

/// The function that `call` runs, and the parameter that becomes its `input`.
fn parameter(graph: &Graph, call: Node, input: usize) -> Option<(Node, Value)> {
    let callee = known_callee(graph, call)?;
    let is_plain = [call, callee].iter().all(|&node| graph.attributes(node).copied().is_empty());
    let signature = graph.types().signature(graph.symbol(callee)?.ty)?;
    (is_plain && input <= signature.params.len())
        .then(|| (callee, graph.arguments(graph.body(callee))[input - 1]))
}

/// The value that `pointer` is an offset from.
pub(super) fn root(graph: &Graph, mut pointer: Value) -> Value {
    loop {
        pointer = graph.source(pointer);
        match graph.producer(pointer) {
            Some(node) if matches!(graph.op(node), Some(Op::Gep(_))) => {
                pointer = graph.input(node, 0);
            }
            _ => return pointer,
        }
    }
}
