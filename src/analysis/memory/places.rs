//! Addresses as a base and a constant offset.

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;
use smallvec::SmallVec;

use crate::analysis::counted::read;
use crate::analysis::induction::{Displaced, bit_width, extended, known_int};
use crate::ir::{Address, Graph, Value};

/// The most indices that a base holds.
const TERMS: usize = 4;
/// Offsets stay below this, where no pointer's width makes two of them equal.
const FARTHEST: i64 = 1 << 30;

/// A pointer plus indices that are not constants. Equal bases are equal addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Base(u32);

/// An address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub base: Base,
    pub offset: i64,
}

/// An index, whether it is read as signed, and its stride.
type Term = (Value, bool, u64);

/// Finds the [`Place`] of pointers, and remembers it.
#[derive(Default)]
pub(crate) struct Places {
    bases: IndexSet<(Value, SmallVec<[Term; 1]>), DefaultHashBuilder>,
    known: HashMap<Value, Place>,
}

impl Places {
    pub(crate) fn of(&mut self, graph: &Graph, pointer: Value) -> Place {
        let mut steps: SmallVec<[(Value, Address); 4]> = SmallVec::new();
        let mut at = graph.source(pointer);
        let mut place = loop {
            if let Some(&known) = self.known.get(&at) {
                break known;
            }
            match graph.producer(at).and_then(|node| graph.address(node)) {
                Some(address) => {
                    let base = graph.source(address.base);
                    steps.push((std::mem::replace(&mut at, base), address));
                }
                None => break self.place(at, SmallVec::new(), 0),
            }
        };
        for (value, address) in steps.into_iter().rev() {
            place = self
                .step(graph, place, &address)
                .unwrap_or_else(|| self.place(value, SmallVec::new(), 0));
            self.known.insert(value, place);
        }
        place
    }

    /// The pointer that `base` starts from.
    pub(crate) fn pointer(&self, base: Base) -> Value {
        self.bases[base.0 as usize].0
    }

    /// Whether `base` is just its pointer.
    pub(crate) fn is_plain(&self, base: Base) -> bool {
        self.bases[base.0 as usize].1.is_empty()
    }

    fn step(&mut self, graph: &Graph, from: Place, address: &Address) -> Option<Place> {
        let (pointer, mut terms) = self.bases[from.base.0 as usize].clone();
        let mut offset = i128::from(from.offset) + i128::from(address.offset);
        for &(index, stride) in &address.terms {
            let (variable, constant) = split_index(graph, index)?;
            offset = offset.checked_add(constant.checked_mul(stride.into())?)?;
            terms.extend(variable.map(|(value, signed)| (value, signed, stride)));
        }
        terms.sort_unstable();
        let farthest = FARTHEST.min(1 << (bit_width(graph, pointer)? - 2));
        (terms.len() <= TERMS && offset.abs() < farthest.into())
            .then(|| self.place(pointer, terms, offset as i64))
    }

    fn place(&mut self, pointer: Value, terms: SmallVec<[Term; 1]>, offset: i64) -> Place {
        Place { base: Base(self.bases.insert_full((pointer, terms)).0 as u32), offset }
    }
}

/// An index as a value, read as signed or not, plus a constant.
fn split_index(graph: &Graph, index: Value) -> Option<(Option<(Value, bool)>, i128)> {
    if let Some(constant) = known_int(graph, index) {
        return Some((None, read(constant, true)?));
    }
    let is_full_width = bit_width(graph, index)? == 64;
    let peel = |value: Value, signed: bool, modular: bool| {
        let sum = Displaced::of(graph, value);
        if modular || sum.is_exact(signed) {
            (sum.base, sum.offset)
        } else {
            (graph.source(value), 0)
        }
    };
    let (wide, outer) = peel(index, true, is_full_width);
    let Some((narrow, signed)) = extended(graph, wide) else {
        return Some((Some((wide, true)), outer.into()));
    };
    let (narrow, inner) = peel(narrow, signed, false);
    Some((Some((narrow, signed)), i128::from(outer) + i128::from(inner)))
}
