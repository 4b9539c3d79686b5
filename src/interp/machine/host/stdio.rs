//! `stdio.h`: writing to streams and strings.

use super::files::{STDERR, STDOUT, put};
use super::variadic::{Arguments, listed};
use super::{Call, Plain, format};
use crate::interp::error::{Error, Result};

/// What the `FILE *` variable called `name` holds.
pub(super) fn stream(name: &str) -> Option<u64> {
    match name {
        "stdout" | "__stdoutp" => Some(STDOUT),
        "stderr" | "__stderrp" => Some(STDERR),
        _ => None,
    }
}

pub(super) fn find(name: &str) -> Option<Plain> {
    Some(match name {
        "printf" => |c| formatted(c, 0).and_then(|text| put(c, STDOUT, &text)),
        "fprintf" => |c| formatted(c, 1).and_then(|text| put(c, c.arg(0)?, &text)),
        "sprintf" => |c| formatted(c, 1).and_then(|text| keep(c, u64::MAX, &text)),
        "snprintf" => |c| formatted(c, 2).and_then(|text| keep(c, c.arg(1)?, &text)),
        "vprintf" => |c| put(c, STDOUT, &from_list(c, 0)?),
        "vfprintf" => |c| put(c, c.arg(0)?, &from_list(c, 1)?),
        "vsprintf" => |c| keep(c, u64::MAX, &from_list(c, 1)?),
        "vsnprintf" => |c| keep(c, c.arg(1)?, &from_list(c, 2)?),
        "puts" => |c| put(c, STDOUT, &[c.string(0)?, b"\n".into()].concat()),
        "fputs" => |c| put(c, c.arg(1)?, &c.string(0)?).map(|_| 1),
        "putchar" => |c| put_byte(c, STDOUT),
        "putc" | "fputc" => |c| put_byte(c, c.arg(1)?),
        "fwrite" => |c| {
            let [from, size, count, stream] = c.args()?;
            let bytes = c.memory().read_bytes(from, size.saturating_mul(count))?.to_vec();
            put(c, stream, &bytes).map(|written| written / size.max(1))
        },
        "fflush" => |c| Ok(c.machine.out.flush().map(|()| 0).map_err(Error::output)?),
        "setbuf" | "setvbuf" => |_| Ok(0),
        _ => return None,
    })
}

/// The text for the format at `index` and the arguments after it.
fn formatted(call: &mut Call, index: usize) -> Result<Vec<u8>> {
    let area = call.machine.pack_arguments(call.site, call.position(index) + 1)?;
    let text = format::format(call, index, Arguments::at(area, &call.machine.memory));
    call.machine.locals.pop();
    call.memory().release(area);
    text
}

fn from_list(call: &Call, index: usize) -> Result<Vec<u8>> {
    format::format(call, index, listed(call, index + 1)?)
}

fn put_byte(call: &mut Call, stream: u64) -> Result<u64> {
    let byte = call.arg(0)? as u8;
    put(call, stream, &[byte]).map(|_| byte.into())
}

/// Stores `text` as a string of at most `room` bytes, where the first argument points.
fn keep(call: &mut Call, room: u64, text: &[u8]) -> Result<u64> {
    if let Some(room) = room.checked_sub(1) {
        let (to, kept) = (call.arg(0)?, &text[..room.min(text.len() as u64) as usize]);
        call.memory().write_bytes(to, &[kept, &[0]].concat())?;
    }
    Ok(text.len() as u64)
}
