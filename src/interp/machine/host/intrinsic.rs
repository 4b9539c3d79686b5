//! The intrinsics of LLVM that are calls in the graph, and not operations.

use super::{Call, Host, Plain, math, variadic};
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::image::Image;
use crate::interp::memory::Role;
use crate::ir::{BinaryOp, Constant, Flags, Intrinsic, Op, eval};

/// The intrinsic whose name, after `llvm.`, is `name`. The types at its end make no difference.
pub(super) fn find(name: &str) -> Option<Host> {
    let parts: Vec<&str> = name.split('.').collect();
    let plain: Plain = match parts[..] {
        ["invariant" | "assume" | "prefetch" | "donothing" | "sideeffect", ..]
        | ["experimental", "noalias", ..]
        | ["var", "annotation", ..]
        | ["is", "constant", ..]
        | ["va_end", ..] => |_| Ok(0),
        ["expect" | "threadlocal" | "launder" | "strip" | "annotation", ..]
        | ["ptr", "annotation", ..] => |c| c.arg(0),
        ["objectsize", ..] => |c| Ok(if c.arg(1)? == 1 { 0 } else { u64::MAX }),
        ["ptrmask", ..] => |c| Ok(c.arg(0)? & c.arg(1)?),
        ["scmp", ..] => |c| Ok(c.signed(0)?.cmp(&c.signed(1)?) as u64),
        ["ucmp", ..] => |c| Ok(c.arg(0)?.cmp(&c.arg(1)?) as u64),
        ["is", "fpclass", "f32" | "f64"] => float_class,
        ["va_start", ..] => variadic::start,
        ["va_copy", ..] => variadic::copy,
        ["stacksave", ..] => save_stack,
        ["stackrestore", ..] => restore_stack,
        ["vector", "reduce", op, ..] => return reduction(op).map(Host::Reduce),
        _ => return math::find(&format!("llvm.{name}")).map(Host::Math),
    };
    Some(Host::Plain(plain))
}

/// The mark is an object with no bytes, which dies with the arrays made after it.
fn save_stack(call: &mut Call) -> Result<u64> {
    Ok(call.machine.local(Role::Stack, 0, true)?)
}

fn restore_stack(call: &mut Call) -> Result<u64> {
    let (mark, machine) = (call.arg(0)?, &mut *call.machine);
    let Some(position) = machine.locals.iter().rposition(|local| local.address == mark) else {
        return fail(ErrorKind::Memory, "the stack is restored to a mark that is gone");
    };
    for local in machine.locals.extract_if(position + 1.., |local| local.is_dynamic) {
        machine.memory.release(local.address);
    }
    Ok(0)
}

fn float_class(call: &mut Call) -> Result<u64> {
    use std::num::FpCategory::*;
    let (bits, width) = call.bits(0)?;
    let (category, quiet_bit) = match width {
        32 => (f32::from_bits(bits as u32).classify(), 22),
        _ => (f64::from_bits(bits).classify(), 51),
    };
    // The mask lists signalling and quiet NaNs, then the others from least to greatest.
    let class = match [Zero, Subnormal, Normal, Infinite].iter().position(|&c| c == category) {
        None => bits >> quiet_bit & 1,
        Some(rank) if bits >> (width - 1) == 1 => 5 - rank as u64,
        Some(rank) => 6 + rank as u64,
    };
    Ok(call.arg(1)? >> class & 1)
}

fn reduction(name: &str) -> Option<&'static Op> {
    Some(match name {
        "add" => &Op::Binary(BinaryOp::Add),
        "mul" => &Op::Binary(BinaryOp::Mul),
        "and" => &Op::Binary(BinaryOp::And),
        "or" => &Op::Binary(BinaryOp::Or),
        "xor" => &Op::Binary(BinaryOp::Xor),
        "smin" => &Op::Intrinsic(Intrinsic::SMin),
        "smax" => &Op::Intrinsic(Intrinsic::SMax),
        "umin" => &Op::Intrinsic(Intrinsic::UMin),
        "umax" => &Op::Intrinsic(Intrinsic::UMax),
        _ => return None,
    })
}

pub(super) fn reduce(call: &mut Call, op: &Op) -> Result {
    let (graph, vector) = (call.machine.graph, call.value(0)?);
    let (types, ty) = (graph.types(), graph.ty(vector));
    let (Some(_), lane) = types.lanes(ty) else { return call.mistyped() };
    if call.machine.signature(call.site.ty).result != Some(lane) {
        return call.mistyped();
    }
    let vector = call.machine.constant(vector);
    let mut lanes = vector.elements(types, ty).map(|(_, lane)| lane);
    let first = lanes.next().unwrap_or(Constant::Poison);
    let result = lanes.try_fold(first, |sum, lane| match (op, sum, lane) {
        (&Op::Binary(op), Constant::Bits(a), Constant::Bits(b)) => {
            eval::binary(op, Flags::empty(), &a, &b).map(Constant::Bits)
        }
        (&Op::Intrinsic(function), Constant::Bits(a), Constant::Bits(b)) => {
            Ok(Constant::Bits(eval::intrinsic(function, Flags::empty(), &[a, b])?.remove(0)))
        }
        (_, Constant::Poison, _) | (_, _, Constant::Poison) => Ok(Constant::Poison),
        _ => Ok(Constant::Undef),
    });
    call.machine.set_image(
        call.site.node,
        0,
        &Image::of(types, lane, &result.map_err(Error::from)?),
    );
    Ok(())
}
