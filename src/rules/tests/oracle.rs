//! Runs a rule on every input with the IR's own evaluator, and no terms, gates or solver.

use std::ops::ControlFlow::{Break, Continue};

use crate::ir::eval::{self, Fault};
use crate::ir::{CastOp, Flags, Int};
use crate::prove::words::{Known, Numbers};
use crate::rules::function::Predicate;
use crate::rules::opcode::Opcode;
use crate::rules::rule::{Kind, Rule};
use crate::rules::types::Typing;

/// A number or poison.
type Value = Option<Known>;

/// How many values a rule leaves open, unless it has what the oracle cannot run.
pub(super) fn variables(rule: &Rule) -> Option<usize> {
    let is_exact = rule.nodes.iter().all(|node| match node.kind {
        Kind::Undef | Kind::Instruction(Opcode::AnyCompare(_) | Opcode::ZExtOrTrunc, _) => false,
        Kind::Function(function) => !function.is_analysis(),
        Kind::Predicate(Predicate::Uses(1)) => true,
        Kind::Predicate(_) => node.operands.iter().all(|&id| rule.nodes[id].kind.is_constant()),
        _ => true,
    });
    is_exact.then(|| {
        rule.nodes.iter().filter(|node| matches!(node.kind, Kind::Input | Kind::Symbol)).count()
    })
}

pub(super) fn is_right(rule: &Rule, max_width: u32) -> bool {
    let check = |_, typing: &Typing| {
        if holds(rule, typing, &mut Vec::new()) { Continue(()) } else { Break(()) }
    };
    rule.types.each_of(1..=max_width, check).is_continue()
}

/// Whether the rule is right for all that can follow `values`. A trap is an error.
fn holds(rule: &Rule, typing: &Typing, values: &mut Vec<Result<Value, Fault>>) -> bool {
    let Some(node) = rule.nodes.get(values.len()) else {
        let applies = rule.precondition.iter().all(|&id| values[id] == Ok(Some(Known::new(1, 1))));
        let is_kept = values[rule.source] == Ok(None) || values[rule.source] == values[rule.target];
        return !applies || is_kept && values.iter().all(Result::is_ok);
    };
    let width = typing[node.ty];
    let operands: Vec<Value> = node.operands.iter().map(|&id| values[id].unwrap_or(None)).collect();
    let numbers = || {
        let number = |(value, &id): (&Value, &usize)| {
            value.unwrap_or(Known::new(typing[rule.nodes[id].ty], 0))
        };
        operands.iter().zip(&node.operands).map(number).collect::<Vec<_>>()
    };
    let all = || (0..1 << width).map(|bits| Ok(Some(Known::new(width, bits))));
    let outcomes: Vec<_> = match node.kind {
        Kind::Input => all().chain([Ok(None)]).collect(),
        Kind::Symbol => all().collect(),
        Kind::Literal(bits) => vec![Ok(Some(Known::new(width, bits)))],
        Kind::Undef | Kind::Poison => vec![Ok(None)],
        Kind::Instruction(opcode, flags) => vec![run(opcode, flags, width, &operands)],
        Kind::Function(function) => vec![Ok(Some(function.value(&mut Numbers, width, &numbers())))],
        Kind::Predicate(Predicate::Uses(_)) => {
            vec![Ok(Some(Known::new(1, (rule.uses(node.operands[0]) <= 1).into())))]
        }
        Kind::Predicate(predicate) => vec![Ok(Some(predicate.holds(&mut Numbers, &numbers())))],
    };
    outcomes.into_iter().all(|outcome| {
        let source_traps = outcome.is_err() && rule.is_source(values.len());
        values.push(outcome);
        let is_right = source_traps || holds(rule, typing, values);
        values.pop();
        is_right
    })
}

fn run(opcode: Opcode, flags: Flags, width: u32, operands: &[Value]) -> Result<Value, Fault> {
    if opcode == Opcode::Select {
        return Ok(operands[0].and_then(|condition| operands[2 - condition.bits as usize]));
    }
    if opcode.is_division() && operands[1].is_none_or(|divisor| divisor.bits == 0) {
        return Err(Fault::DivisionByZero);
    }
    let Some(ints) =
        operands.iter().map(|value| value.map(Known::int)).collect::<Option<Vec<Int>>>()
    else {
        return Ok(None);
    };
    let result = match opcode {
        Opcode::Binary(op) => eval::binary(op, flags, &ints[0], &ints[1]),
        Opcode::Compare(condition) => {
            eval::compare(condition, flags, &ints[0], &ints[1]).map(Int::from)
        }
        Opcode::Intrinsic(function) => {
            eval::intrinsic(function, flags, &ints).map(|outputs| outputs[0].clone())
        }
        Opcode::Cast(op) => eval::convert(op, flags, &ints[0], width),
        _ => eval::convert(CastOp::ZExt, flags, &ints[0], width),
    };
    match result {
        Ok(int) => Ok(Known::of(&int)),
        Err(Fault::Poison) => Ok(None),
        Err(trap) => Err(trap),
    }
}
