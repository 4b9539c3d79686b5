//! Adds the accesses of whole words, with states that order them no more than they need.
//!
//! Reads follow reads, and writes follow both. A read follows only the last write that it may see,
//! and in a loop not even that: it compares addresses with a few, and takes their bytes if it must.
//! In a memory with a queue, a store is announced among the reads and committed among the writes.

use super::Lowering;
use crate::analysis::Ranges;
use crate::hls::memory::Memories;
use crate::ir::{
    Condition, Constant, Flags, Graph, Hardware, Logic, Node, Op, Type, Use, Value, Words,
};

/// A load is compared with so many of the stores before it, and waits for the others.
const LOOK_BACK: usize = 32;

/// The most stores whose bytes one load takes through logic.
const MOST_BYPASSES: usize = 3;

/// A word that is written.
#[derive(Clone, Copy)]
pub(super) struct Write {
    /// The old node.
    pub node: Node,
    pub index: Value,
    pub data: Value,
    pub mask: Value,
    /// Whether the bits of the mask are all the same.
    pub is_whole: bool,
}

/// The writes of a group so far.
pub(super) struct Earlier {
    /// Their state where the region starts, or its last gamma or theta ends.
    settled: Value,
    /// The stores since then, each with the state after it.
    stores: Vec<(Write, Value)>,
    /// Whether a load has waited for one of those, and so for all stores of earlier iterations.
    is_drained: bool,
}

impl Lowering<'_> {
    /// Goes on from these states, at the start or the end of a region.
    pub(super) fn resume(&mut self, chains: Vec<Value>) {
        let writes = chains.iter().skip(1).step_by(2);
        self.earlier = writes
            .map(|&settled| Earlier { settled, stores: Vec::new(), is_drained: false })
            .collect();
        self.chains = chains;
    }

    /// A state that comes after nothing.
    pub(super) fn unordered(&mut self) -> Value {
        self.new.value(Op::Const(Type::MEM, Constant::Undef), &[])
    }

    /// Makes later reads of `group` wait for all its writes so far.
    pub(super) fn settle(&mut self, group: usize) {
        let settled = self.chains[2 * group + 1];
        self.earlier[group] = Earlier { settled, stores: Vec::new(), is_drained: false };
    }

    /// Starts an iteration of the `old` loop.
    pub(super) fn drain(&mut self, old: Node) {
        for &(memory, distance) in self.layout.drained.get(&old).into_iter().flatten() {
            let group = self.memories.list[memory].group.expect("the memory is written");
            let (memory, writes) = (memory as u32, 2 * group + 1);
            let op = Op::Hardware(Hardware::Drain { memory, distance });
            self.chains[writes] = self.new.value(op, &[self.chains[writes]]);
        }
    }

    /// What comes after a loop that may not end must not be seen before it has. These chains do.
    pub(super) fn barred(&self) -> Vec<usize> {
        let outside = self.memories.list.iter().filter(|memory| memory.is_outside());
        let writes = outside.filter_map(|memory| Some(2 * memory.group? + 1));
        writes.chain([self.chains.len() - 1]).collect()
    }

    pub(super) fn barrier(&mut self) {
        for chain in self.barred() {
            self.chains[chain] =
                self.new.value(Op::Hardware(Hardware::Barrier), &[self.chains[chain]]);
        }
    }

    /// The chain of each `hls::stream`.
    pub(super) fn queue_chains(&self) -> Vec<usize> {
        let queues = self.memories.list.iter().filter(|memory| memory.stream.is_some());
        queues.filter_map(|memory| Some(2 * memory.group? + 1)).collect()
    }

    /// Makes these chains wait for what this region has done with any `hls::stream`, since a reply
    /// may come only after its request.
    pub(super) fn follow_queues(&mut self, waiting: &[usize]) {
        let states = self.queue_chains().into_iter().map(|chain| self.chains[chain]);
        let used: Vec<Value> = states.filter(|&it| self.new.graph.producer(it).is_some()).collect();
        let Some(all) = used.into_iter().reduce(|a, b| self.new.value(Op::Join, &[a, b])) else {
            return;
        };
        for &chain in waiting {
            self.chains[chain] = self.new.value(Op::Join, &[self.chains[chain], all]);
        }
    }

    /// Reads a word for the old `node`.
    pub(super) fn read(&mut self, node: Node, number: usize, index: Value, enable: Value) -> Value {
        let memory = &self.memories.list[number];
        if memory.is_held {
            return self.read_held(number, index);
        }
        let mut bypassed = Vec::new();
        let (chain, state, check) = match memory.group {
            None => (None, self.unordered(), None),
            Some(group) if memory.is_volatile => {
                (Some(2 * group + 1), self.chains[2 * group + 1], None)
            }
            Some(group) => {
                let repeats = self.old.ancestors(node).any(|around| self.old.is_theta(around));
                let most = if repeats && !memory.is_prompt() { MOST_BYPASSES } else { 0 };
                let (written, passed) = self.last_seen(node, group, most, &mut bypassed);
                let state = self.new.value(Op::Join, &[self.chains[2 * group], written]);
                let earlier = &mut self.earlier[group];
                earlier.is_drained |= written != earlier.settled;
                let is_checked = memory.store_slots > 0
                    && !earlier.is_drained
                    && self.layout.checked.contains(&node);
                (Some(2 * group), state, is_checked.then_some(passed))
            }
        };
        let ty = self.new.int_type(8 * memory.word as u32);
        let op = Op::Hardware(Hardware::Load {
            memory: number as u32,
            port: 0,
            yields: false,
            slots: 1,
            check,
            forwards: false,
            ty,
        });
        let outputs = self.new.node(op, Flags::empty(), &[state, index, enable]);
        chain.inspect(|&chain| self.chains[chain] = outputs[0]);
        bypassed.iter().rev().fold(outputs[1], |word, write| self.bypass(write, index, word))
    }

    /// The state after the last store that `load` waits for, and how many came since. Those of them
    /// that it may see, `most` at the most, go to `bypassed`, the latest first.
    fn last_seen(
        &self,
        load: Node,
        group: usize,
        most: usize,
        bypassed: &mut Vec<Write>,
    ) -> (Value, u32) {
        let Earlier { settled, stores, .. } = &self.earlier[group];
        for (passed, &(write, state)) in stores.iter().rev().enumerate() {
            let is_seen = self.layout.may_read(self.old, load, write.node);
            if passed == LOOK_BACK || is_seen && bypassed.len() == most {
                return (state, passed as u32);
            }
            bypassed.extend(is_seen.then_some(write));
        }
        (*settled, stores.len() as u32)
    }

    /// The `word` at `index`, as it is after `write`.
    pub(super) fn bypass(&mut self, write: &Write, index: Value, word: Value) -> Value {
        let logic = &mut self.new;
        let (width, collides) =
            (logic.width(word), logic.compare(Condition::Eq, &write.index, &index));
        let (lane, start) = (if write.is_whole { width } else { 8 }, logic.int(width, 0));
        (0..width / lane).fold(start, |merged, at| {
            let is_written = logic.bits(write.mask, at, 1);
            let hits = logic.gated(is_written, collides);
            let [new, old] = [write.data, word].map(|word| logic.bits(word, at * lane, lane));
            let latest = logic.choose(hits, new, old);
            let latest = logic.placed(latest, at * lane, width);
            logic.merge(merged, latest)
        })
    }

    /// Writes the bytes of a word that the mask picks.
    pub(super) fn write(&mut self, number: usize, write: Write) {
        if self.memories.list[number].is_held {
            return self.write_held(number, write);
        }
        let Write { index, data, mask, .. } = write;
        self.piecewise.extend((!write.is_whole).then_some(number));
        let (memory, number) = (&self.memories.list[number], number as u32);
        let group = memory.group.expect("a memory that is written has a group");
        let [reads, writes] = [2 * group, 2 * group + 1];
        if memory.store_slots > 0 {
            let announce = Op::Hardware(Hardware::Announce(number));
            self.chains[reads] = self.new.value(announce, &[self.chains[reads], index]);
        }
        let state = self.new.value(Op::Join, &[self.chains[reads], self.chains[writes]]);
        self.chains[writes] = match memory.store_slots {
            0 => self.new.value(Op::Hardware(Hardware::Store(number)), &[state, index, data, mask]),
            _ => self.new.value(Op::Hardware(Hardware::Commit(number)), &[state, data, mask]),
        };
        self.earlier[group].stores.push((write, self.chains[writes]));
    }
}

/// Gives all the addresses of a memory the fewest bits that hold each.
pub(super) fn cut_addresses(graph: &mut Graph, memories: &mut Memories) {
    let addressed = |node: Node| match graph.hardware(node)? {
        Hardware::Commit(_) => None,
        op => Some((node, op.memory()? as usize)),
    };
    let accesses: Vec<_> = graph.nodes_within(graph.root()).filter_map(addressed).collect();
    let ranges = Ranges::new(graph);
    for &(node, number) in &accesses {
        let address = graph.input(node, 1);
        let all = graph.types().width(graph.ty(address)).expect("an address is an integer");
        let needed = ranges.facts(address).map_or(all, |facts| facts.significant_bits(false));
        let bits = &mut memories.list[number].address_bits;
        *bits = needed.max(*bits);
    }
    for (node, number) in accesses {
        let (address, region) = (graph.input(node, 1), graph.parent(node));
        let cut = Logic::new(graph, region).fit(address, memories.list[number].address_bits);
        graph.set_origin(Use::Input(node, 1), cut);
    }
}
