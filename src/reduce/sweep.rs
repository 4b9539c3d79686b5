//! Removes the nodes and ports that an edit has left unused.
//!
//! What was unused before is spared, since a fault may need dead code. Nor is this `dne`, which
//! may be the pass at fault.

use hashbrown::HashSet;

use crate::ir::{Graph, Node, NodeKind, Region, Use, Value, deeper};

/// Values that nothing uses, and that stay all the same.
#[derive(Clone)]
pub(super) struct Spared(HashSet<Value>);

impl Spared {
    pub(super) fn of(graph: &Graph) -> Spared {
        let values = graph.nodes_within(graph.root()).flat_map(|node| ports(graph, node));
        Spared(values.filter(|&value| is_unused(graph, value)).collect())
    }

    pub(super) fn spare(&mut self, values: impl Iterator<Item = Value>) {
        self.0.extend(values);
    }

    /// Lets `node` and its ports go, if they are unused.
    pub(super) fn release(&mut self, graph: &Graph, node: Node) {
        ports(graph, node).for_each(|value| _ = self.0.remove(&value));
    }

    /// Whether these values, which stand or fall together, fall.
    fn drops(&self, graph: &Graph, values: impl IntoIterator<Item = Value> + Clone) -> bool {
        values.clone().into_iter().all(|value| is_unused(graph, value))
            && values.into_iter().any(|value| !self.0.contains(&value))
    }
}

/// The outputs of `node`, and the arguments of its regions.
pub(super) fn ports(graph: &Graph, node: Node) -> impl Iterator<Item = Value> {
    let arguments = graph.regions(node).iter().flat_map(|&region| graph.arguments(region));
    graph.outputs(node).iter().chain(arguments).copied()
}

/// A loop variable that only passes itself on is unused too.
pub(super) fn is_unused(graph: &Graph, value: Value) -> bool {
    match *graph.users(value) {
        [] => true,
        [Use::Result(_, result)] => graph
            .entry_input(value)
            .is_some_and(|(node, index)| graph.is_theta(node) && index + 1 == result as usize),
        _ => false,
    }
}

pub(super) fn sweep(graph: &mut Graph, spared: &Spared) {
    sweep_region(graph, graph.root(), spared);
}

fn sweep_region(graph: &mut Graph, region: Region, spared: &Spared) {
    for node in graph.bottom_up(region) {
        let outputs = graph.outputs(node);
        let is_hollow = outputs.is_empty() && !graph.regions(node).is_empty();
        if is_hollow || spared.drops(graph, outputs.iter().copied()) {
            graph.remove_node(node);
        } else if !graph.regions(node).is_empty() {
            deeper(|| sweep_inside(graph, node, spared));
        }
    }
}

fn sweep_inside(graph: &mut Graph, node: Node, spared: &Spared) {
    if graph.is_gamma(node) {
        drop_exits(graph, node, spared);
    }
    loop {
        for region in graph.regions(node).to_vec() {
            sweep_region(graph, region, spared);
        }
        if !drop_variables(graph, node, spared) {
            break;
        }
    }
    if !graph.is_theta(node) {
        drop_entries(graph, node, spared);
    }
}

fn drop_exits(graph: &mut Graph, gamma: Node, spared: &Spared) {
    let drops: Vec<bool> = graph.outputs(gamma).iter().map(|&v| spared.drops(graph, [v])).collect();
    for arm in graph.regions(gamma).to_vec() {
        graph.retain_results(arm, |index| !drops[index]);
    }
    graph.retain_outputs(gamma, |index| !drops[index]);
}

/// Drops the unused variables of a theta or phi, and says whether there were any.
fn drop_variables(graph: &mut Graph, node: Node, spared: &Spared) -> bool {
    let (body, is_theta) = (graph.body(node), graph.is_theta(node));
    if !is_theta && *graph.kind(node) != NodeKind::Phi {
        return false;
    }
    let pairs = std::iter::zip(graph.outputs(node), graph.arguments(body));
    let drops: Vec<bool> = pairs.map(|(&a, &b)| spared.drops(graph, [a, b])).collect();
    let keep = |index: usize| drops.get(index) != Some(&true);
    graph.retain_inputs(node, |index| !is_theta || keep(index));
    graph.retain_results(body, |index| index.checked_sub(is_theta.into()).is_none_or(keep));
    graph.retain_arguments(body, keep);
    graph.retain_outputs(node, keep);
    drops.contains(&true)
}

fn drop_entries(graph: &mut Graph, node: Node, spared: &Spared) {
    let regions = graph.regions(node).to_vec();
    let is_dropped = |input: usize| {
        let arguments = regions.iter().map(|&region| graph.entry_argument(region, input));
        (input > 0 || !graph.is_gamma(node)) && spared.drops(graph, arguments)
    };
    let drops: Vec<bool> = (0..graph.inputs(node).len()).map(is_dropped).collect();
    graph.retain_inputs(node, |input| !drops[input]);
    for region in regions {
        let count = graph.arguments(region).len();
        let input = |index: usize| (index + drops.len()).checked_sub(count);
        graph.retain_arguments(region, |index| input(index).is_none_or(|input| !drops[input]));
    }
}
