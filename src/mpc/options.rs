//! What can be chosen about a compilation.

use super::tape;
use crate::error::Error;
use crate::interp::Inputs;

/// So many operations are compiled in a few seconds, and still make a tape that parties can load.
const UNROLL_BUDGET: u64 = 1 << 20;
/// A narrower nest is unrolled: each lane then keeps its own range, constants and arrival time.
const VECTOR_THRESHOLD: u64 = 512;
/// Each vector of this many lanes takes tens of megabytes at each party.
const MAX_LANES: u32 = 1 << 22;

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
    /// Nothing: all parties together cast each input to its type. For machines with active
    /// security.
    Nothing,
}

/// What joins the parties.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Network {
    /// The milliseconds that a message takes from one party to another.
    pub latency: f64,
    /// The megabits that it carries in a second, for all parties together.
    pub bandwidth: f64,
}

impl Network {
    /// How much traffic takes as long as a round.
    pub(super) fn bytes_per_round(self) -> f64 {
        self.seconds(1.0, 0.0) / self.seconds(0.0, 1.0)
    }

    pub(super) fn seconds(self, rounds: f64, bytes: f64) -> f64 {
        rounds * self.latency / 1e3 + bytes * 8.0 / (self.bandwidth * 1e6)
    }
}

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The machines that the tape must run on.
    pub protocol: Protocol,
    /// What the tape does not check.
    pub trust: Trust,
    /// How many parties there are, from 2 to 64. The tape then stops on any other number.
    pub parties: Option<u32>,
    /// What the planner weighs rounds against traffic by. Without it, a round is worth 4 kB.
    pub network: Option<Network>,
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
    /// Whether the result is a circuit of gates, which reveals nothing and takes a float's own
    /// bits.
    pub(crate) for_gates: bool,
    /// Whether loops and tables stay as they are written, since only rounds gain by regrouping
    /// them.
    pub(crate) in_order: bool,
}

impl Default for Options {
    fn default() -> Self {
        let tape = tape::Options::default();
        Options {
            protocol: Protocol::default(),
            trust: Trust::default(),
            parties: tape.parties,
            network: None,
            merge: tape.merge,
            max_parallel: tape.max_parallel,
            max_registers: tape.max_registers,
            remat: tape.remat,
            unroll_budget: UNROLL_BUDGET,
            vector_threshold: VECTOR_THRESHOLD,
            max_lanes: MAX_LANES,
            check_allocation: tape.check_allocation,
            trace: tape.trace,
            for_gates: false,
            in_order: false,
        }
    }
}

impl Options {
    /// Refuses what no machine is like.
    pub(super) fn check(&self) -> Result<(), Error> {
        let (most, range) = (Inputs::MOST_PARTIES, 1e-6..=1e9);
        match (self.parties, self.network) {
            (Some(parties), _) if !(2..=most).contains(&parties) => {
                Err(Error::new(format!("there must be from 2 to {most} parties, not {parties}")))
            }
            (Some(parties), _) if parties != 3 && self.protocol == Protocol::Rep3 => {
                Err(Error::new(format!("the protocol `rep3` needs 3 parties, not {parties}"))
                    .with_help("`generic` takes any number"))
            }
            (_, Some(it)) if !range.contains(&it.latency) || !range.contains(&it.bandwidth) => {
                Err(Error::new("the latency and the bandwidth must be from 1e-6 to 1e9"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn for_tape(&self) -> tape::Options {
        tape::Options {
            merge: self.merge,
            max_parallel: self.max_parallel,
            max_registers: self.max_registers,
            remat: self.remat,
            check_allocation: self.check_allocation,
            trace: self.trace,
            parties: self.parties,
        }
    }
}
