//! Gives memories the words that the user asks for, which may hold several elements.

use super::{Layout, Memories, Memory, Place};
use crate::analysis::Ranges;
use crate::analysis::affine::Forms;
use crate::analysis::memory::Touch;
use crate::hls::interface::Protocol;
use crate::ir::{Graph, Op};

impl Memory {
    /// Gives it words of so many bytes, a power of two. Its accesses then share them where they can.
    pub fn pack(&mut self, bytes: u64) {
        (self.word, self.is_packed, self.may_be_wire) = (bytes, true, false);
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
