//! Finds the keys that a comparison sorts by, if it is a dictionary order of some.
//!
//! A *key* is a word that depends on one row, and is compared only with the same word of the other.
//! Taking each to be less, equal or greater in turn then tells whether the keys decide in some
//! order. A sort goes by the keys, and not by the comparison, so it has an order whatever that
//! does.

use hashbrown::HashMap;
use indexmap::IndexMap;

use crate::ir::deeper;
use crate::mpc::circuit::{Circuit, Logic, Op, Range, Term, Word};

/// How many words are worked out before the search gives up.
const MOST_STEPS: usize = 1 << 21;

/// Which rows a word depends on, as bits.
type Side = u8;
const FIRST: Side = 1;
const SECOND: Side = 2;
const BOTH: Side = FIRST | SECOND;

/// For each key, the sign of the first row's less the second's, where that is assumed.
type Signs = Vec<Option<i128>>;

/// The keys of the first of two `rows`, each with whether it descends, if the bit `is_after` says
/// that the first belongs after the second by them. All else was made later than the rows.
pub(in crate::mpc) fn keys_of(
    circuit: &Circuit,
    rows: [&[Word]; 2],
    is_after: Word,
) -> Option<Vec<(Word, bool)>> {
    let mut search = Search::new(circuit, rows, is_after)?;
    let (mut signs, mut order): (Signs, _) = (vec![None; search.keys.len()], Vec::new());
    while search.verdict(&mut signs).is_none() {
        let mut decides = |key: usize| {
            let mut trial = signs.clone();
            let [less, greater] = [-1, 1].map(|sign| {
                trial[key] = Some(sign);
                search.verdict(&mut trial)
            });
            (less? != greater?).then_some((key, less?))
        };
        let (key, descends) =
            (0..signs.len()).filter(|&it| signs[it].is_none()).find_map(&mut decides)?;
        order.push((search.keys[key]?, descends));
        signs[key] = Some(0);
    }
    // If equal rows belong after each other, a merge leaves them in reverse.
    (search.verdict(&mut signs) == Some(false) || !order.is_empty()).then_some(order)
}

struct Search<'a> {
    circuit: &'a Circuit,
    /// For each word, the first that is made in the same way of either row, and its side.
    shapes: HashMap<Word, (Word, Side)>,
    /// By what it wraps, the word of the first row that is tested for less, if any is.
    keys: IndexMap<Word, Option<Word>>,
    /// The words that are the difference of a key, or compare it: which, and with what sign.
    tests: HashMap<Word, (usize, i128)>,
    /// Those that are a key of one bit, which its sign tells unless that is 0.
    flags: HashMap<Word, (usize, i128)>,
    /// What the verdict needs, each after its operands.
    steps: Vec<Word>,
    verdict: Word,
    budget: usize,
}

impl<'a> Search<'a> {
    fn new(circuit: &'a Circuit, [first, second]: [&[Word]; 2], verdict: Word) -> Option<Self> {
        let mut shapes = HashMap::new();
        for (&a, &b) in first.iter().zip(second).filter(|(a, b)| a != b) {
            shapes.extend([(a, (a, FIRST)), (b, (a, SECOND))]);
        }
        let start = shapes.keys().max()?.index() + 1;
        let (keys, tests, flags) = Default::default();
        let mut search = Search {
            circuit,
            shapes,
            keys,
            tests,
            flags,
            steps: Vec::new(),
            verdict,
            budget: MOST_STEPS,
        };
        search.find_shapes(start)?;
        search.visit(verdict, &mut hashbrown::HashSet::new())?;
        Some(search)
    }

    fn shape(&self, word: Word) -> (Word, Side) {
        self.shapes.get(&word).copied().unwrap_or((word, 0))
    }

    /// Fails if the comparison does anything but read, and check one row.
    fn find_shapes(&mut self, start: usize) -> Option<()> {
        let mut firsts = HashMap::new();
        for word in self.circuit.words_from(start) {
            let node = &self.circuit[word];
            let (mut op, mut side) = (node.op.clone(), 0);
            op.map_operands(|operand| {
                side |= self.shape(operand).1;
                self.shape(operand).0
            });
            match &mut op {
                Op::Load { .. } => {}
                Op::Stop(..) if side != BOTH => {}
                op if op.is_effect() => return None,
                Op::Sum { terms, .. } => terms.sort_unstable_by_key(|it| (it.word, it.scale)),
                Op::Mul(a, b) | Op::Logic(_, a, b) | Op::Equal(a, b) => {
                    (*a, *b) = (*a.min(b), *a.max(b))
                }
                _ => {}
            }
            let first = *firsts.entry((op, node.range, node.lanes, side == BOTH)).or_insert(word);
            self.shapes.insert(word, (first, side));
        }
        Some(())
    }

    /// Fails unless `word` follows from constants and from tests of keys.
    fn visit(&mut self, word: Word, seen: &mut hashbrown::HashSet<Word>) -> Option<()> {
        if !seen.insert(word) {
            return Some(());
        }
        let node = &self.circuit[word];
        let is_exact = |op: &Op| {
            self.circuit.bounds(op).is_some_and(|it| it.fits(64, true) && node.range.is_within(it))
        };
        let pair = match node.op {
            Op::Less(a, b) | Op::Equal(a, b) => Some(([a, b], 1)),
            Op::Sum { constant: 0, ref terms }
                if let [Term { scale, word: a, .. }, b] = terms[..]
                    && b.scale == scale.wrapping_neg()
                    && is_exact(&node.op) =>
            {
                Some(([a, b.word], scale.signum().into()))
            }
            _ => None,
        };
        match pair.and_then(|(pair, sign)| Some((self.mirrored(pair)?, sign))) {
            Some(((key, way), sign)) => {
                let entry = self.keys.entry(self.circuit.unwrapped_whole(key));
                self.tests.insert(word, (entry.index(), way * sign));
                let ordered = entry.or_default();
                if !matches!(node.op, Op::Equal(..)) && *ordered.get_or_insert(key) != key {
                    return None;
                }
            }
            None if node.op == Op::Const => {}
            None if let (first, side @ (FIRST | SECOND)) = self.shape(word)
                && self.shape(first).1 == FIRST
                && node.range == Range::BIT =>
            {
                let entry = self.keys.entry(first);
                self.flags.insert(word, (entry.index(), if side == FIRST { 1 } else { -1 }));
                if *entry.or_default().get_or_insert(first) != first {
                    return None;
                }
            }
            None if self.shape(word).1 != BOTH => return None,
            None => node.op.operands().try_for_each(|it| deeper(|| self.visit(it, seen)))?,
        }
        self.steps.push(word);
        Some(())
    }

    /// If these are one word of both rows: the first row's, and 1 if that comes first here, or else
    /// -1.
    fn mirrored(&self, [a, b]: [Word; 2]) -> Option<(Word, i128)> {
        match (self.shape(a), self.shape(b)) {
            ((x, FIRST), (y, SECOND)) if x == y => Some((a, 1)),
            ((x, SECOND), (y, FIRST)) if x == y => Some((b, -1)),
            _ => None,
        }
    }

    /// The verdict, if it is the same for all signs that are not assumed.
    fn verdict(&mut self, signs: &mut Signs) -> Option<bool> {
        self.budget = self.budget.checked_sub(self.steps.len())?;
        let mut values = HashMap::new();
        for &word in &self.steps {
            let value = self.bounds(word, signs, &values).unwrap_or(self.circuit[word].range);
            values.insert(word, value);
        }
        let Range { lo, hi } = values[&self.verdict];
        if lo == hi {
            return Some(lo == 1);
        }
        let (open, mut found) = (signs.iter().position(Option::is_none)?, None);
        let agree = [-1, 1, 0].into_iter().all(|sign| {
            signs[open] = Some(sign);
            deeper(|| self.verdict(signs)).is_some_and(|it| *found.get_or_insert(it) == it)
        });
        signs[open] = None;
        found.filter(|_| agree)
    }

    /// What `word` lies between, if more is known than its range.
    fn bounds(&self, word: Word, signs: &Signs, values: &HashMap<Word, Range>) -> Option<Range> {
        let (node, of) = (&self.circuit[word], |it: Word| values[&it]);
        let only = |it: Word| Some(of(it)).filter(|it| it.lo == it.hi).map(|it| it.lo);
        let bit = |is_set: bool| Range::exactly(is_set.into());
        let range = match node.op {
            _ if let Some(&(key, way)) = self.flags.get(&word) => {
                bit(signs[key].filter(|&sign| sign != 0)? == way)
            }
            ref op if let Some(&(key, way)) = self.tests.get(&word) => {
                match (op, signs[key]? * way) {
                    (Op::Less(..), sign) => bit(sign < 0),
                    (Op::Equal(..), sign) => bit(sign == 0),
                    (_, 0) => bit(false),
                    (_, 1) => Range { lo: 1, ..node.range },
                    _ => Range { hi: -1, ..node.range },
                }
            }
            Op::Sum { constant, ref terms } => {
                terms.iter().fold(Range::exactly(constant.into()), |sum, it| {
                    let (lo, hi) = of(it.word).times(Range::exactly(it.scale.into()));
                    Range { lo: sum.lo + lo, hi: sum.hi + hi }
                })
            }
            Op::Mul(a, b) => Some(of(a).times(of(b))).map(|(lo, hi)| Range { lo, hi })?,
            Op::Less(a, b) if of(a).hi < of(b).lo || of(a).lo >= of(b).hi => {
                bit(of(a).hi < of(b).lo)
            }
            Op::Equal(a, b) if of(a).intersect(of(b)).is_none() => bit(false),
            Op::Equal(a, b) => bit(only(a)? == only(b)?),
            Op::Select(test, yes, no) => match only(test) {
                Some(test) => of(if test == 1 { yes } else { no }),
                None => of(yes).hull(of(no)),
            },
            Op::Logic(Logic::And, a, b) => Range::exactly(only(a)? & only(b)?),
            Op::Logic(Logic::Or, a, b) => Range::exactly(only(a)? | only(b)?),
            Op::Logic(Logic::Xor, a, b) => Range::exactly(only(a)? ^ only(b)?),
            Op::Slice { of: whole, shift, width, signed } => of(whole).sliced(shift, width, signed),
            Op::Pick(ref pairs) => of(pairs.iter().find(|pair| only(pair.0) == Some(1))?.1),
            _ => return None,
        };
        // Outside its range it has wrapped around.
        Some(range).filter(|it| it.lo <= it.hi && it.is_within(node.range))
    }
}
