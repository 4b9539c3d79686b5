//! From gates to the registers that hold their outputs.

use hashbrown::HashMap;

use super::Emitter;
use crate::bits::{Bit, Gate};
use crate::mpc::tape::{Class, Reg};

#[derive(Default)]
pub(super) struct Wires {
    /// By gate. An input that is known to all has a clear register.
    regs: Vec<Option<Reg>>,
    /// What has been derived from a gate's register where it was needed.
    secret: HashMap<Bit, Reg>,
    words: HashMap<Reg, Vec<Reg>>,
    pub in_ring: HashMap<Bit, Reg>,
}

impl Wires {
    pub(super) fn forget(&mut self) {
        *self = Wires { regs: std::mem::take(&mut self.regs), ..Wires::default() };
    }
}

impl Emitter<'_> {
    /// A gate's input that stands for a register of secret or clear bits.
    pub(super) fn leaf(&mut self, reg: Reg, time: u32) -> Bit {
        let bit = self.gates.input(time, reg.class() == Class::ClearBits);
        self.wires.regs.resize(self.gates.len(), None);
        self.wires.regs[bit.gate()] = Some(reg);
        bit
    }

    /// The secret register of a bit whose gates have been emitted. A constant fills `lanes` lanes.
    pub(super) fn wire(&mut self, bit: Bit, lanes: u32) -> Reg {
        let Some(mut reg) = self.wires.regs.get(bit.gate()).copied().flatten() else {
            assert_eq!(self.gates.gate(bit.gate()), Gate::False);
            return self.tape.constant(Class::SecretBits, bit.is_negated().into(), lanes);
        };
        if reg.class() == Class::SecretBits && !bit.is_negated() {
            return reg;
        }
        *self.wires.secret.entry(bit).or_insert_with(|| {
            if reg.class() == Class::ClearBits {
                reg = self.tape.convert(reg, Class::SecretBits);
            }
            if bit.is_negated() { self.tape.not(reg) } else { reg }
        })
    }

    /// One lane of a bit.
    pub(super) fn single(&mut self, bit: Bit, lane: u32) -> Reg {
        let all = self.wire(bit, 1);
        if all.lanes() == 1 {
            return all;
        }
        let first = lane / 64 * 64;
        let word = all.part(first, (all.lanes() - first).min(64));
        self.wires.words.entry(word).or_insert_with(|| self.tape.decompose(word))
            [(lane - first) as usize]
    }

    /// Emits the gates that `bit` needs and that have not been emitted.
    pub(super) fn emit_gates(&mut self, bit: Bit) {
        self.wires.regs.resize(self.gates.len(), None);
        let mut pending = smallvec::SmallVec::<[usize; 16]>::from_slice(&[bit.gate()]);
        while let Some(&index) = pending.last() {
            let gate = self.gates.gate(index);
            let (None, Gate::And(a, b) | Gate::Xor(a, b)) = (self.wires.regs[index], gate) else {
                pending.pop();
                continue;
            };
            match [a, b].into_iter().find(|operand| self.wires.regs[operand.gate()].is_none()) {
                Some(missing) => pending.push(missing.gate()),
                None if matches!(gate, Gate::And(..)) => {
                    self.wires.regs[index] = Some(self.and(a, b))
                }
                None => {
                    let [a, b] = [a, b].map(|bit| self.wire(bit, 1));
                    self.wires.regs[index] = Some(self.tape.xor(a, b));
                }
            }
        }
    }

    fn and(&mut self, a: Bit, b: Bit) -> Reg {
        let (a, b) = if self.gates.is_known(a) { (b, a) } else { (a, b) };
        let first = self.wire(a, 1);
        let Some(known) = self.wires.regs[b.gate()].filter(|_| self.gates.is_known(b)) else {
            let second = self.wire(b, 1);
            return self.tape.and(first, second);
        };
        let both = self.tape.and(first, known);
        if b.is_negated() { self.tape.xor(first, both) } else { both }
    }
}
