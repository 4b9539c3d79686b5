//! Tests that vectors give what the iterations would in turn, once their addresses are known.
//!
//! The analysis cannot tell that `a[i]` and `a[i ^ gap]` never meet where `i < (i ^ gap)`. Here
//! `gap` is a number, so every address of every lane is simply looked at.

use indexmap::IndexMap;
use num_integer::Integer;

use super::lanes::Touch;
use crate::analysis::ForkJoin;
use crate::mpc::circuit::{Residues, Word};
use crate::mpc::unfold::address::ObjectId;
use crate::mpc::unfold::{Flow, Stop, Unfolder};

/// The most cells of one object that are tracked.
const MOST_CELLS: i64 = 1 << 24;

const COLLIDES: Stop = Stop::Scalar("an iteration uses memory that another writes");
const UNKNOWN: Stop = Stop::Scalar("its addresses are not known at compile time, and may meet");

/// The iterations that write a cell.
#[derive(Clone, Copy)]
struct Writers {
    first: u32,
    last: u32,
    /// The first touch in which they do.
    touch: u32,
}

/// A touch, with the index and the mask of each lane.
struct Spelled {
    touch: Touch,
    indices: Residues,
    mask: Residues,
}

impl Unfolder<'_> {
    /// Tests the touches of the innermost fork-join, from the `first` on, unless its plan vouches
    /// for them.
    pub(super) fn check_conflicts(&mut self, plan: &ForkJoin, first: usize) -> Flow<()> {
        let touches = &self.lanes.touches[first..];
        let is_proved = super::is_proved(plan);
        // A store at a secret index writes more places than the plan knows of.
        let is_blind = |touch: &Touch| touch.writes && touch.place.index().is_some();
        let mut objects: IndexMap<ObjectId, Vec<Touch>> = IndexMap::new();
        for touch in touches.iter().filter(|touch| touch.writes && (!is_proved || is_blind(touch)))
        {
            objects.entry(touch.place.object).or_default();
        }
        // A lane's stores through one pointer have been merged, so equal touches are one.
        for touch in touches {
            if let Some(all) =
                objects.get_mut(&touch.place.object).filter(|all| !all.contains(touch))
            {
                all.push(touch.clone());
            }
        }
        for (&object, touches) in &objects {
            let is_outermost = self.lanes.shape.len() == 1;
            self.check_object(touches)
                .inspect_err(|_| self.scratch.collided = is_outermost.then_some(object))?;
        }
        self.tested += u64::from(!is_proved);
        Ok(())
    }

    fn check_object(&mut self, touches: &[Touch]) -> Flow<()> {
        let mut spelled = Vec::new();
        for (at, touch) in touches.iter().enumerate() {
            // With a part that moves with the lanes, the places of a secret index are touches of
            // their own.
            if touch.place.index().is_some() && touch.place.lanes().is_some() {
                continue;
            }
            let meets = |other: &Touch| {
                (touch.writes || other.writes)
                    && !touch.place.misses(touch.size, &other.place, other.size)
            };
            match self.spell(touch) {
                Some(touch) => spelled.push(touch),
                None if touches[..at].iter().chain(&touches[at + 1..]).any(meets) => {
                    return Err(UNKNOWN);
                }
                None => {}
            }
        }
        // Stores first, so that each load is tested against all of them.
        spelled.sort_by_key(|it| (!it.touch.writes, it.touch.closed));
        Cells::new(&spelled, self.lanes.count()).map_or(Ok(()), |cells| cells?.check(&spelled))
    }

    fn spell(&mut self, touch: &Touch) -> Option<Spelled> {
        if touch.place.index().is_some() {
            return None;
        }
        let indices =
            self.circuit.known_lanes(touch.place.lanes().map_or(Word::ZERO, |index| index.word))?;
        let mask = self.circuit.known_lanes(touch.mask).unwrap_or_else(|| [1].into());
        Some(Spelled { touch: touch.clone(), indices, mask })
    }
}

impl Spelled {
    fn stride(&self) -> i64 {
        self.touch.place.lanes().map_or(0, |index| index.stride)
    }

    fn offset(&self, index: i64) -> i64 {
        self.touch.place.offset.saturating_add(index.saturating_mul(self.stride()))
    }

    /// Visits the iteration, of `count`, and the offset of each lane that makes the touch.
    fn for_each(&self, count: u32, mut visit: impl FnMut(u32, i64) -> Flow<()>) -> Flow<()> {
        let lanes = self.indices.len().max(self.mask.len()).max(count as usize);
        let [per_index, per_mask, per_iteration] =
            [self.indices.len(), self.mask.len(), count as usize].map(|len| lanes / len);
        let at = |lane: usize, per: usize| if per == 1 { lane } else { lane / per };
        let mut active = (0..lanes).filter(|&lane| self.mask[at(lane, per_mask)] == 1);
        active.try_for_each(|lane| {
            visit(at(lane, per_iteration) as u32, self.offset(self.indices[at(lane, per_index)]))
        })
    }
}

/// The part of an object that is written, in the largest cells that no touch takes a part of.
struct Cells {
    start: i64,
    size: i64,
    writers: Vec<Option<Writers>>,
    iterations: u32,
}

impl Cells {
    fn new(touches: &[Spelled], iterations: u32) -> Option<Flow<Cells>> {
        let ends = |it: &Spelled| {
            let (least, most) = it
                .indices
                .iter()
                .fold((i64::MAX, i64::MIN), |(lo, hi), &index| (lo.min(index), hi.max(index)));
            (it.offset(least), it.offset(most).saturating_add(it.touch.size as i64))
        };
        let (start, end) = touches
            .iter()
            .filter(|it| it.touch.writes)
            .map(ends)
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let step = touches.iter().fold(0, |step, it| {
            it.stride().gcd(&step).gcd(&it.touch.place.offset.wrapping_sub(start))
        });
        let size = match touches.iter().all(|it| it.touch.size as i64 <= step) {
            true => step,
            false => touches.iter().fold(step, |size, it| size.gcd(&(it.touch.size as i64))),
        };
        let count = Some(end.saturating_sub(start) / size + 1)
            .filter(|&count| count <= MOST_CELLS)
            .ok_or(UNKNOWN);
        Some(count.map(|count| Cells {
            start,
            size,
            writers: vec![None; count as usize],
            iterations,
        }))
    }

    fn check(mut self, touches: &[Spelled]) -> Flow<()> {
        for (touch, spelled) in (0..).zip(touches) {
            let span = spelled.touch.size.div_ceil(self.size as u64) as i64;
            spelled.for_each(self.iterations, |iteration, offset| {
                let first = offset.saturating_sub(self.start) / self.size;
                for cell in first.max(0)..first.saturating_add(span).min(self.writers.len() as i64)
                {
                    let writers = &mut self.writers[cell as usize];
                    match writers {
                        None if spelled.touch.writes => {
                            *writers = Some(Writers { first: iteration, last: iteration, touch })
                        }
                        None => {}
                        Some(it) if (it.first, it.last) == (iteration, iteration) => {}
                        // Of the lanes of one store, the last wins, as it should.
                        Some(it) if it.touch == touch => it.last = iteration,
                        // A load that comes first in both orders.
                        Some(it)
                            if !spelled.touch.writes
                                && iteration <= it.first
                                && spelled.touch.closed
                                    <= touches[it.touch as usize].touch.closed => {}
                        Some(_) => return Err(COLLIDES),
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
