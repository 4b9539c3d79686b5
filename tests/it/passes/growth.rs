//! Shapes that invite a port for each value in each region.

use std::fmt::Write;

use rivus::passes::{Level, Pipeline};

/// The most inputs that the graph has at any point of `-O2`.
fn most_inputs(source: &str) -> usize {
    let mut graph = rivus::llvm::read("shape.ll", source).unwrap().graph;
    let statistics = Pipeline::new(Level::O2).run(&mut graph).unwrap();
    statistics.passes.iter().map(|pass| pass.before.inputs).max().unwrap()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, index| {
        writeln!(text, "{}", line(index)).unwrap();
        text
    })
}

/// Each early return leaves one more value for the end.
fn live_values(n: usize) -> String {
    let tests = lines(n, |i| {
        format!(
            "t{i}: %v{i} = call i32 @next()  %c{i} = icmp slt i32 %v{i}, 0
             br i1 %c{i}, label %r{i}, label %t{}  r{i}: ret i32 {i}",
            i + 1
        )
    });
    let stores = lines(n, |i| format!("store volatile i32 %v{i}, ptr %p"));
    format!("declare i32 @next()  define i32 @f(ptr %p) {{ {tests} t{n}: {stores} ret i32 -1 }}")
}

/// Each case of a switch in a loop has an invariant of its own.
fn switch_in_loop(n: usize) -> String {
    let cases = lines(n, |i| format!("i32 {i}, label %c{i}"));
    let arms = lines(n, |i| {
        format!(
            "c{i}: %x{i} = xor i32 %y, {}  store volatile i32 %x{i}, ptr %p  br label %loop",
            i + 1
        )
    });
    format!(
        "define void @f(ptr %p, i32 %y) {{ br label %loop
         loop: %key = load volatile i32, ptr %p  switch i32 %key, label %done [{cases}]
         {arms} done: ret void }}"
    )
}

/// The same with a slot for each value, whose lives end in a row of blocks that the returns jump into.
fn live_slots(n: usize) -> String {
    let slots = lines(n, |i| format!("%s{i} = alloca i32"));
    let tests = lines(n, |i| {
        format!(
            "t{i}: %v{i} = call i32 @next()  store i32 %v{i}, ptr %s{i}  %c{i} = icmp slt i32 %v{i}, 0
             br i1 %c{i}, label %e{}, label %t{0}",
            i + 1
        )
    });
    let stores = lines(n, |i| format!("store volatile i32 %v{i}, ptr %p"));
    let ends = lines(n, |i| {
        format!("e{}: call void @llvm.lifetime.end.p0(i64 4, ptr %s{i})  br label %e{i}", i + 1)
    });
    format!(
        "declare i32 @next()  declare void @llvm.lifetime.end.p0(i64, ptr)
         define void @f(ptr %p) {{ {slots} br label %t0 {tests} t{n}: {stores} br label %e{n} {ends} e0: ret void }}"
    )
}

#[test]
fn the_ends_of_lifetimes_add_no_branches() {
    let nodes = |text: String| rivus::llvm::read("shape.ll", &text).unwrap().graph.node_count();
    let (with, without) = (nodes(live_slots(160)), nodes(live_values(160)));
    assert!(with <= without, "{without} nodes grow to {with}");
}

#[test]
fn ports_grow_no_faster_than_the_program() {
    for (shape, size) in [(live_values as fn(usize) -> String, 160), (switch_in_loop, 40)] {
        let [small, large] = [size, 3 * size].map(|n| most_inputs(&shape(n)));
        assert!(large < 4 * small, "{small} inputs grow to {large}");
    }
}
