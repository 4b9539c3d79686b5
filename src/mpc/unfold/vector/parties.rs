//! Inputs and outputs in lanes, in the order that the iterations would have.

use super::lanes::{Given, Shown};
use super::tree::Join;
use crate::analysis::Operator;
use crate::ir::Notation;
use crate::mpc::circuit::{ArrayId, Axis, Extremum, Field, Op, Place, Range, Read, View, Word};
use crate::mpc::unfold::spill::Class;
use crate::mpc::unfold::{Flow, Stop, Unfolder};

const IRREGULAR: Stop =
    Stop::Scalar("its iterations do not all read a party's values in the same pattern");

/// A public word, for a loop on the tape to go through.
#[derive(Clone, Copy)]
enum Column {
    Same(Word),
    Stored(ArrayId),
}

struct Printed {
    shown: Shown,
    value: Column,
    mask: Column,
}

impl Unfolder<'_> {
    pub(crate) fn input_in_lanes(&mut self, party: u32, field: Field) -> Flow<Word> {
        let (mask, path) = (self.active(), self.lanes.path.clone());
        self.lanes.taken += 1;
        if let Some(given) = self.lanes.inputs.get(self.lanes.taken - 1) {
            let is_same =
                (given.party, given.field, given.mask, &given.path) == (party, field, mask, &path);
            return if is_same { Ok(given.value) } else { Err(IRREGULAR) };
        }
        let (lanes, earlier) = (
            self.lanes.count(),
            self.lanes.inputs.iter().rfind(|given| given.party == party).cloned(),
        );
        let levels = earlier
            .as_ref()
            .map(|earlier| earlier.path.iter().zip(&path).take_while(|(a, b)| a == b).count());
        let rows = match mask {
            Word::ONE => levels.map_or(lanes, |levels| self.lanes.shape[..levels].iter().product()),
            _ => self.circuit[mask].lanes.max(self.lanes.shape[0]),
        };
        if let Some((earlier, levels)) = earlier.zip(levels)
            && (earlier.mask != mask
                || earlier.shared.is_some_and(|it| it.0 != levels)
                || rows != self.lanes.shape[..levels].iter().product::<u32>())
        {
            return Err(IRREGULAR);
        }
        let place = if levels.is_some() { Place::Later } else { Place::Alone };
        let (read, value, rows) = self.read_masked(Read { party, field, rows, place }, mask)?;
        self.lanes.inputs.push(Given {
            party,
            field,
            mask,
            path,
            shared: levels.map(|levels| (levels, rows)),
            read,
            value,
        });
        Ok(value)
    }

    /// The input for the rows that `mask` leaves, the same in those rows' lanes, and its rows.
    fn read_masked(&mut self, read: Read, mask: Word) -> Flow<(Word, Word, u32)> {
        let (lanes, rows) = (self.lanes.count() * read.field.input(read.party).lanes(), read.rows);
        if mask == Word::ONE || self.frames[self.frame_of(0)].guard() == Some(mask) {
            let word = self.read(read, self.lanes.in_use.filter(|_| mask != Word::ONE), lanes);
            return Ok((word, word, rows));
        }
        let ranks = self.scan(Join::Operator(Operator::Add, 64), vec![mask], [1, rows])?[0];
        let count = self.circuit.view(ranks, View::run((rows - 1).into(), 1, 1));
        let (given, count) = match self.circuit.value(count) {
            Some(0) => return Ok((Word::ZERO, Word::ZERO, 0)),
            Some(count) => (count as u32, None),
            None => (rows, Some(count)),
        };
        let word = self.read(Read { rows: given, ..read }, count, given * (lanes / rows));
        let circuit = &mut self.circuit;
        let (rank, last) = (circuit.minus(ranks, mask), circuit.constant((given - 1).into()));
        let rank = circuit.extremum(Extremum::Min, rank, last);
        let within = circuit.positions(&View::new(
            0,
            [Axis { count: rows, stride: 0 }, Axis { count: lanes / rows, stride: 1 }],
        ));
        let lane = circuit.linear(0, &[((lanes / rows).into(), rank), (1, within)], None);
        Ok((word, circuit.gather(word, lane), given))
    }

    /// `word`, made public in the lanes that come here. The others see 0.
    pub(crate) fn reveal_in_lanes(&mut self, word: Word) -> Word {
        let active = self.active();
        let word = self.circuit.select(active, word, Word::ZERO);
        self.circuit.reveal(word)
    }

    pub(crate) fn output_in_lanes(&mut self, word: Word, notation: Notation) {
        let mask = self.active();
        let value = self.circuit.select(mask, word, Word::ZERO);
        self.lanes.outputs.push(Shown {
            value,
            notation,
            mask,
            shape: self.lanes.shape.clone(),
            path: self.lanes.path.clone(),
        });
    }

    /// Once the outermost fork-join has run: ties its inputs into records, and prints its outputs.
    pub(super) fn finish_parties(&mut self) -> Flow<()> {
        let inputs = std::mem::take(&mut self.lanes.inputs);
        if self.lanes.taken != inputs.len() {
            return Err(IRREGULAR);
        }
        for (at, first) in inputs.iter().enumerate().filter(|(_, given)| given.shared.is_none()) {
            if let Some((_, rows)) = inputs[at + 1..]
                .iter()
                .find(|given| given.party == first.party)
                .and_then(|given| given.shared)
            {
                self.circuit.start_record(first.read, rows);
            }
        }
        let outputs = std::mem::take(&mut self.lanes.outputs);
        let opened = |shown: Shown| {
            let value = self.circuit.reveal(shown.value);
            let [value, mask] =
                [value, shown.mask].map(|word| self.column_of(word, shown.shape.iter().product()));
            Printed { shown, value, mask }
        };
        let printed: Vec<Printed> = outputs.into_iter().map(opened).collect();
        self.print(&printed, 0, Word::ZERO);
        Ok(())
    }

    fn column_of(&mut self, word: Word, lanes: u32) -> Column {
        if self.circuit[word].lanes == 1 {
            return Column::Same(word);
        }
        let all = self.circuit.spread(word, lanes);
        Column::Stored(self.save(all))
    }

    /// Prints the outputs of one `lane` of the fork-joins before `level`, with a loop for each
    /// inside.
    fn print(&mut self, outputs: &[Printed], level: usize, lane: Word) {
        let fork_join = |it: &Printed| it.shown.path.get(level).copied();
        for group in outputs.chunk_by(|a, b| fork_join(a) == fork_join(b)) {
            let Some(&count) = group[0].shown.shape.get(level) else {
                group.iter().for_each(|output| self.print_lane(output, lane));
                continue;
            };
            let range = Range { lo: 0, hi: i128::from(count) - 1 };
            let counter = self.circuit.add_array(Class { public: true, range }.array(1));
            self.circuit.store(counter, Word::ZERO, Word::ZERO, 1);
            self.circuit.statement(Op::Loop(Some(count.into())));
            let done = self.circuit.load(counter, Word::ZERO, 1);
            let inner = self.circuit.linear(0, &[(count.into(), lane), (1, done)], None);
            self.print(group, level + 1, inner);
            let (next, end) =
                (self.circuit.plus(done, Word::ONE), self.circuit.constant(count.into()));
            self.circuit.store(counter, Word::ZERO, next, 1);
            let again = self.circuit.less(next, end);
            self.circuit.statement(Op::Repeat(again));
        }
    }

    fn print_lane(&mut self, output: &Printed, lane: Word) {
        let [value, mask] = [output.value, output.mask].map(|column| match column {
            Column::Same(word) => word,
            Column::Stored(array) => self.circuit.load(array, lane, 1),
        });
        match mask {
            Word::ONE => self.circuit.statement(Op::Print(value, output.shown.notation)),
            _ => [Op::If(mask, None), Op::Print(value, output.shown.notation), Op::EndIf]
                .into_iter()
                .for_each(|op| self.circuit.statement(op)),
        }
    }
}
