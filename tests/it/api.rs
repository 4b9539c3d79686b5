//! No public call panics on a valid graph, whatever kind of graph or node it was meant for.

use rivus::analysis::{CountedLoop, Dependences, ForkJoins, LoopReport, Operator, Ranges};
use rivus::interp::{Inputs, Interpreter};
use rivus::ir::{Builder, Flags, FloatKind, Graph, Int, Node, Op, Type, verify};
use rivus::passes::{Level, Pipeline};
use rivus::report::Page;
use rivus::{generate, hls, llvm, mpc, passes, prove, report, rules, text};

use crate::common::{fixtures, parse, project};

/// Hardware operations in a loop that is still a theta, as in the middle of the conversion.
const HALF_CONVERTED: &str = "
    lambda @main() -> i32 {
      _, %sum, %mem = theta [%i = i8 0, %sum = i32 0, %mem] {
        %mem, %x = hw.load memory 0 slots 1 i32, %mem, %i, i1 1
        %sum = add %sum, %x
        %mem = hw.store memory 0 %mem, %i, %sum, i4 -1
        %i = add %i, 1
        %more = icmp ult %i, 100
        repeat %more [%i = %i, %sum = %sum, %mem = %mem]
      }
      yield %sum, %mem, %io
    }
    export @main";

/// A `main` that prints the sum of the squares of 600 inputs.
const SQUARES: &str = "
    declare i32 @rv_input_i32(i32)
    declare void @rv_output(i64)
    define i32 @main() {
    entry:
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %loop]
      %sum = phi i64 [0, %entry], [%total, %loop]
      %x = call i32 @rv_input_i32(i32 0)
      %wide = sext i32 %x to i64
      %square = mul i64 %wide, %wide
      %total = add i64 %sum, %square
      %next = add nuw nsw i32 %i, 1
      %more = icmp ult i32 %next, 600
      br i1 %more, label %loop, label %exit
    exit:
      call void @rv_output(i64 %total)
      ret i32 0
    }";

fn read(text: &str) -> Graph {
    llvm::read("test.ll", text).unwrap().graph
}

fn circuits() -> Vec<Graph> {
    let files = ["fixtures/text/version-1/circuit.rvsdg", "fixtures/report/circuit.rvsdg"];
    let texts = files.map(|file| std::fs::read_to_string(project(file)).unwrap());
    texts.iter().map(String::as_str).chain([HALF_CONVERTED]).map(parse).collect()
}

/// Graphs with every kind of node between them, and one with none.
fn graphs() -> Vec<Graph> {
    let files = fixtures("text/version-1").into_iter().map(|(_, text)| parse(&text));
    files.chain([parse(HALF_CONVERTED), read(SQUARES), Graph::default()]).collect()
}

fn functions(graph: &Graph) -> Vec<String> {
    let symbols = graph.nodes(graph.root()).filter_map(|node| graph.symbol(node));
    symbols.map(|symbol| graph.text(symbol.name).to_owned()).chain(["absent".to_owned()]).collect()
}

#[test]
fn what_takes_a_program_refuses_a_circuit() {
    for circuit in circuits() {
        assert!(llvm::write(&circuit).is_err());
        assert!(mpc::to_fixed(&circuit, 16).is_err());
        assert!(mpc::compile(&circuit, &mpc::Options::default()).is_err());
        assert!(mpc::bristol::compile(&circuit, &Default::default()).is_err());
        for top in functions(&circuit) {
            assert!(Interpreter::new(&circuit).run(&top, &[], &mut Vec::new()).is_err());
            assert!(hls::isolate(&circuit, &top).is_err());
            assert!(hls::compile(circuit.clone(), &top, &hls::Options::default()).is_err());
        }
        prove::check(&circuit, &circuit).ok();
    }
}

#[test]
fn passes_and_writers_take_any_graph() {
    for graph in graphs() {
        let pipelines =
            [Pipeline::new(Level::O3), Pipeline::for_analysis(), mpc::pipeline(), hls::pipeline()];
        for pipeline in pipelines {
            let mut graph = graph.clone();
            passes::reassociate(&mut graph);
            assert_eq!(pipeline.run(&mut graph).is_err(), graph.is_hardware());
            verify(&graph).unwrap();
        }
        llvm::write(&graph).ok();
        parse(&text::canonical(&graph));
        assert!(report::svg(&graph).contains("<svg") && report::dot(&graph).contains("digraph"));
    }
}

#[test]
fn back_ends_take_any_graph_and_any_entry() {
    for graph in graphs() {
        mpc::to_fixed(&graph, 16).ok();
        mpc::compile(&graph, &mpc::Options::default()).ok();
        for top in functions(&graph) {
            Interpreter::new(&graph).step_limit(1000).run(&top, &[], &mut Vec::new()).ok();
            hls::isolate(&graph, &top).ok();
            hls::compile(graph.clone(), &top, &hls::Options::default()).ok();
        }
    }
}

#[test]
fn analyses_take_any_graph_and_any_node() {
    for graph in graphs() {
        let (ranges, plans) = (Ranges::new(&graph), ForkJoins::new(&graph));
        let mut dependences = Dependences::new(&graph, &ranges);
        LoopReport::new(&graph).to_string();
        let nodes: Vec<Node> = graph.nodes_within(graph.root()).collect();
        for (&node, &other) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
            if !graph.is_theta(node) {
                assert_eq!(graph.loop_vars(node).len(), 0);
                assert!(CountedLoop::new(&graph, node).is_none() && plans.get(node).is_none());
            }
            dependences.may_conflict(node, other);
            dependences.is_carried(node, &[other], &[other]);
            for (&a, b) in graph.outputs(node).iter().zip(graph.inputs(other)) {
                ranges.facts(a);
                dependences.may_alias(a, b);
            }
            for &region in graph.regions(node) {
                ranges.may_pick(region);
            }
        }
    }
}

#[test]
fn a_count_needs_numbers_of_at_most_64_bits() {
    let mut graph = read(SQUARES);
    Pipeline::for_analysis().run(&mut graph).unwrap();
    let mut nodes = graph.nodes_within(graph.root());
    let counted = nodes.find_map(|node| CountedLoop::new(&graph, node)).unwrap();
    assert_eq!(counted.count_from(|_| Some(Int::new(200, 0))), None);
}

#[test]
fn operators_have_an_identity_at_any_width() {
    assert_eq!(Operator::SMin.identity(8), Int::new(8, 127));
    assert_eq!(Operator::SMax.identity(100), Int::new(100, 1 << 99));
    let one = Operator::FMul(FloatKind::DoubleDouble).identity(128);
    assert_eq!(one, Int::new(128, 1f64.to_bits().into()));
}

#[test]
fn a_split_into_too_many_parts_is_refused() {
    let mut graph = parse("lambda @f() { yield %mem, %io }");
    let body = graph.body(graph.nodes(graph.root()).next().unwrap());
    let memory = *graph.arguments(body).iter().find(|&&it| graph.ty(it) == Type::MEM).unwrap();
    let mut builder = Builder::inside(&mut graph, body).unwrap();
    assert!(builder.op(Op::Split(u32::MAX), Flags::default(), &[memory]).is_err());
}

#[test]
fn a_page_says_that_rounds_were_not_recorded() {
    let (graph, mut page) = (read(SQUARES), Page::new("squares", |_| None));
    page.rounds(&mpc::compile(&graph, &mpc::Options::default()).unwrap());
    assert!(page.html().contains("not recorded"));
}

#[test]
fn the_simulator_gives_up_on_an_endless_tape() {
    let graph = read(
        "declare i64 @rv_input_i64(i32)
        declare i64 @rv_reveal(i64)
        define i32 @main() {
        entry:
          %x = call i64 @rv_input_i64(i32 0)
          br label %loop
        loop:
          %y = phi i64 [%x, %entry], [%square, %loop]
          %square = mul i64 %y, %y
          %shown = call i64 @rv_reveal(i64 %square)
          %more = icmp ne i64 %shown, 0
          br i1 %more, label %loop, label %exit
        exit:
          ret i32 0
        }",
    );
    let program = mpc::compile(&graph, &mpc::Options::default()).unwrap().step_limit(5000);
    assert!(program.simulate(Inputs::from_values(&[vec![2]]), &mut Vec::new()).is_ok());
    let error = program.simulate(Inputs::from_values(&[vec![1]]), &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("5000"), "{error}");
}

#[test]
fn a_limit_of_zero_gives_a_result_or_an_error() {
    let mut graph = read(SQUARES);
    mpc::pipeline().run(&mut graph).unwrap();
    let limits: [fn(&mut mpc::Options); 6] = [
        |it| it.max_lanes = 0,
        |it| it.max_registers = Some(0),
        |it| it.max_parallel = Some(0),
        |it| it.parties = Some(0),
        |it| it.unroll_budget = 0,
        |it| it.vector_threshold = 0,
    ];
    for limit in limits {
        let (mut options, mut out) = (mpc::Options::default(), Vec::new());
        limit(&mut options);
        if let Ok(program) = mpc::compile(&graph, &options) {
            program.simulate(Inputs::from_values(&[vec![2; 600]]), &mut out).unwrap();
            assert_eq!(out, b"2400\n");
        }
    }
    assert!(mpc::to_fixed(&graph, u32::MAX).is_err());

    let mut options = mpc::bristol::Options::default();
    options.max_gates = 0;
    assert!(mpc::bristol::compile(&graph, &options).is_err());

    let entry = rules::parse("test.opt", "%r = add %x, 0\n=>\n%r = %x\n").unwrap().remove(0);
    let (rule, mut options) = (entry.rule.unwrap(), rules::Options::default());
    (options.max_width, options.budget) = (0, 0);
    rule.verify(&options).unwrap();
    assert!(rules::cycles(&[rule], 0, |_, _| {}).is_empty());

    for mut options in [Default::default(), generate::Options::loops(), generate::Options::mpc()] {
        (options.size, options.depth, options.max_width) = (0, 0, 0);
        (0..20).for_each(|seed| verify(&generate::program(seed, &options).graph).unwrap());
    }
}
