//! The generator's programs are what it says they are.

use std::collections::BTreeSet;

use rivus::generate::{Options, program};
use rivus::ir::{NodeKind, verify};
use rivus::text::print;

use crate::common::{run_with, seeds};

fn all_options() -> [Options; 3] {
    let mut revealing = Options::mpc();
    (revealing.reveal, revealing.recursion, revealing.aliasing) = (true, true, true);
    [Options::default(), Options::mpc(), revealing]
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
fn programs_use_the_whole_language() {
    let mut seen = BTreeSet::new();
    for seed in 0..60 {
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
