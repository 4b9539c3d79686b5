//! Cuts a recurrence through a product into digits, each of which goes round sooner than the whole.
//!
//! No bit of a sum, a product, a gate or a select depends on a higher one. So the low digit of
//! `x = a * x + b` is a recurrence of its own, with a short product. So is the rest of `x`, to which
//! the low digit only adds a term. The digits then follow each other down the pipeline, and all other
//! partial products are off their cycles. There are no more of those than before.

use hashbrown::{HashMap, HashSet};
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use super::lookahead::delays_to;
use super::open_function;
use super::products::{Operand, multiply};
use crate::analysis::induction::known_int;
use crate::analysis::{CountedLoop, Ranges};
use crate::hls::pragmas::{self, Directive, Note};
use crate::hls::tidy;
use crate::hls::timing::Clock;
use crate::ir::BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
use crate::ir::{CastOp, Graph, Int, Logic, LoopVar, Node, Op, Value, Words};
use crate::passes::catalog::{CNE, DNE, FOLD, NARROW};

/// Each digit takes a stage, with buffers for all that passes it. With more, those outgrow the product.
const MOST_DIGITS: u32 = 4;

/// Variables that depend on each other, and the nodes through which they do, from the top down.
struct Cycle {
    theta: Node,
    vars: Vec<LoopVar>,
    nodes: Vec<Node>,
    values: HashSet<Value>,
    /// Of the narrowest and the widest of those.
    widths: [u32; 2],
}

pub(super) fn run(graph: &mut Graph, clock: Clock) {
    // Those pragmas speak of whole products.
    let binds =
        |it: &Note| matches!(it.directive, Directive::Operator(_) | Directive::Allocation(..));
    if pragmas::of_functions(graph).iter().any(binds) {
        return;
    }
    for most in (2..=MOST_DIGITS).rev() {
        let is_innermost = |&it: &Node| {
            graph.is_theta(it) && !graph.nodes_within(graph.body(it)).any(|it| graph.is_theta(it))
        };
        let thetas = graph.nodes_within(graph.root()).filter(is_innermost);
        let all: Vec<Cycle> = thetas.flat_map(|theta| cycles(graph, theta)).collect();
        if all.is_empty() {
            return;
        }
        let ranges = &Ranges::new(graph);
        let slow = all.iter().filter_map(|it| Some((it, it.digit(graph, ranges, clock, most)?)));
        let slow: Vec<_> = slow.collect();
        if slow.is_empty() {
            return;
        }
        for (cycle, bits) in slow {
            let logic = &mut Logic::new(graph, graph.body(cycle.theta));
            Cutter { logic, ranges, clock, cycle, bits, parts: HashMap::new() }.cut();
        }
        tidy(graph, clock.device, &[DNE, FOLD, CNE, FOLD, NARROW, FOLD, CNE, DNE]);
    }
}

/// Those with a product that can be cut. The loop's test would wait for all the digits.
fn cycles(graph: &Graph, theta: Node) -> Vec<Cycle> {
    let order = graph.top_down(graph.body(theta));
    let is_product = |&node: &Node| graph.op(node) == Some(&Op::Binary(Mul));
    if !order.iter().any(is_product) {
        return Vec::new();
    }
    let (mut flow, mut indices) = (DiGraph::<Value, ()>::new(), HashMap::new());
    let within = order.iter().flat_map(|&node| {
        graph
            .inputs(node)
            .flat_map(move |from| graph.outputs(node).iter().map(move |&to| [from, to]))
    });
    for edge in within.chain(graph.loop_vars(theta).map(|var| [var.next, var.argument])) {
        let [from, to] = edge.map(|it| *indices.entry(it).or_insert_with(|| flow.add_node(it)));
        flow.add_edge(from, to, ());
    }
    let cycle = |members: Vec<_>| {
        let values: HashSet<Value> = members.iter().map(|&it| flow[it]).collect();
        let widths: Vec<u32> =
            values.iter().map(|&it| graph.types().width(graph.ty(it))).collect::<Option<_>>()?;
        let widths = [*widths.iter().min()?, *widths.iter().max()?];
        let has_output = |&node: &Node| graph.outputs(node).iter().any(|it| values.contains(it));
        let nodes: Vec<Node> = order.iter().copied().filter(has_output).collect();
        let is_apt = nodes.iter().any(is_product)
            && nodes.iter().all(|&it| carries_upward(graph, it, &values))
            && !nodes.iter().any(|&it| graph.depends_on(graph.repeat(theta), it));
        let vars = graph.loop_vars(theta).filter(|var| values.contains(&var.argument)).collect();
        is_apt.then_some(Cycle { theta, vars, nodes, values, widths })
    };
    tarjan_scc(&flow).into_iter().filter(|it| it.len() > 1).filter_map(cycle).collect()
}

/// Whether each bit of `node` depends on no higher bit of `values`, and a product on one factor only.
fn carries_upward(graph: &Graph, node: Node, values: &HashSet<Value>) -> bool {
    let is_own = |index: usize| values.contains(&graph.input(node, index));
    match graph.op(node) {
        Some(Op::Binary(Add | Sub | And | Or | Xor) | Op::Cast(..)) => true,
        Some(Op::Binary(Mul)) => is_own(0) != is_own(1),
        Some(Op::Binary(Shl)) => known_int(graph, graph.input(node, 1)).is_some(),
        Some(Op::Select) => !is_own(0),
        _ => false,
    }
}

impl Cycle {
    /// The bits of the widest low digit, of at most `most`, that goes round as quickly as any. A
    /// loop that is shorter than the stages of its digits would gain nothing.
    fn digit(&self, graph: &Graph, ranges: &Ranges, clock: Clock, most: u32) -> Option<u32> {
        let count = CountedLoop::new(graph, self.theta).and_then(|it| it.count);
        let most = count.map_or(most, |it| (it / 2).min(most.into()) as u32);
        let room = clock.period.saturating_sub(clock.start()).max(1);
        let cycles = |&bits: &u32| self.delay(graph, ranges, clock, bits).div_ceil(room).max(1);
        let choices = (1..=most).map(|digits| self.widths[1].div_ceil(digits));
        choices.min_by_key(cycles).filter(|&bits| bits < self.widths[0])
    }

    /// The longest way from one iteration's low `bits` to those of the next.
    fn delay(&self, graph: &Graph, ranges: &Ranges, clock: Clock, bits: u32) -> u32 {
        let (mut times, width) = (HashMap::<Value, u32>::new(), self.widths[1].min(2 * bits));
        let mut adds = bits == self.widths[1];
        for &node in &self.nodes {
            let own = match graph.op(node) {
                Some(Op::Binary(Mul)) => {
                    let factors =
                        self.factors(graph, node).map(|it| Operand::new(graph, ranges, it));
                    let constant = known_int(graph, factors[1].value);
                    product_delay(clock, factors, constant, [bits, width])
                }
                Some(Op::Binary(Add | Sub)) => {
                    adds = true;
                    clock.delay(graph, ranges, node).min(clock.device.adder(width + 1).delay)
                }
                _ => clock.delay(graph, ranges, node),
            };
            let start = graph.inputs(node).filter_map(|it| times.get(&it)).max();
            times.insert(graph.output(node, 0), start.unwrap_or(&0) + own);
        }
        // The higher digits have a sum in any case.
        times.into_values().max().unwrap_or(0)
            + if adds { 0 } else { clock.device.adder(width).delay }
    }

    /// Those of a product, with the one on the cycle first.
    fn factors(&self, graph: &Graph, product: Node) -> [Value; 2] {
        let first = usize::from(!self.values.contains(&graph.input(product, 0)));
        [first, 1 - first].map(|index| graph.input(product, index))
    }
}

/// Whether a factor is so short that a digit's product may as well take all of it.
fn is_short(clock: Clock, factor: Operand, bits: u32) -> bool {
    factor.signed <= clock.device.dsp().map_or(bits + 1, |dsp| dsp.bits()[0])
}

/// How long the product of a digit of so many `bits` takes, found by building it aside.
fn product_delay(
    clock: Clock,
    [own, factor]: [Operand; 2],
    constant: Option<&Int>,
    [bits, width]: [u32; 2],
) -> u32 {
    let mut graph = Graph::default();
    let root = graph.root();
    let logic = &mut Logic::new(&mut graph, root);
    let values = open_function(logic, "product", &[width; 2], width);
    let cut = |it: Operand, value: Value, bits: u32| {
        let (unsigned, signed) = (it.unsigned.min(bits), it.signed.min(bits + 1).min(width));
        Operand { value, unsigned, signed }
    };
    let taken = if is_short(clock, factor, bits) { width } else { bits };
    let constant = constant.map(|it| logic.constant(it.resize(taken, false).resize(width, false)));
    let (own, factor) =
        (cut(own, values[0], bits), cut(factor, constant.unwrap_or(values[1]), taken));
    let product = multiply(logic, clock, own, factor);
    delays_to(&graph, &Ranges::new(&graph), clock, product).get(&values[0]).copied().unwrap_or(0)
}

/// A value on a cycle, as `low + ((high + more) << bits)`. Only `high` depends on the higher digits.
#[derive(Clone, Copy)]
struct Parts {
    /// It has the whole width, and may run over its digit.
    low: Value,
    high: Value,
    more: Value,
}

/// Cuts the low digit off one cycle.
struct Cutter<'a, 'g> {
    logic: &'a mut Logic<'g>,
    ranges: &'a Ranges,
    clock: Clock<'a>,
    cycle: &'a Cycle,
    bits: u32,
    parts: HashMap<Value, Parts>,
}

impl Cutter<'_, '_> {
    fn cut(mut self) {
        let Cycle { theta, vars, nodes, .. } = self.cycle;
        let added: Vec<[LoopVar; 2]> = vars.iter().map(|var| self.add_variables(var)).collect();
        for &node in nodes {
            self.logic.location = self.logic.graph.location(node);
            let parts = self.node(node);
            self.parts.insert(self.logic.graph.output(node, 0), parts);
        }
        for (var, halves) in vars.iter().zip(added) {
            for (half, next) in halves.into_iter().zip(self.digits(var.next)) {
                self.logic.graph.set_next(*theta, half.index, next);
            }
        }
        let outputs = nodes.iter().map(|&it| self.logic.graph.output(it, 0));
        let old: Vec<Value> = vars.iter().map(|var| var.argument).chain(outputs).collect();
        for value in old {
            let ([low, high], width) = (self.digits(value), self.logic.width(value));
            let (low, high) =
                (self.logic.fit(low, width), self.logic.placed(high, self.bits, width));
            let whole = self.logic.merge(low, high);
            self.logic.graph.set_name(whole, self.logic.graph.name(value));
            self.logic.graph.divert(value, whole);
        }
    }

    fn add_variables(&mut self, var: &LoopVar) -> [LoopVar; 2] {
        let (theta, body) = (self.cycle.theta, self.logic.region);
        self.logic.region = self.logic.graph.parent(theta);
        let initial = self.digits(self.logic.graph.input(theta, var.index));
        self.logic.region = body;
        let graph = &mut *self.logic.graph;
        let halves = initial.map(|it| {
            let index = graph.add_entry(theta, it);
            graph.set_name(graph.loop_var(theta, index).argument, graph.name(var.argument));
            graph.loop_var(theta, index)
        });
        let parts = self.of_digits(halves.map(|it| it.argument));
        self.parts.insert(var.argument, parts);
        halves
    }

    fn node(&mut self, node: Node) -> Parts {
        let inputs: Vec<Value> = self.logic.graph.inputs(node).collect();
        let width = self.logic.width(self.logic.graph.output(node, 0));
        match self.logic.graph.op(node).cloned().expect("a cycle has only simple nodes") {
            Op::Binary(op @ (Add | Sub)) => {
                let [a, b] = [0, 1].map(|index| self.addend(inputs[index]));
                let pairs = [(a.low, b.low), (a.high, b.high), (a.more, b.more)];
                let [low, high, more] = pairs.map(|(a, b)| self.logic.op(op, a, b));
                Parts { low, high, more }
            }
            Op::Binary(Mul) => self.product(self.cycle.factors(self.logic.graph, node)),
            Op::Binary(Shl) => {
                let one = self.logic.int(width, 1);
                let power = self.logic.op(Shl, one, inputs[1]);
                self.product([inputs[0], power])
            }
            Op::Cast(cast, _) => {
                let [low, high] = self.digits(inputs[0]);
                let high = self.logic.resize(&high, width - self.bits, cast == CastOp::SExt);
                self.of_digits([low, high])
            }
            op => {
                let (condition, words) = inputs.split_at(inputs.len() - 2);
                let [a, b] = [0, 1].map(|index| self.digits(words[index]));
                let operands = [0, 1].map(|it| [condition, &[a[it], b[it]]].concat());
                let digits = operands.map(|it| self.logic.value(op.clone(), &it));
                self.of_digits(digits)
            }
        }
    }

    fn product(&mut self, [own, factor]: [Value; 2]) -> Parts {
        let ([digit, high], [lower, upper]) = (self.digits(own), self.digits(factor));
        let logic = &mut *self.logic;
        let [width, rest] = [own, high].map(|it| logic.width(it));
        let [lower, upper] =
            match is_short(self.clock, Operand::new(logic.graph, self.ranges, factor), self.bits) {
                true => [factor, logic.int(rest, 0)],
                false => [logic.fit(lower, width), upper],
            };
        let factors = [(digit, lower, width), (high, factor, rest), (digit, upper, rest)];
        let [low, high, more] = factors.map(|(a, b, width)| {
            let [a, b] = [a, b].map(|it| logic.fit(it, width));
            logic.op(Mul, a, b)
        });
        Parts { low, high, more }
    }

    /// A term from off the cycle is added to the low digit only as far as a product reaches.
    fn addend(&mut self, value: Value) -> Parts {
        if let Some(&parts) = self.parts.get(&value) {
            return parts;
        }
        let (logic, bits) = (&mut *self.logic, self.bits);
        let (width, reach) = (logic.width(value), 2 * bits);
        let zero = logic.int(width - bits, 0);
        if width <= reach {
            return Parts { low: value, high: zero, more: zero };
        }
        let (low, upper) = (logic.fit(value, reach), logic.bits(value, reach, width - reach));
        Parts {
            low: logic.fit(low, width),
            high: zero,
            more: logic.placed(upper, bits, width - bits),
        }
    }

    /// The low digit of a value, and all above it.
    fn digits(&mut self, value: Value) -> [Value; 2] {
        let (parts, rest) = (self.parts.get(&value).copied(), self.logic.width(value) - self.bits);
        let low = parts.map_or(value, |it| it.low);
        let carry = self.logic.bits(low, self.bits, rest);
        let high = parts.map_or(carry, |Parts { high, more, .. }| {
            let early = self.logic.op(Add, more, carry);
            self.logic.op(Add, high, early)
        });
        [self.logic.fit(low, self.bits), high]
    }

    fn of_digits(&mut self, [low, high]: [Value; 2]) -> Parts {
        let rest = self.logic.width(high);
        Parts { low: self.logic.fit(low, self.bits + rest), high, more: self.logic.int(rest, 0) }
    }
}
