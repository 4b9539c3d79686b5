//! The word circuit: a program as straight-line arithmetic on vectors of exact integers.
//!
//! A word has no width. It is an integer with a known [`Range`], and a value of the graph is any
//! word that agrees with it in the value's low bits. Wrapping around is a node of its own, made
//! only where an operation needs the exact value and the range says that it could have wrapped.
//!
//! A range may rest on a promise (`nsw`, or the condition of the arm that made the word). Where the
//! promise is broken the word is garbage, but a correct program selects it away unread.
//!
//! Nodes are hashed and folded as they are made, and stand after their operands. Effects stand in
//! program order, and so do the markers of the branches and loops that stay on the tape.

mod arithmetic;
mod compare;
mod divide;
mod known;
mod lanes;
mod op;
mod range;
mod rebuild;
mod rows;
mod select;
mod slice;
mod truncate;
mod unary;

use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::ops::Index;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet, HashTable};

pub(crate) use arithmetic::merge_like_terms;
pub(crate) use known::Residues;
pub(crate) use lanes::{Axis, View};
pub(crate) use op::{Array, ArrayId, Field, Logic, Op, Place, Read, Reason, Term};
pub(crate) use range::Range;
pub(crate) use select::Extremum;

use crate::ir::Location;

/// What a vector adds to the tape for its conversions and moves, counted in gates.
const VECTOR_GATES: u32 = 64;

/// A node of a [`Circuit`], and the integer in each of its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Word(NonZeroU32);

impl Word {
    /// The constants 0 and 1, in every circuit.
    pub(crate) const ZERO: Word = Word::at(0);
    pub(crate) const ONE: Word = Word::at(1);

    fn bit(is_set: bool) -> Word {
        Word::at(is_set.into())
    }

    const fn at(index: usize) -> Word {
        Word(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(crate) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub range: Range,
    pub lanes: u32,
    /// Roughly the round in which the word is ready, whichever domain computes it.
    pub time: u32,
    /// Whether every party knows the word at run time.
    pub public: bool,
    /// Whether it is [`known`] at compile time.
    pub is_known: bool,
    /// Whether it is secret and can be computed in [`unary`].
    pub can_count: bool,
    /// What it and all nodes before it cost the compiler, in nodes of the ring.
    weight: u32,
    pub location: Option<Location>,
}

#[derive(Debug)]
pub(crate) struct Circuit {
    nodes: Vec<Node>,
    pub arrays: Vec<Array>,
    /// Where the nodes that are made next come from.
    pub location: Option<Location>,
    /// The latest time of any node so far.
    pub latest: u32,
    /// The pure nodes of the blocks that are open.
    shared: HashTable<Word>,
    hasher: DefaultHashBuilder,
    open_blocks: Vec<usize>,
    /// What the cells at constant indices are known to hold, since the last marker.
    cells: HashMap<ArrayId, HashMap<Word, Word>>,
    evaluated: known::Cache,
}

impl Default for Circuit {
    fn default() -> Self {
        let mut circuit = Circuit {
            nodes: Vec::new(),
            arrays: Vec::new(),
            location: None,
            latest: 0,
            shared: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            open_blocks: Vec::new(),
            cells: HashMap::new(),
            evaluated: known::Cache::default(),
        };
        assert_eq!([circuit.constant(0), circuit.constant(1)], [Word::ZERO, Word::ONE]);
        circuit
    }
}

impl Index<Word> for Circuit {
    type Output = Node;

    fn index(&self, word: Word) -> &Node {
        &self.nodes[word.index()]
    }
}

impl Circuit {
    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn words(&self) -> impl DoubleEndedIterator<Item = Word> + use<> {
        self.words_from(0)
    }

    pub(crate) fn words_from(&self, first: usize) -> impl DoubleEndedIterator<Item = Word> + use<> {
        (first..self.len()).map(Word::at)
    }

    pub(crate) fn value(&self, word: Word) -> Option<i128> {
        (self[word].op == Op::Const).then_some(self[word].range.lo)
    }

    pub(crate) fn is_bit(&self, word: Word) -> bool {
        self[word].range.is_within(Range::BIT)
    }

    /// `value`, or its residue if it outgrows the ring.
    pub(crate) fn constant(&mut self, value: i128) -> Word {
        let value = if u64::try_from(value).is_ok() { value } else { (value as i64).into() };
        self.share(Op::Const, Range::exactly(value), 1)
    }

    /// Adds a pure node that works lane by lane, and spreads its operands over the same lanes.
    fn add(&mut self, mut op: Op, range: Range) -> Word {
        let lanes = op.operands().map(|operand| self[operand].lanes).fold(1, u32::max);
        if lanes > 1 {
            op.map_operands(|operand| self.spread(operand, lanes));
        }
        self.add_with_lanes(op, range, lanes)
    }

    fn add_with_lanes(&mut self, op: Op, range: Range, lanes: u32) -> Word {
        if range.lo == range.hi {
            return self.constant(range.lo);
        }
        let word = self.share(op, range, lanes);
        match lanes == 1 && self[word].is_known {
            true => {
                self.known_lanes(word).map_or(word, |values| self.constant(range.pick(values[0])))
            }
            false => word,
        }
    }

    /// Adds an input, opening, output, access or marker. These are never shared.
    pub(crate) fn effect(&mut self, op: Op, range: Range, lanes: u32) -> Word {
        match op {
            Op::If(..) | Op::Loop(_) => self.open_blocks.push(self.len()),
            Op::EndIf | Op::Repeat(_) => {
                let start = self.open_blocks.pop().expect("a block is open");
                self.unshare_from(start);
            }
            _ => return self.push(op, range, lanes),
        }
        self.cells = HashMap::new();
        self.push(op, range, lanes)
    }

    /// Makes the input `first` the start of a record of so many rows.
    pub(crate) fn start_record(&mut self, first: Word, rows: u32) {
        if let Op::Input(read, _) = &mut self.nodes[first.index()].op {
            *read = Read { rows, place: Place::First, ..*read };
        }
    }

    /// `word`, made public.
    pub(crate) fn reveal(&mut self, word: Word) -> Word {
        let (node, (of, width, signed)) = (&self[word], self.reduced(word));
        if node.public {
            word
        } else {
            self.effect(Op::Reveal { of, width, signed }, node.range, node.lanes)
        }
    }

    /// A public word, as party 0 has it.
    pub(crate) fn echo(&mut self, word: Word) -> Word {
        self.add(Op::Echo(word), self[word].range)
    }

    /// A word whose low bits tell `word`, with their number and whether they are signed.
    pub(crate) fn reduced(&self, word: Word) -> (Word, u32, bool) {
        let range = self[word].range;
        (self.unwrapped(word, range.width()), range.width(), range.is_signed())
    }

    pub(crate) fn load(&mut self, array: ArrayId, index: Word, lanes: u32) -> Word {
        let index = self.first_of_run(index);
        let known = self.cells.get(&array).and_then(|cells| cells.get(&index));
        known.copied().filter(|_| lanes == 1).unwrap_or_else(|| {
            self.effect(Op::Load { array, index }, self.arrays[array.index()].range, lanes)
        })
    }

    pub(crate) fn store(&mut self, array: ArrayId, index: Word, value: Word, lanes: u32) {
        let index = self.first_of_run(index);
        if lanes == 1 && self.value(index).is_some() {
            self.cells.entry(array).or_default().insert(index, value);
        } else {
            self.cells.remove(&array);
        }
        self.effect(Op::Store { array, index, value }, Range::exactly(0), lanes);
    }

    /// An index that counts up by one from a constant is told by that constant.
    fn first_of_run(&mut self, index: Word) -> Word {
        match self.as_strided(index, &[self[index].lanes]) {
            Some((first, strides)) if strides == [1] => self.constant(first.into()),
            _ => index,
        }
    }

    /// Adds an effect that has no value.
    pub(crate) fn statement(&mut self, op: Op) {
        self.effect(op, Range::exactly(0), 1);
    }

    pub(crate) fn add_array(&mut self, array: Array) -> ArrayId {
        self.arrays.push(array);
        ArrayId(self.arrays.len() as u32 - 1)
    }

    /// Takes back every node after the first `len`.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.unshare_from(len);
        self.open_blocks.retain(|&start| start < len);
        self.nodes.truncate(len);
        (self.cells, self.evaluated) = Default::default();
    }

    /// Replaces an operation by one with the same value. Nothing can be added after this.
    pub(crate) fn replace(&mut self, word: Word, op: Op) {
        self.shared = HashTable::new();
        self.nodes[word.index()].op = op;
    }

    /// How many times the effects need each word, directly or through others.
    pub(crate) fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.len()];
        for word in self.words().rev() {
            if self[word].op.is_effect() || counts[word.index()] > 0 {
                self[word].op.operands().for_each(|operand| counts[operand.index()] += 1);
            }
        }
        counts
    }

    /// Whether `word` depends on a load that is not among the first `start` words.
    pub(crate) fn reads_memory_since(&self, word: Word, start: usize) -> bool {
        let (mut pending, mut seen) = (vec![word], HashSet::new());
        while let Some(word) = pending.pop() {
            if word.index() >= start && seen.insert(word) {
                if let Op::Load { .. } = self[word].op {
                    return true;
                }
                pending.extend(self[word].op.operands());
            }
        }
        false
    }

    /// The word that equals `word` modulo 2^64 and is known to lie in `range`.
    pub(crate) fn restrict(&mut self, word: Word, range: Range) -> Word {
        let node = &self[word];
        match node.op {
            _ if node.range.is_within(range) => word,
            Op::Const if range.is_signed() => self.constant((node.range.lo as i64).into()),
            Op::Const => self.constant((node.range.lo as u64).into()),
            Op::Sum { .. } | Op::Mul(..) => self.add(node.op.clone(), range),
            _ => self.add(
                Op::Sum { constant: 0, terms: [Term::scaled(1, word)].into_iter().collect() },
                range,
            ),
        }
    }

    fn share(&mut self, op: Op, range: Range, lanes: u32) -> Word {
        let hash = self.hasher.hash_one((&op, range));
        let is_same = |&word: &Word| {
            self[word].op == op && self[word].range == range && self[word].lanes == lanes
        };
        if let Some(&word) = self.shared.find(hash, is_same) {
            return word;
        }
        let word = self.push(op, range, lanes);
        let Circuit { nodes, hasher, shared, .. } = self;
        shared.insert_unique(hash, word, |word| {
            hasher.hash_one((&nodes[word.index()].op, nodes[word.index()].range))
        });
        word
    }

    fn unshare_from(&mut self, start: usize) {
        for (index, node) in self.nodes.iter().enumerate().skip(start) {
            let hash = self.hasher.hash_one((&node.op, node.range));
            if let Ok(entry) = self.shared.find_entry(hash, |word| word.index() == index) {
                entry.remove();
            }
        }
    }

    fn push(&mut self, op: Op, range: Range, lanes: u32) -> Word {
        let public = match op {
            Op::Input { .. } | Op::Random | Op::Shuffle(_) | Op::Sort { .. } | Op::Recall(_) => {
                false
            }
            Op::Reveal { .. } | Op::Order(_) => true,
            Op::Load { array, .. } => self.arrays[array.index()].public,
            // Only secrets have instructions for these.
            Op::Total(_) | Op::Prefix(_) | Op::Matmul { .. } => false,
            _ => op.operands().all(|operand| self[operand].public),
        };
        let is_known =
            public && !op.is_effect() && op.operands().all(|operand| self[operand].is_known);
        let can_count = !public && self.can_count(&op, range);
        let skips_test = can_count && self.extremum_of(&op).is_some();
        let operands = op.operands().skip(skips_test.into());
        let ready = operands.map(|operand| self[operand].time).fold(0, u32::max);
        let latency = if public && !op.is_effect() { 0 } else { self.latency(&op) };
        let time = ready + if can_count { latency.min(1) } else { latency };
        self.latest = self.latest.max(time);
        let gates =
            if public { 0 } else { self.gates(&op, range) + VECTOR_GATES * u32::from(lanes > 1) };
        let (weight, location) = (self.weight().saturating_add(1 + gates / 2), self.location);
        self.nodes.push(Node {
            op,
            range,
            lanes,
            time,
            public,
            is_known,
            can_count,
            weight,
            location,
        });
        Word::at(self.len() - 1)
    }

    /// What the circuit will cost to compile. A node of the ring weighs 1, as do two and gates.
    pub(crate) fn weight(&self) -> u32 {
        self.nodes.last().map_or(0, |node| node.weight)
    }

    /// About how many and gates an operation takes that the ring cannot do.
    fn gates(&self, op: &Op, range: Range) -> u32 {
        let width = |word: Word| self[word].range.width();
        match *op {
            // A comparison is mostly followed by choices as wide.
            Op::Less(a, b) => 4 * width(a).max(width(b)),
            Op::Equal(a, b) => width(a).max(width(b)),
            // For each bit of the quotient there is a subtraction and a choice.
            Op::Quotient(a, b) | Op::Remainder(a, b) => width(a) * (3 * width(b)).max(2 * width(a)),
            Op::Logic(..) => range.width(),
            _ => 0,
        }
    }

    /// About how many rounds `op` takes. It steers unfolding, ahead of the planner's exact costs.
    fn latency(&self, op: &Op) -> u32 {
        let width = |a: Word, b: Word| self[a].range.width().max(self[b].range.width());
        let adds = |word: Word| matches!(&self[word].op, Op::Sum { terms, .. } if terms.len() > 1);
        match *op {
            Op::Mul(a, b) | Op::Logic(Logic::And | Logic::Or, a, b) => {
                u32::from(!self[a].public && !self[b].public)
            }
            Op::Select(condition, ..) => u32::from(!self[condition].public),
            Op::Less(a, b) | Op::Equal(a, b) => width(a, b).ilog2() + 1,
            Op::Quotient(a, b) | Op::Remainder(a, b) => {
                // A step finds two bits, by comparisons with multiples of the divisor and a choice.
                let (steps, multiple) =
                    (self[a].range.width().div_ceil(2), self[b].range.width() + 2);
                steps * (multiple.ilog2() + 2)
            }
            // The carries of a sum are paid for when its upper bits are read.
            Op::Slice { of, shift: 1.., .. } if adds(of) => self[of].range.width().ilog2(),
            Op::Truncate(..) | Op::Echo(_) => 2,
            // Each pair of the three parties permutes in turn. A sort takes at least that.
            Op::Shuffle(_) | Op::Sort { .. } => 3,
            Op::Input { .. } | Op::Reveal { .. } | Op::Pick(_) | Op::Matmul { .. } => 1,
            _ => 0,
        }
    }
}
