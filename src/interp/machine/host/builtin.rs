//! The functions of `rivus.h`, in the clear.

use super::format::show_real;
use super::{Call, Plain};
use crate::interp::code::CallSite;
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::machine::Machine;
use crate::interp::{InputError, Inputs};
use crate::ir::{Builtin, Notation, StoredLayout};

impl Machine<'_, '_> {
    pub(in crate::interp::machine) fn call_builtin(
        &mut self,
        site: &CallSite,
        name: &str,
        builtin: Builtin,
    ) -> Result {
        let mut call = Call { machine: self, site, name, added: 0..0 };
        match builtin {
            Builtin::Input { width, signed, notation } => {
                let (party, inputs) = (party(&call)?, &mut call.machine.inputs);
                let value = inputs.read_bits(party, width, signed, notation);
                call.give(value.map_err(bad_input)?)
            }
            Builtin::Reveal => call.give(call.arg(0)?),
            Builtin::Output(Notation::Integer) => output(&mut call, 0),
            Builtin::Output(notation) => {
                let value = match (call.arg(0)?, notation) {
                    (bits, Notation::Fixed(point)) => {
                        bits.cast_signed() as f64 / (1u64 << point) as f64
                    }
                    (bits, _) => f64::from_bits(bits),
                };
                Ok(writeln!(call.machine.out, "{}", show_real(value)).map_err(Error::output)?)
            }
            Builtin::OutputTo => party(&call).and_then(|_| output(&mut call, 1)),
            Builtin::LoopBound => check_bound(&call),
            Builtin::Random => match call.signed(0)? {
                bits @ 0..=64 => {
                    let value = random(&mut call, bits);
                    call.give(value)
                }
                bits => fail(ErrorKind::Trap, format!("`rv_random` has no {bits} bits")),
            },
            Builtin::PublicInput | Builtin::PublicLength => {
                let value =
                    call.machine.inputs.read(Inputs::PUBLIC, 64, true).map_err(bad_input)?;
                if builtin == Builtin::PublicLength && !(0..=call.signed(0)?).contains(&value) {
                    let message = format!("the length {value} is outside 0 to {}", call.signed(0)?);
                    return fail(ErrorKind::Input, message);
                }
                call.give(value.cast_unsigned())
            }
        }
    }
}

/// The functions that touch the program's memory.
pub(super) fn find(name: &str) -> Option<Plain> {
    Some(match name {
        "rv_shuffle" => shuffle,
        "rv_store_array" => |call| transfer(call, true),
        "rv_load_array" => |call| transfer(call, false),
        _ => return None,
    })
}

fn bad_input(error: InputError) -> Error {
    Error::new(ErrorKind::Input, error.to_string())
}

/// A bit from each `rand()`, as in a native build.
fn random(call: &mut Call, bits: i64) -> u64 {
    (0..bits).fold(0, |value, _| value << 1 | u64::from(call.machine.library.random.next() >> 30))
}

fn shuffle(call: &mut Call) -> Result<u64> {
    let [start, count, size] = call.args()?;
    for left in (2..=count).rev() {
        let places =
            [left - 1, random(call, 64) % left].map(|it| start.wrapping_add(it.wrapping_mul(size)));
        let [last, drawn] = places.map(|it| call.machine.memory.read(it, size));
        call.memory().write(places[0], &drawn?)?;
        call.memory().write(places[1], &last?)?;
    }
    Ok(0)
}

/// An array is stored behind two numbers whose difference is its tag.
fn transfer(call: &mut Call, stores: bool) -> Result<u64> {
    let (name, start, count) = (call.string(0)?, call.arg(1)?, call.arg(2)?);
    let layout = StoredLayout { name: &name, count, kind: call.signed(3)? };
    let Some(width) = layout.width() else { return call.mistyped() };
    let size = u64::from(width / 8);
    let places = (0..count).map(|index| start.wrapping_add(index.wrapping_mul(size)));
    if stores {
        [0, layout.tag()].into_iter().for_each(|it| call.machine.inputs.keep(it));
        for place in places {
            let bits =
                (call.machine.memory.read_number(place, size)? << (64 - width)).cast_signed();
            let value = if layout.kind < 0 {
                bits >> (64 - width)
            } else {
                (bits as u64 >> (64 - width)) as i64
            };
            call.machine.inputs.keep(value);
        }
        return Ok(0);
    }
    let recall = |call: &mut Call| call.machine.inputs.recall().map_err(bad_input);
    let (first, second) = (recall(call)?, recall(call)?);
    if second.wrapping_sub(first) != layout.tag() {
        return fail(ErrorKind::Input, StoredLayout::MISMATCH);
    }
    for place in places {
        let value = recall(call)?;
        call.memory().write_number(place, size as usize, value.cast_unsigned())?;
    }
    Ok(0)
}

fn party(call: &Call) -> Result<u32> {
    let party = call.signed(0)?;
    party.try_into().or_else(|_| fail(ErrorKind::Input, format!("there is no party {party}")))
}

fn output(call: &mut Call, index: usize) -> Result {
    let value = call.signed(index)?;
    Ok(writeln!(call.machine.out, "{value}").map_err(Error::output)?)
}

fn check_bound(call: &Call) -> Result {
    let (bound, machine) = (call.signed(0)?, &call.machine);
    match call.site.iteration.map(|slot| machine.stack[machine.frame().base + slot as usize].bits) {
        Some(iteration) if iteration as i64 > bound => {
            fail(ErrorKind::LoopBound, format!("the loop runs past its `rv_loop_bound({bound})`"))
        }
        _ => Ok(()),
    }
}
