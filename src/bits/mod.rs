//! Words as and, xor and not gates.
//!
//! An and gate costs a round and a message; xor and not are free. So circuits are shaped by when
//! their inputs arrive, to finish as early as they can: a late bit passes few and gates. Proofs
//! use the plain circuits of `ripple` instead, and put questions to `diagram` and `sat`. A
//! garbled circuit pays for each and gate and for no round, which `frugal` and `shrink` are for.

mod carry;
mod diagram;
mod divide;
mod frugal;
mod gates;
mod heap;
mod number;
mod ripple;
mod sat;
mod shrink;

pub(crate) use diagram::Diagrams;
pub(crate) use gates::{Bit, Gate, Gates};
pub(crate) use heap::Heap;
pub(crate) use number::Number;

#[cfg(test)]
mod tests;
