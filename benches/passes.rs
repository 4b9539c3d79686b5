//! The time of each pass and level, on random programs and on shapes that strain a pass.

use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput};
use rivus::generate::{self, Options};
use rivus::ir::Graph;
use rivus::passes::{Pass, Pipeline};

const SIZE: usize = 10_000;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let random = (0..32).map(|seed| generate::program(seed, &Options::default()).graph).collect();
    bench(&mut criterion, "random", random);
    bench(&mut criterion, "twins", vec![twins()]);
    bench(&mut criterion, "diamonds", vec![diamonds()]);
    bench(&mut criterion, "loop-variables", vec![loop_variables()]);
    bench(&mut criterion, "ladder", vec![ladder()]);
    bench(&mut criterion, "loop-nest", vec![loop_nest()]);
    criterion.final_summary();
}

fn bench(criterion: &mut Criterion, name: &str, graphs: Vec<Graph>) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(
        graphs.iter().map(Graph::node_count).sum::<usize>() as u64
    ));
    for passes in Pass::all().iter().map(Pass::name).chain(["O1", "O2"]) {
        let pipeline: Pipeline = passes.parse().expect("the pass is built in");
        let run =
            |graphs: &mut Vec<Graph>| graphs.iter_mut().all(|graph| pipeline.run(graph).is_ok());
        group.bench_function(passes, |bencher| {
            bencher.iter_batched_ref(|| graphs.clone(), run, BatchSize::LargeInput);
        });
    }
    group.finish();
}

/// A function of `%x` whose `body` leaves its result in `%v`.
fn function(body: &str) -> Graph {
    let head = "rvsdg 1 lambda @f(%x: i64) -> i64 { %v = add %x, 1  %w = add %x, 1";
    let text = format!("{head} {body} yield %v, %mem, %io }} export @f");
    rivus::text::parse("bench.rvsdg", &text).expect("the shape is valid")
}

/// Two interleaved copies of one chain.
fn twins() -> Graph {
    let step = "%v = mul %v, 31  %w = mul %w, 31  %v = xor %v, %x  %w = xor %x, %w\n";
    function(&(step.repeat(SIZE / 4) + "%v = add %v, %w"))
}

/// A row of two-way choices.
fn diamonds() -> Graph {
    let step = "%p = icmp slt %v, %x
        %v = gamma %p case 0 { %t = add %v, 7  yield %t } case 1 { %t = mul %v, 31  yield %t }\n";
    function(&step.repeat(SIZE / 4))
}

/// One loop whose variables start equal, and part two at a time.
fn loop_variables() -> Graph {
    let each = |line: fn(usize) -> String| (0..SIZE / 2).rev().map(line).collect::<String>();
    let outputs = each(|k| format!(", %v{k}"));
    let entries = each(|k| format!(", %v{k} = %x"));
    let body = each(|k| match k {
        0 | 1 => format!("%v{k} = add %v{k}, %i\n"),
        _ => format!("%v{k} = add %v{k}, %v{}\n", k - 2),
    });
    let sum = each(|k| format!("%v = mul %v, 31  %v = add %v, %v{k}\n"));
    let test = "%i = add %i, 1  %more = icmp ult %i, 100  repeat %more";
    function(&format!("_{outputs} = theta [%i = i64 0{entries}] {{ {body} {test} }} {sum}"))
}

/// A function of `%x` and `%p` with these blocks, which may call `@g`.
fn blocks(body: &str) -> Graph {
    let text = format!("declare i1 @g(i64) define void @f(i64 %x, ptr %p) {{ {body} }}");
    rivus::llvm::read("bench.ll", &text).expect("the shape is valid").graph
}

/// Early returns, each after a call.
fn ladder() -> Graph {
    let rung =
        |k| format!("%c{k} = call i1 @g(i64 {k}) br i1 %c{k}, label %end, label %b{k} b{k}:\n");
    blocks(&((0..SIZE / 4).map(rung).collect::<String>() + "br label %end end: ret void"))
}

/// Loops within each other, each of which updates one cell.
fn loop_nest() -> Graph {
    let depths = 0..SIZE / 10;
    let head = |k| {
        format!(
            "br label %b{k} b{k}: %v{k} = load i64, ptr %p  %w{k} = add i64 %v{k}, %x
             store i64 %w{k}, ptr %p\n"
        )
    };
    let tail = |k| {
        format!("%c{k} = icmp ult i64 %w{k}, {k} br i1 %c{k}, label %b{k}, label %e{k} e{k}:\n")
    };
    let lines = depths.clone().map(head).chain(depths.rev().map(tail));
    blocks(&(lines.collect::<String>() + "ret void"))
}
