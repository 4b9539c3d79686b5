//! Moves values between lanes, in a few instructions whatever their number.
//!
//! The machine can only index its memory, so a shuffle goes through there. It is one instruction
//! until it has been scheduled, and all shuffles can then share the same cells. Bits lie in
//! *planes*, a vector for each bit of the values. Loops turn those into a cell for each value, and
//! back.

use hashbrown::HashMap;

use super::Tape;
use crate::mpc::tape::code::{Code, Inst, Tables};
use crate::mpc::tape::op::{Op, Pattern};
use crate::mpc::tape::register::Class::{self, Clear, Int, SecretBits};
use crate::mpc::tape::register::{Array, Reg, WORD};

/// What a shuffle keeps in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Values(Class),
    Planes,
    Positions,
}

/// The memory that all shuffles share.
#[derive(Default)]
pub(in crate::mpc::tape) struct Scratch(HashMap<Purpose, Array>);

impl Tape {
    /// The lanes at the `c` `positions` of `sources`, which count as one vector. A source is one
    /// vector of `s` or `c`, or up to 64 planes of `sb`, and so is the result.
    pub(crate) fn shuffle(&mut self, sources: &[Vec<Reg>], positions: Reg) -> Vec<Reg> {
        let results = self.vectors(sources[0].len(), sources[0][0].class(), positions.lanes());
        self.emit(Op::Shuffle, &results, &[&[positions][..], &sources.concat()].concat());
        results
    }

    /// For each of `lanes` lanes, the number from 1 of the last of the `c` `positions` that names
    /// it, or else 0. A position of `lanes` names none.
    pub(crate) fn invert(&mut self, positions: Reg, lanes: u32) -> Reg {
        self.make(Op::Invert, Clear, lanes, &[positions])
    }

    /// The numbers `base`, `base + step` and so on, as a `ci`.
    pub(crate) fn count(&mut self, base: u32, step: u32, lanes: u32) -> Reg {
        self.pattern(
            Pattern { base: base as i32, step: step as i32, repeat: 1, wrap: lanes },
            lanes,
        )
    }
}

impl Scratch {
    /// Plain instructions that do what a shuffle or an inversion does.
    pub(in crate::mpc::tape) fn spell_out(
        &mut self,
        inst: Inst<'_>,
        tables: &mut Tables,
        has_room: bool,
    ) -> Code {
        let tape = Tape { site: inst.site, ..Tape::on(std::mem::take(tables)) };
        let mut speller = Speller { tape, scratch: self, has_room };
        match (inst.op, inst.results[0].class()) {
            (Op::Invert, _) => speller.invert(inst.results[0], inst.args[0]),
            (_, SecretBits) => speller.shuffle_bits(inst.results, inst.args[0], &inst.args[1..]),
            _ => speller.shuffle(inst.results[0], inst.args[0], &inst.args[1..]),
        }
        *tables = speller.tape.tables;
        speller.tape.code
    }
}

struct Speller<'a> {
    tape: Tape,
    scratch: &'a mut Scratch,
    /// Whether registers are unlimited, so that no instruction will be cut.
    has_room: bool,
}

impl Speller<'_> {
    /// An array of at least `len` cells.
    fn room(&mut self, purpose: Purpose, len: u32) -> Array {
        let old =
            self.scratch.0.get(&purpose).map(|&array| (array, self.tape.tables.array(array).len));
        if let Some((array, _)) = old.filter(|old| old.1 >= len) {
            return array;
        }
        let class = match purpose {
            Purpose::Values(class) => class,
            Purpose::Planes => SecretBits,
            Purpose::Positions => Clear,
        };
        let array = self.tape.array(class, len.max(old.map_or(0, |old| old.1.saturating_mul(2))));
        self.scratch.0.insert(purpose, array);
        array
    }

    fn shuffle(&mut self, result: Reg, positions: Reg, sources: &[Reg]) {
        let array =
            self.room(Purpose::Values(result.class()), sources.iter().map(|it| it.lanes()).sum());
        let mut offset = 0;
        for &source in sources {
            self.tape.store(array, offset, source);
            offset += source.lanes();
        }
        let positions = self.tape.convert(positions, Int);
        let addresses = self.tape.add_constant(positions, self.base(array).into());
        self.load_at(array, addresses, result);
    }

    fn invert(&mut self, result: Reg, positions: Reg) {
        let array = self.room(Purpose::Values(Clear), result.lanes() + 1);
        let tape = &mut self.tape;
        let (zeros, numbers) =
            (tape.constant(Clear, 0, result.lanes()), tape.count(1, 1, positions.lanes()));
        let (numbers, positions) = (tape.convert(numbers, Clear), tape.convert(positions, Int));
        tape.store(array, 0, zeros);
        tape.scatter(array, positions, None, numbers);
        tape.emit(Op::Load { array, offset: 0 }, &[result], &[]);
    }

    fn shuffle_bits(&mut self, results: &[Reg], positions: Reg, planes: &[Reg]) {
        // The first cell stays 0, for the lanes past the last. A source is written in whole words.
        let lanes: u32 = planes.chunks(results.len()).map(|source| source[0].lanes()).sum();
        let values = self.room(Purpose::Values(SecretBits), 1 + lanes + WORD);
        let mut offset = 1;
        for source in planes.chunks(results.len()) {
            self.pack(source, values, offset);
            offset += source[0].lanes();
        }
        self.unpack(values, positions, results);
    }

    /// Stores the value of each lane of `planes` in a cell, from `offset` on.
    fn pack(&mut self, planes: &[Reg], values: Array, offset: u32) {
        let (width, words) = (planes.len() as u32, planes[0].cells());
        let stored = self.room(Purpose::Planes, width * words);
        (0..).zip(planes).for_each(|(plane, &reg)| self.tape.store(stored, plane * words, reg));
        let first = self.base(values) + offset;
        self.for_each_word(stored, [width, words], first, |this, in_planes, cells| {
            let rows = this.tape.vectors(planes.len(), SecretBits, WORD);
            (0..)
                .zip(&rows)
                .for_each(|(plane, &row)| this.load_at(stored, in_planes.lane(plane), row));
            if !this.has_room {
                let values_of_lanes = (0..).zip(this.tape.transpose(&rows));
                return values_of_lanes
                    .for_each(|(lane, value)| this.store_at(values, cells.lane(lane), value));
            }
            // Each value gets a word of one vector, which one instruction stores.
            let all = this.tape.tables.vector(SecretBits, WORD * WORD);
            let each: Vec<Reg> = (0..WORD).map(|lane| all.part(lane * WORD, width)).collect();
            this.tape.emit(Op::Transpose, &each, &rows);
            this.store_at(values, cells.lane(0), all);
        });
    }

    /// Makes `planes` of the cells at `positions`.
    fn unpack(&mut self, values: Array, positions: Reg, planes: &[Reg]) {
        let (width, words, zero) = (planes.len() as u32, planes[0].cells(), self.base(values));
        let (stored, kept) = (
            self.room(Purpose::Planes, width * words),
            self.room(Purpose::Positions, (words + 1) * WORD),
        );
        let addresses = self.tape.add_constant(positions, i64::from(zero) + 1);
        let padding = self.tape.constant(Clear, zero.into(), WORD);
        self.tape.store(kept, 0, addresses);
        self.tape.store(kept, positions.lanes(), padding);
        self.for_each_word(stored, [width, words], self.base(kept), |this, in_planes, cells| {
            let addresses = this.tape.tables.vector(Clear, WORD);
            this.load_at(kept, cells, addresses);
            let addresses = this.tape.convert(addresses, Int);
            let rows = this.tape.vectors(WORD as usize, SecretBits, width);
            (0..)
                .zip(&rows)
                .for_each(|(lane, &row)| this.load_at(values, addresses.lane(lane), row));
            for (plane, word) in (0..).zip(this.tape.transpose(&rows)) {
                this.store_at(stored, in_planes.lane(plane), word);
            }
        });
        for (plane, &reg) in (0..).zip(planes) {
            self.tape.emit(Op::Load { array: stored, offset: plane * words }, &[reg], &[]);
        }
    }

    /// Runs `body` for each of the `words` of the `width` planes in `stored`. It gets that word's
    /// address in each plane, and for each of its lanes an address counted from `first`.
    fn for_each_word(
        &mut self,
        stored: Array,
        [width, words]: [u32; 2],
        first: u32,
        body: impl FnOnce(&mut Self, Reg, Reg),
    ) {
        let base = self.base(stored);
        let start = [self.tape.count(base, words, width), self.tape.count(first, 1, WORD)];
        let variables = self.tape.begin_loop(&start, Some(words.into()));
        body(self, variables[0], variables[1]);
        let tape = &mut self.tape;
        let next =
            [tape.add_constant(variables[0], 1), tape.add_constant(variables[1], WORD.into())];
        let end = tape.constant(Int, (base + words).into(), 1);
        let again = tape.less(next[0].lane(0), end);
        tape.end_loop(again, &next);
    }

    fn base(&self, array: Array) -> u32 {
        self.tape.tables.array(array).base
    }

    fn load_at(&mut self, array: Array, addresses: Reg, result: Reg) {
        let to = self.tape.tables.array(array).len;
        self.tape.emit(Op::Gather { array, from: 0, to }, &[result], &[addresses]);
    }

    fn store_at(&mut self, array: Array, addresses: Reg, value: Reg) {
        let to = self.tape.tables.array(array).len;
        self.tape.emit(Op::Scatter { array, from: 0, to }, &[], &[value, addresses]);
    }
}
