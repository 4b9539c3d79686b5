//! The formats of `printf`.

use super::Call;
use super::variadic::Arguments;
use crate::interp::error::{ErrorKind, Result, fail};
use crate::ir::eval::float::reformat;
use crate::ir::{Flags, FloatKind, Int, Type};

/// The greatest width or precision.
const WIDEST: usize = 1 << 15;

/// One `%...` of a format.
#[derive(Default)]
pub(super) struct Conversion<'f> {
    pub flags: &'f [u8],
    pub left: bool,
    pub width: usize,
    pub precision: Option<usize>,
    pub length: &'f [u8],
    pub letter: u8,
}

struct Formatter<'f, 'c, 'm, 'a> {
    call: &'f Call<'c, 'm, 'a>,
    rest: &'f [u8],
    arguments: Arguments,
}

/// `value` as `rv_output_real` prints it.
pub(crate) fn show_real(value: f64) -> String {
    let how = Conversion {
        flags: &[],
        left: false,
        width: 0,
        precision: Some(9),
        length: &[],
        letter: b'g',
    };
    String::from_utf8_lossy(&how.float(value)).into_owned()
}

/// What `printf` makes of the call's argument at `index`, and of `arguments`.
pub(super) fn format(call: &Call, index: usize, arguments: Arguments) -> Result<Vec<u8>> {
    let format = call.string(index)?;
    let mut formatter = Formatter { call, rest: &format, arguments };
    let mut out = Vec::new();
    loop {
        out.extend(formatter.take(|byte| byte != b'%'));
        if !formatter.eat(b'%') {
            return Ok(out);
        }
        let conversion = formatter.conversion()?;
        out.extend(formatter.convert(&conversion)?);
    }
}

impl<'f> Formatter<'f, '_, '_, '_> {
    fn take(&mut self, wanted: impl Fn(u8) -> bool) -> &'f [u8] {
        let length = self.rest.iter().take_while(|&&byte| wanted(byte)).count();
        self.rest.split_off(..length).unwrap_or_default()
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.rest.split_off_first().is_some()
    }

    fn conversion(&mut self) -> Result<Conversion<'f>> {
        let flags = self.take(|byte| b"-+ #0'".contains(&byte));
        let width = self.count()?;
        let precision = self.eat(b'.').then(|| self.count()).transpose()?;
        if width.abs().max(precision.unwrap_or(0)) > WIDEST as i64 {
            return fail(ErrorKind::Unsupported, format!("a width or precision is above {WIDEST}"));
        }
        Ok(Conversion {
            flags,
            left: flags.contains(&b'-') || width < 0,
            width: width.unsigned_abs() as usize,
            precision: precision.and_then(|precision| precision.try_into().ok()),
            length: self.take(|byte| b"hlLqjzt".contains(&byte)),
            letter: self.rest.split_off_first().copied().unwrap_or(b' '),
        })
    }

    fn count(&mut self) -> Result<i64> {
        if self.eat(b'*') {
            return Ok((self.argument(4)? as i32).into());
        }
        let digit =
            |sum: i64, &byte: &u8| sum.saturating_mul(10).saturating_add((byte - b'0').into());
        Ok(self.take(|byte| byte.is_ascii_digit()).iter().fold(0, digit))
    }

    fn argument(&mut self, size: u64) -> Result<u64> {
        // Where a `double` is aligned less, so is a `long long`.
        let align = if size == 8 { self.call.machine.graph.types().align(Type::I64) } else { 1 };
        let address = self.arguments.next(size, align);
        let (image, at) = self.call.machine.memory.readable(address, size)?;
        Ok(self.call.defined(image.word(at, size as usize))?)
    }

    fn convert(&mut self, how: &Conversion) -> Result<Vec<u8>> {
        let pointer = self.call.machine.memory.pointer_size() as u64;
        Ok(match (how.letter, how.length) {
            (b'%', _) => b"%".into(),
            (b'c', b"") => how.pad("", &[self.argument(1)? as u8], false),
            (b's', b"") => {
                let limit = how.precision.map_or(u64::MAX, |precision| precision as u64);
                how.pad(
                    "",
                    self.call.machine.memory.read_string(self.argument(pointer)?, limit)?,
                    false,
                )
            }
            (b'p', _) => match self.argument(pointer)? {
                0 => how.pad("", b"(nil)", false),
                address => how.pad("0x", format!("{address:x}").as_bytes(), true),
            },
            (b'd' | b'i' | b'u' | b'o' | b'x' | b'X', length) => {
                let size = match length {
                    b"hh" => 1,
                    b"h" => 2,
                    b"" => 4,
                    b"l" | b"z" | b"t" => pointer,
                    _ => 8,
                };
                how.integer(&Int::new(size as u32 * 8, self.argument(size)?.into()))
            }
            (b'f' | b'F' | b'e' | b'E' | b'g' | b'G', b"L") => how.float(self.long_double()?),
            (b'f' | b'F' | b'e' | b'E' | b'g' | b'G', _) => {
                how.float(f64::from_bits(self.argument(8)?))
            }
            (letter, length) => {
                let (length, letter) = (length.escape_ascii(), letter.escape_ascii());
                return fail(
                    ErrorKind::Unsupported,
                    format!("the format `%{length}{letter}` is not supported"),
                );
            }
        })
    }

    /// An x87 number, at the precision of a `double`, which must hold it exactly.
    fn long_double(&mut self) -> Result<f64> {
        let memory = &self.call.machine.memory;
        let address = self.arguments.next(10, if memory.pointer_size() == 8 { 16 } else { 4 });
        let (low, high) = (memory.read_number(address, 8)?, memory.read_number(address + 8, 2)?);
        let long = Int::new(80, i128::from(high) << 64 | i128::from(low));
        let convert = |from, to, bits: &Int| reformat(Flags::empty(), from, to, bits).ok();
        let short = convert(FloatKind::X87, FloatKind::Double, &long)
            .filter(|short| convert(FloatKind::Double, FloatKind::X87, short) == Some(long));
        match short.and_then(|short| short.to_u64()) {
            Some(bits) => Ok(f64::from_bits(bits)),
            None => fail(
                ErrorKind::Unsupported,
                "a `long double` that no `double` holds cannot be printed",
            ),
        }
    }
}

impl Conversion<'_> {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match () {
            () if is_negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], takes_zeros: bool) -> Vec<u8> {
        let (prefix, room) =
            (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        if self.left {
            [prefix, body, &vec![b' '; room]].concat()
        } else if takes_zeros && self.has(b'0') {
            [prefix, &vec![b'0'; room], body].concat()
        } else {
            [&vec![b' '; room], prefix, body].concat()
        }
    }

    pub(super) fn integer(&self, value: &Int) -> Vec<u8> {
        let value = value.to_big(matches!(self.letter, b'd' | b'i'));
        let (size, is_zero) = (value.magnitude(), value.bits() == 0);
        let (prefix, digits) = match self.letter {
            b'x' => (if self.has(b'#') && !is_zero { "0x" } else { "" }, format!("{size:x}")),
            b'X' => (if self.has(b'#') && !is_zero { "0X" } else { "" }, format!("{size:X}")),
            b'o' => ("", format!("{size:o}")),
            b'u' => ("", size.to_string()),
            _ => (self.sign(value.sign() == num_bigint::Sign::Minus), size.to_string()),
        };
        let digits = digits.trim_start_matches('0');
        let marked = if self.letter == b'o' && self.has(b'#') { digits.len() + 1 } else { 0 };
        let least = self.precision.unwrap_or(1).max(marked);
        self.pad(prefix, format!("{digits:0>least$}").as_bytes(), self.precision.is_none())
    }

    pub(super) fn float(&self, value: f64) -> Vec<u8> {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let mut text = match self.letter.to_ascii_lowercase() {
            _ if size.is_nan() => "nan".to_owned(),
            _ if size.is_infinite() => "inf".to_owned(),
            b'f' => self.with_point(format!("{size:.precision$}")),
            b'e' => {
                let (digits, exponent) = scientific(size, precision);
                format!("{}e{exponent:+03}", self.with_point(digits))
            }
            _ => self.shortest(size, precision.max(1)),
        };
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.pad(self.sign(value.is_sign_negative()), text.as_bytes(), size.is_finite())
    }

    /// `%g`, with this many significant digits.
    fn shortest(&self, size: f64, digits: usize) -> String {
        let trim = |text: String| match self.has(b'#') || !text.contains('.') {
            true => self.with_point(text),
            false => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        };
        match scientific(size, digits - 1) {
            (_, exponent) if (-4..digits as i32).contains(&exponent) => {
                trim(format!("{size:.*}", (digits as i32 - 1 - exponent) as usize))
            }
            (text, exponent) => format!("{}e{exponent:+03}", trim(text)),
        }
    }

    fn with_point(&self, digits: String) -> String {
        if self.has(b'#') && !digits.contains('.') { digits + "." } else { digits }
    }
}

fn scientific(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}
