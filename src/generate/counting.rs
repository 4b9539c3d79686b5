//! The ways in which loops count, and leave early.

use super::pool::{Axis, Place, reduce, resize, with};
use super::{Context, Generator, Result};
use crate::ir::Condition::{self, *};
use crate::ir::{BinaryOp, Builder, Flags, Op, Type, Value};

/// A counter's type, first value, step, the flags of its step, and its test against the bound.
type Counter = (Type, i64, i64, Flags, Condition);

const EXACT: Flags = Flags::NSW.union(Flags::NUW);
const WRAPS: Flags = Flags::empty();

const USUAL: [Counter; 4] = [
    (Type::I32, 0, 1, Flags::NSW, Slt),
    (Type::I64, 0, 1, EXACT, Ult),
    (Type::I64, 0, 1, EXACT, Ne),
    (Type::I32, 0, 1, WRAPS, Ult),
];

/// Each lasts for 100 trips.
const UNUSUAL: [Counter; 12] = [
    (Type::I32, 1, 1, Flags::NSW, Sle),
    (Type::I32, 2, 1, Flags::NUW, Ule),
    (Type::I32, -3, 3, Flags::NSW, Sle),
    (Type::I32, 0, 2, Flags::NSW, Slt),
    (Type::I32, 5, -1, Flags::NSW, Sge),
    (Type::I32, 40, -2, Flags::NSW, Sgt),
    (Type::I64, 7, -1, Flags::NSW, Ne),
    (Type::I32, 200, -1, WRAPS, Ugt),
    (Type::I16, 0, 3, WRAPS, Ult),
    (Type::I8, 125, 1, Flags::NUW, Ult),
    (Type::I8, -3, 1, WRAPS, Ne),
    (Type::I32, i32::MAX as i64 - 1, 1, WRAPS, Ne),
];

/// Where a loop tests.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Last,
    /// Last, inside a gamma that tests the first value.
    Guarded,
    /// First, as restructured C does.
    First,
}

/// All of a loop but its body. Loops with the same header run equally often, unless they leave
/// early.
#[derive(Clone, Copy)]
pub(super) struct Header {
    /// The most trips that it makes.
    pub trips: u64,
    pub breaks: bool,
    counter: Counter,
    /// The array that the counter points into, if it is a pointer.
    walks: Option<Place>,
    /// What the counter is compared with, unless that is a constant.
    bound: Option<Value>,
    form: Form,
    is_finite: bool,
    has_secret_count: bool,
}

/// What a loop's body gives.
pub(super) struct Trip {
    pub next: Vec<Value>,
    /// An `i1`, if the header [breaks](Header::breaks).
    pub goes_on: Option<Value>,
}

impl Header {
    /// `for (int i = 0; i < trips; i++)`, as it is once optimized.
    pub(super) fn plain(trips: u64) -> Header {
        Header {
            trips,
            breaks: false,
            counter: USUAL[0],
            walks: None,
            bound: None,
            form: Form::Last,
            is_finite: true,
            has_secret_count: false,
        }
    }

    /// The bound that gives this many trips.
    fn bound_for(&self, trips: u64) -> i64 {
        let (_, start, step, _, test) = self.counter;
        let is_inclusive = matches!(test, Sle | Ule | Sge | Uge);
        start + step * trips as i64 - step.signum() * i64::from(is_inclusive)
    }

    fn first(&self, b: &mut Builder) -> Result {
        let (ty, start, ..) = self.counter;
        self.walks.map_or_else(|| b.int(ty, start.into()), |array| Ok(array.address))
    }

    fn after(&self, b: &mut Builder, id: Value) -> Result {
        let (ty, _, step, flags, _) = self.counter;
        let (op, flags) = match self.walks {
            Some(array) => (Op::Gep(array.ty), Flags::INBOUNDS),
            None => (Op::Binary(BinaryOp::Add), flags),
        };
        let step = b.int(ty, step.into())?;
        Ok(b.op(op, flags, &[id, step])?[0])
    }

    /// Whether there is a trip with this value of the counter.
    fn allows(&self, b: &mut Builder, id: Value) -> Result {
        let (.., test) = self.counter;
        match self.bound {
            Some(bound) => b.compare(test, id, bound),
            None => with(b, Op::Compare(test), id, self.bound_for(self.trips)),
        }
    }

    /// The counter as a number that subscripts can use.
    fn axis(&self, b: &mut Builder, id: Value, is_public: bool) -> Result<Axis> {
        let (ty, mut start, step, ..) = self.counter;
        let travel = step * (self.trips as i64 - 1);
        let mut value = id;
        if ty == Type::I8 || start > i16::MAX.into() {
            (value, start) = (with(b, Op::Binary(BinaryOp::Sub), id, start)?, 0);
        }
        if ty != Type::I64 {
            value = resize(b, value, Type::I32, false)?;
        }
        Ok(Axis { value, low: start + travel.min(0), high: start + travel.max(0), is_public })
    }
}

impl Generator<'_> {
    /// A header for at most `trips`. Each thing that an optimizer would not leave, or that
    /// keeps it from being counted, has one chance in about `odds`.
    pub(super) fn header(&mut self, b: &mut Builder, trips: u64, odds: u64) -> Result<Header> {
        let mut header = Header {
            breaks: self.one_in(odds + 1),
            counter: if self.one_in(3) { self.choose(&UNUSUAL) } else { self.choose(&USUAL) },
            form: if self.one_in(odds - 1) { Form::First } else { Form::Last },
            is_finite: !self.one_in(odds),
            ..Header::plain(trips)
        };
        if self.options.aliasing && self.context.may_touch_memory && self.one_in(10) {
            let arrays = self.places_where(|place| place.count >= trips);
            header.walks = (!arrays.is_empty()).then(|| self.choose(&arrays));
        }
        if header.walks.is_some() {
            header.counter = (Type::I64, 0, 1, WRAPS, self.choose(&[Ne, Ne, Ult]));
        }
        let count = self.one_in(if odds > 3 && self.options.secrets { 6 } else { 3 });
        let count = count.then(|| self.count_at_run_time(b, &mut header)).transpose()?;
        let (ty, _, step, ..) = header.counter;
        if let Some(count) = count {
            let count = resize(b, count, ty, false)?;
            let travel = scaled(b, count, step, WRAPS)?;
            header.bound = Some(shifted(b, travel, header.bound_for(0), WRAPS)?);
        }
        if let Some(array) = header.walks {
            let count = header.bound.map_or_else(|| b.int(ty, header.trips.into()), Ok)?;
            header.bound =
                Some(b.op(Op::Gep(array.ty), Flags::INBOUNDS, &[array.address, count])?[0]);
        }
        Ok(header)
    }

    /// How many trips to make, no more than `header` has. That gets a guard if there may be none.
    fn count_at_run_time(&mut self, b: &mut Builder, header: &mut Header) -> Result {
        let trips = header.trips as i64;
        let fits = |it: &&Axis| (0..=trips).contains(&it.low) && it.high <= trips;
        let known: Vec<Axis> =
            self.pool.axes.iter().chain(&self.pool.counts).filter(fits).copied().collect();
        let (count, least, is_secret) = if known.is_empty() || self.one_in(4) {
            let ((value, is_secret), least) = (self.decider(b)?, self.below(2));
            let rest = reduce(b, value, header.trips + 1 - least)?;
            (shifted(b, rest, least as i64, EXACT)?, least as i64, is_secret)
        } else {
            let axis = self.choose(&known);
            (axis.value, axis.low, !axis.is_public)
        };
        if header.form == Form::Last && (least == 0 || self.one_in(4)) {
            header.form = Form::Guarded;
        }
        header.has_secret_count = is_secret && self.options.secrets;
        Ok(count)
    }

    /// A loop whose variables start as `initial`. Gives their last values.
    pub(super) fn count(
        &mut self,
        b: &mut Builder,
        header: Header,
        initial: &[Value],
        mut body: impl FnMut(&mut Self, &mut Builder, &[Value]) -> Result<Trip>,
    ) -> Result<Vec<Value>> {
        let ended = header.breaks.then(|| b.int(Type::I1, 1)).transpose()?;
        let initial = [&[header.first(b)?], ended.as_slice(), initial].concat();
        let mut run = |b: &mut Builder| {
            let body = |b: &mut Builder, variables: &[Value]| {
                let mut next = match header.form {
                    Form::First => {
                        let more = header.allows(b, variables[0])?;
                        b.gamma(more, |b, arm| match arm {
                            0 => Ok([&[b.int(Type::I1, 0)?], variables].concat()),
                            _ => self.trip(b, header, variables, &mut body),
                        })?
                    }
                    _ => self.trip(b, header, variables, &mut body)?,
                };
                Ok((next.remove(0), next))
            };
            if header.is_finite { b.finite_theta(&initial, body) } else { b.theta(&initial, body) }
        };
        let mut last = if header.form == Form::Guarded {
            let runs = header.allows(b, initial[0])?;
            b.gamma(runs, |b, arm| if arm == 1 { run(b) } else { Ok(initial.clone()) })?
        } else {
            run(b)?
        };
        let id = last.remove(0);
        if header.walks.is_none() && (header.breaks || self.one_in(3)) {
            self.pool.integers.push(id);
        }
        self.pool.ends.extend(header.breaks.then(|| last.remove(0)));
        Ok(last)
    }

    /// Whether to repeat, and the next values: the counter's, whether it went on, and the body's.
    fn trip(
        &mut self,
        b: &mut Builder,
        header: Header,
        variables: &[Value],
        body: &mut impl FnMut(&mut Self, &mut Builder, &[Value]) -> Result<Trip>,
    ) -> Result<Vec<Value>> {
        let is_secret = header.has_secret_count || (header.breaks && self.options.secrets);
        let id = variables[0];
        let Trip { next, goes_on } = self.scoped(self.inner(header.trips, is_secret), |this| {
            if header.has_secret_count || (is_secret && this.one_in(2)) {
                let bound = b.int(Type::I32, header.trips.into())?;
                b.call(this.library.loop_bound, &[bound])?;
            }
            this.bring_counter(b, header, id)?;
            body(this, b, &variables[1 + usize::from(header.breaks)..])
        })?;
        let step = |b: &mut Builder| {
            let id = header.after(b, id)?;
            let more =
                if header.form == Form::First { b.int(Type::I1, 1) } else { header.allows(b, id) };
            Ok(vec![more?, id])
        };
        let mut head = match goes_on {
            None => step(b)?,
            Some(goes_on) if self.one_in(2) => b.gamma(goes_on, |b, arm| match arm {
                0 => Ok(vec![b.int(Type::I1, 0)?, id]),
                _ => step(b),
            })?,
            Some(goes_on) => {
                let head = step(b)?;
                vec![b.binary(BinaryOp::And, goes_on, head[0])?, head[1]]
            }
        };
        head.extend(goes_on.into_iter().chain(next));
        Ok(head)
    }

    fn bring_counter(&mut self, b: &mut Builder, header: Header, id: Value) -> Result<()> {
        if let Some(array) = header.walks {
            let count = array.count - header.trips + 1;
            self.pool.places.push(Place { address: id, count, ..array });
            return Ok(());
        }
        let is_public = self.context.may_print;
        let axis = header.axis(b, id, is_public)?;
        self.pool.public.extend(is_public.then_some(id));
        self.pool.integers.push(id);
        self.pool.axes.push(axis);
        Ok(())
    }

    /// Whether a loop goes on: mostly, or unless a loop inside it was left early.
    pub(super) fn goes_on(&mut self, b: &mut Builder, value: Value) -> Result {
        match (self.below(4), self.pool.ends.last()) {
            (0..=2, Some(&ended)) => Ok(ended),
            (0, None) => self.condition(b),
            _ => {
                let rest = reduce(b, value, self.choose(&[3, 4, 8]))?;
                with(b, Op::Compare(Ne), rest, self.below(3))
            }
        }
    }

    /// The context of a region that runs at most `trips` times.
    pub(super) fn inner(&self, trips: u64, is_secret: bool) -> Context {
        let Context { depth, repeats, may_print, .. } = self.context;
        Context {
            depth: depth + 1,
            repeats: repeats * trips,
            may_print: may_print && !is_secret,
            ..self.context
        }
    }
}

/// `value` times `factor`, with no node where none is needed.
pub(super) fn scaled(b: &mut Builder, value: Value, factor: i64, flags: Flags) -> Result {
    if factor == 1 {
        return Ok(value);
    }
    let factor = b.int(b.graph().ty(value), factor.into())?;
    Ok(b.op(Op::Binary(BinaryOp::Mul), flags, &[value, factor])?[0])
}

/// `value` plus `offset`, with no node where none is needed.
pub(super) fn shifted(b: &mut Builder, value: Value, offset: i64, flags: Flags) -> Result {
    if offset == 0 {
        return Ok(value);
    }
    let offset = b.int(b.graph().ty(value), offset.into())?;
    Ok(b.op(Op::Binary(BinaryOp::Add), flags, &[value, offset])?[0])
}
