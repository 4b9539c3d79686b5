//! Programs as a strategy of `proptest`, which shrinks them with the reducer.

use proptest::prelude::{Strategy, any};
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use super::check::Shrinker;
use super::{Options, Program, program};

/// Random programs. One that fails shrinks to smaller ones that are valid and run to their end.
///
/// That takes some thousand tests, so raise `max_shrink_iters` in the test's configuration.
///
/// ```
/// use proptest::prelude::*;
/// use rivus::{generate, text};
///
/// let config = ProptestConfig { cases: 5, max_shrink_iters: 100_000, ..Default::default() };
/// proptest!(config, |(program in generate::programs(generate::Options::default()))| {
///     let printed = text::print(&program.graph);
///     prop_assert_eq!(text::print(&text::parse("random.rvsdg", &printed)?), printed);
/// });
/// ```
pub fn programs(options: Options) -> impl Strategy<Value = Program> + Clone {
    Programs(options)
}

#[derive(Clone, Debug)]
struct Programs(Options);

impl Strategy for Programs {
    type Tree = Tree;
    type Value = Program;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let seed = any::<u64>().new_tree(runner)?.current();
        Ok(Tree { shrinker: Shrinker::new(program(seed, &self.0)), candidate: None })
    }
}

/// Its value is the candidate on trial, or else the smallest program that has failed.
struct Tree {
    shrinker: Shrinker,
    candidate: Option<Program>,
}

impl ValueTree for Tree {
    type Value = Program;

    fn current(&self) -> Program {
        self.candidate.as_ref().unwrap_or(&self.shrinker.best).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(failed) = self.candidate.take() {
            self.shrinker.accept(failed);
        }
        self.candidate = self.shrinker.propose();
        self.candidate.is_some()
    }

    fn complicate(&mut self) -> bool {
        let was_on_trial = self.candidate.take().is_some();
        if was_on_trial {
            self.candidate = self.shrinker.propose();
        }
        was_on_trial
    }
}
