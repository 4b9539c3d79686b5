//! The embedded prover against z3.

use rayon::prelude::*;
use rivus::rules::{self, Options, Solver, Verdict};

use crate::files::fixtures;

#[test]
fn z3_gives_the_same_verdicts() {
    compare("rules/verify", 16);
    compare("../src/rules/library/fold", 4);
    compare("../src/rules/library/rewrite", 4);
}

fn compare(folder: &str, max_width: u32) {
    let entries =
        fixtures(folder).into_iter().flat_map(|(_, text)| rules::parse(folder, &text).unwrap());
    entries.flat_map(|entry| entry.rule).collect::<Vec<_>>().par_iter().for_each(|rule| {
        let [embedded, z3] = [Solver::Embedded, Solver::Z3].map(|solver| {
            let mut options = Options::default();
            (options.solver, options.max_width) = (solver, max_width);
            match rule.verify(&options).unwrap() {
                Verdict::Wrong(_) => "wrong".to_owned(),
                verdict => format!("{verdict:?}"),
            }
        });
        assert_eq!(embedded, z3, "{rule}");
    });
}
