//! Runs a graph. The interpreter is the reference for every test.

mod inputs;

pub use inputs::{InputError, Inputs};
