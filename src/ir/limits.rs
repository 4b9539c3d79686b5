//! How big a program may be. Readers refuse what lies beyond, so that nothing else has to.

/// The longest input file, in bytes.
pub const INPUT_BYTES: usize = 1 << 30;

/// How deeply regions may nest.
pub const REGION_DEPTH: usize = 10_000;

/// How deeply types, and so constants, may nest.
pub const TYPE_DEPTH: usize = 256;

/// The most lanes in a vector.
pub const LANES: u32 = 1 << 16;

/// The most arms in a choice, and the most parts of a memory state.
pub const ARMS: u32 = 1 << 20;
