//! `rivus mpc --bristol`. The files are run by a reader that shares no code with the writer.

use std::fs;
use std::path::Path;
use std::process::Command;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::generate;
use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::mpc::bristol::{self, Circuit, Options};

use crate::files::{fixtures, project, snapshot};
use crate::loops::{bytes, sized};
use crate::mpc::{interpret, optimized, read, values};
use crate::reals;

/// A file in Bristol Fashion.
struct File {
    wires: usize,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    /// The wires that each gate reads and then the one that it sets, with its name.
    gates: Vec<(Vec<usize>, String)>,
}

impl File {
    fn parse(text: &str) -> File {
        let numbers = |line: &str| Vec::from_iter(line.split(' ').map(|it| it.parse().unwrap()));
        let (header, body) = text.split_once("\n\n").unwrap();
        let [sizes, inputs, outputs]: [Vec<usize>; 3] =
            Vec::from_iter(header.lines().map(numbers)).try_into().unwrap();
        let gate = |line: &str| {
            let (wires, name) = line.rsplit_once(' ').unwrap();
            let wires: Vec<usize> = numbers(wires);
            assert_eq!(wires[..2], [wires.len() - 3, 1]);
            (wires[2..].to_vec(), name.to_owned())
        };
        let gates = Vec::from_iter(body.lines().map(gate));
        assert_eq!(
            [sizes[0], inputs[0], outputs[0]],
            [gates.len(), inputs.len() - 1, outputs.len() - 1]
        );
        File {
            wires: sizes[1],
            inputs: inputs[1..].to_vec(),
            outputs: outputs[1..].to_vec(),
            gates,
        }
    }

    fn ands(&self) -> usize {
        self.gates.iter().filter(|gate| gate.1 == "AND").count()
    }

    /// Each input is given as values with their widths. A wire must be set once, before it is read.
    fn run(&self, inputs: &[Vec<(u64, usize)>]) -> Vec<u64> {
        let widths = inputs.iter().map(|values| values.iter().map(|it| it.1).sum::<usize>());
        assert_eq!(Vec::from_iter(widths), self.inputs);
        let bits = |&(value, width): &(u64, usize)| (0..width).map(move |at| Some(value >> at & 1));
        let mut wires = Vec::from_iter(inputs.iter().flatten().flat_map(bits));
        wires.resize(self.wires, None);
        for (ports, name) in &self.gates {
            let (set, value) = match (&ports[..], name.as_str()) {
                (&[a, b, set], "AND") => (set, wires[a].unwrap() & wires[b].unwrap()),
                (&[a, b, set], "XOR") => (set, wires[a].unwrap() ^ wires[b].unwrap()),
                (&[a, set], "INV") => (set, 1 - wires[a].unwrap()),
                other => panic!("{other:?} is no gate"),
            };
            assert_eq!(wires[set].replace(value), None);
        }
        let mut last = wires[self.wires - self.outputs.iter().sum::<usize>()..].iter();
        let word = |&width: &usize| (0..width).map(|at| last.next().unwrap().unwrap() << at).sum();
        self.outputs.iter().map(word).collect()
    }
}

fn compile(plain: &Graph, options: &Options) -> Circuit {
    bristol::compile(&optimized(plain), options).unwrap_or_else(|error| panic!("{error}"))
}

fn file_of(path: &str) -> File {
    File::parse(&compile(&read(&project(path)), &Options::default()).to_string())
}

/// What the file prints for integers, which are laid out as the report says.
fn printed(circuit: &Circuit, values: &[Vec<i64>]) -> String {
    let (file, report) = (File::parse(&circuit.to_string()), circuit.report());
    let given = |input: &bristol::Input| {
        let widths =
            input.values.iter().flat_map(|run| vec![run.r#type[1..].parse().unwrap(); run.count]);
        values[input.party as usize].iter().map(|&value| value as u64).zip(widths).collect()
    };
    let mut outputs = file.run(&Vec::from_iter(report.inputs.iter().map(given)));
    if !report.stops.is_empty() {
        assert_eq!(outputs.pop(), Some(0));
    }
    assert_eq!(file.ands(), report.ands);
    outputs.iter().map(|&output| format!("{}\n", output as i64)).collect()
}

fn evaluated(circuit: &Circuit, mut inputs: Inputs) -> String {
    let mut out = Vec::new();
    circuit.evaluate(&mut inputs, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// As written, on vectors, and with loops that are repeated.
fn ways() -> [Options; 3] {
    let mut ways = [(); 3].map(|()| Options::default());
    ways.iter_mut().zip([false, true, false]).for_each(|(way, it)| way.regroup = Some(it));
    ways[2].unroll_budget = 100;
    ways
}

fn has_circuit(source: &str) -> bool {
    !source.contains("rv_reveal") && !source.contains("rv_output_to")
}

/// The snapshot holds the ANDs, so that a change in them is seen and judged.
#[test]
fn workloads_print_what_the_c_prints() {
    let mut ands = String::new();
    for name in ["auction", "edit_distance", "gcd", "histogram", "psi", "sha256", "sort"] {
        let folder = project("fixtures/mpc/workloads").join(name);
        let text = |file: &str| fs::read_to_string(folder.join(file)).unwrap();
        let numbers = |file| text(file).split_whitespace().map(|it| it.parse().unwrap()).collect();
        let circuit = compile(&read(&folder.join(format!("{name}.c"))), &Options::default());
        let values = ["Input-P0-0", "Input-P1-0"].map(numbers);
        assert_eq!(printed(&circuit, &values), text("expected.txt"), "{name}");
        assert!(name != "sha256" || circuit.report().ands <= 23_000);
        ands += &format!("{name}: {}\n", circuit.report().ands);
    }
    snapshot("mpc", "bristol-ands", &ands);
}

#[test]
fn programs_agree_with_the_interpreter_however_they_are_unfolded() {
    for (path, source) in fixtures("mpc/programs").into_iter().filter(|it| has_circuit(&it.1)) {
        if ["polynomial.c", "records.c", "wide_loops.c"].iter().any(|big| path.ends_with(big)) {
            continue;
        }
        let plain = read(&path);
        for (seed, options) in (0..).zip(ways()) {
            let (circuit, values) = (compile(&plain, &options), values(&source, seed));
            let expected = interpret(&plain, Inputs::from_values(&values));
            assert_eq!(printed(&circuit, &values), expected, "{}, {seed}", path.display());
        }
    }
}

#[test]
fn vectors_agree_with_the_interpreter() {
    let is_program = |path: &Path| path.extension().unwrap() == "c";
    for (path, _) in
        fixtures("mpc/lanes").into_iter().filter(|it| is_program(&it.0) && has_circuit(&it.1))
    {
        let (plain, values) = (sized(&path, 19), bytes(0, 2000));
        let expected = interpret(&plain, Inputs::from_values(&values));
        assert_eq!(printed(&compile(&plain, &ways()[1]), &values), expected, "{}", path.display());
    }
}

#[test]
fn the_better_way_is_kept() {
    for (name, better) in [("ties", 1), ("longest_run", 0)] {
        let plain = read(&project(format!("fixtures/mpc/programs/{name}.c")));
        let ands = |options: &Options| compile(&plain, options).report().ands;
        assert!(ands(&ways()[better]) < ands(&ways()[1 - better]), "{name}");
        assert_eq!(ands(&Options::default()), ands(&ways()[better]), "{name}");
    }
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    let mut shape = generate::Options::mpc();
    shape.reveal = false;
    for seed in 0..24 {
        let generate::Program { graph, inputs, .. } = generate::program(seed, &shape);
        let circuit = compile(&graph, &ways()[seed as usize % 3]);
        assert_eq!(evaluated(&circuit, inputs.clone()), interpret(&graph, inputs), "seed {seed}");
    }
}

/// Zeros, subnormal numbers, infinities, NaNs, and neighbours that cancel, among any others.
fn float_pairs() -> impl Iterator<Item = [f32; 2]> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let edges = [0.0, 1e-45, 1e-39, f32::MIN_POSITIVE, 1.0, f32::MAX, f32::INFINITY, f32::NAN];
    let edges = [edges, edges.map(|it| -it)].concat();
    let random = (0..1500).map(move |case| {
        let (a, noise): (u32, u32) = rng.random();
        [a, a ^ noise & (1 << 31 | u32::MAX >> (case % 32))].map(f32::from_bits)
    });
    (0..edges.len().pow(2))
        .map(move |at| [edges[at / edges.len()], edges[at % edges.len()]])
        .chain(random)
}

#[test]
fn a_float_addition_is_exact_in_few_ands() {
    let [real, bits] =
        ["float_add", "float_add_bits"].map(|it| file_of(&format!("fixtures/mpc/bristol/{it}.c")));
    assert!(real.ands() <= 1300 && bits.ands() <= 1300, "{} and {}", real.ands(), bits.ands());
    for pair in float_pairs() {
        let (inputs, sum) =
            (pair.map(|it| vec![(it.to_bits().into(), 32)]), f64::from(pair[0] + pair[1]));
        let sums = [
            f64::from_bits(real.run(&inputs)[0]),
            f32::from_bits(bits.run(&inputs)[0] as u32).into(),
        ];
        let is_right = |it: f64| it.to_bits() == sum.to_bits() || it.is_nan() && sum.is_nan();
        assert!(sums.into_iter().all(is_right), "{pair:?} gives {sums:?}");
    }
}

#[test]
fn floats_and_wide_integers_agree_with_the_interpreter() {
    let operators = [reals::FLOAT[0], reals::FLOAT[1], "CASES=1"];
    let programs = [
        ("reals/secret_operators.c", reals::read("secret_operators", &operators)),
        ("reals/wide.c", reals::read("wide", &[])),
        ("mpc/bristol/records.c", read(&project("fixtures/mpc/bristol/records.c"))),
    ];
    for (name, plain) in programs {
        let source = fs::read_to_string(project("fixtures").join(name)).unwrap();
        for options in &ways()[..2] {
            let circuit = compile(&plain, options);
            for inputs in (0..3).map(|seed| Inputs::from_values(&values(&source, seed))) {
                assert_eq!(
                    evaluated(&circuit, inputs.clone()),
                    interpret(&plain, inputs),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn a_stop_is_numbered_and_clears_the_later_outputs() {
    let file = file_of("fixtures/mpc/bristol/stops.c");
    let run = |x: u64, y: u64| file.run(&[vec![(x, 8)], vec![(y, 8)]]);
    assert_eq!(run(5, 9), [14, 3, 12, 0]);
    assert_eq!(run(16, 9), [25, 0, 0, 1]);
    assert_eq!(run(5, 200), [205, 3, 0, 2]);
    assert_eq!(run(16, 200), [216, 0, 0, 1]);
}

/// Whether `rivus mpc main.c` succeeds in `folder`, what it prints and what it says.
fn command(folder: &Path, body: &str, flags: &str) -> (bool, String, String) {
    let source =
        format!("#include <assert.h>\n#include \"rivus.h\"\nint main(void) {{\n{body}\n}}\n");
    fs::write(folder.join("main.c"), source).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    let output = command
        .args(["mpc", "main.c"])
        .args(flags.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    let [printed, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.success(), printed, said)
}

#[test]
fn the_command_runs_what_it_writes_and_tells_the_layout() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("Input-P0-0"), "-3 1.5").unwrap();
    fs::write(folder.path().join("Input-P2-0"), "-2.25").unwrap();
    let body = "double y = rv_input_f64(2); int n = rv_input_i8(0); float x = rv_input_f32(0);
        rv_output(n * n); rv_output_real(x * y);";
    let mut summaries = String::new();
    for flags in ["", " --fixed 8"] {
        let (is_ok, printed, said) =
            command(folder.path(), body, &format!("--bristol c.txt --run --inputs .{flags}"));
        assert_eq!((is_ok, printed.as_str()), (true, "9\n-3.375\n"), "{said}");
        let file = File::parse(&fs::read_to_string(folder.path().join("c.txt")).unwrap());
        let (figures, layout) = said.split_once('\n').unwrap();
        assert!(figures.starts_with(&format!("ANDs: {},", file.ands())), "{said}");
        summaries += layout;
    }
    snapshot("mpc", "bristol-layouts", &summaries);
}

#[test]
fn what_cannot_be_a_circuit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("Input-P0-0"), "0").unwrap();
    let square = "int x = rv_input_i32(0); rv_output(x * x);";
    let cases = [
        ("rv_output(rv_reveal(rv_input_i8(0)));", "c.txt", "`rv_reveal` cannot", true),
        ("rv_output_to(1, rv_input_i8(0));", "c.txt", "`rv_output_to` cannot", true),
        ("rv_output(rv_input_i8(0)); assert(0);", "c.txt", "assert", true),
        (square, "c.txt --max-gates 100", "limit of 100 gates", true),
        ("rv_output(1);", "c.txt", "needs an input", false),
        ("rv_input_i8(0);", "c.txt", "needs an output", false),
        (square, "c.txt --protocol rep3", "cannot be used with", false),
        (square, "c.txt -o out", "cannot be used with", false),
        (square, "main.c", "would replace the input", false),
        (square, "Input-P0-0 --run --inputs .", "would replace the input", false),
        (
            "int x = rv_input_i8(0); assert(x); rv_output(x);",
            "ran.txt --run --inputs .",
            "assert",
            true,
        ),
        ("rv_output(7 / rv_input_i8(0));", "ran.txt --run --inputs .", "no meaning", true),
    ];
    for (body, flags, message, has_line) in cases {
        let (is_ok, printed, said) = command(folder.path(), body, &format!("--bristol {flags}"));
        assert!(!is_ok && printed.is_empty() && said.contains(message), "{body}: {said}");
        assert!(!has_line || said.contains("main.c:4"), "{body}: {said}");
        assert!(!folder.path().join("c.txt").exists());
    }
}
