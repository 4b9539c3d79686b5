//! Runs and records the calls that are watched.

use hashbrown::DefaultHashBuilder;
use indexmap::IndexMap;

use super::Machine;
use super::link::Function;
use crate::interp::code::{CallSite, Code};
use crate::interp::error::{Error, Result};
use crate::interp::image::{Image, Word, narrow_width, word_count};
use crate::interp::watch::{Observed, Printed, Snapshot};
use crate::ir::{Library, Node, Type, mask};

impl<'m> Machine<'m, '_> {
    /// Whether a call of `function` is to be recorded, which those within one are not.
    pub(in crate::interp) fn watches(&self, function: &Function) -> bool {
        self.observed.is_none() && self.watch.as_ref().is_some_and(|w| w.function == function.node)
    }

    /// Runs and records a call. `passed` are its words before any argument was copied.
    pub(in crate::interp) fn call_watched(
        &mut self,
        (function, code): (&Function, &'m Code),
        passed: &[Word],
        words: &[Word],
    ) -> Result<Vec<Word>> {
        let (signature, fuel) = (self.signature(function.ty), self.fuel);
        let (mut observed, mut rest) = (Observed::default(), passed);
        observed.pointer_size = self.memory.pointer_size();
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
        // A keeper may also lead to a block of its own, which no call was ever given.
        let kept = self.snapshots(keepers.clone().unwrap_or_default(), true).into_keys();
        addresses.extend(kept.filter(|start| watch.given.contains(start)));
        observed.objects = self.snapshots(addresses, keepers.is_some());
        self.watch.as_mut().expect("the call is watched").given.extend(observed.objects.keys());

        self.observed = Some(observed);
        let result = self.call_with(code, words);
        let mut observed = self.observed.take().unwrap_or_default();
        if result.is_err() && !observed.fails {
            return result;
        }
        for (&address, object) in &mut observed.objects {
            object.after = self.memory.read(address, object.before.len() as u64)?;
            self.forget_dangling(object);
            if observed.fails {
                object.after.fill(0, object.before.len(), Word { bits: 0, unknown: u64::MAX });
            }
        }
        observed.result =
            signature.result.zip(result.as_ref().ok()).map(|(ty, it)| self.image_of(ty, it));
        observed.steps = fuel - self.fuel;
        (self.watch.as_mut().expect("the call is watched").report)(observed)?;
        result
    }

    /// The objects that `addresses` lead into, as they are now. If it `follows` pointers, also
    /// all that those lead to.
    fn snapshots(
        &self,
        mut addresses: Vec<u64>,
        follows: bool,
    ) -> IndexMap<u64, Snapshot, DefaultHashBuilder> {
        let (mut objects, mut next) = (IndexMap::default(), 0);
        addresses.retain(|&address| address != 0);
        while let Some(start) = addresses.get(next).copied().map(|it| self.memory.start_of(it)) {
            next += 1;
            if let Some((image, _)) =
                self.memory.get(start, 0).filter(|_| !objects.contains_key(&start))
            {
                objects.insert(start, Snapshot { before: image.clone(), after: Image::default() });
                if follows {
                    let numbers =
                        image.windows(self.memory.pointer_size()).map(|(_, number)| number);
                    addresses.extend(numbers.filter(|&number| self.memory.is_address(number)));
                }
            }
        }
        objects
    }

    /// A pointer that the call has left to one of its own locals has no value in C.
    fn forget_dangling(&self, Snapshot { before, after }: &mut Snapshot) {
        let size = self.memory.pointer_size();
        let dangles = |&(at, number): &(usize, u64)| {
            self.memory.is_address(number)
                && self.memory.get(self.memory.start_of(number), 0).is_none()
                && before.bytes[at..at + size] != after.bytes[at..at + size]
        };
        for (at, _) in after.windows(size).filter(dangles).collect::<Vec<_>>() {
            after.fill(at, size, Word { bits: 0, unknown: u64::MAX });
        }
    }

    /// Notes a call of `function`, if it fails or prints within a recorded call.
    pub(super) fn note_call(&mut self, site: &CallSite, function: &Function) -> Result<(), Error> {
        let Some(observed) = &mut self.observed else { return Ok(()) };
        let called = Library::imported_by(self.graph, function.node);
        observed.fails = matches!(called, Some(Library::Fail | Library::Exit));
        let (name, added) = Library::plain(function.name);
        if Library::named(name) != Some(Library::Print) {
            return Ok(());
        }
        let mut printed = Printed { texts: vec![name.into()], numbers: Vec::new() };
        for value in self.arguments(site).skip(added.end) {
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
