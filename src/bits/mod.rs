//! Words as and, xor and not gates.
