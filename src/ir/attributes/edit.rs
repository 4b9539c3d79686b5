//! Changes attributes, by rewriting the notes that spell them.

use super::spelling::{attribute_words, meaning, subject};
use super::{Attribute, Subject};
use crate::ir::records::RECORDS;
use crate::ir::{Graph, Node, Notes};

impl Graph {
    /// Removes the attributes of a symbol or call that pass `test`.
    pub(crate) fn remove_attributes(&mut self, node: Node, test: impl Fn(Attribute) -> bool) {
        if !self.attributes(node).all().any(&test) {
            return;
        }
        let old = self.owned_notes(node);
        let (pairs, mut new) = (borrowed(&old), old.clone());
        for (key, text) in new.iter_mut().filter(|pair| subject(&pair.0).is_some()) {
            let kept = attribute_words(text)
                .filter(|word| !test(meaning(&pairs, key, word, &mut |it| self.intern(it))));
            let separator = if key == "suffix" && text.contains(", ") { ", " } else { " " };
            *text = kept.collect::<Vec<_>>().join(separator);
        }
        new.retain(|(key, text)| !(text.is_empty() && subject(key).is_some()));
        self.set_owned_notes(node, &new);
    }

    /// Drops the notes that differ between targets or versions of clang, for the same program.
    pub(crate) fn keep_portable_notes(&mut self, node: Node) {
        use Attribute::*;
        self.remove_attributes(node, |it| {
            matches!(
                it,
                Hint | Promise | Passing | NoUndef | NoSync | NoReturn | ArgumentMemory | Local
            ) || matches!(it, Features(_) | VectorWidth(_) | FramePointer | UnnamedAddress)
                || matches!(it, Mode(_) | Restraint(_) | UnknownSetting(_))
        });
        let mut notes = self.owned_notes(node);
        notes.retain(|(key, _)| {
            let is_typed = key.ends_with(".type") && key.starts_with("param.");
            !(is_typed || matches!(&**key, "type" | "result.type" | "attached" | "arity" | "tail"))
        });
        self.set_owned_notes(node, &notes);
    }

    /// Makes exactly these parameters of `function` [`Attribute::NoAlias`].
    pub(crate) fn restrict_parameters(&mut self, function: Node, parameters: &[usize]) {
        self.remove_attributes(function, |it| it == Attribute::NoAlias);
        let mut notes = self.owned_notes(function);
        for &index in parameters {
            match notes.iter_mut().find(|it| subject(&it.0) == Some(Subject::Parameter(index))) {
                Some((_, text)) => text.push_str(" noalias"),
                None => notes.push((format!("param.{index}"), "noalias".to_owned())),
            }
        }
        self.set_owned_notes(function, &notes);
    }

    /// Says that these operands of a `memcpy` or `memset` are multiples of `bytes`.
    pub(crate) fn state_alignment(&mut self, node: Node, operands: &[usize], bytes: u64) {
        let note = |index| (format!("param.{index}"), format!("align {bytes}"));
        self.set_owned_notes(node, &operands.iter().map(note).collect::<Vec<_>>());
    }

    /// Follows a change of signature, on a function or a call. `kept` lists the old parameters.
    pub(crate) fn renumber_attributes(&mut self, node: Node, kept: &[usize], keeps_result: bool) {
        let rename = |(key, text): (String, String)| {
            let mut parts: Vec<String> = key.split('.').map(str::to_owned).collect();
            match (&*parts[0], parts.get(1).and_then(|index| index.parse().ok())) {
                (RECORDS, _) => return None,
                ("result", _) if !keeps_result => return None,
                ("param", Some(old)) => parts[1] = kept.binary_search(&old).ok()?.to_string(),
                _ => {}
            }
            Some((parts.join("."), text))
        };
        let notes: Vec<_> = self.owned_notes(node).into_iter().filter_map(rename).collect();
        self.set_owned_notes(node, &notes);
    }

    /// Promises that `call` leaves its caller's frame alone, unless it says something of that
    /// already.
    pub(crate) fn mark_tail(&mut self, call: Node) {
        if self.note(self.notes(call), "tail").is_none() {
            let notes = self.with_note(self.notes(call), "tail", "tail");
            self.set_notes(call, notes);
        }
    }

    /// `notes`, with `text` as the only one under `key`.
    pub(crate) fn with_note(&mut self, notes: Notes, key: &str, text: &str) -> Notes {
        let pairs = self.read_notes(notes).filter(|&(other, _)| other != key).chain([(key, text)]);
        let pairs: Vec<_> = pairs.map(|(key, text)| (key.into(), text.into())).collect();
        self.intern_notes(&borrowed(&pairs))
    }

    /// Drops the notes of `node` under `key`.
    pub(crate) fn remove_note(&mut self, node: Node, key: &str) {
        if self.note(self.notes(node), key).is_some() {
            let mut notes = self.owned_notes(node);
            notes.retain(|it| it.0 != key);
            self.set_owned_notes(node, &notes);
        }
    }

    fn owned_notes(&self, node: Node) -> Vec<(String, String)> {
        self.read_notes(self.notes(node)).map(|(key, text)| (key.into(), text.into())).collect()
    }

    fn set_owned_notes(&mut self, node: Node, pairs: &[(String, String)]) {
        let notes = self.intern_notes(&borrowed(pairs));
        self.set_notes(node, notes);
    }
}

fn borrowed(pairs: &[(String, String)]) -> Vec<(&str, &str)> {
    pairs.iter().map(|(key, text)| (&**key, &**text)).collect()
}
