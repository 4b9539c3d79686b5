//! Writes a rule in the `.opt` language.

use std::fmt;

use hashbrown::HashSet;

use super::function::{COMPARISONS, FUNCTIONS, Function, OPERATORS, PREDICATES, Predicate};
use super::opcode::{FLAGS, Opcode};
use super::rule::{Id, Kind, Rule};
use super::types::{self, Ty};
use crate::ir::Flags;
use crate::prove::words::Known;

/// A rule, with a name of its own for each input, symbolic constant and instruction.
pub(super) struct Printer<'a> {
    rule: &'a Rule,
    pub names: Vec<String>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(rule: &'a Rule) -> Self {
        let (mut names, mut taken) = (vec![String::new(); rule.nodes.len()], HashSet::new());
        for id in [rule.source].into_iter().chain(0..rule.nodes.len()) {
            let (sigil, fallback) = match rule.nodes[id].kind {
                _ if !names[id].is_empty() => continue,
                Kind::Symbol => ('C', "C"),
                Kind::Input | Kind::Instruction(..) => ('%', "%v"),
                _ => continue,
            };
            let mut pairs = rule.redefined.iter().copied().chain([(rule.source, rule.target)]);
            if let Some((old, _)) = pairs.rfind(|&(old, new)| {
                new == id && !rule.is_source(new) && rule.nodes[old].kind.opcode().is_some()
            }) {
                names[id] = names[old].clone();
                continue;
            }
            let wanted = rule.nodes[id].name.as_deref().filter(|name| name.starts_with(sigil));
            let wanted = wanted.unwrap_or(fallback);
            let stem = wanted.trim_end_matches(|c: char| c.is_ascii_digit());
            let mut choices =
                [wanted.to_owned()].into_iter().chain((1..).map(|n| format!("{stem}{n}")));
            names[id] = choices.find(|name| taken.insert(name.clone())).expect("they are endless");
        }
        Printer { rule, names }
    }

    /// A register, or a constant as it stands beside no operator.
    pub(super) fn operand(&self, id: Id) -> String {
        let operands = &self.rule.nodes[id].operands;
        let infix = |symbol: &str| {
            format!("{} {symbol} {}", self.tight(operands[0]), self.tight(operands[1]))
        };
        let call = |name: &str| {
            let operands: Vec<String> = operands.iter().map(|&id| self.operand(id)).collect();
            format!("{name}({})", operands.join(", "))
        };
        match self.rule.nodes[id].kind {
            Kind::Input | Kind::Symbol | Kind::Instruction(..) => self.names[id].clone(),
            Kind::Undef => "undef".into(),
            Kind::Poison => "poison".into(),
            Kind::Literal(bits) => {
                literal(Known::new(self.rule.types.widest(self.rule.nodes[id].ty), bits))
            }
            Kind::Function(Function::Negate) => format!("-{}", self.tight(operands[0])),
            Kind::Function(Function::Complement) => format!("~{}", self.tight(operands[0])),
            Kind::Function(Function::Binary(op)) => {
                infix(spelling(OPERATORS.map(|o| (o.0, o.1)), op))
            }
            Kind::Function(function) => call(spelling(FUNCTIONS, function)),
            Kind::Predicate(Predicate::Not) => format!("!{}", self.tight(operands[0])),
            Kind::Predicate(Predicate::And) => infix("&&"),
            Kind::Predicate(Predicate::Or) => infix("||"),
            Kind::Predicate(Predicate::Compare(condition)) => {
                infix(spelling(COMPARISONS, condition))
            }
            Kind::Predicate(Predicate::Uses(uses)) if uses != 1 => {
                format!("hasNUses({}, {uses})", self.operand(operands[0]))
            }
            Kind::Predicate(predicate) => call(spelling(PREDICATES, predicate)),
        }
    }

    fn tight(&self, id: Id) -> String {
        match self.rule.nodes[id].kind {
            Kind::Function(Function::Binary(_))
            | Kind::Predicate(Predicate::And | Predicate::Or | Predicate::Compare(_)) => {
                format!("({})", self.operand(id))
            }
            _ => self.operand(id),
        }
    }

    /// The type of `id` with a space after it, if it has only one.
    fn annotation(&self, id: Id) -> String {
        let (ty, types) = (self.rule.nodes[id].ty, &self.rule.types);
        if types.widths[ty].is_power_of_two() {
            format!("i{} ", types.widest(ty))
        } else {
            String::new()
        }
    }

    pub(super) fn instruction(&self, id: Id) -> String {
        let node = &self.rule.nodes[id];
        let Kind::Instruction(opcode, flags) = node.kind else { return self.operand(id) };
        let typed = usize::from(opcode == Opcode::Select);
        let operand = |(index, &operand): (usize, &Id)| {
            let annotation = if index == typed { self.annotation(operand) } else { String::new() };
            annotation + &self.operand(operand)
        };
        let operands: Vec<String> = node.operands.iter().enumerate().map(operand).collect();
        let line = format!("{} = {} {}", self.names[id], head(opcode, flags), operands.join(", "));
        match (opcode, self.annotation(id).trim_end()) {
            (Opcode::Cast(_) | Opcode::ZExtOrTrunc, ty) if !ty.is_empty() => {
                format!("{line} to {ty}")
            }
            _ => line,
        }
    }

    /// The lines of the source, or of the target, each with the value that it defines.
    pub(super) fn lines(&self, of_source: bool) -> Vec<(Id, String)> {
        let rule = self.rule;
        let is_shown =
            |&id: &Id| rule.nodes[id].kind.opcode().is_some() && rule.is_source(id) == of_source;
        let shown = (0..rule.nodes.len()).filter(is_shown);
        let mut lines: Vec<_> = shown.map(|id| (id, self.instruction(id))).collect();
        let root_name = if rule.nodes[rule.source].kind.opcode().is_some() {
            &self.names[rule.source]
        } else {
            "%root"
        };
        let copies = rule
            .redefined
            .iter()
            .filter(|(old, _)| !of_source && rule.nodes[*old].kind.opcode().is_some());
        let root = if of_source { rule.source } else { rule.target };
        for (name, id) in
            copies.map(|&(old, new)| (&*self.names[old], new)).chain([(root_name, root)])
        {
            if !lines.iter().any(|line| line.0 == id && self.names[id] == name) {
                lines.push((id, format!("{name} = {}", self.operand(id))));
            }
        }
        lines
    }

    /// What the text alone would not say of the types: a composite keeps the limits of literals
    /// and casts that it no longer has.
    fn limits(&self) -> Vec<String> {
        let rule = self.rule;
        let named = |ty: Ty| {
            (0..rule.created.start)
                .find(|&id| rule.nodes[id].ty == ty && !self.names[id].is_empty())
        };
        let casts = |ty: Ty| {
            rule.nodes.iter().filter(move |node| {
                matches!(
                    node.kind,
                    Kind::Instruction(Opcode::Cast(_), _) | Kind::Function(Function::Cast(_))
                ) && (node.ty == ty || rule.nodes[node.operands[0]].ty == ty)
            })
        };
        let mut limits = Vec::new();
        for &(narrow, wide) in &rule.types.narrower {
            let is_shown = casts(narrow)
                .any(|node| node.ty == wide || rule.nodes[node.operands[0]].ty == wide);
            if let (Some(narrow), Some(wide), false) = (named(narrow), named(wide), is_shown) {
                limits.push(format!("width({}) < width({})", self.names[narrow], self.names[wide]));
            }
        }
        for (ty, &widths) in rule.types.widths.iter().enumerate() {
            // The bits of a signed number: those below its copies of the sign, and one of them.
            let needs = |bits: u64| 1 + u64::BITS - bits.leading_zeros().max(bits.leading_ones());
            let literals = rule.nodes.iter().filter_map(|node| match node.kind {
                Kind::Literal(bits) if node.ty == ty => Some(needs(bits)),
                _ => None,
            });
            let is_wider = rule.types.narrower.iter().any(|pair| pair.1 == ty);
            let implied = literals.fold(1 + u32::from(is_wider), u32::max);
            if let Some(id) = named(ty)
                .filter(|_| !widths.is_power_of_two() && widths & types::only(implied) == 0)
            {
                limits.push(format!("width({}) > {}", self.names[id], widths.trailing_zeros()));
            }
        }
        limits
    }
}

fn spelling<T: PartialEq, const N: usize>(
    table: [(&'static str, T); N],
    wanted: T,
) -> &'static str {
    table.iter().find(|entry| entry.1 == wanted).expect("it was read from this table").0
}

pub(super) fn literal(value: Known) -> String {
    if value.width == 1 { (value.bits == 1).to_string() } else { value.signed().to_string() }
}

/// An instruction's name, flags and condition.
pub(super) fn head(opcode: Opcode, flags: Flags) -> String {
    let mut words = vec![opcode.name().to_owned()];
    words.extend(FLAGS.iter().filter(|flag| flags.contains(flag.1)).map(|flag| flag.0.to_owned()));
    match opcode {
        Opcode::Compare(condition) => words.push(condition.to_string()),
        Opcode::AnyCompare(index) => words.push(format!("P{index}")),
        _ => {}
    }
    words.join(" ")
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printer = Printer::new(self);
        writeln!(f, "Name: {}", self.name)?;
        let conjunct = |&id: &Id| match self.nodes[id].kind {
            Kind::Predicate(Predicate::Or) => printer.tight(id),
            _ => printer.operand(id),
        };
        let mut seen = HashSet::new();
        let conjuncts = self.precondition.iter().map(conjunct).chain(printer.limits());
        let conjuncts: Vec<String> = conjuncts.filter(|text| seen.insert(text.clone())).collect();
        if !conjuncts.is_empty() {
            writeln!(f, "Pre: {}", conjuncts.join(" && "))?;
        }
        printer.lines(true).iter().try_for_each(|line| writeln!(f, "{}", line.1))?;
        writeln!(f, "  =>")?;
        printer.lines(false).iter().try_for_each(|line| writeln!(f, "{}", line.1))
    }
}
