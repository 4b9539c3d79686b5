//! Gives each integer operation and each port the fewest bits that do, for the back ends.
//!
//! A value needs no more bits than its range takes, and no more than its users look at. A narrowed
//! value is extended again for its users, and a user that is narrow too looks through that.

use hashbrown::HashMap;

use super::demand::{Demand, demand, operand_bits, width};
use crate::analysis::induction::{extended, known_int};
use crate::analysis::{Facts, Ranges};
use crate::ir::{
    BinaryOp, CastOp, Condition, Flags, Graph, Intrinsic, Node, Op, Region, Value, Values, deeper,
};
use crate::passes::motion::functions;

pub(crate) fn run(graph: &mut Graph) {
    let bodies: Vec<Region> = functions(graph).into_iter().map(|f| graph.body(f)).collect();
    let regions: Vec<Region> = bodies.iter().flat_map(|&body| graph.regions_within(body)).collect();
    let (ranges, demand) = (Ranges::new(graph), demand(graph, &regions));
    let mut narrower = Narrower { graph, ranges, demand, originals: HashMap::new() };
    bodies.into_iter().for_each(|body| narrower.region(body));
}

/// A number of bits, and whether extending them takes the sign.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    bits: u32,
    signed: bool,
}

impl Size {
    fn holding(facts: Facts) -> Size {
        let [a, b] =
            [false, true].map(|signed| Size { bits: facts.significant_bits(signed), signed });
        a.min(b)
    }
}

struct Narrower<'a> {
    graph: &'a mut Graph,
    ranges: Ranges,
    demand: Demand,
    /// The value that each new extension stands for.
    originals: HashMap<Value, Value>,
}

impl Narrower<'_> {
    fn region(&mut self, region: Region) {
        for node in self.graph.top_down(region) {
            match self.graph.op(node) {
                Some(_) => self.simple(node),
                None if self.graph.is_gamma(node) => deeper(|| self.gamma(node)),
                None => deeper(|| self.theta(node)),
            }
        }
    }

    fn gamma(&mut self, gamma: Node) {
        let arms = self.graph.regions(gamma).to_vec();
        for input in 1..=self.graph.arguments(arms[0]).len() {
            let arguments: Values =
                arms.iter().map(|&arm| self.graph.entry_argument(arm, input)).collect();
            let origin = self.graph.input(gamma, input);
            let Some(size) = self.size(&[origin], &arguments) else { continue };
            let narrow = self.resize(origin, size.bits);
            let entry = self.graph.add_entry(gamma, narrow);
            for (&arm, argument) in arms.iter().zip(arguments) {
                self.replace(argument, self.graph.entry_argument(arm, entry), size);
            }
        }
        arms.iter().for_each(|&arm| self.region(arm));
        for (index, output) in self.graph.outputs(gamma).to_vec().into_iter().enumerate() {
            let Some(size) = self.size(&[output], &[output]) else { continue };
            let results: Values = arms
                .iter()
                .map(|&arm| self.resize(self.graph.result(arm, index), size.bits))
                .collect();
            let narrow = self.graph.add_exit(gamma, &results);
            self.replace(output, narrow, size);
        }
    }

    fn theta(&mut self, theta: Node) {
        let mut narrowed = Vec::new();
        for index in 0..self.graph.outputs(theta).len() {
            let old = self.graph.loop_var(theta, index);
            let Some(size) = self.size(&[old.argument, old.output], &[old.argument, old.output])
            else {
                continue;
            };
            let initial = self.resize(old.initial, size.bits);
            let new = self.graph.add_entry(theta, initial);
            let var = self.graph.loop_var(theta, new);
            self.replace(old.argument, var.argument, size);
            self.replace(old.output, var.output, size);
            narrowed.push((index, new, size));
        }
        self.region(self.graph.body(theta));
        for (old, new, size) in narrowed {
            let next = self.resize(self.graph.loop_var(theta, old).next, size.bits);
            self.graph.set_next(theta, new, next);
        }
    }

    fn simple(&mut self, node: Node) {
        let graph = &*self.graph;
        let output = graph.output(node, 0);
        let bits = self.demand.get(output).copied().unwrap_or(1);
        let is_partial = |(index, operand): (usize, Value)| {
            operand_bits(graph, node, index, bits)
                .is_some_and(|needed| Some(needed) < width(graph, operand))
        };
        // The bits that nothing looks at may change, and a promise would be about them too.
        if graph.inputs(node).enumerate().any(is_partial) {
            self.graph.set_flags(node, Flags::empty());
        }
        let Some((op, size)) = self.plan(node).filter(|_| self.demand.contains_key(output)) else {
            return;
        };
        let first = usize::from(op == Op::Select);
        let mut operands: Values = self.graph.inputs(node).collect();
        let ty = self.graph.ty(operands[first]);
        if Some(size.bits) >= self.graph.types().width(ty) {
            return;
        }
        for operand in operands.iter_mut().skip(first).take(2) {
            *operand = self.resize(*operand, size.bits);
        }
        let narrow = self.graph.add_op(self.graph.parent(node), op, &operands);
        self.graph.set_location(narrow, self.graph.location(node));
        self.replace(output, self.graph.output(narrow, 0), size);
    }

    /// The operation that does the work of `node`, and on what size of operands.
    fn plan(&self, node: Node) -> Option<(Op, Size)> {
        use BinaryOp::*;
        let (op, output) = (self.graph.op(node)?.clone(), self.graph.output(node, 0));
        let operand = |index: usize| self.facts(self.graph.input(node, index));
        let both = |signed: bool| {
            Some(Size { bits: operand(0)?.join(operand(1)?).significant_bits(signed), signed })
        };
        let shifts_within =
            |size: &Size| operand(1).is_some_and(|by| by.range(false).1 < size.bits.into());
        let size = match op {
            Op::Binary(Add | Sub | Mul | And | Or | Xor) | Op::Select => {
                self.size(&[output], &[output])?
            }
            Op::Binary(Shl) => self.size(&[output], &[output]).filter(shifts_within)?,
            Op::Binary(op @ (LShr | AShr)) => {
                let needed = operand_bits(self.graph, node, 0, *self.demand.get(output)?)
                    .unwrap_or(u32::MAX);
                let bits = operand(0)?.significant_bits(op == AShr).min(needed);
                Some(Size { bits, signed: op == AShr }).filter(shifts_within)?
            }
            Op::Binary(UDiv | URem) | Op::Intrinsic(Intrinsic::UMin | Intrinsic::UMax) => {
                both(false)?
            }
            Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax) => both(true)?,
            // One more bit, so that the least dividend can still be divided by -1.
            Op::Binary(SDiv | SRem) => {
                both(true).map(|size| Size { bits: size.bits + 1, ..size })?
            }
            Op::Compare(condition) => {
                let size = Size::holding(operand(0)?.join(operand(1)?));
                return Some((
                    Op::Compare(if size.signed { condition } else { unsigned(condition) }),
                    size,
                ));
            }
            _ => return None,
        };
        Some((op, size))
    }

    /// A size below the type's that holds the values of `ranged`, or what is read of `read`.
    fn size(&self, ranged: &[Value], read: &[Value]) -> Option<Size> {
        let full =
            width(self.graph, ranged[0]).filter(|_| known_int(self.graph, ranged[0]).is_none())?;
        let demanded = read.iter().filter_map(|&value| self.demand.get(value).copied()).max()?;
        let facts =
            ranged.iter().map(|&value| self.facts(value)).reduce(|a, b| Some(a?.join(b?)))?;
        let size = Size::holding(facts.unwrap_or(Facts::any(full)));
        Some(if demanded < size.bits { Size { bits: demanded, signed: false } } else { size })
            .filter(|size| size.bits < full)
    }

    fn facts(&self, value: Value) -> Option<Facts> {
        self.ranges.facts(self.originals.get(&value).copied().unwrap_or(value))
    }

    /// Gives the users of `old` the extension of `narrow`.
    fn replace(&mut self, old: Value, narrow: Value, size: Size) {
        let full = width(self.graph, old).expect("only integers are narrowed");
        let wide = self.convert(narrow, full, size.signed);
        self.graph.set_name(narrow, self.graph.name(old));
        self.graph.divert(old, wide);
        self.originals.insert(wide, old);
    }

    /// The low `bits` of `value`.
    fn resize(&mut self, value: Value, bits: u32) -> Value {
        if let Some(constant) = known_int(self.graph, value).map(|int| int.resize(bits, false)) {
            let ty = self.graph.types_mut().int(bits);
            return self.graph.add_value(self.graph.region_of(value), Op::int(ty, constant), &[]);
        }
        let (narrow, signed) = extended(self.graph, value).unwrap_or((value, false));
        self.convert(narrow, bits, signed)
    }

    fn convert(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let from = width(self.graph, value).expect("only integers are narrowed");
        let Some(op) = CastOp::resizing(from, bits, signed) else { return value };
        let ty = self.graph.types_mut().int(bits);
        self.graph.add_value(self.graph.region_of(value), Op::Cast(op, ty), &[value])
    }
}

/// The same comparison, of numbers that are not negative.
fn unsigned(condition: Condition) -> Condition {
    match condition {
        Condition::Slt => Condition::Ult,
        Condition::Sle => Condition::Ule,
        Condition::Sgt => Condition::Ugt,
        Condition::Sge => Condition::Uge,
        other => other,
    }
}
