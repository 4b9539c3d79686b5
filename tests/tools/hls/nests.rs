//! Random C kernels of loop nests over matrices: products, stencils, triangles, solvers and sums.
//!
//! Integers wrap around and every subscript is in range, so no behaviour is undefined.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::sprinkle;

/// `a`, `b` and `c` are outside. `t` is a local, and `s` lasts from call to call.
const MATRICES: [&str; 5] = ["a", "b", "c", "t", "s"];

const HEAD: &str = "uint32_t kernel(cell a[N][N], cell b[N][N], cell c[N][N], cell v[N], int n) {
cell t[N][N];
static cell s[N][N] = {{1, 2}, {3}};
static const uint8_t sizes[8] = {3, 0, 4, 1, 2, 4, 0, 3};
total x = 1, y = 0;
";

const FILL: &str = "for (int i = 0; i < N; i++) {
for (int j = 0; j < N; j++) {
t[i][j] = a[i][j];
}
}
";

const TAIL: &str = "v[0] = x + y;
return t[n % N][1] != s[1][n % N];
}
int main(void) {
  static cell a[N][N], b[N][N], c[N][N], v[N];
  uint32_t seed = 1;
  for (int call = 0; call < 2; call++) {
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++) {
        seed = seed * 1664525 + 1013904223;
        a[i][j] = (cell)(seed >> 24) / 3, b[i][j] = (cell)(seed >> 16 & 255) / 7;
        c[i][j] = seed >> 28, v[j] = seed >> 29;
      }
    printf(\"%u\\n\", kernel(a, b, c, v, N - call * GAP));
  }
}
";

/// The program for `seed`, with the top function `kernel`.
pub fn program(seed: u64, has_pragmas: bool) -> String {
    let mut generator = Generator { rng: ChaCha8Rng::seed_from_u64(seed), last: "t" };
    let [cell, total] =
        match generator.pick(&["uint8_t", "uint16_t", "uint32_t", "uint32_t", "float"]) {
            "float" => ["float"; 2],
            cell => [cell, "uint32_t"],
        };
    let size = generator.pick(if cell == "float" { &["4", "5"] } else { &["4", "5", "6", "8"] });
    let (gap, count) = (generator.pick(&["1", "3", "N"]), generator.rng.random_range(1..=3));
    let mut body = FILL.to_owned();
    body.extend((0..count).map(|_| generator.nest()));
    if has_pragmas {
        body = sprinkle::pragmas(seed, &body, &["t", "t", "s", "s", "a", "c"]);
    }
    format!(
        "#include <stdint.h>\n#include <stdio.h>\n#define N {size}\n#define GAP {gap}\n\
         typedef {cell} cell;\ntypedef {total} total;\n{HEAD}{body}{TAIL}"
    )
}

struct Generator {
    rng: ChaCha8Rng,
    /// The matrix that the latest nest has written, which the next is likely to read.
    last: &'static str,
}

/// A loop over `counter` from `start` up to `end`.
fn repeat(counter: &str, [start, end]: [&str; 2], body: &str) -> String {
    format!("for (int {counter} = {start}; {counter} < {end}; {counter}++) {{\n{body}}}\n")
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.rng).unwrap()
    }

    fn length(&mut self) -> [&'static str; 2] {
        ["0", self.pick(&["N", "N", "N", "N", "n", "N - 1"])]
    }

    /// A row's work, with a count or a counter's start that comes from data.
    fn irregular(&mut self, [out, left, right]: [&str; 3]) -> String {
        let (end, at) = (self.pick(&["N", "N", "m"]), self.pick(&["j", "(m + j) % N", "p % N"]));
        let sum = repeat("k", self.length(), &format!("x += (total){left}[i][k] + p;\n"));
        let each = match self.rng.random() {
            true => format!("total x = 0;\n{sum}{out}[i][j] = x;\np += 3;\n"),
            false => format!("{out}[i][j] = (total){right}[i][{at}] + p++;\n"),
        };
        let first = format!("total x = 0;\n{}v[i] = x;\n", sum.replace(" + p", ""));
        let first = if self.rng.random() { &first } else { "" };
        format!("int m = sizes[i], p = m;\n{first}{}", repeat("j", ["0", end], &each))
    }

    fn nest(&mut self) -> String {
        let (out, other) = (self.pick(&MATRICES[1..]), self.pick(&MATRICES));
        let source = if self.rng.random() { self.last } else { self.pick(&MATRICES) };
        let (names, rows) = ([out, source, other], self.length());
        self.last = out;
        let nest = match self.rng.random_range(0..11) {
            8 => self.wavefront(names),
            9 => repeat("i", rows, &self.solver(names)),
            10 => self.elimination(names),
            0 | 1 => repeat("i", rows, &self.product(names)),
            2 | 3 => self.stencil(names),
            4 => repeat("i", rows, &self.triangle(names)),
            5 => repeat("i", rows, &self.sum(names)),
            6 => repeat("i", rows, &self.irregular(names)),
            _ => {
                let at = self.pick(&["[i][j]", "[j][i]", "[N - 1 - i][j]", "[0][j]"]);
                let each = format!("{out}[i][j] = (total){source}{at} * v[j] + {other}[i][j];\n");
                repeat("i", rows, &repeat("j", self.length(), &each))
            }
        };
        if self.rng.random_ratio(1, 6) { repeat("step", ["0", "2"], &nest) } else { nest }
    }

    /// One row of it.
    fn product(&mut self, [out, left, right]: [&str; 3]) -> String {
        let term =
            format!("(total){left}[i][k] * {right}{}", self.pick(&["[k][j]", "[k][j]", "[j][k]"]));
        let (columns, depth, add) =
            (self.length(), self.length(), format!("{out}[i][j] += {term};\n"));
        match self.rng.random_range(0..4) {
            0 => repeat("j", columns, &format!("{out}[i][j] = 0;\n{}", repeat("k", depth, &add))),
            1 => repeat("k", depth, &repeat("j", columns, &add)),
            _ => {
                let sum = repeat("k", depth, &format!("x += {term};\n"));
                repeat("j", columns, &format!("total x = 0;\n{sum}{out}[i][j] = x;\n"))
            }
        }
    }

    fn stencil(&mut self, [out, image, weights]: [&str; 3]) -> String {
        let each = match self.rng.random_range(0..3) {
            0 => {
                let ends = format!("{image}[i - 1][j] + {image}[i][j - 1]");
                format!("{out}[i][j] = (total){image}[i + 1][j] + {image}[i][j + 1] + {ends};\n")
            }
            choice => {
                let weight =
                    if choice == 1 { format!("{weights}[k][l]") } else { "(k + 2 * l)".into() };
                let term = format!("y += (total){image}[i + k - 1][j + l - 1] * {weight};\n");
                let window =
                    repeat("k", ["0", "3"], &repeat("l", ["0", self.pick(&["3", "2"])], &term));
                format!("total y = 0;\n{window}{out}[i][j] = y;\n")
            }
        };
        let columns = ["1", self.pick(&["N - 1", "N - 1", "n - 1"])];
        repeat("i", ["1", "N - 1"], &repeat("j", columns, &each))
    }

    /// One row of it.
    fn triangle(&mut self, [out, left, right]: [&str; 3]) -> String {
        let shapes = [["0", "i"], ["0", "i + 1"], ["i", "N"], ["i + 1", "N"]];
        let columns = *shapes.choose(&mut self.rng).unwrap();
        let depth = *[["0", "j"], ["0", "N"], ["i", "N"]].choose(&mut self.rng).unwrap();
        let each = match self.rng.random() {
            true => format!("v[i] -= (total){left}[i][j] * v[j];\n{out}[j][i] = v[i];\n"),
            false => repeat(
                "k",
                depth,
                &format!("{out}[i][j] -= (total){left}[i][k] * {right}[k][j];\n"),
            ),
        };
        repeat("j", columns, &each)
    }

    /// Each cell is made in place of some of its neighbours, old and new.
    fn wavefront(&mut self, [out, other, _]: [&str; 3]) -> String {
        let near = [
            "[i - 1][j + 1]",
            "[i - 1][j]",
            "[i - 1][j - 1]",
            "[i + 1][j - 1]",
            "[i][j - 1]",
            "[i - 1][N - 1 - j]",
        ];
        let [first, second] = [(); 2].map(|()| self.pick(&near));
        let each =
            format!("{out}[i][j] = ((total){out}{first} + {out}{second} + {other}[i][j]) / 3;\n");
        let each =
            format!("{each}{}", self.pick(&["", "", "v[i] += j;\n", "if (j == 2) v[0] = i;\n"]));
        let columns = [self.pick(&["1", "1", "i"]), self.pick(&["N - 1", "n - 1", "i + 1"])];
        repeat("i", ["1", "N - 1"], &repeat("j", columns, &each))
    }

    /// One row of it, which needs the results of those before.
    fn solver(&mut self, [out, left, _]: [&str; 3]) -> String {
        let known = ["0", self.pick(&["i", "i", "i - 2", "i + 1"])];
        match self.rng.random_range(0..3) {
            0 => {
                let sum = repeat("j", known, &format!("x -= (total){left}[i][j] * v[j];\n"));
                format!("total x = v[i];\n{sum}v[i] = x / 3;\ny += x;\n")
            }
            choice => {
                let at = if choice == 1 { "[k][j]" } else { "[j][k]" };
                let term = format!("{out}[i][j] -= (total){out}[i][k] * {out}{at};\n");
                let each =
                    format!("{}{out}[i][j] += {out}[j][j];\n", repeat("k", ["0", "j"], &term));
                let rest = repeat("j", ["i", "N"], &repeat("k", ["0", "i"], &term));
                format!("{}{rest}", repeat("j", known, &each))
            }
        }
    }

    /// Each row takes in a multiple of another, by a factor that it overwrites on the way.
    fn elimination(&mut self, [out, other, _]: [&str; 3]) -> String {
        let (at, pivot) =
            (self.pick(&["j", "j", "N - 1 - j"]), self.pick(&["k", "k", "1", "N - 1 - k"]));
        let each = format!("{out}[i][{at}] += (total){out}[i][{pivot}] * {other}[k][j];\n");
        let each = format!(
            "{}{each}{}",
            self.pick(&["", "", "if (v[j]) "]),
            self.pick(&["", "x += j;\n"])
        );
        repeat("k", self.length(), &repeat("i", self.length(), &repeat("j", self.length(), &each)))
    }

    /// What one row adds to sums or maxima of rows, of columns or of all.
    fn sum(&mut self, [out, left, _]: [&str; 3]) -> String {
        let each = match self.rng.random_range(0..5) {
            0 => format!("v[j] += {left}[i][j];\n"),
            1 => format!("if ({left}[i][j] > x) x = {left}[i][j];\n"),
            2 => format!("y += {left}[j][i];\n{out}[i][j] = y;\n"),
            _ => format!("y += (total){left}[i][j] * v[j];\n"),
        };
        let start = self.pick(&["y = 0;\n", "y = 0;\n", ""]);
        format!("{start}{}{out}[i][0] = y;\n", repeat("j", self.length(), &each))
    }
}
