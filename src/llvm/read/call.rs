//! Parses calls. Those of some intrinsics become operations, or nothing.

use super::attributes::{Attributes, NoteList};
use super::cfg::{Action, Instruction, Operand, Operands};
use super::constant::Form;
use super::function::Parser;
use crate::ir::{Flags, Intrinsic, Library, Op, Traits, Type, TypeKind};
use crate::llvm::lex::{Result, Token, unmodelled};
use crate::llvm::notes;
use crate::llvm::types::{Shape, Ty};

/// Intrinsics that only give hints, and would be wrong once code has moved.
const DROPPED: [&str; 2] = ["@llvm.dbg.", "@llvm.experimental.noalias.scope.decl"];

enum Callee {
    Address(Operand),
    Assembly(String),
}

#[derive(Default)]
struct Arguments<'a> {
    operands: Operands,
    types: Vec<Ty>,
    attributes: Vec<Attributes<'a>>,
}

impl<'a> Parser<'_, 'a> {
    /// A call up to its attachments, and whether it has a result.
    pub fn call(&mut self) -> Result<(Instruction, bool)> {
        let (span, mut list) = (self.reader.at.span(), NoteList::default());
        match self.reader.at.text {
            "musttail" => return unmodelled(span, "`musttail`"),
            "call" | "invoke" => {}
            _ => list.add(notes::TAIL, self.reader.at.advance()),
        }
        if !self.reader.at.eat("invoke") {
            self.reader.at.expect("call")?;
        }
        let flags = self.reader.flags();
        let mut attributes = self.reader.attributes()?;
        let space = attributes.extract_if(.., |it| it.starts_with("addrspace(")).next();
        let space =
            space.and_then(|it| it["addrspace(".len()..].trim_end_matches(')').parse().ok());
        let written = self.reader.types.parse(&mut self.reader.at)?;
        let name = self.reader.at.text;
        if DROPPED.iter().any(|prefix| name.starts_with(prefix)) {
            self.reader.at.advance();
            self.debug_record(name.trim_start_matches("@llvm.dbg."));
            self.reader.function_attributes()?;
            return Ok((Instruction::new(Action::Nothing, &[]), false));
        }
        let callee = self.callee(space.unwrap_or(0))?;
        let arguments = self.arguments()?;
        let group = self.reader.function_attributes()?;
        if self.reader.at.text == "[" {
            if name != "@llvm.assume" {
                return unmodelled(self.reader.at.span(), "an operand bundle");
            }
            self.reader.at.skip_tree();
            self.omit("llvm.assume");
            return Ok((Instruction::new(Action::Nothing, &[]), false));
        }
        let (result, spelled) = match *self.reader.types.shape(written) {
            Shape::Function(result, ..) => (result, written),
            _ => (
                written,
                self.reader.types.intern(Shape::Function(written, arguments.types.clone(), false)),
            ),
        };
        let ty = self.reader.types.lower(self.reader.graph.types_mut(), spelled, &span)?;
        let returned = self.reader.graph.types().signature(ty).and_then(|it| it.result);
        if let Some(instruction) = self.intrinsic(name, &arguments, returned) {
            return Ok((instruction, returned.is_some()));
        }
        self.reader.note_result(&mut list, &attributes, result);
        for (index, (&ty, attributes)) in
            arguments.types.iter().zip(&arguments.attributes).enumerate()
        {
            self.reader.note_param(&mut list, index, ty, attributes);
        }
        list.add_group(&group, arguments.types.len());
        self.observe(name, group.traits, &callee);
        let mut operands = arguments.operands;
        let op = match callee {
            Callee::Address(callee) => {
                operands.insert(0, callee);
                Op::Call(ty)
            }
            Callee::Assembly(assembly) => Op::Opaque(self.reader.graph.intern(&assembly), returned),
        };
        let notes = list.intern(&mut self.reader.graph);
        Ok((
            Instruction { flags, notes, ..Instruction::new(Action::Op(op), &operands) },
            returned.is_some(),
        ))
    }

    fn callee(&mut self, space: u32) -> Result<Callee> {
        let at = &mut self.reader.at;
        if at.text != "asm" {
            let pointer = self.reader.graph.types_mut().intern(TypeKind::Pointer(space));
            return self.operand(pointer).map(Callee::Address);
        }
        let start = at.start();
        while at.token == Token::Word {
            at.advance();
        }
        at.take(Token::String, "the assembly's text")?;
        at.expect(",")?;
        at.take(Token::String, "the assembly's constraints")?;
        self.reader.carry(self.reader.at.since(start)).map(Callee::Assembly)
    }

    fn arguments(&mut self) -> Result<Arguments<'a>> {
        let mut arguments = Arguments::default();
        self.reader.at.expect("(")?;
        while self.reader.at.has_item(arguments.types.is_empty(), ")")? {
            let reader = &mut *self.reader;
            let (span, spelled) = (reader.at.span(), reader.types.parse(&mut reader.at)?);
            let ty = reader.types.lower_data(reader.graph.types_mut(), spelled, &span)?;
            arguments.types.push(spelled);
            arguments.attributes.push(reader.attributes()?);
            arguments.operands.push(self.operand(ty)?);
        }
        Ok(arguments)
    }

    /// Records what a call shows about the calling function.
    fn observe(&mut self, name: &str, mut traits: Traits, callee: &Callee) {
        if let Callee::Address(Operand::Constant(index)) = *callee
            && let Form::Symbol(symbol) = self.function.constants[index as usize].form
        {
            traits |= self.reader.traits[symbol];
        }
        let intrinsic = name.strip_prefix("@llvm.").unwrap_or_default();
        self.resumes |= traits.contains(Traits::RETURNS_TWICE) || intrinsic == "eh.sjlj.setjmp";
        if self.resumes || Library::reads_frame(intrinsic) {
            self.traits |= Traits::FIXED_FRAME;
        }
    }

    /// What a call of `name` comes to, if the graph has an operation for it.
    fn intrinsic(
        &mut self,
        name: &str,
        arguments: &Arguments,
        result: Option<Type>,
    ) -> Option<Instruction> {
        let name = name.strip_prefix("@llvm.")?;
        // The types that the intrinsic is overloaded on follow its name, and each has a digit.
        let words = name.split('.').take_while(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let name = &name[..words.map(|word| word.len() + 1).sum::<usize>().checked_sub(1)?];
        let is_set = |flag: Operand| Some(self.function.data(flag)?.as_bits()?.bit(0));
        let op = match (name, &arguments.operands[..], result) {
            ("lifetime.start" | "lifetime.end", &[ref size @ .., slot], None) => {
                let size = size.first().and_then(|&it| self.function.data(it)?.as_bits()?.to_u64());
                let is_kept = self.frame.keeps_markers(slot, size);
                self.omit(format_args!("llvm.{name}"));
                // Nothing may read a slot after its end, and its next start clears it.
                return (!is_kept).then(|| match name {
                    "lifetime.start" => Instruction::new(Action::Lifetime, &[slot]),
                    _ => Instruction::new(Action::Nothing, &[]),
                });
            }
            ("expect" | "expect.with.probability", &[value, ..], Some(_)) => {
                return Some(Instruction::new(Action::Copy, &[value]));
            }
            ("memset", &[_, _, _, volatile], None) => Op::MemSet { volatile: is_set(volatile)? },
            ("memcpy" | "memmove", &[_, _, _, volatile], None) => {
                Op::MemCopy { overlap: name == "memmove", volatile: is_set(volatile)? }
            }
            (_, operands, Some(_)) => {
                let function: Intrinsic = name.parse().ok()?;
                let (operands, rest) = operands.split_at_checked(function.arity())?;
                let mut instruction =
                    Instruction::new(Action::Op(Op::Intrinsic(function)), operands);
                if let Some(&flag) = rest.first() {
                    instruction.flags.set(Flags::REGULAR, is_set(flag)?);
                }
                return Some(instruction);
            }
            _ => return None,
        };
        let mut list = NoteList::default();
        for (index, attributes) in arguments.attributes.iter().enumerate() {
            if let Some(align) = attributes.iter().find(|it| it.starts_with("align ")) {
                list.add(format!("{}.{index}", notes::PARAM), &**align);
            }
        }
        let notes = list.intern(&mut self.reader.graph);
        Some(Instruction { notes, ..Instruction::new(Action::Op(op), &arguments.operands[..3]) })
    }
}
