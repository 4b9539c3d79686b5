//! Checks one edit of a graph after another.

use super::check::{compare_interfaces, findings};
use super::judge::{Effort, Oracle};
use super::programs::Programs;
use super::proofs::{Budget, prove_all};
use super::tester::Patience;
use super::verdict::{Finding, Mismatch, Verdict};
use crate::ir::Graph;

/// Less than `rivus check` spends, since this is spent after each pass.
const BUDGET: Budget = Budget { fixed: 100_000, per_node: 200, effort: Effort::Fair };
const PATIENCE: Patience = Patience { trials: 64, steps: 2_000_000 };

/// Is quicker than [`check`](super::check), and proves more: what an edit has kept needs no proof,
/// and shows which values to compare.
#[derive(Default)]
pub(crate) struct Validator {
    oracle: Oracle,
}

impl Validator {
    /// The verdicts on the functions that have changed, and on any other that is wrong.
    pub(crate) fn check(
        &mut self,
        before: &Graph,
        after: &Graph,
    ) -> Result<Vec<Finding>, Mismatch> {
        compare_interfaces([before, after])?;
        // A pass may have put another graph in the place of the one that it was given.
        let (old, new) = (before.types(), after.types());
        let is_edit = old.iter().count() <= new.iter().count()
            && old.iter().all(|ty| old.kind(ty) == new.kind(ty));
        let programs = Programs::new([before, after], is_edit);
        let proofs = prove_all(&programs, BUDGET, &mut self.oracle, |_| false);
        let all = findings(&programs, &proofs, PATIENCE, |_| None);
        let matters = |finding: &Finding| matches!(finding.verdict, Verdict::Wrong(_));
        let changed =
            all.into_iter().zip(&proofs).filter(|it| !it.1.is_untouched || matters(&it.0));
        Ok(changed.map(|it| it.0).collect())
    }
}
