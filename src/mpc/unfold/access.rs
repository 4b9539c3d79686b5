//! Loads and stores, of any type and through any kind of pointer.

use super::address::{ObjectId, Pointer};
use super::value::{Cell, Piece, Val};
use super::{Flow, Frame, Stop, Unfolder};
use crate::ir::{Int, NodeKind, Type, deeper};
use crate::mpc::circuit::{View, Word};

impl Unfolder<'_> {
    pub(super) fn load(&mut self, address: &Val, ty: Type) -> Flow<Val> {
        let types = self.graph.types();
        if let Some(count) = types.element_count(ty) {
            let elements =
                (0..count).filter_map(|index| types.element(ty, index)).map(|(ty, offset)| {
                    let address = self.displace(address, offset as i64)?;
                    self.load(&address, ty)
                });
            return elements.collect::<Flow<_>>().map(Val::Aggregate);
        }
        Ok(match self.load_bytes(address, types.store_size(ty), Word::ONE)? {
            Val::Known(int) => Val::Known(int.resize(types.bits(ty).unwrap_or(64) as u32, false)),
            value => value,
        })
    }

    pub(super) fn store(&mut self, address: &Val, value: &Val, ty: Type) -> Flow<()> {
        let types = self.graph.types();
        if let Val::Zeros(_) = value {
            return self.fill(
                address,
                &Val::Known(Int::new(8, 0)),
                &Val::Known(Int::new(64, types.size(ty).into())),
            );
        }
        if let Some(count) = types.element_count(ty) {
            return (0..count)
                .filter_map(|index| Some((index, types.element(ty, index)?)))
                .try_for_each(|(index, (ty, offset))| {
                    let address = self.displace(address, offset as i64)?;
                    self.store(&address, &value.element(types, index), ty)
                });
        }
        let size = types.store_size(ty);
        let value =
            self.resize(value, types.bits(ty).unwrap_or(64) as u32, 8 * size as u32, false)?;
        self.store_bytes(address, &value, size, Word::ONE)
    }

    /// Loads a value that counts if `guard` is set.
    fn load_bytes(&mut self, address: &Val, size: u64, guard: Word) -> Flow<Val> {
        let Some(pointer) = self.as_pointer(address) else {
            let load =
                |this: &mut Self, address: &Val, guard| this.load_bytes(address, size, guard);
            let (condition, [yes, no]) = self.on_both_sides(address, guard, load)?;
            return self.choose(condition, &yes, &no, Some(8 * size as u32));
        };
        let pointer = self.checked(guard, pointer, size)?;
        match pointer.index() {
            None => self.load_at(&pointer, size),
            Some(index) if self.has_direct_access(&pointer, index) => {
                self.load_spilled(&pointer, size)
            }
            Some(index) => {
                if let Some(value) = self.load_chosen(&pointer, index, size)? {
                    return Ok(value);
                }
                let places = self.places(&pointer, index, size)?;
                match self.is_table(&places, size) {
                    true => self.load_from_table(&pointer, &places, size),
                    false => self.load_any(&places, size),
                }
            }
        }
    }

    /// Stores `value` if `guard` is set.
    fn store_bytes(&mut self, address: &Val, value: &Val, size: u64, guard: Word) -> Flow<()> {
        let Some(pointer) = self.as_pointer(address) else {
            let store = |this: &mut Self, address: &Val, guard| {
                this.store_bytes(address, value, size, guard).map(|()| Val::Undef)
            };
            return self.on_both_sides(address, guard, store).map(drop);
        };
        let pointer = self.checked(guard, pointer, size)?;
        match pointer.index() {
            None => self.store_if(guard, &pointer, value, size),
            Some(index) if self.has_direct_access(&pointer, index) => {
                self.store_spilled(guard, &pointer, value, size)
            }
            Some(index) => self.store_any(guard, &pointer, index, value, size),
        }
    }

    /// `pointer`, once it is known to lead into its object. In lanes, what is public about it is
    /// kept apart for a shared object, and is an index like any other into a lane's own.
    fn checked(&mut self, guard: Word, pointer: Pointer, size: u64) -> Flow<Pointer> {
        self.check_index(guard, &pointer, size)?;
        let pointer = pointer.straying(Word::ZERO);
        let is_secret = pointer.index().is_some_and(|index| !self.circuit[index.word].public);
        if !self.lanes.are_open() || (is_secret && self.is_shared(pointer.object)) {
            return Ok(pointer);
        }
        let index = self.whole_index(&pointer);
        Ok(match self.is_shared(pointer.object) {
            true => pointer.with(pointer.offset, index, None),
            false => pointer.with(pointer.offset, None, index),
        })
    }

    /// Makes an `access` through both sides of a choice of pointers, each under its own guard. A
    /// side may be null, as long as it is not the one chosen.
    fn on_both_sides(
        &mut self,
        address: &Val,
        guard: Word,
        access: impl Fn(&mut Self, &Val, Word) -> Flow<Val>,
    ) -> Flow<(Word, [Val; 2])> {
        let choice = self.choice(address).ok_or_else(|| self.bad_pointer(address))?;
        self.check_size()?;
        let otherwise = self.circuit.not(choice.condition);
        let mut side = |taken: Word, address: &Val| {
            let both = self.circuit.and(guard, taken);
            match deeper(|| access(self, address, both)) {
                Err(Stop::Trap(trap)) => {
                    self.guarded(guard, |this| this.rule_out(taken, &trap)).map(|()| Val::Undef)
                }
                outcome => outcome,
            }
        };
        Ok((choice.condition, [side(choice.condition, &choice.yes)?, side(otherwise, &choice.no)?]))
    }

    fn bad_pointer(&self, address: &Val) -> Stop {
        match address {
            Val::Known(_) | Val::Undef => {
                self.trap("an access through a pointer that is null or points to nothing")
            }
            _ => self.unsupported("an access through an address that was computed as a number"),
        }
    }

    /// Loads through a pointer that has no index.
    pub(super) fn load_at(&mut self, pointer: &Pointer, size: u64) -> Flow<Val> {
        if self.is_shared(pointer.object)
            && let Some(value) = self.load_in_lanes(pointer, size)?
        {
            return Ok(value);
        }
        let offset = self.check_bounds(pointer, size)?;
        self.check_written(pointer.object, offset..offset + size)?;
        let object = &self.memory[pointer.object];
        match object.cell_at(offset) {
            Some((start, cell))
                if start == offset
                    && cell.bytes == (0..size)
                    && cell.unit == size
                    && !cell.by_lane =>
            {
                Ok(self.resolve(&cell.value).clone())
            }
            _ if object.home.is_some() => self.load_spilled(pointer, size),
            _ => self.assemble(&object.pieces(offset..offset + size), offset, size),
        }
    }

    /// Stores through a pointer that has no index, if `guard` is set.
    pub(super) fn store_if(
        &mut self,
        guard: Word,
        pointer: &Pointer,
        value: &Val,
        size: u64,
    ) -> Flow<()> {
        if self.is_shared(pointer.object) {
            return self.store_in_lanes(guard, pointer, value, size);
        }
        if self.frames_since(pointer.object).any(|frame| matches!(frame, Frame::Lanes(_))) {
            return Err(Stop::Scalar(
                "it writes to an array that each iteration of an outer loop has to itself",
            ));
        }
        if self.must_be_spilled(pointer.object) {
            return self.store_spilled(guard, pointer, value, size);
        }
        let old = if guard == Word::ONE { Val::Undef } else { self.load_at(pointer, size)? };
        let value = self.choose(guard, value, &old, Some(8 * size as u32))?;
        let offset = self.check_bounds(pointer, size)?;
        self.memory.write(pointer.object, offset, Cell::repeat(value, size, 1));
        Ok(())
    }

    /// Stores `cell` at `address` if `guard` is set, whole if it can and else element by element.
    pub(super) fn store_cell(&mut self, guard: Word, address: &Val, cell: &Cell) -> Flow<()> {
        let pointer = self.as_pointer(address).filter(Pointer::is_fixed);
        if let Some(pointer) = pointer.as_ref().filter(|to| {
            guard == Word::ONE && self.lanes.shape.is_empty() && !self.must_be_spilled(to.object)
        }) {
            let offset = self.check_bounds(pointer, cell.size())?;
            self.memory.write(pointer.object, offset, cell.clone());
            return Ok(());
        }
        let mut done = match pointer.as_ref().filter(|_| !self.lanes.are_open()) {
            Some(to) => self.store_long_cell(guard, to, cell)?,
            None => 0,
        };
        self.plan_accesses((cell.size() - done) / cell.unit.max(8))?;
        if cell.is_record() {
            return cell.clip(0, done..u64::MAX).1.plain(done).try_for_each(|(offset, cell)| {
                let address = self.displace(address, offset as i64)?;
                self.store_cell(guard, &address, &cell)
            });
        }
        while done < cell.size() {
            self.check_size()?;
            // Bytes that `memset` wrote go in the steps of what they replace.
            let replaced = pointer
                .as_ref()
                .and_then(|to| self.memory[to.object].unit_at(to.offset as u64 + done));
            let unit = if cell.unit == 1 {
                replaced.unwrap_or(1)
            } else {
                cell.unit - (cell.bytes.start + done) % cell.unit
            };
            let size = unit.min(cell.size() - done);
            let value = self.assemble(&[cell.clip(0, done..done + size)], done, size)?;
            let address = self.displace(address, done as i64)?;
            self.store_bytes(&address, &value, size, guard)?;
            done += size;
        }
        Ok(())
    }

    /// The value of `size` bytes from `offset` on, which `pieces` lie within.
    pub(super) fn assemble(&mut self, pieces: &[Piece], offset: u64, size: u64) -> Flow<Val> {
        if pieces.iter().any(|piece| piece.1.is_record()) {
            let plain: Vec<Piece> =
                pieces.iter().flat_map(|(start, cell)| cell.plain(*start)).collect();
            return self.assemble(&plain, offset, size);
        }
        let width = 8 * size as u32;
        let (mut known, mut terms, mut is_defined) =
            (num_bigint::BigInt::default(), Vec::new(), false);
        for (start, cell) in pieces {
            let mut at = cell.bytes.start;
            while at < cell.bytes.end {
                let (element, skip) = (self.element(cell, at / cell.unit), at % cell.unit);
                let (length, place) = (
                    (cell.unit - skip).min(cell.bytes.end - at),
                    8 * (start + at - cell.bytes.start - offset),
                );
                is_defined |= element != Val::Undef;
                match element {
                    _ if length == size && cell.unit == size => {
                        return Ok(self.resolve(&element).clone());
                    }
                    Val::Undef => {}
                    Val::Known(int) => {
                        known +=
                            Int::from_big(8 * length as u32, &(int.to_big(false) >> (8 * skip)))
                                .to_big(false)
                                << place
                    }
                    _ if size > 8 => return Err(self.too_wide()),
                    _ => {
                        let word = self.word(&element)?;
                        terms.push((
                            1 << place,
                            self.circuit.slice(word, 8 * skip as u32, 8 * length as u32, false),
                        ));
                    }
                }
                at += length;
            }
        }
        if terms.is_empty() {
            return Ok(if is_defined {
                Val::Known(Int::from_big(width, &known))
            } else {
                Val::Undef
            });
        }
        let word = self.circuit.linear(known.try_into().unwrap_or_default(), &terms, None);
        Ok(self.of_word(word, width))
    }

    fn element(&mut self, cell: &Cell, index: u64) -> Val {
        match cell.value {
            Val::Word(vector) if cell.by_lane => {
                let word = self.circuit.view(vector, View::run(index as i64, 1, 1));
                self.of_word(word, 8 * cell.unit as u32)
            }
            ref value => value.clone(),
        }
    }

    pub(super) fn check_bounds(&self, pointer: &Pointer, size: u64) -> Flow<u64> {
        let object = &self.memory[pointer.object];
        if !object.is_live {
            return Err(self.trap("an access to a variable of a function that has returned"));
        }
        let offset = u64::try_from(pointer.offset)
            .ok()
            .filter(|offset| offset.saturating_add(size) <= object.size);
        offset.ok_or_else(|| self.out_of_bounds(pointer.object))
    }

    pub(super) fn out_of_bounds(&self, object: ObjectId) -> Stop {
        let node = self.memory[object].node;
        if let NodeKind::Import(_) | NodeKind::Foreign(_) = self.graph.kind(node) {
            let name = self.graph.symbol_name(node);
            return self.unsupported(&format!("`{name}`, whose contents are not known,"));
        }
        self.trap(self.outside(object))
    }

    pub(super) fn outside(&self, object: ObjectId) -> String {
        format!("an access outside an object of {} bytes", self.memory[object].size)
    }

    /// Whether `object` is in the machine's memory, or must be: before a loop on the tape writes
    /// it, or one whose count is revealed.
    pub(super) fn must_be_spilled(&self, object: ObjectId) -> bool {
        let is_open_ended =
            |frame: Frame| matches!(frame, Frame::Lanes(mask) if !self.circuit[mask].is_known);
        self.memory[object].home.is_some()
            || self.frames_since(object).any(|frame| frame == Frame::Loop || is_open_ended(frame))
    }

    fn frames_since(&self, object: ObjectId) -> impl Iterator<Item = Frame> {
        self.frames.iter().skip(self.memory[object].depth).copied()
    }

    pub(super) fn fill(&mut self, to: &Val, byte: &Val, length: &Val) -> Flow<()> {
        if length.known().is_none() {
            return self.fill_rows(to, byte, length);
        }
        match self.length(length)? {
            0 => Ok(()),
            length => self.store_cell(Word::ONE, to, &Cell::repeat(byte.clone(), 1, length)),
        }
    }

    pub(super) fn copy(&mut self, to: &Val, from: &Val, length: &Val) -> Flow<()> {
        if length.known().is_none() {
            return self.copy_rows(to, from, length);
        }
        let length = self.length(length)?;
        let pieces = match self.as_pointer(from) {
            _ if length == 0 => return Ok(()),
            Some(from)
                if from.is_fixed()
                    && self.lanes.shape.is_empty()
                    && self.memory[from.object].home.is_none() =>
            {
                let start = self.check_bounds(&from, length)?;
                self.memory[from.object]
                    .pieces(start..start + length)
                    .into_iter()
                    .map(|(at, cell)| (at - start, cell))
                    .collect()
            }
            _ => self.load_pieces(from, length)?,
        };
        pieces.into_iter().try_for_each(|(offset, cell)| {
            let to = self.displace(to, offset as i64)?;
            self.store_cell(Word::ONE, &to, &cell)
        })
    }

    /// Loads `length` bytes, in the steps of the first element that `from` may point to.
    fn load_pieces(&mut self, from: &Val, length: u64) -> Flow<Vec<Piece>> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        self.plan_accesses(length / 8)?;
        while done < length {
            self.check_size()?;
            let address = self.displace(from, done as i64)?;
            let unit = self
                .as_pointer(&address)
                .and_then(|at| self.memory[at.object].unit_at(at.offset as u64));
            let size = unit.unwrap_or(1).min(length - done);
            pieces.push((done, Cell::repeat(self.load_bytes(&address, size, Word::ONE)?, size, 1)));
            done += size;
        }
        Ok(pieces)
    }

    /// The length of a copy or of an array.
    pub(super) fn length(&self, length: &Val) -> Flow<u64> {
        length
            .known()
            .and_then(Int::to_u64)
            .ok_or_else(|| self.unsupported("a length that is not known at compile time"))
    }
}
