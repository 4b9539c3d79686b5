//! Straight-line integer code, which is made once and runs on any kind of words.

use std::cell::RefCell;
use std::sync::Arc;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;
use smallvec::{SmallVec, smallvec};

use crate::ir::BinaryOp::{self, AShr, Add, And, LShr, Mul, Or, Shl, Sub, UDiv, URem, Xor};
use crate::ir::eval::Known;
use crate::ir::{Condition, Int, Words};

/// A word, and its width.
pub(crate) type Operand<'w, W> = (&'w <W as Words>::Word, u32);

/// Words that a formula runs on. A target overrides the steps that it has a better way to do.
pub(crate) trait Target: Words {
    /// The bits of `high` above those of `low`.
    fn join(&mut self, high: Operand<Self>, low: Operand<Self>) -> Self::Word {
        let width = high.1 + low.1;
        let (upper, lower) = (self.resize(high.0, width, false), self.resize(low.0, width, false));
        let by = self.constant(Int::new(width, low.1.into()));
        let upper = self.binary(Shl, &upper, &by);
        self.binary(Add, &upper, &lower)
    }

    /// The one of `rows` at `index`. Each value of the index has a row.
    fn table(&mut self, (index, bits): Operand<Self>, rows: &[Int]) -> Self::Word {
        let mut level: Vec<_> = rows.iter().map(|row| self.constant(row.clone())).collect();
        for place in 0..bits {
            let bit = field(self, (index, bits), place, 1);
            level = level.chunks(2).map(|pair| self.select(&bit, &pair[1], &pair[0])).collect();
        }
        level.remove(0)
    }

    /// The unsigned quotient, which fits in so many `bits`, with the remainder above it.
    fn divide(&mut self, dividend: Operand<Self>, divisor: Operand<Self>, bits: u32) -> Self::Word {
        long_division(self, dividend, divisor, bits)
    }

    /// A signed word of 64 bits over 2^`by`, rounded up or down. The result fits in `bits`.
    fn rescale(&mut self, word: &Self::Word, by: u32, _bits: u32) -> Self::Word {
        let by = self.constant(Int::new(64, by.into()));
        self.binary(AShr, word, &by)
    }
}

/// `count` bits of a word, from `start` up.
fn field<T: Words + ?Sized>(words: &mut T, of: Operand<T>, start: u32, count: u32) -> T::Word {
    let by = words.constant(Int::new(of.1, start.into()));
    let shifted = words.binary(LShr, of.0, &by);
    words.resize(&shifted, count, false)
}

/// [`Target::divide`], a bit at a time.
pub(crate) fn long_division<T: Target + ?Sized>(
    words: &mut T,
    dividend: Operand<T>,
    (divisor, width): Operand<T>,
    bits: u32,
) -> T::Word {
    let mut rest = match dividend.1 > bits {
        true => field(words, dividend, bits, width),
        false => words.constant(Int::new(width, 0)),
    };
    let (divisor, mut shorts) = (words.resize(divisor, width + 2, false), None);
    for (done, place) in (0..).zip((0..bits).rev()) {
        let next = field(words, dividend, place, 1);
        let trial = words.join((&rest, width), (&next, 1));
        let wide = words.resize(&trial, width + 2, false);
        let difference = words.binary(Sub, &wide, &divisor);
        let is_short = field(words, (&difference, width + 2), width + 1, 1);
        let [kept, reduced] = [trial, difference].map(|it| words.resize(&it, width, false));
        rest = words.select(&is_short, &kept, &reduced);
        shorts =
            Some(shorts.map_or(is_short.clone(), |it| words.join((&it, done), (&is_short, 1))));
    }
    let ones = words.constant(Int::new(bits, -1));
    let quotient = words.binary(Xor, &shorts.expect("a quotient has a bit"), &ones);
    words.join((&rest, width), (&quotient, bits))
}

impl Target for Known {
    fn table(&mut self, (index, _): (&Int, u32), rows: &[Int]) -> Int {
        rows[index.to_u64().expect("a table is short") as usize].clone()
    }

    fn divide(&mut self, dividend: (&Int, u32), divisor: (&Int, u32), bits: u32) -> Int {
        if divisor.0.is_zero() {
            return long_division(self, dividend, divisor, bits);
        }
        let [a, b] = [dividend.0, divisor.0].map(|it| it.resize(dividend.1.max(divisor.1), false));
        let quotient = self.binary(UDiv, &a, &b).resize(bits, false);
        let rest = self.binary(URem, &a, &b).resize(divisor.1, false);
        self.join((&rest, divisor.1), (&quotient, bits))
    }
}

/// The number of a step.
pub(super) type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Step {
    Input(usize),
    Const(Int),
    Binary(BinaryOp, Id, Id),
    Compare(Condition, Id, Id),
    Select(Id, Id, Id),
    Resize(Id, bool),
    Join(Id, Id),
    Table(Id, Arc<[Int]>),
    Divide(Id, Id),
    Rescale { of: Id, by: u32, bits: u32 },
}

impl Step {
    fn operands(&self) -> SmallVec<[Id; 3]> {
        match *self {
            Step::Input(_) | Step::Const(_) => smallvec![],
            Step::Resize(a, _) | Step::Table(a, _) | Step::Rescale { of: a, .. } => smallvec![a],
            Step::Binary(_, a, b) | Step::Compare(_, a, b) => smallvec![a, b],
            Step::Join(a, b) | Step::Divide(a, b) => smallvec![a, b],
            Step::Select(test, yes, no) => smallvec![test, yes, no],
        }
    }

    /// Its result, which has `width` bits.
    fn on<'w, T: Target<Word: 'w>>(
        &self,
        words: &mut T,
        width: u32,
        of: impl Fn(Id) -> Operand<'w, T>,
    ) -> T::Word {
        match *self {
            Step::Input(_) => unreachable!("each input is given a word"),
            Step::Const(ref value) => words.constant(value.clone()),
            Step::Binary(op, a, b) => words.binary(op, of(a).0, of(b).0),
            Step::Compare(condition, a, b) => words.compare(condition, of(a).0, of(b).0),
            Step::Select(test, yes, no) => words.select(of(test).0, of(yes).0, of(no).0),
            Step::Resize(a, signed) => words.resize(of(a).0, width, signed),
            Step::Join(high, low) => words.join(of(high), of(low)),
            Step::Table(index, ref rows) => words.table(of(index), rows),
            Step::Divide(a, b) => words.divide(of(a), of(b), width - of(b).1),
            Step::Rescale { of: a, by, bits } => words.rescale(of(a).0, by, bits),
        }
    }
}

/// A function from words to words.
#[derive(Debug)]
pub(crate) struct Formula {
    inputs: Vec<u32>,
    /// The steps that the outputs need, each with its width.
    steps: Vec<Option<(Step, u32)>>,
    outputs: Vec<Id>,
}

impl Formula {
    /// What `define` makes of inputs with these widths.
    pub(super) fn new(inputs: &[u32], define: impl FnOnce(&Draft, Vec<Id>) -> Vec<Id>) -> Formula {
        let draft = Draft::default();
        let given = inputs.iter().enumerate().map(|(at, &width)| draft.add(Step::Input(at), width));
        let outputs = define(&draft, given.collect());
        Formula::of_draft(draft, inputs, outputs)
    }

    /// Keeps the steps that `outputs` need.
    fn of_draft(draft: Draft, inputs: &[u32], outputs: Vec<Id>) -> Formula {
        let mut all = draft.steps.into_inner();
        let (mut steps, mut is_needed) = (vec![None; all.len()], vec![false; all.len()]);
        outputs.iter().for_each(|&output| is_needed[output] = true);
        while let Some(step) = all.pop() {
            if is_needed[all.len()] {
                step.0.operands().into_iter().for_each(|operand| is_needed[operand] = true);
                steps[all.len()] = Some(step);
            }
        }
        Formula { inputs: inputs.to_vec(), steps, outputs }
    }

    /// The width of each input.
    pub(crate) fn inputs(&self) -> &[u32] {
        &self.inputs
    }

    pub(crate) fn apply<T: Target>(&self, words: &mut T, inputs: &[T::Word]) -> Vec<T::Word> {
        let mut known: Vec<Option<(T::Word, u32)>> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let of = |id: Id| known[id].as_ref().map(|it| (&it.0, it.1)).expect("it is needed");
            let word = step.as_ref().map(|(step, width)| match *step {
                Step::Input(at) => (inputs[at].clone(), *width),
                _ => (step.on(words, *width, of), *width),
            });
            known.push(word);
        }
        self.outputs.iter().filter_map(|&id| Some(known[id].as_ref()?.0.clone())).collect()
    }
}

/// A formula while it is made. It shares equal steps, and leaves out those that constants decide.
#[derive(Default)]
pub(super) struct Draft {
    steps: RefCell<IndexSet<(Step, u32), DefaultHashBuilder>>,
}

impl Draft {
    pub(super) fn width(&self, id: Id) -> u32 {
        self.steps.borrow()[id].1
    }

    pub(super) fn value(&self, id: Id) -> Option<Int> {
        if let Step::Const(value) = &self.steps.borrow()[id].0 { Some(value.clone()) } else { None }
    }

    fn is(&self, id: Id, number: i128) -> bool {
        self.value(id).is_some_and(|value| value == Int::new(value.width(), number))
    }

    fn add(&self, step: Step, width: u32) -> Id {
        let operands = step.operands();
        let values: Option<Vec<Int>> = operands.iter().map(|&id| self.value(id)).collect();
        let step = match values.filter(|values| !values.is_empty()) {
            Some(values) => Step::Const(step.on(&mut Known, width, |id| {
                let value = &values[operands.iter().position(|&it| it == id).unwrap_or(0)];
                (value, value.width())
            })),
            None => step,
        };
        self.steps.borrow_mut().insert_full((step, width)).0
    }

    /// The width of both.
    #[track_caller]
    fn common_width(&self, a: Id, b: Id) -> u32 {
        assert_eq!(self.width(a), self.width(b), "operands are equally wide");
        self.width(a)
    }
}

impl Words for &Draft {
    type Word = Id;

    fn constant(&mut self, value: Int) -> Id {
        let width = value.width();
        self.add(Step::Const(value), width)
    }

    #[track_caller]
    fn binary(&mut self, op: BinaryOp, &a: &Id, &b: &Id) -> Id {
        let (a, b) = if op.is_commutative() && self.value(a).is_some() { (b, a) } else { (a, b) };
        let width = self.common_width(a, b);
        match op {
            Mul | And if self.is(b, 0) => b,
            Or if self.is(b, -1) => b,
            Mul if self.is(b, 1) => a,
            And if self.is(b, -1) => a,
            _ if self.is(b, 0) && !op.is_division() => a,
            _ => self.add(Step::Binary(op, a, b), width),
        }
    }

    #[track_caller]
    fn compare(&mut self, condition: Condition, &a: &Id, &b: &Id) -> Id {
        self.common_width(a, b);
        self.add(Step::Compare(condition, a, b), 1)
    }

    #[track_caller]
    fn select(&mut self, &test: &Id, &yes: &Id, &no: &Id) -> Id {
        let width = self.common_width(yes, no);
        assert_eq!(self.width(test), 1, "a test is a bit");
        match self.value(test) {
            Some(known) => [yes, no][usize::from(known.is_zero())],
            None if yes == no => yes,
            None => self.add(Step::Select(test, yes, no), width),
        }
    }

    fn resize(&mut self, &a: &Id, width: u32, signed: bool) -> Id {
        let own = self.width(a);
        if own == width { a } else { self.add(Step::Resize(a, signed && own < width), width) }
    }
}

impl Target for &Draft {
    fn join(&mut self, (&high, upper): (&Id, u32), (&low, lower): (&Id, u32)) -> Id {
        match self.is(high, 0) {
            true => self.resize(&low, upper + lower, false),
            false => self.add(Step::Join(high, low), upper + lower),
        }
    }

    fn table(&mut self, (&index, _): (&Id, u32), rows: &[Int]) -> Id {
        self.add(Step::Table(index, rows.into()), rows[0].width())
    }

    fn divide(&mut self, dividend: (&Id, u32), divisor: (&Id, u32), bits: u32) -> Id {
        self.add(Step::Divide(*dividend.0, *divisor.0), divisor.1 + bits)
    }

    fn rescale(&mut self, &of: &Id, by: u32, bits: u32) -> Id {
        self.add(Step::Rescale { of, by, bits }, 64)
    }
}
