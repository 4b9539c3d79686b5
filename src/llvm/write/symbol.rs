//! Writes functions, variables and aliases.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::attributes::retain;
use super::body::Body;
use super::code::{Code, Operand};
use super::constant::Expression;
use super::{Result, WriteError, Writer, flatten, spell, ssa, thread};
use crate::ir::{Node, NodeKind, Op, Symbol, Traits, TypeKind};
use crate::llvm::notes;
use crate::llvm::quote::identifier;
use crate::llvm::types::{Shape, Ty};

/// The attributes of a function that did not come from LLVM.
const TRAIT_WORDS: [(Traits, &str); 3] = [
    (Traits::NO_INLINE, "noinline"),
    (Traits::ALWAYS_INLINE, "alwaysinline"),
    (Traits::RETURNS_TWICE, "returns_twice"),
];

impl<'g> Writer<'g> {
    fn symbol(&self, node: Node) -> &'g Symbol {
        self.graph.symbol(node).expect("the node is a symbol's")
    }

    pub(super) fn name(&self, node: Node) -> &'g str {
        self.graph.text(self.symbol(node).name)
    }

    pub(super) fn is_function(&self, node: Node) -> bool {
        let is_alias = matches!(self.graph.kind(node), NodeKind::Alias(_));
        !is_alias && self.graph.types().signature(self.symbol(node).ty).is_some()
    }

    /// The type of a function, or of a variable's contents.
    fn content_type(&mut self, node: Node) -> Ty {
        let (plain, notes) = (self.lift(self.symbol(node).ty), self.graph.notes(node));
        match self.graph.note(notes, notes::TYPE) {
            _ if !self.types.typed => plain,
            None => self.function_type(plain, notes),
            spelling => self.respelled(plain, spelling),
        }
    }

    pub(super) fn address_type(&mut self, node: Node) -> Ty {
        let (plain, contents) = (self.lift(self.symbol(node).pointer), self.content_type(node));
        self.repoint(plain, contents)
    }

    /// Makes the entries of a symbol's region stand for the symbols that they pass in.
    pub(super) fn bind_symbols(&mut self, owner: Node) {
        let graph = self.graph;
        for (index, input) in graph.inputs(owner).enumerate() {
            let symbol = graph.symbol_node(input).expect("only symbols stand beside a symbol");
            let address = self.intern(Expression::Symbol(symbol));
            self.operands.insert(graph.entry_argument(graph.body(owner), index), address);
        }
    }

    pub(super) fn write_symbol(&mut self, node: Node) -> Result<()> {
        match self.graph.kind(node) {
            NodeKind::Lambda(_) => self.definition(node)?,
            NodeKind::Foreign(_) => {
                let Some(text) = self.graph.note(self.graph.notes(node), notes::TEXT) else {
                    return Err(WriteError(format!(
                        "the foreign `{}` has no text",
                        self.name(node)
                    )));
                };
                self.out += text;
            }
            _ if self.is_function(node) => self.declaration(node)?,
            _ => self.global(node)?,
        }
        Ok(self.out.write_char('\n')?)
    }

    /// Writes the linkage and the words after it.
    fn linkage(&mut self, node: Node, is_function: bool) -> fmt::Result {
        let (notes, traits) = (self.graph.notes(node), self.symbol(node).traits);
        let is_weak = traits.contains(Traits::INTERPOSABLE) && notes == Default::default();
        let is_import = matches!(self.graph.kind(node), NodeKind::Import(_));
        let mut prefix = Cow::from(self.graph.note(notes, notes::PREFIX).unwrap_or_default());
        let linkage = match self.graph.note(notes, notes::LINKAGE) {
            Some(linkage) if is_import || linkage == "private" || self.exports.contains(&node) => {
                linkage
            }
            _ if is_import && is_weak => "extern_weak",
            _ if is_import => ["external", ""][usize::from(is_function)],
            _ if self.exports.contains(&node) => ["", "weak"][usize::from(is_weak)],
            _ => {
                prefix = retain(&prefix, |it| !matches!(it, "hidden" | "protected" | "dllexport"))
                    .into();
                "internal"
            }
        };
        self.word(linkage)?;
        // The address space stands between this word and the others.
        let rest = prefix.strip_suffix("externally_initialized");
        self.word(rest.unwrap_or(&prefix).trim_end())?;
        if traits.contains(Traits::THREAD_LOCAL) && !prefix.contains("thread_local") {
            self.word("thread_local")?;
        }
        if !(is_function || matches!(self.graph.kind(node), NodeKind::Alias(_))) {
            self.address_space(node)?;
        }
        self.word(rest.map_or("", |_| "externally_initialized"))
    }

    fn address_space(&mut self, node: Node) -> fmt::Result {
        match *self.graph.types().kind(self.symbol(node).pointer) {
            TypeKind::Pointer(space @ 1..) => write!(self.out, " addrspace({space})"),
            _ => Ok(()),
        }
    }

    fn global(&mut self, node: Node) -> Result<()> {
        let (symbol, notes) = (self.symbol(node), self.graph.notes(node));
        write!(self.out, "@{} =", identifier(self.name(node)))?;
        self.linkage(node, false)?;
        let (ty, is_alias) =
            (self.content_type(node), matches!(self.graph.kind(node), NodeKind::Alias(_)));
        let kind = if symbol.traits.contains(Traits::CONSTANT) { "constant" } else { "global" };
        write!(self.out, " {} {}", if is_alias { "alias" } else { kind }, self.types.display(ty))?;
        if !self.graph.regions(node).is_empty()
            && let Operand::Fixed(value) = self.initializer(node)?
        {
            self.out += if is_alias { ", " } else { " " };
            let ty = if is_alias { self.address_type(node) } else { ty };
            // LLVM takes the type of an aliased expression from the expression.
            let is_bare = matches!(self.expression(value), Expression::Symbol(_))
                && self.constant_type(value) == ty;
            if is_alias && is_bare {
                self.typed_constant(value, ty)
            } else {
                self.constant(value, ty)
            }?;
        }
        if let Some(suffix) = self.graph.note(notes, notes::SUFFIX) {
            write!(self.out, ", {suffix}")?;
        }
        if symbol.align > 0 && !is_alias {
            write!(self.out, ", align {}", symbol.align)?;
        }
        if let Some(attached) = self.graph.note(notes, notes::ATTACHED) {
            write!(self.out, ", {attached}")?;
        }
        Ok(self.group(self.attributes(notes, 0, false))?)
    }

    fn declaration(&mut self, node: Node) -> fmt::Result {
        self.out += "declare";
        let arity = self.signature(node, |_, _| Ok(()))?;
        self.trailer(node, self.attributes(self.graph.notes(node), arity, false))
    }

    fn definition(&mut self, node: Node) -> Result<()> {
        let (graph, notes) = (self.graph, self.graph.notes(node));
        let mut code = flatten::flatten(self, node);
        self.check_opaque(node, &code)?;
        thread::simplify(self, &mut code);
        let (flow, ty) = (code.flow(), self.content_type(node));
        ssa::place_phis(self, &mut code, &flow);
        spell::spell(self, &mut code, &flow, ty);
        let has_frame = code.has_frame || self.symbol(node).traits.contains(Traits::FIXED_FRAME);
        let params = &graph.arguments(graph.body(node))[..code.params.len()];
        let is_bypassed = !self.exports.contains(&node)
            && params
                .iter()
                .any(|&it| graph.types().is_pointer(graph.ty(it)) && graph.users(it).is_empty());
        let mut attributes = self.attributes(notes, params.len(), is_bypassed);
        if code.may_spin && attributes.contains("mustprogress") {
            attributes = retain(&attributes, |it| it != "mustprogress").into();
        }
        let mut body = Body::new(self, &code, &flow, has_frame);
        let names: Vec<String> = code.params.iter().map(|&param| body.spelled(param)).collect();
        body.writer.out += "define";
        body.writer.signature(node, |out, index| write!(out, " {}", names[index]))?;
        body.writer.trailer(node, attributes)?;
        body.writer.out += " {\n";
        let Shape::Function(result, ..) = *body.writer.types.shape(ty) else {
            return Err(fmt::Error.into());
        };
        body.write(result)?;
        Ok(self.out.write_char('}')?)
    }

    fn check_opaque(&self, node: Node, code: &Code) -> Result<()> {
        for instruction in code.blocks.iter().flat_map(|block| &block.instructions) {
            if let Op::Opaque(text, _) = *instruction.op
                && let text = self.graph.text(text)
                && !text.starts_with("asm ")
            {
                let name = self.name(node);
                return Err(WriteError(format!(
                    "the opaque `{text}` in `{name}` is not inline assembly"
                )));
            }
        }
        Ok(())
    }

    /// Writes a function's header up to the end of its parameters, and returns their number.
    fn signature(
        &mut self,
        node: Node,
        name: impl Fn(&mut String, usize) -> fmt::Result,
    ) -> std::result::Result<usize, fmt::Error> {
        let (ty, notes) = (self.content_type(node), self.graph.notes(node));
        let Shape::Function(result, params, variadic) = self.types.shape(ty).clone() else {
            return Err(fmt::Error);
        };
        self.linkage(node, true)?;
        self.result_attributes(notes, result)?;
        write!(self.out, " {} @{}(", self.types.display(result), identifier(self.name(node)))?;
        for (index, attributes) in self.param_notes(notes, "", params.len()).into_iter().enumerate()
        {
            self.out += if index == 0 { "" } else { ", " };
            self.parameter(params[index], attributes, result)?;
            name(&mut self.out, index)?;
        }
        if variadic {
            self.out += if params.is_empty() { "..." } else { ", ..." };
        }
        self.out.push(')');
        Ok(params.len())
    }

    /// Writes the rest of a function's header.
    fn trailer(&mut self, node: Node, mut attributes: Cow<'g, str>) -> fmt::Result {
        let (symbol, notes) = (self.symbol(node), self.graph.notes(node));
        if self.graph.note(notes, notes::ATTRIBUTES).is_none() {
            let word = TRAIT_WORDS.iter().rfind(|it| symbol.traits.contains(it.0));
            attributes = word.map_or("", |it| it.1).into();
        }
        self.noted(notes, notes::UNNAMED)?;
        self.address_space(node)?;
        self.group(attributes)?;
        self.noted(notes, notes::SUFFIX)?;
        if symbol.align > 0 {
            write!(self.out, " align {}", symbol.align)?;
        }
        self.noted(notes, notes::ATTACHED)
    }
}
