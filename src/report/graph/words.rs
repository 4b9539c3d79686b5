//! What a picture calls values and operations.
//!
//! A constant or a symbol gets no wire. It is *written* wherever it is used, at any depth.

use hashbrown::HashMap;
use slotmap::SecondaryMap;

use crate::ir::{Graph, Hardware, LoopVar, Node, NodeKind, Op, Type, Value, spelled};
use crate::report::markup::clipped;
use crate::text::Brief;

const LONGEST_NAME: usize = 32;
const LONGEST_LABEL: usize = 56;
const LONGEST_TIP: usize = 300;

pub(super) struct Words<'g> {
    graph: &'g Graph,
    brief: Brief<'g>,
    written: SecondaryMap<Value, String>,
    /// Whether the I/O type stands for a channel.
    pub is_circuit: bool,
}

impl<'g> Words<'g> {
    pub(super) fn new(graph: &'g Graph) -> Self {
        let (brief, is_circuit) = (Brief::new(graph), graph.is_hardware());
        let mut words = Words { graph, brief, written: SecondaryMap::new(), is_circuit };
        for region in graph.regions_within(graph.root()) {
            for &argument in graph.arguments(region) {
                if let Some(text) = graph.outer(argument).and_then(|outer| words.written(outer)) {
                    words.written.insert(argument, text.to_owned());
                }
            }
            graph.nodes(region).for_each(|node| words.note_written(node));
        }
        words
    }

    fn note_written(&mut self, node: Node) {
        let graph = self.graph;
        let addresses = match graph.kind(node) {
            NodeKind::Simple(Op::Const(ty, constant)) => {
                let text = clipped(&self.brief.constant(*ty, constant), LONGEST_NAME);
                self.written.insert(graph.output(node, 0), text);
                return;
            }
            NodeKind::Phi => &[graph.outputs(node), graph.arguments(graph.body(node))].concat(),
            _ if graph.symbol(node).is_some() => graph.outputs(node),
            _ => return,
        };
        for &address in addresses {
            if let Some(symbol) = graph.symbol_node(address) {
                self.written.insert(address, clipped(&self.symbol(symbol), LONGEST_NAME));
            }
        }
    }

    pub(super) fn written(&self, value: Value) -> Option<&str> {
        self.written.get(value).map(String::as_str)
    }

    /// `@` and the name of the symbol that `node` has.
    pub(super) fn symbol(&self, node: Node) -> String {
        let name = self.graph.symbol(node).map_or("", |symbol| self.graph.text(symbol.name));
        clipped(&format!("@{}", spelled(name, 0)), LONGEST_TIP)
    }

    pub(super) fn ty(&self, ty: Type) -> String {
        match ty {
            Type::IO if self.is_circuit => "channel".to_owned(),
            _ => clipped(&self.graph.types().display(ty).to_string(), LONGEST_LABEL),
        }
    }

    /// The first name that any of `values` has, or else their type.
    pub(super) fn name(&self, values: &[Value]) -> String {
        match values.iter().find_map(|&value| self.graph.name(value)) {
            Some(name) => clipped(&spelled(self.graph.text(name), 0).to_string(), LONGEST_NAME),
            None => clipped(&self.ty(self.graph.ty(values[0])), LONGEST_NAME),
        }
    }

    /// The label of each variable. Those that change and would share one are numbered.
    pub(super) fn variables(&self, theta: Node) -> Vec<String> {
        let mut counts = HashMap::new();
        let label = |var: LoopVar| {
            let name = self.name(&[var.argument, var.output, var.next, var.initial]);
            let count = counts.entry(name.clone()).or_insert(0);
            *count += usize::from(!var.is_invariant());
            if *count > 1 && !var.is_invariant() { format!("{name} ({count})") } else { name }
        };
        self.graph.loop_vars(theta).map(label).collect()
    }

    /// Such as `sum: i32`, or the type alone.
    pub(super) fn typed(&self, value: Value) -> String {
        let (name, ty) = (self.name(&[value]), self.ty(self.graph.ty(value)));
        if self.graph.name(value).is_none() || name == ty { ty } else { format!("{name}: {ty}") }
    }

    /// The label and the tip of a simple node. If any operand is written, each other one is a dot.
    pub(super) fn operation(&mut self, node: Node, op: &Op) -> (String, String) {
        let graph = self.graph;
        let (head, full) = (self.brief.head(op), self.brief.full(node, op));
        let data: Vec<_> =
            graph.inputs(node).filter(|&input| !graph.ty(input).is_state()).collect();
        let operands =
            |inputs: &[Value]| list(inputs, |input| self.written(input).unwrap_or("·").to_owned());
        let label = match *op {
            Op::Const(..) => format!("{head} {}", operands(graph.outputs(node))),
            Op::Hardware(op) => {
                let name = op.name().trim_start_matches("hw.");
                let name = match (op, op.memory()) {
                    (Hardware::Buffer(slots), _) => format!("{name}[{slots}]"),
                    (_, Some(memory)) => format!("{name} m{memory}"),
                    _ => name.to_owned(),
                };
                let has_written = data.iter().any(|&input| self.written(input).is_some());
                if has_written { format!("{name} {}", operands(&data)) } else { name }
            }
            Op::Alloca { .. } => format!("{head} {}", self.name(graph.outputs(node))),
            Op::Call(_) => format!("{head} {}({})", operands(&data[..1]), operands(&data[1..])),
            _ if data.iter().any(|&input| self.written(input).is_some()) => {
                format!("{head} {}", operands(&data))
            }
            Op::Cast(_, ty) => format!("{head} {}", self.ty(ty)),
            _ => head,
        };
        let typed = |value| self.written(value).map_or_else(|| self.typed(value), str::to_owned);
        let (inputs, outputs) = (
            list(&graph.inputs(node).collect::<Vec<_>>(), typed),
            list(graph.outputs(node), typed),
        );
        let of = match *op {
            Op::Alloca { ty, .. } | Op::Gep(ty) => format!(" of {}", self.ty(ty)),
            _ => String::new(),
        };
        (
            clipped(&label, LONGEST_LABEL),
            format!(
                "{}{of}\n({inputs}) → {outputs}",
                clipped(full.trim_end_matches(','), LONGEST_TIP)
            ),
        )
    }
}

fn list(values: &[Value], show: impl Fn(Value) -> String) -> String {
    let shown: Vec<String> = values.iter().take(LONGEST_TIP).map(|&value| show(value)).collect();
    clipped(&shown.join(", "), LONGEST_TIP)
}
