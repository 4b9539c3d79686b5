//! Regions and their statements, gammas and loops.

use hashbrown::HashMap;

use super::{Parser, ROUND, SQUARE};
use crate::ir::{Node, Region, Type, Value, deeper, limits};
use crate::text::lex::{Kind, Result, Token};

/// A value that enters a node, with the label that it has inside.
pub(super) struct Entry<'a> {
    label: Token<'a>,
    origin: Value,
    /// Whether the label is the entry's own, and not that of its origin.
    renamed: bool,
}

impl<'a> Parser<'a> {
    /// `[outer, inner = outer, ...]`, if it is there.
    pub(super) fn entries(&mut self) -> Result<Vec<Entry<'a>>> {
        if !self.tokens.at("[") {
            return Ok(Vec::new());
        }
        self.list(SQUARE, |this| {
            let label = this.tokens.take(Kind::Label, "a label")?;
            let renamed = this.tokens.eat("=");
            let origin = if renamed { this.value(None)? } else { this.look_up(label)? };
            Ok(Entry { label, origin, renamed })
        })
    }

    /// Adds `entries` to `node`, and returns the index of the first.
    pub(super) fn enter(&mut self, node: Node, entries: &[Entry<'a>]) -> usize {
        let first = self.graph.inputs(node).len();
        for entry in entries {
            if self.graph.regions(node).is_empty() {
                self.graph.push_input(node, entry.origin);
            } else {
                self.graph.add_entry(node, entry.origin);
            }
        }
        first
    }

    /// Reads `{ contents }` into `region`, where `entries` are its owner's inputs from `first` on.
    pub(super) fn braces<T>(
        &mut self,
        region: Region,
        (first, entries): (usize, &[Entry<'a>]),
        contents: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let open = self.tokens.expect("{")?;
        if self.depth == limits::REGION_DEPTH {
            return self.tokens.fail(open, format!("regions nest more than {} deep", self.depth));
        }
        let (outer, mark) = (std::mem::replace(&mut self.region, region), self.scope.mark());
        self.depth += 1;
        for (entry, input) in entries.iter().zip(first..) {
            let argument = self.graph.entry_argument(region, input);
            if entry.renamed {
                self.name_value(entry.label, argument)?;
            }
            self.scope.bind(entry.label.text, argument);
        }
        let read = deeper(|| contents(self))?;
        self.tokens.expect("}")?;
        self.scope.leave(mark);
        (self.region, self.depth) = (outer, self.depth - 1);
        Ok(read)
    }

    /// Statements, then `yield` and the region's results, of these types if they are known.
    pub(super) fn yielding(&mut self, expected: Option<&[Type]>) -> Result<Vec<Type>> {
        let keyword = self.statements("yield")?;
        let mut hints = expected.into_iter().flatten().copied();
        let mut result = |this: &mut Self| this.value(hints.next());
        let results = if self.tokens.at("}") { Vec::new() } else { self.commas(&mut result)? };
        let found: Vec<Type> = results.iter().map(|&result| self.graph.ty(result)).collect();
        if let Some(expected) = expected.filter(|&expected| expected != found) {
            let [expected, found] = [expected, &found]
                .map(|list| self.graph.types().display_list(list.iter().copied()));
            return self.tokens.fail(keyword, format!("expected ({expected}), found ({found})"));
        }
        for result in results {
            self.graph.push_result(self.region, result);
        }
        Ok(found)
    }

    /// Reads statements up to the word `last`, and returns that.
    fn statements(&mut self, last: &str) -> Result<Token<'a>> {
        while !self.tokens.at(last) {
            let mut labels = Vec::new();
            if self.tokens.next.kind == Kind::Label || self.tokens.at("_") {
                labels = self.commas(Self::output_label)?;
                self.tokens.expect("=")?;
            } else if self.tokens.next.kind != Kind::Word
                || self.tokens.at("yield")
                || self.tokens.at("repeat")
            {
                return self.tokens.expected(&format!("a statement or `{last}`"));
            }
            let keyword = self.tokens.take(Kind::Word, "an operation")?;
            let (node, routed) = match keyword.text {
                "gamma" => (self.gamma(keyword)?, 0),
                "theta" => self.theta(keyword)?,
                "loop" => (self.hardware_loop(keyword)?, 0),
                _ => (self.simple(keyword, labels.len().max(1))?, 0),
            };
            self.label_outputs(keyword, node, routed, labels)?;
        }
        Ok(self.tokens.advance())
    }

    fn output_label(&mut self) -> Result<Option<Token<'a>>> {
        (!self.tokens.eat("_")).then(|| self.label('%', "a label such as `%x`, or `_`")).transpose()
    }

    /// Every output is accounted for, so that no state is dropped by mistake.
    fn label_outputs(
        &mut self,
        keyword: Token<'a>,
        node: Node,
        routed: usize,
        labels: Vec<Option<Token<'a>>>,
    ) -> Result<()> {
        let outputs = self.graph.outputs(node);
        let outputs = &outputs[..outputs.len() - routed];
        if labels.len() != outputs.len() {
            let types = self.graph.types().display_list(outputs.iter().map(|&v| self.graph.ty(v)));
            let (name, count) = (keyword.text, labels.len());
            let message =
                format!("`{name}` gives ({types}), and needs a label or `_` for each, not {count}");
            return self.tokens.fail(keyword, message);
        }
        for (index, label) in labels.into_iter().enumerate() {
            if let Some(label) = label {
                self.define(label, self.graph.output(node, index))?;
            }
        }
        Ok(())
    }

    /// `predicate [entries] case 0 { ... } case 1 { ... }`.
    fn gamma(&mut self, keyword: Token<'a>) -> Result<Node> {
        let token = self.tokens.next;
        let predicate = self.value(Some(Type::I1))?;
        let arms = self.graph.types().arms(self.graph.ty(predicate));
        if arms.is_none() {
            let ty = self.graph.types().display(self.graph.ty(predicate));
            return self
                .tokens
                .fail(token, format!("expected an i1 or a control value, found {ty}"));
        }
        // The arms are made before they are read, so a short file must not ask for a million.
        let room = self.tokens.source().len() - token.start;
        if let Some(arms @ 100..) = arms
            && arms as usize > room / "case 0{yield}".len()
        {
            return self.tokens.fail(token, format!("the file is too short to hold {arms} arms"));
        }
        let entries = self.entries()?;
        let gamma = self.graph.add_gamma(self.region, predicate);
        let first = self.enter(gamma, &entries);
        self.annotate(gamma, keyword)?;
        let mut outputs = None;
        for (index, arm) in self.graph.regions(gamma).to_vec().into_iter().enumerate() {
            if !(self.tokens.eat("case") && self.tokens.eat(&index.to_string())) {
                return self.tokens.expected(&format!("`case {index}`"));
            }
            let found =
                self.braces(arm, (first, &entries), |this| this.yielding(outputs.as_deref()))?;
            outputs = Some(found);
        }
        for ty in outputs.into_iter().flatten() {
            self.graph.push_output(gamma, ty);
        }
        Ok(gamma)
    }

    /// `[variables] { ... repeat condition [variable = next, ...] }`. Also gives the number of
    /// variables that routing has added.
    fn theta(&mut self, keyword: Token<'a>) -> Result<(Node, usize)> {
        let entries = self.entries()?;
        let theta = self.graph.add_theta(self.region);
        self.enter(theta, &entries);
        self.annotate(theta, keyword)?;
        self.braces(self.graph.body(theta), (0, &entries), |this| {
            this.statements("repeat")?;
            let condition = this.typed_value(Type::I1)?;
            this.graph.set_repeat(theta, condition);
            this.next_values(theta, &entries)
        })?;
        Ok((theta, self.graph.inputs(theta).len() - entries.len()))
    }

    /// `(back edge: type, ...) [entries] { ... yield back edges, outputs }`.
    fn hardware_loop(&mut self, keyword: Token<'a>) -> Result<Node> {
        let edges = self.list(ROUND, |this| {
            let label = this.label('%', "a label such as `%x`")?;
            this.tokens.expect(":")?;
            Ok((label, this.ty()?))
        })?;
        let entries = self.entries()?;
        let node = self.graph.add_loop(self.region);
        let arguments: Vec<Value> =
            edges.iter().map(|&(_, ty)| self.graph.add_back_edge(node, ty)).collect();
        self.enter(node, &entries);
        self.annotate(node, keyword)?;
        let results = self.braces(self.graph.body(node), (0, &entries), |this| {
            for (&(label, _), argument) in edges.iter().zip(arguments) {
                this.define(label, argument)?;
            }
            this.yielding(None)
        })?;
        for ty in results.into_iter().skip(edges.len()) {
            self.graph.push_output(node, ty);
        }
        Ok(node)
    }

    /// A variable that is not listed goes on with whatever its label means by now.
    fn next_values(&mut self, theta: Node, entries: &[Entry<'a>]) -> Result<()> {
        let mut unlisted = HashMap::new();
        for (index, entry) in entries.iter().enumerate() {
            if unlisted.insert(entry.label.text, index).is_some() {
                return self.tokens.fail(entry.label, "two loop variables have this label");
            }
        }
        if self.tokens.at("[") {
            self.list(SQUARE, |this| {
                let label = this.tokens.take(Kind::Label, "a loop variable")?;
                let Some(index) = unlisted.remove(label.text) else {
                    return this.tokens.fail(label, "this is no loop variable, or is listed twice");
                };
                this.tokens.expect("=")?;
                let next = this.typed_value(this.graph.ty(entries[index].origin))?;
                this.graph.set_next(theta, index, next);
                Ok(())
            })?;
        }
        for (index, entry) in entries.iter().enumerate() {
            if unlisted.contains_key(entry.label.text) {
                let next = self.look_up(entry.label)?;
                self.graph.set_next(theta, index, next);
            }
        }
        Ok(())
    }

    fn typed_value(&mut self, ty: Type) -> Result<Value> {
        let token = self.tokens.next;
        let value = self.value(Some(ty))?;
        if self.graph.ty(value) != ty {
            let [expected, found] =
                [ty, self.graph.ty(value)].map(|ty| self.graph.types().display(ty));
            return self.tokens.fail(token, format!("expected {expected}, found {found}"));
        }
        Ok(value)
    }
}
