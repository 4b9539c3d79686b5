//! Loads and stores. The follower may touch only what the leader shows to be there.

use super::trace::{Access, Spot, around};
use super::{Result, Walker, stuck};
use crate::ir::BinaryOp::{And, Sub};
use crate::ir::Condition::{Eq, Ule};
use crate::ir::{Node, Type, UNMODELLED};
use crate::prove::model::{Cell, Function, NAME, Place, Sort, Word};
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// How many of the leader's accesses with another address are tried.
const MOST_CANDIDATES: usize = 6;
/// How many with the same address are looked at, for the likeliest of them.
const MOST_EQUALS: usize = 48;
/// How far from the last match they are looked for.
const WINDOW: usize = 512;
/// The longest access that may be pieced together from others.
const MOST_BYTES: u64 = 64;

impl Walker<'_> {
    /// An `alloca` in a loop makes an object in each iteration. One in a callee may as well be
    /// the same in each call, for the last is gone by then.
    pub(super) fn variable(&mut self, node: Node) -> Word {
        let (object, model) =
            (self.plan.objects[&(self.side, self.at.call, node)], &mut self.judge.model);
        let mut operands = Vec::new();
        if self.at.within != self.at.called_within {
            operands.push(model.iteration(self.at.within));
        }
        if self.at.frame != self.at.call {
            operands.push(model.int(NAME, self.at.frame.into()));
        }
        let origin = model.call(Function::Object(object), NAME, &operands);
        model.start_of(origin)
    }

    pub(super) fn load(&mut self, node: Node, ty: Type, align: u32, pointer: Word) -> Result<Word> {
        let mut access = self.access(node, ty, align, pointer, None);
        let twin = self.reach(node, &mut access)?;
        access.value = self.judge.model.load(self.state.memory, access.cell);
        if let Some(twin) = twin.map(|at| &self.trace.accesses[at])
            && !twin.is_write
            && twin.cell == access.cell
            && access.value.bits >= self.judge.first_new_term
        {
            let (value, memory, own) = (twin.value, twin.spot.before.memory, self.state.memory);
            let places = self.ask().differences(memory, own);
            if places.is_empty() {
                self.state.memory = memory;
            }
            if !places.iter().any(|&it| self.judge.model.may_overlap(it, Place::Cell(access.cell)))
            {
                access.value = value;
            }
        }
        let (graph, value) = (self.graph(), access.value);
        // What metadata says of the leader's value is of use only for that value.
        if let Some(old) = twin.map(|at| self.trace.accesses[at].value)
            && graph.note(graph.notes(node), UNMODELLED).is_some()
        {
            self.require(node, "a load with metadata may give another value", |it| {
                it.refines(old, value)
            })?;
        }
        self.record(access);
        Ok(value)
    }

    pub(super) fn store(&mut self, node: Node, align: u32, pointer: Word, value: Word) -> Result {
        let ty = self.graph().ty(self.graph().input(node, 1));
        let mut access = self.access(node, ty, align, pointer, Some(value));
        let twin = self.reach(node, &mut access)?;
        self.state.memory = self.judge.model.store(self.state.memory, access.cell, value);
        if let Some(twin) = twin.map(|at| &self.trace.accesses[at])
            && self.state.memory >= self.judge.first_new_term
        {
            let memory = self.judge.model.store(twin.spot.before.memory, twin.cell, twin.value);
            self.adopt_memory(memory);
        }
        self.record(access);
        Ok(())
    }

    /// Goes on with the leader's `memory`, if the follower's refines it.
    pub(super) fn adopt_memory(&mut self, memory: Term) {
        let own = self.state.memory;
        if self.ask().differences(memory, own).is_empty() {
            self.state.memory = memory;
        }
    }

    fn access(
        &mut self,
        node: Node,
        ty: Type,
        align: u32,
        pointer: Word,
        stored: Option<Word>,
    ) -> Access {
        let (size, sort) =
            (self.graph().types().store_size(ty), self.judge.model.sort(self.side, ty));
        let (cell, value) = (Cell::new(pointer, size, sort), stored.unwrap_or_default());
        Access {
            spot: self.spot(node),
            pointer,
            cell,
            align: align.into(),
            is_write: stored.is_some(),
            value,
        }
    }

    pub(super) fn record(&mut self, access: Access) {
        if self.leads {
            self.trace.written.extend(access.is_write.then_some(Place::Cell(access.cell)));
            self.trace.accesses.push(access);
        }
    }

    /// Needs `access` to be right. The follower gets the leader's twin, and takes its pointer.
    fn reach(&mut self, node: Node, access: &mut Access) -> Result<Option<usize>> {
        let twin = if self.leads { None } else { self.find_twin(access) };
        let old = twin.map(|at| self.trace.accesses[at].spot.site.1);
        if !self.leads
            && let Some(objection) = self.programs.new_claim_at(old, node)
        {
            return stuck(node, objection);
        }
        if let Some(at) = twin {
            self.index.next_access = at + 1;
            access.pointer = self.trace.accesses[at].pointer;
            access.cell = Cell::new(access.pointer, access.cell.size, access.cell.sort);
            return Ok(twin);
        }
        let is_proper = self.judge.model.is_proper(access.pointer);
        self.need(node, access.spot.time, is_proper, "an address may be poison or undefined")?;
        self.judge.stand_at(access.spot.time, self.at.horizon.facts);
        match self.leads
            || self.is_in_bounds(access)
            || self.is_covered(access)
            || self.judge.is_doomed()
        {
            true => Ok(None),
            false => stuck(node, "it may touch memory that it did not touch before"),
        }
    }

    fn find_twin(&mut self, access: &Access) -> Option<usize> {
        self.judge.stand_at(access.spot.time, self.at.horizon.facts);
        let kept =
            self.index.accesses.get(&access.spot.site).copied().filter(|_| self.programs.is_edit);
        if let Some(at) = kept.filter(|&at| self.is_twin(at, access)) {
            return Some(at);
        }
        let (base, _) = self.judge.model.split(access.cell.address);
        let (next, all) = (self.index.next_access, &self.trace.accesses);
        let equal = around(self.index.by_base.get(&base), next, WINDOW);
        let equal =
            equal.filter(|&at| all[at].cell == access.cell && all[at].is_write == access.is_write);
        let mut equal: Vec<usize> = equal.take(MOST_EQUALS).collect();
        equal.retain(|&at| self.judge.plainly(all[at].spot.guard) != Some(false));
        equal.sort_by_cached_key(|&at| self.judge.plainly(all[at].spot.guard).is_none());
        if let Some(at) =
            equal.into_iter().take(MOST_CANDIDATES).find(|&at| self.is_twin(at, access))
        {
            return Some(at);
        }
        if self.judge.model.offset_in(access.cell.origin, access.cell.address).is_some() {
            return None;
        }
        // The order of a gamma's arms may have changed.
        let (all, model) = (&self.trace.accesses, &self.judge.model);
        let mut others: Vec<usize> =
            (next..all.len()).take(WINDOW).chain((0..next).rev().take(WINDOW)).collect();
        others.retain(|&at| {
            let Access { cell, is_write, spot, .. } = all[at];
            (cell.size, is_write, spot.within)
                == (access.cell.size, access.is_write, access.spot.within)
                && cell != access.cell
                && model.may_overlap(Place::Cell(cell), Place::Cell(access.cell))
        });
        others.retain(|&at| self.judge.plainly(all[at].spot.guard) != Some(false));
        others.into_iter().take(MOST_CANDIDATES).find(|&at| self.is_twin(at, access))
    }

    fn is_twin(&mut self, at: usize, access: &Access) -> bool {
        let Access { spot, pointer, cell, align, is_write, .. } = self.trace.accesses[at];
        at < self.at.horizon.accesses
            && (cell.size, is_write) == (access.cell.size, access.is_write)
            && cell.sort != Sort::Memory
            && align >= access.align
            && self.is_timely(spot, cell)
            && self.judge.holds(spot.guard)
            && self.judge.refines(pointer, access.pointer)
    }

    /// Whether the leader's access at `spot` says anything of what is in memory now.
    fn is_timely(&mut self, spot: Spot, cell: Cell) -> bool {
        self.judge.has_come(spot.time)
            && (self.judge.model.object(cell.origin).is_some()
                || self.judge.outlives(spot.before.io, self.state.io))
    }

    fn is_in_bounds(&mut self, access: &Access) -> bool {
        let (Cell { origin, address, size, .. }, model) = (access.cell, &mut self.judge.model);
        let Some(extent) = model.extent(origin) else { return false };
        if extent.size < size
            || extent.align < access.align
            || access.is_write && !extent.is_writable
        {
            return false;
        }
        let start = model.start_of(origin).bits;
        let offset = model.op(Sub, address, start);
        let offset = model.simplest(offset);
        let odd = model.op_with(And, offset, access.align - 1);
        let claims =
            [model.test_with(Ule, offset, extent.size - size), model.test_with(Eq, odd, 0)];
        claims.into_iter().all(|claim| self.judge.holds(claim))
    }

    /// Whether on every path some access of the leader shows each byte, and the alignment.
    fn is_covered(&mut self, access: &Access) -> bool {
        let (base, offset) = self.judge.model.split(access.cell.address);
        let mut near =
            Vec::from_iter(around(self.index.by_base.get(&base), self.index.next_access, WINDOW));
        near.retain(|&at| {
            let Access { spot, cell, .. } = self.trace.accesses[at];
            at < self.at.horizon.accesses
                && cell.origin == access.cell.origin
                && self.is_timely(spot, cell)
        });
        let guards = |this: &Self, shows: &dyn Fn(&Access, u64) -> bool| {
            let others = near.iter().map(|&at| &this.trace.accesses[at]);
            let ahead =
                |other: &Access| offset.wrapping_sub(this.judge.model.split(other.cell.address).1);
            Vec::from_iter(others.filter(|it| shows(it, ahead(it))).map(|it| it.spot.guard))
        };
        let aligned = guards(self, &|other, ahead| {
            other.align >= access.align && ahead.is_multiple_of(access.align)
        });
        (access.align == 1 || self.judge.any_holds(&aligned))
            && access.cell.size <= MOST_BYTES
            && (0..access.cell.size).all(|byte| {
                let shown = guards(self, &|other, ahead| {
                    (other.is_write || !access.is_write)
                        && ahead.wrapping_add(byte) < other.cell.size
                });
                self.judge.any_holds(&shown)
            })
    }
}
