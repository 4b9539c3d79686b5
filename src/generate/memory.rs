//! Variables, and accesses that stay inside them. Every byte is written before it is read.

use super::pool::{Place, reduce, resize};
use super::{Generator, Result};
use crate::ir::{
    BinaryOp, Builder, CastOp, Constant, Flags, Op, StructType, Traits, Type, TypeKind, Value,
};

impl Generator<'_> {
    /// The type and count of a new variable's elements.
    fn shape(&mut self, b: &mut Builder) -> Result<(Type, u64)> {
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
            None if self.one_in(5) => Constant::Zero,
            None => {
                Constant::Zero.elements(types, ty).map(|(ty, _)| self.contents(b, ty)).collect()
            }
        }
    }

    pub(super) fn global(&mut self, b: &mut Builder, name: &str) -> Result<Place> {
        let (ty, count) = self.shape(b)?;
        let whole = if count == 1 { ty } else { b.ty(TypeKind::Array(count, ty))? };
        let contents = self.contents(b, whole);
        let (address, is_writable) =
            (b.global(name, whole, |b| b.constant(whole, contents))?, !self.one_in(4));
        if !is_writable {
            b.set_traits(address, Traits::CONSTANT)?;
        }
        if self.one_in(4) {
            b.export(address)?;
        }
        Ok(Place { address, ty, count, is_writable })
    }

    pub(super) fn local(&mut self, b: &mut Builder) -> Result<()> {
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
        self.pool.places[index as usize]
    }

    /// Brings the elements at a loop's `index` into scope, of arrays that are long enough.
    pub(super) fn walk_arrays(&mut self, b: &mut Builder, index: Value, trips: u64) -> Result<()> {
        for _ in 0..self.pool.places.len().min(2) {
            let array = self.place();
            if array.count >= trips {
                let index = resize(b, index, Type::I64, true)?;
                let address = b.op(Op::Gep(array.ty), Flags::INBOUNDS, &[array.address, index])?[0];
                self.pool.places.push(Place { address, count: array.count - trips + 1, ..array });
            }
        }
        Ok(())
    }

    /// A load, a store or a copy, or a new pointer for later ones.
    pub(super) fn access(&mut self, b: &mut Builder) -> Result<Option<Value>> {
        let place = self.place();
        match self.below(12) {
            0 | 1 if self.options.aliasing => return self.alias(b, place).map(|()| None),
            2 if place.is_writable => return self.copy(b, place).map(|()| None),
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
    fn cell(&mut self, b: &mut Builder, place: Place) -> Result<Place> {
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
        let suits = |place: &&Place| place.ty == ty && place.count >= count;
        let places: Vec<Place> = self.pool.places.iter().filter(suits).copied().collect();
        (!places.is_empty()).then(|| self.choose(&places))
    }

    fn copy(&mut self, b: &mut Builder, to: Place) -> Result<()> {
        let to = Place { count: 1 + self.below(to.count), ..to };
        let Some(from) = self.place_like(to.ty, to.count).filter(|_| !self.one_in(3)) else {
            return clear(b, to);
        };
        // One element is the same as another, or apart from it.
        let op = Op::MemCopy { overlap: to.count > 1 || self.one_in(2), volatile: false };
        let length = length(b, to)?;
        b.op(op, Flags::empty(), &[to.address, from.address, length]).map(drop)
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
        Ok((b.compare(crate::ir::Condition::Ne, next[0], last)?, next))
    })?;
    Ok(outputs[0])
}

fn length(b: &mut Builder, place: Place) -> Result {
    b.int(Type::I64, (place.count * b.graph().types().size(place.ty)).into())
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
