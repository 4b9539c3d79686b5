//! What a circuit is built for: the chip, its clock, the memories outside, and the budget.

use crate::device::Device;
use crate::error::Error;

/// What synthesis may need for each estimated LUT.
const MARGIN: f64 = 1.1;

/// The budget that so many estimated LUTs call for.
pub(super) fn needed(luts: u64) -> u64 {
    (luts as f64 * MARGIN).ceil() as u64
}

/// What a circuit is built for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The chip, whose delays and sizes decide how operators are built and shared.
    pub device: Device,
    /// The nanoseconds of logic that may be chained in a cycle.
    pub clock_period: f64,
    /// The cycles in which an outside memory answers. Buffers are sized for it; the circuit is
    /// right at any other latency too, unless the memory is a block RAM.
    pub memory_latency: u32,
    /// Whether the lowered logic is rewritten for area and delay, with the proved rules.
    pub rewrites: bool,
    /// Whether a reset restores the arrays on the chip too, a word in each cycle.
    pub resets_ram: bool,
    /// The bits in a word of the outside memories, if not those of their widest accesses: a power
    /// of two within [`Options::PORT_BITS`].
    pub port_bits: Option<u32>,
    /// The most DSP blocks. With this budget or the next, loops get as many lanes as fit and pay.
    pub max_dsps: Option<u64>,
    /// The most LUTs.
    pub max_luts: Option<u64>,
}

impl Options {
    /// The longest [`Options::memory_latency`].
    pub const MAX_LATENCY: u32 = 1000;
    /// What [`Options::clock_period`] may be.
    pub const PERIODS: std::ops::RangeInclusive<f64> = 1.0..=1e6;
    /// The least and the greatest [`Options::port_bits`], which are those of AXI.
    pub const PORT_BITS: std::ops::RangeInclusive<u32> = 8..=1024;

    /// Gives `bits` back if [`Options::port_bits`] may be that.
    pub fn check_port_bits(bits: u32) -> Result<u32, Error> {
        let (least, most) = Options::PORT_BITS.into_inner();
        let is_fine = bits.is_power_of_two() && Options::PORT_BITS.contains(&bits);
        is_fine.then_some(bits).ok_or_else(|| {
            Error::new(format!("the bits of a port are a power of two from {least} to {most}"))
        })
    }

    pub(super) fn check_latency(cycles: u32) -> Result<(), Error> {
        if !(1..=Options::MAX_LATENCY).contains(&cycles) {
            return Err(Error::new(format!("a memory's latency is 1 to {}", Options::MAX_LATENCY)));
        }
        Ok(())
    }

    pub(super) fn has_budget(&self) -> bool {
        self.max_dsps.or(self.max_luts).is_some()
    }

    /// Whether an estimate with so many DSP blocks and LUTs is within the budget.
    pub(super) fn has_room_for(&self, dsps: u64, luts: u64) -> bool {
        self.max_dsps.is_none_or(|most| dsps <= most)
            && self.max_luts.is_none_or(|most| needed(luts) <= most)
    }
}

impl Default for Options {
    fn default() -> Self {
        Options {
            device: Device::default(),
            clock_period: 20.0,
            memory_latency: 1,
            rewrites: true,
            resets_ram: false,
            port_bits: None,
            max_dsps: None,
            max_luts: None,
        }
    }
}
