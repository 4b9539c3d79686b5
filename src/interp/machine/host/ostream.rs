//! `std::cout`, `std::cerr` and `std::ofstream` of libstdc++ on a 64-bit target, with which test
//! benches print.
//!
//! The headers' inline code reads and sets the fields of a stream, so those are where it expects
//! them.

use super::files::{Mode, STDERR, STDOUT, put};
use super::format::Conversion;
use super::{Call, Plain};
use crate::interp::error::{Error, Result};
use crate::interp::memory::{Memory, Role};
use crate::ir::Int;

/// Where a stream has its `basic_ios`, and how big that is.
const STANDARD_IOS: u64 = 8;
const FILE_IOS: u64 = 248;
const IOS_SIZE: u64 = 264;
/// The offsets of the fields there. The number of the file stands in for its buffer.
const PRECISION: u64 = 8;
const WIDTH: u64 = 16;
const FLAGS: u64 = 24;
const STATE: u64 = 32;
const FILL: u64 = 224;
const FILE: u64 = 232;
const CTYPE: u64 = 240;
/// The head of a vtable says where the `basic_ios` is. One block holds that, and then a `ctype`.
const HEAD: u64 = 24;
const WIDENED: u64 = HEAD + 56;
const TABLES_SIZE: u64 = WIDENED + 257;
/// The flags `std::ios::app` and `badbit`.
const APPEND: u64 = 1;
const BAD: u64 = 1;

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
    Some(memory.allocate(role, STANDARD_IOS + IOS_SIZE + TABLES_SIZE).and_then(|at| {
        let tables = at + STANDARD_IOS + IOS_SIZE;
        set_up(memory, at, STANDARD_IOS, tables)?;
        memory.write_number(at + STANDARD_IOS + FILE, 8, file).map(|()| at)
    }))
}

/// Makes a stream without a file at `at`.
fn set_up(memory: &mut Memory, at: u64, offset: u64, tables: u64) -> Result<(), Error> {
    memory.write_bytes(at, &vec![0; (offset + IOS_SIZE) as usize])?;
    let (ios, style) = (at + offset, (Style::DEC | Style::SKIPWS).bits());
    let fields = [
        (at, tables + HEAD),
        (tables, offset),
        (ios + PRECISION, 6),
        (ios + FLAGS, style),
        (ios + CTYPE, tables + HEAD),
    ];
    fields.into_iter().try_for_each(|(address, value)| memory.write_number(address, 8, value))?;
    // Each follows or precedes a flag that says that it is set up.
    memory.write_bytes(ios + FILL, b" \x01")?;
    memory.write_bytes(tables + WIDENED, &[1].into_iter().chain(0..=255).collect::<Vec<u8>>())
}

/// The members of `std::ofstream` that `include/std/fstream` leaves to the library.
pub(super) fn find_for_file(name: &str) -> Option<Plain> {
    let name = name.strip_prefix("_ZNK").or(name.strip_prefix("_ZN"))?;
    Some(match name.strip_prefix("St14basic_ofstreamIcSt11char_traitsIcEE")? {
        "C1Ev" => construct,
        "C1EPKcSt13_Ios_Openmode" => |c| construct(c).and_then(|_| open(c)),
        "4openEPKcSt13_Ios_Openmode" => open,
        "7is_openEv" => |c| Ok((field(c, FILE, 8)? != 0).into()),
        "5closeEv" | "D1Ev" => |c| {
            let file = field(c, FILE, 8)?;
            c.machine.library.files.close(file);
            set_field(c, FILE, 0)
        },
        _ => return None,
    })
}

fn construct(call: &mut Call) -> Result<u64> {
    let tables =
        call.static_address("ofstream", |it| it.allocate(Role::Global(None), TABLES_SIZE))?;
    let stream = call.arg(0)?;
    Ok(set_up(call.memory(), stream, FILE_IOS, tables).map(|()| stream)?)
}

fn open(call: &mut Call) -> Result<u64> {
    let (name, mode) = (call.string(1)?, call.arg(2)?);
    let mode = if mode & APPEND == 0 { Mode::Write } else { Mode::Append };
    let file = call.machine.library.files.open(&name, mode)?;
    set_field(call, STATE, 0)?;
    set_field(call, FILE, file)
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

/// The address of a field of the stream that is the first argument.
fn address(call: &Call, offset: u64) -> Result<u64> {
    let (memory, stream) = (&call.machine.memory, call.arg(0)?);
    let ios = memory.read_number(memory.read_pointer(stream)?.wrapping_sub(HEAD), 8)?;
    Ok(stream.wrapping_add(ios).wrapping_add(offset))
}

fn field(call: &Call, offset: u64, size: u64) -> Result<u64> {
    Ok(call.machine.memory.read_number(address(call, offset)?, size)?)
}

/// Gives the stream.
fn set_field(call: &mut Call, offset: u64, value: u64) -> Result<u64> {
    let address = address(call, offset)?;
    call.memory().write_number(address, 8, value)?;
    call.arg(0)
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
    let (style, width) = (style(call)?, field(call, WIDTH, 2)? as usize);
    let fill = vec![field(call, FILL, 1)? as u8; width.saturating_sub(text.len())];
    let ahead = match text {
        _ if style.contains(Style::LEFT) => text.len(),
        [b'-' | b'+', ..] if style.contains(Style::INTERNAL) => 1,
        [b'0', b'x' | b'X', ..] if style.contains(Style::INTERNAL) => 2,
        _ => 0,
    };
    set_field(call, WIDTH, 0)?;
    write(call, &[&text[..ahead], &fill, &text[ahead..]].concat())
}

fn write(call: &mut Call, bytes: &[u8]) -> Result<u64> {
    match field(call, FILE, 8)? {
        0 => set_field(call, STATE, BAD),
        file => put(call, file, bytes).and(call.arg(0)),
    }
}
