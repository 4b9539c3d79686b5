//! Facts about ranges of bytes, for the passes that carry such facts along a function.
//!
//! A table is bounded, and forgets its oldest bases first, so an access takes constant time. A
//! copy shares the ranges until one side changes them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use crate::analysis::memory::{Base, Place, Places, Pointers, Target, TargetSet, Touch};
use crate::ir::Graph;

/// The most bases in a table.
const BASES: usize = 192;
/// The most ranges at one base.
const RANGES: usize = 256;

/// A fact about some bytes.
pub(crate) trait Fact: Clone {
    /// Whether it also holds of any part of them.
    fn is_divisible(&self) -> bool;
}

/// Disjoint ranges by their start, each with its end.
pub(crate) type Ranges<F> = BTreeMap<i64, (i64, F)>;

/// Bytes of memory. Without a size they may be anywhere in the target.
#[derive(Clone, Copy)]
pub(crate) struct Bytes {
    pub place: Place,
    pub size: Option<i64>,
    pub target: Target,
}

impl Bytes {
    pub(crate) fn of(
        graph: &Graph,
        pointers: &Pointers,
        places: &mut Places,
        touch: &Touch,
    ) -> Bytes {
        let place = places.of(graph, touch.pointer);
        Bytes { place, size: touch.size, target: pointers.target(places.pointer(place.base)) }
    }

    pub(crate) fn range(&self) -> Option<Range<i64>> {
        self.size.map(|size| self.place.offset..self.place.offset + size)
    }
}

#[derive(Clone)]
pub(crate) struct Entry<F> {
    pub base: Base,
    pub target: Target,
    pub ranges: Rc<Ranges<F>>,
}

#[derive(Clone)]
pub(crate) struct Table<F> {
    pub entries: Vec<Entry<F>>,
}

impl<F> Default for Table<F> {
    fn default() -> Self {
        Table { entries: Vec::new() }
    }
}

impl<F: Fact> Table<F> {
    pub(super) fn ranges(&self, base: Base) -> Option<&Rc<Ranges<F>>> {
        self.entries.iter().rfind(|entry| entry.base == base).map(|entry| &entry.ranges)
    }

    /// Forgets all about bytes that may be among `bytes`.
    pub(super) fn forget(&mut self, bytes: &Bytes) {
        self.entries.retain_mut(|entry| match bytes.range() {
            Some(range) if entry.base == bytes.place.base => {
                if overlapping(&entry.ranges, range.clone()).next().is_some() {
                    clear(Rc::make_mut(&mut entry.ranges), range);
                }
                true
            }
            _ => !entry.target.may_overlap(bytes.target),
        });
    }

    pub(super) fn forget_all(&mut self, targets: &TargetSet) {
        if !targets.is_empty() {
            self.entries.retain(|entry| !targets.may_overlap(entry.target));
        }
    }

    /// Notes `fact` in place of what was known of these bytes at the same base.
    pub(super) fn insert(&mut self, bytes: &Bytes, fact: F) {
        let Some(range) = bytes.range().filter(|range| !range.is_empty()) else { return };
        let (base, target) = (bytes.place.base, bytes.target);
        let index =
            self.entries.iter().rposition(|entry| entry.base == base).unwrap_or_else(|| {
                if self.entries.len() == BASES {
                    self.entries.remove(0);
                }
                self.entries.push(Entry { base, target, ranges: Rc::default() });
                self.entries.len() - 1
            });
        let ranges = Rc::make_mut(&mut self.entries[index].ranges);
        clear(ranges, range.clone());
        if ranges.len() >= RANGES {
            ranges.pop_first();
        }
        ranges.insert(range.start, (range.end, fact));
    }

    /// What holds after any of `tables`. `combine` is asked about each base on which they differ.
    pub(super) fn meet(
        tables: &[Table<F>],
        mut combine: impl FnMut(&[&Ranges<F>]) -> Ranges<F>,
    ) -> Table<F> {
        let Some(first) = tables.first() else { return Table::default() };
        let mut all = Vec::new();
        let merged = first.entries.iter().enumerate().filter_map(|(index, entry)| {
            all.clear();
            for table in tables {
                let in_step = table.entries.get(index).filter(|other| other.base == entry.base);
                all.push(
                    &**in_step.map(|other| &other.ranges).or_else(|| table.ranges(entry.base))?,
                );
            }
            if tables.len() > 1 && all.iter().all(|&ranges| std::ptr::eq(ranges, &*entry.ranges)) {
                return Some(entry.clone());
            }
            let ranges = Some(combine(&all)).filter(|ranges| !ranges.is_empty())?;
            Some(Entry { ranges: Rc::new(ranges), ..*entry })
        });
        Table { entries: merged.collect() }
    }
}

/// The facts that share a byte with `range`, last first.
pub(super) fn overlapping<F>(
    ranges: &Ranges<F>,
    range: Range<i64>,
) -> impl Iterator<Item = (Range<i64>, &F)> {
    let before = ranges.range(..range.end).rev().map(|(&start, (end, fact))| (start..*end, fact));
    before.take_while(move |(found, _)| found.end > range.start && !range.is_empty())
}

fn clear<F: Fact>(ranges: &mut Ranges<F>, range: Range<i64>) {
    loop {
        let Some((old, fact)) = overlapping(ranges, range.clone()).next() else { return };
        let fact = fact.clone();
        ranges.remove(&old.start);
        for rest in [old.start..range.start, range.end..old.end] {
            if fact.is_divisible() && !rest.is_empty() {
                ranges.insert(rest.start, (rest.end, fact.clone()));
            }
        }
    }
}
