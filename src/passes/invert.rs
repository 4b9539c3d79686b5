//! Loop inversion: turns a loop that tests first into a guard around a loop that tests last.
//!
//! ```text
//! theta { header; gamma p { exit } { body }; repeat p }
//!     =>  header; gamma p { } { theta { body; header; repeat p } }; exit
//! ```
//!
//! Only the header is copied. What the rest of the old loop read from it is carried by the new one.

use indexmap::IndexSet;

use super::calls::is_loop_bound;
use super::cost::copy_cost;
use super::motion::{inside_out, known_arm, replace, splice};
use crate::ir::{BinaryOp, Def, Graph, Node, Op, Region, Substitution, Type, Use, Value};

/// The most that a header may cost.
const MAX_HEADER: usize = 12;

/// The key of a note that holds only while its node stays in the iteration that the source gives
/// it.
pub(crate) const IN_ITERATION: &str = "rivus.iteration";

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for node in inside_out(graph, functions) {
        if graph.is_theta(node)
            && let Some(shape) = TestFirst::of(graph, node)
        {
            shape.invert(graph);
        }
    }
}

/// A loop that ends in a gamma of which one arm leaves and the other repeats.
struct TestFirst {
    theta: Node,
    gamma: Node,
    /// The arm that repeats.
    stay: usize,
    /// The other nodes of the body, top down.
    header: Vec<Node>,
    /// The values of the header that the gamma and the results read, the gamma's entries first.
    carried: IndexSet<Value, hashbrown::DefaultHashBuilder>,
}

impl TestFirst {
    fn of(graph: &Graph, theta: Node) -> Option<TestFirst> {
        let (body, (gamma, stay)) = (graph.body(theta), deciding_gamma(graph, theta)?);
        let mut users = graph.outputs(gamma).iter().flat_map(|&output| graph.users(output));
        let tests_last = copy_cost(graph, graph.nodes(graph.regions(gamma)[stay]), 0).is_some();
        if tests_last || !users.all(|user| matches!(user, Use::Result(..))) {
            return None;
        }
        copy_cost(graph, graph.nodes(body).filter(|&node| node != gamma), MAX_HEADER)?;
        let header: Vec<Node> = graph.top_down(body).into_iter().filter(|&n| n != gamma).collect();
        // These end up outside the loop, where a bound would apply to another.
        let exit = graph.regions(gamma)[1 - stay];
        let leaving = header.iter().copied().chain(graph.nodes(exit)).collect();
        if holds_bound(graph, leaving) {
            return None;
        }
        let results = graph.results(body).skip(1).filter(|&v| graph.producer(v) != Some(gamma));
        let carried = graph.inputs(gamma).skip(1).chain(results).collect();
        Some(TestFirst { theta, gamma, stay, header, carried })
    }

    fn invert(self, graph: &mut Graph) {
        let inner = self.header.iter().flat_map(|&it| graph.regions(it));
        let moved: Vec<Node> = inner.flat_map(|&it| graph.nodes_within(it)).collect();
        moved.iter().chain(&self.header).for_each(|&it| graph.remove_note(it, IN_ITERATION));
        let outside = graph.parent(self.theta);
        let initial: Vec<Value> = graph.inputs(self.theta).collect();
        let (predicate, first) = self.copy_header(graph, outside, &initial);
        let guard = graph.add_gamma(outside, predicate);
        graph.set_location(guard, graph.location(self.gamma));
        for &value in &first {
            graph.add_entry(guard, value);
        }
        let theta = self.add_loop(graph, graph.regions(guard)[self.stay]);
        let skip = graph.regions(guard)[1 - self.stay];
        let add_exit = |index: usize| {
            let mut results = [graph.arguments(skip)[index]; 2];
            results[self.stay] = graph.output(theta, index);
            graph.add_exit(guard, &results)
        };
        let last: Vec<Value> = (0..first.len()).map(add_exit).collect();
        let outputs = self.move_arm(graph, 1 - self.stay, outside, &last);
        replace(graph, self.theta, &outputs);
    }

    /// Builds the new loop in the guard's arm.
    fn add_loop(&self, graph: &mut Graph, arm: Region) -> Node {
        let theta = graph.add_theta(arm);
        graph.set_notes(theta, graph.notes(self.theta));
        graph.set_location(theta, graph.location(self.theta));
        let body = graph.body(theta);
        for (index, &value) in self.carried.iter().enumerate() {
            graph.add_entry(theta, graph.arguments(arm)[index]);
            if let name @ Some(_) = graph.name(value) {
                graph.set_name(graph.arguments(body)[index], name);
            }
        }
        let arguments = graph.arguments(body).to_vec();
        let variables = self.move_arm(graph, self.stay, body, &arguments);
        let (mut repeat, next) = self.copy_header(graph, body, &variables);
        if self.stay == 0 {
            let one = graph.add_int(body, Type::I1, 1);
            repeat = graph.add_value(body, Op::Binary(BinaryOp::Xor), &[repeat, one]);
        }
        graph.set_repeat(theta, repeat);
        for (index, next) in next.into_iter().enumerate() {
            graph.set_next(theta, index, next);
        }
        theta
    }

    /// Runs the header on these loop variables. Returns the predicate and the carried values.
    fn copy_header(
        &self,
        graph: &mut Graph,
        into: Region,
        variables: &[Value],
    ) -> (Value, Vec<Value>) {
        let arguments = graph.arguments(graph.body(self.theta)).iter().copied();
        let mut copies: Substitution = arguments.zip(variables.iter().copied()).collect();
        for &node in &self.header {
            if into == graph.parent(self.theta) && graph.op(node) == Some(&Op::Progress) {
                copies.insert(graph.output(node, 0), copies[&graph.input(node, 0)]);
            } else {
                graph.copy_node(node, into, &mut copies);
            }
        }
        (copies[&graph.input(self.gamma, 0)], self.carried.iter().map(|v| copies[v]).collect())
    }

    /// Runs an arm on these carried values, and returns the loop variables that come of it.
    fn move_arm(
        &self,
        graph: &mut Graph,
        arm: usize,
        into: Region,
        carried: &[Value],
    ) -> Vec<Value> {
        let find =
            |value: Value| carried[self.carried.get_index_of(&value).expect("it is carried")];
        let entries: Vec<Value> = graph.inputs(self.gamma).skip(1).map(find).collect();
        let results = splice(graph, graph.regions(self.gamma)[arm], into, &entries);
        let variable = |next: Value| match graph.def(next) {
            Def::Output(node, index) if node == self.gamma => results[index as usize],
            _ => find(next),
        };
        graph.results(graph.body(self.theta)).skip(1).map(variable).collect()
    }
}

/// The two-way gamma whose choice is also the loop's, and its arm that repeats.
fn deciding_gamma(graph: &Graph, theta: Node) -> Option<(Node, usize)> {
    let repeat = graph.repeat(theta);
    if let Def::Output(gamma, index) = graph.def(repeat)
        && let &[first, second] = graph.regions(gamma)
    {
        let known = |arm: Region| {
            let result = graph.result(arm, index as usize);
            known_arm(graph, graph.outer(result).unwrap_or(result))
        };
        if let [Some(first), Some(second)] = [first, second].map(known) {
            return (first != second).then_some((gamma, second));
        }
    }
    graph.users(repeat).iter().find_map(|&user| match user {
        Use::Input(gamma, 0) if graph.is_gamma(gamma) => Some((gamma, 1)),
        _ => None,
    })
}

/// Whether `pending`, or a gamma among them, calls `rv_loop_bound`.
fn holds_bound(graph: &Graph, mut pending: Vec<Node>) -> bool {
    while let Some(node) = pending.pop() {
        if is_loop_bound(graph, node) {
            return true;
        }
        if graph.is_gamma(node) {
            pending.extend(graph.regions(node).iter().flat_map(|&arm| graph.nodes(arm)));
        }
    }
    false
}
