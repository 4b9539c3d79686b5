//! Makes ports of the parameters that are an `hls::stream`, and queues of the locals that can be.

use super::hook::{HOOK, read_call, take_step};
use super::{MOST_NODES, inline, local_streams};
use crate::analysis::Ranges;
use crate::analysis::calls::Callers;
use crate::error::{Error, Result};
use crate::hls::interface::{self, Interface, Protocol, Queue};
use crate::hls::memory::{Object, Objects};
use crate::hls::symbol_name;
use crate::ir::{Graph, Node, Op, Value};
use crate::passes::catalog::*;
use crate::passes::{KEPT, Pipeline};

/// `graph` is cut from `program`.
pub(super) fn open(graph: &mut Graph, program: &Graph, top: Node) -> Result {
    let name = symbol_name(graph, top).to_owned();
    open_queues(graph, top, &name)?;
    let is_array = |graph: &Graph, index: usize| {
        interface::asked(graph, index) == Some(Protocol::Stream)
            && Queue::of(graph, index).is_none()
    };
    let arrays = (0..graph.arguments(graph.body(top)).len()).filter(|&it| is_array(graph, it));
    let arrays: Vec<usize> = arrays.collect();
    if arrays.is_empty() {
        return Ok(());
    }
    inline(graph, &name)?;
    refuse_unused_reads(program.clone(), top, &arrays)
}

/// The passes would drop such a read, and the next call would then start with its element.
fn refuse_unused_reads(mut graph: Graph, top: Node, arrays: &[usize]) -> Result {
    Pipeline::of(&[INLINE, PROMOTE, FOLD]).inline_all(MOST_NODES).run(&mut graph)?;
    let (mut live, objects) = (graph.clone(), Objects::new(&graph, &Ranges::new(&graph), top));
    Pipeline::of(&[DNE]).run(&mut live)?;
    let is_lost = |&node: &Node| {
        matches!(graph.op(node), Some(Op::Load(..)))
            && !live.has_node(node)
            && reaches(&objects, graph.input(node, 0), |index| arrays.contains(&index))
    };
    let Some(load) = graph.nodes_within(graph.body(top)).find(is_lost) else { return Ok(()) };
    Err(Error::new("this element of a stream is never used, so the circuit would not take it")
        .with_help("use it, or make the parameter an `hls::stream`")
        .at_node(&graph, load))
}

/// Whether `pointer` may lead into a parameter whose index passes `test`.
fn reaches(objects: &Objects, pointer: Value, test: impl Fn(usize) -> bool) -> bool {
    objects.named(pointer).any(|it| matches!(objects.list[it], Object::Parameter(at) if test(at)))
}

fn open_queues(kernel: &mut Graph, top: Node, name: &str) -> Result {
    let Some(hook) = kernel.find_symbol(HOOK) else { return Ok(()) };
    let (mut graph, notes) = (kernel.clone(), kernel.notes(hook));
    graph.set_note(hook, KEPT, "").expect("the function is in the graph");
    inline(&mut graph, name)?;
    // Across functions, constant propagation would take the hook's own answer.
    Pipeline::of(&[PROMOTE, FOLD, DNE]).run(&mut graph)?;
    if !graph.has_node(hook) {
        return Ok(());
    }
    graph.set_notes(hook, notes);
    let settle = |graph: &mut Graph| {
        inline(graph, name)?;
        Ok(Pipeline::of(&[PROMOTE, SCCP, FOLD, DNE]).run(graph).map(drop)?)
    };
    let has_ports = open_ports(&mut graph, top, hook)?;
    let locals = local_streams::find(&graph, top, hook)?;
    if has_ports || !locals.is_empty() {
        local_streams::open(&mut graph, top, &locals, settle)?;
        *kernel = graph;
    }
    Ok(())
}

/// Tells whether there are any.
fn open_ports(graph: &mut Graph, top: Node, hook: Node) -> Result<bool> {
    let is_wanted = |graph: &Graph, index: usize| match interface::asked(graph, index) {
        Some(protocol) => protocol == Protocol::Stream,
        None => interface::chosen(graph) != Interface::Handshake,
    };
    let (objects, mut has_any) = (Objects::new(graph, &Ranges::new(graph), top), false);
    for call in Callers::of(graph, hook).calls {
        let stream = graph.source(graph.input(call, 1));
        let index = graph.arguments(graph.body(top)).iter().position(|&it| it == stream);
        if let Some(index) = index.filter(|&index| is_wanted(graph, index)) {
            let (step, queue) = read_call(graph, call)?;
            queue.mark(graph, index);
            take_step(graph, call, step, &queue, 8 * queue.word());
            has_any = true;
        } else if reaches(&objects, stream, |index| is_wanted(graph, index)) {
            return Err(Error::new(
                "a stream that is a port must be named, not chosen at run time",
            )
            .with_help("use each stream in an arm of its own")
            .at_node(graph, call));
        }
    }
    Ok(has_any)
}
