//! The operations on public words that the ring has no secret form of.

use super::Emitter;
use crate::ir::mask;
use crate::mpc::circuit::{Logic, Op, Word};
use crate::mpc::tape::{Class, ClearOp, Reg};

impl Emitter<'_> {
    /// A public word in an integer register.
    pub(super) fn int(&mut self, word: Word) -> Reg {
        let clear = self.operand(word, 1);
        self.tape.convert(clear, Class::Int)
    }

    pub(super) fn in_clear(&mut self, word: Word) -> Reg {
        let (op, a, b) = match self.circuit[word].op {
            Op::Slice { of, shift, width, signed } => {
                return self.clear_slice(of, shift, width, signed);
            }
            Op::Less(a, b) | Op::Equal(a, b) => return self.clear_comparison(word, [a, b]),
            Op::Logic(Logic::And, a, b) => (ClearOp::And, a, b),
            Op::Logic(Logic::Or, a, b) => (ClearOp::Or, a, b),
            Op::Logic(Logic::Xor, a, b) => (ClearOp::Xor, a, b),
            Op::Quotient(a, b) => (ClearOp::Divide, a, b),
            Op::Any(bit) => {
                let bits = self.operand(bit, 1);
                return self.tape.any(bits);
            }
            _ => return self.across_lanes(word),
        };
        let lanes = self.circuit[word].lanes;
        let [a, b] = [a, b].map(|word| self.operand(word, lanes));
        self.tape.clear(op, a, b)
    }

    fn clear_comparison(&mut self, word: Word, operands: [Word; 2]) -> Reg {
        // The machine compares as signed. Moved down by half the ring, unsigned words keep order.
        let is_signed = operands.iter().all(|&operand| self.circuit[operand].range.fits(64, true));
        let [a, b] = operands.map(|operand| {
            let clear = self.operand(operand, self.circuit[word].lanes);
            let clear = self.tape.add_constant(clear, if is_signed { 0 } else { i64::MIN });
            self.tape.convert(clear, Class::Int)
        });
        let bit = if matches!(self.circuit[word].op, Op::Less(..)) {
            self.tape.less(a, b)
        } else {
            self.tape.equal(a, b)
        };
        self.tape.convert(bit, Class::Clear)
    }

    fn clear_slice(&mut self, of: Word, shift: u32, width: u32, signed: bool) -> Reg {
        let mut value = self.operand(of, 1);
        if shift > 0 {
            let shifted = self.tape.shift_right(value, shift);
            value = self.extend(shifted, 64 - shift, self.circuit[of].range.is_signed());
        }
        let low = self.with_constant(ClearOp::And, value, mask(width) as i64);
        self.extend(low, width, signed)
    }

    /// The integer whose `width` bits `low` holds, with zeros above them.
    pub(super) fn extend(&mut self, low: Reg, width: u32, signed: bool) -> Reg {
        if !signed || width == 64 {
            return low;
        }
        let flipped = self.with_constant(ClearOp::Xor, low, 1 << (width - 1));
        self.tape.add_constant(flipped, -1 << (width - 1))
    }

    fn with_constant(&mut self, op: ClearOp, value: Reg, constant: i64) -> Reg {
        let constant = self.tape.constant(Class::Clear, constant, value.lanes());
        self.tape.clear(op, value, constant)
    }
}
