//! The steps of a recurrence, in a form that is closed under composition.

use crate::mpc::circuit::{Circuit, Extremum, Logic, Word};

/// How a step combines the running value `x` with its own `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    /// `x`. Such a step only ever resets, and fits among those of any family.
    Keep,
    /// `factor × x + value`.
    Affine,
    Logic(Logic),
    /// The better of `x + factor` and `value`. On a tie `x` stays, if `strict`.
    Extremum {
        extremum: Extremum,
        strict: bool,
    },
    /// The better of `x + factor` and `value`, but no better than `cap`.
    Clamp(Extremum),
}

/// The function of `x` that gives `value` if `reset` is set, and otherwise what its family says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub family: Family,
    pub reset: Word,
    pub factor: Word,
    pub value: Word,
    pub cap: Word,
}

impl Step {
    pub(super) fn new(family: Family, factor: Word, value: Word) -> Step {
        Step { family, reset: Word::ZERO, factor, value, cap: Word::ZERO }
    }

    pub(super) fn reset(reset: Word, value: Word) -> Step {
        Step { reset, ..Step::new(Family::Keep, Word::ZERO, value) }
    }

    /// When all that the step needs is ready.
    pub(super) fn time(&self, circuit: &Circuit) -> u32 {
        [self.reset, self.factor, self.value, self.cap]
            .map(|word| circuit[word].time)
            .into_iter()
            .fold(0, u32::max)
    }

    /// The step's result on `x`. For an extremum, also the bit that says that `value` won.
    fn apply(&self, circuit: &mut Circuit, x: Word) -> (Word, Option<Word>) {
        let mut wins = None;
        let combined = match self.family {
            _ if self.reset == Word::ONE => self.value,
            Family::Keep => x,
            Family::Affine => {
                let scaled = circuit.mul(self.factor, x, None);
                circuit.plus(scaled, self.value)
            }
            Family::Logic(logic) => circuit.logic(logic, x, self.value),
            Family::Extremum { extremum, strict } => {
                let x = circuit.plus(x, self.factor);
                let beats = if strict {
                    circuit.beats(extremum, self.value, x)
                } else {
                    circuit.beats(extremum, x, self.value)
                };
                let bit = if strict { beats } else { circuit.not(beats) };
                wins = Some(bit);
                circuit.select(bit, self.value, x)
            }
            Family::Clamp(extremum) => {
                let raised = self.raise(circuit, extremum, x);
                circuit.extremum(extremum.opposite(), raised, self.cap)
            }
        };
        (circuit.select(self.reset, self.value, combined), wins)
    }

    /// A clamp's result on `x`, before its cap.
    fn raise(&self, circuit: &mut Circuit, extremum: Extremum, x: Word) -> Word {
        let x = circuit.plus(x, self.factor);
        circuit.extremum(extremum, x, self.value)
    }

    /// This step and then `next` as one. For two extrema, also the bit that says that `next` won.
    pub(super) fn then(&self, circuit: &mut Circuit, next: &Step) -> (Step, Option<Word>) {
        if let Family::Clamp(extremum) = self.family {
            let (factor, cap) =
                (circuit.plus(self.factor, next.factor), next.apply(circuit, self.cap).0);
            return (
                Step { factor, value: next.raise(circuit, extremum, self.value), cap, ..*self },
                None,
            );
        }
        let (through, wins) = next.apply(circuit, self.value);
        let (family, factor, value) = match (self.family, next.family) {
            // A constant stays one, whatever follows.
            _ if self.reset == Word::ONE => (Family::Keep, Word::ZERO, through),
            (family, Family::Keep) => (family, self.factor, through),
            (Family::Keep, family) => {
                (family, next.factor, circuit.select(self.reset, through, next.value))
            }
            (Family::Affine, family) => {
                (family, circuit.mul(self.factor, next.factor, None), through)
            }
            (_, family) => (family, circuit.plus(self.factor, next.factor), through),
        };
        (
            Step { reset: circuit.or(self.reset, next.reset), ..Step::new(family, factor, value) },
            wins,
        )
    }
}
