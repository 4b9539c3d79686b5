//! Parses the instructions that are neither phis, terminators nor calls.

use super::attributes::NoteList;
use super::cfg::{Action, Instruction, Operands};
use super::constant::Term;
use super::function::Parser;
use super::opcodes::{CALLS, MEMORY, UNMODELLED, listed_op};
use super::{Purpose, capped_alignment};
use crate::ir::{Access, CastOp, Constant, Int, Op, Ordering, Type, TypeKind};
use crate::llvm::lex::{Result, Span, Token, invalid, unmodelled};
use crate::llvm::notes;

impl Parser<'_, '_> {
    /// An instruction up to its attachments, and whether it has a result.
    pub fn instruction(&mut self) -> Result<(Instruction, bool)> {
        let (span, word) = (self.reader.at.span(), self.reader.at.text);
        if CALLS.contains(&word) || word == "invoke" && self.reader.purpose == Purpose::Execute {
            return self.call();
        }
        if UNMODELLED.contains(&word) {
            return unmodelled(span, format_args!("`{word}`"));
        }
        self.reader.at.take(Token::Word, "an instruction")?;
        if MEMORY.contains(&word) {
            let mut list = NoteList::default();
            let (op, operands) = self.memory(word, &mut list)?;
            let mut instruction = Instruction::new(Action::Op(op), &operands);
            instruction.notes = list.intern(&mut self.reader.graph);
            return Ok((instruction, !matches!(word, "store" | "fence")));
        }
        let flags = self.reader.flags();
        let (action, operands) = self.pure(word, span)?;
        if let Action::Op(op) = &action {
            self.reader.note_flags(op, flags);
        }
        Ok((Instruction { flags, ..Instruction::new(action, &operands) }, true))
    }

    fn pure(&mut self, word: &str, span: Span) -> Result<(Action, Operands)> {
        let (op, operands) = if let Ok(op) = word.parse() {
            (Op::Binary(op), self.pair()?)
        } else if let Ok(cast) = word.parse() {
            let (from, value) = self.typed_operand()?;
            self.reader.at.expect("to")?;
            let to = self.reader.data_type()?;
            let is_copy = cast == CastOp::BitCast && from == to;
            let action = if is_copy { Action::Copy } else { Action::Op(Op::Cast(cast, to)) };
            return Ok((action, [value][..].into()));
        } else if let Ok(op) = word.parse() {
            (Op::Float(op), self.pair()?)
        } else if let Some((op, count)) = listed_op(word) {
            (op, self.list(count)?)
        } else {
            match word {
                "icmp" => (Op::Compare(self.reader.at.parsed("a condition")?), self.pair()?),
                "fcmp" => (Op::FloatCompare(self.reader.at.parsed("a condition")?), self.pair()?),
                "getelementptr" => self.address(&span)?,
                "extractvalue" => self.part(1, Op::Extract)?,
                "insertvalue" => self.part(2, Op::Insert)?,
                "shufflevector" => self.shuffle()?,
                _ => return invalid(span, format_args!("`{word}` is not an instruction")),
            }
        };
        Ok((Action::Op(op), operands))
    }

    /// `type a, b`.
    fn pair(&mut self) -> Result<Operands> {
        let (ty, a) = self.typed_operand()?;
        self.reader.at.expect(",")?;
        Ok([a, self.operand(ty)?][..].into())
    }

    /// `type a, type b, ...`.
    fn list(&mut self, count: usize) -> Result<Operands> {
        let mut operands = Operands::new();
        for index in 0..count {
            if index > 0 {
                self.reader.at.expect(",")?;
            }
            operands.push(self.typed_operand()?.1);
        }
        Ok(operands)
    }

    fn address(&mut self, span: &Span) -> Result<(Op, Operands)> {
        let ty = self.reader.data_type()?;
        self.reader.at.expect(",")?;
        let mut operands = self.list(1)?;
        while self.reader.at.eat_item_comma() {
            operands.push(self.typed_operand()?.1);
        }
        let indices = operands[1..].iter().map(|&index| self.function.term(index));
        self.reader.check_indices(ty, indices, span)?;
        Ok((Op::Gep(ty), operands))
    }

    fn part(&mut self, count: usize, op: fn(Box<[u32]>) -> Op) -> Result<(Op, Operands)> {
        let operands = self.list(count)?;
        self.reader.at.expect(",")?;
        let mut path = Vec::new();
        while path.is_empty() || self.reader.at.eat_item_comma() {
            path.push(self.reader.at.parsed("an index")?);
        }
        Ok((op(path.into()), operands))
    }

    fn shuffle(&mut self) -> Result<(Op, Operands)> {
        let (ty, a) = self.typed_operand()?;
        self.reader.at.expect(",")?;
        let b = self.typed_operand()?.1;
        self.reader.at.expect(",")?;
        let (span, mask) = (self.reader.at.span(), self.reader.typed_constant(0)?);
        let types = self.reader.graph.types_mut();
        let (Some(data), (Some(count), Type::I32), (Some(_), lane)) =
            (mask.as_data(), types.lanes(mask.ty), types.lanes(ty))
        else {
            return invalid(span, "a shuffle takes two vectors and a constant vector of i32");
        };
        let pick = |index: u32| {
            Some(data.element(types, mask.ty, index.into())?.as_bits()?.to_u64()? as u32)
        };
        let picks = (0..count).map(pick).collect();
        Ok((Op::Shuffle(types.intern(TypeKind::Vector(count, lane)), picks), [a, b][..].into()))
    }

    fn memory(&mut self, word: &str, list: &mut NoteList) -> Result<(Op, Operands)> {
        let at = &mut self.reader.at;
        let (is_atomic, weak, volatile) = (at.eat("atomic"), at.eat("weak"), at.eat("volatile"));
        let mut access = Access { align: 0, volatile, atomic: None };
        Ok(match word {
            "alloca" => self.alloca(list)?,
            "fence" => (Op::Fence(self.ordering(list)?), Operands::new()),
            "va_arg" => {
                let operands = self.list(1)?;
                self.reader.at.expect(",")?;
                (Op::VaArg(self.reader.data_type()?), operands)
            }
            "load" => {
                let ty = self.reader.data_type()?;
                self.reader.at.expect(",")?;
                let operands = self.list(1)?;
                access.atomic = is_atomic.then(|| self.ordering(list)).transpose()?;
                access.align = self.access_alignment(ty)?;
                (Op::Load(ty, access), operands)
            }
            "store" => {
                let (ty, value) = self.typed_operand()?;
                self.reader.at.expect(",")?;
                let address = self.typed_operand()?.1;
                access.atomic = is_atomic.then(|| self.ordering(list)).transpose()?;
                access.align = self.access_alignment(ty)?;
                (Op::Store(access), [address, value][..].into())
            }
            _ => self.update(word == "cmpxchg", weak, access, list)?,
        })
    }

    /// An `atomicrmw` or a `cmpxchg`.
    fn update(
        &mut self,
        compares: bool,
        weak: bool,
        mut access: Access,
        list: &mut NoteList,
    ) -> Result<(Op, Operands)> {
        let at = &mut self.reader.at;
        let op = if compares { None } else { at.eat_parsed() };
        if !compares && op.is_none() {
            return unmodelled(
                at.span(),
                format_args!("`atomicrmw {}`", at.take(Token::Word, "an operation")?),
            );
        }
        let mut operands = self.list(1 + usize::from(compares))?;
        self.reader.at.expect(",")?;
        let (ty, value) = self.typed_operand()?;
        operands.push(value);
        access.atomic = Some(self.ordering(list)?);
        let failure = if compares { self.ordering(list)? } else { Ordering::Monotonic };
        access.align = self.access_alignment(ty)?;
        let exchange = Op::CompareExchange { access, failure, weak };
        Ok((op.map_or(exchange, |op| Op::AtomicRmw(op, access)), operands))
    }

    fn ordering(&mut self, list: &mut NoteList) -> Result<Ordering> {
        if self.reader.at.text == "syncscope" {
            list.add(notes::SCOPE, self.reader.attribute()?.into_owned());
        }
        self.reader.at.parsed("an ordering")
    }

    fn access_alignment(&mut self, ty: Type) -> Result<u32> {
        if !self.reader.at.eat_item_comma() {
            return Ok(capped_alignment(self.reader.graph.types().align(ty)));
        }
        self.reader.at.expect("align")?;
        self.reader.alignment()
    }

    fn alloca(&mut self, list: &mut NoteList) -> Result<(Op, Operands)> {
        let reader = &mut *self.reader;
        if matches!(reader.at.text, "inalloca" | "swifterror") {
            return unmodelled(reader.at.span(), format_args!("`{}`", reader.at.text));
        }
        let (start, spelled) = (reader.at.start(), reader.types.parse(&mut reader.at)?);
        let mut ty =
            reader.types.lower_data(reader.graph.types_mut(), spelled, &reader.at.since(start))?;
        list.add(notes::TYPE, reader.spelling(spelled).unwrap_or_default());
        let (mut align, mut count) = (capped_alignment(reader.graph.types().align(ty)), None);
        while self.reader.at.eat_item_comma() {
            if self.reader.at.eat("align") {
                align = self.reader.alignment()?;
            } else if self.reader.at.text == "addrspace" {
                return unmodelled(self.reader.at.span(), "a stack in another address space");
            } else {
                count = Some(self.typed_operand()?.1);
            }
        }
        // Outside the entry block, each execution gives fresh memory.
        let fixed = count.map_or(Some(1), |count| self.function.data(count)?.as_bits()?.to_u64());
        match fixed.filter(|_| self.block == 0) {
            Some(1) => count = None,
            Some(length) => {
                (ty, count) =
                    (self.reader.graph.types_mut().intern(TypeKind::Array(length, ty)), None)
            }
            None => {
                let one = Term::data(Type::I32, Constant::Bits(Int::new(32, 1)));
                count = count.or_else(|| Some(self.function.constant(one)));
            }
        }
        Ok((Op::Alloca { ty, align }, count.into_iter().collect()))
    }
}
