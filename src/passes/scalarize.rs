//! Replaces each vector by its lanes, for the back ends, which have no vectors.
//!
//! The users of a vector get it put together from its lanes, and take it apart again in their turn.
//! What is left over has a vector on its way into a call or out of one, until that is inlined.

use super::motion::add_undef;
use super::split::Splitter;
use crate::ir::{
    Access, BinaryOp, CastOp, Flags, Graph, Intrinsic, Logic, Node, Op, Type, TypeKind, Value,
    Values,
};

/// Longer vectors are left alone.
const MOST_LANES: u32 = 1024;

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for &function in functions {
        Vectors.split_region(graph, graph.body(function));
    }
}

/// The number of lanes and their type, if `value` is a vector.
fn shape(graph: &Graph, value: Value) -> Option<(u32, Type)> {
    let &TypeKind::Vector(count @ ..=MOST_LANES, lane) = graph.types().kind(graph.ty(value)) else {
        return None;
    };
    Some((count, lane))
}

/// The lanes of a vector.
fn lanes(graph: &mut Graph, vector: Value) -> Vec<Value> {
    let (ty, (count, lane)) = (graph.ty(vector), shape(graph, vector).expect("it is a vector"));
    if let Some(node) =
        graph.producer(vector).filter(|&node| matches!(graph.op(node), Some(Op::Aggregate(_))))
    {
        return graph.inputs(node).collect();
    }
    let constant = graph.constant(graph.source(vector)).cloned();
    let mut logic = Logic::new(graph, graph.region_of(vector));
    let one = |at: u32| match constant
        .as_ref()
        .and_then(|it| it.element(logic.graph.types(), ty, at.into()))
    {
        Some(element) => logic.value(Op::Const(lane, element), &[]),
        None => {
            let at = logic.int(32, at);
            logic.value(Op::ExtractLane, &[vector, at])
        }
    };
    (0..count).map(one).collect()
}

struct Vectors;

impl Splitter for Vectors {
    fn has_parts(&self, graph: &Graph, value: Value) -> bool {
        shape(graph, value).is_some()
    }

    fn parts(&mut self, graph: &mut Graph, value: Value) -> Vec<Value> {
        lanes(graph, value)
    }

    fn whole(&mut self, graph: &mut Graph, old: Value, parts: &[Value]) -> Value {
        graph.add_value(graph.region_of(old), Op::Aggregate(graph.ty(old)), parts)
    }

    fn split(&mut self, logic: &mut Logic, node: Node, op: Op) -> Option<Vec<Vec<Value>>> {
        split(logic, node, op)
    }
}

/// For each output of `node`, its lanes.
fn split(logic: &mut Logic, node: Node, op: Op) -> Option<Vec<Vec<Value>>> {
    let (inputs, output): (Values, _) =
        (logic.graph.inputs(node).collect(), logic.graph.output(node, 0));
    let of = |logic: &mut Logic, value: Value| match shape(logic.graph, value) {
        Some(_) => lanes(logic.graph, value),
        None => vec![value],
    };
    let (count, lane) = shape(logic.graph, output).unwrap_or((1, logic.graph.ty(output)));
    Some(vec![match op {
        Op::ExtractLane => {
            let is_whole = logic.graph.producer(inputs[0]).is_some_and(|it| {
                matches!(logic.graph.op(it), Some(Op::Aggregate(_) | Op::Const(..)))
            });
            if !is_whole && logic.graph.constant(inputs[1]).is_some() {
                return None;
            }
            let all = of(logic, inputs[0]);
            vec![
                (1..).zip(&all[1..]).fold(all[0], |others, (at, &lane)| {
                    when_at(logic, inputs[1], at, lane, others)
                }),
            ]
        }
        Op::InsertLane => (0..)
            .zip(of(logic, inputs[0]))
            .map(|(at, old)| when_at(logic, inputs[2], at, inputs[1], old))
            .collect(),
        Op::Shuffle(_, picks) => {
            let both = [of(logic, inputs[0]), of(logic, inputs[1])].concat();
            picks
                .iter()
                .map(|pick| {
                    pick.map_or_else(
                        || add_undef(logic.graph, logic.region, lane),
                        |at| both[at as usize],
                    )
                })
                .collect()
        }
        Op::Cast(CastOp::BitCast, _) => {
            let from = of(logic, inputs[0]);
            regroup(logic, &from, count, lane)?
        }
        Op::Load(_, access) => return load(logic, &inputs, access, count, lane),
        Op::Store(access) => {
            let values = of(logic, inputs[1]);
            return store(logic, &inputs, access, values);
        }
        Op::Call(_) => {
            let name = logic.graph.symbol_name(logic.graph.callee(node)?);
            let (op, &[_, vector, memory, io]) =
                (reduction(name.strip_prefix("llvm.vector.reduce.")?)?, &inputs[..])
            else {
                return None;
            };
            let mut level = of(logic, vector);
            while level.len() > 1 {
                level = level
                    .chunks(2)
                    .map(
                        |pair| {
                            if pair.len() == 2 { logic.value(op.clone(), pair) } else { pair[0] }
                        },
                    )
                    .collect();
            }
            return (logic.graph.ty(level[0]) == lane).then(|| vec![level, vec![memory], vec![io]]);
        }
        Op::Binary(_)
        | Op::Compare(_)
        | Op::Float(_)
        | Op::FloatNeg
        | Op::FloatCompare(_)
        | Op::Select
        | Op::Freeze
        | Op::Intrinsic(_)
        | Op::Math(_)
        | Op::Gep(_)
        | Op::Cast(..) => {
            let op = if let Op::Cast(cast, _) = op { Op::Cast(cast, lane) } else { op };
            let (operands, flags): (Vec<_>, _) =
                (inputs.iter().map(|&input| of(logic, input)).collect(), logic.graph.flags(node));
            let one = |at: usize| {
                logic.node(
                    op.clone(),
                    flags,
                    &operands.iter().map(|it| it[at % it.len()]).collect::<Values>(),
                )
            };
            let all: Vec<Values> = (0..count as usize).map(one).collect();
            return Some(
                (0..all[0].len())
                    .map(|output| all.iter().map(|lane| lane[output]).collect())
                    .collect(),
            );
        }
        _ => return None,
    }])
}

/// `yes` if `index` is `at`, and otherwise `no`.
fn when_at(logic: &mut Logic, index: Value, at: u64, yes: Value, no: Value) -> Value {
    match logic.graph.constant_bits(index) {
        Some(known) => {
            if known.to_u64() == Some(at) {
                yes
            } else {
                no
            }
        }
        None if at.checked_shr(logic.width(index)).is_some_and(|rest| rest > 0) => no,
        None => {
            let is_it = logic.equals(index, at);
            logic.choose(is_it, yes, no)
        }
    }
}

fn reduction(name: &str) -> Option<Op> {
    let name = name.split('.').next()?;
    let extremum = name.parse().ok().filter(|it: &Intrinsic| it.arity() == 2).map(Op::Intrinsic);
    extremum
        .or_else(|| name.parse().ok().filter(|it: &BinaryOp| it.is_commutative()).map(Op::Binary))
}

/// The same bits as `count` lanes of type `lane`, if all are integers and the first are the lowest.
fn regroup(logic: &mut Logic, from: &[Value], count: u32, lane: Type) -> Option<Vec<Value>> {
    let types = logic.graph.types();
    if types.layout().is_big_endian() {
        return None;
    }
    let (old, new) = (types.width(logic.graph.ty(from[0]))?, types.width(lane)?);
    let one = |start: u32| {
        let part = |at: u32| {
            let first = start.max(at * old);
            let bits = logic.bits(
                from[at as usize],
                first - at * old,
                (start + new).min((at + 1) * old) - first,
            );
            logic.placed(bits, first - start, new)
        };
        let parts: Vec<Value> = (start / old..(start + new).div_ceil(old)).map(part).collect();
        logic.tree(BinaryOp::Or, &parts)
    };
    (0..count).map(|at| at * new).map(one).collect()
}

/// The address of a lane and how it is accessed, if lanes are whole bytes.
fn place(
    logic: &mut Logic,
    base: Value,
    access: Access,
    lane: Type,
    at: usize,
) -> Option<(Value, Access)> {
    let size = logic.graph.types().size(lane);
    if logic.graph.types().bits(lane) != Some(8 * size) || access.is_ordered() {
        return None;
    }
    let (offset, index) = (size * at as u64, logic.int(64, at as u64));
    let align = 1 << (u64::from(access.align.max(1)) | offset).trailing_zeros();
    Some((
        logic.node(Op::Gep(lane), Flags::INBOUNDS, &[base, index])[0],
        Access { align, ..access },
    ))
}

fn load(
    logic: &mut Logic,
    inputs: &[Value],
    access: Access,
    count: u32,
    lane: Type,
) -> Option<Vec<Vec<Value>>> {
    let (mut operands, mut values) = (Values::from_slice(inputs), Vec::new());
    for at in 0..count as usize {
        let own;
        (operands[0], own) = place(logic, inputs[0], access, lane, at)?;
        let outputs = logic.node(Op::Load(lane, own), Flags::empty(), &operands);
        values.push(outputs[0]);
        operands[1] = outputs[1];
    }
    Some(vec![values, vec![operands[1]]])
}

fn store(
    logic: &mut Logic,
    inputs: &[Value],
    access: Access,
    values: Vec<Value>,
) -> Option<Vec<Vec<Value>>> {
    let mut operands = Values::from_slice(inputs);
    for (at, value) in values.into_iter().enumerate() {
        let own;
        (operands[0], own) = place(logic, inputs[0], access, logic.graph.ty(value), at)?;
        operands[1] = value;
        operands[2] = logic.value(Op::Store(own), &operands);
    }
    Some(vec![vec![operands[2]]])
}
