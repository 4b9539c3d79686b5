//! Prints public numbers. The machine prints a real from a whole number and a power of two.

use super::Emitter;
use crate::ir::Notation;
use crate::mpc::tape::{Class, ClearOp, Reg, Tape};

/// The bits in the fields of a `double`.
const FRACTION: u32 = 52;
const EXPONENT: u32 = 11;
const ALL_ONES: i64 = (1 << EXPONENT) - 1;
/// The exponent of the lowest bit of a subnormal `double`.
const LEAST: i64 = -1074;

impl Emitter<'_> {
    pub(super) fn print(&mut self, value: Reg, notation: Notation) {
        let tape = &mut self.tape;
        match notation {
            Notation::Integer => tape.print(value),
            Notation::Fixed(point) => {
                let [no, yes, exponent] =
                    [0, 1, -i64::from(point)].map(|it| tape.constant(Class::Clear, it, 1));
                tape.print_real([no, no, no, yes, value, exponent]);
            }
            Notation::Float => print_double(tape, value),
        }
    }
}

fn print_double(tape: &mut Tape, bits: Reg) {
    let masked = |tape: &mut Tape, value: Reg, mask: i64| {
        let mask = tape.constant(Class::Clear, mask, 1);
        tape.clear(ClearOp::And, value, mask)
    };
    // Whether a number of so many bits is not 0.
    let any = |tape: &mut Tape, value: Reg, bits: u32| {
        let raised = tape.add_constant(value, (1 << bits) - 1);
        tape.shift_right(raised, bits)
    };
    let (negative, high) = (tape.shift_right(bits, 63), tape.shift_right(bits, FRACTION));
    let (field, fraction) = (masked(tape, high, ALL_ONES), masked(tape, bits, (1 << FRACTION) - 1));
    let (is_normal, has_fraction) = (any(tape, field, EXPONENT), any(tape, fraction, FRACTION));
    let next = tape.add_constant(field, 1);
    let (is_special, one) = (tape.shift_right(next, EXPONENT), tape.constant(Class::Clear, 1, 1));
    let is_nan = tape.clear(ClearOp::And, is_special, has_fraction);
    let (is_infinite, is_finite) = (tape.sub(is_special, is_nan), tape.sub(one, is_special));

    let hidden = tape.mul_constant(is_normal, 1 << FRACTION);
    let (significand, exponent) = (tape.add(hidden, fraction), tape.sub(field, is_normal));
    let exponent = tape.add_constant(exponent, LEAST);
    // With an exponent of 0 the machine would print all digits, so it is made odd.
    let is_odd = masked(tape, exponent, 1);
    let lowered = tape.add_constant(is_odd, 1);
    let factor = tape.mul_constant(lowered, 2);
    let (significand, exponent) = (tape.mul(significand, factor), tape.sub(exponent, lowered));
    tape.print_real([negative, is_nan, is_infinite, is_finite, significand, exponent]);
}
