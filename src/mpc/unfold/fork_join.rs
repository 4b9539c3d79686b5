//! Fork-joins on vectors: the body runs once, with a lane for each iteration.
//!
//! The analysis says that the iterations are independent, and how each reduce joins. If the body
//! does something that vectors cannot, the attempt is taken back and the loop is unrolled. Narrow
//! loops are unrolled in any case: their operations still share rounds, and each is simplified
//! and timed for itself.

use std::rc::Rc;

use super::script::{Action, Script, Step};
use super::value::Val;
use super::window::Window;
use super::{Flow, Frame, Stop, Unfolder, Vals};
use crate::analysis::{self, ForkJoin, Operator, ReduceKind};
use crate::ir::{BinaryOp, Flags, Int, Intrinsic, Node, Type, deeper};
use crate::mpc::circuit::{Axis, Range, View, Word};

/// How many fork-joins deep vectors go, and how many lanes they have at most.
const DEEPEST: usize = 4;
const MOST_LANES: u64 = 1 << 30;
/// An inner reduce that is shorter than this is unrolled, which keeps each operand contiguous.
const SHORTEST_INNER_REDUCE: u64 = 16;

/// The fork-joins that are running on vectors.
#[derive(Clone, Default)]
pub(super) struct Lanes {
    /// Their counts, outermost first.
    pub shape: Vec<u32>,
    pub windows: Vec<Window>,
    /// The parties that have given input in them.
    pub parties: Vec<u32>,
}

impl Lanes {
    pub(super) fn count(&self) -> u32 {
        self.shape.iter().product()
    }
}

/// A factor for each thread id, outermost first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Strides(pub [i64; DEEPEST]);

impl Strides {
    /// These plus `other` times `scale`. A stride that saturates fails every later range check.
    pub(super) fn plus(self, other: Strides, scale: i64) -> Strides {
        Strides(std::array::from_fn(|level| {
            self.0[level].saturating_add(other.0[level].saturating_mul(scale))
        }))
    }
}

/// `base + Σ stride × thread id`: exactly the signed value of an integer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Affine {
    pub base: i64,
    pub strides: Strides,
}

impl Affine {
    fn of(value: &Val) -> Option<Affine> {
        match value {
            Val::Known(int) => Some(Affine { base: int.to_i64()?, strides: Strides::default() }),
            Val::Affine(affine) => Some(**affine),
            _ => None,
        }
    }

    fn plus(self, other: Affine, scale: i64) -> Option<Affine> {
        let base = self.base.checked_add(other.base.checked_mul(scale)?)?;
        Some(Affine { base, strides: self.strides.plus(other.strides, scale) })
    }

    fn range(self, shape: &[u32]) -> Range {
        let reaches = shape
            .iter()
            .zip(self.strides.0)
            .map(|(&count, stride)| i128::from(count - 1) * i128::from(stride));
        reaches.fold(Range::exactly(self.base.into()), |Range { lo, hi }, reach| Range {
            lo: lo + reach.min(0),
            hi: hi + reach.max(0),
        })
    }
}

/// What a loop variable is in a fork-join.
#[derive(Clone)]
enum Role {
    /// An invariant or a state.
    Passed,
    /// It gains this much in each iteration.
    Steps(i64),
    Last,
    Fold(Operator, Int),
}

impl Unfolder<'_> {
    /// How often the body of a counted loop runs, from these values on.
    pub(super) fn count(&self, theta: Node, values: &[Val]) -> Option<u64> {
        self.fork_joins.get(theta)?.counted.count_from(|index| match &values[index] {
            Val::Pointer(pointer) if pointer.is_fixed() => {
                Some(Int::new(64, pointer.offset.into()))
            }
            value => value.known().cloned(),
        })
    }

    /// Runs a theta on vectors, if it can and that pays.
    pub(super) fn fork_join(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
    ) -> Flow<Option<Vals>> {
        let Some((count, roles)) = self.lane_plan(step.node, body, values) else { return Ok(None) };
        let outcome = self.attempt(|this| {
            this.close_windows()?;
            this.lanes.shape.push(count);
            let outputs = this.run_lanes(step, body, values, &roles)?;
            if this.lanes.shape.is_empty() {
                this.lanes.parties.clear();
            }
            Ok(outputs)
        });
        // Whatever went wrong goes wrong again in the iteration that is to blame.
        if outcome.is_err() {
            self.scalar_loops.insert((step.node, self.lanes.shape.len()));
        }
        Ok(outcome.ok())
    }

    fn lane_plan(&self, theta: Node, body: &Script, values: &[Val]) -> Option<(u32, Vec<Role>)> {
        let depth = self.lanes.shape.len();
        let fork_join = self.fork_joins.get(theta).filter(|found| found.has_parallel_memory())?;
        let count = self.count(theta, values).filter(|&count| {
            count > 1 && count.saturating_mul(self.lanes.count().into()) <= MOST_LANES
        })?;
        let is_wide = || {
            depth > 0 || count.saturating_mul(self.breadth(body)) >= self.options.vector_threshold
        };
        (depth < DEEPEST && !self.scalar_loops.contains(&(theta, depth)) && is_wide())
            .then_some(())?;
        let roles: Vec<Role> = (0..values.len())
            .map(|var| self.role(fork_join, var, values))
            .collect::<Option<_>>()?;
        let suits = |role: &Role| match role {
            Role::Fold(operator, _) => {
                depth == 0 || (*operator == Operator::Add && count >= SHORTEST_INNER_REDUCE)
            }
            _ => true,
        };
        roles.iter().all(suits).then_some((count as u32, roles))
    }

    /// How many lanes the fork-joins inside `script` may add.
    fn breadth(&self, script: &Script) -> u64 {
        let inner = |step: &Step| match &step.action {
            Action::Theta(body) => {
                let count = self.fork_joins.get(step.node).and_then(|found| found.counted.count);
                count.unwrap_or(1).saturating_mul(deeper(|| self.breadth(body)))
            }
            _ => 1,
        };
        script.steps.iter().map(inner).fold(1, u64::max)
    }

    fn role(&self, fork_join: &ForkJoin, var: usize, values: &[Val]) -> Option<Role> {
        let Some(reduce) = fork_join.reduce(var) else {
            return Some(if var == fork_join.counted.thread {
                Role::Steps(fork_join.counted.step)
            } else {
                Role::Passed
            });
        };
        Some(match &reduce.kind {
            // Each input and output checks for itself that vectors keep its order.
            _ if self.graph.ty(self.graph.output(fork_join.theta, var)).is_state() => Role::Passed,
            ReduceKind::Last => Role::Last,
            &ReduceKind::Induction(analysis::Step::Constant(step)) => Role::Steps(step),
            &ReduceKind::Induction(analysis::Step::Input { index, factor }) => {
                Role::Steps(values[index].known()?.to_i64()?.checked_mul(factor)?)
            }
            ReduceKind::Associative(fold) => Role::Fold(fold.operator, fold.identity.clone()),
            _ => return None,
        })
    }

    fn run_lanes(
        &mut self,
        step: &Step,
        body: &Script,
        initial: &[Val],
        roles: &[Role],
    ) -> Flow<Vals> {
        let (level, types): (usize, Vec<Type>) = (
            self.lanes.shape.len() - 1,
            self.graph.inputs(step.node).map(|input| self.graph.ty(input)).collect(),
        );
        let mut thread = Affine::default();
        thread.strides.0[level] = 1;
        let variables = || roles.iter().zip(initial).zip(types.iter().copied());
        let argument = |((role, value), ty): ((&Role, &Val), Type)| match role {
            Role::Passed | Role::Last => Ok(value.clone()),
            Role::Steps(by) => self.stepped(value, ty, thread, *by),
            Role::Fold(_, identity) => Ok(Val::Known(identity.clone())),
        };
        let arguments: Vals = variables().map(argument).collect::<Flow<_>>()?;
        let next = self.within(Frame::Lanes, |this| {
            let (_, next) = this.iterate(step, body, &arguments)?;
            this.close_windows().map(|()| next)
        })?;
        let end = Affine { base: self.lanes.shape[level].into(), strides: Strides::default() };
        let output = |(((role, value), ty), next): (((&Role, &Val), Type), &Val)| match role {
            Role::Passed => Ok(value.clone()),
            Role::Steps(by) => self.stepped(value, ty, end, *by),
            Role::Last => self.last_lane(next),
            Role::Fold(operator, identity) => self.join(*operator, identity.width(), value, next),
        };
        let outputs = variables().zip(&next).map(output).collect();
        self.lanes.shape.pop();
        outputs
    }

    /// An integer or pointer after `steps` steps of `by`.
    fn stepped(&mut self, value: &Val, ty: Type, steps: Affine, by: i64) -> Flow<Val> {
        let distance = Affine::default().plus(steps, by);
        match self.graph.types().width(ty) {
            _ if *value == Val::Varying => Ok(Val::Varying),
            Some(width) => self.binary(
                BinaryOp::Add,
                Flags::empty(),
                width,
                value,
                &self.of_affine(distance, width),
            ),
            None => self.advance(value, &self.of_affine(distance, 64), 64, 1),
        }
    }

    fn last_lane(&mut self, value: &Val) -> Flow<Val> {
        let (lanes, count) = (self.lanes.count(), self.lanes.shape[self.lanes.shape.len() - 1]);
        match *self.merged(value) {
            Val::Word(word) if self.circuit[word].lanes == lanes => Ok(Val::Word(
                self.circuit.view(word, View::run((count - 1).into(), lanes / count, count.into())),
            )),
            Val::Word(word) => Ok(Val::Word(word)),
            Val::Known(_) | Val::Undef => Ok(value.clone()),
            _ => Err(Stop::Scalar),
        }
    }

    /// Folds the lanes of `parts` into `initial`.
    fn join(&mut self, operator: Operator, width: u32, initial: &Val, parts: &Val) -> Flow<Val> {
        let lanes = self.lanes.count();
        let mut word =
            if self.follows_from_threads(&[parts]) { Err(Stop::Scalar) } else { self.word(parts) }?;
        if operator == Operator::Add {
            let total = self.circuit.total(word, &self.lanes.shape);
            return self.combine(operator, width, initial, &self.of_word(total, width));
        }
        // Halves that are whole words of lanes need no bits moved. What is left over goes singly.
        let (mut result, mut left) = (initial.clone(), lanes);
        while self.circuit[word].lanes == left {
            let half = left / 128 * 64;
            for lane in 2 * half..left {
                let single = self.circuit.view(word, View::run(lane.into(), 1, 1));
                result = self.combine(operator, width, &result, &Val::Word(single))?;
            }
            if half == 0 {
                return Ok(result);
            }
            let [low, high] = [0, half]
                .map(|start| Val::Word(self.circuit.view(word, View::run(start.into(), half, 1))));
            let both = self.combine(operator, width, &low, &high)?;
            (word, left) = (self.word(&both)?, half);
        }
        Err(Stop::Scalar)
    }

    fn combine(&mut self, operator: Operator, width: u32, a: &Val, b: &Val) -> Flow<Val> {
        let op = match operator {
            Operator::Add => Ok(BinaryOp::Add),
            Operator::Mul => Ok(BinaryOp::Mul),
            Operator::And => Ok(BinaryOp::And),
            Operator::Or => Ok(BinaryOp::Or),
            Operator::Xor => Ok(BinaryOp::Xor),
            Operator::SMin => Err(Intrinsic::SMin),
            Operator::SMax => Err(Intrinsic::SMax),
            Operator::UMin => Err(Intrinsic::UMin),
            Operator::UMax => Err(Intrinsic::UMax),
        };
        match op {
            Ok(op) => self.binary(op, Flags::empty(), width, a, b),
            Err(function) => {
                Ok(self.intrinsic(function, width, &[a.clone(), b.clone()])?.remove(0))
            }
        }
    }

    /// Whether the values differ from lane to lane, but depend on nothing secret.
    pub(super) fn follows_from_threads(&self, values: &[&Val]) -> bool {
        let varies = |value: &&Val| matches!(value, Val::Affine(_) | Val::Varying);
        !self.lanes.shape.is_empty()
            && values.iter().any(varies)
            && values.iter().all(|value| varies(value) || value.known().is_some())
    }

    pub(super) fn affine_binary(&self, op: BinaryOp, width: u32, a: &Val, b: &Val) -> Val {
        let scaled = |value: &Val, scale: i64| Affine::default().plus(Affine::of(value)?, scale);
        let result = || match op {
            BinaryOp::Add => Affine::of(a)?.plus(Affine::of(b)?, 1),
            BinaryOp::Sub => Affine::of(a)?.plus(Affine::of(b)?, -1),
            BinaryOp::Mul if a.known().is_some() => scaled(b, a.known()?.to_i64()?),
            BinaryOp::Mul => scaled(a, b.known()?.to_i64()?),
            BinaryOp::Shl => scaled(a, 1 << b.known()?.to_u64().filter(|&amount| amount < 62)?),
            _ => None,
        };
        self.of_affine(result(), width)
    }

    pub(super) fn affine_resize(&self, value: &Val, from: u32, to: u32, signed: bool) -> Val {
        let keeps_value =
            |affine: &Affine| signed || to < from || !affine.range(&self.lanes.shape).is_signed();
        self.of_affine(Affine::of(value).filter(keeps_value), to)
    }

    fn of_affine(&self, affine: Option<Affine>, width: u32) -> Val {
        match affine {
            Some(affine) if affine.strides == Strides::default() => {
                Val::Known(Int::new(width, affine.base.into()))
            }
            Some(affine) if affine.range(&self.lanes.shape).fits(width.min(63), true) => {
                Val::Affine(Rc::new(affine))
            }
            _ => Val::Varying,
        }
    }

    pub(super) fn affine_word(&mut self, affine: &Affine) -> Word {
        let (shape, mut terms) = (self.lanes.shape.clone(), Vec::new());
        for (level, &stride) in
            affine.strides.0.iter().enumerate().filter(|&(_, &stride)| stride != 0)
        {
            let ids = self.circuit.lane_numbers(shape[level]);
            let axes = [
                Axis { count: shape[..level].iter().product(), stride: 0 },
                Axis { count: shape[level], stride: 1 },
            ];
            terms.push((stride.into(), self.circuit.view(ids, View::new(0, axes))));
        }
        self.circuit.linear(affine.base.into(), &terms, None)
    }
}
