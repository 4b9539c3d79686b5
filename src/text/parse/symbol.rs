//! Functions, variables and the other symbols, and the phi nodes that group them.

use hashbrown::{HashMap, HashSet};

use super::{Parser, ROUND};
use crate::ir::{Name, Node, NodeKind, Symbol, Type};
use crate::text::lex::{Result, Token};

impl<'a> Parser<'a> {
    /// `phi (@variable, ...) [entries] { symbols }`.
    pub(super) fn phi(&mut self) -> Result<()> {
        let keyword = self.tokens.advance();
        let variables = self.list(ROUND, |this| {
            let label = this.label('@', "a symbol, such as `@f`")?;
            Ok((label, if this.tokens.eat(":") { this.ty()? } else { Type::PTR }))
        })?;
        let entries = self.entries()?;
        let pointers: Vec<Type> = variables.iter().map(|&(_, ty)| ty).collect();
        let phi = self.graph.add_phi(self.region, &pointers);
        self.enter(phi, &entries);
        self.annotate(phi, keyword)?;
        self.braces(self.graph.body(phi), (0, &entries), |this| this.phi_members(&variables))?;
        for (index, (label, _)) in variables.iter().enumerate() {
            self.scope.bind(label.text, self.graph.output(phi, index));
        }
        Ok(())
    }

    fn phi_members(&mut self, variables: &[(Token<'a>, Type)]) -> Result<()> {
        for (index, (label, _)) in variables.iter().enumerate() {
            self.scope.bind(label.text, self.graph.arguments(self.region)[index]);
        }
        let recursive: HashSet<&str> = variables.iter().map(|(label, _)| label.text).collect();
        let mut addresses = HashMap::new();
        while !self.tokens.at("}") {
            let (name, node) = self.symbol(|label| !recursive.contains(label))?;
            addresses.insert(name, self.graph.output(node, 0));
        }
        for &(label, _) in variables {
            let Some(&address) = addresses.get(&self.symbol_name(label)?) else {
                return self.tokens.fail(label, "the `phi` does not define this symbol");
            };
            self.graph.push_result(self.region, address);
        }
        Ok(())
    }

    /// `kind @name type traits [entries] body`. Its label means it from then on, if `binds` agrees.
    pub(super) fn symbol(&mut self, binds: impl Fn(&str) -> bool) -> Result<(Name, Node)> {
        let keyword = self.tokens.next;
        let kind: fn(Box<Symbol>) -> NodeKind = match keyword.text {
            "lambda" => NodeKind::Lambda,
            "delta" => NodeKind::Delta,
            "alias" => NodeKind::Alias,
            "import" => NodeKind::Import,
            "foreign" => NodeKind::Foreign,
            _ => {
                return self.tokens.expected("a definition, such as `lambda`, `delta` or `import`");
            }
        };
        self.tokens.advance();
        let label = self.label('@', "a symbol, such as `@f`")?;
        let (symbol, params) = self.declaration(label, keyword.text == "lambda")?;
        let (name, entries) = (symbol.name, self.entries()?);
        let (node, results) = match self.graph.types().signature(symbol.ty) {
            Some(signature) if keyword.text == "lambda" => {
                let results = signature.result.into_iter().chain([Type::MEM, Type::IO]).collect();
                (self.graph.add_lambda(self.region, symbol), results)
            }
            _ => {
                let result = if keyword.text == "delta" { symbol.ty } else { symbol.pointer };
                (self.graph.add_symbol(self.region, kind, symbol), vec![result])
            }
        };
        self.enter(node, &entries);
        self.annotate(node, keyword)?;
        if keyword.text == "delta" && self.tokens.eat("=") {
            let outer = std::mem::replace(&mut self.region, self.graph.body(node));
            let contents = self.constant_value(results[0])?;
            self.graph.push_result(std::mem::replace(&mut self.region, outer), contents);
        } else if let Some(&body) = self.graph.regions(node).first() {
            self.braces(body, (0, &entries), |this| {
                if keyword.text == "lambda" {
                    this.label_parameters(&params)?;
                }
                this.yielding(Some(&results))
            })?;
        }
        if binds(label.text) {
            self.scope.bind(label.text, self.graph.output(node, 0));
        }
        Ok((name, node))
    }

    /// What follows a symbol's label, with the labels of the parameters if it is to have some.
    fn declaration(
        &mut self,
        label: Token<'a>,
        is_lambda: bool,
    ) -> Result<(Symbol, Vec<Token<'a>>)> {
        let mut params = Vec::new();
        let ty = if is_lambda {
            let kind = self.signature(0, |this| {
                params.push(this.label('%', "a parameter, such as `%x: i32`")?);
                this.tokens.expect(":")?;
                this.ty()
            })?;
            self.intern(label, kind)?
        } else {
            self.tokens.expect(":")?;
            self.ty()?
        };
        let mut symbol = Symbol::new(self.symbol_name(label)?, ty);
        if self.symbol_types.insert(symbol.name, ty).is_some() {
            return self.tokens.fail(label, format!("`{}` is defined twice", label.text));
        }
        symbol.traits = self.words();
        symbol.align = self.alignment()?.unwrap_or(0);
        if self.tokens.eat("as") {
            symbol.pointer = self.ty()?;
        }
        Ok((symbol, params))
    }

    fn label_parameters(&mut self, params: &[Token<'a>]) -> Result<()> {
        let arguments = self.graph.arguments(self.region).to_vec();
        self.scope.bind("%mem", arguments[params.len()]);
        self.scope.bind("%io", arguments[params.len() + 1]);
        params.iter().zip(arguments).try_for_each(|(&label, value)| self.define(label, value))
    }

    fn symbol_name(&mut self, label: Token<'a>) -> Result<Name> {
        Ok(self.graph.intern(&self.tokens.name(label)?.unwrap_or_default()))
    }
}
