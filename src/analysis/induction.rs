//! Loop variables that move by a fixed step in each iteration.

use crate::ir::{BinaryOp, CastOp, Flags, Graph, Int, Node, Op, Value};

/// How many operations or regions are looked through, which keeps each query constant in time.
const REACH: usize = 16;

/// What a variable gains in each iteration. For a pointer it counts bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// This much.
    Constant(i64),
    /// One of the theta's invariant inputs, read as signed, times a factor.
    Input {
        /// The input's index.
        index: usize,
        /// The factor.
        factor: i64,
    },
}

/// A value as `base + offset`, modulo 2 to its width.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Displaced {
    pub base: Value,
    pub offset: i64,
    /// Whether the sum is also exact, or poison, when `base` is read as signed.
    pub exact_signed: bool,
    /// The same when `base` is read as unsigned.
    pub exact_unsigned: bool,
}

impl Displaced {
    /// Peels constant sums off an integer or pointer of up to 64 bits, also through the widening
    /// and truncation that C wraps around narrow arithmetic.
    pub(crate) fn of(graph: &Graph, value: Value) -> Displaced {
        let width = bit_width(graph, value).unwrap_or(64);
        let base = near_source(graph, value);
        let mut at = Displaced { base, offset: 0, exact_signed: true, exact_unsigned: true };
        let mut found = at;
        for _ in 0..REACH {
            let Some(next) = at.peel(graph, width) else { break };
            at = next;
            if graph.ty(at.base) == graph.ty(value) {
                found = at;
            }
        }
        let wrapped = Int::new(width, found.offset.into()).to_i64().unwrap_or(found.offset);
        if wrapped != found.offset {
            (found.offset, found.exact_signed, found.exact_unsigned) = (wrapped, false, false);
        }
        found
    }

    pub(crate) fn is_exact(&self, signed: bool) -> bool {
        if signed { self.exact_signed } else { self.exact_unsigned }
    }

    fn peel(self, graph: &Graph, width: u32) -> Option<Displaced> {
        let node = graph.producer(self.base)?;
        let flags = graph.flags(node);
        let (nsw, nuw) = (flags.contains(Flags::NSW), flags.contains(Flags::NUW));
        let number = |index: usize| known_int(graph, graph.input(node, index))?.to_i64();
        let (operand, amount, signed, unsigned) = match graph.op(node)? {
            Op::Binary(BinaryOp::Add) => {
                let (operand, amount) = number(1).map(|n| (0, n)).or(number(0).map(|n| (1, n)))?;
                (operand, amount, nsw, nuw && amount >= 0)
            }
            Op::Binary(BinaryOp::Sub) => {
                (0, number(1)?.checked_neg()?, nsw, nuw && number(1)? >= 0)
            }
            Op::Gep(_) => {
                let address = graph.address(node)?;
                let offset = address.terms.iter().try_fold(address.offset, |sum, term| {
                    let index = known_int(graph, term.0)?.to_i64()?;
                    sum.checked_add(index.checked_mul(term.1 as i64)?)
                })?;
                (0, offset, false, flags.contains(Flags::INBOUNDS))
            }
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt, _)
                if bit_width(graph, graph.input(node, 0))? >= width =>
            {
                (0, 0, false, false)
            }
            _ => return None,
        };
        Some(Displaced {
            base: near_source(graph, graph.input(node, operand)),
            offset: self.offset.checked_add(amount)?,
            exact_signed: self.exact_signed && signed,
            exact_unsigned: self.exact_unsigned && unsigned,
        })
    }
}

/// The constant, other than 0, that variable `index` of `theta` gains in each iteration.
pub(crate) fn constant_step(graph: &Graph, theta: Node, index: usize) -> Option<Displaced> {
    let var = graph.loop_var(theta, index);
    bit_width(graph, var.argument).filter(|_| !var.is_invariant())?;
    Some(Displaced::of(graph, var.next)).filter(|d| d.base == var.argument && d.offset != 0)
}

/// The invariant that variable `index` of `theta` gains in each iteration.
pub(crate) fn invariant_step(graph: &Graph, theta: Node, index: usize) -> Option<Step> {
    let var = graph.loop_var(theta, index);
    let node = graph.producer(var.next).filter(|_| bit_width(graph, var.next).is_some())?;
    let moves = |operand: usize| graph.input(node, operand) == var.argument;
    let (amount, factor) = match graph.op(node)? {
        Op::Binary(BinaryOp::Add) if moves(0) => (graph.input(node, 1), 1),
        Op::Binary(BinaryOp::Add) if moves(1) => (graph.input(node, 0), 1),
        Op::Binary(BinaryOp::Sub) if moves(0) => (graph.input(node, 1), -1),
        Op::Gep(_) if moves(0) => match graph.address(node).filter(|a| a.offset == 0)?.terms[..] {
            [(amount, stride)] => (amount, stride as i64),
            _ => return None,
        },
        _ => return None,
    };
    invariant_input(graph, amount).map(|index| Step::Input { index, factor })
}

/// The input of the theta that `value`, a value of its body, always equals.
pub(crate) fn invariant_input(graph: &Graph, value: Value) -> Option<usize> {
    graph.outer(value).and(graph.entry_input(value)).map(|(_, index)| index)
}

/// The bits of the constant that `value` is, or is passed in from.
pub(crate) fn known_int(graph: &Graph, value: Value) -> Option<&Int> {
    graph.constant_bits(near_source(graph, value))
}

/// Like [`Graph::source`], but it gives up after a few regions.
fn near_source(graph: &Graph, value: Value) -> Value {
    std::iter::successors(Some(value), |&inner| graph.outer(inner))
        .take(REACH)
        .last()
        .unwrap_or(value)
}

/// The width of an integer or pointer of up to 64 bits.
pub(crate) fn bit_width(graph: &Graph, value: Value) -> Option<u32> {
    let (types, ty) = (graph.types(), graph.ty(value));
    let is_number = types.width(ty).is_some() || types.is_pointer(ty);
    types.bits(ty).filter(|&bits| is_number && bits <= 64).map(|bits| bits as u32)
}

/// The operand of a negation of a truth value.
pub(crate) fn negated(graph: &Graph, value: Value) -> Option<Value> {
    let node = graph.producer(value)?;
    let is_true = |index: usize| known_int(graph, graph.input(node, index)) == Some(&true.into());
    let constant = (graph.op(node)? == &Op::Binary(BinaryOp::Xor))
        .then(|| (0..2).find(|&index| is_true(index)))??;
    Some(graph.input(node, 1 - constant))
}

/// The truth value under any negations, and what it is when `value` is `holds`.
pub(crate) fn without_negation(graph: &Graph, mut value: Value, mut holds: bool) -> (Value, bool) {
    for _ in 0..REACH {
        let Some(operand) = negated(graph, value) else { break };
        (value, holds) = (operand, !holds);
    }
    (value, holds)
}

/// The operand of a `sext` or `zext`, and whether it is read as signed.
pub(crate) fn extended(graph: &Graph, value: Value) -> Option<(Value, bool)> {
    let node = graph.producer(value)?;
    match graph.op(node)? {
        Op::Cast(op @ (CastOp::SExt | CastOp::ZExt), _) => {
            Some((graph.input(node, 0), *op == CastOp::SExt))
        }
        _ => None,
    }
}
