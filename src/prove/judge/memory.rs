//! Where one memory may fail to refine another.

use super::{Effort, Judge};
use crate::ir::deeper;
use crate::prove::model::{Cell, Place, Sort, Step};
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// How far ahead a store's twin is looked for.
const LOOKAHEAD: usize = 16;
/// The largest cell that is compared byte by byte.
const MOST_BYTES: u64 = 32;

impl Judge<'_> {
    /// Places outside which `after` refines `before`, as far as the second program can see.
    pub fn differences(&mut self, before: Term, after: Term) -> Vec<Place> {
        let mut places = self.written_apart(before, after);
        places.retain(
            |&place| !matches!(place, Place::Cell(cell) if self.agree_on(cell, before, after)),
        );
        places
    }

    fn agree_on(&mut self, cell: Cell, before: Term, after: Term) -> bool {
        if cell.sort != Sort::Memory {
            let [old, new] = [before, after].map(|memory| self.model.load(memory, cell));
            // One byte of poison spoils a load, but gives no licence for the bytes beside it.
            if self.refines(old, new)
                && (self.model.is_of_one_piece(before, cell, self.written.contains(&cell))
                    || self.holds(old.defined))
            {
                return true;
            }
        }
        self.effort == Effort::Full
            && cell.size <= MOST_BYTES
            && (0..cell.size).all(|offset| {
                let [before, after] =
                    [before, after].map(|memory| self.model.byte(memory, cell, offset));
                self.refines(before, after)
            })
    }

    /// The places of the writes that have no twin, back to the memory that both come from.
    fn written_apart(&mut self, before: Term, after: Term) -> Vec<Place> {
        if before == after {
            return Vec::new();
        }
        let (before, after) = (self.settled(before), self.settled(after));
        self.model.steps += 2;
        match self.differences.get(&(before, after)) {
            _ if before == after => return Vec::new(),
            Some((places, frames, stamp)) if self.context.is_open(*stamp) => {
                self.used |= frames;
                return places.clone();
            }
            _ if self.is_spent() => return vec![Place::All],
            _ => {}
        }
        let outer = std::mem::take(&mut self.used);
        let places = deeper(|| self.undo_one(before, after));
        if self.effort > Effort::Glance {
            let entry = (places.clone(), self.used, self.context.stamp(self.used));
            self.differences.insert((before, after), entry);
        }
        self.used |= outer;
        places
    }

    fn undo_one(&mut self, before: Term, after: Term) -> Vec<Place> {
        let undoes_before = match (self.model.step(before), self.model.step(after)) {
            (Step::Store(_, cell, _), _) if self.model.is_hidden(Place::Cell(cell)) => true,
            (_, Step::Store(_, cell, _)) if self.model.is_hidden(Place::Cell(cell)) => false,
            (Step::Store(a, old, x), Step::Store(b, new, y)) if self.is_same_cell(old, new) => {
                let mut places = self.written_apart(a, b);
                places.retain(|&place| !self.model.covers(Place::Cell(old), place));
                if !self.refines(x, y) {
                    self.model.include(&mut places, Place::Cell(old));
                }
                return places;
            }
            (Step::Choice([c, x, y]), Step::Choice([d, u, v]))
                if let Some([u, v]) = self.arms_in_step(c, d, [u, v]) =>
            {
                return self.in_either(c, [(x, u), (y, v)]);
            }
            (Step::Store(..) | Step::Change(..), _) if self.has_twin_behind(before, after) => true,
            _ => before > after,
        };
        let undone = if undoes_before { before } else { after };
        let pair = |older: Term| if undoes_before { (older, after) } else { (before, older) };
        let (older, written) = match self.model.step(undone) {
            Step::Start => return vec![Place::All],
            Step::Choice([condition, yes, no]) => {
                return self.in_either(condition, [pair(yes), pair(no)]);
            }
            Step::Store(older, cell, _) => (older, vec![Place::Cell(cell)]),
            Step::Change(older, places) => (older, places.to_vec()),
        };
        let mut places = self.written_apart(pair(older).0, pair(older).1);
        for place in written {
            if !self.model.is_hidden(place) {
                self.model.include(&mut places, place);
            }
        }
        places
    }

    fn is_same_cell(&mut self, a: Cell, b: Cell) -> bool {
        (a.size, a.sort) == (b.size, b.sort)
            && self.model.may_overlap(Place::Cell(a), Place::Cell(b))
            && self.same(a.origin, b.origin)
            && self.same(a.address, b.address)
    }

    /// Whether the last step of `after` is soon found behind the last writes of `before`.
    fn has_twin_behind(&self, mut before: Term, after: Term) -> bool {
        let last = self.model.step(after);
        for _ in 0..LOOKAHEAD {
            before = match (self.model.step(before), &last) {
                (Step::Store(_, a, _), Step::Store(_, b, _)) if a == *b => return true,
                (Step::Choice(a), Step::Choice(b)) => return a[0] == b[0],
                (Step::Store(older, ..) | Step::Change(older, _), _) => older,
                _ => break,
            };
        }
        false
    }

    /// The differences between the first pair if `condition` holds, and between the second if not.
    fn in_either(&mut self, condition: Term, pairs: [(Term, Term); 2]) -> Vec<Place> {
        let conditions = [condition, self.model.not(condition)];
        let [first, second] = [0, 1].map(|arm| {
            let (before, after) = pairs[arm];
            self.split(conditions[arm], |this| this.written_apart(before, after))
                .unwrap_or_default()
        });
        let mut places = Vec::new();
        for (own, other, condition) in
            [(&first, &second, conditions[0]), (&second, &first, conditions[1])]
        {
            let adds = own.iter().any(|place| !other.contains(place));
            if !(adds && self.under(condition, |this| this.holds(this.model.no))) {
                own.iter().for_each(|&place| _ = self.model.include(&mut places, place));
            }
        }
        places
    }
}
