//! Pictures of graphs and of what the back ends make of them: DOT, SVG and an HTML page.
//!
//! Whatever is to be shown becomes a `scene` of items and wires. One `layout` places every scene,
//! and `draw` writes it as SVG, which is a file of its own or part of a [`Page`].
//!
//! ```
//! use rivus::{passes::Pipeline, report};
//!
//! let mut graph = rivus::text::parse("square.rvsdg", "rvsdg 1
//!     lambda @square(%x: i32) -> i32 {
//!       %y = mul %x, %x
//!       yield %y, %mem, %io
//!     }
//!     export @square")?;
//! assert!(report::svg(&graph).contains(">mul</text>"));
//!
//! let mut page = report::Page::new("square", |file| std::fs::read_to_string(file).ok());
//! page.graph("Input", &graph);
//! "cne,dne".parse::<Pipeline>()?.run_watched(&mut graph, |pass, graph| page.pass(pass, graph))?;
//! assert!(page.html().starts_with("<!DOCTYPE html>"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod designs;
mod dot;
mod draw;
mod graph;
mod layout;
mod markup;
mod page;
mod rounds;
mod scene;
mod sources;
mod svg;
#[cfg(test)]
mod tests;

pub use dot::dot;
pub use page::Page;
pub use svg::svg;
