//! Random C kernels that are dense in loops and in accesses which may collide.
//!
//! All arithmetic is unsigned and every index is in range, so no behaviour is undefined.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::sprinkle;

const HEAD: &str = "#include <stdint.h>
#include <stdio.h>
#include <string.h>
struct pair { uint8_t low; uint32_t high; };
static uint32_t kept[64] = {5, 4, 3};
uint16_t shared[64];
static const uint8_t table[8] = {3, 1, 4, 1, 5, 9, 2, 6};
uint32_t kernel(uint32_t *a, uint16_t *b, uint8_t *c, struct pair *p, uint32_t n, uint32_t k) {
uint32_t x = k, y = 1, z = n, best = 2;
";

const TAIL: &str = "return x + y + z + best + kept[k % 4];
}
int main(void) {
  static uint32_t a[64], seed = 1;
  static uint16_t b[64];
  static uint8_t c[64];
  static struct pair p[64];
  for (int call = 0; call < 3; call++) {
    for (int i = 0; i < 64; i++) {
      seed = seed * 1664525 + 1013904223;
      a[i] = seed >> i % 32, b[i] = seed >> 9, c[i] = seed >> 28;
      p[i].low = seed >> 20, p[i].high += seed, shared[i] ^= i;
    }
    printf(\"%u\\n\", kernel(ARRAYS, call * 7 % 9, seed >> 8));
  }
}
";

/// What `main` passes: arrays that are apart, or that overlap in some calls.
const ARRAYS: [&str; 4] = [
    "a, b, c, p",
    "a, shared, (uint8_t *)a + call, p",
    "a, b, c, p",
    "call ? kept : a, b, (uint8_t *)p + 3, p",
];

const CELLS: [&str; 9] = [
    "a[#]",
    "b[#]",
    "c[#]",
    "p[#].low",
    "p[#].high",
    "kept[#]",
    "shared[#]",
    "((uint8_t *)a)[#]",
    "(k & 1 ? a : kept)[#]",
];

/// The program for `seed`, with the top function `kernel`.
pub fn program(seed: u64, has_pragmas: bool) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let count = rng.random_range(1..=3);
    let cells = CELLS.sample(&mut rng, count).copied().collect();
    let mut generator = Generator { rng, cells, depth: 0, budget: 10 };
    let mut body = [generator.statement(), generator.repeat(), generator.statement()].concat();
    if has_pragmas {
        body = sprinkle::pragmas(seed, &body, &["a", "b", "kept", "kept", "shared"]);
    }
    format!("{HEAD}{body}{}", TAIL.replace("ARRAYS", ARRAYS[seed as usize % ARRAYS.len()]))
}

struct Generator {
    rng: ChaCha8Rng,
    /// The few arrays that the program uses, so that its accesses meet.
    cells: Vec<&'static str>,
    /// The loops around, whose counters `i0`, `i1`, ... stay below 8.
    depth: u32,
    /// How many more statements may hold others.
    budget: u32,
}

impl Generator {
    fn below(&mut self, bound: u32) -> u32 {
        self.rng.random_range(0..bound)
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.rng).unwrap()
    }

    fn counter(&mut self) -> String {
        if self.depth == 0 { "n".into() } else { format!("i{}", self.below(self.depth)) }
    }

    fn cell(&mut self, size: u32) -> String {
        let index = match self.below(9) {
            0..=3 => format!("{} + {}", self.counter(), self.below(5)),
            4 => {
                let row = self.pick(&["7", "(int)(n & 7)"]);
                format!("{row} * {} + {}", self.counter(), self.counter())
            }
            5 => format!("9 - {}", self.counter()),
            6 => self.below(4).to_string(),
            _ => {
                format!("{} & {}", self.value(size.saturating_sub(1)), self.pick(&["1", "3", "63"]))
            }
        };
        self.cells.choose(&mut self.rng).unwrap().replace('#', &index)
    }

    fn value(&mut self, size: u32) -> String {
        let choice = self.below(if size == 0 { 4 } else { 24 });
        let value = match choice {
            0 | 1 => self.pick(&["x", "y", "z", "k"]).into(),
            2 => self.counter(),
            3 => self.pick(&["1", "3", "10", "255", "0x9e3779b9"]).into(),
            4..=11 => self.cell(size),
            _ => {
                let (a, b) = (self.value(size - 1), self.value(size - 1));
                match choice {
                    12 => format!("{a} {} ({b} & 31)", self.pick(&["<<", ">>"])),
                    13 => format!("(int16_t){a} {} ((int8_t){b} | 1)", self.pick(&["/", "%"])),
                    14 => format!("{a} {} {b} ? {a} : {b}", self.pick(&["<", ">"])),
                    15 => format!("table[{a} & 7] * {b}"),
                    _ => format!("{a} {} {b}", self.pick(&["+", "+", "-", "^", "|", "*"])),
                }
            }
        };
        format!("(uint32_t)({value})")
    }

    fn condition(&mut self) -> String {
        format!("({} & {}) == 1", self.value(2), self.pick(&["1", "1", "3"]))
    }

    fn block(&mut self) -> String {
        let statements: String = (0..=self.below(3)).map(|_| self.statement()).collect();
        format!("{{\n{statements}}}\n")
    }

    fn repeat(&mut self) -> String {
        let (i, bound) = (format!("i{}", self.depth), self.pick(&["n", "n", "8", "7", "2"]));
        let head = match self.below(6) {
            0 => format!("int {i} = (int){bound} - 1; {i} >= 0; {i}--"),
            1 => format!("uint32_t {i} = 0; {i} < ({} & 7); {i}++", self.value(1)),
            _ => format!("int {i} = 0; {i} < (int){bound}; {i}++"),
        };
        self.depth += 1;
        let body = self.block();
        self.depth -= 1;
        format!("for ({head}) {body}")
    }

    fn statement(&mut self) -> String {
        let choice = self.below(if self.budget == 0 { 14 } else { 23 });
        self.budget -= u32::from(choice >= 14);
        let assign = self.pick(&["=", "+=", "+=", "^="]);
        match choice {
            0..=3 => format!("{} {assign} {};\n", self.pick(&["x", "y", "z"]), self.value(2)),
            11 if self.depth > 0 => {
                format!(
                    "if ({}) {};\n",
                    self.condition(),
                    self.pick(&["break", "continue", "return x"])
                )
            }
            12 if self.below(3) == 0 => format!("printf(\"%u,\", {});\n", self.value(1)),
            13 if self.below(2) == 0 => {
                let array = self.pick(&["a", "b", "c", "kept"]);
                let (to, from, size) = (self.counter(), self.below(8), self.pick(&["3", "n", "9"]));
                format!("memmove({array} + {to}, {array} + {from}, {size} * sizeof *{array});\n")
            }
            10 if self.depth > 0 && self.below(2) == 0 => {
                let (cell, i) = (self.cells[0], self.counter());
                format!(
                    "if ({} > {}) best = {i};\n",
                    cell.replace('#', &i),
                    cell.replace('#', "best")
                )
            }
            9 if self.below(2) == 0 => {
                let cell = self.cells[0].replace('#', &format!("{} + j", self.counter()));
                format!("for (int j = 0; j < 4; j++) y {assign} table[j] * {cell};\n")
            }
            8 if self.below(2) == 0 => {
                let (test, cell, other) = (self.condition(), self.cell(1), self.cell(0));
                format!("if ({test}) x += {cell}; else {other} = y, y ^= {cell};\n")
            }
            14..=17 if self.depth < 3 => self.repeat(),
            18 | 19 => format!("if ({}) {}", self.condition(), self.block()),
            20 | 21 => format!("if ({}) {}else {}", self.condition(), self.block(), self.block()),
            22 => {
                let [first, second, third] = [0; 3].map(|_| self.statement());
                format!(
                    "switch ({} & 3) {{\ncase 0: {first}case 1: {second}break;\ncase 3: {third}}}\n",
                    self.value(1)
                )
            }
            _ => format!("{} {assign} {};\n", self.cell(2), self.value(2)),
        }
    }
}
