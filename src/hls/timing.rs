//! How long each node takes, and what fits in a cycle. Times are in picoseconds.

use super::Options;
use crate::analysis::Ranges;
use crate::analysis::induction::known_int;
use crate::error::{Error, Result};
use crate::ir::{BinaryOp, CastOp, Condition, Flags, Graph, Node, Op, Type, Value};
pub(super) use crate::passes::delays::{LUT, levels};
use crate::passes::delays::{adder, equality, multiplier};

/// How much of a cycle is gone before logic starts: registers at both ends, and one mux.
pub(super) const START: u32 = 4000;
/// Winning a memory's port, and telling the stage.
pub(super) const PORT: u32 = 3 * LUT;

/// The length of a cycle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    pub period: u32,
}

impl Clock {
    pub fn new(nanoseconds: f64) -> Result<Clock> {
        if !Options::PERIODS.contains(&nanoseconds) {
            let (shortest, longest) = Options::PERIODS.into_inner();
            return Err(Error::new(format!(
                "a clock's period is {shortest} to {longest} nanoseconds"
            )));
        }
        Ok(Clock { period: (nanoseconds * 1000.0) as u32 })
    }

    /// How many bits of a factor one stage of a multiplier of this width takes.
    pub fn factor_bits(self, width: u32) -> u32 {
        let fits = |&bits: &u32| START + multiplier(width, bits) <= self.period;
        [64, 32, 16, 8, 4].into_iter().find(fits).unwrap_or(2)
    }
}

/// The bits of a wire of this type.
pub(super) fn width(graph: &Graph, ty: Type) -> u32 {
    match graph.types().arms(ty) {
        Some(arms) => levels(arms, 2),
        None => graph.types().bits(ty).unwrap_or(0) as u32,
    }
}

/// The delay of a pure node. It is 0 for what is only wiring.
pub(super) fn delay(graph: &Graph, ranges: &Ranges, node: Node) -> u32 {
    let bits = |value: Value| width(graph, graph.ty(value));
    let free_bits = |index: usize| {
        let value = graph.input(node, index);
        let known = ranges.facts(value).map_or(0, |f| (f.zeros() | f.ones()).count_ones());
        bits(value).saturating_sub(known)
    };
    let has_constant = || graph.inputs(node).any(|input| known_int(graph, input).is_some());
    match graph.op(node) {
        Some(&Op::Binary(op)) => match op {
            BinaryOp::Add | BinaryOp::Sub => adder(bits(graph.output(node, 0))),
            BinaryOp::Mul => {
                let factor = graph.inputs(node).map(|factor| unextended_width(graph, factor));
                multiplier(bits(graph.output(node, 0)), factor.min().unwrap_or(0))
            }
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => {
                let is_fixed = known_int(graph, graph.input(node, 1)).is_some();
                let steps = levels(bits(graph.output(node, 0)), 2).min(free_bits(1));
                if is_fixed { 0 } else { LUT * steps }
            }
            _ if has_constant() || graph.flags(node).contains(Flags::DISJOINT) => 0,
            _ => LUT,
        },
        Some(Op::Compare(Condition::Eq | Condition::Ne)) => equality(free_bits(0) + free_bits(1)),
        Some(Op::Compare(_)) => adder(bits(graph.input(node, 0))),
        Some(Op::Select) => LUT,
        Some(Op::Match(table))
            if table.cases.iter().all(|(k, arm)| k.to_u64() == Some((*arm).into())) =>
        {
            LUT
        }
        Some(Op::Match(table)) => {
            LUT * (levels(free_bits(0), 4) + levels(table.cases.len() as u32, 4))
        }
        Some(Op::ExtractLane) => LUT * free_bits(1).saturating_sub(3).max(1),
        _ => 0,
    }
}

/// The bits of `value` below the zeros that a `zext` gave it.
pub(super) fn unextended_width(graph: &Graph, value: Value) -> u32 {
    let value = graph.source(value);
    let extension = graph
        .producer(value)
        .filter(|&node| matches!(graph.op(node), Some(Op::Cast(CastOp::ZExt, _))));
    match graph.constant_bits(value) {
        Some(constant) => (constant.to_big(false).bits() as u32).max(1),
        None => width(graph, graph.ty(extension.map_or(value, |node| graph.input(node, 0)))),
    }
}

/// Whether a pure node only moves bits.
pub(super) fn is_wiring(graph: &Graph, node: Node) -> bool {
    match graph.op(node) {
        Some(Op::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)) => {
            known_int(graph, graph.input(node, 1)).is_some()
        }
        op => matches!(op, Some(Op::Const(..) | Op::Cast(..) | Op::Freeze)),
    }
}
