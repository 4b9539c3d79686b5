//! Evaluates a simple node, or hands it to the peepholes of its topic.

use smallvec::{SmallVec, smallvec};

use super::site::Site;
use super::{addresses, arithmetic, casts, choices, comparisons};
use crate::arith;
use crate::ir::{BinaryOp, Constant, Graph, Node, Op, Type, Use, Value, Values, eval};
use crate::passes::statistics::Firings;

impl Site<'_> {
    /// What the outputs of the simple `node` can be replaced by. It may also be tidied in place.
    pub(super) fn simplify(graph: &mut Graph, node: Node, firings: &mut Firings) -> Option<Values> {
        if !graph.op(node)?.is_pure() || graph.inputs(node).len() == 0 {
            return None;
        }
        let (region, ty) = (graph.parent(node), graph.ty(graph.output(node, 0)));
        let (flags, location) = (graph.flags(node), graph.location(node));
        let mut site = Site { graph, firings, node, region, ty, flags, location };
        site.evaluate().or_else(|| site.rewrite().map(|value| smallvec![value]))
    }

    fn evaluate(&mut self) -> Option<Values> {
        let (graph, node) = (&*self.graph, self.node);
        let data = graph.inputs(node).filter(|&input| !graph.ty(input).is_state());
        let operands: SmallVec<[&Constant; 3]> =
            data.map(|v| graph.constant(v)).collect::<Option<_>>()?;
        let of_math = || Some(smallvec![arith::evaluate(graph, node, &operands)?]);
        let constants = eval::fold(graph, node, &operands).or_else(of_math)?;
        drop(operands);
        let add = |(index, constant)| {
            let ty = self.graph.ty(self.graph.output(node, index));
            self.graph.add_value(self.region, Op::Const(ty, constant), &[])
        };
        Some(constants.into_iter().enumerate().map(add).collect())
    }

    fn rewrite(&mut self) -> Option<Value> {
        self.put_constant_last();
        let operands: Values = self.graph.inputs(self.node).collect();
        let is_scalar = self.width(operands[0]).is_some();
        let rewritten = match (self.graph.op(self.node)?, &operands[..]) {
            (Op::Binary(BinaryOp::Sub), &[a, b]) if is_scalar => addresses::difference(self, a, b)
                .or_else(|| arithmetic::binary(self, BinaryOp::Sub, a, b)),
            (&Op::Binary(op), &[a, b, ..]) if is_scalar => arithmetic::binary(self, op, a, b),
            (&Op::Compare(condition), &[a, b]) if is_scalar => {
                comparisons::integers(self, condition, a, b)
            }
            (&Op::Compare(condition), &[a, b]) if self.ty == Type::I1 => {
                addresses::compare(self, condition, a, b)
            }
            (&Op::Cast(op, _), &[a]) => casts::cast(self, op, a),
            (Op::Select, &[condition, yes, no]) => choices::select(self, condition, yes, no),
            (&Op::Gep(ty), [base, indices @ ..]) => addresses::gep(self, ty, *base, indices),
            (Op::Extract(path), &[whole]) => {
                let path = path.clone();
                addresses::extract(self, &path, whole)
            }
            (Op::Freeze, &[a]) => matches!(self.defined(a), Some((_, Op::Freeze))).then_some(a),
            (Op::FloatNeg, &[a]) => match self.defined(a) {
                Some((inner, Op::FloatNeg)) => Some(self.graph.input(inner, 0)),
                _ => None,
            },
            _ => None,
        };
        rewritten.or_else(|| choices::distribute(self))
    }

    fn put_constant_last(&mut self) {
        let (graph, node) = (&mut *self.graph, self.node);
        let mirrored = match graph.op(node) {
            Some(Op::Compare(condition)) => Op::Compare(condition.swapped()),
            Some(op) if op.is_commutative() => op.clone(),
            _ => return,
        };
        let (a, b) = (graph.input(node, 0), graph.input(node, 1));
        if graph.constant(a).is_some() && graph.constant(b).is_none() {
            graph.set_op(node, mirrored);
            graph.set_origin(Use::Input(node, 0), b);
            graph.set_origin(Use::Input(node, 1), a);
        }
    }
}
