//! What a loop variable becomes on those paths through the body that go on to repeat.
//!
//! An early exit is a flag or selector that later gammas test again, so most combinations of arms
//! cannot happen. The search goes backwards from the loop's condition. It follows the variable
//! through each arm, and drops a path once the constants on it contradict what was tested.

use hashbrown::{HashMap, HashSet};

use super::induction::negated;
use crate::ir::{BinaryOp, Condition, Def, Graph, Int, Node, Op, Region, Type, Value, deeper};

/// How many states the search for one variable may visit, beside one for each value of the body.
const SPARE_STATES: usize = 4096;

/// A value is one of these numbers or, with `is_among` false, none of them.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Test {
    value: Value,
    numbers: Vec<u64>,
    is_among: bool,
}

/// The end of a path: where the variable comes from so far, and what must hold for it to be taken.
#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    origin: Value,
    tests: Vec<Test>,
}

/// The paths through the body of one theta.
pub(crate) struct Paths<'g> {
    graph: &'g Graph,
    theta: Node,
    /// Each value comes after those that it is computed from. Inner loops are not looked into.
    positions: HashMap<Value, usize>,
}

impl<'g> Paths<'g> {
    pub(crate) fn new(graph: &'g Graph, theta: Node) -> Self {
        let mut paths = Paths { graph, theta, positions: HashMap::new() };
        paths.number(graph.body(theta));
        paths
    }

    /// The values that variable `index` may take if the loop repeats. None is a port of a gamma.
    pub(crate) fn next_values(&self, index: usize) -> Option<Vec<Value>> {
        let mut first =
            State { origin: self.graph.loop_var(self.theta, index).next, tests: Vec::new() };
        first.require(Test::is(self.graph.repeat(self.theta), 1));
        let (mut pending, mut seen, mut found) = (vec![first], HashSet::new(), Vec::new());
        while let Some(state) = pending.pop() {
            if found.contains(&state.origin) || !seen.insert(state.clone()) {
                continue;
            }
            if seen.len() > SPARE_STATES + self.positions.len() {
                return None;
            }
            let followed = Some(state.origin).filter(|&origin| self.is_port(origin));
            let values = state.tests.iter().map(|test| test.value).chain(followed);
            match values.max_by_key(|value| self.positions[value]) {
                Some(latest) => self.step_back(state, latest, &mut pending),
                None => found.push(state.origin),
            }
        }
        Some(found)
    }

    fn number(&mut self, region: Region) {
        let graph = self.graph;
        self.append(graph.arguments(region));
        for node in graph.top_down(region) {
            if graph.is_gamma(node) {
                graph.regions(node).iter().for_each(|&arm| deeper(|| self.number(arm)));
            }
            self.append(graph.outputs(node));
        }
    }

    fn append(&mut self, values: &[Value]) {
        for &value in values {
            self.positions.insert(value, self.positions.len());
        }
    }

    fn is_port(&self, value: Value) -> bool {
        let holder = self.graph.producer(value).or(self.graph.owner(self.graph.region_of(value)));
        holder.is_some_and(|node| self.graph.is_gamma(node))
    }

    /// Adds the states in which `latest` is told by earlier values.
    fn step_back(&self, mut state: State, latest: Value, into: &mut Vec<State>) {
        let graph = self.graph;
        if let Some(gamma) = graph.producer(latest).filter(|&node| graph.is_gamma(node)) {
            for (&arm, number) in graph.regions(gamma).iter().zip(0..) {
                let inside = state.renamed(|value| match graph.def(value) {
                    Def::Output(node, index) if node == gamma => graph.result(arm, index as usize),
                    _ => value,
                });
                into.extend(
                    inside.and_then(|it| it.with([Test::is(graph.input(gamma, 0), number)])),
                );
            }
        } else if let Some(outer) = graph.outer(latest).filter(|_| self.is_port(latest)) {
            into.extend(state.renamed(|value| if value == latest { outer } else { value }));
        } else if let Some(at) = state.tests.iter().position(|test| test.value == latest) {
            let implied = self.implied(state.tests.remove(at));
            into.extend(implied.and_then(|tests| state.with(tests)));
        }
    }

    /// What `test` says of the operands of its value, unless it cannot hold.
    fn implied(&self, test: Test) -> Option<Vec<Test>> {
        let graph = self.graph;
        let number = |value: Value| graph.constant_bits(graph.source(value)).and_then(Int::to_u64);
        if let Some(number) = number(test.value) {
            return test.allows(number).then(Vec::new);
        }
        let Some(node) = graph.producer(test.value) else { return Some(Vec::new()) };
        let operand = |index: usize| graph.input(node, index);
        let truth = (graph.ty(test.value) == Type::I1 && test.allows(0) != test.allows(1))
            .then(|| test.allows(1));
        Some(match (graph.op(node), truth) {
            (Some(Op::Match(table)), _) => {
                let is_among = !test.allows(table.default.into());
                let cases =
                    table.cases.iter().filter(|case| test.allows(case.1.into()) == is_among);
                let numbers: Option<_> = cases.map(|case| case.0.to_u64()).collect();
                numbers
                    .map(|numbers| Test { value: operand(0), numbers, is_among })
                    .into_iter()
                    .collect()
            }
            (_, Some(truth)) if let Some(plain) = negated(graph, test.value) => {
                vec![Test::is(plain, (!truth).into())]
            }
            (Some(Op::Binary(BinaryOp::And)), Some(true))
            | (Some(Op::Binary(BinaryOp::Or)), Some(false)) => {
                [0, 1].map(|index| Test { value: operand(index), ..test.clone() }).into()
            }
            (Some(&Op::Compare(condition @ (Condition::Eq | Condition::Ne))), Some(truth))
                if let Some(number) = number(operand(1)) =>
            {
                let is_among = if condition == Condition::Eq { truth } else { !truth };
                vec![Test { is_among, ..Test::is(operand(0), number) }]
            }
            _ => Vec::new(),
        })
    }
}

impl Test {
    fn is(value: Value, number: u64) -> Test {
        Test { value, numbers: vec![number], is_among: true }
    }

    fn allows(&self, number: u64) -> bool {
        self.numbers.contains(&number) == self.is_among
    }
}

impl State {
    /// Adds `new`, and tells whether it can hold with the others.
    fn require(&mut self, mut new: Test) -> bool {
        if let Some(at) = self.tests.iter().position(|test| test.value == new.value) {
            let mut old = self.tests.remove(at);
            if old.is_among {
                std::mem::swap(&mut old, &mut new);
            }
            match new.is_among {
                true => new.numbers.retain(|&number| old.allows(number)),
                false => new.numbers.extend(old.numbers),
            }
        }
        let holds = !new.is_among || !new.numbers.is_empty();
        self.tests.insert(self.tests.partition_point(|test| test.value < new.value), new);
        holds
    }

    fn with(mut self, tests: impl IntoIterator<Item = Test>) -> Option<State> {
        tests.into_iter().all(|test| self.require(test)).then_some(self)
    }

    fn renamed(&self, rename: impl Fn(Value) -> Value) -> Option<State> {
        let tests =
            self.tests.iter().map(|test| Test { value: rename(test.value), ..test.clone() });
        State { origin: rename(self.origin), tests: Vec::new() }.with(tests)
    }
}
