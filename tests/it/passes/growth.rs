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

#[test]
fn ports_grow_no_faster_than_the_program() {
    for (shape, size) in [(live_values as fn(usize) -> String, 160), (switch_in_loop, 40)] {
        let [small, large] = [size, 3 * size].map(|n| most_inputs(&shape(n)));
        assert!(large < 4 * small, "{small} inputs grow to {large}");
    }
}
