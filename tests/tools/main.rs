//! The tests that need clang or other programs: `cargo test --features tool-tests --test tools`.
//! They fail when a program is missing.

mod analysis;
mod attributes;
mod bristol;
#[path = "../it/files.rs"]
mod files;
mod hls;
mod interp;
mod llvm;
mod loops;
mod machines;
mod manual;
mod mpc;
mod parties;
mod projects;
mod reals;
mod report;
mod rules;
mod safety;
mod tables;
