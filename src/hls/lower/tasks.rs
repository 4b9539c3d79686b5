//! What tasks need: accesses of their queues, which have no addresses, and marks for their buffers.

use super::Lowering;
use super::order::Write;
use crate::hls::timing::width;
use crate::ir::{Flags, Graph, Hardware, Node, Op, Region, Type, Value};

const FREE: &str = "hls.free";

/// Lets a gamma or theta start before those ahead of it are done with streams on other ports.
pub(in crate::hls) fn free_of_ports(kernel: &mut Graph, node: Node) {
    kernel.set_note(node, FREE, "").expect("the node is in the graph");
}

impl Lowering<'_> {
    /// Comes ahead of the gamma or theta for the `old` node.
    pub(super) fn follow_ports(&mut self, old: Node) {
        if self.old.note(self.old.notes(old), FREE).is_none() {
            self.follow_queues(&self.queue_chains());
        }
    }

    /// Marks the memories whose halves take turns with each pass through the `old` region.
    pub(super) fn take_turns(&mut self, old: Region) {
        for scratch in self.layout.scratches.iter().filter(|it| it.region == old) {
            let memory = &self.memories.list[scratch.memory];
            if let Some(group) = memory.group.filter(|_| memory.is_double) {
                let (op, writes) = (Hardware::Turn(scratch.memory as u32), 2 * group + 1);
                self.chains[writes] = self.new.value(Op::Hardware(op), &[self.chains[writes]]);
            }
        }
    }

    /// The number of the queue that `pointer` leads to.
    pub(super) fn fifo_at(&self, pointer: Value) -> Option<usize> {
        self.memories.list[self.layout.memories(pointer).pop()?].fifo
    }

    pub(super) fn use_fifo(&mut self, node: Node, number: usize) {
        let turn = self.layout.turns.get(&node).map_or(std::slice::from_ref(&node), Vec::as_slice);
        turn.iter().for_each(|&access| self.step_fifo(access, number));
    }

    /// If the queue has a mark for its end, a load of an `i1` asks whether a value comes before it.
    fn step_fifo(&mut self, node: Node, number: usize) {
        let (old, fifo) = (self.old, &self.memories.fifos[number]);
        let enable = self.guard.unwrap_or_else(|| self.new.int(1, 1));
        let Some(&Op::Load(loaded, _)) = old.op(node) else {
            let (index, data) = (self.new.int(1, 0), self.one(old.input(node, 1)));
            let data = self.new.fit(data, fifo.bits);
            return self
                .write(fifo.tail, Write { node, index, data, mask: enable, is_whole: true });
        };
        let chain = 2 * self.memories.list[fifo.head].group.expect("an end is a group") + 1;
        let (peeks, ty) = (fifo.has_end && loaded == Type::I1, self.new.int_type(fifo.bits));
        let op = Op::Hardware(Hardware::Pop { memory: fifo.head as u32, peeks, ty });
        let outputs = self.new.node(op, Flags::empty(), &[self.chains[chain], enable]);
        self.chains[chain] = outputs[0];
        let value = if peeks {
            let is_end = self.new.bits(outputs[1], fifo.bits - 1, 1);
            self.new.not(is_end)
        } else {
            self.new.fit(outputs[1], width(old, loaded))
        };
        self.define(old.output(node, 0), [value].into_iter().collect());
    }
}
