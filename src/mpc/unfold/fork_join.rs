//! Fork-joins on vectors: the body runs once, with a lane for each iteration.
//!
//! The analysis says that the iterations are independent, and how each reduce joins. If the body
//! does something that vectors cannot, the try is taken back; the loop is then cut into segments
//! that can, or unrolled. Narrow loops are unrolled in any case: their operations still share
//! rounds, and each is simplified and timed for itself.

use std::rc::Rc;

use super::affine::{Affine, DEEPEST, Strides};
use super::parties::Record;
use super::reduce::Update;
use super::script::{Action, Script, Step};
use super::value::Val;
use super::window::Window;
use super::{Flow, Frame, Stop, Unfolder, Vals};
use crate::analysis::{self, ForkJoin, Operator, ReduceKind};
use crate::ir::{BinaryOp, Flags, Int, Node, Type, deeper};
use crate::mpc::circuit::Word;

const MOST_LANES: u64 = 1 << 30;
/// How often vectors are tried for the segments of one loop.
const MOST_TRIES: u32 = 48;
/// An inner reduce that is shorter than this is unrolled, which keeps each operand contiguous.
const SHORTEST_INNER_REDUCE: u64 = 16;

/// The fork-joins that are running on vectors.
#[derive(Clone, Default)]
pub(super) struct Lanes {
    /// Their counts, outermost first.
    pub shape: Vec<u32>,
    pub windows: Vec<Window>,
    /// What the parties have given in them, and what they are to print.
    pub records: Vec<Record>,
    pub outputs: Vec<Word>,
    /// The loads and stores in which lanes may collide, and what the stores have come to.
    colliding: Rc<[(Node, Operator)]>,
    pub updates: Vec<Update>,
}

impl Lanes {
    pub(super) fn count(&self) -> u32 {
        self.shape.iter().product()
    }

    /// The operator of the update that `node` is the load or the store of, if lanes may collide there.
    pub(super) fn collides(&self, node: Node) -> Option<Operator> {
        self.colliding.iter().find(|access| access.0 == node).map(|access| access.1)
    }
}

/// What a try on vectors has learnt for the next.
#[derive(Default)]
pub(super) struct Hints {
    /// The first lane in which a test on the thread id comes out otherwise.
    pub turn: Option<u32>,
    /// After how many lanes a remainder of the thread id repeats.
    pub period: u32,
    /// The parties that give several values in an iteration.
    records: Vec<Record>,
}

/// Some iterations of a fork-join: `period` of them, one after the other, in each lane.
#[derive(Clone)]
struct Segment {
    lanes: u32,
    period: u32,
    records: Vec<Record>,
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
    /// The key of a minimum or maximum, and what goes with it.
    Key(analysis::Extremum),
    Payload,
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

    /// Runs a theta on vectors, if it can and that pays. A heavy loop always pays.
    pub(super) fn fork_join(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
        is_heavy: bool,
    ) -> Option<Vals> {
        let (count, roles) = self.lane_plan(step.node, body, values, is_heavy)?;
        let outcome = self.attempt(|this| this.segments(step, body, values, count, &roles));
        // Whatever went wrong goes wrong again in the iteration that is to blame.
        if outcome.is_err() {
            self.scalar_loops.insert((step.node, self.lanes.shape.len()));
        }
        outcome.ok()
    }

    /// Runs `left` iterations, in as few segments as the hints of failed tries allow.
    fn segments(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
        mut left: u32,
        roles: &[Role],
    ) -> Flow<Vals> {
        let whole = |lanes: u32| Segment { lanes, period: 1, records: Vec::new() };
        if !self.lanes.shape.is_empty() {
            self.close_windows()?;
            return self.run_lanes(step, body, values, roles, &whole(left));
        }
        let (mut values, mut segment) = (Vals::from(values), whole(left));
        for _ in 0..MOST_TRIES {
            let outcome = if segment.lanes > 1 {
                self.hints = Hints::default();
                self.attempt(|this| this.run_outermost(step, body, &values, roles, &segment))
            } else {
                segment = whole(1);
                self.iterate(step, body, &values).map(|next| next.1)
            };
            let Hints { turn, period, records } = std::mem::take(&mut self.hints);
            let Segment { lanes, .. } = segment;
            match outcome {
                Ok(next) if left == lanes * segment.period => return Ok(next),
                Ok(next) => {
                    (values, left) = (next, left - lanes * segment.period);
                    segment = whole(left);
                }
                Err(stop) if lanes == 1 => return Err(stop),
                Err(_) if !records.is_empty() => segment.records = records,
                Err(_) if period > 1 && segment.period == 1 => {
                    segment = Segment { period, ..whole(lanes / period) };
                }
                Err(stop) => segment.lanes = turn.filter(|&turn| turn < lanes).ok_or(stop)?,
            }
        }
        Err(Stop::Scalar)
    }

    /// Runs a segment, with what only the outermost fork-join can do: records, updates and outputs.
    fn run_outermost(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
        roles: &[Role],
        segment: &Segment,
    ) -> Flow<Vals> {
        self.lanes.colliding = self.collisions(step.node).collect();
        for record in &segment.records {
            let lanes = u64::from(segment.lanes) * record.fields.len() as u64;
            let lanes = (lanes <= MOST_LANES).then_some(lanes as u32).ok_or(Stop::Scalar)?;
            let values = Some(self.read(record.party, record.fields.clone(), lanes));
            self.lanes.records.push(Record { values, read: 0, ..record.clone() });
        }
        let next = self.run_lanes(step, body, values, roles, segment)?;
        let Lanes { mut records, outputs, updates, .. } = std::mem::take(&mut self.lanes);
        if records.iter().any(|record| record.read != record.fields.len()) {
            return Err(Stop::Scalar);
        }
        records.retain(|record| record.read > 1);
        if records.iter().any(|record| record.values.is_none()) {
            self.hints.records = records;
            return Err(Stop::Scalar);
        }
        updates.into_iter().try_for_each(|update| self.apply_update(update))?;
        if !outputs.is_empty() {
            self.print_lanes(&outputs, segment.lanes);
        }
        Ok(next)
    }

    /// The loads and stores of the updates in which the iterations of a fork-join may collide.
    fn collisions(&self, theta: Node) -> impl Iterator<Item = (Node, Operator)> {
        let reduces = self.fork_joins.get(theta).into_iter().flat_map(|found| &found.reduces);
        let scatters = reduces.filter_map(|reduce| match &reduce.kind {
            ReduceKind::Scatter(scatter) => Some(scatter),
            _ => None,
        });
        scatters.flat_map(|scatter| {
            let updates = scatter.updates.iter().zip(&scatter.operators);
            updates.flat_map(|(&(load, store), &operator)| [(load, operator), (store, operator)])
        })
    }

    fn lane_plan(
        &self,
        theta: Node,
        body: &Script,
        values: &[Val],
        is_heavy: bool,
    ) -> Option<(u32, Vec<Role>)> {
        let (depth, fork_join) = (self.lanes.shape.len(), self.fork_joins.get(theta)?);
        let count = self.count(theta, values).filter(|&count| {
            count > 1 && count.saturating_mul(self.lanes.count().into()) <= MOST_LANES
        })?;
        let is_wide = || {
            depth > 0 || count.saturating_mul(self.breadth(body)) >= self.options.vector_threshold
        };
        (depth < DEEPEST
            && !self.scalar_loops.contains(&(theta, depth))
            && (is_heavy || is_wide()))
        .then_some(())?;
        let roles: Vec<Role> = (0..values.len())
            .map(|var| self.role(fork_join, var, values))
            .collect::<Option<_>>()?;
        let suits_inner = |role: &Role| match role {
            Role::Fold(operator, _) => *operator == Operator::Add && count >= SHORTEST_INNER_REDUCE,
            role => !matches!(role, Role::Key(_)),
        };
        let suits = depth == 0
            || (roles.iter().all(suits_inner)
                && self.collisions(theta).all(|(node, _)| self.lanes.collides(node).is_some()));
        suits.then_some((count as u32, roles))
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
            ReduceKind::Parallel | ReduceKind::Scatter(_) => Role::Passed,
            // Each input and output checks for itself that vectors keep its order.
            _ if reduce.ty == Type::IO => Role::Passed,
            ReduceKind::Last => Role::Last,
            &ReduceKind::Induction(analysis::Step::Constant(step)) => Role::Steps(step),
            &ReduceKind::Induction(analysis::Step::Input { index, factor }) => {
                Role::Steps(values[index].known()?.to_i64()?.checked_mul(factor)?)
            }
            ReduceKind::Associative(fold) => Role::Fold(fold.operator, fold.identity.clone()),
            ReduceKind::Extremum(extremum) if extremum.key != var => Role::Payload,
            ReduceKind::Extremum(extremum) => Role::Key(extremum.clone()),
            _ => return None,
        })
    }

    fn run_lanes(
        &mut self,
        step: &Step,
        body: &Script,
        initial: &[Val],
        roles: &[Role],
        &Segment { lanes, period, .. }: &Segment,
    ) -> Flow<Vals> {
        let types: Vec<Type> =
            self.graph.inputs(step.node).map(|input| self.graph.ty(input)).collect();
        let widths: Vec<_> = types.iter().map(|&ty| self.graph.types().width(ty)).collect();
        let mut thread = Affine::default();
        thread.strides.0[self.lanes.shape.len()] = period.into();
        self.lanes.shape.push(lanes);
        let argument = |(var, value): (usize, &Val)| match &roles[var] {
            Role::Passed | Role::Last => Ok(value.clone()),
            Role::Steps(by) => self.stepped(value, types[var], thread, *by),
            Role::Fold(_, identity) => Ok(Val::Known(identity.clone())),
            Role::Key(key) => {
                Ok(Val::Known(key.operator.identity(widths[var].ok_or(Stop::Scalar)?)))
            }
            Role::Payload => Ok(Val::Undef),
        };
        let mut next: Vals = initial.iter().enumerate().map(argument).collect::<Flow<_>>()?;
        self.within(Frame::Lanes, |this| {
            for _ in 0..period {
                next = this.iterate(step, body, &next)?.1;
            }
            this.close_windows()
        })?;
        let end =
            Affine { base: i64::from(lanes) * i64::from(period), strides: Strides::default() };
        let mut outputs = Vals::from(initial);
        for (var, (value, part)) in initial.iter().zip(&next).enumerate() {
            match &roles[var] {
                Role::Passed | Role::Payload => {}
                Role::Steps(by) => outputs[var] = self.stepped(value, types[var], end, *by)?,
                Role::Last => outputs[var] = self.last_lane(part)?,
                Role::Fold(operator, identity) => {
                    outputs[var] = self.join(*operator, identity.width(), value, part)?;
                }
                Role::Key(key) => self.join_extremum(key, &widths, &mut outputs, &next)?,
            }
        }
        self.lanes.shape.pop();
        Ok(outputs)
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
}
