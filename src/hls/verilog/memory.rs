//! Connects the accesses of one memory to its ports.
//!
//! Loads compete for a port. Stores never do, since the pipelines keep them in order.

use super::boundary::{ADDRESS, Usage};
use super::logic::extended;
use super::signals::{Channel, all, any, one_of};
use super::{Writer, concatenation};
use crate::device::levels;
use crate::hls::interface::Protocol;
use crate::hls::memory::Memory;
use crate::ir::{Hardware, Node};

/// The wires of a queue of stores.
pub(super) struct Queue {
    held: String,
    addresses: String,
    oldest: String,
    /// The counts and the latest words, as ports, if any load forwards.
    history: Option<String>,
}

/// A load that only waits compares so many bits, since a false alarm costs nothing but time.
const COMPARED: u32 = 12;

/// What the stores of a memory write in a cycle.
pub(super) struct Writes {
    pub is_made: String,
    pub address: String,
    pub data: String,
    /// All 0 unless one is made.
    pub mask: String,
}

impl Writer<'_> {
    pub(super) fn memory(&mut self, memory: &Memory, usage: &Usage) {
        if usage.is_idle() || memory.is_held || memory.fifo.is_some() {
            return;
        }
        emit!(self, "// The memory {}.", usage.stem);
        for signal in usage.named(usage.inner_signals(memory)) {
            self.declare_in(0, "wire", &signal.name, signal.width);
        }
        let queue = (!usage.announcements.is_empty()).then(|| self.queue(memory, usage));
        if memory.is_prompt() {
            self.prompt_ports(memory, usage, queue.as_ref());
        } else {
            self.read_port(memory, usage, queue.as_ref());
            self.write_port(memory, usage, queue.as_ref());
        }
        if memory.protocol == Protocol::Stream {
            self.stream(memory, usage);
        } else if !memory.is_outside() {
            self.ram(memory, usage);
        }
    }

    fn queue(&mut self, memory: &Memory, usage: &Usage) -> Queue {
        let (bits, slots) = (memory.address_bits, memory.store_slots);
        let [ready, held, addresses, oldest] =
            [("room", 1), ("held", slots), ("queued", slots * bits), ("oldest", bits)].map(
                |(name, width)| self.declare("wire", &format!("{}_{name}", usage.stem), width),
            );
        let mut offers = Vec::new();
        for &announcement in &usage.announcements {
            let (from, mut wires) = self.operands(announcement);
            self.set_ready(&from, &ready);
            offers.push((from.valid, wires.remove(0)));
        }
        let valid = any(offers.iter().map(|offer| offer.0.clone()));
        let commits = usage.stores.iter().map(|&commit| self.operands(commit).0.moves());
        let (pop, address) = (any(commits), one_of(bits, &offers));
        let ports = format!(
            "clock, reset, {valid}, {ready}, {address}, {pop}, {oldest}, {held}, {addresses}"
        );
        self.instance("stores", &[bits, slots], &ports);
        let forwards = |&load: &Node| {
            matches!(self.graph.hardware(load), Some(Hardware::Load { forwards: true, .. }))
        };
        let push = format!("({valid}) && {ready}");
        let history = usage
            .loads
            .iter()
            .any(forwards)
            .then(|| self.history(memory, &usage.stem, &push, &pop));
        Queue { held, addresses, oldest, history }
    }

    /// Keeps the words that were written last, and gives the ports that tell of them.
    fn history(&mut self, memory: &Memory, stem: &str, push: &str, pop: &str) -> String {
        let (word, slots, count) =
            (memory.word as u32, memory.store_slots, levels(memory.store_slots + 1, 2));
        let wires = [("announced", count), ("committed", count), ("history", 9 * word * slots)];
        let wires = wires
            .map(|(name, width)| self.declare("wire", &format!("{stem}_{name}"), width))
            .join(", ");
        let written = format!("{stem}_write_data, {stem}_write_mask");
        self.instance(
            "history",
            &[word, slots, count],
            &format!("clock, reset, {push}, {pop}, {written}, {wires}"),
        );
        wires
    }

    fn read_port(&mut self, memory: &Memory, usage: &Usage, queue: Option<&Queue>) {
        let (stem, count) = (&usage.stem, usage.loads.len() as u32);
        if count == 0 {
            return;
        }
        let shared = (count > 1).then(|| {
            ["chosen", "answered"]
                .map(|name| self.declare("wire", &format!("{stem}_{name}"), count))
        });
        let (mut asks, mut addresses) = (Vec::new(), Vec::new());
        for (index, &load) in usage.loads.iter().enumerate() {
            let [chosen, answered] = match &shared {
                Some(vectors) => vectors.each_ref().map(|vector| format!("{vector}[{index}]")),
                None => [format!("{stem}_read_valid"), format!("{stem}_answer_valid")],
            };
            let [asked, word] =
                [format!("{chosen} && {stem}_read_ready"), format!("{stem}_answer_data")];
            let own = self.load(load, memory, queue, [&asked, &answered, &word]);
            asks.push(self.let_wire("asks", 1, &own));
            addresses.push((chosen, self.operands(load).1.swap_remove(0)));
        }
        let address =
            extended(&one_of(memory.address_bits, &addresses), memory.address_bits, ADDRESS);
        emit!(self, "assign {stem}_read_address = {address};");
        match shared {
            Some([chosen, answered]) => {
                let port = format!("{stem}_read_valid, {stem}_read_ready, {stem}_answer_valid");
                let ports =
                    format!("clock, reset, {}, {chosen}, {answered}, {port}", concatenation(&asks));
                self.instance("arbiter", &[count, memory.latency + 1], &ports);
            }
            None => emit!(self, "assign {stem}_read_valid = {};", asks[0]),
        }
    }

    /// Keeps the answers of `load`, given when it has `asked`, and when and what it is `answered`.
    /// Gives when it wants the port.
    pub(super) fn load(
        &mut self,
        load: Node,
        memory: &Memory,
        queue: Option<&Queue>,
        [asked, answered, data]: [&str; 3],
    ) -> String {
        let Some(Hardware::Load { slots, check, forwards, .. }) = self.graph.hardware(load) else {
            unreachable!("it is a load")
        };
        let ((from, wires), (to, outputs)) = (self.operands(load), self.results(load));
        let (address, enable, word) = (&wires[0], &wires[1], memory.word as u32);
        let room = self.declare("wire", "room", 1);
        let mut asks = all(&[&from.valid, enable, &room]);
        let mut answer = format!("{}, {}, {}", to.valid, to.ready, outputs[0]);
        if let Some((ignored, Queue { held, addresses, history, .. })) = check.zip(queue) {
            let (collisions, bits) =
                (self.declare("wire", "collisions", memory.store_slots), memory.address_bits);
            let compared = if forwards { bits } else { bits.min(COMPARED) };
            self.instance(
                "collision",
                &[bits, memory.store_slots, compared, ignored],
                &format!("{held}, {addresses}, {address}, {collisions}"),
            );
            match history.as_ref().filter(|_| forwards) {
                Some(history) => {
                    let stale = [("stale_valid", 1), ("stale_ready", 1), ("stale", 8 * word)]
                        .map(|(name, width)| self.declare("wire", name, width))
                        .join(", ");
                    let ports = format!(
                        "clock, reset, {asked}, {collisions}, {history}, {stale}, {answer}"
                    );
                    self.instance(
                        "forward",
                        &[
                            word,
                            memory.store_slots,
                            levels(memory.store_slots + 1, 2),
                            ignored,
                            slots,
                        ],
                        &ports,
                    );
                    answer = stale;
                }
                None => asks += &format!(" && ~|{collisions}"),
            }
        }
        self.set_ready(&from, &format!("!{enable} || {asked}"));
        let ports = format!("clock, reset, {room}, {asked}, {answered}, {data}, {answer}");
        self.instance("answers", &[8 * word, slots], &ports);
        asks
    }

    pub(super) fn writes(
        &mut self,
        memory: &Memory,
        usage: &Usage,
        queue: Option<&Queue>,
    ) -> Writes {
        let word = memory.word as u32;
        let stores: Vec<_> = usage.stores.iter().map(|&store| self.operands(store)).collect();
        let operand = |from_end: usize| -> Vec<(String, String)> {
            let own = |(from, wires): &(Channel, Vec<String>)| {
                (from.valid.clone(), wires[wires.len() - from_end].clone())
            };
            stores.iter().map(own).collect()
        };
        let masks =
            operand(1).into_iter().map(|(valid, mask)| format!("{{{word}{{{valid}}}}} & {mask}"));
        Writes {
            is_made: any(operand(1).iter().map(|(valid, mask)| format!("{valid} && |{mask}"))),
            address: queue
                .map_or_else(|| one_of(memory.address_bits, &operand(3)), |it| it.oldest.clone()),
            data: self.picked(&operand(2)),
            mask: masks.collect::<Vec<_>>().join(" | "),
        }
    }

    fn write_port(&mut self, memory: &Memory, usage: &Usage, queue: Option<&Queue>) {
        if usage.stores.is_empty() {
            return;
        }
        let (stem, Writes { is_made, address, data, mask }) =
            (&usage.stem, self.writes(memory, usage, queue));
        emit!(self, "assign {stem}_write_valid = {is_made};");
        emit!(
            self,
            "assign {stem}_write_address = {};",
            extended(&address, memory.address_bits, ADDRESS)
        );
        emit!(self, "assign {stem}_write_data = {data};");
        emit!(self, "assign {stem}_write_mask = {mask};");
        for &store in &usage.stores {
            let (from, wires) = self.operands(store);
            self.set_ready(&from, &format!("{stem}_write_ready || ~|{}", wires[wires.len() - 1]));
        }
    }
}
