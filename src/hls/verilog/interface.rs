//! The ports of the top module.

use super::names::{self, FIXED_PORTS, Names};
use crate::hls::library::ERROR_BITS;
use crate::hls::memory::{Memories, Memory, Place};
use crate::hls::prepare::Failure;
use crate::hls::timing::width;
use crate::ir::{Graph, Hardware, Node};

/// The bits of the index of a word in an outside memory. It is signed.
pub(super) const ADDRESS: u32 = 32;

#[derive(Clone, Debug)]
pub(in crate::hls) struct Port {
    pub name: String,
    pub is_input: bool,
    pub width: u32,
}

/// What a circuit does with one memory.
#[derive(Clone, Debug, Default)]
pub(in crate::hls) struct Usage {
    /// What the names of its signals start with.
    pub stem: String,
    pub loads: Vec<Node>,
    /// The stores, or the commits and announcements if it has a queue.
    pub stores: Vec<Node>,
    pub announcements: Vec<Node>,
}

#[derive(Clone, Debug)]
pub(in crate::hls) struct Interface {
    pub module: String,
    pub ports: Vec<Port>,
    /// For each integer parameter and each address in the shared memory, its index among all the
    /// function's, and its port.
    pub numbers: Vec<(usize, Port)>,
    pub has_result: bool,
    /// If there are any, it has the port `error`.
    pub failures: Vec<Failure>,
    pub memories: Vec<Usage>,
    pub(super) names: Names,
}

impl Interface {
    /// `function` in `kernel`, asked for as `top`, is what `circuit` in `graph` was made from.
    pub fn new(
        top: &str,
        kernel: &Graph,
        function: Node,
        (graph, circuit): (&Graph, Node),
        memories: &Memories,
        failures: Vec<Failure>,
    ) -> Interface {
        let (module, mut names) = (names::module(top), Names::default());
        FIXED_PORTS.into_iter().chain([&*module]).for_each(|name| _ = names.stem(name, &[""]));
        let port = |name: &str, is_input, width| Port { name: name.to_owned(), is_input, width };
        let mut ports: Vec<Port> = FIXED_PORTS
            .iter()
            .zip([true, true, true, false, false, true])
            .map(|(name, is_input)| port(name, is_input, 1))
            .collect();

        let mut numbers = Vec::new();
        for (index, &parameter) in kernel.arguments(kernel.body(function)).iter().enumerate() {
            let address = memories.is_address(index).then_some(ADDRESS);
            if let Some(width) = kernel.types().width(kernel.ty(parameter)).or(address) {
                let name = kernel
                    .name(parameter)
                    .map_or(format!("arg{index}"), |name| kernel.text(name).into());
                numbers.push((index, port(&(names.stem(&name, &["_in"]) + "_in"), true, width)));
            }
        }
        ports.extend(numbers.iter().map(|(_, port)| port.clone()));
        let result =
            Some(graph.ty(graph.result(graph.body(circuit), 0))).filter(|ty| !ty.is_state());
        let error = if failures.is_empty() { 0 } else { ERROR_BITS };
        let result = result.map_or(0, |ty| width(graph, ty)) - error;
        let given = [("result", result), ("error", error)].into_iter().filter(|it| it.1 > 0);
        ports.extend(given.map(|(name, bits)| port(name, false, bits)));

        let mut usages = usages(graph, circuit, memories);
        for (memory, usage) in memories.list.iter().zip(&mut usages) {
            let (signals, host) = (signals(memory.word as u32), host_signals(memory.word as u32));
            let suffixes: Vec<&str> = signals.iter().chain(&host).map(|signal| signal.0).collect();
            usage.stem = names.stem(&memory.name, &suffixes);
            let used = usage.used(&signals).filter(|_| memory.is_outside());
            let host = host.iter().filter(|_| usage.has_host_port(memory));
            ports.extend(used.chain(host).map(|&(suffix, is_input, width)| {
                port(&format!("{}{suffix}", usage.stem), is_input, width)
            }));
        }
        Interface {
            module,
            ports,
            numbers,
            has_result: result > 0,
            failures,
            memories: usages,
            names,
        }
    }

    /// The name of the file with the first contents of an outside memory, if they are not all 0.
    pub fn contents_file(&self, memory: &Memory, usage: &Usage) -> Option<String> {
        let is_needed = memory.is_outside() && memory.words().any(|word| word != 0);
        is_needed.then(|| format!("{}.{}.hex", self.module, usage.stem))
    }
}

/// The suffix of a signal, whether the memory drives it, and its width.
pub(super) type Signal = (&'static str, bool, u32);

/// Those of the read port, then those of the write port, for words of so many bytes.
pub(super) fn signals(word: u32) -> [Signal; 10] {
    [
        ("_read_valid", false, 1),
        ("_read_ready", true, 1),
        ("_read_address", false, ADDRESS),
        ("_answer_valid", true, 1),
        ("_answer_data", true, 8 * word),
        ("_write_valid", false, 1),
        ("_write_ready", true, 1),
        ("_write_address", false, ADDRESS),
        ("_write_data", false, 8 * word),
        ("_write_mask", false, word),
    ]
}

/// Those through which other code uses a variable on the chip.
fn host_signals(word: u32) -> [Signal; 4] {
    [
        ("_host_address", true, ADDRESS),
        ("_host_mask", true, word),
        ("_host_data", true, 8 * word),
        ("_host_word", false, 8 * word),
    ]
}

impl Usage {
    pub fn is_idle(&self) -> bool {
        self.loads.is_empty() && self.stores.is_empty()
    }

    pub fn has_host_port(&self, memory: &Memory) -> bool {
        memory.place == Place::Hosted && !self.is_idle()
    }

    /// The signals of the ports that it has.
    pub(super) fn used<'s>(
        &self,
        signals: &'s [Signal; 10],
    ) -> impl Iterator<Item = &'s Signal> + use<'s> {
        signals
            [if self.loads.is_empty() { 5 } else { 0 }..if self.stores.is_empty() { 5 } else { 10 }]
            .iter()
    }
}

/// The accesses of each memory, in the order of the pipelines.
fn usages(graph: &Graph, circuit: Node, memories: &Memories) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); memories.list.len()];
    for node in super::flattened(graph, circuit) {
        let Some((op, memory)) = graph.hardware(node).and_then(|op| Some((op, op.memory()?)))
        else {
            continue;
        };
        let usage = &mut usages[memory as usize];
        match op {
            Hardware::Load { .. } => usage.loads.push(node),
            Hardware::Announce(_) => usage.announcements.push(node),
            _ => usage.stores.push(node),
        }
    }
    usages
}
