//! Sinks a pure node into the one arm of a gamma that uses it, so that the other arms skip it.
//!
//! Nothing sinks into a loop, where it would run more often.

use hashbrown::HashMap;

use super::motion::{add_undef, copy_constant};
use crate::ir::{Graph, Node, Op, Region, Use, Value};

/// Finding the one arm takes a look at each, so wider gammas are left alone.
const MAX_ARMS: usize = 64;

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    let mut pending: Vec<Region> = functions.iter().map(|&f| graph.body(f)).collect();
    while let Some(region) = pending.pop() {
        if graph.nodes(region).any(|node| graph.is_gamma(node)) {
            let mut entries = HashMap::new();
            for node in graph.bottom_up(region) {
                if let Some((arm, input)) = only_arm(graph, node) {
                    sink(graph, node, arm, input, &mut entries);
                }
            }
        }
        pending.extend(graph.nodes(region).flat_map(|node| graph.regions(node)));
    }
}

/// The one arm that uses the node's value, and the gamma's input that takes it there.
fn only_arm(graph: &Graph, node: Node) -> Option<(Region, usize)> {
    let is_movable = graph.op(node).is_some_and(|op| op.is_pure() && !matches!(op, Op::Const(..)));
    let (true, &[output]) = (is_movable, graph.outputs(node)) else { return None };
    let &[Use::Input(gamma, input @ 1..)] = graph.users(output) else { return None };
    if !graph.is_gamma(gamma) || graph.regions(gamma).len() > MAX_ARMS {
        return None;
    }
    let users = |arm: Region| graph.users(graph.entry_argument(arm, input as usize));
    let mut arms = graph.regions(gamma).iter().copied().filter(|&arm| !users(arm).is_empty());
    let arm = arms.next().filter(|_| arms.next().is_none())?;
    // An arm with nothing in it costs no jump.
    let has_code = graph.nodes(arm).any(|node| !matches!(graph.op(node), Some(Op::Const(..))));
    has_code.then_some((arm, input as usize))
}

fn sink(
    graph: &mut Graph,
    node: Node,
    arm: Region,
    input: usize,
    entries: &mut HashMap<(Node, Value), usize>,
) {
    let (outside, output) = (graph.parent(node), graph.output(node, 0));
    let gamma = graph.owner(arm).expect("an arm has a gamma");
    let inputs = graph.inputs(node).len();
    for index in 0..inputs {
        let origin = graph.input(node, index);
        let operand = copy_constant(graph, origin, arm).unwrap_or_else(|| {
            let existing = || {
                graph.users(origin).iter().take(4).find_map(|&user| match user {
                    Use::Input(node, input @ 1..) if node == gamma => Some(input as usize),
                    _ => None,
                })
            };
            let known = entries.get(&(gamma, origin)).copied().or_else(existing);
            let entry = known.unwrap_or_else(|| graph.add_entry(gamma, origin));
            entries.insert((gamma, origin), entry);
            graph.entry_argument(arm, entry)
        });
        graph.set_origin(Use::Input(node, index as u32), operand);
    }
    let nothing = add_undef(graph, outside, graph.ty(output));
    graph.set_origin(Use::Input(gamma, input as u32), nothing);
    graph.move_node(node, arm);
    graph.divert(graph.entry_argument(arm, input), output);
}
