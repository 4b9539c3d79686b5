//! Reads operands, constant expressions and preconditions, which share one grammar.

use super::Result;
use super::cursor::Cursor;
use super::instruction::{Part, Reader, refuse_unsupported};
use crate::rules::function::{COMPARISONS, FUNCTIONS, Function, OPERATORS, PREDICATES, Predicate};
use crate::rules::rule::{Id, Kind, Operands};
use crate::rules::types;

/// How deeply an expression may nest, since it is read by recursion.
const MAX_DEPTH: u32 = 100;

impl<'a> Reader<'a> {
    /// A register, or a constant expression.
    pub(super) fn value(&mut self, line: &mut Cursor<'a>) -> Result<Id> {
        let at = line.clone();
        let id = self.arithmetic(line, 0)?;
        self.expect_value(id, &at)
    }

    pub(super) fn test(&mut self, line: &mut Cursor<'a>) -> Result<Id> {
        let at = line.clone();
        let id = self.connected(line, Predicate::Or)?;
        self.expect_test(id, &at)
    }

    fn expect_value(&self, id: Id, at: &Cursor) -> Result<Id> {
        let is_test = matches!(self.nodes[id].kind, Kind::Predicate(_));
        if is_test { Err(at.error("expected a value, not a predicate")) } else { Ok(id) }
    }

    fn expect_test(&self, id: Id, at: &Cursor) -> Result<Id> {
        match self.nodes[id].kind {
            Kind::Predicate(_) => Ok(id),
            Kind::Literal(_) if self.types.widths(self.nodes[id].ty) == types::only(1) => Ok(id),
            _ => Err(at.error("expected a predicate or a comparison")),
        }
    }

    /// Operands with `||`, or with `&&`, between them.
    fn connected(&mut self, line: &mut Cursor<'a>, connective: Predicate) -> Result<Id> {
        let (start, is_or) = (line.clone(), connective == Predicate::Or);
        let operand = |reader: &mut Self, line: &mut Cursor<'a>| {
            if is_or { reader.connected(line, Predicate::And) } else { reader.negation(line) }
        };
        let mut left = operand(self, line)?;
        while line.eat(if is_or { "||" } else { "&&" }) {
            let at = line.clone();
            let right = operand(self, line)?;
            let operands = [self.expect_test(left, &start)?, self.expect_test(right, &at)?];
            left = self.add(Kind::Predicate(connective), &operands, &at)?;
        }
        Ok(left)
    }

    fn negation(&mut self, line: &mut Cursor<'a>) -> Result<Id> {
        let at = line.clone();
        if !line.eat("!") {
            return self.comparison(line);
        }
        let id = self.nested(line, Self::negation)?;
        // An analysis then has to show the opposite, where otherwise it would only have to fail.
        if let Kind::Predicate(Predicate::Compare(condition)) = &mut self.nodes[id].kind {
            *condition = condition.negated();
            return Ok(id);
        }
        self.add(Kind::Predicate(Predicate::Not), &[self.expect_test(id, &at)?], &at)
    }

    /// `a < b <= c` means `a < b && b <= c`.
    fn comparison(&mut self, line: &mut Cursor<'a>) -> Result<Id> {
        let at = line.clone();
        let (mut left, mut all) = (self.arithmetic(line, 0)?, None);
        while let Some(&(_, condition)) = COMPARISONS.iter().find(|symbol| line.eat(symbol.0)) {
            let operands = [self.expect_value(left, &at)?, self.value(line)?];
            self.unify(operands[0], operands[1], &at)?;
            let test = self.add(Kind::Predicate(Predicate::Compare(condition)), &operands, &at)?;
            all = Some(match all {
                Some(before) => self.add(Kind::Predicate(Predicate::And), &[before, test], &at)?,
                None => test,
            });
            left = operands[1];
        }
        Ok(all.unwrap_or(left))
    }

    /// Operands with operators between them that bind more tightly than `outside`.
    fn arithmetic(&mut self, line: &mut Cursor<'a>, outside: u8) -> Result<Id> {
        let at = line.clone();
        let mut left = self.nested(line, Self::unary)?;
        while !(line.is_done()
            || line.starts_with(",")
            || line.starts_with("&&")
            || line.starts_with("||"))
        {
            let mut after = line.clone();
            let found = OPERATORS.iter().find(|symbol| after.eat(symbol.0));
            let Some(&(_, op, binding)) = found.filter(|found| found.2 > outside) else { break };
            if !self.nodes[left].kind.is_constant() && line.starts_with("%") {
                return Err(line.error_here("expected `,`"));
            }
            *line = after;
            let right = self.arithmetic(line, binding)?;
            left = self.function(Function::Binary(op), &[left, right], &at)?;
        }
        Ok(left)
    }

    fn nested(
        &mut self,
        line: &mut Cursor<'a>,
        read: fn(&mut Self, &mut Cursor<'a>) -> Result<Id>,
    ) -> Result<Id> {
        if self.depth == MAX_DEPTH {
            return Err(line.error_here(format!("expressions nest at most {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let id = read(self, line)?;
        self.depth -= 1;
        Ok(id)
    }

    fn unary(&mut self, line: &mut Cursor<'a>) -> Result<Id> {
        let at = line.clone();
        if line.eat("(") {
            let id = self.connected(line, Predicate::Or)?;
            return line.expect(")").map(|()| id);
        }
        let is_negated = line.eat("-");
        if line.peek().starts_with(|c: char| c.is_ascii_digit()) {
            return self.literal(line, is_negated);
        }
        if is_negated || line.eat("~") {
            let operand = self.nested(line, Self::unary)?;
            let function = if is_negated { Function::Negate } else { Function::Complement };
            return self.function(function, &[operand], &at);
        }
        let word = line.word();
        refuse_unsupported(word)?;
        match word {
            "true" | "false" => {
                let id = self.add(Kind::Literal(if word == "true" { !0 } else { 0 }), &[], &at)?;
                self.restrict(id, types::only(1), &at).map(|()| id)
            }
            "undef" | "poison" if self.part != Part::Precondition => {
                self.add(if word == "undef" { Kind::Undef } else { Kind::Poison }, &[], &at)
            }
            _ if !word.is_empty() && line.eat("(") => self.call(word, line, &at),
            _ if word.starts_with(['%', 'C']) => self.variable(word, &at),
            _ => Err(at.error_here("expected a register such as `%x`, or a constant such as `C1`")),
        }
    }

    fn literal(&mut self, line: &mut Cursor<'a>, is_negated: bool) -> Result<Id> {
        let (at, word) = (line.clone(), line.word());
        let size = word
            .strip_prefix("0x")
            .map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
        let size =
            i128::from(size.map_err(|_| at.error_here("expected an integer of at most 64 bits"))?);
        let value = if is_negated { -size } else { size };
        let id = self.add(Kind::Literal(value as u64), &[], &at)?;
        self.literals.push((id, value, at));
        Ok(id)
    }

    fn variable(&mut self, name: &'a str, at: &Cursor) -> Result<Id> {
        if let Some((id, is_used)) = self.names.get_mut(name) {
            let (id, was_used) = (*id, std::mem::replace(is_used, true));
            let is_again = match self.part {
                Part::Source => was_used,
                Part::Target => was_used || id < self.source_end,
                Part::Precondition => false,
            };
            return if is_again { self.with_fresh_undefs(id, at) } else { Ok(id) };
        }
        if self.part != Part::Source {
            return Err(at.error_here(format!("`{name}` is not in the source")));
        }
        let id =
            self.add(if name.starts_with('%') { Kind::Input } else { Kind::Symbol }, &[], at)?;
        self.nodes[id].name = Some(name.into());
        self.names.insert(name, (id, true));
        Ok(id)
    }

    /// Each use of a value may see its `undef`s as other numbers, so it gets a copy of them.
    fn with_fresh_undefs(&mut self, id: Id, at: &Cursor) -> Result<Id> {
        if !self.has_undef[id] {
            return Ok(id);
        }
        let mut node = self.nodes[id].clone();
        for operand in &mut node.operands {
            *operand = self.with_fresh_undefs(*operand, at)?;
        }
        let copy = self.add(node.kind, &node.operands, at)?;
        self.nodes[copy] = node;
        Ok(copy)
    }

    fn call(&mut self, name: &str, line: &mut Cursor<'a>, at: &Cursor) -> Result<Id> {
        let mut operands = Operands::from_slice(&[self.value(line)?]);
        if name == "hasNUses" {
            line.expect(",")?;
            let count = line.clone();
            let uses =
                line.word().parse().map_err(|_| count.error_here("expected a number below 256"))?;
            line.expect(")")?;
            return self.add(Kind::Predicate(Predicate::Uses(uses)), &operands, at);
        }
        while line.eat(",") {
            operands.push(self.value(line)?);
        }
        line.expect(")")?;
        let expect = |arity: usize| match operands.len() == arity {
            true => Ok(()),
            false => Err(at.error_here(format!(
                "`{name}` takes {}",
                ["one operand", "two operands"][arity - 1]
            ))),
        };
        if let Some(&(_, function)) = FUNCTIONS.iter().find(|known| known.0 == name) {
            expect(function.arity())?;
            return self.function(function, &operands, at);
        }
        let Some(&(_, predicate)) = PREDICATES.iter().find(|known| known.0 == name) else {
            return Err(at.error_here(format!("there is no function or predicate `{name}`")));
        };
        expect(predicate.arity())?;
        self.unify(operands[0], operands[operands.len() - 1], at)?;
        self.add(Kind::Predicate(predicate), &operands, at)
    }

    fn function(&mut self, function: Function, operands: &[Id], at: &Cursor) -> Result<Id> {
        let id = self.add(Kind::Function(function), operands, at)?;
        for &operand in operands {
            self.expect_value(operand, at)?;
            let takes_any = function == Function::Width || function.is_analysis();
            if !takes_any && !self.nodes[operand].kind.is_constant() {
                return Err(at.error("a constant expression computes only with constants"));
            }
            match function {
                Function::Cast(op) => self.cast(op, operand, id),
                _ if function.counts() => {}
                _ => self.unify(operand, id, at)?,
            }
        }
        Ok(id)
    }
}
