//! From a graph to LLVM's text.
//!
//! Each function is flattened into blocks, has its jumps threaded, gets its phis and the spelling
//! of its types, and is printed.

mod attributes;
mod body;
mod code;
mod constant;
mod flatten;
mod instruction;
mod spell;
mod ssa;
mod symbol;
mod thread;

use std::borrow::Cow;
use std::fmt::{self, Write};

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use slotmap::SecondaryMap;

use self::code::Operand;
use self::constant::{Expression, Size};
use super::lex::Cursor;
use super::notes;
use super::types::{Ty, TypeTable};
use crate::ir::{Graph, Node, NodeKind, Value};

/// The operations whose recent flags LLVM 19 knows. That is the target if the graph names none.
const DEFAULT_DIALECT: &str = "or gep trunc zext uitofp";

/// Why a graph has no counterpart in LLVM IR.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot write LLVM IR: {0}")]
pub struct WriteError(String);

/// Writing to a string fails only where a type in the notes contradicts the graph's.
impl From<fmt::Error> for WriteError {
    fn from(_: fmt::Error) -> Self {
        WriteError("a type's definition in the module's notes differs from the graph's".to_owned())
    }
}

type Result<T> = std::result::Result<T, WriteError>;

/// The textual IR for a graph that [`verify`](crate::ir::verify) accepts.
///
/// It suits the LLVM that the graph was read from, or else LLVM 19 and later.
pub fn write(graph: &Graph) -> std::result::Result<String, WriteError> {
    if graph.is_hardware() {
        return Err(WriteError(Graph::NOT_A_PROGRAM.to_owned()));
    }
    let mut writer = Writer::new(graph)?;
    let root = graph.nodes(graph.root()).flat_map(|node| match graph.kind(node) {
        NodeKind::Phi => graph.nodes(graph.body(node)).collect(),
        _ => vec![node],
    });
    let (functions, globals): (Vec<Node>, Vec<Node>) =
        root.partition(|&node| writer.is_function(node));
    writer.out += if globals.is_empty() { "" } else { "\n" };
    globals.iter().try_for_each(|&node| writer.write_symbol(node))?;
    for &node in &functions {
        writer.out.push('\n');
        writer.write_symbol(node)?;
    }
    for &node in &functions {
        if writer.name(node).starts_with("llvm.") {
            writer.intrinsics.shift_remove(writer.name(node));
        }
    }
    writer.write_tail()?;
    let (head, mut out) = (writer.head()?, writer.out);
    let gap = if head.is_empty() { out.len() - out.trim_start().len() } else { 0 };
    out.replace_range(..gap, &head);
    Ok(out)
}

struct Writer<'g> {
    graph: &'g Graph,
    out: String,
    types: TypeTable,
    /// The types in notes, parsed.
    spellings: HashMap<&'g str, Option<Ty>>,
    dialect: Vec<&'g str>,
    exports: HashSet<Node>,
    /// What each value has become.
    operands: SecondaryMap<Value, Operand>,
    constants: IndexMap<Expression, Size, DefaultHashBuilder>,
    /// The declarations that operations need, by name.
    intrinsics: IndexMap<String, String, DefaultHashBuilder>,
    /// The attribute groups. They are numbered after those that the notes bring.
    groups: IndexSet<Cow<'g, str>, DefaultHashBuilder>,
    first_group: usize,
    /// The same for metadata.
    nodes: IndexSet<Cow<'g, str>, DefaultHashBuilder>,
    first_node: usize,
    loops: HashMap<Node, usize>,
    /// The thetas that may never end.
    spinning: HashSet<Node>,
}

impl<'g> Writer<'g> {
    fn new(graph: &'g Graph) -> Result<Self> {
        let dialect = graph.note(graph.module_notes(), notes::DIALECT).unwrap_or(DEFAULT_DIALECT);
        let first_free = |prefix: &str| {
            let number =
                |line: &str| line.strip_prefix(prefix)?.split(' ').next()?.parse::<u32>().ok();
            module_notes(graph, notes::TRAILER)
                .filter_map(number)
                .max()
                .map_or(0, |it| it as usize + 1)
        };
        let mut types = TypeTable::default();
        for definition in module_notes(graph, notes::TYPE) {
            let defined = types.define(&mut Cursor::over(definition));
            defined.map_err(|fault| WriteError(format!("in `{definition}`: {}", fault.message)))?;
        }
        types.typed = dialect.contains(notes::TYPED_POINTERS);
        Ok(Writer {
            graph,
            out: String::new(),
            types,
            spellings: HashMap::new(),
            dialect: dialect.split(' ').collect(),
            exports: graph.results(graph.root()).filter_map(|it| graph.symbol_node(it)).collect(),
            operands: SecondaryMap::new(),
            constants: IndexMap::default(),
            intrinsics: IndexMap::default(),
            groups: IndexSet::default(),
            first_group: first_free("attributes #"),
            nodes: IndexSet::default(),
            first_node: first_free("!"),
            loops: HashMap::new(),
            spinning: HashSet::new(),
        })
    }

    /// What stands before the symbols. It is written last, when all types are known.
    fn head(&self) -> Result<String> {
        let (graph, mut head) = (self.graph, String::new());
        if graph.note(graph.module_notes(), notes::LAYOUT).is_none() {
            writeln!(head, "target datalayout = \"{}\"", graph.types().layout())?;
        }
        for line in module_notes(graph, notes::HEADER).chain(module_notes(graph, notes::TYPE)) {
            writeln!(head, "{line}")?;
        }
        for &ty in &self.types.introduced {
            let (name, body) = (self.types.display(ty), self.types.body(ty));
            let body =
                if body == ty { "opaque".to_owned() } else { self.types.display(body).to_string() };
            writeln!(head, "{name} = type {body}")?;
        }
        Ok(head)
    }

    fn write_tail(&mut self) -> fmt::Result {
        let groups = self.groups.iter().zip(self.first_group..);
        let nodes = self.nodes.iter().zip(self.first_node..);
        let sections: [Vec<String>; 3] = [
            self.intrinsics.values().cloned().collect(),
            groups.map(|(text, number)| format!("attributes #{number} = {{ {text} }}")).collect(),
            module_notes(self.graph, notes::TRAILER)
                .map(str::to_owned)
                .chain(nodes.map(|(text, number)| format!("!{number} = {text}")))
                .collect(),
        ];
        let mut filled = sections.iter().filter(|lines| !lines.is_empty());
        filled.try_for_each(|lines| writeln!(self.out, "\n{}", lines.join("\n")))
    }
}

fn module_notes<'g>(graph: &'g Graph, key: &str) -> impl Iterator<Item = &'g str> {
    graph.read_notes(graph.module_notes()).filter(move |it| it.0 == key).map(|it| it.1)
}
