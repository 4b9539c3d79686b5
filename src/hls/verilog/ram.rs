//! The memories on the chip: their cells, their first contents, and what a reset does to them.

use super::interface::{Usage, signals};
use super::{Writer, range};
use crate::hls::memory::{Memory, Place};
use crate::hls::timing::levels;

/// The most words that one `initial` block sets. Yosys takes the square of that in time.
const BLOCK: usize = 128;

/// What is written in a cycle.
struct Write {
    mask: String,
    address: String,
    data: String,
}

impl Write {
    /// This if `condition` holds, and otherwise `other`.
    fn or(self, condition: &str, other: Write) -> Write {
        let choose = |own: String, other: String| format!("{condition} ? ({own}) : {other}");
        Write {
            mask: choose(self.mask, other.mask),
            address: choose(self.address, other.address),
            data: choose(self.data, other.data),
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
    /// A RAM, or a ROM, that answers in one cycle.
    pub(super) fn ram(&mut self, memory: &Memory, usage: &Usage) {
        let stem = &usage.stem;
        for (suffix, _, width) in usage.used(&signals(memory.word as u32)) {
            self.declarations += &format!("  wire {}{stem}{suffix};\n", range(*width));
        }
        let cells = self.cells(stem, memory);
        self.ram_reads(memory, usage, &cells);
        let address = |port: &str| format!("{stem}_{port}_address[{}:0]", cells.index - 1);
        let mut write = (!usage.stores.is_empty()).then(|| {
            emit!(self, "assign {stem}_write_ready = 1'b1;");
            let mask = format!("{{{}{{{stem}_write_valid}}}} & {stem}_write_mask", memory.word);
            Write { mask, address: address("write"), data: format!("{stem}_write_data") }
        });
        if memory.place == Place::Hosted {
            let mask = format!("{{{}{{start_ready}}}} & {stem}_host_mask", memory.word);
            let host = Write { mask, address: address("host"), data: format!("{stem}_host_data") };
            write = Some(match write {
                Some(own) => host.or("start_ready", own),
                None => host,
            });
        }
        let Some(mut write) = write else { return };
        if self.options.sweeps(memory) {
            let (is_writing, sweep) = self.sweep(stem, memory, &cells);
            write = sweep.or(&is_writing, write);
        }
        self.ram_writes(memory, &cells, write);
    }

    /// The circuit and the host take turns at one port.
    fn ram_reads(&mut self, memory: &Memory, usage: &Usage, cells: &Cells) {
        let (stem, is_hosted) = (&usage.stem, memory.place == Place::Hosted);
        let address = |port: &str| format!("{stem}_{port}_address[{}:0]", cells.index - 1);
        let (enable, address) = match (!usage.loads.is_empty(), is_hosted) {
            (true, true) => (
                format!("start_ready || {stem}_read_valid"),
                format!("start_ready ? {} : {}", address("host"), address("read")),
            ),
            (true, false) => (format!("{stem}_read_valid"), address("read")),
            (false, true) => ("start_ready".to_owned(), address("host")),
            (false, false) => return,
        };
        let word = self.declare("reg", "word", cells.bits);
        emit!(self, "always @(posedge clock) if ({enable}) {word} <= {}[{address}];", cells.name);
        if is_hosted {
            emit!(self, "assign {stem}_host_word = {word};");
        }
        if !usage.loads.is_empty() {
            let valid = self.declare("reg", "answered", 1);
            emit!(self, "assign {stem}_read_ready = 1'b1;");
            emit!(self, "assign {stem}_answer_valid = {valid};");
            emit!(self, "assign {stem}_answer_data = {word};");
            emit!(self, "always @(posedge clock) {valid} <= !reset && {stem}_read_valid;");
        }
    }

    fn ram_writes(&mut self, memory: &Memory, cells: &Cells, write: Write) {
        let Cells { name, bits, .. } = cells;
        let mask = self.let_wire("mask", memory.word as u32, &write.mask);
        let address = self.let_wire("address", cells.index, &write.address);
        let data = self.let_wire("data", *bits, &write.data);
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

    /// Writes the first contents again after a reset, a word in each cycle. Gives when it does.
    fn sweep(&mut self, stem: &str, memory: &Memory, cells: &Cells) -> (String, Write) {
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
        if memory.words().any(|word| word != 0) {
            let copy = self.cells(&format!("{stem}_first"), memory);
            data = self.declare("reg", "first", bits);
            emit!(self, "always @(posedge clock) {data} <= {}[{at}];", copy.name);
        }
        self.restoring.push(format!("{is_writing} || {is_left}"));
        (is_writing, Write { mask: format!("{{{}{{1'b1}}}}", memory.word), address, data })
    }

    /// Declares an array with the first contents of `memory`.
    fn cells(&mut self, stem: &str, memory: &Memory) -> Cells {
        let (name, bits) = (self.names.numbered(stem), 8 * memory.word as u32);
        let mut words: Vec<u64> = memory.words().collect();
        words.resize(words.len().max(2), 0);
        self.declarations += &format!("  reg {}{name} [0:{}];\n", range(bits), words.len() - 1);
        let counter = self.names.numbered("at");
        for (block, first) in words.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            if block.iter().all(|&word| word == 0) {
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
