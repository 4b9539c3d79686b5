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

/// What a tape takes the parties' word for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trust {
    /// That they follow the protocol. Each checks that its own inputs lie within their types, and
    /// machines with active security refuse a tape that relies on that.
    #[default]
    Protocol,
    /// That, and that every input lies within its type, as MP-SPDZ's own programs assume. A party
    /// that gives another value can learn more than the outputs should show.
    Inputs,
    /// Nothing: all parties together cast each input to its type. For machines with active security.
    Nothing,
}

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The machines that the tape must run on.
    pub protocol: Protocol,
    /// What the tape does not check.
    pub trust: Trust,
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
    /// The most lanes of a vector that a loop works on. A wider loop runs in strips.
    pub max_lanes: u32,
    /// Whether to prove the register allocation right, at a cost that grows with the lanes.
    pub check_allocation: bool,
    /// Whether to record each round, for [`Page::rounds`](crate::report::Page::rounds).
    pub trace: bool,
}

impl Default for Options {
    fn default() -> Self {
        let tape::Options { merge, max_parallel, max_registers, remat, check_allocation, trace } =
            tape::Options::default();
        let (unroll_budget, vector_threshold) = (1 << 20, 512);
        Options {
            protocol: Protocol::default(),
            trust: Trust::default(),
            merge,
            max_parallel,
            max_registers,
            remat,
            unroll_budget,
            vector_threshold,
            max_lanes: 1 << 22,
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
