//! The pure operations on [`Word`]s. `ir::eval` says the same of constants.

use smallvec::{SmallVec, smallvec};

use super::fold::Sum;
use super::word::ON_BITS;
use super::{Function, Model, Sort, Word};
use crate::ir::BinaryOp::{self, *};
use crate::ir::Condition::{Eq, Ne, Sge, Ult};
use crate::ir::{CastOp, Constant, Flags, Intrinsic, Node, Op, TypeKind, eval};
use crate::prove::solve::{Form, Term};
use crate::prove::words::{Algebra, Expander, Known, Operator};

type Outputs = SmallVec<[Word; 2]>;

impl Model<'_> {
    /// The outputs of a pure `node`, which is no `freeze`, given all operands but the anchor.
    pub fn compute(&mut self, side: usize, node: Node, op: &Op, operands: &[Word]) -> Outputs {
        let graph = self.programs.graphs[side];
        if let Op::Const(ty, constant) = op {
            return smallvec![self.constant(side, *ty, constant)];
        }
        let ports = graph.inputs(node).take(operands.len()).chain([graph.output(node, 0)]);
        let sorts: SmallVec<[Sort; 4]> = ports.map(|it| self.sort(side, graph.ty(it))).collect();
        // A choice passes its arms on whole.
        let read = if *op == Op::Select { 1 } else { operands.len() };
        let is_select = *op == Op::Select && sorts[0] == Sort::Bits(1);
        if !is_select && sorts.iter().any(|sort| matches!(sort, Sort::Other(_))) {
            return self.by_name(side, node, op, operands);
        }
        let mut outputs = self.on_scalars(side, node, op, operands, sorts[operands.len()]);
        let (mut defined, mut undef) = (self.yes, self.no);
        for operand in &operands[..read] {
            defined = self.and(defined, operand.defined);
            if operand.undef != self.no {
                undef = self.or(undef, operand.undef);
            }
        }
        if undef != self.no {
            let vague = self.by_name(side, node, op, operands);
            for (output, vague) in outputs.iter_mut().zip(vague) {
                *output = self.choose_word(undef, vague, *output);
            }
        }
        outputs.iter_mut().for_each(|output| output.defined = self.and(defined, output.defined));
        outputs
    }

    /// That a division of these operands does not trap.
    pub fn division(&mut self, side: usize, node: Node, op: BinaryOp, operands: &[Word]) -> Term {
        let (graph, a, b) = (self.programs.graphs[side], operands[0], operands[1]);
        if let Sort::Other(_) = self.sort(side, graph.ty(graph.output(node, 0))) {
            let function = self.function_of(side, node, &Op::Binary(op), 0);
            return self.part(function, 4, 1, &[a.parts(), b.parts()].concat());
        }
        let (is_proper, is_not_zero) = (self.is_proper(b), self.test_with(Ne, b.bits, 0));
        let mut is_safe = self.and(is_proper, is_not_zero);
        if op.is_signed() {
            let least = self.least(self.width(a.bits));
            let (negates, is_other) =
                (self.test_with(Eq, b.bits, !0), self.test(Ne, a.bits, least));
            let is_proper = self.is_proper(a);
            let fits = self.implies(&[negates], &[is_proper, is_other]);
            is_safe = self.and(is_safe, fits);
        }
        is_safe
    }

    /// The function that a node is, given the types of its ports and the index of an output.
    pub fn function_of(&mut self, side: usize, node: Node, op: &Op, detail: u32) -> Function {
        let graph = self.programs.graphs[side];
        let ports = graph.inputs(node).chain(graph.outputs(node).iter().copied());
        let types = ports.map(|it| graph.ty(it)).filter(|ty| !ty.is_state());
        let mut details: SmallVec<[u32; 8]> = types.map(|ty| self.type_number(side, ty)).collect();
        details.extend([detail, graph.flushes_denormals(node).into()]);
        self.operation(side, op, graph.flags(node), &details)
    }

    /// The outputs as unknown functions of all that there is to the operands.
    fn by_name(&mut self, side: usize, node: Node, op: &Op, operands: &[Word]) -> Outputs {
        let graph = self.programs.graphs[side];
        let terms: SmallVec<[Term; 8]> = operands.iter().flat_map(|it| it.parts()).collect();
        let may_be_undef = operands.iter().any(|operand| operand.undef != self.no);
        let output = |(index, &value)| {
            let (function, sort) =
                (self.function_of(side, node, op, index), self.sort(side, graph.ty(value)));
            match may_be_undef {
                true => self.anything(function, sort, &terms),
                false => self.result(function, sort, &terms),
            }
        };
        (0..).zip(graph.outputs(node)).map(output).collect()
    }

    /// The outputs if no operand is poison or undefined.
    fn on_scalars(
        &mut self,
        side: usize,
        node: Node,
        op: &Op,
        words: &[Word],
        sort: Sort,
    ) -> Outputs {
        let (flags, width) = (self.programs.graphs[side].flags(node), self.bits_in(sort));
        let (a, b) = (words[0].bits, words[1 % words.len()].bits);
        let (bits, defined) = match *op {
            Op::Select => {
                let mut chosen = self.choose_word(a, words[1], words[2]);
                if !flags.is_empty() {
                    let function = self.function_of(side, node, op, 0);
                    let is_kept = self.part(function, 4, 1, &[chosen.bits]);
                    chosen.defined = self.and(chosen.defined, is_kept);
                }
                return smallvec![chosen];
            }
            Op::Gep(_) => return smallvec![self.offset(side, node, words)],
            Op::Intrinsic(function) => return self.intrinsic(function, flags, words),
            Op::Binary(op) => self.binary(op, flags, a, b),
            Op::Compare(condition) => {
                let defined = self.promise(flags, Flags::SAMESIGN, |this| {
                    let signs = [a, b].map(|it| this.is_negative(it));
                    this.test(Eq, signs[0], signs[1])
                });
                (self.test(condition, a, b), defined)
            }
            Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt), _) => {
                self.resize(op, flags, a, width)
            }
            Op::Cast(CastOp::BitCast, _) => {
                return smallvec![Word { defined: self.yes, ..words[0] }];
            }
            Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr, _) => {
                (self.convert(a, width, false), self.yes)
            }
            Op::Match(ref table) => {
                let default = self.int(width, table.default.into());
                let arm = table.cases.iter().rev().fold(default, |other, (case, arm)| {
                    let is_case = self.test_with(Eq, a, case.to_u64().unwrap_or(0));
                    let arm = self.int(width, (*arm).into());
                    self.choose_bits(is_case, arm, other)
                });
                (arm, self.yes)
            }
            _ => return smallvec![self.on_floats(side, node, op, words, sort)],
        };
        smallvec![Word { defined, ..self.plain(bits) }]
    }

    fn promise(
        &mut self,
        flags: Flags,
        flag: Flags,
        holds: impl FnOnce(&mut Self) -> Term,
    ) -> Term {
        if flags.contains(flag) { holds(self) } else { self.yes }
    }

    /// Whether the exact result fits. Only the solver is told what that takes.
    pub fn exact(&mut self, op: BinaryOp, signed: bool, mut a: Term, mut b: Term) -> Term {
        if op.is_commutative()
            && (self.terms.constant(a).is_some(), a) > (self.terms.constant(b).is_some(), b)
        {
            (a, b) = (b, a);
        }
        match (self.terms.constant(a), self.terms.constant(b)) {
            (Some(_), Some(_)) => self.terms.fits(op, signed, a, b),
            (_, Some(0)) => self.yes,
            (_, Some(1)) if op == Mul && self.width(a) > 1 => self.yes,
            _ => self.call(Function::Fits(op, signed), 1, &[a, b]),
        }
    }

    fn binary(&mut self, op: BinaryOp, flags: Flags, a: Term, b: Term) -> (Term, Term) {
        let result = self.op(op, a, b);
        let mut defined = match op {
            Shl | LShr | AShr => self.test_with(Ult, b, self.width(b).into()),
            _ => self.yes,
        };
        for flag in flags {
            let holds = match (flag, op) {
                (Flags::NSW | Flags::NUW, Add | Sub | Mul | Shl) => {
                    self.exact(op, flag == Flags::NSW, a, b)
                }
                (Flags::EXACT, UDiv | SDiv | LShr | AShr) => {
                    let back = self.op(if op.is_division() { Mul } else { Shl }, result, b);
                    self.test(Eq, back, a)
                }
                (Flags::DISJOINT, Or) => {
                    let shared = self.op(And, a, b);
                    self.test_with(Eq, shared, 0)
                }
                _ => self.yes,
            };
            defined = self.and(defined, holds);
        }
        (result, defined)
    }

    fn resize(&mut self, op: CastOp, flags: Flags, a: Term, width: u32) -> (Term, Term) {
        let result = self.convert(a, width, op == CastOp::SExt);
        let promises = [(Flags::NSW, true), (Flags::NUW, false)].map(|(flag, signed)| {
            self.promise(flags, flag, |this| {
                let back = this.convert(result, this.width(a), signed);
                this.test(Eq, back, a)
            })
        });
        let is_positive = self.promise(flags, Flags::NNEG, |this| this.test_with(Sge, a, 0));
        (result, self.all(&[promises[0], promises[1], is_positive]))
    }

    fn intrinsic(&mut self, function: Intrinsic, flags: Flags, operands: &[Word]) -> Outputs {
        let bits: SmallVec<[Term; 3]> = operands.iter().map(|operand| operand.bits).collect();
        let width = self.width(bits[0]);
        let outputs = function.expand(&mut Expander(self), width, &bits);
        let defined = self.promise(flags, Flags::REGULAR, |this| match function {
            Intrinsic::Abs => this.test_with(Sge, outputs[0], 0),
            Intrinsic::Ctlz | Intrinsic::Cttz => this.test_with(Ne, bits[0], 0),
            _ => this.yes,
        });
        outputs.into_iter().map(|bits| Word { defined, ..self.plain(bits) }).collect()
    }

    /// A `gep`. Each index takes a step, and its flags speak of every step.
    fn offset(&mut self, side: usize, node: Node, operands: &[Word]) -> Word {
        let graph = self.programs.graphs[side];
        let Some(&Op::Gep(mut ty)) = graph.op(node) else { unreachable!("it is a `gep`") };
        let (types, flags, width) = (graph.types(), graph.flags(node), self.pointer_bits);
        let Word { bits: mut address, origin, .. } = operands[0];
        let mut defined = self.yes;
        for (level, index) in operands[1..].iter().map(|index| index.bits).enumerate() {
            let (count, stride) = match *types.kind(ty) {
                TypeKind::Struct(_) if level > 0 => {
                    let field = graph.constant_bits(graph.source(graph.input(node, level + 1)));
                    let field = field.and_then(|field| types.element(ty, field.to_u64()?));
                    let offset;
                    (ty, offset) = field.expect("a constant names a field");
                    (self.int(width, offset), 1)
                }
                TypeKind::Array(_, element) | TypeKind::Vector(_, element) if level > 0 => {
                    ty = element;
                    (self.convert(index, width, true), types.size(ty))
                }
                _ => (self.convert(index, width, true), types.size(ty)),
            };
            let mut sum = Sum::default();
            self.gather(&mut sum, address, 1);
            self.gather(&mut sum, count, stride);
            let next = self.total(&sum, width);
            if !flags.is_empty() && self.terms.constant(count) != Some(0) {
                let is_kept = self.promises_of_step(flags, origin, [address, next], count, stride);
                let is_whole = self
                    .resize(
                        CastOp::Trunc,
                        flags & Flags::NUW | Flags::NSW,
                        index,
                        width.min(self.width(index)),
                    )
                    .1;
                defined = self.all(&[defined, is_kept, is_whole]);
            }
            address = next;
        }
        Word { bits: address, origin, defined, undef: self.no }
    }

    fn promises_of_step(
        &mut self,
        flags: Flags,
        origin: Term,
        ends: [Term; 2],
        count: Term,
        stride: u64,
    ) -> Term {
        let size = self.int(self.pointer_bits, stride);
        let is_short = match self.terms[count] {
            Form::Apply(Operator::SignExtend | Operator::Resize, [narrow, ..]) => {
                self.width(narrow) + 64 - stride.leading_zeros() < self.pointer_bits
            }
            _ => false,
        };
        let mut promises: SmallVec<[Term; 4]> = SmallVec::new();
        if flags.intersects(Flags::INBOUNDS | Flags::NUSW) && !is_short {
            promises.push(self.exact(Mul, true, count, size));
        }
        if flags.contains(Flags::INBOUNDS) {
            promises.extend(ends.map(|end| self.is_inside(origin, end)));
        } else if flags.contains(Flags::NUSW) {
            let (is_back, has_fallen) = (self.is_negative(count), self.test(Ult, ends[1], ends[0]));
            let agree = self.test(Eq, is_back, has_fallen);
            promises.push(if stride == 0 { self.yes } else { agree });
        }
        if flags.contains(Flags::NUW) {
            let step = self.op(Mul, count, size);
            promises.extend([
                self.exact(Mul, false, count, size),
                self.exact(Add, false, ends[0], step),
            ]);
        }
        self.all(&promises)
    }

    fn is_inside(&mut self, origin: Term, address: Term) -> Term {
        match self.offset_in(origin, address).zip(self.extent(origin)) {
            Some((offset, extent)) if offset <= extent.size => self.yes,
            _ => self.call(Function::Inside, 1, &[origin, address]),
        }
    }

    /// An operation on floats, or `inttoptr`.
    fn on_floats(
        &mut self,
        side: usize,
        node: Node,
        op: &Op,
        operands: &[Word],
        sort: Sort,
    ) -> Word {
        let graph = self.programs.graphs[side];
        let mut bits: SmallVec<[Term; 2]> = operands.iter().map(|operand| operand.bits).collect();
        let known = |&term: &Term| {
            let known = Known::new(self.width(term), self.terms.constant(term)?);
            Some(Constant::Bits(known.int()))
        };
        if let Some(known) = bits.iter().map(known).collect::<Option<Vec<_>>>()
            && let Some(outputs) = eval::fold(graph, node, &Vec::from_iter(&known))
        {
            return self.constant(side, graph.ty(graph.output(node, 0)), &outputs[0]);
        }
        if op.is_commutative() {
            bits.sort();
        }
        // Each condition that accepts NaN is the opposite of one that does not.
        let opposite = match *op {
            Op::FloatCompare(condition) if condition.accepts_nan() => {
                Some(Op::FloatCompare(condition.negated()))
            }
            _ => None,
        };
        let function = self.function_of(side, node, opposite.as_ref().unwrap_or(op), ON_BITS);
        let mut result = self.result(function, sort, &bits);
        if graph.flags(node).is_empty()
            && !matches!(op, Op::Cast(CastOp::FpToSi | CastOp::FpToUi, _))
        {
            result.defined = self.yes;
        }
        if opposite.is_some() {
            result.bits = self.not(result.bits);
        }
        result
    }
}
