//! Whether the bench may start a call while those before it still run.
//!
//! A caller may do so if it need not touch what the circuit reads: each such memory is where it
//! was, and holds what the call before has left there.

use crate::hls::Circuit;
use crate::hls::interface::Protocol;

/// The bytes of a memory's object around a call, and where its pointer points among them.
pub(super) struct Window {
    pub base: i64,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// The windows of the last call, for each outside memory that the circuit reads.
#[derive(Default)]
pub(super) struct Sequel(Option<Vec<Window>>);

impl Sequel {
    /// Whether the call with these windows, by the numbers of the memories, goes on from the last.
    pub fn goes_on(&mut self, circuit: &Circuit, window: impl Fn(usize) -> Window) -> bool {
        if circuit.memories.overlap.is_none() {
            return false;
        }
        let memories = circuit.memories.list.iter().zip(&circuit.boundary.memories).enumerate();
        let read = memories.filter(|(_, it)| it.0.is_outside() && !it.1.loads.is_empty());
        let last = self.0.replace(read.clone().map(|(number, _)| window(number)).collect());
        let Some((last, own)) = last.zip(self.0.as_ref()) else { return false };
        read.zip(last.iter().zip(own)).all(|((_, (memory, usage)), (last, own))| {
            let is_queue = memory.stream.is_some();
            // An array that is a stream starts anew in each call.
            (memory.protocol != Protocol::Stream || is_queue)
                && (last.base, &last.after) == (own.base, &own.before)
                && (is_queue || !usage.stores.is_empty() || last.before == last.after)
        })
    }
}
