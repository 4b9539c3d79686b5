//! The passes that count a loop's iterations at run time keep its meaning at the edges: counts
//! around a factor, counters near the ends of their type, and steps that miss the bound.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::ir::Graph;
use rivus::passes::Pipeline;

use crate::common::{parse, run, seeds};

const PASSES: [&str; 7] =
    ["exits", "widen", "idioms", "unswitch", "unroll-more", "unroll-inner", "O3"];

const BODIES: [&str; 7] = [
    "%s = add %s, 7",
    "%s = add %s, %k",
    "%p = gep i16, %a, %at  %mem = store %p, i16 -1, %mem, %io",
    "%p = gep i16, %b, %at  %x, %mem = load i16, %p, %mem  %p = gep i16, %a, %at  %mem = store %p, %x, %mem",
    "%p = gep i16, %a, %at  %x, %mem = load i16, %p, %mem  %p = gep i16, %p, i64 1  %mem = store %p, %x, %mem",
    "%p = gep i16, %b, %at  %x, %mem = load i16, %p, %mem  %s = mul %s, 3  %s = add %s, %x",
    "%s = gamma %c case 0 { %s = mul %s, 5  yield %s } case 1 { %x = trunc %at to i16  %s = xor %s, %x  yield %s }",
];

/// One loop over two arrays, in a function that knows nothing of its arguments.
fn program(seed: u64) -> Graph {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut pick = |choices: &[&'static str]| *choices.choose(&mut random).unwrap();
    let (flag, extension, body) =
        (pick(&["", "nsw", "nuw"]), pick(&["sext", "zext"]), pick(&BODIES));
    let (step, guard) =
        (pick(&["1", "1", "1", "-1", "-1", "2", "3", "-4"]), pick(&["%runs", "true"]));
    let toward = if step.starts_with('-') {
        ["sgt", "sge", "ugt", "uge", "ne"]
    } else {
        ["slt", "sle", "ult", "ule", "ne"]
    };
    let (condition, tested) = (pick(&toward), pick(&["%next", "%next", "%i"]));
    let is_known = random.random_ratio(1, 5);
    let start = [0, 0, 3, 100, 120, -128, -9][random.random_range(..7usize)];
    let bound = start + random.random_range(-1..18) * step.parse::<i32>().unwrap();
    let (start, bound) = (start as i8, bound as i8);
    let known = format!("%from = const i8 {start}  %to = const i8 {bound}");
    let known = if is_known { &known } else { "" };
    let fill = |array: &str, next: &str| {
        format!(
            "_, %h, %mem = theta [%i = i64 0, %h, %mem] !loop \"pragma\" {{
               %p = gep i16, {array}, %i  %x, %mem = load i16, %p, %mem  %h = mul %h, 31  %h = add %h, %x
               %x = trunc %i to i16  %x = {next}  %mem = store %p, %x, %mem
               %i = add %i, 1  %more = icmp ult %i, 400  repeat %more
             }}"
        )
    };
    let (first, second) = (fill("@a", "mul %x, %x"), fill("@b", "mul %x, 77"));
    parse(&format!(
        "delta @a: [400 x i16] = zero
         delta @b: [400 x i16] = zero
         lambda @kernel(%from: i8, %to: i8, %k: i16, %c: i1) -> i16 no_inline {{
           {known}
           %a = gep i16, @a, i64 128  %b = gep i16, @b, i64 128  %runs = icmp {condition} %from, %to
           %s, %mem = gamma {guard} case 0 {{ yield %k, %mem }} case 1 {{
             _, %s, %mem = theta [%i = %from, %s = %k, %mem] {{
               %at = {extension} %i to i64  {body}
               %next = add {flag} %i, {step}  %more = icmp {condition} {tested}, %to
               repeat %more [%i = %next]
             }}
             yield %s, %mem
           }}
           yield %s, %mem, %io
         }}
         lambda @main() -> i16 {{
           %h = const i16 0  {first}  {second}
           %h, %mem, %io = call @kernel({start}, {bound}, 11, {}), %mem, %io
           {first}
           yield %h, %mem, %io
         }}
         export @main, @kernel, @a, @b",
        seed % 2
    ))
}

/// Whether a run is over, and defined, in the steps that a counter of 8 bits can take.
fn ends(graph: &Graph) -> bool {
    let interpreter = rivus::interp::Interpreter::new(graph).step_limit(40_000);
    { interpreter }.run("main", &[], &mut Vec::new()).is_ok()
}

#[test]
fn counted_loops_compute_the_same() {
    let changed = RefCell::new(BTreeSet::new());
    seeds(150, |seed| {
        let graph = program(seed);
        if !ends(&graph) {
            return;
        }
        let expected = run(&graph);
        for passes in PASSES {
            let (mut after, pipeline) = (graph.clone(), passes.parse::<Pipeline>().unwrap());
            let statistics = pipeline.verify_each(true).run(&mut after).unwrap();
            if statistics.passes.iter().any(|pass| pass.changed) {
                assert_eq!(run(&after), expected, "{passes} on\n{}", rivus::text::print(&graph));
                changed.borrow_mut().insert(passes);
            }
        }
    });
    assert_eq!(changed.into_inner(), BTreeSet::from(PASSES));
}
