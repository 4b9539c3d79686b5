//! What a machine of MP-SPDZ can do, whom it trusts, and what it charges.

use super::{Options, Protocol, Trust};
use crate::interp::Inputs;

/// The machine that a tape is compiled for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Machine {
    /// The program's party numbers must lie below this.
    pub most_parties: u32,
    /// Whether it turns a word of the ring into three rows of bits without a message.
    pub can_split: bool,
    /// Whether it has `trunc_pr`.
    pub can_truncate: bool,
    pub trust: Trust,
    pub prices: Prices,
    /// How much traffic takes as long as a round.
    pub bytes_per_round: f32,
}

/// The bytes that all parties send for one lane, preprocessing included.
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
    #[expect(dead_code, reason = "no tape shuffles yet")]
    pub shuffle: f32,
    #[expect(dead_code, reason = "no tape shuffles yet")]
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
    shuffle_rounds: 4.0,
};

impl Machine {
    pub(super) fn new(options: &Options) -> Machine {
        let is_rep3 = options.protocol == Protocol::Rep3;
        Machine {
            most_parties: if is_rep3 { 3 } else { Inputs::MOST_PARTIES },
            can_split: is_rep3,
            can_truncate: is_rep3 && options.trust != Trust::Nothing,
            trust: options.trust,
            prices: REPLICATED,
            bytes_per_round: 4096.0,
        }
    }

    /// Whether parties may deviate, so that no check can be left to one of them.
    pub(super) fn is_active(&self) -> bool {
        self.trust == Trust::Nothing
    }
}
