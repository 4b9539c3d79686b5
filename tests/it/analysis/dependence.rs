//! The dependence test, against listing every byte that each iteration touches.

use std::collections::HashMap;
use std::fmt::Write;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rivus::analysis::ForkJoins;

use super::{random, thetas};
use crate::common::parse;

/// `size` bytes of `array` at `size * (factors[0] * i + factors[1] * j + factors[2])`.
#[derive(Debug)]
struct Access {
    array: usize,
    size: i64,
    factors: [i64; 3],
    writes: bool,
}

/// Two loops, where `j` counts from 0 to `columns`, and `i` further if the nest is a triangle.
#[derive(Debug)]
struct Nest {
    first_row: i64,
    row_step: i64,
    rows: i64,
    columns: i64,
    is_triangle: bool,
    accesses: Vec<Access>,
}

impl Nest {
    fn new(seed: u64) -> Nest {
        let mut random = random(seed);
        let mut factor = || *[-8, -1, 0, 1, 1, 2, 3, 8, 8, 16].choose(&mut random).unwrap();
        let usual = [factor(), factor()];
        let others = [[factor(), factor()], [usual[1], usual[0]], usual, usual, usual];
        let accesses = (0..random.random_range(1..4)).map(|index| {
            let [row, column] = *others.choose(&mut random).unwrap();
            Access {
                array: usize::from(random.random_ratio(1, 5)),
                size: if random.random_ratio(1, 8) { 2 } else { 4 },
                factors: [row, column, random.random_range(-9..10)],
                writes: index == 0 || random.random_ratio(1, 3),
            }
        });
        Nest {
            accesses: accesses.collect(),
            first_row: random.random_range(0..3),
            row_step: random.random_range(1..3),
            rows: random.random_range(2..8),
            columns: random.random_range(1..8),
            is_triangle: random.random_ratio(1, 3),
        }
    }

    fn text(&self) -> String {
        let mut body = String::new();
        for Access { array, size, factors: [row, column, offset], writes } in &self.accesses {
            let ty = format!("i{}", 8 * size);
            let access = match writes {
                true => format!("%mem = store %p, {ty} 1, %mem"),
                false => format!("_, %mem = load {ty}, %p, %mem"),
            };
            let index = format!(
                "%x = mul %i, {row}  %y = mul %j, {column}  %x = add %x, %y  %x = add %x, {offset}"
            );
            writeln!(
                body,
                "{index}  %x = sext %x to i64  %p = gep {ty}, @array{array}, %x  {access}"
            )
            .unwrap();
        }
        let Nest { first_row, row_step, rows, columns, .. } = self;
        format!(
            "delta @array0: [9 x i32] = zero  delta @array1: [9 x i32] = zero
            lambda @nest() {{
                _, %mem = theta [%i = i32 {first_row}, %mem] {{
                    %end = {}
                    _, %mem = theta [%j = i32 0, %mem] {{
                        {body}
                        %j = add %j, 1  %more = icmp slt %j, %end  repeat %more
                    }}
                    %i = add %i, {row_step}  %more = icmp slt %i, {}  repeat %more
                }}
                yield %mem, %io
            }}",
            if self.is_triangle {
                format!("add %i, {columns}")
            } else {
                format!("const i32 {columns}")
            },
            first_row + rows * row_step,
        )
    }

    /// Whether a byte is written in one iteration of the outer or inner loop, and touched in another.
    fn has_conflict(&self, inner: bool) -> bool {
        let mut touched: HashMap<_, Vec<(i64, bool)>> = HashMap::new();
        for i in (0..self.rows).map(|row| self.first_row + row * self.row_step) {
            for j in 0..self.columns + if self.is_triangle { i } else { 0 } {
                for &Access { array, size, factors, writes } in &self.accesses {
                    let start = size * (factors[0] * i + factors[1] * j + factors[2]);
                    for byte in start..start + size {
                        let (run, thread) = if inner { (i, j) } else { (0, i) };
                        touched.entry((run, array, byte)).or_default().push((thread, writes));
                    }
                }
            }
        }
        touched.values().any(|all| all.iter().any(|a| a.1 && all.iter().any(|b| a.0 != b.0)))
    }
}

#[test]
fn a_loop_is_parallel_only_if_no_bytes_conflict_and_then_nearly_always() {
    let (mut parallel, mut found) = (0, 0);
    for seed in 0..1000 {
        let nest = Nest::new(seed);
        let graph = parse(&nest.text());
        let fork_joins = ForkJoins::new(&graph);
        for (theta, inner) in thetas(&graph).into_iter().zip([false, true]) {
            let (claimed, conflicts) =
                (fork_joins.get(theta).unwrap().is_parallel(), nest.has_conflict(inner));
            assert!(!(claimed && conflicts), "inner: {inner}, {nest:?}");
            parallel += usize::from(!conflicts);
            found += usize::from(claimed);
        }
    }
    println!("found {found} of {parallel} parallel loops");
    assert!(parallel > 500 && found * 100 >= parallel * 97);
}
