//! The target's sizes and alignments, written as an LLVM data layout string.

use std::fmt;
use std::str::FromStr;

/// How the target lays scalars out in memory. The default is that of x86-64 Linux.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    text: String,
    big_endian: bool,
    /// Address space, size in bits and alignment in bytes.
    pointers: Vec<(u32, u32, u64)>,
    /// Class letter, size in bits and alignment in bytes. Later entries override earlier ones.
    alignments: Vec<(char, u64, u64)>,
}

/// A part of a data layout string that makes no sense.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{0}` is not a valid part of a data layout")]
pub struct LayoutError(String);

impl Layout {
    /// Whether the most significant byte of a scalar comes first.
    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    /// The width of a pointer into `space`.
    pub fn pointer_bits(&self, space: u32) -> u32 {
        self.pointer(space).0
    }

    pub(super) fn pointer(&self, space: u32) -> (u32, u64) {
        let find = |space: u32| self.pointers.iter().rfind(|entry| entry.0 == space);
        find(space).or_else(|| find(0)).map_or((64, 8), |&(_, bits, align)| (bits, align))
    }

    /// An unlisted integer aligns as the next wider listed one, or else as the widest.
    pub(super) fn int_align(&self, bits: u64) -> u64 {
        let widths = || self.alignments.iter().filter(|entry| entry.0 == 'i').map(|entry| entry.1);
        let nearest = widths().filter(|&width| width >= bits).min().or_else(|| widths().max());
        self.align('i', nearest.unwrap_or(bits))
    }

    /// The alignment listed for this class and size, or else the natural one.
    pub(super) fn align(&self, class: char, bits: u64) -> u64 {
        let listed = self.alignments.iter().rfind(|entry| (entry.0, entry.1) == (class, bits));
        listed.map_or(bits.div_ceil(8).next_power_of_two(), |entry| entry.2)
    }

    fn read_part(&mut self, part: &str) -> Option<()> {
        let mut chars = part.chars();
        let class = chars.next()?;
        let mut fields = chars.as_str().split(':');
        let mut number = || fields.next().map(|field| field.parse::<u32>().ok());
        let bytes = |bits: u32| (bits >= 8 && bits.is_power_of_two()).then(|| u64::from(bits / 8));
        match class {
            'e' | 'E' => self.big_endian = class == 'E',
            'p' => {
                let space = number()?.unwrap_or(0);
                let bits = number()?.filter(|bits| (8..=256).contains(bits))?;
                self.pointers.push((space, bits, bytes(number()??)?));
            }
            'i' | 'f' | 'v' => self.alignments.push((class, number()??.into(), bytes(number()??)?)),
            // Mangling, native widths and the like say nothing about sizes.
            _ => {}
        }
        Some(())
    }
}

impl Default for Layout {
    fn default() -> Self {
        "e-i64:64-i128:128-f80:128".parse().expect("the default layout is valid")
    }
}

impl FromStr for Layout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        let mut layout = Layout {
            text: text.to_owned(),
            big_endian: false,
            pointers: Vec::new(),
            alignments: vec![('i', 1, 1), ('i', 8, 1), ('i', 16, 2), ('i', 32, 4), ('i', 64, 4)],
        };
        for part in text.split_terminator('-') {
            layout.read_part(part).ok_or_else(|| LayoutError(part.to_owned()))?;
        }
        Ok(layout)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
