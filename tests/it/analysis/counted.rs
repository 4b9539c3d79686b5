//! Counted loops, against running them.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rivus::analysis::CountedLoop;
use rivus::interp::{ErrorKind, Interpreter};
use rivus::ir::Int;

use super::{random, thetas};
use crate::common::parse;

/// A loop on an `i8`, in one of many spellings, that returns how often it ran.
fn program(seed: u64, start: i8, bound: i8) -> String {
    let mut random = random(seed);
    let mut pick = |choices: &[&'static str]| *choices.choose(&mut random).unwrap();
    let step =
        pick(&["add %i, 1", "add %i, -1", "add %i, 2", "add %i, 3", "sub %i, 1", "sub %i, 4"]);
    let step = step.replace(" %i", &format!(" {} %i", pick(&["", "", "nsw", "nuw"])));
    let condition =
        pick(&["eq", "ne", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]);
    let (tested, extension) = (pick(&["%i", "%next", "%next"]), pick(&["", "", "sext", "zext"]));
    let (ty, tested) = match extension {
        "" => ("i8", format!("%t = add {tested}, 0")),
        _ => ("i16", format!("%t = {extension} {tested} to i16")),
    };
    let (start, bound) = (start.to_string(), bound.to_string());
    let (operands, negate) = (pick(&["%t, %b", "%b, %t"]), pick(&["", "%more = xor %more, 1"]));
    let [start, bound] =
        [(start, "%start", "i8"), (bound, "%bound", ty)].map(|(known, unknown, ty)| {
            if random.random() {
                format!("const {ty} {known}")
            } else {
                format!("freeze {unknown}")
            }
        });
    format!(
        "lambda @main(%start: i8, %bound: {ty}) -> i32 {{
            %s = {start}  %b = {bound}
            _, %count, %io = theta [%i = %s, %count = i32 0, %io] {{
                %io = progress %io  %count = add %count, 1
                %next = {step}  {tested}
                %more = icmp {condition} {operands}  {negate}
                repeat %more [%i = %next]
            }}
            yield %count, %mem, %io
        }}"
    )
}

#[test]
fn a_counted_loop_ends_after_its_count() {
    let mut checked = 0;
    for seed in 0..3000 {
        let mut random = random(!seed);
        let [start, bound] = [(); 2].map(|()| match random.random() {
            true => *[-128, -127, -1, 0, 1, 126, 127].choose(&mut random).unwrap(),
            false => random.random(),
        });
        let text = program(seed, start, bound);
        let graph = parse(&text);
        let theta = thetas(&graph)[0];
        let Some(counted) = CountedLoop::new(&graph, theta) else { continue };
        let width = if text.contains("i16") { 16 } else { 8 };
        let arguments = [Int::new(8, start.into()), Int::new(width, bound.into())];
        let count = counted.count_from(|input| Some(arguments[usize::from(input != 0)].clone()));
        match Interpreter::new(&graph).step_limit(20_000).run("main", &arguments, &mut Vec::new()) {
            Ok(exit) => assert_eq!(count, exit.value.unwrap().to_u64(), "{arguments:?} {text}"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Poison, "{arguments:?} {text}"),
        }
        assert!(counted.count.is_none_or(|constant| Some(constant) == count), "{text}");
        checked += 1;
    }
    assert!(checked > 900, "only {checked} loops were counted");
}

#[test]
fn only_a_theta_is_counted() {
    let text = "rvsdg 1\nlambda @f(%x: i32) -> i32 {\n%y = add %x, 1\nyield %y, %mem, %io\n}";
    let graph = rivus::text::parse("f.rvsdg", text).unwrap();
    let counted = graph.nodes_within(graph.root()).map(|node| CountedLoop::new(&graph, node));
    assert_eq!(counted.map(|it| it.is_some()).collect::<Vec<_>>(), [false; 3]);
}
