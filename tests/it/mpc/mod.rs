//! The MPC back end, against the interpreter.

mod cli;
mod operations;

use rivus::interp::{Inputs, Interpreter};
use rivus::ir::Graph;
use rivus::mpc::{self, Options, Protocol};

const PROTOCOLS: [Protocol; 2] = [Protocol::Generic, Protocol::Rep3];

fn options(protocol: Protocol) -> Options {
    let mut options = Options::default();
    options.protocol = protocol;
    options
}

fn interpret(graph: &Graph, inputs: &Inputs) -> String {
    let mut out = Vec::new();
    Interpreter::new(graph).inputs(inputs.clone()).run("main", &[], &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[track_caller]
fn simulate(graph: &Graph, options: &Options, inputs: &Inputs) -> String {
    let mut out = Vec::new();
    let outcome =
        mpc::compile(graph, options).and_then(|program| program.simulate(inputs.clone(), &mut out));
    outcome.unwrap_or_else(|error| panic!("{error}"));
    String::from_utf8(out).unwrap()
}

/// The graph of a `main` with this body, in LLVM IR.
fn main_of(body: &str) -> Graph {
    let text = format!(
        "declare i64 @rv_input_i64(i32)\ndeclare i64 @rv_reveal(i64)\ndeclare void @rv_output(i64)\n\
         define i32 @main() {{\n{body}\nret i32 0\n}}"
    );
    rivus::llvm::read("test.ll", &text).unwrap().graph
}

#[test]
fn only_the_bits_of_a_narrow_value_are_opened() {
    let graph = main_of(
        "%x = call i64 @rv_input_i64(i32 0)
        %square = mul i64 %x, %x
        %narrow = trunc i64 %square to i40
        %wide = sext i40 %narrow to i64
        call void @rv_output(i64 %wide)",
    );
    let listing = mpc::compile(&graph, &Options::default()).unwrap().listing();
    let lines: Vec<&str> = listing.lines().collect();
    let open = lines.iter().position(|line| line.contains(" open ")).unwrap();
    assert!(
        lines[open - 2].contains("mulsi") && lines[open - 2].ends_with(&(1 << 24).to_string()),
        "{listing}"
    );
    let inputs = Inputs::from_values(&[vec![0x1234_5678_9abc]]);
    assert_eq!(simulate(&graph, &Options::default(), &inputs), interpret(&graph, &inputs));
}

#[test]
fn independent_products_share_a_round_unless_told_not_to() {
    let product = |i| {
        format!(
            "%x{i} = call i64 @rv_input_i64(i32 0)\n%y{i} = mul i64 %x{i}, %x{i}\ncall void @rv_output(i64 %y{i})\n"
        )
    };
    let graph = main_of(&(0..6).map(product).collect::<String>());
    let rounds = |merge, max_parallel| {
        let mut options = Options::default();
        (options.merge, options.max_parallel) = (merge, max_parallel);
        mpc::compile(&graph, &options).unwrap().report().rounds
    };
    assert_eq!([rounds(true, None), rounds(true, Some(2)), rounds(false, None)], [3, 9, 18]);
}

/// `count` trips of a loop that sums the products of the parties' values.
fn inner_product(count: u32) -> Graph {
    let mut graph = main_of(&format!(
        "entry:
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          %sum = phi i64 [0, %entry], [%more, %loop]
          %a = call i64 @rv_input_i64(i32 0)
          %b = call i64 @rv_input_i64(i32 1)
          %product = mul i64 %a, %b
          %more = add i64 %sum, %product
          %next = add nsw i32 %i, 1
          %again = icmp slt i32 %next, {count}
          br i1 %again, label %loop, label %done
        done:
          call void @rv_output(i64 %more)"
    ));
    mpc::pipeline().run(&mut graph).unwrap();
    graph
}

#[test]
fn a_fork_join_takes_the_same_instructions_at_any_count() {
    let [small, large] = [5_000, 50_000_000].map(|count| {
        let mut options = Options::default();
        (options.check_allocation, options.max_lanes) = (false, count);
        let report = mpc::compile(&inner_product(count), &options).unwrap().report();
        (report.rounds, report.instructions)
    });
    assert_eq!((small.0, small), (3, large));
}

#[test]
fn a_loop_past_the_budget_stays_on_the_tape_with_iterations_sharing_rounds() {
    let (graph, mut options) = (inner_product(1_003), Options::default());
    (options.unroll_budget, options.vector_threshold) = (1_000, u64::MAX);
    let program = mpc::compile(&graph, &options).unwrap();
    assert!(program.listing().contains("jmpnz"));
    assert!(program.report().rounds < 200, "{}", program.report());
    let inputs = Inputs::from_values(&[(0..1_003).collect(), (-500..503).collect()]);
    assert_eq!(simulate(&graph, &options, &inputs), interpret(&graph, &inputs));
}
