//! The `.rvsdg` text: a graph written out exactly, for people to read and write.
//!
//! `docs/reference/ir.md` has the grammar. Printing what was parsed from printed text gives the
//! same bytes.
//!
//! ```
//! let graph = rivus::text::parse("square.rvsdg", "rvsdg 1
//!     lambda @square(%x: i32) -> i32 {
//!       %y = mul %x, %x
//!       yield %y, %mem, %io
//!     }
//!     export @square")?;
//! assert!(rivus::text::print(&graph).contains("%y = mul %x, %x"));
//! # Ok::<(), Box<rivus::Diagnostic>>(())
//! ```

mod canonical;
mod lex;
mod parse;
mod print;

pub use canonical::canonical;
pub(crate) use parse::append;
pub use parse::{parse, parse_with_locations};
pub(crate) use print::Brief;
pub use print::print;

use crate::ir::Type;

/// The version that is written, and the newest that is read.
const VERSION: u32 = 1;

/// What the text calls a state that has no name of its own.
fn state_name(ty: Type) -> Option<&'static str> {
    match ty {
        Type::MEM => Some("mem"),
        Type::IO => Some("io"),
        _ => None,
    }
}
