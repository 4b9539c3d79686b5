//! Replaces each value of some kind by its parts, across gammas and thetas too.
//!
//! The users of such a value get it put together from its parts, and take it apart again in their
//! turn.

use crate::ir::{Graph, Logic, Node, Op, Region, Value, Values, deeper};

pub(crate) trait Splitter: Sized {
    fn has_parts(&self, graph: &Graph, value: Value) -> bool;

    fn parts(&mut self, graph: &mut Graph, value: Value) -> Vec<Value>;

    /// A value like `old` that has these parts.
    fn whole(&mut self, graph: &mut Graph, old: Value, parts: &[Value]) -> Value;

    /// For each output of `node`, its parts or else its one value. None leaves the node as it is.
    fn split(&mut self, logic: &mut Logic, node: Node, op: Op) -> Option<Vec<Vec<Value>>>;

    fn split_region(&mut self, graph: &mut Graph, region: Region) {
        for node in graph.top_down(region) {
            let Some(op) = graph.op(node) else {
                deeper(|| split_structure(self, graph, node));
                continue;
            };
            let mut ports = graph.inputs(node).chain(graph.outputs(node).iter().copied());
            let Some(op) = ports.any(|port| self.has_parts(graph, port)).then(|| op.clone()) else {
                continue;
            };
            drop(ports);
            let mut logic = Logic::new(graph, region);
            logic.location = logic.graph.location(node);
            let Some(outputs) = self.split(&mut logic, node, op) else { continue };
            for (index, parts) in outputs.iter().enumerate() {
                replace(self, graph, graph.output(node, index), parts);
            }
            graph.remove_node(node);
        }
    }
}

/// Gives the users of `old` these parts, or this one value.
fn replace(splitter: &mut impl Splitter, graph: &mut Graph, old: Value, parts: &[Value]) {
    let new =
        if splitter.has_parts(graph, old) { splitter.whole(graph, old, parts) } else { parts[0] };
    graph.divert(old, new);
}

fn split_structure(splitter: &mut impl Splitter, graph: &mut Graph, node: Node) {
    let (regions, outputs) = (graph.regions(node).to_vec(), graph.outputs(node).to_vec());
    let mut entries = Vec::new();
    for (input, origin) in graph.inputs(node).collect::<Values>().into_iter().enumerate() {
        if splitter.has_parts(graph, origin) {
            let parts = splitter.parts(graph, origin);
            let new: Vec<usize> =
                parts.into_iter().map(|part| graph.add_entry(node, part)).collect();
            for &region in &regions {
                let arguments: Vec<Value> =
                    new.iter().map(|&it| graph.entry_argument(region, it)).collect();
                replace(splitter, graph, graph.entry_argument(region, input), &arguments);
            }
            entries.push((input, new));
        }
    }
    regions.iter().for_each(|&region| splitter.split_region(graph, region));
    if graph.is_theta(node) {
        for (old, new) in entries {
            let nexts = splitter.parts(graph, graph.loop_var(node, old).next);
            new.iter().zip(nexts).for_each(|(&var, next)| graph.set_next(node, var, next));
            let parts = Vec::from_iter(new.iter().map(|&var| graph.output(node, var)));
            replace(splitter, graph, outputs[old], &parts);
        }
        return;
    }
    for (index, old) in outputs.into_iter().enumerate() {
        if splitter.has_parts(graph, old) {
            let arms: Vec<Vec<Value>> = regions
                .iter()
                .map(|&arm| splitter.parts(graph, graph.result(arm, index)))
                .collect();
            let exit = |at: usize| {
                graph.add_exit(node, &arms.iter().map(|arm| arm[at]).collect::<Values>())
            };
            let exits: Vec<Value> = (0..arms[0].len()).map(exit).collect();
            replace(splitter, graph, old, &exits);
        }
    }
}
