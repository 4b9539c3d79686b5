//! Arithmetic on floats, from its definitions in `arith`.
//!
//! An operation that is dear and occurs several times stays whole, as a pipelined function that its
//! uses can share. Any other is spelled out where it stands, so that constants and ranges prune it.

use indexmap::IndexMap;

use super::access::table;
use super::{Lowering, close_function, open_function};
use crate::arith::{Function, Operation, Target, long_division};
use crate::ir::{
    BinaryOp, Condition, Constant, Flags, FloatOp, Graph, Hardware, Int, Logic, Math, Node, Op,
    Type, Value, Words,
};

/// The operations that stay whole, each with its first use.
pub(super) type Units = IndexMap<Operation, Node>;

pub(super) fn units(graph: &Graph, functions: &[Node]) -> Units {
    let mut uses = IndexMap::<Operation, Vec<Node>>::new();
    for node in functions.iter().flat_map(|&it| graph.nodes_within(graph.body(it))) {
        unit_for(graph, node).into_iter().for_each(|unit| uses.entry(unit).or_default().push(node));
    }
    uses.into_iter().filter(|it| it.1.len() > 1).map(|(unit, nodes)| (unit, nodes[0])).collect()
}

/// The function that could serve `node`. Divisions share their dividers instead.
fn unit_for(graph: &Graph, node: Node) -> Option<Operation> {
    use Math::*;
    let operation = Operation::of(graph, node)?;
    let function = match operation.function {
        Function::Basic(FloatOp::FAdd | FloatOp::FSub) => Function::Basic(FloatOp::FAdd),
        Function::Basic(FloatOp::FMul)
            if graph.inputs(node).any(|it| is_power(graph, operation, it)) =>
        {
            return None;
        }
        Function::Math(Fabs | CopySign | MinNum | MaxNum | Minimum | Maximum) => return None,
        own @ (Function::Basic(FloatOp::FMul) | Function::Math(_)) => own,
        _ => return None,
    };
    Some(Operation { function, ..operation })
}

/// Whether `value` is a constant power of two, by which a product needs no multiplier.
fn is_power(graph: &Graph, operation: Operation, value: Value) -> bool {
    let bits = graph.constant_bits(graph.source(value)).and_then(Int::to_u64);
    bits.is_some_and(|bits| i128::from(bits) % operation.format.limits().0 == 0)
}

impl Lowering<'_> {
    /// The result of the old `node`, whose `operands` have become integers.
    pub(super) fn real(
        &mut self,
        node: Node,
        operation: Operation,
        mut operands: Vec<Value>,
    ) -> Value {
        let Some(index) = unit_for(self.old, node).and_then(|unit| self.units.get_index_of(&unit))
        else {
            return spell(&mut self.new, operation, &operands, false);
        };
        if operation.function == Function::Basic(FloatOp::FSub) {
            let opposite = Operation { function: Function::Opposite, ..operation };
            operands[1] = spell(&mut self.new, opposite, &operands[1..], false);
        }
        let (function, ty) = (
            (self.layout.functions.len() + index) as u32,
            self.new.int_type(operation.format.width()),
        );
        operands.insert(0, self.unordered());
        self.new.node(
            Op::Hardware(Hardware::Pipe { function, copy: 0, latency: 0, slots: 0, ty }),
            Flags::empty(),
            &operands,
        )[1]
    }

    /// Adds the functions that stay whole, after all others.
    pub(super) fn define_units(&mut self) {
        for (operation, node) in self.units.clone() {
            self.locate_at(node);
            let (width, logic) = (operation.format.width(), &mut self.new);
            let name = match operation.function {
                Function::Math(function) => format!("{function}{width}"),
                Function::Basic(op) => format!("{op}{width}"),
                other => unreachable!("{other:?} is spelled out"),
            };
            let operands = open_function(logic, &name, operation.formula().inputs(), width);
            let result = spell(logic, operation, &operands, true);
            let finished = logic.value(Op::Const(Type::MEM, Constant::Undef), &[]);
            close_function(logic, Some(result), finished);
        }
    }
}

fn spell(logic: &mut Logic, operation: Operation, operands: &[Value], never_waits: bool) -> Value {
    operation.formula().apply(&mut Wires { logic, never_waits }, operands)[0]
}

struct Wires<'l, 'g> {
    logic: &'l mut Logic<'g>,
    /// Whether it cannot call a divider.
    never_waits: bool,
}

impl Words for Wires<'_, '_> {
    type Word = Value;

    fn constant(&mut self, value: Int) -> Value {
        self.logic.constant(value)
    }

    fn binary(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Value {
        self.logic.binary(op, a, b)
    }

    fn compare(&mut self, condition: Condition, a: &Value, b: &Value) -> Value {
        self.logic.compare(condition, a, b)
    }

    fn select(&mut self, condition: &Value, yes: &Value, no: &Value) -> Value {
        self.logic.select(condition, yes, no)
    }

    fn resize(&mut self, a: &Value, width: u32, signed: bool) -> Value {
        self.logic.resize(a, width, signed)
    }
}

impl Target for Wires<'_, '_> {
    fn join(&mut self, (&high, upper): (&Value, u32), (&low, lower): (&Value, u32)) -> Value {
        let (high, low) =
            (self.logic.placed(high, lower, upper + lower), self.logic.fit(low, upper + lower));
        self.logic.merge(high, low)
    }

    fn table(&mut self, (&index, _): (&Value, u32), rows: &[Int]) -> Value {
        table(self.logic, rows, index)
    }

    fn divide(&mut self, dividend: (&Value, u32), divisor: (&Value, u32), bits: u32) -> Value {
        if self.never_waits {
            return long_division(self, dividend, divisor, bits);
        }
        let ty = self.logic.int_type(divisor.1 + bits);
        self.logic.value(Op::Hardware(Hardware::Divide(ty)), &[*dividend.0, *divisor.0])
    }
}
