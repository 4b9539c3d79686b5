//! Terms over words, hashed and folded as they are built.

use std::ops::Index;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::BinaryOp::{self, *};
use crate::ir::Condition::{self, *};
use crate::ir::{deeper, mask};
use crate::prove::words::{Algebra, Known, Operator};

/// A term's place in its table. Operands come before their users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(pub(in crate::prove) u32);

/// The value of each variable. One that is missing is 0.
pub(crate) type Model = HashMap<u32, u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Constant(u64),
    Variable(u32),
    /// The operands beyond the operator's own are the default.
    Apply(Operator, [Term; 3]),
}

#[derive(Default)]
pub(crate) struct Terms {
    forms: Vec<(Form, u32)>,
    made: HashMap<(Form, u32), Term>,
    /// What each sum or product became when it was cut to a width.
    narrowed: HashMap<(Term, u32), Term>,
    /// For each term, its place in the last cone that held it.
    places: Vec<u32>,
    /// How many terms were asked for, which the budget is charged with.
    pub work: u64,
    /// Whether nothing is folded, so that a width need not be a number.
    is_verbatim: bool,
}

/// The terms that one depends on, each after its operands and with their places here.
pub(crate) struct Cone(pub Vec<(Term, SmallVec<[usize; 3]>)>);

impl Cone {
    pub(crate) fn terms(&self) -> impl Iterator<Item = Term> + Clone {
        self.0.iter().map(|entry| entry.0)
    }
}

impl Index<Term> for Terms {
    type Output = Form;

    fn index(&self, term: Term) -> &Form {
        &self.forms[term.0 as usize].0
    }
}

impl Terms {
    pub(crate) fn verbatim() -> Terms {
        Terms { is_verbatim: true, ..Terms::default() }
    }

    pub(crate) fn clear(&mut self) {
        self.forms.clear();
        self.made.clear();
        self.narrowed.clear();
    }

    pub(crate) fn len(&self) -> usize {
        self.forms.len()
    }

    pub(crate) fn variable(&mut self, number: u32, width: u32) -> Term {
        self.make(Form::Variable(number), width)
    }

    pub(crate) fn constant(&self, term: Term) -> Option<u64> {
        if let Form::Constant(bits) = self[term] { Some(bits) } else { None }
    }

    pub(crate) fn operands(&self, term: Term) -> &[Term] {
        if let Form::Apply(operator, all) = &self[term] { &all[..operator.arity()] } else { &[] }
    }

    pub(crate) fn as_binary(&self, op: BinaryOp, term: Term) -> Option<(Term, Term)> {
        match self[term] {
            Form::Apply(Operator::Binary(found), [a, b, _]) if found == op => Some((a, b)),
            _ => None,
        }
    }

    /// `x`, if `term` is its complement.
    pub(crate) fn as_not(&self, term: Term) -> Option<Term> {
        let (x, ones) = self.as_binary(Xor, term)?;
        (self.constant(ones) == Some(mask(self.width(x)))).then_some(x)
    }

    pub(crate) fn cone(&mut self, root: Term) -> Cone {
        self.places.resize(self.forms.len(), 0);
        let (mut cone, mut pending) = (Cone(Vec::with_capacity(64)), vec![root]);
        while let Some(&term) = pending.last() {
            let place = |term: &Term| {
                let place = self.places[term.0 as usize] as usize;
                cone.0.get(place).is_some_and(|entry| entry.0 == *term).then_some(place)
            };
            let operands = self.operands(term);
            if let Some(&missing) = operands.iter().find(|operand| place(operand).is_none()) {
                pending.push(missing);
                continue;
            }
            let entry = (term, operands.iter().filter_map(place).collect());
            self.places[term.0 as usize] = cone.0.len() as u32;
            cone.0.push(entry);
            pending.pop();
        }
        self.work += cone.0.len() as u64;
        cone
    }

    /// Builds a cone again. `step` gets each term with its new operands, and gives the new term.
    pub(crate) fn rebuild(
        &mut self,
        cone: &Cone,
        mut step: impl FnMut(&mut Terms, Term, &[Term]) -> Term,
    ) -> Term {
        let mut built: Vec<Term> = Vec::with_capacity(cone.0.len());
        for (term, places) in &cone.0 {
            let mut operands = [Term::default(); 3];
            operands.iter_mut().zip(places).for_each(|(operand, &place)| *operand = built[place]);
            built.push(step(self, *term, &operands[..places.len()]));
        }
        built[built.len() - 1]
    }

    /// `term` with other operands.
    pub(crate) fn with(&mut self, term: Term, operands: &[Term]) -> Term {
        match self[term] {
            Form::Apply(operator, _) if self.operands(term) != operands => {
                self.apply(operator, self.width(term), operands)
            }
            _ => term,
        }
    }

    pub(crate) fn replace(&mut self, cone: &Cone, pairs: &[(Term, Term)]) -> Term {
        self.rebuild(cone, |terms, term, operands| {
            let pair = pairs.iter().find(|pair| pair.0 == term);
            pair.map_or_else(|| terms.with(term, operands), |pair| pair.1)
        })
    }

    pub(crate) fn mentions(&mut self, term: Term, others: &[Term]) -> bool {
        self.cone(term).terms().any(|inner| others.contains(&inner))
    }

    /// `term` with each variable that is not `kept` at its value in `model`.
    pub(crate) fn fix_all_but(&mut self, term: Term, model: &Model, kept: &[Term]) -> Term {
        let cone = self.cone(term);
        self.rebuild(&cone, |terms, term, operands| match terms[term] {
            Form::Variable(number) if !kept.contains(&term) => {
                terms.int(terms.width(term), *model.get(&number).unwrap_or(&0))
            }
            _ => terms.with(term, operands),
        })
    }

    pub(crate) fn evaluate(&mut self, term: Term, model: &Model) -> Known {
        let cone = self.cone(term);
        self.evaluate_cone(&cone, model)
    }

    pub(crate) fn evaluate_cone(&self, cone: &Cone, model: &Model) -> Known {
        let mut values: Vec<Known> = Vec::with_capacity(cone.0.len());
        for (term, places) in &cone.0 {
            let operands: SmallVec<[Known; 3]> = places.iter().map(|&at| values[at]).collect();
            let width = self.width(*term);
            values.push(match self[*term] {
                Form::Constant(bits) => Known::new(width, bits),
                Form::Variable(number) => Known::new(width, *model.get(&number).unwrap_or(&0)),
                Form::Apply(operator, _) => operator.evaluate(width, &operands),
            });
        }
        values[values.len() - 1]
    }

    fn make(&mut self, form: Form, width: u32) -> Term {
        self.work += 1;
        *self.made.entry((form, width)).or_insert_with(|| {
            self.forms.push((form, width));
            Term(self.forms.len() as u32 - 1)
        })
    }

    fn fold_binary(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        let (width, ones) = (self.width(a), mask(self.width(a)));
        Some(match (op, self.constant(b)) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, Some(0)) => a,
            (Mul | And, Some(0)) => b,
            (Shl | LShr | AShr, _) if self.constant(a) == Some(0) => a,
            (And, Some(c)) if c == ones => a,
            (Or, Some(c)) if c == ones => b,
            (And | Or, _) if a == b => a,
            (Sub | Xor, _) if a == b => self.int(width, 0),
            (And, _) if self.as_not(a) == Some(b) || self.as_not(b) == Some(a) => {
                self.int(width, 0)
            }
            (Xor, Some(c)) if c == ones => self.as_not(a)?,
            // Truth values are joined only by `and`, so that what must hold is easy to list.
            (Or, _) if width == 1 => {
                let (a, b) = (self.not(a), self.not(b));
                let neither = self.and(a, b);
                self.not(neither)
            }
            (Shl | LShr, Some(c)) if c >= width.into() => self.int(width, 0),
            (AShr, Some(c)) if c >= width.into() => self.op_with(AShr, a, u64::from(width) - 1),
            (Mul, Some(c)) if c.is_power_of_two() => self.op_with(Shl, a, c.ilog2().into()),
            (UDiv, Some(c)) if c.is_power_of_two() => self.op_with(LShr, a, c.ilog2().into()),
            (URem, Some(c)) if c.is_power_of_two() => self.op_with(And, a, c - 1),
            (UDiv, Some(0)) => self.int(width, ones),
            (URem, Some(0)) => a,
            _ => return None,
        })
    }

    /// Leaves only `eq`, `ult` and `slt`.
    fn fold_compare(&mut self, condition: Condition, a: Term, b: Term) -> Option<Term> {
        Some(match condition {
            Ne | Uge | Sge | Ule | Sle => {
                let opposite = self.test(condition.negated(), a, b);
                self.not(opposite)
            }
            Ugt | Sgt => self.test(condition.swapped(), b, a),
            _ if a == b => self.truth(condition == Eq),
            Eq if self.width(a) == 1 => {
                let differs = self.op(Xor, a, b);
                self.not(differs)
            }
            _ => return None,
        })
    }

    fn fold(&mut self, operator: Operator, width: u32, [a, b, c]: [Term; 3]) -> Option<Term> {
        Some(match operator {
            Operator::Binary(op) => self.fold_binary(op, a, b)?,
            Operator::Compare(condition) => self.fold_compare(condition, a, b)?,
            Operator::Select if b == c => b,
            Operator::Select => match self.as_not(a) {
                Some(opposite) => self.choose(opposite, c, b),
                None => [c, b][self.constant(a)? as usize],
            },
            Operator::SignExtend if width <= self.width(a) => self.convert(a, width, false),
            Operator::Resize if width == self.width(a) => a,
            Operator::Resize if width < self.width(a) => match self[a] {
                Form::Apply(Operator::Resize, [x, ..]) => self.convert(x, width, false),
                Form::Apply(Operator::SignExtend, [x, ..]) => self.convert(x, width, true),
                Form::Apply(Operator::Binary(op @ (Add | Sub | Mul)), [x, y, _]) => {
                    if let Some(&known) = self.narrowed.get(&(a, width)) {
                        return Some(known);
                    }
                    let [x, y] = deeper(|| [x, y].map(|it| self.convert(it, width, false)));
                    let narrow = self.op(op, x, y);
                    *self.narrowed.entry((a, width)).or_insert(narrow)
                }
                _ => return None,
            },
            Operator::ProductWraps => {
                let greatest = mask(self.width(a));
                let limit = greatest.checked_div(self.constant(b)?).unwrap_or(greatest);
                self.test_with(Ugt, a, limit)
            }
            _ => return None,
        })
    }
}

impl Algebra for Terms {
    type Word = Term;

    fn int(&mut self, width: u32, bits: u64) -> Term {
        self.make(Form::Constant(bits & mask(width.min(64))), width)
    }

    fn width(&self, term: Term) -> u32 {
        self.forms[term.0 as usize].1
    }

    fn apply(&mut self, operator: Operator, width: u32, operands: &[Term]) -> Term {
        let mut all = [Term::default(); 3];
        all[..operands.len()].copy_from_slice(operands);
        if self.is_verbatim {
            return self.make(Form::Apply(operator, all), width);
        }
        let known =
            |&term: &Term| Some(Known { width: self.width(term), bits: self.constant(term)? });
        if let Some(known) = operands.iter().map(known).collect::<Option<SmallVec<[_; 3]>>>() {
            return self.int(width, operator.evaluate(width, &known).bits);
        }
        let commutes = match operator {
            Operator::Binary(op) => op.is_commutative(),
            _ => matches!(operator, Operator::Compare(Eq) | Operator::ProductWraps),
        };
        if commutes {
            all[..2].sort_by_key(|&term| (self.constant(term).is_some(), term));
        }
        self.fold(operator, width, all)
            .unwrap_or_else(|| self.make(Form::Apply(operator, all), width))
    }
}
