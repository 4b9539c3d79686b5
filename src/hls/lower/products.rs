//! Cuts a product into what a device has: DSP blocks, or slices of LUTs that each take a cycle.
//!
//! The pieces are plain logic, which the scheduler pipelines just as deeply as the clock needs. Each
//! is only as wide as the ranges of its operands.

use num_bigint::BigInt;

use crate::analysis::Ranges;
use crate::analysis::induction::{extended, known_int};
use crate::device::Dsp;
use crate::hls::thrift::Thrift;
use crate::hls::timing::{Clock, width};
use crate::ir::BinaryOp::{Add, Mul, Shl, Sub};
use crate::ir::{Graph, Hardware, Int, Logic, Op, Value, Words};

/// A constant factor takes DSP blocks if each of them spares more adders than this.
const ADDERS_PER_BLOCK: usize = 2;
/// A product with a factor, or a result, of at most so many bits is not worth a DSP block.
const SHORT_FACTOR: u32 = 3;
const SHORT_RESULT: u32 = 8;

/// A value, and the fewest bits that hold it as an unsigned and as a signed number.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub value: Value,
    pub unsigned: u32,
    pub signed: u32,
}

impl Operand {
    pub fn new(graph: &Graph, ranges: &Ranges, value: Value) -> Operand {
        let bits = |value: Value| width(graph, graph.ty(value));
        let width = bits(value);
        let [unsigned, signed] = match (ranges.facts(value), extended(graph, value)) {
            (Some(facts), _) => [false, true].map(|signed| facts.significant_bits(signed)),
            (None, Some((narrow, true))) => [width, bits(narrow)],
            (None, Some((narrow, false))) => [bits(narrow), bits(narrow) + 1],
            (None, None) => [width; 2],
        };
        Operand { value, unsigned: unsigned.clamp(1, width), signed: signed.clamp(1, width) }
    }
}

pub(super) fn multiply(logic: &mut Logic, clock: Clock, a: Operand, b: Operand) -> Value {
    multiply_in(logic, clock, [a, b], None)
}

/// The same in DSP blocks or in LUTs, if `is_dsp` says which and the device has blocks.
pub(super) fn multiply_in(
    logic: &mut Logic,
    clock: Clock,
    [a, b]: [Operand; 2],
    is_dsp: Option<bool>,
) -> Value {
    let is_dsp = is_dsp.or(Thrift::of(logic.graph).spares_dsps.then_some(false));
    let cost =
        |x: Operand| known_int(logic.graph, x.value).map_or(x.unsigned.min(x.signed + 1), |_| 0);
    let (a, b) = if cost(a) < cost(b) { (b, a) } else { (a, b) };
    let width = logic.width(a.value);
    let constant = known_int(logic.graph, b.value).map(|k| k.to_big(true));
    let shifts = constant.map(|constant| digits(constant, width));
    let tiles = clock.device.dsp().map(|dsp| tiles(dsp, [a, b], width));
    let (added, subtracted) = match (shifts, tiles) {
        (Some(shifts), tiles)
            if tiles.as_ref().is_none_or(|it| {
                !is_dsp.unwrap_or(shifts.len() > 1 + ADDERS_PER_BLOCK * it.len())
            }) =>
        {
            let mut terms = [Vec::new(), Vec::new()];
            for (shift, is_negative) in shifts {
                terms[usize::from(is_negative)].push(logic.with(Shl, a.value, shift));
            }
            terms.into()
        }
        (_, Some(tiles)) => {
            // Even if blocks are asked for, the short ends of a wide product take none.
            let is_dsp = is_dsp.filter(|&it| !it || tiles.iter().all(|&it| is_short(it, width)));
            let own =
                |chunks| tile(logic, chunks, width, is_dsp.unwrap_or(!is_short(chunks, width)));
            (tiles.into_iter().map(own).collect(), Vec::new())
        }
        _ if b.unsigned <= b.signed => {
            (slices(logic, clock, a.value, b.value, b.unsigned), Vec::new())
        }
        _ => {
            let sign = logic.bits(b.value, b.signed - 1, 1);
            let weight = logic.gated(sign, a.value);
            let negative = logic.with(Shl, weight, b.signed - 1);
            (slices(logic, clock, a.value, b.value, b.signed - 1), vec![negative])
        }
    };
    let sum = logic.tree(Add, &added).unwrap_or_else(|| logic.int(width, 0));
    logic.tree(Add, &subtracted).map_or(sum, |less| logic.op(Sub, sum, less))
}

/// The place of each digit in the constant's non-adjacent form, and whether it is negative.
fn digits(mut constant: BigInt, width: u32) -> Vec<(u32, bool)> {
    let mut digits = Vec::new();
    for shift in 0..width {
        if constant.bit(0) {
            let is_run = constant.bit(1) && constant != BigInt::from(3);
            digits.push((shift, is_run));
            constant += i32::from(is_run);
        }
        constant >>= 1;
    }
    digits
}

/// Some bits of a factor. Only the highest ones have its sign.
#[derive(Clone, Copy)]
struct Chunk {
    value: Value,
    start: u32,
    bits: u32,
    is_signed: bool,
}

/// The fewest pairs of chunks whose products add up to the low `width` bits of the whole.
fn tiles(dsp: &Dsp, [a, b]: [Operand; 2], width: u32) -> Vec<[Chunk; 2]> {
    let chunks = |x: Operand, most: u32| {
        let (mut chunks, mut start) = (Vec::new(), 0);
        let is_signed = x.signed <= x.unsigned;
        let bits = if is_signed { x.signed } else { x.unsigned };
        while bits - start > most - u32::from(!is_signed) {
            // A rest that is too short for a block, and too long for a few adders, takes some more.
            let is_awkward =
                (SHORT_FACTOR + 1..=SHORT_RESULT).contains(&(bits - start - (most - 1)));
            let own = if is_awkward { bits - start - (SHORT_RESULT + 1) } else { most - 1 };
            chunks.push(Chunk { value: x.value, start, bits: own, is_signed: false });
            start += own;
        }
        chunks.push(Chunk { value: x.value, start, bits: bits - start, is_signed });
        chunks
    };
    let pairs = |wide: Operand, narrow: Operand| {
        let (rows, columns) = (chunks(wide, dsp.bits()[0]), chunks(narrow, dsp.bits()[1]));
        let all = rows.iter().flat_map(|&row| columns.iter().map(move |&column| [row, column]));
        all.filter(|[row, column]| row.start + column.start < width).collect::<Vec<_>>()
    };
    let blocks = |tiles: &Vec<[Chunk; 2]>| {
        (tiles.iter().filter(|&&it| !is_short(it, width)).count(), tiles.len())
    };
    std::cmp::min_by_key(pairs(a, b), pairs(b, a), blocks)
}

fn is_short([a, b]: [Chunk; 2], width: u32) -> bool {
    a.bits.min(b.bits) <= SHORT_FACTOR
        || (a.bits + b.bits).min(width - a.start - b.start) <= SHORT_RESULT
}

/// The product of two chunks, in its place.
fn tile(logic: &mut Logic, chunks: [Chunk; 2], width: u32, is_dsp: bool) -> Value {
    let start = chunks[0].start + chunks[1].start;
    let room = width - start;
    // As signed numbers, without the bits that cannot reach the result.
    let [a, b] = chunks.map(|chunk| {
        let own = match known_int(logic.graph, chunk.value).map(|it| it.to_big(true) >> chunk.start)
        {
            Some(constant) => logic.constant(Int::from_big(chunk.bits, &constant)),
            None => logic.bits(chunk.value, chunk.start, chunk.bits),
        };
        logic.fit(own, room.min(chunk.bits + u32::from(!chunk.is_signed)))
    });
    let bits = room.min(logic.width(a) + logic.width(b));
    let own = if is_dsp { product(logic, a, b, bits) } else { rows(logic, a, b, bits) };
    let own = logic.resize(&own, room, true);
    logic.placed(own, start, width)
}

fn product(logic: &mut Logic, a: Value, b: Value, bits: u32) -> Value {
    let ty = logic.int_type(bits);
    logic.value(Op::Hardware(Hardware::Product(ty)), &[a, b])
}

/// A signed product as a sum, which no tool takes for a DSP block's work.
fn rows(logic: &mut Logic, a: Value, b: Value, bits: u32) -> Value {
    let (a, b) = if logic.width(a) < logic.width(b) { (b, a) } else { (a, b) };
    let (a, count) = (logic.resize(&a, bits, true), logic.width(b));
    let row = |bit: u32| {
        let (is_set, moved) = (logic.bits(b, bit, 1), logic.with(Shl, a, bit));
        logic.gated(is_set, moved)
    };
    let rows: Vec<Value> = (0..count).map(row).collect();
    let sum = logic.tree(Add, &rows[..rows.len() - 1]).unwrap_or_else(|| logic.int(bits, 0));
    logic.op(Sub, sum, rows[rows.len() - 1])
}

/// Terms whose sum is `a` times the low `bits` of `b`. Each takes one cycle.
fn slices(logic: &mut Logic, clock: Clock, a: Value, b: Value, bits: u32) -> Vec<Value> {
    terms(logic, clock, [a, b], bits, |logic, a, digit| {
        let room = logic.width(a);
        let digit = logic.fit(digit, room.min(logic.width(digit) + 1));
        product(logic, a, digit, room)
    })
}

/// The same as plain products, which passes can still work on.
pub(super) fn partial_products(
    logic: &mut Logic,
    clock: Clock,
    a: Value,
    b: Value,
    bits: u32,
) -> Vec<Value> {
    terms(logic, clock, [a, b], bits, |logic, a, digit| {
        let digit = logic.fit(digit, logic.width(a));
        logic.op(Mul, a, digit)
    })
}

fn terms(
    logic: &mut Logic,
    clock: Clock,
    [a, b]: [Value; 2],
    bits: u32,
    multiply: impl Fn(&mut Logic, Value, Value) -> Value,
) -> Vec<Value> {
    let width = logic.width(a);
    let step = clock.factor_bits(width);
    let term = |start: u32| {
        let (a, digit) =
            (logic.fit(a, width - start), logic.bits(b, start, step.min(bits - start)));
        let product = multiply(logic, a, digit);
        logic.placed(product, start, width)
    };
    (0..bits).step_by(step as usize).map(term).collect()
}
