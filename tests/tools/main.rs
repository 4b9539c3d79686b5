//! The tests that need clang or other programs: `cargo test --features tool-tests --test tools`.
//! They fail when a program is missing.

mod analysis;
mod interp;
mod llvm;
