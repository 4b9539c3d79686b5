//! Makes registers of the small memories on the chip, where calls overlap or a pragma asks for it.
//!
//! A call can use all their words at once, and the next one sees what it leaves in the next cycle.

use super::{Layout, Memories, Memory, Object, Place, alignment};
use crate::analysis::Ranges;
use crate::analysis::affine::Forms;
use crate::analysis::memory::Touch;
use crate::hls::interface;
use crate::hls::pragmas::{self, Medium, Pipelining};
use crate::ir::{Graph, Node, Op};

/// An access whose index varies takes a mux of all words, so there may be only so many.
const FEW_WORDS: u64 = 32;
/// That is so if the array is partitioned completely.
const FEW_IF_ASKED: u64 = 256;
/// The most bytes in registers that are all accessed at constant offsets, as a delay line is.
const MOST_BYTES: u64 = 4096;

impl Memory {
    /// How many words it keeps from call to call, if it is held.
    pub fn registers(&self) -> usize {
        if self.is_held && !self.variables.is_empty() { self.words().count() } else { 0 }
    }
}

/// If the calls are to overlap, the cycles from one to the next that would do.
pub(in crate::hls) fn overlap(kernel: &Graph, top: Node) -> Option<u32> {
    let asked = match pragmas::pipelining(kernel, top) {
        Some(Pipelining::On(interval)) => Some(interval.unwrap_or(1)),
        Some(Pipelining::Off) => None,
        None => pragmas::is_dataflow(kernel, top).then_some(1),
    };
    asked.filter(|_| !interface::has_registers(kernel))
}

pub(super) fn hold(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    layout: &Layout,
    memories: &mut Memories,
) {
    let mut forms = Forms::new(graph, ranges);
    let (overlaps, homes) =
        (memories.overlap.is_some(), layout.objects.list.iter().zip(&layout.homes));
    let asked = homes
        .filter(|it| matches!(*it.0, Object::Node(node) if pragmas::is_registers(graph, node)));
    let asked: Vec<usize> = asked.map(|it| it.1.0).collect();
    let on_chip = memories.list.iter_mut().enumerate().filter(|it| !it.1.is_outside());
    for (number, memory) in on_chip {
        let few = match memory.storage.medium {
            _ if memory.fifo.is_some() => continue,
            Some(Medium::Blocks | Medium::Luts) => continue,
            _ if asked.contains(&number) => FEW_IF_ASKED,
            _ if overlaps => FEW_WORDS,
            _ => continue,
        };
        let own = accesses.iter().filter(|it| layout.memories(it.pointer).contains(&number));
        let is_in_top = |it: &Touch| graph.enclosing_symbol(it.node) == Some(layout.functions[0]);
        let changes = own.clone().any(|it| it.writes || memory.place == Place::Hosted);
        if !changes || !own.clone().all(is_in_top) {
            continue;
        }
        let is_fixed = |touch: &Touch| {
            let offset = layout.offset(graph, &mut forms, touch.pointer);
            touch.size.is_some() && offset.is_some_and(|it| it.as_constant().is_some())
        };
        let most = if own.clone().all(is_fixed) { MOST_BYTES } else { few * memory.word };
        memory.is_held = (1..=most).contains(&memory.size);
        memory.is_registers |= memory.is_held;
        if memory.is_held && memory.place == Place::Chip {
            // Fields in one register would wait for each other.
            let scalars =
                own.filter(|it| matches!(graph.op(it.node), Some(Op::Load(..) | Op::Store(_))));
            let sizes = scalars.filter_map(|it| Some(it.size? as u64));
            memory.word = sizes.fold(memory.word, alignment);
        }
    }
}
