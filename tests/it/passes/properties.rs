//! No pass, alone or in any order, changes what a random program does.

use proptest::prelude::*;
use proptest::test_runner::Config;
use rivus::generate::Program;
use rivus::passes::{Level, Pass, Pipeline};
use rivus::text::print;

use super::{behaviour, config, optimize, program};

/// Runs each list of passes on its own copy of the program.
fn check(seed: u64, lists: &[&str]) {
    let Program { graph, inputs, .. } = program(seed);
    let expected = behaviour(&graph, &inputs);
    assert!(expected.1.is_ok(), "seed {seed} does not run: {expected:?}");
    for names in lists {
        let mut graph = graph.clone();
        optimize(&mut graph, names);
        assert_eq!(behaviour(&graph, &inputs), expected, "seed {seed} after {names}");
    }
}

fn names() -> Vec<&'static str> {
    Pass::all().iter().map(Pass::name).collect()
}

proptest! {
    #![proptest_config(Config { max_shrink_iters: 64, ..config(24) })]

    #[test]
    fn each_pass_alone_keeps_behaviour(seed: u64) {
        check(seed, &names());
    }

    #[test]
    fn passes_in_any_order_keep_behaviour(
        seed: u64,
        order in Just([names(), names()].concat()).prop_shuffle(),
    ) {
        check(seed, &[&order.join(",")]);
    }

    #[test]
    fn the_levels_keep_behaviour(seed: u64) {
        check(seed, &["O1", "O2"]);
    }
}

#[test]
fn optimizing_is_deterministic() {
    for seed in 0..4 {
        let [first, second] = [(); 2].map(|()| {
            let mut graph = program(seed).graph;
            Pipeline::new(Level::O2).run(&mut graph).unwrap();
            print(&graph)
        });
        assert_eq!(first, second);
    }
}
