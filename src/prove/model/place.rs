//! Parts of memory, and whether they may overlap.
//!
//! An access is right only within the object that its pointer is derived from. So two places are
//! apart if their origins are, or if their addresses differ by enough.

use super::{Function, Loop, Model, Object, Sort, Word};
use crate::ir::{NodeKind, Traits, mask};
use crate::prove::programs::{AFTER, BEFORE, alignment};
use crate::prove::solve::Term;

/// How many choices of origins are looked into.
const DEPTH: u32 = 4;

/// Some bytes in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::prove) struct Cell {
    pub origin: Term,
    pub address: Term,
    pub size: u64,
    /// What they are accessed as. That is memory for a copy or fill.
    pub sort: Sort,
}

impl Cell {
    pub fn new(pointer: Word, size: u64, sort: Sort) -> Cell {
        Cell { origin: pointer.origin, address: pointer.bits, size, sort }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::prove) enum Place {
    Cell(Cell),
    /// All of the object with this origin.
    Object(Term),
    /// Every object that is not private.
    Open,
    /// Every global that is hidden.
    Hidden,
    All,
}

impl Place {
    pub fn origin(self) -> Option<Term> {
        match self {
            Place::Cell(Cell { origin, .. }) | Place::Object(origin) => Some(origin),
            Place::Open | Place::Hidden | Place::All => None,
        }
    }
}

/// The bytes of a variable.
#[derive(Clone, Copy)]
pub(in crate::prove) struct Extent {
    pub size: u64,
    pub align: u64,
    pub is_writable: bool,
}

impl Model<'_> {
    pub fn object(&self, origin: Term) -> Option<Object> {
        let application = self.application(origin).filter(|it| it.part == 0)?;
        if let Function::Object(object) = application.function { Some(object) } else { None }
    }

    /// The number of the symbol with this origin.
    pub fn symbol_of(&self, origin: Term) -> Option<usize> {
        self.object(origin).filter(|object| !object.is_local).map(|object| object.number as usize)
    }

    pub fn is_constant(&self, origin: Term) -> bool {
        self.symbol_of(origin).is_some_and(|symbol| self.programs.symbols[symbol].is_constant)
    }

    pub fn is_hidden(&self, place: Place) -> bool {
        let object = place.origin().and_then(|origin| self.object(origin));
        place == Place::Hidden || object.is_some_and(|object| object.is_hidden)
    }

    /// What is sure to exist of a variable, in the second program if that has it.
    pub fn extent(&self, origin: Term) -> Option<Extent> {
        let object = self.object(origin)?;
        if object.is_local {
            return Some(self.locals[object.number as usize]);
        }
        let nodes = self.programs.symbols[object.number as usize].nodes;
        let side = if nodes[AFTER].is_some() { AFTER } else { BEFORE };
        let (graph, node) = (self.programs.graphs[side], nodes[side]?);
        let (NodeKind::Delta(symbol) | NodeKind::Import(symbol)) = graph.kind(node) else {
            return None;
        };
        let is_writable = !symbol.traits.contains(Traits::CONSTANT) && !self.is_constant(origin);
        let extent = Extent {
            size: graph.types().size(symbol.ty),
            align: alignment(graph, node),
            is_writable,
        };
        (!graph.is_replaceable(node) && !graph.is_function(node)).then_some(extent)
    }

    /// How far `address` is from the start of `origin`, if that is a constant.
    pub fn offset_in(&self, origin: Term, address: Term) -> Option<u64> {
        let (base, offset) = self.split(address);
        let base = self.application(base)?;
        (base.function == Function::Address && base.operands[0] == origin).then_some(offset)
    }

    /// Where `inner` starts in `outer`, if it lies all within.
    pub fn position(&self, inner: Cell, outer: Cell) -> Option<u64> {
        let ((base, here), (other, there)) = (self.split(inner.address), self.split(outer.address));
        let offset = here.wrapping_sub(there) & mask(self.pointer_bits);
        let is_within = offset <= outer.size.checked_sub(inner.size)?;
        (base == other && inner.origin == outer.origin && is_within).then_some(offset)
    }

    /// Whether all of `inner` is sure to be in `outer`.
    pub fn covers(&self, outer: Place, inner: Place) -> bool {
        match (outer, inner) {
            (Place::Cell(outer), Place::Cell(inner)) => self.position(inner, outer).is_some(),
            (Place::Object(origin), _) => inner.origin() == Some(origin),
            (Place::Open, Place::Cell(Cell { origin, .. }) | Place::Object(origin)) => {
                self.object(origin).is_some_and(|object| !object.is_private)
            }
            _ => outer == inner || outer == Place::All,
        }
    }

    pub fn may_overlap(&self, a: Place, b: Place) -> bool {
        if let (Place::Cell(a), Place::Cell(b)) = (a, b) {
            let ((base, here), (other, there)) = (self.split(a.address), self.split(b.address));
            let all = mask(self.pointer_bits);
            let [ahead, behind] = [there.wrapping_sub(here) & all, here.wrapping_sub(there) & all];
            if base == other && ahead >= a.size && behind >= b.size {
                return false;
            }
        }
        match (a.origin(), b.origin()) {
            _ if a == Place::All || b == Place::All => true,
            (Some(a), Some(b)) => !self.are_apart(a, b, DEPTH),
            (None, None) => a == b,
            (None, Some(_)) => self.may_overlap(b, a),
            (Some(origin), None) => match (self.object(origin), b) {
                (object, Place::Hidden) => object.is_some_and(|it| it.is_hidden && !it.is_local),
                (object, _) => object.is_none_or(|object| !object.is_private),
            },
        }
    }

    pub fn are_apart(&self, a: Term, b: Term, depth: u32) -> bool {
        let is_apart_from = |a: Term, b: Term| {
            if let Some([_, yes, no]) = self.as_choice(a) {
                return depth > 0 && [yes, no].iter().all(|&arm| self.are_apart(arm, b, depth - 1));
            }
            let is_new = |origin: Term| self.function(origin) == Some(Function::Allocation);
            let is_parameter = matches!(self.function(b), Some(Function::Parameter { .. }));
            match (self.object(a), self.object(b)) {
                (Some(a), Some(b)) => (a.number, a.is_local) != (b.number, b.is_local),
                (Some(a), None) if a.is_private => self.as_choice(b).is_none(),
                (Some(a), None) => is_new(b) || a.is_local && is_parameter,
                _ if is_new(a) => is_new(b) || is_parameter,
                (None, object) => {
                    matches!(
                        self.function(a),
                        Some(Function::Parameter { is_restricted: true, .. })
                    ) && (is_parameter || object.is_some())
                }
            }
        };
        a != b && (is_apart_from(a, b) || self.as_choice(a).is_none() && is_apart_from(b, a))
    }

    /// A place that holds `place` in every iteration of a loop. There is none if that is a private
    /// variable which each iteration makes anew.
    pub fn in_all_iterations(&mut self, place: Place, within: Loop) -> Option<Place> {
        let Some(origin) = place.origin() else { return Some(place) };
        Some(match place {
            _ if self.varies(origin, within) => match self.object(origin) {
                Some(object) if object.is_private => return None,
                _ => Place::Open,
            },
            Place::Cell(cell) if self.varies(cell.address, within) => Place::Object(origin),
            _ => place,
        })
    }

    /// Adds `place` to `places` unless it is covered. Tells whether it did.
    pub fn include(&mut self, places: &mut Vec<Place>, place: Place) -> bool {
        self.steps += places.len() as u64 / 4;
        let is_new = !places.iter().any(|&other| other == place || self.covers(other, place));
        if is_new {
            places.retain(|&other| !self.covers(place, other));
            places.push(place);
        }
        is_new
    }
}
