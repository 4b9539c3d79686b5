//! The affine dependence test: can two accesses, in different iterations of a loop, share a byte?
//!
//! Each address is an affine form. The loops and branches around an access give constraints on the
//! same unknowns. Whatever is computed inside the loop is a separate unknown for each of the two
//! iterations, and the rest is shared. The accesses are independent if no integers satisfy it all.
//!
//! Addresses wrap around. So unless both offsets are exact, the constraints must also show that the
//! two are not a multiple of the address space apart.

use std::rc::Rc;

use hashbrown::HashMap;

use super::affine::{Affine, Atom, Forms, Located, Term};
use super::induction::without_negation;
use super::integer_system::{Row, common_divisor, may_be_solvable};
use super::{CountedLoop, Ranges};
use crate::ir::{BinaryOp, Condition, Graph, Node, Op, Region, Type, Value};

/// The most constraints that are kept around an access; the innermost stay.
const CONSTRAINTS: usize = 24;
/// Up to this many distances between two addresses are tried one by one.
const DISTANCES: i128 = 16;
/// A loop is taken to have fewer iterations than this: over a month's, at one in a nanosecond.
const ITERATIONS: i128 = 1 << 52;

/// Forms that are at least 0 whenever some region runs.
type Context = Rc<[Affine]>;

/// Holds of two iterations if its first form in the earlier one and its second in the later one add
/// up to at least 0. Neither has a scale.
pub(crate) type Relation = [Affine; 2];

/// That the later one is at least `lag` iterations of `theta` after the earlier.
pub(crate) fn after(lag: i128, theta: Node) -> Relation {
    let iteration = Atom::Iteration(theta);
    [Affine::of(iteration, -1), Affine::of(iteration, 1).shifted(-lag)]
}

/// The bytes from an address on, as accessed in a region.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    start: Located,
    size: i64,
    region: Region,
}

impl Span {
    pub(crate) fn base(&self) -> Value {
        self.start.base
    }

    /// Whether the two lie a constant apart and share no byte, within one iteration of every loop.
    pub(crate) fn is_beside(&self, other: &Span) -> bool {
        let distance = self.start.distance_to(&other.start);
        distance.is_some_and(|d| d >= self.size.into() || -d >= other.size.into())
    }

    /// The bytes of both and those between, if they lie a constant apart. `region` holds both.
    pub(crate) fn joined(&self, other: &Span, region: Region) -> Option<Span> {
        let distance = i64::try_from(self.start.distance_to(&other.start)?).ok()?;
        let (low, high) = if distance < 0 { (other, self) } else { (self, other) };
        let is_exact = low.start.is_exact && high.start.is_exact;
        let size = low.size.max(distance.abs() + high.size);
        Some(Span { start: Located { is_exact, ..low.start.clone() }, size, region })
    }
}

pub(crate) struct DependenceTest<'a> {
    graph: &'a Graph,
    ranges: &'a Ranges,
    forms: Forms<'a>,
    contexts: HashMap<Region, Context>,
}

impl<'a> DependenceTest<'a> {
    pub(crate) fn new(graph: &'a Graph, ranges: &'a Ranges) -> Self {
        DependenceTest { graph, ranges, forms: Forms::new(graph, ranges), contexts: HashMap::new() }
    }

    pub(crate) fn span(&mut self, pointer: Value, size: i64) -> Span {
        Span { start: self.forms.address(pointer), size, region: self.graph.region_of(pointer) }
    }

    /// Whether `late` may touch, in a later iteration of `theta`, a byte that `early` did. The
    /// spans have one base, from outside the loop; `is_inside` tells which atoms are not.
    pub(crate) fn may_meet(
        &mut self,
        theta: Node,
        spans: [&Span; 2],
        is_inside: &dyn Fn(Atom) -> bool,
    ) -> bool {
        self.may_meet_after(1, theta, spans, is_inside)
    }

    /// The same, with `late` at least `lag` iterations after `early`.
    pub(crate) fn may_meet_after(
        &mut self,
        lag: i128,
        theta: Node,
        spans: [&Span; 2],
        is_inside: &dyn Fn(Atom) -> bool,
    ) -> bool {
        self.may_meet_where(&[&after(lag, theta)], spans, is_inside)
    }

    /// The same, for any two iterations of which all `conditions` hold.
    pub(crate) fn may_meet_where(
        &mut self,
        conditions: &[&Relation],
        [early, late]: [&Span; 2],
        is_inside: &dyn Fn(Atom) -> bool,
    ) -> bool {
        let contexts = [early, late].map(|span| self.context(span.region));
        let mut system = System::new(self.ranges, is_inside);
        for (copy, context) in contexts.iter().enumerate() {
            context.iter().for_each(|form| system.require(&[(form, copy, 1)], 0));
        }
        for [of_early, of_late] in conditions {
            system.require(&[(of_late, 1, 1), (of_early, 0, 1)], 0);
        }

        let offsets = [(&early.start.offset, 0, 1), (&late.start.offset, 1, -1)];
        let mut scales =
            offsets.iter().flat_map(|o| o.0.terms()).filter_map(|(term, _)| term.scale);
        let scale = scales.next();
        if scale.is_some_and(is_inside) || scales.any(|other| Some(other) != scale) {
            return true;
        }
        let (within_row, rows) =
            (system.row(&offsets, None), scale.map(|_| system.row(&offsets, scale)));
        let overlap = (1 - i128::from(early.size), i128::from(late.size) - 1);
        if !(early.start.is_exact && late.start.is_exact)
            && system.may_wrap_into(
                &within_row,
                rows.as_ref().zip(scale),
                overlap,
                early.start.bits,
            )
        {
            return true;
        }
        let scale = scale.map(|scale| system.row(&[(&Affine::of(scale, 1), 0, 1)], None));
        if let Some((rows, scale)) = rows.as_ref().zip(scale)
            && system.may_leave_row(&within_row, rows, &scale, overlap)
        {
            return true;
        }
        system.may_lie_in(&within_row, overlap, rows.as_slice())
    }

    fn context(&mut self, region: Region) -> Context {
        let graph = self.graph;
        let (mut path, mut at) = (Vec::new(), region);
        let mut context = loop {
            let owner = graph.owner(at).filter(|&owner| graph.symbol(owner).is_none());
            match (self.contexts.get(&at), owner) {
                (Some(known), _) => break known.clone(),
                (None, None) => break Context::default(),
                (None, Some(owner)) => {
                    path.push((std::mem::replace(&mut at, graph.parent(owner)), owner))
                }
            }
        };
        for (region, owner) in path.into_iter().rev() {
            let mut forms = context.to_vec();
            self.enter(region, owner, &mut forms);
            context = forms[forms.len().saturating_sub(CONSTRAINTS)..].into();
            self.contexts.insert(region, context.clone());
        }
        context
    }

    /// The forms that are all at least 0 just when an arm or an iteration runs, given that its
    /// gamma or theta does. A loop has one.
    pub(crate) fn conditions(&mut self, region: Region) -> Option<Vec<Affine>> {
        let owner = self.graph.owner(region)?;
        let mut forms = self.context(self.graph.parent(owner)).to_vec();
        let around = forms.len();
        self.enter(region, owner, &mut forms).then(|| forms.split_off(around))
    }

    /// Adds what holds in `region` to the `forms` around it, and tells if that is all there is to
    /// it.
    fn enter(&mut self, region: Region, owner: Node, forms: &mut Vec<Affine>) -> bool {
        let graph = self.graph;
        if graph.is_theta(owner) {
            return self.iteration_bound(owner, forms).map(|bound| forms.push(bound)).is_some();
        }
        let predicate = graph.input(owner, 0);
        graph.ty(predicate) == Type::I1
            && self.assume(predicate, graph.arm_index(region) == 1, 2, forms)
    }

    fn assume(
        &mut self,
        predicate: Value,
        holds: bool,
        depth: u32,
        forms: &mut Vec<Affine>,
    ) -> bool {
        let graph = self.graph;
        let (predicate, holds) = without_negation(graph, graph.source(predicate), holds);
        let Some(node) = graph.producer(predicate) else { return false };
        match graph.op(node) {
            Some(&Op::Compare(condition)) => {
                let condition = if holds { condition } else { condition.negated() };
                let (a, b) = (graph.input(node, 0), graph.input(node, 1));
                let sides = match condition {
                    Condition::Eq => &[Condition::Sle, Condition::Sge][..],
                    Condition::Ne
                        if self.ranges.facts(b).is_some_and(|b| b.range(false).1 == 0) =>
                    {
                        &[Condition::Ugt]
                    }
                    Condition::Ne => &[],
                    _ => &[condition],
                };
                let before = forms.len();
                forms.extend(sides.iter().filter_map(|&side| self.margin(side, a, b)));
                forms.len() - before == sides.len().max(1)
            }
            Some(&Op::Binary(op))
                if depth > 0 && op == [BinaryOp::Or, BinaryOp::And][usize::from(holds)] =>
            {
                let [a, b] =
                    [0, 1].map(|it| self.assume(graph.input(node, it), holds, depth - 1, forms));
                a && b
            }
            _ => false,
        }
    }

    /// A form that is at least 0 just when the ordering `condition` holds of `a` and `b`.
    fn margin(&mut self, condition: Condition, a: Value, b: Value) -> Option<Affine> {
        self.ranges.facts(a).and(self.ranges.facts(b))?;
        let [a, b] = [a, b].map(|value| self.forms.integer(value, condition.is_signed()));
        let (low, high) = if condition.holds(std::cmp::Ordering::Less) { (a, b) } else { (b, a) };
        let strict = !condition.holds(std::cmp::Ordering::Equal);
        let margin = high.plus(-1, &low)?.plus(-1, &Affine::constant(strict.into()))?;
        margin.terms().iter().all(|(term, _)| term.scale.is_none()).then_some(margin)
    }

    /// An iteration runs only if the one before passed the test. The first has none before it, so
    /// what holds `around` the loop must say as much.
    fn iteration_bound(&mut self, theta: Node, around: &[Affine]) -> Option<Affine> {
        let (counted, iteration) = (CountedLoop::new(self.graph, theta)?, Atom::Iteration(theta));
        if let Some(count) = counted.count {
            return Affine::constant(i128::from(count) - 1).plus(-1, &Affine::of(iteration, 1));
        }
        let conditions = match (counted.condition, counted.step) {
            (Condition::Ne, 1) => &[Condition::Slt, Condition::Ult][..],
            (Condition::Ne, -1) => &[Condition::Sgt, Condition::Ugt],
            (Condition::Ne | Condition::Eq, _) => &[],
            _ => std::slice::from_ref(&counted.condition),
        };
        conditions.iter().find_map(|&condition| {
            let now = self.margin(condition, counted.compared[0], counted.compared[1])?;
            let gain = Some(now.coefficient(iteration)).filter(|&gain| gain < 0)?;
            let before = now.plus(-1, &Affine::constant(gain))?;
            let first = before.clone().plus(-gain, &Affine::of(iteration, 1))?;
            let mut system = System::new(self.ranges, &|_| false);
            around.iter().for_each(|form| system.require(&[(form, 0, 1)], 0));
            system.require(&[(&first, 0, -1)], -1);
            (!system.may_hold(&[], &[])).then_some(before)
        })
    }
}

/// A form, which of the two iterations it is read in, and a factor.
type Part<'a> = (&'a Affine, usize, i128);

/// Inequalities over the atoms of two iterations. Rows are padded when it is solved.
struct System<'a> {
    ranges: &'a Ranges,
    is_inside: &'a dyn Fn(Atom) -> bool,
    variables: Vec<(Atom, usize)>,
    non_negative: Vec<Row>,
}

impl<'a> System<'a> {
    fn new(ranges: &'a Ranges, is_inside: &'a dyn Fn(Atom) -> bool) -> Self {
        System { ranges, is_inside, variables: vec![(Atom::One, 0)], non_negative: Vec::new() }
    }

    fn require(&mut self, parts: &[Part], constant: i128) {
        let mut row = self.row(parts, None);
        row[0] += constant;
        self.non_negative.push(row);
    }

    /// The sum of the terms of `parts` that have this scale.
    fn row(&mut self, parts: &[Part], wanted: Option<Atom>) -> Row {
        let mut row = vec![0];
        for &(form, copy, factor) in parts {
            for &(Term { scale, atom }, coefficient) in form.terms() {
                if scale == wanted {
                    let variable = self.variable(atom, copy);
                    row.resize(row.len().max(variable + 1), 0);
                    row[variable] += factor * coefficient;
                }
            }
        }
        row
    }

    fn variable(&mut self, atom: Atom, copy: usize) -> usize {
        let key = (atom, if (self.is_inside)(atom) { copy } else { 0 });
        if let Some(known) = self.variables.iter().position(|&other| other == key) {
            return known;
        }
        let variable = self.variables.len();
        self.variables.push(key);
        let (low, high) = self.range(atom);
        for (limit, sign) in [(low, 1), (high, -1)] {
            let Some(limit) = limit else { continue };
            let mut row = vec![0; variable + 1];
            (row[0], row[variable]) = (-sign * limit, sign);
            self.non_negative.push(row);
        }
        variable
    }

    fn range(&self, atom: Atom) -> (Option<i128>, Option<i128>) {
        match atom {
            Atom::Value(value, signed) => self.ranges.facts(value).map(|f| f.range(signed)).unzip(),
            _ => (Some(0), None),
        }
    }

    /// For a distance of `within + scale * rows`: whether it may be in `interval` but for a
    /// multiple of 2 to the `bits`. It cannot if its low bits differ, or if both parts stay small.
    fn may_wrap_into(
        &self,
        within: &Row,
        rows: Option<(&Row, Atom)>,
        (low, high): (i128, i128),
        bits: u32,
    ) -> bool {
        let steps = within[1..].iter().chain(rows.iter().flat_map(|rows| rows.0));
        let stride = steps.fold(1 << bits, |stride, &step| num_integer::gcd(stride, step));
        if low + (within[0] - low).rem_euclid(stride) > high {
            return false;
        }
        let room = ((1 << bits) - high.max(-low)) / 2;
        let leaves_room = |(rows, scale): (&Row, Atom)| {
            let (Some(least), Some(greatest)) = self.range(scale) else { return true };
            self.may_reach(rows, (room / greatest.max(-least).max(1)).max(1))
        };
        self.may_reach(within, room) || rows.is_some_and(leaves_room)
    }

    /// Whether the magnitude of `row` may be `limit` or more.
    fn may_reach(&self, row: &Row, limit: i128) -> bool {
        let counts = |&index: &usize| matches!(self.variables[index].0, Atom::Iteration(_));
        let ends = (0..self.variables.len()).filter(counts).map(|variable| {
            let mut end = vec![0; variable + 1];
            (end[0], end[variable]) = (ITERATIONS, -1);
            end
        });
        [1, -1].into_iter().any(|sign| {
            let bounds: Vec<Row> = ends.clone().chain([shifted(sign, row, -limit)]).collect();
            self.may_hold(&[], &bounds)
        })
    }

    /// Whether `distance` may be within `interval` while each of `zero` is 0.
    fn may_lie_in(&self, distance: &Row, (low, high): (i128, i128), zero: &[Row]) -> bool {
        let stride = common_divisor(distance).max(1);
        let first = low + (distance[0] - low).rem_euclid(stride);
        if (high - first) / stride >= DISTANCES {
            return self.may_hold(zero, &[shifted(1, distance, -low), shifted(-1, distance, high)]);
        }
        let distances = std::iter::successors(Some(first), |at| Some(at + stride));
        distances
            .take_while(|&at| at <= high)
            .any(|at| self.may_hold(&[zero, &[shifted(1, distance, -at)]].concat(), &[]))
    }

    /// For a distance of `within + scale * rows`: whether it may be in `interval` although `rows`
    /// is not 0. It cannot if `within` stays short of the least step of the second part.
    fn may_leave_row(&self, within: &Row, rows: &Row, scale: &Row, interval: (i128, i128)) -> bool {
        let step = num_integer::gcd(common_divisor(rows), rows[0]);
        let sides = [shifted(1, within, -interval.0), shifted(-1, within, interval.1)];
        step != 0
            && sides.into_iter().any(|mut reach| {
                reach.resize(reach.len().max(scale.len()), 0);
                reach.iter_mut().zip(scale).for_each(|(entry, scale)| *entry -= step * scale);
                self.may_hold(&[], &[reach])
            })
    }

    fn may_hold(&self, zero: &[Row], non_negative: &[Row]) -> bool {
        let padded = |row: &Row| {
            let mut row = row.clone();
            row.resize(self.variables.len(), 0);
            row
        };
        let non_negative = self.non_negative.iter().chain(non_negative).map(padded).collect();
        may_be_solvable(zero.iter().map(padded).collect(), non_negative)
    }
}

fn shifted(factor: i128, row: &Row, constant: i128) -> Row {
    let mut row: Row = row.iter().map(|entry| factor * entry).collect();
    row[0] += constant;
    row
}
