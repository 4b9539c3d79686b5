//! Reads a rule's instructions, resolves its names and gathers the constraints on its types.

use std::sync::Arc;

use hashbrown::HashMap;

use super::cursor::Cursor;
use super::{MAX_NODES, Problem, Result};
use crate::ir::{CastOp, Flags, Intrinsic};
use crate::rules::function::Predicate;
use crate::rules::opcode::{FLAGS, Opcode};
use crate::rules::rule::{Id, Kind, Node, Operands, Rule, type_slots};
use crate::rules::types::{self, Inference, Ty, Widths};

/// The most variables that stand for a condition of `icmp`, in one rule.
const MAX_CONDITIONS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Source,
    Target,
    Precondition,
}

/// A line that gives a value a name.
struct Definition<'a> {
    name: &'a str,
    value: Id,
    line: Cursor<'a>,
}

pub(super) struct Reader<'a> {
    pub(super) part: Part,
    pub(super) nodes: Vec<Node>,
    pub(super) types: Inference,
    /// What each register and symbolic constant means by now, and whether it has been used.
    pub(super) names: HashMap<&'a str, (Id, bool)>,
    /// Each literal as it was written, which its type must hold.
    pub(super) literals: Vec<(Id, i128, Cursor<'a>)>,
    /// How many terms each constant expression has once the names in it are spelled out.
    lengths: Vec<usize>,
    /// Whether each value is computed from an `undef`.
    pub(super) has_undef: Vec<bool>,
    /// How many expressions are open.
    pub(super) depth: u32,
    named_types: HashMap<&'a str, Ty>,
    conditions: Vec<&'a str>,
    source: Vec<Definition<'a>>,
    target: Vec<Definition<'a>>,
    /// How many nodes the source has.
    pub(super) source_end: Id,
    /// The source's registers that the source itself does not use.
    loose: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    pub(super) fn new() -> Self {
        Reader {
            part: Part::Source,
            nodes: Vec::new(),
            types: Inference::new(),
            names: HashMap::new(),
            literals: Vec::new(),
            lengths: Vec::new(),
            has_undef: Vec::new(),
            depth: 0,
            named_types: HashMap::new(),
            conditions: Vec::new(),
            source: Vec::new(),
            target: Vec::new(),
            source_end: 0,
            loose: Vec::new(),
        }
    }

    pub(super) fn instruction(&mut self, line: &mut Cursor<'a>) -> Result<()> {
        let whole = line.clone();
        let name = line.word();
        if !name.starts_with('%') {
            refuse_unsupported(name)?;
            return Err(match !name.is_empty() && line.eat(":") && line.is_done() {
                true => Problem::Unsupported("branches".into()),
                false => whole.error_here("expected `%name =`, `Name:`, `Pre:` or `=>`"),
            });
        }
        line.expect("=")?;
        let mut after = line.clone();
        let word = after.word();
        refuse_unsupported(word)?;
        let value = match Opcode::named(word).filter(|_| !line.starts_with(&format!("{word}("))) {
            Some(opcode) => {
                *line = after;
                self.operation(name, opcode, line)?
            }
            None if word.starts_with(char::is_lowercase)
                && integer_type(word).is_none()
                && after.starts_with("%") =>
            {
                return Err(line.error_here(format!("there is no instruction `{word}`")));
            }
            None => self.operand(line)?,
        };
        line.end()?;
        self.define(name, value, whole)
    }

    fn define(&mut self, name: &'a str, value: Id, line: Cursor<'a>) -> Result<()> {
        if self.source.len() + self.target.len() == MAX_NODES {
            return Err(line.error(format!("a rule has at most {MAX_NODES} lines")));
        }
        let is_in = |lines: &[Definition]| lines.iter().any(|other| other.name == name);
        if let Some((old, _)) = self.names.insert(name, (value, false)) {
            if self.part == Part::Source || is_in(&self.target) || !is_in(&self.source) {
                return Err(line.error_here(format!("`{name}` is already a value")));
            }
            self.unify(old, value, &line)?;
        }
        let lines = if self.part == Part::Source { &mut self.source } else { &mut self.target };
        lines.push(Definition { name, value, line });
        Ok(())
    }

    fn operation(
        &mut self,
        name: &'a str,
        mut opcode: Opcode,
        line: &mut Cursor<'a>,
    ) -> Result<Id> {
        let start = line.clone();
        let mut flags = Flags::empty();
        while let Some(&(word, flag)) = FLAGS.iter().find(|flag| flag.0 == line.peek()) {
            if !opcode.allowed_flags().contains(flag) {
                return Err(line.error_here(format!("`{}` takes no `{word}`", opcode.name())));
            }
            flags |= flag;
            line.word();
        }
        if let Opcode::AnyCompare(_) = opcode {
            opcode = self.condition(name, line)?;
        }
        let mut operands = Operands::new();
        for index in 0..opcode.arity() {
            if index > 0 {
                line.expect(",")?;
            }
            operands.push(self.operand(line)?);
        }
        let id = self.add(Kind::Instruction(opcode, flags), &operands, &start)?;
        self.nodes[id].name = Some(name.into());
        match opcode {
            Opcode::Compare(_) | Opcode::AnyCompare(_) => {
                self.unify(operands[0], operands[1], &start)?;
                self.restrict(id, types::only(1), &start)?;
            }
            Opcode::Cast(_) | Opcode::ZExtOrTrunc => {
                if let Opcode::Cast(op) = opcode {
                    self.cast(op, operands[0], id);
                }
                if line.eat("to") {
                    let at = line.clone();
                    let ty = self.annotation(line, true)?;
                    self.annotate(id, ty.ok_or_else(|| at.error_here("expected a type"))?, &at)?;
                }
            }
            Opcode::Select => {
                self.restrict(operands[0], types::only(1), &start)?;
                operands[1..].iter().try_for_each(|&arm| self.unify(arm, id, &start))?;
            }
            _ => operands.iter().try_for_each(|&operand| self.unify(operand, id, &start))?,
        }
        if opcode == Opcode::Intrinsic(Intrinsic::BSwap) {
            self.restrict(id, [16, 32, 48, 64].map(types::only).iter().sum(), &start)?;
        }
        Ok(id)
    }

    /// An `icmp` with no condition has a variable that is called like its result.
    fn condition(&mut self, result: &'a str, line: &mut Cursor<'a>) -> Result<Opcode> {
        let (at, word) = (line.clone(), line.peek());
        if let Ok(condition) = word.parse() {
            line.word();
            return Ok(Opcode::Compare(condition));
        }
        let name = if self.is_label(line) { line.word() } else { result };
        let index = match self.conditions.iter().position(|&known| known == name) {
            Some(index) => index,
            None if name != result && name.len() > 1 && name.chars().all(char::is_lowercase) => {
                return Err(at.error_here(format!(
                    "there is no condition `{name}`; a variable one is written like `P`"
                )));
            }
            None if self.part != Part::Source => {
                return Err(at.error_here("the source has no such condition"));
            }
            None if self.conditions.len() == MAX_CONDITIONS => {
                return Err(
                    at.error(format!("a rule has at most {MAX_CONDITIONS} variable conditions"))
                );
            }
            None => {
                self.conditions.push(name);
                self.conditions.len() - 1
            }
        };
        Ok(Opcode::AnyCompare(index as u8))
    }

    /// Whether the next word names a type or a condition, and so does not start an operand.
    fn is_label(&self, line: &Cursor) -> bool {
        let (mut after, word) = (line.clone(), line.peek());
        after.word();
        word.starts_with(char::is_alphabetic)
            && integer_type(word).is_none()
            && !self.names.contains_key(word)
            && !(word.starts_with('C') && word[1..].bytes().all(|c| c.is_ascii_digit()))
            && (!after.peek().is_empty() && after.peek() != "to"
                || ["-", "~", "*"].iter().any(|symbol| after.starts_with(symbol)))
    }

    fn annotation(&mut self, line: &mut Cursor<'a>, is_due: bool) -> Result<Option<Ty>> {
        if line.starts_with("[") || line.starts_with("<") {
            return Err(Problem::Unsupported("arrays and vectors".into()));
        }
        refuse_unsupported(line.peek())?;
        let ty = match integer_type(line.peek()) {
            Some(0) => return Err(line.error_here("a type has at least one bit")),
            Some(width @ ..=64) => self.types.fresh(types::only(width)),
            Some(_) => return Err(Problem::Unsupported("integers of more than 64 bits".into())),
            None if self.is_label(line) || is_due && !line.peek().is_empty() => {
                *self.named_types.entry(line.peek()).or_insert_with(|| self.types.fresh(!0))
            }
            None => return Ok(None),
        };
        line.word();
        if line.starts_with("*") {
            Err(Problem::Unsupported("pointers".into()))
        } else {
            Ok(Some(ty))
        }
    }

    fn operand(&mut self, line: &mut Cursor<'a>) -> Result<Id> {
        let at = line.clone();
        let ty = self.annotation(line, false)?;
        let id = self.value(line)?;
        if self.part == Part::Source && matches!(self.nodes[id].kind, Kind::Function(_)) {
            return Err(at.error("a source holds no constant expression; name it, and use `Pre:`"));
        }
        ty.map_or(Ok(()), |ty| self.annotate(id, ty, &at))?;
        Ok(id)
    }

    pub(super) fn add(&mut self, kind: Kind, operands: &[Id], at: &Cursor) -> Result<Id> {
        if self.nodes.len() == MAX_NODES {
            return Err(at.error(format!("a rule has at most {MAX_NODES} values")));
        }
        let inner = operands
            .iter()
            .map(|&id| self.lengths[id])
            .filter(|_| matches!(kind, Kind::Function(_)));
        let length = 1 + inner.sum::<usize>();
        if length > MAX_NODES {
            return Err(
                at.error(format!("spelled out, an expression has at most {MAX_NODES} terms"))
            );
        }
        self.lengths.push(length);
        let inherits = kind.opcode().is_some() && operands.iter().any(|&id| self.has_undef[id]);
        self.has_undef.push(kind == Kind::Undef || inherits);
        let ty = self.types.fresh(if let Kind::Predicate(_) = kind { types::only(1) } else { !0 });
        self.nodes.push(Node { kind, operands: operands.into(), ty, name: None });
        Ok(self.nodes.len() - 1)
    }

    pub(super) fn cast(&mut self, op: CastOp, from: Id, to: Id) {
        let (narrow, wide) = if op == CastOp::Trunc { (to, from) } else { (from, to) };
        self.types.narrower(self.nodes[narrow].ty, self.nodes[wide].ty);
    }

    pub(super) fn unify(&mut self, a: Id, b: Id, at: &Cursor) -> Result<()> {
        self.annotate(a, self.nodes[b].ty, at)
    }

    pub(super) fn restrict(&mut self, id: Id, widths: Widths, at: &Cursor) -> Result<()> {
        let ty = self.types.fresh(widths);
        self.annotate(id, ty, at)
    }

    fn annotate(&mut self, id: Id, ty: Ty, at: &Cursor) -> Result<()> {
        let agrees = self.types.unify(self.nodes[id].ty, ty);
        if agrees { Ok(()) } else { Err(at.error("the types here do not agree")) }
    }

    pub(super) fn end_source(&mut self, arrow: &Cursor) -> Result<()> {
        if self.source.is_empty() {
            return Err(arrow.error("this rule has no source"));
        }
        self.loose =
            self.source.iter().map(|line| line.name).filter(|n| !self.names[n].1).collect();
        (self.part, self.source_end) = (Part::Target, self.nodes.len());
        Ok(())
    }

    pub(super) fn finish(
        mut self,
        name: &str,
        start: &Cursor,
        arrow: &Cursor,
        precondition: Option<Cursor<'a>>,
    ) -> Result<Rule> {
        let created = self.source_end..self.nodes.len();
        let used_by_target = self.names.clone();
        let precondition = precondition.map_or(Ok(Vec::new()), |line| self.precondition(line))?;
        let new_value = |old: &Definition| {
            self.target.iter().find(|new| new.name == old.name).map(|new| (old.value, new.value))
        };
        let (root, inner) = self.source.split_last().expect("the source has a line");
        let (source, target) = new_value(root)
            .ok_or_else(|| arrow.error(format!("the target must define `{}`", root.name)))?;
        let redefined = inner.iter().filter_map(new_value).collect();
        let is_unused = |line: &&Definition| {
            let is_in = |lines: &[Definition]| lines.iter().any(|other| other.name == line.name);
            match (is_in(&self.source), is_in(&self.target)) {
                (true, true) => false,
                (true, false) => self.loose.contains(&line.name) && !used_by_target[line.name].1,
                _ => !self.names[line.name].1,
            }
        };
        if let Some(unused) = self.source.iter().chain(&self.target).find(is_unused) {
            return Err(unused.line.error_here(format!("`{}` is never used", unused.name)));
        }
        self.fit_literals()?;
        let types = (self.types.finish(type_slots(&mut self.nodes, created.end)))
            .ok_or_else(|| start.error("no widths from 1 to 64 suit this rule"))?;
        let (name, nodes, conditions) = (Arc::from(name), self.nodes, self.conditions.len() as u8);
        Ok(Rule {
            name,
            nodes,
            created,
            source,
            target,
            redefined,
            precondition,
            types,
            conditions,
        })
    }

    /// In a precondition, a name that both sides define is the source's.
    fn precondition(&mut self, mut line: Cursor<'a>) -> Result<Vec<Id>> {
        self.part = Part::Precondition;
        self.names.extend(self.source.iter().map(|old| (old.name, (old.value, true))));
        let (mut pending, mut conjuncts) = (vec![self.test(&mut line)?], Vec::new());
        line.end()?;
        while let Some(id) = pending.pop() {
            match self.nodes[id].kind {
                Kind::Predicate(Predicate::And) => {
                    pending.extend(self.nodes[id].operands.iter().rev())
                }
                Kind::Literal(u64::MAX) => {}
                _ => conjuncts.push(id),
            }
        }
        Ok(conjuncts)
    }

    /// A literal must fit as a signed number, or as an unsigned one if its type is spelled out.
    fn fit_literals(&mut self) -> Result<()> {
        let is_fixed = |id: Id| self.types.widths(self.nodes[id].ty).is_power_of_two();
        let fixed: Vec<bool> = self.literals.iter().map(|literal| is_fixed(literal.0)).collect();
        for ((id, value, at), is_fixed) in self.literals.iter().zip(fixed) {
            let digits = 128 - (value ^ (value >> 127)).leading_zeros();
            let width = (digits + u32::from(*value < 0 || !is_fixed)).max(1);
            if !self.types.restrict(self.nodes[*id].ty, types::from(width)) {
                return Err(at.error_here(format!("{value} does not fit its type")));
            }
        }
        Ok(())
    }
}

fn integer_type(word: &str) -> Option<u32> {
    word.strip_prefix('i')?.parse().ok()
}

pub(super) fn refuse_unsupported(word: &str) -> Result<()> {
    let topic = match word {
        "alloca" | "load" | "store" | "skip" | "equivalentAddressValues" => "memory",
        "getelementptr" | "bitcast" | "ptrtoint" | "inttoptr" | "null" | "ptr" => "pointers",
        "br" | "ret" | "switch" | "phi" | "unreachable" => "branches",
        "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "fneg" | "fcmp" | "fpext" | "fptrunc"
        | "fptosi" | "fptoui" | "sitofp" | "uitofp" | "half" | "float" | "double" => "floats",
        "call" => "calls",
        "freeze" => "choices of a value",
        _ => return Ok(()),
    };
    Err(Problem::Unsupported(format!("{topic} (`{word}`)")))
}
