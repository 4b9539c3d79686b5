//! Asks a question for every typing at once, for a rule with two widths has thousands of typings.
//!
//! The question is first written down word for word with *open* widths, which are only names. Then
//! each open width becomes an unknown mask of low bits, and each word of that width a word of the
//! greatest width whose other bits are clear.

use std::io;

use hashbrown::HashMap;

use super::types::{Ty, Types, Typing};
use crate::ir::BinaryOp::*;
use crate::ir::Condition::{Eq, Ne, Uge, Ule, Ult};
use crate::ir::mask;
use crate::prove::solve::{Answer, Form, Model, Prover, Term, Terms, shift};
use crate::prove::words::{Algebra, Operator};

/// The open width of type variable 0. The others follow.
const FIRST_OPEN: u32 = 65;
/// The number of the first variable that stands for a mask. Those of a rule are lower.
const FIRST_MASK: u32 = 1 << 15;

/// A width for each type variable, which is open unless the variable has only one.
pub(super) fn typing(types: &Types) -> Typing {
    let width = |ty: Ty| {
        let is_ordered = types.narrower.iter().any(|&(narrow, wide)| narrow == ty || wide == ty);
        let is_fixed = types.widths[ty].is_power_of_two() || ty >= types.varying && !is_ordered;
        if is_fixed { types.widest(ty) } else { FIRST_OPEN + ty as u32 }
    };
    (0..types.widths.len()).map(width).collect()
}

pub(super) fn is_open(width: u32) -> bool {
    width >= FIRST_OPEN
}

/// The typing at which `model` answers a question that [`close`] made.
pub(super) fn typing_in(types: &Types, model: &Model) -> Typing {
    let found = |(ty, width): (u32, u32)| match model.get(&(FIRST_MASK + ty)) {
        Some(bits) if is_open(width) => bits.count_ones(),
        _ => width,
    };
    (0..).zip(typing(types)).map(found).collect()
}

/// Whether `goal`, which is in `verbatim` and has open widths, can be true at any typing.
pub(super) fn check(
    prover: &mut Prover,
    verbatim: &mut Terms,
    goal: Term,
    types: &Types,
) -> io::Result<Answer> {
    let goal = close(verbatim, goal, types, &mut prover.terms);
    goal.map_or(Ok(Answer::Unknown), |goal| prover.check_by_gates(goal))
}

/// A goal in `terms` that can be true if `goal`, in `verbatim`, can at some typing. There is none
/// if it has a product or a quotient, for which gates alone are hopeless.
fn close(verbatim: &mut Terms, goal: Term, types: &Types, terms: &mut Terms) -> Option<Term> {
    let (mut masks, mut words) = (Masks::new(types, terms), Vec::new());
    for (term, places) in verbatim.cone(goal).0 {
        let width = verbatim.width(term);
        let word = match verbatim[term] {
            Form::Constant(bits) => masks.terms.int(masks.room(width), bits),
            Form::Variable(number) => masks.terms.variable(number, masks.room(width)),
            Form::Apply(operator, _) => {
                let operands: Vec<Word> = places.iter().map(|&place| words[place]).collect();
                masks.apply(operator, width, &operands)?
            }
        };
        words.push(Word { term: masks.cut(word, width), width });
    }
    let is_typing = masks.is_typing(types);
    Some(terms.and(is_typing, words[words.len() - 1].term))
}

/// A term, and the width that it stands for.
#[derive(Clone, Copy)]
struct Word {
    term: Term,
    width: u32,
}

struct Masks<'a> {
    terms: &'a mut Terms,
    /// The most that an open width can be.
    greatest: u32,
    of_width: HashMap<u32, Term>,
}

impl<'a> Masks<'a> {
    fn new(types: &Types, terms: &'a mut Terms) -> Self {
        let open: Vec<_> = typing(types).into_iter().enumerate().filter(|t| is_open(t.1)).collect();
        let greatest = open.iter().map(|&(ty, _)| types.widest(ty)).max().unwrap_or(1);
        let variable = |(ty, width)| (width, terms.variable(FIRST_MASK + ty as u32, greatest));
        let of_width = open.into_iter().map(variable).collect();
        Masks { terms, greatest, of_width }
    }

    /// That each mask is a run of low bits, of a length that its type allows.
    fn is_typing(&mut self, types: &Types) -> Term {
        let (widths, terms, mut facts) = (typing(types), &mut *self.terms, Vec::new());
        let masks: Vec<_> = widths.iter().map(|width| self.of_width.get(width).copied()).collect();
        for (ty, ones) in masks.iter().enumerate().filter_map(|(ty, &ones)| Some((ty, ones?))) {
            let lower = terms.op_with(LShr, ones, 1);
            let filled = terms.or(ones, lower);
            facts.extend([
                terms.test(Eq, filled, ones),
                terms.test_with(Uge, ones, mask(types.widths[ty].trailing_zeros() + 1)),
                terms.test_with(Ule, ones, mask(types.widest(ty))),
            ]);
        }
        // An order with a fixed width is in the other one's limits already.
        for &(narrow, wide) in &types.narrower {
            facts.extend(masks[narrow].zip(masks[wide]).map(|(a, b)| terms.test(Ult, a, b)));
        }
        terms.all(&facts)
    }

    /// The width of the terms that stand for words of `width`.
    fn room(&self, width: u32) -> u32 {
        if is_open(width) { self.greatest } else { width }
    }

    fn ones(&mut self, width: u32) -> Term {
        self.of_width.get(&width).copied().unwrap_or_else(|| self.terms.int(width, !0))
    }

    fn cut(&mut self, term: Term, width: u32) -> Term {
        let ones = self.ones(width);
        self.terms.and(term, ones)
    }

    /// `word` with its sign in all the bits above it.
    fn extended(&mut self, word: Word) -> Term {
        let (ones, terms) = (self.ones(word.width), &mut *self.terms);
        let (above, lower) = (terms.not(ones), terms.op_with(LShr, ones, 1));
        let top = terms.op(Xor, ones, lower);
        let sign = terms.and(word.term, top);
        let (is_negative, filled) = (terms.test_with(Ne, sign, 0), terms.or(word.term, above));
        terms.choose(is_negative, filled, word.term)
    }

    /// The result, with anything in the bits above `width`.
    fn apply(&mut self, operator: Operator, width: u32, operands: &[Word]) -> Option<Term> {
        let (a, b, room) = (operands[0], operands[1 % operands.len()], self.room(width));
        Some(match operator {
            Operator::Binary(Mul | UDiv | SDiv | URem | SRem) | Operator::ProductWraps => {
                return None;
            }
            Operator::Binary(op @ (Shl | LShr)) => shift(self.terms, op, a.term, b.term),
            Operator::Binary(AShr) => {
                let signed = self.extended(a);
                shift(self.terms, AShr, signed, b.term)
            }
            Operator::Compare(condition) if condition.is_signed() => {
                let (a, b) = (self.extended(a), self.extended(b));
                self.terms.test(condition, a, b)
            }
            Operator::SignExtend => {
                let signed = self.extended(a);
                self.terms.convert(signed, room, true)
            }
            Operator::LeadingZeros => {
                let words = [a.term, self.ones(width)];
                let [all, above] = words.map(|word| self.terms.apply(operator, room, &[word]));
                self.terms.op(Sub, all, above)
            }
            Operator::TrailingZeros => {
                let ones = self.ones(width);
                let above = self.terms.not(ones);
                let stopped = self.terms.or(a.term, above);
                self.terms.apply(operator, room, &[stopped])
            }
            _ => self.terms.apply(operator, room, &Vec::from_iter(operands.iter().map(|w| w.term))),
        })
    }
}
