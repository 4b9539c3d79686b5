//! The comment that tells whoever connects a module what is behind its ports.

use super::interface::{Interface, Usage};
use super::names::plain;
use crate::hls::Options;
use crate::hls::memory::{Memories, Memory, Place};

pub(super) fn write(memories: &Memories, interface: &Interface, options: &Options) -> String {
    let mut lines = vec![format!(
        "Written by rivus, for a clock period of {} ns and a memory latency of {}.",
        options.clock_period, options.memory_latency
    )];
    for (memory, usage) in memories.list.iter().zip(&interface.memories) {
        if memory.place == Place::Shared || !usage.is_idle() {
            lines.extend(describe(memory, usage, interface, options));
        }
    }
    lines.extend(interface.failures.iter().map(|failure| {
        let text = format!("error = {failure}.");
        text.replace(|c: char| !(c.is_ascii_graphic() || c == ' '), "?")
    }));
    lines.iter().map(|line| format!("// {line}\n")).collect()
}

fn describe(
    memory: &Memory,
    usage: &Usage,
    interface: &Interface,
    options: &Options,
) -> Vec<String> {
    let (stem, mut lines) = (&usage.stem, Vec::new());
    let reset = match options.restores(memory) {
        true => "reset restores it",
        false => "reset leaves it as it is",
    };
    lines.push(match memory.place {
        Place::Parameter | Place::Global => {
            format!("{stem}_*: a memory of its own, that shares no written byte with another port.")
        }
        Place::Shared => format!(
            "{stem}_*: one memory of up to 2 GiB. A pointer is a byte's address; null is 0."
        ),
        Place::Console => format!("{stem}_*: what is printed."),
        Place::Hosted => {
            format!("{stem}_host_*: on the chip, and usable while start_ready is high; {reset}.")
        }
        Place::Chip if memory.has_state() => format!("{stem}: on the chip; {reset}."),
        Place::Chip => return lines,
    });
    if memory.place == Place::Shared {
        let ports = interface.numbers.iter().filter(|(index, _)| memory.parameters.contains(index));
        lines.extend(ports.map(|(_, port)| format!("  {} is an address in it.", port.name)));
        lines.extend(memory.variables.iter().map(|variable| {
            let (name, end) = (plain(&variable.name), variable.start + variable.size);
            format!("  {name} takes its bytes from {} up to {end}.", variable.start)
        }));
    }
    if let Some(file) = interface.contents_file(memory, usage) {
        lines.push(format!("  Its first words start as in {file}."));
    }
    lines
}
