//! How the user wants each port to be reached, and how a kernel's graph says so.

use std::collections::BTreeMap;

use super::pragmas::{Attached, left_out};
use crate::error::{Error, Result};
use crate::ir::{Graph, Node, Type, Value};
use crate::llvm::Pragma;

/// The keys of the module's notes.
const ALL: &str = "hls.interface";
const REGISTERS: &str = "hls.registers";
const PORT: &str = "hls.port";
const QUEUE: &str = "hls.queue";

/// The side channels of AXI4-Stream, in the order in which `hls_stream.h` describes them.
const SIDES: [&str; 6] = ["tkeep", "tstrb", "tuser", "tlast", "tid", "tdest"];

/// What a circuit's memories are reached through.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Interface {
    /// Requests with `valid` and `ready`, which are answered in order, at any time.
    #[default]
    Handshake,
    /// The ports of block RAMs.
    Bram,
    /// AXI4 masters, with AXI4-Lite for control and scalars.
    Axi,
}

/// What one memory is reached through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Protocol {
    Handshake,
    /// One or two ports that answer after a fixed time. Every memory on the chip has these.
    #[default]
    Bram,
    /// One word that is only written, with a `valid`.
    Wire,
    Axi,
    /// AXI4-Stream, which has no addresses.
    Stream,
}

/// The interface of each port of a circuit, and the pragmas of its source.
#[derive(Clone, Debug, Default)]
pub struct Interfaces {
    all: Interface,
    /// What pragmas ask for, by the parameter's name.
    ports: BTreeMap<String, Protocol>,
    has_registers: bool,
    pragmas: Vec<Pragma>,
}

impl Interfaces {
    /// The same for every port.
    pub fn new(all: Interface) -> Interfaces {
        Interfaces { all, has_registers: all == Interface::Axi, ..Interfaces::default() }
    }

    /// Follows the pragmas of the function `top` and of all that it calls. Gives a warning for each
    /// that is unknown or out of place. [`Circuit::warnings`](super::Circuit::warnings) has those
    /// that turn out not to be met.
    pub fn follow(&mut self, program: &Graph, top: &str, pragmas: &[Pragma]) -> Result<Vec<Error>> {
        let function = program.find_function(top)?;
        let attached = Attached::new(program, function, pragmas);
        let refusals = attached.interfaces().filter_map(|(site, mode, port)| {
            Some(left_out(site, &self.request(program, function, mode, port).err()?))
        });
        let mut warnings: Vec<Error> = refusals.chain(attached.warnings.iter().cloned()).collect();
        warnings.sort_by(|a, b| a.line().cmp(&b.line()));
        self.pragmas.extend_from_slice(pragmas);
        Ok(warnings)
    }

    /// The pragmas that it has followed.
    pub(super) fn pragmas(&self) -> &[Pragma] {
        &self.pragmas
    }

    fn request(
        &mut self,
        graph: &Graph,
        function: Node,
        mode: &str,
        port: &str,
    ) -> Result<(), String> {
        let protocol = match mode {
            "m_axi" => Protocol::Axi,
            "axis" => Protocol::Stream,
            "bram" | "ap_memory" => Protocol::Bram,
            "s_axilite" | "ap_vld" | "ap_ovld" | "ap_none" | "ap_stable" => Protocol::Wire,
            "ap_ctrl_hs" => return Ok(()),
            _ => return Err(format!("rivus has no interface `{mode}`")),
        };
        let is_named = |&&value: &&_| parameter_name(graph, value) == Some(port);
        let named = Vec::from_iter(graph.arguments(graph.body(function)).iter().filter(is_named));
        if named.iter().any(|&&value| graph.ty(value) == Type::PTR) {
            // Beside `m_axi`, `s_axilite` only says where the address is set.
            let own = self.ports.entry(port.to_owned()).or_insert(protocol);
            *own = if protocol == Protocol::Wire { *own } else { protocol };
        } else if named.is_empty() && port != "return" {
            return Err(format!("`{port}` is no parameter"));
        } else if protocol != Protocol::Wire {
            return Err(format!("`{port}` is no pointer"));
        }
        self.has_registers |= matches!(mode, "m_axi" | "s_axilite");
        Ok(())
    }

    /// Notes them in a kernel.
    pub(super) fn mark(&self, kernel: &mut Graph, function: Node) {
        if self.all != Interface::default() {
            set(kernel, ALL, &self.all.to_string());
        }
        if self.has_registers {
            set(kernel, REGISTERS, "");
        }
        for (index, value) in
            kernel.arguments(kernel.body(function)).to_vec().into_iter().enumerate()
        {
            let protocol = parameter_name(kernel, value).and_then(|it| self.ports.get(it));
            if let Some(&protocol) = protocol.filter(|_| kernel.ty(value) == Type::PTR) {
                set(kernel, &format!("{PORT}.{index}"), protocol.into());
            }
        }
    }
}

/// What the source calls the parameter that `value` is, or is a field of.
fn parameter_name(graph: &Graph, value: Value) -> Option<&str> {
    graph.text(graph.name(value)?).split('.').next()
}

fn set(kernel: &mut Graph, key: &str, text: &str) {
    let notes = kernel.with_note(kernel.module_notes(), key, text);
    kernel.set_module_notes(notes);
}

fn get<'g>(kernel: &'g Graph, key: &str) -> Option<&'g str> {
    kernel.note(kernel.module_notes(), key)
}

pub(super) fn chosen(kernel: &Graph) -> Interface {
    get(kernel, ALL).and_then(|text| text.parse().ok()).unwrap_or_default()
}

/// Whether calls start, and get their scalars, through AXI4-Lite.
pub(super) fn has_registers(kernel: &Graph) -> bool {
    get(kernel, REGISTERS).is_some()
}

/// What is asked for the parameter at `index` alone.
pub(super) fn asked(kernel: &Graph, index: usize) -> Option<Protocol> {
    get(kernel, &format!("{PORT}.{index}"))?.parse().ok()
}

/// What is asked for that parameter, if it turns out to be more than a scalar output.
pub(super) fn asked_of_array(kernel: &Graph, index: usize) -> Option<Protocol> {
    asked(kernel, index).map(|protocol| match protocol {
        Protocol::Wire if has_registers(kernel) => Protocol::Axi,
        Protocol::Wire => Protocol::Bram,
        other => other,
    })
}

/// Whether a pragma asks for a scalar output.
pub(super) fn has_wire(kernel: &Graph) -> bool {
    let wire: &str = Protocol::Wire.into();
    kernel
        .read_notes(kernel.module_notes())
        .any(|(key, text)| key.starts_with(PORT) && text == wire)
}

/// What every other outside memory gets.
pub(super) fn general(kernel: &Graph) -> Protocol {
    match chosen(kernel) {
        Interface::Handshake => Protocol::Handshake,
        Interface::Bram => Protocol::Bram,
        Interface::Axi => Protocol::Axi,
    }
}

/// An `hls::stream` that is a port, and how C++ lays it out.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Queue {
    /// The bytes in a value, where the first one lies, and how many fit.
    pub size: u32,
    pub start: u32,
    pub room: u32,
    /// The parts of a value, each with a signal of its own. The first is the data.
    pub channels: Vec<Channel>,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Channel {
    pub name: String,
    /// Its first byte in a value.
    pub offset: u32,
    pub bits: u32,
}

impl Queue {
    /// From the numbers that `hls_stream.h` gives.
    pub fn new(numbers: &[u32]) -> Option<Queue> {
        let (&[size, start, room], parts) = numbers.split_first_chunk()?;
        let names = ["tdata"].into_iter().chain(SIDES);
        let channels = names.zip(parts.as_chunks().0).filter(|(_, [_, bits])| *bits > 0);
        let channels =
            channels.map(|(name, &[offset, bits])| Channel { name: name.into(), offset, bits });
        Some(Queue { size, start, room, channels: channels.collect() })
    }

    /// That of the parameter at `index`.
    pub fn of(kernel: &Graph, index: usize) -> Option<Queue> {
        serde_json::from_str(get(kernel, &format!("{QUEUE}.{index}"))?).ok()
    }

    pub fn mark(&self, kernel: &mut Graph, index: usize) {
        let text = serde_json::to_string(self).expect("it holds only numbers and names");
        set(kernel, &format!("{QUEUE}.{index}"), &text);
        set(kernel, &format!("{PORT}.{index}"), Protocol::Stream.into());
    }

    /// The bytes that hold all its channels, side by side.
    pub fn word(&self) -> u32 {
        self.channels.iter().map(|channel| channel.bits).sum::<u32>().div_ceil(8)
    }
}
