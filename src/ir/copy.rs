//! Copies nodes and regions within a graph.

use hashbrown::HashMap;

use super::{Graph, Node, Region, Value, Values, deeper};

/// What each original value has become in a copy.
pub(crate) type Substitution = HashMap<Value, Value>;

impl Graph {
    /// Copies the nodes of `from` into `into`, with `arguments` in place of its arguments, and
    /// returns the copies of its results.
    pub(crate) fn copy_region(
        &mut self,
        from: Region,
        into: Region,
        arguments: &[Value],
    ) -> Vec<Value> {
        let mut copies: Substitution =
            self.arguments(from).iter().copied().zip(arguments.iter().copied()).collect();
        for node in self.top_down(from) {
            self.copy_node(node, into, &mut copies);
        }
        self.results(from).map(|result| copies[&result]).collect()
    }

    /// Copies `node` into `into`. Its operands are looked up in `copies`, and stay as they are if
    /// they are not there; its outputs are added.
    pub(crate) fn copy_node(
        &mut self,
        node: Node,
        into: Region,
        copies: &mut Substitution,
    ) -> Node {
        let copy = self.add_node(into, self.kind(node).clone(), self.regions(node).len());
        self.set_flags(copy, self.flags(node));
        self.set_notes(copy, self.notes(node));
        self.set_location(copy, self.location(node));
        for origin in self.inputs(node).collect::<Values>() {
            self.push_input(copy, *copies.get(&origin).unwrap_or(&origin));
        }
        for index in 0..self.regions(node).len() {
            deeper(|| self.fill_region(self.regions(node)[index], self.regions(copy)[index]));
        }
        for output in Values::from_slice(self.outputs(node)) {
            let value = self.push_output(copy, self.ty(output));
            self.set_name(value, self.name(output));
            copies.insert(output, value);
        }
        copy
    }

    fn fill_region(&mut self, from: Region, into: Region) {
        let mut arguments = Values::from_slice(self.arguments(from));
        for argument in &mut arguments {
            let name = self.name(*argument);
            *argument = self.push_argument(into, self.ty(*argument));
            self.set_name(*argument, name);
        }
        for result in self.copy_region(from, into, &arguments) {
            self.push_result(into, result);
        }
    }
}
