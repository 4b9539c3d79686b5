//! Recurrences of the form `state = matrix * state + offset`, among numbers or among bits.

use hashbrown::HashMap;

use super::super::operator::Operator;
use super::draft::Draft;
use super::fold;
use super::step::Step;
use super::summary::{Family, Recurrence};
use super::terms::{Expr, Term, Terms};
use crate::ir::BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
use crate::ir::{BinaryOp, Condition, Flags, Int, Words};

/// The most variables that may feed each other.
const MOST_VARIABLES: usize = 4;

/// A factor for each variable, and then the offset.
type Row = Vec<Term>;

/// Words of one width, with a sum and a product.
#[derive(Clone, Copy)]
struct Ring {
    plus: BinaryOp,
    times: BinaryOp,
    width: u32,
}

pub(super) fn recognize(step: &mut Step) -> Option<Recurrence> {
    let full = step.terms.width(step.state[0].leaf);
    let is_uniform = step.state.iter().all(|state| step.terms.width(state.leaf) == full);
    if !is_uniform || step.state.len() > MOST_VARIABLES {
        return None;
    }
    // Variables that are masked in each iteration are linear in the bits that they keep.
    let bits = step.state.iter().map(|it| it.reached.map_or(full, |it| it.significant_bits(false)));
    let rings = [full, bits.max()?].into_iter().flat_map(|width| {
        [Ring { plus: Add, times: Mul, width }, Ring { plus: Xor, times: And, width }]
    });
    let state = step.leaves();
    let rows = |ring: Ring| Some((ring, ring.rows(&mut step.terms, &state, &step.next)?));
    let (ring, rows) = rings.into_iter().find_map(rows)?;
    Some(match rows[..] {
        [ref row] if ring.width == full && row[0] == ring.one(&mut step.terms) => {
            fold::of(step, Operator::of(ring.plus)?, row[1], Int::new(full, 0))
        }
        [ref row] if ring.width == full && ring.is_switch(&mut step.terms, row[0]) => {
            ring.with_resets(step, row)
        }
        _ => ring.with_matrix(step, &rows),
    })
}

/// The factor and the offset that make `next` of `state`.
pub(super) fn coefficients(terms: &mut Terms, state: Term, next: Term) -> Option<[Term; 2]> {
    let ring = Ring { plus: Add, times: Mul, width: terms.width(state) };
    ring.rows(terms, &[state], &[next])?.pop()?.try_into().ok()
}

impl Ring {
    fn one(self, terms: &mut Terms) -> Term {
        terms.int(self.width, if self.plus == Add { 1 } else { -1 })
    }

    fn family(self) -> Family {
        if self.plus == Add { Family::Linear } else { Family::Bitwise }
    }

    /// The row that gives the variable at `index` as it is.
    fn unit(self, terms: &mut Terms, count: usize, index: usize) -> Row {
        let mut row = vec![terms.int(self.width, 0); count + 1];
        row[index] = self.one(terms);
        row
    }

    fn rows(self, terms: &mut Terms, state: &[Term], next: &[Term]) -> Option<Vec<Row>> {
        let mut rows: HashMap<Term, Row> = HashMap::new();
        for term in terms.within(next) {
            let row = match state.iter().position(|&leaf| leaf == term) {
                _ if terms.width(term) < self.width => None,
                Some(index) => Some(self.unit(terms, state.len(), index)),
                None if terms.is_free(term) => {
                    let zero = terms.int(self.width, 0);
                    let offset = terms.resize(&term, self.width, false);
                    Some([vec![zero; state.len()], vec![offset]].concat())
                }
                None => self.row(terms, term, &rows),
            };
            rows.extend(row.map(|row| (term, row)));
        }
        next.iter().map(|next| rows.get(next).cloned()).collect()
    }

    fn row(self, terms: &mut Terms, term: Term, rows: &HashMap<Term, Row>) -> Option<Row> {
        let (op, flags, a, b) = match *terms.expr(term) {
            Expr::Resize(a, _) => return rows.get(&a).cloned(),
            Expr::Select(test, yes, no) if terms.is_free(test) => {
                let arms = rows.get(&yes)?.iter().zip(rows.get(&no)?);
                return Some(arms.map(|(yes, no)| terms.select(&test, yes, no)).collect());
            }
            Expr::Binary(op, flags, a, b) if op.is_commutative() && terms.is_free(a) => {
                (op, flags, b, a)
            }
            Expr::Binary(op, flags, a, b) => (op, flags, a, b),
            _ => return None,
        };
        let (left, right, ones) = (rows.get(&a)?, rows.get(&b)?, terms.int(self.width, -1));
        let free = terms.is_free(b).then(|| right[right.len() - 1]);
        let each = |terms: &mut Terms, op: BinaryOp, left: &Row, right: &Row| -> Row {
            left.iter().zip(right).map(|(a, b)| terms.binary(op, a, b)).collect()
        };
        let scaled =
            |terms: &mut Terms, by: Term| each(terms, self.times, left, &vec![by; left.len()]);
        let shared =
            terms.facts(a).zip(terms.facts(b)).map(|(a, b)| a.possible_ones() & b.possible_ones());
        let is_disjoint = flags.contains(Flags::DISJOINT) || shared == Some(0);
        Some(match (self.plus, op) {
            _ if op == self.plus => each(terms, op, left, right),
            _ if op == self.times => scaled(terms, free?),
            (_, Or | Xor) if is_disjoint => each(terms, self.plus, left, right),
            (Add, Sub) => each(terms, Sub, left, right),
            (Add, Xor) if free == Some(ones) => each(terms, Sub, right, left),
            (Add, And) if free == Some(ones) => left.clone(),
            (Add, Shl) if free.is_some() => {
                let one = terms.int(terms.width(b), 1);
                let factor = terms.binary(Shl, &one, &b);
                let factor = terms.resize(&factor, self.width, false);
                scaled(terms, factor)
            }
            (Xor, Or) => {
                let others = terms.not(free?);
                let kept = scaled(terms, others);
                each(terms, Xor, &kept, right)
            }
            _ => return None,
        })
    }

    /// Whether `factor` only chooses between zero and one.
    fn is_switch(self, terms: &mut Terms, factor: Term) -> bool {
        let range = terms.range(factor, self.plus == Xor);
        range.is_some_and(
            |(low, high)| if self.plus == Add { high <= 1 } else { low >= -1 && high <= 0 },
        )
    }

    /// A summary is whether the variable is kept, and what is added to it or replaces it.
    fn with_resets(self, step: &mut Step, row: &Row) -> Recurrence {
        let (one, zero) = (self.one(&mut step.terms), step.terms.int(self.width, 0));
        let keeps = step.terms.compare(Condition::Eq, &row[0], &one);
        let only_assigns = step.are_equal(keeps, &[row[1]], &[zero]);
        let family = if only_assigns { Family::Latest } else { self.family() };
        let after = |terms: &mut Terms, summary: &[Term], before: Term| {
            let kept =
                if only_assigns { before } else { terms.binary(self.plus, &before, &summary[1]) };
            terms.select(&summary[0], &kept, &summary[1])
        };
        let identity = vec![true.into(), Int::new(self.width, 0)];
        Draft { family, lift: vec![keeps, row[1]], identity }.finish(
            step,
            &|terms, a, b| vec![terms.binary(And, &a[0], &b[0]), after(terms, b, a[1])],
            &|terms, summary, state| vec![after(terms, summary, state[0])],
        )
    }

    /// A summary has the entries in which some run of iterations differs from the unit matrix.
    fn with_matrix(self, step: &mut Step, rows: &[Row]) -> Recurrence {
        let (count, terms) = (rows.len(), &mut step.terms);
        let unit: Vec<Row> = (0..count).map(|index| self.unit(terms, count, index)).collect();
        let places = (0..count).flat_map(|row| (0..=count).map(move |column| (row, column)));
        let mut varies: Vec<Vec<bool>> = rows
            .iter()
            .zip(&unit)
            .map(|(a, b)| a.iter().zip(b).map(|(a, b)| a != b).collect())
            .collect();
        for through in 0..count {
            for (row, column) in places.clone() {
                varies[row][column] |= varies[row][through] && varies[through][column];
            }
        }
        let places: Vec<_> = places.filter(|&(row, column)| varies[row][column]).collect();
        let packed = |rows: &[Row]| places.iter().map(|&(r, c)| rows[r][c]).collect::<Vec<_>>();
        let unpacked = |summary: &[Term]| {
            let mut rows = unit.clone();
            places.iter().zip(summary).for_each(|(&(row, column), &word)| rows[row][column] = word);
            rows
        };
        let identity =
            packed(&unit).iter().filter_map(|&term| terms.value(term).cloned()).collect();
        let combine = |terms: &mut Terms, earlier: &[Term], later: &[Term]| {
            let (earlier, later) = (unpacked(earlier), unpacked(later));
            let entry = |&(row, column): &(usize, usize)| {
                let inputs: Vec<Term> = earlier.iter().map(|row| row[column]).collect();
                self.product(terms, &later[row], &inputs, column == count)
            };
            places.iter().map(entry).collect()
        };
        let apply = |terms: &mut Terms, summary: &[Term], state: &[Term]| {
            let full = terms.width(state[0]);
            let state: Vec<_> =
                state.iter().map(|it| terms.resize(it, self.width, false)).collect();
            let next = |row: &Row| {
                let next = self.product(terms, row, &state, true);
                terms.resize(&next, full, false)
            };
            unpacked(summary).iter().map(next).collect()
        };
        Draft { family: self.family(), lift: packed(rows), identity }.finish(step, &combine, &apply)
    }

    fn product(self, terms: &mut Terms, row: &Row, inputs: &[Term], has_offset: bool) -> Term {
        let start = if has_offset { row[inputs.len()] } else { terms.int(self.width, 0) };
        row.iter().zip(inputs).fold(start, |sum, (factor, input)| {
            let part = terms.binary(self.times, factor, input);
            terms.binary(self.plus, &sum, &part)
        })
    }
}
