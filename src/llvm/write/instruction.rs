//! Writes instructions.

use std::fmt::{self, Write};

use super::Writer;
use super::body::Body;
use super::code::Instruction;
use crate::ir::{Access, BinaryOp, Flags, FloatKind, Intrinsic, Op};
use crate::llvm::notes;
use crate::llvm::types::{Shape, Ty};

impl Writer<'_> {
    /// Writes the name of an operation that gives a `result`, its flags and its condition.
    pub(super) fn opcode(&mut self, op: &Op, flags: Flags, result: Ty) -> fmt::Result {
        self.out += match op {
            Op::Gep(_) => "getelementptr",
            Op::Extract(_) => "extractvalue",
            Op::Insert(_) => "insertvalue",
            Op::ExtractLane => "extractelement",
            Op::InsertLane => "insertelement",
            Op::Shuffle(..) => "shufflevector",
            Op::Opaque(..) => "call",
            _ => op.name(),
        };
        let mut flags = flags & self.known_flags(op, result);
        for (word, flag) in notes::FLAG_WORDS {
            if flags.contains(flag) {
                write!(self.out, " {word}")?;
                flags -= if flag == Flags::INBOUNDS { flag | Flags::NUSW } else { flag };
            }
        }
        match op {
            Op::Compare(condition) => write!(self.out, " {condition}"),
            Op::FloatCompare(condition) => write!(self.out, " {condition}"),
            _ => Ok(()),
        }
    }

    /// The flags that the LLVM of the input accepts on `op`.
    fn known_flags(&self, op: &Op, result: Ty) -> Flags {
        use BinaryOp::{AShr, Add, LShr, Mul, SDiv, Shl, Sub, UDiv};
        let lane = || match *self.types.shape(result) {
            Shape::Vector(_, lane) => self.types.shape(lane),
            ref scalar => scalar,
        };
        let old = match op {
            Op::Binary(Add | Sub | Mul | Shl) => return Flags::NUW | Flags::NSW,
            Op::Binary(UDiv | SDiv | LShr | AShr) => return Flags::EXACT,
            Op::Gep(_) => Flags::INBOUNDS,
            Op::Float(_) | Op::FloatNeg | Op::FloatCompare(_) => notes::FAST,
            Op::Select | Op::Call(_) if matches!(lane(), Shape::Float(_)) => notes::FAST,
            _ => Flags::empty(),
        };
        if self.dialect.contains(&op.name()) { old | notes::recent_flags(op) } else { old }
    }

    /// How an intrinsic's name spells a type that it is overloaded on.
    fn mangled(&self, ty: Ty) -> String {
        match *self.types.shape(ty) {
            Shape::Vector(lanes, lane) => format!("v{lanes}{}", self.mangled(lane)),
            Shape::Pointer(None, space) => format!("p{space}"),
            Shape::Pointer(Some(to), space) => format!("p{space}{}", self.mangled(to)),
            _ => self.types.display(ty).to_string(),
        }
    }
}

impl<'g> Body<'_, 'g> {
    pub fn instruction(&mut self, it: &Instruction<'g>) -> fmt::Result {
        self.writer.out += "  ";
        let result = match it.result {
            Some(local) => {
                self.local(local)?;
                self.writer.out += " = ";
                self.code.locals[local.index()].ty
            }
            None => self.writer.types.intern(Shape::Void),
        };
        match *it.op {
            Op::Call(_) | Op::Opaque(..) => self.call(it, result)?,
            Op::Intrinsic(function) => {
                let takes_flag =
                    matches!(function, Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz);
                self.intrinsic(
                    it,
                    result,
                    &[0],
                    takes_flag.then(|| it.flags.contains(Flags::REGULAR)),
                )?;
            }
            Op::Math(function) if function.is_intrinsic() => {
                self.intrinsic(it, result, &[0], None)?
            }
            Op::Math(function) => {
                let is_single =
                    matches!(self.writer.types.shape(result), Shape::Float(FloatKind::Float));
                self.call_named(
                    it,
                    result,
                    format!("{function}{}", if is_single { "f" } else { "" }),
                    None,
                )?
            }
            Op::Rescale { by, .. } => {
                self.writer.out += "ashr";
                self.operands(it, [0])?;
                write!(self.writer.out, ", {by}")?
            }
            Op::MemCopy { volatile, .. } => {
                self.intrinsic(it, result, &[0, 1, 2], Some(volatile))?
            }
            Op::MemSet { volatile } => self.intrinsic(it, result, &[0, 2], Some(volatile))?,
            ref op if op.is_pure() => self.pure(it, result)?,
            _ => self.memory(it, result)?,
        }
        self.writer.out.write_char('\n')
    }

    /// Writes these operands with their types, after a space.
    fn operands(
        &mut self,
        it: &Instruction,
        indices: impl IntoIterator<Item = usize>,
    ) -> fmt::Result {
        for (place, index) in indices.into_iter().enumerate() {
            self.writer.out += if place == 0 { " " } else { ", " };
            self.typed(it.operands[index], it.types[index])?;
        }
        Ok(())
    }

    fn all_operands(&mut self, it: &Instruction) -> fmt::Result {
        self.operands(it, 0..it.operands.len())
    }

    fn ty(&mut self, before: &str, ty: Ty, after: &str) -> fmt::Result {
        write!(self.writer.out, "{before}{}{after}", self.writer.types.display(ty))
    }

    fn pure(&mut self, it: &Instruction, result: Ty) -> fmt::Result {
        self.writer.opcode(&it.op, it.flags, result)?;
        if let Op::Binary(_) | Op::Float(_) | Op::Compare(_) | Op::FloatCompare(_) = *it.op {
            self.operands(it, [0])?;
            self.writer.out += ", ";
            return self.operand(it.operands[1], it.types[1]);
        }
        if let Some(element) = it.subject {
            self.ty(" ", element, ",")?;
        }
        self.all_operands(it)?;
        let out = &mut self.writer.out;
        match &*it.op {
            Op::Cast(..) => self.ty(" to ", result, ""),
            Op::Extract(path) | Op::Insert(path) => {
                path.iter().try_for_each(|it| write!(out, ", {it}"))
            }
            Op::Shuffle(_, mask) => {
                let lane =
                    |it: &Option<u32>| it.map_or("i32 poison".to_owned(), |it| format!("i32 {it}"));
                let lanes: Vec<String> = mask.iter().map(lane).collect();
                write!(out, ", <{} x i32> <{}>", mask.len(), lanes.join(", "))
            }
            _ => Ok(()),
        }
    }

    fn memory(&mut self, it: &Instruction, result: Ty) -> fmt::Result {
        self.writer.out += it.op.name();
        let scope = self.writer.graph.note(it.notes, notes::SCOPE).map(|it| format!(" {it}"));
        let scope = scope.unwrap_or_default();
        let access = match *it.op {
            Op::Fence(ordering) => return write!(self.writer.out, "{scope} {ordering}"),
            Op::VaArg(_) => return self.all_operands(it).and_then(|()| self.ty(", ", result, "")),
            Op::Alloca { align, .. } => {
                self.ty(
                    " ",
                    it.subject.unwrap_or(result),
                    if it.operands.is_empty() { "" } else { "," },
                )?;
                Access::plain(align)
            }
            Op::Load(_, access) | Op::Store(access) => {
                self.writer.out += if access.atomic.is_some() { " atomic" } else { "" };
                access
            }
            Op::CompareExchange { access, weak, .. } => {
                self.writer.out += if weak { " weak" } else { "" };
                access
            }
            Op::AtomicRmw(_, access) => access,
            _ => return Err(fmt::Error),
        };
        self.writer.out += if access.volatile { " volatile" } else { "" };
        match *it.op {
            Op::Load(..) => self.ty(" ", result, ",")?,
            Op::AtomicRmw(op, _) => write!(self.writer.out, " {op}")?,
            _ => {}
        }
        if let Op::Store(_) = *it.op { self.operands(it, [1, 0]) } else { self.all_operands(it) }?;
        let out = &mut self.writer.out;
        match (&*it.op, access.atomic) {
            (_, Some(ordering)) => write!(out, "{scope} {ordering}")?,
            (Op::AtomicRmw(..) | Op::CompareExchange { .. }, None) => *out += " monotonic",
            _ => {}
        }
        if let Op::CompareExchange { failure, .. } = *it.op {
            write!(out, " {failure}")?;
        }
        if access.align > 0 { write!(out, ", align {}", access.align) } else { Ok(()) }
    }

    /// Writes `(type attributes value, ...` for the operands from `first` on.
    fn arguments(&mut self, it: &Instruction, first: usize, result: Ty) -> fmt::Result {
        let attributes = self.writer.param_notes(it.notes, "", it.operands.len() - first);
        self.writer.out.push('(');
        for (index, attributes) in (first..).zip(attributes) {
            self.writer.out += if index == first { "" } else { ", " };
            self.writer.parameter(it.types[index], attributes, result)?;
            self.writer.out.push(' ');
            self.operand(it.operands[index], it.types[index])?;
        }
        Ok(())
    }

    fn call(&mut self, it: &Instruction, result: Ty) -> fmt::Result {
        let graph = self.writer.graph;
        // `tail` promises that the callee leaves this frame alone, and inlining may have grown it.
        if let Some(marker) =
            graph.note(it.notes, notes::TAIL).filter(|&it| it != "tail" || !self.has_frame)
        {
            write!(self.writer.out, "{marker} ")?;
        }
        self.writer.opcode(&it.op, it.flags, result)?;
        self.writer.result_attributes(it.notes, result)?;
        let first = if let Op::Opaque(text, _) = *it.op {
            self.ty(" ", result, " ")?;
            self.writer.out += graph.text(text);
            0
        } else {
            if let Shape::Pointer(_, space @ 1..) = *self.writer.types.shape(it.types[0]) {
                write!(self.writer.out, " addrspace({space})")?;
            }
            let is_variadic =
                |&ty: &Ty| matches!(self.writer.types.shape(ty), Shape::Function(.., true));
            self.ty(" ", it.subject.filter(is_variadic).unwrap_or(result), " ")?;
            self.operand(it.operands[0], it.types[0])?;
            1
        };
        self.arguments(it, first, result)?;
        self.writer.out.push(')');
        let attributes = self.writer.attributes(it.notes, it.operands.len() - first, false);
        self.writer.group(attributes)
    }

    /// Writes a call of the intrinsic that is overloaded on these operands, and may end in a flag.
    fn intrinsic(
        &mut self,
        it: &Instruction,
        result: Ty,
        overloads: &[usize],
        flag: Option<bool>,
    ) -> fmt::Result {
        let mut name = format!(
            "llvm.{}",
            if let Op::Math(function) = *it.op { function.into() } else { it.op.name() }
        );
        for &index in overloads {
            write!(name, ".{}", self.writer.mangled(it.types[index]))?;
        }
        self.call_named(it, result, name, flag)
    }

    /// Calls a function that the module is given a declaration of.
    fn call_named(
        &mut self,
        it: &Instruction,
        result: Ty,
        name: String,
        flag: Option<bool>,
    ) -> fmt::Result {
        self.ty("call ", result, &format!(" @{name}"))?;
        self.arguments(it, 0, result)?;
        flag.iter().try_for_each(|flag| write!(self.writer.out, ", i1 {flag}"))?;
        let types = &self.writer.types;
        self.writer.intrinsics.entry(name).or_insert_with_key(|name| {
            let params = it.types.iter().map(|&ty| types.display(ty).to_string());
            let params: Vec<String> = params.chain(flag.map(|_| "i1".to_owned())).collect();
            format!("declare {} @{name}({})", types.display(result), params.join(", "))
        });
        self.writer.out.write_char(')')
    }
}
