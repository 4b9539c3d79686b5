//! `fold` and `rewrite` on random expressions of narrow integers, checked on every input.
//!
//! With so few values, the constants and repeated operands that each rule waits for are common.

use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::interp::Interpreter;
use rivus::ir::{Graph, Int};
use rivus::passes::{CostModel, Pipeline};
use rivus::text::print;

use crate::common::config;
use crate::common::parse;

const WIDTHS: [u32; 4] = [1, 3, 3, 5];
const OPERATIONS: [&str; 26] = [
    "add",
    "add",
    "add nsw",
    "add nuw",
    "sub",
    "sub",
    "sub nsw",
    "mul",
    "mul nsw",
    "udiv",
    "sdiv",
    "urem",
    "srem",
    "shl",
    "shl nsw",
    "lshr",
    "lshr exact",
    "ashr",
    "and",
    "and",
    "and",
    "or",
    "or",
    "or disjoint",
    "xor",
    "xor",
];
const CONDITIONS: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

struct Writer {
    rng: ChaCha8Rng,
    text: String,
    /// The width of each value so far; `%v0` and `%v1` are the parameters.
    values: Vec<u32>,
}

impl Writer {
    /// An operand of this width, at most `depth` nodes deep.
    fn operand(&mut self, width: u32, depth: u32) -> String {
        let known: Vec<_> = (0..self.values.len()).filter(|&v| self.values[v] == width).collect();
        match (self.rng.random_range(0..8), known.choose(&mut self.rng)) {
            (0 | 1, _) => format!("i{width} {}", self.rng.random_range(0..1 << width)),
            (2, _) => format!("i{width} {}", self.rng.random_range(-1..=1)),
            (3, Some(value)) => format!("%v{value}"),
            (_, Some(value)) if depth == 0 => format!("%v{value}"),
            (_, None) if depth == 0 => {
                let source = format!("%v{}", self.rng.random_range(0..2));
                let text = self.cast(&source, 3, width);
                self.define(width, &text)
            }
            _ => self.node(width, depth - 1),
        }
    }

    fn node(&mut self, width: u32, depth: u32) -> String {
        let other = *WIDTHS.choose(&mut self.rng).unwrap();
        let text = match self.rng.random_range(0..10) {
            9 if width == 1 => self.two_tests(other, depth),
            0..6 if width == 1 => {
                let [a, b] = [(); 2].map(|()| self.operand(other, depth));
                format!("icmp {} {a}, {b}", CONDITIONS.choose(&mut self.rng).unwrap())
            }
            0..3 if other != width => {
                let source = self.operand(other, depth);
                self.cast(&source, other, width)
            }
            kind @ 3..5 => {
                let [test, a, b] = [1, width, width].map(|width| self.operand(width, depth));
                match kind {
                    3 => format!("select {test}, {a}, {b}"),
                    _ => format!("gamma {test} case 0 {{ yield {a} }} case 1 {{ yield {b} }}"),
                }
            }
            _ => {
                let [a, b] = [(); 2].map(|()| self.operand(width, depth));
                format!("{} {a}, {b}", OPERATIONS.choose(&mut self.rng).unwrap())
            }
        };
        self.define(width, &text)
    }

    /// `&&` or `||` of two comparisons of one value with constants, in any spelling.
    fn two_tests(&mut self, width: u32, depth: u32) -> String {
        let value = self.operand(width, depth);
        let [a, b] = [(); 2].map(|()| {
            let condition = CONDITIONS.choose(&mut self.rng).unwrap();
            let constant = self.rng.random_range(0..1 << width);
            self.define(1, &format!("icmp {condition} {value}, {constant}"))
        });
        let bit = self.rng.random_range(0..2);
        match self.rng.random_range(0..3) {
            0 => format!("select {a}, {b}, {bit}"),
            1 => format!("select {a}, {bit}, {b}"),
            _ => format!("{} {a}, {b}", ["and", "or"][bit]),
        }
    }

    fn cast(&mut self, source: &str, from: u32, to: u32) -> String {
        let casts = match from > to {
            true => ["trunc", "trunc", "trunc", "trunc nsw", "trunc nuw"],
            false => ["zext", "zext", "sext", "sext", "zext nneg"],
        };
        format!("{} {source} to i{to}", casts.choose(&mut self.rng).unwrap())
    }

    fn define(&mut self, width: u32, text: &str) -> String {
        writeln!(self.text, "%v{} = {text}", self.values.len()).unwrap();
        self.values.push(width);
        format!("%v{}", self.values.len() - 1)
    }
}

fn expression(seed: u64) -> Graph {
    let mut writer =
        Writer { rng: ChaCha8Rng::seed_from_u64(seed), text: String::new(), values: vec![3, 3] };
    let width = *WIDTHS.choose(&mut writer.rng).unwrap();
    let result = writer.node(width, 1 + seed as u32 % 3);
    let head = format!("lambda @f(%v0: i3, %v1: i3) -> i{width}");
    parse(&format!("{head} {{ {} yield {result}, %mem, %io }} export @f", writer.text))
}

/// The result, unless it is poison or there is a trap.
fn value(graph: &Graph, input: i128) -> Option<Int> {
    let arguments = [Int::new(3, input >> 3), Int::new(3, input)];
    Interpreter::new(graph).run("f", &arguments, &mut Vec::new()).ok()?.value
}

#[test]
#[ignore = "slow"]
fn slow_every_rule_keeps_every_defined_result() {
    for seed in 0..config(1500).cases {
        let before = expression(seed.into());
        let mut after = before.clone();
        let model =
            [CostModel::Instructions, CostModel::Hardware, CostModel::Mpc][seed as usize / 3 % 3];
        let pipeline: Pipeline = ["cne, dne, fold, select, fold, rewrite", "select, cne, rewrite"]
            [seed as usize / 9 % 2]
            .parse()
            .unwrap();
        pipeline.cost_model(model).verify_each(true).run(&mut after).unwrap();
        for input in 0..64 {
            let Some(expected) = value(&before, input) else { continue };
            assert_eq!(
                value(&after, input),
                Some(expected),
                "on {input:02o}\n{}{}",
                print(&before),
                print(&after)
            );
        }
    }
}
