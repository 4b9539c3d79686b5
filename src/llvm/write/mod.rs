//! From a graph to LLVM's text.

use crate::ir::Graph;

/// Why a graph has no counterpart in LLVM IR.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot write LLVM IR: {0}")]
pub struct WriteError(String);

/// The textual IR for `graph`.
pub fn write(_graph: &Graph) -> Result<String, WriteError> {
    Err(WriteError("the writer is not there yet".to_owned()))
}
