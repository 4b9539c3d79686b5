//! What an instruction costs on each kind of target.

use egg::Id;

use super::space::Summary;
use crate::device::{Device, Price};
use crate::ir::BinaryOp::*;
use crate::ir::{Condition, Flags, Intrinsic};
use crate::rules::{Instruction, Opcode};

/// What `rewrite` and the passes on loops make small.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum CostModel {
    /// The number of instructions. Among as many, fewer products and quotients are better.
    #[default]
    Instructions,
    /// The area and the delay of logic.
    Hardware,
    /// The rounds of secure computation, and then its products.
    Mpc,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub area: u64,
    pub delay: u64,
}

/// What the models look at.
struct Operation {
    opcode: Opcode,
    flags: Flags,
    /// That of the operands.
    width: u64,
    /// The last operand, if it is a constant.
    constant: Option<u64>,
}

impl CostModel {
    /// The area that one unit of delay is worth.
    pub(super) fn price_of_delay(self) -> u64 {
        match self {
            CostModel::Instructions => 0,
            // Set by hand, so that depth decides only between terms of about the same area.
            CostModel::Hardware => 8,
            // A round outweighs the gates of any one operation.
            CostModel::Mpc => 1 << 16,
        }
    }

    pub(super) fn cost(
        self,
        device: &Device,
        instruction: Instruction<Id>,
        summary: impl Fn(Id) -> Summary,
    ) -> Cost {
        let Summary { width, constant, .. } =
            summary(instruction.operands[instruction.opcode.arity() - 1]);
        let operation = Operation {
            opcode: instruction.opcode,
            flags: instruction.flags,
            width: width.into(),
            constant,
        };
        let (area, delay) = match self {
            CostModel::Instructions => (operation.instructions(), 0),
            CostModel::Hardware => operation.hardware(device),
            CostModel::Mpc => operation.mpc(),
        };
        Cost { area, delay }
    }
}

impl Operation {
    /// A slow instruction costs only a little more, so fewer instructions always win.
    fn instructions(&self) -> u64 {
        const INSTRUCTION: u64 = 64;
        match self.opcode {
            Opcode::Binary(Mul) => INSTRUCTION + 1,
            opcode if opcode.is_division() => INSTRUCTION + 4,
            _ => INSTRUCTION,
        }
    }

    /// The depth of a binary tree over the bits.
    fn levels(&self) -> u64 {
        self.width.next_power_of_two().ilog2().into()
    }

    /// Lookup tables, and levels of them. Even wires count as one table, so that less code wins.
    fn hardware(&self, device: &Device) -> (u64, u64) {
        use Intrinsic::*;
        let (width, bits) = (self.width, self.width as u32);
        let weigh = |it: Price| (u64::from(it.luts), u64::from(it.delay.div_ceil(device.lut())));
        let (adder, carry) = weigh(device.adder(bits));
        let product = device.dsp().map_or(device.multiplier(bits, bits), |dsp| {
            let blocks = bits.div_ceil(dsp.bits()[1]);
            Price { delay: dsp.delay(), luts: dsp.luts() * blocks * (blocks + 1) / 2 }
        });
        let (tables, delay) = match (self.opcode, self.constant) {
            (Opcode::Cast(_) | Opcode::Intrinsic(BSwap | BitReverse), _) => (0, 0),
            (
                Opcode::Binary(And | Or | Xor | Shl | LShr | AShr) | Opcode::Intrinsic(Fshl | Fshr),
                Some(_),
            ) => (0, 0),
            (Opcode::Binary(Or), _) if self.flags.contains(Flags::DISJOINT) => (0, 0),
            (Opcode::Binary(And | Or | Xor) | Opcode::Select, _) => (width, 1),
            (Opcode::Binary(Mul), Some(factor)) => {
                (adder * u64::from(factor.count_ones()), 2 * carry)
            }
            (Opcode::Binary(Mul), None) => weigh(product),
            (Opcode::Binary(UDiv | SDiv | URem | SRem), _) => {
                (width * (2 * adder + width), width * carry)
            }
            (Opcode::Compare(Condition::Eq | Condition::Ne), _) => weigh(device.equality(2 * bits)),
            (Opcode::Compare(_), _) => weigh(device.comparator(bits)),
            (Opcode::Binary(Add | Sub), _) => (adder, carry),
            (Opcode::Intrinsic(SMin | SMax | UMin | UMax | Abs), _) => (adder + width, carry + 1),
            _ => weigh(device.shifter(bits, bits)),
        };
        (tables + 1, delay)
    }

    /// And gates, of which a product of words counts as 64, and rounds. Every operand that is not
    /// a constant is taken to be secret.
    fn mpc(&self) -> (u64, u64) {
        use Intrinsic::*;
        let (width, levels) = (self.width, self.levels());
        let product = if width == 1 { 1 } else { 64 };
        // A result that may wrap has to be cut to its width sooner or later.
        let cut = if self.flags.intersects(Flags::NSW | Flags::NUW) { 0 } else { 2 * width };
        match (self.opcode, self.constant) {
            (Opcode::Binary(Add | Sub), _) | (Opcode::Binary(Mul | Shl), Some(_)) => (cut, 0),
            (Opcode::Cast(_) | Opcode::Binary(Xor) | Opcode::Intrinsic(BSwap | BitReverse), _) => {
                (0, 0)
            }
            (Opcode::Binary(And | Or | LShr | AShr) | Opcode::Intrinsic(Fshl | Fshr), Some(_)) => {
                (0, 0)
            }
            (Opcode::Binary(And | Or), None) => (width, 1),
            (Opcode::Binary(Mul), None) => (product + cut, 1),
            (Opcode::Select, _) => (product, 1),
            (Opcode::Compare(_), _) => (2 * width, levels + 1),
            (Opcode::Intrinsic(SMin | SMax | UMin | UMax | Abs), _) => {
                (2 * width + product, levels + 2)
            }
            (Opcode::Binary(UDiv | SDiv | URem | SRem), Some(_)) => (width * width, 2 * levels),
            (Opcode::Binary(UDiv | SDiv | URem | SRem), None) => {
                (2 * width * width, width * levels)
            }
            _ => (width * levels, levels),
        }
    }
}
