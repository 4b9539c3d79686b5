//! Inputs on which a rule is wrong, with every value that it computes from them.

use std::fmt;

use super::meaning::{self, Meaning};
use super::print::{Printer, literal};
use super::rule::{Id, Kind, Rule};
use crate::prove::solve::{Model, Terms};
use crate::prove::words::Known;

/// Why a rule is wrong. It displays as the rule's lines, each with its value.
#[derive(Clone, Debug)]
pub struct Counterexample {
    failure: Failure,
    /// The name of the value that is wrong.
    name: String,
    /// The inputs, the source and the target: each line with its value.
    parts: [Vec<(String, String)>; 3],
}

/// What a wrong rule's target does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Failure {
    /// It traps where the source does not.
    UndefinedBehavior,
    /// It gives poison where the source gives a value.
    Poison,
    /// It gives another value.
    Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Value(Known),
    Poison,
    Trap,
}

impl Counterexample {
    pub(super) fn new(rule: &Rule, meaning: &Meaning, terms: &mut Terms, model: &Model) -> Self {
        let mut outcomes: Vec<Outcome> = Vec::new();
        for (id, node) in rule.nodes.iter().enumerate() {
            let [value, poison, traps] = [&meaning.values, &meaning.poison, &meaning.traps]
                .map(|all| terms.evaluate(all[id], model));
            let follows_trap = node.operands.iter().any(|&id| outcomes[id] == Outcome::Trap);
            outcomes.push(match () {
                () if traps.bits == 1 || follows_trap && node.kind.opcode().is_some() => {
                    Outcome::Trap
                }
                () if poison.bits == 1 => Outcome::Poison,
                () => Outcome::Value(value),
            });
        }
        let mut pairs =
            [(rule.source, rule.target)].into_iter().chain(rule.redefined.iter().copied());
        let (old, new) = pairs
            .find(|&(old, new)| outcomes[old] != Outcome::Poison && outcomes[old] != outcomes[new])
            .unwrap_or((rule.source, rule.target));
        let failure = match outcomes[new] {
            _ if outcomes.contains(&Outcome::Trap) => Failure::UndefinedBehavior,
            Outcome::Poison => Failure::Poison,
            _ => Failure::Value,
        };

        let printer = Printer::new(rule);
        let show = |(id, line): (Id, String)| match outcomes[id] {
            Outcome::Value(value) if value.width > 1 && value.signed() < 0 => {
                (line, format!("i{} {} ({})", value.width, value.signed(), value.bits))
            }
            Outcome::Value(value) => (line, format!("i{} {}", value.width, literal(value))),
            Outcome::Poison => (line, "poison".into()),
            Outcome::Trap => (line, "undefined behaviour".into()),
        };
        let is_given = |&id: &Id| match rule.nodes[id].kind {
            Kind::Input | Kind::Symbol | Kind::Undef => true,
            // The constants that the target's instructions compute with.
            Kind::Function(function) => {
                function.is_analysis()
                    || rule
                        .cone(rule.target)
                        .any(|(user, _)| rule.nodes[user].operands.contains(&id))
            }
            _ => false,
        };
        let given = (0..rule.nodes.len()).filter(is_given).map(|id| (id, printer.operand(id)));
        let conditions = (0..rule.conditions)
            .map(|index| (format!("P{index}"), meaning::condition(index, model).to_string()));
        let [source, target] =
            [true, false].map(|side| printer.lines(side).into_iter().map(show).collect());
        let parts = [given.map(show).chain(conditions).collect(), source, target];
        Counterexample { failure, name: printer.operand(old), parts }
    }

    /// What goes wrong.
    pub fn failure(&self) -> Failure {
        self.failure
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.failure {
            Failure::UndefinedBehavior => write!(f, "only the target has undefined behaviour")?,
            Failure::Poison => write!(f, "{} is poison only in the target", self.name)?,
            Failure::Value => write!(f, "the target gives {} another value", self.name)?,
        }
        let width = self.parts.iter().flatten().map(|line| line.0.len()).max().unwrap_or(0);
        for (title, lines) in ["given", "source", "target"].into_iter().zip(&self.parts) {
            for (index, (line, value)) in lines.iter().enumerate() {
                write!(
                    f,
                    "\n  {:6}  {line:width$}  ; {value}",
                    if index == 0 { title } else { "" }
                )?;
            }
        }
        Ok(())
    }
}
