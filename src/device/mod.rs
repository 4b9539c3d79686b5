//! What logic takes on a chip, in time and in area. The rewrite rules' costs, the scheduler and the
//! estimate all go by one such table. Times are nanoseconds in a file, and picoseconds here.

mod curve;

use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use self::curve::{Curve, Delay};

const BUILT_IN: [(&str, &str); 3] = [
    ("ice40", include_str!("ice40.json")),
    ("ecp5", include_str!("ecp5.json")),
    ("xilinx7", include_str!("xilinx7.json")),
];

/// A chip, or a library of cells. The default is `ice40`.
#[derive(Clone, Debug)]
pub struct Device {
    name: Arc<str>,
    table: Arc<Table>,
}

/// Why a text describes no device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DeviceError(String);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    /// From the clock's edge through a wire to the next edge, with no logic.
    registers: Delay,
    /// One level of look-up tables, with its wire.
    lut: Delay,
    lut_inputs: Bounded<4, 8>,
    dsp: Option<Dsp>,
    ram: Ram,
    operators: Operators,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Operators {
    add: Curve,
    /// A sum with a constant.
    increment: Curve,
    compare: Curve,
    equal: Curve,
    shift: Curve,
    /// The low half of a product, in LUTs.
    multiply: Curve,
}

/// A multiplier block.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dsp {
    /// Those of its signed factors.
    bits: [Bounded<8, 64>; 2],
    /// Whether the tools also put the sum that takes its product into it.
    pub accumulates: bool,
    /// How many LUTs one is worth.
    luts: Bounded<0, 100_000>,
    delay: Delay,
}

/// A block of RAM.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ram {
    bits: Bounded<1, { u32::MAX }>,
    word_bits: Bounded<1, 1024>,
    /// Whether the port that writes can read too.
    pub is_true_dual: bool,
    /// How many bits a LUT holds where a small RAM is made of them, or 0 if none can be.
    pub lut_bits: u32,
    /// How much later than a register it gives its word.
    delay: Delay,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "u32")]
struct Bounded<const LEAST: u32, const MOST: u32>(u32);

impl<const LEAST: u32, const MOST: u32> TryFrom<u32> for Bounded<LEAST, MOST> {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        let fits = (LEAST..=MOST).contains(&number);
        fits.then_some(Bounded(number)).ok_or(format!("{number} is not from {LEAST} to {MOST}"))
    }
}

/// What an operator takes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Price {
    pub delay: u32,
    pub luts: u32,
}

/// How deep a tree with this many leaves is.
pub(crate) fn levels(leaves: u32, ways: u32) -> u32 {
    if leaves <= 1 { 0 } else { (leaves - 1).ilog(ways) + 1 }
}

impl Default for Device {
    fn default() -> Device {
        static FIRST: LazyLock<Device> =
            LazyLock::new(|| Device::named(BUILT_IN[0].0).expect("it is built in"));
        FIRST.clone()
    }
}

impl Device {
    /// The names of the built-in devices.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.into_iter().map(|(name, _)| name)
    }

    /// The built-in device of this name.
    pub fn named(name: &str) -> Option<Device> {
        let (name, text) = BUILT_IN.into_iter().find(|entry| entry.0 == name)?;
        Some(Device::parse(name, text).expect("the built-in files are well formed"))
    }

    /// Reads a device's file, which is called `name` in messages.
    pub fn parse(name: &str, text: &str) -> Result<Device, DeviceError> {
        let table = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| DeviceError(format!("{name} describes no device: {error}")))?;
        Ok(Device { name: name.into(), table: Arc::new(table) })
    }

    /// Its built-in name, or that of its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn registers(&self) -> u32 {
        self.table.registers.0
    }

    pub(crate) fn lut(&self) -> u32 {
        self.table.lut.0
    }

    pub(crate) fn lut_inputs(&self) -> u32 {
        self.table.lut_inputs.0
    }

    pub(crate) fn dsp(&self) -> Option<&Dsp> {
        self.table.dsp.as_ref()
    }

    pub(crate) fn ram(&self) -> &Ram {
        &self.table.ram
    }

    /// A sum or a difference.
    pub(crate) fn adder(&self, width: u32) -> Price {
        self.table.operators.add.at(width)
    }

    pub(crate) fn incrementer(&self, width: u32) -> Price {
        self.table.operators.increment.at(width)
    }

    /// A test for order.
    pub(crate) fn comparator(&self, width: u32) -> Price {
        self.table.operators.compare.at(width)
    }

    /// A test for equality, whose two sides have so many unknown bits in all.
    pub(crate) fn equality(&self, bits: u32) -> Price {
        self.table.operators.equal.at(bits.div_ceil(2))
    }

    /// A shift by an amount with so many unknown bits.
    pub(crate) fn shifter(&self, width: u32, amount: u32) -> Price {
        let (full, steps) = (self.table.operators.shift.at(width), levels(width, 2).max(1));
        let part = |whole: u32| whole * amount.min(steps) / steps;
        Price { delay: part(full.delay).max(self.lut()), luts: part(full.luts) }
    }

    /// The low `width` bits of a product with a factor of so many bits, in LUTs.
    pub(crate) fn multiplier(&self, width: u32, factor: u32) -> Price {
        let factor = factor.clamp(1, width);
        let square = self.table.operators.multiply.at(factor);
        let tree = square.delay.saturating_sub(self.adder(factor).delay).max(self.lut());
        let gates = |width: u32| u64::from(factor * (2 * width - factor + 1));
        let luts = (u64::from(square.luts) * gates(width) / gates(factor)) as u32;
        Price { delay: tree + self.adder(width).delay, luts }
    }

    /// A choice of one among so many words, each with its own condition.
    pub(crate) fn selector(&self, width: u32, ways: u32) -> Price {
        let (inputs, gated) = (self.lut_inputs(), ways.div_ceil(self.lut_inputs() / 2));
        let (depth, tables) = (1 + levels(gated, inputs), (2 * ways - 1).div_ceil(inputs - 1));
        if ways <= 1 {
            Price::default()
        } else {
            Price { delay: depth * self.lut(), luts: width * tables }
        }
    }
}

impl Dsp {
    /// The bits of its factors, the wider first.
    pub fn bits(&self) -> [u32; 2] {
        let [a, b] = self.bits.map(|bits| bits.0);
        [a.max(b), a.min(b)]
    }

    pub fn luts(&self) -> u32 {
        self.luts.0
    }

    pub fn delay(&self) -> u32 {
        self.delay.0
    }
}

impl Ram {
    pub fn delay(&self) -> u32 {
        self.delay.0
    }

    /// How many blocks hold so many words.
    pub fn blocks(&self, words: u64, word_bits: u32) -> u64 {
        let by_size =
            (words.next_power_of_two() * u64::from(word_bits)).div_ceil(self.bits.0.into());
        by_size.max(word_bits.div_ceil(self.word_bits.0).into())
    }
}
