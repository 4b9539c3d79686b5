//! Gives memories the words that the user asks for, which may hold several elements.

use super::storage::subject;
use super::{Layout, Memories, Memory, Place};
use crate::analysis::Ranges;
use crate::analysis::affine::Forms;
use crate::analysis::memory::Touch;
use crate::hls::Options;
use crate::hls::interface::{self, Protocol};
use crate::hls::pragmas::{self, Kind, Subject};
use crate::ir::{Graph, Op};

/// The bytes in the widest word.
const MOST_BYTES: u64 = *Options::PORT_BITS.end() as u64 / 8;

impl Memory {
    /// Gives it words of so many bytes, a power of two. Its accesses then share them where they can.
    fn pack(&mut self, bytes: u64) {
        self.element = self.word;
        (self.word, self.is_packed, self.may_be_wire) = (bytes, true, false);
    }
}

impl Layout {
    /// Each object with `array_reshape`: its memory, and the bytes from its first bank to its last.
    fn reshaped(&self, graph: &Graph) -> Vec<(Subject, usize, u64)> {
        let asked = |(&object, &(number, ..)): (_, &(usize, u32, u64))| {
            let subject = subject(self.functions[0], object);
            let spans = pragmas::reshapes(graph, subject)?.into_iter();
            let span = spans.map(|(granule, banks)| granule.saturating_mul(banks.into())).max();
            Some((subject, number, span.unwrap_or(0)))
        };
        self.objects.list.iter().zip(&self.homes).filter_map(asked).collect()
    }

    /// Notes in `kernel` what has become of each `array_reshape`.
    pub fn answer_reshapes(&self, kernel: &mut Graph, memories: &Memories) {
        for (subject, number, span) in self.reshaped(kernel) {
            let memory = &memories.list[number];
            let is_parallel = memory.is_packed || memory.is_held || memory.banking.is_some();
            let reason = match memory.place {
                _ if is_parallel || span == 0 => {
                    pragmas::honour(kernel, subject, Kind::Reshape);
                    continue;
                }
                _ if span > MOST_BYTES => format!("a word has at most {} bits", 8 * MOST_BYTES),
                Place::Shared => "the array is in the shared memory".to_owned(),
                _ => "a stream, or a volatile array, keeps its own words".to_owned(),
            };
            pragmas::refuse(kernel, subject, Kind::Reshape, &reason);
        }
    }
}

/// Gives each array with `array_reshape` a word that holds an element of each of its banks, and all
/// that lies between them.
pub(super) fn reshape(graph: &Graph, accesses: &[Touch], layout: &Layout, memories: &mut Memories) {
    for (_, number, span) in layout.reshaped(graph) {
        let memory = &mut memories.list[number];
        let is_stream = |&index: &usize| interface::asked(graph, index) == Some(Protocol::Stream);
        let is_volatile = |it: &Touch| it.ordered && layout.memories(it.pointer).contains(&number);
        let is_fixed = memory.is_held
            || memory.is_packed
            || memory.fifo.is_some()
            || memory.place == Place::Shared
            || memory.parameters.iter().any(is_stream)
            || accesses.iter().any(is_volatile);
        if !is_fixed && (1..=MOST_BYTES).contains(&span) {
            memory.pack(span.next_power_of_two().max(memory.word));
        }
    }
}

/// Gives the outside memories words of `bits`. A stream's word is agreed with its other end, a
/// scalar output is no memory, and a volatile access must touch only its own bytes.
pub(super) fn pack_ports(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    (layout, memories): (&Layout, &mut Memories),
    bits: u32,
) {
    let mut forms = Forms::new(graph, ranges);
    for (number, memory) in memories.list.iter_mut().enumerate() {
        if !memory.is_outside()
            || memory.is_packed
            || memory.place == Place::Console
            || memory.protocol == Protocol::Stream
        {
            continue;
        }
        let mut own = accesses.iter().filter(|it| layout.memories(it.pointer).contains(&number));
        let is_volatile = own.clone().any(|touch| touch.ordered);
        let sets_scalar = |touch: &Touch| {
            matches!(graph.op(touch.node), Some(Op::Store(_)))
                && touch.size == Some(memory.word as i64)
                && forms.address(touch.pointer).offset.as_constant() == Some(0)
        };
        let is_scalar =
            memory.may_be_wire && memory.place == Place::Parameter && own.all(sets_scalar);
        if !is_volatile && !is_scalar {
            memory.pack((bits / 8).into());
        }
    }
}
