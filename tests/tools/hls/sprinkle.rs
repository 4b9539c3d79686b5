//! Random pragmas for a C kernel, none of which may change what it computes.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// In each, `#` stands for a small number and `@` for an array.
const OF_LOOPS: [&str; 12] = [
    "pipeline",
    "pipeline II=#",
    "pipeline II=#",
    "pipeline off",
    "unroll",
    "unroll factor=#",
    "unroll factor=# skip_exit_check",
    "unroll off",
    "loop_tripcount max=#",
    "dependence variable=@ inter false",
    "dependence variable=@ intra false",
    "dependence variable=@ inter true distance=#",
];

const OF_FUNCTIONS: [&str; 18] = [
    "array_partition variable=@ complete dim=0",
    "array_partition variable=@ complete",
    "array_partition variable=@ complete dim=2",
    "array_partition variable=@ cyclic factor=#",
    "array_partition variable=@ cyclic factor=# dim=0",
    "array_partition variable=@ block factor=#",
    "array_reshape variable=@ cyclic factor=#",
    "bind_storage variable=@ type=ram_1p",
    "bind_storage variable=@ type=ram_s2p impl=bram",
    "bind_op variable=x op=mul impl=fabric",
    "bind_op variable=y op=mul latency=#",
    "allocation operation instances=mul limit=1",
    "allocation operation instances=mul,shl,lshr limit=#",
    "allocation operation instances=sdiv,fadd,fmul limit=1",
    "stream variable=@ depth=#",
    "dataflow",
    "pipeline II=#",
    "inline recursive",
];

/// `body` with pragmas ahead of it, and after some of the lines that open a loop.
pub fn pragmas(seed: u64, body: &str, arrays: &[&str]) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(!seed);
    let mut some = |choices: &[&str], counts: &[usize]| {
        let count = *counts.choose(&mut rng).unwrap();
        let pragma = |_| {
            let text =
                choices.choose(&mut rng).unwrap().replace('@', arrays.choose(&mut rng).unwrap());
            format!("#pragma HLS {}\n", text.replace('#', &rng.random_range(1..=4).to_string()))
        };
        (0..count).map(pragma).collect::<String>()
    };
    let mut text = some(&OF_FUNCTIONS, &[0, 1, 2, 3]);
    for line in body.lines() {
        text.extend([line, "\n"]);
        if line.contains("for (") && line.ends_with('{') {
            text += &some(&OF_LOOPS, &[0, 0, 1, 1, 2]);
        }
    }
    text
}
