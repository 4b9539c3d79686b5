//! The values in scope, and random choices among them.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Context, Generator, Result};
use crate::ir::{BinaryOp, Builder, CastOp, Condition, Constant, Int, Op, Type, TypeKind, Value};

/// The address of at least `count` elements of type `ty`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub address: Value,
    pub ty: Type,
    pub count: u64,
    pub is_writable: bool,
}

/// An `i32` or `i64` that lies between two bounds.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub value: Value,
    pub low: i64,
    pub high: i64,
    pub is_public: bool,
}

/// What later nodes may use. No integer here is ever poison or undefined.
#[derive(Clone, Default)]
pub(super) struct Pool {
    pub integers: Vec<Value>,
    /// The integers that depend on no secret.
    pub public: Vec<Value>,
    pub places: Vec<Place>,
    /// Operations that are safe to repeat, with their operands.
    pub recipes: Vec<(Op, Vec<Value>)>,
    /// The counters of the loops around, outermost first.
    pub axes: Vec<Axis>,
    /// Parameters that can be the count of a loop.
    pub counts: Vec<Axis>,
    /// For each loop that may be left early, whether it ran to its end.
    pub ends: Vec<Value>,
}

impl Generator<'_> {
    pub(super) fn below(&mut self, limit: u64) -> u64 {
        self.rng.random_range(0..limit)
    }

    /// Like [`Generator::below`], with a number that this program favours. What is rare in most
    /// programs is thus common in some.
    pub(super) fn roll(&mut self, limit: u64) -> u64 {
        if self.one_in(4) { self.taste % limit } else { self.below(limit) }
    }

    pub(super) fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    pub(super) fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).expect("there is a choice").clone()
    }

    /// Generates with the choices that `seed` stands for. Doing so twice gives twins.
    pub(super) fn replaying<T>(&mut self, seed: u64, generate: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.rng, ChaCha8Rng::seed_from_u64(seed));
        let generated = generate(self);
        self.rng = outer;
        generated
    }

    /// Generates in `context`, and then forgets the values that this made.
    pub(super) fn scoped<T>(
        &mut self,
        context: Context,
        generate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = (self.pool.clone(), std::mem::replace(&mut self.context, context));
        let generated = generate(self);
        (self.pool, self.context) = outer;
        generated
    }

    pub(super) fn choose_palette(&mut self, b: &mut Builder) -> Result<()> {
        let widest = self.options.max_width.clamp(1, Int::MAX_WIDTH);
        for _ in 0..=self.below(3) {
            let width = match self.below(8) {
                0 => 1 + self.below(widest.into()) as u32,
                1 => 1 + self.below(64) as u32,
                2 => self.choose(&[1, 2, 7, 31, 33, 63, 65, 128]),
                _ => self.choose(&[8, 16, 32, 32, 64]),
            };
            self.palette.push(b.ty(TypeKind::Int(width.min(widest)))?);
        }
        Ok(())
    }

    pub(super) fn int_type(&mut self) -> Type {
        let index = self.below(self.palette.len() as u64);
        self.palette[index as usize]
    }

    /// A number of `width` bits, most often a small one or one at an edge.
    pub(super) fn number(&mut self, width: u32) -> Int {
        let one = num_bigint::BigInt::from(1);
        match self.below(6) {
            0 | 1 => Int::new(width, self.below(7) as i128 - 2),
            2 => Int::from_big(width, &((one << (width - 1)) + self.below(3) - 1)),
            3 => Int::from_big(width, &((one << self.below(width.into())) - self.below(2))),
            4 => Int::new(width, self.below(256).into()),
            _ => Int::new(width, self.rng.random()),
        }
    }

    pub(super) fn literal(&mut self, b: &mut Builder, ty: Type) -> Result {
        b.constant(ty, Constant::Bits(self.number(width(b, ty))))
    }

    /// An integer of type `ty`, most often a recent one.
    pub(super) fn integer(&mut self, b: &mut Builder, ty: Type) -> Result {
        let count = self.pool.integers.len() as u64;
        if count == 0 || self.one_in(6) {
            return self.literal(b, ty);
        }
        let reach = if self.one_in(3) { count } else { count.min(5) };
        let newest = (count - self.below(reach)) as usize;
        let mut nearby = self.pool.integers[..newest].iter().rev().take(3).copied();
        let value = nearby.find(|&value| b.graph().ty(value) == ty);
        let signed = self.one_in(2);
        resize(b, value.unwrap_or(self.pool.integers[newest - 1]), ty, signed)
    }

    /// Two integers of one type. Some pairs are promoted from a narrower one, as in C.
    pub(super) fn operands(&mut self, b: &mut Builder) -> Result<[Value; 2]> {
        let ty = self.int_type();
        let pair = [self.integer(b, ty)?, self.integer(b, ty)?];
        if self.one_in(3) { self.promoted(b, pair) } else { Ok(pair) }
    }

    /// Both in a type of twice the width, or cut to half of theirs if there is no such type.
    pub(super) fn promoted(&mut self, b: &mut Builder, pair: [Value; 2]) -> Result<[Value; 2]> {
        let own = width(b, b.graph().ty(pair[0]));
        let has_room = 2 * own <= self.options.max_width.min(Int::MAX_WIDTH);
        let [narrow, wide] = if has_room { [own, 2 * own] } else { [own.div_ceil(2), own] };
        let (narrow, wide) = (b.ty(TypeKind::Int(narrow))?, b.ty(TypeKind::Int(wide))?);
        let usual = self.one_in(2);
        let mut promote = |value: Value| {
            let value = resize(b, value, narrow, false)?;
            resize(b, value, wide, usual != self.one_in(10))
        };
        Ok([promote(pair[0])?, promote(pair[1])?])
    }

    /// The same number, in a form whose range and bits no analysis knows.
    pub(super) fn disguised(&mut self, b: &mut Builder, value: Value) -> Result {
        let key = self.integer(b, b.graph().ty(value))?;
        let mixed = b.binary(BinaryOp::Xor, value, key)?;
        b.binary(BinaryOp::Xor, mixed, key)
    }

    /// An `i1` that may depend on anything.
    pub(super) fn condition(&mut self, b: &mut Builder) -> Result {
        if self.one_in(4) {
            return self.integer(b, Type::I1);
        }
        let condition = self.choose(<Condition as strum::VariantArray>::VARIANTS);
        let operands = self.operands(b)?.to_vec();
        let result = self.compute(b, Op::Compare(condition), operands)?;
        self.pool.integers.push(result);
        Ok(result)
    }

    /// A value of type `ty` that depends on the newest integers which nothing uses yet. So most of
    /// what a program computes has a bearing on what it prints.
    pub(super) fn digest(&mut self, b: &mut Builder, ty: Type) -> Result {
        let mut sum = self.integer(b, ty)?;
        let is_unused = |&it: &Value| b.graph().users(it).is_empty();
        let mut parts: Vec<Value> =
            self.pool.integers.iter().rev().copied().filter(is_unused).take(5).collect();
        parts.extend(self.pool.integers.last().filter(|_| parts.is_empty()));
        for part in parts {
            let part = resize(b, part, ty, true)?;
            sum =
                b.binary(self.choose(&[BinaryOp::Add, BinaryOp::Add, BinaryOp::Xor]), sum, part)?;
        }
        Ok(sum)
    }

    /// Adds an operation that is defined on these operands, and remembers it.
    pub(super) fn compute(&mut self, b: &mut Builder, op: Op, operands: Vec<Value>) -> Result {
        let result = b.value(op.clone(), &operands)?;
        self.pool.recipes.push((op, operands));
        Ok(result)
    }
}

pub(super) fn width(b: &Builder, ty: Type) -> u32 {
    b.graph().types().width(ty).expect("the type is an integer")
}

pub(super) fn resize(b: &mut Builder, value: Value, ty: Type, signed: bool) -> Result {
    match width(b, b.graph().ty(value)).cmp(&width(b, ty)) {
        std::cmp::Ordering::Equal => Ok(value),
        std::cmp::Ordering::Greater => b.cast(CastOp::Trunc, value, ty),
        std::cmp::Ordering::Less => {
            b.cast(if signed { CastOp::SExt } else { CastOp::ZExt }, value, ty)
        }
    }
}

/// `op` on `value` and a constant.
pub(super) fn with(b: &mut Builder, op: Op, value: Value, constant: impl Into<i128>) -> Result {
    let constant = b.int(b.graph().ty(value), constant.into())?;
    b.value(op, &[value, constant])
}

/// `value` as an `i32` below `limit`.
pub(super) fn reduce(b: &mut Builder, value: Value, limit: u64) -> Result {
    let value = resize(b, value, Type::I32, false)?;
    if limit.is_power_of_two() {
        with(b, Op::Binary(BinaryOp::And), value, limit - 1)
    } else {
        with(b, Op::Binary(BinaryOp::URem), value, limit)
    }
}
