//! The tests that need only Rust, as one binary with a module for each topic.

mod analysis;
mod api;
mod attributes;
mod builder;
mod canonical;
mod cli;
mod common;
mod edits;
mod files;
mod generate;
mod hls;
mod interp;
mod layers;
mod llvm;
mod mpc;
mod passes;
mod prove;
mod reduce;
mod report;
mod rules;
mod text;
