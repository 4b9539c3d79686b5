//! Turns a scheduled function into an elastic circuit, with one handshake for each stage.
//!
//! A stage syncs the token of the stage before with all else that it waits for: answers of
//! memories, exits of gammas and thetas, and credits. Its logic is plain wires. It then issues its
//! accesses and starts what it holds, and only when all those are taken does the token go on.
//! Where `flow` shows that nothing can be late or refused, no token is needed to say so.

mod calls;
mod flow;
mod pipe;
mod sizes;
mod stage;
mod structure;

use self::pipe::{Pipe, Source};
use super::bind::Binding;
use super::functions;
use super::memory::Memories;
use super::schedule::Schedule;
use crate::ir::{Graph, Hardware, Location, Node, Op, Region, Type, Value, Values};

/// Replaces the functions by their circuits, one for each module, and sizes the queues of the memories.
pub(super) fn convert(
    graph: &mut Graph,
    memories: &mut Memories,
    schedule: &Schedule,
    binding: &Binding,
) {
    let (root, old) = (graph.root(), functions(graph));
    graph.retain_results(root, |_| false);
    let (back_edges, location) = Default::default();
    let mut converter =
        Converter { graph, schedule, binding, memories, region: root, back_edges, location };
    for (number, &body) in binding.modules.iter().enumerate() {
        converter.function(body, number);
    }
    old.into_iter().for_each(|function| graph.remove_node(function));
    remove_empty_latches(graph);
    schedule.depths.iter().for_each(|(&number, &depth)| memories.fifos[number].depth = depth);
}

/// Every stage is given a latch, in case a later one asks for a wire.
fn remove_empty_latches(graph: &mut Graph) {
    let is_empty = |&node: &Node| {
        graph.hardware(node) == Some(Hardware::Latch) && graph.inputs(node).len() == 1
    };
    for latch in graph.nodes_within(graph.root()).filter(is_empty).collect::<Vec<_>>() {
        graph.divert(graph.output(latch, 0), graph.input(latch, 0));
        graph.remove_node(latch);
    }
}

struct Converter<'a> {
    graph: &'a mut Graph,
    schedule: &'a Schedule,
    binding: &'a Binding,
    memories: &'a mut Memories,
    /// The function or hardware loop being filled. The arms of gammas have no region of their own.
    region: Region,
    /// What goes into each back edge of that loop, once it is known.
    back_edges: Vec<Option<Value>>,
    location: Option<Location>,
}

impl<'a> Converter<'a> {
    /// The circuit starts on a token from its `io` argument, and its parameters must be steady
    /// until it gives one back. A pipelined function, or one whose calls overlap, needs them only
    /// with the token.
    fn function(&mut self, old: Region, number: usize) {
        let (root, graph) = (self.graph.root(), &mut *self.graph);
        let function = graph.owner(old).expect("it is a function's body");
        let mut symbol = graph.symbol(function).expect("a function has a symbol").clone();
        if number > 0 {
            symbol.name = graph.intern(&format!("{}.{number}", graph.text(symbol.name)));
        }
        let circuit = graph.add_lambda(root, symbol);
        graph.set_location(circuit, graph.location(function));
        graph.push_result(root, graph.output(circuit, 0));
        (self.region, self.location) = (graph.body(circuit), None);
        let arguments = graph.arguments(self.region).to_vec();
        let &[ref parameters @ .., memory, start] = &arguments[..] else {
            unreachable!("a function takes states")
        };

        for (index, &parameter) in parameters.iter().enumerate() {
            self.graph.set_name(parameter, self.graph.name(self.graph.arguments(old)[index]));
        }
        let (result, done) = match self.schedule.overlap {
            Some((body, _)) if body == old => self.overlapping(old, parameters, start),
            _ => {
                let is_unit = self.schedule.units.contains_key(old);
                // A register may get its next value while the call still runs.
                let registers = self.memories.list.iter().map(|it| it.registers()).sum::<usize>();
                let given = parameters.len() - if number == 0 { registers } else { 0 };
                let source = |(index, &it)| {
                    if is_unit || index >= given {
                        Source::Until(0, it)
                    } else {
                        Source::Steady(it)
                    }
                };
                self.body(old, parameters.iter().enumerate().map(source).collect(), start)
            }
        };
        for result in result.into_iter().chain([memory, done]) {
            self.graph.push_result(self.region, result);
        }
    }

    /// Builds the pipeline of a function, and gives its result and the channel beside that.
    fn body(
        &mut self,
        old: Region,
        parameters: Vec<Source>,
        start: Value,
    ) -> (Option<Value>, Value) {
        let mut pipe = self.pipe(old, 1);
        pipe.sources.extend(self.graph.arguments(old).iter().copied().zip(parameters));
        let done = self.stages(&mut pipe, start);
        let result = Some(self.graph.result(old, 0)).filter(|&it| !self.graph.ty(it).is_state());
        let last = pipe.plan.stages.len() - 1;
        (result.map(|result| self.wire(&mut pipe, result, last)), done)
    }

    /// `pace` is that of the pipeline around it.
    fn pipe(&self, old: Region, pace: u64) -> Pipe<'a> {
        Pipe::new(old, &self.schedule.plans[old], pace, &self.binding.alone_from[old])
    }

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
