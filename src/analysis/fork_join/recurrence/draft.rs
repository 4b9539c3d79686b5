//! Makes a recurrence from a family's terms.

use super::step::Step;
use super::summary::{Family, Recurrence};
use super::terms::{Term, Terms};
use crate::analysis::Facts;
use crate::ir::Int;

/// Makes terms from two lists of others.
type Formula<'a> = &'a dyn Fn(&mut Terms, &[Term], &[Term]) -> Vec<Term>;

pub(super) struct Draft {
    pub family: Family,
    /// An iteration's summary, over the step's operands.
    pub lift: Vec<Term>,
    pub identity: Vec<Int>,
}

impl Draft {
    /// `combine` takes the earlier and the later summary, and `apply` a summary and the state.
    pub(super) fn finish(self, step: &mut Step, combine: Formula, apply: Formula) -> Recurrence {
        let Draft { family, lift, identity } = self;
        let (state, terms) = (step.leaves(), &mut step.terms);
        // A summary of the best iterations holds nothing but what one of them was lifted to.
        let facts = |terms: &Terms, word: Term, identity: &Int| {
            let lifted = terms.facts(word).filter(|_| matches!(family, Family::Best(1, _)))?;
            Some(lifted.join(Facts::exactly(identity)?))
        };
        let [earlier, later] = [(); 2].map(|()| {
            let leaf = |(&word, identity): (&Term, &Int)| {
                terms.leaf(identity.width(), facts(terms, word, identity), true)
            };
            lift.iter().zip(&identity).map(leaf).collect::<Vec<_>>()
        });
        let (both, after) = (combine(terms, &earlier, &later), apply(terms, &earlier, &state));
        let used = terms.leaves(&lift);
        let operands = step.operands.iter().filter(|operand| used.contains(&operand.leaf));
        let hidden = operands.clone().filter_map(|it| Some((it.value, it.behind?))).collect();
        let (operands, leaves): (_, Vec<_>) = operands.map(|it| (it.value, it.leaf)).unzip();
        Recurrence {
            operands,
            hidden,
            family,
            nested: step.nested.clone(),
            restart: None,
            is_exact: false,
            lift: terms.function(&leaves, &lift),
            combine: terms.function(&[&earlier[..], &later].concat(), &both),
            apply: terms.function(&[earlier, state].concat(), &after),
            identity,
            is_commutative: matches!(family, Family::Fold(_)),
        }
    }
}
