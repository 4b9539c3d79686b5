//! Puts the ports of a node in another order. Each `order` lists the old indices, in their new
//! order.

use super::{Def, Graph, Node, Region, Use, Value};

impl Graph {
    /// Reorders the entries of `node`, which for a theta are its variables.
    pub(crate) fn reorder_entries(&mut self, node: Node, order: &[usize]) {
        let first = usize::from(self.is_gamma(node));
        let order: Vec<usize> = order.iter().map(|input| input - first).collect();
        self.reorder_uses(|index| Use::Input(node, (first + index) as u32), &order);
        for region in self.regions(node).to_vec() {
            self.reorder_arguments(region, self.arguments(region).len() - order.len(), &order);
            if self.is_theta(node) {
                self.reorder_uses(|index| Use::Result(region, 1 + index as u32), &order);
                self.reorder_outputs(node, &order);
            }
        }
    }

    /// Reorders the outputs of a gamma or a phi.
    pub(crate) fn reorder_exits(&mut self, node: Node, order: &[usize]) {
        self.reorder_outputs(node, order);
        for region in self.regions(node).to_vec() {
            self.reorder_uses(|index| Use::Result(region, index as u32), order);
            if !self.is_gamma(node) {
                self.reorder_arguments(region, 0, order);
            }
        }
    }

    fn reorder_uses(&mut self, user: impl Fn(usize) -> Use, order: &[usize]) {
        let origins: Vec<Value> = order.iter().map(|&old| self.origin(user(old))).collect();
        origins.into_iter().enumerate().for_each(|(new, it)| self.set_origin(user(new), it));
    }

    fn reorder_outputs(&mut self, node: Node, order: &[usize]) {
        self.nodes[node].outputs = order.iter().map(|&old| self.output(node, old)).collect();
        for (&output, index) in self.nodes[node].outputs.iter().zip(0..) {
            self.values[output].def = Def::Output(node, index);
        }
    }

    fn reorder_arguments(&mut self, region: Region, first: usize, order: &[usize]) {
        let old = self.arguments(region)[first..].to_vec();
        for (&from, index) in order.iter().zip(first..) {
            self.regions[region].arguments[index] = old[from];
            self.values[old[from]].def = Def::Argument(region, index as u32);
        }
    }
}
