//! What follows from numbers not being negative, which gates are slow to see in a product.

use super::Judge;
use crate::ir::BinaryOp::{AShr, Add, LShr, Mul, SDiv, SRem, Shl, UDiv, URem};
use crate::ir::Condition::{Sge, Slt};
use crate::prove::solve::{Form, Term};
use crate::prove::words::{Algebra, Operator};

impl Judge<'_> {
    /// Whether `claim` says that a term is not negative, and its operands show that.
    pub(super) fn is_plainly_positive(&mut self, claim: Term) -> bool {
        let terms = &self.model.terms;
        let Some(Form::Apply(Operator::Compare(Slt), [term, zero, _])) =
            terms.as_not(claim).map(|it| terms[it])
        else {
            return false;
        };
        match terms[term] {
            _ if terms.constant(zero) != Some(0) => false,
            Form::Apply(Operator::Binary(op @ (Add | Mul | Shl)), [a, b, _]) => {
                let fits = self.model.exact(op, true, a, b);
                self.glance(|this| this.holds(fits)) && self.are_positive(&[a, b])
            }
            Form::Apply(Operator::Binary(SDiv), [a, b, _]) => {
                terms.constant(b).is_some_and(|b| b > 0) && self.are_positive(&[a, b])
            }
            Form::Apply(Operator::Binary(SRem | URem | AShr) | Operator::SignExtend, [a, ..]) => {
                self.are_positive(&[a])
            }
            _ => false,
        }
    }

    fn are_positive(&mut self, terms: &[Term]) -> bool {
        terms.iter().all(|&term| {
            let claim = self.model.test_with(Sge, term, 0);
            self.holds(claim)
        })
    }

    /// Whether `a` is signed but has no negative operand, and `b` is its unsigned twin.
    pub(super) fn are_same_unsigned(&mut self, a: Term, b: Term) -> bool {
        let Form::Apply(Operator::Binary(op @ (SDiv | SRem | AShr)), [x, y, _]) =
            self.model.terms[a]
        else {
            return false;
        };
        let unsigned = match op {
            SDiv => UDiv,
            SRem => URem,
            _ => LShr,
        };
        let twin = self.model.op(unsigned, x, y);
        self.glance(|this| this.same(twin, b)) && self.are_positive(&[x, y])
    }
}
