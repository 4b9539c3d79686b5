//! Dead node elimination: marks what the exports need, then sweeps the rest.
//!
//! Values are marked one by one, so a gamma or theta keeps only the ports that matter, and a load
//! whose value is not needed goes although its state is. In a circuit, whatever takes tokens
//! from a channel stays, since the sender would otherwise wait for ever.

use slotmap::SecondaryMap;

use super::calls::is_discardable;
use super::effects::{bypass_states, only_observes, state_before};
use super::statistics::Phases;
use crate::ir::{Def, Graph, Node, NodeKind, Region, Type, Value};

/// A symbol that `is_settled` holds nothing dead, so it stays or goes whole.
pub(super) fn run(graph: &mut Graph, is_settled: &dyn Fn(Node) -> bool, phases: &mut Phases) {
    let is_whole = |graph: &Graph, node: Node| graph.symbol(node).is_some() && is_settled(node);
    let (live, needed) = phases.time("mark", || Marker::mark(graph, &is_whole));
    phases.time("sweep", || sweep(graph, &live, &needed, &is_whole));
}

type Live = SecondaryMap<Value, ()>;
type Needed = SecondaryMap<Node, ()>;
type IsWhole<'a> = &'a dyn Fn(&Graph, Node) -> bool;

/// The ports that stand or fall together are marked together: an entry's arguments in all arms,
/// and a variable's argument and output.
struct Marker<'a> {
    graph: &'a Graph,
    live: Live,
    needed: Needed,
    pending: Vec<Value>,
    is_hardware: bool,
    is_whole: IsWhole<'a>,
}

impl Marker<'_> {
    fn mark(graph: &Graph, is_whole: IsWhole) -> (Live, Needed) {
        let pending =
            graph.results(graph.root()).filter(|&it| !is_discardable(graph, it)).collect();
        let (live, needed, is_hardware) = (Live::new(), Needed::new(), graph.is_hardware());
        let mut marker = Marker { graph, live, needed, pending, is_hardware, is_whole };
        while let Some(value) = marker.pending.pop() {
            if marker.live.insert(value, ()).is_none() {
                match graph.def(value) {
                    Def::Output(node, index) => marker.output(node, index as usize),
                    Def::Argument(region, index) => marker.argument(region, index as usize),
                }
            }
        }
        (marker.live, marker.needed)
    }

    fn output(&mut self, node: Node, index: usize) {
        let (graph, pending) = (self.graph, &mut self.pending);
        let output = graph.output(node, index);
        if graph.ty(output).is_state() && only_observes(graph, node) {
            return pending.push(state_before(graph, node, output));
        }
        let is_new = self.needed.insert(node, ()).is_none();
        match graph.kind(node) {
            NodeKind::Simple(_) if is_new => pending.extend(graph.inputs(node)),
            NodeKind::Simple(_) => {}
            NodeKind::Gamma => {
                pending.extend(is_new.then(|| graph.input(node, 0)));
                pending.extend(graph.regions(node).iter().map(|&arm| graph.result(arm, index)));
            }
            NodeKind::Theta => {
                let var = graph.loop_var(node, index);
                pending.extend(is_new.then(|| graph.repeat(node)));
                pending.extend([var.initial, var.next]);
                self.live.insert(var.argument, ());
            }
            NodeKind::Loop => {
                pending.push(graph.result(graph.body(node), graph.back_edges(node) + index));
            }
            NodeKind::Phi => {
                pending.push(graph.result(graph.body(node), index));
                self.live.insert(graph.arguments(graph.body(node))[index], ());
            }
            NodeKind::Import(_) | NodeKind::Foreign(_) => pending.extend(graph.inputs(node)),
            _ if (self.is_whole)(graph, node) => return pending.extend(graph.inputs(node)),
            NodeKind::Lambda(_) | NodeKind::Delta(_) | NodeKind::Alias(_) => {
                let (body, entries) = (graph.body(node), graph.inputs(node).len());
                pending.extend(graph.results(body));
                pending.extend(graph.arguments(body).iter().rev().skip(entries));
            }
        }
        if is_new && matches!(graph.kind(node), NodeKind::Lambda(_)) && self.is_hardware {
            self.consumers(graph.body(node));
        }
    }

    /// Marks the nodes in `function` that take from a channel.
    fn consumers(&mut self, function: Region) {
        let graph = self.graph;
        for node in graph.nodes_within(function).filter(|&node| graph.hardware(node).is_some()) {
            let around =
                || graph.ancestors(node).skip(1).take_while(|&n| graph.is_hardware_loop(n));
            let outermost = around().last().unwrap_or(node);
            if graph.ty(graph.input(node, 0)) == Type::IO && graph.parent(outermost) == function {
                self.needed.extend(around().chain([node]).map(|node| (node, ())));
                self.pending.extend(graph.inputs(node));
            }
        }
    }

    fn argument(&mut self, region: Region, index: usize) {
        let graph = self.graph;
        let Some(owner) = graph.owner(region) else { return };
        match (index + graph.inputs(owner).len()).checked_sub(graph.arguments(region).len()) {
            Some(_) if graph.is_theta(owner) => self.pending.push(graph.output(owner, index)),
            Some(input) => {
                self.pending.push(graph.input(owner, input));
                for &sibling in graph.regions(owner) {
                    self.live.insert(graph.arguments(sibling)[index], ());
                }
            }
            None if matches!(graph.kind(owner), NodeKind::Phi) => {
                self.pending.push(graph.output(owner, index));
            }
            None if graph.is_hardware_loop(owner) => self.pending.push(graph.result(region, index)),
            None => {}
        }
    }
}

/// Cuts every dead edge first, so that nodes and ports can then go in any order.
fn sweep(graph: &mut Graph, live: &Live, needed: &Needed, is_whole: IsWhole) {
    let exports: Vec<bool> = graph.results(graph.root()).map(|it| live.contains_key(it)).collect();
    graph.retain_results(graph.root(), |index| exports[index]);
    let (mut dead, mut trimmed) = (Vec::new(), Vec::new());
    let (mut pending, mut nodes) = (vec![graph.root()], Vec::new());
    while let Some(region) = pending.pop() {
        nodes.clear();
        nodes.extend(graph.nodes(region));
        for &node in &nodes {
            if !needed.contains_key(node) {
                dead.push(node);
            } else if !graph.regions(node).is_empty() && !is_whole(graph, node) {
                pending.extend(graph.regions(node));
                trimmed.extend(cut_ports(graph, node, live));
            }
        }
    }

    let mut observers = Vec::new();
    for &node in &dead {
        if graph.outputs(node).iter().any(|&output| live.contains_key(output)) {
            observers.push(node);
        } else {
            graph.retain_inputs(node, |_| false);
        }
    }
    for node in observers {
        bypass_states(graph, node);
        graph.retain_inputs(node, |_| false);
    }
    for node in dead {
        graph.remove_node(node);
    }
    for Trim { node, arguments, outputs } in trimmed {
        for index in 0..graph.regions(node).len() {
            graph.retain_arguments(graph.regions(node)[index], |index| arguments[index]);
        }
        graph.retain_outputs(node, |index| outputs[index]);
    }
}

/// Which of a node's arguments and outputs stay.
struct Trim {
    node: Node,
    arguments: Vec<bool>,
    outputs: Vec<bool>,
}

/// Removes the dead inputs and results of a live node that holds regions.
fn cut_ports(graph: &mut Graph, node: Node, live: &Live) -> Option<Trim> {
    let ports = [graph.arguments(graph.body(node)), graph.outputs(node)];
    if ports.iter().copied().flatten().all(|&value| live.contains_key(value)) {
        return None;
    }
    let [arguments, outputs]: [Vec<bool>; 2] =
        ports.map(|values| values.iter().map(|&value| live.contains_key(value)).collect());
    let inputs = graph.inputs(node).len();
    let ahead = match graph.kind(node) {
        NodeKind::Theta => &[true],
        NodeKind::Loop => &arguments[..graph.back_edges(node)],
        _ => &[][..],
    };
    graph.retain_inputs(node, |index| {
        (index + arguments.len()).checked_sub(inputs).is_none_or(|index| arguments[index])
    });
    if graph.symbol(node).is_none() {
        let results = [ahead, &outputs].concat();
        for index in 0..graph.regions(node).len() {
            let region = graph.regions(node)[index];
            graph.retain_results(region, |index| results[index]);
        }
    }
    Some(Trim { node, arguments, outputs })
}
