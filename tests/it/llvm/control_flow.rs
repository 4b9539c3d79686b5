//! Random control flow graphs, run by a plain walker and as graphs by the interpreter.

use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::interp::Interpreter;
use rivus::ir::{Graph, Int};

use super::{read, write};
use crate::common::seeds;

const VARIABLES: usize = 3;
const MOST_STEPS: usize = 150;

enum Statement {
    /// `to = a * 5 + b + 1`.
    Mix {
        to: usize,
        a: usize,
        b: usize,
    },
    Copy {
        to: usize,
        from: usize,
    },
    Set {
        to: usize,
        value: u8,
    },
    Show(usize),
}

enum End {
    Return(usize),
    /// Goes to the target that the variable's high bits pick.
    Go {
        on: usize,
        targets: Vec<usize>,
    },
    /// Goes to the second target if the variable is 1, with no instruction in between.
    Test {
        on: usize,
        targets: [usize; 2],
    },
    /// Exits, and so ends in `unreachable`.
    Stop,
}

struct Block {
    statements: Vec<Statement>,
    end: End,
}

fn generate(random: &mut ChaCha8Rng) -> Vec<Block> {
    let most = if random.random_ratio(1, 6) { 64 } else { 20 };
    let (count, back) = (random.random_range(2..most), random.random_range(-0.1..0.4f64).max(0.0));
    let mut blocks: Vec<Block> =
        (0..count).map(|index| block(random, index, count, back)).collect();
    blocks.push(Block { statements: Vec::new(), end: End::Return(0) });
    blocks
}

fn block(random: &mut ChaCha8Rng, index: usize, count: usize, back: f64) -> Block {
    let statements = (0..random.random_range(0..4)).map(|_| {
        let [to, a, b] = [(); 3].map(|()| random.random_range(0..VARIABLES));
        match random.random_range(0..8) {
            0 => Statement::Copy { to, from: a },
            1 => Statement::Set { to, value: b as u8 },
            2 | 3 => Statement::Show(a),
            _ => Statement::Mix { to, a, b },
        }
    });
    let statements = statements.collect();
    let (on, kind) = (random.random_range(0..VARIABLES), random.random_range(0..24));
    if index.is_multiple_of(16) && count > 32 {
        // So many targets are dispatched in another way.
        let targets = (0..40)
            .map(|_| random.random_range(if back > 0.3 { 0 } else { index + 1 }..=count))
            .collect();
        return Block { statements, end: End::Go { on, targets } };
    }
    let mut target = || match random.random_bool(back) {
        true => random.random_range(0..=index),
        false => random.random_range(index + 1..=count.min(index + 6)),
    };
    let end = match kind {
        0 => End::Return(on),
        1 | 2 => End::Stop,
        3..6 => End::Test { on, targets: [target(), target()] },
        _ => End::Go {
            on,
            targets: (0..[1, 1, 2, 2, 2, 3, 2, 2, 9][kind % 9]).map(|_| target()).collect(),
        },
    };
    Block { statements, end }
}

impl End {
    fn targets(&self) -> &[usize] {
        match self {
            End::Go { targets, .. } => targets,
            End::Test { targets, .. } => targets,
            End::Return(_) | End::Stop => &[],
        }
    }
}

/// What the program prints and gives, unless it takes too long.
fn walk(blocks: &[Block], input: u8) -> Option<(String, u8)> {
    let (mut values, mut block, mut out) = ([input; VARIABLES], &blocks[0], String::new());
    for _ in 0..MOST_STEPS {
        for statement in &block.statements {
            match *statement {
                Statement::Mix { to, a, b } => {
                    values[to] = values[a].wrapping_mul(5).wrapping_add(values[b]).wrapping_add(1);
                }
                Statement::Copy { to, from } => values[to] = values[from],
                Statement::Set { to, value } => values[to] = value,
                Statement::Show(variable) => writeln!(out, "{}", values[variable]).unwrap(),
            }
        }
        block = &blocks[match block.end {
            End::Return(variable) => return Some((out, values[variable])),
            End::Stop => return Some((out, 77)),
            End::Go { on, ref targets } => targets[usize::from(values[on] >> 2) % targets.len()],
            End::Test { on, targets } => targets[usize::from(values[on] == 1)],
        }];
    }
    None
}

/// The program in LLVM IR, with its variables in stack slots or else in phis.
fn spell(blocks: &[Block], in_slots: bool) -> String {
    let mut incoming = vec![Vec::new(); blocks.len()];
    incoming[0].push(("entry".to_owned(), ["%x"; VARIABLES].map(str::to_owned)));
    let mut bodies = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        let mut values: [String; VARIABLES] = std::array::from_fn(|it| format!("%v{index}.{it}"));
        let mut body = spell_statements(block, index, &mut values);
        for (variable, value) in values.iter().enumerate().filter(|_| in_slots) {
            if *value != format!("%v{index}.{variable}") {
                writeln!(body, "store i8 {value}, ptr %slot{variable}").unwrap();
            }
        }
        bodies.push(body + &spell_end(&block.end, index, &values));
        for &target in block.end.targets() {
            incoming[target].push((format!("b{index}"), values.clone()));
        }
    }
    let mut text =
        "declare void @rv_output(i64)\ndeclare void @exit(i32)\ndefine i8 @f(i8 %x) {\nentry:\n"
            .to_owned();
    for variable in (0..VARIABLES).filter(|_| in_slots) {
        writeln!(text, "%slot{variable} = alloca i8\nstore i8 %x, ptr %slot{variable}").unwrap();
    }
    text += "br label %b0\n";
    for (index, body) in bodies.iter().enumerate() {
        writeln!(text, "b{index}:").unwrap();
        for variable in 0..VARIABLES {
            let pairs = incoming[index]
                .iter()
                .map(|(from, values)| format!("[{}, %{from}]", values[variable]));
            let source = match in_slots {
                true => format!("load i8, ptr %slot{variable}"),
                false => format!("phi i8 {}", pairs.collect::<Vec<_>>().join(", ")),
            };
            writeln!(text, "%v{index}.{variable} = {source}").unwrap();
        }
        writeln!(text, "{body}").unwrap();
    }
    text + "}"
}

fn spell_statements(block: &Block, index: usize, values: &mut [String]) -> String {
    let mut text = String::new();
    for (step, statement) in block.statements.iter().enumerate() {
        let t = format!("%t{index}.{step}");
        match *statement {
            Statement::Mix { to, a, b } => {
                let (a, b) = (&values[a], &values[b]);
                writeln!(
                    text,
                    "{t}a = mul i8 {a}, 5\n{t}b = add i8 {t}a, {b}\n{t} = add i8 {t}b, 1"
                )
                .unwrap();
                values[to] = t;
            }
            Statement::Copy { to, from } => values[to] = values[from].clone(),
            Statement::Set { to, value } => values[to] = value.to_string(),
            Statement::Show(variable) => {
                let value = &values[variable];
                writeln!(text, "{t} = zext i8 {value} to i64\ncall void @rv_output(i64 {t})")
                    .unwrap();
            }
        }
    }
    text
}

fn spell_end(end: &End, index: usize, values: &[String]) -> String {
    let (on, targets) = match *end {
        End::Return(variable) => return format!("ret i8 {}", values[variable]),
        End::Stop => return "call void @exit(i32 77)\nunreachable".to_owned(),
        End::Test { on, targets: [no, yes] } => {
            return format!("switch i8 {}, label %b{no} [i8 1, label %b{yes}]", values[on]);
        }
        End::Go { on, ref targets } => (&values[on], targets),
    };
    let (k, high) = (format!("%k{index}"), format!("%h{index} = lshr i8 {on}, 2\n"));
    match targets[..] {
        [only] => format!("br label %b{only}"),
        [no, yes] => {
            format!("{high}{k} = trunc i8 %h{index} to i1\nbr i1 {k}, label %b{yes}, label %b{no}")
        }
        _ => {
            let cases: String =
                (1..targets.len()).map(|it| format!("i8 {it}, label %b{} ", targets[it])).collect();
            let (count, first) = (targets.len(), targets[0]);
            format!(
                "{high}{k} = urem i8 %h{index}, {count}\nswitch i8 {k}, label %b{first} [{cases}]"
            )
        }
    }
}

fn run(graph: &Graph, input: u8) -> (String, u8) {
    let mut out = Vec::new();
    let exit = Interpreter::new(graph).step_limit(10_000_000).run(
        "f",
        &[Int::new(8, input.into())],
        &mut out,
    );
    let value = exit.unwrap().value.and_then(|value| value.to_u64()).unwrap();
    (String::from_utf8(out).unwrap(), value as u8)
}

#[test]
fn any_control_flow_is_structured_and_recovered() {
    seeds(120, |seed| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let blocks = generate(&mut random);
        let source = spell(&blocks, random.random());
        // The second trip starts from minimal SSA form, with values that live across blocks.
        let graph = read(&source);
        let written = write(&graph);
        let again = read(&written);
        let mut graphs = vec![read(&write(&again)), graph];
        let mut optimized = again.clone();
        rivus::passes::Pipeline::new(rivus::passes::Level::O2).run(&mut optimized).unwrap();
        graphs.extend([again, read(&write(&optimized))]);
        for input in [0, 1, 93, 200, random.random()] {
            let Some(expected) = walk(&blocks, input) else { continue };
            for (trip, graph) in graphs.iter().enumerate() {
                assert_eq!(
                    run(graph, input),
                    expected,
                    "trip {trip}, input {input}\n{source}\n{written}"
                );
            }
        }
        let count = |text: &str, words: &[&str]| {
            words.iter().map(|it| text.matches(it).count()).sum::<usize>()
        };
        for words in [&["call "][..], &["br i1", "switch"]] {
            assert!(count(&written, words) <= count(&source, words), "{source}\n{written}");
        }
    });
}

#[test]
fn any_control_flow_can_be_cut_at_the_end_of_a_ladder() {
    let each = |count: u32, text: fn(u32) -> String| (0..count).map(text).collect::<String>();
    let symbols = each(520, |n| format!("@s{n} = external global i8\n"));
    let mentions = each(520, |n| format!("store i8 0, ptr @s{n}\n"));
    seeds(60, |seed| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let blocks = generate(&mut random);
        let rungs = each(random.random_range(28..34), |n| {
            format!("br i1 %always, label %rung{n}, label %never\nrung{n}:\n")
        });
        let ladder = format!(
            "%always = icmp eq i8 %x, %x {rungs} br label %entry
             never: ret i8 0  unused: {mentions} unreachable  entry:"
        );
        let source = spell(&blocks, random.random()).replace("entry:", &ladder);
        let graph = read(&(source + &symbols));
        for graph in [read(&write(&graph)), graph] {
            for input in [0, 1, 93, 200] {
                let Some(expected) = walk(&blocks, input) else { continue };
                assert_eq!(run(&graph, input), expected, "input {input}");
            }
        }
    });
}

#[test]
fn random_jumps_take_linear_space() {
    let [small, large] = [100, 800].map(|count: usize| {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let jump = |index: usize| Block {
            statements: vec![Statement::Mix { to: 0, a: 0, b: 1 }],
            end: End::Go { on: 0, targets: vec![index + 1, random.random_range(0..count)] },
        };
        let mut blocks: Vec<Block> = (0..count).map(jump).collect();
        blocks.push(Block { statements: Vec::new(), end: End::Return(0) });
        read(&spell(&blocks, false)).use_count()
    });
    assert!(large < 10 * small, "{small} uses grow to {large}");
}

#[test]
fn many_waiting_targets_take_linear_space() {
    let mix = || vec![Statement::Mix { to: 0, a: 0, b: 1 }];
    let go = |statements, targets| Block { statements, end: End::Go { on: 0, targets } };
    // A switch whose cases all fall through, and tests that each leave for their own rung.
    let falls = |n: usize| {
        let cases = (1..=n).map(|case| go(mix(), vec![case + 1]));
        [go(Vec::new(), (1..=n).collect())].into_iter().chain(cases).collect::<Vec<_>>()
    };
    let ladder = |n: usize| {
        let tests = (0..n).map(|test| go(mix(), vec![test + 1, 2 * n - test]));
        tests.chain((n..2 * n).map(|rung| go(mix(), vec![rung + 1]))).collect::<Vec<_>>()
    };
    for shape in [&falls as &dyn Fn(usize) -> Vec<Block>, &ladder] {
        let [small, large] = [30, 120].map(|n| {
            let mut blocks = shape(n);
            blocks.push(Block { statements: Vec::new(), end: End::Return(0) });
            let graph = read(&spell(&blocks, false));
            let again = read(&write(&graph));
            for input in [0, 9, 77, 255] {
                let expected = walk(&blocks, input).unwrap();
                assert_eq!((run(&graph, input), run(&again, input)), (expected.clone(), expected));
            }
            graph.use_count()
        });
        assert!(large < 5 * small, "{small} uses grow to {large}");
    }
}
