//! How much of each kind of work the bytecode gives a machine, whichever that is.

use std::collections::{BTreeMap, BTreeSet};

use super::bytecode::{Decoded, Instruction, Notes, Opcode, announced, input_layout};
use super::count::{Counter, Item, add, switches};
use super::register::WORD;

/// What some machine sends messages for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Work {
    /// With the lowest party that gives a value.
    Inputs(u32),
    /// The same. The lanes are bits, and the terms are values.
    BitInputs(u32),
    Products,
    /// The lanes are the bits that are sent, with their padding, and the terms are the gates.
    Ands,
    /// The same instructions, where the lanes are the words that their groups take up.
    AndWords,
    Truncations,
    Openings,
    /// The lanes are words.
    BitOpenings,
    PrivateOutputs,
    /// What those have for this party.
    OutputsTo(u32),
    Checks,
    /// The terms are the switches that the lanes would pass in a network.
    Shuffles,
    /// The same instructions, where the lanes are the layers of that network.
    ShuffleLayers,
    DaBits,
    /// With their length.
    EdaBits(u32),
}

/// How much there is of one kind of work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Amount {
    pub(crate) instructions: u64,
    pub(crate) lanes: u64,
    /// As many as the lanes, unless a lane is a dot product or the work says otherwise.
    pub(crate) terms: u64,
    /// The terms that the tape has told the machine to expect, which size its batches.
    pub(crate) announced: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Measure {
    Instructions,
    Lanes,
    Terms,
    Announced,
}

/// The work of some instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally(BTreeMap<(Work, Measure), u64>);

impl Tally {
    /// Without a run: a branch counts as its dearer arm, and a loop as its body times its trips.
    pub(super) fn expected(program: &Decoded, notes: &Notes) -> Tally {
        let (mut counter, mut start) = (Counter::new(), 0);
        let ends = notes.scopes.iter().map(|&(end, op)| (end, Some(op)));
        for (end, control) in ends.chain([(usize::MAX, None)]) {
            let mut block = Tally::default();
            (start..end).map_while(|at| program.get(at)).for_each(|it| block.count(it));
            block.0.into_iter().for_each(|(key, count)| counter.add(key, count));
            control.into_iter().for_each(|op| counter.control(op));
            start = end;
        }
        Tally(counter.finish().items)
    }

    /// Adds one execution of `instruction`.
    pub(super) fn count(&mut self, instruction: Instruction<'_>) {
        use Opcode::*;
        let Instruction { opcode, size, args } = instruction;
        let (size, length) = (size as u64, args.len() as u64);
        // One argument of each group.
        let column = |at, of| args.iter().skip(at).step_by(of).map(|&arg| arg as u64);
        let lowest = |at| column(at, 4).min().unwrap_or(0) as u32;
        let words = |of| column(0, of).map(|bits| bits.div_ceil(WORD.into())).sum();
        let alike = |work, lanes| (work, lanes, lanes);
        let done = match opcode {
            Inputmixed => inputs(args, size),
            Inputpersonal => alike(Work::Inputs(lowest(1)), column(0, 4).sum()),
            Inputb => (Work::BitInputs(lowest(0)), column(1, 4).sum(), length / 4),
            Muls => alike(Work::Products, column(0, 4).sum()),
            Dotprods => {
                let count = groups(args, |first| first as usize).count() as u64;
                (Work::Products, size * count, size * (length / 2 - count))
            }
            Matmuls => {
                let cells = || column(3, 6).zip(column(5, 6)).map(|(rows, columns)| rows * columns);
                let terms = cells().zip(column(4, 6)).map(|(cells, inner)| cells * inner);
                (Work::Products, cells().sum(), terms.sum())
            }
            Ands => {
                self.note(alike(Work::AndWords, words(4)));
                (Work::Ands, column(0, 4).fold(0, pack).next_multiple_of(8), column(0, 4).sum())
            }
            TruncPr => alike(Work::Truncations, size * (length / 4)),
            Open => alike(Work::Openings, size * (length / 2)),
            Reveal => alike(Work::BitOpenings, words(3)),
            Privateoutput => {
                for party in BTreeSet::from_iter(column(1, 4)) {
                    let own = column(0, 4).zip(column(1, 4)).filter(|group| group.1 == party);
                    self.note(alike(Work::OutputsTo(party as u32), own.map(|it| it.0).sum()));
                }
                alike(Work::PrivateOutputs, column(0, 4).sum())
            }
            Applyshuffle => {
                let layers = column(0, 6).map(|rows| 2 * switches(rows) / rows.next_power_of_two());
                self.note(alike(Work::ShuffleLayers, layers.max().unwrap_or(0)));
                (Work::Shuffles, column(0, 6).sum(), column(0, 6).map(switches).sum())
            }
            Check => alike(Work::Checks, 0),
            Dabit => alike(Work::DaBits, size),
            Edabit => alike(Work::EdaBits(length as u32 - 1), size),
            Use | UseEdabit => return self.announce(instruction),
            _ => return,
        };
        self.note(done);
    }

    fn note(&mut self, (work, lanes, terms): (Work, u64, u64)) {
        self.add(work, Measure::Instructions, 1);
        self.add(work, Measure::Lanes, lanes);
        self.add(work, Measure::Terms, terms);
    }

    fn announce(&mut self, instruction: Instruction<'_>) {
        let (work, count) = match announced(instruction) {
            Some((Item::Triples, count)) => (Work::Products, count),
            Some((Item::Ands, count)) => (Work::Ands, count),
            Some((Item::DaBits, count)) => (Work::DaBits, count),
            Some((Item::EdaBits(length), count)) => (Work::EdaBits(length as u32), count),
            _ => return,
        };
        self.add(work, Measure::Announced, count);
    }

    fn add(&mut self, work: Work, measure: Measure, count: u64) {
        add(&mut self.0, (work, measure), count);
    }

    pub(crate) fn of(&self, work: Work) -> Amount {
        let get = |measure| self.0.get(&(work, measure)).copied().unwrap_or(0);
        Amount {
            instructions: get(Measure::Instructions),
            lanes: get(Measure::Lanes),
            terms: get(Measure::Terms),
            announced: get(Measure::Announced),
        }
    }

    /// Each kind of work that is done.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Work, Amount)> {
        let done =
            self.0.iter().filter(|&(key, &count)| key.1 == Measure::Instructions && count > 0);
        done.map(|(&(work, _), _)| (work, self.of(work)))
    }
}

/// The groups of `args`, where the first argument of each tells its `length`.
fn groups(mut args: &[i32], length: impl Fn(i32) -> usize) -> impl Iterator<Item = &[i32]> {
    std::iter::from_fn(move || args.split_off(..length(*args.first()?).max(1)))
}

fn inputs(args: &[i32], size: u64) -> (Work, u64, u64) {
    let all = || groups(args, |kind| input_layout(kind).len());
    let lowest = all().map(|group| group[group.len() - 1]).min().unwrap_or(0);
    let parts: usize = all().map(|group| input_layout(group[0]).matches('s').count()).sum();
    (Work::Inputs(lowest as u32), size * parts as u64, size * parts as u64)
}

/// The bits in a message that had `used`, with a group of `bits` more. Only a few left over from
/// the group's words can share a byte, and only if they fit it.
fn pack(used: u64, bits: u64) -> u64 {
    match bits % u64::from(WORD) {
        ..8 if used % 8 + bits <= 8 => used + bits,
        ..8 => used.next_multiple_of(8) + bits,
        _ => used.next_multiple_of(8) + bits.next_multiple_of(8),
    }
}
