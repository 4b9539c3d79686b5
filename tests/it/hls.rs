//! The hardware back end, as far as it needs no simulator.

use rivus::generate;
use rivus::hls::{self, Circuit, Options};
use rivus::ir::{Graph, verify};
use rivus::passes::Pipeline;
use rivus::text::print;

use crate::common::{parse, run, seeds, snapshot};

const SUM: &str = "lambda @sum(%a: ptr) -> i32 {
      _, %sum, %mem = theta [%i = i32 0, %sum = i32 0, %mem] {
        %at = gep inbounds i32, %a, %i
        %x, %mem = load i32, %at, %mem
        %sum = add %sum, %x
        %i = add nsw %i, 1
        %more = icmp slt %i, 100
        repeat %more
      }
      yield %sum, %mem, %io
    }";

fn compile(program: &Graph, top: &str, options: &Options) -> Result<Circuit, hls::Error> {
    let mut kernel = hls::isolate(program, top)?;
    hls::pipeline().run(&mut kernel)?;
    hls::compile(kernel, top, options)
}

#[test]
fn a_loop_becomes_a_pipeline() {
    let circuit = compile(&parse(SUM), "sum", &Options::default()).unwrap();
    snapshot("hls", "sum", &print(circuit.graph()));
}

/// `compile` itself runs the verifier, and the checker of channels and cycles.
#[test]
fn random_circuits_are_well_formed_and_repeatable() {
    let mut options = generate::Options::default();
    (options.size, options.recursion, options.other_types) = (15, false, false);
    seeds(8, |seed| {
        let program = generate::program(seed, &options).graph;
        let [circuit, again] =
            [0; 2].map(|_| compile(&program, "main", &Options::default()).unwrap());
        assert_eq!(circuit.verilog(), again.verilog());
        let text = print(circuit.graph());
        assert_eq!(print(&parse(&text)), text);
    });
}

#[test]
fn cne_and_dne_work_inside_a_hardware_loop() {
    let mut graph = parse(
        "lambda @f(%x: i8) -> i8 {
           %io, %out, _ = loop (%n: i8, %idle: i8) [%io, %a = %x, %b = %x] {
             %p = add %a, %n
             %q = add %b, %n
             %both = xor %p, %q
             %waste = mul %idle, %idle
             %io, %dropped = hw.fork %io
             hw.sink %dropped
             %io, %n = hw.latch %io, %both
             yield %n, %waste, %io, %n, %waste
           }
           yield %out, %mem, %io
         }
         export @f",
    );
    "cne, dne".parse::<Pipeline>().unwrap().run(&mut graph).unwrap();
    verify(&graph).unwrap();
    let text = print(&graph);
    let counts = ["= add ", "= mul ", "hw.sink", "%idle"].map(|part| text.matches(part).count());
    assert_eq!(counts, [1, 0, 1, 0], "{text}");
}

#[test]
fn a_circuit_is_not_taken_for_a_program() {
    let mut graph = compile(&parse(SUM), "sum", &Options::default()).unwrap().graph().clone();
    let refusals = [
        run(&graph),
        rivus::llvm::write(&graph).unwrap_err().to_string(),
        hls::isolate(&graph, "sum").map(drop).unwrap_err().to_string(),
        "fold".parse::<Pipeline>().unwrap().run(&mut graph).map(drop).unwrap_err().to_string(),
    ];
    refusals.iter().for_each(|refusal| assert!(refusal.contains("hardware circuit"), "{refusal}"));
}

#[test]
fn bad_requests_are_refused() {
    let refusal = |top: &str, period: f64, latency: u32| {
        let mut options = Options::default();
        (options.clock_period, options.memory_latency) = (period, latency);
        compile(&parse(SUM), top, &options).map(drop).unwrap_err().to_string()
    };
    assert_eq!(refusal("f", 20.0, 1), "the program defines no function `f`\n  help: it has `sum`");
    assert_eq!(refusal("sum", f64::NAN, 1), "a clock's period is 1 to 1000000 nanoseconds");
    assert_eq!(refusal("sum", 20.0, 0), "a memory's latency is 1 to 1000");
}
