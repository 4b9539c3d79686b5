//! The memory that stands for what a kernel prints: each message is an address in it.

use indexmap::IndexSet;

use super::homes::contents;
use super::{Layout, Memories, Place, WIDEST, is_number};
use crate::error::{Error, Result};
use crate::hls::library::{Library, library};
use crate::hls::symbol_name;
use crate::ir::{Graph, Node, NodeKind, Traits};

/// Adds the console as the last memory, if anything is printed.
pub(super) fn open(
    graph: &Graph,
    nodes: &[Node],
    layout: &mut Layout,
    memories: &mut Memories,
) -> Result {
    let mut messages = IndexSet::new();
    for &call in nodes.iter().filter(|&&node| library(graph, node) == Some(Library::Print)) {
        let (number, _) = messages.insert_full(message(graph, layout, call)?);
        layout.messages.insert(call, number);
    }
    memories.messages = messages.into_iter().collect();
    if !memories.messages.is_empty() {
        let console = memories.add("console", Place::Console);
        memories.list[console].word = WIDEST;
    }
    Ok(())
}

/// The function that `call` prints with, then its strings.
fn message(graph: &Graph, layout: &Layout, call: Node) -> Result<Vec<Vec<u8>>> {
    let callee = graph.callee(call).expect("a library function has a symbol");
    let mut message = vec![symbol_name(graph, callee).as_bytes().to_vec()];
    let is_constant = |&node: &Node| match graph.kind(node) {
        NodeKind::Delta(symbol) => symbol.traits.contains(Traits::CONSTANT),
        _ => false,
    };
    for argument in graph.inputs(call).skip(1).filter(|&value| !graph.ty(value).is_state()) {
        if let Some(string) = graph.symbol_node(argument).filter(is_constant) {
            let bytes = contents(graph, layout, string)?.into_iter();
            message.push(bytes.take_while(|&byte| byte != 0).collect());
        } else if !is_number(graph, argument)
            || graph.types().store_size(graph.ty(argument)) > WIDEST
        {
            let error = Error::new("hardware prints only numbers and string literals");
            return Err(error.at_node(graph, call));
        }
    }
    Ok(message)
}
