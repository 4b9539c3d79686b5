//! Folds that make more of what programs spell in several ways one term.

use smallvec::SmallVec;

use super::Model;
use crate::ir::BinaryOp::{Add, And, LShr, Mul, Shl, Sub};
use crate::ir::Condition::{Eq, Ne, Slt, Ult};
use crate::ir::{deeper, mask};
use crate::prove::solve::{Form, Term};
use crate::prove::words::{Algebra, Operator};

/// How many operations of a sum are taken apart.
const MOST_ADDENDS: usize = 32;

/// A sum of terms with factors, and a constant.
#[derive(Default)]
pub(in crate::prove) struct Sum {
    addends: SmallVec<[(Term, u64); 4]>,
    constant: u64,
}

impl Model<'_> {
    /// The condition and the two arms of a choice.
    pub fn as_choice(&self, term: Term) -> Option<[Term; 3]> {
        if let Form::Apply(Operator::Select, operands) = self.terms[term] {
            Some(operands)
        } else {
            None
        }
    }

    /// `term` as another one and a constant that is added to it.
    pub fn split(&self, term: Term) -> (Term, u64) {
        let sum = self.terms.as_binary(Add, term);
        sum.and_then(|(base, offset)| Some((base, self.terms.constant(offset)?)))
            .unwrap_or((term, 0))
    }

    /// Adds `term` times `factor` to `sum`.
    pub fn gather(&self, sum: &mut Sum, term: Term, factor: u64) {
        let mut pending: SmallVec<[_; 8]> = smallvec::smallvec![(term, factor)];
        let mut steps = 0;
        while let Some((term, factor)) = pending.pop() {
            steps += 1;
            let constant = |term: Term| self.terms.constant(term);
            match self.terms[term] {
                Form::Constant(bits) => {
                    sum.constant = sum.constant.wrapping_add(bits.wrapping_mul(factor))
                }
                Form::Apply(Operator::Binary(op @ (Add | Sub)), [a, b, _])
                    if steps < MOST_ADDENDS =>
                {
                    pending.extend([
                        (a, factor),
                        (b, if op == Add { factor } else { factor.wrapping_neg() }),
                    ]);
                }
                Form::Apply(Operator::Binary(op @ (Mul | Shl)), [a, b, _])
                    if let Some(by) = constant(b) =>
                {
                    pending.push((a, factor.wrapping_mul(if op == Mul { by } else { 1 << by })));
                }
                _ => match sum.addends.binary_search_by_key(&term, |addend| addend.0) {
                    Ok(at) => sum.addends[at].1 = sum.addends[at].1.wrapping_add(factor),
                    Err(at) => sum.addends.insert(at, (term, factor)),
                },
            }
        }
    }

    /// The one term that stands for `sum`.
    pub fn total(&mut self, sum: &Sum, width: u32) -> Term {
        let mut total = self.int(width, 0);
        for &(term, factor) in &sum.addends {
            let scaled = self.op_with(Mul, term, factor);
            total = self.op(Add, total, scaled);
        }
        self.op_with(Add, total, sum.constant)
    }

    /// `term` with the addends that cancel left out.
    pub fn simplest(&mut self, term: Term) -> Term {
        let mut sum = Sum::default();
        self.gather(&mut sum, term, 1);
        self.total(&sum, self.width(term))
    }

    /// `a - b`, if that is a constant.
    pub fn distance(&self, a: Term, b: Term) -> Option<u64> {
        let (mut sum, all) = (Sum::default(), mask(self.width(a)));
        self.gather(&mut sum, a, 1);
        self.gather(&mut sum, b, u64::MAX);
        sum.addends.iter().all(|addend| addend.1 & all == 0).then_some(sum.constant & all)
    }

    /// When the choices at the top of `term` pick the very term `leaf`.
    pub fn is_term(&mut self, term: Term, leaf: Term) -> Term {
        let key = Form::Apply(Operator::Select, [term, leaf, leaf]);
        match (self.as_choice(term), self.tables.get(&key)) {
            (None, _) => self.truth(term == leaf),
            (_, Some(&known)) => known,
            (Some([condition, yes, no]), None) => {
                let [yes, no] = deeper(|| [yes, no].map(|arm| self.is_term(arm, leaf)));
                let picks = self.choose_bits(condition, yes, no);
                *self.tables.entry(key).or_insert(picks)
            }
        }
    }

    /// A score for how alike two terms are, to a `depth`. The two that are `paired` count as equal.
    pub fn likeness(&self, a: Term, b: Term, paired: Option<(Term, Term)>, depth: u32) -> u32 {
        let is_alike = match (self.terms[a], self.terms[b]) {
            _ if a == b || paired == Some((a, b)) => return 16,
            _ if depth == 0 || paired.is_some_and(|it| it.0 == a || it.1 == b) => false,
            (Form::Apply(first, _), Form::Apply(second, _)) => first == second,
            _ => self.function(a).is_some() && self.function(a) == self.function(b),
        };
        let score = |a: &Term, b: &Term| self.likeness(*a, *b, paired, depth - 1);
        match (self.operands(a), self.operands(b)) {
            _ if !is_alike => 0,
            ([a, b], [x, y]) => 2 + (score(a, x) + score(b, y)).max(score(a, y) + score(b, x)) / 2,
            (first, second) => {
                let all: u32 = first.iter().zip(second).map(|(a, b)| score(a, b)).sum();
                2 + all / first.len().max(1) as u32
            }
        }
    }

    fn fold(&mut self, operator: Operator, width: u32, operands: &[Term]) -> Option<Term> {
        let (a, b) = (operands[0], operands[1 % operands.len()]);
        let constant = |term: Term| self.terms.constant(term);
        Some(match (operator, constant(a), constant(b)) {
            (Operator::Select, None, _) => self.fold_choice(a, b, operands[2])?,
            (Operator::Binary(Sub), None, Some(bits)) => self.op_with(Add, a, bits.wrapping_neg()),
            (Operator::Binary(Add) | Operator::Compare(Eq | Ne), Some(_), None) => {
                self.apply(operator, width, &[b, a])
            }
            (Operator::Binary(Add), None, Some(bits)) => {
                let (base, offset) = self.split(a);
                self.terms.op_with(Add, base, offset.wrapping_add(bits))
            }
            (Operator::Compare(condition @ (Eq | Ne)), None, None) => {
                let ((a, here), (b, there)) = (self.split(a), self.split(b));
                (a == b).then(|| self.truth(condition.holds(here.cmp(&there))))?
            }
            (Operator::Resize | Operator::SignExtend, None, _) if self.width(a) == 1 => {
                let ones = if operator == Operator::Resize { 1 } else { u64::MAX };
                let (set, clear) = (self.int(width, ones), self.int(width, 0));
                self.choose(a, set, clear)
            }
            (Operator::Compare(_), None, Some(_))
            | (Operator::Resize | Operator::SignExtend, None, _)
                if self.traits(a).is_table =>
            {
                self.in_table(operator, width, operands)
            }
            (Operator::Resize | Operator::SignExtend, ..) if width > self.width(a) => {
                match self.terms[a] {
                    Form::Apply(inner, [narrow, ..])
                        if [operator, Operator::Resize].contains(&inner)
                            && self.width(narrow) < self.width(a) =>
                    {
                        self.apply(inner, width, &[narrow])
                    }
                    Form::Apply(Operator::Binary(op @ (LShr | And)), [_, bits, _])
                        if operator == Operator::SignExtend
                            && self
                                .terms
                                .constant(bits)
                                .is_some_and(|it| op == LShr || it >> (self.width(a) - 1) == 0) =>
                    {
                        self.convert(a, width, false)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    fn fold_choice(&mut self, condition: Term, yes: Term, no: Term) -> Option<Term> {
        let arm = |term: Term, index: usize| {
            self.as_choice(term).filter(|inner| inner[0] == condition).map_or(term, |it| it[index])
        };
        let arms = (arm(yes, 1), arm(no, 2));
        Some(match self.terms.as_not(condition) {
            _ if yes == no => yes,
            Some(opposite) => self.choose(opposite, no, yes),
            None if arms != (yes, no) => self.choose(condition, arms.0, arms.1),
            // A least or greatest of two is the same whichever is asked to be less.
            None if let Form::Apply(Operator::Compare(less @ (Slt | Ult)), [a, b, _]) =
                self.terms[condition]
                && a > b
                && [(a, b), (b, a)].contains(&(yes, no)) =>
            {
                let mirrored = self.test(less, b, a);
                self.choose(mirrored, no, yes)
            }
            None if no == self.no || no == condition => self.and(condition, yes),
            None if yes == self.no => {
                let opposite = self.not(condition);
                self.and(opposite, no)
            }
            None => return None,
        })
    }

    /// Applies an operator to each constant that its first operand may be.
    fn in_table(&mut self, operator: Operator, width: u32, operands: &[Term]) -> Term {
        let [condition, yes, no] = self.as_choice(operands[0]).expect("it is no constant");
        let last = operands.get(1).copied().unwrap_or_default();
        let key = Form::Apply(operator, [operands[0], last, Term(width)]);
        if let Some(&known) = self.tables.get(&key) {
            return known;
        }
        let [yes, no] = deeper(|| {
            [yes, no].map(|arm| self.apply(operator, width, &[arm, last][..operands.len()]))
        });
        let result = self.choose_bits(condition, yes, no);
        *self.tables.entry(key).or_insert(result)
    }

    /// Like `choose`, but a choice of truth is an `or`, as a program may also spell it.
    pub fn choose_bits(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        if yes != no && yes == self.yes {
            self.or(condition, no)
        } else if yes != no && no == self.yes {
            self.implies(&[condition], &[yes])
        } else {
            self.choose(condition, yes, no)
        }
    }
}

impl Algebra for Model<'_> {
    type Word = Term;

    fn int(&mut self, width: u32, bits: u64) -> Term {
        self.terms.int(width, bits)
    }

    fn width(&self, term: Term) -> u32 {
        self.terms.width(term)
    }

    fn apply(&mut self, operator: Operator, width: u32, operands: &[Term]) -> Term {
        self.fold(operator, width, operands)
            .unwrap_or_else(|| self.terms.apply(operator, width, operands))
    }

    fn and(&mut self, a: Term, b: Term) -> Term {
        match () {
            () if a == self.yes => b,
            () if b == self.yes => a,
            () => self.terms.and(a, b),
        }
    }
}
