//! What a machine of MP-SPDZ can do, whom it trusts, and what it charges.

use super::tape::BATCH;
use super::{Network, Options, Protocol, Trust};
use crate::interp::Inputs;

/// What a round is worth if no network is given: a third of a millisecond at 100 Mbit/s.
const BYTES_PER_ROUND: f32 = 4096.0;
/// A batch of edaBits takes a round for each of their bits, and so many more.
const EDABIT_SETUP_ROUNDS: f32 = 4.0;

/// The machine that a tape is compiled for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Machine {
    /// The program's party numbers must lie below this.
    pub most_parties: u32,
    /// Whether it turns a word of the ring into three rows of bits without a message.
    pub can_split: bool,
    /// Whether it has `trunc_pr`.
    pub can_truncate: bool,
    /// Whether `applyshuffle` can be relied on. With active security it checks that its switches
    /// are bits by one sum, in which a party could have its errors cancel.
    pub can_shuffle: bool,
    pub trust: Trust,
    pub prices: Prices,
    pub network: Option<Network>,
    /// How much traffic takes as long as a round.
    pub bytes_per_round: f32,
}

/// A program of MP-SPDZ that runs the parties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub(super) enum Engine {
    #[strum(serialize = "replicated-ring-party.x")]
    Replicated,
    #[strum(serialize = "malicious-rep-ring-party.x")]
    MaliciousReplicated,
    #[strum(serialize = "ps-rep-ring-party.x")]
    PostSacrifice,
    #[strum(serialize = "rep4-ring-party.x")]
    Rep4,
    #[strum(serialize = "semi2k-party.x")]
    Semi2k,
    #[strum(serialize = "spdz2k-party.x")]
    Spdz2k,
}

/// The bytes that the planner expects all parties to send for one lane, preprocessing included.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prices {
    pub input: f32,
    pub product: f32,
    pub and: f32,
    pub opening: f32,
    pub truncation: f32,
    pub dabit: f32,
    /// For each bit of an edaBit.
    pub edabit: f32,
    /// For each word that `applyshuffle` moves, and the rounds of that instruction.
    pub shuffle: f32,
    pub shuffle_rounds: f32,
}

const REPLICATED: Prices = Prices {
    input: 8.0,
    product: 24.0,
    and: 3.0 / 8.0,
    opening: 24.0,
    truncation: 32.0,
    dabit: 25.0,
    edabit: 2.5,
    shuffle: 48.0,
    shuffle_rounds: 3.0,
};

impl Machine {
    pub(super) fn new(options: &Options) -> Machine {
        let is_rep3 = options.protocol == Protocol::Rep3;
        Machine {
            most_parties: options.parties.unwrap_or(if is_rep3 { 3 } else { Inputs::MOST_PARTIES }),
            can_split: is_rep3,
            can_truncate: is_rep3 && options.trust != Trust::Nothing,
            can_shuffle: options.trust != Trust::Nothing,
            trust: options.trust,
            prices: REPLICATED,
            network: options.network,
            bytes_per_round: options
                .network
                .map_or(BYTES_PER_ROUND, |it| it.bytes_per_round() as f32),
        }
    }

    /// The natural choice for so many `parties`. One with active security refuses a tape that
    /// `is_semi_honest`.
    pub(super) fn engine(&self, parties: u32, is_semi_honest: bool) -> Engine {
        match (parties, self.is_active()) {
            (3, false) => Engine::Replicated,
            (3, true) if self.can_split => Engine::PostSacrifice,
            (3, true) => Engine::MaliciousReplicated,
            (4, _) if !is_semi_honest => Engine::Rep4,
            (_, false) => Engine::Semi2k,
            (_, true) => Engine::Spdz2k,
        }
    }

    /// The rounds until the first batch of edaBits of `length` is made, and what later batches'
    /// rounds are worth in bytes for each edaBit. Only a plan for a given network minds them.
    pub(super) fn edabit_delay(&self, length: f32) -> (f32, f32) {
        let rounds = if self.network.is_some() { length + EDABIT_SETUP_ROUNDS } else { 0.0 };
        (rounds, rounds * self.bytes_per_round / BATCH as f32)
    }

    /// Whether parties may deviate, so that no check can be left to one of them.
    pub(super) fn is_active(&self) -> bool {
        self.trust == Trust::Nothing
    }
}
