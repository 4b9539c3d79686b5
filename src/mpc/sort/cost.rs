//! About what each way to sort costs.

use super::{distinct, key_width, network};
use crate::mpc::circuit::{Circuit, Word};
use crate::mpc::machine::Machine;

/// The rounds of a stage of a network, and of a pass of a radix sort, besides those of its bits.
const STAGE_ROUNDS: f32 = 3.0;
const PASS_ROUNDS: f32 = 4.0;
/// About the height of a random search tree, and the mean depth of its nodes, over `ln(nodes)`.
const TREE_HEIGHT: f32 = 3.3;
const TREE_DEPTH: f32 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::mpc) enum Method {
    Network,
    Radix,
    Pivots,
}

/// The size of a sort.
#[derive(Clone, Copy)]
pub(in crate::mpc) struct Task {
    pub rows: u32,
    /// Those of all keys together.
    pub key_bits: u32,
    /// The words that move, the keys among them.
    pub words: u32,
}

impl Task {
    pub(super) fn new(circuit: &Circuit, keys: &[Word], columns: &[Word], rows: u32) -> Task {
        let key_bits = keys.iter().map(|&key| key_width(circuit[key].range)).sum();
        Task { rows, key_bits, words: distinct(&[keys, columns].concat()).0.len() as u32 }
    }

    /// With its cost in bytes, counting a round as the machine does.
    pub(in crate::mpc) fn cheapest(self, machine: &Machine) -> (Method, f32) {
        let costs = [Method::Network, Method::Radix, Method::Pivots].map(|method| {
            let (rounds, bytes) = self.cost(method, machine);
            (method, rounds * machine.bytes_per_round + bytes * self.rows as f32)
        });
        let usable = costs.into_iter().filter(|it| machine.can_shuffle || it.0 == Method::Network);
        usable.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are methods")
    }

    /// Rounds, and bytes for each row.
    fn cost(self, method: Method, machine: &Machine) -> (f32, f32) {
        let (prices, rows, words) = (machine.prices, self.rows as f32, self.words as f32 + 1.0);
        let width = self.key_bits as f32 + rows.log2();
        let (depth, comparison) = (width.log2().ceil(), 2.0 * width * prices.and);
        let to_bits = |width: f32| match machine.can_split {
            true => width * prices.and,
            false => prices.opening + width * prices.edabit,
        };
        let shuffle = words * prices.shuffle;
        match method {
            Method::Network => {
                let (stages, choice) = (
                    network::stages(self.rows) as f32,
                    prices.dabit + 2.0 * words * prices.product,
                );
                (
                    stages * (depth + STAGE_ROUNDS),
                    stages * (to_bits(width) + comparison + choice) / 2.0,
                )
            }
            Method::Radix => {
                let (passes, placing) =
                    (self.key_bits as f32, prices.dabit + prices.product + prices.opening);
                let bit = to_bits(passes / 2.0) + passes * prices.and;
                (
                    passes * (prices.shuffle_rounds + PASS_ROUNDS + passes.log2()),
                    passes * (shuffle + placing + bit),
                )
            }
            Method::Pivots => {
                let (levels, each) = (TREE_HEIGHT * rows.ln(), TREE_DEPTH * rows.ln());
                let rounds = prices.shuffle_rounds + (levels + 1.0) * (depth + 1.0);
                (rounds, shuffle + to_bits(width) + (each + 2.0) * comparison)
            }
        }
    }
}
