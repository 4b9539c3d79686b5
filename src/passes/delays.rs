//! How long logic takes, in picoseconds, on an iCE40 HX with its wiring.
//!
//! The cost model for hardware chooses by these figures, and the back end schedules by them.

/// One level of look-up tables.
pub(crate) const LUT: u32 = 1500;
/// A carry chain: getting on and off it, and each bit.
const CARRY: (u32, u32) = (2000, 130);

/// How deep a tree with this many leaves is.
pub(crate) fn levels(leaves: u32, ways: u32) -> u32 {
    if leaves <= 1 { 0 } else { (leaves - 1).ilog(ways) + 1 }
}

/// A sum, a difference or an ordering.
pub(crate) fn adder(width: u32) -> u32 {
    if width <= 2 { LUT } else { CARRY.0 + CARRY.1 * width }
}

/// A product with a factor of so many bits.
pub(crate) fn multiplier(width: u32, factor: u32) -> u32 {
    let tree = if factor <= 2 { 0 } else { 2 * levels(factor, 2) - 2 };
    LUT * (1 + tree) + adder(width)
}

/// A test for equality, whose two sides have so many unknown bits in all.
pub(crate) fn equality(bits: u32) -> u32 {
    LUT * levels(bits, 4)
}
