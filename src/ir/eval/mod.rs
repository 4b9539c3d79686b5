//! What the pure operations mean, on known operands.

mod integer;

pub(crate) use integer::{Fault, binary, compare, convert, intrinsic};
