//! Hoists pure nodes out of the loops in which they do not change, and out of the gammas between.
//!
//! A node goes straight to its place, just outside the outermost such loop. It leaves a gamma only
//! on the way out of a loop, and only if it cannot trap. A division leaves the loop that it stands
//! directly in, if nothing in an iteration comes before it.

use slotmap::SecondaryMap;

use super::motion::constant_op;
use crate::ir::{Graph, Node, Op, Region, Router, Substitution, Value, deeper};

/// Nothing leaves a gamma with more arms. Each is seldom picked, and all would get a port for it.
const MAX_ARMS: usize = 16;

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    let mut homes = SecondaryMap::new();
    for &function in functions {
        let (body, router) = (graph.body(function), Router::default());
        Hoister { graph, homes: &mut homes, loops: Vec::new(), floor: 0, router }.region(body, 0);
    }
}

/// An equal value further out, and the number of loops around it.
#[derive(Clone, Copy)]
struct Home {
    value: Value,
    depth: usize,
}

struct Hoister<'a> {
    graph: &'a mut Graph,
    homes: &'a mut SecondaryMap<Value, Home>,
    /// The loops around the current region, outermost first.
    loops: Vec<Node>,
    /// How many of them are around a gamma that nothing leaves.
    floor: usize,
    router: Router,
}

impl Hoister<'_> {
    fn region(&mut self, region: Region, depth: usize) {
        let mut hoisted = Vec::new();
        for node in self.graph.top_down(region) {
            if self.graph.op(node).is_none() {
                deeper(|| self.structure(node, depth));
            } else if let Some(target) = self.target(node, depth) {
                self.copy_out(node, target);
                hoisted.push(node);
            }
        }
        // Last first, so that only what the remaining nodes read is routed back in.
        for node in hoisted.into_iter().rev() {
            for index in 0..self.graph.outputs(node).len() {
                let output = self.graph.output(node, index);
                if !self.graph.users(output).is_empty() {
                    let routed = self.route(self.homes[output].value, region);
                    self.graph.divert(output, routed);
                }
            }
            self.graph.remove_node(node);
        }
    }

    fn structure(&mut self, node: Node, depth: usize) {
        let is_loop = self.graph.is_theta(node);
        let floor = self.floor;
        if self.graph.regions(node).len() > MAX_ARMS {
            self.floor = depth;
        }
        self.loops.extend(is_loop.then_some(node));
        for index in 0..self.graph.regions(node).len() {
            let region = self.graph.regions(node)[index];
            for &argument in self.graph.arguments(region) {
                if let Some(origin) = self.graph.outer(argument) {
                    self.homes.insert(argument, self.home(origin, depth));
                }
            }
            self.region(region, self.loops.len());
        }
        self.loops.truncate(depth);
        self.floor = floor;
    }

    /// The home of `value`, which is in a region with `depth` loops around it.
    fn home(&self, value: Value, depth: usize) -> Home {
        let depth = if self.graph.constant(value).is_some() { 0 } else { depth };
        self.homes.get(value).copied().unwrap_or(Home { value, depth })
    }

    /// How many loops will be around `node`, if that is fewer than now.
    fn target(&self, node: Node, depth: usize) -> Option<usize> {
        let graph = &*self.graph;
        let (op, innermost) = (graph.op(node)?, *self.loops.last()?);
        if !op.is_pure() || matches!(op, Op::Const(..)) {
            return None;
        }
        let least = if graph.is_speculatable(node) {
            self.floor
        } else {
            let comes_first = !graph.is_held_back(node);
            (comes_first && graph.parent(node) == graph.body(innermost)).then_some(depth - 1)?
        };
        let data = graph.inputs(node).filter(|&input| !graph.ty(input).is_state());
        Some(data.map(|input| self.home(input, depth).depth).fold(least, usize::max))
            .filter(|&t| t < depth)
    }

    fn copy_out(&mut self, node: Node, depth: usize) {
        let region = self.graph.parent(self.loops[depth]);
        if self.graph.is_speculatable(node) && self.graph.anchor(node).is_some() {
            self.graph.retain_inputs(node, |index| index < 2);
        }
        let mut copies = Substitution::new();
        for input in self.graph.inputs(node).collect::<Vec<_>>() {
            let operand = match self.graph.entry_input(input) {
                Some((theta, index)) if self.graph.ty(input).is_state() => {
                    self.graph.input(theta, index)
                }
                _ => self.route(self.home(input, depth).value, region),
            };
            copies.insert(input, operand);
        }
        self.graph.copy_node(node, region, &mut copies);
        for &output in self.graph.outputs(node) {
            self.homes.insert(output, Home { value: copies[&output], depth });
        }
    }

    fn route(&mut self, value: Value, region: Region) -> Value {
        if constant_op(self.graph, value).is_some() {
            return self.graph.copy_constant(value, region).expect("it is a constant");
        }
        self.router.route(self.graph, value, region).expect("a home is outside its users")
    }
}
