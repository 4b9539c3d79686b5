//! The operations that move tokens. No signal is unknown while the channel beside it is valid.

use super::{Writer, concatenation};
use crate::ir::{Hardware, Node, Op};

/// Whether the wires that `op` gives are registers of the top module.
pub(super) fn has_registers(op: &Op) -> bool {
    matches!(op, Op::Hardware(Hardware::Latch | Hardware::Stage))
}

/// `first && second && ...` of each channel's signal.
fn all(channels: &[String], signal: &str) -> String {
    channels.iter().map(|channel| format!("{channel}_{signal}")).collect::<Vec<_>>().join(" && ")
}

impl Writer<'_> {
    /// An access is written with its memory.
    pub(super) fn control(&mut self, node: Node, op: Hardware) {
        let (inputs, outputs) = (self.inputs(node), self.outputs(node));
        let (from, to) = (&inputs[0], outputs.first().map_or("", String::as_str));
        match op {
            Hardware::Fork(_) => {
                let taken = self.offer(from, &outputs);
                emit!(self, "assign {from}_ready = {taken};");
            }
            Hardware::Issue(_) => {
                let taken = self.offer(from, &outputs[1..]);
                emit!(self, "assign {to}_valid = {from}_valid && {taken};");
                emit!(self, "assign {from}_ready = {to}_valid && {to}_ready;");
                self.pulses.push(from.clone());
            }
            Hardware::Sync => {
                emit!(self, "assign {to}_valid = {};", all(&inputs, "valid"));
                inputs.iter().for_each(|from| {
                    emit!(self, "assign {from}_ready = {to}_valid && {to}_ready;")
                });
            }
            Hardware::Sink => emit!(self, "assign {from}_ready = 1'b1;"),
            Hardware::Buffer(slots) => self.buffer(node, slots, &inputs, &outputs),
            Hardware::Stage => self.stage(&inputs, &outputs),
            Hardware::Latch => self.latch(node, &inputs, &outputs),
            Hardware::Credit => {
                let (credit, held) = (&outputs[1], self.declare("reg", "held", 1));
                self.pass(from, to);
                emit!(self, "assign {credit}_valid = {held};");
                let next = format!("{from}_valid && {from}_ready || {held} && !{credit}_ready");
                emit!(self, "always @(posedge clock) {held} <= reset || {next};");
            }
            Hardware::Branch => {
                for (arm, to) in outputs.iter().enumerate() {
                    emit!(self, "assign {to}_valid = {from}_valid && {};", self.picks(node, arm));
                }
                let taken: Vec<String> =
                    outputs.iter().map(|to| format!("{to}_valid && {to}_ready")).collect();
                emit!(self, "assign {from}_ready = {};", taken.join(" || "));
            }
            Hardware::Mux => self.mux(node, &inputs, &outputs),
            Hardware::Take => {
                let (needed, other) = (&inputs[1], &inputs[2]);
                emit!(self, "assign {to}_valid = {from}_valid && (!{needed} || {other}_valid);");
                emit!(self, "assign {from}_ready = {to}_valid && {to}_ready;");
                emit!(self, "assign {other}_ready = {from}_ready && {needed};");
            }
            Hardware::Repeat => {
                emit!(self, "assign {to}_valid = {from}_valid;");
                emit!(self, "assign {from}_ready = {to}_valid && {to}_ready && !{};", inputs[1]);
                self.pulses.push(to.to_owned());
            }
            Hardware::Load { .. }
            | Hardware::Store(_)
            | Hardware::Announce(_)
            | Hardware::Commit(_) => {}
            Hardware::Barrier => unreachable!("it takes no channel"),
        }
    }

    fn pass(&mut self, from: &str, to: &str) {
        emit!(self, "assign {to}_valid = {from}_valid;");
        emit!(self, "assign {from}_ready = {to}_ready;");
    }

    /// Offers the token of `from` once to each of `consumers`. Gives whether they all have it.
    fn offer(&mut self, from: &str, consumers: &[String]) -> String {
        let mut taken = Vec::new();
        for to in consumers {
            let served = self.declare("reg", "served", 1);
            emit!(self, "assign {to}_valid = {from}_valid && !{served};");
            let (stays, has_it) =
                (format!("{from}_valid && !{from}_ready"), format!("({served} || {to}_ready)"));
            emit!(self, "always @(posedge clock) {served} <= !reset && {stays} && {has_it};");
            taken.push(has_it);
        }
        taken.join(" && ")
    }

    fn buffer(&mut self, node: Node, slots: u32, inputs: &[String], outputs: &[String]) {
        let (from, to) = (&inputs[0], &outputs[0]);
        let bits: u32 = self.graph.inputs(node).skip(1).map(|wire| self.width(wire)).sum();
        let [data_in, data_out] = match bits {
            0 => ["1'b0".to_owned(), self.declare("wire", "unused", 1)],
            _ => [concatenation(&inputs[1..]), concatenation(&outputs[1..])],
        };
        let ends = format!("{from}_valid, {from}_ready, {data_in}, {to}_valid, {to}_ready");
        let ports = format!("clock, reset, {ends}, {data_out}");
        self.instance("buffer", &[bits.max(1), slots], &ports);
        self.pulses.push(to.clone());
    }

    fn stage(&mut self, inputs: &[String], outputs: &[String]) {
        let (from, to, full) = (&inputs[0], &outputs[0], self.declare("reg", "full", 1));
        emit!(self, "assign {to}_valid = {full};");
        emit!(self, "assign {from}_ready = !{full} || {to}_ready;");
        emit!(self, "always @(posedge clock) begin");
        emit!(self, "  {full} <= !reset && ({from}_valid || !{from}_ready);");
        for (wire, register) in inputs.iter().zip(outputs).skip(1) {
            emit!(self, "  if ({from}_ready) {register} <= {wire};");
        }
        emit!(self, "end");
        self.pulses.push(to.clone());
    }

    fn latch(&mut self, node: Node, inputs: &[String], outputs: &[String]) {
        let from = &inputs[0];
        self.pass(from, &outputs[0]);
        emit!(self, "always @(posedge clock) begin");
        emit!(self, "  if ({from}_valid && {from}_ready) begin");
        for (wire, register) in inputs.iter().zip(outputs).skip(1) {
            emit!(self, "    {register} <= {wire};");
        }
        emit!(self, "  end");
        for (input, register) in self.graph.inputs(node).zip(outputs).skip(1) {
            if self.width(input) == 1 {
                emit!(self, "  if (reset) {register} <= 1'b0;");
            }
        }
        emit!(self, "end");
    }

    /// Whether the predicate of a branch or mux picks this arm.
    fn picks(&mut self, node: Node, arm: usize) -> String {
        let predicate = self.graph.input(node, 1);
        format!("{} == {}'d{arm}", self.signal(predicate), self.width(predicate))
    }

    fn mux(&mut self, node: Node, inputs: &[String], outputs: &[String]) {
        let (from, to) = (&inputs[0], &outputs[0]);
        let arms: Vec<&[String]> = inputs[2..].chunks(outputs.len()).collect();
        let picks: Vec<String> = (0..arms.len()).map(|arm| self.picks(node, arm)).collect();
        let chosen = |index: usize, suffix: &str| {
            let (last, others) = arms.split_last().expect("a gamma has an arm");
            let earlier = others
                .iter()
                .zip(&picks)
                .map(|(arm, picked)| format!("{picked} ? {}{suffix} : ", arm[index]));
            format!("{}{}{suffix}", earlier.collect::<String>(), last[index])
        };
        emit!(self, "assign {to}_valid = {from}_valid && ({});", chosen(0, "_valid"));
        emit!(self, "assign {from}_ready = {to}_valid && {to}_ready;");
        for (arm, picked) in arms.iter().zip(&picks) {
            emit!(self, "assign {}_ready = {from}_ready && {picked};", arm[0]);
        }
        for (index, wire) in outputs.iter().enumerate().skip(1) {
            emit!(self, "assign {wire} = {};", chosen(index, ""));
        }
    }
}
