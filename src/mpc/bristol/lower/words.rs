//! The operations that give a value, as gates.

use std::rc::Rc;

use super::{Lanes, Lowering};
use crate::bits::{Bit, Number};
use crate::mpc::Error;
use crate::mpc::circuit::{Logic, Op, Word};

impl Lowering<'_> {
    /// The lanes of the running word.
    pub(super) fn compute(&mut self, word: Word) -> Result<Lanes, Error> {
        let (lanes, mut done) = (self.lanes(word), Lanes::new());
        self.check_size(lanes)?;
        match self.circuit[word].op {
            Op::Concat(ref parts) => {
                for &part in parts {
                    for lane in 0..self.lanes(part) {
                        done.push(self.fitted(&self.number(part, lane)));
                    }
                }
            }
            Op::Invert(index) => {
                done.resize(lanes + 1, Rc::default());
                for lane in 0..self.lanes(index) {
                    done[self.known(index, lane)?] = Rc::new(Number::constant(lane as i128 + 1));
                }
                done.truncate(lanes);
            }
            _ => {
                for lane in 0..lanes {
                    done.push(self.lane(word, lane, done.last())?);
                    self.check_size(0)?;
                }
            }
        }
        Ok(done)
    }

    fn lane(
        &mut self,
        word: Word,
        lane: usize,
        before: Option<&Rc<Number>>,
    ) -> Result<Rc<Number>, Error> {
        let (circuit, of) = (self.circuit, |word: Word| self.number(word, lane));
        let number = match circuit[word].op {
            Op::Sum { .. } | Op::Mul(..) => return self.sum([(word, lane)].into_iter()),
            Op::Total(all) => {
                let run = self.lanes(all) / self.lanes(word);
                return self.sum((0..run).map(|at| (all, lane * run + at)));
            }
            Op::Prefix(all) => {
                return Ok(self.plus([&of(all), &before.cloned().unwrap_or_default()]));
            }
            Op::Matmul { a, b, batch, inner } => {
                return self.matrix_entry([a, b], batch as usize, inner as usize, lane);
            }
            Op::Slice { of: all, shift, width, signed } => slice(&of(all), shift, width, signed),
            Op::Reveal { of: all, width, signed } => slice(&of(all), 0, width, signed),
            Op::Truncate(all, by) => {
                let all = of(all);
                let half = Number::unsigned(vec![all.bit(by as usize - 1)]);
                return Ok(self.plus([&slice(&all, by, 64, true), &half]));
            }
            Op::Logic(logic, a, b) => return Ok(self.logic(logic, &of(a), &of(b))),
            Op::Less(a, b) => {
                let [a, b] = [a, b].map(of);
                Number::unsigned(vec![self.gates.frugal_less(&a, &b)])
            }
            Op::Equal(a, b) => {
                let [a, b] = [a, b].map(of);
                Number::unsigned(vec![self.gates.equal(&a, &b)])
            }
            ref op @ (Op::Quotient(a, b) | Op::Remainder(a, b)) => {
                let [a, b] = [a, b].map(of);
                let [quotient, remainder] = self.gates.frugal_divide(&a.bits, &b.bits);
                Number::unsigned(if let Op::Quotient(..) = op { quotient } else { remainder })
            }
            Op::Select(bit, yes, no) => {
                let [bit, yes, no] = [bit, yes, no].map(of);
                return Ok(self.made(|gates, at| gates.select(bit.bit(0), yes.bit(at), no.bit(at))));
            }
            Op::Pick(ref pairs) => return Ok(self.pick(pairs, lane)),
            Op::InRing(same) => Number::clone(&of(same)),
            Op::Lane => Number::constant(lane as i128),
            Op::View(all, ref view) => {
                return Ok(self.number(all, view.position(lane as u32) as usize));
            }
            Op::Gather(all, index) => return Ok(self.number(all, self.known(index, lane)?)),
            Op::Any(bits) => {
                let clear = self.values[bits.index()].iter().map(|number| !number.bit(0));
                Number::unsigned(vec![!self.gates.all(clear)])
            }
            Op::Load { array, index } => {
                let cell = self.cells.get(&(array.index(), self.cell(index, lane)?));
                cell.map(|number| Number::clone(number)).unwrap_or_default()
            }
            ref op @ (Op::Const
            | Op::Concat(_)
            | Op::Invert(_)
            | Op::Input(..)
            | Op::Print(..)
            | Op::PrintTo { .. }
            | Op::Store { .. }
            | Op::If(..)
            | Op::EndIf
            | Op::Loop(_)
            | Op::Repeat(_)
            | Op::Sort { .. }
            | Op::Echo(_)
            | Op::Shuffle(_)
            | Op::Order(_)
            | Op::Random
            | Op::PublicInput
            | Op::Recall(_)
            | Op::Keep(_)
            | Op::Digits(_)
            | Op::Text(_)
            | Op::Stop(..)) => unreachable!("{op:?} is not worked out lane by lane"),
        };
        Ok(self.fitted(&number))
    }

    fn logic(&mut self, logic: Logic, a: &Number, b: &Number) -> Rc<Number> {
        self.made(|gates, at| match logic {
            Logic::And => gates.and(a.bit(at), b.bit(at)),
            Logic::Or => gates.or(a.bit(at), b.bit(at)),
            Logic::Xor => gates.xor(a.bit(at), b.bit(at)),
        })
    }

    fn pick(&mut self, pairs: &[(Word, Word)], lane: usize) -> Rc<Number> {
        let pair =
            |&(bit, word): &(Word, Word)| (self.number(bit, lane).bit(0), self.number(word, lane));
        let pairs = Vec::from_iter(pairs.iter().map(pair));
        self.made(|gates, at| {
            pairs.iter().fold(Bit::FALSE, |picked, (bit, number)| {
                let share = gates.and(*bit, number.bit(at));
                gates.xor(picked, share)
            })
        })
    }

    fn matrix_entry(
        &mut self,
        [a, b]: [Word; 2],
        batch: usize,
        inner: usize,
        lane: usize,
    ) -> Result<Rc<Number>, Error> {
        let [rows, columns] = [a, b].map(|word| self.lanes(word) / batch / inner);
        let (row, column) = (lane / columns, lane % columns);
        let first = row / rows * inner;
        self.dot_product(
            (0..inner).map(|at| [(a, row * inner + at), (b, (first + at) * columns + column)]),
        )
    }
}

fn slice(of: &Number, shift: u32, width: u32, signed: bool) -> Number {
    Number { bits: (shift..shift + width).map(|at| of.bit(at as usize)).collect(), signed }
}
