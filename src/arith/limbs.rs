//! Integers of any width, as words of at most 64 bits.

use super::formula::{Draft, Formula, Target};
use super::word::{Word, formula, join, places};
use crate::ir::BinaryOp::{self, AShr, Add, And, LShr, Mul, Or, SDiv, Shl, Sub, UDiv, Xor};
use crate::ir::{CastOp, Condition, Int, Op, Words};

pub(crate) const LIMB: u32 = 64;
/// The bits of a digit in a sum, and in a product. A word then has room for a column and its carry.
const SUM_DIGIT: u32 = 62;
const PRODUCT_DIGIT: u32 = 27;

/// Where each limb of an integer starts, and its width. The lowest comes first.
pub(crate) fn limbs(width: u32) -> impl Iterator<Item = (u32, u32)> {
    digits(width, LIMB)
}

fn digits(width: u32, bits: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..width).step_by(bits as usize).map(move |start| (start, bits.min(width - start)))
}

impl Formula {
    /// The same on limbs, with no table and no division.
    pub(crate) fn on_limbs(&self) -> Formula {
        let widths = Vec::from_iter(self.inputs().iter().flat_map(|&it| limbs(it)).map(|it| it.1));
        Formula::new(&widths, |draft, ids| {
            let mut given = ids.into_iter().map(|id| Word { draft, id });
            let whole = |&width: &u32| Wide(given.by_ref().take(limbs(width).count()).collect());
            let outputs =
                self.apply(&mut Limbs(draft), &Vec::from_iter(self.inputs().iter().map(whole)));
            outputs.iter().flat_map(|it| it.digits(LIMB)).map(|limb| limb.id).collect()
        })
    }

    /// That of an integer operation, whose operands and first result have these widths.
    pub(crate) fn of_integers(op: &Op, inputs: &[u32], result: u32) -> Option<Formula> {
        Some(match *op {
            Op::Binary(op) => formula(inputs, |it| it[0].binary(op, it[1])),
            Op::Compare(condition) => formula(inputs, |it| it[0].compare(condition, it[1])),
            Op::Select => formula(inputs, |it| it[0].pick(it[1], it[2])),
            Op::Cast(CastOp::SExt, _) => formula(inputs, |it| it[0].signed(result)),
            Op::Cast(..) => formula(inputs, |it| it[0].fit(result)),
            Op::Intrinsic(function) => Formula::new(inputs, |mut draft, ids| {
                function.expand(&mut draft, inputs[0], &ids).to_vec()
            }),
            _ => return None,
        })
    }
}

/// The pieces of an integer, the lowest first. None has more than [`LIMB`] bits.
#[derive(Clone)]
struct Wide<'d>(Vec<Word<'d>>);

impl<'d> Wide<'d> {
    fn width(&self) -> u32 {
        self.0.iter().map(|piece| piece.width()).sum()
    }

    /// `count` of its bits, from `start` up.
    fn part(&self, start: u32, count: u32) -> Wide<'d> {
        let mut next = 0;
        let overlap = |&piece: &Word<'d>| {
            let first = next;
            next = first + piece.width();
            let (from, to) = (start.max(first), (start + count).min(next));
            (from < to).then(|| piece.bits(from - first, to - from))
        };
        Wide(self.0.iter().filter_map(overlap).collect())
    }

    fn word(&self) -> Word<'d> {
        join(self.0.iter().rev().copied())
    }

    fn digits(&self, bits: u32) -> Vec<Word<'d>> {
        digits(self.width(), bits).map(|(start, count)| self.part(start, count).word()).collect()
    }

    /// So many copies of `bit`.
    fn repeat(bit: Word<'d>, count: u32) -> Vec<Word<'d>> {
        limbs(count).map(|(_, width)| bit.signed(width)).collect()
    }

    fn resized(&self, width: u32, signed: bool) -> Wide<'d> {
        let top = self.0[self.0.len() - 1].top() & i128::from(signed);
        let fill = Wide::repeat(top, width.saturating_sub(self.width()));
        Wide([&self.0[..], &fill].concat()).part(0, width)
    }

    /// Limb by limb.
    fn zip(&self, other: &Wide<'d>, op: impl Fn(Word<'d>, Word<'d>) -> Word<'d>) -> Wide<'d> {
        Wide(self.digits(LIMB).into_iter().zip(other.digits(LIMB)).map(|(a, b)| op(a, b)).collect())
    }

    /// The integer of `width` bits whose digits are these sums, once each has passed its carry on.
    fn carried(
        columns: impl Iterator<Item = Word<'d>>,
        mut carry: Word<'d>,
        bits: u32,
        width: u32,
    ) -> Wide<'d> {
        let digit = |column: Word<'d>| {
            let sum = column + carry;
            carry = sum >> bits;
            sum.fit(bits)
        };
        Wide(columns.map(digit).collect()).part(0, width)
    }

    fn sum(&self, other: &Wide<'d>, subtracts: bool) -> Wide<'d> {
        let pairs = self.digits(SUM_DIGIT).into_iter().zip(other.digits(SUM_DIGIT));
        let columns = pairs.map(|(a, b)| a.fit(LIMB) + (b ^ -i128::from(subtracts)).fit(LIMB));
        Wide::carried(columns, self.0[0].number(LIMB, subtracts.into()), SUM_DIGIT, self.width())
    }

    fn product(&self, other: &Wide<'d>) -> Wide<'d> {
        let ([a, b], zero) =
            ([self, other].map(|it| it.digits(PRODUCT_DIGIT)), self.0[0].number(LIMB, 0));
        let column = |at: usize| {
            (0..=at).fold(zero, |sum, own| sum + a[own].fit(LIMB) * b[at - own].fit(LIMB))
        };
        Wide::carried((0..a.len()).map(column), zero, PRODUCT_DIGIT, self.width())
    }

    fn shifted(&self, op: BinaryOp, by: u32) -> Wide<'d> {
        let width = self.width();
        match op {
            Shl => Wide([Wide::repeat(self.0[0].truth(false), by), self.0.clone()].concat())
                .part(0, width),
            _ => self.resized(width + by, op == AShr).part(by, width),
        }
    }
}

struct Limbs<'d>(&'d Draft);

impl<'d> Words for Limbs<'d> {
    type Word = Wide<'d>;

    fn constant(&mut self, value: Int) -> Wide<'d> {
        let (draft, all) = (self.0, value.to_big(false));
        let limb = |(start, width)| Word {
            draft,
            id: { draft }.constant(Int::from_big(width, &(&all >> start))),
        };
        Wide(limbs(value.width()).map(limb).collect())
    }

    fn binary(&mut self, op: BinaryOp, a: &Wide<'d>, b: &Wide<'d>) -> Wide<'d> {
        let width = a.width();
        match op {
            _ if width <= LIMB => a.zip(b, |a, b| a.binary(op, b)),
            And | Or | Xor => a.zip(b, |a, b| a.binary(op, b)),
            Add | Sub => a.sum(b, op == Sub),
            Mul => a.product(b),
            Shl | LShr | AShr => (0..places(width)).fold(a.clone(), |a, place| {
                self.select(&b.part(place, 1), &a.shifted(op, 1 << place), &a)
            }),
            _ => division(op, width).apply(self, &[a.clone(), b.clone()]).remove(0),
        }
    }

    fn compare(&mut self, condition: Condition, a: &Wide<'d>, b: &Wide<'d>) -> Wide<'d> {
        let mut pairs = a.digits(LIMB).into_iter().zip(b.digits(LIMB)).rev();
        let (a, b) = pairs.next().expect("there is a limb");
        let (first, unsigned) = ((a.compare(condition, b), a.equals(b)), condition.unsigned());
        let lower = |(holds, is_tied): (Word<'d>, Word<'d>), (a, b): (Word<'d>, Word<'d>)| {
            (is_tied.pick(a.compare(unsigned, b), holds), is_tied & a.equals(b))
        };
        Wide(vec![pairs.fold(first, lower).0])
    }

    fn select(&mut self, test: &Wide<'d>, yes: &Wide<'d>, no: &Wide<'d>) -> Wide<'d> {
        match self.0.value(test.word().id) {
            Some(known) => (if known.is_zero() { no } else { yes }).clone(),
            None => yes.zip(no, |yes, no| test.word().pick(yes, no)),
        }
    }

    fn resize(&mut self, a: &Wide<'d>, width: u32, signed: bool) -> Wide<'d> {
        match a.width().max(width) <= LIMB {
            true => Wide(vec![if signed { a.word().signed(width) } else { a.word().fit(width) }]),
            false => a.resized(width, signed),
        }
    }
}

impl<'d> Target for Limbs<'d> {
    fn join(&mut self, (high, _): (&Wide<'d>, u32), (low, _): (&Wide<'d>, u32)) -> Wide<'d> {
        Wide([&low.0[..], &high.0].concat())
    }
}

fn division(op: BinaryOp, width: u32) -> Formula {
    formula(&[width; 2], |operands| {
        let signs = [0, 1].map(|at| operands[at].top() & i128::from(op.is_signed()));
        let [a, b] = [0, 1].map(|at| operands[at].negated_if(signs[at]));
        let [quotient, rest] = a.divide(b, width);
        match op {
            UDiv | SDiv => quotient.negated_if(signs[0] ^ signs[1]),
            _ => rest.negated_if(signs[0]),
        }
    })
}
