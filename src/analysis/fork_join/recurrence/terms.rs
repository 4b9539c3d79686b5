//! Pure integer expressions, shared and simplified as they are made.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;
use smallvec::{SmallVec, smallvec};

use crate::analysis::Facts;
use crate::ir::BinaryOp::{Add, And, Mul, Or, Sub, Xor};
use crate::ir::{BinaryOp, CastOp, Condition, Flags, FloatKind, FloatOp, Int, Words, eval};

/// An expression in [`Terms`]. It is greater than its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Expr {
    /// An unknown, with a number that tells it from the others.
    Leaf(usize),
    Const(Int),
    Binary(BinaryOp, Flags, Term, Term),
    Compare(Condition, Term, Term),
    Select(Term, Term, Term),
    /// A truncation, or an extension as signed or not.
    Resize(Term, bool),
    /// A sum or product of floats that may be regrouped.
    Float(FloatOp, FloatKind, Term, Term),
}

impl Expr {
    pub(super) fn parts(&self) -> SmallVec<[Term; 3]> {
        match *self {
            Expr::Leaf(_) | Expr::Const(_) => smallvec![],
            Expr::Binary(_, _, a, b) | Expr::Compare(_, a, b) | Expr::Float(_, _, a, b) => {
                smallvec![a, b]
            }
            Expr::Select(condition, yes, no) => smallvec![condition, yes, no],
            Expr::Resize(a, _) => smallvec![a],
        }
    }

    /// The same operation on other parts, without its flags.
    fn on<W: Words>(&self, words: &mut W, width: u32, part: impl Fn(Term) -> W::Word) -> W::Word {
        match *self {
            Expr::Leaf(_) => unreachable!("each leaf is given a word"),
            Expr::Const(ref value) => words.constant(value.clone()),
            Expr::Binary(op, _, a, b) => words.binary(op, &part(a), &part(b)),
            Expr::Compare(condition, a, b) => words.compare(condition, &part(a), &part(b)),
            Expr::Select(test, yes, no) => words.select(&part(test), &part(yes), &part(no)),
            Expr::Resize(a, signed) => words.resize(&part(a), width, signed),
            Expr::Float(op, kind, a, b) => words.float(op, kind, &part(a), &part(b)),
        }
    }
}

#[derive(Default)]
pub(super) struct Terms {
    exprs: IndexSet<(Expr, u32), DefaultHashBuilder>,
    /// What each term may be, flags or not. There are none beyond 64 bits.
    facts: Vec<Option<Facts>>,
    /// Whether each term is *free*: made without the state.
    free: Vec<bool>,
}

impl Terms {
    pub(super) fn expr(&self, term: Term) -> &Expr {
        &self.exprs[term.0].0
    }

    pub(super) fn width(&self, term: Term) -> u32 {
        self.exprs[term.0].1
    }

    pub(super) fn facts(&self, term: Term) -> Option<Facts> {
        self.facts[term.0]
    }

    pub(super) fn range(&self, term: Term, signed: bool) -> Option<(i128, i128)> {
        Some(self.facts(term)?.range(signed))
    }

    pub(super) fn is_free(&self, term: Term) -> bool {
        self.free[term.0]
    }

    pub(super) fn value(&self, term: Term) -> Option<&Int> {
        if let Expr::Const(value) = self.expr(term) { Some(value) } else { None }
    }

    fn is(&self, term: Term, number: i128) -> bool {
        self.value(term) == Some(&Int::new(self.width(term), number))
    }

    /// A new unknown.
    pub(super) fn leaf(&mut self, width: u32, facts: Option<Facts>, is_free: bool) -> Term {
        self.exprs.insert((Expr::Leaf(self.facts.len()), width));
        self.facts.push(facts.or_else(|| (width <= 64).then(|| Facts::any(width))));
        self.free.push(is_free);
        Term(self.facts.len() - 1)
    }

    pub(super) fn int(&mut self, width: u32, number: i128) -> Term {
        self.constant(Int::new(width, number))
    }

    pub(super) fn not(&mut self, a: Term) -> Term {
        let ones = self.int(self.width(a), -1);
        self.binary(Xor, &a, &ones)
    }

    /// `a op b`, which is poison if a promise of `flags` is broken.
    pub(super) fn promised(&mut self, op: BinaryOp, flags: Flags, a: Term, b: Term) -> Term {
        let width = self.width(a);
        if let Some((x, y)) = self.value(a).zip(self.value(b)) {
            let value = eval::binary(op, Flags::empty(), x, y).unwrap_or(Int::new(width, 0));
            return self.constant(value);
        }
        let (a, b) = if op.is_commutative() && self.value(a).is_some() { (b, a) } else { (a, b) };
        match op {
            Mul | And if self.is(b, 0) => b,
            Or if self.is(b, -1) => b,
            Mul if self.is(b, 1) => a,
            And if self.is(b, -1) => a,
            And | Or if a == b => a,
            Sub | Xor if a == b => self.int(width, 0),
            _ if self.is(b, 0) && !op.is_division() => a,
            _ => self.intern(Expr::Binary(op, flags, a, b), width),
        }
    }

    /// Whether `term` is `value`, asked of the choices and offsets that it is made of.
    pub(super) fn equals(&mut self, term: Term, value: &Int) -> Term {
        if self.facts(term).is_some_and(|facts| !facts.contains(value)) {
            return self.int(1, 0);
        }
        match *self.expr(term) {
            _ if value.width() == 1 && value.is_zero() => self.not(term),
            _ if value.width() == 1 => term,
            Expr::Select(test, yes, no) if self.value(yes).or(self.value(no)).is_some() => {
                let [yes, no] = [yes, no].map(|arm| self.equals(arm, value));
                self.select(&test, &yes, &no)
            }
            Expr::Resize(a, signed)
                if self.width(a) < value.width()
                    && value.resize(self.width(a), signed).resize(value.width(), signed)
                        == *value =>
            {
                self.equals(a, &value.resize(self.width(a), signed))
            }
            Expr::Binary(Add, _, a, b) if self.value(b).is_some() => {
                let value = self.constant(value.clone());
                let rest = self.binary(Sub, &value, &b);
                self.compare(Condition::Eq, &a, &rest)
            }
            _ => {
                let value = self.constant(value.clone());
                self.intern(Expr::Compare(Condition::Eq, term, value), 1)
            }
        }
    }

    /// `roots` and all that they are made of, each after its parts.
    pub(super) fn within(&self, roots: &[Term]) -> Vec<Term> {
        let (mut seen, mut pending) = (HashSet::new(), roots.to_vec());
        while let Some(term) = pending.pop() {
            if seen.insert(term) {
                pending.extend(self.expr(term).parts());
            }
        }
        let mut found: Vec<Term> = seen.into_iter().collect();
        found.sort_unstable();
        found
    }

    pub(super) fn leaves(&self, roots: &[Term]) -> Vec<Term> {
        let mut found = self.within(roots);
        found.retain(|&term| matches!(self.expr(term), Expr::Leaf(_)));
        found
    }

    /// The greatest free terms in `roots`, other than constants.
    pub(super) fn frontier(&self, roots: &[Term]) -> Vec<Term> {
        let bound = self.within(roots).into_iter().filter(|&term| !self.is_free(term));
        let mut found: Vec<Term> = bound.flat_map(|term| self.expr(term).parts()).collect();
        found.retain(|&term| self.is_free(term) && self.value(term).is_none());
        found.sort_unstable();
        found.dedup();
        found
    }

    /// `roots` with each of `from` replaced by its match in `to`. Flags say something only of the
    /// values that the loop really has, so they are dropped unless `keeps_flags`.
    pub(super) fn replace(
        &mut self,
        roots: &[Term],
        (from, to): (&[Term], &[Term]),
        keeps_flags: bool,
    ) -> Vec<Term> {
        let mut copies: HashMap<Term, Term> = from.iter().copied().zip(to.to_vec()).collect();
        for term in self.within(roots) {
            let copy = match self.expr(term).clone() {
                _ if copies.contains_key(&term) => continue,
                Expr::Leaf(_) => term,
                Expr::Binary(op, flags, a, b) if keeps_flags => {
                    self.promised(op, flags, copies[&a], copies[&b])
                }
                expr => expr.on(self, self.width(term), |part| copies[&part]),
            };
            copies.insert(term, copy);
        }
        roots.iter().map(|root| copies[root]).collect()
    }

    /// `outputs` as a function of `inputs`, which are all their leaves.
    pub(super) fn function(&self, inputs: &[Term], outputs: &[Term]) -> Function {
        let mut steps = self.within(outputs);
        steps.retain(|term| !inputs.contains(term));
        let steps = steps.into_iter().map(|term| (term, self.exprs[term.0].clone())).collect();
        Function { inputs: inputs.to_vec(), steps, outputs: outputs.to_vec() }
    }

    fn intern(&mut self, expr: Expr, width: u32) -> Term {
        let any = (width <= 64).then(|| Facts::any(width));
        let facts = any.map(|any| self.infer(&expr, width).unwrap_or(any));
        let expr = facts.and_then(|facts| facts.constant()).map_or(expr, Expr::Const);
        let is_free = expr.parts().iter().all(|&part| self.is_free(part));
        let (index, is_new) = self.exprs.insert_full((expr, width));
        if is_new {
            self.facts.push(facts);
            self.free.push(is_free);
        }
        Term(index)
    }

    fn infer(&self, expr: &Expr, width: u32) -> Option<Facts> {
        match *expr {
            Expr::Leaf(_) | Expr::Float(..) => None,
            Expr::Const(ref value) => Facts::exactly(value),
            Expr::Binary(op, _, a, b) => {
                Some(Facts::binary(op, Flags::empty(), self.facts(a)?, self.facts(b)?))
            }
            Expr::Compare(condition, a, b) => {
                Facts::exactly(&Facts::compare(condition, self.facts(a)?, self.facts(b)?)?.into())
            }
            Expr::Select(_, yes, no) => Some(self.facts(yes)?.join(self.facts(no)?)),
            Expr::Resize(a, signed) => {
                Some(self.facts(a)?.convert(CastOp::resizing(self.width(a), width, signed)?, width))
            }
        }
    }
}

impl Words for Terms {
    type Word = Term;

    fn constant(&mut self, value: Int) -> Term {
        let width = value.width();
        self.intern(Expr::Const(value), width)
    }

    fn binary(&mut self, op: BinaryOp, a: &Term, b: &Term) -> Term {
        self.promised(op, Flags::empty(), *a, *b)
    }

    fn compare(&mut self, condition: Condition, &a: &Term, &b: &Term) -> Term {
        match self.value(b).cloned() {
            _ if a == b => self.constant(condition.holds(std::cmp::Ordering::Equal).into()),
            Some(value) if condition == Condition::Eq => self.equals(a, &value),
            _ => self.intern(Expr::Compare(condition, a, b), 1),
        }
    }

    fn select(&mut self, &test: &Term, &yes: &Term, &no: &Term) -> Term {
        match (self.value(test), self.expr(test)) {
            (Some(known), _) => [yes, no][usize::from(known.is_zero())],
            _ if yes == no => yes,
            (_, &Expr::Binary(Xor, _, a, b)) if self.is(b, 1) => self.select(&a, &no, &yes),
            _ if self.width(yes) == 1 && self.is(yes, 1) && self.is(no, 0) => test,
            _ if self.width(yes) == 1 && self.is(yes, 0) && self.is(no, 1) => self.not(test),
            _ => self.intern(Expr::Select(test, yes, no), self.width(yes)),
        }
    }

    fn resize(&mut self, &a: &Term, width: u32, signed: bool) -> Term {
        let from = self.width(a);
        match *self.expr(a) {
            _ if from == width => a,
            Expr::Const(ref value) => self.constant(value.resize(width, signed)),
            Expr::Resize(inner, sign)
                if width < from || (self.width(inner) < from && (signed || !sign)) =>
            {
                self.resize(&inner, width, sign)
            }
            _ => self.intern(Expr::Resize(a, signed && from < width), width),
        }
    }

    fn float(&mut self, op: FloatOp, kind: FloatKind, a: &Term, b: &Term) -> Term {
        self.intern(Expr::Float(op, kind, *a, *b), kind.bits())
    }
}

/// Straight-line code that runs on any kind of words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Function {
    inputs: Vec<Term>,
    steps: Vec<(Term, (Expr, u32))>,
    outputs: Vec<Term>,
}

impl Function {
    pub(super) fn run<W: Words>(&self, words: &mut W, inputs: [&[W::Word]; 2]) -> Vec<W::Word> {
        let inputs = inputs.concat();
        assert_eq!(inputs.len(), self.inputs.len(), "each input is given a word");
        let mut known: HashMap<Term, W::Word> = self.inputs.iter().copied().zip(inputs).collect();
        for (term, (expr, width)) in &self.steps {
            let word = expr.on(words, *width, |part| known[&part].clone());
            known.insert(*term, word);
        }
        self.outputs.iter().map(|output| known[output].clone()).collect()
    }
}
