//! Gammas and thetas.

use rand::RngExt;

use super::counting::Trip;
use super::pool::{reduce, resize};
use super::{Generator, Result};
use crate::ir::{BinaryOp, Builder, Constant, Int, MatchTable, Op, Type, TypeKind, Value};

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
    /// It sums what the body has computed in every iteration.
    Gathered,
    /// By this operation with a value that its twins share.
    Reduced(BinaryOp),
    /// It takes the value of the variable before it.
    Swapped,
    Invariant,
}

impl Generator<'_> {
    /// An integer to decide something by, and whether it may be secret.
    pub(super) fn decider(&mut self, b: &mut Builder) -> Result<(Value, bool)> {
        if self.options.secrets && !self.pool.public.is_empty() && self.one_in(2) {
            let index = self.below(self.pool.public.len() as u64) as usize;
            return Ok((self.pool.public[index], false));
        }
        let ty = self.int_type();
        Ok((self.integer(b, ty)?, self.options.secrets))
    }

    fn predicate(&mut self, b: &mut Builder) -> Result<(Value, bool)> {
        if let Some(ended) = self.pool.ends.last().copied().filter(|_| self.one_in(2)) {
            return Ok((ended, self.options.secrets));
        }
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
            let mut exits = (0..self.below(3)).map(|_| self.exit(b)).collect::<Result<Vec<_>>>()?;
            exits.push(Exit::Computed(self.int_type()));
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

    /// A loop of a few trips.
    pub(super) fn repetition(&mut self, b: &mut Builder, size: u32) -> Result<()> {
        let trips = 1 + self.below(if self.context.repeats > 30 { 2 } else { 6 });
        let (header, count) = (self.header(b, trips, 3)?, self.choose(&[0, 0, 1]));
        let ((updates, own), (recurrences, others)) =
            (self.variables(b)?, self.recurrences(b, count)?);
        let outputs = self.count(b, header, &[own, others].concat(), |this, b, variables| {
            let (own, others) = variables.split_at(updates.len());
            this.pool.integers.extend(own);
            this.walk_arrays(b)?;
            let goes_on = this.until_exit(b, size, header.breaks)?;
            let mut next = this.update(b, &updates, own)?;
            next.extend(this.advance(b, &recurrences, others, Self::integer)?);
            Ok(Trip { next, goes_on })
        })?;
        self.share(b, &outputs)
    }

    /// The statements of a loop. If it `breaks`, that is among them, and gives whether it goes on.
    fn until_exit(&mut self, b: &mut Builder, size: u32, breaks: bool) -> Result<Option<Value>> {
        let after = if breaks { self.below((size + 1).into()) as u32 } else { 0 };
        self.statements(b, size - after)?;
        if !breaks {
            return Ok(None);
        }
        let (value, exits) = (self.digest(b, Type::I32)?, [self.exit(b)?]);
        let goes_on = self.goes_on(b, value)?;
        let outputs = b.gamma(goes_on, |b, arm| {
            let context = self.inner(1, self.options.secrets);
            self.scoped(context, |this| this.arm(b, [0, after][arm], &exits))
        })?;
        self.pool.integers.extend(outputs);
        Ok(Some(goes_on))
    }

    fn variables(&mut self, b: &mut Builder) -> Result<(Vec<Update>, Vec<Value>)> {
        let (mut updates, mut initial) = (Vec::new(), Vec::new());
        for _ in 0..=self.below(2) {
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
        if !self.one_in(4) {
            let ty = self.int_type();
            updates.push(Update::Gathered);
            initial.push(self.literal(b, ty)?);
        }
        Ok((updates, initial))
    }

    fn update(
        &mut self,
        b: &mut Builder,
        updates: &[Update],
        variables: &[Value],
    ) -> Result<Vec<Value>> {
        let (shared, mut next) = (self.rng.random(), Vec::new());
        let earlier = variables.iter().cycle().skip(variables.len() - 1);
        for ((&variable, &before), &update) in variables.iter().zip(earlier).zip(updates) {
            let ty = b.graph().ty(variable);
            next.push(match update {
                Update::Computed => self.digest(b, ty)?,
                Update::Gathered => {
                    self.digest(b, ty).and_then(|part| b.binary(BinaryOp::Add, variable, part))?
                }
                Update::Reduced(op) => {
                    let term = self.replaying(shared, |this| this.integer(b, ty))?;
                    b.binary(op, variable, term)?
                }
                Update::Swapped => resize(b, before, ty, false)?,
                Update::Invariant => variable,
            });
        }
        Ok(next)
    }
}
