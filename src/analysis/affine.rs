//! Integers and addresses as linear functions of iteration numbers and of other values.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::counted::{nested_step, read};
use super::induction::{bit_width, extended, known_int};
use super::{CountedLoop, Facts, Ranges};
use crate::ir::{BinaryOp, CastOp, Flags, Graph, Logic, Node, Op, Value, extremes};

/// How many operations deep a form is followed. Beyond that a value stands for itself.
const DEPTH: u32 = 48;
/// The most terms in a form.
const TERMS: usize = 12;

/// An unknown integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Atom {
    One,
    /// How many iterations of a theta came before the current one.
    Iteration(Node),
    /// A value, read as signed or not.
    Value(Value, bool),
}

/// An atom, times a scale such as the run-time length of a matrix's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Term {
    pub scale: Option<Atom>,
    pub atom: Atom,
}

/// A sum of distinct terms, in order, each with a coefficient other than 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Affine(SmallVec<[(Term, i128); 2]>);

impl Affine {
    pub(crate) fn of(atom: Atom, coefficient: i128) -> Affine {
        let term = (coefficient != 0).then_some((Term { scale: None, atom }, coefficient));
        Affine(term.into_iter().collect())
    }

    pub(crate) fn constant(value: i128) -> Affine {
        Affine::of(Atom::One, value)
    }

    pub(crate) fn terms(&self) -> &[(Term, i128)] {
        &self.0
    }

    pub(crate) fn coefficient(&self, atom: Atom) -> i128 {
        let term = Term { scale: None, atom };
        self.0.iter().find(|entry| entry.0 == term).map_or(0, |entry| entry.1)
    }

    /// `self + factor * other`, unless that is too big.
    pub(crate) fn plus(self, factor: i128, other: &Affine) -> Option<Affine> {
        let fits = |own: i128| own.checked_mul(factor).is_some_and(|more| more.abs() < 1 << 96);
        let sum = other.0.iter().all(|entry| fits(entry.1)).then(|| self.add(factor, other))?;
        (sum.0.len() <= TERMS).then_some(sum)
    }

    /// The same at any size, for numbers that are known to be small or that count only modulo a word.
    pub(crate) fn add(mut self, factor: i128, other: &Affine) -> Affine {
        for &(term, coefficient) in &other.0 {
            let more = coefficient.wrapping_mul(factor);
            match self.0.binary_search_by_key(&term, |entry| entry.0) {
                Ok(index) => self.0[index].1 = self.0[index].1.wrapping_add(more),
                Err(index) => self.0.insert(index, (term, more)),
            }
        }
        self.0.retain(|entry| entry.1 != 0);
        self
    }

    pub(crate) fn shifted(self, by: i128) -> Affine {
        self.add(by, &Affine::constant(1))
    }

    /// Its atoms, scales too.
    pub(crate) fn atoms(&self) -> impl Iterator<Item = Atom> {
        let all = self.0.iter().flat_map(|(term, _)| term.scale.into_iter().chain([term.atom]));
        all.filter(|&atom| atom != Atom::One)
    }

    /// With the form that `meaning` gives in the place of each atom. That of a scale must be an atom,
    /// and that of a scaled atom must have no scale.
    pub(crate) fn substituted(&self, mut meaning: impl FnMut(Atom) -> Option<Affine>) -> Affine {
        let mut of = |atom: Atom| (atom != Atom::One).then(|| meaning(atom)).flatten();
        self.0.iter().fold(Affine::default(), |sum, &(Term { scale, atom }, factor)| {
            let mut own = of(atom).unwrap_or_else(|| Affine::of(atom, 1));
            if let Some(scale) = scale {
                let scale = of(scale).map_or(scale, |form| form.0[0].0.atom);
                own = own.scaled(scale).expect("a scaled atom stands for a plain form");
            }
            sum.add(factor, &own)
        })
    }

    pub(crate) fn as_constant(&self) -> Option<i128> {
        let is_constant =
            self.0.iter().all(|(term, _)| (term.scale, term.atom) == (None, Atom::One));
        is_constant.then(|| self.coefficient(Atom::One))
    }

    /// The form with the least coefficients that gives the same number modulo 2 to the `bits`.
    pub(crate) fn wrapped(mut self, bits: u32) -> Affine {
        self.0.iter_mut().for_each(|entry| entry.1 = entry.1 << (128 - bits) >> (128 - bits));
        self.0.retain(|entry| entry.1 != 0);
        self
    }

    /// The terms that pass `test`, and the others.
    pub(crate) fn partition(&self, test: impl Fn(Term, i128) -> bool) -> (Affine, Affine) {
        let (passed, others) =
            self.0.iter().copied().partition(|&(term, factor)| test(term, factor));
        (Affine(passed), Affine(others))
    }

    /// The form without its constant, and that constant.
    pub(crate) fn without_constant(&self) -> (Affine, i128) {
        let varying = self.partition(|term, _| term != Term { scale: None, atom: Atom::One }).0;
        (varying, self.coefficient(Atom::One))
    }

    /// The form over a `divisor` of all its coefficients.
    pub(crate) fn over(mut self, divisor: i128) -> Affine {
        self.0.iter_mut().for_each(|entry| entry.1 /= divisor);
        self
    }

    /// The greatest number that divides all its coefficients, which is 0 if it has none.
    pub(crate) fn divisor(&self) -> i128 {
        self.0.iter().fold(0, |divisor, entry| num_integer::gcd(divisor, entry.1))
    }

    /// Its least and greatest values, given those of each atom.
    pub(crate) fn range(&self, of: impl Fn(Atom) -> Option<(i128, i128)>) -> Option<(i128, i128)> {
        self.0.iter().try_fold((0i128, 0i128), |(low, high), &(term, factor)| {
            let (first, last) = match term {
                Term { scale: None, atom: Atom::One } => (1, 1),
                Term { scale: None, atom } => of(atom)?,
                _ => return None,
            };
            let (a, b) = (first.checked_mul(factor)?, last.checked_mul(factor)?);
            Some((low.checked_add(a.min(b))?, high.checked_add(a.max(b))?))
        })
    }

    /// Computes it modulo 2 to the `width`, from each atom at that width. The constant is added
    /// last, so forms that differ in nothing else share the rest.
    pub(crate) fn spell(
        &self,
        logic: &mut Logic,
        (width, flags): (u32, Flags),
        mut value: impl FnMut(&mut Logic, Atom) -> Value,
    ) -> Value {
        let apply = |logic: &mut Logic, op, a, b| logic.node(Op::Binary(op), flags, &[a, b])[0];
        let ((varying, constant), mut parts) = (self.without_constant(), Vec::new());
        for &(Term { scale, atom }, factor) in varying.terms() {
            let atoms = [atom].into_iter().filter(|&it| it != Atom::One).chain(scale);
            let mut factors: Vec<Value> = atoms.map(|atom| value(logic, atom)).collect();
            factors.extend((factor != 1).then(|| logic.int(width, factor)));
            parts.extend(factors.into_iter().reduce(|a, b| apply(logic, BinaryOp::Mul, a, b)));
        }
        parts.extend((constant != 0 || parts.is_empty()).then(|| logic.int(width, constant)));
        let sum = parts.into_iter().reduce(|a, b| apply(logic, BinaryOp::Add, a, b));
        logic.here(sum.expect("there is a constant if there is nothing else"))
    }

    pub(crate) fn iterates(&self) -> bool {
        self.0.iter().any(|(term, _)| matches!(term.atom, Atom::Iteration(_)))
    }

    pub(crate) fn scaled(mut self, scale: Atom) -> Option<Affine> {
        let was_plain = self.0.iter_mut().all(|(term, _)| term.scale.replace(scale).is_none());
        was_plain.then_some(self)
    }
}

/// A pointer as another pointer and an offset in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Located {
    pub base: Value,
    /// It holds modulo 2 to the `bits`, since addresses wrap around.
    pub offset: Affine,
    pub bits: u32,
    /// Whether the offset also holds as an integer, or the pointer is poison.
    pub is_exact: bool,
}

impl Located {
    /// How many bytes beyond this `other` is, the short way round, if that is a constant.
    pub(crate) fn distance_to(&self, other: &Located) -> Option<i128> {
        let difference = other.offset.clone().plus(-1, &self.offset)?.wrapped(self.bits);
        difference.as_constant().filter(|_| self.base == other.base)
    }
}

/// Which number a pattern of bits stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Reading {
    Exact {
        signed: bool,
    },
    /// Any number with these 64 bits, as is enough for a part of an address.
    Modular,
}

/// Finds the forms of values. A form equals its value wherever that is computed and not poison.
pub(crate) struct Forms<'a> {
    graph: &'a Graph,
    ranges: &'a Ranges,
    known: HashMap<(Value, Reading), Affine>,
    /// Whether a loop's variable stands for itself.
    keeps_variables: bool,
}

impl<'a> Forms<'a> {
    pub(crate) fn new(graph: &'a Graph, ranges: &'a Ranges) -> Self {
        Forms { graph, ranges, known: HashMap::new(), keeps_variables: false }
    }

    /// Forms with no iteration numbers, which can be computed from the values that they name.
    pub(crate) fn of_values(graph: &'a Graph, ranges: &'a Ranges) -> Self {
        Forms { keeps_variables: true, ..Forms::new(graph, ranges) }
    }

    /// The loop that `value` is a variable of, and its index there.
    fn variable(&self, value: Value) -> Option<(Node, usize)> {
        self.graph
            .entry_input(value)
            .filter(|it| self.graph.is_theta(it.0) && !self.keeps_variables)
    }

    /// An integer of up to 64 bits.
    pub(crate) fn integer(&mut self, value: Value, signed: bool) -> Affine {
        self.form(value, Reading::Exact { signed }, DEPTH)
    }

    /// The least and the greatest value of `atom`, where those are known.
    pub(crate) fn range(&self, atom: Atom) -> Option<(i128, i128)> {
        match atom {
            Atom::One => Some((1, 1)),
            Atom::Value(value, signed) => Some(self.ranges.facts(value)?.range(signed)),
            Atom::Iteration(theta) => {
                let counted = CountedLoop::new(self.graph, theta)?;
                let by_counter = || {
                    let counter = self.graph.loop_var(theta, counted.thread).argument;
                    let facts = self.ranges.facts(counter)?;
                    let [signed, unsigned] = [true, false].map(|it| facts.range(it));
                    let span = (signed.1 - signed.0).min(unsigned.1 - unsigned.0);
                    Some(span / i128::from(counted.step).abs())
                };
                Some((0, counted.count.map(|count| i128::from(count) - 1).or_else(by_counter)?))
            }
        }
    }

    pub(crate) fn address(&mut self, pointer: Value) -> Located {
        let (mut base, mut offset) = (self.graph.source(pointer), Affine::default());
        let (bits, mut is_exact) = (bit_width(self.graph, pointer).unwrap_or(64), true);
        for _ in 0..DEPTH {
            let Some((below, step, is_exact_step)) = self.address_step(base) else { break };
            let Some(sum) = offset.clone().plus(1, &step) else { break };
            (base, offset) = (self.graph.source(below), sum.clone().wrapped(bits));
            is_exact &= is_exact_step && offset == sum;
        }
        Located { base, offset, bits, is_exact }
    }

    /// The pointer that `pointer` is made from, the bytes between them, and whether those are exact.
    fn address_step(&mut self, pointer: Value) -> Option<(Value, Affine, bool)> {
        let graph = self.graph;
        if let Some((theta, index)) = self.variable(pointer) {
            let step = nested_step(graph, theta, index)?;
            let travel = Affine::of(Atom::Iteration(theta), step.offset.into());
            return Some((graph.input(theta, index), travel, step.exact_unsigned));
        }
        let node = graph.producer(pointer)?;
        let address = graph.address(node)?;
        let mut sum = Affine::constant(address.offset.into());
        let mut is_exact = graph.flags(node).contains(Flags::INBOUNDS);
        for (index, stride) in address.terms {
            let width =
                bit_width(graph, index).filter(|&w| Some(w) <= bit_width(graph, pointer))?;
            let exact = self.integer(index, true);
            let form =
                if width == 64 { self.form(index, Reading::Modular, DEPTH) } else { exact.clone() };
            is_exact &= form == exact;
            sum = sum.plus(stride.into(), &form)?;
        }
        Some((address.base, sum, is_exact))
    }

    fn form(&mut self, value: Value, reading: Reading, depth: u32) -> Affine {
        if let Some(known) = self.known.get(&(value, reading)) {
            return known.clone();
        }
        let source = self.graph.source(value);
        let signed = reading != Reading::Exact { signed: false };
        let mut form = self.expand(source, reading, depth);
        if form.is_none() && self.is_non_negative(value) {
            form = self.expand(source, Reading::Exact { signed: !signed }, depth);
        }
        let form = form.unwrap_or_else(|| Affine::of(self.atom(source, signed), 1));
        self.known.insert((value, reading), form.clone());
        form
    }

    fn expand(&mut self, value: Value, reading: Reading, depth: u32) -> Option<Affine> {
        let (graph, depth) = (self.graph, depth.checked_sub(1)?);
        let signed = reading != Reading::Exact { signed: false };
        if let Some(constant) = known_int(graph, value) {
            return read(constant, signed).map(Affine::constant);
        }
        if let Some((narrow, extends_sign)) = extended(graph, value) {
            let keeps = signed || !extends_sign || self.is_non_negative(narrow);
            return keeps
                .then(|| self.form(narrow, Reading::Exact { signed: extends_sign }, depth));
        }
        let Some(node) = graph.producer(value) else {
            return self.induction(value, reading, depth);
        };
        match *graph.op(node)? {
            Op::Binary(op) => self.binary(node, op, reading, depth),
            Op::Cast(CastOp::Trunc, _) => {
                let wide = graph.input(node, 0);
                let fits =
                    self.ranges.facts(wide)?.significant_bits(signed) <= bit_width(graph, value)?;
                fits.then(|| self.form(wide, reading, depth))
            }
            _ => None,
        }
    }

    fn binary(&mut self, node: Node, op: BinaryOp, reading: Reading, depth: u32) -> Option<Affine> {
        let graph = self.graph;
        let (a, b) = (graph.input(node, 0), graph.input(node, 1));
        let (x, y) = (self.ranges.facts(a)?, self.ranges.facts(b)?);
        let is_disjoint = op == BinaryOp::Or
            && (graph.flags(node).contains(Flags::DISJOINT)
                || x.possible_ones() & y.possible_ones() == 0);
        if let Reading::Exact { signed } = reading {
            let promised = graph.flags(node).contains(if signed { Flags::NSW } else { Flags::NUW });
            if !(is_disjoint || promised || Facts::cannot_wrap(op, signed, x, y)) {
                return self.decrement(node, reading, depth).filter(|_| op == BinaryOp::Add);
            }
        }
        let mut form = |value: Value| self.form(value, reading, depth);
        match op {
            _ if op == BinaryOp::Add || is_disjoint => form(a).plus(1, &form(b)),
            BinaryOp::Sub => form(a).plus(-1, &form(b)),
            BinaryOp::Shl => {
                let amount = known_int(graph, b)?.to_u64().filter(|&amount| amount < 64)?;
                Affine::default().plus(1 << amount, &form(a))
            }
            BinaryOp::Mul => {
                let (first, second) = (form(a), form(b));
                let signed = reading != Reading::Exact { signed: false };
                match (first.as_constant(), second.as_constant()) {
                    (Some(factor), _) => Affine::default().plus(factor, &second),
                    (_, Some(factor)) => Affine::default().plus(factor, &first),
                    _ if !second.iterates() => first.scaled(self.scale(b, &second, signed)),
                    _ if !first.iterates() => second.scaled(self.scale(a, &first, signed)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// An unsigned sum with a negative constant, which wraps as a sum but not as a difference.
    fn decrement(&mut self, node: Node, reading: Reading, depth: u32) -> Option<Affine> {
        let operand = self.graph.input(node, 0);
        let amount = read(known_int(self.graph, self.graph.input(node, 1))?, true)?;
        if amount >= 0 || reading != (Reading::Exact { signed: false }) {
            return None;
        }
        let difference = self.form(operand, reading, depth).plus(1, &Affine::constant(amount))?;
        let only_grows = difference.terms().iter().all(|&(term, coefficient)| {
            coefficient > 0 && term.scale.is_none() && !matches!(term.atom, Atom::Value(..))
        });
        let stays = only_grows || self.ranges.facts(operand)?.range(false).0 + amount >= 0;
        stays.then_some(difference)
    }

    fn induction(&mut self, argument: Value, reading: Reading, depth: u32) -> Option<Affine> {
        let graph = self.graph;
        let (theta, index) = self.variable(argument)?;
        let (step, initial) = (nested_step(graph, theta, index)?, graph.input(theta, index));
        if let Reading::Exact { signed } = reading {
            let (least, greatest) = extremes(bit_width(graph, argument)?, signed);
            let stays = |value: Value, steps: u64| {
                let travel = i128::from(step.offset).saturating_mul(steps.into());
                let (low, high) = self.ranges.facts(value)?.range(signed);
                Some(least - low <= travel && travel <= greatest - high)
            };
            let by_count = || stays(initial, CountedLoop::new(graph, theta)?.count? - 1);
            if !(step.is_exact(signed) || stays(argument, 1)? || by_count() == Some(true)) {
                return None;
            }
        }
        let start = self.form(initial, reading, depth);
        start.plus(step.offset.into(), &Affine::of(Atom::Iteration(theta), 1))
    }

    /// One atom for a factor whose form is `form`.
    fn scale(&self, value: Value, form: &Affine, signed: bool) -> Atom {
        match *form.terms() {
            [(Term { scale: None, atom }, 1)] => atom,
            _ => self.atom(self.graph.source(value), signed),
        }
    }

    fn atom(&self, value: Value, signed: bool) -> Atom {
        Atom::Value(value, signed || self.is_non_negative(value))
    }

    fn is_non_negative(&self, value: Value) -> bool {
        self.ranges.facts(value).is_some_and(|facts| facts.is_non_negative())
    }
}
