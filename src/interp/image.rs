//! How values are held: as bits, each with a second bit that says whether it is unknown.
//!
//! An unknown bit is undefined if it is 0, and poison if it is 1. A scalar of up to 64 bits is one
//! [`Word`]. Any other value is its [`Image`] in memory, cut into words while it is on the stack.

use num_bigint::{BigInt, Sign};
use slotmap::{Key, KeyData};

use crate::ir::{Constant, Int, Node, Type, Types};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Word {
    pub bits: u64,
    pub unknown: u64,
}

impl Word {
    pub fn known(bits: u64) -> Word {
        Word { bits, unknown: 0 }
    }

    /// Poison has no use for its bits, so they remember the node that made it.
    pub fn poison(origin: Node) -> Word {
        Word { bits: origin.data().as_ffi(), unknown: u64::MAX }
    }

    pub fn is_poison(self) -> bool {
        self.bits & self.unknown != 0
    }

    pub fn origin(self) -> Option<Node> {
        self.is_poison().then(|| KeyData::from_ffi(self.bits).into())
    }

    /// A scalar as it goes into memory, where every bit of poison must say so.
    pub fn spread(self) -> Word {
        if self.is_poison() { Word { bits: u64::MAX, unknown: u64::MAX } } else { self }
    }

    pub fn masked(self, mask: u64) -> Word {
        Word { bits: self.bits & mask, unknown: self.unknown & mask }
    }
}

/// The width of a type whose values are one [`Word`].
pub(super) fn narrow_width(types: &Types, ty: Type) -> Option<u32> {
    types.bits(ty).filter(|&bits| bits <= 64 && types.lanes(ty).0.is_none()).map(|bits| bits as u32)
}

/// How many words a value takes. A state takes none.
pub(super) fn word_count(types: &Types, ty: Type) -> usize {
    types.store_size(ty).div_ceil(8) as usize
}

/// A scalar of any width.
#[derive(Clone, Debug)]
pub(crate) struct Scalar {
    pub bits: BigInt,
    pub unknown: BigInt,
}

impl Scalar {
    pub fn is_poison(&self) -> bool {
        &self.bits & &self.unknown != BigInt::ZERO
    }
}

/// A stretch of bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Image {
    pub bytes: Vec<u8>,
    pub unknown: Vec<u8>,
}

impl Image {
    pub fn zeroed(size: usize) -> Image {
        Image { bytes: vec![0; size], unknown: vec![0; size] }
    }

    pub fn of(types: &Types, ty: Type, constant: &Constant) -> Image {
        let mut image = Image::zeroed(types.store_size(ty) as usize);
        image.put(types, ty, 0, constant);
        image
    }

    pub fn from_words(words: impl Iterator<Item = Word> + Clone, size: usize) -> Image {
        Image {
            bytes: words.clone().flat_map(|word| word.bits.to_le_bytes()).take(size).collect(),
            unknown: words.flat_map(|word| word.unknown.to_le_bytes()).take(size).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn words(&self) -> impl Iterator<Item = Word> {
        (0..self.len()).step_by(8).map(|at| self.word(at, (self.len() - at).min(8)))
    }

    /// Up to eight bytes.
    #[inline]
    pub fn word(&self, at: usize, size: usize) -> Word {
        Word {
            bits: little_endian(&self.bytes[at..at + size]),
            unknown: little_endian(&self.unknown[at..at + size]),
        }
    }

    #[inline]
    pub fn set_word(&mut self, at: usize, size: usize, word: Word) {
        scatter(&mut self.bytes[at..at + size], word.bits);
        scatter(&mut self.unknown[at..at + size], word.unknown);
    }

    pub fn part(&self, at: usize, size: usize) -> Image {
        Image {
            bytes: self.bytes[at..at + size].into(),
            unknown: self.unknown[at..at + size].into(),
        }
    }

    pub fn set_part(&mut self, at: usize, part: &Image) {
        self.bytes[at..at + part.len()].copy_from_slice(&part.bytes);
        self.unknown[at..at + part.len()].copy_from_slice(&part.unknown);
    }

    /// Sets `size` bytes to the low byte of `byte`.
    pub fn fill(&mut self, at: usize, size: usize, byte: Word) {
        self.bytes[at..at + size].fill(byte.bits as u8);
        self.unknown[at..at + size].fill(byte.unknown as u8);
    }

    /// The scalar of `width` bits that starts at the bit `start`.
    pub fn scalar(&self, start: u64, width: u64) -> Scalar {
        let range = (start / 8) as usize..(start + width).div_ceil(8) as usize;
        let read = |bytes: &[u8]| {
            (BigInt::from_bytes_le(Sign::Plus, &bytes[range.clone()]) >> (start % 8)) & ones(width)
        };
        Scalar { bits: read(&self.bytes), unknown: read(&self.unknown) }
    }

    /// Writes a scalar over bits that are still 0.
    pub fn put_scalar(&mut self, start: u64, scalar: &Scalar) {
        for (bytes, bits) in [(&mut self.bytes, &scalar.bits), (&mut self.unknown, &scalar.unknown)]
        {
            let (_, shifted) = (bits << (start % 8)).to_bytes_le();
            bytes[(start / 8) as usize..]
                .iter_mut()
                .zip(shifted)
                .for_each(|(old, new)| *old |= new);
        }
    }

    /// The scalar or vector that the image is. A lane with any undefined bit is undefined.
    pub fn constant(&self, types: &Types, ty: Type) -> Constant {
        let (lanes, lane) = types.lanes(ty);
        let width = types.bits(lane).unwrap_or(0);
        let read = |index: u64| match self.scalar(index * width, width) {
            scalar if scalar.is_poison() => Constant::Poison,
            scalar if scalar.unknown != BigInt::ZERO => Constant::Undef,
            scalar => Constant::Bits(Int::from_big(width as u32, &scalar.bits)),
        };
        lanes.map_or_else(|| read(0), |lanes| (0..lanes.into()).map(read).collect())
    }

    /// Writes a constant over bits that are still 0. Padding stays so.
    pub fn put(&mut self, types: &Types, ty: Type, start: u64, constant: &Constant) {
        let at = (start / 8) as usize;
        match constant {
            Constant::Zero => {}
            Constant::Bytes(bytes) => self.bytes[at..at + bytes.len()].copy_from_slice(bytes),
            Constant::Bits(bits) => match bits.to_u64() {
                Some(small)
                    if bits.width() <= 64
                        && (start | u64::from(bits.width())).is_multiple_of(8) =>
                {
                    self.set_word(at, bits.width() as usize / 8, Word::known(small));
                }
                _ => self
                    .put_scalar(start, &Scalar { bits: bits.to_big(false), unknown: BigInt::ZERO }),
            },
            Constant::Undef | Constant::Poison => {
                let is_poison = *constant == Constant::Poison;
                if let Some(width) = types.bits(ty) {
                    let bits = if is_poison { ones(width) } else { BigInt::ZERO };
                    return self.put_scalar(start, &Scalar { bits, unknown: ones(width) });
                }
                let byte = Word { bits: if is_poison { 0xff } else { 0 }, unknown: 0xff };
                self.fill(at, types.store_size(ty) as usize, byte);
            }
            Constant::Elements(elements) => {
                let lane_width = types.lanes(ty).0.and_then(|_| types.bits(types.lanes(ty).1));
                for (element, index) in elements.iter().zip(0..) {
                    let (ty, offset) = types.element(ty, index).expect("the constant has its type");
                    let offset = lane_width.map_or(offset * 8, |width| index * width);
                    self.put(types, ty, start + offset, element);
                }
            }
        }
    }
}

/// A number with its low `width` bits set.
pub(super) fn ones(width: u64) -> BigInt {
    (BigInt::from(1) << width) - 1
}

/// The number in up to 8 bytes.
#[inline]
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)),
    }
}

#[inline]
fn scatter(bytes: &mut [u8], bits: u64) {
    let all = bits.to_le_bytes();
    match bytes.len() {
        1 => bytes[0] = all[0],
        4 => bytes.copy_from_slice(&all[..4]),
        8 => bytes.copy_from_slice(&all),
        size => bytes.copy_from_slice(&all[..size]),
    }
}
