//! Attributes, linkages and special symbols, in the passes and in both back ends.

mod back_ends;
mod passes;

use rivus::ir::Graph;
use rivus::llvm;
use rivus::passes::{Level, Pipeline};

/// The graph of some LLVM IR. It names a compiler, so that it may have attributes of a later one.
#[track_caller]
fn read(text: &str) -> Graph {
    let text = format!("{text}\n!llvm.ident = !{{!99}}\n!99 = !{{!\"clang\"}}");
    llvm::read("test.ll", &text).unwrap_or_else(|error| panic!("{error}")).graph
}

/// The LLVM IR of `graph` after `-O2`.
fn optimized(mut graph: Graph) -> String {
    Pipeline::new(Level::O2).verify_each(true).run(&mut graph).unwrap();
    llvm::write(&graph).unwrap()
}
