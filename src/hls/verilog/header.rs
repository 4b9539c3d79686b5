//! The comment that tells whoever connects a module what is behind its ports.

use super::boundary::{Boundary, Usage};
use super::names::plain;
use super::printable;
use crate::hls::Options;
use crate::hls::interface::Protocol;
use crate::hls::memory::{Memories, Memory, Place};

pub(super) fn write(memories: &Memories, boundary: &Boundary, options: &Options) -> String {
    let mut lines = vec![format!(
        "Written by rivus, for {} with a clock period of {} ns and a memory latency of {}.",
        printable(options.device.name()),
        options.clock_period,
        options.memory_latency
    )];
    if memories.overlap.is_some() {
        lines.push(
            "Calls overlap: one may start before another is done, and they end in order.".into(),
        );
    }
    for (memory, usage) in memories.list.iter().zip(&boundary.memories) {
        if memory.place == Place::Shared || !usage.is_idle() {
            lines.extend(describe(memory, usage, boundary, options));
        }
    }
    lines.extend(boundary.failures.iter().map(|failure| printable(&format!("error = {failure}."))));
    lines.iter().map(|line| format!("// {line}\n")).collect()
}

fn describe(memory: &Memory, usage: &Usage, boundary: &Boundary, options: &Options) -> Vec<String> {
    let (stem, mut lines) = (&usage.stem, Vec::new());
    let reset = match memory.is_restored(options) {
        true => "reset restores it",
        false => "reset leaves it as it is",
    };
    let signals = match memory.protocol {
        Protocol::Axi => format!("m_axi_{stem}_*"),
        _ => format!("{stem}_*"),
    };
    lines.push(match memory.place {
        _ if memory.protocol == Protocol::Wire => {
            format!("{stem}_out: a scalar, good while {stem}_out_valid is high.")
        }
        _ if memory.fifo.is_some() => return lines,
        _ if memory.protocol == Protocol::Stream => format!("{stem}_t*: a stream."),
        Place::Parameter | Place::Global => {
            format!(
                "{signals}: a memory of its own, that shares no written byte with another port."
            )
        }
        Place::Shared => format!(
            "{signals}: one memory of up to 2 GiB. A pointer is a byte's address; null is 0."
        ),
        Place::Console => format!("{stem}_*: what is printed."),
        Place::Hosted => {
            let turn = boundary.host_turn();
            format!("{stem}_host_*: on the chip, and usable while {turn} is high; {reset}.")
        }
        Place::Chip if memory.has_state() => format!("{stem}: on the chip; {reset}."),
        Place::Chip => return lines,
    });
    if memory.is_outside() && memory.word > memory.element {
        let bits = 8 * memory.word;
        lines.push(format!(
            "  Its words have {bits} bits; a read takes all of one, even past an object's end."
        ));
    }
    if memory.place == Place::Shared {
        let ports = boundary.numbers.iter().filter(|(index, _)| memory.parameters.contains(index));
        lines.extend(ports.map(|(_, port)| format!("  {} is an address in it.", port.name)));
        lines.extend(memory.variables.iter().map(|variable| {
            let (name, end) = (plain(&variable.name), variable.start + variable.size);
            format!("  {name} takes its bytes from {} up to {end}.", variable.start)
        }));
    }
    if let Some(file) = boundary.contents_file(memory, usage) {
        lines.push(format!("  Its first words start as in {file}."));
    }
    lines
}
