//! Reads inputs, and has their owners check that they lie within their types.
//!
//! The ring takes any number, and every range rests on the type. So a value of the ring goes back
//! to its owner, who keeps a flag for each line that reads. Ahead of the next disclosure the owner
//! publishes the flags, and all stop if one is set. Bits need no check: only the type's are read.

use std::collections::VecDeque;
use std::iter::repeat_n;

use hashbrown::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::{Emitter, Timed};
use crate::ir::{Location, Notation};
use crate::mpc::circuit::{Axis, Circuit, Field, Op, Place, Read, View, Word};
use crate::mpc::plan::{Domain, Way};
use crate::mpc::tape::{Array, Class, ClearOp, Opening, Reg};
use crate::mpc::{Error, Trust};

/// The inputs that share a flag.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Source {
    party: u32,
    field: Field,
    location: Option<Location>,
}

type Unchecked = IndexMap<Source, Vec<Reg>>;

pub(super) struct Checks {
    /// Each is 0 while the owner has seen no bad value.
    flags: IndexMap<Source, Array>,
    unpublished: IndexSet<Source>,
    /// The markers that may lead to a disclosure: those that open a branch or loop that holds one,
    /// and those that repeat such a loop.
    exposed: HashSet<Word>,
}

impl Checks {
    pub(super) fn new(circuit: &Circuit) -> Checks {
        let (mut exposed, mut open, mut last) = (HashSet::new(), Vec::new(), Word::ZERO);
        for word in circuit.words() {
            match circuit[word].op {
                Op::If(..) | Op::Loop(_) => open.push(word),
                Op::EndIf => exposed.extend(open.pop().filter(|&start| start < last)),
                Op::Repeat(_)
                    if let Some(start) = open.pop()
                        && start < last =>
                {
                    exposed.extend([start, word])
                }
                ref op if op.discloses() => last = word,
                _ => {}
            }
        }
        Checks { flags: IndexMap::new(), unpublished: IndexSet::new(), exposed }
    }
}

/// Inputs that take turns.
type Record = Vec<(Word, Read)>;

/// The inputs of a basic block that are still to be read.
pub(super) struct Pending {
    records: VecDeque<Record>,
    is_exposed: bool,
}

impl Emitter<'_> {
    pub(super) fn inputs_of(&self, block: &[Word]) -> Pending {
        let circuit = self.circuit;
        let read_of = |word: &Word| {
            if let Op::Input(read, _) = circuit[*word].op { Some((*word, read)) } else { None }
        };
        // Each record stands where its first input does.
        let (mut records, mut last) = (VecDeque::<Record>::new(), HashMap::<u32, usize>::new());
        for (word, read) in block.iter().filter_map(read_of) {
            if read.place != Place::Later {
                last.insert(read.party, records.len());
                records.push_back(Vec::new());
            }
            records[last[&read.party]].push((word, read));
        }
        let exposes =
            |word: &Word| circuit[*word].op.discloses() || self.checks.exposed.contains(word);
        Pending { records, is_exposed: block.iter().any(exposes) }
    }

    /// Emits all inputs that wait for no count from `next` on, so that one check covers them.
    pub(super) fn read_inputs(&mut self, pending: &mut Pending, next: Word) {
        let circuit = self.circuit;
        let is_ready =
            |record: &mut Record| circuit[record[0].0].op.operands().all(|count| count < next);
        let mut unchecked = Unchecked::new();
        while let Some(record) = pending.records.pop_front_if(is_ready) {
            self.tape.locate(circuit[record[0].0].location);
            let (count, mut records) = (self.count_of(&record), vec![record]);
            // Other parties read as many rows in the same rounds.
            while let Some(other) = pending.records.pop_front_if(|other| {
                let is_apart = |it: &Record| {
                    it[0].1.party != other[0].1.party && it[0].1.rows == other[0].1.rows
                };
                count.is_some() && self.count_of(other) == count && records.iter().all(is_apart)
            }) {
                records.push(other);
            }
            self.read_records(&records, &mut unchecked);
            records.iter().flatten().for_each(|&(word, _)| self.word(word));
        }
        self.inspect_all(unchecked);
        if pending.is_exposed {
            self.publish();
        }
    }

    /// The revealed number of its rows that are read, unless all are.
    fn count_of(&self, record: &Record) -> Option<Word> {
        self.circuit[record[0].0].op.operands().next()
    }

    /// Reads those of `records` that go into the ring. They have the same count.
    fn read_records(&mut self, records: &[Record], unchecked: &mut Unchecked) {
        let is_in_ring = |it: &&Record| self.plan.way(it[0].0, Domain::Ring) == Some(Way::Native);
        let records: Vec<&Record> = records.iter().filter(is_in_ring).collect();
        let Some(&first) = records.first() else { return };
        let columns = match self.count_of(first) {
            Some(count) => self.read_some_rows(&records, count),
            None => self.read_rows(first, first[0].1.rows, unchecked),
        };
        for (&(word, _), reg) in records.into_iter().flatten().zip(columns) {
            self.ring[word.index()] = Some(Timed { reg, time: 1 });
        }
    }

    /// The values of each input in the next `rows` rows.
    fn read_rows(&mut self, record: &Record, rows: u32, unchecked: &mut Unchecked) -> Vec<Reg> {
        let circuit = self.circuit;
        let per_row = |&(word, read): &(Word, Read)| circuit[word].lanes / read.rows;
        let input = |read: Read| read.field.input(read.party);
        let width: u32 = record.iter().map(per_row).sum();
        let all = if record.iter().all(|member| member.1.field == record[0].1.field) {
            self.tape.input(input(record[0].1), rows * width)
        } else {
            let types = record
                .iter()
                .flat_map(|member| repeat_n(input(member.1), per_row(member) as usize));
            self.tape.input_records(types.collect(), rows * width)
        };
        let mut start = 0;
        let column = |member @ &(word, Read { party, field, .. }): &(Word, Read)| {
            let axes = [
                Axis { count: rows, stride: width.into() },
                Axis { count: per_row(member), stride: 1 },
            ];
            let column = self.view(all, &View::new(start, axes));
            start += i64::from(per_row(member));
            // If no bit above its type matters, a value acts as if it were cast.
            if self.machine.trust == Trust::Protocol
                && field.range().width() < self.plan.demand(word).into()
            {
                let source = Source { party, field, location: circuit[word].location };
                unchecked.entry(source).or_default().push(column);
            }
            column
        };
        record.iter().map(column).collect()
    }

    /// Reads as many rows as the public `count` says. A vector's length is fixed, so there is a
    /// branch for each bit of that number.
    fn read_some_rows(&mut self, records: &[&Record], count: Word) -> Vec<Reg> {
        let (rows, count) = (records[0][0].1.rows, self.operand(count, 1));
        let lanes: Vec<u32> =
            records.iter().copied().flatten().map(|member| self.circuit[member.0].lanes).collect();
        let arrays: Vec<Array> =
            lanes.iter().map(|&lanes| self.tape.array(Class::Secret, lanes)).collect();
        for place in (0..=rows.ilog2()).rev() {
            let (above, upper) =
                (self.tape.shift_right(count, place + 1), self.tape.shift_right(count, place));
            let even = self.tape.mul_constant(above, 2);
            let bit = self.tape.sub(upper, even);
            let bit = self.tape.convert(bit, Class::Int);
            self.tape.begin_if(bit);
            let mut unchecked = Unchecked::new();
            let columns: Vec<Reg> = records
                .iter()
                .flat_map(|record| self.read_rows(record, 1 << place, &mut unchecked))
                .collect();
            for (column, &array) in columns.into_iter().zip(&arrays) {
                let done = self.tape.mul_constant(even, column.lanes().into());
                let done = self.view(done, &View::run(0, column.lanes(), 0));
                let (done, offsets) =
                    (self.tape.convert(done, Class::Int), self.tape.count(0, 1, column.lanes()));
                let offsets = self.tape.add(done, offsets);
                self.tape.scatter(array, offsets, None, column);
            }
            self.inspect_all(unchecked);
            self.tape.begin_else(&[]);
            self.tape.end_if(&[]);
        }
        arrays
            .into_iter()
            .zip(lanes)
            .map(|(array, lanes)| self.tape.load(array, 0, lanes))
            .collect()
    }

    fn inspect_all(&mut self, unchecked: Unchecked) {
        unchecked.into_iter().for_each(|(source, values)| self.inspect(source, &values));
    }

    /// Has the owner of `values` set its flag if one lies outside its type.
    fn inspect(&mut self, source: Source, values: &[Reg]) {
        let tape = &mut self.tape;
        tape.locate(source.location);
        let values = tape.concat(values);
        let own = tape.hand_back(source.party, values);
        let raised = tape.add_constant(own, -source.field.range().lo as i64);
        let excess = tape.shift_right(raised, source.field.width.into());
        let excess = tape.any(excess);
        let flag = *self.checks.flags.entry(source).or_insert_with(|| tape.array(Class::Clear, 1));
        let earlier = tape.load(flag, 0, 1);
        let excess = tape.clear(ClearOp::Or, earlier, excess);
        tape.store(flag, 0, excess);
        self.checks.unpublished.insert(source);
    }

    fn publish(&mut self) {
        let sources = std::mem::take(&mut self.checks.unpublished);
        // An opening waits for every crash before it, so the crashes come last.
        let verdicts: Vec<Reg> = sources.iter().map(|&source| self.verdict(source)).collect();
        for (Source { party, field, location }, verdict) in sources.into_iter().zip(verdicts) {
            let (sign, range) = (if field.signed { 'i' } else { 'u' }, field.range());
            let kind = match field.notation {
                Notation::Fixed(point) => {
                    format!("`--fixed {point}`, below {} in size", -range.lo >> point)
                }
                _ => format!("{sign}{}, {} to {}", field.width, range.lo, range.hi),
            };
            let message = format!("party {party} has given a value outside the range of {kind}");
            let reason = Error::new(message).at(location.map(|at| self.graph.resolve(at)));
            self.tape.crash(verdict, &reason);
        }
    }

    /// Whether the flag is set, as a `ci` that all parties have. Its value stays with the owner.
    fn verdict(&mut self, source: Source) -> Reg {
        let tape = &mut self.tape;
        tape.require_semi_honest();
        tape.locate(source.location);
        let (flag, zero) =
            (tape.load(self.checks.flags[&source], 0, 1), tape.constant(Class::Int, 0, 1));
        let flag = tape.convert(flag, Class::Int);
        let is_clear = tape.equal(flag, zero);
        let is_set = tape.equal(is_clear, zero);
        let is_set = tape.convert(is_set, Class::Clear);
        let shared = tape.share(source.party, is_set);
        let opened = tape.open(shared, Opening::Deliberate);
        tape.convert(opened, Class::Int)
    }
}
