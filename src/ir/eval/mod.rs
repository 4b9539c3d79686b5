//! What the pure operations mean, on known operands.
//!
//! An undefined operand of arithmetic counts as 0, which is one of the values that it may be.
//! The interpreter knows addresses, and passes them in and out as [`Constant::Bits`].

mod aggregate;
pub(crate) mod float;
mod integer;
mod scalar;
#[cfg(test)]
mod tests;

use smallvec::{SmallVec, smallvec};

pub(crate) use integer::{Known, binary, compare, convert, intrinsic};

use super::{CastOp, Constant, Graph, Node, Op};

/// A constant for each output of a node.
pub(crate) type Outputs = SmallVec<[Constant; 2]>;

/// Why an operation has no proper result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    /// The result is poison, and the program goes on.
    #[error("poison")]
    Poison,
    #[error("division by zero")]
    DivisionByZero,
    #[error("division of the least integer by -1")]
    DivisionOverflow,
    #[error("division by a value that is poison or undefined")]
    UndefinedDivisor,
    #[error("{0} is not supported")]
    Unsupported(&'static str),
}

/// The constants that can replace the outputs of `node`, given one for each input but the anchor.
/// There are none if the node is not pure, would trap, or gives an address.
pub(crate) fn fold(graph: &Graph, node: Node, operands: &[&Constant]) -> Option<Outputs> {
    let outputs = evaluate(graph, node, operands).ok()?;
    let mut typed = outputs.iter().zip(graph.outputs(node));
    typed.all(|(found, &value)| found.has_type(graph.types(), graph.ty(value))).then_some(outputs)
}

/// The outputs of a pure node. Poison is a result here, never a fault.
pub(crate) fn evaluate(
    graph: &Graph,
    node: Node,
    operands: &[&Constant],
) -> Result<Outputs, Fault> {
    let op = graph.op(node).filter(|op| op.is_pure()).ok_or(Fault::Unsupported("an effect"))?;
    let types = graph.types();
    let operand_type = |index: usize| graph.ty(graph.input(node, index));
    let ty = graph.ty(graph.output(node, 0));
    Ok(smallvec![match (op, operands) {
        (Op::Const(_, constant), _) => constant.clone(),
        (Op::Freeze, [value]) => aggregate::freeze(types, ty, value),
        (Op::Select, [condition, yes, no]) if types.lanes(operand_type(0)).0.is_none() => {
            scalar::select(condition, yes, no)
        }
        (Op::Cast(CastOp::BitCast, _), [value]) => {
            aggregate::reinterpret(types, operand_type(0), ty, value)
        }
        (Op::Aggregate(_), _) => operands.iter().copied().cloned().collect(),
        (Op::Extract(path), [whole]) => aggregate::extract(types, operand_type(0), whole, path),
        (Op::Insert(path), [whole, part]) => aggregate::insert(types, ty, whole, path, part)?,
        (Op::ExtractLane, [vector, at]) => aggregate::lane_index(types, operand_type(0), at)
            .map_or(Constant::Poison, |at| {
                aggregate::extract(types, operand_type(0), vector, &[at])
            }),
        (Op::InsertLane, [vector, lane, at]) => match aggregate::lane_index(types, ty, at) {
            Some(at) => aggregate::insert(types, ty, vector, &[at], lane)?,
            None => Constant::Poison,
        },
        (Op::Shuffle(_, mask), [a, b]) => aggregate::shuffle(types, operand_type(0), [a, b], mask),
        _ => return lane_by_lane(graph, node, op, operands),
    }])
}

fn lane_by_lane(
    graph: &Graph,
    node: Node,
    op: &Op,
    operands: &[&Constant],
) -> Result<Outputs, Fault> {
    let types = graph.types();
    let Some(lanes) = types.lanes(graph.ty(graph.output(node, 0))).0 else {
        return scalar::evaluate(graph, node, op, operands);
    };
    let mut outputs = vec![Vec::new(); graph.outputs(node).len()];
    for lane in 0..lanes.into() {
        // A scalar beside vectors, as in a `gep`, stands in every lane.
        let pick = |(&operand, value): (&&Constant, _)| {
            operand.element(types, graph.ty(value), lane).unwrap_or_else(|| operand.clone())
        };
        let picked: Vec<Constant> = operands.iter().zip(graph.inputs(node)).map(pick).collect();
        let results = scalar::evaluate(graph, node, op, &picked.iter().collect::<Vec<_>>())?;
        outputs.iter_mut().zip(results).for_each(|(output, result)| output.push(result));
    }
    Ok(outputs.into_iter().map(Constant::from_iter).collect())
}
