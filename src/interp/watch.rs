//! Records what each call of one function is given and what it does, to compare hardware with.

use hashbrown::DefaultHashBuilder;
use indexmap::IndexMap;

use super::code::{CallSite, Code};
use super::error::{Error, Result};
use super::image::{Image, Word, narrow_width, word_count};
use super::link::Function;
use super::machine::Machine;
use super::memory::Memory;
use crate::ir::{Library, Node, Type, mask};

/// How many bytes outside its object a number may lead, and still be taken for a pointer.
const STRAY: i64 = 1 << 16;

/// Which calls to record, and who is told.
pub(crate) struct Watch<'a> {
    pub function: Node,
    /// The variables to record, besides the objects that the arguments point into.
    pub globals: Vec<Option<Node>>,
    /// If set, what pointers in those objects lead to is recorded too, and what pointers in these
    /// variables do. The variables themselves are not.
    pub keepers: Option<Vec<Node>>,
    pub report: &'a mut dyn FnMut(Observed) -> Result<(), Error>,
}

/// One call.
#[derive(Default)]
pub(crate) struct Observed {
    pub arguments: Vec<Image>,
    /// The address of each of [`Watch::globals`], or 0.
    pub globals: Vec<u64>,
    /// By the address at which each starts.
    pub objects: IndexMap<u64, Snapshot, DefaultHashBuilder>,
    pub result: Option<Image>,
    pub printed: Vec<Printed>,
    pub steps: u64,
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
    /// The number in each run of eight bytes, with its offset. A pointer may lie at any.
    fn windows(&self) -> impl Iterator<Item = (usize, u64)> {
        let number = |bytes: &[u8]| u64::from_le_bytes(bytes.try_into().expect("there are eight"));
        self.bytes.windows(8).map(number).enumerate()
    }
}

impl Observed {
    /// The offset of each pointer in `image`, with [where it leads](Observed::locate).
    pub(crate) fn pointers(&self, image: &Image) -> Vec<(usize, (usize, i64))> {
        let is_near = |&(object, offset): &(usize, i64)| {
            (-STRAY..=self.objects[object].before.len() as i64 + STRAY).contains(&offset)
        };
        let found =
            image.windows().filter_map(|(at, n)| Some((at, self.locate(n).filter(is_near)?)));
        let mut pointers: Vec<_> = found.collect();
        pointers.dedup_by(|later, earlier| later.0 < earlier.0 + 8);
        pointers
    }

    /// Which of the objects `address` is derived from, and its offset there.
    pub(crate) fn locate(&self, address: u64) -> Option<(usize, i64)> {
        let start = Memory::start_of(address);
        Some((self.objects.get_index_of(&start)?, address.wrapping_sub(start) as i64))
    }
}

impl<'m> Machine<'m, '_> {
    /// Whether a call of `function` is to be recorded, which those within one are not.
    pub(super) fn watches(&self, function: &Function) -> bool {
        self.observed.is_none() && self.watch.as_ref().is_some_and(|w| w.function == function.node)
    }

    /// Runs and records a call. `passed` are its words before any argument was copied.
    pub(super) fn call_watched(
        &mut self,
        (function, code): (&Function, &'m Code),
        passed: &[Word],
        words: &[Word],
    ) -> Result<Vec<Word>> {
        let (signature, fuel) = (self.signature(function.ty), self.fuel);
        let (mut observed, mut rest) = (Observed::default(), passed);
        let watch = self.watch.as_ref().expect("the call is watched");
        let address = |&node: &Node| self.program.address(self.graph.output(node, 0)).unwrap_or(0);
        observed.globals =
            watch.globals.iter().map(|node| node.as_ref().map_or(0, address)).collect();
        let keepers: Option<Vec<u64>> =
            watch.keepers.as_ref().map(|all| all.iter().map(address).collect());
        let mut addresses = observed.globals.clone();
        for &ty in &signature.params {
            let own;
            (own, rest) = rest.split_at(word_count(self.graph.types(), ty));
            addresses.extend((ty == Type::PTR).then(|| own[0].bits));
            observed.arguments.push(self.image_of(ty, own));
        }
        observed.objects = self.snapshots(addresses, keepers.as_deref());

        self.observed = Some(observed);
        let result = self.call_with(code, words)?;
        let mut observed = self.observed.take().unwrap_or_default();
        for (&address, object) in &mut observed.objects {
            object.after = self.memory.read(address, object.before.len() as u64)?;
            self.forget_dangling(object);
        }
        observed.result = signature.result.map(|ty| self.image_of(ty, &result));
        observed.steps = fuel - self.fuel;
        (self.watch.as_mut().expect("the call is watched").report)(observed)?;
        Ok(result)
    }

    /// The objects that `addresses` lead into, as they are now; see [`Watch::keepers`].
    fn snapshots(
        &self,
        mut addresses: Vec<u64>,
        keepers: Option<&[u64]>,
    ) -> IndexMap<u64, Snapshot, DefaultHashBuilder> {
        let (mut objects, mut next) = (IndexMap::default(), 0);
        addresses.retain(|&address| address != 0);
        addresses.extend(keepers.into_iter().flatten());
        while let Some(start) = addresses.get(next).copied().map(Memory::start_of) {
            next += 1;
            if let Some((image, _)) =
                self.memory.get(start, 0).filter(|_| !objects.contains_key(&start))
            {
                objects.insert(start, Snapshot { before: image.clone(), after: Image::default() });
                if keepers.is_some() {
                    let numbers = image.windows().map(|(_, number)| number);
                    addresses.extend(numbers.filter(|&number| self.memory.is_address(number)));
                }
            }
        }
        objects.retain(|start, _| !keepers.is_some_and(|keepers| keepers.contains(start)));
        objects
    }

    /// A pointer that the call has left to one of its own locals has no value in C.
    fn forget_dangling(&self, Snapshot { before, after }: &mut Snapshot) {
        let dangles = |&(at, number): &(usize, u64)| {
            self.memory.is_address(number)
                && self.memory.get(Memory::start_of(number), 0).is_none()
                && before.bytes[at..at + 8] != after.bytes[at..at + 8]
        };
        for (at, _) in after.windows().filter(dangles).collect::<Vec<_>>() {
            after.fill(at, 8, Word { bits: 0, unknown: u64::MAX });
        }
    }

    /// Notes a call of the library function `name`, if it prints within a recorded call.
    pub(super) fn note_printing(&mut self, site: &CallSite, name: &str) -> Result<(), Error> {
        if self.observed.is_none() || Library::named(name) != Some(Library::Print) {
            return Ok(());
        }
        let mut printed = Printed { texts: vec![name.into()], numbers: Vec::new() };
        for value in self.arguments(site) {
            let bits = self.word(value).bits;
            match self.graph.ty(value) {
                Type::PTR => printed.texts.push(self.memory.read_string(bits, u64::MAX)?.to_vec()),
                _ => printed.numbers.push(bits),
            }
        }
        self.observed.as_mut().expect("a call is being recorded").printed.push(printed);
        Ok(())
    }

    fn image_of(&self, ty: Type, words: &[Word]) -> Image {
        let types = self.graph.types();
        let narrow = narrow_width(types, ty).map(mask);
        let words =
            words.iter().map(|&word| narrow.map_or(word, |mask| word.spread().masked(mask)));
        Image::from_words(words, types.store_size(ty) as usize)
    }
}
