//! The memories on the chip: their cells, their first contents, and what a reset does to them.

use super::boundary::{SIDES, Usage};
use super::logic::extended;
use super::{Writer, range};
use crate::device::levels;
use crate::hls::memory::{Memory, Place};
use crate::hls::pragmas::Medium;

/// The most words that one `initial` block sets. Yosys takes the square of that in time.
const BLOCK: usize = 128;

/// What a port does in a cycle.
struct Turn {
    enable: String,
    address: String,
    /// The mask and the data, if it can write.
    write: Option<[String; 2]>,
}

impl Turn {
    /// This while it is enabled, and otherwise `other`.
    fn or(self, other: Option<Turn>) -> Turn {
        let condition = &self.enable;
        let choose = |own: &str, other: &str| format!("{condition} ? ({own}) : {other}");
        let write = match (self.write, other.as_ref().and_then(|it| it.write.clone())) {
            (Some(own), Some(other)) => Some([0, 1].map(|it| choose(&own[it], &other[it]))),
            (Some([mask, data]), None) => Some([choose(&mask, "0"), data]),
            (None, other) => other,
        };
        match other {
            Some(other) => Turn {
                enable: format!("{condition} || {}", other.enable),
                address: choose(&self.address, &other.address),
                write,
            },
            None => Turn { write, ..self },
        }
    }
}

/// An array of words in the module.
struct Cells {
    name: String,
    count: usize,
    /// The bits of an index, and of a word.
    index: u32,
    bits: u32,
}

impl Writer<'_> {
    /// A RAM, or a ROM, that answers in one cycle. The host reads at its first port, and writes
    /// where the circuit does.
    pub(super) fn ram(&mut self, memory: &Memory, usage: &Usage) {
        let (stem, cells) = (&usage.stem, self.cells(&usage.stem, memory));
        for (port, side) in SIDES.iter().enumerate() {
            let (own, writes) = (format!("{stem}_{side}"), memory.write_port as usize == port);
            let mut turn = usage.uses_port(memory, port).then(|| Turn {
                enable: format!("{own}_enable"),
                address: extended(&format!("{own}_address"), memory.address_bits, cells.index),
                write: usage
                    .writes_at(memory, port)
                    .then(|| ["mask", "data"].map(|it| format!("{own}_{it}"))),
            });
            let mut readers =
                Vec::from_iter((!usage.readers[port].is_empty()).then(|| format!("{own}_word")));
            if memory.place == Place::Hosted && (port == 0 || writes) {
                let write = writes.then(|| ["mask", "data"].map(|it| format!("{stem}_host_{it}")));
                let address = format!("{stem}_host_address[{}:0]", cells.index - 1);
                turn = Some(
                    Turn { enable: self.boundary.host_turn().to_owned(), address, write }.or(turn),
                );
                readers.extend((port == 0).then(|| format!("{stem}_host_word")));
            }
            if writes && memory.is_swept(self.options) {
                turn = Some(self.sweep(stem, memory, &cells).or(turn));
            }
            turn.into_iter().for_each(|turn| self.ram_port(memory, &cells, turn, &readers));
        }
    }

    fn ram_port(&mut self, memory: &Memory, cells: &Cells, turn: Turn, readers: &[String]) {
        let Cells { name, bits, .. } = cells;
        let address = self.let_wire("address", cells.index, &turn.address);
        if !readers.is_empty() {
            let word = self.declare("reg", "word", *bits);
            emit!(
                self,
                "always @(posedge clock) if ({}) {word} <= {name}[{address}];",
                turn.enable
            );
            readers.iter().for_each(|reader| emit!(self, "assign {reader} = {word};"));
        }
        let Some([mask, data]) = turn.write else { return };
        let (mask, data) =
            (self.let_wire("mask", memory.word as u32, &mask), self.let_wire("data", *bits, &data));
        emit!(self, "always @(posedge clock) begin");
        for byte in 0..memory.word {
            let bit = if memory.word == 1 { String::new() } else { format!("[{byte}]") };
            let lane = format!("[{}:{}]", 8 * byte + 7, 8 * byte);
            emit!(self, "  if ({mask}{bit}) {name}[{address}]{lane} <= {data}{lane};");
        }
        for (index, word) in memory.words().enumerate().filter(|_| memory.is_registers) {
            emit!(self, "  if (reset) {name}[{index}] <= {bits}'h{word:x};");
        }
        emit!(self, "end");
    }

    /// Writes the first contents again after a reset, a word in each cycle.
    fn sweep(&mut self, stem: &str, memory: &Memory, cells: &Cells) -> Turn {
        let Cells { count, index, bits, .. } = *cells;
        let [next, address, is_writing] =
            [("next", index + 1), ("restored", index), ("restoring", 1)]
                .map(|(name, width)| self.declare("reg", name, width));
        let (is_left, at) =
            (format!("{next} != {}'d{count}", index + 1), format!("{next}[{}:0]", index - 1));
        emit!(self, "always @(posedge clock) begin");
        emit!(self, "  if (reset) {next} <= 0; else if ({is_left}) {next} <= {next} + 1'b1;");
        emit!(self, "  {is_writing} <= !reset && {is_left};");
        emit!(self, "  {address} <= {at};");
        emit!(self, "end");
        let mut data = format!("{bits}'d0");
        if memory.words().any(|word| word.bits() > 0) {
            let copy = self.cells(&format!("{stem}_first"), memory);
            data = self.declare("reg", "first", bits);
            emit!(self, "always @(posedge clock) {data} <= {}[{at}];", copy.name);
        }
        self.restoring.push(format!("{is_writing} || {is_left}"));
        Turn {
            enable: is_writing,
            address,
            write: Some([format!("{{{}{{1'b1}}}}", memory.word), data]),
        }
    }

    /// Declares an array with the first contents of `memory`.
    fn cells(&mut self, stem: &str, memory: &Memory) -> Cells {
        let (name, bits) = (self.names.numbered(stem), 8 * memory.word as u32);
        let mut words: Vec<_> = memory.words().collect();
        words.resize_with(words.len().max(2), Default::default);
        let style = style(memory);
        self.modules[0].declarations +=
            &format!("  {style}reg {}{name} [0:{}];\n", range(bits), words.len() - 1);
        let counter = self.names.numbered("at");
        for (block, first) in words.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            if block.iter().all(|word| word.bits() == 0) {
                let (label, end) = (self.names.numbered("zeros"), first + block.len());
                let head =
                    format!("{counter} = {first}; {counter} < {end}; {counter} = {counter} + 1");
                let each = format!("for ({head}) {name}[{counter}] = {bits}'d0;");
                emit!(self, "initial begin : {label} integer {counter}; {each} end");
                continue;
            }
            for (word, index) in block.iter().zip(first..) {
                emit!(self, "initial {name}[{index}] = {bits}'h{word:x};");
            }
        }
        Cells { name, count: words.len(), index: levels(words.len() as u32, 2), bits }
    }
}

/// The attribute that tells a synthesis tool what to build `memory` of.
fn style(memory: &Memory) -> &'static str {
    match (memory.storage.medium, memory.group.is_some() || memory.place == Place::Hosted) {
        (None, _) => "",
        (Some(Medium::Blocks), true) => "(* ram_style = \"block\" *) ",
        (Some(Medium::Luts), true) => "(* ram_style = \"distributed\" *) ",
        (Some(Medium::Registers), true) => "(* ram_style = \"registers\" *) ",
        (Some(Medium::Blocks), false) => "(* rom_style = \"block\" *) ",
        (Some(_), false) => "(* rom_style = \"logic\" *) ",
    }
}
