//! An RVSDG optimizer for hardware synthesis and secure computation.
//!
//! Read a program with [`llvm`] or [`text`], or build one with [`ir::Builder`]. Optimize it with
//! [`passes`], inspect it with [`analysis`], run it with [`interp`], and compile it for MP-SPDZ
//! with [`mpc`].

pub mod analysis;
mod bits;
mod diagnostic;
#[cfg(any(test, feature = "generate"))]
pub mod generate;
pub mod hls;
pub mod interp;
pub mod ir;
pub mod llvm;
pub mod mpc;
pub mod passes;
pub mod report;
pub mod rules;
pub mod text;

pub use diagnostic::Diagnostic;
