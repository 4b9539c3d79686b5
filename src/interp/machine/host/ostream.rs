//! `std::cout` and `std::cerr` of libstdc++ on a 64-bit target, with which test benches print.
//!
//! The headers' inline code reads and sets the fields of a stream, so those are where it expects them.

use super::format::Conversion;
use super::stdio::{STDERR, STDOUT, put};
use super::{Call, Plain};
use crate::interp::error::{Error, Result};
use crate::interp::memory::{Memory, Role};
use crate::ir::Int;

/// The offsets of the fields, counting the one pointer that is ahead of `basic_ios`.
const IOS: u64 = 8;
const PRECISION: u64 = IOS + 8;
const WIDTH: u64 = IOS + 16;
const FLAGS: u64 = IOS + 24;
const FILL: u64 = IOS + 224;
const CTYPE: u64 = IOS + 240;
/// Behind the stream lie the number of its file, the head of its vtable, and its `ctype`.
const FILE: u64 = 272;
const VTABLE: u64 = FILE + 32;
const WIDENED: u64 = VTABLE + 56;

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    struct Style: u64 {
        const BOOLALPHA = 1;
        const DEC = 1 << 1;
        const FIXED = 1 << 2;
        const HEX = 1 << 3;
        const INTERNAL = 1 << 4;
        const LEFT = 1 << 5;
        const OCT = 1 << 6;
        const SCIENTIFIC = 1 << 8;
        const SHOWBASE = 1 << 9;
        const SHOWPOINT = 1 << 10;
        const SHOWPOS = 1 << 11;
        const SKIPWS = 1 << 12;
        const UPPERCASE = 1 << 14;
    }
}

/// A new stream, if `name` is that of one.
pub(in crate::interp) fn stream(
    memory: &mut Memory,
    name: &str,
    role: Role,
) -> Option<Result<u64, Error>> {
    let file = match name {
        _ if memory.pointer_size() != 8 => return None,
        "_ZSt4cout" => STDOUT,
        "_ZSt4cerr" | "_ZSt4clog" => STDERR,
        _ => return None,
    };
    Some(memory.allocate(role, WIDENED + 257).and_then(|at| {
        let style = (Style::DEC | Style::SKIPWS).bits();
        let fields = [
            (0, at + VTABLE),
            (VTABLE - 24, IOS),
            (PRECISION, 6),
            (FLAGS, style),
            (CTYPE, at + VTABLE),
            (FILE, file),
        ];
        fields
            .into_iter()
            .try_for_each(|(offset, value)| memory.write_number(at + offset, 8, value))?;
        // Each follows or precedes a flag that says that it is set up.
        memory.write_bytes(at + FILL, b" \x01")?;
        memory.write_bytes(at + WIDENED, &[1].into_iter().chain(0..=255).collect::<Vec<u8>>())?;
        Ok(at)
    }))
}

pub(super) fn find(name: &str) -> Option<Plain> {
    let inserted = name.strip_prefix("_ZNSo9_M_insertI").and_then(|it| it.strip_suffix("EERSoT_"));
    Some(match (inserted.or(name.strip_prefix("_ZNSolsE")), name) {
        (Some("s" | "i" | "l" | "x"), _) => |c| integer(c, b'd'),
        (Some("t" | "j" | "m" | "y"), _) => |c| integer(c, b'u'),
        (Some("d"), _) => float,
        (Some("b"), _) => |c| match style(c)?.contains(Style::BOOLALPHA) {
            true => padded(c, if c.arg(1)? == 0 { b"false" } else { b"true" }),
            false => integer(c, b'u'),
        },
        (_, "_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l") => {
            |c| {
                let text = c.machine.memory.read_bytes(c.arg(1)?, c.arg(2)?)?.to_vec();
                padded(c, &text)
            }
        }
        (_, "_ZNSo3putEc") => |c| write(c, &[c.arg(1)? as u8]),
        (_, "_ZNSo5flushEv") => |c| c.arg(0),
        _ => return None,
    })
}

fn field(call: &Call, offset: u64, size: u64) -> Result<u64> {
    Ok(call.machine.memory.read_number(call.arg(0)?.wrapping_add(offset), size)?)
}

fn style(call: &Call) -> Result<Style> {
    field(call, FLAGS, 4).map(Style::from_bits_truncate)
}

fn integer(call: &mut Call, decimal: u8) -> Result<u64> {
    let ((bits, width), style) = (call.bits(1)?, style(call)?);
    let letter =
        [(Style::HEX, b'x'), (Style::OCT, b'o')].into_iter().find(|it| style.contains(it.0));
    let text = converted(style, letter.map_or(decimal, |it| it.1), Style::SHOWBASE, None)
        .integer(&Int::new(width, bits.into()));
    padded(call, &text)
}

fn float(call: &mut Call) -> Result<u64> {
    let (style, precision) = (style(call)?, field(call, PRECISION, 2)? as usize);
    let letter = [(Style::FIXED, b'f'), (Style::SCIENTIFIC, b'e')]
        .into_iter()
        .find(|it| style.contains(it.0));
    let how = converted(style, letter.map_or(b'g', |it| it.1), Style::SHOWPOINT, Some(precision));
    padded(call, &how.float(f64::from_bits(call.arg(1)?)))
}

/// The format of `printf` that does the same. `marks` stands for its `#`.
fn converted(
    style: Style,
    letter: u8,
    marks: Style,
    precision: Option<usize>,
) -> Conversion<'static> {
    let flags = &b"+#"
        [usize::from(!style.contains(Style::SHOWPOS))..1 + usize::from(style.contains(marks))];
    let is_upper = style.contains(Style::UPPERCASE) && b"xeg".contains(&letter);
    let letter = if is_upper { letter.to_ascii_uppercase() } else { letter };
    Conversion { flags, letter, precision, ..Conversion::default() }
}

/// Writes `text` at the stream's width, which holds only once.
fn padded(call: &mut Call, text: &[u8]) -> Result<u64> {
    let (style, width, stream) = (style(call)?, field(call, WIDTH, 2)? as usize, call.arg(0)?);
    let fill = vec![field(call, FILL, 1)? as u8; width.saturating_sub(text.len())];
    let ahead = match text {
        _ if style.contains(Style::LEFT) => text.len(),
        [b'-' | b'+', ..] if style.contains(Style::INTERNAL) => 1,
        [b'0', b'x' | b'X', ..] if style.contains(Style::INTERNAL) => 2,
        _ => 0,
    };
    call.memory().write_number(stream + WIDTH, 8, 0)?;
    write(call, &[&text[..ahead], &fill, &text[ahead..]].concat())
}

fn write(call: &mut Call, bytes: &[u8]) -> Result<u64> {
    put(call, field(call, FILE, 8)?, bytes).and(call.arg(0))
}
