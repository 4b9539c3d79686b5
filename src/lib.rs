//! An RVSDG optimizer for hardware synthesis and secure computation.
//!
//! Read a program with [`llvm`] or [`text`], or build one with [`ir::Builder`]. Optimize it with
//! [`passes`] and proved [`rules`], inspect it with [`analysis`], draw it with [`report`] and run
//! it with [`interp`]. Check a change to it with [`prove`]. Compile it for MP-SPDZ with [`mpc`], or
//! to Verilog with [`hls`].
//!
//! ```
//! use rivus::passes::{Level, Pipeline};
//!
//! let mut graph = rivus::llvm::read("twice.ll", "
//!     define i32 @twice(i32 %x, i32 %y) {
//!       %a = mul i32 %x, %y
//!       %b = mul i32 %y, %x
//!       %sum = add i32 %a, %b
//!       ret i32 %sum
//!     }")?.graph;
//! Pipeline::new(Level::O2).run(&mut graph)?;
//! assert_eq!(rivus::text::print(&graph).matches("mul").count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod analysis;
mod arith;
mod bits;
mod device;
mod diagnostic;
mod error;
#[cfg(any(test, feature = "generate"))]
pub mod generate;
pub mod hls;
pub mod interp;
pub mod ir;
pub mod llvm;
pub mod mpc;
pub mod passes;
pub mod prove;
pub mod reduce;
pub mod report;
pub mod rules;
pub mod text;

pub use diagnostic::Diagnostic;
