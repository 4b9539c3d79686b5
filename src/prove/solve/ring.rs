//! Merges terms that are equal as polynomials modulo 2 to their width.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use super::term::{Cone, Form, Term, Terms};
use crate::ir::BinaryOp::{Add, Mul, Shl, Sub, UDiv, URem};
use crate::ir::Condition::Eq;
use crate::ir::mask;
use crate::prove::words::{Algebra, Operator};

/// A term whose polynomial has more monomials or factors than this counts as an unknown.
const MOST: usize = 64;

/// The coefficient, never 0, of each product of unknowns.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Polynomial {
    width: u32,
    sum: BTreeMap<SmallVec<[Term; 4]>, u64>,
}

impl Polynomial {
    fn single(width: u32, factors: SmallVec<[Term; 4]>, coefficient: u64) -> Polynomial {
        let mut single = Polynomial { width, sum: BTreeMap::new() };
        single.add(factors, coefficient);
        single
    }

    fn add(&mut self, factors: SmallVec<[Term; 4]>, coefficient: u64) {
        let total = self.sum.remove(&factors).unwrap_or(0).wrapping_add(coefficient);
        if total & mask(self.width) != 0 {
            self.sum.insert(factors, total & mask(self.width));
        }
    }

    fn plus(mut self, other: &Polynomial, scale: u64) -> Polynomial {
        other.sum.iter().for_each(|(factors, c)| self.add(factors.clone(), c.wrapping_mul(scale)));
        self
    }

    fn scaled(&self, scale: u64) -> Polynomial {
        Polynomial::single(self.width, smallvec![], 0).plus(self, scale)
    }

    fn times(&self, other: &Polynomial) -> Polynomial {
        let mut product = self.scaled(0);
        for ((a, c), (b, d)) in self.sum.iter().flat_map(|a| other.sum.iter().map(move |b| (a, b)))
        {
            let mut factors: SmallVec<[Term; 4]> = a.iter().chain(b).copied().collect();
            factors.sort();
            product.add(factors, c.wrapping_mul(*d));
        }
        product
    }

    fn constant(&self) -> Option<u64> {
        self.sum.keys().all(SmallVec::is_empty).then(|| self.sum.values().sum())
    }
}

#[derive(Default)]
pub(super) struct Ring {
    polynomials: HashMap<Term, Polynomial>,
    /// The first term that had each polynomial.
    words: HashMap<Polynomial, Term>,
    /// The first equation that said that each polynomial is 0.
    equations: HashMap<Polynomial, Term>,
}

pub(super) fn normalize(terms: &mut Terms, cone: &Cone) -> Term {
    let mut ring = Ring::default();
    terms.rebuild(cone, |terms, term, operands| {
        let term = terms.with(term, operands);
        ring.representative(terms, term)
    })
}

impl Ring {
    /// Whether they are equal or opposite. Signed operations have their operands in both forms.
    pub(super) fn are_alike(&mut self, terms: &mut Terms, a: Term, b: Term) -> bool {
        let (a, b) = (self.polynomial(terms, a), self.polynomial(terms, b));
        a == b || a == b.scaled(!0)
    }

    fn representative(&mut self, terms: &mut Terms, term: Term) -> Term {
        if let Form::Apply(Operator::Compare(Eq), [a, b, _]) = terms[term] {
            let difference = self.polynomial(terms, a).plus(&self.polynomial(terms, b), !0);
            return match (difference.constant(), self.equations.get(&difference.scaled(!0))) {
                (Some(difference), _) => terms.truth(difference == 0),
                (_, Some(&mirrored)) => mirrored,
                _ => *self.equations.entry(difference).or_insert(term),
            };
        }
        if terms.width(term) == 1 {
            return term;
        }
        let polynomial = self.polynomial(terms, term);
        match (
            polynomial.constant(),
            self.words.get(&polynomial),
            self.words.get(&polynomial.scaled(!0)),
        ) {
            (Some(bits), ..) => terms.int(polynomial.width, bits),
            (_, Some(&same), _) => same,
            (_, _, Some(&opposite)) => terms.negate(opposite),
            _ => *self.words.entry(polynomial).or_insert(term),
        }
    }

    fn polynomial(&mut self, terms: &mut Terms, term: Term) -> Polynomial {
        terms.work += 8;
        if let Some(known) = self.polynomials.get(&term) {
            return known.clone();
        }
        let is_small =
            |p: &Polynomial| p.sum.len() <= MOST && p.sum.keys().all(|m| m.len() <= MOST);
        let found = self.expand(terms, term).filter(is_small);
        let found =
            found.unwrap_or_else(|| Polynomial::single(terms.width(term), smallvec![term], 1));
        self.polynomials.insert(term, found.clone());
        found
    }

    fn expand(&mut self, terms: &mut Terms, term: Term) -> Option<Polynomial> {
        let constant = |bits: u64| Polynomial::single(terms.width(term), smallvec![], bits);
        if let Some(x) = terms.as_not(term) {
            return Some(constant(!0).plus(&self.polynomial(terms, x), !0));
        }
        let (op, a, b) = match terms[term] {
            Form::Constant(bits) => return Some(constant(bits)),
            Form::Apply(Operator::Binary(op @ (Add | Sub | Mul | Shl | URem)), [a, b, _]) => {
                (op, a, b)
            }
            _ => return None,
        };
        let (left, right) = (self.polynomial(terms, a), self.polynomial(terms, b));
        Some(match op {
            Add => left.plus(&right, 1),
            Sub => left.plus(&right, !0),
            Mul => left.times(&right),
            Shl => left.scaled(1 << terms.constant(b)?),
            _ => {
                let quotient = terms.op(UDiv, a, b);
                left.plus(&self.polynomial(terms, quotient).times(&right), !0)
            }
        })
    }
}
