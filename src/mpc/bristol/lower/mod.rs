//! Runs the words, lane by lane, on bits that are constants or gates.
//!
//! What is public folds to constants, which steer the branches and the loops and name the cells.

mod parties;
mod sums;
mod words;

use std::rc::Rc;

use hashbrown::HashMap;

pub(super) use self::parties::Network;
use self::parties::Parties;
use crate::bits::{Bit, Gates, Number};
use crate::ir::Graph;
use crate::mpc::Error;
use crate::mpc::circuit::{Circuit, Op, Read, Word};
use crate::mpc::plan::demand::demand;

/// The most lanes of words that are run, for each gate that is allowed.
const STEPS_PER_GATE: u64 = 4;

type Lanes = Vec<Rc<Number>>;

struct Lowering<'a> {
    graph: &'a Graph,
    circuit: &'a Circuit,
    /// How many low bits of each word are read.
    demand: Vec<u8>,
    /// Whether each word is added up as a part of the sum that uses it.
    is_inner: Vec<bool>,
    max_gates: u32,
    steps: u64,
    /// The word that is running.
    word: Word,
    gates: Gates,
    values: Vec<Lanes>,
    /// The cells that have been stored to, by array and index.
    cells: HashMap<(usize, usize), Rc<Number>>,
    parties: Parties,
}

pub(super) fn lower(graph: &Graph, circuit: &Circuit, max_gates: u32) -> Result<Network, Error> {
    let demand = demand(circuit, &vec![false; circuit.len()]);
    let mut lowering = Lowering {
        graph,
        circuit,
        is_inner: sums::inner_words(circuit, &demand),
        demand,
        max_gates,
        steps: 0,
        word: Word::ZERO,
        gates: Gates::default(),
        values: vec![Vec::new(); circuit.len()],
        cells: HashMap::new(),
        parties: Parties::default(),
    };
    lowering.run()?;
    lowering.parties.finish(lowering.gates)
}

/// For the start of each branch its end, and for the end of each loop its start.
fn jumps(circuit: &Circuit) -> HashMap<Word, Word> {
    let (mut jumps, mut open) = (HashMap::new(), Vec::new());
    for word in circuit.words() {
        match circuit[word].op {
            Op::If(..) | Op::Loop(_) => open.push(word),
            Op::EndIf => jumps.extend(open.pop().map(|start| (start, word))),
            Op::Repeat(_) => jumps.extend(open.pop().map(|start| (word, start))),
            _ => {}
        }
    }
    jumps
}

impl Lowering<'_> {
    fn run(&mut self) -> Result<(), Error> {
        let (circuit, jumps) = (self.circuit, jumps(self.circuit));
        // One that a skipped branch has made may be used after it.
        for word in circuit.words() {
            self.values[word.index()]
                .extend(circuit.value(word).map(Number::constant).map(Rc::new));
        }
        let mut next = 0;
        while let Some(word) = circuit.words_from(next).next() {
            self.word = word;
            let jumps_now = match circuit[word].op {
                Op::If(bit, _) => self.known(bit, 0)? == 0,
                Op::Repeat(bit) => self.known(bit, 0)? == 1,
                _ => self.step(word).map(|()| false)?,
            };
            self.check_size(1)?;
            next = if jumps_now { jumps[&word] } else { word }.index() + 1;
        }
        Ok(())
    }

    fn step(&mut self, word: Word) -> Result<(), Error> {
        let node = &self.circuit[word];
        let is_idle = self.demand[word.index()] == 0 || self.is_inner[word.index()];
        self.values[word.index()] = match node.op {
            Op::Const | Op::EndIf | Op::Loop(_) => return Ok(()),
            Op::Print(value, notation) => {
                let value = self.number(value, 0);
                self.parties.output(&mut self.gates, &value, notation);
                return Ok(());
            }
            Op::Stop(when, ref reason) => {
                let when = self.number(when, 0).bit(0);
                return self.parties.stop_if(&mut self.gates, when, &reason.error);
            }
            Op::Store { array, index, value } => return self.store(array.index(), index, value),
            Op::Input(read, count) => self.input(read, count)?,
            Op::Random | Op::Shuffle(_) => return Err(self.refuse("a random number or order")),
            Op::PublicInput => return Err(self.refuse("a public input")),
            Op::Recall(_) | Op::Keep(_) => return Err(self.refuse("stored shares")),
            Op::Digits(_) | Op::Text(_) => return Err(self.refuse("printed text")),
            _ if is_idle => return Ok(()),
            _ => self.compute(word)?,
        };
        Ok(())
    }

    fn store(&mut self, array: usize, index: Word, value: Word) -> Result<(), Error> {
        for lane in 0..self.lanes(self.word) {
            let cell = (array, self.cell(index, lane)?);
            self.cells.insert(cell, self.number(value, lane));
        }
        self.check_size(self.lanes(self.word))
    }

    /// The index of the cell that a lane accesses. A constant is the first of a run.
    fn cell(&self, index: Word, lane: usize) -> Result<usize, Error> {
        Ok(self.known(index, lane)? + self.circuit.value(index).map_or(0, |_| lane))
    }

    fn lanes(&self, word: Word) -> usize {
        self.circuit[word].lanes as usize
    }

    /// A word with one lane has it for all. One that has not run is never read, and counts as 0.
    fn number(&self, word: Word, lane: usize) -> Rc<Number> {
        let lanes = &self.values[word.index()];
        lanes.get(if lanes.len() == 1 { 0 } else { lane }).cloned().unwrap_or_default()
    }

    /// A lane of a public word that is not negative.
    fn known(&self, word: Word, lane: usize) -> Result<usize, Error> {
        self.number(word, lane).bits.iter().try_rfold(0, |high, &bit| match bit {
            Bit::FALSE | Bit::TRUE => Ok(high << 1 | usize::from(bit == Bit::TRUE)),
            _ => Err(self.locate(Error::bug("a public word depends on an input"))),
        })
    }

    /// How many low bits of `word` are worked out. An address or a count is read whole.
    fn width(&self, word: Word) -> usize {
        let node = &self.circuit[word];
        let demand = if node.public { u8::MAX } else { self.demand[word.index()] };
        node.range.width().min(demand.into()) as usize
    }

    /// A lane of the running word, from its bit at each place.
    fn made(&mut self, mut bit: impl FnMut(&mut Gates, usize) -> Bit) -> Rc<Number> {
        let (range, width) = (self.circuit[self.word].range, self.width(self.word));
        Rc::new(Number {
            bits: (0..width).map(|place| bit(&mut self.gates, place)).collect(),
            signed: range.is_signed() && width == range.width() as usize,
        })
    }

    /// The same, from a number with those low bits.
    fn fitted(&mut self, number: &Number) -> Rc<Number> {
        self.made(|_, place| number.bit(place))
    }

    /// Counts more `steps`, and fails if they or the gates are too many.
    fn check_size(&mut self, steps: usize) -> Result<(), Error> {
        self.steps += steps as u64;
        let (gates, steps) =
            (u64::from(self.max_gates), STEPS_PER_GATE * u64::from(self.max_gates));
        let limit = match () {
            () if self.gates.len() as u64 > gates => format!("{gates} gates"),
            () if self.steps > steps => format!("{steps} operations"),
            () => return Ok(()),
        };
        let error = Error::new(format!("this takes the circuit past the limit of {limit}"));
        Err(self.locate(
            error.with_help("a circuit has no loops; use less data, or raise `--max-gates`"),
        ))
    }

    fn refuse(&self, what: &str) -> Error {
        let error = Error::new(format!("{what} cannot be part of a Bristol circuit"));
        self.locate(error.with_help("a circuit has only the parties' inputs, and outputs"))
    }

    fn locate(&self, error: Error) -> Error {
        error.at(self.circuit[self.word].location.map(|at| self.graph.resolve(at)))
    }

    fn input(&mut self, read: Read, count: Option<Word>) -> Result<Lanes, Error> {
        let rows = count.map_or(Ok(read.rows as usize), |count| self.known(count, 0))?;
        // A float has the lanes that a tape reads it in, and its bits are in the first.
        let (lanes, each) = (self.lanes(self.word), read.field.input(read.party).lanes() as usize);
        let (per_row, mut values) = (lanes / read.rows as usize, vec![Rc::default(); lanes]);
        self.parties.start(read);
        for lane in (0..rows * per_row).step_by(each) {
            values[lane] = Rc::new(self.parties.input(&mut self.gates, read, lane / per_row));
            self.check_size(1)?;
        }
        Ok(values)
    }
}
