//! Moves a load that every arm of a gamma makes ahead of it.
//!
//! In `if (sum < 0) sum = a[i]; else sum += a[i]`, the load then no longer waits for `sum`, and the
//! memory's latency leaves the recurrence.

use crate::analysis::memory::Pointers;
use crate::ir::{Graph, Node, Op, Region, Router, Use, Value, Values};
use crate::passes::motion::all_nodes;

/// How many operations deep the addresses are compared.
const DEPTH: u32 = 8;
/// How many accesses of an arm are looked at.
const MOST_ACCESSES: usize = 16;

pub(crate) fn run(graph: &mut Graph) {
    let pointers = Pointers::new(graph);
    let gammas: Vec<Node> = all_nodes(graph).into_iter().filter(|&n| graph.is_gamma(n)).collect();
    for gamma in gammas.into_iter().rev() {
        let count = graph.inputs(gamma).len();
        for input in 1..count {
            while let Some(loads) = common_load(graph, &pointers, gamma, input) {
                hoist(graph, gamma, input, &loads);
            }
        }
    }
}

/// One load from each arm, if they read the same cell as it is in the state at `input`.
fn common_load(graph: &Graph, pointers: &Pointers, gamma: Node, input: usize) -> Option<Vec<Node>> {
    if !graph.ty(graph.input(gamma, input)).is_state() {
        return None;
    }
    let heads = |&arm: &Region| heads(graph, pointers, graph.entry_argument(arm, input));
    let arms: Vec<Vec<Node>> = graph.regions(gamma).iter().map(heads).collect();
    arms[0].iter().find_map(|&first| {
        let is_alike = |&other: &Node| {
            let addresses = [first, other].map(|load| graph.input(load, 0));
            graph.op(first) == graph.op(other) && are_same(graph, addresses, DEPTH)
        };
        arms.iter().map(|loads| loads.iter().copied().find(is_alike)).collect()
    })
}

/// The plain loads along `state` that no store before them may reach.
fn heads(graph: &Graph, pointers: &Pointers, mut state: Value) -> Vec<Node> {
    let (mut loads, mut written) = (Vec::new(), Vec::new());
    for _ in 0..MOST_ACCESSES {
        let [Use::Input(node, _)] = *graph.users(state) else { break };
        let target = || pointers.target(graph.input(node, 0));
        match graph.op(node) {
            Some(Op::Load(_, access) | Op::Store(access)) if access.is_ordered() => break,
            _ if graph.anchor(node).is_some_and(|io| io == state || graph.outer(io).is_none()) => {
                break;
            }
            Some(Op::Store(_)) => written.push(target()),
            Some(Op::Load(..)) if written.iter().any(|other| other.may_overlap(target())) => {}
            Some(Op::Load(..)) => loads.push(node),
            _ => break,
        }
        state = *graph.outputs(node).last().expect("an access gives a state");
    }
    loads
}

/// Whether two values in arms of one gamma come from what enters it, by the same operations.
fn are_same(graph: &Graph, [a, b]: [Value; 2], depth: u32) -> bool {
    let (Some(x), Some(y)) = (graph.producer(a), graph.producer(b)) else {
        return graph.outer(a).is_some() && graph.outer(a) == graph.outer(b);
    };
    depth > 0
        && graph.is_speculatable(x)
        && graph.outputs(x).len() == 1
        && (graph.op(x), graph.flags(x), graph.inputs(x).len())
            == (graph.op(y), graph.flags(y), graph.inputs(y).len())
        && graph.inputs(x).zip(graph.inputs(y)).all(|(a, b)| are_same(graph, [a, b], depth - 1))
}

fn hoist(graph: &mut Graph, gamma: Node, input: usize, loads: &[Node]) {
    let (first, region) = (loads[0], graph.parent(gamma));
    let address = copy_out(graph, graph.input(first, 0), region);
    let anchor = graph.anchor(first).and_then(|io| graph.outer(io));
    let operands: Values = [address, graph.input(gamma, input)].into_iter().chain(anchor).collect();
    let hoisted = graph.add_op(region, graph.op(first).expect("it is a load").clone(), &operands);
    graph.set_location(hoisted, graph.location(first));
    graph.set_origin(Use::Input(gamma, input as u32), graph.output(hoisted, 1));
    let mut router = Router::default();
    for &load in loads {
        let value = router.route(graph, graph.output(hoisted, 0), graph.parent(load));
        graph.divert(graph.output(load, 0), value.expect("the arm is inside"));
        graph.divert(graph.output(load, 1), graph.input(load, 1));
        graph.remove_node(load);
    }
}

/// Computes `value` of an arm in `region`, which is around it.
fn copy_out(graph: &mut Graph, value: Value, region: Region) -> Value {
    let Some(node) = graph.producer(value) else {
        return graph.outer(value).expect("it enters the arm");
    };
    let inputs: Values = graph.inputs(node).collect();
    let mut copies =
        inputs.into_iter().map(|input| (input, copy_out(graph, input, region))).collect();
    let copy = graph.copy_node(node, region, &mut copies);
    graph.output(copy, 0)
}
