//! Connects the accesses of a memory that never makes them wait: a block RAM, or a wire.

use super::Writer;
use super::boundary::{SIDES, Usage};
use super::memory::Queue;
use super::signals::{all, any, one_of};
use crate::hls::interface::Protocol;
use crate::hls::memory::Memory;
use crate::ir::{Hardware, Node};

impl Writer<'_> {
    pub(super) fn prompt_ports(&mut self, memory: &Memory, usage: &Usage, queue: Option<&Queue>) {
        if memory.protocol == Protocol::Wire {
            let (stem, writes) = (&usage.stem, self.writes(memory, usage, queue));
            emit!(self, "assign {stem}_out_valid = {};", writes.is_made);
            return emit!(self, "assign {stem}_out = {};", writes.data);
        }
        for (port, side) in SIDES.iter().enumerate().filter(|it| usage.uses_port(memory, it.0)) {
            let stem = format!("{}_{side}", usage.stem);
            let mut addresses = Vec::new();
            if usage.writes_at(memory, port) {
                let writes = self.writes(memory, usage, queue);
                emit!(self, "assign {stem}_mask = {};", writes.mask);
                emit!(self, "assign {stem}_data = {};", writes.data);
                addresses.push((
                    self.let_wire("writes", 1, &writes.is_made),
                    self.let_wire("address", memory.address_bits, &writes.address),
                ));
            }
            // Those that never yield come first, and then the later ones.
            let yields = |load: &Node| {
                matches!(self.graph.hardware(*load), Some(Hardware::Load { yields: true, .. }))
            };
            let (yielding, sure): (Vec<Node>, Vec<Node>) =
                usage.readers[port].iter().copied().partition(yields);
            for load in sure {
                addresses.push(self.prompt_load(load, memory, &stem, queue, None));
            }
            let mut is_taken = any(addresses.iter().map(|it| it.0.clone()));
            for load in yielding.into_iter().rev() {
                let earlier = self.let_wire("taken", 1, &is_taken);
                addresses.push(self.prompt_load(load, memory, &stem, queue, Some(&earlier)));
                is_taken = format!("{earlier} || {}", addresses[addresses.len() - 1].0);
            }
            emit!(self, "assign {stem}_enable = {is_taken};");
            emit!(self, "assign {stem}_address = {};", one_of(memory.address_bits, &addresses));
        }
    }

    /// Gives when `load` reads, and where.
    fn prompt_load(
        &mut self,
        load: Node,
        memory: &Memory,
        stem: &str,
        queue: Option<&Queue>,
        rival: Option<&str>,
    ) -> (String, String) {
        let ((from, mut wires), word) = (self.operands(load), format!("{stem}_word"));
        if let Some(Hardware::Load { slots: 0, .. }) = self.graph.hardware(load) {
            emit!(self, "assign {} = {word};", self.signal(self.graph.output(load, 1)));
            return (all(&[&from.valid, &wires[1]]), wires.swap_remove(0));
        }
        let (reads, late) = (self.declare("wire", "reads", 1), memory.latency);
        let flight = self.declare("reg", "flight", late + 1);
        let shifted = format!("{{{flight}[{}:0], {reads}}}", late - 1);
        emit!(self, "always @(posedge clock) {flight} <= reset ? {}'d0 : {shifted};", late + 1);
        let asks =
            self.load(load, memory, queue, [&reads, &format!("{flight}[{}]", late - 1), &word]);
        emit!(
            self,
            "assign {reads} = {asks}{};",
            rival.map(|it| format!(" && !{it}")).unwrap_or_default()
        );
        (reads, wires.swap_remove(0))
    }
}
