//! `rv_store` and `rv_load`.
//!
//! Each array is stored behind a random number, and that number plus the array's tag. The shares of
//! different runs then make no tag. A 0 follows the last, so that nothing older seems to.

use std::rc::Rc;

use super::rows::Rows;
use super::value::Val;
use super::{Flow, Frame, Unfolder};
use crate::ir::StoredLayout;
use crate::mpc::circuit::{Array, ArrayId, Circuit, Op, Range, Reason, View, Word};

/// The words ahead of each array.
const HEAD: u32 = 2;
/// No file of shares has more, and sums of such places cannot wrap.
const CURSOR_BITS: u32 = 48;

/// A cell for where the next load starts.
pub(super) fn cursor(circuit: &mut Circuit) -> ArrayId {
    let cursor = circuit.add_array(Array {
        len: 1,
        public: true,
        range: Range::of_type(CURSOR_BITS, false),
    });
    circuit.store(cursor, Word::ZERO, Word::ZERO, 1);
    cursor
}

impl Unfolder<'_> {
    pub(super) fn store_array(&mut self, arguments: &[Val]) -> Flow<()> {
        if self.frames.iter().any(|&frame| frame != Frame::Guard(Word::ONE)) {
            return Err(self.refuse(
                "`rv_store` is called under a condition that is not known at compile time",
                "call it once, at the end of `main`",
            ));
        }
        let (rows, tag, range) = self.stored_rows(arguments)?;
        let first = self.circuit.effect(Op::Random, Range::ANY, 1);
        let second = self.circuit.linear(tag.into(), &[(1, first)], None);
        self.kept.extend([(first, 1), (second, 1)]);
        if let Some(rows) = rows {
            let column = self.read_rows(&rows)?[0];
            self.kept
                .push((self.circuit.wrap(column, range.width(), range.is_signed()), rows.capacity));
        }
        Ok(())
    }

    /// Stores all at once, when nothing can stop the run any more.
    pub(super) fn finish_storing(&mut self) {
        if !self.kept.is_empty() {
            let all = self.circuit.concat(&[&self.kept[..], &[(Word::ZERO, HEAD)]].concat());
            self.circuit.statement(Op::Keep(all));
        }
    }

    pub(super) fn load_array(&mut self, arguments: &[Val]) -> Flow<()> {
        self.refuse_secret_condition("rv_load", "load ahead of the condition")?;
        let (rows, tag, range) = self.stored_rows(arguments)?;
        let cursor = self.cursor.expect("the program imports the function");
        let (circuit, count) = (&mut self.circuit, rows.as_ref().map_or(0, |it| it.capacity));
        let start = circuit.load(cursor, Word::ZERO, 1);
        let head = circuit.effect(Op::Recall(start), Range::ANY, HEAD);
        let [first, second] = [0, 1].map(|lane| circuit.view(head, View::run(lane, 1, 1)));
        let expected = circuit.linear(tag.into(), &[(1, first)], None);
        let matches = circuit.equal(expected, second);
        // The verdict is opened here, so that nothing is read past the end of a shorter file.
        let (differs, error) = (circuit.not(matches), *self.error(StoredLayout::MISMATCH));
        let differs = self.circuit.reveal(differs);
        self.circuit.statement(Op::Stop(differs, Rc::new(Reason { error, is_fence: true })));
        let [body, end] =
            [HEAD, HEAD + count].map(|it| self.circuit.linear(it.into(), &[(1, start)], None));
        self.circuit.store(cursor, Word::ZERO, end, 1);
        let Some(rows) = rows else { return Ok(()) };
        let column = self.circuit.effect(Op::Recall(body), range, count);
        self.write_rows(&rows, &[column])
    }

    /// The array, its tag, and the range of its elements.
    fn stored_rows(&mut self, arguments: &[Val]) -> Flow<(Option<Rows>, i64, Range)> {
        let unfit = |this: &Self| this.unsupported("storing or loading an array of this type");
        let [name, base, count, Val::Known(kind)] = arguments else { return Err(unfit(self)) };
        let (name, kind) = (self.text(name)?, kind.to_i64().unwrap_or(0));
        let layout = StoredLayout { name: &name, count: self.length(count)?, kind };
        let width = layout.width().ok_or_else(|| unfit(self))?;
        let rows = self.whole_array(base, count, &self.size_value(kind.unsigned_abs()))?;
        let rows = rows.map(|it| Rows { fields: vec![(0, it.size)], ..it });
        Ok((rows, layout.tag(), Range::of_type(width, kind < 0)))
    }
}
