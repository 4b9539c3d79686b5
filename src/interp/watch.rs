//! A record of what each call of one function is given and what it does, to compare hardware with.

use hashbrown::{DefaultHashBuilder, HashSet};
use indexmap::IndexMap;

use super::error::{Error, Result};
use super::image::{Image, little_endian};
use super::memory::wide_start_of;
use crate::ir::Node;

/// How many bytes outside its object a number may lead, and still be taken for a pointer.
const STRAY: i64 = 1 << 16;

/// The most bytes of an object that may be a packed struct.
const SMALL: usize = 256;

/// Which calls to record, and who is told.
pub(crate) struct Watch<'a> {
    pub function: Node,
    /// The variables to record, besides the objects that the arguments point into.
    pub globals: Vec<Option<Node>>,
    /// If set, what pointers in those objects lead to is recorded too, and what pointers in these
    /// variables do. The variables themselves are not.
    pub keepers: Option<Vec<Node>>,
    /// Where the objects start that calls have been given so far.
    pub given: HashSet<u64>,
    pub report: &'a mut dyn FnMut(Observed) -> Result<(), Error>,
}

/// One call.
#[derive(Default)]
pub(crate) struct Observed {
    /// The bytes in a pointer.
    pub pointer_size: usize,
    pub arguments: Vec<Image>,
    /// The address of each of [`Watch::globals`], or 0.
    pub globals: Vec<u64>,
    /// By the address at which each starts.
    pub objects: IndexMap<u64, Snapshot, DefaultHashBuilder>,
    pub result: Option<Image>,
    pub printed: Vec<Printed>,
    pub steps: u64,
    /// Whether it takes a path that never returns. Nothing is then known of what it leaves.
    pub fails: bool,
}

/// An object around a call.
pub(crate) struct Snapshot {
    pub before: Image,
    pub after: Image,
}

/// A call that prints.
pub(crate) struct Printed {
    /// The function's name, then the strings among its arguments.
    pub texts: Vec<Vec<u8>>,
    pub numbers: Vec<u64>,
}

impl Image {
    /// Each number of `size` bytes that may be a pointer, with its offset. Any other number may
    /// look like one of 4 bytes, so in a large object those count only where they are aligned.
    pub(super) fn windows(&self, size: usize) -> impl Iterator<Item = (usize, u64)> {
        let all = self.bytes.windows(size).map(little_endian).enumerate();
        all.step_by(if size == 8 || self.len() <= SMALL { 1 } else { size })
    }
}

impl Observed {
    /// The offset of each pointer in `image`, with [where it leads](Observed::locate).
    pub(crate) fn pointers(&self, image: &Image) -> Vec<(usize, (usize, i64))> {
        let is_near = |&(object, offset): &(usize, i64)| {
            (-STRAY..=self.objects[object].before.len() as i64 + STRAY).contains(&offset)
        };
        let found = image
            .windows(self.pointer_size)
            .filter_map(|(at, n)| Some((at, self.locate(n).filter(is_near)?)));
        let mut pointers: Vec<_> = found.collect();
        pointers.dedup_by(|later, earlier| later.0 < earlier.0 + self.pointer_size);
        pointers
    }

    /// Which of the objects `address` is derived from, and its offset there.
    pub(crate) fn locate(&self, address: u64) -> Option<(usize, i64)> {
        let holds = |(&start, it): (&u64, &Snapshot)| {
            (start..=start + it.before.len() as u64).contains(&address).then_some(start)
        };
        let is_wide = self.pointer_size == 8;
        let start =
            if is_wide { wide_start_of(address) } else { self.objects.iter().find_map(holds)? };
        Some((self.objects.get_index_of(&start)?, address.wrapping_sub(start) as i64))
    }
}
