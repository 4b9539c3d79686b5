//! Records what each call of one function is given and what it does, to compare hardware with.

use super::code::{CallSite, Code};
use super::error::{Error, Result};
use super::image::{Image, Word, narrow_width, word_count};
use super::link::Function;
use super::machine::Machine;
use super::memory::Memory;
use crate::ir::{Library, Node, Type, mask};

/// Which calls to record, and who is told.
pub(crate) struct Watch<'a> {
    pub function: Node,
    /// The variables to record, besides the objects that the arguments point into.
    pub globals: Vec<Node>,
    pub report: &'a mut dyn FnMut(Observed) -> Result<(), Error>,
}

/// One call.
#[derive(Default)]
pub(crate) struct Observed {
    pub arguments: Vec<Image>,
    /// The address of each of [`Watch::globals`].
    pub globals: Vec<u64>,
    pub objects: Vec<Snapshot>,
    pub result: Option<Image>,
    pub printed: Vec<Printed>,
    pub steps: u64,
}

/// An object around a call.
pub(crate) struct Snapshot {
    pub address: u64,
    pub before: Image,
    pub after: Image,
}

/// A call that prints.
pub(crate) struct Printed {
    /// The function's name, then the strings among its arguments.
    pub texts: Vec<Vec<u8>>,
    pub numbers: Vec<u64>,
}

impl Observed {
    /// Which of the objects `address` is derived from, and its offset there.
    pub(crate) fn locate(&self, address: u64) -> Option<(usize, i64)> {
        let start = Memory::start_of(address);
        let index = self.objects.iter().position(|object| object.address == start)?;
        Some((index, address.wrapping_sub(start) as i64))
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
        let globals = self.watch.iter().flat_map(|watch| &watch.globals);
        let address = |&node: &Node| self.program.address(self.graph.output(node, 0)).unwrap_or(0);
        observed.globals = globals.map(address).collect();
        let mut addresses = observed.globals.clone();
        for &ty in &signature.params {
            let own;
            (own, rest) = rest.split_at(word_count(self.graph.types(), ty));
            addresses.extend((ty == Type::PTR).then(|| own[0].bits));
            observed.arguments.push(self.image_of(ty, own));
        }
        for address in addresses.into_iter().map(Memory::start_of) {
            if let (None, Some((image, _))) =
                (observed.locate(address), self.memory.get(address, 0))
            {
                let (before, after) = (image.clone(), Image::default());
                observed.objects.push(Snapshot { address, before, after });
            }
        }

        self.observed = Some(observed);
        let result = self.call_with(code, words)?;
        let mut observed = self.observed.take().unwrap_or_default();
        for object in &mut observed.objects {
            object.after = self.memory.read(object.address, object.before.len() as u64)?;
        }
        observed.result = signature.result.map(|ty| self.image_of(ty, &result));
        observed.steps = fuel - self.fuel;
        (self.watch.as_mut().expect("the call is watched").report)(observed)?;
        Ok(result)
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
