//! Loads, stores, copies and printing, as accesses of whole words with an enable or a byte mask.

use num_bigint::{BigInt, Sign};

use super::banks::Turn;
use super::order::Write;
use super::{HALF, Lowering};
use crate::analysis::induction::known_int;
use crate::analysis::memory::{Touch, touches};
use crate::hls::interface::Protocol;
use crate::hls::library::{Library, library};
use crate::hls::memory::{Layout, Memories, Place, WIDEST, alignment, is_number, scalars};
use crate::hls::pragmas::Medium;
use crate::hls::timing::width;
use crate::ir::BinaryOp::{AShr, Add, And, LShr, Mul, Or, Shl, Sub};
use crate::ir::{Condition, Constant, Graph, Int, Logic, Node, Op, Type, TypeKind, Value, Words};

/// A table of up to this many words that is never written becomes logic, with no port to share.
const SMALL_TABLE: usize = 64;
/// A copy of up to this many steps needs no loop.
const SHORT_COPY: u64 = 4;

/// Where an access goes.
#[derive(Clone)]
pub(super) struct At {
    /// The old pointer.
    pub pointer: Value,
    pub memories: Vec<usize>,
    pub tag: Value,
    pub offset: Value,
    pub align: u64,
}

/// How many steps a `memcpy` or `memset` takes, if it is short or has registers at one end.
pub(super) fn unrolled_steps(
    graph: &Graph,
    (layout, memories): (&Layout, &Memories),
    node: Node,
) -> Option<u64> {
    let length = known_int(graph, graph.input(node, 2))?.to_u64()?;
    let holds =
        |&number: &usize| memories.list[number].is_held && length <= memories.list[number].size;
    let is_held = |it: &Touch| layout.memories(it.pointer).iter().any(holds);
    let is_free = touches(graph, node).iter().any(is_held);
    Some(length / layout.steps[&node]).filter(|&steps| steps <= SHORT_COPY || is_free)
}

/// The one of `words` at `index`, from a table that is only as wide as its numbers need.
pub(super) fn table(logic: &mut Logic, words: &[Int], index: Value) -> Value {
    let bits = words[0].width();
    let holds = |&(lane, signed): &(u32, bool)| {
        words.iter().all(|w| w.resize(lane, false).resize(bits, signed) == *w)
    };
    let mut sizes = (1..=bits).flat_map(|lane| [(lane, false), (lane, true)]);
    let (lane, signed) = sizes.find(holds).expect("a word holds itself");
    let lanes = words.iter().map(|word| Constant::Bits(word.resize(lane, false))).collect();
    let lane = logic.int_type(lane);
    let ty = logic.graph.types_mut().intern(TypeKind::Vector(words.len() as u32, lane));
    let table = logic.value(Op::Const(ty, Constant::Elements(lanes)), &[]);
    let entry = logic.value(Op::ExtractLane, &[table, index]);
    logic.resize(&entry, bits, signed)
}

impl Lowering<'_> {
    pub(super) fn effect(&mut self, node: Node, op: &Op) {
        let old = self.old;
        let (output, input) = (old.output(node, 0), |index| old.input(node, index));
        let lane = self.layout.bundles.lane(node);
        match *op {
            Op::Alloca { .. } => self.define_object(output),
            Op::Load(..) | Op::Store(_) if let Some(fifo) = self.fifo_at(input(0)) => {
                self.use_fifo(node, fifo)
            }
            Op::Load(..) | Op::Store(_) if let Some(queue) = self.queue_at(input(0)) => {
                self.step_queue(node, queue)
            }
            Op::Call(_) if let Some(callee) = self.layout.callee(old, node) => {
                self.call_module(node, callee)
            }
            Op::Load(ty, access) => {
                let (at, mut parts) = (self.at(input(0), access.align.into()), Vec::new());
                for (ty, offset) in scalars(old.types(), ty) {
                    let at = self.beyond(&at, offset);
                    let size = old.types().store_size(ty);
                    let bytes = match lane {
                        Some(lane) => self.load_lane(node, lane, size),
                        None => self.load(node, &at, size),
                    };
                    match ty {
                        Type::PTR => parts.extend(self.pointer(bytes)),
                        _ => parts.push(self.new.fit(bytes, width(old, ty))),
                    }
                }
                self.define(output, parts.into());
            }
            Op::Store(access) => {
                let at = self.at(input(0), access.align.into());
                for (field, offset) in self.fields(old.ty(input(1)), &self.parts[&input(1)].clone())
                {
                    let at = self.beyond(&at, offset);
                    match lane {
                        Some(lane) => self.store_lane(node, lane, field),
                        None => self.store(node, &at, field),
                    }
                }
            }
            Op::MemCopy { .. } | Op::MemSet { .. } => self.copy(node),
            Op::Call(_) => self.call(node),
            Op::Progress => self.barrier(),
            _ => {}
        }
    }

    fn queue_at(&self, pointer: Value) -> Option<usize> {
        self.layout.memories(pointer).pop().filter(|&it| self.memories.list[it].stream.is_some())
    }

    /// An `hls::stream` has its next value at address 0, and at address 1 whether there is one.
    fn step_queue(&mut self, node: Node, number: usize) {
        let group = self.memories.list[number].group.expect("a stream is a group");
        self.follow_queues(&[2 * group + 1]);
        let enable = self.guard.unwrap_or_else(|| self.new.int(1, 1));
        if let Some(&Op::Load(ty, _)) = self.old.op(node) {
            let index = self.new.int(HALF, ty == Type::I1);
            let word = self.read(node, number, index, enable);
            let word = self.new.fit(word, width(self.old, ty));
            return self.define(self.old.output(node, 0), [word].into_iter().collect());
        }
        let (index, data) = (self.new.int(HALF, 0), self.one(self.old.input(node, 1)));
        let mask = self.new.resize(&enable, self.memories.list[number].word as u32, true);
        self.write(number, Write { node, index, data, mask, is_whole: true });
    }

    fn call(&mut self, call: Node) {
        let (old, result) = (self.old, self.old.output(call, 0));
        let kind = library(old, call).expect("every other call is refused");
        if kind == Library::Print {
            let console = self.memories.list.len() - 1;
            let offset = self.new.int(HALF, 8 * self.layout.messages[&call] as u64);
            let pointer = old.input(call, 0);
            let at = At { pointer, memories: vec![console], tag: offset, offset, align: 8 };
            let numbers = old.inputs(call).filter(|&value| is_number(old, value));
            let mut numbers = self.gather(numbers);
            numbers.resize_with(numbers.len().max(1), || self.new.int(64, 0));
            for number in numbers {
                let word = self.new.fit(number, 64);
                self.store(call, &at, word);
            }
        }
        if kind == Library::Report {
            self.failure = Some(self.one(old.input(call, 1)));
        } else if !old.ty(result).is_state() {
            let zero = self.constant(old.ty(result), &Constant::Undef);
            self.parts.insert(result, zero.into());
        }
    }

    fn at(&self, pointer: Value, align: u64) -> At {
        let parts = &self.parts[&pointer];
        let memories = self.layout.memories(pointer);
        // Each access of a stream is one whole word, whatever C promises.
        let stream = memories
            .iter()
            .map(|&it| &self.memories.list[it])
            .find(|it| it.protocol == Protocol::Stream);
        let align = stream.map_or_else(|| self.layout.alignment(pointer, align), |it| it.word);
        At { pointer, memories, tag: parts[0], offset: parts[1], align }
    }

    fn beyond(&mut self, at: &At, bytes: u64) -> At {
        At {
            offset: self.new.with(Add, at.offset, bytes),
            align: alignment(at.align, bytes),
            ..at.clone()
        }
    }

    /// Whether the access runs, and goes to this memory.
    fn enable(&mut self, at: &At, memory: usize) -> Value {
        let is_there = match at.memories.len() {
            1 => self.new.int(1, 1),
            _ => self.new.equals(at.tag, self.memories.list[memory].tag),
        };
        self.guard.map_or(is_there, |guard| self.new.gated(guard, is_there))
    }

    /// Cuts `size` bytes into pieces that each lie within one word: their starts and sizes.
    fn pieces(&self, at: &At, memory: usize, size: u64) -> Vec<(u64, u64)> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < size {
            let piece = alignment(at.align, start)
                .min(self.memories.list[memory].word)
                .min(1 << (size - start).ilog2());
            pieces.push((start, piece));
            start += piece;
        }
        pieces
    }

    /// The index of the word that holds a piece, and the piece's first byte in it.
    fn locate(&mut self, at: &At, memory: usize, (start, size): (u64, u64)) -> (Value, Value) {
        let (at, memory) = (self.beyond(at, start), &self.memories.list[memory]);
        let index = self.new.with(AShr, at.offset, memory.word.ilog2());
        let index = match memory.is_outside() {
            true => index,
            false => self.new.fit(index, memory.index_bits()),
        };
        (index, self.new.with(And, at.offset, (memory.word - 1) & !(at.align.max(size) - 1)))
    }

    fn load(&mut self, node: Node, at: &At, size: u64) -> Value {
        let (bits, mut answers) = (8 * size as u32, Vec::new());
        for &memory in &at.memories {
            let (enable, mut answer) = (self.enable(at, memory), self.new.int(bits, 0));
            for piece in self.pieces(at, memory, size) {
                let bytes = self.load_piece(node, at, (memory, enable), piece);
                let bytes = self.new.placed(bytes, 8 * piece.0 as u32, bits);
                answer = self.new.merge(answer, bytes);
            }
            answers.push(if at.memories.len() > 1 {
                self.new.gated(enable, answer)
            } else {
                answer
            });
        }
        self.new.tree(Or, &answers).unwrap_or_else(|| self.new.int(bits, 0))
    }

    pub(super) fn load_piece(
        &mut self,
        node: Node,
        at: &At,
        (memory, enable): (usize, Value),
        piece: (u64, u64),
    ) -> Value {
        let (index, mut byte) = self.locate(at, memory, piece);
        let turns = self.turns((node, at.pointer), memory, index, enable).into_iter();
        let words = turns.map(|it| (it.bank, self.read_word(node, it.memory, it.index, it.enable)));
        let words = words.collect();
        let mut word = self.bank_word((node, at.pointer), memory, index, words);
        // Halving a wide word takes far less logic than a shifter of its width.
        while self.new.width(word) > 8 * piece.1.max(WIDEST) as u32 {
            let half = self.new.width(word) / 2;
            let [low, high] = [0, half].map(|start| self.new.bits(word, start, half));
            let is_high = self.new.bits(byte, (half / 8).ilog2(), 1);
            (word, byte) =
                (self.new.choose(is_high, high, low), self.new.with(And, byte, half / 8 - 1));
        }
        let shift = self.new.placed(byte, 3, self.new.width(word));
        let shifted = self.new.op(LShr, word, shift);
        self.new.fit(shifted, 8 * piece.1 as u32)
    }

    fn read_word(&mut self, node: Node, number: usize, index: Value, enable: Value) -> Value {
        let memory = &self.memories.list[number];
        let word = memory.word as usize;
        if (memory.place, memory.group) == (Place::Chip, None)
            && memory.storage.medium != Some(Medium::Blocks)
            && memory.contents.len() <= SMALL_TABLE * word
        {
            return self.look_up(&memory.contents, word, index);
        }
        self.read(node, number, index, enable)
    }

    /// A word of a constant table.
    fn look_up(&mut self, bytes: &[u8], word: usize, index: Value) -> Value {
        let bits = 8 * word as u32;
        let number = |bytes| Int::from_big(bits, &BigInt::from_bytes_le(Sign::Plus, bytes));
        let mut words: Vec<Int> = bytes.chunks(word).map(number).collect();
        words.resize(1 << self.new.width(index), Int::new(bits, 0));
        table(&mut self.new, &words, index)
    }

    fn store(&mut self, node: Node, at: &At, value: Value) {
        let size = self.new.width(value).div_ceil(8);
        let value = self.new.fit(value, 8 * size);
        for &number in &at.memories {
            let (enable, memory) = (self.enable(at, number), &self.memories.list[number]);
            let word = memory.word as u32;
            for piece in self.pieces(at, number, size.into()) {
                let (index, byte) = self.locate(at, number, piece);
                let bytes = self.new.bits(value, 8 * piece.0 as u32, 8 * piece.1 as u32);
                let data = self.repeated(bytes, 8 * word);
                let (byte, is_whole) = (self.new.fit(byte, word), piece.1 == memory.word);
                for Turn { memory, index, enable, .. } in
                    self.turns((node, at.pointer), number, index, enable)
                {
                    let ones = self.new.resize(&enable, piece.1 as u32, true);
                    let ones = self.new.fit(ones, word);
                    let mask = self.new.op(Shl, ones, byte);
                    let mask = if is_whole { mask } else { self.new.gated(enable, mask) };
                    self.write(memory, Write { node, index, data, mask, is_whole });
                }
            }
        }
    }

    /// Writes the `marks` among the bytes of an aligned block. They may all be alike.
    pub(super) fn store_block(
        &mut self,
        node: Node,
        at: &At,
        [data, marks]: [Value; 2],
        are_alike: bool,
    ) {
        let (number, word) = (at.memories[0], self.memories.list[at.memories[0]].word);
        let (index, byte) = self.locate(at, number, (0, at.align));
        // With no lane enabled, the address may be poison.
        let byte = self.new.value(Op::Freeze, &[byte]);
        let byte = self.new.with(And, byte, word - at.align);
        let [marks, byte] = [marks, byte].map(|it| self.new.fit(it, word as u32));
        let (data, mask) = (self.repeated(data, 8 * word as u32), self.new.op(Shl, marks, byte));
        self.write(
            number,
            Write { node, index, data, mask, is_whole: are_alike && at.align == word },
        );
    }

    /// Copies of `value` side by side, to fill `width` bits.
    fn repeated(&mut self, value: Value, width: u32) -> Value {
        let (own, low) = (self.new.width(value), self.new.fit(value, width));
        (0..(width / own).ilog2()).fold(low, |all, doubled| {
            let placed = self.new.with(Shl, all, own << doubled);
            self.new.merge(all, placed)
        })
    }

    fn copy(&mut self, node: Node) {
        let (old, step) = (self.old, self.layout.steps[&node]);
        if let Some(steps) = unrolled_steps(old, (self.layout, self.memories), node) {
            let offsets: Vec<Value> =
                (0..steps).map(|index| self.new.int(HALF, index * step)).collect();
            return self.copy_steps(node, &offsets);
        }
        let length = self.new.fit(self.one(old.input(node, 2)), HALF);
        let (count, zero) = (self.new.with(LShr, length, step.ilog2()), self.new.int(HALF, 0));
        let is_empty = self.new.equals(count, 0);
        let goes_down =
            matches!(old.op(node), Some(Op::MemCopy { overlap: true, .. })).then(|| {
                let [to, from] = [0, 1].map(|operand| self.parts[&old.input(node, operand)][1]);
                self.new.compare(Condition::Sgt, &to, &from)
            });
        let each_step = |this: &mut Self, done: &[Value]| {
            let next = this.new.with(Add, done[0], 1);
            let from_end = this.new.op(Sub, count, next);
            let index = goes_down.map_or(done[0], |down| this.new.choose(down, from_end, done[0]));
            let offset = this.new.with(Mul, index, step);
            this.copy_steps(node, &[offset]);
            (this.new.compare(Condition::Ult, &next, &count), vec![next])
        };
        self.branch(node, is_empty, |this, arm| {
            if arm == 0 {
                this.repeat(node, &[zero], each_step);
            }
            Vec::new()
        });
    }

    /// Reads a step at each of `offsets`, and only then writes them, since the ranges may overlap.
    fn copy_steps(&mut self, node: Node, offsets: &[Value]) {
        let (old, step) = (self.old, self.layout.steps[&node]);
        let at = |this: &mut Self, operand: usize, offset: Value| {
            let start = this.at(old.input(node, operand), step);
            At {
                offset: this.new.op(Add, start.offset, offset),
                align: start.align.min(step),
                ..start
            }
        };
        let read = |&offset: &Value| match old.op(node) {
            Some(Op::MemSet { .. }) => self.repeated(self.one(old.input(node, 1)), 8 * step as u32),
            _ => {
                let from = at(self, 1, offset);
                self.load(node, &from, step)
            }
        };
        let values: Vec<Value> = offsets.iter().map(read).collect();
        for (&offset, value) in offsets.iter().zip(values) {
            let to = at(self, 0, offset);
            self.store(node, &to, value);
        }
    }
}
