//! `stdlib.h`, `assert.h` and `setjmp.h`.

use std::collections::VecDeque;

use super::{Call, Plain};
use crate::interp::code::Instruction;
use crate::interp::error::{ErrorKind, Result, Stop, fail};
use crate::interp::image::{Image, Word};
use crate::interp::memory::Role;
use crate::ir::{Library, Type};

pub(super) fn find(name: &str) -> Option<Plain> {
    Some(match name {
        _ if Library::named(name) == Some(Library::Allocate) => |c| allocate(c, c.arg(0)?),
        _ if Library::named(name) == Some(Library::Streams) => |_| Ok(0),
        _ if Library::named(name) == Some(Library::Outside) => |_| Ok(0),
        "aligned_alloc" | "memalign" => |c| allocate(c, c.arg(1)?),
        "calloc" => |c| {
            let size = c.arg(0)?.saturating_mul(c.arg(1)?);
            let block = allocate(c, size)?;
            Ok(c.memory().fill(block, size, Word::known(0)).map(|()| block)?)
        },
        "posix_memalign" => |c| {
            let (place, block) = (c.arg(0)?, allocate(c, c.arg(2)?)?);
            Ok(c.memory().write_pointer(place, block).map(|()| 0)?)
        },
        "realloc" => reallocate,
        _ if Library::named(name) == Some(Library::Free) => free,
        "abs" | "labs" | "llabs" => |c| Ok(c.signed(0)?.unsigned_abs()),
        "atoi" | "atol" | "atoll" => |c| Ok(number(&c.string(0)?, 10, true).0),
        "strtol" | "strtoll" | "__isoc23_strtol" | "__isoc23_strtoll" => |c| read_number(c, true),
        "strtoul" | "strtoull" | "__isoc23_strtoul" | "__isoc23_strtoull" => {
            |c| read_number(c, false)
        }
        "rand" | "random" => |c| Ok(c.machine.library.random.next().into()),
        "srand" | "srandom" => |c| {
            c.machine.library.random = Random::new(c.arg(0)? as u32);
            Ok(0)
        },
        "qsort" => |c| sort(c, None),
        "qsort_r" => |c| sort(c, Some(c.arg(4)?)),
        "rv_sort" => |c| sort(c, Some(c.arg(4)?)).map(|_| 1),
        "bsearch" => search,
        "getenv" => |_| Ok(0),
        "__errno_location" | "__error" => {
            |c| c.static_address("errno", |m| m.allocate(Role::Global(None), 4))
        }
        "atexit" => |c| at_exit(c, 0),
        "__cxa_atexit" => |c| at_exit(c, c.arg(1)?),
        "__cxa_guard_acquire" => |c| Ok((c.machine.memory.read_number(c.arg(0)?, 1)? == 0).into()),
        "__cxa_guard_release" => |c| {
            let guard = c.arg(0)?;
            Ok(c.memory().write_number(guard, 1, 1).map(|()| 0)?)
        },
        "exit" => |c| Err(Stop::Exit(c.arg(0)? as u32)),
        "__assert_fail" | "__assert_rtn" => |c| {
            let condition = c.string(if c.name == "__assert_rtn" { 3 } else { 0 })?;
            fail(ErrorKind::Trap, format!("the assertion `{}` fails", condition.escape_ascii()))
        },
        "setjmp" | "_setjmp" | "sigsetjmp" | "__sigsetjmp" => set_jump,
        "longjmp" | "_longjmp" | "siglongjmp" => long_jump,
        _ => return None,
    })
}

fn allocate(call: &mut Call, size: u64) -> Result<u64> {
    Ok(call.memory().allocate(Role::Heap, size)?)
}

/// The heap block that is the first argument, and its size. Null is none.
fn block(call: &Call) -> Result<Option<(u64, u64)>> {
    let address = call.arg(0)?;
    match call.machine.memory.object_at(address) {
        _ if address == 0 => Ok(None),
        Some((Role::Heap, size)) => Ok(Some((address, size))),
        _ => fail(ErrorKind::Memory, format!("`{}` is given no live heap block", call.name)),
    }
}

fn free(call: &mut Call) -> Result<u64> {
    if let Some((address, _)) = block(call)? {
        call.memory().release(address);
    }
    Ok(0)
}

fn reallocate(call: &mut Call) -> Result<u64> {
    let size = call.arg(1)?;
    let Some((old, old_size)) = block(call)? else { return allocate(call, size) };
    let new = if size == 0 { 0 } else { allocate(call, size)? };
    call.memory().copy(new, old, size.min(old_size))?;
    free(call).map(|_| new)
}

fn at_exit(call: &mut Call, argument: u64) -> Result<u64> {
    let handler = call.arg(0)?;
    call.machine.library.exit_handlers.push((handler, argument));
    Ok(0)
}

fn read_number(call: &mut Call, signed: bool) -> Result<u64> {
    let [start, end, base] = call.args()?;
    let (value, length) = number(&call.string(0)?, base as u32, signed);
    if end != 0 {
        call.memory().write_pointer(end, start + length as u64)?;
    }
    // A `long` may have 32 bits.
    let is_short = call.machine.signature(call.site.ty).result == Some(Type::I32);
    Ok(match (is_short, signed) {
        (true, true) => (value as i64).clamp(i32::MIN.into(), i32::MAX.into()) as u64,
        (true, false) if (value as i64).unsigned_abs() > u32::MAX.into() => u64::MAX,
        _ => value,
    })
}

/// What `strtol` or `strtoul` reads at the start of `text`, and how many bytes that takes.
pub(super) fn number(text: &[u8], base: u32, signed: bool) -> (u64, usize) {
    let trimmed = text.trim_ascii_start();
    let unsigned = trimmed.strip_prefix(b"-").or(trimmed.strip_prefix(b"+")).unwrap_or(trimmed);
    let (base, digits) = match (base, unsigned) {
        (0 | 16, [b'0', b'x' | b'X', first, ..]) if first.is_ascii_hexdigit() => {
            (16, &unsigned[2..])
        }
        (0, [b'0', ..]) => (8, unsigned),
        (0, _) => (10, unsigned),
        (2..=36, _) => (base, unsigned),
        _ => return (0, 0),
    };
    let values = digits.iter().map_while(|&byte| char::from(byte).to_digit(base));
    let length = values.clone().count();
    let size = values
        .fold(0, |sum: i128, digit| (sum * i128::from(base) + i128::from(digit)).min(1 << 64));
    let value = if trimmed.starts_with(b"-") { -size } else { size };
    let value = match signed {
        true => value.clamp(i64::MIN.into(), i64::MAX.into()) as u64,
        false => u64::try_from(size).map_or(u64::MAX, |_| value as u64),
    };
    (value, if length == 0 { 0 } else { text.len() - digits.len() + length })
}

fn sort(call: &mut Call, context: Option<u64>) -> Result<u64> {
    let [start, count, size, compare] = call.args()?;
    if count > 1 && size > 0 {
        call.memory().writable(start, count.saturating_mul(size))?;
        let addresses: Vec<u64> = (0..count).map(|index| start + index * size).collect();
        let order = merge_sort(call, (compare, context), &addresses)?;
        let sorted = order.iter().map(|&from| call.machine.memory.read(from, size));
        for (element, to) in sorted.collect::<Result<Vec<Image>, _>>()?.iter().zip(addresses) {
            call.memory().write(to, element)?;
        }
    }
    Ok(0)
}

/// The standard library's sorts cannot stop for an error, and may panic on a faulty order.
fn merge_sort(
    call: &mut Call,
    compare: (u64, Option<u64>),
    addresses: &[u64],
) -> Result<VecDeque<u64>> {
    if addresses.len() < 2 {
        return Ok(addresses.iter().copied().collect());
    }
    let (low, high) = addresses.split_at(addresses.len() / 2);
    let (mut low, mut high) = (merge_sort(call, compare, low)?, merge_sort(call, compare, high)?);
    let mut merged = VecDeque::with_capacity(addresses.len());
    while let (Some(&a), Some(&b)) = (low.front(), high.front()) {
        let order = call.machine.call_back(compare.0, &[&[a, b], compare.1.as_slice()].concat())?;
        merged.extend(if call.defined(order)? as i32 <= 0 {
            low.pop_front()
        } else {
            high.pop_front()
        });
    }
    merged.extend(low.into_iter().chain(high));
    Ok(merged)
}

fn search(call: &mut Call) -> Result<u64> {
    let [key, start, mut high, size, compare] = call.args()?;
    let mut low = 0;
    while low < high {
        let middle = low.midpoint(high);
        let address = start.wrapping_add(middle.wrapping_mul(size));
        let order = call.machine.call_back(compare, &[key, address])?;
        match call.defined(order)? as i32 {
            ..0 => high = middle,
            0 => return Ok(address),
            1.. => low = middle + 1,
        }
    }
    Ok(0)
}

/// A `jmp_buf` holds which frame made it, and where that frame goes on.
fn set_jump(call: &mut Call) -> Result<u64> {
    let (buffer, frame) = (call.arg(0)?, *call.machine.frame());
    let fields = [call.machine.frames.len() as u64, frame.born, frame.pc as u64];
    call.memory().write_bytes(buffer, fields.map(u64::to_le_bytes).as_flattened())?;
    Ok(0)
}

fn long_jump(call: &mut Call) -> Result<u64> {
    let ([buffer, value], machine) = (call.args()?, &mut *call.machine);
    let field = |index: u64| machine.memory.read_number(buffer.wrapping_add(8 * index), 8);
    let (depth, born, pc) = (field(0)? as usize, field(1)?, field(2)? as usize);
    let frame =
        machine.frames.get(depth.wrapping_sub(1)).filter(|frame| frame.born == born).copied();
    let origin = frame.and_then(|frame| frame.code.instructions.get(pc.wrapping_sub(1)));
    let (Some(frame), Some(Instruction::Call(site))) = (frame, origin) else {
        return fail(ErrorKind::Trap, "`longjmp` goes to a function that has returned");
    };
    machine.unwind_to(depth);
    machine.frames[depth - 1].pc = pc;
    if let Some(slot) = site.result {
        machine.stack[frame.base + slot as usize] = Word::known(value.max(1));
    }
    Err(Stop::Unwound)
}

/// The sequence of glibc's `rand`: each number is the sum of those 31 and 3 places before it.
pub(super) struct Random(VecDeque<u32>);

impl Random {
    pub fn new(seed: u32) -> Random {
        let step =
            |&x: &u32| Some((i64::from(x as i32) * 16807).rem_euclid(i32::MAX.into()) as u32);
        let mut random = Random(std::iter::successors(Some(seed.max(1)), step).take(31).collect());
        random.0.rotate_left(3);
        for _ in 0..310 {
            random.next();
        }
        random
    }

    pub(super) fn next(&mut self) -> u32 {
        let sum = self.0[0].wrapping_add(self.0[28]);
        self.0.pop_front();
        self.0.push_back(sum);
        sum >> 1
    }
}
