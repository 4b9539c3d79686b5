//! The memories of a circuit, as the later steps see them.

use std::collections::BTreeMap;

use num_bigint::BigUint;

use super::{Banking, Fifo};
use crate::device::levels;
use crate::hls::Options;
use crate::hls::interface::{Protocol, Queue};
use crate::hls::pragmas::Storage;

/// Where a memory is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::hls) enum Place {
    /// Behind a pointer parameter.
    Parameter,
    /// In a variable that other code uses too.
    Global,
    /// Outside, with every object that must have an address there.
    Shared,
    /// What is printed is stored here, at the number of its message.
    Console,
    #[default]
    Chip,
    /// On the chip, with a port that serves other code between calls.
    Hosted,
}

/// A global in a memory.
#[derive(Clone, Debug)]
pub(in crate::hls) struct Variable {
    /// What the source calls it, and what the graph does.
    pub name: String,
    pub symbol: String,
    pub start: u64,
    pub size: u64,
}

#[derive(Clone, Debug, Default)]
pub(in crate::hls) struct Memory {
    pub name: String,
    pub place: Place,
    pub protocol: Protocol,
    /// Whether it becomes a wire if it is a scalar that is only written.
    pub may_be_wire: bool,
    /// The cycles from a read to its answer, or those that the buffers are sized for.
    pub latency: u32,
    /// Which of the two ports of a block RAM takes the writes.
    pub write_port: u32,
    /// The `hls::stream` that it is.
    pub stream: Option<Queue>,
    /// Whether the circuit asks that stream if it is empty.
    pub is_polled: bool,
    pub tag: u32,
    /// The indices of the parameters that point into it.
    pub parameters: Vec<usize>,
    pub variables: Vec<Variable>,
    /// The bytes up to the end of its last variable or local array.
    pub size: u64,
    /// What those hold at first. Outside the chip, zeros at the end may be left out.
    pub contents: Vec<u8>,
    /// Whether it is one small variable, which a reset restores at once.
    pub is_registers: bool,
    /// Whether its words are values while a call runs, so that it has no accesses.
    pub is_held: bool,
    pub storage: Storage,
    /// The bytes in a word.
    pub word: u64,
    /// Whether the user has chosen that, and what it would be otherwise.
    pub is_packed: bool,
    pub element: u64,
    /// The bits of a word's index that can be set.
    pub address_bits: u32,
    /// The group whose accesses keep their order with its own, if they need any.
    pub group: Option<usize>,
    /// Whether even its reads keep their order with all else in the group.
    pub is_volatile: bool,
    /// How many stores may be announced and not yet committed. With none, each is one step.
    pub store_slots: u32,
    /// The number of the queue between tasks that it is an end of.
    pub fifo: Option<usize>,
    /// Whether it has two halves that take turns.
    pub is_double: bool,
    /// If it is split, how. Its banks then hold the words, and it is idle itself.
    pub banking: Option<Banking>,
    /// If it is a bank, the memory that it is a part of.
    pub whole: Option<usize>,
}

impl Memory {
    pub fn is_outside(&self) -> bool {
        !matches!(self.place, Place::Chip | Place::Hosted)
    }

    /// Whether it takes every access at once, and answers after exactly its latency.
    pub fn is_prompt(&self) -> bool {
        matches!(self.protocol, Protocol::Bram | Protocol::Wire)
    }

    /// Whether it is on the chip, and keeps what is written to it from call to call.
    pub fn has_state(&self) -> bool {
        self.place == Place::Hosted
            || self.place == Place::Chip && self.group.is_some() && !self.variables.is_empty()
    }

    /// Whether a reset gives it its first contents again.
    pub fn is_restored(&self, options: &Options) -> bool {
        self.has_state() && (self.is_registers || options.resets_ram)
    }

    /// Whether that takes a cycle for each word.
    pub fn is_swept(&self, options: &Options) -> bool {
        self.is_restored(options) && !self.is_registers
    }

    /// The bits of a word's index, if it is on the chip.
    pub fn index_bits(&self) -> u32 {
        levels(self.size.div_ceil(self.word) as u32, 2).max(1)
    }

    /// Its first contents, word by word.
    pub fn words(&self) -> impl Iterator<Item = BigUint> {
        self.contents.chunks(self.word as usize).map(BigUint::from_bytes_le)
    }
}

#[derive(Clone, Debug, Default)]
pub(in crate::hls) struct Memories {
    pub list: Vec<Memory>,
    pub groups: usize,
    pub fifos: Vec<Fifo>,
    /// The group of each function that several calls share.
    pub calls: BTreeMap<u32, usize>,
    /// For each address of the console: the function that prints, then its strings.
    pub messages: Vec<Vec<Vec<u8>>>,
    /// If calls of the top function overlap, the interval that would do.
    pub overlap: Option<u32>,
}

impl Memories {
    pub(super) fn add(&mut self, name: &str, place: Place) -> usize {
        let tag = if place == Place::Shared { 0 } else { self.list.len() as u32 + 1 };
        self.list.push(Memory {
            name: name.into(),
            place,
            tag,
            address_bits: 1,
            ..Memory::default()
        });
        self.list.len() - 1
    }

    pub fn shared(&self) -> Option<&Memory> {
        self.list.iter().find(|memory| memory.place == Place::Shared)
    }

    /// Whether the parameter at `index` is an address in the shared memory, which a call is given.
    pub fn is_address(&self, index: usize) -> bool {
        self.shared().is_some_and(|memory| memory.parameters.contains(&index))
    }
}
