//! Writes a graph's symbols, regions and structural nodes.
//!
//! Every node and port is shown. An entry keeps its origin's label inside the node where it can,
//! and a plain constant with one use stands at that use.

mod brief;
mod labels;
mod op;

use std::fmt::{self, Write};

use hashbrown::{HashMap, HashSet};

use super::VERSION;
use crate::ir::{
    Constant, Graph, Layout, Node, NodeKind, Notes, Region, Symbol, Type, TypeKind, Use, Value,
    deeper, quoted, spelled,
};
pub(crate) use brief::Brief;
use labels::Labels;

/// Regions deeper than this are indented no further, which keeps the text linear in the graph.
const DEEPEST_INDENT: usize = 32;

/// The text of `graph`.
pub fn print(graph: &Graph) -> String {
    let mut header = format!("rvsdg {VERSION}");
    if *graph.types().layout() != Layout::default() {
        header += &format!("\nlayout {}", quoted(graph.types().layout().to_string().as_bytes()));
    }
    print_with(graph, header, graph.module_notes(), graph.types().iter())
}

/// The text without the layout and the module's notes, and with the types in an order of their own.
pub(super) fn print_portable(graph: &Graph) -> String {
    let types = graph.types();
    let mut sorted: Vec<Type> = types.iter().collect();
    sorted.sort_by_key(|&ty| (types.depth(ty), types.kind(ty).name()));
    print_with(graph, format!("rvsdg {VERSION}"), Notes::NONE, sorted.into_iter())
}

fn print_with(
    graph: &Graph,
    out: String,
    notes: Notes,
    types: impl Iterator<Item = Type>,
) -> String {
    let mut printer = Printer { out, ..Printer::new(graph) };
    printer.module(notes, types).expect("a string accepts all text");
    printer.out
}

struct Printer<'g> {
    graph: &'g Graph,
    out: String,
    depth: usize,
    labels: Labels<'g>,
    /// The symbols so far, whose calls need not repeat their types.
    symbol_types: HashMap<&'g str, Type>,
}

impl<'g> Printer<'g> {
    fn new(graph: &'g Graph) -> Self {
        let labels = Labels::new(graph);
        Printer { graph, out: String::new(), depth: 0, labels, symbol_types: HashMap::new() }
    }

    fn module(&mut self, notes: Notes, types: impl Iterator<Item = Type>) -> fmt::Result {
        let graph = self.graph;
        self.notes(notes, '\n')?;
        self.type_definitions(types)?;
        self.symbols(graph.root())?;
        for (index, export) in graph.results(graph.root()).enumerate() {
            self.out.write_str(if index == 0 { "\n\nexport " } else { "\nexport " })?;
            self.operand(export)?;
        }
        self.out.write_char('\n')
    }

    fn type_definitions(&mut self, order: impl Iterator<Item = Type>) -> fmt::Result {
        let types = self.graph.types();
        for (index, ty) in order.filter(|&ty| types.kind(ty).name().is_some()).enumerate() {
            let gap = if index == 0 { "\n" } else { "" };
            write!(self.out, "{gap}\ntype {} = ", types.display(ty))?;
            match types.kind(ty) {
                TypeKind::Struct(record) => {
                    let packed = if record.packed { "packed " } else { "" };
                    let fields = types.display_list(record.fields.iter().copied());
                    write!(self.out, "{packed}{{{fields}}}")?;
                }
                _ => self.out.write_str("opaque")?,
            }
        }
        Ok(())
    }

    /// The root or a phi's region. An empty line sets off whatever has a body.
    fn symbols(&mut self, region: Region) -> fmt::Result {
        let graph = self.graph;
        let mut previous = (region == graph.root()).then_some(true);
        for node in graph.top_down(region) {
            let has_body = !graph.regions(node).is_empty() && self.plain_contents(node).is_none();
            if previous.replace(has_body).is_some_and(|had_body| had_body || has_body) {
                self.out.write_char('\n')?;
            }
            self.statement(node)?;
        }
        Ok(())
    }

    fn statement(&mut self, node: Node) -> fmt::Result {
        self.new_line()?;
        match self.graph.kind(node) {
            NodeKind::Simple(op) => {
                self.outputs(node)?;
                self.simple(node, op)?;
                self.annotations(node)
            }
            NodeKind::Gamma => self.gamma(node),
            NodeKind::Theta => self.theta(node),
            NodeKind::Loop => self.hardware_loop(node),
            NodeKind::Phi => self.phi(node),
            NodeKind::Lambda(symbol) => self.symbol("lambda", node, symbol),
            NodeKind::Delta(symbol) => self.symbol("delta", node, symbol),
            NodeKind::Alias(symbol) => self.symbol("alias", node, symbol),
            NodeKind::Import(symbol) => self.symbol("import", node, symbol),
            NodeKind::Foreign(symbol) => self.symbol("foreign", node, symbol),
        }
    }

    fn gamma(&mut self, gamma: Node) -> fmt::Result {
        self.outputs(gamma)?;
        self.out.write_str("gamma ")?;
        self.operand(self.graph.input(gamma, 0))?;
        self.entries(gamma)?;
        for (index, &arm) in self.graph.regions(gamma).iter().enumerate() {
            write!(self.out, " case {index}")?;
            self.braces(|this| this.yielding(arm))?;
        }
        Ok(())
    }

    fn theta(&mut self, theta: Node) -> fmt::Result {
        let graph = self.graph;
        self.outputs(theta)?;
        self.out.write_str("theta")?;
        self.entries(theta)?;
        self.braces(|this| {
            this.statements(graph.body(theta), "repeat")?;
            this.operands(&[graph.repeat(theta)])?;
            let varying: Vec<_> =
                graph.loop_vars(theta).filter(|var| !var.is_invariant()).collect();
            if varying.is_empty() {
                return Ok(());
            }
            this.square(&varying, |this, var| {
                this.operand(var.argument)?;
                this.out.write_str(" = ")?;
                this.operand(var.next)
            })
        })
    }

    fn hardware_loop(&mut self, node: Node) -> fmt::Result {
        let (graph, body) = (self.graph, self.graph.body(node));
        self.outputs(node)?;
        self.out.write_str("loop (")?;
        self.commas(&graph.arguments(body)[..graph.back_edges(node)], |this, &edge| {
            let ty = graph.types().display(graph.ty(edge));
            write!(this.out, "{}: {ty}", this.labels.local(edge))
        })?;
        self.out.write_char(')')?;
        self.entries(node)?;
        self.braces(|this| this.yielding(body))
    }

    fn phi(&mut self, phi: Node) -> fmt::Result {
        let (graph, body) = (self.graph, self.graph.body(phi));
        self.out.write_str("phi (")?;
        self.commas(graph.results(body).enumerate(), |this, (index, address)| {
            let symbol = graph.producer(address).and_then(|node| graph.symbol(node));
            let name = symbol.map(|symbol| graph.text(symbol.name));
            let label = this.labels.fresh(graph.arguments(body)[index], true, name);
            this.labels.set(graph.output(phi, index), label);
            // The definition needs a label of its own only if something uses it directly.
            let is_direct = |user: &Use| matches!(user, Use::Input(..));
            if this.labels.get(address).is_none() && !graph.users(address).iter().any(is_direct) {
                this.labels.set(address, label);
            }
            match graph.ty(address) {
                Type::PTR => write!(this.out, "{label}"),
                ty => write!(this.out, "{label}: {}", graph.types().display(ty)),
            }
        })?;
        self.out.write_char(')')?;
        self.entries(phi)?;
        self.braces(|this| this.symbols(body))
    }

    fn symbol(&mut self, keyword: &str, node: Node, symbol: &Symbol) -> fmt::Result {
        let (graph, name) = (self.graph, self.graph.text(symbol.name));
        let address = graph.output(node, 0);
        let label = self.labels.get(address);
        let label = label.unwrap_or_else(|| self.labels.fresh(address, true, Some(name)));
        self.labels.start_symbol();
        self.symbol_types.insert(name, symbol.ty);
        write!(self.out, "{keyword} {label}")?;
        match graph.kind(node) {
            NodeKind::Lambda(_) => self.signature(graph.body(node), symbol.ty)?,
            _ => write!(self.out, ": {}", graph.types().display(symbol.ty))?,
        }
        self.words(symbol.traits)?;
        if symbol.align != 0 {
            write!(self.out, " align {}", symbol.align)?;
        }
        if symbol.pointer != Type::PTR {
            write!(self.out, " as {}", graph.types().display(symbol.pointer))?;
        }
        self.entries(node)?;
        if let Some(contents) = self.plain_contents(node) {
            self.out.write_str(" = ")?;
            return self.constant(symbol.ty, contents);
        }
        graph.regions(node).iter().try_for_each(|&body| self.braces(|this| this.yielding(body)))
    }

    fn signature(&mut self, body: Region, ty: Type) -> fmt::Result {
        let (graph, types) = (self.graph, self.graph.types());
        let Some(signature) = types.signature(ty) else { return Ok(()) };
        let (params, states) = graph.arguments(body).split_at(signature.params.len());
        for (&state, name) in states.iter().zip(["mem", "io"]) {
            self.labels.fresh(state, false, Some(name));
        }
        self.out.write_char('(')?;
        let variadic = signature.variadic.then_some(None);
        self.commas(params.iter().map(Some).chain(variadic), |this, param| match param {
            Some(&param) => {
                write!(this.out, "{}: {}", this.labels.local(param), types.display(graph.ty(param)))
            }
            None => this.out.write_str("..."),
        })?;
        self.out.write_char(')')?;
        signature.result.iter().try_for_each(|&ty| write!(self.out, " -> {}", types.display(ty)))
    }

    /// The entries of `node`, and the annotations that follow them.
    fn entries(&mut self, node: Node) -> fmt::Result {
        let graph = self.graph;
        let inputs: Vec<_> =
            graph.inputs(node).enumerate().skip(graph.is_gamma(node).into()).collect();
        let mut entered = HashSet::new();
        if !inputs.is_empty() {
            self.square(&inputs, |this, &(input, origin)| {
                this.label_entry(node, input, &mut entered)?;
                this.operand(origin)
            })?;
        }
        self.annotations(node)
    }

    /// Labels an entry's arguments, and writes `label =` if its origin's label will not do.
    fn label_entry(
        &mut self,
        node: Node,
        input: usize,
        entered: &mut HashSet<Value>,
    ) -> fmt::Result {
        let graph = self.graph;
        let Some(&first) = graph.regions(node).first() else { return Ok(()) };
        let argument = graph.entry_argument(first, input);
        let varies = graph.is_theta(node) && !graph.loop_var(node, input).is_invariant();
        let outer = self.labels.get(graph.input(node, input)).filter(|_| !varies);
        let name = self.labels.own_name(argument);
        let suits = outer.filter(|outer| outer.is_symbol || name.is_none() || name == outer.name);
        let label = match suits {
            Some(outer) if entered.insert(graph.input(node, input)) => outer,
            Some(outer) if outer.is_symbol => self.labels.fresh(argument, true, outer.name),
            _ => self.labels.local(argument),
        };
        for &region in graph.regions(node) {
            self.labels.set(graph.entry_argument(region, input), label);
        }
        if Some(label) == outer { Ok(()) } else { write!(self.out, "{label} = ") }
    }

    fn outputs(&mut self, node: Node) -> fmt::Result {
        let outputs = self.graph.outputs(node);
        self.commas(outputs, |this, &output| {
            if this.graph.users(output).is_empty() && this.labels.own_name(output).is_none() {
                this.out.write_char('_')
            } else {
                write!(this.out, "{}", this.labels.local(output))
            }
        })?;
        self.out.write_str(if outputs.is_empty() { "" } else { " = " })
    }

    fn annotations(&mut self, node: Node) -> fmt::Result {
        self.notes(self.graph.notes(node), ' ')?;
        let Some(location) = self.graph.location(node) else { return Ok(()) };
        let file = quoted(self.graph.text(location.file).as_bytes());
        write!(self.out, " at {file}:{}", location.line)?;
        if location.column > 0 { write!(self.out, ":{}", location.column) } else { Ok(()) }
    }

    fn notes(&mut self, notes: Notes, before: char) -> fmt::Result {
        self.graph.read_notes(notes).try_for_each(|(key, text)| {
            write!(self.out, "{before}!{} {}", spelled(key, 0), quoted(text.as_bytes()))
        })
    }

    fn words(&mut self, set: impl bitflags::Flags) -> fmt::Result {
        set.iter_names().try_for_each(|(name, _)| write!(self.out, " {}", name.to_lowercase()))
    }

    fn braces(&mut self, contents: impl FnOnce(&mut Self) -> fmt::Result) -> fmt::Result {
        self.out.write_str(" {")?;
        self.depth += 1;
        deeper(|| contents(self))?;
        self.depth -= 1;
        self.new_line()?;
        self.out.write_char('}')
    }

    fn yielding(&mut self, region: Region) -> fmt::Result {
        self.statements(region, "yield")?;
        self.operands(&self.graph.results(region).collect::<Vec<_>>())
    }

    fn statements(&mut self, region: Region, last: &str) -> fmt::Result {
        for node in self.graph.top_down(region) {
            if self.inline_constant(node).is_none() {
                self.statement(node)?;
            }
        }
        self.new_line()?;
        self.out.write_str(last)
    }

    /// The constant that `node` is, if its one use can show all there is to it.
    fn inline_constant(&self, node: Node) -> Option<&'g Constant> {
        let graph = self.graph;
        let value = *graph.outputs(node).first()?;
        let is_plain = || {
            graph.users(value).len() == 1
                && self.labels.own_name(value).is_none()
                && graph.flags(node).is_empty()
                && (graph.notes(node), graph.location(node)) == (Notes::NONE, None)
        };
        graph.constant(value).filter(|_| is_plain())
    }

    /// The contents of a delta that holds nothing but a plain constant.
    fn plain_contents(&self, node: Node) -> Option<&'g Constant> {
        let NodeKind::Delta(_) = self.graph.kind(node) else { return None };
        let mut nodes = self.graph.nodes(self.graph.body(node));
        self.inline_constant(nodes.next().filter(|_| nodes.next().is_none())?)
    }

    fn operands(&mut self, values: &[Value]) -> fmt::Result {
        self.out.write_str(if values.is_empty() { "" } else { " " })?;
        self.commas(values, |this, &value| this.operand(value))
    }

    /// A graph is also printed to see what is wrong with it, so a broken edge is `%?`.
    fn operand(&mut self, value: Value) -> fmt::Result {
        if let Some(label) = self.labels.get(value) {
            return write!(self.out, "{label}");
        }
        let producer = self.graph.has_value(value).then(|| self.graph.producer(value)).flatten();
        match producer.and_then(|node| self.inline_constant(node)) {
            Some(constant) => self.typed_constant(self.graph.ty(value), constant),
            None => self.out.write_str("%?"),
        }
    }

    fn square<T>(
        &mut self,
        items: &[T],
        item: impl FnMut(&mut Self, &T) -> fmt::Result,
    ) -> fmt::Result {
        self.out.write_str(" [")?;
        self.commas(items, item)?;
        self.out.write_char(']')
    }

    fn commas<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut item: impl FnMut(&mut Self, T) -> fmt::Result,
    ) -> fmt::Result {
        items.into_iter().enumerate().try_for_each(|(index, each)| {
            self.out.write_str(if index == 0 { "" } else { ", " })?;
            item(self, each)
        })
    }

    fn new_line(&mut self) -> fmt::Result {
        write!(self.out, "\n{:1$}", "", 2 * self.depth.min(DEEPEST_INDENT))
    }
}
