//! Memories whose words hold several elements.

use std::fs;
use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::hls::{Circuit, Interface, Simulator};

use super::overlap::hls;
use super::{Trial, assert_clean, read, seeds};
use crate::files::project;

const INTERFACES: [Interface; 3] = [Interface::Handshake, Interface::Bram, Interface::Axi];

fn wide(interface: Interface, bits: u32) -> Trial {
    Trial { interface, port_bits: Some(bits), latency: 2, built_for: 2, ..Trial::XILINX }
}

/// For each memory: its interface, the bits of its word, its loads and its stores.
fn shapes(circuit: &Circuit) -> Vec<(&str, u32, usize, usize)> {
    let memories = circuit.report().memories.iter();
    memories.map(|it| (it.interface, it.word_bits, it.loads, it.stores)).collect()
}

#[test]
fn a_word_of_eight_elements_takes_one_cycle() {
    let program = read(&project("fixtures/hls/words.c"));
    for interface in INTERFACES {
        for top in ["sum", "scale", "in_place", "copy"] {
            let trial = wide(interface, 256);
            let circuit = trial.compile(&program, top).unwrap();
            let is_merged = |it: &(_, _, _, _)| it.1 == 256 && it.2 <= 1 && it.3 <= 1;
            assert!(shapes(&circuit).iter().all(is_merged), "{top}: {:?}", shapes(&circuit));
            let cycles = trial.simulate(&circuit, &program).unwrap().0;
            assert!(cycles < if interface == Interface::Axi { 250 } else { 50 }, "{top}: {cycles}");
            Trial { stalls: Some(12), ..trial }.simulate(&circuit, &program).unwrap();
        }
    }
}

/// The seed of the stalls is also how far a base is from the start of a word.
#[test]
fn a_base_on_a_bus_may_be_at_any_byte() {
    let program = read(&project("fixtures/hls/words.c"));
    for (bits, skews) in [(8, &[3][..]), (16, &[1, 2]), (128, &[1, 6, 8]), (1024, &[64, 80])] {
        let circuit = wide(Interface::Axi, bits).compile(&program, "scale").unwrap();
        assert_clean(&circuit);
        for &skew in skews {
            let trial = Trial { stalls: Some(skew), ..wide(Interface::Axi, bits) };
            trial.simulate(&circuit, &program).unwrap();
        }
    }
}

#[test]
fn wide_words_run_in_verilator() {
    let trial =
        Trial { simulator: Simulator::Verilator, stalls: Some(4), ..wide(Interface::Axi, 256) };
    trial.run(&read(&project("fixtures/hls/words.c")), "in_place").unwrap();
}

#[test]
fn scalar_outputs_and_volatile_memories_keep_their_words() {
    let (program, trial) = (read(&project("fixtures/hls/words.c")), wide(Interface::Bram, 256));
    for (top, expected) in [
        ("fill", [("bram", 256, 0, 1), ("wire", 32, 0, 1)]),
        ("poll", [("bram", 16, 1, 0), ("bram", 256, 1, 0)]),
    ] {
        let circuit = trial.compile(&program, top).unwrap();
        assert_eq!(shapes(&circuit), expected);
        trial.simulate(&circuit, &program).unwrap();
    }
}

#[test]
fn first_contents_come_in_wide_words() {
    let (program, trial) = (read(&project("fixtures/hls/words.c")), wide(Interface::Bram, 128));
    let circuit = trial.compile(&program, "beyond").unwrap();
    assert_eq!(circuit.contents().next().unwrap().1, "40003000200010000000000000000\n5\n");
    trial.simulate(&circuit, &program).unwrap();
}

#[test]
fn the_bits_of_a_port_are_a_power_of_two() {
    let program = read(&project("fixtures/hls/words.c"));
    for bits in [0, 4, 24, 2048] {
        let error = wide(Interface::Bram, bits).compile(&program, "sum").unwrap_err();
        assert_eq!(error.message(), "the bits of a port are a power of two from 8 to 1024");
    }
}

#[test]
fn a_reshaped_array_has_a_wide_word() {
    let (folder, source) = (tempfile::tempdir().unwrap(), project("fixtures/hls/words.c"));
    let said = hls(&folder, &source, "--top reshaped --cosim --simulator icarus --stalls 1");
    for text in [
        "parameter a: 128 bits, 1 load",
        "ram local: 8 x 256 bits, 2 loads, 1 store",
        "ram weights: 3 x 64 bits, 1 load, 0 stores, a host port",
        "cannot be met: a word has at most 1024 bits",
    ] {
        assert!(said.contains(text), "{said}");
    }
    assert_eq!(said.matches("cannot be met").count(), 1, "{said}");
}

/// A loop in strips, whose accesses lie close together and have all kinds of guards.
fn strips(seed: u64) -> String {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let arrays = ["a", "b", "((uint8_t *)a)", "kept"].sample(rng, 2).copied().collect::<Vec<_>>();
    let step = *[2, 4, 8, 8].choose(rng).unwrap();
    let cell = |rng: &mut ChaCha8Rng| match (arrays.choose(rng).unwrap(), rng.random_range(-2..9)) {
        (array, 8) => format!("{array}[x & 31]"),
        (array, lane) => format!("{array}[i + {lane}]"),
    };
    let statement = |_| {
        let guard = match rng.random_range(0..7) {
            0 => format!("if ({} & 1) ", cell(rng)),
            1 => format!("if (i + {} < n) ", rng.random_range(0..8)),
            2 => "if (x & 2) ".to_owned(),
            _ => String::new(),
        };
        match rng.random_range(0..12) {
            0..4 => format!("{guard}x = 3 * x + {};\n", cell(rng)),
            4 => format!("if (x & 4) {} = 1; else {} += 2;\n", cell(rng), cell(rng)),
            5 => format!("{guard}for (int j = 0; j < n % 3; j++) {} ^= j + 9;\n", cell(rng)),
            6 => format!("{guard}{} = x;\n", cell(rng)),
            _ => format!("{guard}{} = {} + i;\n", cell(rng), cell(rng)),
        }
    };
    let body: String = (0..12).map(statement).collect();
    format!(
        "#include <stdint.h>
        uint16_t kept[48];
        uint32_t kernel(uint32_t *a, uint8_t *b, int n) {{
          uint32_t x = n;
          for (int i = 8; i < n; i += {step}) {{\n{body}}}
          return x;
        }}
        int main(void) {{
          static uint32_t a[49];
          static uint8_t b[51];
          for (int i = 0; i < 48; i++) a[i] = i * 0x9e3779b9, b[i] = a[i] >> 9, kept[i] = a[i] >> 15;
          kernel(a, b, 35), kernel(a + 1, b + 3, 22);
        }}"
    )
}

#[test]
fn random_strips_do_what_the_c_does() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("strips.c");
    for seed in seeds(0..13) {
        fs::write(&path, strips(seed)).unwrap();
        let trial =
            Trial { port_bits: Some(32 << (seed % 4)), budget: None, ..Trial::random(seed) };
        trial.run(&read(&path), "kernel").unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}
