//! Decides the type that each operand and result is written with.
//!
//! With opaque pointers that is the graph's type. With typed ones, a pointer keeps the type that it
//! has wherever that will do, and is otherwise cast, once for each type, right after its
//! definition.

use std::borrow::Cow;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Writer;
use super::code::{Code, End, Instruction, Local, Operand, Role};
use crate::ir::{CastOp, Constant, Notes, Op, Type};
use crate::llvm::flow::Flow;
use crate::llvm::lex::Cursor;
use crate::llvm::notes;
use crate::llvm::types::{Shape, Ty};

impl<'g> Writer<'g> {
    pub(super) fn lift(&mut self, ty: Type) -> Ty {
        self.types.lift(self.graph.types(), ty)
    }

    /// The spelling of `plain` that `text` gives, if it is one.
    pub(super) fn respelled(&mut self, plain: Ty, text: Option<&'g str>) -> Ty {
        let parse = |text: &'g str| {
            *self
                .spellings
                .entry(text)
                .or_insert_with(|| self.types.parse(&mut Cursor::over(text)).ok())
        };
        text.and_then(parse).filter(|&ty| self.types.alike(ty, plain)).unwrap_or(plain)
    }

    /// The function type with these parameters and result, as the notes spell them.
    pub(super) fn function_type(&mut self, plain: Ty, notes: Notes) -> Ty {
        let Shape::Function(result, params, variadic) = self.types.shape(plain).clone() else {
            return plain;
        };
        let spellings = self.param_notes(notes, notes::TYPE, params.len());
        let params =
            params.into_iter().zip(spellings).map(|(ty, text)| self.respelled(ty, text)).collect();
        let result = self.respelled(result, self.graph.note(notes, notes::RESULT_TYPE));
        self.types.intern(Shape::Function(result, params, variadic))
    }

    /// The spelling of `ty` that needs no cast of a pointer of type `pointer`, if there is one.
    pub(super) fn pointee_like(&mut self, pointer: Ty, ty: Type) -> Ty {
        let plain = self.lift(ty);
        self.pointee(pointer).filter(|&to| self.types.alike(to, plain)).unwrap_or(plain)
    }

    fn pointee(&self, pointer: Ty) -> Option<Ty> {
        match *self.types.shape(pointer) {
            Shape::Pointer(to, _) => to,
            Shape::Vector(_, lane) => self.pointee(lane),
            _ => None,
        }
    }

    /// A pointer, or a vector of them, like `pointer` but to `to`.
    pub(super) fn repoint(&mut self, pointer: Ty, to: Ty) -> Ty {
        match *self.types.shape(pointer) {
            Shape::Pointer(Some(_), space) => self.types.pointer(to, space),
            Shape::Vector(lanes, lane) => {
                let lane = self.repoint(lane, to);
                self.types.intern(Shape::Vector(lanes, lane))
            }
            _ => pointer,
        }
    }

    /// The type of a `getelementptr` on `element`, whose plain type is `plain`.
    pub(super) fn indexed(&mut self, element: Ty, indices: &[Operand], plain: Ty) -> Ty {
        let step = |ty: Ty, &index: &Operand| {
            let lane = match self.as_data(index) {
                Some(Constant::Elements(lanes)) => lanes[0].as_bits(),
                data => data.and_then(Constant::as_bits),
            };
            self.types
                .element(ty, lane.and_then(|it| it.to_u64()).unwrap_or(0) as usize)
                .unwrap_or(ty)
        };
        let part = indices.iter().skip(1).fold(element, step);
        self.repoint(plain, part)
    }
}

/// `signature` is the function's type.
pub(super) fn spell<'g>(writer: &mut Writer<'g>, code: &mut Code<'g>, flow: &Flow, signature: Ty) {
    let Shape::Function(result, params, _) = writer.types.shape(signature).clone() else { return };
    for (param, ty) in code.params.iter().zip(params) {
        code.locals[param.index()].ty = ty;
    }
    let mut blocks = std::mem::take(&mut code.blocks);
    let mut spelling =
        Spelling { writer, code, result, casts: HashMap::new(), after: HashMap::new() };
    for &block in &flow.order {
        let forward =
            flow.predecessors[block].iter().take_while(|it| !flow.goes_back(it.0, block)).count();
        for phi in &blocks[block].phis {
            let ty = spelling.common_type(&phi.operands[..forward]);
            spelling.code.locals[phi.result.index()].ty = ty;
        }
        blocks[block].instructions.iter_mut().for_each(|it| spelling.instruction(it));
        if let End::Return(Some(value)) = &mut blocks[block].end {
            *value = spelling.convert(*value, result);
        }
    }
    for phi in blocks.iter_mut().flat_map(|block| &mut block.phis) {
        let ty = spelling.code.locals[phi.result.index()].ty;
        phi.operands.iter_mut().for_each(|it| *it = spelling.convert(*it, ty));
    }
    for (index, block) in blocks.iter_mut().enumerate().filter(|_| spelling.writer.types.typed) {
        let params = if index == 0 { &spelling.code.params[..] } else { &[] };
        let mut casts = |local: Local| spelling.after.remove(&local).unwrap_or_default();
        let given = params.iter().copied().chain(block.phis.iter().map(|phi| phi.result));
        let mut all: Vec<Instruction> = given.flat_map(&mut casts).collect();
        for instruction in std::mem::take(&mut block.instructions) {
            let result = instruction.result;
            all.push(instruction);
            all.extend(result.into_iter().flat_map(&mut casts));
        }
        block.instructions = all;
    }
    code.blocks = blocks;
}

struct Spelling<'a, 'g> {
    writer: &'a mut Writer<'g>,
    code: &'a mut Code<'g>,
    /// The type that the function returns.
    result: Ty,
    casts: HashMap<(Local, Ty), Operand>,
    /// The instructions that convert each local.
    after: HashMap<Local, Vec<Instruction<'g>>>,
}

impl<'g> Spelling<'_, 'g> {
    fn type_of(&mut self, operand: Operand) -> Ty {
        match operand {
            Operand::Local(local) => self.code.locals[local.index()].ty,
            Operand::Fixed(fixed) => self.writer.constant_type(fixed),
        }
    }

    /// The type for values that must agree. Plain data can take any.
    fn common_type(&mut self, operands: &[Operand]) -> Ty {
        let local = operands.iter().find(|it| matches!(it, Operand::Local(_)));
        let address = || operands.iter().find(|&&it| self.writer.as_data(it).is_none());
        self.type_of(*local.or_else(address).unwrap_or(&operands[0]))
    }

    fn instruction(&mut self, it: &mut Instruction<'g>) {
        it.types = it.operands.iter().map(|&operand| self.type_of(operand)).collect();
        let plain = it.result.map(|result| self.code.locals[result.index()].ty);
        let is_special = matches!(*it.op, Op::Alloca { .. } | Op::Gep(_) | Op::Call(_));
        if !(self.writer.types.typed || is_special) {
            return;
        }
        if let (Some(ty), Some(result)) = (self.adjust(it, plain), it.result) {
            self.code.locals[result.index()].ty = ty;
        }
        for (operand, &ty) in it.operands.iter_mut().zip(&it.types) {
            *operand = self.convert(*operand, ty);
        }
    }

    /// Sets the types that the operands must have, and returns the result's if it is not `plain`.
    fn adjust(&mut self, it: &mut Instruction<'g>, plain: Option<Ty>) -> Option<Ty> {
        let (types, operands) = (&mut it.types, &it.operands);
        let writer = &mut *self.writer;
        match *it.op {
            Op::Alloca { ty, .. } => {
                let (lifted, noted) = (writer.lift(ty), writer.graph.note(it.notes, notes::TYPE));
                let ty = *it.subject.insert(writer.respelled(lifted, noted));
                Some(writer.repoint(plain?, ty))
            }
            Op::Gep(ty) => {
                let element = *it.subject.insert(writer.pointee_like(types[0], ty));
                types[0] = writer.repoint(types[0], element);
                if !writer.types.typed {
                    return None;
                }
                Some(writer.indexed(element, &operands[1..], plain?))
            }
            Op::Load(ty, _) => {
                let ty = writer.pointee_like(types[0], ty);
                types[0] = writer.repoint(types[0], ty);
                Some(ty)
            }
            Op::Store(_) | Op::AtomicRmw(..) | Op::CompareExchange { .. } => {
                let suits = |&to: &Ty| writer.types.alike(to, types[1]);
                let ty = writer.pointee(types[0]).filter(suits).unwrap_or(types[1]);
                types[0] = writer.repoint(types[0], ty);
                types[1..].fill(ty);
                let pair = Shape::Struct(vec![ty, writer.lift(Type::I1)], false);
                Some(if types.len() == 3 { writer.types.intern(pair) } else { ty })
            }
            Op::MemCopy { .. } | Op::MemSet { .. } => {
                let byte = writer.lift(Type::I8);
                types.iter_mut().for_each(|ty| *ty = writer.repoint(*ty, byte));
                None
            }
            Op::Call(_) | Op::Opaque(..) => self.adjust_call(it, plain),
            Op::Compare(_) | Op::Select | Op::Freeze | Op::Shuffle(..) => {
                let first = usize::from(*it.op == Op::Select);
                let ty = self.common_type(&operands[first..]);
                types[first..].fill(ty);
                match *it.op {
                    Op::Compare(_) => None,
                    Op::Shuffle(..) => Some(self.writer.repoint(plain?, self.writer.pointee(ty)?)),
                    _ => Some(ty),
                }
            }
            Op::Extract(ref path) => self.part(types[0], path),
            Op::ExtractLane => self.part(types[0], &[0]),
            Op::Insert(_) | Op::InsertLane => {
                let path = if let Op::Insert(path) = &*it.op { path } else { &[0][..] };
                // An aggregate that is built from nothing is most often built to be returned.
                if writer.as_data(operands[0]).is_some()
                    && writer.types.alike(types[0], self.result)
                {
                    types[0] = self.result;
                }
                types[1] = self.part(types[0], path)?;
                Some(types[0])
            }
            _ => None,
        }
    }

    fn part(&self, whole: Ty, path: &[u32]) -> Option<Ty> {
        path.iter().try_fold(whole, |ty, &index| self.writer.types.element(ty, index as usize))
    }

    fn adjust_call(&mut self, it: &mut Instruction<'g>, plain: Option<Ty>) -> Option<Ty> {
        let writer = &mut *self.writer;
        let first = usize::from(matches!(*it.op, Op::Call(_)));
        let spellings = writer.param_notes(it.notes, notes::TYPE, it.types.len() - first);
        for (ty, text) in it.types[first..].iter_mut().zip(spellings) {
            *ty = writer.respelled(*ty, text);
        }
        let Op::Call(ty) = *it.op else {
            return Some(writer.respelled(plain?, writer.graph.note(it.notes, notes::RESULT_TYPE)));
        };
        let lifted = writer.lift(ty);
        let callee = *it.subject.insert(if writer.types.typed {
            writer.function_type(lifted, it.notes)
        } else {
            lifted
        });
        it.types[0] = writer.repoint(it.types[0], callee);
        let Shape::Function(result, params, _) = writer.types.shape(callee) else { return None };
        it.types[1..=params.len()].copy_from_slice(params);
        Some(*result)
    }

    /// `operand` as a value of type `ty`. A constant is converted as it is written.
    fn convert(&mut self, operand: Operand, ty: Ty) -> Operand {
        let Operand::Local(local) = operand else { return operand };
        if self.code.locals[local.index()].ty == ty {
            return operand;
        }
        if let Some(&known) = self.casts.get(&(local, ty)) {
            return known;
        }
        let converted = self.cast(local, operand, ty);
        *self.casts.entry((local, ty)).or_insert(converted)
    }

    /// LLVM cannot cast an array or a struct, so those are rebuilt part by part.
    fn cast(&mut self, after: Local, value: Operand, ty: Ty) -> Operand {
        let from = self.type_of(value);
        let count = match self.writer.types.shape(ty) {
            _ if from == ty => return value,
            Shape::Array(count, _) => *count as usize,
            Shape::Struct(fields, _) => fields.len(),
            _ => {
                return self.emit(
                    after,
                    Op::Cast(CastOp::BitCast, Type::PTR),
                    &[(value, from)],
                    ty,
                );
            }
        };
        let mut whole = self.writer.data(Type::PTR, Constant::Undef);
        for index in 0..count as u32 {
            let (Some(old), Some(new)) = (self.part(from, &[index]), self.part(ty, &[index]))
            else {
                break;
            };
            let part = self.emit(after, Op::Extract([index].into()), &[(value, from)], old);
            let part = self.cast(after, part, new);
            whole = self.emit(after, Op::Insert([index].into()), &[(whole, ty), (part, new)], ty);
        }
        whole
    }

    fn emit(&mut self, after: Local, op: Op, operands: &[(Operand, Ty)], ty: Ty) -> Operand {
        let result = self.code.local(ty, None, Role::Value, self.code.locals[after.index()].home);
        let (operands, types): (SmallVec<[Operand; 3]>, _) = operands.iter().copied().unzip();
        let instruction =
            Instruction { types, ..Instruction::new(Cow::Owned(op), &operands, Some(result)) };
        self.after.entry(after).or_default().push(instruction);
        Operand::Local(result)
    }
}
