//! Groups the symbols that refer to each other in phi nodes.

use hashbrown::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Def, Graph, Node, NodeKind, Router, Type, Use, Value};

impl Graph {
    /// Runs `edit` with every symbol in the root, where any may use any other, and then puts those
    /// that refer to each other in phi nodes again.
    pub(crate) fn relink<T>(&mut self, edit: impl FnOnce(&mut Graph) -> T) -> T {
        self.dissolve_phis();
        let outcome = edit(self);
        self.form_phis();
        outcome
    }

    fn dissolve_phis(&mut self) {
        let root = self.root();
        let is_phi = |&node: &Node| matches!(self.kind(node), NodeKind::Phi);
        for phi in self.nodes(root).filter(is_phi).collect::<Vec<_>>() {
            let body = self.body(phi);
            let own: Vec<Value> = self.results(body).collect();
            self.retain_results(body, |_| false);
            for (index, origin) in
                own.iter().copied().chain(self.inputs(phi).collect::<Vec<_>>()).enumerate()
            {
                self.divert(self.arguments(body)[index], origin);
            }
            for (index, &address) in own.iter().enumerate() {
                self.divert(self.output(phi, index), address);
            }
            for node in self.nodes(body).collect::<Vec<_>>() {
                self.move_node(node, root);
            }
            self.remove_node(phi);
        }
    }

    fn form_phis(&mut self) {
        let (root, mut router) = (self.root(), Router::default());
        let nodes: Vec<Node> = self.nodes(root).collect();
        let numbers: HashMap<Value, usize> =
            nodes.iter().map(|&node| self.output(node, 0)).zip(0..).collect();
        let mentions: Vec<Vec<usize>> =
            nodes.iter().map(|&node| self.inputs(node).map(|it| numbers[&it]).collect()).collect();
        for cycle in cycles(&mentions) {
            let members: Vec<Node> = cycle.into_iter().map(|number| nodes[number]).collect();
            let types: Vec<Type> = members.iter().map(|&it| self.ty(self.output(it, 0))).collect();
            let phi = self.add_phi(root, &types);
            let body = self.body(phi);
            for (index, &member) in members.iter().enumerate() {
                self.divert(self.output(member, 0), self.output(phi, index));
                self.move_node(member, body);
                self.push_result(body, self.output(member, 0));
            }
            for member in members {
                for (origin, input) in self.inputs(member).zip(0..).collect::<Vec<_>>() {
                    let inner = match self.def(origin) {
                        Def::Output(node, index) if node == phi => {
                            self.arguments(body)[index as usize]
                        }
                        _ => router.route(self, origin, body).expect("the root holds the phi"),
                    };
                    self.set_origin(Use::Input(member, input), inner);
                }
            }
        }
    }
}

/// The groups of symbols that refer to each other or to themselves, each in order.
pub(crate) fn cycles(mentions: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut references = DiGraph::<(), ()>::with_capacity(mentions.len(), 0);
    for _ in mentions {
        references.add_node(());
    }
    for (user, used) in mentions.iter().enumerate() {
        for &used in used {
            references.add_edge(NodeIndex::new(user), NodeIndex::new(used), ());
        }
    }
    let groups = kosaraju_scc(&references).into_iter().filter_map(|group| {
        let first = group[0].index();
        (group.len() > 1 || mentions[first].contains(&first)).then(|| {
            let mut members: Vec<usize> = group.into_iter().map(NodeIndex::index).collect();
            members.sort_unstable();
            members
        })
    });
    groups.collect()
}
