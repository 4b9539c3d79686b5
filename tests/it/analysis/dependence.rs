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

/// A step of an address, on 64-bit numbers.
#[derive(Clone, Copy, Debug)]
enum Spelling {
    Add(i64),
    Times(i64),
    Shift(u32),
    Negate,
    /// A sum in so many bits, which is then extended with its sign or without.
    Narrow(u32, i64, bool),
    /// Times the length of a row, which is known only at run time.
    Rows,
}

impl Spelling {
    fn new(random: &mut impl RngExt) -> Spelling {
        let large: i64 = 1 << *[7, 8, 31, 32, 60, 61, 62, 63].choose(random).unwrap();
        let small = random.random_range(-2..3);
        let number = *[small, large, large.wrapping_add(small)].choose(random).unwrap();
        match random.random_range(0..12) {
            0..4 => Spelling::Add(number),
            4 | 5 => Spelling::Times(number),
            6 | 7 => Spelling::Shift(*[1, 2, 30, 60, 61, 62, 63].choose(random).unwrap()),
            8 => Spelling::Negate,
            9 => Spelling::Rows,
            _ => {
                let bits = *[2, 8, 32].choose(random).unwrap();
                Spelling::Narrow(bits, number << (64 - bits) >> (64 - bits), random.random())
            }
        }
    }

    fn text(self) -> String {
        match self {
            Spelling::Add(number) => format!("%x = add %x, {number}\n"),
            Spelling::Times(number) => format!("%x = mul %x, {number}\n"),
            Spelling::Shift(bits) => format!("%x = shl %x, {bits}\n"),
            Spelling::Negate => "%x = sub i64 0, %x\n".into(),
            Spelling::Rows => "%x = mul %x, %row\n".into(),
            Spelling::Narrow(bits, number, signed) => {
                let extend = if signed { "sext" } else { "zext" };
                format!(
                    "%x = trunc %x to i{bits}  %x = add %x, {number}  %x = {extend} %x to i64\n"
                )
            }
        }
    }

    fn apply(self, x: i64, row: i64) -> i64 {
        match self {
            Spelling::Add(number) => x.wrapping_add(number),
            Spelling::Times(number) => x.wrapping_mul(number),
            Spelling::Shift(bits) => x << bits,
            Spelling::Negate => x.wrapping_neg(),
            Spelling::Rows => x.wrapping_mul(row),
            Spelling::Narrow(bits, number, signed) => {
                let high = x.wrapping_add(number) << (64 - bits);
                if signed { high >> (64 - bits) } else { (high as u64 >> (64 - bits)) as i64 }
            }
        }
    }
}

/// Four bytes at `stride` times a spelling of `i`, beyond the array or a pointer that walks it.
#[derive(Debug)]
struct Wrapping {
    spellings: Vec<Spelling>,
    stride: i64,
    walks: bool,
    inbounds: bool,
}

impl Wrapping {
    fn new(random: &mut impl RngExt) -> Wrapping {
        Wrapping {
            spellings: (0..random.random_range(0..4)).map(|_| Spelling::new(random)).collect(),
            stride: *[1, 4, 4, 4, 12].choose(random).unwrap(),
            walks: random.random_ratio(1, 4),
            inbounds: random.random(),
        }
    }

    fn text(&self) -> String {
        let steps: String = self.spellings.iter().map(|spelling| spelling.text()).collect();
        let flag = if self.inbounds { "inbounds" } else { "" };
        let base = if self.walks { "%walker" } else { "%array" };
        format!("%x = add %i, 0\n{steps}%p = gep {flag} [{} x i8], {base}, %x\n", self.stride)
    }

    /// Its offset, unless the address is poison.
    fn offset(&self, i: i64, row: i64, step: i64) -> Option<i64> {
        let index = self.spellings.iter().fold(i, |x, spelling| spelling.apply(x, row));
        let (bytes, wraps) = index.overflowing_mul(self.stride);
        let walked = if self.walks { i.wrapping_mul(step) } else { 0 };
        (!(wraps && self.inbounds)).then_some(bytes.wrapping_add(walked))
    }
}

#[test]
fn addresses_that_wrap_around_are_seen_to_meet() {
    const COUNT: i64 = 9;
    let (mut conflicting, mut found) = (0, 0);
    for seed in 0..4000 {
        let random = &mut random(seed);
        let accesses = [Wrapping::new(random), Wrapping::new(random)];
        let step = *[4, -4, 1 << 61, (1 << 62) + 4, i64::MIN + 4].choose(random).unwrap();
        let graph = parse(&format!(
            "lambda @wraps(%array: ptr, %row: i64, %count: i64) {{
                _, _, %mem = theta [%i = i64 0, %walker = %array, %mem] {{
                    {} _, %mem = load i32, %p, %mem align 1
                    {} %mem = store %p, i32 1, %mem align 1
                    %walker = gep i8, %walker, i64 {step}
                    %i = add %i, 1  %more = icmp ult %i, {}  repeat %more
                }}
                yield %mem, %io
            }}",
            accesses[0].text(),
            accesses[1].text(),
            if seed % 2 == 0 { COUNT.to_string() } else { "%count".into() },
        ));
        let conflicts = [0, 1, 8, -8, 1 << 61, 1 << 62, i64::MIN].into_iter().any(|row| {
            let both =
                |i| Some([accesses[0].offset(i, row, step)?, accesses[1].offset(i, row, step)?]);
            let all: Vec<[i64; 2]> =
                (0..COUNT).map(both).collect::<Option<_>>().unwrap_or_default();
            let meets = |i: usize, j: usize| {
                all[j].iter().any(|other| (-3..=3).contains(&other.wrapping_sub(all[i][1])))
            };
            (0..all.len()).any(|i| (0..all.len()).any(|j| i != j && meets(i, j)))
        });
        let claimed = ForkJoins::new(&graph).get(thetas(&graph)[0]).unwrap().is_parallel();
        assert!(!(claimed && conflicts), "seed {seed}, step {step}: {accesses:?}");
        conflicting += usize::from(conflicts);
        found += usize::from(claimed);
    }
    println!("{conflicting} loops conflict, and {found} are found parallel");
    assert!(conflicting > 1000 && found > 300);
}
