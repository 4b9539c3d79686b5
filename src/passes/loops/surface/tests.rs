//! Checks plans against running the loop. It knows a recurrence only by its four functions.
//!
//! Each variable of a reduce or scan is made to take its next value from the summary of all
//! iterations so far, applied to its initial value. The summary is combined in uneven blocks, with
//! identities between them, and backwards if that is said to be allowed. The interpreter must
//! then give what it gave before.

use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::super::edit::add_variable;
use crate::analysis::Recurrence;
use crate::interp::Interpreter;
use crate::ir::{BinaryOp, Graph, Int, Logic, Node, Value, Words, verify};

/// The graph with its plans in place of its cycles, and the family of each.
fn summarized(graph: &Graph) -> (Graph, Vec<String>) {
    let (mut graph, mut families) = (graph.clone(), Vec::new());
    let plans = super::run(&mut graph);
    for theta in super::thetas(&graph) {
        for stage in plans.stages(theta) {
            let Some(recurrence) = stage.kind.recurrence() else { continue };
            assert!(recurrence.summary_widths().iter().all(|&width| width <= 64));
            assert!(recurrence.operands.iter().all(|&it| graph.region_of(it) == graph.body(theta)));
            summarize(&mut graph, theta, &stage.vars, recurrence);
            families.push(format!("{:?}", recurrence.family));
        }
    }
    verify(&graph).unwrap();
    (graph, families)
}

fn summarize(graph: &mut Graph, theta: Node, vars: &[usize], recurrence: &Recurrence) {
    let mut logic = Logic::new(graph, graph.parent(theta));
    let (identity, zero) = (recurrence.identity(&mut logic), logic.int(8, 0));
    let mut variables = |initial: &[Value]| -> (Vec<usize>, Vec<Value>) {
        initial.iter().map(|&value| add_variable(graph, theta, value)).unzip()
    };
    let [(totals, total), (blocks, block), (clocks, clock)] =
        [&identity[..], &identity, &[zero]].map(&mut variables);
    let mut logic = Logic::new(graph, graph.body(theta));
    let (identity, lifted) =
        (recurrence.identity(&mut logic), recurrence.lift(&mut logic, &recurrence.operands));
    let padded = recurrence.combine(&mut logic, &lifted, &identity);
    let block = match recurrence.is_commutative() {
        true => recurrence.combine(&mut logic, &padded, &block),
        false => recurrence.combine(&mut logic, &block, &padded),
    };
    let whole = recurrence.combine(&mut logic, &total, &block);
    let initial: Vec<_> = vars.iter().map(|&var| logic.graph.input(theta, var)).collect();
    let initial: Vec<_> = initial.into_iter().map(|value| logic.here(value)).collect();
    let after = recurrence.apply(&mut logic, &whole, &initial);

    let tick = logic.with(BinaryOp::Add, clock[0], 77);
    let bits = logic.with(BinaryOp::And, tick, 0x48);
    let ends = logic.equals(bits, 0);
    let mut nexts: Vec<(usize, Value)> = vars.iter().copied().zip(after).collect();
    for word in 0..whole.len() {
        nexts.push((totals[word], logic.select(&ends, &whole[word], &total[word])));
        nexts.push((blocks[word], logic.select(&ends, &identity[word], &block[word])));
    }
    for (var, next) in nexts.into_iter().chain([(clocks[0], tick)]) {
        graph.set_next(theta, var, next);
    }
}

/// Runs `function` with and without the plans, and gives their families.
fn check(graph: &Graph, functions: &[&str], seeds: u64, context: &str) -> Vec<String> {
    let (planned, families) = summarized(graph);
    for (function, seed) in functions.iter().flat_map(|it| (0..seeds).map(move |seed| (it, seed))) {
        let seed = [Int::new(64, ChaCha8Rng::seed_from_u64(seed).next_u64().into())];
        let [plain, summarized] = [graph, &planned].map(|graph| {
            Interpreter::new(graph).run(function, &seed, &mut Vec::new()).unwrap().value
        });
        assert_eq!(plain, summarized, "{function}{seed:?} by {families:?}\n{context}");
    }
    families
}

/// A statement on the variables `%r`, `%s` and `%p`, which is often nearly a known recurrence.
fn statement(random: &mut impl Rng, usual: [&'static str; 2], depth: u32) -> String {
    let [op, order] = if random.random_ratio(1, 8) { habits(random) } else { usual };
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    let (x, number) =
        (pick(&["%x", "%x", "%y"]), pick(&["0", "1", "3", "100", "127", "-128", "-1"]));
    let (same, any) =
        (pick(&[x, x, x, x, x, x, "%y", number]), pick(&["%x", "%y", "%r", "%s", number]));
    let (payload, extend) = (pick(&["%i", "%i", "%y", "%p"]), pick(&["sext", "zext"]));
    let guard =
        format!("%c = icmp {}", pick(&["ult %x, 100", "slt %y, 3", "eq %i, 0", "slt %p, 0"]));
    let (test, join) = (format!("%t = icmp {order} {x}, %r"), pick(&["and", "and", "or"]));
    let take = format!("%r = select %t, {same}, %r  %p = select %t, {payload}, %p");
    let widened = format!("%w = {extend} %r to i32  %v = {extend} {x} to i32");
    let form = random.random_range(if depth == 0 { 2 } else { 0 }..19);
    let mut inner = || statement(random, usual, depth - 1);
    match form {
        0 => format!(
            "{guard}  %r, %s, %p = gamma %c case 0 {{ {} yield %r, %s, %p }} case 1 {{ {} yield %r, %s, %p }}",
            inner(),
            inner()
        ),
        1 => format!(
            "%r, %s, %p, _, _ = theta [%r, %s, %p, %x, %k = i8 0] {{
                {}  %x = add %x, 77  %k = add %k, 1  %more = icmp ult %k, 2  repeat %more }}",
            inner()
        ),
        2 => format!("%r = {op} %r, {any}"),
        3 => format!("%r = mul %r, {same}  %r = {op} %r, {any}  %s = {op} %s, %r"),
        4 => format!("{guard}  %r = {op} %r, {x}  %r = select %c, {any}, %r"),
        5 => format!("{test}  {take}"),
        6 => format!("{test}  {guard}  %t = {join} %c, %t  {take}"),
        7 => format!(
            "{test}  %m = sext %t to i8  %d = xor %r, {same}  %d = and %d, %m  %r = xor %r, %d"
        ),
        8 => format!(
            "{widened}  %t = icmp {order} %v, %w  %m = zext %t to i32  %d = sub %v, %w
            %d = mul %d, %m  %w = add %w, %d  %r = trunc %w to i8"
        ),
        9 => format!(
            "{test}  %u = icmp {order} {x}, %s  %s = select %u, {same}, %s  %s = select %t, %r, %s  {take}"
        ),
        10 => format!(
            "{test}  %e = icmp eq %x, %r  %u = icmp ult %y, %s  %u = and %e, %u  %t = or %t, %u
            %s = select %t, %y, %s  {take}"
        ),
        11 => format!(
            "{widened}  %w = add %w, %v  %w = smax %w, {number}  %w = smin %w, 120  %r = trunc %w to i8"
        ),
        12 => format!("%t = icmp {order} %r, {number}  %n = add %r, 1  %r = select %t, %n, %r"),
        13 => format!("%n = {op} %s, {x}  %n = mul %n, %s  %n = add %n, {same}  %s = and %n, 3"),
        14 => format!("%n = add %r, %s  %s = {op} %r, {any}  %r = add %n, 0"),
        16 => format!("%r = and %r, {same}  %r = xor %r, %y  %r = or %r, {number}"),
        17 => format!(
            "%w = zext %s to i32  %v = zext {x} to i32  %w = mul %w, 5  %w = add %w, %v  %w = urem %w, 13  %s = trunc %w to i8"
        ),
        15 => format!("{guard}  %s = select %c, 1, %s  %p = add %p, {any}"),
        _ => format!(
            "%n = and {x}, 3  %t = icmp {order} %n, %s  %s = select %t, %n, %s  %p = select %t, %i, %p"
        ),
    }
}

fn habits(random: &mut impl Rng) -> [&'static str; 2] {
    let op =
        ["add", "add", "sub", "mul", "and", "or", "xor", "smin", "umax"].choose(random).unwrap();
    [op, ["slt", "sle", "sgt", "ult", "uge"].choose(random).unwrap()]
}

/// Operands come from few values, so that ties and the ends of ranges are common.
fn program(random: &mut impl Rng) -> String {
    let (usual, mut body, mut start) = (habits(random), String::new(), String::new());
    for _ in 0..random.random_range(1..3) {
        writeln!(body, "{}", statement(random, usual, 2)).unwrap();
    }
    for (name, shift) in [("r", 8), ("s", 16), ("p", 24)] {
        let mask = [0, 1, -1, -1].choose(random).unwrap();
        let line =
            format!("%n = lshr %seed, {shift}  %n = trunc %n to i8  %{name} = and %n, {mask}");
        writeln!(start, "{line}").unwrap();
    }
    let hash = "%n = zext %r to i64  %h = mul %h, 31  %h = add %h, %n";
    let seen = if random.random_ratio(1, 4) { hash } else { "" };
    let [p, s] = ["%p", "%s"].map(|name| hash.replace("%r", name));
    format!(
        "rvsdg 1
        lambda @main(%seed: i64) -> i64 {{
            {start}  %end = trunc %seed to i8  %end = and %end, 15  %mask = lshr %seed, 32  %mask = trunc %mask to i8
            %r, %s, %p, %h, _, _ = theta [%r, %s, %p, %h = i64 0, %seed, %i = i8 0] {{
                %z = lshr %seed, 29  %seed = xor %seed, %z  %seed = mul %seed, 6364136223846793005
                %x = lshr %seed, 56  %x = trunc %x to i8  %x = and %x, %mask  %z = lshr %seed, 40
                %y = trunc %z to i8  %z = ashr %y, 7  %x = xor %x, %z  %y = ashr %y, 5
                {body}  {seen}
                %i = add %i, 1  %more = icmp ult %i, %end  repeat %more
            }}
            {hash}  {p}  {s}
            yield %h, %mem, %io
        }}"
    )
}

#[test]
fn the_plans_of_random_loops_give_what_the_loops_do() {
    let mut families = Vec::new();
    for seed in 0..400 {
        let text = program(&mut ChaCha8Rng::seed_from_u64(seed));
        let graph = crate::text::parse("random.rvsdg", &text).unwrap();
        families.extend(check(&graph, &["main"], 12, &text));
    }
    let kinds = [
        "Fold",
        "Linear",
        "Bitwise",
        "Modular",
        "Latest",
        "Clamp",
        "Table",
        "Best(1, F",
        "Best(1, L",
        "Best(2",
    ];
    for kind in kinds {
        let count = families.iter().filter(|family| family.starts_with(kind)).count();
        assert!(count >= 3, "only {count} of {kind}");
    }
}

#[test]
#[cfg(feature = "tool-tests")]
fn the_plans_of_loops_in_c_give_what_the_loops_do() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/analyze/c/recurrences.c");
    let text = crate::llvm::Clang::default().compile(path.as_ref()).unwrap();
    let o2 = crate::passes::Pipeline::new(crate::passes::Level::O2).without("unroll");
    for pipeline in [o2.clone().without("select"), o2] {
        let mut graph = crate::llvm::read(path, &text).unwrap().graph;
        pipeline.run(&mut graph).unwrap();
        let names = graph.symbol_nodes().into_iter().map(|node| graph.symbol_name(node));
        let names: Vec<&str> = names.filter(|name| name.contains("__")).collect();
        assert!(names.len() > 50 && check(&graph, &names, 12, "").len() > names.len());
    }
}

#[test]
fn a_payload_is_loaded_ahead_only_if_it_is_in_bounds() {
    for (length, stride, is_loaded) in [(50, 1, true), (49, 1, false), (50, 2, false)] {
        let text = format!(
            "rvsdg 1
            delta @keys: [50 x i32] = zero
            delta @ids: [{length} x i32] = zero
            lambda @main(%n: i64) -> i32 {{
                _, _, %id, %mem = theta [%i = i64 0, %best = i32 0, %id = i32 0, %mem] {{
                    %at = gep inbounds i32, @keys, %i  %key, %mem = load i32, %at, %mem
                    %wins = icmp sgt %key, %best
                    %best, %id, %mem = gamma %wins case 0 {{ yield %best, %id, %mem }} case 1 {{
                        %at = gep inbounds [{stride} x i32], @ids, %i  %id, %mem = load i32, %at, %mem
                        yield %key, %id, %mem
                    }}
                    %i = add nsw %i, 1  %more = icmp slt %i, %n  repeat %more
                }}
                yield %id, %mem, %io
            }}"
        );
        let graph = crate::text::parse("payload.rvsdg", &text).unwrap();
        assert_eq!(summarized(&graph).1.len(), usize::from(is_loaded), "{text}");
    }
}

#[test]
fn inputs_depend_only_on_what_decides_whether_others_are_read() {
    for (key, skips, expected) in [
        ("%own", "%wins", ["scan", "reduce", "effects"]),
        ("%x", "%wins", ["sequential", "reduce", "effects"]),
        ("%x", "%odd", ["reduce", "effects", ""]),
    ] {
        let text = format!(
            "rvsdg 1
            import @rv_input_i32: fn(i32) -> i32
            lambda @main() -> i32 {{
                _, _, %id, %mem, %io = theta [%i = i32 0, %best = i32 0, %id = i32 0, %mem, %io] {{
                    %x, %mem, %io = call @rv_input_i32(i32 0), %mem, %io
                    %own = mul %i, 0x9e3779b9  %odd = trunc %i to i1  %wins = icmp sgt {key}, %best
                    %best = select %wins, {key}, %best  %id = select %wins, %x, %id
                    %mem, %io = gamma {skips} case 0 {{ yield %mem, %io }} case 1 {{
                        _, %mem, %io = call @rv_input_i32(i32 0), %mem, %io  yield %mem, %io
                    }}
                    %i = add %i, 1  %more = icmp slt %i, 9  repeat %more
                }}
                yield %id, %mem, %io
            }}"
        );
        let mut graph = crate::text::parse("inputs.rvsdg", &text).unwrap();
        let plans = super::run(&mut graph);
        let kinds = plans.iter().flat_map(|plan| &plan.stages).map(|stage| stage.kind.name());
        assert!(
            kinds
                .filter(|&kind| kind != "map")
                .eq(expected.into_iter().filter(|it| !it.is_empty())),
            "{plans:?}"
        );
    }
}
