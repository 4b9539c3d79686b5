//! Calls that the interpreter's user answers, as a simulator of hardware does.

use super::code::CallSite;
use super::error::{Error, ErrorKind, Result, fail};
use super::image::Image;
use super::machine::Machine;
use super::memory::Memory;
use crate::ir::{Constant, Int};

pub(super) type Hook<'a> = Box<dyn FnMut(&mut Intercepted) -> Result<Option<Int>, Error> + 'a>;

/// A call that [`Interpreter::intercept`](super::Interpreter::intercept) has caught.
pub struct Intercepted<'c, 'm> {
    arguments: Vec<Int>,
    memory: &'c mut Memory<'m>,
}

impl Intercepted<'_, '_> {
    /// The bits of the arguments. A pointer is an address of 64 bits.
    pub fn arguments(&self) -> &[Int] {
        &self.arguments
    }

    /// The `length` bytes at `address`, which must be in bounds. Undefined bits read as 0.
    pub fn read(&self, address: u64, length: u64) -> Result<Vec<u8>, Error> {
        self.memory.read(address, length).map(|image| image.bytes)
    }

    /// Writes `bytes` at `address`, which must be in bounds.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.memory.write_bytes(address, bytes)
    }
}

impl Machine<'_, '_> {
    pub(super) fn call_hook(&mut self, site: &CallSite, hook: usize) -> Result<(), Error> {
        let types = self.graph.types();
        let argument = |value| match types.bits(self.graph.ty(value)).map(|_| self.constant(value))
        {
            Some(Constant::Bits(bits)) => Ok(bits),
            Some(Constant::Poison | Constant::Undef) => {
                fail(ErrorKind::Poison, "an intercepted call is given poison or an undefined value")
            }
            _ => fail(ErrorKind::Unsupported, "an intercepted call can take only scalars"),
        };
        let arguments = self.arguments(site).map(argument).collect::<Result<_, Error>>()?;
        let result = self.hooks[hook](&mut Intercepted { arguments, memory: &mut self.memory })?;
        match (self.signature(site.ty).result, result) {
            (None, _) => {}
            (Some(ty), Some(bits)) if types.bits(ty) == Some(bits.width().into()) => {
                self.set_image(site.node, 0, &Image::of(types, ty, &Constant::Bits(bits)));
            }
            (Some(ty), _) => {
                return fail(ErrorKind::Trap, format!("the hook must give {}", types.display(ty)));
            }
        }
        Ok(())
    }
}
