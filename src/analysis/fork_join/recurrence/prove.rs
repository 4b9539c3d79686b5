//! Proves that a truth value always holds, by following each path through its comparisons.
//!
//! On one path each word is a linear form in integer atoms, modulo 2 to its width, so masks and
//! arithmetic choices fold away. What is not linear is an atom of its own. A path whose
//! comparisons contradict each other is cut off. Only the chosen side of a select is computed,
//! so wherever `nsw` or `nuw` is met the result is poison unless it holds, and it is assumed.

use hashbrown::HashMap;

use super::terms::{Expr, Term, Terms};
use crate::analysis::integer_system::{Row, differences_hold, may_be_solvable};
use crate::ir::BinaryOp::{AShr, Add, And, LShr, Mul, Or, Shl, Sub, UDiv, URem, Xor};
use crate::ir::{BinaryOp, Condition, Flags, Int, deeper, eval, extremes};

/// The steps that the proofs for one group of variables may take together.
const BUDGET: usize = 100_000;
/// The least that asking the solver costs, in steps, unless all that is known are differences.
const SOLVING: usize = 50;
/// So many coefficients are computed in about the time of a step, and so many differences compared.
const COEFFICIENTS_PER_STEP: usize = 16;
const DIFFERENCES_PER_STEP: usize = 64;
/// What any row or question costs before its first atom.
const OVERHEAD: usize = 4;
/// A quotient with at most this many values is settled on each path.
const FEW_VALUES: i128 = 4;

/// A constant, then a coefficient for each atom, without zeros at the end.
type Form = Row;

/// A constant, and leaves with their coefficients and whether they are read as signed.
pub(super) type Sum = (i128, Vec<(Term, bool, i128)>);

#[derive(Clone, PartialEq)]
enum Atom {
    Leaf(Term, bool),
    /// Rounded down.
    Quotient(Form, i128),
    /// An operation at this width. The operands of `xor` are any number of different forms.
    Opaque(BinaryOp, u32, Vec<Form>),
}

pub(super) struct Prover {
    budget: usize,
    /// The reading of a word where nothing favours either.
    pub signed: bool,
}

impl Prover {
    pub(super) fn new(signed: bool) -> Prover {
        Prover { budget: BUDGET, signed }
    }

    /// Whether the bit `goal` is never 0. Past the budget nothing is proved.
    pub(super) fn proves(&mut self, terms: &Terms, goal: Term) -> bool {
        self.each_path(terms, |path| path.truth(goal)?.then_some(())).is_some()
    }

    /// The different sums of leaves that `term` is on its paths, if there are at most `most`.
    pub(super) fn outcomes(&mut self, terms: &Terms, term: Term, most: usize) -> Option<Vec<Sum>> {
        let mut found = Vec::new();
        self.each_path(terms, |path| {
            let form = path.number(term, true)?;
            let leaf = |(atom, &factor): (&(Atom, _), &i128)| match atom.0 {
                Atom::Leaf(leaf, signed) => Some((leaf, signed, factor)),
                _ => None,
            };
            let used = path.atoms.iter().zip(&form[1..]).filter(|entry| *entry.1 != 0);
            let mut sum = (form[0], used.map(leaf).collect::<Option<Vec<_>>>()?);
            sum.1.sort_unstable();
            if !found.contains(&sum) && path.is_possible()? {
                found.push(sum);
            }
            (found.len() <= most).then_some(())
        })?;
        Some(found)
    }

    /// Runs `visit` anew for each path, until it fails on one that may be taken.
    fn each_path(
        &mut self,
        terms: &Terms,
        mut visit: impl FnMut(&mut Path) -> Option<()>,
    ) -> Option<()> {
        let mut turns = Vec::new();
        loop {
            let (atoms, known, forms) = Default::default();
            let mut path = Path { terms, prover: self, turns, taken: 0, atoms, known, forms };
            if visit(&mut path).is_none() && path.is_possible()? {
                return None;
            }
            turns = path.turns;
            while turns.pop_if(|turn: &mut Turn| !turn.has_other).is_some() {}
            let Some(last) = turns.last_mut() else { return Some(()) };
            *last = Turn { holds: !last.holds, has_other: false };
        }
    }
}

/// How a comparison went, and whether the other way is still to be tried.
#[derive(Clone, Copy)]
struct Turn {
    holds: bool,
    has_other: bool,
}

struct Path<'a> {
    terms: &'a Terms,
    prover: &'a mut Prover,
    turns: Vec<Turn>,
    taken: usize,
    atoms: Vec<(Atom, (i128, i128))>,
    /// The forms that are not negative on this path.
    known: Vec<Form>,
    forms: HashMap<Term, Form>,
}

impl Path<'_> {
    fn truth(&mut self, term: Term) -> Option<bool> {
        let form = self.form(term)?;
        if let [bit] = form[..] {
            return Some(bit != 0);
        }
        let number = self.read(form, 1, false)?;
        self.is_non_negative(shifted(&number, -1)?)
    }

    /// The integer that `term` is, read as signed or not.
    fn number(&mut self, term: Term, signed: bool) -> Option<Form> {
        let is_leaf = matches!(self.terms.expr(term), Expr::Leaf(_));
        let form = if is_leaf { self.leaf(term, signed)? } else { self.form(term)? };
        self.read(form, self.terms.width(term), signed)
    }

    fn form(&mut self, term: Term) -> Option<Form> {
        if let Some(form) = self.forms.get(&term) {
            return Some(form.clone());
        }
        self.spend(1 + self.atoms.len() / COEFFICIENTS_PER_STEP)?;
        let width = Some(self.terms.width(term)).filter(|&width| width <= 64)?;
        let form = wrapped(&deeper(|| self.compute(term, width))?, width);
        self.forms.insert(term, form.clone());
        Some(form)
    }

    fn compute(&mut self, term: Term, width: u32) -> Option<Form> {
        match *self.terms.expr(term) {
            Expr::Leaf(_) => self.leaf(term, width > 1 && self.prover.signed),
            Expr::Float(..) => None,
            Expr::Const(ref value) => Some(vec![value.to_i64()?.into()]),
            Expr::Select(test, yes, no) => {
                let chosen = if self.truth(test)? { yes } else { no };
                self.form(chosen)
            }
            Expr::Resize(a, _) if self.terms.width(a) > width => self.form(a),
            Expr::Resize(a, signed) => self.number(a, signed),
            Expr::Compare(condition, a, b) => Some(vec![self.compare(condition, a, b)?.into()]),
            Expr::Binary(op @ (Add | Sub), flags, a, b)
                if flags.intersects(Flags::NSW | Flags::NUW) =>
            {
                let signed = flags.contains(Flags::NSW);
                let (a, b) = (self.number(a, signed)?, self.number(b, signed)?);
                let sum = plus(&a, if op == Add { 1 } else { -1 }, &b)?;
                self.assume_within(&sum, extremes(width, signed))?;
                Some(sum)
            }
            Expr::Binary(op, _, a, b) => {
                let (a, b) = (self.form(a)?, self.form(b)?);
                self.binary(op, width, a, b)
            }
        }
    }

    /// A leaf keeps the reading that it first has: the one with the narrower range, or else this.
    fn leaf(&mut self, term: Term, signed: bool) -> Option<Form> {
        let ranges = [self.terms.range(term, false)?, self.terms.range(term, true)?];
        let [if_unsigned, if_signed] = ranges.map(|(low, high)| high - low);
        let best = if if_signed == if_unsigned {
            signed && ranges[1].0 < 0
        } else {
            if_signed < if_unsigned
        };
        let has_other = self.atoms.iter().any(|(atom, _)| *atom == Atom::Leaf(term, !best));
        let signed = if has_other { !best } else { best };
        Some(self.atom(Atom::Leaf(term, signed), ranges[usize::from(signed)]))
    }

    fn compare(&mut self, condition: Condition, a: Term, b: Term) -> Option<bool> {
        if let Condition::Eq | Condition::Ne = condition {
            let width = self.terms.width(a);
            let mut gap = wrapped(&plus(&self.form(a)?, -1, &self.form(b)?)?, width);
            if self.bounds(&gap).is_none_or(|(low, high)| high.max(-low) >> width != 0) {
                gap = self.read(gap, width, true)?;
            }
            let is_zero = self.is_non_negative(scaled(&gap, -1)?)? && self.is_non_negative(gap)?;
            return Some(if condition == Condition::Eq { is_zero } else { !is_zero });
        }
        let signed = condition.is_signed();
        let (a, b) = (self.number(a, signed)?, self.number(b, signed)?);
        let is_upward = condition.holds(std::cmp::Ordering::Greater);
        let gap = if is_upward { plus(&a, -1, &b) } else { plus(&b, -1, &a) }?;
        let margin = i128::from(!condition.holds(std::cmp::Ordering::Equal));
        self.is_non_negative(shifted(&gap, -margin)?)
    }

    fn binary(&mut self, op: BinaryOp, width: u32, a: Form, b: Form) -> Option<Form> {
        if let Add | Sub = op {
            return plus(&a, if op == Add { 1 } else { -1 }, &b);
        }
        let (mut a, mut b) = (self.settled(a, width)?, self.settled(b, width)?);
        if op.is_commutative() && (a.len(), &a) < (b.len(), &b) {
            (a, b) = (b, a);
        }
        let bits = b[0].rem_euclid(1 << width);
        match (op, &a[..], &b[..]) {
            (_, &[a], &[b]) => {
                let [a, b] = [a, b].map(|number| Int::new(width, number));
                Some(vec![eval::binary(op, Flags::empty(), &a, &b).ok()?.to_i64()?.into()])
            }
            (Mul, _, &[factor]) => scaled(&a, factor),
            (And, _, [0]) | (Or, _, [-1]) => Some(b),
            (And, _, [-1]) | (Or | Xor, _, [0]) => Some(a),
            (And | Or, ..) if a == b => Some(a),
            (Xor, _, [-1]) => plus(&[-1], -1, &a),
            (Shl, _, [_]) if bits < width.into() => scaled(&a, 1 << bits),
            (LShr | AShr, _, [_]) if bits < width.into() => {
                let number = self.read(a, width, op == AShr)?;
                self.quotient(number, 1 << bits)
            }
            (And, _, [_]) if bits & (bits + 1) == 0 => self.remainder(a, bits + 1),
            (UDiv | URem, _, [_]) if bits > 0 => {
                let number = self.read(a, width, false)?;
                if op == UDiv { self.quotient(number, bits) } else { self.remainder(number, bits) }
            }
            (Xor, ..) => Some(self.exclusive_or(width, a, b)),
            _ => Some(self.opaque(op, width, vec![a, b])),
        }
    }

    /// Operands that occur twice cancel.
    fn exclusive_or(&mut self, width: u32, a: Form, b: Form) -> Form {
        let operands = |form: Form| match (&form[..], self.atoms.get(form.len().wrapping_sub(2))) {
            ([zeros @ .., 1], Some((Atom::Opaque(Xor, own, parts), _)))
                if *own == width && zeros.iter().all(|&entry| entry == 0) =>
            {
                parts.clone()
            }
            _ => vec![form],
        };
        let (a, b) = (operands(a), operands(b));
        let is_odd = |part: &&Form| a.contains(part) != b.contains(part);
        let mut parts: Vec<Form> = a.iter().chain(&b).filter(is_odd).cloned().collect();
        parts.sort_unstable();
        if parts.len() > 1 {
            self.opaque(Xor, width, parts)
        } else {
            parts.pop().unwrap_or(vec![0])
        }
    }

    fn opaque(&mut self, op: BinaryOp, width: u32, operands: Vec<Form>) -> Form {
        self.atom(Atom::Opaque(op, width, operands), extremes(width, self.prover.signed))
    }

    /// A form with two values becomes one of them.
    fn settled(&mut self, form: Form, width: u32) -> Option<Form> {
        let Some((low, high)) = self.bounds(&form).filter(|&(low, high)| low + 1 == high) else {
            return Some(form);
        };
        let value = if self.is_non_negative(shifted(&form, -high)?)? { high } else { low };
        Some(wrapped(&[value], width))
    }

    /// The number of `width` bits that is congruent to `form`.
    fn read(&mut self, form: Form, width: u32, signed: bool) -> Option<Form> {
        let ((low, high), bounds) = (extremes(width, signed), self.bounds(&form)?);
        if low <= bounds.0 && bounds.1 <= high {
            return Some(form);
        }
        shifted(&self.remainder(shifted(&form, -low)?, 1 << width)?, low)
    }

    fn remainder(&mut self, form: Form, divisor: i128) -> Option<Form> {
        plus(&form, -divisor, &self.quotient(form.clone(), divisor)?)
    }

    fn quotient(&mut self, form: Form, divisor: i128) -> Option<Form> {
        let (low, high) = self.bounds(&form)?;
        let (low, high) = (low.div_euclid(divisor), high.div_euclid(divisor));
        if high - low >= FEW_VALUES {
            let quotient = self.atom(Atom::Quotient(form.clone(), divisor), (low, high));
            self.assume_within(&plus(&form, -divisor, &quotient)?, (0, divisor - 1))?;
            return Some(quotient);
        }
        for quotient in (low + 1..=high).rev() {
            if self.is_non_negative(shifted(&form, -quotient * divisor)?)? {
                return Some(vec![quotient]);
            }
        }
        Some(vec![low])
    }

    fn atom(&mut self, atom: Atom, range: (i128, i128)) -> Form {
        let index = self.atoms.iter().position(|known| known.0 == atom).unwrap_or_else(|| {
            self.atoms.push((atom, range));
            self.atoms.len() - 1
        });
        let mut form = vec![0; index + 2];
        form[index + 1] = 1;
        form
    }

    fn bounds(&self, form: &Form) -> Option<(i128, i128)> {
        let (mut low, mut high) = (form[0], form[0]);
        for (&(_, range), &factor) in self.atoms.iter().zip(&form[1..]) {
            let (a, b) = (range.0.checked_mul(factor)?, range.1.checked_mul(factor)?);
            (low, high) = (low.checked_add(a.min(b))?, high.checked_add(a.max(b))?);
        }
        (low > i128::MIN / 2 && high < i128::MAX / 2).then_some((low, high))
    }

    fn assume_within(&mut self, form: &Form, (low, high): (i128, i128)) -> Option<()> {
        self.known.extend([shifted(form, -low)?, plus(&[high], -1, form)?]);
        Some(())
    }

    /// Takes a turn, unless what is known settles it.
    fn is_non_negative(&mut self, form: Form) -> Option<bool> {
        let (low, high) = self.bounds(&form)?;
        if low >= 0 || high < 0 {
            return Some(low >= 0);
        }
        let sides = [plus(&[-1], -1, &form)?, form];
        let follows =
            |side: &Form| self.known.iter().any(|k| k[1..] == side[1..] && k[0] <= side[0]);
        if let Some(side) = sides.iter().position(follows) {
            return Some(side == 1);
        }
        if self.taken == self.turns.len() {
            let holds = self.allows(&sides[1])?;
            let has_other = holds && self.allows(&sides[0])?;
            self.turns.push(Turn { holds, has_other });
        }
        let holds = self.turns[self.taken].holds;
        self.taken += 1;
        self.known.push(sides[usize::from(holds)].clone());
        Some(holds)
    }

    fn is_possible(&mut self) -> Option<bool> {
        self.allows(&vec![0])
    }

    /// Whether `form` may be non-negative on this path.
    fn allows(&mut self, form: &Form) -> Option<bool> {
        let (atoms, known) = (self.atoms.len(), self.known.len());
        self.spend(OVERHEAD + atoms * known / DIFFERENCES_PER_STEP)?;
        let ranges = self.atoms.iter().map(|atom| atom.1);
        if let Some(answer) = differences_hold(self.known.iter().chain([form]), ranges) {
            return Some(answer);
        }
        // Elimination may combine every two rows, and there is one for each atom and each fact.
        let pairs = (atoms + known).pow(2);
        self.spend(SOLVING + pairs * (OVERHEAD + atoms) / COEFFICIENTS_PER_STEP)?;
        let length = atoms + 1;
        let mut rows: Vec<Row> = self.known.iter().chain([form]).cloned().collect();
        rows.iter_mut().for_each(|row| row.resize(length, 0));
        for (index, &(_, (low, high))) in self.atoms.iter().enumerate() {
            for (constant, sign) in [(-low, 1), (high, -1)] {
                let mut row = vec![0; length];
                (row[0], row[index + 1]) = (constant, sign);
                rows.push(row);
            }
        }
        Some(may_be_solvable(Vec::new(), rows))
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.prover.budget = self.prover.budget.saturating_sub(steps);
        (self.prover.budget > 0).then_some(())
    }
}

/// `a + factor * b`.
fn plus(a: &[i128], factor: i128, b: &[i128]) -> Option<Form> {
    let mut sum = a.to_vec();
    sum.resize(a.len().max(b.len()), 0);
    for (entry, b) in sum.iter_mut().zip(b) {
        *entry = entry.checked_add(factor.checked_mul(*b)?)?;
    }
    Some(trimmed(sum))
}

fn scaled(form: &[i128], factor: i128) -> Option<Form> {
    plus(&[0], factor, form)
}

fn shifted(form: &[i128], by: i128) -> Option<Form> {
    plus(form, 1, &[by])
}

/// The one spelling of all forms that are congruent modulo 2 to the `width`.
fn wrapped(form: &[i128], width: u32) -> Form {
    trimmed(form.iter().map(|entry| entry << (128 - width) >> (128 - width)).collect())
}

fn trimmed(mut form: Form) -> Form {
    form.truncate(form.iter().rposition(|&entry| entry != 0).unwrap_or(0) + 1);
    form
}
