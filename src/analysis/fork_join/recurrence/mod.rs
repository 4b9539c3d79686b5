//! Finds the recurrence of some variables from what an iteration computes.
//!
//! The iteration becomes terms (`step`). Each family then derives a summary from them, or guesses
//! one and proves it (`prove`). The families are tried in the order of what their summaries cost.

mod best;
mod clamp;
mod draft;
mod fold;
mod linear;
mod modular;
mod prove;
mod read;
mod step;
mod summary;
mod table;
mod terms;

use super::operator::Operator;
use crate::ir::{Node, Value};
use step::Step;
use terms::Expr;

pub(super) use read::{Source, holder};
pub use summary::Recurrence;
pub(crate) use summary::{Family, Nested};

/// A table with this many states is cheaper than a clamp.
const FEW_STATES: usize = 4;
/// A summary grows with the states, and combining two with their square.
const MOST_STATES: usize = 8;

/// The variables of a loop that are to be one recurrence.
pub(super) struct Group<'a> {
    pub source: Source<'a>,
    pub state: Vec<Value>,
    /// What each is assigned. If that is in an arm, it stays unless the arm runs.
    pub next: Vec<Value>,
    /// The most iterations that the loop can have.
    pub count: u64,
}

/// A recurrence, and the values that its step reads.
pub(super) type Found = (Recurrence, Vec<Value>);

impl Group<'_> {
    /// The recurrence of any family. A failure has the node that could not be read, if any.
    pub(super) fn recognize(&self) -> Result<Found, Option<Node>> {
        let search = |step: &mut Step| {
            if step.has_floats() {
                return fold::spelled(step);
            }
            let simple = fold::spelled(step).or_else(|| fold::flag(step));
            let simple = simple.or_else(|| linear::recognize(step));
            simple.or_else(|| {
                let clamp = clamp::recognize(step, self.count);
                let most = match clamp.as_ref().map(Recurrence::operator) {
                    Some(Some(_)) => return clamp,
                    Some(None) => FEW_STATES,
                    None => MOST_STATES,
                };
                let found = table::recognize(step, most).or(clamp);
                found
                    .or_else(|| modular::recognize(step, self.count))
                    .or_else(|| best::recognize(step))
            })
        };
        self.search(search)
    }

    /// The recurrence, if it keeps the best of the iterations.
    pub(super) fn recognize_best(&self) -> Option<Found> {
        self.search(|step| (!step.has_floats()).then(|| best::recognize(step))?).ok()
    }

    /// The operator, if the step folds with one and can be restarted from its identity.
    pub(super) fn operator(&self) -> Option<Operator> {
        let mut step = self.step(&[]).ok().filter(|step| step.nested.is_empty())?;
        let spelled = fold::spelled(&mut step).and_then(|found| found.restart);
        spelled
            .or_else(|| (!step.has_floats()).then(|| fold::contest(&mut step))?)
            .map(|restart| restart.operator)
    }

    fn search(
        &self,
        find: impl Fn(&mut Step) -> Option<Recurrence>,
    ) -> Result<Found, Option<Node>> {
        let mut step = self.step(&[]).map_err(Some)?;
        let values = |step: &Step| step.operands.iter().map(|operand| operand.value).collect();
        let mut found = find(&mut step);
        if found.is_none() {
            // Operands may say something of each other, as a key and its magnitude do.
            let known: Vec<Value> = values(&step);
            step = self.step(&known).map_err(Some)?;
            found = (step.operands.len() < known.len()).then(|| find(&mut step)).flatten();
        }
        let mut found = found.ok_or(None)?;
        if found.restart.is_none() && found.is_contest() {
            found.restart = fold::contest(&mut step);
        }
        let mut reads: Vec<Value> = values(&step);
        for nested in &step.nested {
            reads.retain(|&value| {
                self.source.graph.producer(value) != Some(nested.theta)
                    || !(self.source.holds)(value)
            });
            reads.extend(&nested.reads);
        }
        Ok((found, reads))
    }

    fn step(&self, known: &[Value]) -> Result<Step, Node> {
        let mut step = Step::new(self.source, &self.state, &self.next, known)?;
        let order = |term| match *step.terms.expr(term) {
            Expr::Compare(condition, ..) if condition != condition.swapped() => Some(condition),
            _ => None,
        };
        let mut orders = step.terms.within(&step.next).into_iter().filter_map(order).peekable();
        let is_unsigned = orders.peek().is_some() && orders.all(|order| !order.is_signed());
        step.prover.signed = !is_unsigned;
        Ok(step)
    }
}

impl Recurrence {
    /// Whether some iterations may win over the others, so that more variables can follow them.
    pub(super) fn is_contest(&self) -> bool {
        matches!(self.family, Family::Best(..) | Family::Clamp)
            || self.operator().and_then(Operator::beats).is_some()
    }
}
