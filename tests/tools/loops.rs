//! Secure computations whose loops run on vectors: right at any size, and with no cliff.

use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::llvm;
use rivus::mpc::{self, Options, Protocol, Report};

use crate::files::{fixtures, snapshot};
use crate::mpc::{interpret, optimized, options, simulate, succeed};
use crate::parties::Parties;

pub fn sized(path: &Path, n: u32) -> Graph {
    let mut clang = llvm::Clang::default();
    clang.defines.push(format!("N={n}"));
    llvm::read("clang's output", &clang.compile(path).unwrap()).unwrap().graph
}

fn from_text(source: &str, n: u32) -> Graph {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, format!("#include \"rivus.h\"\n{source}")).unwrap();
    sized(file.path(), n)
}

pub fn bytes(seed: u64, count: u32) -> Vec<Vec<i64>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..2).map(|_| (0..count).map(|_| rng.random_range(0..256)).collect()).collect()
}

fn report(plain: &Graph, options: &Options) -> Report {
    // That checker follows every lane, and has its turn on the small sizes.
    let mut options = options.clone();
    options.check_allocation = false;
    mpc::compile(&optimized(plain), &options).unwrap().report()
}

fn programs() -> impl Iterator<Item = std::path::PathBuf> {
    fixtures("mpc/lanes").into_iter().map(|it| it.0).filter(|it| it.extension().unwrap() == "c")
}

/// Whole vectors for either protocol, and strips.
fn on_vectors() -> [Options; 3] {
    let mut ways = [Protocol::Rep3, Protocol::Generic, Protocol::Rep3].map(options);
    ways.iter_mut().for_each(|options| options.vector_threshold = 0);
    ways[2].max_lanes = 20;
    ways
}

#[test]
fn vectors_and_strips_agree_with_the_interpreter() {
    for path in programs() {
        let plain = sized(&path, 67);
        let graph = optimized(&plain);
        for (seed, options) in (0..).zip(on_vectors()) {
            let inputs = Inputs::from_values(&bytes(seed, 2000));
            let printed = simulate(&mpc::compile(&graph, &options).unwrap(), inputs.clone());
            assert_eq!(printed.unwrap(), interpret(&plain, inputs), "{}, {seed}", path.display());
        }
    }
}

#[test]
fn thirty_times_the_iterations_take_about_the_same_tape_and_rounds() {
    for path in programs() {
        let [small, large] =
            [2_100, 63_000].map(|n| report(&sized(&path, n), &options(Protocol::Rep3)));
        let is_flat = large.tape_bytes < 2 * small.tape_bytes && large.rounds < 2 * small.rounds;
        assert!(is_flat && large.sequential.is_empty(), "{}\n{small}\n{large}", path.display());
    }
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_run_vectors_and_strips() {
    let parties = Parties::new("replicated-ring-party.x");
    for (path, n) in programs().flat_map(|path| [(path.clone(), 67), (path, 1_100)]) {
        let (graph, values) = (optimized(&sized(&path, n)), bytes(0, 20 * n));
        for options in on_vectors() {
            let (printed, _) = succeed(&parties, &mpc::compile(&graph, &options).unwrap(), &values);
            assert_eq!(
                printed,
                interpret(&graph, Inputs::from_values(&values)),
                "{}",
                path.display()
            );
        }
    }
}

/// The spellings of a step on `x`, with `r` and `s` as its state, and the most rounds for a level of its tree.
const RECURRENCES: [(&[&str], u64); 7] = [
    (
        &[
            "if (x > r) r = x;",
            "r = x < r ? r : x;",
            "int m = -(x > r); r = (x & m) | (r & ~m);",
            "r += (x > r) * (x - r);",
        ],
        8,
    ),
    (
        &[
            "if (x > r) r = x, s = i;",
            "s = r < x ? i : s; r = r < x ? x : r;",
            "if (x <= r) continue; s = i; r = x;",
        ],
        9,
    ),
    (
        &[
            "if (x > r) s = r, r = x; else if (x > s) s = x;",
            "int t = x < r ? x : r; s = t > s ? t : s; r = x > r ? x : r;",
        ],
        16,
    ),
    (
        &[
            "r += x - 128; if (r < 0) r = 0; if (r > s) s = r;",
            "r = r + x > 128 ? r + x - 128 : 0; s = s < r ? r : s;",
        ],
        30,
    ),
    (
        &["if (x < 64) r = 0; else if (!r) r = 1, s++;", "int in = x >= 64; s += in & !r; r = in;"],
        3,
    ),
    (&["r = (unsigned)r * x + 1;", "r = 1u + x * (unsigned)r;"], 2),
    (
        &[
            "if (x > 200) r = 0; else r++; if (r > s) s = r;",
            "r = (r + 1) * (x <= 200); s = r > s ? r : s;",
        ],
        14,
    ),
];

/// Each goes through `a`, with `i` and `x`, for `N` iterations.
const LOOPS: [&str; 4] = [
    "for (int i = 0; i < N; i++) { int x = a[i]; STEP }",
    "for (int i = N; i-- > 0;) { int x = a[i]; STEP }",
    "int i = -1; for (const int *p = a; p != a + N;) { int x = *p++; i++; STEP }",
    "long i = -1; while (++i <= N - 1) { int x = a[i]; STEP }",
];

#[test]
fn a_recurrence_is_right_and_takes_logarithmic_rounds_in_any_spelling_and_size() {
    // Around the powers of two at which the lowering changes, and anywhere between.
    let sizes = [1, 2, 3, 16, 32, 64, 256, 1024, 2048, 4096];
    for seed in 0..42 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (spellings, per_level) = RECURRENCES[seed as usize % RECURRENCES.len()];
        let edge: u32 = *sizes.choose(&mut rng).unwrap();
        let n = *[edge, edge + 1, edge.max(2) - 1, rng.random_range(edge..2 * edge)]
            .choose(&mut rng)
            .unwrap();
        let body =
            LOOPS.choose(&mut rng).unwrap().replace("STEP", spellings.choose(&mut rng).unwrap());
        let is_revealed = seed % 6 == 5;
        let (count, body) = match is_revealed {
            true => ("int n = rv_reveal(rv_input_i32(2));", body.replace('N', "n")),
            false => ("", body),
        };
        let source = format!(
            "static int a[N];
            int main(void) {{
              {count}
              for (int k = 0; k < N; k++) a[k] = rv_input_u8(0);
              int r = 0, s = 0;
              {body}
              rv_output(r), rv_output(s);
            }}"
        );
        let (plain, mut values) = (from_text(&source, n), bytes(seed, n));
        values.push(vec![n.into()]);
        let (graph, inputs, mut printed) =
            (optimized(&plain), Inputs::from_values(&values), Vec::new());
        let run = mpc::compile(&graph, &options(Protocol::Rep3))
            .unwrap()
            .simulate(inputs.clone(), &mut printed)
            .unwrap();
        assert_eq!(
            String::from_utf8(printed).unwrap(),
            interpret(&plain, inputs),
            "{n} of {source}"
        );
        let levels = u64::from(n.ilog2()) + if is_revealed { 5 } else { 2 };
        assert!(run.rounds <= 12 + per_level * levels, "{} rounds for {n} of {source}", run.rounds);
    }
}

#[test]
fn all_pairs_run_in_strips_that_bound_the_registers() {
    let source = "static int a[N], b[N];
        int main(void) {
          for (int i = 0; i < N; i++) a[i] = rv_input_i32(0), b[i] = rv_input_i32(1);
          long below = 0;
          for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) below += a[i] < b[j];
          rv_output(below);
        }";
    let options = options(Protocol::Rep3);
    for n in [10_000, 100_000] {
        let report = report(&from_text(source, n), &options);
        let registers: u32 = report.registers.values().sum();
        assert!(
            report.exact && registers < 16 * options.max_lanes && report.tape_bytes < 200_000,
            "{report}"
        );
    }
}

#[test]
fn a_loop_that_doubles_has_a_known_count_on_the_tape() {
    let source = "int main(void) {
          unsigned long x = rv_input_i64(0);
          for (long run = 1; run < 1L << N; run *= 2) x = x * x + (x > run);
          rv_output(x);
        }";
    let (graph, mut options) = (optimized(&from_text(source, 60)), options(Protocol::Rep3));
    options.unroll_budget = 0;
    let program = mpc::compile(&graph, &options).unwrap();
    let run = program.simulate(Inputs::from_values(&[vec![3]]), &mut Vec::new()).unwrap();
    assert!(program.listing().contains("jmpnz"));
    assert_eq!((program.report().exact, program.report().rounds), (true, run.rounds));
}

#[test]
fn the_summary_says_why_a_costly_loop_is_sequential() {
    let explain = |path: &Path| {
        let loops = report(&sized(path, 3_000), &options(Protocol::Rep3)).sequential;
        loops
            .iter()
            .map(|it| format!("{}\n  {}\n  {}\n", it.line.as_ref().unwrap(), it.reason, it.help))
            .collect::<String>()
    };
    snapshot(
        "mpc",
        "sequential",
        &fixtures("mpc/sequential").iter().map(|it| explain(&it.0)).collect::<String>(),
    );
}
