//! The generator's programs are what it says they are.

use std::collections::BTreeSet;

use proptest::test_runner::{Config, TestError, TestRunner};
use rivus::generate::{Options, Program, check_pass, program, programs};
use rivus::ir::{BinaryOp, BuildError, Builder, Flags, Graph, Node, NodeKind, Op, verify};
use rivus::passes::Pipeline;
use rivus::text::print;

use crate::common::{config, run_with, seeds};

fn all_options() -> [Options; 4] {
    let mut revealing = Options::mpc();
    (revealing.reveal, revealing.recursion, revealing.aliasing) = (true, true, true);
    (revealing.floats, revealing.sorts) = (true, true);
    [Options::default(), Options::loops(), Options::mpc(), revealing]
}

#[test]
fn programs_are_valid_and_end_without_a_fault() {
    seeds(60, |seed| {
        for options in all_options() {
            let program = program(seed, &options);
            verify(&program.graph).unwrap();
            let output = run_with(&program.graph, program.inputs);
            assert!(output.ends_with("=> 0\n"), "{output}");
        }
    });
}

#[test]
fn a_seed_gives_one_program() {
    let text = |seed| print(&program(seed, &Options::default()).graph);
    assert_eq!(text(5), text(5));
    assert_ne!(text(5), text(6));
}

#[test]
fn a_program_is_read_back_with_its_inputs() {
    let program = program(3, &Options::mpc());
    let read = Program::parse("kept.rvsdg", &format!("{program:?}")).unwrap();
    assert_eq!((read.seed, read.output().unwrap()), (3, program.output().unwrap()));
}

#[test]
fn programs_use_the_whole_language() {
    let mut seen = BTreeSet::new();
    for seed in 0..150 {
        let graph = program(seed, &Options::default()).graph;
        seen.extend(graph.nodes_within(graph.root()).map(|node| match graph.kind(node) {
            NodeKind::Simple(op) => op.name(),
            NodeKind::Gamma if graph.regions(node).len() > 2 => "switch",
            NodeKind::Theta if graph.ancestors(node).filter(|&n| graph.is_theta(n)).count() > 1 => {
                "nest"
            }
            NodeKind::Phi => "phi",
            _ => "",
        }));
    }
    let wanted = "switch nest phi call load store memcpy memmove memset sdiv urem ashr fshl ctlz \
                  smul.with.overflow fmul shuffle insert freeze inttoptr progress";
    let missing: Vec<_> = wanted.split_whitespace().filter(|name| !seen.contains(name)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn programs_have_what_real_ones_do() {
    let text: String =
        (0..100).map(|seed| print(&program(seed, &Options::default()).graph)).collect();
    for part in ["byval", "noalias", "global_ctors", "global_dtors", "weak", "no_write", "@kernel"]
    {
        assert!(text.contains(part), "{part}");
    }
}

#[test]
fn programs_on_secrets_have_floats_and_sorts_only_when_asked() {
    let text = |options: &Options| -> String {
        (0..40).map(|seed| print(&program(seed, options).graph)).collect()
    };
    let mut options = Options::mpc();
    let plain = text(&options);
    (options.floats, options.sorts) = (true, true);
    let rich = text(&options);
    for part in ["@qsort", "fadd", "fcmp", "bitcast", "half", "double"] {
        assert!(rich.contains(part) && !plain.contains(part), "{part}");
    }
}

#[test]
fn every_pass_on_loops_finds_work() {
    let mut options = Options::loops();
    options.size = 4;
    for name in ["fuse", "distribute", "interchange", "unroll-and-jam", "carry", "strip-mine"] {
        let pass: Pipeline = name.parse().unwrap();
        let changes = |seed: &u64| {
            let mut program = program(*seed, &options);
            "invariant, dne".parse::<Pipeline>().unwrap().run(&mut program.graph).unwrap();
            program.try_pass(|graph| pass.run(graph)).unwrap()
        };
        assert_eq!((0..1000).filter(changes).take(3).count(), 3, "{name}");
    }
}

fn find(graph: &Graph, op: BinaryOp) -> Vec<Node> {
    graph.nodes_within(graph.root()).filter(|&it| graph.op(it) == Some(&Op::Binary(op))).collect()
}

/// Takes each arithmetic shift for a logical one.
fn drop_signs(graph: &mut Graph) -> Result<(), BuildError> {
    for node in find(graph, BinaryOp::AShr) {
        let (x, by) = (graph.input(node, 0), graph.input(node, 1));
        let wrong = Builder::beside(graph, node)?.binary(BinaryOp::LShr, x, by)?;
        graph.replace(graph.output(node, 0), wrong)?;
    }
    Ok(())
}

#[test]
fn a_wrong_pass_is_shown_on_a_small_program() {
    let failure = check_pass(&Options::default(), 100, drop_signs).unwrap_err();
    let program = failure.program.as_ref().unwrap();
    assert!(failure.reason.starts_with("the pass changes what the program does"), "{failure}");
    assert!(program.graph.node_count() <= 6 && program.try_pass(drop_signs).is_err(), "{failure}");
    assert_eq!(
        print(&Program::parse("shrunk.rvsdg", &format!("{program:?}")).unwrap().graph),
        print(&program.graph)
    );
}

#[test]
fn every_way_for_a_pass_to_fail_is_named() {
    let reason = |pass: fn(&mut Graph) -> Result<(), &'static str>| {
        check_pass(&Options::loops(), 3, pass).unwrap_err().reason
    };
    assert_eq!(reason(|_| Ok(())), "the pass changes none of 3 programs, so they test nothing");
    assert_eq!(reason(|_| Err("no luck")), "the pass fails: no luck");
    assert_eq!(reason(|_| panic!("no luck")), "a panic: no luck");
    let promises = reason(|graph| {
        for node in find(graph, BinaryOp::Mul) {
            let (op, operands) = (Op::Binary(BinaryOp::Mul), Vec::from_iter(graph.inputs(node)));
            let bold = Builder::beside(graph, node).unwrap().op(op, Flags::NSW, &operands).unwrap();
            graph.replace(graph.output(node, 0), bold[0]).unwrap();
        }
        Ok(())
    });
    assert!(promises.contains("it now stops"), "{promises}");
}

#[test]
fn the_strategy_shrinks() {
    let config = Config { max_shrink_iters: 100_000, ..config(100) };
    // A fault in a constructor needs two more functions to show.
    let mut options = Options::default();
    options.attributes = false;
    let outcome = TestRunner::new(config).run(&(programs(options), 0..9), |(it, _)| {
        assert!(it.output().is_ok());
        it.try_pass(drop_signs).map(drop).map_err(proptest::test_runner::TestCaseError::fail)
    });
    let Err(TestError::Fail(_, (program, 0))) = outcome else { panic!("{outcome:?}") };
    assert!(
        program.graph.node_count() <= 6 && program.try_pass(drop_signs).is_err(),
        "{program:?}"
    );
}
