//! Words as and, xor and not gates.
//!
//! An and gate costs a round and a message; xor and not are free. So every circuit here is shaped
//! by when its inputs arrive, to finish as early as it can: a late bit passes few and gates.

mod carry;
mod divide;
mod gates;
mod heap;
mod number;

pub(crate) use gates::{Bit, Gate, Gates};
pub(crate) use heap::Heap;
pub(crate) use number::Number;

#[cfg(test)]
mod tests;
