//! Turns the reals of a program into integers in fixed point.
//!
//! This comes ahead of the passes, while the types still tell which constants are reals. Sums,
//! minima and maxima are then those of integers, which the plan of a loop knows all about.

mod puns;

use hashbrown::HashMap;

use super::Error;
use super::accept::MOST_NODES;
use crate::arith::{self, Fixed, FixedFunction, Formula, ROOM, Target};
use crate::ir::BinaryOp::{self, AShr, Add, Mul, SDiv, SRem, Shl, Sub};
use crate::ir::eval::{self, float};
use crate::ir::{
    Builtin, CastOp, Condition, Constant, Flags, FloatCondition, FloatKind, FloatOp, Graph, Int,
    Intrinsic, Logic, Math, Node, Notation, Op, Type, TypeKind, Types, Use, Value, Words, deeper,
};
use crate::passes::catalog::{
    DNE, FORWARD, GLOBALS, INLINE, INVARIANT, PROMOTE, SCALARIZE, STATES,
};
use crate::passes::{Pipeline, link};

/// A constant factor from this size on is multiplied as any other value is.
const GREAT_FACTOR: f64 = (1 << 30) as f64;
/// The bits after the point. With more, a product would not fit in the ring.
const POINTS: std::ops::RangeInclusive<u32> = 4..=24;
/// A `double` has at least so many before it, with the sign, as far as the ring allows.
const WHOLE_BITS: u32 = 16;

/// A copy of a valid `program` whose reals are in fixed point, with so many bits after the point.
/// Run [`pipeline`](super::pipeline) only afterwards.
pub fn to_fixed(program: &Graph, point: u32) -> Result<Graph, Error> {
    if !POINTS.contains(&point) {
        let (least, most) = POINTS.into_inner();
        return Err(Error::new(format!("fixed point has {least} to {most} bits after the point")));
    }
    if program.is_hardware() {
        return Err(Error::new(Graph::NOT_A_PROGRAM));
    }
    let mut graph = program.clone();
    let root = graph.root();
    link::close(&mut graph, link::Objects::AreKnown);
    link::around_main(&mut graph)?;
    let main = graph.find_symbol("main");
    let is_main = Vec::from_iter(graph.results(root).map(|it| graph.symbol_node(it) == main));
    graph.retain_results(root, |index| is_main[index]);
    Pipeline::of(&[DNE]).run(&mut graph)?;
    let passes = [SCALARIZE, DNE, PROMOTE, INLINE, DNE, SCALARIZE, DNE, PROMOTE, INVARIANT, DNE];
    Pipeline::of(&passes).inline_all(MOST_NODES).run(&mut graph)?;
    // A factor that is kept in a global or in a table is a constant too.
    Pipeline::of(&[GLOBALS, STATES, FORWARD, INVARIANT, DNE]).run(&mut graph)?;
    if let Some(node) = puns::first(&graph) {
        return Err(unsupported(&graph, node, "looking at the bits or the class of a float"));
    }
    fold_constants(&mut graph);

    let converter = Converter { old: graph.clone(), point };
    graph.retype_floats();
    converter.rename_builtins(&mut graph);
    converter.convert(&mut graph)?;
    Pipeline::of(&[DNE]).run(&mut graph)?;
    Ok(graph)
}

fn kind(types: &Types, ty: Type) -> Option<FloatKind> {
    if let &TypeKind::Float(kind) = types.kind(ty) { Some(kind) } else { None }
}

/// Each node after those that it uses.
fn in_order(graph: &Graph) -> Vec<Node> {
    graph.regions_within(graph.root()).into_iter().flat_map(|it| graph.top_down(it)).collect()
}

fn unsupported(graph: &Graph, node: Node, what: &str) -> Error {
    Error::new(format!("{what} is not supported in fixed point")).at_node(graph, node)
}

/// Works out what depends on constants alone, while they have all their bits.
fn fold_constants(graph: &mut Graph) {
    for node in in_order(graph) {
        let known = |value| graph.constant(graph.source(value));
        let operands: Option<Vec<&Constant>> = graph.inputs(node).map(known).collect();
        let Some(operands) = operands.filter(|_| arith::Operation::of(graph, node).is_some())
        else {
            continue;
        };
        let folded = arith::evaluate(graph, node, &operands);
        if let Some(constant) = folded.or_else(|| eval::fold(graph, node, &operands)?.pop()) {
            let old = graph.output(node, 0);
            let new = graph.add_value(graph.parent(node), Op::Const(graph.ty(old), constant), &[]);
            graph.divert(old, new);
        }
    }
}

struct Converter {
    /// The graph with its floats. The new one has the same nodes and values.
    old: Graph,
    point: u32,
}

impl Converter {
    fn format(&self, width: u32) -> Fixed {
        Fixed {
            bits: (self.point + WHOLE_BITS).clamp(32, ROOM - self.point).min(width),
            point: self.point,
        }
    }

    fn rename_builtins(&self, graph: &mut Graph) {
        for node in self.old.symbol_nodes() {
            let name = match Builtin::imported_by(&self.old, node) {
                Some(Builtin::Input { width, notation: Notation::Float, .. }) => {
                    // One name for each width, though their bits may be the same.
                    format!(
                        "{}{}.{:0digits$}",
                        Builtin::FIXED_INPUT,
                        self.point,
                        self.format(width).bits,
                        digits = width as usize / 16
                    )
                }
                Some(Builtin::Output(Notation::Float)) => {
                    format!("{}{}", Builtin::FIXED_OUTPUT, self.point)
                }
                _ => continue,
            };
            let name = graph.intern(&name);
            graph.symbol_mut(node).expect("it is an import").name = name;
        }
    }

    /// Constants come last, since a factor or a divisor keeps more of its bits.
    fn convert(&self, graph: &mut Graph) -> Result<(), Error> {
        let (old, mut formulas) = (&self.old, HashMap::new());
        for node in in_order(old) {
            let Some(op) = old.op(node).filter(|op| !matches!(op, Op::Const(..))) else { continue };
            let mut ports = old.inputs(node).chain(old.outputs(node).iter().copied());
            if ports.any(|it| {
                kind(old.types(), old.ty(it)).is_some_and(|it| !matches!(it.bits(), 32 | 64))
            }) {
                return Err(unsupported(old, node, "a real other than a `float` or a `double`"));
            }
            let is_cast =
                matches!(op, Op::Cast(CastOp::BitCast, ty) if *ty != old.ty(old.input(node, 0)));
            if arith::Operation::of(old, node).is_none() && !is_cast {
                graph.set_flags(
                    node,
                    if old.outputs(node).iter().any(|&it| kind(old.types(), old.ty(it)).is_some()) {
                        Flags::empty()
                    } else {
                        old.flags(node)
                    },
                );
                continue;
            }
            let operands: Vec<Value> = graph.inputs(node).collect();
            let mut logic = Logic::new(graph, old.parent(node));
            logic.location = old.location(node);
            let mut site = Site { converter: self, logic, node, formulas: &mut formulas };
            let new = site.convert(op, &operands).map_err(|what| unsupported(old, node, &what))?;
            graph.divert(old.output(node, 0), new);
        }
        Pipeline::of(&[DNE]).run(graph)?;
        for node in in_order(old).into_iter().filter(|&it| graph.has_node(it)).collect::<Vec<_>>() {
            let (Some(Op::Const(ty, constant)), &[output]) = (old.op(node), old.outputs(node))
            else {
                continue;
            };
            let converted =
                self.constant(*ty, constant).map_err(|value| self.out_of_range(output, value))?;
            if converted != *constant {
                let new = graph.add_value(
                    graph.parent(node),
                    Op::Const(graph.ty(output), converted),
                    &[],
                );
                graph.divert(output, new);
            }
        }
        Ok(())
    }

    /// Fails with a real that is too great.
    fn constant(&self, ty: Type, constant: &Constant) -> Result<Constant, f64> {
        let types = self.old.types();
        match (constant, kind(types, ty)) {
            (Constant::Bits(bits), Some(kind)) if kind.bits() <= 64 => {
                let (value, limit) =
                    (number(kind, bits), 1i128 << (self.format(kind.bits()).bits - 1));
                // Programs start a search from the greatest float.
                let is_greatest =
                    value.abs() >= if kind.bits() == 32 { f32::MAX.into() } else { f64::MAX };
                let size = match (value.abs() * f64::from(1 << self.point)).round() {
                    _ if is_greatest => limit - 1,
                    size if size < limit as f64 => size as i128,
                    _ => return Err(value),
                };
                Ok(Constant::Bits(Int::new(kind.bits(), if value < 0.0 { -size } else { size })))
            }
            (Constant::Elements(_), _) => constant
                .elements(types, ty)
                .map(|(ty, part)| deeper(|| self.constant(ty, &part)))
                .collect(),
            _ => Ok(constant.clone()),
        }
    }

    fn out_of_range(&self, constant: Value, value: f64) -> Error {
        let graph = &self.old;
        let user = graph.users(constant).first().and_then(|&it| match it {
            Use::Input(node, _) => Some(node),
            Use::Result(region, _) => graph.owner(region),
        });
        let error = Error::new(format!(
            "the constant {value:e} is outside the range of `--fixed {}`",
            self.point
        ))
        .with_help("use fewer bits after the point, or `INFINITY` for the greatest number");
        user.map_or(error.clone(), |node| error.at_node(graph, node))
    }

    /// What `value` of the old graph is, if it is a constant real.
    fn known(&self, value: Value) -> Option<f64> {
        let graph = &self.old;
        Some(number(
            kind(graph.types(), graph.ty(value))?,
            graph.constant_bits(graph.source(value))?,
        ))
    }

    /// The node of the old graph that gives `value`, if it does `op`.
    fn made_by(&self, value: Value, op: Op) -> Option<Node> {
        self.old.producer(self.old.source(value)).filter(|&node| self.old.op(node) == Some(&op))
    }

    /// The `exp` in `value`, if that is 1 plus one.
    fn logistic(&self, value: Value) -> Option<Node> {
        let sum = self.made_by(value, Op::Float(FloatOp::FAdd))?;
        [[0, 1], [1, 0]].into_iter().find_map(|order| {
            let [one, mut other] = order.map(|at| self.old.input(sum, at));
            if let Some(wider) = self.made_by(other, Op::Cast(CastOp::FpExt, self.old.ty(other))) {
                other = self.old.input(wider, 0);
            }
            self.made_by(other, Op::Math(Math::Exp)).filter(|_| self.known(one) == Some(1.0))
        })
    }
}

fn number(kind: FloatKind, bits: &Int) -> f64 {
    let double = float::reformat(Flags::empty(), kind, FloatKind::Double, bits)
        .ok()
        .and_then(|it| it.to_u64());
    double.map_or(f64::NAN, f64::from_bits)
}

/// One operation while it is converted.
struct Site<'a> {
    converter: &'a Converter,
    logic: Logic<'a>,
    node: Node,
    formulas: &'a mut HashMap<(Fixed, FixedFunction), Option<Formula>>,
}

impl Site<'_> {
    /// Fails with what is not supported.
    fn convert(&mut self, op: &Op, operands: &[Value]) -> Result<Value, String> {
        let operands = &self.with_guards(op, operands);
        let (point, a, b) = (self.converter.point, operands[0], operands[1 % operands.len()]);
        let ty = self.logic.graph.ty(self.converter.old.output(self.node, 0));
        if matches!(op, Op::Cast(CastOp::BitCast, _)) {
            return Ok(self.logic.recast(a, ty));
        }
        let width = self.logic.graph.types().width(ty).ok_or("a vector of this length")?;
        Ok(match *op {
            Op::Float(FloatOp::FAdd) => self.exactly(Add, a, b),
            Op::Float(FloatOp::FSub) => self.exactly(Sub, a, b),
            Op::Float(FloatOp::FMul) => self.product(a, b),
            Op::Float(FloatOp::FDiv) => self.quotient(a, b)?,
            Op::Float(FloatOp::FRem) => self.logic.op(SRem, a, b),
            Op::FloatNeg => self.negated(a),
            Op::FloatCompare(condition) => self.compare(condition, a, b),
            Op::Cast(CastOp::FpToSi | CastOp::FpToUi, _) => {
                let whole = self.logic.with(SDiv, a, 1 << point);
                self.logic.resize(&whole, width, true)
            }
            Op::Cast(cast @ (CastOp::SiToFp | CastOp::UiToFp), _) => {
                let whole = self.whole_word(a, cast == CastOp::SiToFp);
                self.times_whole(whole, 1 << point)
            }
            Op::Cast(..) => {
                let wide = self.wide(a);
                self.rescaled(wide, 0)
            }
            Op::Math(function) => self.math(function, operands)?,
            ref other => unreachable!("{other:?} is no arithmetic"),
        })
    }

    /// A tiny constant that is added or compared guards against zero, so it becomes the least step.
    fn with_guards(&mut self, op: &Op, operands: &[Value]) -> Vec<Value> {
        let can_guard = matches!(
            op,
            Op::Float(FloatOp::FAdd | FloatOp::FSub)
                | Op::FloatCompare(_)
                | Op::Math(Math::MinNum | Math::MaxNum | Math::Minimum | Math::Maximum)
        );
        let step = f64::from(1 << self.converter.point).recip();
        let guard = |(index, &operand): (usize, &Value)| match self
            .converter
            .known(self.old_operand(index))
        {
            Some(tiny) if can_guard && tiny != 0.0 && tiny.abs() < step => {
                self.logic.int(self.logic.width(operand), tiny.signum() as i128)
            }
            _ => operand,
        };
        operands.iter().enumerate().map(guard).collect()
    }

    /// An integer as a signed one of 64 bits. If it is too great for that, it overflows.
    fn whole_word(&mut self, mut a: Value, signed: bool) -> Value {
        let (room, flags) = if signed { (64, Flags::NSW) } else { (63, Flags::NUW) };
        if self.logic.width(a) > room {
            let ty = self.logic.graph.types_mut().int(room);
            a = self.logic.node(Op::Cast(CastOp::Trunc, ty), flags, &[a])[0];
        }
        self.logic.resize(&a, 64, signed)
    }

    fn width(&self) -> u32 {
        self.logic.width(self.converter.old.output(self.node, 0))
    }

    fn format(&self) -> Fixed {
        self.converter.format(self.width())
    }

    fn exactly(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.logic.node(Op::Binary(op), Flags::NSW, &[a, b])[0]
    }

    fn negated(&mut self, a: Value) -> Value {
        let zero = self.logic.int(self.logic.width(a), 0);
        self.exactly(Sub, zero, a)
    }

    fn wide(&mut self, a: Value) -> Value {
        self.logic.resize(&a, 64, true)
    }

    /// The result, from a number of 64 bits that has `by` more after the point.
    fn rescaled(&mut self, wide: Value, by: u32) -> Value {
        let scaled = self.logic.rescale(&wide, by, self.format().bits);
        self.logic.fit(scaled, self.width())
    }

    fn times_whole(&mut self, a: Value, factor: i128) -> Value {
        let (wide, factor) = (self.wide(a), self.logic.int(64, factor));
        let product = self.exactly(Mul, wide, factor);
        self.rescaled(product, 0)
    }

    /// The factor gets all the bits that the ring has left, however small it is.
    fn times_constant(&mut self, a: Value, factor: f64) -> Option<Value> {
        let room = ROOM - self.format().bits;
        if factor.is_nan() || factor.abs() >= GREAT_FACTOR {
            return None;
        }
        if factor.fract() == 0.0 {
            return Some(self.times_whole(a, factor as i128));
        }
        // Most factors then have the same scale, and a sum of their products is truncated once.
        let scales = (room..ROOM - 2).step_by(8);
        let is_exact = |&by: &u32| factor.abs() * (1u64 << by) as f64 >= f64::from(1 << (room - 8));
        let by = scales.clone().find(is_exact).or(scales.max())?;
        let (wide, factor) =
            (self.wide(a), self.logic.int(64, (factor * (1u64 << by) as f64).round() as i128));
        let product = self.exactly(Mul, wide, factor);
        Some(self.rescaled(product, by))
    }

    /// What the operand at `index` was before the conversion.
    fn old_operand(&self, index: usize) -> Value {
        self.converter.old.input(self.node, index)
    }

    fn product(&mut self, a: Value, b: Value) -> Value {
        for (index, other) in [(0, b), (1, a)] {
            if let Some(product) = self
                .converter
                .known(self.old_operand(index))
                .and_then(|it| self.times_constant(other, it))
            {
                return product;
            }
        }
        let [a, b] = [a, b].map(|it| self.wide(it));
        let product = self.exactly(Mul, a, b);
        self.rescaled(product, self.converter.point)
    }

    fn quotient(&mut self, a: Value, b: Value) -> Result<Value, String> {
        let (converter, divisor) = (self.converter, self.old_operand(1));
        if let Some(quotient) =
            converter.known(divisor).and_then(|it| self.times_constant(a, it.recip()))
        {
            return Ok(quotient);
        }
        let Some(exp) = converter.logistic(divisor) else {
            return self.call(FixedFunction::Divide, &[a, b]);
        };
        let part = self.call(FixedFunction::Logistic, &[self.logic.graph.input(exp, 0)])?;
        Ok(
            match converter.known(self.old_operand(0)).and_then(|it| self.times_constant(part, it))
            {
                Some(product) => product,
                None => self.product(a, part),
            },
        )
    }

    /// No number is NaN.
    fn compare(&mut self, condition: FloatCondition, a: Value, b: Value) -> Value {
        use Condition::*;
        let orders = [None, Some(Eq), Some(Sgt), Some(Sge), Some(Slt), Some(Sle), Some(Ne), None];
        match orders[condition as usize % 8] {
            Some(order) => self.logic.compare(order, &a, &b),
            None => self.logic.int(1, condition as u8 & 1),
        }
    }

    fn math(&mut self, function: Math, operands: &[Value]) -> Result<Value, String> {
        let (a, b, unit) =
            (operands[0], operands[1 % operands.len()], 1i128 << self.converter.point);
        let is_negative =
            |logic: &mut Logic, value: Value| logic.bits(value, logic.width(value) - 1, 1);
        Ok(match function {
            Math::Fma => {
                let product = self.product(a, b);
                self.exactly(Add, product, operands[2])
            }
            Math::Fabs => self.logic.value(Op::Intrinsic(Intrinsic::Abs), &[a]),
            Math::CopySign => {
                let ([own, wanted], other) =
                    ([a, b].map(|it| is_negative(&mut self.logic, it)), self.negated(a));
                let differ = self.logic.compare(Condition::Ne, &own, &wanted);
                self.logic.choose(differ, other, a)
            }
            Math::MinNum | Math::Minimum => {
                self.logic.value(Op::Intrinsic(Intrinsic::SMin), &[a, b])
            }
            Math::MaxNum | Math::Maximum => {
                self.logic.value(Op::Intrinsic(Intrinsic::SMax), &[a, b])
            }
            Math::Floor => self.whole(a, [0, 0]),
            Math::Ceil => self.whole(a, [unit - 1; 2]),
            Math::Trunc => self.whole(a, [0, unit - 1]),
            Math::Round => self.whole(a, [unit / 2, unit / 2 - 1]),
            _ => self.call(FixedFunction::Math(function), operands)?,
        })
    }

    /// Rounds down, after adding the first amount to what is positive and the second to the rest.
    fn whole(&mut self, a: Value, amounts: [i128; 2]) -> Value {
        let (point, width) = (self.converter.point, self.logic.width(a));
        let ([positive, negative], sign) =
            (amounts.map(|it| self.logic.int(width, it)), self.logic.bits(a, width - 1, 1));
        let amount = if amounts[0] == amounts[1] {
            positive
        } else {
            self.logic.choose(sign, negative, positive)
        };
        let raised = self.exactly(Add, a, amount);
        let whole = self.logic.with(AShr, raised, point);
        self.logic.with(Shl, whole, point)
    }

    fn call(&mut self, function: FixedFunction, operands: &[Value]) -> Result<Value, String> {
        let (format, operands) =
            (self.format(), Vec::from_iter(operands.iter().map(|&it| self.wide(it))));
        let formula =
            self.formulas.entry((format, function)).or_insert_with(|| format.formula(function));
        let result = match (formula, function) {
            (Some(formula), _) => formula.apply(&mut self.logic, &operands)[0],
            (None, FixedFunction::Math(function)) => return Err(format!("`{function}`")),
            (None, _) => unreachable!("the others are defined"),
        };
        Ok(self.rescaled(result, 0))
    }
}
