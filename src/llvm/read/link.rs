//! Places the symbols in the root, those that refer to each other in phi nodes.

use crate::ir::{Graph, Node, Region, Router, Type, Value, cycles};

/// The nodes of the symbols, in the order of the text.
pub(super) struct Addresses {
    nodes: Vec<Node>,
    /// The phi node that each symbol is in, and its index there.
    recursion: Vec<Option<(Node, usize)>>,
    router: Router,
}

impl Addresses {
    /// `mentions` lists the symbols that each symbol refers to, and `pointers` the types of their
    /// addresses. `add` makes one's node in a region.
    pub fn new(
        graph: &mut Graph,
        mentions: &[Vec<usize>],
        pointers: &[Type],
        mut add: impl FnMut(&mut Graph, Region, usize) -> Node,
    ) -> Addresses {
        let cycles = cycles(mentions);
        let mut cycle_from = vec![None; mentions.len()];
        for cycle in &cycles {
            cycle_from[cycle[0]] = Some(cycle);
        }
        let (mut nodes, mut recursion) = (Vec::new(), vec![None; mentions.len()]);
        for (symbol, cycle) in cycle_from.into_iter().enumerate() {
            if let Some(cycle) = cycle {
                let types: Vec<Type> = cycle.iter().map(|&member| pointers[member]).collect();
                let phi = graph.add_phi(graph.root(), &types);
                for (index, &member) in cycle.iter().enumerate() {
                    recursion[member] = Some((phi, index));
                }
            }
            let phi_body = recursion[symbol].map(|(phi, _)| graph.body(phi));
            let node = add(graph, phi_body.unwrap_or(graph.root()), symbol);
            if let Some(body) = phi_body {
                graph.push_result(body, graph.output(node, 0));
            }
            nodes.push(node);
        }
        Addresses { nodes, recursion, router: Router::default() }
    }

    pub fn node(&self, symbol: usize) -> Node {
        self.nodes[symbol]
    }

    /// Puts `node` in the place of a symbol's node.
    pub fn replace(&mut self, graph: &mut Graph, symbol: usize, node: Node) {
        let old = std::mem::replace(&mut self.nodes[symbol], node);
        graph.divert(graph.output(old, 0), graph.output(node, 0));
        graph.remove_node(old);
    }

    /// The address of `symbol` in `region`, which is the root or a phi's.
    pub fn address(&mut self, graph: &mut Graph, symbol: usize, region: Region) -> Value {
        let address = match self.recursion[symbol] {
            Some((phi, index)) if graph.body(phi) == region => graph.arguments(region)[index],
            Some((phi, index)) => graph.output(phi, index),
            None => graph.output(self.nodes[symbol], 0),
        };
        self.router.route(graph, address, region).expect("the root holds every region")
    }

    /// Passes the address of `symbol` into the body of the symbol `user`, as a new entry.
    pub fn pass(&mut self, graph: &mut Graph, symbol: usize, user: Node) -> Value {
        let address = self.address(graph, symbol, graph.parent(user));
        let input = graph.add_entry(user, address);
        graph.entry_argument(graph.body(user), input)
    }
}
