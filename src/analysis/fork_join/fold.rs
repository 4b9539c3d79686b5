//! Recognizes reduces that apply one associative operator.

use hashbrown::HashMap;

use super::cone::Cone;
use super::{Fold, Operator};
use crate::analysis::flow::{decider, passed_from};
use crate::analysis::{Facts, Ranges};
use crate::ir::{CastOp, Def, Graph, Int, LoopVar, Node, Op, Value};

/// Succeeds if every value on the cycle is the variable combined with something that does not
/// depend on it, by the same operator. Otherwise gives the first node that is not.
pub(super) fn by_operator(graph: &Graph, var: &LoopVar, cone: &Cone) -> Result<Fold, Node> {
    let width = graph.types().width(graph.ty(var.argument));
    let (mut operator, mut cast) = (None, None);
    for &value in &cone.cycle[1..] {
        let node = holder(graph, value);
        let mut carried =
            (0..graph.inputs(node).len()).filter(|&i| cone.holds(graph.input(node, i)));
        let suits = match graph.op(node) {
            None => {
                passed_from(graph, value).into_iter().all(|from| cone.holds(from))
                    && !decider(graph, value).is_some_and(|predicate| cone.holds(predicate))
            }
            Some(Op::Select) => carried.eq([1, 2]),
            // The low bits of these operators' results come from the operands' low bits alone.
            Some(Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt, ty)) => {
                cast = Some(node);
                graph.types().width(*ty) >= width
            }
            Some(op) => {
                let only = carried.next().filter(|_| carried.next().is_none());
                let applied = only.and_then(|index| Operator::applied(op, index));
                applied.is_some_and(|applied| *operator.get_or_insert(applied) == applied)
            }
        };
        if !suits {
            return Err(node);
        }
    }
    let operator = operator.unwrap_or(Operator::Add);
    match (width, cast.filter(|_| operator.order().is_some())) {
        (Some(width), None) => Ok(Fold { operator, identity: operator.identity(width) }),
        (_, cast) => Err(cast.unwrap_or_else(|| holder(graph, var.next))),
    }
}

/// A variable that is only ever 0 or 1, and keeps one of them once it has it.
pub(super) fn as_flag(graph: &Graph, ranges: &Ranges, var: &LoopVar, cone: &Cone) -> Option<Fold> {
    let facts = ranges.facts(var.argument)?.join(ranges.facts(var.next)?);
    let bit = |bit: i128| Int::new(facts.width(), bit);
    let sticks = |bit: Int| next_from(graph, ranges, var, cone, &bit) == Some(bit);
    let mut choices = [(Operator::Or, 0), (Operator::And, 1)].into_iter();
    let (operator, identity) =
        choices.find(|&(_, identity)| facts.range(false).1 <= 1 && sticks(bit(1 - identity)))?;
    Some(Fold { operator, identity: bit(identity) })
}

/// The next value if the argument is `start`, should that settle it.
fn next_from(
    graph: &Graph,
    ranges: &Ranges,
    var: &LoopVar,
    cone: &Cone,
    start: &Int,
) -> Option<Int> {
    let mut known: HashMap<Value, Facts> =
        [(var.argument, Facts::exactly(start)?)].into_iter().collect();
    let mut assumed = Vec::new();
    for &value in &cone.cycle[1..] {
        let facts = |value: Value| known.get(&value).copied().or(ranges.facts(value));
        let node = holder(graph, value);
        let operand = |index: usize| facts(graph.input(node, index));
        let choose = |arms: &[Value]| match operand(0)?.constant() {
            Some(arm) => facts(arms[arm.to_u64()? as usize]),
            None => arms.iter().map(|&arm| facts(arm)).reduce(|a, b| Some(a?.join(b?)))?,
        };
        let from = passed_from(graph, value);
        let found = match graph.op(node) {
            Some(&Op::Binary(op)) => {
                operand(0).zip(operand(1)).map(|(a, b)| Facts::binary(op, Default::default(), a, b))
            }
            Some(&Op::Compare(condition)) => operand(0)
                .zip(operand(1))
                .and_then(|(a, b)| Facts::exactly(&Facts::compare(condition, a, b)?.into())),
            Some(&Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt), _)) => {
                operand(0).zip(ranges.facts(value)).map(|(a, to)| a.convert(op, to.width()))
            }
            Some(Op::Select) => choose(&[graph.input(node, 2), graph.input(node, 1)]),
            Some(_) => None,
            None if graph.is_gamma(node) && graph.producer(value).is_some() => choose(&from),
            // An inner loop's variable is taken to stay as it starts, which is checked below.
            None if from.len() == 2 => {
                let first = facts(from[0]).filter(|facts| facts.constant().is_some());
                assumed.extend(first.map(|first| (from[1], first)));
                first
            }
            None => facts(from[0]),
        };
        known.extend(found.map(|found| (value, found)));
    }
    let stays = assumed.iter().all(|(next, first)| known.get(next) == Some(first));
    known.get(&var.next).filter(|_| stays)?.constant()
}

/// The node whose output or argument `value` is.
pub(super) fn holder(graph: &Graph, value: Value) -> Node {
    match graph.def(value) {
        Def::Output(node, _) => node,
        Def::Argument(region, _) => graph.owner(region).expect("the value is in a function"),
    }
}
