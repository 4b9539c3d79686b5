//! Variables, and accesses that stay inside them. Every byte is written before it is read.

use super::kernel::LONG;
use super::pool::{Place, reduce};
use super::{Generator, Result};
use crate::ir::{
    BinaryOp, Builder, CastOp, Condition, Constant, Flags, Op, StructType, Traits, Type, TypeKind,
    Value,
};

impl Generator<'_> {
    /// The type and count of a new variable's elements.
    pub(super) fn shape(&mut self, b: &mut Builder) -> Result<(Type, u64)> {
        let element = self.int_type();
        Ok(match self.below(6) {
            0 | 1 => (element, 1),
            2 => {
                let fields =
                    vec![element, b.ty(TypeKind::Array(2, self.int_type()))?, self.int_type()];
                let record = StructType { name: None, fields, packed: false };
                (b.ty(TypeKind::Struct(record))?, 1 + self.below(2))
            }
            _ => (element, self.choose(&[2, 3, 4, 6, 8])),
        })
    }

    fn contents(&mut self, b: &Builder, ty: Type) -> Constant {
        let types = b.graph().types();
        match types.width(ty) {
            Some(width) => Constant::Bits(self.number(width)),
            None if types.element_count(ty) < Some(LONG) && self.one_in(5) => Constant::Zero,
            None => {
                Constant::Zero.elements(types, ty).map(|(ty, _)| self.contents(b, ty)).collect()
            }
        }
    }

    pub(super) fn global(
        &mut self,
        b: &mut Builder,
        name: &str,
        (ty, count): (Type, u64),
        is_writable: bool,
    ) -> Result<()> {
        let whole = if count == 1 { ty } else { b.ty(TypeKind::Array(count, ty))? };
        let contents = self.contents(b, whole);
        let address = b.global(name, whole, |b| b.constant(whole, contents))?;
        self.pool.places.push(Place { address, ty, count, is_writable });
        let traits = if is_writable { Traits::empty() } else { Traits::CONSTANT };
        self.link(b, address, (traits, Vec::new()))
    }

    pub(super) fn locals(&mut self, b: &mut Builder) -> Result<()> {
        (0..if self.context.may_touch_memory { self.below(3) } else { 0 })
            .try_for_each(|_| self.local(b))
    }

    fn local(&mut self, b: &mut Builder) -> Result<()> {
        let (ty, count) = self.shape(b)?;
        let whole = if count == 1 { ty } else { b.ty(TypeKind::Array(count, ty))? };
        let place = Place { address: b.alloca(whole)?, ty, count, is_writable: true };
        if self.one_in(3) {
            clear(b, place)?;
        } else {
            for cell in cells(b, place)? {
                let value = self.integer(b, cell.ty)?;
                b.store(cell.address, value)?;
            }
        }
        self.pool.places.push(place);
        Ok(())
    }

    pub(super) fn place(&mut self) -> Place {
        let count = self.pool.places.len() as u64;
        let reach = if self.one_in(2) { count } else { count.min(2) };
        let index = count - 1 - self.below(reach);
        self.as_allowed(self.pool.places[index as usize])
    }

    pub(super) fn as_allowed(&self, place: Place) -> Place {
        Place { is_writable: place.is_writable && self.context.may_write, ..place }
    }

    pub(super) fn places_where(&self, suits: impl Fn(&Place) -> bool) -> Vec<Place> {
        self.pool.places.iter().map(|&place| self.as_allowed(place)).filter(suits).collect()
    }

    /// Brings into scope some elements that move with the counters.
    pub(super) fn walk_arrays(&mut self, b: &mut Builder) -> Result<()> {
        for _ in 0..if self.context.may_touch_memory { self.pool.places.len().min(2) } else { 0 } {
            let array = self.place();
            if array.count > 1 {
                let element = self.element(b, array, true)?;
                self.pool.places.push(element);
            }
        }
        Ok(())
    }

    /// A load, a store or a copy, or a new pointer for later ones.
    pub(super) fn access(&mut self, b: &mut Builder) -> Result<Option<Value>> {
        let place = self.place();
        match self.roll(13) {
            0 | 1 if self.options.aliasing => return self.alias(b, place).map(|()| None),
            2 if place.is_writable => return self.copy(b, place).map(|()| None),
            3 if self.options.aliasing => return self.test_pointer(b, place).map(Some),
            _ => {}
        }
        let cell = self.cell(b, place)?;
        self.pool.places.push(cell);
        if !cell.is_writable || self.one_in(2) {
            return b.load(cell.ty, cell.address).map(Some);
        }
        let mut value = self.integer(b, cell.ty)?;
        if self.one_in(2) {
            let old = b.load(cell.ty, cell.address)?;
            value = b.binary(self.choose(&[BinaryOp::Add, BinaryOp::Xor]), old, value)?;
        }
        b.store(cell.address, value).map(|()| None)
    }

    /// One of the integers at `place`.
    pub(super) fn cell(&mut self, b: &mut Builder, place: Place) -> Result<Place> {
        let (mut ty, mut operands) = (place.ty, vec![place.address, self.index(b, place.count)?]);
        while let Some(count) = b.graph().types().element_count(ty) {
            let field = self.below(count);
            let is_array = matches!(b.graph().types().kind(ty), TypeKind::Array(..));
            operands.push(if is_array {
                self.index(b, count)?
            } else {
                b.int(Type::I32, field.into())?
            });
            ty = b.graph().types().element(ty, field).expect("the field exists").0;
        }
        if ty == place.ty && place.count == 1 {
            return Ok(place);
        }
        let flags = self.choose(&[Flags::INBOUNDS, Flags::INBOUNDS | Flags::NUW, Flags::empty()]);
        Ok(Place { address: b.op(Op::Gep(place.ty), flags, &operands)?[0], ty, count: 1, ..place })
    }

    fn index(&mut self, b: &mut Builder, count: u64) -> Result {
        if count == 1 || self.one_in(2) {
            return b.int(self.choose(&[Type::I32, Type::I64]), self.below(count).into());
        }
        let index = self.integer(b, Type::I32)?;
        reduce(b, index, count)
    }

    /// A place with elements of type `ty`, and at least `count` of them.
    pub(super) fn place_like(&mut self, ty: Type, count: u64) -> Option<Place> {
        let places = self.places_where(|place| place.ty == ty && place.count >= count);
        (!places.is_empty()).then(|| self.choose(&places))
    }

    fn copy(&mut self, b: &mut Builder, to: Place) -> Result<()> {
        let to = Place { count: 1 + self.below(to.count), ..to };
        let Some(from) = self.place_like(to.ty, to.count).filter(|_| !self.one_in(3)) else {
            return clear(b, to);
        };
        if self.options.structs && to.count == 1 && self.one_in(2) {
            return b.load(to.ty, from.address).and_then(|whole| b.store(to.address, whole));
        }
        // One element is the same as another, or apart from it.
        let op = Op::MemCopy { overlap: to.count > 1 || self.one_in(2), volatile: false };
        let length = length(b, to)?;
        b.op(op, Flags::empty(), &[to.address, from.address, length]).map(drop)
    }

    /// Compares two pointers, or reads through one unless it is null.
    fn test_pointer(&mut self, b: &mut Builder, place: Place) -> Result {
        let cell = self.cell(b, place)?;
        if self.one_in(2) {
            let other = self.place_like(cell.ty, 1).unwrap_or(place);
            return b.compare(
                self.choose(&[Condition::Eq, Condition::Ne]),
                cell.address,
                other.address,
            );
        }
        let (null, condition) = (b.constant(Type::PTR, Constant::Zero)?, self.condition(b)?);
        let pointer = self.pick(b, condition, &[cell.address], &[null])?[0];
        let is_set = b.compare(Condition::Ne, pointer, null)?;
        let read = |b: &mut Builder, arm| {
            Ok(vec![if arm == 1 { b.load(cell.ty, pointer)? } else { b.int(cell.ty, 1)? }])
        };
        Ok(b.gamma(is_set, read)?[0])
    }

    fn alias(&mut self, b: &mut Builder, place: Place) -> Result<()> {
        let other = self.place_like(place.ty, 1).unwrap_or(place);
        let (count, is_writable) =
            (place.count.min(other.count), place.is_writable && other.is_writable);
        let (mut alias, pair) =
            (Place { count, is_writable, ..place }, [place.address, other.address]);
        let bits = b.graph().types().width(place.ty).filter(|&w| w >= 8 && w.is_power_of_two());
        let condition = self.condition(b)?;
        alias.address = match (self.below(7), bits) {
            (0, _) => b.gamma(condition, |_, arm| Ok(vec![pair[arm]]))?[0],
            (1, _) => {
                let slot = b.alloca(Type::PTR)?;
                b.store(slot, pair[0])?;
                b.gamma(condition, |b, arm| b.store(slot, pair[arm]).map(|()| Vec::new()))?;
                b.load(Type::PTR, slot)?
            }
            (2, _) => {
                let number = b.cast(CastOp::PtrToInt, pair[0], Type::I64)?;
                b.cast(CastOp::IntToPtr, number, Type::PTR)?
            }
            (3, Some(bits)) => {
                alias = Place { ty: Type::I8, count: place.count * u64::from(bits / 8), ..place };
                place.address
            }
            (4, _) if place.count > 1 => {
                alias = Place { count: 1, ..place };
                step_to_last(b, place)?
            }
            _ => b.select(condition, pair[0], pair[1])?,
        };
        self.pool.places.push(alias);
        Ok(())
    }
}

/// The address of the last element, as a loop's variable reaches it.
fn step_to_last(b: &mut Builder, place: Place) -> Result {
    let last = b.int(Type::I64, i128::from(place.count) - 1)?;
    let last = b.value(Op::Gep(place.ty), &[place.address, last])?;
    let outputs = b.finite_theta(&[place.address], |b, at| {
        let one = b.int(Type::I64, 1)?;
        let next = b.op(Op::Gep(place.ty), Flags::INBOUNDS, &[at[0], one])?;
        Ok((b.compare(Condition::Ne, next[0], last)?, next))
    })?;
    Ok(outputs[0])
}

fn length(b: &mut Builder, place: Place) -> Result {
    b.int(Type::I64, (place.count * b.graph().types().size(place.ty)).into())
}

/// Fills `to` from another object.
pub(super) fn copy_all(b: &mut Builder, to: Place, from: Value) -> Result<()> {
    let operands = [to.address, from, length(b, to)?];
    b.op(Op::MemCopy { overlap: false, volatile: false }, Flags::empty(), &operands).map(drop)
}

fn clear(b: &mut Builder, place: Place) -> Result<()> {
    let operands = [place.address, b.int(Type::I8, 0)?, length(b, place)?];
    b.op(Op::MemSet { volatile: false }, Flags::empty(), &operands).map(drop)
}

/// Every integer at `place`.
pub(super) fn cells(b: &mut Builder, place: Place) -> Result<Vec<Place>> {
    let stride = b.graph().types().size(place.ty);
    let mut pending: Vec<(Type, u64)> =
        (0..place.count).map(|at| (place.ty, at * stride)).collect();
    let mut cells = Vec::new();
    while let Some((ty, offset)) = pending.pop() {
        let types = b.graph().types();
        if types.width(ty).is_none() {
            pending.extend(
                (0..).map_while(|at| types.element(ty, at)).map(|(ty, at)| (ty, offset + at)),
            );
            continue;
        }
        let address = match offset {
            0 => place.address,
            _ => {
                let offset = b.int(Type::I64, offset.into())?;
                b.op(Op::Gep(Type::I8), Flags::INBOUNDS, &[place.address, offset])?[0]
            }
        };
        cells.push(Place { address, ty, count: 1, ..place });
    }
    Ok(cells)
}
