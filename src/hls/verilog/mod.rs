//! Writes a circuit as Verilog-2005: a module for each function, and the small ones that they use.
//!
//! A wire keeps the name that its value has in the source, with a number. A channel is `NAME_valid`
//! and `NAME_ready`. The top module holds the memories and every other module, and connects them.

/// Appends a line to the body of the module that is being written.
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.modules[$writer.current].body.extend(["  ", &line, "\n"]);
    }};
}

mod boundary;
mod bus;
mod control;
mod fifo;
mod header;
mod logic;
mod memory;
mod names;
mod ports;
mod ram;
mod registers;
mod shared;
mod signals;
mod stream;

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use indexmap::IndexMap;

pub(super) use self::boundary::{Boundary, Register, SIDES, Usage, channels};
pub(super) use self::bus::{LANES, lanes, outer_ports};
use self::names::Names;
pub(super) use self::names::plain;
use self::signals::Channel;
use super::memory::Memories;
use super::{Options, functions, instances, module_name};
use crate::ir::{Graph, Hardware, Node, Op, Region, Value};

/// The modules that a circuit may use, each after those that it does. `TOP` stands for its own name.
const LIBRARY: &str = concat!(include_str!("library.v"), include_str!("axi.v"));

/// A circuit's text.
#[derive(Debug)]
pub(super) struct Verilog {
    pub text: String,
    /// The names of the modules of functions, once for each instance.
    pub modules: Vec<String>,
    /// Sets of signals of which one is all true now and then, as long as the circuit is alive.
    pub pulses: Vec<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Port {
    pub name: String,
    pub is_input: bool,
    pub width: u32,
}

impl Port {
    fn new(name: &str, is_input: bool, width: u32) -> Port {
        Port { name: name.to_owned(), is_input, width }
    }
}

pub(super) fn write(
    graph: &Graph,
    memories: &Memories,
    boundary: &Boundary,
    options: &Options,
) -> Verilog {
    let (mut writer, functions) =
        (Writer::new(graph, memories, boundary, options), functions(graph));
    let instances = instances(graph);
    let idle = writer.function(functions[0], &boundary.ports, false);
    let callees: Vec<Vec<Port>> =
        functions[1..].iter().map(|&it| callee_ports(graph, it)).collect();
    for (number, ports) in (1..).zip(&callees) {
        writer.current = number;
        let idle =
            writer.function(functions[number], ports, is_pipelined(graph, &instances[number][0]));
        emit!(writer, "assign start_ready = {idle};");
    }
    for (home, users) in writer.units.clone().into_values() {
        writer.current = home;
        writer.unit(&users);
    }
    writer.current = 0;
    for (memory, usage) in memories.list.iter().zip(&boundary.memories) {
        writer.memory(memory, usage);
    }
    writer.held_memories();
    memories.fifos.iter().for_each(|fifo| writer.fifo(fifo));
    let restored: String = writer.restoring.iter().map(|it| format!(" && !({it})")).collect();
    emit!(writer, "assign start_ready = {idle}{restored};");
    writer.place_callees(&instances, &callees);
    let placed = writer.modules.iter().zip(&instances);
    let modules = placed.flat_map(|(it, own)| vec![it.name.clone(); own.len()]).collect();
    let pulses = std::mem::take(&mut writer.pulses);
    Verilog {
        text: writer.finish(header::write(memories, boundary, options), &callees),
        modules,
        pulses,
    }
}

fn is_pipelined(graph: &Graph, calls: &[Node]) -> bool {
    matches!(graph.hardware(calls[0]), Some(Hardware::Pipe { .. }))
}

/// Those by which a function other than the top one is called.
fn callee_ports(graph: &Graph, function: Node) -> Vec<Port> {
    let (body, bits) = (graph.body(function), |value| super::timing::width(graph, graph.ty(value)));
    let fixed = names::FIXED_PORTS.iter().zip([true, true, true, false, false, true]);
    let parameters =
        graph.arguments(body).iter().take_while(|&&it| !graph.ty(it).is_state()).enumerate();
    let parameters =
        parameters.map(|(index, &it)| Port::new(&format!("arg{index}_in"), true, bits(it)));
    let result = Port::new("result", false, bits(graph.result(body, 0)));
    fixed
        .map(|(name, is_input)| Port::new(name, is_input, 1))
        .chain(parameters)
        .chain([result])
        .collect()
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

#[derive(Default)]
struct Module {
    name: String,
    /// What the top module calls it.
    instance: String,
    /// Those through which it reaches what the top module holds.
    ports: IndexMap<String, Port>,
    declarations: String,
    body: String,
}

struct Writer<'a> {
    graph: &'a Graph,
    memories: &'a Memories,
    boundary: &'a Boundary,
    options: &'a Options,
    names: Names,
    modules: Vec<Module>,
    /// Which of them is being written, and which each region is in.
    current: usize,
    homes: HashMap<Region, usize>,
    /// For each shared operator, its module and its users.
    units: BTreeMap<u32, (usize, Vec<Node>)>,
    /// The name of each wire, and the stem of each channel.
    signals: HashMap<Value, String>,
    /// Whether each channel is always ready.
    is_calm: HashMap<Value, bool>,
    /// The modules of the library that are placed.
    library: BTreeSet<&'static str>,
    pulses: Vec<Vec<String>>,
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

fn module_head(name: &str, ports: &[Port]) -> String {
    let declared = ports.iter().map(|port| {
        format!(
            "  {} wire {}{}",
            if port.is_input { "input" } else { "output" },
            range(port.width),
            port.name
        )
    });
    format!("module {name} (\n{}\n);\n", declared.collect::<Vec<_>>().join(",\n"))
}

/// `text` as part of a comment.
fn printable(text: &str) -> String {
    text.replace(|c: char| !(c.is_ascii_graphic() || c == ' '), "?")
}

/// The file and the line of `node`.
fn place(graph: &Graph, node: Node) -> Option<String> {
    let location = graph.location(node)?;
    let file = graph.text(location.file).rsplit(['/', '\\']).next()?;
    Some(format!("{}:{}", printable(file), location.line))
}

impl<'a> Writer<'a> {
    fn new(
        graph: &'a Graph,
        memories: &'a Memories,
        boundary: &'a Boundary,
        options: &'a Options,
    ) -> Self {
        let (mut names, mut titles) = (boundary.names.clone(), Names::default());
        let taken = LIBRARY.split("module TOP_").filter_map(|part| part.split(' ').next());
        taken.chain(["bench", "core"]).for_each(|name| _ = titles.stem(name, &[""]));
        let (mut modules, mut homes) = (Vec::new(), HashMap::new());
        let mut units = BTreeMap::<u32, (usize, Vec<Node>)>::new();
        for (number, function) in functions(graph).into_iter().enumerate() {
            let (mut module, own) = (Module::default(), module_name(graph, function));
            module.name = match (number, &boundary.registers) {
                (0, None) => boundary.module.clone(),
                (0, Some(_)) => format!("{}_core", boundary.module),
                _ => format!("{}_{}", boundary.module, titles.stem(&own, &[""])),
            };
            module.instance = if number == 0 { String::new() } else { names.numbered(&own) };
            modules.push(module);
            homes.extend(
                graph.regions_within(graph.body(function)).into_iter().map(|it| (it, number)),
            );
            for node in flattened(graph, function) {
                if let Some(Hardware::Share { unit, .. }) = graph.hardware(node) {
                    let (home, users) = units.entry(unit).or_insert((number, Vec::new()));
                    *home = if *home == number { number } else { 0 };
                    users.push(node);
                }
            }
        }
        let (current, signals, is_calm, library, pulses, restoring) = Default::default();
        Writer {
            graph,
            memories,
            boundary,
            options,
            names,
            modules,
            current,
            homes,
            units,
            signals,
            is_calm,
            library,
            pulses,
            restoring,
        }
    }

    /// Writes what `function` does itself. Gives whether it is idle.
    fn function(&mut self, function: Node, ports: &[Port], is_pipelined: bool) -> String {
        let (graph, idle, mut last) = (self.graph, self.calls(function, ports, is_pipelined), None);
        for node in flattened(graph, function) {
            let here = place(graph, node);
            if let Some(text) = here.as_ref().filter(|_| here != last) {
                emit!(self, "// At {text}");
                last = here;
            }
            match graph.op(node).expect("loops are flattened") {
                Op::Const(..) => {}
                &Op::Hardware(op) => self.control(node, op),
                op => self.logic(node, op),
            }
        }
        idle
    }

    /// One call runs at a time, unless the function is pipelined or its calls overlap, and its
    /// arguments are kept in registers. Gives whether another can start.
    fn calls(&mut self, function: Node, ports: &[Port], is_pipelined: bool) -> String {
        let (graph, body) = (self.graph, self.graph.body(function));
        let start = self.channel(*graph.arguments(body).last().expect("a function takes states"));
        let done = self.channel(graph.results(body).last().expect("a function gives states"));
        let overlaps = self.current == 0 && self.memories.overlap.is_some();
        let idle = match overlaps {
            _ if is_pipelined => "1'b1".to_owned(),
            true => self.declare("wire", "has_room", 1),
            // Yosys spends an inverter on each register whose enable is low.
            false => self.declare("reg", "idle", 1),
        };
        let starting = self.declare("reg", "starting", 1);
        if overlaps {
            emit!(self, "assign {idle} = !{starting} || {};", start.ready);
        }
        let starts = "start_valid && start_ready";
        emit!(self, "assign {} = {starting};", start.valid);
        emit!(self, "assign done_valid = {};", done.valid);
        self.set_ready(&done, "done_ready");
        let given = ports.iter().map(|port| port.name.clone());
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
        if !is_pipelined && !overlaps {
            emit!(self, "  {idle} <= reset || ({idle} ? !({starts}) : done_valid && done_ready);");
        }
        emit!(
            self,
            "  {starting} <= !reset && ({idle} ? {starts} : {starting} && !{});",
            start.ready
        );
        let parameters = graph.arguments(body).iter().take_while(|&&it| !graph.ty(it).is_state());
        for (&parameter, port) in
            parameters.zip(ports.iter().filter(|port| port.name.ends_with("_in")))
        {
            emit!(self, "  if ({idle}) {} <= {};", self.signal(parameter), port.name);
        }
        emit!(self, "end");
        idle
    }

    /// Connects every call first, since a call in a module adds to that module's ports.
    fn place_callees(&mut self, instances: &[Vec<Vec<Node>>], callees: &[Vec<Port>]) {
        let mut placed = Vec::new();
        for (number, own) in instances.iter().enumerate().skip(1) {
            emit!(self, "// The calls of {}.", self.modules[number].name);
            let first = self.modules[number].instance.clone();
            for (copy, calls) in own.iter().enumerate() {
                let name = if copy == 0 { first.clone() } else { self.names.numbered(&first) };
                match is_pipelined(self.graph, calls) {
                    true => self.senders(&format!("{name}_"), calls),
                    false => self.callers(&format!("{name}_"), calls),
                }
                placed.push((number, name));
            }
        }
        for (number, stem) in placed {
            let mut wires = vec!["clock, reset".to_owned()];
            for port in &callees[number - 1][2..] {
                // No name from the source has two underscores in a row.
                wires.push(format!("{stem}__{}", port.name));
                self.declare_in(0, "wire", &wires[wires.len() - 1], port.width);
            }
            wires.extend(self.modules[number].ports.keys().cloned());
            let lines: Vec<String> = wires.chunks(4).map(|line| line.join(", ")).collect();
            emit!(
                self,
                "{} {stem} (\n    {}\n  );",
                self.modules[number].name,
                lines.join(",\n    ")
            );
        }
    }

    /// Notes that tokens on `channel` are a sign of life.
    fn pulse(&mut self, channel: &Channel) {
        let instance = &self.modules[self.current].instance;
        let path = |name: &String| {
            if self.current == 0 { name.clone() } else { format!("{instance}.{name}") }
        };
        let ready = Some(&channel.ready).filter(|_| !channel.is_always_ready());
        self.pulses.push([&channel.valid].into_iter().chain(ready).map(path).collect());
    }

    /// Places a module of the library, with its parameters and ports in order.
    fn instance(&mut self, module: &'static str, parameters: &[u32], ports: &str) {
        self.library.insert(module);
        let parameters: Vec<String> = parameters.iter().map(u32::to_string).collect();
        let name = self.names.numbered(module);
        emit!(
            self,
            "{}_{module} #({}) {name} ({ports});",
            self.boundary.module,
            parameters.join(", ")
        );
    }

    fn finish(mut self, header: String, callees: &[Vec<Port>]) -> String {
        let (graph, boundary, top) = (self.graph, self.boundary, &self.modules[0]);
        let mut text = format!(
            "{header}`default_nettype none\n// verilator lint_off CMPCONST\n// verilator lint_off UNSIGNED\n\n"
        );
        if let Some(registers) = &boundary.registers {
            text +=
                &bus::write(boundary, registers, self.memories).expect("a string takes any text");
            text += "\n";
            let has_master = registers.iter().any(|it| it.port.name.ends_with("_base"));
            self.library.extend(["control"].into_iter().chain(has_master.then_some("master")));
        }
        text += &format!(
            "{}{}\n{}endmodule\n",
            module_head(&top.name, &boundary.ports),
            top.declarations,
            top.body
        );
        for ((module, ports), &function) in
            self.modules[1..].iter().zip(callees).zip(&functions(graph)[1..])
        {
            text +=
                &place(graph, function).map_or("\n".to_owned(), |it| format!("\n// From {it}\n"));
            text += &module.text(ports);
        }
        text += &library(self.library).replace("TOP_", &format!("{}_", boundary.module));
        text + "\n// verilator lint_on CMPCONST\n// verilator lint_on UNSIGNED\n`default_nettype wire\n"
    }
}

impl Module {
    /// Its own ports are declared among its signals, so the list only names them.
    fn text(&self, fixed: &[Port]) -> String {
        let ports: Vec<&Port> = fixed.iter().chain(self.ports.values()).collect();
        let lines = ports
            .chunks(6)
            .map(|line| line.iter().map(|it| &*it.name).collect::<Vec<_>>().join(", "));
        let mut text =
            format!("module {} (\n  {}\n);\n", self.name, lines.collect::<Vec<_>>().join(",\n  "));
        for (index, port) in ports.iter().enumerate() {
            let (way, kind) = (
                if port.is_input { "input" } else { "output" },
                if index < fixed.len() { "wire " } else { "" },
            );
            text += &format!("  {way} {kind}{}{};\n", range(port.width), port.name);
        }
        format!("{text}{}\n{}endmodule\n", self.declarations, self.body)
    }
}

/// The text of these modules, and of those that they place.
fn library(mut wanted: BTreeSet<&str>) -> String {
    let mut parts = Vec::new();
    for part in LIBRARY.split_inclusive("endmodule").collect::<Vec<_>>().into_iter().rev() {
        let mut named = part.split("TOP_").skip(1).filter_map(|rest| rest.split(' ').next());
        if named.next().is_some_and(|own| wanted.contains(own)) {
            wanted.extend(named);
            parts.push(format!("\n{}\n", part.trim()));
        }
    }
    parts.into_iter().rev().collect()
}
