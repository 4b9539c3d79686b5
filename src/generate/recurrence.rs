//! Variables that a loop carries as real programs do: sums, extrema, hashes, clamps and automata.

use strum::VariantArray;

use super::floats::as_integer;
use super::pool::{resize, with};
use super::{Generator, Result};
use crate::ir::BinaryOp::*;
use crate::ir::Condition::{self, *};
use crate::ir::{Builder, Flags, Intrinsic, Op, Type, Value};

#[derive(Clone, Copy, PartialEq, VariantArray)]
enum Kind {
    /// `s += x`, or another operator.
    Fold,
    /// `if (x < s) s = x`.
    Extremum,
    /// `if (x < best) { best = x; at = i; }`.
    Best,
    /// The best and the second best.
    Podium,
    /// `h = h * 31 + x`.
    Hash,
    /// `h = (h * 131 + x) % m`.
    Modular,
    /// `a, b = b, a + b + x`.
    Fibonacci,
    /// `run = c ? run + 1 : 0`, and the longest run.
    Run,
    /// `if (c) last = x`.
    Last,
    /// `s += x - previous; previous = x`.
    Delay,
    /// `s += x`, kept within bounds.
    Clamp,
    /// `state = next[state][c]`.
    Automaton,
    /// `k += 3`.
    Induction,
    /// `s = s >= x ? s - x : s ^ 5`, which has to wait for itself.
    Sequential,
    /// `s += x` on floats, or a product or an extremum of them.
    Float,
}

/// One recurrence, of one variable or two.
#[derive(Clone, Copy)]
pub(super) struct Recurrence {
    kind: Kind,
    /// That of its operand, and of its variables unless they are floats.
    ty: Type,
    /// That of a fold.
    operator: Operator,
}

/// An operator, and a start from which it does not soon forget its operands.
type Operator = (&'static Op, i128);

const OPERATORS: [Operator; 11] = [
    (&Op::Binary(Add), 0),
    (&Op::Binary(Add), 0),
    (&Op::Binary(Sub), 0),
    (&Op::Binary(Xor), 0),
    (&Op::Binary(Mul), 1),
    (&Op::Binary(And), -1),
    (&Op::Binary(Or), 0),
    (&Op::Intrinsic(Intrinsic::UMin), -1),
    (&Op::Intrinsic(Intrinsic::UMax), 0),
    (&Op::Intrinsic(Intrinsic::SMin), 100),
    (&Op::Intrinsic(Intrinsic::SMax), -100),
];

impl Recurrence {
    fn variables(self) -> usize {
        use Kind::*;
        1 + usize::from(matches!(self.kind, Best | Podium | Fibonacci | Run | Delay))
    }
}

impl Generator<'_> {
    /// `count` recurrences, and the first values of their variables.
    pub(super) fn recurrences(
        &mut self,
        b: &mut Builder,
        count: u64,
    ) -> Result<(Vec<Recurrence>, Vec<Value>)> {
        let (mut all, mut initial) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let kind = self.kind_of_recurrence();
            let is_small = matches!(kind, Kind::Modular | Kind::Clamp | Kind::Automaton);
            let ty = if is_small { Type::I32 } else { self.int_type() };
            let recurrence = Recurrence { kind, ty, operator: self.choose(&OPERATORS) };
            for _ in 0..recurrence.variables() {
                initial.push(match kind {
                    Kind::Fold if !self.one_in(4) => b.int(ty, recurrence.operator.1)?,
                    Kind::Float => {
                        let (start, float) = (self.integer(b, ty)?, self.float_type(b)?);
                        self.float_from(b, start, float)?
                    }
                    _ if is_small || self.one_in(2) => b.int(ty, self.below(4).into())?,
                    _ => self.integer(b, ty)?,
                });
            }
            all.push(recurrence);
        }
        Ok((all, initial))
    }

    /// Folds are the most common kind, and then floats if there may be any.
    fn kind_of_recurrence(&mut self) -> Kind {
        const FURTHER_FOLDS: u64 = 8;
        if self.has_floats() && self.one_in(4) {
            return Kind::Float;
        }
        let kinds = Kind::VARIANTS.strip_suffix(&[Kind::Float]).expect("it is the last");
        *kinds.get(self.roll(kinds.len() as u64 + FURTHER_FOLDS) as usize).unwrap_or(&Kind::Fold)
    }

    /// Brings variables into scope for other statements.
    pub(super) fn share(&mut self, b: &mut Builder, variables: &[Value]) -> Result<()> {
        for &variable in variables {
            self.pool.integers.push(as_integer(b, variable)?);
        }
        Ok(())
    }

    /// The next values of their variables. Each recurrence takes in what `operand` gives.
    pub(super) fn advance(
        &mut self,
        b: &mut Builder,
        recurrences: &[Recurrence],
        mut variables: &[Value],
        mut operand: impl FnMut(&mut Self, &mut Builder, Type) -> Result,
    ) -> Result<Vec<Value>> {
        let mut next = Vec::new();
        for &recurrence in recurrences {
            let own = variables.split_off(..recurrence.variables()).expect("each has its own");
            let x = operand(self, b, recurrence.ty)?;
            let mut stepped = match *own {
                [s, t] => self.step_pair(b, recurrence, [s, t], x)?,
                _ => vec![self.step(b, recurrence, own[0], x)?],
            };
            if self.one_in(3) {
                let counts = self.about(b, x)?;
                stepped = self.pick(b, counts, &stepped, own)?;
            }
            next.extend(stepped);
        }
        Ok(next)
    }

    fn step(&mut self, b: &mut Builder, it: Recurrence, s: Value, x: Value) -> Result {
        let (condition, changed) = match it.kind {
            Kind::Last => (self.about(b, x)?, x),
            Kind::Extremum => (b.compare(self.order(), x, s)?, x),
            Kind::Hash => {
                let (op, by) = self.choose(&[(Mul, 31), (Mul, 3), (Mul, -1), (Add, 7)]);
                let scaled = with(b, Op::Binary(op), s, by)?;
                return b.binary(self.choose(&[Add, Add, Sub, Xor]), scaled, x);
            }
            Kind::Modular => {
                let (scaled, byte) =
                    (with(b, Op::Binary(Mul), s, 131)?, with(b, Op::Binary(And), x, 255)?);
                let sum = b.binary(Add, scaled, byte)?;
                return with(b, Op::Binary(URem), sum, self.choose(&[7, 251, 65_521]));
            }
            Kind::Float => return self.step_float(b, s, x),
            Kind::Clamp => return self.clamp(b, s, x),
            Kind::Automaton => return self.transition(b, s, x),
            Kind::Induction => return with(b, Op::Binary(Add), s, self.choose(&[1, 3, -2, 100])),
            Kind::Sequential => {
                let (fits, less) = (b.compare(Uge, s, x)?, b.binary(Sub, s, x)?);
                let other = with(b, Op::Binary(Xor), s, 5)?;
                return Ok(self.pick(b, fits, &[less], &[other])?[0]);
            }
            _ => {
                // Without some bits set, these would soon be 0 whatever came before.
                let kept = match it.operator.0 {
                    Op::Binary(Mul) => with(b, Op::Binary(Or), x, 1)?,
                    Op::Binary(And) => with(b, Op::Binary(Or), x, 0x55)?,
                    _ => x,
                };
                return b.value(it.operator.0.clone(), &[s, kept]);
            }
        };
        Ok(self.pick(b, condition, &[changed], &[s])?[0])
    }

    fn step_pair(
        &mut self,
        b: &mut Builder,
        it: Recurrence,
        [s, t]: [Value; 2],
        x: Value,
    ) -> Result<Vec<Value>> {
        let order = self.order();
        match it.kind {
            Kind::Best => {
                let index = self.pool.axes.last().map_or(x, |axis| axis.value);
                let (wins, index) = (b.compare(order, x, s)?, resize(b, index, it.ty, true)?);
                self.pick(b, wins, &[x, index], &[s, t])
            }
            Kind::Podium => {
                let (wins, places) = (b.compare(order, x, s)?, b.compare(order, x, t)?);
                let second = self.pick(b, places, &[x], &[t])?[0];
                self.pick(b, wins, &[x, s], &[s, second])
            }
            Kind::Run => {
                let (goes_on, zero) = (self.about(b, x)?, b.int(it.ty, 0)?);
                let longer = with(b, Op::Binary(Add), s, 1)?;
                let run = self.pick(b, goes_on, &[longer], &[zero])?[0];
                Ok(vec![run, b.value(Op::Intrinsic(Intrinsic::UMax), &[t, run])?])
            }
            Kind::Delay => {
                let change = b.binary(self.choose(&[Sub, Xor, Mul]), x, t)?;
                Ok(vec![b.binary(Add, s, change)?, x])
            }
            _ => {
                let sum = b.binary(Add, s, t)?;
                Ok(vec![t, b.binary(Add, sum, x)?])
            }
        }
    }

    fn clamp(&mut self, b: &mut Builder, s: Value, x: Value) -> Result {
        let byte = resize(b, x, Type::I8, true)?;
        let byte = resize(b, byte, Type::I32, true)?;
        let mut sum = b.op(Op::Binary(Add), Flags::NSW, &[s, byte])?[0];
        let bounds = self.choose::<&[_]>(&[&[(Slt, 0)], &[(Sgt, 90)], &[(Sle, -50), (Sgt, 60)]]);
        for &(passes, bound) in bounds {
            let bound = b.int(Type::I32, bound)?;
            let is_past = b.compare(passes, sum, bound)?;
            sum = self.pick(b, is_past, &[bound], &[sum])?[0];
        }
        Ok(sum)
    }

    /// The next of four states, from a table of two bits for each.
    fn transition(&mut self, b: &mut Builder, state: Value, x: Value) -> Result {
        let (condition, at) = (self.about(b, x)?, with(b, Op::Binary(Shl), state, 1)?);
        let mut next = || {
            let table = b.int(Type::I32, self.below(256).into())?;
            b.binary(LShr, table, at).and_then(|row| with(b, Op::Binary(And), row, 3))
        };
        let (yes, no) = (next()?, next()?);
        Ok(self.pick(b, condition, &[yes], &[no])?[0])
    }

    fn order(&mut self) -> Condition {
        self.choose(&[Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge])
    }

    /// A condition that holds of some values of `x`, or of the counter, and not of others.
    pub(super) fn about(&mut self, b: &mut Builder, x: Value) -> Result {
        match (self.below(5), self.pool.axes.last().copied()) {
            (0, Some(axis)) => {
                let middle = axis.low + self.below((axis.high - axis.low + 1) as u64) as i64;
                with(b, Op::Compare(self.choose(&[Slt, Sgt, Eq, Ne])), axis.value, middle)
            }
            (1, Some(axis)) => resize(b, axis.value, Type::I1, false),
            (2, _) => with(b, Op::Compare(self.choose(&[Slt, Sgt])), x, self.below(3)),
            _ => {
                let bits = with(b, Op::Binary(And), x, self.choose(&[1, 1, 3]))?;
                with(b, Op::Compare(self.choose(&[Eq, Ne])), bits, 0)
            }
        }
    }

    /// `yes` if `condition` holds and otherwise `no`, by a branch or by selects.
    pub(super) fn pick(
        &mut self,
        b: &mut Builder,
        condition: Value,
        yes: &[Value],
        no: &[Value],
    ) -> Result<Vec<Value>> {
        match self.one_in(2) {
            true => b.gamma(condition, |_, arm| Ok([no, yes][arm].to_vec())),
            false => yes.iter().zip(no).map(|(&yes, &no)| b.select(condition, yes, no)).collect(),
        }
    }
}
