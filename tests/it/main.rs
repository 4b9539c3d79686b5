//! The tests that need only Rust, as one binary with a module for each topic.

mod analysis;
mod builder;
mod cli;
mod common;
mod generate;
mod interp;
mod llvm;
mod passes;
mod text;
