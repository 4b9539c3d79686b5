//! What runs before and after `main`.

use super::{Attribute, Graph, Node, NodeKind, Op, Section, SourceLine, Value};

/// Something that a whole program holds and that cannot be honoured.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    /// A phrase that names it.
    pub what: String,
    pub line: Option<SourceLine>,
}

impl Refusal {
    pub(crate) fn new(graph: &Graph, node: Node, what: String) -> Refusal {
        Refusal { what, line: graph.line_of(node) }
    }
}

/// The functions that the loader calls on one side of `main`.
#[derive(Default)]
pub(crate) struct Schedule {
    /// Their symbols, in the order of the calls.
    pub functions: Vec<Node>,
    /// The variables that list them.
    pub tables: Vec<Node>,
}

impl Graph {
    /// Where `node` comes from. A variable or import has no line of its own, and takes that of its
    /// first use, or else that of a function which it names.
    pub(crate) fn line_of(&self, node: Node) -> Option<SourceLine> {
        let uses = |&user: &Node| {
            self.op(user).is_some()
                && self.inputs(user).any(|it| self.symbol_node(it) == Some(node))
        };
        let users = || self.nodes_within(self.root()).filter(uses);
        let named = || self.inputs(node).filter_map(|input| self.symbol_node(input));
        self.source_line(node)
            .or_else(|| users().filter_map(|user| self.source_line(user)).min())
            .or_else(|| named().find_map(|symbol| self.source_line(symbol)))
    }

    /// What runs before `main`.
    pub(crate) fn constructors(&self) -> Result<Schedule, Refusal> {
        if self.module_attributes().has(Attribute::StartupAssembly) {
            let what = "assembly that adds to what runs before or after `main`".to_owned();
            return Err(Refusal { what, line: None });
        }
        self.schedule(true)
    }

    /// What runs after `main`, and after all that was given to `atexit`.
    pub(crate) fn destructors(&self) -> Result<Schedule, Refusal> {
        let mut schedule = self.schedule(false)?;
        schedule.functions.reverse();
        Ok(schedule)
    }

    fn schedule(&self, is_before: bool) -> Result<Schedule, Refusal> {
        let list = if is_before { "llvm.global_ctors" } else { "llvm.global_dtors" };
        let (mut rows, mut tables) = (Vec::new(), Vec::new());
        let mut symbols = self.symbol_nodes();
        symbols.retain(|&node| !matches!(self.kind(node), NodeKind::Import(_)));
        // Of equal priorities, LLVM's own list comes last in the section.
        symbols.sort_by_key(|&node| self.symbol_name(node) == list);
        for node in symbols {
            let name = self.symbol_name(node);
            let refuse = |what: String| Refusal::new(self, node, what);
            let priority = match self.attributes(node).section() {
                _ if name == list => None,
                Some(Section::Constructors(priority)) if is_before => Some(priority),
                Some(Section::Destructors(priority)) if !is_before => Some(priority),
                Some(Section::Constructors(_) | Section::Destructors(_) | Section::Plain)
                | None => {
                    continue;
                }
                Some(Section::Startup(section)) => {
                    return Err(refuse(format!(
                        "`{name}` in the section `{}`",
                        self.text(section)
                    )));
                }
            };
            let listed = self.rows(node, priority);
            let listed = listed.filter(|rows| rows.iter().all(|row| self.takes_nothing(row.1)));
            rows.extend(listed.ok_or_else(|| {
                refuse(format!("`{name}`, which lists more than functions without parameters,"))
            })?);
            tables.push(node);
        }
        rows.sort_by_key(|&(priority, _)| priority);
        Ok(Schedule { functions: rows.into_iter().map(|row| row.1).collect(), tables })
    }

    /// The functions in a table, with their priorities. Without one, each row states its own.
    fn rows(&self, table: Node, priority: Option<i64>) -> Option<Vec<(i64, Node)>> {
        let NodeKind::Delta(_) = self.kind(table) else { return None };
        let mut rows = Vec::new();
        for row in self.parts(self.result(self.body(table), 0)) {
            let (priority, function) = match (priority, &self.parts(row)[..]) {
                _ if self.constant(row).is_some() => continue,
                (Some(priority), _) => (priority, row),
                (None, &[priority, function, ..]) => {
                    (self.constant_bits(priority)?.to_u64()? as i64, function)
                }
                (None, _) => return None,
            };
            if self.constant(function).is_none() {
                rows.push((priority, self.symbol_node(function)?));
            }
        }
        Some(rows)
    }

    fn takes_nothing(&self, function: Node) -> bool {
        let signature = self.symbol(function).and_then(|symbol| self.types().signature(symbol.ty));
        signature.is_some_and(|signature| signature.params.is_empty())
    }

    /// The elements of an aggregate, or else the value itself.
    fn parts(&self, value: Value) -> Vec<Value> {
        match self.producer(value).filter(|&node| matches!(self.op(node), Some(Op::Aggregate(_)))) {
            Some(whole) => self.inputs(whole).collect(),
            None => vec![value],
        }
    }
}
