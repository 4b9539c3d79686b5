//! The functions that a program may call without defining them: `rivus.h`, the parts of the C
//! library that test benches use, and LLVM's intrinsics. They behave as glibc's do.

mod builtin;
mod files;
mod format;
mod intrinsic;
mod math;
pub(super) mod ostream;
mod scan;
mod stdio;
mod stdlib;
mod string;
mod variadic;

pub(crate) use self::format::show_real;
use std::ops::Range;

use super::Machine;
use crate::interp::code::CallSite;
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::image::{Word, narrow_width};
use crate::interp::memory::Memory;
use crate::ir::{self, Graph, Op, Value, mask};

/// A function that takes and gives integers and addresses.
type Plain = fn(&mut Call) -> Result<u64>;

#[derive(Clone, Copy)]
pub(in crate::interp) enum Host {
    Plain(Plain),
    Math(ir::MathCall),
    /// Folds the lanes of a vector with this operation.
    Reduce(&'static Op),
}

/// What the C library remembers between calls.
pub(in crate::interp) struct Library {
    pub exit_handlers: Vec<(u64, u64)>,
    /// Whether `stderr` goes where `stdout` does.
    pub has_one_stream: bool,
    /// Whether a `freeze` has had a choice.
    pub has_frozen: bool,
    /// Whether it gives another result than usual, where that would be as right.
    pub is_contrary: bool,
    pub files: files::Files,
    convention: variadic::Convention,
    random: stdlib::Random,
    /// The addresses of the library's own variables, once they have been asked for.
    statics: Vec<(&'static str, u64)>,
}

impl Library {
    pub fn new(graph: &Graph) -> Library {
        Library {
            exit_handlers: Vec::new(),
            has_one_stream: false,
            has_frozen: false,
            is_contrary: false,
            files: files::Files::default(),
            convention: variadic::Convention::of(graph),
            random: stdlib::Random::new(1),
            statics: Vec::new(),
        }
    }
}

pub(super) fn function(name: &str) -> Option<Host> {
    if let Some(name) = name.strip_prefix("llvm.") {
        return intrinsic::find(name);
    }
    let (name, _) = ir::Library::plain(name);
    let plain =
        [stdio::find, ostream::find, stdlib::find, string::find, math::find_plain, builtin::find]
            .iter()
            .find_map(|find| find(name))
            .or_else(|| on_files(name));
    plain.map(Host::Plain).or_else(|| math::find(name).map(Host::Math))
}

fn on_files(name: &str) -> Option<Plain> {
    [files::find, scan::find, ostream::find_for_file].iter().find_map(|find| find(name))
}

/// Whether the library has a function of this name that works without files.
pub(in crate::interp) fn is_in_library(name: &str) -> bool {
    function(name).is_some() && on_files(ir::Library::plain(name).0).is_none()
}

/// The contents of a variable of the C library.
pub(super) fn variable(name: &str) -> Option<[u8; 8]> {
    stdio::stream(name).map(u64::to_le_bytes)
}

pub(in crate::interp) struct Call<'c, 'm, 'a> {
    machine: &'c mut Machine<'m, 'a>,
    site: &'c CallSite,
    name: &'c str,
    /// The arguments that only a fortified variant of the function has.
    added: Range<usize>,
}

impl Machine<'_, '_> {
    pub(super) fn call_host(&mut self, site: &CallSite, name: &str, host: Host) -> Result {
        let (name, added) = ir::Library::plain(name);
        let mut call = Call { machine: self, site, name, added };
        match host {
            Host::Plain(function) => function(&mut call).and_then(|bits| call.give(bits)),
            Host::Math(ir::MathCall::MultiplyAdd) if call.machine.library.is_contrary => {
                math::call(&mut call, ir::MathCall::Plain(ir::Math::Fma))
            }
            Host::Math(function) => math::call(&mut call, function),
            Host::Reduce(op) => intrinsic::reduce(&mut call, op),
        }
    }
}

impl<'m> Call<'_, 'm, '_> {
    /// Where the plain function's argument at `index` is among those of the call.
    fn position(&self, index: usize) -> usize {
        index + if index >= self.added.start { self.added.len() } else { 0 }
    }

    fn value(&self, index: usize) -> Result<Value> {
        self.machine
            .arguments(self.site)
            .nth(self.position(index))
            .map_or_else(|| self.mistyped(), Ok)
    }

    /// The bits of an argument of one word, and their number.
    fn bits(&self, index: usize) -> Result<(u64, u32)> {
        let (graph, value) = (self.machine.graph, self.value(index)?);
        let Some(width) = narrow_width(graph.types(), graph.ty(value)) else {
            return self.mistyped();
        };
        Ok((self.defined(self.machine.word(value))?, width))
    }

    fn defined(&self, word: Word) -> Result<u64, Error> {
        if word.unknown == 0 {
            return Ok(word.bits);
        }
        self.machine.defined(word, &format!("`{}` is given", self.name))
    }

    /// An unsigned integer or an address.
    fn arg(&self, index: usize) -> Result<u64> {
        self.bits(index).map(|(bits, _)| bits)
    }

    fn signed(&self, index: usize) -> Result<i64> {
        self.bits(index).map(|(bits, width)| (bits << (64 - width)) as i64 >> (64 - width))
    }

    /// The first `N` arguments.
    fn args<const N: usize>(&self) -> Result<[u64; N]> {
        let mut args = [0; N];
        for (index, arg) in args.iter_mut().enumerate() {
            *arg = self.arg(index)?;
        }
        Ok(args)
    }

    fn string(&self, index: usize) -> Result<Vec<u8>> {
        Ok(self.machine.memory.read_string(self.arg(index)?, u64::MAX)?.to_vec())
    }

    fn memory(&mut self) -> &mut Memory<'m> {
        &mut self.machine.memory
    }

    /// Sets the result, if the caller expects one.
    fn give(&mut self, bits: u64) -> Result {
        let (graph, node) = (self.machine.graph, self.site.node);
        if let Some(ty) = self.machine.signature(self.site.ty).result {
            let Some(width) = narrow_width(graph.types(), ty) else { return self.mistyped() };
            self.machine.set_word(graph.output(node, 0), Word::known(bits & mask(width)));
        }
        Ok(())
    }

    fn mistyped<T>(&self) -> Result<T> {
        let ty = self.machine.graph.types().display(self.site.ty);
        fail(ErrorKind::Unsupported, format!("`{}` cannot be interpreted as {ty}", self.name))
    }

    /// The address of one of the library's own variables, which `make` sets up the first time.
    fn static_address(
        &mut self,
        name: &'static str,
        make: fn(&mut Memory) -> Result<u64, Error>,
    ) -> Result<u64> {
        if let Some(&(_, address)) = self.machine.library.statics.iter().find(|(n, _)| *n == name) {
            return Ok(address);
        }
        let address = make(self.memory())?;
        self.machine.library.statics.push((name, address));
        Ok(address)
    }
}
