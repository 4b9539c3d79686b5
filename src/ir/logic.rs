//! Short ways to add integer logic to a region.

use super::{
    BinaryOp, CastOp, Condition, Flags, FloatKind, FloatOp, Graph, Int, Location, Op, Region,
    Router, Type, TypeKind, Value, Values, Words,
};

/// Adds nodes to one region. Operands from further out are routed in.
pub(crate) struct Logic<'g> {
    pub graph: &'g mut Graph,
    pub region: Region,
    pub location: Option<Location>,
    router: Router,
}

impl<'g> Logic<'g> {
    pub fn new(graph: &'g mut Graph, region: Region) -> Self {
        Logic { graph, region, location: None, router: Router::default() }
    }

    /// What `value` is called in the region.
    pub fn here(&mut self, value: Value) -> Value {
        let constant = self.graph.producer(value).and_then(|node| self.graph.op(node));
        match constant.filter(|op| matches!(op, Op::Const(..))).cloned() {
            Some(op) if self.graph.region_of(value) != self.region => {
                self.graph.add_value(self.region, op, &[])
            }
            _ => self.router.route(self.graph, value, self.region).expect("the value is in scope"),
        }
    }

    pub fn node(&mut self, op: Op, flags: Flags, operands: &[Value]) -> Values {
        let operands: Values = operands.iter().map(|&operand| self.here(operand)).collect();
        let node = self.graph.add_op(self.region, op, &operands);
        self.graph.set_flags(node, flags);
        self.graph.set_location(node, self.location.filter(|_| !operands.is_empty()));
        Values::from_slice(self.graph.outputs(node))
    }

    pub fn value(&mut self, op: Op, operands: &[Value]) -> Value {
        self.node(op, Flags::empty(), operands)[0]
    }

    pub fn width(&self, value: Value) -> u32 {
        self.graph.types().width(self.graph.ty(value)).expect("the value is an integer")
    }

    pub fn int(&mut self, width: u32, value: impl Into<i128>) -> Value {
        self.constant(Int::new(width, value.into()))
    }

    pub fn op(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.value(Op::Binary(op), &[a, b])
    }

    /// `a op constant`.
    pub fn with(&mut self, op: BinaryOp, a: Value, constant: impl Into<i128>) -> Value {
        let constant = constant.into();
        if constant == 0 && !matches!(op, BinaryOp::And | BinaryOp::Mul) {
            return a;
        }
        let b = self.int(self.width(a), constant);
        self.op(op, a, b)
    }

    pub fn equals(&mut self, a: Value, constant: impl Into<i128>) -> Value {
        let b = self.int(self.width(a), constant);
        self.compare(Condition::Eq, &a, &b)
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.with(BinaryOp::Xor, a, -1)
    }

    pub fn choose(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        if yes == no { yes } else { self.value(Op::Select, &[condition, yes, no]) }
    }

    /// `value` if `condition` holds, and otherwise 0, even if it is poison.
    pub fn gated(&mut self, condition: Value, value: Value) -> Value {
        let zero = self.int(self.width(value), 0);
        self.choose(condition, value, zero)
    }

    /// Truncates, or extends with zeros.
    pub fn fit(&mut self, value: Value, width: u32) -> Value {
        self.resize(&value, width, false)
    }

    /// `count` bits of `value`, from bit `start` up.
    pub fn bits(&mut self, value: Value, start: u32, count: u32) -> Value {
        let shifted = self.with(BinaryOp::LShr, value, start);
        self.fit(shifted, count)
    }

    /// `value` moved up to bit `start` of a word of this width.
    pub fn placed(&mut self, value: Value, start: u32, width: u32) -> Value {
        let wide = self.fit(value, width);
        self.with(BinaryOp::Shl, wide, start)
    }

    /// The `or` of two words that share no set bit.
    pub fn merge(&mut self, a: Value, b: Value) -> Value {
        self.node(Op::Binary(BinaryOp::Or), Flags::DISJOINT, &[a, b])[0]
    }

    /// `op` over all of `terms`, as a balanced tree.
    pub fn tree(&mut self, op: BinaryOp, terms: &[Value]) -> Option<Value> {
        if terms.len() <= 1 {
            return terms.first().copied();
        }
        let (left, right) = terms.split_at(terms.len() / 2);
        let (left, right) = (self.tree(op, left)?, self.tree(op, right)?);
        Some(self.op(op, left, right))
    }

    /// Moves on to `region` while `build` runs.
    pub fn within<T>(&mut self, region: Region, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.region, region);
        let built = build(self);
        self.region = outer;
        built
    }

    /// The bits of `value` as another type.
    pub fn recast(&mut self, value: Value, ty: Type) -> Value {
        if self.graph.ty(value) == ty {
            value
        } else {
            self.value(Op::Cast(CastOp::BitCast, ty), &[value])
        }
    }

    /// The bits of a float, or an integer itself.
    pub fn as_integer(&mut self, value: Value) -> Value {
        let bits = self.graph.types().bits(self.graph.ty(value)).expect("the value is a scalar");
        let ty = self.int_type(bits as u32);
        self.recast(value, ty)
    }

    pub fn int_type(&mut self, width: u32) -> Type {
        self.graph.types_mut().int(width)
    }
}

impl Words for Logic<'_> {
    type Word = Value;

    fn constant(&mut self, value: Int) -> Value {
        let ty = self.int_type(value.width());
        self.value(Op::int(ty, value), &[])
    }

    fn binary(&mut self, op: BinaryOp, a: &Value, b: &Value) -> Value {
        self.op(op, *a, *b)
    }

    fn compare(&mut self, condition: Condition, a: &Value, b: &Value) -> Value {
        self.value(Op::Compare(condition), &[*a, *b])
    }

    fn select(&mut self, condition: &Value, yes: &Value, no: &Value) -> Value {
        self.choose(*condition, *yes, *no)
    }

    fn resize(&mut self, a: &Value, width: u32, signed: bool) -> Value {
        let Some(op) = CastOp::resizing(self.width(*a), width, signed) else { return *a };
        let ty = self.int_type(width);
        self.value(Op::Cast(op, ty), &[*a])
    }

    fn float(&mut self, op: FloatOp, kind: FloatKind, a: &Value, b: &Value) -> Value {
        let ty = self.graph.types_mut().intern(TypeKind::Float(kind));
        let operands = [*a, *b].map(|it| self.recast(it, ty));
        let result = self.value(Op::Float(op), &operands);
        self.as_integer(result)
    }
}
