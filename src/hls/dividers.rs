//! Gives each division the smallest divider that keeps up with its loop, as a first schedule shows it.
//!
//! A divider that works in steps is a function with a loop, which other divisions can call too. A
//! loop that cannot wait for all the steps gets a chain of such dividers, each for a part of the
//! quotient. Where even those would be too slow, the steps are spelled out, and so pipelined.

use hashbrown::HashMap;

use super::lower::{Division, close_function, open_function};
use super::schedule::{CALLING, Cause, Limit, Schedule};
use super::timing::{Clock, division_widths};
use crate::analysis::induction::known_int;
use crate::device::levels;
use crate::ir::{
    BinaryOp, Condition, Constant, Flags, Graph, Hardware, Logic, Node, Op, Type, Value, Words,
};

/// With fewer cycles than this for each division, a divider's own muxes outweigh the steps that it spares.
const FEWEST_CYCLES: u32 = 3;

/// Widths are rounded up to this, so that divisions of nearly one width can share a divider.
const GRAIN: u32 = 4;

/// A divider that works in steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    /// The bits of the quotient, and of the divisor.
    length: u32,
    bits: u32,
    /// How many bits of the quotient it finds in a cycle, and for how many cycles.
    steps: u32,
    cycles: u32,
}

pub(super) fn divisions(graph: &Graph) -> Vec<Node> {
    let is_division = |&node: &Node| matches!(graph.hardware(node), Some(Hardware::Divide(_)));
    graph.nodes_within(graph.root()).filter(is_division).collect()
}

pub(super) fn build(graph: &mut Graph, draft: &Schedule, clock: Clock) {
    let mut functions = HashMap::new();
    for node in divisions(graph) {
        let (shape, [dividend, divisor]) =
            (shape(graph, draft, clock, node), [0, 1].map(|it| graph.input(node, it)));
        let (region, location, [length, _]) =
            (graph.parent(node), graph.location(node), division_widths(graph, node));
        let mut logic = Logic::new(graph, region);
        logic.location = location;
        let done = match shape {
            Some(shape) => {
                let function = *functions.entry(shape).or_insert_with(|| define(&mut logic, shape));
                logic.region = region;
                call(&mut logic, function, shape, [dividend, divisor])
            }
            None => pipelined(&mut logic, dividend, divisor, length),
        };
        let word = logic.fit(done.word, length);
        let remainder = logic.fit(done.remainder, logic.width(divisor));
        let both = pack(&mut logic, word, remainder);
        graph.divert(graph.output(node, 0), both);
    }
}

/// None if the divider must be pipelined.
fn shape(graph: &Graph, draft: &Schedule, clock: Clock, node: Node) -> Option<Shape> {
    let [length, bits] = division_widths(graph, node).map(|it| it.next_multiple_of(GRAIN));
    let theta = graph.ancestors(node).find(|&it| graph.is_theta(it));
    let is_in_top = graph.enclosing_symbol(node) == graph.producer(graph.result(graph.root(), 0));
    // Calls that overlap are like a loop, which may have been given a longer interval.
    let repeated = theta.map(|it| (graph.body(it), 1)).or(draft.overlap.filter(|_| is_in_top));
    let pace = repeated.map(|(body, least)| (&draft.plans[body].pace, u64::from(least)));
    // Its span starts with the call and ends with the result.
    let spare =
        |interval: u64| interval.saturating_sub((CALLING + 1).into()).min(length.into()) as u32;
    let time = pace.map_or(length, |(pace, least)| spare(pace.interval.max(least)));
    // A recurrence, or a caller, may be waiting for it.
    let is_urgent = pace.map_or(!is_in_top, |(pace, _)| matches!(pace.limit, Some(Limit::Span(cause)) if !matches!(cause, Cause::Asked)));
    let most = clock.quotient_bits(bits).min(length);
    let steps = if is_urgent { most } else { length.div_ceil(time.max(1)).min(most) };
    let parts = length.div_ceil(steps).div_ceil(time.max(1));
    let cycles = length.div_ceil(steps * parts);
    (cycles >= FEWEST_CYCLES).then_some(Shape {
        length: steps * cycles * parts,
        bits,
        steps,
        cycles,
    })
}

fn pack(logic: &mut Logic, word: Value, remainder: Value) -> Value {
    let (length, bits) = (logic.width(word), logic.width(remainder));
    let (low, high) =
        (logic.fit(word, length + bits), logic.placed(remainder, length, length + bits));
    logic.merge(low, high)
}

/// The first bits of a quotient by a constant are known to be 0.
fn pipelined(logic: &mut Logic, dividend: Value, divisor: Value, length: u32) -> Division {
    let by_constant = known_int(logic.graph, divisor).map(|it| it.to_big(false).bits() as u32);
    let most = (logic.width(dividend) + 1).saturating_sub(by_constant.unwrap_or(1));
    let length = length.min(most).max(1);
    start(logic, dividend, divisor, length).after(logic, length)
}

/// A division whose quotient has at most `length` bits.
fn start(logic: &mut Logic, dividend: Value, divisor: Value, length: u32) -> Division {
    let remainder = match logic.width(dividend) > length {
        true => logic.bits(dividend, length, logic.width(divisor)),
        false => logic.int(logic.width(divisor), 0),
    };
    Division { remainder, word: logic.fit(dividend, length), divisor }
}

fn call(
    logic: &mut Logic,
    function: u32,
    shape: Shape,
    [dividend, divisor]: [Value; 2],
) -> Division {
    let Shape { length, bits, steps, cycles } = shape;
    let op = Op::Hardware(Hardware::Call { function, ty: logic.int_type(length + bits) });
    let divisor = logic.fit(divisor, bits);
    let start = start(logic, dividend, divisor, length);
    (0..length / (steps * cycles)).fold(start, |Division { remainder, word, divisor }, _| {
        let state = logic.value(Op::Const(Type::MEM, Constant::Undef), &[]);
        let both = logic.node(op.clone(), Flags::empty(), &[state, remainder, word, divisor])[1];
        Division {
            remainder: logic.bits(both, length, bits),
            word: logic.fit(both, length),
            divisor,
        }
    })
}

/// Adds the function for `shape`, and gives its number.
fn define(logic: &mut Logic, Shape { length, bits, steps, cycles }: Shape) -> u32 {
    let number = logic.graph.results(logic.graph.root()).len() as u32;
    let parameters = open_function(logic, "divider", &[bits, length, bits], length + bits);
    let (outer, first) = (logic.region, logic.int(levels(cycles, 2), 0));
    let theta = logic.graph.add_theta(outer);
    logic.graph.set_location(theta, logic.location);
    for (&value, name) in
        parameters.iter().chain([&first]).zip(["remainder", "word", "divisor", "step"])
    {
        let index = logic.graph.add_entry(theta, value);
        let (argument, name) =
            (logic.graph.loop_var(theta, index).argument, logic.graph.intern(name));
        [value, argument].into_iter().for_each(|it| logic.graph.set_name(it, Some(name)));
    }
    logic.within(logic.graph.body(theta), |logic| {
        let &[remainder, word, divisor, count] = logic.graph.arguments(logic.region) else {
            unreachable!("these are its variables")
        };
        let next = Division { remainder, word, divisor }.after(logic, steps);
        let (more, last) =
            (logic.with(BinaryOp::Add, count, 1), logic.int(logic.width(count), cycles - 1));
        let repeats = logic.compare(Condition::Ne, &count, &last);
        logic.graph.set_repeat(theta, repeats);
        for (index, value) in [next.remainder, next.word, divisor, more].into_iter().enumerate() {
            logic.graph.set_next(theta, index, value);
        }
    });
    let both = pack(logic, logic.graph.output(theta, 1), logic.graph.output(theta, 0));
    let finished = logic.value(Op::Const(Type::MEM, Constant::Undef), &[]);
    close_function(logic, Some(both), finished);
    number
}
