//! Where the objects of each call lie in the bench's memory.
//!
//! That memory is also the circuit's shared one, if it has any. Then its variables have fixed
//! addresses, and an object stays where it is while a pointer that the circuit has kept leads to
//! it.

use hashbrown::HashMap;

use crate::hls::interface::Protocol;
use crate::hls::memory::{Memories, WIDEST};
use crate::interp::Observed;

/// A circuit that is given addresses may test them for more.
const LINE: u64 = 64;

/// The bytes in the bench's words. Objects start at multiples of this, so no word lies in two.
pub(super) fn widest_word(memories: &Memories) -> u64 {
    let addressed = memories.list.iter().filter(|memory| memory.protocol != Protocol::Stream);
    addressed.map(|memory| memory.word).fold(WIDEST, u64::max)
}

/// The start of each object of the last call, by its address and size in the interpreter.
#[derive(Default)]
pub(super) struct Space(HashMap<(u64, u64), u64>);

/// The shared memory's variables: their addresses in the interpreter, their starts, and their end.
pub(super) struct Fixed {
    pub starts: HashMap<u64, u64>,
    pub end: u64,
}

impl Space {
    /// The start of each object, in order.
    pub fn place(&mut self, observed: &Observed, fixed: Option<&Fixed>, word: u64) -> Vec<u64> {
        let keys =
            observed.objects.iter().map(|(&at, object)| (at, object.before.bytes.len() as u64));
        let known = |key: (u64, u64)| fixed?.starts.get(&key.0).or(self.0.get(&key)).copied();
        let mut taken: Vec<_> = keys.clone().filter_map(|key| Some((known(key)?, key.1))).collect();
        taken.sort_unstable();
        let mut taken = taken.into_iter().peekable();
        // A byte is left free after each, for a pointer to its end.
        let after = |end: u64| {
            (end + 1).next_multiple_of(if fixed.is_some() { LINE.max(word) } else { word })
        };
        let mut free = fixed.map_or(0, |fixed| after(fixed.end));
        let mut find_room = |size: u64| {
            while let Some((start, size)) = taken.next_if(|&(start, _)| start <= free + size) {
                free = free.max(after(start + size));
            }
            let start = free;
            free = after(start + size);
            start
        };
        let starts: Vec<u64> =
            keys.clone().map(|key| known(key).unwrap_or_else(|| find_room(key.1))).collect();
        self.0 = keys.zip(starts.iter().copied()).collect();
        starts
    }
}
