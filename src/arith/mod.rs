//! Floats, fixed point and wide integers, each defined once as integer operations on abstract
//! words.
//!
//! A definition is a [`Formula`]. It runs on plain numbers in the interpreter, on wires in a
//! circuit, and on secrets in a secure computation, so that all three give the same bits.

mod circular;
mod exact;
mod exponential;
mod fixed;
mod format;
mod formula;
mod limbs;
mod real;
mod series;
#[cfg(test)]
mod tests;
mod word;

use std::sync::{Arc, LazyLock, Mutex};

use hashbrown::HashMap;

pub(crate) use self::fixed::{Fixed, FixedFunction, ROOM};
use self::format::Float;
pub(crate) use self::format::Format;
pub(crate) use self::formula::{Formula, Target, long_division};
pub(crate) use self::limbs::{LIMB, limbs};
use self::word::{Word, formula, join};
use crate::ir::eval::Known;
use crate::ir::{
    CastOp, Constant, Flags, FloatCondition, FloatOp, Graph, Int, Math, Node, Op, Type, TypeKind,
    Types,
};

/// The widths of the parts in which a party gives a real; see [`Function::OfParts`].
pub(crate) const PARTS: [u32; 3] = [53, 12, 1];

/// An operation on floats of one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operation {
    pub function: Function,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    Basic(FloatOp),
    Negate,
    /// What is added in place of subtracting the operand.
    Opposite,
    Compare(FloatCondition),
    Math(Math),
    Reformat(Format),
    /// To an integer of this width.
    ToInteger(u32),
    OfInteger {
        width: u32,
        signed: bool,
    },
    /// From the significand of a `double`, the exponent of its lowest bit, and its sign.
    OfParts,
}

/// Each is made when it is first needed, since a function's polynomials take milliseconds to find.
type Formulas = HashMap<(Operation, bool), Arc<Formula>>;
static FORMULAS: LazyLock<Mutex<Formulas>> = LazyLock::new(Mutex::default);

impl Operation {
    /// What `node` does in each lane, if that is arithmetic on floats of up to 64 bits.
    pub(crate) fn of(graph: &Graph, node: Node) -> Option<Operation> {
        let (op, operand) = (graph.op(node)?, graph.inputs(node).next()?);
        let types = [operand, *graph.outputs(node).first()?].map(|it| graph.ty(it));
        Operation::new(graph.types(), op, graph.flags(node), types)
    }

    /// The same for `op`, with the types of its first operand and of its result.
    pub(crate) fn new(
        types: &Types,
        op: &Op,
        flags: Flags,
        [from, to]: [Type; 2],
    ) -> Option<Operation> {
        let width = |ty: Type| types.width(types.lanes(ty).1);
        let format = |ty: Type| match *types.kind(types.lanes(ty).1) {
            TypeKind::Float(kind) => Format::new(kind, flags),
            _ => None,
        };
        let function = match *op {
            Op::Float(op) => Function::Basic(op),
            Op::FloatNeg => Function::Negate,
            Op::FloatCompare(condition) => Function::Compare(condition),
            Op::Math(function) => Function::Math(function),
            Op::Cast(CastOp::FpExt | CastOp::FpTrunc, _) => Function::Reformat(format(to)?),
            Op::Cast(CastOp::FpToSi | CastOp::FpToUi, _) => Function::ToInteger(width(to)?),
            Op::Cast(cast @ (CastOp::SiToFp | CastOp::UiToFp), _) => {
                let function =
                    Function::OfInteger { width: width(from)?, signed: cast == CastOp::SiToFp };
                return Some(Operation { function, format: format(to)? });
            }
            _ => return None,
        };
        Some(Operation { function, format: format(from)? })
    }

    pub(crate) fn formula(self) -> Arc<Formula> {
        self.cached(false, || formula(&self.inputs(), |operands| self.define(operands)))
    }

    /// The same, for words of up to 64 bits.
    pub(crate) fn on_limbs(self) -> Arc<Formula> {
        self.cached(true, || self.formula().on_limbs())
    }

    fn cached(self, on_limbs: bool, make: impl FnOnce() -> Formula) -> Arc<Formula> {
        let formulas = || FORMULAS.lock().expect("nothing panics while it is held");
        let known = formulas().get(&(self, on_limbs)).cloned();
        known.unwrap_or_else(|| {
            let made = Arc::new(make());
            formulas().insert((self, on_limbs), made.clone());
            made
        })
    }

    pub(crate) fn compute(self, operands: &[Int]) -> Int {
        self.formula().apply(&mut Known, operands).remove(0)
    }

    fn inputs(self) -> Vec<u32> {
        let width = self.format.width();
        match self.function {
            Function::Basic(_) | Function::Compare(_) => vec![width; 2],
            Function::Math(Math::Ldexp) => vec![width, 32],
            Function::Math(function) => vec![width; function.arity()],
            Function::OfInteger { width, .. } => vec![width],
            Function::OfParts => PARTS.to_vec(),
            Function::Negate
            | Function::Opposite
            | Function::Reformat(_)
            | Function::ToInteger(_) => vec![width],
        }
    }

    fn define<'d>(self, words: &[Word<'d>]) -> Word<'d> {
        let float = |at: usize| self.format.unpack(words[at]);
        match self.function {
            Function::Basic(FloatOp::FAdd) => exact::add(float(0), float(1)),
            Function::Basic(FloatOp::FSub) => exact::add(float(0), exact::opposite(float(1))),
            Function::Basic(FloatOp::FMul) => exact::multiply(float(0), float(1)),
            Function::Basic(FloatOp::FDiv) => exact::divide(float(0), float(1)),
            Function::Basic(FloatOp::FRem) => exact::remainder(float(0), float(1)),
            Function::Negate => join([!float(0).negative, float(0).magnitude]),
            Function::Opposite => exact::opposite(float(0)).bits(),
            Function::Compare(condition) => exact::compare(condition, float(0), float(1)),
            Function::Math(Math::Ldexp) => exact::scale(float(0), words[1]),
            Function::Math(function) => {
                math(function, &Vec::from_iter((0..words.len()).map(float)))
            }
            Function::Reformat(to) => exact::reformat(float(0), to),
            Function::ToInteger(width) => exact::to_integer(float(0), width),
            Function::OfInteger { signed, .. } => exact::of_integer(words[0], signed, self.format),
            Function::OfParts => exact::of_parts([words[0], words[1], words[2]], self.format),
        }
    }
}

fn math<'d>(function: Math, operands: &[Float<'d>]) -> Word<'d> {
    let (a, b) = (operands[0], operands[1 % operands.len()]);
    match function {
        Math::Sqrt => exact::root(a),
        Math::Fma => exact::multiply_add(a, b, operands[2]),
        Math::Fabs => a.magnitude.fit(a.format.width()),
        Math::CopySign => join([b.negative, a.magnitude]),
        Math::MinNum | Math::MaxNum => exact::extremum(a, b, function == Math::MinNum, false),
        Math::Minimum | Math::Maximum => exact::extremum(a, b, function == Math::Minimum, true),
        Math::Floor | Math::Ceil | Math::Trunc | Math::Round | Math::RoundEven => {
            exact::whole(function, a)
        }
        Math::Ldexp => unreachable!("its second operand is no float"),
        Math::Exp => exponential::exp(a, None),
        Math::Exp2 => exponential::exp(a, Some(2)),
        Math::Exp10 => exponential::exp(a, Some(10)),
        Math::Expm1 => exponential::expm1(a),
        Math::Log => exponential::log(a, None),
        Math::Log2 => exponential::log(a, Some(2)),
        Math::Log10 => exponential::log(a, Some(10)),
        Math::Log1p => exponential::log1p(a),
        Math::Pow => exponential::pow(a, b),
        Math::Cbrt => exponential::cbrt(a),
        Math::Sinh => exponential::sinh(a),
        Math::Cosh => exponential::cosh(a),
        Math::Tanh => exponential::tanh(a),
        Math::Sin => circular::sin(a),
        Math::Cos => circular::cos(a),
        Math::Tan => circular::tan(a),
        Math::Asin | Math::Acos => circular::arc(a, function == Math::Asin),
        Math::Atan => circular::atan(a),
        Math::Atan2 => circular::atan2(a, b),
        Math::Hypot => circular::hypot(a, b),
    }
}

/// The result of `node` on these operands, if it is an [`Op::Math`].
pub(crate) fn evaluate(graph: &Graph, node: Node, operands: &[&Constant]) -> Option<Constant> {
    let operation =
        Operation::of(graph, node).filter(|it| matches!(it.function, Function::Math(_)))?;
    let (types, ty) = (graph.types(), graph.ty(graph.output(node, 0)));
    let lane = |index: u64| {
        let mut known = Vec::new();
        for (&whole, value) in operands.iter().zip(graph.inputs(node)) {
            match whole.element(types, graph.ty(value), index).unwrap_or_else(|| whole.clone()) {
                Constant::Bits(bits) => known.push(bits),
                other => return other,
            }
        }
        Constant::Bits(operation.compute(&known))
    };
    Some(types.lanes(ty).0.map_or_else(|| lane(0), |count| (0..count.into()).map(lane).collect()))
}
