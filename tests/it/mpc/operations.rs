//! Every integer operation at every width, on edge values.

use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::interp::Inputs;

use super::{PROTOCOLS, interpret, main_of, options, simulate};

/// Where an operand comes from.
#[derive(Clone, Copy)]
enum Source {
    Input,
    /// A product, so that it starts in the ring, with secrets above its width.
    Product,
    Revealed,
    Constant,
}

struct Program {
    width: u32,
    text: String,
    inputs: Vec<i64>,
    values: usize,
    rng: ChaCha8Rng,
}

impl Program {
    fn define(&mut self, instruction: &str) -> String {
        self.values += 1;
        writeln!(self.text, "%v{} = {instruction}", self.values).unwrap();
        format!("%v{}", self.values)
    }

    /// A value of the width, sign-extended, that `allowed` accepts.
    fn edge(&mut self, allowed: impl Fn(i64) -> bool) -> i64 {
        let (unused, least) = (64 - self.width, -1i64 << (self.width - 1));
        loop {
            let random = self.rng.random::<i64>() >> self.rng.random_range(0..64);
            let edges = [0, 1, -1, 2, 3, -8, least, least + 1, !least, random, random, random];
            let value = *edges.choose(&mut self.rng).unwrap() << unused >> unused;
            if allowed(value) {
                return value;
            }
        }
    }

    fn operand(&mut self, value: i64, source: Source) -> String {
        let mut input = |value: i64| {
            self.inputs.push(value);
            self.define("call i64 @rv_input_i64(i32 0)")
        };
        let wide = match source {
            Source::Constant => {
                return if self.width == 1 { (value != 0).to_string() } else { value.to_string() };
            }
            Source::Input => input(value),
            Source::Product => {
                let [a, b] =
                    [value.wrapping_neg() ^ 6i64.unbounded_shl(self.width), -1].map(|value| {
                        self.inputs.push(value);
                        self.define("call i64 @rv_input_i64(i32 0)")
                    });
                self.define(&format!("mul i64 {a}, {b}"))
            }
            Source::Revealed => {
                let secret = input(value);
                self.define(&format!("call i64 @rv_reveal(i64 {secret})"))
            }
        };
        if self.width == 64 {
            wide
        } else {
            self.define(&format!("trunc i64 {wide} to i{}", self.width))
        }
    }

    /// Prints the result of `op`, which has `width` bits.
    fn apply(&mut self, op: &str, a: i64, b: i64, width: u32) {
        use Source::*;
        let pairs = [
            [Input; 2],
            [Product; 2],
            [Revealed; 2],
            [Product, Constant],
            [Input, Constant],
            [Constant, Input],
            [Revealed, Input],
        ];
        let [from_a, from_b] = *pairs.choose(&mut self.rng).unwrap();
        let (a, b) = (self.operand(a, from_a), self.operand(b, from_b));
        let mut result = self.define(&format!("{op} i{} {a}, {b}", self.width));
        if width < 64 {
            let extend = ["zext", "sext"].choose(&mut self.rng).unwrap();
            result = self.define(&format!("{extend} i{width} {result} to i64"));
        }
        writeln!(self.text, "call void @rv_output(i64 {result})").unwrap();
    }
}

fn check(widths: impl Iterator<Item = u32>, fill: impl Fn(&mut Program)) {
    let repeats = std::env::var("PROPTEST_CASES").map_or(1, |cases| cases.parse().unwrap());
    for (width, repeat) in widths.flat_map(|width| (0..repeats).map(move |repeat| (width, repeat)))
    {
        let rng = ChaCha8Rng::seed_from_u64(repeat << 8 | u64::from(width));
        let mut program =
            Program { width, text: String::new(), inputs: Vec::new(), values: 0, rng };
        fill(&mut program);
        let (graph, text) = (main_of(&program.text), &program.text);
        let inputs = Inputs::from_values(&[program.inputs]);
        let mut options = options(PROTOCOLS[(u64::from(width) + repeat) as usize % 2]);
        options.check_allocation = false;
        assert_eq!(simulate(&graph, &options, &inputs), interpret(&graph, &inputs), "{text}");
    }
}

#[test]
fn arithmetic_and_logic() {
    check(1..=64, |program| {
        for op in ["add", "sub", "mul", "and", "or", "xor"] {
            let [a, b] = [0; 2].map(|_| program.edge(|_| true));
            program.apply(op, a, b, program.width);
        }
    });
}

#[test]
fn shifts() {
    check(1..=64, |program| {
        for op in ["shl", "lshr", "ashr"] {
            let (a, by) = (program.edge(|_| true), program.rng.random_range(0..program.width));
            program.apply(op, a, by.into(), program.width);
        }
    });
}

#[test]
fn comparisons() {
    check(1..=64, |program| {
        for condition in ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"] {
            let [a, b] = [0; 2].map(|_| program.edge(|_| true));
            let b = if program.rng.random_bool(0.2) { a } else { b };
            program.apply(&format!("icmp {condition}"), a, b, 1);
        }
    });
}

#[test]
fn division() {
    check((1..=17).chain([31, 32, 33, 63, 64]), |program| {
        for op in ["udiv", "urem", "sdiv", "srem"] {
            let (b, least) = (program.edge(|b| b != 0), -1i64 << (program.width - 1));
            let a = program.edge(|a| (a, b) != (least, -1));
            program.apply(op, a, b, program.width);
        }
    });
}
