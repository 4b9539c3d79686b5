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
const BATCH: u64 = 10_000;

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
    DaBits,
    EdaBits(usize),
}

#[derive(Default)]
pub(super) struct Counts {
    pub(super) items: BTreeMap<Item, u64>,
    rounds: BTreeMap<Site, u64>,
    /// The dearest of each set of branches that exclude each other.
    rivals: BTreeMap<NonZero<u32>, Counts>,
    /// Whether something counted lies in a loop of unknown length.
    pub(super) is_open_ended: bool,
}

impl Counts {
    /// Counts `code`, whose rounds are charged to `causes`.
    pub(super) fn new(code: &Code, causes: &[Site]) -> Counts {
        let mut causes = causes.iter();
        let mut counts = Counts::default();
        let mut around: Vec<(Counts, Op)> = Vec::new();
        for step in code.steps() {
            let first = code.get(step.start);
            if first.kind().is_some() {
                *counts
                    .rounds
                    .entry(*causes.next().expect("each round has a cause"))
                    .or_default() += 1;
            }
            match first.op {
                Op::If(_) | Op::Else | Op::Loop(_) => {
                    around.push((std::mem::take(&mut counts), first.op))
                }
                Op::EndIf | Op::EndLoop => {
                    let (mut outer, mut opener) = around.pop().expect("scopes nest");
                    counts.settle();
                    if let Op::Loop(trips) = opener {
                        counts.repeat(trips);
                    } else {
                        outer.settle();
                        counts.keep_dearer(outer);
                        (outer, opener) = around.pop().expect("scopes nest");
                    }
                    match opener {
                        Op::If(Some(set)) => {
                            outer.rivals.entry(set).or_default().keep_dearer(counts)
                        }
                        _ => outer.append(counts),
                    }
                    counts = outer;
                }
                _ => step.for_each(|index| counts.count(code.get(index))),
            }
        }
        counts.settle();
        counts
    }

    fn settle(&mut self) {
        std::mem::take(&mut self.rivals).into_values().for_each(|dearest| self.append(dearest));
    }

    fn count(&mut self, inst: Inst<'_>) {
        let Some(result) = inst.results.first() else { return };
        let lanes = u64::from(result.lanes());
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
            Op::DaBit => add(Item::DaBits, lanes),
            Op::EdaBit => add(Item::EdaBits(inst.results.len() - 1), lanes),
            _ => {}
        }
    }

    fn repeat(&mut self, trips: Option<u32>) {
        self.is_open_ended |= trips.is_none() && !self.items.is_empty();
        for count in self.items.values_mut().chain(self.rounds.values_mut()) {
            *count = count.saturating_mul(trips.unwrap_or(1).into());
        }
    }

    fn keep_dearer(&mut self, other: Counts) {
        self.is_open_ended |= other.is_open_ended;
        if other.total_rounds() > self.total_rounds() {
            self.rounds = other.rounds;
        }
        for (item, count) in other.items {
            let own = self.items.entry(item).or_default();
            *own = count.max(*own);
        }
    }

    fn append(&mut self, other: Counts) {
        self.is_open_ended |= other.is_open_ended;
        other.items.into_iter().for_each(|(item, count)| add(&mut self.items, item, count));
        other.rounds.into_iter().for_each(|(site, count)| add(&mut self.rounds, site, count));
    }

    fn total_rounds(&self) -> u64 {
        self.rounds.values().copied().fold(0, u64::saturating_add)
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

fn add<K: Ord>(counts: &mut BTreeMap<K, u64>, key: K, count: u64) {
    let sum = counts.entry(key).or_default();
    *sum = sum.saturating_add(count);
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
