//! The memories that are held in registers. While a call runs, their words are plain values.
//!
//! Each word that outlasts a call is a parameter of the top function, and `hw.keep` gives it its
//! next value.

use std::ops::Range;

use super::Lowering;
use super::order::Write;
use crate::hls::functions;
use crate::hls::memory::{Memories, Place};
use crate::ir::{Constant, Graph, Hardware, Node, Op, Value, eval};

/// How many operations deep an index is followed to find that it is a constant.
const DEPTH: u32 = 16;

impl Lowering<'_> {
    /// The widths of the parameters that are registers.
    pub(super) fn register_widths(&self) -> Vec<u32> {
        self.memories.list.iter().flat_map(|it| vec![8 * it.word as u32; it.registers()]).collect()
    }

    /// Starts a call with those parameters.
    pub(super) fn hold_words(&mut self, registers: &[Value]) {
        let mut registers = registers.iter().copied();
        for memory in self.memories.list.iter().filter(|it| it.is_held) {
            let name = self.new.graph.intern(&memory.name);
            for register in registers.by_ref().take(memory.registers()) {
                self.new.graph.set_name(register, Some(name));
                self.held.push(register);
            }
            let local = memory.words().skip(memory.registers());
            self.held.extend(local.map(|_| self.new.int(8 * memory.word as u32, 0)));
        }
    }

    /// Ends it.
    pub(super) fn keep_words(&mut self, registers: &[Value]) {
        let mut kept = vec![self.chains.pop().expect("one chain is for no group")];
        let lasting = self.memories.list.iter().enumerate().filter(|it| it.1.registers() > 0);
        let words: Vec<usize> = lasting.flat_map(|(number, _)| self.held_at(number)).collect();
        for (&register, word) in registers.iter().zip(words) {
            let operands = [self.unordered(), register, self.held[word]];
            kept.push(self.new.value(Op::Hardware(Hardware::Keep), &operands));
        }
        let all = if registers.is_empty() { kept[0] } else { self.new.value(Op::Join, &kept) };
        self.chains.push(all);
        self.held.clear();
    }

    /// Which of the held words are those of this memory.
    fn held_at(&self, number: usize) -> Range<usize> {
        let held = |count: usize| self.memories.list[..count].iter().filter(|it| it.is_held);
        let [start, end] = [number, number + 1]
            .map(|it| held(it).map(|it| it.size.div_ceil(it.word) as usize).sum());
        start..end
    }

    pub(super) fn read_held(&mut self, number: usize, index: Value) -> Value {
        let mut level = self.held[self.held_at(number)].to_vec();
        if let Some(&word) = known_index(self.new.graph, index).and_then(|it| level.get(it)) {
            return word;
        }
        for bit in 0..self.new.width(index) {
            let is_odd = self.new.bits(index, bit, 1);
            let either = |pair: &[Value]| self.new.choose(is_odd, pair[pair.len() - 1], pair[0]);
            level = level.chunks(2).map(either).collect();
        }
        level[0]
    }

    pub(super) fn write_held(&mut self, number: usize, mut write: Write) {
        let known = known_index(self.new.graph, write.index);
        if !write.is_whole {
            // Poison in one part must not spoil the others.
            write.data = self.new.value(Op::Freeze, &[write.data]);
        }
        let words = self.held_at(number).enumerate();
        for (index, word) in words.filter(|it| known.is_none_or(|known| known == it.0)) {
            let index = self.new.int(self.new.width(write.index), index as u64);
            self.held[word] = self.bypass(&write, index, self.held[word]);
        }
    }
}

/// The passes would find it too, but only after a mux of all words was made for each access.
fn known_index(graph: &Graph, index: Value) -> Option<usize> {
    fn known(graph: &Graph, value: Value, depth: u32) -> Option<Constant> {
        if let Some(constant) = graph.constant(value) {
            return Some(constant.clone());
        }
        // While a loop is built, each of its variables still looks invariant.
        if let Some((gamma, input)) = graph.entry_input(value).filter(|it| graph.is_gamma(it.0)) {
            return known(graph, graph.input(gamma, input), depth.checked_sub(1)?);
        }
        let node = graph.producer(value).filter(|&it| graph.outputs(it).len() == 1 && depth > 0)?;
        let operands = graph.inputs(node).map(|it| known(graph, it, depth - 1));
        let operands: Vec<Constant> = operands.collect::<Option<_>>()?;
        eval::fold(graph, node, &Vec::from_iter(&operands))?.into_iter().next()
    }
    let Constant::Bits(bits) = known(graph, index, DEPTH)? else { return None };
    bits.to_u64().map(|it| it as usize)
}

/// The parameters of the top function that are registers, with the number of each one's memory.
pub(in crate::hls) fn registers(graph: &Graph, memories: &Memories) -> Vec<(usize, Value)> {
    let arguments = graph.arguments(graph.body(functions(graph)[0]));
    let owners = memories.list.iter().enumerate().flat_map(|(at, it)| vec![at; it.registers()]);
    let owners: Vec<usize> = owners.collect();
    let first = arguments.iter().take_while(|&&it| !graph.ty(it).is_state()).count() - owners.len();
    owners.into_iter().zip(arguments[first..].iter().copied()).collect()
}

/// Drops each `hw.keep` that changes nothing, or nothing that is ever read.
pub(super) fn drop_idle_keeps(graph: &mut Graph, memories: &Memories) {
    let body = graph.body(functions(graph)[0]);
    let hosted = registers(graph, memories).into_iter();
    let hosted: Vec<Value> =
        hosted.filter(|it| memories.list[it.0].place == Place::Hosted).map(|it| it.1).collect();
    let is_idle = |&node: &Node| {
        graph.hardware(node) == Some(Hardware::Keep) && {
            let register = graph.input(node, 1);
            graph.input(node, 2) == register
                || graph.users(register).len() == 1 && !hosted.contains(&register)
        }
    };
    for keep in graph.nodes(body).filter(is_idle).collect::<Vec<_>>() {
        graph.divert(graph.output(keep, 0), graph.input(keep, 0));
        graph.remove_node(keep);
    }
}
