//! Counts the rounds, traffic and preprocessing of a tape.
//!
//! A branch counts as its dearer arm, item by item, and a loop as its body times its trips.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZero;

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::Figures;
use super::code::{Code, Inst, Site, Tables};
use super::op::Op;
use super::register::Class;
use crate::ir::Location;

/// The most preprocessing that the machine makes at once, by default.
pub(crate) const BATCH: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    Products,
    /// The terms of all products. Protocols without dot products need a triple for each.
    Triples,
    Ands,
    Openings,
    RingOpenings,
    WordOpenings,
    /// What a party gives or gets alone, for which some protocols need masks.
    RingMasks(u32),
    BitMasks(u32),
    Inputs,
    Randoms,
    DaBits,
    EdaBits(usize),
}

pub(super) struct Counts<K = Item> {
    pub(super) items: BTreeMap<K, u64>,
    rounds: BTreeMap<Site, u64>,
    /// The dearest of each set of branches that exclude each other.
    rivals: BTreeMap<NonZero<u32>, Counts<K>>,
    /// Whether a run may take more than is counted.
    pub(super) is_open_ended: bool,
}

impl Counts {
    /// Counts `code`, whose rounds are charged to `causes`.
    pub(super) fn new(code: &Code, causes: &[Site]) -> Counts {
        let mut causes = causes.iter();
        let mut counter = Counter::new();
        for step in code.steps() {
            let (first, counts) = (code.get(step.start), &mut counter.counts);
            if first.kind().is_some() {
                add(&mut counts.rounds, *causes.next().expect("each round has a cause"), 1);
            }
            match first.op.is_control() {
                true => counter.control(first.op),
                false => step.for_each(|index| counts.count(code.get(index))),
            }
        }
        counter.finish()
    }

    fn count(&mut self, inst: Inst<'_>) {
        let Some(result) = inst.results.first() else { return };
        let lanes = u64::from(result.lanes());
        // Chance decides how long a sort runs, and some machines shuffle with preprocessing.
        self.is_open_ended |= matches!(inst.op, Op::Permute { .. });
        let mut add = |item, count| add(&mut self.items, item, count);
        match inst.op {
            Op::Dot | Op::MatMul { .. } => {
                let terms = if let Op::MatMul { inner } = inst.op {
                    inner.into()
                } else {
                    inst.args.len() as u64 / 2
                };
                add(Item::Products, lanes);
                add(Item::Triples, lanes * terms);
            }
            Op::Permute { rows } => {
                add(Item::Triples, 2 * lanes / u64::from(rows) * switches(rows.into()))
            }
            Op::And => add(Item::Ands, lanes),
            Op::Open(_) => {
                add(Item::Openings, lanes);
                let opened =
                    if result.class().is_bits() { Item::WordOpenings } else { Item::RingOpenings };
                add(opened, result.cells().into());
            }
            Op::OpenTo(party, _) => {
                add(Item::Openings, lanes);
                add(Item::RingOpenings, lanes);
                add(Item::RingMasks(party), lanes);
            }
            Op::Share(party) => add(Item::RingMasks(party), lanes),
            Op::Input(input) if result.class() == Class::Secret => {
                add(Item::Inputs, lanes);
                add(Item::RingMasks(input.party), lanes);
            }
            Op::Input(input) => {
                add(Item::Inputs, 1);
                add(Item::BitMasks(input.party), lanes);
            }
            Op::Random => add(Item::Randoms, lanes),
            Op::DaBit => add(Item::DaBits, lanes),
            Op::EdaBit => add(Item::EdaBits(inst.results.len() - 1), lanes),
            _ => {}
        }
    }

    pub(super) fn figures(&self, tables: &Tables) -> Figures {
        let count = |item| self.items.get(&item).copied().unwrap_or(0);
        let mut lines: IndexMap<Option<Location>, u64> = IndexMap::new();
        for (&site, &rounds) in &self.rounds {
            let line =
                tables.locations[site as usize].map(|location| Location { column: 0, ..location });
            let sum = lines.entry(line).or_default();
            *sum = sum.saturating_add(rounds);
        }
        lines.sort_by_key(|_, &rounds| Reverse(rounds));
        Figures {
            exact: !self.is_open_ended,
            rounds: self.total_rounds(),
            multiplications: count(Item::Products),
            ands: count(Item::Ands),
            openings: count(Item::Openings),
            inputs: count(Item::Inputs),
            dabits: count(Item::DaBits),
            edabits: self
                .items
                .range(Item::EdaBits(0)..)
                .map(|(_, &count)| count)
                .fold(0, u64::saturating_add),
            critical_path: lines.into_iter().collect(),
            ..Figures::default()
        }
    }
}

impl<K: Ord> Counts<K> {
    fn empty() -> Counts<K> {
        let (items, rounds, rivals) = Default::default();
        Counts { items, rounds, rivals, is_open_ended: false }
    }

    fn settle(&mut self) {
        std::mem::take(&mut self.rivals).into_values().for_each(|dearest| self.append(dearest));
    }

    fn repeat(&mut self, trips: Option<u32>) {
        self.is_open_ended |= trips.is_none() && !self.items.is_empty();
        for count in self.items.values_mut().chain(self.rounds.values_mut()) {
            *count = count.saturating_mul(trips.unwrap_or(1).into());
        }
    }

    fn keep_dearer(&mut self, other: Counts<K>) {
        self.is_open_ended |= other.is_open_ended;
        if other.total_rounds() > self.total_rounds() {
            self.rounds = other.rounds;
        }
        for (item, count) in other.items {
            let own = self.items.entry(item).or_default();
            *own = count.max(*own);
        }
    }

    fn append(&mut self, other: Counts<K>) {
        self.is_open_ended |= other.is_open_ended;
        other.items.into_iter().for_each(|(item, count)| add(&mut self.items, item, count));
        other.rounds.into_iter().for_each(|(site, count)| add(&mut self.rounds, site, count));
    }

    fn total_rounds(&self) -> u64 {
        self.rounds.values().copied().fold(0, u64::saturating_add)
    }
}

/// In the network with which each party permutes `rows`, on a machine without replicated shares.
pub(super) fn switches(rows: u64) -> u64 {
    rows.next_power_of_two() * u64::from(rows.next_power_of_two().ilog2())
}

/// Adds up items of any kind on the way through branches and loops.
pub(super) struct Counter<K> {
    /// Those of the innermost scope so far.
    counts: Counts<K>,
    /// Those of each scope around it, and what began the next.
    around: Vec<(Counts<K>, Op)>,
}

impl<K: Ord> Counter<K> {
    pub(super) fn new() -> Counter<K> {
        Counter { counts: Counts::empty(), around: Vec::new() }
    }

    pub(super) fn add(&mut self, item: K, count: u64) {
        add(&mut self.counts.items, item, count);
    }

    /// Begins or ends an arm or a loop.
    pub(super) fn control(&mut self, op: Op) {
        let mut counts = std::mem::replace(&mut self.counts, Counts::empty());
        if !matches!(op, Op::EndIf | Op::EndLoop) {
            return self.around.push((counts, op));
        }
        let (mut outer, mut opener) = self.around.pop().expect("scopes nest");
        counts.settle();
        if let Op::Loop(trips) = opener {
            counts.repeat(trips);
        } else {
            outer.settle();
            counts.keep_dearer(outer);
            (outer, opener) = self.around.pop().expect("scopes nest");
        }
        match opener {
            Op::If(Some(set)) => {
                outer.rivals.entry(set).or_insert_with(Counts::empty).keep_dearer(counts)
            }
            _ => outer.append(counts),
        }
        self.counts = outer;
    }

    pub(super) fn finish(mut self) -> Counts<K> {
        self.counts.settle();
        self.counts
    }
}

pub(super) fn add<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K, count: u64) {
    let sum = counts.entry(key).or_default();
    *sum = sum.saturating_add(count);
}

/// One more than the greatest party that `code` names.
pub(super) fn parties(code: &Code) -> u32 {
    let needed = |inst: Inst<'_>| match inst.op {
        Op::Input(input) => input.party + 1,
        Op::OpenTo(party, _) | Op::Share(party) | Op::PrintAt(party) => party + 1,
        _ => 0,
    };
    code.iter().map(needed).max().unwrap_or(0)
}

/// The length at which to draw the edaBits of each length in `code`.
///
/// A batch has one length, and takes about as many rounds as that has bits. So short edaBits come
/// from the batches of longer ones, unless that takes more rounds.
pub(super) fn edabit_lengths(code: &Code) -> HashMap<usize, usize> {
    let mut wanted = BTreeMap::new();
    let mut runs = vec![1u64];
    for inst in code.iter() {
        let current = runs[runs.len() - 1];
        match inst.op {
            Op::Loop(trips) => runs.push(current.saturating_mul(trips.unwrap_or(1).into())),
            Op::EndLoop => drop(runs.pop()),
            Op::EdaBit => {
                add(
                    &mut wanted,
                    inst.results.len() - 1,
                    current.saturating_mul(inst.results[0].lanes().into()),
                );
            }
            _ => {}
        }
    }
    let rounds = |length: usize, count: u64| count.div_ceil(BATCH) * length as u64;
    let mut lengths = HashMap::new();
    let (mut drawn, mut total) = (0, 0u64);
    for (length, count) in wanted.into_iter().rev() {
        let together = total.saturating_add(count);
        if total > 0 && rounds(drawn, together) <= rounds(drawn, total) + rounds(length, count) {
            total = together;
        } else {
            (drawn, total) = (length, count);
        }
        lengths.insert(length, drawn);
    }
    lengths
}
