//! Turns a graph into scenes: a box for each node that holds regions, and in a gamma for each arm.
//!
//! Ports that only carry something past a region, or into an arm that has no use for it, are left
//! out, and so are the wires of constants and symbols.

mod marks;
mod words;

use hashbrown::HashMap;
use slotmap::Key;

use super::markup::clipped;
use super::scene::{Atlas, BoxKind, Item, Port, Scene, SceneId, Shape, Side, Wire, WireKind};
use crate::ir::{Graph, Node, NodeKind, Op, Region, Type, Value, deeper};
use marks::Marks;
use words::Words;

const LONGEST_TITLE: usize = 48;

/// Adds the scenes of `graph` to `atlas`, and returns that of its root.
pub(super) fn scene(graph: &Graph, atlas: &mut Atlas) -> SceneId {
    let mut describer =
        Describer { graph, atlas, words: Words::new(graph), marks: Marks::new(graph) };
    describer.symbols(graph.root())
}

struct Describer<'a> {
    graph: &'a Graph,
    atlas: &'a mut Atlas,
    words: Words<'a>,
    marks: Marks,
}

/// A scene in the making.
#[derive(Default)]
struct Draft {
    scene: Scene,
    /// Where each value comes from.
    origins: HashMap<Value, Port>,
    /// The values that must reach its last terminals, once all nodes are in.
    results: Vec<(Value, usize)>,
    ports: Ports,
}

/// The values around an item that meet it, each with the index of its port.
#[derive(Default)]
struct Ports {
    inputs: Vec<(Value, usize)>,
    outputs: Vec<(Value, usize)>,
}

impl Draft {
    /// Adds a terminal that stands for `argument`, and that `outer` leads to from outside.
    fn argument(&mut self, item: Item, argument: Value, outer: Option<Value>) {
        let terminal = self.scene.push(item);
        self.origins.insert(argument, Port::of(terminal));
        self.ports.inputs.extend(outer.map(|outer| (outer, terminal)));
    }

    /// Adds a terminal that `result` leads to, and that is `outer` outside.
    fn result(&mut self, item: Item, result: Value, outer: Option<Value>) {
        let terminal = self.scene.push(item);
        self.results.push((result, terminal));
        self.ports.outputs.extend(outer.map(|outer| (outer, terminal)));
    }
}

impl Describer<'_> {
    /// The root or a phi's region, as a sorted list. What has no box comes first.
    fn symbols(&mut self, region: Region) -> SceneId {
        let nodes = self.graph.top_down(region);
        let mut items: Vec<Item> = nodes.into_iter().map(|node| self.node(node).0).collect();
        items.sort_by_cached_key(|item| {
            (matches!(item.shape, Shape::Box { .. }), item.label.clone())
        });
        self.atlas.add(Scene { items, wires: Vec::new() })
    }

    fn node(&mut self, node: Node) -> (Item, Ports) {
        let graph = self.graph;
        let (item, ports) = deeper(|| match graph.kind(node) {
            NodeKind::Simple(op) => self.simple(node, op),
            NodeKind::Gamma => self.gamma(node),
            NodeKind::Theta => self.theta(node),
            NodeKind::Loop => self.hardware_loop(node),
            NodeKind::Phi => self.phi(node),
            NodeKind::Lambda(symbol) => self.symbol("lambda", node, symbol.ty),
            NodeKind::Delta(symbol) => self.symbol("delta", node, symbol.ty),
            NodeKind::Alias(symbol) => self.symbol("alias", node, symbol.ty),
            NodeKind::Import(symbol) => self.symbol("import", node, symbol.ty),
            NodeKind::Foreign(symbol) => self.symbol("foreign", node, symbol.ty),
        });
        let line = graph.location(node).map(|location| graph.resolve(location));
        (Item { line, mark: self.marks.of_node(node), id: id(node), ..item }, ports)
    }

    fn simple(&mut self, node: Node, op: &Op) -> (Item, Ports) {
        let (label, tip) = self.words.operation(node, op);
        let inputs = self.graph.inputs(node).zip(0..).collect();
        let outputs = self.graph.outputs(node).iter().copied().zip(0..).collect();
        (Item { tip, ..Item::new(Shape::Operation, label) }, Ports { inputs, outputs })
    }

    fn phi(&mut self, phi: Node) -> (Item, Ports) {
        let inside = self.symbols(self.graph.body(phi));
        let names = self.graph.outputs(phi).iter().filter_map(|&output| self.words.written(output));
        let label =
            format!("phi {}", clipped(&names.collect::<Vec<_>>().join(", "), LONGEST_TITLE));
        (Item::new(Shape::open(BoxKind::Definition, inside), label), Ports::default())
    }

    fn symbol(&mut self, keyword: &str, node: Node, ty: Type) -> (Item, Ports) {
        let (graph, name) = (self.graph, self.words.symbol(node));
        let mut tip = format!("{name}: {}", self.words.ty(ty));
        let mut shape = Shape::Symbol;
        if let [body] = *graph.regions(node) {
            let is_plain = graph.results(body).len() == 1 && graph.nodes(body).nth(1).is_none();
            match self.words.written(graph.result(body, 0)).filter(|_| is_plain) {
                Some(contents) => tip += &format!(" = {contents}"),
                None => shape = Shape::open(BoxKind::Definition, self.definition(body)),
            }
        }
        let label = format!("{keyword} {}", clipped(&name, LONGEST_TITLE));
        (Item { tip, ..Item::new(shape, label) }, Ports::default())
    }

    fn definition(&mut self, body: Region) -> SceneId {
        let (graph, mut draft) = (self.graph, Draft::default());
        for &argument in graph.arguments(body) {
            if self.words.written(argument).is_none() {
                draft.argument(self.terminal(Side::Top, argument, false), argument, None);
            }
        }
        for result in graph.results(body) {
            let mut item = self.terminal(Side::Bottom, result, false);
            if !graph.ty(result).is_state() {
                item.label = "result".to_owned();
            }
            draft.result(item, result, None);
        }
        self.fill(body, draft).0
    }

    /// A gamma's box holds a box for each arm, with the wires that fan out to them and meet again.
    fn gamma(&mut self, gamma: Node) -> (Item, Ports) {
        let (graph, mut draft) = (self.graph, Draft::default());
        let predicate = graph.input(gamma, 0);
        let label = self.words.written(predicate).map_or("?".to_owned(), |text| format!("{text}?"));
        let item = Item {
            label,
            tip: "picks the arm".to_owned(),
            ..self.terminal(Side::Top, predicate, false)
        };
        draft.ports.inputs.push((predicate, draft.scene.push(item)));
        for entry in graph.inputs(gamma).skip(1) {
            if self.words.written(entry).is_none() && !draft.origins.contains_key(&entry) {
                draft.argument(self.terminal(Side::Top, entry, true), entry, Some(entry));
            }
        }
        let first_exit = draft.scene.items.len();
        for &output in graph.outputs(gamma) {
            let terminal = draft.scene.push(self.terminal(Side::Bottom, output, true));
            draft.ports.outputs.push((output, terminal));
        }
        for (index, &region) in graph.regions(gamma).iter().enumerate() {
            let (inside, ports) = self.arm(gamma, region);
            let label = match graph.ty(predicate) {
                Type::I1 => (index == 1).to_string(),
                _ => format!("case {index}"),
            };
            let arm = Item::new(Shape::open(BoxKind::Arm, inside), label);
            let arm = Item { id: format!("{}.{index}", id(gamma)), ..arm };
            let outputs = ports.outputs.clone();
            self.place(&mut draft, arm, ports);
            for ((output, _), exit) in outputs.into_iter().zip(first_exit..) {
                self.connect(&mut draft, output, Port::of(exit));
            }
        }
        let inside = self.atlas.add(draft.scene);
        (Item::new(Shape::open(BoxKind::Choice, inside), "gamma"), draft.ports)
    }

    fn arm(&mut self, gamma: Node, region: Region) -> (SceneId, Ports) {
        let (graph, mut draft) = (self.graph, Draft::default());
        for (&argument, entry) in graph.arguments(region).iter().zip(graph.inputs(gamma).skip(1)) {
            if self.words.written(argument).is_none() && !graph.users(argument).is_empty() {
                draft.argument(self.terminal(Side::Top, argument, true), argument, Some(entry));
            }
        }
        for (result, &output) in graph.results(region).zip(graph.outputs(gamma)) {
            draft.result(self.terminal(Side::Bottom, output, true), result, Some(output));
        }
        self.fill(region, draft)
    }

    /// A variable that changes has its label on top and again below, where its next value is.
    fn theta(&mut self, theta: Node) -> (Item, Ports) {
        let (graph, mut draft) = (self.graph, Draft::default());
        let fork_join = self.marks.fork_join(theta);
        for (var, label) in graph.loop_vars(theta).zip(self.words.variables(theta)) {
            let terminal = |side| {
                let mut item = self.terminal(side, var.argument, var.is_invariant());
                item.label.clone_from(&label);
                if let Some(fork_join) = fork_join.filter(|_| !var.is_invariant()) {
                    item.mark = fork_join.reduce(var.index).map(marks::mark);
                    item.tip += &format!("\n{}", marks::role(fork_join, var.index));
                }
                item
            };
            if self.words.written(var.argument).is_none() {
                let mut item = terminal(Side::Top);
                item.label.extend(self.words.written(var.initial).map(|text| format!(" = {text}")));
                draft.argument(item, var.argument, Some(var.initial));
            }
            if !var.is_invariant() || !graph.users(var.output).is_empty() {
                draft.result(terminal(Side::Bottom), var.next, Some(var.output));
            }
        }
        let repeat = self.terminal(Side::Bottom, graph.repeat(theta), false);
        draft.result(Item { label: "repeat?".to_owned(), ..repeat }, graph.repeat(theta), None);
        let (kind, label) = match fork_join {
            Some(fork_join) => (BoxKind::ForkJoin, marks::title(fork_join)),
            None => (BoxKind::Loop, "theta".to_owned()),
        };
        let (inside, ports) = self.fill(graph.body(theta), draft);
        (Item::new(Shape::open(kind, inside), label), ports)
    }

    /// A back edge leaves at the bottom, and comes in on top under the same number.
    fn hardware_loop(&mut self, node: Node) -> (Item, Ports) {
        let (graph, body, mut draft) = (self.graph, self.graph.body(node), Draft::default());
        let (edges, entries) = graph.arguments(body).split_at(graph.back_edges(node));
        let mut results = graph.results(body);
        for ((number, &edge), next) in (1..).zip(edges).zip(&mut results) {
            let label = format!("↺{number} {}", self.words.name(&[edge, next]));
            let end = |side| Item { label: label.clone(), ..self.terminal(side, edge, false) };
            draft.argument(end(Side::Top), edge, None);
            draft.result(end(Side::Bottom), next, None);
        }
        for (&entry, origin) in entries.iter().zip(graph.inputs(node)) {
            if self.words.written(entry).is_none() {
                draft.argument(self.terminal(Side::Top, entry, true), entry, Some(origin));
            }
        }
        for (result, &output) in results.zip(graph.outputs(node)) {
            draft.result(self.terminal(Side::Bottom, output, true), result, Some(output));
        }
        let (inside, ports) = self.fill(body, draft);
        (Item::new(Shape::open(BoxKind::Loop, inside), "loop"), ports)
    }

    fn terminal(&self, side: Side, value: Value, is_quiet: bool) -> Item {
        let item = Item::new(Shape::Terminal { side, is_quiet }, self.words.name(&[value]));
        Item { tip: self.words.typed(value), ..item }
    }

    /// Adds the nodes of `region` to a draft that has its terminals.
    fn fill(&mut self, region: Region, mut draft: Draft) -> (SceneId, Ports) {
        let graph = self.graph;
        let is_written = |node| match *graph.outputs(node) {
            [value] => graph.constant(value).is_some() && !graph.users(value).is_empty(),
            _ => false,
        };
        for node in graph.top_down(region).into_iter().filter(|&node| !is_written(node)) {
            let (item, ports) = self.node(node);
            self.place(&mut draft, item, ports);
        }
        for (result, terminal) in std::mem::take(&mut draft.results) {
            if let Some(text) = self.words.written(result) {
                let constant = draft.scene.push(Item::new(Shape::Constant, text));
                draft.origins.insert(result, Port::of(constant));
            }
            self.connect(&mut draft, result, Port::of(terminal));
        }
        (self.atlas.add(draft.scene), draft.ports)
    }

    fn place(&self, draft: &mut Draft, item: Item, ports: Ports) {
        let item = draft.scene.push(item);
        for (input, index) in ports.inputs {
            self.connect(draft, input, Port { item, index });
        }
        let origins =
            ports.outputs.into_iter().map(|(output, index)| (output, Port { item, index }));
        draft.origins.extend(origins);
    }

    /// Adds a wire from where `value` comes from, unless it is written instead.
    fn connect(&self, draft: &mut Draft, value: Value, to: Port) {
        let Some(&from) = draft.origins.get(&value) else { return };
        let kind = match self.graph.ty(value) {
            Type::MEM => WireKind::Memory,
            Type::IO if self.words.is_circuit => WireKind::Channel,
            Type::IO => WireKind::Io,
            _ => WireKind::Value,
        };
        let [start, end] = [from, to].map(|port| draft.scene.items[port.item].mark);
        let (mark, name) = (start.filter(|_| start == end), self.words.name(&[value]));
        draft.scene.wires.push(Wire { from, to, kind, mark, name });
    }
}

/// A node keeps its key through every pass that keeps the node.
fn id(node: Node) -> String {
    format!("{:?}", node.data())
}
