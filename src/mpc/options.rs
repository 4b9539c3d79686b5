//! What can be chosen about a compilation.

use super::tape;

/// Which of MP-SPDZ's machines a tape is for. All compute in the ring of 2^64.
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
pub enum Protocol {
    /// Any: words are converted with edaBits and daBits.
    #[default]
    Generic,
    /// Three parties with replicated sharing, which turns shares into bits without a message.
    Rep3,
}

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The machines that the tape must run on.
    pub protocol: Protocol,
    /// Whether independent instructions share rounds.
    pub merge: bool,
    /// The most values in one round.
    pub max_parallel: Option<u32>,
    /// The most registers of each class.
    pub max_registers: Option<u32>,
    /// Whether, under `max_registers`, cheap values are computed again instead of spilled.
    pub remat: bool,
    /// Roughly how many operations a loop may be unrolled into. A longer one stays on the tape.
    pub unroll_budget: u64,
    /// A nest of fork-joins with at least this many iterations is lowered to vectors.
    pub vector_threshold: u64,
    /// Whether to prove the register allocation right, at a cost that grows with the lanes.
    pub check_allocation: bool,
    /// Whether to record each round, for [`Page::rounds`](crate::report::Page::rounds).
    pub trace: bool,
}

impl Default for Options {
    fn default() -> Self {
        let tape::Options { merge, max_parallel, max_registers, remat, check_allocation, trace } =
            tape::Options::default();
        let (unroll_budget, vector_threshold) = (1 << 20, 2048);
        Options {
            protocol: Protocol::default(),
            merge,
            max_parallel,
            max_registers,
            remat,
            unroll_budget,
            vector_threshold,
            check_allocation,
            trace,
        }
    }
}

impl Options {
    pub(super) fn for_tape(&self) -> tape::Options {
        let Options { merge, max_parallel, max_registers, remat, check_allocation, trace, .. } =
            *self;
        tape::Options { merge, max_parallel, max_registers, remat, check_allocation, trace }
    }
}
