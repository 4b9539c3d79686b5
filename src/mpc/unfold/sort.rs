//! `qsort`, `std::sort` and `rv_shuffle`.

use super::address::Pointer;
use super::rows::Rows;
use super::script::Step;
use super::value::{Cell, Val};
use super::{Flow, Frame, Stop, Unfolder};
use crate::mpc::circuit::{Array, Circuit, Op, Range, Word};
use crate::mpc::sort::{self, Body, Judge};

/// Two random keys of a shuffle are equal less than once in 2 to this many runs.
const STATISTICAL_BITS: u32 = 40;

/// The program's comparison.
#[derive(Clone, Copy)]
struct Comparison<'c> {
    step: &'c Step,
    function: &'c Val,
    /// What `qsort_r` passes on.
    context: &'c [Val],
    rows: &'c Rows,
}

/// Judges rows whose last word is their number, which keeps equal ones in order.
struct Caller<'c, 'a>(&'c mut Unfolder<'a>, Comparison<'c>);

impl Judge for Caller<'_, '_> {
    type Error = Stop;

    fn circuit(&mut self) -> &mut Circuit {
        &mut self.0.circuit
    }

    fn is_after(&mut self, [a, b]: [&[Word]; 2], mask: Word) -> Flow<Word> {
        let Caller(this, comparison) = self;
        let ([a @ .., first], [b @ .., second]) = (a, b) else { unreachable!("rows have numbers") };
        let is_in_order = this.circuit.less(*first, *second);
        let mask = this.circuit.filled(mask, this.circuit[*first].lanes);
        let is_after = this.judge_words(*comparison, [a, b], mask)?;
        if is_in_order == Word::ONE {
            return Ok(is_after);
        }
        let is_before = this.judge_words(*comparison, [b, a], mask)?;
        let is_not_before = this.circuit.not(is_before);
        Ok(this.circuit.select(is_in_order, is_after, is_not_before))
    }

    fn in_loop(&mut self, body: Body<Stop>) -> Flow<()> {
        let comparison = self.1;
        self.0.within(Frame::Loop, |this| body(&mut Caller(this, comparison)))
    }
}

impl Unfolder<'_> {
    pub(super) fn sort(&mut self, step: &Step, arguments: &[Val]) -> Flow<()> {
        let [base, count, size, function, context @ ..] = arguments else {
            return Err(self.unsupported("a sort with these arguments"));
        };
        let Some(rows) = self.whole_array(base, count, size)?.filter(|it| it.capacity > 1) else {
            return Ok(());
        };
        let comparison = Comparison { step, function, context, rows: &rows };
        if self.attempt(|this| this.sort_known(comparison)).is_ok() {
            return Ok(());
        }
        let columns = self.read_rows(&rows)?;
        let sorted = match self.with_spills(|this| this.sort_by_keys(comparison, &columns)) {
            Err(Stop::Scalar(_)) => {
                self.with_spills(|this| this.sort_by_calls(comparison, &columns))
            }
            outcome => outcome,
        };
        self.at(step);
        let sorted = sorted.map_err(|stop| match stop {
            Stop::Scalar(why) => self.refuse(
                format!("the comparison cannot run on many rows at once: {why}"),
                "let it only read, and return its verdict",
            ),
            stop => stop,
        })?;
        self.write_rows(&rows, &sorted)
    }

    pub(super) fn shuffle(&mut self, base: &Val, count: &Val, size: &Val) -> Flow<()> {
        let Some(rows) = self.whole_array(base, count, size)?.filter(|it| it.capacity > 1) else {
            return Ok(());
        };
        let (mut columns, counts) = (self.read_rows(&rows)?, self.is_counted(&rows));
        let is_spare = self.circuit.not(counts);
        let (machine, circuit, lanes) = (self.machine(), &mut self.circuit, rows.capacity);
        let mixed = if machine.can_shuffle {
            columns.push(is_spare);
            let mixed = circuit.shuffled(&columns, lanes);
            circuit.sorted(&mixed[mixed.len() - 1..], &mixed[..mixed.len() - 1], lanes)
        } else {
            let bits = 2 * lanes.next_power_of_two().ilog2() + STATISTICAL_BITS;
            let draw = |_| {
                let word = circuit.effect(Op::Random, Range::ANY, lanes);
                circuit.wrap(word, bits.div_ceil(2), false)
            };
            let [high, low] = [0, 1].map(draw);
            circuit.sorted(&[is_spare, high, low], &columns, lanes)
        };
        self.write_rows(&rows, &mixed)
    }

    /// Sorts at compile time, or fails at the first verdict that is not known.
    fn sort_known(&mut self, comparison: Comparison) -> Flow<()> {
        let Rows { ref base, count, capacity, size, .. } = *comparison.rows;
        if self.circuit.value(count).is_none() || !base.is_fixed() {
            return Err(Stop::Scalar("its rows are not known"));
        }
        let order = self.known_order(comparison, 0..capacity)?;
        let at = |row: u32| comparison.rows.at(row);
        let length = |rows: u32| self.size_value(u64::from(rows) * size);
        let (one, all) = (length(1), length(capacity));
        let copy = self.allocate(u64::from(capacity) * size);
        for (to, from) in (0..).zip(order) {
            self.copy(&Val::Pointer(copy.displaced(to * size as i64)), &at(from), &one)?;
        }
        self.copy(&at(0), &Val::Pointer(copy.clone()), &all)?;
        self.memory.free(copy.object);
        Ok(())
    }

    /// The numbers of `rows` in their order, by merging.
    fn known_order(
        &mut self,
        comparison: Comparison,
        rows: std::ops::Range<u32>,
    ) -> Flow<Vec<u32>> {
        if rows.len() == 1 {
            return self.check_size().map(|()| vec![rows.start]);
        }
        let middle = rows.start.midpoint(rows.end);
        // The end comes first, so that a sort of secrets is soon found out.
        let mut later = self.known_order(comparison, middle..rows.end)?.into_iter().peekable();
        let mut earlier = self.known_order(comparison, rows.start..middle)?.into_iter().peekable();
        let mut order = Vec::with_capacity(rows.len());
        while let (Some(&a), Some(&b)) = (earlier.peek(), later.peek()) {
            match self.judge(comparison, [a, b].map(|row| comparison.rows.at(row)))? {
                Word::ZERO => order.extend(earlier.next()),
                Word::ONE => order.extend(later.next()),
                _ => return Err(Stop::Scalar("a verdict is not known")),
            }
        }
        order.extend(earlier.chain(later));
        Ok(order)
    }

    /// Fails as scalar unless the comparison is plainly one of keys.
    fn sort_by_keys(&mut self, comparison: Comparison, columns: &[Word]) -> Flow<Vec<Word>> {
        let (rows, lanes) = (comparison.rows, comparison.rows.capacity);
        let counts = self.is_counted(rows);
        let is_spare = self.circuit.not(counts);
        let counts = self.circuit.filled(counts, lanes);
        // Through memory come two copies that nothing can see through.
        let copies = |&column: &Word| {
            let (node, circuit) = (self.circuit[column].clone(), &mut self.circuit);
            if node.lanes == 1 {
                return [column; 2];
            }
            let array =
                circuit.add_array(Array { len: lanes, public: node.public, range: node.range });
            circuit.store(array, Word::ZERO, column, lanes);
            [(); 2].map(|()| circuit.load(array, Word::ZERO, lanes))
        };
        let (a, b): (Vec<_>, Vec<_>) = columns.iter().map(copies).map(<(_, _)>::from).unzip();
        let is_after = self.judge_words(comparison, [&a, &b], counts)?;
        let keys = sort::keys_of(&self.circuit, [&a, &b], is_after);
        let mut words = vec![is_spare];
        self.at(comparison.step);
        for (key, descends) in keys.ok_or(Stop::Scalar("it has no keys"))? {
            let most = self.circuit[key].range.hi;
            words.push(if descends { self.circuit.linear(most, &[(-1, key)], None) } else { key });
        }
        let is_public = words.iter().chain(&a).all(|&word| self.circuit[word].public);
        let sorted = self.circuit.sorted(&words, &a, lanes);
        Ok(sorted
            .into_iter()
            .map(|it| if is_public { self.circuit.reveal(it) } else { it })
            .collect())
    }

    fn sort_by_calls(&mut self, comparison: Comparison, columns: &[Word]) -> Flow<Vec<Word>> {
        let rows = comparison.rows;
        let all = [columns, &[self.circuit.lane_numbers(rows.capacity)]].concat();
        let mut sorted =
            sort::network(&mut Caller(self, comparison), &all, rows.capacity, rows.count)?;
        sorted.pop();
        Ok(sorted)
    }

    /// Calls the comparison on two rows of words, in each lane of `mask` where that is set.
    fn judge_words(
        &mut self,
        comparison: Comparison,
        rows: [&[Word]; 2],
        mask: Word,
    ) -> Flow<Word> {
        let call = |this: &mut Self| {
            let objects = rows.map(|row| {
                let object = this.allocate(comparison.rows.size).object;
                for (&(offset, size), &word) in comparison.rows.fields.iter().zip(row) {
                    let cell = Cell::repeat(this.of_word(word, 8 * size as u32), size, 1);
                    this.memory.write(object, offset, cell);
                }
                object
            });
            let verdict =
                this.judge(comparison, objects.map(|it| Val::Pointer(Pointer::new(it, 0))));
            objects.into_iter().for_each(|object| this.memory.free(object));
            verdict
        };
        match self.circuit[mask].lanes {
            _ if mask == Word::ONE => call(self),
            1 => self.within(Frame::Guard(mask), call),
            _ => self.read_in_lanes(mask, call),
        }
    }

    /// Whether the first belongs after the second. As in a merge, nothing else of the result
    /// counts.
    fn judge(&mut self, comparison: Comparison, pointers: [Val; 2]) -> Flow<Word> {
        let arguments = [&pointers, comparison.context].concat();
        let results = self.call_back(comparison.function, &arguments)?;
        self.at(comparison.step);
        let order = self.exact(&results[0], 32, true)?;
        Ok(self.circuit.less(Word::ZERO, order))
    }
}
