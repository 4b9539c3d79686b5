//! Spells multipliers, dividers and intrinsics out as adders, shifts and selects.
//!
//! The scheduler then cuts them into stages like any other logic, so they are pipelined, and just
//! as deeply as the clock needs. Each is only as wide as the ranges of its operands.

use num_bigint::BigInt;

use crate::analysis::Ranges;
use crate::analysis::induction::{extended, known_int};
use crate::hls::timing::Clock;
use crate::ir::BinaryOp::{self, AShr, Add, And, LShr, Mul, SDiv, SRem, Shl, Sub, UDiv, Xor};
use crate::ir::{Graph, Int, Logic, Node, Op, Value, Values, Words};

/// Replaces each node for which `expand` gives new outputs.
fn rewrite(
    graph: &mut Graph,
    function: Node,
    mut expand: impl FnMut(&mut Logic, &Op, &[Value]) -> Option<Values>,
) {
    let regions = graph.regions_within(graph.body(function));
    let nodes: Vec<Node> = regions.into_iter().flat_map(|region| graph.bottom_up(region)).collect();
    for node in nodes {
        let Some(op) = graph.op(node).cloned() else { continue };
        let (operands, region, location): (Values, _, _) =
            (graph.inputs(node).collect(), graph.parent(node), graph.location(node));
        let mut logic = Logic::new(graph, region);
        logic.location = location;
        for (index, new) in expand(&mut logic, &op, &operands).into_iter().flatten().enumerate() {
            let old = graph.output(node, index);
            graph.set_name(new, graph.name(new).or(graph.name(old)));
            graph.divert(old, new);
        }
    }
}

pub(super) fn expand_intrinsics(graph: &mut Graph, function: Node) {
    rewrite(graph, function, |logic, op, operands| {
        let Op::Intrinsic(function) = op else { return None };
        Some(function.expand(logic, logic.width(operands[0]), operands).into_iter().collect())
    });
}

pub(super) fn expand_products(graph: &mut Graph, function: Node, clock: Clock) {
    let ranges = Ranges::new(graph);
    rewrite(graph, function, |logic, op, operands| {
        let (&Op::Binary(op), &[a, b]) = (op, operands) else { return None };
        let [a, b] = [a, b].map(|value| Operand::new(logic, &ranges, value));
        let result = match op {
            Mul => multiply(logic, clock, a, b),
            _ if op.is_division() => divide(logic, op, a, b),
            _ => return None,
        };
        Some(Values::from_slice(&[result]))
    });
}

/// A value, and the fewest bits that hold it as an unsigned and as a signed number.
#[derive(Clone, Copy)]
struct Operand {
    value: Value,
    unsigned: u32,
    signed: u32,
}

impl Operand {
    fn new(logic: &Logic, ranges: &Ranges, value: Value) -> Operand {
        let width = logic.width(value);
        let [unsigned, signed] = match (ranges.facts(value), extended(logic.graph, value)) {
            (Some(facts), _) => [false, true].map(|signed| facts.significant_bits(signed)),
            (None, Some((narrow, true))) => [width, logic.width(narrow)],
            (None, Some((narrow, false))) => [logic.width(narrow), logic.width(narrow) + 1],
            (None, None) => [width; 2],
        };
        Operand { value, unsigned: unsigned.clamp(1, width), signed: signed.clamp(1, width) }
    }
}

fn multiply(logic: &mut Logic, clock: Clock, a: Operand, b: Operand) -> Value {
    let cost =
        |x: Operand| known_int(logic.graph, x.value).map_or(x.unsigned.min(x.signed + 1), |_| 0);
    let (a, b) = if cost(a) < cost(b) { (b.value, a) } else { (a.value, b) };
    let width = logic.width(a);
    let (added, subtracted) = match known_int(logic.graph, b.value).map(|k| k.to_big(true)) {
        Some(constant) => multiples(logic, a, constant),
        None if b.unsigned <= b.signed => {
            (partial_products(logic, clock, a, b.value, b.unsigned), Vec::new())
        }
        None => {
            let sign = logic.bits(b.value, b.signed - 1, 1);
            let weight = logic.gated(sign, a);
            (
                partial_products(logic, clock, a, b.value, b.signed - 1),
                vec![logic.with(Shl, weight, b.signed - 1)],
            )
        }
    };
    let sum = logic.tree(Add, &added).unwrap_or_else(|| logic.int(width, 0));
    logic.tree(Add, &subtracted).map_or(sum, |less| logic.op(Sub, sum, less))
}

/// The shifts of `a` to add and to subtract: one for each digit of the constant's non-adjacent
/// form.
fn multiples(logic: &mut Logic, a: Value, mut constant: BigInt) -> (Vec<Value>, Vec<Value>) {
    let (mut added, mut subtracted) = (Vec::new(), Vec::new());
    for shift in 0..logic.width(a) {
        if constant.bit(0) {
            let is_run = constant.bit(1) && constant != BigInt::from(3);
            if is_run { &mut subtracted } else { &mut added }.push(logic.with(Shl, a, shift));
            constant += i32::from(is_run);
        }
        constant >>= 1;
    }
    (added, subtracted)
}

/// Terms whose sum is `a` times the low `bits` of `b`. Each takes one cycle.
pub(super) fn partial_products(
    logic: &mut Logic,
    clock: Clock,
    a: Value,
    b: Value,
    bits: u32,
) -> Vec<Value> {
    let width = logic.width(a);
    let step = clock.factor_bits(width);
    let term = |start: u32| {
        let digit = logic.bits(b, start, step.min(bits - start));
        let [a, digit] = [a, digit].map(|factor| logic.fit(factor, width - start));
        let product = logic.op(Mul, a, digit);
        logic.placed(product, start, width)
    };
    (0..bits).step_by(step as usize).map(term).collect()
}

fn divide(logic: &mut Logic, op: BinaryOp, a: Operand, b: Operand) -> Value {
    let (width, wants_quotient) = (logic.width(a.value), matches!(op, UDiv | SDiv));
    let is_signed = |x: Operand| matches!(op, SDiv | SRem) && x.unsigned == width;
    let constant = known_int(logic.graph, b.value).map(|k| k.to_big(op.is_signed()));
    if let Some(shift) =
        constant.as_ref().and_then(|k| k.trailing_zeros().filter(|&z| *k == BigInt::from(1) << z))
    {
        return divide_by_power(logic, a.value, shift as u32, is_signed(a), wants_quotient);
    }
    let [(dividend, a_sign), (divisor, b_sign)] = [a, b].map(|x| match is_signed(x) {
        true => {
            let (narrow, sign) =
                (logic.fit(x.value, x.signed), logic.bits(x.value, x.signed - 1, 1));
            (negated_if(logic, Some(sign), narrow), Some(sign))
        }
        false => (logic.fit(x.value, x.unsigned), None),
    });
    let skipped = constant.map_or(0, |k| k.bits().saturating_sub(1) as u32);
    let (quotient, remainder) = long_division(logic, dividend, divisor, skipped);
    let sign = match (a_sign, b_sign.filter(|_| wants_quotient)) {
        (Some(a), Some(b)) => Some(logic.op(Xor, a, b)),
        (a, b) => a.or(b),
    };
    let magnitude = logic.fit(if wants_quotient { quotient } else { remainder }, width);
    negated_if(logic, sign, magnitude)
}

fn negated_if(logic: &mut Logic, sign: Option<Value>, value: Value) -> Value {
    let Some(sign) = sign else { return value };
    let zero = logic.int(logic.width(value), 0);
    let negated = logic.op(Sub, zero, value);
    logic.choose(sign, negated, value)
}

/// A negative dividend is first raised, so that the shift rounds toward zero.
fn divide_by_power(
    logic: &mut Logic,
    a: Value,
    shift: u32,
    signed: bool,
    wants_quotient: bool,
) -> Value {
    let (width, mut raised) = (logic.width(a), a);
    if signed && shift > 0 {
        let sign = logic.with(AShr, a, width - 1);
        let bias = logic.with(LShr, sign, width - shift);
        raised = logic.op(Add, a, bias);
    }
    let quotient = logic.with(if signed { AShr } else { LShr }, raised, shift);
    let multiple = logic.with(Shl, quotient, shift);
    match (wants_quotient, signed) {
        (true, _) => quotient,
        (false, true) => logic.op(Sub, a, multiple),
        (false, false) => {
            let mask = logic.constant(Int::from_big(width, &((BigInt::from(1) << shift) - 1)));
            logic.op(And, a, mask)
        }
    }
}

/// Restoring division, a bit at a time. The dividend leaves a word as the quotient enters it. The
/// first `skipped` bits of the quotient are known to be 0.
fn long_division(
    logic: &mut Logic,
    dividend: Value,
    divisor: Value,
    skipped: u32,
) -> (Value, Value) {
    let (length, bits) = (logic.width(dividend), logic.width(divisor));
    let skipped = skipped.min(length - 1);
    let mut remainder = if skipped == 0 {
        logic.int(bits, 0)
    } else {
        logic.bits(dividend, length - skipped, bits)
    };
    let (mut word, divisor) = (logic.with(Shl, dividend, skipped), logic.fit(divisor, bits + 2));
    for _ in skipped..length {
        let (high, next) = (logic.placed(remainder, 1, bits + 2), logic.bits(word, length - 1, 1));
        let next = logic.fit(next, bits + 2);
        let trial = logic.merge(high, next);
        let difference = logic.op(Sub, trial, divisor);
        let is_short = logic.bits(difference, bits + 1, 1);
        let [kept, reduced] = [trial, difference].map(|value| logic.fit(value, bits));
        remainder = logic.choose(is_short, kept, reduced);
        let digit = logic.not(is_short);
        let digit = logic.fit(digit, length);
        word = if length == 1 {
            digit
        } else {
            let shifted = logic.with(Shl, word, 1);
            logic.merge(shifted, digit)
        };
    }
    (word, remainder)
}
