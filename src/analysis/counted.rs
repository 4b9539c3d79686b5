//! Counted loops: thetas whose number of iterations is fixed when they start.

use super::induction::{
    Displaced, bit_width, constant_step, extended, invariant_input, known_int, without_negation,
};
use crate::ir::{Condition, Def, Graph, Int, Node, Op, Type, Value, extremes};

/// How many inner loops, in depth and in a row, a step is followed through.
const NESTED_LOOPS: u32 = 4;

/// A theta that repeats while a variable with a constant step compares with an invariant bound,
/// and that always ends. Its body runs at least once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CountedLoop {
    /// The index of the variable that counts: the thread id. It is an integer or a pointer.
    pub thread: usize,
    /// Its first value, outside the theta.
    pub start: Value,
    /// What it gains in each iteration; bytes, if it is a pointer.
    pub step: i64,
    /// What it is compared with.
    pub bound: Bound,
    /// How often the body runs, if that is a constant. Otherwise see [`CountedLoop::count_from`].
    pub count: Option<u64>,
    /// The loop repeats while `condition` holds of these two values of its body.
    pub(crate) compared: [Value; 2],
    pub(crate) condition: Condition,
    /// What is compared is the thread id plus `lead`, then extended as signed or unsigned.
    lead: i64,
    extension: Option<bool>,
}

/// Where a counted loop stops.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bound {
    /// At a constant.
    Constant(Int),
    /// At the theta's input with this index.
    Input(usize),
}

/// The test of a loop that steps toward its bound.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// What is added to the thread id before it is compared.
    pub lead: i64,
    pub is_signed: bool,
    /// Whether the loop ends once it has passed the bound. If not, it must meet it.
    pub is_ordered: bool,
    /// Whether an ordered test fails on the bound itself.
    pub is_strict: bool,
}

impl CountedLoop {
    /// Recognizes `theta`, in time that does not depend on the size of its body. The test must be
    /// at the end of the body, as it is after loop inversion. Any other node is `None`.
    pub fn new(graph: &Graph, theta: Node) -> Option<CountedLoop> {
        if !graph.is_theta(theta) {
            return None;
        }
        let (test, holds) = without_negation(graph, graph.repeat(theta), true);
        let compare = graph.producer(test)?;
        let &Op::Compare(condition) = graph.op(compare)? else { return None };
        let condition = if holds { condition } else { condition.negated() };
        let (a, b) = (graph.input(compare, 0), graph.input(compare, 1));
        bit_width(graph, a)?;
        Self::with_test(graph, theta, condition, [a, b])
            .or_else(|| Self::with_test(graph, theta, condition.swapped(), [b, a]))
    }

    /// How often the body runs, given the value of each input that the count depends on. Pointers
    /// may be given as offsets into their object. It is `None` if an input is, or has more
    /// than 64 bits, or if the thread id would overflow.
    pub fn count_from(&self, mut input: impl FnMut(usize) -> Option<Int>) -> Option<u64> {
        let start = input(self.thread)?;
        match &self.bound {
            Bound::Constant(bound) => self.count_between(&start, bound),
            &Bound::Input(index) => self.count_between(&start, &input(index)?),
        }
    }

    /// How the count follows from the start and the bound, unless the test is an odd one.
    pub(crate) fn reach(&self) -> Option<Reach> {
        let (is_signed, is_ordered) = (self.reads_signed(), self.is_ordered());
        let is_plain = self.condition == Condition::Ne
            || (self.approaches() && is_signed == self.condition.is_signed());
        is_plain.then(|| Reach {
            lead: self.lead,
            is_signed,
            is_ordered,
            is_strict: is_ordered && self.is_strict(),
        })
    }

    fn with_test(
        graph: &Graph,
        theta: Node,
        condition: Condition,
        compared: [Value; 2],
    ) -> Option<CountedLoop> {
        let bound = match known_int(graph, compared[1]) {
            Some(bound) => Bound::Constant(bound.clone()),
            None => Bound::Input(invariant_input(graph, compared[1])?),
        };
        let extension = extended(graph, compared[0]);
        let tested = Displaced::of(graph, extension.map_or(compared[0], |(narrow, _)| narrow));
        let (_, thread) = graph.entry_input(tested.base).filter(|&(node, _)| node == theta)?;
        let step = constant_step(graph, theta, thread)?;
        let mut counted = CountedLoop {
            thread,
            start: graph.input(theta, thread),
            step: step.offset,
            bound,
            count: None,
            compared,
            condition,
            lead: tested.offset,
            extension: extension.map(|(_, signed)| signed),
        };
        if let (Some(start), Bound::Constant(bound)) =
            (known_int(graph, counted.start), &counted.bound)
        {
            counted.count = Some(counted.count_between(start, bound)?);
            return Some(counted);
        }
        counted.count = counted.count_by_distance(graph, &step, &tested);
        (counted.count.is_some() || counted.always_ends(graph, theta, &step, &tested))
            .then_some(counted)
    }

    fn count_between(&self, start: &Int, bound: &Int) -> Option<u64> {
        let width = start.width();
        if ![width, bound.width()].iter().all(|it| (1..=64).contains(it)) {
            return None;
        }
        let first = Int::new(width, read(start, true)? + i128::from(self.lead));
        if self.condition == Condition::Ne && self.extension.is_none() {
            let distance = (read(bound, true)? - read(&first, true)?) * self.step.signum() as i128;
            return self
                .count_over(0, distance.rem_euclid(1 << width) * self.step.signum() as i128);
        }
        let signed = self.reads_signed();
        let (mut first, (mut low, mut high)) = (read(&first, signed)?, extremes(width, signed));
        let compares_signed = if self.is_ordered() { self.condition.is_signed() } else { signed };
        if signed && !compares_signed {
            // Extended with its sign but compared without, the id jumps between -1 and 0.
            let shift = 1 << bound.width();
            (first, low, high) =
                if first < 0 { (first + shift, low + shift, shift - 1) } else { (first, 0, high) };
        }
        let count = self.count_over(first, read(bound, compares_signed)?)?;
        let last = first + i128::from(count - 1) * i128::from(self.step);
        (low..=high).contains(&last).then_some(count)
    }

    /// The count in exact arithmetic, from the first value that is compared.
    fn count_over(&self, first: i128, bound: i128) -> Option<u64> {
        if !self.condition.holds(first.cmp(&bound)) {
            return Some(1);
        }
        let distance = (bound - first) * i128::from(self.step.signum());
        let stride = i128::from(self.step).abs();
        let repeats = match self.condition {
            Condition::Eq => 1,
            Condition::Ne if distance > 0 && distance % stride == 0 => distance / stride,
            _ if !self.approaches() => return None,
            _ => (distance - i128::from(self.is_strict())) / stride + 1,
        };
        u64::try_from(repeats + 1).ok()
    }

    /// The count when start and bound are unknown, but a known distance apart.
    fn count_by_distance(&self, graph: &Graph, step: &Displaced, test: &Displaced) -> Option<u64> {
        let (start, bound) =
            (Displaced::of(graph, self.start), Displaced::of(graph, self.compared[1]));
        let signed = self.condition.is_signed();
        let first = i128::from(start.offset) + i128::from(self.lead);
        let fits = (i128::from(bound.offset) - first).abs() < 1 << bit_width(graph, self.start)?;
        let exact = [&start, &bound, step, test].iter().all(|sum| sum.is_exact(signed));
        let sound = exact || (self.condition == Condition::Ne && fits);
        (sound && start.base == bound.base && self.extension.is_none())
            .then(|| self.count_over(first, bound.offset.into()))?
    }

    /// Whether the loop ends for every start and bound, without passing the bound by wrapping.
    fn always_ends(&self, graph: &Graph, theta: Node, step: &Displaced, test: &Displaced) -> bool {
        let cannot_wrap = |signed: bool| step.is_exact(signed) && test.is_exact(signed);
        let (stride, is_plain) = (self.step.unsigned_abs(), self.extension.is_none());
        if self.condition == Condition::Ne {
            return match self.extension {
                None => stride == 1 || cannot_wrap(true) || cannot_wrap(false),
                Some(signed) => cannot_wrap(signed),
            };
        }
        // With such a stride, a loop that wraps once never ends; one without effects does end.
        let has_no_effects =
            || graph.loop_vars(theta).all(|v| graph.ty(v.argument) != Type::IO || v.is_invariant());
        self.approaches()
            && (cannot_wrap(self.reads_signed())
                || self.leaves_room(graph)
                || (is_plain && stride == 1 && self.is_strict())
                || (is_plain && stride.is_power_of_two() && has_no_effects()))
    }

    /// Whether the bound is a constant, at least a step away from the end of the type.
    fn leaves_room(&self, graph: &Graph) -> bool {
        let (Bound::Constant(bound), Some(width)) = (&self.bound, bit_width(graph, self.start))
        else {
            return false;
        };
        let signed = self.condition.is_signed();
        let (low, high) = extremes(width, self.reads_signed());
        let slack = self.step.signum() * i64::from(self.is_strict());
        let beyond = read(bound, signed).map(|bound| bound + i128::from(self.step - slack));
        (signed || !self.reads_signed()) && beyond.is_some_and(|b| (low..=high).contains(&b))
    }

    fn reads_signed(&self) -> bool {
        self.extension.unwrap_or(self.condition.is_signed())
    }

    fn is_ordered(&self) -> bool {
        !matches!(self.condition, Condition::Eq | Condition::Ne)
    }

    fn is_strict(&self) -> bool {
        !self.condition.holds(std::cmp::Ordering::Equal)
    }

    /// Whether the step leads toward the side of the bound where the loop stops.
    fn approaches(&self) -> bool {
        self.is_ordered() && !self.condition.holds(self.step.cmp(&0))
    }
}

/// Like [`constant_step`], but the variable may also move in inner loops of constant count.
pub(crate) fn nested_step(graph: &Graph, theta: Node, index: usize) -> Option<Displaced> {
    step_through_loops(graph, theta, index, NESTED_LOOPS).filter(|step| step.offset != 0)
}

fn step_through_loops(graph: &Graph, theta: Node, index: usize, depth: u32) -> Option<Displaced> {
    let var = graph.loop_var(theta, index);
    bit_width(graph, var.argument).filter(|_| !var.is_invariant())?;
    let mut sum = Displaced::of(graph, var.next);
    for _ in 0..depth {
        let Def::Output(inner, index) = graph.def(sum.base) else { break };
        let count = CountedLoop::new(graph, Some(inner).filter(|&n| graph.is_theta(n))?)?.count?;
        let step = step_through_loops(graph, inner, index as usize, depth - 1)?;
        let before = Displaced::of(graph, graph.input(inner, index as usize));
        let travel = step.offset.checked_mul(count.try_into().ok()?)?;
        sum = Displaced {
            base: before.base,
            offset: sum.offset.checked_add(travel)?.checked_add(before.offset)?,
            exact_signed: sum.exact_signed && step.exact_signed && before.exact_signed,
            exact_unsigned: sum.exact_unsigned && step.exact_unsigned && before.exact_unsigned,
        };
    }
    (sum.base == var.argument).then_some(sum)
}

/// The number that an integer of up to 64 bits stands for.
pub(crate) fn read(int: &Int, signed: bool) -> Option<i128> {
    if signed { int.to_i64().map(i128::from) } else { int.to_u64().map(i128::from) }
}
