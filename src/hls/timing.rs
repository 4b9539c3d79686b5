//! How long each node takes, and what fits in a cycle. Times are in picoseconds.

use super::Options;
use crate::analysis::Ranges;
use crate::analysis::induction::known_int;
use crate::device::{Device, Price, levels};
use crate::error::{Error, Result};
use crate::ir::{BinaryOp, CastOp, Condition, Flags, Graph, Hardware, Node, Op, Type, Value};

/// The keys of notes: on a part of a product, how many it has; on a `freeze`, the registers that it
/// stands for.
pub(super) const PIECES: &str = "hls.pieces";
pub(super) const REGISTERS: &str = "hls.registers";

/// The length of a cycle on a device.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock<'a> {
    pub device: &'a Device,
    pub period: u32,
}

impl Clock<'_> {
    pub fn new(device: &Device, nanoseconds: f64) -> Result<Clock<'_>> {
        if !Options::PERIODS.contains(&nanoseconds) {
            let (shortest, longest) = Options::PERIODS.into_inner();
            return Err(Error::new(format!(
                "a clock's period is {shortest} to {longest} nanoseconds"
            )));
        }
        Ok(Clock { device, period: (nanoseconds * 1000.0) as u32 })
    }

    pub fn lut(self) -> u32 {
        self.device.lut()
    }

    /// How much of a cycle is gone before logic starts: registers at both ends, and one mux.
    pub fn start(self) -> u32 {
        self.device.registers() + self.lut()
    }

    /// How many bits of a factor one stage of a multiplier of this width takes.
    pub fn factor_bits(self, width: u32) -> u32 {
        let fits =
            |&bits: &u32| self.start() + self.device.multiplier(width, bits).delay <= self.period;
        let in_luts = || [64, 32, 16, 8, 4].into_iter().find(fits).unwrap_or(2);
        self.device.dsp().map_or_else(in_luts, |dsp| dsp.bits()[1] - 1)
    }

    /// How many bits of a quotient a cycle gives, with a divisor of this width.
    pub fn quotient_bits(self, width: u32) -> u32 {
        let step = self.device.adder(width + 2).delay + self.lut();
        (self.period.saturating_sub(self.start()) / step).max(1)
    }

    /// A product of signed factors with these widths, cut to `width` bits.
    pub fn product(self, [a, b]: [u32; 2], width: u32) -> Price {
        let in_block = self.device.dsp().map(|dsp| Price { delay: dsp.delay(), luts: dsp.luts() });
        // The narrower factor of a slice has a sign that is always 0.
        in_block.unwrap_or_else(|| self.device.multiplier(width, a.min(b) - u32::from(a != b)))
    }

    /// The delay of a pure node. It is 0 for what is only wiring.
    pub fn delay(self, graph: &Graph, ranges: &Ranges, node: Node) -> u32 {
        let (device, lut) = (self.device, self.lut());
        let bits = |value: Value| width(graph, graph.ty(value));
        let free_bits = |index: usize| {
            let value = graph.input(node, index);
            let known = ranges.facts(value).map_or(0, |f| (f.zeros() | f.ones()).count_ones());
            bits(value).saturating_sub(known)
        };
        let own = || bits(graph.output(node, 0));
        let has_constant = || graph.inputs(node).any(|input| known_int(graph, input).is_some());
        // A LUT of six inputs holds two gates or selects in a row.
        let gate = lut / ((device.lut_inputs() - 1) / 2).max(1);
        let tree = |leaves: u32| lut * levels(leaves, device.lut_inputs());
        match graph.op(node) {
            _ if is_wiring(graph, node) => 0,
            Some(&Op::Binary(op)) => match op {
                BinaryOp::Add if has_constant() => device.incrementer(own()).delay,
                BinaryOp::Add | BinaryOp::Sub => device.adder(own()).delay,
                BinaryOp::Mul => {
                    let factor = graph.inputs(node).map(|factor| unextended_width(graph, factor));
                    self.product([factor.min().unwrap_or(1); 2], own()).delay
                }
                _ if is_shift(op) => device.shifter(own(), free_bits(1)).delay,
                _ if has_constant() || graph.flags(node).contains(Flags::DISJOINT) => 0,
                _ => gate,
            },
            Some(Op::Hardware(Hardware::Product(_))) => {
                self.product([0, 1].map(|index| bits(graph.input(node, index))), own()).delay
            }
            Some(Op::Compare(Condition::Eq | Condition::Ne)) => {
                device.equality(free_bits(0) + free_bits(1)).delay
            }
            Some(Op::Compare(_)) => device.comparator(bits(graph.input(node, 0))).delay,
            Some(Op::Select) => gate,
            Some(Op::Match(table))
                if table.cases.iter().all(|(k, arm)| k.to_u64() == Some((*arm).into())) =>
            {
                lut
            }
            Some(Op::Match(table)) => tree(free_bits(0)) + tree(table.cases.len() as u32),
            Some(Op::ExtractLane) => lut * (1 + free_bits(1).saturating_sub(device.lut_inputs())),
            _ => 0,
        }
    }
}

/// The bits of a wire of this type.
pub(super) fn width(graph: &Graph, ty: Type) -> u32 {
    match graph.types().arms(ty) {
        Some(arms) => levels(arms, 2),
        None => graph.types().bits(ty).unwrap_or(0) as u32,
    }
}

/// The bits of the quotient and of the divisor, for a division that is still whole.
pub(super) fn division_widths(graph: &Graph, node: Node) -> [u32; 2] {
    let [both, bits] =
        [graph.output(node, 0), graph.input(node, 1)].map(|it| width(graph, graph.ty(it)));
    [both - bits, bits]
}

/// The bits of `value` below the zeros that a `zext` gave it.
fn unextended_width(graph: &Graph, value: Value) -> u32 {
    let value = graph.source(value);
    let extension = graph
        .producer(value)
        .filter(|&node| matches!(graph.op(node), Some(Op::Cast(CastOp::ZExt, _))));
    match graph.constant_bits(value) {
        Some(constant) => (constant.to_big(false).bits() as u32).max(1),
        None => width(graph, graph.ty(extension.map_or(value, |node| graph.input(node, 0)))),
    }
}

pub(super) fn is_shift(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr)
}

/// Whether a pure node only moves bits.
pub(super) fn is_wiring(graph: &Graph, node: Node) -> bool {
    match graph.op(node) {
        Some(&Op::Binary(op)) if is_shift(op) => known_int(graph, graph.input(node, 1)).is_some(),
        op => matches!(op, Some(Op::Const(..) | Op::Cast(..) | Op::Freeze)),
    }
}

/// What `node` does, if it is dear enough for several to share an operator.
pub(super) fn shareable(graph: &Graph, node: Node) -> Option<BinaryOp> {
    match *graph.op(node)? {
        Op::Hardware(Hardware::Product(_)) => Some(BinaryOp::Mul),
        Op::Binary(op) if is_shift(op) && !is_wiring(graph, node) => Some(op),
        _ => None,
    }
}

/// Into how many DSP blocks or slices the product is cut that `node` is a part of.
pub(super) fn pieces(graph: &Graph, node: Node) -> u32 {
    graph.note(graph.notes(node), PIECES).and_then(|it| it.parse().ok()).unwrap_or(1)
}

/// The cycles for which a pragma has `node` hold its result back.
pub(super) fn registers(graph: &Graph, node: Node) -> u32 {
    graph.note(graph.notes(node), REGISTERS).and_then(|it| it.parse().ok()).unwrap_or(0)
}
