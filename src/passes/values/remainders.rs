//! Subtracts instead of dividing, where the ranges leave a remainder at most two quotients.
//!
//! An index that wraps round, as in `(i + 1) % N`, is the common case.

use crate::analysis::Analyses;
use crate::ir::{BinaryOp, Graph, Intrinsic, Logic, Node, Op};
use crate::passes::motion::replace;

pub(crate) fn run(graph: &mut Graph, functions: &[Node], analyses: &Analyses) {
    let nodes = functions.iter().flat_map(|&function| graph.nodes_within(graph.body(function)));
    let found: Vec<Remainder> = nodes.filter_map(|it| Remainder::at(graph, it, analyses)).collect();
    found.into_iter().for_each(|remainder| remainder.subtract(graph));
}

struct Remainder {
    node: Node,
    divisor: i128,
    /// The least quotient.
    quotient: i128,
    may_be_one_more: bool,
}

impl Remainder {
    fn at(graph: &Graph, node: Node, analyses: &Analyses) -> Option<Remainder> {
        if graph.op(node)? != &Op::Binary(BinaryOp::URem) {
            return None;
        }
        let divisor = graph.constant_bits(graph.input(node, 1))?.to_u64()?;
        // A power of two takes only a mask.
        let divisor = i128::from((divisor.count_ones() > 1).then_some(divisor)?);
        let (low, high) = analyses.ranges(graph).facts(graph.input(node, 0))?.range(false);
        let (quotient, more) = (low / divisor, high / divisor - low / divisor);
        (more <= 1).then_some(Remainder { node, divisor, quotient, may_be_one_more: more == 1 })
    }

    fn subtract(self, graph: &mut Graph) {
        let (dividend, location) = (graph.input(self.node, 0), graph.location(self.node));
        let mut logic = Logic::new(graph, graph.parent(self.node));
        logic.location = location;
        let mut rest = logic.with(BinaryOp::Sub, dividend, self.quotient * self.divisor);
        if self.may_be_one_more {
            // Both uses must see the same number. A difference that wraps is the greater.
            let first = logic.value(Op::Freeze, &[rest]);
            let second = logic.with(BinaryOp::Sub, first, self.divisor);
            rest = logic.value(Op::Intrinsic(Intrinsic::UMin), &[first, second]);
        }
        replace(graph, self.node, &[rest]);
    }
}
