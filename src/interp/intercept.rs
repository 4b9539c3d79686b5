//! Calls that the interpreter's user answers, as a simulator of hardware does.

use super::error::{Error, Result};
use super::memory::Memory;
use crate::ir::Int;

pub(super) type Hook<'a> = Box<dyn FnMut(&mut Intercepted) -> Result<Option<Int>, Error> + 'a>;

/// A call that [`Interpreter::intercept`](super::Interpreter::intercept) has caught.
pub struct Intercepted<'c, 'm> {
    pub(super) arguments: Vec<Int>,
    pub(super) memory: &'c mut Memory<'m>,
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
