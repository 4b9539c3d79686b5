//! What an associative reduce promises, against running random loop bodies one iteration at a time.

use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use rivus::analysis::{ForkJoins, Operator, ReduceKind, StageKind, Tie};
use rivus::interp::Interpreter;
use rivus::ir::{Graph, Int};

use super::{random, thetas};
use crate::common::parse;

/// Statements that update `%r` and `%p` from `%x`, `%y` and `%i`, mostly in one way.
fn body(random: &mut impl Rng, usual: [&str; 2], depth: u32) -> String {
    let mut text = String::new();
    for _ in 0..random.random_range(1..3) {
        let [op, condition] = if random.random_ratio(1, 8) { operations(random) } else { usual };
        let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
        let (x, other) = (pick(&["%x", "%y"]), pick(&["%x", "%y", "%r"]));
        let stored = pick(&[x, x, x, x, x, other]);
        let (payload, extension) = (pick(&["%i", "%i", "%y", "%p"]), pick(&["sext", "zext"]));
        let guard = format!("%c = icmp ult {}, 100", pick(&["%x", "%y", "%y", other]));
        let form =
            if op.is_empty() { random.random_range(2..9) } else { random.random_range(0..4) };
        let mut inner = || if depth == 0 { String::new() } else { body(random, usual, depth - 1) };
        let test = format!("%t = icmp {condition} {x}, %r");
        let take = format!("%r = select %t, {stored}, %r  %p = select %t, {payload}, %p");
        let statement = match form {
            0 if x == other => format!("%r = {op} {x}, %r"),
            0 => format!("%r = {op} %r, {x}"),
            1 => format!(
                "%w = {extension} %r to i16  %v = sext {x} to i16  %w = {op} %w, %v  %r = trunc %w to i8"
            ),
            2 => format!(
                "{guard} %r, %p = gamma %c case 0 {{ {} yield %r, %p }} case 1 {{ {} yield %r, %p }}",
                inner(),
                inner()
            ),
            3 => format!(
                "%r, %p, _, _ = theta [%r, %p, %x, %k = i8 0] {{
                    {}  %x = add %x, 77  %k = add %k, 1  %more = icmp ult %k, 2  repeat %more }}",
                inner()
            ),
            4 => format!("{test}  {take}"),
            5 => format!("{test}  {guard}  %t = and %c, %t  {take}"),
            6 => format!(
                "{test}  %r, %p = gamma %t case 0 {{ yield %r, %p }} case 1 {{ yield {stored}, {payload} }}"
            ),
            7 => format!(
                "%t = icmp {condition} %r, {x}  %r = select %t, %r, {stored}  %p = select %t, %p, {payload}"
            ),
            _ => format!(
                "%w = {extension} %r to i16  %v = {extension} {x} to i16  %t = icmp {condition} %v, %w  {take}"
            ),
        };
        writeln!(text, "{statement}").unwrap();
    }
    text
}

fn operations(random: &mut impl Rng) -> [&'static str; 2] {
    let op = ["add", "sub", "mul", "and", "or", "xor", "smin", "umax"].choose(random).unwrap();
    let condition = ["slt", "sle", "sgt", "ult", "uge"].choose(random).unwrap();
    [if random.random() { op } else { "" }, condition]
}

/// `main(r, p, first, end)` runs the iterations from `first`, and returns `r` above `p`.
fn program(seed: u64) -> String {
    let mut random = random(seed);
    let usual = operations(&mut random);
    format!(
        "lambda @main(%r: i8, %p: i8, %i: i8, %end: i8) -> i16 {{
            %r, %p, _ = theta [%r, %p, %i] {{
                %x = mul %i, %i  %x = mul %x, 96  %y = mul %i, 59  %y = and %y, 0xe3
                {}
                %i = add %i, 1  %more = icmp ult %i, %end  repeat %more
            }}
            %r = zext %r to i16  %p = zext %p to i16  %r = shl %r, 8  %both = or %r, %p
            yield %both, %mem, %io
        }}",
        body(&mut random, usual, 2)
    )
}

fn run(graph: &Graph, [r, p]: [u8; 2], first: u8, end: u8) -> [u8; 2] {
    let arguments = [r, p, first, end].map(|byte| Int::new(8, byte.into()));
    let exit = Interpreter::new(graph).run("main", &arguments, &mut Vec::new()).unwrap();
    (exit.value.unwrap().to_u64().unwrap() as u16).to_be_bytes()
}

fn apply(operator: Operator, a: u8, b: u8) -> u8 {
    match operator {
        Operator::Add => a.wrapping_add(b),
        Operator::Mul => a.wrapping_mul(b),
        Operator::And => a & b,
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
        Operator::SMin => (a as i8).min(b as i8) as u8,
        Operator::SMax => (a as i8).max(b as i8) as u8,
        Operator::UMin => a.min(b),
        Operator::UMax => a.max(b),
        _ => panic!("{operator:?} has no model here"),
    }
}

#[test]
fn folding_the_threads_gives_what_the_loop_does() {
    let (mut folds, mut extrema) = (0, 0);
    for seed in 0..700 {
        let (text, start) = (program(seed), [random(!seed).random(), 200]);
        let graph = parse(&text);
        let fork_joins = ForkJoins::new(&graph);
        let Some(reduce) = fork_joins.get(thetas(&graph)[0]).unwrap().reduce(0) else { continue };
        let Some(operator) = reduce.kind.operator() else { continue };
        let identity = operator.identity(8).to_u64().unwrap() as u8;
        assert!((0..=255).all(|x| apply(operator, identity, x) == x), "{operator:?}");
        let threads = (0..12).map(|i| run(&graph, [identity, 255], i, i + 1));
        let expected = run(&graph, start, 0, 12);
        match &reduce.kind {
            ReduceKind::Extremum(best) => {
                // A payload of 255 is a thread that had no candidate.
                let folded = threads.filter(|thread| thread[1] != 255).fold(start, |a, b| {
                    let is_better = apply(operator, a[0], b[0]) != a[0];
                    if is_better || (a[0] == b[0] && best.tie == Tie::Last) { b } else { a }
                });
                assert_eq!(folded, expected, "{text}");
                extrema += 1;
            }
            _ => {
                assert_eq!(
                    threads.fold(start[0], |r, thread| apply(operator, r, thread[0])),
                    expected[0],
                    "{text}"
                );
                folds += 1;
            }
        }
    }
    assert!(folds > 100 && extrema > 30, "only {folds} folds and {extrema} extrema");
}

/// Each select has two ways back to a load that no step can hold. Trying them all would never end.
#[test]
fn a_long_chain_of_selects_is_given_up_at_once() {
    let link = "%c = icmp ult %r, 9  %s = add %r, 3  %r = select %c, %s, %r\n".repeat(80);
    let graph = parse(&format!(
        "lambda @f(%a: ptr) -> i32 {{
           _, %r, %mem = theta [%i = i32 0, %r = i32 0, %mem] {{
             %at = gep i32, %a, %r  %r, %mem = load i32, %at, %mem
             {link}
             %i = add %i, 1  %more = icmp ult %i, 100  repeat %more
           }}
           yield %r, %mem, %io
         }}"
    ));
    let (plans, theta) = (ForkJoins::new(&graph), thetas(&graph)[0]);
    assert!(
        plans
            .get(theta)
            .unwrap()
            .stages
            .iter()
            .any(|it| matches!(it.kind, StageKind::Sequential(_)))
    );
}
