//! Constants, and arithmetic in `s`, `c` and `ci`. All of it wraps at 2^64.

use super::{Tape, expect, secret_first};
use crate::mpc::tape::op::{ClearOp, Op, Pattern};
use crate::mpc::tape::register::Class::{self, Clear, ClearBits, Int, Secret, SecretBits};
use crate::mpc::tape::register::{Reg, WORD};

/// The machine loads bit constants word by word. Wider ones come from a vector of `c`.
const WIDEST_BIT_CONSTANT: u32 = 16 * WORD;

impl Tape {
    /// `value` in every lane. In `sb` it is 0 or 1. There are no constants in `cb`.
    pub(crate) fn constant(&mut self, class: Class, value: i64, lanes: u32) -> Reg {
        assert!(class != ClearBits && (class != SecretBits || matches!(value, 0 | 1)));
        match class {
            Int if i32::try_from(value).is_err() => {
                let clear = self.constant(Clear, value, lanes);
                self.convert(clear, Int)
            }
            SecretBits if lanes > WIDEST_BIT_CONSTANT => {
                let clear = self.constant(Clear, value, lanes);
                let bits = self.clear_to_bits(clear, 1);
                self.convert(bits[0], SecretBits)
            }
            _ => self.make(Op::Constant(value), class, lanes, &[]),
        }
    }

    /// A `ci` vector of `pattern` (`incint`).
    pub(crate) fn pattern(&mut self, pattern: Pattern, lanes: u32) -> Reg {
        assert!(pattern.repeat > 0 && pattern.wrap > 0);
        let Pattern { base, step, repeat, wrap } = pattern;
        let (repeat, wrap) = (repeat.min(lanes), wrap.min(lanes.div_ceil(repeat)));
        // The machine works patterns out in 32 bits.
        if step.checked_mul(wrap as i32 - 1).and_then(|reach| reach.checked_add(base)).is_none() {
            let positions = self.pattern(Pattern { base: 0, step: 1, repeat, wrap }, lanes);
            let offsets = self.mul_constant(positions, step.into());
            return self.add_constant(offsets, base.into());
        }
        let (number, _) = self.tables.patterns.insert_full(Pattern { base, step, repeat, wrap });
        self.make(Op::Pattern(number as u32), Int, lanes, &[])
    }

    /// The sum of any mix of `s` and `c`, or of two `ci`.
    pub(crate) fn add(&mut self, a: Reg, b: Reg) -> Reg {
        let (a, b) = secret_first(a, b);
        self.make(Op::Add, mixed(a, b), a.lanes(), &[a, b])
    }

    /// The difference of any mix of `s` and `c`, or of two `ci`.
    pub(crate) fn sub(&mut self, a: Reg, b: Reg) -> Reg {
        self.make(Op::Sub, mixed(a, b), a.lanes(), &[a, b])
    }

    /// The product of any mix of `s` and `c`, or of two `ci`. That of two `s` takes a round.
    pub(crate) fn mul(&mut self, a: Reg, b: Reg) -> Reg {
        let (a, b) = secret_first(a, b);
        let op = if b.class() == Secret { Op::Dot } else { Op::Mul };
        self.make(op, mixed(a, b), a.lanes(), &[a, b])
    }

    /// `a + value`, in `s`, `c` or `ci`.
    pub(crate) fn add_constant(&mut self, a: Reg, value: i64) -> Reg {
        match (a.class(), i32::try_from(value)) {
            (_, Ok(0)) => a,
            (Secret | Clear, Ok(value)) => {
                self.make(Op::AddImmediate(value), a.class(), a.lanes(), &[a])
            }
            _ => {
                let constant = self.clear_constant_for(a, value);
                self.add(a, constant)
            }
        }
    }

    /// `a * value`, in `s`, `c` or `ci`. This is also the shift left by a constant.
    pub(crate) fn mul_constant(&mut self, a: Reg, value: i64) -> Reg {
        let shift = if i32::try_from(value).is_ok() { 0 } else { value.trailing_zeros() as u8 };
        match (a.class(), i32::try_from(value >> shift)) {
            _ if value == 1 => a,
            (Secret | Clear, Ok(factor)) => {
                self.make(Op::Scale { factor, shift }, a.class(), a.lanes(), &[a])
            }
            _ => {
                let constant = self.clear_constant_for(a, value);
                self.mul(a, constant)
            }
        }
    }

    fn clear_constant_for(&mut self, a: Reg, value: i64) -> Reg {
        self.constant(if a.class() == Int { Int } else { Clear }, value, a.lanes())
    }

    /// `op` on two `c`.
    pub(crate) fn clear(&mut self, op: ClearOp, a: Reg, b: Reg) -> Reg {
        self.map(Op::Clear(op), Clear, [a, b], [Clear; 2])
    }

    /// A single `c` that is 0 just if all lanes of a `c` are.
    pub(crate) fn any(&mut self, mut a: Reg) -> Reg {
        while a.lanes() > 1 {
            let half = a.lanes().div_ceil(2);
            a = self.clear(ClearOp::Or, a.part(0, half), a.part(a.lanes() - half, half));
        }
        a
    }

    /// A `c` shifted right by less than 64 bits, with zeros shifted in.
    pub(crate) fn shift_right(&mut self, a: Reg, amount: u32) -> Reg {
        assert!(amount < WORD);
        self.map(Op::ShiftRightImmediate(amount as u8), Clear, [a], [Clear])
    }

    /// 1 where the signed `ci` `a` is less than `b`, and 0 elsewhere.
    pub(crate) fn less(&mut self, a: Reg, b: Reg) -> Reg {
        self.map(Op::Less, Int, [a, b], [Int; 2])
    }

    /// 1 where two `ci` are equal, and 0 elsewhere.
    pub(crate) fn equal(&mut self, a: Reg, b: Reg) -> Reg {
        self.map(Op::Equal, Int, [a, b], [Int; 2])
    }

    /// The same lanes in another class: `ci` to `c`, `c` to `ci`, `c` to `s`, `cb` to `sb`, or `cb`
    /// to a `ci` of 0 or 1 for each bit.
    pub(crate) fn convert(&mut self, a: Reg, to: Class) -> Reg {
        match (a.class(), to) {
            (Int, Clear) | (Clear, Int) => self.make(Op::Convert, to, a.lanes(), &[a]),
            (Clear, Secret) => {
                let zero = self.constant(Secret, 0, a.lanes());
                self.add(zero, a)
            }
            (ClearBits, SecretBits) => {
                let a = self.trim(a);
                self.make(Op::Convert, to, a.lanes(), &[a])
            }
            (ClearBits, Int) => self.make(Op::BitsToInts, to, a.lanes(), &[a]),
            _ => panic!("{a:?} does not convert to {to:?}"),
        }
    }

    /// The lanes `first`, `first + stride` and so on of an `s` vector, `lanes` of them.
    pub(crate) fn pick(&mut self, a: Reg, first: u32, stride: i32, lanes: u32) -> Reg {
        expect(a, Secret, a.lanes());
        let reach = stride.unsigned_abs() * (lanes - 1);
        let span = a.part(if stride < 0 { first - reach } else { first }, reach + 1);
        if stride == 1 || lanes == 1 {
            return span;
        }
        self.make(Op::Pick(stride), Secret, lanes, &[span])
    }

    /// `s` vectors, one after the other.
    pub(crate) fn concat(&mut self, parts: &[Reg]) -> Reg {
        let mut runs: Vec<Reg> = Vec::new();
        for &part in parts {
            expect(part, Secret, part.lanes());
            match runs.last_mut() {
                Some(run)
                    if run.vector() == part.vector() && run.span().end == part.span().start =>
                {
                    let lanes = run.lanes() + part.lanes();
                    *run = self.tables.whole(part).part(run.span().start, lanes);
                }
                _ => runs.push(part),
            }
        }
        match runs[..] {
            [run] => run,
            _ => self.make(Op::Concat, Secret, runs.iter().map(|run| run.lanes()).sum(), &runs),
        }
    }

    /// For each lane of an `s` vector, its sum with all lanes before it.
    pub(crate) fn prefix_sums(&mut self, a: Reg) -> Reg {
        self.map(Op::PrefixSums, Secret, [a], [Secret])
    }

    /// Lane by lane, the sum of the products of pairs of `s`, for the traffic of one product.
    pub(crate) fn dot(&mut self, pairs: &[[Reg; 2]]) -> Reg {
        let (factors, lanes) = (pairs.as_flattened(), pairs[0][0].lanes());
        factors.iter().for_each(|&factor| expect(factor, Secret, lanes));
        self.make(Op::Dot, Secret, lanes, factors)
    }

    /// The product of row-major `s` matrices. With one row and one column it is the dot product of
    /// two vectors.
    pub(crate) fn matmul(&mut self, a: Reg, b: Reg, rows: u32, inner: u32, columns: u32) -> Reg {
        expect(a, Secret, rows * inner);
        expect(b, Secret, inner * columns);
        self.make(Op::MatMul { inner }, Secret, rows * columns, &[a, b])
    }
}

/// The class of the result of arithmetic on `a` and `b`.
#[track_caller]
fn mixed(a: Reg, b: Reg) -> Class {
    let classes = (a.class(), b.class());
    let fit = matches!(classes, (Secret | Clear, Secret | Clear) | (Int, Int));
    assert!(fit && a.lanes() == b.lanes(), "no arithmetic combines {a:?} and {b:?}");
    a.class().min(b.class())
}
