//! Reads and writes LLVM's textual IR, and calls clang.
//!
//! Linkage, attributes, loop metadata and what only LLVM cares about travel through the
//! graph in [`Notes`](crate::ir::Notes). `docs/reference/front-ends.md` lists what is kept and
//! dropped.
//!
//! ```
//! let text = "define i32 @twice(i32 %x) {\n  %y = add i32 %x, %x\n  ret i32 %y\n}";
//! let module = rivus::llvm::read("twice.ll", text)?;
//! assert!(rivus::llvm::write(&module.graph)?.contains("%y = add i32 %x, %x"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod clang;
mod flow;
mod lex;
mod link;
mod notes;
mod outline;
mod pragmas;
mod quote;
mod read;
mod types;
mod write;

pub use clang::{Clang, ClangError};
pub use pragmas::Pragma;
pub(crate) use pragmas::{LoopPlace, Word};
pub use read::{Module, Purpose, read, read_all};
pub use write::{WriteError, write};
