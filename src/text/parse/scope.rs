//! Labels, and the operands that use them.

use hashbrown::HashMap;

use super::Parser;
use crate::ir::{Op, Type, Value};
use crate::text::lex::{Kind, Result, Token};
use crate::text::state_name;

/// What each label means. A later definition hides an earlier one, until its region ends.
#[derive(Default)]
pub(super) struct Scope<'a> {
    values: HashMap<&'a str, Value>,
    hidden: Vec<(&'a str, Option<Value>)>,
}

impl<'a> Scope<'a> {
    pub fn get(&self, label: &str) -> Option<Value> {
        self.values.get(label).copied()
    }

    pub fn bind(&mut self, label: &'a str, value: Value) {
        self.hidden.push((label, self.values.insert(label, value)));
    }

    pub fn mark(&self) -> usize {
        self.hidden.len()
    }

    /// Forgets the definitions since `mark`.
    pub fn leave(&mut self, mark: usize) {
        for (label, hidden) in self.hidden.drain(mark..).rev() {
            match hidden {
                Some(value) => self.values.insert(label, value),
                None => self.values.remove(label),
            };
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    Value(Value),
    /// A scalar constant that waits for its context to give it a type.
    Bare(Token<'a>),
}

impl<'a> Parser<'a> {
    /// Gives `value` a label, and the name in it.
    pub(super) fn define(&mut self, label: Token<'a>, value: Value) -> Result<()> {
        self.name_value(label, value)?;
        self.scope.bind(label.text, value);
        Ok(())
    }

    pub(super) fn name_value(&mut self, label: Token<'a>, value: Value) -> Result<()> {
        let default = state_name(self.graph.ty(value));
        let name = self.tokens.name(label)?;
        let name = name.filter(|name| label.text.starts_with('%') && Some(&**name) != default);
        let name = name.map(|name| self.graph.intern(&name));
        self.graph.set_name(value, name);
        Ok(())
    }

    pub(super) fn label(&mut self, sigil: char, what: &str) -> Result<Token<'a>> {
        if !self.tokens.next.text.starts_with(sigil) {
            return self.tokens.expected(what);
        }
        self.tokens.take(Kind::Label, what)
    }

    pub(super) fn labelled_value(&mut self) -> Result<Value> {
        let label = self.tokens.take(Kind::Label, "a label")?;
        self.look_up(label)
    }

    /// What `label` means in the current region. A value from further out is routed in.
    pub(super) fn look_up(&mut self, label: Token<'a>) -> Result<Value> {
        let found = self.scope.get(label.text);
        match found.and_then(|value| self.router.route(&mut self.graph, value, self.region)) {
            Some(value) => Ok(value),
            None if label.text.starts_with('%') => {
                self.tokens.fail(label, format!("`{}` is not defined here", label.text))
            }
            None => {
                let advice = "symbols come before their uses, and recursive ones stand in a `phi`";
                self.tokens.fail(label, format!("`{}` is not defined here; {advice}", label.text))
            }
        }
    }

    pub(super) fn operand(&mut self) -> Result<Operand<'a>> {
        let next = self.tokens.next;
        if next.kind == Kind::Label {
            return self.labelled_value().map(Operand::Value);
        }
        let is_word = matches!(next.text, "undef" | "poison" | "zero" | "null" | "true" | "false");
        if is_word || next.kind == Kind::Number {
            return Ok(Operand::Bare(self.tokens.advance()));
        }
        if !self.at_type() {
            return self.tokens.expected("an operand");
        }
        let ty = self.ty()?;
        self.constant_value(ty).map(Operand::Value)
    }

    /// The value of `operand`, where a bare constant has type `ty`.
    pub(super) fn resolve(&mut self, operand: Operand<'a>, ty: Option<Type>) -> Result<Value> {
        let token = match operand {
            Operand::Value(value) => return Ok(value),
            Operand::Bare(token) => token,
        };
        let ty = match (token.text, ty) {
            ("true" | "false", _) => Type::I1,
            (_, Some(ty)) => ty,
            ("null", None) => Type::PTR,
            (text, None) => {
                return self.tokens.fail(token, format!("this needs a type, as in `i32 {text}`"));
            }
        };
        let constant = self.scalar(token, ty)?;
        self.add(token, Op::Const(ty, constant), &[]).map(|node| self.graph.output(node, 0))
    }

    pub(super) fn value(&mut self, ty: Option<Type>) -> Result<Value> {
        let operand = self.operand()?;
        self.resolve(operand, ty)
    }

    /// Reads a constant of type `ty`, and adds a node for it.
    pub(super) fn constant_value(&mut self, ty: Type) -> Result<Value> {
        let token = self.tokens.next;
        let constant = self.constant(ty)?;
        self.add(token, Op::Const(ty, constant), &[]).map(|node| self.graph.output(node, 0))
    }
}
