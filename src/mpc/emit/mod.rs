//! Expands each word into the machine's instructions, in the domains that the plan names.
//!
//! Gates are emitted one by one, so the scheduler merges operations of any kind and width.

mod binary;
mod clear;
mod convert;
mod inputs;
mod lanes;
mod print;
mod ring;
mod unary;
mod wires;

use hashbrown::HashMap;

use self::inputs::Checks;
use self::unary::Unary;
use self::wires::Wires;
use super::circuit::{Circuit, Op, Word};
use super::machine::Machine;
use super::plan::{Domain, Plan, Way};
use super::tape::{Array, Class, Opening, Reg, Tape};
use crate::bits::{Gates, Number};
use crate::ir::Graph;

/// The most instructions on a tape, before they are merged.
pub(super) const MOST_INSTRUCTIONS: usize = 1 << 26;

/// A register of the ring, secret or clear, and the round in which it is ready.
#[derive(Clone, Copy)]
struct Timed {
    reg: Reg,
    time: u32,
}

struct Emitter<'a> {
    graph: &'a Graph,
    circuit: &'a Circuit,
    plan: &'a Plan,
    machine: &'a Machine,
    checks: Checks,
    tape: Tape,
    arrays: Vec<Array>,
    ring: Vec<Option<Timed>>,
    numbers: HashMap<Word, Number>,
    unaries: HashMap<Word, Unary>,
    gates: Gates,
    wires: Wires,
    /// The round in which the present block starts, with all that was made before it ready.
    start: u32,
}

/// Fails with the word that takes the tape past [`MOST_INSTRUCTIONS`].
pub(super) fn emit(
    graph: &Graph,
    circuit: &Circuit,
    plan: &Plan,
    machine: &Machine,
) -> Result<Tape, Word> {
    let mut tape = Tape::default();
    let class = |public: bool| if public { Class::Clear } else { Class::Secret };
    let arrays =
        circuit.arrays.iter().map(|array| tape.array(class(array.public), array.len)).collect();
    let (ring, numbers) = (vec![None; circuit.len()], HashMap::new());
    let mut emitter = Emitter {
        graph,
        circuit,
        plan,
        machine,
        checks: Checks::new(circuit),
        tape,
        arrays,
        ring,
        numbers,
        unaries: HashMap::new(),
        gates: Gates::default(),
        wires: Wires::default(),
        start: 0,
    };
    let words: Vec<Word> = circuit.words().filter(|&word| circuit[word].op != Op::Const).collect();
    for block in words.split_inclusive(|&word| circuit[word].op.is_marker()) {
        let mut inputs = emitter.inputs_of(block);
        emitter.read_inputs(&mut inputs, block[0]);
        for &word in block {
            match circuit[word].op {
                Op::Input(..) => emitter.read_inputs(&mut inputs, word),
                _ => emitter.word(word),
            }
            if emitter.tape.len() > MOST_INSTRUCTIONS {
                return Err(word);
            }
        }
        let latest = block.iter().map(|&word| emitter.time(word)).fold(0, u32::max);
        emitter.start = emitter.gates.wait(latest);
    }
    Ok(emitter.tape)
}

impl Emitter<'_> {
    fn word(&mut self, word: Word) {
        let (in_ring, in_bits) =
            (self.plan.way(word, Domain::Ring), self.plan.way(word, Domain::Bits));
        if in_ring.is_none() && in_bits.is_none() {
            return;
        }
        self.tape.locate(self.circuit[word].location);
        if in_ring == Some(Way::Native) {
            self.ring[word.index()] = self.native(word);
        }
        if let Some(way) = in_bits {
            let bits = match way {
                Way::Native if self.plan.is_unary(word) => {
                    let unary = self.in_unary(word);
                    unary.steps.iter().for_each(|&step| self.emit_gates(step));
                    let bits = unary.binary(&mut self.gates, self.plan.width(self.circuit, word));
                    self.unaries.insert(word, unary);
                    bits
                }
                Way::Native => self.in_bits(word),
                Way::Converted => self.convert_to_bits(word),
                Way::Difference => vec![self.compare_difference(word)],
            };
            // Emitted now, the gates stand in the word's own block.
            bits.iter().for_each(|&bit| self.emit_gates(bit));
            let range = self.circuit[word].range;
            self.numbers.insert(
                word,
                Number { signed: range.is_signed() && bits.len() as u32 == range.width(), bits },
            );
        }
        if in_ring == Some(Way::Converted) {
            self.ring[word.index()] = Some(self.convert_to_ring(word));
        }
    }

    /// Does an effect, or an operation of the ring.
    fn native(&mut self, word: Word) -> Option<Timed> {
        let lanes = self.circuit[word].lanes;
        match self.circuit[word].op {
            Op::Reveal { of, width, signed } => return Some(self.reveal(of, width, signed)),
            Op::Input(..) => return self.ring[word.index()],
            Op::Load { array, index } => {
                return Some(Timed {
                    reg: self.load(self.arrays[array.index()], index, lanes),
                    time: 0,
                });
            }
            Op::Store { array, index, value } => {
                let value = if self.circuit.arrays[array.index()].public {
                    self.operand(value, lanes)
                } else {
                    self.secret(value, lanes)
                };
                self.store(self.arrays[array.index()], index, value);
            }
            Op::Print(value, notation) => {
                let value = self.operand(value, 1);
                self.print(value, notation);
            }
            Op::Digits(value) => {
                let value = self.operand(value, 1);
                self.tape.print_digits(value);
            }
            Op::Text(ref text) => self.tape.print_text(text),
            Op::Keep(all) => {
                let (start, all) = (self.tape.constant(Class::Int, 0, 1), self.secret(all, 1));
                self.tape.keep(start, all);
            }
            Op::PrintTo { party, of, width, signed } => {
                let value =
                    self.open_low_bits(of, width, signed, |tape, top| tape.open_to(party, top));
                self.tape.print_at(party, value);
            }
            Op::If(condition, rivals) => {
                let condition = self.int(condition);
                self.tape.begin_rival(condition, rivals);
            }
            Op::EndIf => {
                self.tape.begin_else(&[]);
                self.tape.end_if(&[]);
                self.end_block();
            }
            Op::Loop(trips) => drop(self.tape.begin_loop(&[], trips)),
            Op::Repeat(again) => {
                let again = self.int(again);
                self.tape.end_loop(again, &[]);
                self.end_block();
            }
            Op::Stop(when, ref reason) => {
                let when = self.int(when);
                self.tape.crash(when, &reason.error);
            }
            _ => return Some(self.in_ring(word)),
        }
        None
    }

    /// What a block has computed on the side is not there after it.
    fn end_block(&mut self) {
        self.gates.forget();
        self.wires.forget();
    }

    fn reveal(&mut self, of: Word, width: u32, signed: bool) -> Timed {
        if self.plan.way(of, Domain::Bits).is_none() || self.is_earlier_in_ring(of) {
            let reg = self
                .open_low_bits(of, width, signed, |tape, top| tape.open(top, Opening::Deliberate));
            return Timed { reg, time: self.time(of) + 1 };
        }
        let (number, lanes) = (self.number(of), self.circuit[of].lanes);
        let bits: Vec<Reg> =
            (0..width as usize).map(|place| self.wire(number.bit(place), lanes)).collect();
        let clear = if lanes == 1 {
            let word = self.tape.compose(&bits);
            let opened = self.tape.open(word, Opening::Deliberate);
            let int = self.tape.word_to_int(opened);
            self.tape.convert(int, Class::Clear)
        } else {
            let open =
                |(place, bit)| (1i64 << place, self.tape.open_bits(bit, Opening::Deliberate));
            let places = Vec::from_iter((0..).zip(bits).map(open));
            self.weighted_sum(0, &places, lanes)
        };
        Timed { reg: self.extend(clear, width, signed), time: self.ready(&number) + 1 }
    }

    fn is_earlier_in_ring(&self, word: Word) -> bool {
        self.plan.way(word, Domain::Ring).is_some()
            && self.time(word) <= self.ready(&self.number(word))
    }

    /// Opens the low bits of a word of the ring, having shifted all others out.
    fn open_low_bits(
        &mut self,
        of: Word,
        width: u32,
        signed: bool,
        open: impl FnOnce(&mut Tape, Reg) -> Reg,
    ) -> Reg {
        let secret = self.secret(of, 1);
        let low = self.open_shifted(secret, width, open);
        self.extend(low, width, signed)
    }

    fn open_shifted(
        &mut self,
        secret: Reg,
        width: u32,
        open: impl FnOnce(&mut Tape, Reg) -> Reg,
    ) -> Reg {
        let top = self.tape.mul_constant(secret, 1 << (64 - width));
        let opened = open(&mut self.tape, top);
        self.tape.shift_right(opened, 64 - width)
    }

    fn load(&mut self, array: Array, index: Word, lanes: u32) -> Reg {
        if let Some(offset) = self.circuit.value(index) {
            return self.tape.load(array, offset as u32, lanes);
        }
        let offset = self.int(index);
        self.tape.gather(array, offset, Some(self.reach(index)))
    }

    fn store(&mut self, array: Array, index: Word, value: Reg) {
        if let Some(offset) = self.circuit.value(index) {
            return self.tape.store(array, offset as u32, value);
        }
        let offset = self.int(index);
        self.tape.scatter(array, offset, Some(self.reach(index)), value);
    }

    fn reach(&self, index: Word) -> std::ops::Range<u32> {
        let range = self.circuit[index].range;
        range.lo as u32..range.hi as u32 + 1
    }
}
