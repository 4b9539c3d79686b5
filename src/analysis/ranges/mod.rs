//! Ranges and known bits of every integer, and the arms that can run.
//!
//! Regions are interpreted top-down on [`Facts`]. An arm sees its entries as narrowed by the
//! predicate, and an arm that no value of the predicate picks is skipped, so constants propagate
//! conditionally. A loop starts from its initial values and is widened until nothing changes.
//! Callers come first, and give their arguments to functions that only they call.

mod facts;
mod guards;
mod loops;
#[cfg(test)]
mod tests;
mod transfer;

use hashbrown::HashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::calls::{has_unknown_callers, known_callee, lambdas};
use super::table::Table;
use crate::ir::{
    CastOp, Constant, Graph, Int, MatchTable, Node, Op, Region, TypeKind, Value, deeper,
};

pub use facts::Facts;

/// The [`Facts`] on each integer of up to 64 bits, and on each predicate.
#[derive(Clone, Debug, Default)]
pub struct Ranges {
    /// A tracked value without an entry is poison, or is never computed.
    facts: Table<Facts>,
    skipped: SecondaryMap<Region, ()>,
}

impl Ranges {
    /// Analyzes every function of `graph`.
    pub fn new(graph: &Graph) -> Ranges {
        let mut solver = Solver::new(graph);
        for lambda in lambdas(graph).into_iter().rev() {
            solver.function(lambda);
        }
        solver.ranges
    }

    /// A set that holds `value` whenever it is computed and is not poison. There is none for
    /// other types, and may be none if that never happens.
    pub fn facts(&self, value: Value) -> Option<Facts> {
        self.facts.get(value)
    }

    /// Whether the predicate of its gamma may pick `arm`.
    pub fn may_pick(&self, arm: Region) -> bool {
        !self.skipped.contains_key(arm)
    }
}

struct Solver<'a> {
    graph: &'a Graph,
    ranges: Ranges,
    /// For each parameter, all that the calls so far pass.
    passed: HashMap<Value, Facts>,
    /// How many loops deep the nest that each theta starts is.
    heights: HashMap<Node, u32>,
}

impl<'a> Solver<'a> {
    fn new(graph: &'a Graph) -> Self {
        let (passed, heights) = (HashMap::new(), loops::heights(graph));
        Solver { graph, ranges: Ranges::default(), passed, heights }
    }

    fn function(&mut self, lambda: Node) {
        let graph = self.graph;
        let is_recursive = graph.parent(lambda) != graph.root();
        let knows_callers = !is_recursive && !has_unknown_callers(graph, lambda);
        for &argument in graph.arguments(graph.body(lambda)) {
            let passed = self.passed.get(&argument).copied().filter(|_| knows_callers);
            self.set(argument, passed.or_else(|| self.any(argument)));
        }
        self.region(graph.body(lambda));
    }

    fn region(&mut self, region: Region) {
        self.nodes(&self.graph.top_down(region));
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for &node in nodes {
            match self.graph.op(node) {
                Some(op) => self.simple(node, op),
                None if self.graph.is_gamma(node) => deeper(|| self.gamma(node)),
                None if self.graph.is_theta(node) => deeper(|| self.theta(node)),
                None => deeper(|| self.hardware_loop(node)),
            }
        }
    }

    /// Anything may come around a back edge.
    fn hardware_loop(&mut self, node: Node) {
        let (graph, body) = (self.graph, self.graph.body(node));
        for &port in graph.arguments(body).iter().chain(graph.outputs(node)) {
            self.set(port, self.any(port));
        }
        self.region(body);
    }

    fn gamma(&mut self, gamma: Node) {
        let (graph, predicate) = (self.graph, self.graph.input(gamma, 0));
        let mut outputs: SmallVec<[Option<Facts>; 4]> =
            smallvec::smallvec![None; graph.outputs(gamma).len()];
        for (&arm, guard) in graph.regions(gamma).iter().zip(self.guards(predicate)) {
            let Some(guard) = guard else {
                self.ranges.skipped.insert(arm, ());
                continue;
            };
            self.ranges.skipped.remove(arm);
            for (origin, &argument) in graph.inputs(gamma).skip(1).zip(graph.arguments(arm)) {
                self.set(argument, self.ranges.facts(origin).map(|f| guard.narrow(origin, f)));
            }
            self.region(arm);
            for (output, result) in outputs.iter_mut().zip(graph.results(arm)) {
                *output = join(*output, self.ranges.facts(result));
            }
        }
        for (&output, facts) in graph.outputs(gamma).iter().zip(outputs) {
            self.set(output, facts);
        }
    }

    fn simple(&mut self, node: Node, op: &Op) {
        let graph = self.graph;
        if let Op::Call(_) = op {
            self.pass_arguments(node);
        }
        for (index, &output) in graph.outputs(node).iter().enumerate() {
            if let Some(any) = self.any(output) {
                let is_poison = matches!(op, Op::Const(_, Constant::Poison));
                let facts = self.transfer(node, op, index, any.width()).unwrap_or(any);
                self.set(output, (!is_poison).then_some(facts));
            }
        }
    }

    fn transfer(&self, node: Node, op: &Op, output: usize, width: u32) -> Option<Facts> {
        let graph = self.graph;
        let operand = |index: usize| self.operand(graph.input(node, index));
        let truth = |holds: Option<bool>| Facts::exactly(&holds?.into());
        match *op {
            Op::Const(_, ref constant) => Facts::exactly(constant.as_bits()?),
            Op::Binary(op) => Some(Facts::binary(op, graph.flags(node), operand(0)?, operand(1)?)),
            Op::Compare(condition) => truth(Facts::compare(condition, operand(0)?, operand(1)?)),
            Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt), _) => {
                Some(operand(0)?.convert(op, width))
            }
            Op::Select => {
                let arms = self.guards(graph.input(node, 0)).into_iter().zip([2, 1]);
                arms.filter_map(|(guard, index)| {
                    Some(guard?.narrow(graph.input(node, index), operand(index)?))
                })
                .reduce(Facts::join)
            }
            Op::Intrinsic(function) => {
                let operands: Option<SmallVec<[Facts; 3]>> =
                    (0..function.arity()).map(operand).collect();
                let (value, overflow) = Facts::intrinsic(function, &operands?);
                if output == 0 { Some(value) } else { truth(overflow) }
            }
            Op::Match(ref table) => picked_arms(table, operand(0)?)
                .filter_map(|arm| Facts::exactly(&Int::new(width, arm.into())))
                .reduce(Facts::join),
            Op::Call(_) => {
                let result = graph.result(graph.body(known_callee(graph, node)?), 0);
                Facts::exactly(graph.constant_bits(result)?)
            }
            _ => None,
        }
    }

    fn pass_arguments(&mut self, call: Node) {
        let graph = self.graph;
        let Some(callee) = known_callee(graph, call) else { return };
        let parameters = graph.arguments(graph.body(callee)).iter();
        let parameters = parameters.take_while(|&&parameter| !graph.ty(parameter).is_state());
        for (argument, &parameter) in graph.inputs(call).skip(1).zip(parameters) {
            if let Some(facts) = join(self.passed.get(&parameter).copied(), self.operand(argument))
            {
                self.passed.insert(parameter, facts);
            }
        }
    }

    /// The facts on a value of a tracked type. Poison counts as anything.
    fn operand(&self, value: Value) -> Option<Facts> {
        self.ranges.facts(value).or_else(|| self.any(value))
    }

    /// All values of `value`'s type, if that is tracked.
    fn any(&self, value: Value) -> Option<Facts> {
        match *self.graph.types().kind(self.graph.ty(value)) {
            TypeKind::Int(width @ ..=64) => Some(Facts::any(width)),
            TypeKind::Control(arms) => Facts::any(32).within(false, (0, i128::from(arms) - 1)),
            _ => None,
        }
    }

    fn set(&mut self, value: Value, facts: Option<Facts>) {
        match facts {
            Some(facts) => self.ranges.facts.set(value, facts),
            None => self.ranges.facts.remove(value),
        }
    }
}

fn join(a: Option<Facts>, b: Option<Facts>) -> Option<Facts> {
    a.into_iter().chain(b).reduce(Facts::join)
}

/// The arms that some key in `key` picks, with repeats.
fn picked_arms(table: &MatchTable, key: Facts) -> impl Iterator<Item = u32> {
    let cases = table.cases.iter().filter(move |(case, _)| key.contains(case));
    let (low, high) = key.range(false);
    let open_bits = (key.possible_ones() & !key.ones()).count_ones();
    let is_covered = cases.clone().count() as i128 >= (high - low + 1).min(1 << open_bits);
    cases.map(|&(_, arm)| arm).chain((!is_covered).then_some(table.default))
}
