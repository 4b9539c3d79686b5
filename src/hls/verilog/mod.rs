//! Writes a circuit as Verilog-2005: one flat module, and the few small ones that it uses.
//!
//! A wire keeps the name that its value has in the source, with a number. A channel is two signals,
//! `NAME_valid` and `NAME_ready`.

/// Appends a line to the module's body.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.body.extend(["  ", &line, "\n"]);
    }};
}

mod control;
mod header;
mod interface;
mod logic;
mod memory;
mod names;
mod ram;

use std::collections::BTreeSet;

use hashbrown::HashMap;

pub(super) use self::interface::Interface;
use self::names::Names;
use super::Options;
use super::memory::Memories;
use super::timing::width;
use crate::ir::{Def, Graph, Node, Op, Type, Value};

/// The modules that a circuit may use. `TOP` stands for its own name.
const LIBRARY: &str = include_str!("library.v");

/// A circuit's text.
#[derive(Debug)]
pub(super) struct Verilog {
    pub text: String,
    /// Channels of which one moves a token now and then, as long as the circuit is alive.
    pub pulses: Vec<String>,
}

pub(super) fn write(
    graph: &Graph,
    circuit: Node,
    memories: &Memories,
    interface: &Interface,
    options: &Options,
) -> Verilog {
    let mut writer = Writer {
        graph,
        interface,
        options,
        names: interface.names.clone(),
        signals: HashMap::new(),
        declarations: String::new(),
        body: String::new(),
        modules: BTreeSet::new(),
        pulses: Vec::new(),
        restoring: Vec::new(),
    };
    let busy = writer.calls(circuit);
    let mut line = None;
    for node in flattened(graph, circuit) {
        let here = graph.location(node).map(|location| location.line);
        if let Some(number) = here.filter(|_| here != line) {
            emit!(writer, "// line {number}");
            line = here;
        }
        match graph.op(node).expect("loops are flattened") {
            Op::Const(..) => {}
            &Op::Hardware(op) => writer.control(node, op),
            op => writer.logic(node, op),
        }
    }
    for (memory, usage) in memories.list.iter().zip(&interface.memories) {
        writer.memory(memory, usage, options.memory_latency);
    }
    let waits: Vec<String> =
        [busy].into_iter().chain(std::mem::take(&mut writer.restoring)).collect();
    emit!(writer, "assign start_ready = !({});", waits.join(" || "));
    writer.finish(header::write(memories, interface, options))
}

/// The simple nodes of a circuit, with each loop's in its place.
fn flattened(graph: &Graph, circuit: Node) -> Vec<Node> {
    let (mut nodes, mut pending) = (Vec::new(), vec![circuit]);
    while let Some(node) = pending.pop() {
        match graph.regions(node) {
            [body] => pending.extend(graph.nodes(*body).rev()),
            _ => nodes.push(node),
        }
    }
    nodes
}

struct Writer<'a> {
    graph: &'a Graph,
    interface: &'a Interface,
    options: &'a Options,
    names: Names,
    /// The name of each wire, and the stem of each channel.
    signals: HashMap<Value, String>,
    declarations: String,
    body: String,
    /// Those of the library that are used.
    modules: BTreeSet<&'static str>,
    pulses: Vec<String>,
    /// For each RAM that a reset restores word by word, whether that still goes on.
    restoring: Vec<String>,
}

/// What goes between `wire` and a name.
pub(super) fn range(width: u32) -> String {
    if width == 1 { String::new() } else { format!("[{}:0] ", width - 1) }
}

/// The items with the first in the lowest bits.
fn concatenation(items: &[String]) -> String {
    match items {
        [only] => only.clone(),
        _ => {
            format!("{{{}}}", items.iter().rev().map(String::as_str).collect::<Vec<_>>().join(", "))
        }
    }
}

impl Writer<'_> {
    /// One call runs at a time, and its arguments are kept in registers. Gives whether one does.
    fn calls(&mut self, circuit: Node) -> String {
        let (graph, body) = (self.graph, self.graph.body(circuit));
        let start = self.signal(*graph.arguments(body).last().expect("a function takes states"));
        let done = self.signal(graph.results(body).last().expect("a function gives states"));
        let [busy, starting] = ["busy", "starting"].map(|name| self.declare("reg", name, 1));
        let starts = "start_valid && start_ready";
        emit!(self, "assign {start}_valid = {starting};");
        emit!(self, "assign done_valid = {done}_valid;");
        emit!(self, "assign {done}_ready = done_ready;");
        let given = self.interface.ports.iter().map(|port| port.name.clone());
        let given: Vec<String> = given.filter(|name| name == "result" || name == "error").collect();
        if !given.is_empty() {
            emit!(
                self,
                "assign {} = {};",
                concatenation(&given),
                self.signal(graph.result(body, 0))
            );
        }
        emit!(self, "always @(posedge clock) begin");
        emit!(self, "  {busy} <= !reset && ({busy} ? !(done_valid && done_ready) : {starts});");
        emit!(
            self,
            "  {starting} <= !reset && ({busy} ? {starting} && !{start}_ready : {starts});"
        );
        for (&parameter, (_, port)) in graph.arguments(body).iter().zip(&self.interface.numbers) {
            emit!(self, "  if (!{busy}) {} <= {};", self.signal(parameter), port.name);
        }
        emit!(self, "end");
        busy
    }

    fn declare(&mut self, kind: &str, name: &str, width: u32) -> String {
        let name = self.names.numbered(name);
        self.declarations += &format!("  {kind} {}{name};\n", range(width));
        name
    }

    /// A new wire that is `expression`.
    fn let_wire(&mut self, name: &str, width: u32, expression: &str) -> String {
        let wire = self.declare("wire", name, width);
        emit!(self, "assign {wire} = {expression};");
        wire
    }

    /// What drives `value`, seen through the ports and back edges of loops.
    fn driver(&self, mut value: Value) -> Value {
        let graph = self.graph;
        loop {
            value = match graph.def(value) {
                Def::Output(node, index) if graph.is_hardware_loop(node) => {
                    graph.result(graph.body(node), graph.back_edges(node) + index as usize)
                }
                Def::Argument(region, index)
                    if graph.owner(region).is_some_and(|owner| graph.is_hardware_loop(owner)) =>
                {
                    graph.outer(value).unwrap_or_else(|| graph.result(region, index as usize))
                }
                _ => return value,
            }
        }
    }

    fn width(&self, value: Value) -> u32 {
        width(self.graph, self.graph.ty(value))
    }

    /// The name of a wire, the stem of a channel, or a number. It is declared when first asked for.
    fn signal(&mut self, value: Value) -> String {
        let (graph, value) = (self.graph, self.driver(value));
        if let Some(constant) = graph.constant(value) {
            return logic::literal(self.width(value), constant);
        }
        if let Some(known) = self.signals.get(&value) {
            return known.clone();
        }
        let op = graph.producer(value).and_then(|node| graph.op(node));
        let otherwise = op.map_or("call", |op| op.name().trim_start_matches("hw."));
        let name = graph.name(value).map_or(otherwise, |name| graph.text(name));
        let name = if graph.ty(value) == Type::IO {
            let stem = self.names.numbered(otherwise);
            self.declarations += &format!("  wire {stem}_valid, {stem}_ready;\n");
            stem
        } else {
            self.declare(
                if op.is_none_or(control::has_registers) { "reg" } else { "wire" },
                name,
                self.width(value),
            )
        };
        self.signals.insert(value, name.clone());
        name
    }

    fn inputs(&mut self, node: Node) -> Vec<String> {
        self.graph.inputs(node).map(|input| self.signal(input)).collect()
    }

    fn outputs(&mut self, node: Node) -> Vec<String> {
        self.graph.outputs(node).iter().map(|&output| self.signal(output)).collect()
    }

    /// Places a module of the library, with its parameters and ports in order.
    fn instance(&mut self, module: &'static str, parameters: &[u32], ports: &str) {
        self.modules.extend(
            [module]
                .into_iter()
                .chain(matches!(module, "answers" | "arbiter" | "forward").then_some("buffer")),
        );
        let parameters: Vec<String> = parameters.iter().map(u32::to_string).collect();
        let name = self.names.numbered(module);
        emit!(
            self,
            "{}_{module} #({}) {name} ({ports});",
            self.interface.module,
            parameters.join(", ")
        );
    }

    fn finish(self, header: String) -> Verilog {
        let Interface { module, ports, .. } = self.interface;
        let declared = ports.iter().map(|port| {
            format!(
                "  {} wire {}{}",
                if port.is_input { "input" } else { "output" },
                range(port.width),
                port.name
            )
        });
        let mut text = format!(
            "{header}`default_nettype none\n\
             // verilator lint_off CMPCONST\n\
             // verilator lint_off UNSIGNED\n\n\
             module {module} (\n{}\n);\n{}\n{}endmodule\n",
            declared.collect::<Vec<_>>().join(",\n"),
            self.declarations,
            self.body,
        );
        for part in LIBRARY.split_inclusive("endmodule") {
            if self.modules.iter().any(|name| part.contains(&format!("module TOP_{name} "))) {
                text += &format!("\n{}\n", part.trim().replace("TOP_", &format!("{module}_")));
            }
        }
        text += "\n// verilator lint_on CMPCONST\n// verilator lint_on UNSIGNED\n";
        text += "`default_nettype wire\n";
        Verilog { text, pulses: self.pulses }
    }
}
