//! Builds functions, variables, imports and recursive groups. Each gives its address.

use super::{BuildError, Builder, Result};
use crate::ir::{NodeKind, Signature, Symbol, Traits, Type, TypeKind, Value};

impl Builder<'_> {
    /// Declares a function or variable of type `ty` that is defined elsewhere.
    pub fn import(&mut self, name: &str, ty: Type) -> Result<Value> {
        let symbol = self.new_symbol(name, ty)?;
        let import = self.graph.add_symbol(self.place.region, NodeKind::Import, symbol);
        self.finish(import, name, Ok(self.graph.output(import, 0)))
    }

    /// Defines a variable. `contents` may use only pure operations.
    pub fn global(
        &mut self,
        name: &str,
        ty: Type,
        contents: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let symbol = self.new_symbol(name, ty)?;
        let delta = self.graph.add_symbol(self.place.region, NodeKind::Delta, symbol);
        let built = self.within(self.graph.body(delta), |this| {
            contents(this).and_then(|contents| this.give(&[contents]))
        });
        self.finish(delta, name, built).map(|()| self.graph.output(delta, 0))
    }

    /// Defines a function. `body` gets the parameters, and gives the result if there is one.
    pub fn function(
        &mut self,
        name: &str,
        params: &[Type],
        result: Option<Type>,
        body: impl FnOnce(&mut Self, &[Value]) -> Result<Option<Value>>,
    ) -> Result<Value> {
        let ty = self.function_type(params, result)?;
        let symbol = self.new_symbol(name, ty)?;
        let lambda = self.graph.add_lambda(self.place.region, symbol);
        let arguments = self.graph.arguments(self.graph.body(lambda)).to_vec();
        let (params, states) = arguments.split_at(params.len());
        let built = self.within(self.graph.body(lambda), |this| {
            (this.place.mem, this.place.io) = (Some(states[0]), Some(states[1]));
            let results = [body(this, params)?, this.place.mem, this.place.io];
            this.give(&results.into_iter().flatten().collect::<Vec<_>>())
        });
        self.finish(lambda, name, built).map(|()| self.graph.output(lambda, 0))
    }

    /// The type of a function that is not variadic.
    pub fn function_type(&mut self, params: &[Type], result: Option<Type>) -> Result<Type> {
        self.ty(TypeKind::Function(Signature { params: params.into(), result, variadic: false }))
    }

    /// Defines symbols of these types that use themselves or each other. `define` gets their
    /// addresses ahead of time, defines them, and gives what the definitions returned, in order.
    pub fn recursive(
        &mut self,
        types: &[Type],
        define: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        types.iter().try_for_each(|&ty| self.check_type(ty))?;
        let phi = self.graph.add_phi(self.place.region, &vec![Type::PTR; types.len()]);
        let variables = self.graph.arguments(self.graph.body(phi)).to_vec();
        self.promised.extend(variables.iter().copied().zip(types.iter().copied()));
        let built = self.within(self.graph.body(phi), |this| {
            define(this, &variables).and_then(|addresses| this.give(&addresses))?;
            let symbol = |address| this.graph.symbol(this.graph.producer(address)?);
            let defined =
                this.graph.results(this.place.region).map(|address| Some(symbol(address)?.ty));
            match defined.eq(types.iter().copied().map(Some)) {
                true => Ok(()),
                false => {
                    Err(BuildError::new("a recursive group must define one symbol of each type"))
                }
            }
        });
        self.finish(phi, "phi", built).map(|()| self.graph.outputs(phi).to_vec())
    }

    /// Makes a symbol visible outside the program, so that passes keep it.
    pub fn export(&mut self, address: Value) -> Result<()> {
        self.type_of(address)?;
        let root = self.graph.root();
        let is_open = self.graph.producer(address).is_some_and(|node| self.open.contains(&node));
        if self.graph.region_of(address) != root || is_open {
            return Err(BuildError::new("only a finished symbol of the root can be exported"));
        }
        self.graph.push_result(root, address);
        Ok(())
    }

    /// Sets the traits of the symbol at `address`.
    pub fn set_traits(&mut self, address: Value, traits: Traits) -> Result<()> {
        self.type_of(address)?;
        let symbol = self.graph.symbol_node(address).and_then(|node| self.graph.symbol_mut(node));
        symbol.ok_or_else(|| BuildError::new("the value is not a symbol's address"))?.traits =
            traits;
        Ok(())
    }

    fn new_symbol(&mut self, text: &str, ty: Type) -> Result<Symbol> {
        self.check_type(ty)?;
        let (name, graph) = (self.graph.intern(text), &*self.graph);
        let names = self.names.get_or_insert_with(|| {
            graph
                .symbol_nodes()
                .into_iter()
                .filter_map(|node| Some(graph.symbol(node)?.name))
                .collect()
        });
        match names.insert(name) {
            true => Ok(Symbol::new(name, ty)),
            false => Err(BuildError(format!("there is a symbol called `{text}` already"))),
        }
    }
}
