//! Moves a node out of the regions around it, or into one beside it.

use super::builder::{OUT_OF_REACH, too_deep};
use super::{BuildError, Constant, Graph, Node, Op, Region, Router, Use, Value, Values, limits};

impl Graph {
    /// Moves `node` to a region of its function that is further out or further in, and carries its
    /// operands and outputs along.
    ///
    /// On the way out, each operand must be a constant or be passed in from there. On the way in,
    /// nothing else may use the outputs. Whether the node may run more or less often than before is
    /// for the caller to know; see [`Graph::is_speculatable`].
    pub fn relocate(&mut self, node: Node, region: Region) -> Result<(), BuildError> {
        let refuse = |problem: &str| Err(BuildError::new(problem));
        self.check_node(node)?;
        let from = self.parent(node);
        self.check_code(from).and(self.check_code(region))?;
        if self.way_in(region, from).is_some() {
            if !self.can_lift(node, region) {
                return refuse("an operand is computed in a region that the node would leave");
            }
            self.lift(node, region);
            return Ok(());
        }
        let Some(way) = self.way_in(from, region) else {
            return refuse("a node can move only further out or further in");
        };
        let host = self.owner(way[0]).expect("the region is inside another");
        if host == node || self.inputs(node).any(|input| self.depends_on(input, host)) {
            return refuse(OUT_OF_REACH);
        }
        if self.outputs(node).iter().any(|&output| self.carriers(output, &way).is_none()) {
            return refuse("an output is used outside the region that the node would enter");
        }
        if self.depth(region) + self.height(node) > limits::REGION_DEPTH {
            return Err(too_deep());
        }
        self.sink(node, region, &mut Router::sharing());
        Ok(())
    }

    /// Whether the operands of `node` are all known in `region`, which is around it.
    pub(crate) fn can_lift(&self, node: Node, region: Region) -> bool {
        self.inputs(node).all(|input| self.known_in(input, region).is_some())
    }

    /// Moves `node` out to a region to which it [`can_lift`](Graph::can_lift). Returns what its
    /// outputs are called in the region that it has left.
    pub(crate) fn lift(&mut self, node: Node, region: Region) -> Values {
        let (from, outputs) = (self.parent(node), Values::from_slice(self.outputs(node)));
        if from == region {
            return outputs;
        }
        self.map_inputs(node, |graph, input| {
            let known = graph.known_in(input, region).expect("the node can be lifted");
            let is_there = graph.region_of(known) == region;
            if is_there { Some(known) } else { graph.copy_constant(known, region) }
        });
        self.move_node(node, region);
        let bring_back = |output: Value| {
            let users = self.users(output).to_vec();
            let inner = Router::default().route(self, output, from).expect("it was further in");
            users.into_iter().for_each(|user| self.set_origin(user, inner));
            inner
        };
        outputs.into_iter().map(bring_back).collect()
    }

    /// Moves `node` into the one region that uses its outputs. Their entries are left for `dne`.
    pub(crate) fn sink(&mut self, node: Node, region: Region, router: &mut Router) {
        let from = self.parent(node);
        let way = self.way_in(from, region).expect("the region is further in");
        self.map_inputs(node, |graph, input| {
            graph.copy_constant(input, region).or_else(|| router.route(graph, input, region))
        });
        for output in Values::from_slice(self.outputs(node)) {
            let carriers = self.carriers(output, &way).expect("only the region uses the output");
            if !self.users(output).is_empty() {
                let nothing = Op::Const(self.ty(output), Constant::Undef);
                let nothing = self.add_value(from, nothing, &[]);
                self.divert(output, nothing);
            }
            for argument in carriers {
                let passing_on = self.passing_on(argument);
                self.divert(argument, output);
                passing_on.into_iter().for_each(|user| self.set_origin(user, argument));
            }
        }
        self.move_node(node, region);
    }

    /// A copy in `region` of the constant that defines `value`, if one does.
    pub(crate) fn copy_constant(&mut self, value: Value, region: Region) -> Option<Value> {
        let op = Op::Const(self.ty(value), self.constant(value)?.clone());
        Some(self.add_value(region, op, &[]))
    }

    fn map_inputs(&mut self, node: Node, mut map: impl FnMut(&mut Graph, Value) -> Option<Value>) {
        for (input, index) in self.inputs(node).collect::<Values>().into_iter().zip(0..) {
            let origin = map(self, input).expect("the operand is in reach");
            self.set_origin(Use::Input(node, index), origin);
        }
    }

    /// What `value` is passed in from: a value of `region`, or else a constant on the way there.
    fn known_in(&self, value: Value, region: Region) -> Option<Value> {
        let mut way_out = std::iter::successors(Some(value), |&inner| self.outer(inner));
        way_out.find(|&it| self.region_of(it) == region || self.constant(it).is_some())
    }

    /// The regions from `outer`, without it, to `inner`, if that is inside.
    fn way_in(&self, outer: Region, mut inner: Region) -> Option<Vec<Region>> {
        let mut way = Vec::new();
        while inner != outer {
            way.push(inner);
            inner = self.parent(self.owner(inner)?);
        }
        way.reverse();
        Some(way)
    }

    /// The arguments by which `value` arrives at the end of `way`, unless it is used elsewhere too.
    fn carriers(&self, value: Value, way: &[Region]) -> Option<Vec<Value>> {
        way.iter().try_fold(vec![value], |carriers, &region| {
            let users = carriers.iter().flat_map(|&carrier| {
                let passing_on = self.passing_on(carrier);
                self.users(carrier).iter().filter(move |&&user| Some(user) != passing_on)
            });
            users.map(|&user| self.only_enters(user, region)).collect()
        })
    }

    /// The argument of `region` that `user` is the entry of, if that entry serves nothing else.
    fn only_enters(&self, user: Use, region: Region) -> Option<Value> {
        let Use::Input(node, input) = user else { return None };
        let input = input as usize;
        if self.owner(region) != Some(node) || input == 0 && self.is_gamma(node) {
            return None;
        }
        let is_unused = |value: Value| self.users(value).is_empty();
        let argument = self.entry_argument(region, input);
        let mut others = self.regions(node).iter().filter(|&&other| other != region);
        let is_alone = match self.is_theta(node) {
            true => self.outer(argument).is_some() && is_unused(self.output(node, input)),
            false => others.all(|&other| is_unused(self.entry_argument(other, input))),
        };
        is_alone.then_some(argument)
    }

    /// The result that gives the next value of the loop variable whose argument is `value`.
    fn passing_on(&self, value: Value) -> Option<Use> {
        let (theta, index) = self.entry_input(value).filter(|&(node, _)| self.is_theta(node))?;
        Some(Use::Result(self.body(theta), index as u32 + 1))
    }
}
