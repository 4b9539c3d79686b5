//! The node that is being folded: how rules look at its operands, and build its replacement.

use crate::ir::{
    BinaryOp, CastOp, Condition, Flags, Graph, Location, Node, Op, Region, Type, Value, deeper,
    extremes,
};
use crate::passes::statistics::Firings;

pub(super) struct Site<'a> {
    pub graph: &'a mut Graph,
    pub firings: &'a mut Firings,
    pub node: Node,
    /// Where new nodes go.
    pub region: Region,
    /// The type of the node's first output.
    pub ty: Type,
    pub flags: Flags,
    pub location: Option<Location>,
}

impl Site<'_> {
    /// The width of an integer that is narrow enough for the rules.
    pub(super) fn width(&self, value: Value) -> Option<u32> {
        self.graph.types().width(self.graph.ty(value)).filter(|&width| width <= 64)
    }

    /// A constant integer, read as signed.
    pub(super) fn signed(&self, value: Value) -> Option<i128> {
        self.width(value).and(self.graph.constant_bits(value))?.to_i64().map(i128::from)
    }

    /// A constant integer, read as unsigned.
    pub(super) fn unsigned(&self, value: Value) -> Option<i128> {
        self.width(value).and(self.graph.constant_bits(value))?.to_u64().map(i128::from)
    }

    pub(super) fn defined(&self, value: Value) -> Option<(Node, &Op)> {
        let node = self.graph.producer(value)?;
        Some((node, self.graph.op(node)?))
    }

    /// The promises of the node that defines `value`.
    pub(super) fn flags_of(&self, value: Value) -> Flags {
        self.graph.producer(value).map_or(Flags::empty(), |node| self.graph.flags(node))
    }

    pub(super) fn has_one_user(&self, value: Value) -> bool {
        self.graph.users(value).len() == 1
    }

    /// The operands of `value`, if `op` defines it.
    pub(super) fn as_binary(&self, op: BinaryOp, value: Value) -> Option<(Value, Value)> {
        let (node, _) = self.defined(value).filter(|(_, found)| **found == Op::Binary(op))?;
        Some((self.graph.input(node, 0), self.graph.input(node, 1)))
    }

    /// `x` and the signed `c`, if `value` is `x op c`.
    pub(super) fn with_constant(&self, op: BinaryOp, value: Value) -> Option<(Value, i128)> {
        let (x, constant) = self.as_binary(op, value)?;
        Some((x, self.signed(constant)?))
    }

    pub(super) fn as_cast(&self, value: Value) -> Option<(CastOp, Value)> {
        let (node, &Op::Cast(op, _)) = self.defined(value)? else { return None };
        Some((op, self.graph.input(node, 0)))
    }

    /// The narrower integer that `value` extends, and whether it does so as signed.
    pub(super) fn as_extension(&self, value: Value) -> Option<(Value, bool)> {
        let (op, narrow) = self.as_cast(value)?;
        matches!(op, CastOp::ZExt | CastOp::SExt).then_some((narrow, op == CastOp::SExt))
    }

    pub(super) fn as_comparison(&self, value: Value) -> Option<(Condition, Value, Value)> {
        let (node, &Op::Compare(condition)) = self.defined(value)? else { return None };
        Some((condition, self.graph.input(node, 0), self.graph.input(node, 1)))
    }

    /// Adds a node with one output, and folds it in turn.
    pub(super) fn make(&mut self, op: Op, flags: Flags, operands: &[Value]) -> Value {
        let node = self.graph.add_op(self.region, op, operands);
        self.graph.set_flags(node, flags);
        self.graph.set_location(node, self.location);
        match deeper(|| Site::simplify(self.graph, node, self.firings)) {
            Some(outputs) => {
                self.graph.remove_node(node);
                outputs[0]
            }
            None => self.graph.output(node, 0),
        }
    }

    /// A constant of the node's own type.
    pub(super) fn int(&mut self, value: i128) -> Value {
        self.graph.add_int(self.region, self.ty, value)
    }

    /// A constant of the type of `like`.
    pub(super) fn int_like(&mut self, like: Value, value: i128) -> Value {
        self.graph.add_int(self.region, self.graph.ty(like), value)
    }

    pub(super) fn binary_with(&mut self, op: BinaryOp, a: Value, constant: i128) -> Value {
        let b = self.int_like(a, constant);
        self.make(Op::Binary(op), Flags::empty(), &[a, b])
    }

    pub(super) fn not(&mut self, a: Value) -> Value {
        self.binary_with(BinaryOp::Xor, a, -1)
    }

    pub(super) fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.make(Op::Compare(condition), Flags::empty(), &[a, b])
    }

    pub(super) fn compare_with(&mut self, condition: Condition, a: Value, constant: i128) -> Value {
        let b = self.int_like(a, constant);
        self.compare(condition, a, b)
    }

    /// Truncates or extends the integer `value` to `ty`.
    pub(super) fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let width = |ty| self.graph.types().width(ty).expect("only integers are resized");
        let (from, to) = (width(self.graph.ty(value)), width(ty));
        let Some(op) = CastOp::resizing(from, to, signed) else { return value };
        self.make(Op::Cast(op, ty), Flags::empty(), &[value])
    }
}

pub(super) fn fits(value: i128, width: u32, signed: bool) -> bool {
    let (least, greatest) = extremes(width, signed);
    (least..=greatest).contains(&value)
}
