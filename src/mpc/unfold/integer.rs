//! C's integer operations, on words that have no width.

use super::value::Val;
use super::{Flow, Stop, Unfolder, Vals};
use crate::arith::{Format, Function, Operation, Target};
use crate::ir::eval::{self, Fault};
use crate::ir::{
    BinaryOp, CastOp, Condition, Flags, FloatKind, FloatOp, Graph, Int, Intrinsic, MatchTable,
    Node, Op, Words,
};
use crate::mpc::circuit::{Circuit, Logic, Range, Word};

/// An operation on scalar integers or pointers of `width` bits.
pub(super) struct IntegerOp {
    kind: Kind,
    width: u32,
    flags: Flags,
}

enum Kind {
    Binary(BinaryOp),
    Compare(Condition),
    Resize { to: u32, signed: bool },
}

impl IntegerOp {
    pub(super) fn of(graph: &Graph, node: Node) -> Option<IntegerOp> {
        let types = graph.types();
        let bits = |value| {
            Some(graph.ty(value))
                .filter(|&ty| types.lanes(ty).0.is_none())
                .and_then(|ty| types.bits(ty))
        };
        let kind = match *graph.op(node)? {
            Op::Binary(op) => Kind::Binary(op),
            Op::Compare(condition) => Kind::Compare(condition),
            Op::Cast(op, _) => {
                use CastOp::*;
                let keeps_bits = matches!(
                    op,
                    Trunc | ZExt | SExt | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast
                );
                Kind::Resize {
                    to: bits(graph.output(node, 0)).filter(|_| keeps_bits)? as u32,
                    signed: op == SExt,
                }
            }
            _ => return None,
        };
        Some(IntegerOp {
            kind,
            width: bits(graph.input(node, 0))? as u32,
            flags: graph.flags(node),
        })
    }
}

impl Unfolder<'_> {
    pub(super) fn integer(&mut self, op: &IntegerOp, operands: &[Val]) -> Flow<Val> {
        let (a, b) = (&operands[0], &operands[operands.len() - 1]);
        match op.kind {
            Kind::Binary(binary) => self.binary(binary, op.flags, op.width, a, b),
            Kind::Compare(condition) => self.compare(condition, op.width, a, b),
            Kind::Resize { to, signed } => self.resize(a, op.width, to, signed),
        }
    }

    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        flags: Flags,
        width: u32,
        a: &Val,
        b: &Val,
    ) -> Flow<Val> {
        match (a, b) {
            (Val::Known(a), Val::Known(b)) => match eval::binary(op, Flags::empty(), a, b) {
                Ok(result) => Ok(Val::Known(result)),
                Err(Fault::Poison) => Ok(Val::Undef),
                Err(fault) => Err(self.trap(fault.to_string())),
            },
            _ if !self.is_number(a) || !self.is_number(b) => {
                self.pointer_arithmetic(op, width, a, b)
            }
            _ if width > 64 => Err(self.too_wide()),
            _ => {
                let word = self.secret_binary(op, flags, width, a, b)?;
                Ok(self.of_word(word, width))
            }
        }
    }

    fn secret_binary(
        &mut self,
        op: BinaryOp,
        flags: Flags,
        width: u32,
        a: &Val,
        b: &Val,
    ) -> Flow<Word> {
        let (x, y) = (self.word(a)?, self.word(b)?);
        // A public word may become an address even in an arm that is not taken, so its range must
        // hold whatever happens. Wrapping it costs nothing.
        let is_public = self.circuit[x].public && self.circuit[y].public;
        let promise = self.promise(flags, width, [x, y]).filter(|_| !is_public);
        Ok(match op {
            BinaryOp::Add => self.circuit.linear(0, &[(1, x), (1, y)], promise),
            BinaryOp::Sub => {
                let promise = self.guarded_difference(x, y, promise).filter(|_| !is_public);
                self.circuit.linear(0, &[(1, x), (-1, y)], promise)
            }
            BinaryOp::Mul => self.circuit.mul(x, y, promise),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                let [x, y] = self.words(a, b)?;
                let logic = match op {
                    BinaryOp::And => Logic::And,
                    BinaryOp::Or => Logic::Or,
                    _ => Logic::Xor,
                };
                self.circuit.logic(logic, x, y)
            }
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => {
                let amount = self.circuit.wrap(y, width, false);
                self.shift(op, width, x, amount, promise)
            }
            BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem => {
                let [x, y] = [x, y].map(|word| self.circuit.wrap(word, width, op.is_signed()));
                if y == Word::ZERO {
                    return Err(self.trap(Fault::DivisionByZero.to_string()));
                }
                self.check_division(x, y, Range::of_type(width, op.is_signed()))?;
                let (quotient, remainder) = self.circuit.divide(x, y);
                if matches!(op, BinaryOp::UDiv | BinaryOp::SDiv) { quotient } else { remainder }
            }
        })
    }

    /// The range that a flag promises. It speaks of the operands' values, so it holds of the words
    /// only if they need no wrapping.
    fn promise(&self, flags: Flags, width: u32, operands: [Word; 2]) -> Option<Range> {
        let ranges = [(Flags::NSW, true), (Flags::NUW, false)]
            .into_iter()
            .filter(|&(flag, _)| flags.contains(flag));
        let ranges = ranges.map(|(_, signed)| Range::of_type(width, signed));
        ranges
            .filter(|&range| operands.iter().all(|&word| self.circuit[word].range.is_within(range)))
            .reduce(|a, b| a.intersect(b).unwrap_or(a))
    }

    /// `a - b` is not negative in an arm that has compared the two.
    fn guarded_difference(&mut self, a: Word, b: Word, promise: Option<Range>) -> Option<Range> {
        if self.facts.len() == 0 {
            return promise;
        }
        let (below, above) = (self.circuit.less(a, b), self.circuit.less(b, a));
        if self.decide(below) != Word::ZERO && self.decide(above) != Word::ONE {
            return promise;
        }
        Some(Range {
            lo: 0,
            hi: promise
                .map_or(self.circuit[a].range.hi - self.circuit[b].range.lo, |promise| promise.hi),
        })
        .filter(|range| range.hi >= 0 && range.fits(64, false))
    }

    fn shift(
        &mut self,
        op: BinaryOp,
        width: u32,
        word: Word,
        amount: Word,
        promise: Option<Range>,
    ) -> Word {
        let circuit = &mut self.circuit;
        let mut word =
            if op == BinaryOp::Shl { word } else { circuit.wrap(word, width, op.is_signed()) };
        let by = |circuit: &mut Circuit, word: Word, by: u32, promise: Option<Range>| match op {
            BinaryOp::Shl => circuit.linear(0, &[(1 << by, word)], promise),
            _ => circuit.slice(word, by, width, op.is_signed()),
        };
        if let Some(amount) = circuit.value(amount) {
            return by(circuit, word, amount.min(i128::from(width) - 1) as u32, promise);
        }
        // An amount of the width or more gives poison, so its upper bits do not matter.
        for place in 0..width.next_power_of_two().ilog2() {
            let (bit, shifted) =
                (circuit.slice(amount, place, 1, false), by(circuit, word, 1 << place, None));
            word = circuit.select(bit, shifted, word);
        }
        word
    }

    pub(super) fn compare(
        &mut self,
        condition: Condition,
        width: u32,
        a: &Val,
        b: &Val,
    ) -> Flow<Val> {
        if let (Val::Known(a), Val::Known(b)) = (a, b) {
            self.note_public_test();
            return Ok(Val::Known(
                (eval::compare(condition, Flags::empty(), a, b) == Ok(true)).into(),
            ));
        }
        if !self.is_number(a) || !self.is_number(b) {
            return self.compare_pointers(condition, a, b);
        }
        let signed = match condition {
            // Equality holds in either reading, so take the one that needs no wrapping.
            Condition::Eq | Condition::Ne => {
                self.words(a, b)?.iter().any(|&word| self.circuit[word].range.is_signed())
            }
            _ => condition.is_signed(),
        };
        let (a, b) = (self.exact(a, width, signed)?, self.exact(b, width, signed)?);
        Ok(self.compare_words(condition, a, b))
    }

    pub(super) fn compare_words(&mut self, condition: Condition, a: Word, b: Word) -> Val {
        use Condition::*;
        if self.circuit[a].public && self.circuit[b].public {
            self.note_public_test();
        }
        let bit = match condition {
            Eq | Ne => self.circuit.equal(a, b),
            Ult | Slt | Uge | Sge => self.circuit.less(a, b),
            Ugt | Sgt | Ule | Sle => self.circuit.less(b, a),
        };
        let bit = if matches!(condition, Ne | Uge | Sge | Ule | Sle) {
            self.circuit.not(bit)
        } else {
            bit
        };
        self.of_word(self.decide(bit), 1)
    }

    pub(super) fn resize(&mut self, value: &Val, from: u32, to: u32, signed: bool) -> Flow<Val> {
        let word = match value {
            _ if from == to => return Ok(value.clone()),
            Val::Known(int) => return Ok(Val::Known(int.resize(to, signed))),
            Val::Undef if to < from => return Ok(Val::Undef),
            _ if to > 64 => return Err(self.too_wide()),
            _ if to > from => self.exact(value, from, signed)?,
            _ => match self.word(value)? {
                word if self.circuit[word].range.width() <= to => word,
                word => self.circuit.low_bits(word, to),
            },
        };
        Ok(self.of_word(word, to))
    }

    pub(super) fn match_key(&mut self, table: &MatchTable, key: &Val) -> Flow<Val> {
        let width = self.graph.types().bits(table.ty).unwrap_or(32) as u32;
        let arm = |arm: u32| Val::Known(Int::new(width, arm.into()));
        if let Val::Known(key) = key {
            self.note_public_test();
            return Ok(arm(table.arm(key)));
        }
        table.cases.iter().rev().try_fold(arm(table.default), |others, (case, index)| {
            let matches =
                self.compare(Condition::Eq, case.width(), key, &Val::Known(case.clone()))?;
            let matches = self.condition(&matches)?;
            self.choose(matches, &arm(*index), &others, Some(width))
        })
    }

    pub(super) fn intrinsic(
        &mut self,
        function: Intrinsic,
        width: u32,
        operands: &[Val],
    ) -> Flow<Vals> {
        let operands: Vec<_> = operands.iter().map(|value| (value.clone(), width)).collect();
        let outputs = self.expand(|words| function.expand(words, width, &operands))?;
        Ok(outputs.into_iter().map(|output| output.0).collect())
    }
}

impl<'a> Unfolder<'a> {
    /// Runs a definition that is written for any kind of words.
    pub(super) fn expand<T>(
        &mut self,
        definition: impl FnOnce(&mut Expansion<'_, 'a>) -> T,
    ) -> Flow<T> {
        let mut expansion = Expansion { unfolder: self, stop: None, opens_from: u32::MAX };
        let result = definition(&mut expansion);
        expansion.stop.map_or(Ok(result), Err)
    }
}

/// An integer and its width.
pub(super) type Typed = (Val, u32);

/// Keeps the first reason to stop.
pub(super) struct Expansion<'u, 'a> {
    unfolder: &'u mut Unfolder<'a>,
    stop: Option<Stop>,
    /// The first of the choices that a comparison does not wait for.
    opens_from: u32,
}

impl Expansion<'_, '_> {
    /// From now on, compares with both sides of a new choice, and chooses between the answers.
    pub(super) fn compare_early(&mut self) {
        self.opens_from = self.unfolder.choices.len() as u32;
    }

    fn on_both_sides(
        &mut self,
        (value, width): &Typed,
        mut map: impl FnMut(&mut Self, &Typed) -> Typed,
    ) -> Option<Typed> {
        if !matches!(*value, Val::Choice(index) if index >= self.opens_from) {
            return None;
        }
        let choice = self.unfolder.choice(value)?;
        let [yes, no] = [choice.yes, choice.no].map(|side| map(self, &(side, *width)));
        Some(self.select(&(Val::Word(choice.condition), 1), &yes, &no))
    }

    fn keep(&mut self, outcome: Flow<Val>, width: u32) -> Typed {
        let value = outcome.unwrap_or_else(|stop| {
            self.stop.get_or_insert(stop);
            Val::Undef
        });
        (value, width)
    }
}

impl Words for Expansion<'_, '_> {
    type Word = Typed;

    fn constant(&mut self, value: Int) -> Self::Word {
        (Val::Known(value.clone()), value.width())
    }

    fn binary(&mut self, op: BinaryOp, a: &Self::Word, b: &Self::Word) -> Self::Word {
        let outcome = self.unfolder.binary(op, Flags::empty(), a.1, &a.0, &b.0);
        self.keep(outcome, a.1)
    }

    fn compare(&mut self, condition: Condition, a: &Self::Word, b: &Self::Word) -> Self::Word {
        let early = self.on_both_sides(a, |this, a| this.compare(condition, a, b));
        if let Some(bit) =
            early.or_else(|| self.on_both_sides(b, |this, b| this.compare(condition, a, b)))
        {
            return bit;
        }
        let outcome = self.unfolder.compare(condition, a.1, &a.0, &b.0);
        self.keep(outcome, 1)
    }

    fn select(&mut self, condition: &Self::Word, yes: &Self::Word, no: &Self::Word) -> Self::Word {
        let condition = self.unfolder.condition(&condition.0);
        let outcome = condition
            .and_then(|condition| self.unfolder.choose(condition, &yes.0, &no.0, Some(yes.1)));
        self.keep(outcome, yes.1)
    }

    fn resize(&mut self, a: &Self::Word, width: u32, signed: bool) -> Self::Word {
        if let Some(resized) = self.on_both_sides(a, |this, a| this.resize(a, width, signed)) {
            return resized;
        }
        let outcome = self.unfolder.resize(&a.0, a.1, width, signed);
        self.keep(outcome, width)
    }

    fn float(&mut self, op: FloatOp, kind: FloatKind, a: &Typed, b: &Typed) -> Typed {
        let format = Format::new(kind, Flags::empty()).expect("a plan has no wider floats");
        let outcome = self
            .unfolder
            .real(Operation { function: Function::Basic(op), format }, &[a.0.clone(), b.0.clone()]);
        self.keep(outcome, a.1)
    }
}

impl Target for Expansion<'_, '_> {}
