//! Makes ports of the parameters that are an `hls::stream`.
//!
//! `hls_stream.h` first offers each step to [`HOOK`], whose own definition declines. For a port, the
//! call becomes a volatile access of the parameter: of one word with all the channels side by side,
//! or of an `i1` that tells whether a word waits.

use super::{MOST_NODES, inline};
use crate::analysis::Ranges;
use crate::analysis::calls::Callers;
use crate::analysis::induction::known_int;
use crate::error::{Error, Result};
use crate::hls::interface::{self, Interface, Protocol, Queue};
use crate::hls::memory::{Object, Objects};
use crate::hls::symbol_name;
use crate::ir::{Access, Flags, Graph, Logic, Node, Op, Type, Value};
use crate::passes::catalog::*;
use crate::passes::motion::replace;
use crate::passes::{KEPT, Pipeline};

const HOOK: &str = "__rivus_port";

/// What the hook is asked to do, as `hls_stream.h` numbers it.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u32)]
enum Step {
    Read,
    Write,
    HasValue,
    /// Only whether it is a port.
    Ask,
}

const PLAIN: Access = Access { align: 1, volatile: false, atomic: None };
const VOLATILE: Access = Access { volatile: true, ..PLAIN };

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

fn open_queues(graph: &mut Graph, top: Node, name: &str) -> Result {
    let is_wanted = |graph: &Graph, index: usize| match interface::asked(graph, index) {
        Some(protocol) => protocol == Protocol::Stream,
        None => interface::chosen(graph) != Interface::Handshake,
    };
    let mut indices = 0..graph.arguments(graph.body(top)).len();
    let hook = graph.find_symbol(HOOK).filter(|_| indices.any(|index| is_wanted(graph, index)));
    let Some(hook) = hook else { return Ok(()) };

    let notes = graph.notes(hook);
    graph.set_note(hook, KEPT, "").expect("the function is in the graph");
    inline(graph, name)?;
    // Across functions, constant propagation would take the hook's own answer.
    Pipeline::of(&[PROMOTE, FOLD, DNE]).run(graph)?;
    if !graph.has_node(hook) {
        return Ok(());
    }
    graph.set_notes(hook, notes);
    let objects = Objects::new(graph, &Ranges::new(graph), top);
    for call in Callers::of(graph, hook).calls {
        let stream = graph.source(graph.input(call, 1));
        let index = graph.arguments(graph.body(top)).iter().position(|&it| it == stream);
        if let Some(index) = index.filter(|&index| is_wanted(graph, index)) {
            let unknown = || Error::new(format!("`{HOOK}` is only for `hls_stream.h` to call"));
            let (step, queue) = read_call(graph, call).ok_or_else(unknown)?;
            queue.mark(graph, index);
            take_step(graph, call, step, &queue);
        } else if reaches(&objects, stream, |index| is_wanted(graph, index)) {
            return Err(Error::new(
                "a stream that is a port must be named, not chosen at run time",
            )
            .with_help("use each stream in an arm of its own")
            .at_node(graph, call));
        }
    }
    inline(graph, name)?;
    Ok(Pipeline::of(&[PROMOTE, SCCP, FOLD, DNE]).run(graph).map(drop)?)
}

fn read_call(graph: &Graph, call: Node) -> Option<(Step, Queue)> {
    let numbers = graph.inputs(call).skip(3).filter(|&it| !graph.ty(it).is_state());
    let number = |value| u32::try_from(known_int(graph, value)?.to_u64()?).ok();
    let numbers: Vec<u32> = numbers.map(number).collect::<Option<_>>()?;
    Some((Step::from_repr(*numbers.first()?)?, Queue::new(&numbers[1..])?))
}

/// The operands of `call` start with the hook, the stream and the address of a value.
fn take_step(graph: &mut Graph, call: Node, step: Step, queue: &Queue) {
    let operands: Vec<Value> = graph.inputs(call).collect();
    let &[_, port, value, .., mut memory, mut io] = &operands[..] else {
        unreachable!("the numbers come after these")
    };
    let (location, region) = (graph.location(call), graph.parent(call));
    let mut logic = Logic::new(graph, region);
    logic.location = location;
    let (width, mut start) = (8 * queue.word(), 0);
    let part = |logic: &mut Logic, offset: u32| {
        let offset = logic.int(32, offset);
        logic.value(Op::Gep(Type::I8), &[value, offset])
    };
    let mut load = |logic: &mut Logic, bits: u32| {
        let ty = logic.int_type(bits);
        let outputs = logic.node(Op::Load(ty, VOLATILE), Flags::empty(), &[port, memory, io]);
        (memory, io) = (outputs[1], outputs[2]);
        outputs[0]
    };
    match step {
        Step::Ask => {}
        Step::HasValue => {
            let is_there = load(&mut logic, 1);
            let byte = logic.fit(is_there, 8);
            memory = logic.value(Op::Store(PLAIN), &[value, byte, memory]);
        }
        Step::Read => {
            let word = load(&mut logic, width);
            for channel in &queue.channels {
                let (own, at) =
                    (logic.bits(word, start, channel.bits), part(&mut logic, channel.offset));
                let own = logic.fit(own, channel.bits.next_multiple_of(8));
                memory = logic.value(Op::Store(PLAIN), &[at, own, memory]);
                start += channel.bits;
            }
        }
        Step::Write => {
            let mut word = logic.int(width, 0);
            for channel in &queue.channels {
                let (ty, at) = (
                    logic.int_type(channel.bits.next_multiple_of(8)),
                    part(&mut logic, channel.offset),
                );
                let outputs = logic.node(Op::Load(ty, PLAIN), Flags::empty(), &[at, memory]);
                // A channel that was never set must not spoil the others.
                let own = logic.value(Op::Freeze, &[outputs[0]]);
                let own = logic.fit(own, channel.bits);
                let own = logic.placed(own, start, width);
                (word, memory, start) = (logic.merge(word, own), outputs[1], start + channel.bits);
            }
            let outputs =
                logic.node(Op::Store(VOLATILE), Flags::empty(), &[port, word, memory, io]);
            (memory, io) = (outputs[0], outputs[1]);
        }
    }
    let yes = logic.int(1, 1);
    replace(graph, call, &[yes, memory, io]);
}
