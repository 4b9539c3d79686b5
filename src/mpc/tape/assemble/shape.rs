//! How members of different sizes fit into one instruction.
//!
//! `open`, `inputmixed` and `dotprods` have one vector size for all their groups, so each member is
//! spelled out in groups of the greatest common divisor. Products of any sort can be written as
//! `dotprods`, and some as `muls` or `matmuls`.

use crate::mpc::tape::code::Inst;
use crate::mpc::tape::op::{Kind, Op};

/// The arguments that `matmuls` takes for each product.
const PER_MATRIX: u64 = 6;

/// The instruction that a round is written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::mpc::tape) enum Form {
    /// Each group states its own size.
    Sized,
    /// All groups have this many lanes.
    Uniform(u32),
    /// Each group is a product of matrices.
    Matrices,
}

/// The words of bytecode that some members take in each form.
#[derive(Clone, Copy, Debug)]
pub(in crate::mpc::tape) struct Shape {
    /// With each member in the form that suits it best.
    apart: u64,
    sized: Option<u64>,
    matrices: Option<u64>,
    /// In groups of one lane.
    lane_by_lane: u64,
    common_lanes: u32,
}

impl Shape {
    pub(super) fn of(member: Inst<'_>) -> Shape {
        let lanes = member.results[0].lanes();
        let group = member.args.len() as u64 + 2;
        let all = group * u64::from(lanes);
        let uniform = Shape {
            apart: group,
            sized: None,
            matrices: None,
            lane_by_lane: all,
            common_lanes: lanes,
        };
        match (member.op, member.kind()) {
            (Op::MatMul { inner }, _) => {
                let lane_by_lane = (2 * u64::from(inner) + 2) * u64::from(lanes);
                Shape {
                    apart: PER_MATRIX,
                    sized: None,
                    matrices: Some(PER_MATRIX),
                    lane_by_lane,
                    common_lanes: 1,
                }
            }
            (Op::Dot, _) if member.args.len() == 2 => Shape {
                sized: Some(group),
                matrices: Some(PER_MATRIX * u64::from(lanes)),
                ..uniform
            },
            (Op::Input(input), _) if input.is_spelled() => {
                Shape { apart: all, common_lanes: 1, ..uniform }
            }
            (_, Some(Kind::Product | Kind::Open | Kind::Input | Kind::Truncate)) => uniform,
            _ => Shape { sized: Some(group), ..uniform },
        }
    }

    pub(in crate::mpc::tape) fn of_all<'a>(members: impl Iterator<Item = Inst<'a>>) -> Shape {
        members.map(Shape::of).reduce(Shape::with).expect("a round has a member")
    }

    /// Members of one family join at no cost.
    pub(super) fn family(member: Inst<'_>) -> (u8, u32) {
        match Shape::of(member) {
            Shape { sized: Some(_), .. } => (0, 0),
            Shape { matrices: Some(_), .. } => (2, 0),
            Shape { common_lanes, .. } => (1, common_lanes),
        }
    }

    pub(super) fn with(self, other: Shape) -> Shape {
        let both = |a: Option<u64>, b: Option<u64>| Some(a? + b?);
        let (mut a, mut b) = (self.common_lanes, other.common_lanes);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        Shape {
            apart: self.apart + other.apart,
            sized: both(self.sized, other.sized),
            matrices: both(self.matrices, other.matrices),
            lane_by_lane: self.lane_by_lane.saturating_add(other.lane_by_lane),
            common_lanes: a,
        }
    }

    /// The shortest form, and its words.
    pub(in crate::mpc::tape) fn best(self) -> (Form, u64) {
        if let Some(words) = self.sized {
            return (Form::Sized, words);
        }
        let uniform = self.lane_by_lane / u64::from(self.common_lanes);
        match self.matrices {
            Some(words) if words <= uniform => (Form::Matrices, words),
            _ => (Form::Uniform(self.common_lanes), uniform),
        }
    }

    /// The words that it costs to write the members as one instruction.
    pub(super) fn extra_words(self) -> u64 {
        self.best().1.saturating_sub(self.apart)
    }
}
