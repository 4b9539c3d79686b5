//! The rounds and the traffic of a run, as each machine of MP-SPDZ 0.4.2 reports them.
//!
//! The forms are from its source, at its default options, and the numbers were measured on tapes of
//! one instruction.

use std::iter::Sum;
use std::ops::{Add, Mul};

use super::machine::{Engine, Machine};
use super::tape::{Amount, BATCH, Figures, Tally, Work};

/// What real parties would report of a run, preprocessing included.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// How many they are.
    pub parties: u32,
    /// The program of MP-SPDZ that they run.
    pub machine: &'static str,
    /// The setting that it was built with, if the figures hold only for that.
    pub built_with: Option<&'static str>,
    /// Party 0's rounds, if the machine's charges are known.
    pub run_rounds: Option<u64>,
    /// What all parties send, if the machine's charges are known.
    pub bytes: Option<u64>,
    /// How long those take on the [`Network`](super::Network), if one was given.
    pub seconds: Option<f64>,
}

impl Estimate {
    pub(super) fn new(machine: &Machine, figures: &Figures, tally: &Tally) -> Estimate {
        let engine = machine.engine(figures.parties, figures.is_semi_honest);
        let cost = match engine {
            Engine::Replicated => Some(tally.iter().map(replicated).sum::<Cost>() + seeds(tally)),
            Engine::MaliciousReplicated => Some(malicious(tally)),
            Engine::Rep4 => Some(rep4(tally)),
            Engine::Semi2k if figures.parties == 2 => Some(tally.iter().map(semi2k).sum()),
            Engine::PostSacrifice | Engine::Semi2k | Engine::Spdz2k => None,
        };
        let time =
            |(cost, network): (Cost, super::Network)| network.seconds(cost.rounds, cost.bytes);
        Estimate {
            parties: figures.parties,
            machine: engine.into(),
            built_with: cost.filter(|_| engine == Engine::Semi2k).map(|_| "USE_KOS"),
            run_rounds: cost.map(|cost| cost.rounds as u64),
            bytes: cost.map(|cost| cost.bytes as u64),
            seconds: cost.zip(machine.network).map(time),
        }
    }
}

/// `replicated-ring-party.x`. Party 0 counts only the rounds in which it sends or receives.
fn replicated((work, amount): (Work, Amount)) -> Cost {
    let sent = |rounds, bytes| sent(amount, cost(rounds, 0), bytes);
    match work {
        Work::Inputs(lowest) => sent(u32::from(lowest < 2), 8.0),
        Work::BitInputs(lowest) => sent(u32::from(lowest < 2), 0.125) + SEED * amount.instructions,
        Work::Products | Work::Openings | Work::BitOpenings => sent(1, 24.0),
        Work::Ands => sent(1, 0.375),
        Work::Truncations => sent(2, 32.0),
        Work::PrivateOutputs => sent(0, 8.0),
        Work::OutputsTo(party) => sent(u32::from(party != 1), 0.0),
        Work::Shuffles => sent(3, 48.0),
        Work::AndWords | Work::Checks | Work::ShuffleLayers => Cost::default(),
        Work::DaBits => {
            batches(amount.terms, in_words(even_batch(amount, BATCH)), cost(2, 0), 24.0)
        }
        // Two parties each give a number in both domains, and a ripple adder sums the bits.
        Work::EdaBits(length) => {
            let (each, bytes) = (cost(length + 2, 0) + SEED * 2, 16.0 + 0.625 * f64::from(length));
            batches(amount.terms, edabit_batch(amount, BATCH), each, bytes)
        }
    }
}

/// Three parties agree on the seeds of their generators.
const SEED: Cost = cost(1, 48);

/// What the first edaBit takes beyond its batch.
fn seeds(tally: &Tally) -> Cost {
    SEED * (3 * u64::from(edabit_bits(tally) > 0))
}

/// `malicious-rep-ring-party.x`: each product uses up a triple, and hashes confirm what is opened.
fn malicious(tally: &Tally) -> Cost {
    const HASH: Cost = cost(1, 192);
    let charge = |(work, amount): (Work, Amount)| match work {
        Work::Products => {
            let triples = batches(amount.terms, even_batch(amount, BATCH), cost(5, 486), 117.0);
            let checks = amount.instructions.min(tally.of(Work::Openings).instructions);
            let opened = sent(Amount { lanes: amount.terms, ..amount }, cost(1, 0), 48.0);
            cost(3, 336) + triples + opened + HASH * checks
        }
        Work::Ands => bit_triples(amount.terms, amount.announced),
        // Both masked operands are opened in whole words, however narrow.
        Work::AndWords => sent(amount, cost(1, 0), 48.0),
        Work::Openings | Work::BitOpenings => sent(amount, cost(1, 0) + HASH, 24.0),
        Work::Checks => HASH * amount.instructions,
        Work::DaBits => {
            cost(4, 376) + batches(amount.terms, even_batch(amount, BATCH), cost(8, 500), 153.0)
        }
        Work::EdaBits(length) => {
            let (size, bytes) = match is_in_fours(amount.announced) {
                true => (FOURS, 216.5 + 24.75 * f64::from(length)),
                false => (FIVES, 438.0 + 32.0 * f64::from(length)),
            };
            batches(amount.terms, size, cost(3 * length + 39, 0), bytes)
        }
        Work::Inputs(_)
        | Work::BitInputs(_)
        | Work::Truncations
        | Work::Shuffles
        | Work::ShuffleLayers
        | Work::PrivateOutputs
        | Work::OutputsTo(_) => replicated((work, amount)),
    };
    // The adders of edaBits have triples of their own, in batches as large as the program's.
    let adders = bit_triples(edabit_bits(tally), tally.of(Work::Ands).announced);
    tally.iter().map(charge).sum::<Cost>() + adders + seeds(tally) * 2 + HASH
}

/// The least batches that cutting and choosing makes safe, in buckets of four and of five.
const FOURS: u64 = 10_368;
const FIVES: u64 = 1_024;

/// MP-SPDZ takes the smaller buckets if their least batch is within a tenth of what is wanted.
fn is_in_fours(wanted: u64) -> bool {
    wanted.saturating_add(wanted / 10) >= FOURS
}

/// Triples for `gates` and gates. One batch holds all that were announced, in words.
fn bit_triples(gates: u64, announced: u64) -> Cost {
    let words = if announced == 0 { BATCH } else { announced.div_ceil(64) };
    let (least, bytes) = if is_in_fours(words) { (FOURS, 240.0) } else { (FIVES, 312.0) };
    batches(gates.div_ceil(64), words.max(least), cost(7, 1_000), bytes)
}

/// `rep4-ring-party.x`. Once a domain has multiplied, each check there compares hashes.
fn rep4(tally: &Tally) -> Cost {
    const HASH: Cost = cost(1, 128);
    let check = |works: &[Work]| {
        cost(1, 1_536) * u64::from(works.iter().any(|&work| tally.of(work).instructions > 0))
    };
    let (ring, bits) = (check(&[Work::Products, Work::DaBits]), check(&[Work::Ands]));
    let charge = |(work, amount): (Work, Amount)| match work {
        Work::Inputs(_) => sent(amount, cost(2, 0), 16.0) + cost(2, 128),
        Work::BitInputs(_) => sent(Amount { lanes: amount.terms, ..amount }, cost(5, 384), 16.0),
        Work::Products => sent(amount, cost(1, 0), 48.0),
        Work::Ands => sent(amount, cost(1, 0), 0.75),
        Work::Openings => sent(amount, cost(1, 0) + HASH + ring * 2, 32.0),
        Work::BitOpenings => sent(amount, cost(1, 0) + HASH + bits, 32.0),
        Work::PrivateOutputs => sent(amount, cost(1, 0) + HASH, 32.0),
        Work::Checks => (ring + bits) * amount.instructions,
        Work::AndWords | Work::OutputsTo(_) => Cost::default(),
        Work::Truncations | Work::Shuffles | Work::ShuffleLayers => {
            unreachable!("the machine refuses such a tape")
        }
        Work::DaBits => batches(amount.terms, even_batch(amount, BATCH), cost(3, 32), 64.0),
        Work::EdaBits(length) => {
            let (each, bytes) = (cost(3 * length + 9, 1_792), 4.5 + 2.25 * f64::from(length));
            batches(amount.terms, edabit_batch(amount, BATCH), each, bytes)
        }
    };
    tally.iter().map(charge).sum::<Cost>() + ring * 3 + bits * 4
}

/// Two `semi2k-party.x` with KOS's oblivious transfer. They count a message and its answer as two.
fn semi2k((work, amount): (Work, Amount)) -> Cost {
    /// The greatest batch of preprocessing.
    const MOST: u64 = 1_000;
    const SWAP: Cost = cost(2, 0);
    const KEYS: Cost = cost(1, 32);
    // The parties first agree on the kind of transfer.
    let made = |size, each, bytes| SWAP + batches(amount.terms, size, each, bytes);
    match work {
        Work::Inputs(_) | Work::AndWords | Work::Checks => Cost::default(),
        Work::BitInputs(_) => KEYS * amount.instructions,
        Work::Products => {
            let opened = sent(Amount { lanes: amount.terms, ..amount }, SWAP, 32.0);
            opened + made(even_batch(amount, MOST), cost(2, 8_192), 3_072.0)
        }
        Work::Ands => {
            let size = in_words(even_batch(amount, 64 * MOST));
            sent(amount, SWAP, 0.5) + made(size, cost(2, 8_192), 32.25)
        }
        Work::Openings | Work::BitOpenings | Work::PrivateOutputs => sent(amount, SWAP, 16.0),
        Work::OutputsTo(_) => batches(amount.terms, MOST, KEYS, 0.0),
        // Each party's network takes a product for each switch.
        Work::Shuffles => {
            cost(0, 32) * (2 * amount.terms)
                + batches(2 * amount.terms, MOST.min(2 * amount.terms), cost(2, 8_192), 3_072.0)
        }
        Work::ShuffleLayers => SWAP * (2 * amount.lanes),
        Work::Truncations => unreachable!("only three parties truncate"),
        Work::DaBits => made(even_batch(amount, BATCH), cost(2, 6_000), 24.0),
        Work::EdaBits(length) => {
            let (each, bytes) = (cost(2 * length + 5, 10_400), 30.6 + 32.75 * f64::from(length));
            made(edabit_batch(amount, MOST), each, bytes)
        }
    }
}

/// The bits of all edaBits that are drawn.
fn edabit_bits(tally: &Tally) -> u64 {
    let bits = |(work, amount): (Work, Amount)| match work {
        Work::EdaBits(length) => amount.terms.saturating_mul(length.into()),
        _ => 0,
    };
    tally.iter().map(bits).fold(0, u64::saturating_add)
}

/// `each` for an instruction, and `bytes` for a lane.
fn sent(amount: Amount, each: Cost, bytes: f64) -> Cost {
    each * amount.instructions + Cost { rounds: 0.0, bytes } * amount.lanes
}

/// The batches of `size` items that `drawn` are taken from: `each` for one, and `bytes` for an
/// item.
fn batches(drawn: u64, size: u64, each: Cost, bytes: f64) -> Cost {
    (each + Cost { rounds: 0.0, bytes } * size) * drawn.div_ceil(size.max(1))
}

/// What is announced is made in equal batches of up to `most`, if ten will do.
fn even_batch(Amount { announced, .. }: Amount, most: u64) -> u64 {
    match announced.div_ceil(most) {
        count @ 1..=10 => announced.div_ceil(count),
        _ => most,
    }
}

fn edabit_batch(amount: Amount, most: u64) -> u64 {
    in_words(amount.announced.min(most))
}

fn in_words(lanes: u64) -> u64 {
    lanes.next_multiple_of(64)
}

/// Party 0's rounds, and the bytes that all parties send.
#[derive(Clone, Copy, Default)]
struct Cost {
    rounds: f64,
    bytes: f64,
}

const fn cost(rounds: u32, bytes: u32) -> Cost {
    Cost { rounds: rounds as f64, bytes: bytes as f64 }
}

impl Add for Cost {
    type Output = Cost;

    fn add(self, other: Cost) -> Cost {
        Cost { rounds: self.rounds + other.rounds, bytes: self.bytes + other.bytes }
    }
}

impl Mul<u64> for Cost {
    type Output = Cost;

    fn mul(self, times: u64) -> Cost {
        Cost { rounds: self.rounds * times as f64, bytes: self.bytes * times as f64 }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        costs.fold(Cost::default(), Add::add)
    }
}
