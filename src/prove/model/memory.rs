//! Memory as a term: what it started as, and all that was done to it.
//!
//! A load looks back past what cannot touch its cell. So it is the same term wherever a program
//! puts it, and is the value that was stored if that can be told.

use std::rc::Rc;

use hashbrown::HashSet;

use super::{Cell, Function, Model, NAME, Place, Sort, Word};
use crate::ir::BinaryOp::{Add, LShr};
use crate::ir::{Constant, Op, Type, TypeKind, Value, deeper};
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// The last thing that was done to a memory. The first term is the memory before it.
pub(in crate::prove) enum Step {
    Start,
    Store(Term, Cell, Word),
    Change(Term, Rc<[Place]>),
    /// A condition, and the memory if it holds and if not.
    Choice([Term; 3]),
}

/// What a change of one cell leaves there.
#[derive(Clone, Copy)]
pub(in crate::prove) enum Contents {
    Filled(Word),
    /// What was at this pointer.
    Copied(Word),
}

impl Model<'_> {
    pub fn step(&self, memory: Term) -> Step {
        let Some(application) = self.application(memory) else {
            return self.as_choice(memory).map_or(Step::Start, Step::Choice);
        };
        match (application.function, &application.operands[..]) {
            (Function::Store(sort, size), &[before, origin, address, a, b, c, d]) => {
                let cell = Cell { origin, address, size: size.into(), sort };
                Step::Store(before, cell, Word::of([a, b, c, d]))
            }
            (Function::Change(places), &[before, _]) => {
                Step::Change(before, self.places[places as usize].clone())
            }
            _ => Step::Start,
        }
    }

    pub fn store(&mut self, memory: Term, cell: Cell, value: Word) -> Term {
        let [a, b, c, d] = value.parts();
        let operands = [memory, cell.origin, cell.address, a, b, c, d];
        self.call(Function::Store(cell.sort, cell.size as u32), NAME, &operands)
    }

    /// `memory` once the `cause` has had its way with these places.
    pub fn change(&mut self, memory: Term, places: &[Place], cause: Term) -> Term {
        if places.is_empty() {
            return memory;
        }
        let number = match self.places.get_index_of(places) {
            Some(number) => number,
            None => self.places.insert_full(places.into()).0,
        };
        self.call(Function::Change(number as u32), NAME, &[memory, cause])
    }

    /// Says what the change that gave `memory` left in its one cell.
    pub fn explain(&mut self, memory: Term, contents: Contents) {
        self.contents.insert(memory, contents);
    }

    pub fn load(&mut self, memory: Term, cell: Cell) -> Word {
        if self.is_constant(cell.origin) {
            return self.at_start(cell);
        }
        if let Some(&known) = self.reads.get(&(memory, cell)) {
            return known;
        }
        let value = self.look_back(memory, cell);
        *self.reads.entry((memory, cell)).or_insert(value)
    }

    fn look_back(&mut self, mut memory: Term, cell: Cell) -> Word {
        let touches = |this: &Self, place: Place| this.may_overlap(place, Place::Cell(cell));
        let known = loop {
            self.steps += 1;
            match self.step(memory) {
                Step::Start => return self.at_start(cell),
                Step::Choice([condition, yes, no]) => {
                    let [yes, no] = deeper(|| [yes, no].map(|arm| self.load(arm, cell)));
                    return self.choose_word(condition, yes, no);
                }
                Step::Store(_, whole, value) if touches(self, Place::Cell(whole)) => {
                    break self.part_of(value, whole, cell);
                }
                Step::Change(before, places) if places.iter().any(|&it| touches(self, it)) => {
                    break self.left_by(memory, before, places[0], cell);
                }
                Step::Store(before, ..) | Step::Change(before, _) => memory = before,
            }
        };
        known.unwrap_or_else(|| self.unread(memory, cell))
    }

    /// Whether all bytes of `cell` are poison if one is. What was there before the stores that can
    /// be seen `is_trusted` to be so, or not.
    pub fn is_of_one_piece(&mut self, memory: Term, cell: Cell, is_trusted: bool) -> bool {
        let (mut pending, mut seen) = (vec![memory], HashSet::new());
        let touches = |this: &Self, place: Place| this.may_overlap(place, Place::Cell(cell));
        while let Some(memory) = pending.pop().filter(|_| cell.size > 1) {
            self.steps += 1;
            let (older, is_whole) = match self.step(memory) {
                Step::Start => {
                    (vec![], is_trusted || self.object(cell.origin).is_some_and(|it| it.is_local))
                }
                Step::Choice([_, yes, no]) => (vec![yes, no], true),
                Step::Store(_, whole, _) if touches(self, Place::Cell(whole)) => {
                    (vec![], self.position(cell, whole).is_some())
                }
                Step::Change(_, places) if places.iter().any(|&it| touches(self, it)) => {
                    let is_filled = matches!(self.contents.get(&memory), Some(Contents::Filled(_)));
                    (vec![], is_trusted || is_filled && self.covers(places[0], Place::Cell(cell)))
                }
                Step::Store(before, ..) | Step::Change(before, _) => (vec![before], true),
            };
            if !is_whole {
                return false;
            }
            pending.extend(older.into_iter().filter(|&it| seen.insert(it)));
        }
        true
    }

    fn unread(&mut self, memory: Term, cell: Cell) -> Word {
        self.result(Function::Load(cell.sort), cell.sort, &[memory, cell.address])
    }

    /// What `cell` holds if `whole` holds `value`.
    fn part_of(&mut self, value: Word, whole: Cell, cell: Cell) -> Option<Word> {
        let offset = self.position(cell, whole)?;
        match (whole.sort, cell.sort) {
            (a, b) if a == b => Some(value),
            (Sort::Bits(all), Sort::Bits(width))
                if all.is_multiple_of(8) && width.is_multiple_of(8) && value.undef == self.no =>
            {
                let skipped =
                    if self.is_big_endian() { whole.size - cell.size - offset } else { offset };
                let shifted = self.op_with(LShr, value.bits, 8 * skipped);
                Some(Word { bits: self.convert(shifted, width, false), ..value })
            }
            _ => None,
        }
    }

    pub(super) fn is_big_endian(&self) -> bool {
        self.programs.graphs[0].types().layout().is_big_endian()
    }

    fn left_by(&mut self, memory: Term, before: Term, place: Place, cell: Cell) -> Option<Word> {
        let (&contents, Place::Cell(whole)) = (self.contents.get(&memory)?, place) else {
            return None;
        };
        let offset = self.position(cell, whole)?;
        match contents {
            Contents::Copied(from) => {
                let address = self.op_with(Add, from.bits, offset);
                Some(deeper(|| self.load(before, Cell { origin: from.origin, address, ..cell })))
            }
            Contents::Filled(value) => {
                let byte = self.terms.constant(value.bits).filter(|_| value.undef == self.no)?;
                let is_known = match cell.sort {
                    Sort::Bits(width) => width.is_multiple_of(8) || byte == 0,
                    sort => sort == Sort::Pointer && byte == 0,
                };
                let bits = self.int(self.bits_in(cell.sort), byte * (u64::MAX / 0xff));
                is_known.then_some(Word { bits, ..value })
            }
        }
    }

    fn at_start(&mut self, cell: Cell) -> Word {
        if self.object(cell.origin).is_some_and(|object| object.is_local) {
            return self.undef(cell.sort);
        }
        let initial = self
            .symbol_of(cell.origin)
            .filter(|_| self.is_constant(cell.origin))
            .and_then(|symbol| {
                let (side, delta) = self.programs.home(symbol);
                let (graph, offset) =
                    (self.programs.graphs[side], self.offset_in(cell.origin, cell.address)?);
                self.initial(side, graph.result(graph.body(delta), 0), offset, cell)
            });
        initial.unwrap_or_else(|| self.unread(self.start, cell))
    }

    /// The scalar for `cell` that is at `offset` in the first contents of a variable.
    fn initial(
        &mut self,
        side: usize,
        mut value: Value,
        mut offset: u64,
        cell: Cell,
    ) -> Option<Word> {
        let graph = self.programs.graphs[side];
        let element = |ty: Type, offset: u64| {
            let (types, (first, _)) = (graph.types(), graph.types().element(ty, 0)?);
            let index = match types.kind(ty) {
                TypeKind::Array(..) => offset.checked_div(types.size(first))?,
                TypeKind::Struct(_) => types.field_before(ty, offset)?,
                _ => return None,
            };
            types.element(ty, index).map(|(part, start)| (index, part, offset - start))
        };
        while let Some(node) =
            graph.producer(value).filter(|&it| matches!(graph.op(it), Some(Op::Aggregate(_))))
        {
            let (index, _, rest) = element(graph.ty(value), offset)?;
            (value, offset) = (graph.input(node, index as usize), rest);
        }
        if let Some(symbol) = self.programs.symbol_at(side, value) {
            return (offset == 0 && cell.sort == Sort::Pointer).then(|| self.symbol(symbol));
        }
        let (mut ty, mut constant): (Type, Constant) =
            (graph.ty(value), graph.constant(value)?.clone());
        while let Some((index, part, rest)) = element(ty, offset) {
            (constant, ty, offset) = (constant.element(graph.types(), ty, index)?, part, rest);
        }
        let address = self.op_with(Add, cell.address, offset.wrapping_neg());
        let whole =
            Cell { address, size: graph.types().store_size(ty), sort: self.sort(side, ty), ..cell };
        let value = self.constant(side, ty, &constant);
        self.part_of(value, whole, cell)
    }
}
