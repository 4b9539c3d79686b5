//! Connects the accesses of one memory to its two ports.
//!
//! Loads compete for the read port. Stores never do, since the pipelines keep them in order.

use super::interface::{ADDRESS, Usage};
use super::logic::extended;
use super::{Writer, concatenation};
use crate::hls::memory::Memory;
use crate::hls::timing::levels;
use crate::ir::{Hardware, Node};

/// The wires of a queue of stores.
struct Queue {
    held: String,
    addresses: String,
    oldest: String,
    /// The counts and the latest words, as ports, if any load forwards.
    history: Option<String>,
}

/// A load that only waits compares so many bits, since a false alarm costs nothing but time.
const COMPARED: u32 = 12;

/// The one of `choices` whose condition holds. No two do.
fn one_of(width: u32, choices: &[(String, String)]) -> String {
    if let [(_, only)] = choices {
        return only.clone();
    }
    let gated =
        choices.iter().map(|(condition, value)| format!("{{{width}{{{condition}}}}} & {value}"));
    gated.collect::<Vec<_>>().join("\n    | ")
}

impl Writer<'_> {
    pub(super) fn memory(&mut self, memory: &Memory, usage: &Usage, latency: u32) {
        if usage.is_idle() {
            return;
        }
        emit!(self, "// The memory {}.", usage.stem);
        let queue = (!usage.announcements.is_empty()).then(|| self.queue(memory, usage));
        if !usage.loads.is_empty() {
            self.read_port(
                memory,
                usage,
                queue.as_ref(),
                if memory.is_outside() { latency } else { 1 },
            );
        }
        if !usage.stores.is_empty() {
            self.write_port(memory, usage, queue.as_ref());
        }
        if !memory.is_outside() {
            self.ram(memory, usage);
        }
    }

    fn queue(&mut self, memory: &Memory, usage: &Usage) -> Queue {
        let (bits, slots) = (memory.address_bits, memory.queue);
        let [ready, held, addresses, oldest] =
            [("room", 1), ("held", slots), ("queued", slots * bits), ("oldest", bits)].map(
                |(name, width)| self.declare("wire", &format!("{}_{name}", usage.stem), width),
            );
        let mut offers = Vec::new();
        for &announcement in &usage.announcements {
            let inputs = self.inputs(announcement);
            emit!(self, "assign {}_ready = {ready};", inputs[0]);
            offers.push((format!("{}_valid", inputs[0]), inputs[1].clone()));
        }
        let valid = offers.iter().map(|offer| &*offer.0).collect::<Vec<_>>().join(" || ");
        let commits = usage
            .stores
            .iter()
            .map(|&commit| format!("{0}_valid && {0}_ready", self.inputs(commit)[0]));
        let (pop, address) = (commits.collect::<Vec<_>>().join(" || "), one_of(bits, &offers));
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
        let (word, slots, count) = (memory.word as u32, memory.queue, levels(memory.queue + 1, 2));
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

    fn read_port(&mut self, memory: &Memory, usage: &Usage, queue: Option<&Queue>, latency: u32) {
        let (stem, count) = (&usage.stem, usage.loads.len() as u32);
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
            asks.push(self.load(load, (memory, stem, queue), &chosen, &answered));
            addresses.push((chosen, self.inputs(load).swap_remove(1)));
        }
        let address =
            extended(&one_of(memory.address_bits, &addresses), memory.address_bits, ADDRESS);
        emit!(self, "assign {stem}_read_address = {address};");
        match shared {
            Some([chosen, answered]) => {
                let port = format!("{stem}_read_valid, {stem}_read_ready, {stem}_answer_valid");
                let ports =
                    format!("clock, reset, {}, {chosen}, {answered}, {port}", concatenation(&asks));
                self.instance("arbiter", &[count, latency + 1], &ports);
            }
            None => emit!(self, "assign {stem}_read_valid = {};", asks[0]),
        }
    }

    /// Gives the wire with which `load` asks for the port.
    fn load(
        &mut self,
        load: Node,
        (memory, stem, queue): (&Memory, &str, Option<&Queue>),
        chosen: &str,
        answered: &str,
    ) -> String {
        let Some(Hardware::Load { slots, check, forwards, .. }) = self.graph.hardware(load) else {
            unreachable!("it is a load")
        };
        let (inputs, outputs, room) =
            (self.inputs(load), self.outputs(load), self.declare("wire", "room", 1));
        let (from, address, enable, word) =
            (&inputs[0], &inputs[1], &inputs[2], memory.word as u32);
        let (mut asks, asked) = (
            format!("{from}_valid && {enable} && {room}"),
            format!("{chosen} && {stem}_read_ready"),
        );
        let mut answer = format!("{0}_valid, {0}_ready, {1}", outputs[0], outputs[1]);
        if let Some((ignored, Queue { held, addresses, history, .. })) = check.zip(queue) {
            let (collisions, bits) =
                (self.declare("wire", "collisions", memory.queue), memory.address_bits);
            let compared = if forwards { bits } else { bits.min(COMPARED) };
            self.instance(
                "collision",
                &[bits, memory.queue, compared, ignored],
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
                        &[word, memory.queue, levels(memory.queue + 1, 2), ignored, slots],
                        &ports,
                    );
                    answer = stale;
                }
                None => asks += &format!(" && ~|{collisions}"),
            }
        }
        emit!(self, "assign {from}_ready = !{enable} || {asked};");
        self.instance(
            "answers",
            &[8 * word, slots],
            &format!("clock, reset, {room}, {asked}, {answered}, {stem}_answer_data, {answer}"),
        );
        self.let_wire("asks", 1, &asks)
    }

    fn write_port(&mut self, memory: &Memory, usage: &Usage, queue: Option<&Queue>) {
        let (stem, word, bits) = (&usage.stem, memory.word as u32, memory.address_bits);
        let stores: Vec<Vec<String>> =
            usage.stores.iter().map(|&store| self.inputs(store)).collect();
        let operand = |from_end: usize| -> Vec<(String, String)> {
            stores
                .iter()
                .map(|inputs| {
                    (format!("{}_valid", inputs[0]), inputs[inputs.len() - from_end].clone())
                })
                .collect()
        };
        let address = queue.map_or_else(|| one_of(bits, &operand(3)), |queue| queue.oldest.clone());
        let writes: Vec<String> =
            operand(1).iter().map(|(valid, mask)| format!("{valid} && |{mask}")).collect();
        emit!(self, "assign {stem}_write_valid = {};", writes.join(" || "));
        emit!(self, "assign {stem}_write_address = {};", extended(&address, bits, ADDRESS));
        emit!(self, "assign {stem}_write_data = {};", one_of(8 * word, &operand(2)));
        emit!(self, "assign {stem}_write_mask = {};", one_of(word, &operand(1)));
        for inputs in &stores {
            emit!(
                self,
                "assign {}_ready = {stem}_write_ready || ~|{};",
                inputs[0],
                inputs[inputs.len() - 1]
            );
        }
    }
}
