//! What every step does with a lowered graph: find its functions, name them, and tidy it.

use crate::device::Device;
use crate::ir::{Graph, Hardware, Node, source_name};
use crate::passes::{CostModel, Pass, Pipeline};

/// Runs passes that take a load or store of a numbered memory for an effect like any other.
pub(super) fn tidy(graph: &mut Graph, device: &Device, passes: &[Pass]) {
    Pipeline::of(passes)
        .cost_model(CostModel::Hardware)
        .device(device.clone())
        .on_hardware()
        .run(graph)
        .expect("nothing is verified or inlined");
}

/// The functions of a lowered graph or a circuit: the top one, and each other after its callers.
pub(super) fn functions(graph: &Graph) -> Vec<Node> {
    graph.results(graph.root()).filter_map(|export| graph.producer(export)).collect()
}

/// For each function of a circuit, the calls that each of its instances serves.
pub(super) fn instances(graph: &Graph) -> Vec<Vec<Vec<Node>>> {
    let mut instances = vec![vec![Vec::new()]; graph.results(graph.root()).len()];
    for node in graph.nodes_within(graph.root()) {
        let (own, copy) = match graph.hardware(node) {
            Some(Hardware::Call { function, .. }) => (&mut instances[function as usize], 0),
            Some(Hardware::Pipe { function, copy, .. }) => {
                (&mut instances[function as usize], copy as usize)
            }
            _ => continue,
        };
        own.resize(own.len().max(copy + 1), Vec::new());
        own[copy].push(node);
    }
    instances
}

/// What the source calls a function of a circuit.
pub(super) fn module_name(graph: &Graph, function: Node) -> String {
    let symbol = symbol_name(graph, function);
    source_name(symbol.rsplit_once('.').map_or(symbol, |(name, _)| name)).into_owned()
}

/// The name of a function or variable.
pub(super) fn symbol_name(graph: &Graph, node: Node) -> &str {
    graph.symbol(node).map_or("", |symbol| graph.text(symbol.name))
}

/// The type of a function or variable, in a form that two graphs can compare.
pub(super) fn type_text(graph: &Graph, node: Node) -> String {
    graph.symbol(node).map_or(String::new(), |symbol| graph.types().display(symbol.ty).to_string())
}
