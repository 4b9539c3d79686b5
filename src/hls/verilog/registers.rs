//! What a top module needs where its calls overlap: the memories that are held in registers, and
//! a signal that tells other code when it may use a host port.

use hashbrown::HashMap;

use super::boundary::IDLE;
use super::{Writer, flattened};
use crate::device::levels;
use crate::hls::functions;
use crate::hls::lower::registers;
use crate::hls::memory::{Memory, Place};
use crate::ir::{Hardware, Node, Value};

impl Writer<'_> {
    pub(super) fn held_memories(&mut self) {
        let graph = self.graph;
        let nodes = flattened(graph, functions(graph)[0]);
        let keeps = nodes.iter().filter(|&&it| graph.hardware(it) == Some(Hardware::Keep));
        let keeps: HashMap<Value, Node> =
            keeps.map(|&it| (self.driver(graph.input(it, 1)), it)).collect();
        for own in registers(graph, self.memories).chunk_by(|a, b| a.0 == b.0) {
            let (memory, stem) =
                (&self.memories.list[own[0].0], &self.boundary.memories[own[0].0].stem);
            emit!(self, "// The memory {stem}.");
            for (index, (&(_, register), first)) in own.iter().zip(memory.words()).enumerate() {
                if memory.place == Place::Hosted || !graph.users(register).is_empty() {
                    let first = format!("{}'h{first:x}", 8 * memory.word);
                    self.held_word((memory, stem), (index, register), &first, keeps.get(&register));
                }
            }
            if memory.place == Place::Hosted {
                self.host_reads(memory, stem, own);
            }
        }
        if self.boundary.host_turn() == IDLE {
            self.count_calls(&nodes);
        }
    }

    fn held_word(
        &mut self,
        (memory, stem): (&Memory, &str),
        (index, register): (usize, Value),
        first: &str,
        keep: Option<&Node>,
    ) {
        let (name, turn) = (self.signal(register), self.boundary.host_turn());
        emit!(self, "initial {name} = {first};");
        emit!(self, "always @(posedge clock) begin");
        if let Some(&keep) = keep {
            let (from, wires) = self.operands(keep);
            emit!(self, "  if ({}) {name} <= {};", from.moves(), wires[1]);
        }
        for byte in (0..memory.word).filter(|_| memory.place == Place::Hosted) {
            let bit = if memory.word == 1 { String::new() } else { format!("[{byte}]") };
            let (at, lane) = (host_index(memory, stem), format!("[{}:{}]", 8 * byte + 7, 8 * byte));
            let is_written = format!("{turn} && {stem}_host_mask{bit} && {at} == {index}");
            emit!(self, "  if ({is_written}) {name}{lane} <= {stem}_host_data{lane};");
        }
        emit!(self, "  if (reset) {name} <= {first};");
        emit!(self, "end");
    }

    fn host_reads(&mut self, memory: &Memory, stem: &str, registers: &[(usize, Value)]) {
        let (word, at) =
            (self.declare("reg", "word", 8 * memory.word as u32), host_index(memory, stem));
        emit!(self, "assign {stem}_host_word = {word};");
        emit!(self, "always @(posedge clock) case ({at})");
        for (index, &(_, register)) in registers.iter().enumerate() {
            let label =
                if index + 1 < registers.len() { index.to_string() } else { "default".into() };
            emit!(self, "  {label}: {word} <= {};", self.signal(register));
        }
        emit!(self, "endcase");
    }

    /// Each call under way takes a slot in a buffer among `nodes`, or is about to start.
    fn count_calls(&mut self, nodes: &[Node]) {
        let slots = nodes.iter().map(|&it| match self.graph.hardware(it) {
            Some(Hardware::Buffer(slots) | Hardware::Hold(slots)) => slots,
            op => u32::from(op == Some(Hardware::Stage)),
        });
        let bits = levels(slots.sum::<u32>() + 2, 2);
        let calls = self.declare("reg", "calls", bits);
        let starts = self.let_wire("starts", 1, "start_valid && start_ready");
        emit!(self, "always @(posedge clock)");
        emit!(self, "  if (reset) {calls} <= {bits}'d0;");
        emit!(
            self,
            "  else if ({starts} != (done_valid && done_ready)) {calls} <= {starts} ? {calls} + 1'b1 : {calls} - 1'b1;"
        );
        emit!(self, "assign {IDLE} = start_ready && {calls} == {bits}'d0;");
    }
}

/// The bits of the host's address that choose a register.
fn host_index(memory: &Memory, stem: &str) -> String {
    format!("{stem}_host_address[{}:0]", levels(memory.registers() as u32, 2).max(1) - 1)
}
