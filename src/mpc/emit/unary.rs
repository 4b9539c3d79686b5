//! Operations on words that count in unary.

use super::Emitter;
use crate::bits::{Bit, Gates, Number};
use crate::mpc::circuit::{Extremum, Op, Word};

/// A number as a thermometer: step `k` is set if it is more than `least + k`.
#[derive(Clone)]
pub(super) struct Unary {
    least: i128,
    pub steps: Vec<Bit>,
}

impl Unary {
    fn values(&self) -> impl Iterator<Item = i128> + use<> {
        self.least..=self.least + self.steps.len() as i128
    }

    fn exceeds(&self, value: i128) -> Bit {
        match usize::try_from(value - self.least) {
            Ok(step) => self.steps.get(step).copied().unwrap_or(Bit::FALSE),
            Err(_) => Bit::from(value < self.least),
        }
    }

    /// Any property of the number is free: it flips at some steps. `table` has it for each value.
    fn satisfies(&self, gates: &mut Gates, table: impl IntoIterator<Item = bool>) -> Bit {
        let (mut bit, mut last) = (Bit::FALSE, false);
        for (holds, &step) in table.into_iter().zip([Bit::TRUE].iter().chain(&self.steps)) {
            if std::mem::replace(&mut last, holds) != holds {
                bit = gates.xor(bit, step);
            }
        }
        bit
    }

    pub(super) fn binary(&self, gates: &mut Gates, width: u32) -> Vec<Bit> {
        let bit = |place| self.satisfies(gates, self.values().map(|value| value >> place & 1 == 1));
        (0..width).map(bit).collect()
    }
}

impl Emitter<'_> {
    pub(super) fn in_unary(&mut self, word: Word) -> Unary {
        let node = &self.circuit[word];
        let levels = node.range.lo..node.range.hi;
        let steps = match node.op {
            Op::Select(bit, yes, no) => {
                let [yes, no] = [yes, no].map(|arm| self.unary(arm));
                let (extremum, bit) = (self.circuit.extremum_of(&node.op), self.number(bit).bit(0));
                let step = |level| match (extremum, yes.exceeds(level), no.exceeds(level)) {
                    (Some(Extremum::Min), a, b) => self.gates.and(a, b),
                    (Some(Extremum::Max), a, b) => self.gates.or(a, b),
                    (None, a, b) => self.gates.select(bit, a, b),
                };
                levels.map(step).collect()
            }
            Op::Pick(ref pairs) => {
                // The words that are left out are 0, so each share is the change from that.
                let mut steps: Vec<Bit> = levels.clone().map(|level| (0 > level).into()).collect();
                for &(chosen, word) in pairs {
                    let (chosen, word) = (self.number(chosen).bit(0), self.unary(word));
                    for (step, level) in steps.iter_mut().zip(levels.clone()) {
                        let share =
                            self.gates.and(chosen, word.exceeds(level).negated_if(0 > level));
                        *step = self.gates.xor(*step, share);
                    }
                }
                steps
            }
            _ => self.function(word),
        };
        Unary { least: node.range.lo, steps }
    }

    /// Each step of the shorter operand switches in the change that it makes, which is a property
    /// of the other operand alone.
    fn function(&mut self, word: Word) -> Vec<Bit> {
        let node = &self.circuit[word];
        let operands = self.circuit.two_operands(&node.op).expect("the plan has checked them");
        let mut operands = operands.map(|operand| (operand, self.unary(operand)));
        operands.sort_by_key(|operand| operand.1.steps.len());
        let [(a, short), (b, long)] = operands;
        let mut steps = vec![Bit::FALSE; (node.range.hi - node.range.lo) as usize];
        let mut before = vec![node.range.lo; long.steps.len() + 1];
        for x in short.values() {
            let row: Vec<i128> =
                long.values().map(|y| self.circuit.evaluate(word, [(a, x), (b, y)])).collect();
            for (step, level) in steps.iter_mut().zip(node.range.lo..) {
                let flips =
                    row.iter().zip(&before).map(|(&new, &old)| (new > level) != (old > level));
                let change = long.satisfies(&mut self.gates, flips);
                let change = self.gates.and(short.exceeds(x - 1), change);
                *step = self.gates.xor(*step, change);
            }
            before = row;
        }
        steps
    }

    fn unary(&mut self, word: Word) -> Unary {
        if let Some(known) = self.unaries.get(&word) {
            return known.clone();
        }
        let (range, number) = (self.circuit[word].range, self.number(word));
        let steps = match range.hi - range.lo {
            1 => vec![number.bit(0).negated_if(range.lo & 1 == 1)],
            _ => (range.lo..range.hi)
                .map(|level| self.gates.less(&Number::constant(level), &number))
                .collect(),
        };
        Unary { least: range.lo, steps }
    }
}
