//! The calls by which `hls_stream.h` offers each step of a stream to the compiler.
//!
//! The hook's own definition declines. For a port or a queue, the call becomes a volatile access: of one
//! word with all the channels side by side, or of an `i1` that tells whether there is a word.

use crate::analysis::induction::known_int;
use crate::error::{Error, Result};
use crate::hls::interface::Queue;
use crate::ir::{Access, Flags, Graph, Logic, Node, Op, Type, Value};
use crate::passes::motion::replace;

pub(super) const HOOK: &str = "__rivus_port";

/// What the hook is asked to do, as `hls_stream.h` numbers it.
#[derive(Clone, Copy, PartialEq, strum::FromRepr)]
#[repr(u32)]
pub(super) enum Step {
    Read,
    Write,
    HasValue,
    /// Only whether it is a port or a queue, which is never full, or else has no size.
    Ask,
    Size,
}

const PLAIN: Access = Access { align: 1, volatile: false, atomic: None };
pub(super) const VOLATILE: Access = Access { volatile: true, ..PLAIN };

pub(super) fn read_call(graph: &Graph, call: Node) -> Result<(Step, Queue)> {
    let numbers = graph.inputs(call).skip(3).filter(|&it| !graph.ty(it).is_state());
    let number = |value| u32::try_from(known_int(graph, value)?.to_u64()?).ok();
    let read = |all: Vec<u32>| Some((Step::from_repr(*all.first()?)?, Queue::new(&all[1..])?));
    let unknown = || Error::new(format!("`{HOOK}` is only for `hls_stream.h` to call"));
    numbers.map(number).collect::<Option<_>>().and_then(read).ok_or_else(unknown)
}

/// The operands of `call` start with the hook, the stream and the address of a value. A word has
/// `width` bits.
pub(super) fn take_step(graph: &mut Graph, call: Node, step: Step, queue: &Queue, width: u32) {
    let operands: Vec<Value> = graph.inputs(call).collect();
    let &[_, port, value, .., mut memory, mut io] = &operands[..] else {
        unreachable!("the numbers come after these")
    };
    let (location, region) = (graph.location(call), graph.parent(call));
    let mut logic = Logic::new(graph, region);
    logic.location = location;
    let mut start = 0;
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
        Step::Ask | Step::Size => {}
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
