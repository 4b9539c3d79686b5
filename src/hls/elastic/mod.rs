//! Turns a scheduled function into an elastic circuit, with one handshake for each stage.
//!
//! A stage syncs the token of the stage before with all else that it waits for: answers of
//! memories, exits of gammas and thetas, and credits. Its logic is plain wires. It then issues its
//! accesses and starts what it holds, and only when all those are taken does the token go on.

mod pipe;
mod sizes;
mod stage;
mod structure;

use self::pipe::{Pipe, Source};
use super::memory::Memories;
use super::schedule::Schedule;
use crate::ir::{Graph, Hardware, Location, Node, Op, Region, Type, Use, Value, Values};

/// Replaces `function` by its circuit, and sizes the queues of its memories. The circuit starts on
/// a token from its `io` argument, and its parameters must be steady until it gives one back.
pub(super) fn convert(
    graph: &mut Graph,
    function: Node,
    memories: &mut Memories,
    schedule: &Schedule,
) -> Node {
    let (root, old) = (graph.root(), graph.body(function));
    let circuit =
        graph.add_lambda(root, graph.symbol(function).expect("a function has a symbol").clone());
    let region = graph.body(circuit);
    let arguments = graph.arguments(region).to_vec();
    let &[ref parameters @ .., memory, start] = &arguments[..] else {
        unreachable!("a function takes states")
    };

    let mut pipe = Pipe::new(old, &schedule.plans[old], 1, true);
    for (index, &parameter) in parameters.iter().enumerate() {
        let argument = graph.arguments(old)[index];
        graph.set_name(parameter, graph.name(argument));
        pipe.sources.insert(argument, Source::Steady(parameter));
    }
    let mut converter =
        Converter { graph, schedule, memories, region, back_edges: Vec::new(), location: None };
    let done = converter.stages(&mut pipe, start);
    let result = Some(converter.graph.result(old, 0))
        .filter(|&result| !converter.graph.ty(result).is_state());
    let last = pipe.plan.stages.len() - 1;
    let result = result.map(|result| converter.wire(&mut pipe, result, last));
    for result in result.into_iter().chain([memory, done]) {
        graph.push_result(region, result);
    }
    graph.set_origin(Use::Result(root, 0), graph.output(circuit, 0));
    graph.remove_node(function);
    remove_empty_latches(graph, region);
    circuit
}

/// Every stage is given a latch, in case a later one asks for a wire.
fn remove_empty_latches(graph: &mut Graph, region: Region) {
    let is_empty = |&node: &Node| {
        graph.hardware(node) == Some(Hardware::Latch) && graph.inputs(node).len() == 1
    };
    for latch in graph.nodes_within(region).filter(is_empty).collect::<Vec<_>>() {
        graph.divert(graph.output(latch, 0), graph.input(latch, 0));
        graph.remove_node(latch);
    }
}

struct Converter<'a> {
    graph: &'a mut Graph,
    schedule: &'a Schedule,
    memories: &'a mut Memories,
    /// The function or hardware loop being filled. The arms of gammas have no region of their own.
    region: Region,
    /// What goes into each back edge of that loop, once it is known.
    back_edges: Vec<Option<Value>>,
    location: Option<Location>,
}

impl Converter<'_> {
    fn add(&mut self, op: Hardware, operands: &[Value]) -> Node {
        let node = self.graph.add_op(self.region, Op::Hardware(op), operands);
        self.graph.set_location(node, self.location);
        node
    }

    fn outputs(&mut self, op: Hardware, operands: &[Value]) -> Values {
        let node = self.add(op, operands);
        Values::from_slice(self.graph.outputs(node))
    }

    fn sync(&mut self, channels: &[Value]) -> Value {
        if let [only] = channels { *only } else { self.outputs(Hardware::Sync, channels)[0] }
    }

    /// Offers the token of `channel` to `count` consumers, and makes `channel` what follows them.
    fn issue(&mut self, channel: &mut Value, count: usize) -> Values {
        if count == 0 {
            return Values::new();
        }
        let mut outputs = self.outputs(Hardware::Issue(count as u32 + 1), &[*channel]);
        *channel = outputs.remove(0);
        outputs
    }

    /// The argument of a new back edge, and its index.
    fn back_edge(&mut self, ty: Type) -> (Value, usize) {
        let owner =
            self.graph.owner(self.region).filter(|&owner| self.graph.is_hardware_loop(owner));
        self.back_edges.push(None);
        (
            self.graph.add_back_edge(owner.expect("only what repeats waits for itself"), ty),
            self.back_edges.len() - 1,
        )
    }
}
