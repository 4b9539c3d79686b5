//! Where the parties must stop, since the program has no meaning from there on.
//!
//! They stop at a broken loop bound, on a path that never returns, and at whatever goes wrong by
//! revealed values. Under a secret condition that shows one bit, which is 0 in every correct run.
//! What goes wrong by secrets alone is not looked for: it would cost a comparison for nearly every
//! operation.

use std::rc::Rc;

use super::address::Pointer;
use super::value::Val;
use super::{Flow, Frame, Stop, Unfolder};
use crate::ir::eval::Fault;
use crate::mpc::Error;
use crate::mpc::circuit::{Op, Range, Reason, Word};

/// What a correct program does not do.
pub(super) struct Trap {
    pub error: Error,
    /// Whether the parties look for it among secrets too: a broken bound, or a path that never
    /// returns.
    pub is_checked: bool,
}

impl Unfolder<'_> {
    /// Leaves a way out that leads to `trap`, and is taken if `condition` is set.
    pub(super) fn rule_out(&mut self, condition: Word, trap: &Trap) -> Flow<()> {
        if !trap.is_checked && !self.is_watched(condition) {
            return Ok(());
        }
        self.stop_if(condition, Reason { error: trap.error.clone(), is_fence: true })
    }

    /// Stops at a public divisor of 0, and at a public quotient that its type cannot hold.
    pub(super) fn check_division(&mut self, a: Word, b: Word, ty: Range) -> Flow<()> {
        if !self.circuit[b].public {
            return Ok(());
        }
        let is_zero = self.circuit.equal(b, Word::ZERO);
        self.fault_if(is_zero, |_| Fault::DivisionByZero.to_string())?;
        if ty.is_signed() && self.circuit[a].public {
            let [least, minus_one] = [ty.lo, -1].map(|value| self.circuit.constant(value));
            let (is_least, negates) =
                (self.circuit.equal(a, least), self.circuit.equal(b, minus_one));
            let overflows = self.circuit.and(is_least, negates);
            self.fault_if(overflows, |_| Fault::DivisionOverflow.to_string())?;
        }
        Ok(())
    }

    /// Stops at a public index that leads out of its object or its array, if `guard` is set.
    pub(super) fn check_index(&mut self, guard: Word, pointer: &Pointer, size: u64) -> Flow<()> {
        let Some(index) = self.whole_index(pointer) else { return Ok(()) };
        let outside = match self.circuit[index.word].public {
            true => self.is_outside(index.word, self.indices_inside(pointer, index, size)),
            false => Word::ZERO,
        };
        let stray = if pointer.stray() == outside { Word::ZERO } else { pointer.stray() };
        self.guarded(guard, |this| {
            this.fault_if(outside, |this| this.outside(pointer.object))?;
            this.fault_if(stray, |_| "an index outside its array".into())
        })
    }

    /// Whether `address` is past the end of its object. That bounds a loop, as a public test does.
    pub(super) fn is_past_end(&mut self, address: &Val) -> Flow<Val> {
        self.note_public_test();
        let Some(pointer) = self.as_pointer(address) else {
            let choice = self.choice(address);
            return choice.map_or(Ok(Val::Known(true.into())), |it| {
                self.over_choice(&it, Self::is_past_end)
            });
        };
        let (at, size) = (self.index_from(&pointer, 0, 1), self.memory[pointer.object].size);
        let last = self.circuit.constant(i128::from(size) - 1);
        let is_past = self.circuit.less(last, at);
        Ok(self.of_word(is_past, 1))
    }

    pub(super) fn is_outside(&mut self, word: Word, range: Range) -> Word {
        let [first, last] = [range.lo, range.hi].map(|end| self.circuit.constant(end));
        let (below, above) = (self.circuit.less(word, first), self.circuit.less(last, word));
        self.circuit.or(below, above)
    }

    /// Runs `body`, which makes no access, as if under a branch on `guard`.
    pub(super) fn guarded(
        &mut self,
        guard: Word,
        body: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        self.within(Frame::Guard(guard), body)
    }

    fn fault_if(&mut self, condition: Word, message: impl FnOnce(&Self) -> String) -> Flow<()> {
        let condition = self.decide(condition);
        if condition == Word::ZERO || !self.is_watched(condition) {
            return Ok(());
        }
        self.stop_if(condition, Reason { error: *self.error(message(self)), is_fence: false })
    }

    /// Whether `condition` is public, and so are the guards unless it may follow from a revealed
    /// value.
    fn is_watched(&self, condition: Word) -> bool {
        let is_public = |bit: Word| self.circuit[bit].public;
        is_public(condition) && (self.has_revealed || self.guards().all(is_public))
    }

    fn stop_if(&mut self, condition: Word, reason: Reason) -> Flow<()> {
        if self.lanes.is_rehearsal {
            return Ok(());
        }
        let when = self.guards_since(0, condition);
        let when = self.in_any_lane(when)?;
        if when == Word::ONE && self.lanes.are_open() {
            return Err(Stop::Scalar("one of its iterations goes wrong"));
        }
        if when != Word::ZERO {
            self.circuit.statement(Op::Stop(when, Rc::new(reason)));
        }
        Ok(())
    }
}
