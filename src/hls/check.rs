//! Proves two things of a circuit, from its graph alone: that each channel has one consumer, and
//! that each cycle of signals has a register.
//!
//! A channel is two signals, `valid` and `ready`, and a wire is one. Each operation says which of
//! them depend on which within a clock cycle, and the whole must have a topological order.

use hashbrown::HashMap;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::error::{Error, Result};
use crate::ir::{Def, Graph, Hardware, Node, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Signal {
    /// A wire, or the `valid` of a channel.
    Forward(Value),
    Ready(Value),
    /// Which access gets the port of this memory.
    Grant(u32, bool),
    /// What the shared operator with this number gives.
    Unit(u32),
    /// A point inside a node, through which many signals depend on many.
    Inside(Node, u8),
}

pub(super) fn check(graph: &Graph) -> Result {
    let mut signals = Signals::default();
    for region in graph.regions_within(graph.root()).into_iter().skip(1) {
        let outputs = graph.nodes(region).flat_map(|node| graph.outputs(node));
        for &value in graph.arguments(region).iter().chain(outputs) {
            let consumers = graph.users(value).len();
            if graph.ty(value) == Type::IO && consumers != 1 {
                return Err(blame(graph, value, &format!("a channel has {consumers} consumers")));
            }
        }
        graph.nodes(region).for_each(|node| signals.node(graph, node));
    }
    let Err(cycle) = petgraph::algo::toposort(&signals.graph, None) else { return Ok(()) };
    let message = "a cycle of signals has no register";
    Err(match signals.graph[cycle.node_id()] {
        Signal::Forward(value) | Signal::Ready(value) => blame(graph, value, message),
        Signal::Inside(node, _) => Error::bug(message).at_node(graph, node),
        Signal::Grant(..) | Signal::Unit(_) => Error::bug(message),
    })
}

fn blame(graph: &Graph, value: Value, message: &str) -> Error {
    let node = match graph.def(value) {
        Def::Output(node, _) => Some(node),
        Def::Argument(region, _) => graph.owner(region),
    };
    node.into_iter().fold(Error::bug(message), |error, node| error.at_node(graph, node))
}

#[derive(Default)]
struct Signals {
    graph: DiGraph<Signal, ()>,
    indices: HashMap<Signal, NodeIndex>,
}

impl Signals {
    /// Makes each of `effects` depend on each of `causes`.
    fn link(&mut self, causes: &[Signal], hub: Signal, effects: &[Signal]) {
        causes.iter().for_each(|&cause| self.edge(cause, hub));
        effects.iter().for_each(|&effect| self.edge(hub, effect));
    }

    fn edge(&mut self, cause: Signal, effect: Signal) {
        let [from, to] = [cause, effect]
            .map(|s| *self.indices.entry(s).or_insert_with(|| self.graph.add_node(s)));
        self.graph.add_edge(from, to, ());
    }

    fn connect(&mut self, from: Value, to: Value) {
        self.edge(Signal::Forward(from), Signal::Forward(to));
        self.edge(Signal::Ready(to), Signal::Ready(from));
    }

    fn node(&mut self, graph: &Graph, node: Node) {
        if graph.is_hardware_loop(node) {
            let body = graph.body(node);
            let (back, entries) = graph.arguments(body).split_at(graph.back_edges(node));
            graph.inputs(node).zip(entries).for_each(|(from, &to)| self.connect(from, to));
            let targets = back.iter().chain(graph.outputs(node));
            return graph.results(body).zip(targets).for_each(|(from, &to)| self.connect(from, to));
        }
        let (inputs, outputs): (Vec<Value>, _) =
            (graph.inputs(node).collect(), graph.outputs(node));
        let forward = |values: &[Value]| {
            values.iter().map(|&value| Signal::Forward(value)).collect::<Vec<_>>()
        };
        let ready = |values: &[Value]| {
            let channels = values.iter().filter(|&&value| graph.ty(value) == Type::IO);
            channels.map(|&channel| Signal::Ready(channel)).collect::<Vec<_>>()
        };
        let [ahead, behind] = [0, 1].map(|point| Signal::Inside(node, point));
        match graph.hardware(node) {
            Some(Hardware::Share { unit, .. }) => {
                self.link(&forward(&inputs), Signal::Unit(unit), &forward(outputs));
            }
            None | Some(Hardware::Product(_)) => {
                self.link(&forward(&inputs), ahead, &forward(outputs))
            }
            Some(
                Hardware::Buffer(_)
                | Hardware::Hold(_)
                | Hardware::Call { .. }
                | Hardware::Pipe { .. },
            ) => {}
            Some(Hardware::Sink | Hardware::Announce(_)) => {}
            Some(Hardware::Active) => {
                self.connect(inputs[0], outputs[0]);
                self.edge(Signal::Forward(inputs[0]), Signal::Forward(outputs[1]));
            }
            Some(Hardware::Keep) => self.connect(inputs[0], outputs[0]),
            Some(Hardware::Stage) => self.link(&ready(outputs), behind, &ready(&inputs)),
            Some(Hardware::Latch | Hardware::Credit(_)) => self.connect(inputs[0], outputs[0]),
            Some(Hardware::Repeat | Hardware::Beat { .. }) => {
                self.connect(inputs[0], outputs[0]);
                self.edge(Signal::Forward(inputs[1]), Signal::Ready(inputs[0]));
            }
            Some(op)
                if let Some(memory) = op.memory()
                    && !matches!(op, Hardware::Pop { .. }) =>
            {
                let grant = Signal::Grant(memory, matches!(op, Hardware::Load { .. }));
                self.link(&forward(&inputs), grant, &ready(&inputs));
            }
            Some(op) => {
                self.link(&forward(&inputs), ahead, &forward(outputs));
                self.link(&[ready(outputs), vec![ahead]].concat(), behind, &ready(&inputs));
                if let Hardware::Issue(_) = op {
                    self.link(
                        &ready(&outputs[1..]),
                        Signal::Inside(node, 2),
                        &forward(&outputs[..1]),
                    );
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    fn fault(body: &str) -> Option<String> {
        let text = format!("rvsdg 1 lambda @f() {{ {body} yield %mem, %io }}");
        let graph = crate::text::parse("f.rvsdg", &text).unwrap();
        super::check(&graph).err().map(|error| error.message().to_owned())
    }

    fn ring(register: &str) -> Option<String> {
        fault(&format!(
            "%io = loop (%back: io) [%io] {{
               %both = hw.sync %io, %back
               %out, %again = hw.fork %both
               {register}
               yield %again, %out
             }}"
        ))
    }

    #[test]
    fn a_channel_has_one_consumer() {
        assert_eq!(fault("%io, %other = hw.fork %io  hw.sink %other"), None);
        assert_eq!(fault("%io, %other = hw.fork %io").unwrap(), "a channel has 0 consumers");
        assert_eq!(fault("hw.sink %io").unwrap(), "a channel has 2 consumers");
    }

    #[test]
    fn a_cycle_needs_a_register_both_ways() {
        assert_eq!(ring("%again = hw.buffer slots 1 %again"), None);
        assert_eq!(ring("").unwrap(), "a cycle of signals has no register");
        assert_eq!(ring("%again = hw.stage %again").unwrap(), "a cycle of signals has no register");
    }

    #[test]
    fn a_shared_operator_does_not_feed_itself() {
        let twice = |unit: u32| {
            fault(&format!(
                "%io, %on = hw.active %io  %x = const i8 3
                 %y = hw.share unit 0 mul i8, %on, %x, %x
                 %z = hw.share unit {unit} mul i8, %on, %y, %x"
            ))
        };
        assert_eq!(twice(1), None);
        assert_eq!(twice(0).unwrap(), "a cycle of signals has no register");
    }

    #[test]
    fn a_cycle_of_wires_needs_a_latch() {
        let counter = |latch: &str| {
            fault(&format!(
                "%io = loop (%n: i8) [%io] {{ %n = add %n, 1  {latch}  yield %n, %io }}"
            ))
        };
        assert_eq!(counter("%io, %n = hw.latch %io, %n"), None);
        assert_eq!(counter("").unwrap(), "a cycle of signals has no register");
    }
}
