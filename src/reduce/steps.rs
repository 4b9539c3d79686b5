//! Which edits are tried, from those that can remove the most to those that tidy up.
//!
//! Each list starts at the end of the program, since an edit there changes nothing before it.

use std::cell::OnceCell;

use hashbrown::HashMap;
use indexmap::IndexSet;

use super::edit::{Edit, Remark, Source};
use super::observe::{History, observe};
use super::sweep::{is_unused, ports};
use crate::interp::Inputs;
use crate::ir::{CastOp, Constant, Graph, Int, Node, NodeKind, Notes, Op, Region, Use, Value};

/// How many values are tried in the place of one.
const SUBSTITUTES: usize = 6;
/// How many earlier values are looked through for them.
const REACH: usize = 48;

/// The times in a [`History`].
const FIRST: usize = 0;
const SECOND: usize = 1;
const LAST: usize = 2;

pub(super) struct Step {
    pub edits: fn(&Subject) -> Vec<Edit>,
    /// Whether the edits are worth trying together. If not, several may be for one place.
    pub is_chunked: bool,
}

pub(super) const STEPS: [Step; 14] = [
    Step { edits: unexport, is_chunked: true },
    Step { edits: release, is_chunked: true },
    Step { edits: bypass, is_chunked: true },
    Step { edits: |it| settle(it, FIRST), is_chunked: true },
    Step { edits: strip, is_chunked: true },
    Step { edits: dissolve, is_chunked: false },
    Step { edits: |it| settle(it, LAST), is_chunked: true },
    Step { edits: skip, is_chunked: true },
    Step { edits: share_constants, is_chunked: true },
    Step { edits: substitute, is_chunked: false },
    Step { edits: retype, is_chunked: false },
    Step { edits: rewire, is_chunked: false },
    Step { edits: orphan, is_chunked: false },
    Step { edits: simplify_constants, is_chunked: false },
];

/// The graph that is being reduced.
pub(super) struct Subject {
    pub graph: Graph,
    inputs: Inputs,
    numbers: OnceCell<HashMap<Value, History>>,
}

impl Subject {
    pub(super) fn new(graph: Graph, inputs: Inputs) -> Subject {
        Subject { graph, inputs, numbers: OnceCell::new() }
    }

    pub(super) fn replace(&mut self, graph: Graph) {
        (self.graph, self.numbers) = (graph, OnceCell::new());
    }

    fn numbers(&self, values: &[Value], time: usize) -> Vec<(Value, Source)> {
        values.iter().filter_map(|&value| Some((value, self.number(value, time)?))).collect()
    }

    /// The number that `value` is at this time of a run.
    fn number(&self, value: Value, time: usize) -> Option<Source> {
        let graph = &self.graph;
        let numbers = self.numbers.get_or_init(|| {
            let is_integer = |&it: &Value| graph.types().width(graph.ty(it)).is_some();
            let integers: Vec<Value> = computed(graph).filter(is_integer).collect();
            observe(graph, &self.inputs, &integers)
        });
        Some(Source::Constant(Constant::Bits(numbers.get(&value)?[time].clone())))
    }
}

/// The regions of functions and initializers.
fn regions(graph: &Graph) -> impl Iterator<Item = Region> {
    let bodies = graph.symbol_nodes().into_iter().rev().flat_map(|node| graph.regions(node));
    bodies.flat_map(|&body| graph.regions_within(body))
}

/// The nodes in functions and initializers, each before those that it uses or holds.
fn nodes(graph: &Graph) -> impl Iterator<Item = Node> {
    let mut pending = graph.symbol_nodes();
    let all = std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(graph.regions(node).iter().flat_map(|&region| graph.top_down(region)));
        Some(node)
    });
    all.filter(|&node| graph.symbol(node).is_none())
}

/// The data of a region, each value after those that it is made from.
fn data(graph: &Graph, region: Region) -> Vec<Value> {
    let outputs = graph.top_down(region).into_iter().flat_map(|node| graph.outputs(node));
    let values = graph.arguments(region).iter().chain(outputs).copied();
    values.filter(|&value| !graph.ty(value).is_state()).collect()
}

/// The data in functions that is used, and is no constant.
fn computed(graph: &Graph) -> impl Iterator<Item = Value> {
    let is_code = |&region: &Region| {
        let owner = graph.owner(region).map(|owner| graph.kind(owner));
        !matches!(owner, Some(NodeKind::Delta(_) | NodeKind::Alias(_)))
    };
    let values = regions(graph).filter(is_code).flat_map(|it| data(graph, it).into_iter().rev());
    values.filter(|&value| is_computed(graph, value))
}

fn is_computed(graph: &Graph, value: Value) -> bool {
    graph.constant(value).is_none() && !is_unused(graph, value)
}

fn unexport(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    graph.results(graph.root()).map(Edit::Unexport).collect()
}

fn release(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    let has_unused = |&node: &Node| ports(graph, node).any(|value| is_unused(graph, value));
    let all = nodes(graph).chain(graph.bottom_up(graph.root()));
    all.filter(has_unused).map(Edit::Release).collect()
}

/// Removes effects, loops and branches, and leaves the numbers that they gave.
fn bypass(subject: &Subject) -> Vec<Edit> {
    let graph = &subject.graph;
    let edit = |node: Node| Edit::Bypass(node, subject.numbers(graph.outputs(node), FIRST));
    nodes(graph).filter(|&node| !graph.op(node).is_some_and(Op::is_pure)).map(edit).collect()
}

/// Makes constants of integers.
fn settle(subject: &Subject, time: usize) -> Vec<Edit> {
    let graph = &subject.graph;
    let edit = |value: Value| {
        let zero = || Source::zero(graph, graph.ty(value));
        Edit::Replace(value, subject.number(value, time).unwrap_or_else(zero))
    };
    computed(graph).filter(|&it| graph.types().width(graph.ty(it)).is_some()).map(edit).collect()
}

fn strip(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    type Has = fn(&Graph, Node) -> bool;
    let remarks: [(Remark, Has); 4] = [
        (Remark::Location, |graph, node| graph.location(node).is_some()),
        (Remark::Flags, |graph, node| !graph.flags(node).is_empty()),
        (Remark::Notes, |graph, node| graph.notes(node) != Notes::NONE),
        (Remark::Traits, |graph, node| graph.symbol(node).is_some_and(|it| !it.traits.is_empty())),
    ];
    let edits = remarks.into_iter().flat_map(|(remark, has)| {
        let bearers = graph.nodes_within(graph.root()).filter(move |&node| has(graph, node));
        bearers.map(move |node| Edit::Strip(node, remark))
    });
    edits.chain((graph.module_notes() != Notes::NONE).then_some(Edit::StripModuleNotes)).collect()
}

/// From the inside out, since what is dissolved gets new keys.
fn dissolve(subject: &Subject) -> Vec<Edit> {
    let graph = &subject.graph;
    let edits = |node: Node| match graph.kind(node) {
        NodeKind::Gamma => (0..graph.regions(node).len())
            .map(|arm| Edit::Dissolve(node, arm, Vec::new()))
            .collect(),
        NodeKind::Theta => {
            let at = |time| subject.numbers(graph.arguments(graph.body(node)), time);
            [at(LAST), at(SECOND), Vec::new()].map(|it| Edit::Dissolve(node, 0, it)).into()
        }
        NodeKind::Simple(Op::Call(_)) => vec![Edit::Inline(node)],
        _ => Vec::new(),
    };
    let mut edits: Vec<Edit> = nodes(graph).flat_map(edits).collect();
    edits.reverse();
    edits
}

/// Gives the users of an operation its first operand of the same type.
fn skip(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    let edit = |value: Value| {
        let node = graph.producer(value).filter(|&node| graph.op(node).is_some())?;
        let operand = graph.inputs(node).find(|&it| graph.ty(it) == graph.ty(value))?;
        Some(Edit::Replace(value, Source::Value(operand)))
    };
    computed(graph).filter_map(edit).collect()
}

fn share_constants(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    let mut first = HashMap::new();
    let edit = |node: Node| {
        let op = graph.op(node).filter(|op| matches!(op, Op::Const(..)))?;
        let value = graph.output(node, 0);
        let twin = *first.entry((graph.parent(node), op)).or_insert(value);
        (twin != value).then_some(Edit::Replace(value, Source::Value(twin)))
    };
    nodes(graph).filter_map(edit).collect()
}

/// Each value of each region, with the values that might stand for it.
fn substitutes(graph: &Graph) -> impl Iterator<Item = (Value, Vec<Value>)> {
    regions(graph).flat_map(move |region| {
        let values = data(graph, region);
        (0..values.len()).rev().map(move |at| (values[at], like(graph, values[at], &values[..at])))
    })
}

/// The nearest values that `value` is made from, and then other `earlier` ones of its type.
fn like(graph: &Graph, value: Value, earlier: &[Value]) -> Vec<Value> {
    let is_integer = |value: Value| graph.types().width(graph.ty(value)).is_some();
    let has_type = |&other: &Value| graph.ty(other) == graph.ty(value);
    // An address as a number is not the same from one run to the next.
    let is_steady = |&other: &Value| {
        let op = graph.producer(other).and_then(|node| graph.op(node));
        !matches!(op, Some(Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr, _)))
    };
    let mut found: IndexSet<Value> = makers(graph, value)
        .filter(|other| has_type(other) || is_integer(value) && is_integer(*other))
        .filter(|&other| graph.constant(other).is_none())
        .take(SUBSTITUTES)
        .collect();
    found.extend(earlier.iter().rev().take(REACH).copied().filter(has_type).take(SUBSTITUTES));
    found.into_iter().filter(is_steady).collect()
}

/// The data that `value` is made from, nearest first.
fn makers(graph: &Graph, value: Value) -> impl Iterator<Item = Value> {
    let mut found = IndexSet::from([value]);
    for index in 0..REACH {
        let Some(&value) = found.get_index(index) else { break };
        found.extend(
            graph.producer(value).into_iter().flat_map(|node| graph.inputs(node)).take(REACH),
        );
    }
    found.into_iter().skip(1).filter(|&value| !graph.ty(value).is_state())
}

fn substitute(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    let edits = |(value, others): (Value, Vec<Value>)| {
        let ty = graph.ty(value);
        let one = graph.types().width(ty).map(|it| Constant::Bits(Int::new(it, 1)));
        let constants = [Source::zero(graph, ty)].into_iter().chain(one.map(Source::Constant));
        let constants = constants.filter(move |_| graph.constant(value).is_none());
        let sources = others.into_iter().map(Source::Value).chain(constants);
        sources.map(move |source| Edit::Replace(value, source))
    };
    substitutes(graph).filter(|it| !is_unused(graph, it.0)).flat_map(edits).collect()
}

/// Changes one use of a value that has several, and gives a loop variable its own value next.
fn rewire(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for var in nodes(graph).filter(|&it| graph.is_theta(it)).flat_map(|it| graph.loop_vars(it)) {
        if !var.is_invariant() && !graph.ty(var.next).is_state() {
            let user = Use::Result(graph.region_of(var.next), var.index as u32 + 1);
            edits.push(Edit::Rewire(var.next, user, Source::Value(var.argument)));
        }
    }
    // Only an edit that frees a port can gain, and no other is worth a copy of the graph.
    let is_port = |user: &&Use| match **user {
        Use::Input(node, _) => graph.op(node).is_none(),
        Use::Result(..) => true,
    };
    for (value, others) in substitutes(graph).filter(|it| graph.users(it.0).len() > 1) {
        for &user in graph.users(value).iter().filter(is_port) {
            edits.extend(others.iter().map(|&it| Edit::Rewire(value, user, Source::Value(it))));
        }
    }
    edits
}

/// Drops parameters. A function that nothing calls returns what it would print, or less.
fn retype(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    let is_function = |&node: &Node| matches!(graph.kind(node), NodeKind::Lambda(_));
    // Notes speak of parameters by their places.
    let is_bare = |&node: &Node| graph.notes(node) == Notes::NONE;
    for function in graph.symbol_nodes().into_iter().filter(is_function).filter(is_bare) {
        let body = graph.body(function);
        let parameters = graph.arguments(body).iter().take_while(|&&it| !graph.ty(it).is_state());
        edits.extend(parameters.map(|&parameter| Edit::DropParameter(parameter)));
        let is_export = |user: &Use| matches!(*user, Use::Result(it, _) if it == graph.root());
        if graph.users(graph.output(function, 0)).iter().all(is_export) {
            edits.extend(results(graph, function));
        }
    }
    edits
}

/// Each of the last integers, with or without the calls that give nothing, and so only print.
fn results(graph: &Graph, function: Node) -> Vec<Edit> {
    let body = graph.body(function);
    let prints = |&node: &Node| {
        matches!(graph.op(node), Some(Op::Call(_))) && graph.ty(graph.output(node, 0)).is_state()
    };
    let calls: Vec<Node> = graph.nodes_within(body).filter(prints).collect();
    let is_integer = |&value: &Value| graph.types().width(graph.ty(value)).is_some();
    let values = data(graph, body).into_iter().rev().filter(is_integer).take(REACH).map(Some);
    let edits =
        |value| [calls.clone(), Vec::new()].map(|calls| Edit::Return(function, value, calls));
    [None].into_iter().chain(values).flat_map(edits).collect()
}

/// A fault in a pass may need a value, but not the chain of users that keeps it alive.
fn orphan(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    let is_end = |&node: &Node| {
        let is_idle = |&it: &Value| graph.ty(it).is_state() || is_unused(graph, it);
        graph.op(node).is_some() && graph.outputs(node).iter().all(is_idle)
    };
    nodes(graph).filter(is_end).map(Edit::Orphan).collect()
}

fn simplify_constants(Subject { graph, .. }: &Subject) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in nodes(graph) {
        let Some(&Op::Const(ty, ref constant)) = graph.op(node) else { continue };
        let zero = (!ty.is_state()).then(|| Constant::zero(graph.types(), ty));
        let sources = zero.into_iter().chain(simpler(constant)).map(Source::Constant);
        edits.extend(sources.map(|source| Edit::Replace(graph.output(node, 0), source)));
    }
    edits
}

/// Constants on the way to zero, the plainest first.
fn simpler(constant: &Constant) -> Vec<Constant> {
    match constant {
        Constant::Bits(bits) => {
            let number = bits.resize(64, true).to_i64().map_or(0, i128::from);
            let near = [number / 2, number - number.signum()].into_iter();
            let numbers = [1, -1, 2, 3, number as i8 as i128, 1 << (number.abs() | 1).ilog2()];
            let numbers = numbers.into_iter().chain(near.filter(|_| number.abs() <= 64));
            numbers.map(|number| Constant::Bits(Int::new(bits.width(), number))).collect()
        }
        Constant::Elements(elements) => {
            let map = |new: &dyn Fn(usize, &Int) -> i128| -> Constant {
                let element = |(at, old): (usize, &Constant)| match old {
                    Constant::Bits(bits) => Constant::Bits(Int::new(bits.width(), new(at, bits))),
                    _ => old.clone(),
                };
                elements.iter().enumerate().map(element).collect()
            };
            vec![map(&|_, _| 1), map(&|at, _| at as i128), map(&|_, old| old.bit(0).into())]
        }
        _ => Vec::new(),
    }
}
