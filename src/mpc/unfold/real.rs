//! Floats and fixed point, on words.

use super::value::Val;
use super::{Flow, Unfolder};
use crate::arith::Operation;
use crate::mpc::circuit::Range;

impl Unfolder<'_> {
    /// A float is the integer with its bits.
    pub(super) fn real(&mut self, operation: Operation, operands: &[Val]) -> Flow<Val> {
        if let Some(known) =
            operands.iter().map(|it| it.known().cloned()).collect::<Option<Vec<_>>>()
        {
            return Ok(Val::Known(operation.compute(&known)));
        }
        let formula = operation.on_limbs();
        if formula.inputs().len() != operands.len() {
            return Err(self.too_wide());
        }
        let operands =
            Vec::from_iter(operands.iter().cloned().zip(formula.inputs().iter().copied()));
        match &self.expand(|words| formula.apply(words, &operands))?[..] {
            [(result, _)] => Ok(result.clone()),
            _ => Err(self.too_wide()),
        }
    }

    pub(super) fn rescale(&mut self, value: &Val, by: u32, bits: u32) -> Flow<Val> {
        let (word, range) = (self.exact(value, 64, true)?, Range::of_type(bits, true));
        // Without the least number, a sum may subtract it and still be seen not to wrap.
        let word =
            self.circuit.truncated(word, by, Range { lo: range.lo + i128::from(by > 0), ..range });
        Ok(self.of_word(word, 64))
    }
}
