//! Writes attributes and loop metadata, without the promises that passes may have broken.

use std::borrow::Cow;
use std::fmt::{self, Write};

use smallvec::{SmallVec, smallvec};

use super::Writer;
use crate::ir::{Node, Notes, attribute_words};
use crate::llvm::notes;
use crate::llvm::types::{Shape, Ty};

/// The attributes in `text` that `keep` accepts.
pub(super) fn retain(text: &str, keep: impl Fn(&str) -> bool) -> String {
    attribute_words(text).filter(|attribute| keep(attribute)).collect::<Vec<_>>().join(" ")
}

impl<'g> Writer<'g> {
    /// For each of `count` parameters, the note `param.N.detail`, or `param.N` if `detail` is
    /// empty.
    pub(super) fn param_notes(
        &self,
        notes: Notes,
        detail: &str,
        count: usize,
    ) -> SmallVec<[Option<&'g str>; 4]> {
        let mut texts = smallvec![None; count];
        for (key, text) in self.graph.read_notes(notes) {
            let mut parts = key.split('.');
            if parts.next() == Some(notes::PARAM)
                && let Some(slot) =
                    parts.next().and_then(|it| texts.get_mut(it.parse::<usize>().ok()?))
                && parts.next().unwrap_or_default() == detail
            {
                *slot = Some(text);
            }
        }
        texts
    }

    /// Writes the type and the attributes of a parameter of a function that gives a `result`.
    pub(super) fn parameter(
        &mut self,
        ty: Ty,
        attributes: Option<&str>,
        result: Ty,
    ) -> fmt::Result {
        write!(self.out, "{}", self.types.display(ty))?;
        match attributes {
            Some(text) if text.contains("returned") && !self.types.alike(ty, result) => {
                self.word(&retain(text, |it| it != "returned"))
            }
            _ => self.word(attributes.unwrap_or_default()),
        }
    }

    /// Writes the calling convention, and the attributes of the result.
    pub(super) fn result_attributes(&mut self, notes: Notes, result: Ty) -> fmt::Result {
        self.noted(notes, notes::CONVENTION)?;
        if *self.types.shape(result) == Shape::Void {
            Ok(())
        } else {
            self.noted(notes, notes::RESULT)
        }
    }

    /// The attributes of a function or call with this many parameters. `is_bypassed` says that the
    /// function may have learned the value of one, and no longer reach memory through it.
    pub(super) fn attributes(&self, notes: Notes, arity: usize, is_bypassed: bool) -> Cow<'g, str> {
        let text = self.graph.note(notes, notes::ATTRIBUTES).unwrap_or_default();
        match self.graph.note(notes, notes::ARITY) {
            Some(before) if is_bypassed || before.parse() != Ok(arity) => {
                retain(text, |it| !notes::names_parameters(it)).into()
            }
            _ => text.into(),
        }
    }

    /// Writes a reference to the group of these attributes.
    pub(super) fn group(&mut self, attributes: Cow<'g, str>) -> fmt::Result {
        if attributes.is_empty() {
            return Ok(());
        }
        write!(self.out, " #{}", self.first_group + self.groups.insert_full(attributes).0)
    }

    /// The number of a theta's loop metadata, if there is anything to say.
    pub(super) fn loop_node(&mut self, theta: Node) -> Option<usize> {
        if let Some(&known) = self.loops.get(&theta) {
            return Some(known);
        }
        let hints = self.graph.read_notes(self.graph.notes(theta)).filter(|it| it.0 == notes::LOOP);
        let must_progress = (!self.spinning.contains(&theta)).then_some(notes::MUST_PROGRESS);
        let hints: Vec<&str> = must_progress.into_iter().chain(hints.map(|it| it.1)).collect();
        if hints.is_empty() {
            return None;
        }
        let mut add = |text: Cow<'g, str>| self.first_node + self.nodes.insert_full(text).0;
        let refer = |hint: &'g str| {
            if hint.starts_with("!{") { format!("!{}", add(hint.into())) } else { hint.to_owned() }
        };
        let operands = hints.into_iter().map(refer).collect::<Vec<_>>().join(", ");
        let number = self.first_node + self.nodes.len();
        self.nodes.insert(format!("distinct !{{!{number}, {operands}}}").into());
        Some(*self.loops.entry(theta).or_insert(number))
    }

    /// Writes a space and `text`, unless it is empty.
    pub(super) fn word(&mut self, text: &str) -> fmt::Result {
        if text.is_empty() { Ok(()) } else { write!(self.out, " {text}") }
    }

    pub(super) fn noted(&mut self, notes: Notes, key: &str) -> fmt::Result {
        self.word(self.graph.note(notes, key).unwrap_or_default())
    }
}
