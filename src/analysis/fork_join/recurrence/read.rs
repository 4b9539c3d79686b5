//! Turns the values of a loop's body into terms. Gammas become selects, and what does not depend
//! on the state becomes an operand.

use hashbrown::HashMap;

use super::summary::Nested;
use super::terms::{Term, Terms};
use crate::analysis::flow::{decider, passed_from};
use crate::analysis::induction::invariant_input;
use crate::analysis::memory::is_plain_load;
use crate::analysis::nest::{arms_around, is_around, is_same_address};
use crate::analysis::{Facts, Ranges};
use crate::ir::{
    BinaryOp, CastOp, Constant, Def, Flags, FloatOp, Graph, Int, Node, NodeKind, Op, Region,
    Traits, Type, TypeKind, Value, Words, deeper,
};

/// The most values in a step.
const LARGEST: usize = 2000;
/// The most elements of a constant table that the state may index.
const LONGEST_TABLE: u64 = 256;
/// How many operations deep an operand is searched for the other operands.
const DEEPEST_OPERAND: u32 = 4;

/// Where a step is found.
#[derive(Clone, Copy)]
pub(in super::super) struct Source<'a> {
    pub graph: &'a Graph,
    pub ranges: &'a Ranges,
    /// The region that the state is in.
    pub region: Region,
    /// Whether a value depends on the state.
    pub holds: &'a dyn Fn(Value) -> bool,
    /// Whether a loaded value is what memory held when the loop started.
    pub is_original: &'a dyn Fn(Value) -> bool,
    /// The recurrences of the inner loops, by the loop and each of their variables.
    pub inner: &'a HashMap<(Node, usize), Nested>,
}

pub(super) struct Operand {
    pub value: Value,
    pub leaf: Term,
    pub is_invariant: bool,
    /// The outermost gamma around it that the state decides.
    pub behind: Option<Node>,
}

pub(super) struct Reader<'a> {
    source: Source<'a>,
    known: &'a [Value],
    pub terms: Terms,
    seen: HashMap<Value, Term>,
    pub operands: Vec<Operand>,
    pub nested: Vec<Nested>,
    /// Whether a `freeze` makes a broken promise harmless.
    pub is_frozen: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(source: Source<'a>, known: &'a [Value]) -> Self {
        let (terms, seen, operands, nested) = Default::default();
        Reader { source, known, terms, seen, operands, nested, is_frozen: false }
    }

    /// Makes `value` a variable of the step.
    pub(super) fn state(&mut self, value: Value) -> Result<Term, Node> {
        let leaf = self.terms.leaf(self.width(value)?, None, false);
        self.seen.insert(value, leaf);
        Ok(leaf)
    }

    /// `value` if the arms around it run, and else `old`.
    pub(super) fn assigned(&mut self, value: Value, old: Term) -> Result<Term, Node> {
        let (graph, mut term) = (self.source.graph, self.term(value)?);
        for (gamma, arm) in arms_around(graph, graph.region_of(value), self.source.region) {
            let runs = self.picks(gamma, graph.arm_index(arm))?;
            term = self.terms.select(&runs, &term, &old);
        }
        Ok(term)
    }

    fn picks(&mut self, gamma: Node, arm: usize) -> Result<Term, Node> {
        let predicate = self.term(self.source.graph.input(gamma, 0))?;
        Ok(self.terms.equals(predicate, &Int::new(self.terms.width(predicate), arm as i128)))
    }

    fn term(&mut self, value: Value) -> Result<Term, Node> {
        if let Some(&term) = self.seen.get(&value) {
            return Ok(term);
        }
        if self.seen.len() > LARGEST {
            return Err(holder(self.source.graph, value));
        }
        let term = deeper(|| self.read(value))?;
        self.seen.insert(value, term);
        Ok(term)
    }

    fn read(&mut self, value: Value) -> Result<Term, Node> {
        let Source { graph, region, holds, .. } = self.source;
        let width = self.width(value)?;
        match graph.constant(graph.source(value)) {
            Some(Constant::Bits(bits)) => return Ok(self.terms.constant(bits.clone())),
            Some(Constant::Undef | Constant::Poison) => return Ok(self.terms.int(width, 0)),
            _ => {}
        }
        if let Some(outer) = graph.outer(value).filter(|_| graph.region_of(value) != region) {
            return self.term(outer);
        }
        if holds(value) {
            return self.computed(value, width)?.ok_or(holder(graph, value));
        }
        // What only some states compute cannot be asked for first, so the step computes it.
        let is_hidden = self.behind(value).is_some();
        let op = graph.producer(value).and_then(|node| graph.op(node));
        let is_spelled = is_hidden
            || matches!(graph.types().kind(graph.ty(value)), TypeKind::Control(_))
            || matches!(op, Some(Op::Cast(CastOp::ZExt | CastOp::SExt, _)))
            || self.is_derived(value, DEEPEST_OPERAND);
        if is_spelled && let Some(term) = self.computed(value, width)? {
            return Ok(term);
        }
        if let Some(leaf) = self.twin(value) {
            return Ok(leaf);
        }
        let zero = Facts::exactly(&Int::new(width, 0));
        let facts = self.source.ranges.facts(value).filter(|_| !is_hidden);
        let is_in_arm = graph.region_of(value) != region;
        Ok(self.operand(value, width, if is_in_arm { join(facts, zero) } else { facts }))
    }

    fn operand(&mut self, value: Value, width: u32, facts: Option<Facts>) -> Term {
        let leaf = self.terms.leaf(width, facts, true);
        let is_invariant = invariant_input(self.source.graph, value).is_some();
        self.operands.push(Operand { value, leaf, is_invariant, behind: self.behind(value) });
        leaf
    }

    /// The operand that loads the same cell as `value`, as `a[i]` does in two arms. One of them
    /// must then be there for both.
    fn twin(&mut self, value: Value) -> Option<Term> {
        let Source { graph, region, is_original, ranges, .. } = self.source;
        let load = |value: Value| {
            let load = graph.producer(value).filter(|&node| is_plain_load(graph, node))?;
            is_original(value).then(|| (graph.input(load, 0), graph.ty(value)))
        };
        let (address, ty) = load(value).filter(|_| !self.known.is_empty())?;
        let is_twin = |it: &Operand| {
            load(it.value)
                .is_some_and(|it| it.1 == ty && is_same_address(graph, ranges, it.0, address))
        };
        let (index, behind) = (self.operands.iter().position(is_twin)?, self.behind(value));
        let twin = &mut self.operands[index];
        let [old, new] = [twin.value, value].map(|it| graph.region_of(it));
        if is_around(graph, new, old) {
            (twin.value, twin.behind) = (value, behind.or(twin.behind.filter(|_| new != region)));
        } else if !is_around(graph, old, new) {
            twin.behind = arms_around(graph, old, region).last().map(|arm| arm.0);
        }
        Some(twin.leaf)
    }

    fn behind(&self, value: Value) -> Option<Node> {
        let Source { graph, region, holds, .. } = self.source;
        let gammas = arms_around(graph, graph.region_of(value), region).map(|arm| arm.0);
        gammas.filter(|&gamma| holds(graph.input(gamma, 0))).last()
    }

    /// Whether `value` is made of constants and of the values in `known`.
    fn is_derived(&self, value: Value, depth: u32) -> bool {
        let graph = self.source.graph;
        let Some(node) = graph.producer(value).filter(|_| depth > 0 && !self.known.is_empty())
        else {
            return false;
        };
        let is_given = |part: Value| {
            let part = graph.source(part);
            graph.constant(part).is_some()
                || self.known.iter().any(|&known| graph.source(known) == part)
                || self.is_derived(part, depth - 1)
        };
        let is_choice = graph.is_gamma(node) && is_given(graph.input(node, 0));
        (is_choice && passed_from(graph, value).into_iter().all(is_given))
            || (graph.op(node).is_some_and(Op::is_pure) && graph.inputs(node).all(is_given))
    }

    /// The term for the node that gives `value`, if there is one for its kind.
    fn computed(&mut self, value: Value, width: u32) -> Result<Option<Term>, Node> {
        let graph = self.source.graph;
        let Def::Output(node, index) = graph.def(value) else { return Ok(None) };
        let input = |index: usize| graph.input(node, index);
        let is_number = graph.types().width(graph.ty(value)).is_some();
        Ok(Some(match graph.op(node) {
            None if graph.is_theta(node) => return self.after_loop(node, index as usize),
            None => self.after_branch(node, value)?,
            Some(Op::Select) if graph.ty(input(0)) == Type::I1 => {
                // A failure is not remembered, so going on after one would try each path again.
                let (test, yes) = (self.term(input(0))?, self.term(input(1))?);
                let no = self.term(input(2))?;
                self.terms.select(&test, &yes, &no)
            }
            Some(Op::Match(table)) => {
                let key = self.term(input(0))?;
                let mut arm = self.terms.int(width, table.default.into());
                for (case, picked) in &table.cases {
                    let (is_case, picked) =
                        (self.terms.equals(key, case), self.terms.int(width, (*picked).into()));
                    arm = self.terms.select(&is_case, &picked, &arm);
                }
                arm
            }
            Some(&Op::Float(op @ (FloatOp::FAdd | FloatOp::FSub | FloatOp::FMul)))
                if graph.flags(node).contains(Flags::REASSOC)
                    && let &TypeKind::Float(kind) = graph.types().kind(graph.ty(value))
                    && width <= 64 =>
            {
                let (a, b) = (self.term(input(0))?, self.term(input(1))?);
                let sign = self.terms.int(width, i128::from(op == FloatOp::FSub) << (width - 1));
                let b = self.terms.binary(BinaryOp::Xor, &b, &sign);
                self.terms.float(if op == FloatOp::FMul { op } else { FloatOp::FAdd }, kind, &a, &b)
            }
            _ if !is_number => return Ok(None),
            Some(Op::Freeze) => {
                self.is_frozen = true;
                self.term(input(0))?
            }
            Some(&Op::Binary(op)) => {
                let (a, b) = (self.term(input(0))?, self.term(input(1))?);
                return Ok(self.binary(op, graph.flags(node), a, b));
            }
            Some(&Op::Compare(condition)) => {
                let (a, b) = (self.term(input(0))?, self.term(input(1))?);
                self.terms.compare(condition, &a, &b)
            }
            Some(&Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt), _)) => {
                let a = self.term(input(0))?;
                self.terms.resize(&a, width, op == CastOp::SExt)
            }
            Some(Op::Intrinsic(function)) => {
                let operands: Result<Vec<_>, _> =
                    graph.inputs(node).map(|a| self.term(a)).collect();
                let width = self.width(input(0))?;
                function.expand(&mut self.terms, width, &operands?)[index as usize]
            }
            _ if is_plain_load(graph, node) => return self.looked_up(node),
            Some(_) => return Ok(None),
        }))
    }

    /// A term never shifts too far or divides by zero, whatever the state.
    fn binary(&mut self, op: BinaryOp, flags: Flags, a: Term, mut b: Term) -> Option<Term> {
        use BinaryOp::{AShr, And, LShr, Mul, Or, Shl};
        let terms = &mut self.terms;
        let width = terms.width(a);
        if op.is_division() {
            let is_safe = |divisor: &&Int| !divisor.is_zero() && divisor.to_i64() != Some(-1);
            terms.value(b).filter(is_safe)?;
        }
        if matches!(op, Shl | LShr | AShr) && terms.range(b, false)?.1 >= width.into() {
            let longest = width.is_power_of_two().then(|| terms.int(width, (width - 1).into()))?;
            b = terms.binary(And, &b, &longest);
        }
        // A free mask of all ones or none is a choice, and so is a factor of 1 or 0.
        let (free, other) = if terms.is_free(a) { (a, b) } else { (b, a) };
        if matches!(op, And | Or | Mul)
            && width > 1
            && terms.is_free(free) != terms.is_free(other)
            && let Some((low, high)) = terms.range(free, true)
            && (low, high) == if op == Mul { (0, 1) } else { (-1, 0) }
        {
            let is_set = terms.equals(free, &Int::new(width, low + high));
            let [yes, no] = [low + high, 0].map(|number| {
                let number = terms.int(width, number);
                terms.binary(op, &other, &number)
            });
            return Some(terms.select(&is_set, &yes, &no));
        }
        Some(terms.promised(op, flags, a, b))
    }

    fn after_branch(&mut self, gamma: Node, output: Value) -> Result<Term, Node> {
        let results = passed_from(self.source.graph, output);
        let mut chosen = self.term(results[0])?;
        if decider(self.source.graph, output).is_some() {
            for (arm, &result) in results.iter().enumerate().skip(1) {
                let (is_picked, result) = (self.picks(gamma, arm)?, self.term(result)?);
                chosen = self.terms.select(&is_picked, &result, &chosen);
            }
        }
        Ok(chosen)
    }

    /// An inner loop that continues the state is merged into it. Its outputs then stand for what
    /// it would give from its neutral values.
    fn after_loop(&mut self, theta: Node, index: usize) -> Result<Option<Term>, Node> {
        let Source { graph, holds, inner, ranges, .. } = self.source;
        let var = graph.loop_var(theta, index);
        if var.is_invariant() {
            return self.term(var.initial).map(Some);
        }
        let is_free = holds(var.output) && self.behind(var.output).is_none();
        let suits = |nested: &&Nested| is_free && !nested.reads.iter().copied().any(holds);
        let Some(nested) = inner.get(&(theta, index)).filter(suits) else { return Ok(None) };
        let vars: Vec<_> = nested.vars.iter().map(|&var| graph.loop_var(theta, var)).collect();
        let (mut before, mut totals) = (Vec::new(), Vec::new());
        for var in &vars {
            before.push(self.term(var.initial)?);
            let facts = ranges.facts(var.output).filter(|_| nested.restart.is_flag);
            let width = self.width(var.output)?;
            let bits = [0, 1].map(|bit| Facts::exactly(&Int::new(width, bit)));
            totals.push(self.operand(var.output, width, bits.into_iter().fold(facts, join)));
        }
        let after = nested.restart.merge(&mut self.terms, &before, &totals);
        self.seen.extend(vars.iter().map(|var| var.output).zip(after));
        self.nested.push(nested.clone());
        Ok(Some(self.seen[&var.output]))
    }

    /// A load from a short constant table, as a choice among its elements.
    fn looked_up(&mut self, load: Node) -> Result<Option<Term>, Node> {
        let graph = self.source.graph;
        let (mut pointer, mut addresses) = (graph.source(graph.input(load, 0)), Vec::new());
        while let Some(address) = graph.producer(pointer).and_then(|gep| graph.address(gep)) {
            pointer = graph.source(address.base);
            addresses.push(address);
        }
        let ty = graph.ty(graph.output(load, 0));
        let is_inside = |value: Value| is_around(graph, self.source.region, graph.region_of(value));
        let indices = || addresses.iter().flat_map(|address| &address.terms);
        let table = table(graph, pointer, ty).filter(|_| indices().all(|term| is_inside(term.0)));
        let Some(table) = table else { return Ok(None) };
        let start: i128 = addresses.iter().map(|address| i128::from(address.offset)).sum();
        let mut offset = self.terms.int(64, 0);
        for &(index, stride) in indices() {
            let (index, stride) = (self.term(index)?, self.terms.int(64, stride.into()));
            let index = self.terms.resize(&index, 64, true);
            let part = self.terms.binary(BinaryOp::Mul, &index, &stride);
            offset = self.terms.binary(BinaryOp::Add, &offset, &part);
        }
        let size = graph.types().size(ty);
        let is_whole = start % i128::from(size) == 0 && indices().all(|term| term.1 % size == 0);
        let mut found = self.terms.constant(table[0].clone());
        for (at, element) in (0..).zip(table).skip(1) {
            let is_here = self.terms.equals(offset, &Int::new(64, at * i128::from(size) - start));
            let element = self.terms.constant(element);
            found = self.terms.select(&is_here, &element, &found);
        }
        Ok(is_whole.then_some(found))
    }

    /// Pointers and floats count as their bits.
    fn width(&self, value: Value) -> Result<u32, Node> {
        let graph = self.source.graph;
        let bits = graph.types().bits(graph.ty(value)).and_then(|bits| bits.try_into().ok());
        bits.ok_or_else(|| holder(graph, value))
    }
}

/// The elements of the constant variable at `pointer`, if it is a short array of `ty`, at any
/// depth.
fn table(graph: &Graph, pointer: Value, ty: Type) -> Option<Vec<Int>> {
    let delta = graph.symbol_node(pointer)?;
    let (NodeKind::Delta(symbol), types) = (graph.kind(delta), graph.types()) else { return None };
    let is_fixed = symbol.traits.contains(Traits::CONSTANT) && !graph.is_replaceable(delta);
    if !is_fixed || types.size(symbol.ty) > LONGEST_TABLE * types.size(ty) {
        return None;
    }
    let whole = graph.result(graph.body(delta), 0);
    let (mut elements, mut pending) =
        (Vec::new(), vec![(graph.ty(whole), graph.constant(whole)?.clone())]);
    while let Some((own, constant)) = pending.pop() {
        if types.element_count(own).is_some() {
            pending.extend(constant.elements(types, own));
        } else {
            elements.push(constant.as_bits().filter(|_| own == ty)?.clone());
        }
    }
    elements.reverse();
    let is_dense = elements.len() as u64 * types.size(ty) == types.size(graph.ty(whole));
    (is_dense && !elements.is_empty()).then_some(elements)
}

fn join(a: Option<Facts>, b: Option<Facts>) -> Option<Facts> {
    Some(a?.join(b?))
}

/// The node whose output or argument `value` is.
pub(in super::super) fn holder(graph: &Graph, value: Value) -> Node {
    match graph.def(value) {
        Def::Output(node, _) => node,
        Def::Argument(region, _) => graph.owner(region).expect("the value is in a function"),
    }
}
