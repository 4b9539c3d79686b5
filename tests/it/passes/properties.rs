//! No pass alone changes what a random program does. `tests/campaign/` runs them together.

use rivus::passes::{Level, Pass, Pipeline};
use rivus::text::print;

use super::program;
use crate::common::seeds;

#[test]
#[ignore = "slow"]
fn slow_each_pass_alone_keeps_behaviour() {
    seeds(24, |seed| {
        let program = program(seed);
        for pass in Pass::all() {
            let pipeline = Pipeline::default().then(pass.clone());
            let outcome = program.check(|it| it.try_pass(|graph| pipeline.run(graph)));
            outcome.unwrap_or_else(|failure| panic!("{}: {failure}", pass.name()));
        }
    });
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
