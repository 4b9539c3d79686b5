//! The order of I/O states.
//!
//! What a program has shown before its undefined behaviour stays shown, and a call may never come
//! back. So a fact is of use only from its time on.

use super::{Judge, Question};
use crate::prove::model::Function;
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

impl Judge<'_> {
    pub fn has_come(&mut self, time: Term) -> bool {
        self.precedes(time, self.now, true)
    }

    /// Whether what is alive at `then` is also alive at `now`, if it has been made.
    pub fn outlives(&mut self, then: Term, now: Term) -> bool {
        self.precedes(then, now, false) || self.precedes(now, then, true)
    }

    /// Whether `late` is `early`, or follows it. Events between must not free unless `may_free`.
    fn precedes(&mut self, early: Term, late: Term, may_free: bool) -> bool {
        if early == late || early == self.model.start && may_free {
            return true;
        }
        let (early, late) = (self.settled(early), self.settled(late));
        early == late
            || self.recall(Question::Precedes(early, late, may_free), |this| {
                let newer = early.max(late);
                if let Some([condition, ..]) = this.model.as_choice(newer) {
                    let opposite = this.model.not(condition);
                    return [condition, opposite].into_iter().all(|arm| {
                        this.split(arm, |this| this.precedes(early, late, may_free)).unwrap_or(true)
                    });
                }
                match this.model.function(late) {
                    Some(Function::Event { may_free: frees })
                        if late == newer && (may_free || !frees) =>
                    {
                        this.precedes(early, this.model.operands(late)[0], may_free)
                    }
                    _ => false,
                }
            })
    }
}
