//! Gammas and thetas.

use rand::RngExt;

use super::pool::{reduce, resize, with};
use super::{Context, Generator, Result};
use crate::ir::{
    BinaryOp, Builder, Condition, Constant, Flags, Int, MatchTable, Op, Type, TypeKind, Value,
};

/// What an output of a gamma is in each arm.
#[derive(Clone, Copy)]
enum Exit {
    Computed(Type),
    /// The same computation, with the choices of this seed.
    Repeated(Type, u64),
    Passed(Value),
    Selector,
}

/// How a loop variable gets its next value.
#[derive(Clone, Copy)]
enum Update {
    Computed,
    /// By this operation with a value that its twins share.
    Reduced(BinaryOp),
    /// It takes the value of the variable before it.
    Swapped,
    Invariant,
}

/// How a loop counts.
#[derive(Clone, Copy)]
struct Counter {
    trips: u64,
    /// What decides the number of trips at run time, if anything does: at most `trips`.
    limit: Option<Value>,
    /// Whether a condition of the body can end the loop early.
    breaks: bool,
    is_secret: bool,
}

impl Generator<'_> {
    fn inner(&self, trips: u64, is_secret: bool) -> Context {
        let Context { depth, repeats, may_print, .. } = self.context;
        Context {
            depth: depth + 1,
            repeats: repeats * trips,
            may_print: may_print && !is_secret,
            ..self.context
        }
    }

    /// An integer to decide something by, and whether it may be secret.
    fn decider(&mut self, b: &mut Builder) -> Result<(Value, bool)> {
        if self.options.secrets && !self.pool.public.is_empty() && self.one_in(2) {
            let index = self.below(self.pool.public.len() as u64) as usize;
            return Ok((self.pool.public[index], false));
        }
        let ty = self.int_type();
        Ok((self.integer(b, ty)?, self.options.secrets))
    }

    fn predicate(&mut self, b: &mut Builder) -> Result<(Value, bool)> {
        if self.one_in(2) {
            return Ok((self.condition(b)?, self.options.secrets));
        }
        let ((value, is_secret), arms) = (self.decider(b)?, self.choose(&[2, 2, 3, 4]));
        let key = reduce(b, value, 8)?;
        let ty = if arms == 2 { Type::I1 } else { b.ty(TypeKind::Control(arms))? };
        let mut arm = || self.below(arms.into()) as u32;
        let cases = [5, 0, 2, 1, 7].map(|case| (Int::new(32, case), arm())).into();
        Ok((
            b.value(Op::Match(Box::new(MatchTable { ty, cases, default: arm() })), &[key])?,
            is_secret,
        ))
    }

    pub(super) fn choice(&mut self, b: &mut Builder, size: u32) -> Result<()> {
        let (predicate, is_secret) = self.predicate(b)?;
        let arms = b.graph().types().arms(b.graph().ty(predicate)).unwrap_or(2);
        // Now and then a second gamma follows on the same predicate.
        for _ in 0..self.choose(&[1, 1, 1, 2]) {
            let exits = (0..=self.below(3)).map(|_| self.exit(b)).collect::<Result<Vec<_>>>()?;
            let outputs = b.gamma(predicate, |b, _| {
                let size = self.below((2 * size / arms + 1).min(size + 1).into()) as u32;
                self.scoped(self.inner(1, is_secret), |this| this.arm(b, size, &exits))
            })?;
            self.pool.integers.extend(outputs);
        }
        Ok(())
    }

    fn exit(&mut self, b: &mut Builder) -> Result<Exit> {
        let ty = self.int_type();
        Ok(match self.below(8) {
            0 => Exit::Repeated(ty, self.rng.random()),
            1 => Exit::Passed(self.integer(b, ty)?),
            2 => Exit::Selector,
            _ => Exit::Computed(ty),
        })
    }

    fn arm(&mut self, b: &mut Builder, size: u32, exits: &[Exit]) -> Result<Vec<Value>> {
        let early = |&exit: &Exit| match exit {
            Exit::Repeated(ty, seed) => self.scoped(self.context, |this| {
                this.replaying(seed, |this| {
                    this.arithmetic(b).and_then(|v| resize(b, v, ty, false))
                })
            }),
            Exit::Passed(value) => Ok(value),
            Exit::Selector => self.literal(b, Type::I1),
            Exit::Computed(_) => Ok(Value::default()),
        };
        let mut results = exits.iter().map(early).collect::<Result<Vec<_>>>()?;
        self.statements(b, size)?;
        for (result, &exit) in results.iter_mut().zip(exits) {
            if let Exit::Computed(ty) = exit {
                *result = self.digest(b, ty)?;
            }
        }
        Ok(results)
    }

    /// A variable that one arm leaves undefined, and that a later gamma reads only on the other.
    pub(super) fn set_on_one_path(&mut self, b: &mut Builder) -> Result {
        let (condition, ty, set) = (self.condition(b)?, self.int_type(), self.below(2) as usize);
        let (x, y) = (self.integer(b, ty)?, self.integer(b, ty)?);
        let maybe = b.gamma(condition, |b, arm| {
            Ok(vec![if arm == set {
                b.binary(BinaryOp::Add, x, y)?
            } else {
                b.constant(ty, Constant::Undef)?
            }])
        })?;
        let read = |b: &mut Builder, arm| {
            Ok(vec![if arm == set { b.binary(BinaryOp::Xor, maybe[0], y)? } else { x }])
        };
        Ok(b.gamma(condition, read)?[0])
    }

    /// A loop of a few trips, which tests at its end or, as restructured C does, at its start.
    pub(super) fn repetition(&mut self, b: &mut Builder, size: u32) -> Result<()> {
        let (counter, (updates, mut initial)) = (self.counter(b)?, self.variables(b)?);
        initial.insert(0, b.int(Type::I32, 0)?);
        let (tests_first, is_finite) = (self.one_in(2), !self.one_in(3));
        let body = |b: &mut Builder, variables: &[Value]| {
            let mut trip = |b: &mut Builder| {
                let context = self.inner(counter.trips, counter.is_secret);
                self.scoped(context, |this| this.trip(b, size, counter, &updates, variables))
            };
            if !tests_first {
                let mut next = trip(b)?;
                let (goes_on, more) = (next.remove(0), counter.allows(b, next[0])?);
                return Ok((
                    if counter.breaks { b.binary(BinaryOp::And, goes_on, more)? } else { more },
                    next,
                ));
            }
            let more = counter.allows(b, variables[0])?;
            let mut next = b.gamma(more, |b, arm| match arm {
                0 => Ok([&[b.int(Type::I1, 0)?], variables].concat()),
                _ => trip(b),
            })?;
            Ok((next.remove(0), next))
        };
        let outputs =
            if is_finite { b.finite_theta(&initial, body) } else { b.theta(&initial, body) }?;
        self.pool.integers.extend(outputs);
        Ok(())
    }

    fn counter(&mut self, b: &mut Builder) -> Result<Counter> {
        let trips = 1 + self.below(if self.context.repeats > 30 { 2 } else { 6 });
        let breaks = self.one_in(4);
        let mut counter =
            Counter { trips, limit: None, breaks, is_secret: breaks && self.options.secrets };
        if self.one_in(3) {
            let (value, is_secret) = self.decider(b)?;
            counter.limit = Some(reduce(b, value, trips + 1)?);
            counter.is_secret |= is_secret;
        }
        Ok(counter)
    }

    fn variables(&mut self, b: &mut Builder) -> Result<(Vec<Update>, Vec<Value>)> {
        let (mut updates, mut initial) = (Vec::new(), Vec::new());
        for _ in 0..=self.below(3) {
            use BinaryOp::{Add, And, Mul, Or, Sub, Xor};
            let reduced = Update::Reduced(self.choose(&[Add, Add, Sub, Mul, And, Or, Xor]));
            let kinds = [
                Update::Computed,
                Update::Computed,
                reduced,
                reduced,
                Update::Swapped,
                Update::Invariant,
            ];
            let (update, ty) = (self.choose(&kinds), self.int_type());
            let value = self.integer(b, ty)?;
            for _ in 0..self.choose(&[1, 1, 2]) {
                updates.push(update);
                initial.push(value);
            }
        }
        Ok((updates, initial))
    }

    /// Whether to go on, and the next values of the counter and the other variables.
    fn trip(
        &mut self,
        b: &mut Builder,
        size: u32,
        counter: Counter,
        updates: &[Update],
        variables: &[Value],
    ) -> Result<Vec<Value>> {
        if counter.is_secret {
            let bound = b.int(Type::I32, counter.trips.into())?;
            b.call(self.library.loop_bound, &[bound])?;
        } else if self.context.may_print {
            self.pool.public.push(variables[0]);
        }
        self.pool.integers.extend(variables);
        self.walk_arrays(b, variables[0], counter.trips)?;
        self.statements(b, size)?;
        let goes_on = if counter.breaks { self.condition(b)? } else { b.int(Type::I1, 1)? };
        let (one, flags) =
            (b.int(Type::I32, 1)?, self.choose(&[Flags::NSW, Flags::NUW, Flags::empty()]));
        let mut next =
            vec![goes_on, b.op(Op::Binary(BinaryOp::Add), flags, &[variables[0], one])?[0]];
        let shared = self.rng.random();
        for (pair, &update) in variables.windows(2).zip(updates) {
            let ty = b.graph().ty(pair[1]);
            next.push(match update {
                Update::Computed => self.digest(b, ty)?,
                Update::Reduced(op) => {
                    let term = self.replaying(shared, |this| this.integer(b, ty))?;
                    b.binary(op, pair[1], term)?
                }
                Update::Swapped => resize(b, pair[0], ty, false)?,
                Update::Invariant => pair[1],
            });
        }
        Ok(next)
    }
}

impl Counter {
    /// Whether there is a trip with this index.
    fn allows(self, b: &mut Builder, index: Value) -> Result {
        match self.limit {
            Some(limit) => b.compare(Condition::Ult, index, limit),
            None if self.trips.is_multiple_of(3) => {
                with(b, Op::Compare(Condition::Ne), index, self.trips)
            }
            None => with(b, Op::Compare(Condition::Slt), index, self.trips),
        }
    }
}
