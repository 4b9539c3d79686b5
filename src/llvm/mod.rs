//! Reads and writes LLVM's textual IR.
