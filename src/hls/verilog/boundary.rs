//! The ports of the top module and, behind AXI4-Lite, its registers.

use super::names::{self, FIXED_PORTS, Names};
use super::{Port, flattened};
use crate::hls::functions;
use crate::hls::interface::{self, Channel, Protocol};
use crate::hls::library::ERROR_BITS;
use crate::hls::memory::{Memories, Memory, Place, is_number};
use crate::hls::prepare::Failure;
use crate::hls::timing::width;
use crate::ir::{Graph, Hardware, Node};

/// The bits of the index of a word in an outside memory. It is signed.
pub(super) const ADDRESS: u32 = 32;
/// The bits of an address on a bus.
pub(in crate::hls) const BUS_ADDRESS: u32 = 64;
/// What the two ports of a block RAM are called.
pub(in crate::hls) const SIDES: [&str; 2] = ["a", "b"];
/// The port that tells that no call is under way, where calls overlap and there are host ports.
pub(super) const IDLE: &str = "idle";
/// The offset of the first register after those that every circuit has.
const FIRST_REGISTER: u32 = 0x10;

/// What a circuit does with one memory.
#[derive(Clone, Debug, Default)]
pub(in crate::hls) struct Usage {
    /// What the names of its signals start with.
    pub stem: String,
    pub loads: Vec<Node>,
    /// The same, by their ports.
    pub readers: [Vec<Node>; 2],
    /// The stores, or the commits and announcements if it has a queue.
    pub stores: Vec<Node>,
    pub announcements: Vec<Node>,
    /// Whether it has registers, which take no loads and stores.
    pub has_registers: bool,
}

/// A signal of the circuit that is set or read through AXI4-Lite, 32 bits at a time.
#[derive(Clone, Debug)]
pub(in crate::hls) struct Register {
    pub port: Port,
    pub offset: u32,
}

impl Register {
    /// The offsets of two that every circuit has.
    pub const CONTROL: u32 = 0x00;
    pub const INTERRUPT: u32 = 0x08;
}

#[derive(Clone, Debug)]
pub(in crate::hls) struct Boundary {
    pub module: String,
    /// Those of the circuit itself. If it has registers, a wrapper stands around it.
    pub ports: Vec<Port>,
    pub registers: Option<Vec<Register>>,
    /// For each number among the parameters and each address in the shared memory, its index among
    /// all the function's, and its port.
    pub numbers: Vec<(usize, Port)>,
    pub result_bits: u32,
    /// If there are any, it has the port `error`.
    pub failures: Vec<Failure>,
    pub memories: Vec<Usage>,
    pub(super) names: Names,
}

impl Boundary {
    /// `function` in `kernel`, asked for as `top`, is what the circuit `graph` was made from.
    pub fn new(
        top: &str,
        (kernel, function): (&Graph, Node),
        graph: &Graph,
        memories: &Memories,
        failures: Vec<Failure>,
    ) -> Boundary {
        let (module, mut names) = (names::module(top), Names::default());
        FIXED_PORTS.into_iter().chain([&*module]).for_each(|name| _ = names.stem(name, &[""]));
        let fixed = FIXED_PORTS.iter().zip([true, true, true, false, false, true]);
        let mut ports: Vec<Port> =
            fixed.map(|(name, is_input)| Port::new(name, is_input, 1)).collect();

        let numbers = numbers(kernel, function, memories, &mut names);
        ports.extend(numbers.iter().map(|(_, port)| port.clone()));
        let given = graph.ty(graph.result(graph.body(functions(graph)[0]), 0));
        let error = if failures.is_empty() { 0 } else { ERROR_BITS };
        let result_bits = width(graph, given) - error;
        let given = [("result", result_bits), ("error", error)].into_iter().filter(|it| it.1 > 0);
        ports.extend(given.map(|(name, bits)| Port::new(name, false, bits)));

        let mut usages = usages(graph, memories);
        for (memory, usage) in memories.list.iter().zip(&mut usages) {
            let all =
                [usage.inner_signals(memory), usage.signals(memory), host_signals(memory)].concat();
            let suffixes: Vec<&str> = all.iter().map(|it| &*it.name).chain(["_base"]).collect();
            usage.stem = names.stem(&memory.name, &suffixes);
            ports.extend(usage.named(usage.signals(memory)));
            ports.extend(usage.named(host_signals(memory)).filter(|_| usage.has_host_port(memory)));
        }
        let has_host = memories.list.iter().zip(&usages).any(|it| it.1.has_host_port(it.0));
        ports.extend((has_host && memories.overlap.is_some()).then(|| Port::new(IDLE, false, 1)));
        let mut this = Boundary {
            module,
            ports,
            registers: None,
            numbers,
            result_bits,
            failures,
            memories: usages,
            names,
        };
        this.registers = interface::has_registers(kernel).then(|| this.lay_out_registers(memories));
        this
    }

    fn lay_out_registers(&self, memories: &Memories) -> Vec<Register> {
        let mut ports: Vec<Port> = self.numbers.iter().map(|(_, port)| port.clone()).collect();
        for (_, usage) in self.reached_by(memories, Protocol::Axi) {
            ports.push(Port::new(&format!("{}_base", usage.stem), true, BUS_ADDRESS));
        }
        ports.extend((self.result_bits > 0).then(|| Port::new("result", false, self.result_bits)));
        for (memory, usage) in self.reached_by(memories, Protocol::Wire) {
            ports.extend(usage.named(usage.signals(memory)));
        }
        let place = |next: &mut u32, port: Port| {
            let offset = std::mem::replace(next, *next + 4 * port.width.div_ceil(32));
            Some(Register { port, offset })
        };
        ports.into_iter().scan(FIRST_REGISTER, place).collect()
    }

    /// The outside memories that the circuit uses by this protocol.
    pub fn reached_by<'s>(
        &'s self,
        memories: &'s Memories,
        protocol: Protocol,
    ) -> impl Iterator<Item = (&'s Memory, &'s Usage)> {
        let all = memories.list.iter().zip(&self.memories);
        all.filter(move |(memory, usage)| {
            memory.protocol == protocol && memory.is_outside() && !usage.is_idle()
        })
    }

    /// The signal that is high while other code may use the host ports.
    pub(super) fn host_turn(&self) -> &'static str {
        if self.ports.iter().any(|port| port.name == IDLE) { IDLE } else { "start_ready" }
    }

    /// The bits of a register's offset.
    pub fn register_bits(&self) -> u32 {
        let last = self.registers.iter().flatten().next_back();
        last.map_or(FIRST_REGISTER, |it| it.offset + it.port.width.div_ceil(8))
            .next_power_of_two()
            .ilog2()
    }

    /// The name of the file with the first contents of an outside memory, if they are not all 0.
    pub fn contents_file(&self, memory: &Memory, usage: &Usage) -> Option<String> {
        let is_needed = memory.is_outside() && memory.words().any(|word| word.bits() > 0);
        is_needed.then(|| format!("{}.{}.hex", self.module, usage.stem))
    }
}

fn numbers(
    kernel: &Graph,
    function: Node,
    memories: &Memories,
    names: &mut Names,
) -> Vec<(usize, Port)> {
    let port = |(index, &parameter): (usize, &_)| {
        let own = is_number(kernel, parameter).then(|| width(kernel, kernel.ty(parameter)));
        let bits = own.or(memories.is_address(index).then_some(ADDRESS))?;
        let name =
            kernel.name(parameter).map_or(format!("arg{index}"), |name| kernel.text(name).into());
        Some((index, Port::new(&(names.stem(&name, &["_in"]) + "_in"), true, bits)))
    };
    kernel.arguments(kernel.body(function)).iter().enumerate().filter_map(port).collect()
}

fn list(signals: &[(&str, bool, u32)]) -> Vec<Port> {
    signals.iter().map(|&(suffix, is_input, bits)| Port::new(suffix, is_input, bits)).collect()
}

/// Those through which other code uses a variable on the chip.
fn host_signals(memory: &Memory) -> Vec<Port> {
    let word = memory.word as u32;
    list(&[
        ("_host_address", true, ADDRESS),
        ("_host_mask", true, word),
        ("_host_data", true, 8 * word),
        ("_host_word", false, 8 * word),
    ])
}

/// The parts of a stream's word, each of which is a signal.
pub(in crate::hls) fn channels(memory: &Memory) -> Vec<Channel> {
    let plain = || vec![Channel { name: "tdata".into(), offset: 0, bits: 8 * memory.word as u32 }];
    memory.stream.as_ref().map_or_else(plain, |queue| queue.channels.clone())
}

impl Usage {
    pub fn is_idle(&self) -> bool {
        self.loads.is_empty() && self.stores.is_empty() && !self.has_registers
    }

    pub fn has_host_port(&self, memory: &Memory) -> bool {
        memory.place == Place::Hosted && !self.is_idle()
    }

    pub fn writes_at(&self, memory: &Memory, port: usize) -> bool {
        !self.stores.is_empty() && memory.write_port as usize == port
    }

    pub fn uses_port(&self, memory: &Memory, port: usize) -> bool {
        !self.readers[port].is_empty() || self.writes_at(memory, port)
    }

    /// `signals` with the stem before their suffixes.
    pub fn named(&self, signals: Vec<Port>) -> impl Iterator<Item = Port> {
        signals.into_iter().map(|port| Port { name: format!("{}{}", self.stem, port.name), ..port })
    }

    /// Those that are ports of the circuit, by their suffixes.
    pub fn signals(&self, memory: &Memory) -> Vec<Port> {
        let reads = !self.loads.is_empty();
        match memory.protocol {
            _ if !memory.is_outside() || self.is_idle() => Vec::new(),
            Protocol::Handshake | Protocol::Axi => self.handshakes(memory),
            Protocol::Bram => self.block_ram(memory),
            Protocol::Wire => {
                list(&[("_out", false, 8 * memory.word as u32), ("_out_valid", false, 1)])
            }
            Protocol::Stream => {
                let parts = channels(memory)
                    .into_iter()
                    .map(|it| Port::new(&format!("_{}", it.name), reads, it.bits));
                list(&[("_tvalid", reads, 1), ("_tready", !reads, 1)])
                    .into_iter()
                    .chain(parts)
                    .collect()
            }
        }
    }

    /// Those that stay within the top module.
    pub(super) fn inner_signals(&self, memory: &Memory) -> Vec<Port> {
        match memory.protocol {
            _ if !memory.is_outside() => self.block_ram(memory),
            Protocol::Stream => self.handshakes(memory),
            _ => Vec::new(),
        }
    }

    fn handshakes(&self, memory: &Memory) -> Vec<Port> {
        let word = memory.word as u32;
        let reading = list(&[
            ("_read_valid", false, 1),
            ("_read_ready", true, 1),
            ("_read_address", false, ADDRESS),
            ("_answer_valid", true, 1),
            ("_answer_data", true, 8 * word),
        ]);
        let writing = list(&[
            ("_write_valid", false, 1),
            ("_write_ready", true, 1),
            ("_write_address", false, ADDRESS),
            ("_write_data", false, 8 * word),
            ("_write_mask", false, word),
        ]);
        let parts = [(reading, &self.loads), (writing, &self.stores)].into_iter();
        parts.filter(|(_, users)| !users.is_empty()).flat_map(|(signals, _)| signals).collect()
    }

    fn block_ram(&self, memory: &Memory) -> Vec<Port> {
        let word = memory.word as u32;
        let own = |(port, side): (usize, &str)| {
            let (is_used, writes) = (self.uses_port(memory, port), self.writes_at(memory, port));
            let all = [
                ("enable", false, 1, is_used),
                ("address", false, memory.address_bits, is_used),
                ("mask", false, word, writes),
                ("data", false, 8 * word, writes),
                ("word", true, 8 * word, !self.readers[port].is_empty()),
            ];
            let used = all.into_iter().filter(|it| it.3);
            Vec::from_iter(used.map(|(name, is_input, bits, _)| {
                Port::new(&format!("_{side}_{name}"), is_input, bits)
            }))
        };
        SIDES.into_iter().enumerate().flat_map(own).collect()
    }
}

/// The accesses of each memory, in the order of the pipelines.
fn usages(graph: &Graph, memories: &Memories) -> Vec<Usage> {
    let unused = |it: &Memory| Usage { has_registers: it.registers() > 0, ..Usage::default() };
    let mut usages: Vec<Usage> = memories.list.iter().map(unused).collect();
    for node in functions(graph).into_iter().flat_map(|function| flattened(graph, function)) {
        let Some((op, memory)) = graph.hardware(node).and_then(|op| Some((op, op.memory()?)))
        else {
            continue;
        };
        let usage = &mut usages[memory as usize];
        match op {
            Hardware::Load { port, .. } => {
                usage.loads.push(node);
                usage.readers[port as usize].push(node);
            }
            Hardware::Pop { .. } => usage.loads.push(node),
            Hardware::Announce(_) => usage.announcements.push(node),
            _ => usage.stores.push(node),
        }
    }
    usages
}
