//! Turns the handshakes of a memory whose addresses say nothing into AXI4-Stream.

use super::boundary::{Usage, channels};
use super::{Writer, concatenation};
use crate::hls::memory::Memory;

impl Writer<'_> {
    pub(super) fn stream(&mut self, memory: &Memory, usage: &Usage) {
        let (stem, bits, channels) = (&usage.stem, 8 * memory.word as u32, channels(memory));
        let spare = bits - channels.iter().map(|channel| channel.bits).sum::<u32>();
        let mut parts: Vec<String> =
            channels.iter().map(|it| format!("{stem}_{}", it.name)).collect();
        if usage.loads.is_empty() {
            parts.extend((spare > 0).then(|| self.declare("wire", "unused", spare)));
            emit!(self, "assign {stem}_tvalid = {stem}_write_valid;");
            emit!(self, "assign {stem}_write_ready = {stem}_tready;");
            return emit!(self, "assign {} = {stem}_write_data;", concatenation(&parts));
        }
        parts.extend((spare > 0).then(|| format!("{spare}'d0")));
        let asks = if memory.stream.is_some() {
            format!("{stem}_read_address[0]")
        } else {
            "1'b0".to_owned()
        };
        let (valid, word) = (self.declare("reg", "answered", 1), self.declare("reg", "word", bits));
        emit!(self, "assign {stem}_tready = {stem}_read_valid && !{asks};");
        emit!(self, "assign {stem}_read_ready = {stem}_tvalid || {asks};");
        emit!(self, "assign {{{stem}_answer_valid, {stem}_answer_data}} = {{{valid}, {word}}};");
        emit!(self, "always @(posedge clock) begin");
        emit!(self, "  {valid} <= !reset && {stem}_read_valid && {stem}_read_ready;");
        emit!(self, "  {word} <= {};", concatenation(&parts));
        emit!(self, "  if ({asks}) {word}[0] <= {stem}_tvalid;");
        emit!(self, "end");
    }
}
