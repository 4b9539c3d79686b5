//! The names of wires and channels, and the ports that carry them from one module to another.
//!
//! A channel whose consumer can never refuse a token has no `ready` at all.

use super::{Port, Writer, logic, range};
use crate::hls::timing::width;
use crate::ir::{Def, Hardware, Node, Op, Use, Value, deeper};

const TRUE: &str = "1'b1";

/// The two signals of a channel.
#[derive(Clone)]
pub(super) struct Channel {
    pub valid: String,
    pub ready: String,
}

impl Channel {
    pub fn is_always_ready(&self) -> bool {
        self.ready == TRUE
    }

    /// Whether a token passes.
    pub fn moves(&self) -> String {
        all(&[&self.valid, &self.ready])
    }
}

/// The conjunction of those terms that are not plainly true.
pub(super) fn all(terms: &[impl AsRef<str>]) -> String {
    let open: Vec<&str> =
        terms.iter().map(AsRef::as_ref).filter(|&it| it != TRUE && it != "1'd1").collect();
    if open.is_empty() { TRUE.to_owned() } else { open.join(" && ") }
}

pub(super) fn any(terms: impl IntoIterator<Item = String>) -> String {
    terms.into_iter().reduce(|all, term| format!("{all} || {term}")).unwrap_or("1'b0".to_owned())
}

/// Each distinct value among `choices`, with when it is chosen.
fn distinct(choices: &[(String, String)]) -> (Vec<String>, Vec<String>) {
    let mut merged = indexmap::IndexMap::<&str, Vec<String>>::new();
    for (condition, value) in choices {
        merged.entry(value).or_default().push(condition.clone());
    }
    merged.into_iter().map(|(value, conditions)| (any(conditions), value.to_owned())).unzip()
}

/// The one of `choices` whose condition holds. No two do.
pub(super) fn one_of(width: u32, choices: &[(String, String)]) -> String {
    let (conditions, mut values) = distinct(choices);
    let gated =
        conditions.iter().zip(&values).map(|(it, value)| format!("{{{width}{{{it}}}}} & {value}"));
    match &values[..] {
        [_] => values.remove(0),
        [first, other] => format!("({}) ? {first} : {other}", conditions[0]),
        _ => gated.collect::<Vec<_>>().join("\n    | "),
    }
}

impl Writer<'_> {
    pub(super) fn declare(&mut self, kind: &str, name: &str, width: u32) -> String {
        let name = self.names.numbered(name);
        self.declare_in(self.current, kind, &name, width);
        name
    }

    pub(super) fn declare_in(&mut self, module: usize, kind: &str, name: &str, width: u32) {
        self.modules[module].declarations += &format!("  {kind} {}{name};\n", range(width));
    }

    /// A new wire that is `expression`.
    pub(super) fn let_wire(&mut self, name: &str, width: u32, expression: &str) -> String {
        let wire = self.declare("wire", name, width);
        emit!(self, "assign {wire} = {expression};");
        wire
    }

    /// Like [`one_of`], for conditions that come early. Encoded, they leave a LUT more room for data.
    pub(super) fn picked(&mut self, choices: &[(String, String)]) -> String {
        let ((conditions, mut values), mut bit) = (distinct(choices), 1);
        while values.len() > 1 {
            let upper = conditions.iter().enumerate().filter(|it| it.0 & bit != 0);
            let pick = self.let_wire("pick", 1, &any(upper.map(|it| it.1.clone())));
            let either = |pair: &[String]| match pair {
                [low, high] => format!("({pick} ? {high} : {low})"),
                _ => pair[0].clone(),
            };
            (values, bit) = (values.chunks(2).map(either).collect(), 2 * bit);
        }
        values.remove(0)
    }

    /// What drives `value`, seen through the ports and back edges of loops.
    pub(super) fn driver(&self, mut value: Value) -> Value {
        let graph = self.graph;
        loop {
            value = match graph.def(value) {
                Def::Output(node, index) if graph.is_hardware_loop(node) => {
                    graph.result(graph.body(node), graph.back_edges(node) + index as usize)
                }
                Def::Argument(region, index)
                    if graph.owner(region).is_some_and(|owner| graph.is_hardware_loop(owner)) =>
                {
                    graph.outer(value).unwrap_or_else(|| graph.result(region, index as usize))
                }
                _ => return value,
            }
        }
    }

    pub(super) fn width(&self, value: Value) -> u32 {
        width(self.graph, self.graph.ty(value))
    }

    /// The name of a wire, or a number. It is declared when first asked for.
    pub(super) fn signal(&mut self, value: Value) -> String {
        let (graph, value) = (self.graph, self.driver(value));
        if let Some(constant) = graph.constant(value) {
            return logic::literal(self.width(value), constant);
        }
        let (home, op) = (self.home(value), graph.producer(value).and_then(|node| graph.op(node)));
        let (name, is_new) = self.name(value);
        if is_new {
            let kind = if op.is_none_or(has_registers) { "reg" } else { "wire" };
            self.declare_in(home, kind, &name, self.width(value));
        }
        self.reach(home, Port::new(&name, self.is_served(value), self.width(value)));
        name
    }

    pub(super) fn channel(&mut self, value: Value) -> Channel {
        let value = self.driver(value);
        let (home, is_served, (stem, is_new)) =
            (self.home(value), self.is_served(value), self.name(value));
        let mut channel = Channel { valid: format!("{stem}_valid"), ready: TRUE.to_owned() };
        if !self.is_always_ready(value) {
            channel.ready = format!("{stem}_ready");
        }
        for (name, is_input) in [(&channel.valid, is_served), (&channel.ready, !is_served)] {
            if name != TRUE {
                if is_new {
                    self.declare_in(home, "wire", name, 1);
                }
                self.reach(home, Port::new(name, is_input, 1));
            }
        }
        channel
    }

    /// The channel that `node` takes first, and the wires after it.
    pub(super) fn operands(&mut self, node: Node) -> (Channel, Vec<String>) {
        let graph = self.graph;
        (
            self.channel(graph.input(node, 0)),
            graph.inputs(node).skip(1).map(|it| self.signal(it)).collect(),
        )
    }

    /// The same for what it gives.
    pub(super) fn results(&mut self, node: Node) -> (Channel, Vec<String>) {
        let (&first, wires) = self.graph.outputs(node).split_first().expect("it gives a channel");
        (self.channel(first), wires.iter().map(|&it| self.signal(it)).collect())
    }

    pub(super) fn set_ready(&mut self, channel: &Channel, expression: &str) {
        if !channel.is_always_ready() {
            emit!(self, "assign {} = {expression};", channel.ready);
        }
    }

    pub(super) fn home(&self, value: Value) -> usize {
        self.homes[&self.graph.region_of(value)]
    }

    fn name(&mut self, value: Value) -> (String, bool) {
        if let Some(known) = self.signals.get(&value) {
            return (known.clone(), false);
        }
        let graph = self.graph;
        let op = graph.producer(value).and_then(|node| graph.op(node));
        let otherwise = op.map_or("call", |op| op.name().trim_start_matches("hw."));
        let name =
            self.names.numbered(graph.name(value).map_or(otherwise, |name| graph.text(name)));
        self.signals.insert(value, name.clone());
        (name, true)
    }

    /// Whether a memory, an operator or another module gives `value`. The top module connects those.
    fn is_served(&self, value: Value) -> bool {
        let producer = self.graph.producer(value);
        match producer.and_then(|node| self.graph.hardware(node)) {
            Some(Hardware::Share { unit, .. }) => self.units[&unit].0 == 0,
            op => matches!(
                op,
                Some(
                    Hardware::Load { .. }
                        | Hardware::Pop { .. }
                        | Hardware::Call { .. }
                        | Hardware::Pipe { .. }
                )
            ),
        }
    }

    /// Gives the module `home` this port, if it is the top module that is being written.
    fn reach(&mut self, home: usize, port: Port) {
        if home != self.current && !self.modules[home].ports.contains_key(&port.name) {
            self.declare_in(self.current, "wire", &port.name, port.width);
            self.modules[home].ports.insert(port.name.clone(), port);
        }
    }

    fn is_always_ready(&mut self, channel: Value) -> bool {
        if let Some(&known) = self.is_calm.get(&channel) {
            return known;
        }
        let graph = self.graph;
        // All that it is passed on to must be.
        let next: Option<Vec<Value>> = match graph.users(channel)[0] {
            Use::Input(node, index) => match graph.hardware(node) {
                None => Some(vec![graph.entry_argument(graph.body(node), index as usize)]),
                Some(
                    Hardware::Sink
                    | Hardware::Hold(_)
                    | Hardware::Load { slots: 0, .. }
                    | Hardware::Pipe { slots: 0, .. },
                ) => Some(Vec::new()),
                Some(Hardware::Store(memory) | Hardware::Commit(memory)) => {
                    self.memories.list[memory as usize].is_prompt().then(Vec::new)
                }
                Some(Hardware::Latch | Hardware::Credit(_) | Hardware::Active) => {
                    Some(vec![graph.output(node, 0)])
                }
                Some(
                    Hardware::Fork(_) | Hardware::Issue(_) | Hardware::Branch | Hardware::Keep,
                ) => Some(graph.outputs(node).to_vec()),
                Some(_) => None,
            },
            Use::Result(region, index) => {
                let owner = graph.owner(region).filter(|&owner| graph.is_hardware_loop(owner));
                let output = owner.and_then(|it| {
                    Some(graph.output(it, (index as usize).checked_sub(graph.back_edges(it))?))
                });
                output.map(|output| vec![output])
            }
        };
        let is_always =
            next.is_some_and(|next| next.into_iter().all(|it| deeper(|| self.is_always_ready(it))));
        self.is_calm.insert(channel, is_always);
        is_always
    }
}

/// Whether the wires that `op` gives are registers of their module.
fn has_registers(op: &Op) -> bool {
    matches!(op, Op::Hardware(Hardware::Latch | Hardware::Stage | Hardware::Hold(1)))
}
