//! `string.h` and `ctype.h`, in the C locale.

use super::{Call, Plain};
use crate::interp::error::{Error, Result};
use crate::interp::image::Word;
use crate::interp::memory::{Memory, Role};

type Class = (&'static str, fn(&u8) -> bool);

/// glibc's classes of characters, in the order of their bits in its table.
const CLASSES: [Class; 12] = [
    ("isupper", u8::is_ascii_uppercase),
    ("islower", u8::is_ascii_lowercase),
    ("isalpha", u8::is_ascii_alphabetic),
    ("isdigit", u8::is_ascii_digit),
    ("isxdigit", u8::is_ascii_hexdigit),
    ("isspace", |&c| c.is_ascii_whitespace() || c == 0x0b),
    ("isprint", |&c| c.is_ascii_graphic() || c == b' '),
    ("isgraph", u8::is_ascii_graphic),
    ("isblank", |&c| c == b' ' || c == b'\t'),
    ("iscntrl", u8::is_ascii_control),
    ("ispunct", u8::is_ascii_punctuation),
    ("isalnum", u8::is_ascii_alphanumeric),
];

pub(super) fn find(name: &str) -> Option<Plain> {
    Some(match name {
        "memcpy" | "memmove" => |c| {
            let [to, from, size] = c.args()?;
            Ok(c.memory().copy(to, from, size).map(|()| to)?)
        },
        "memset" => |c| {
            let [to, byte, size] = c.args()?;
            Ok(c.memory().fill(to, size, Word::known(byte)).map(|()| to)?)
        },
        "memcmp" | "bcmp" => |c| difference(c, c.arg(2)?, false),
        "strcmp" | "strcoll" => |c| difference(c, u64::MAX, true),
        "strncmp" => |c| difference(c, c.arg(2)?, true),
        "memchr" => |c| {
            let [start, byte, size] = c.args()?;
            for address in (0..size).map(|offset| start.wrapping_add(offset)) {
                if c.memory().read_number(address, 1)? == byte & 0xff {
                    return Ok(address);
                }
            }
            Ok(0)
        },
        "strlen" => |c| Ok(c.string(0)?.len() as u64),
        "strnlen" => |c| Ok(c.machine.memory.read_string(c.arg(0)?, c.arg(1)?)?.len() as u64),
        "strcpy" => |c| store(c, 0, u64::MAX).and(c.arg(0)),
        "stpcpy" => |c| store(c, 0, u64::MAX),
        "strcat" => |c| store(c, c.string(0)?.len(), u64::MAX).and(c.arg(0)),
        "strncat" => |c| store(c, c.string(0)?.len(), c.arg(2)?).and(c.arg(0)),
        "strncpy" => |c| {
            let [to, from, size] = c.args()?;
            let text = c.memory().read_string(from, size)?.to_vec();
            c.memory().fill(to, size, Word::known(0))?;
            Ok(c.memory().write_bytes(to, &text).map(|()| to)?)
        },
        "strdup" => |c| {
            let text = terminated(c)?;
            Ok(c.memory().allocate_bytes(Role::Heap, &text)?)
        },
        "strchr" => |c| {
            let byte = c.arg(1)? as u8;
            place(c, terminated(c)?.iter().position(|&found| found == byte))
        },
        "strrchr" => |c| {
            let byte = c.arg(1)? as u8;
            place(c, terminated(c)?.iter().rposition(|&found| found == byte))
        },
        "strstr" => |c| {
            let (text, part) = (c.string(0)?, c.string(1)?);
            place(c, (0..=text.len()).find(|&at| text[at..].starts_with(&part)))
        },
        "strpbrk" => |c| {
            let set = c.string(1)?;
            place(c, c.string(0)?.iter().position(|byte| set.contains(byte)))
        },
        "strspn" => |c| span(c, true),
        "strcspn" => |c| span(c, false),
        "toupper" => {
            |c| c.arg(0).map(|x| u8::try_from(x).map_or(x, |x| x.to_ascii_uppercase().into()))
        }
        "tolower" => {
            |c| c.arg(0).map(|x| u8::try_from(x).map_or(x, |x| x.to_ascii_lowercase().into()))
        }
        "__ctype_b_loc" => |c| c.static_address("classes", |m| table(m, 2, |c| classes(c).into())),
        "__ctype_toupper_loc" => {
            |c| c.static_address("upper", |m| table(m, 4, |c| c.to_ascii_uppercase().into()))
        }
        "__ctype_tolower_loc" => {
            |c| c.static_address("lower", |m| table(m, 4, |c| c.to_ascii_lowercase().into()))
        }
        _ if CLASSES.iter().any(|&(class, _)| class == name) => |c| {
            let byte = u8::try_from(c.arg(0)?);
            Ok(CLASSES
                .iter()
                .any(|(class, has)| *class == c.name && byte.as_ref().is_ok_and(has))
                .into())
        },
        _ => return None,
    })
}

/// How the first two arguments' bytes differ, within `limit` of them.
fn difference(call: &Call, limit: u64, ends_at_zero: bool) -> Result<u64> {
    let starts: [u64; 2] = call.args()?;
    for offset in 0..limit {
        let [a, b] =
            starts.map(|start| call.machine.memory.read_number(start.wrapping_add(offset), 1));
        match (a?, b?) {
            (0, 0) if ends_at_zero => break,
            (a, b) if a != b => {
                return Ok(a.wrapping_sub(b) << u32::from(call.machine.library.is_contrary));
            }
            _ => {}
        }
    }
    Ok(0)
}

/// Copies at most `limit` bytes of the second argument to `offset` in the first, and ends the
/// string there. Returns the address of that end.
fn store(call: &mut Call, offset: usize, limit: u64) -> Result<u64> {
    let [to, from] = call.args()?;
    let (to, text) = (to + offset as u64, [call.memory().read_string(from, limit)?, &[0]].concat());
    call.memory().write_bytes(to, &text)?;
    Ok(to + text.len() as u64 - 1)
}

fn terminated(call: &Call) -> Result<Vec<u8>> {
    Ok([call.string(0)?, vec![0]].concat())
}

fn place(call: &Call, offset: Option<usize>) -> Result<u64> {
    offset.map_or(Ok(0), |offset| Ok(call.arg(0)? + offset as u64))
}

fn span(call: &Call, inside: bool) -> Result<u64> {
    let set = call.string(1)?;
    Ok(call.string(0)?.iter().take_while(|byte| set.contains(byte) == inside).count() as u64)
}

fn classes(byte: u8) -> u16 {
    CLASSES
        .iter()
        .zip(0..)
        .map(|((_, has), bit)| u16::from(has(&byte)) << bit)
        .sum::<u16>()
        .swap_bytes()
}

/// The address of a pointer to a table that has an entry of `size` bytes for -128 to 255.
fn table(memory: &mut Memory, size: usize, entry: fn(u8) -> u64) -> Result<u64, Error> {
    let bytes = (-128..256).flat_map(|c: i32| entry(c as u8).to_le_bytes().into_iter().take(size));
    let start = memory.allocate_bytes(Role::Global(None), &bytes.collect::<Vec<u8>>())?;
    memory.allocate_bytes(Role::Global(None), &(start + 128 * size as u64).to_le_bytes())
}
