//! The edits that make a candidate. They need not leave a valid graph: the verifier sorts them out.
//!
//! An edit names parts of the graph that it was listed for. Copies keep their keys, so it also
//! applies to later graphs, for as long as those parts are there.

use super::signature;
use super::sweep::Spared;
use crate::ir::{
    CastOp, Constant, Flags, Graph, Node, NodeKind, Notes, Op, Region, Router, Traits, Type, Use,
    Value,
};

#[derive(Clone)]
pub(super) enum Edit {
    Unexport(Value),
    /// Drops the node, or those of its ports, that nothing uses.
    Release(Node),
    /// Takes the states around a node, and gives its users these values.
    Bypass(Node, Vec<(Value, Source)>),
    /// Removes a node whose data nothing uses, and keeps its operands as dead code.
    Orphan(Node),
    /// Puts one region of a gamma or theta in the node's place, with these values for arguments.
    Dissolve(Node, usize, Vec<(Value, Source)>),
    Inline(Node),
    Replace(Value, Source),
    /// Changes one use of the value.
    Rewire(Value, Use, Source),
    /// Has a function return another value or none, and bypasses these calls.
    Return(Node, Option<Value>, Vec<Node>),
    /// Removes a function's unused parameter, and the argument of each call.
    DropParameter(Value),
    Strip(Node, Remark),
    StripModuleNotes,
}

/// What takes a value's place.
#[derive(Clone)]
pub(super) enum Source {
    Constant(Constant),
    /// An earlier value of the same region. An integer is resized to fit.
    Value(Value),
}

/// What a node carries besides its operation.
#[derive(Clone, Copy)]
pub(super) enum Remark {
    Flags,
    Notes,
    Traits,
    Location,
}

impl Edit {
    /// Whether the parts that the edit names are still there.
    pub(super) fn suits(&self, graph: &Graph) -> bool {
        match *self {
            Edit::Unexport(value) | Edit::DropParameter(value) => graph.has_value(value),
            Edit::Release(node)
            | Edit::Bypass(node, _)
            | Edit::Orphan(node)
            | Edit::Dissolve(node, ..)
            | Edit::Inline(node)
            | Edit::Strip(node, _) => graph.has_node(node),
            Edit::Replace(value, ref source) => graph.has_value(value) && source.is_there(graph),
            Edit::Rewire(value, user, ref source) => {
                graph.has_value(value)
                    && graph.users(value).contains(&user)
                    && source.is_there(graph)
            }
            Edit::Return(function, value, ref calls) => {
                calls.iter().chain([&function]).all(|&node| graph.has_node(node))
                    && value.is_none_or(|value| graph.has_value(value))
            }
            Edit::StripModuleNotes => true,
        }
    }

    /// Edits a graph that it [suits](Edit::suits), or gives up halfway.
    pub(super) fn apply(&self, graph: &mut Graph, spared: &mut Spared) -> Option<()> {
        match *self {
            Edit::Unexport(address) => {
                let exports: Vec<Value> = graph.results(graph.root()).collect();
                graph.retain_results(graph.root(), |index| exports[index] != address);
            }
            Edit::Release(node) => spared.release(graph, node),
            Edit::Bypass(node, ref values) => bypass(graph, node, values)?,
            Edit::Orphan(node) => {
                spared.spare(graph.inputs(node));
                bypass(graph, node, &[])?;
            }
            Edit::Dissolve(node, region, ref values) => {
                for (argument, source) in values {
                    graph.has_value(*argument).then(|| replace(graph, *argument, source));
                }
                dissolve(graph, node, region);
            }
            Edit::Inline(call) => inline(graph, call)?,
            Edit::Replace(old, ref source) => replace(graph, old, source)?,
            Edit::Rewire(old, user, ref source) => {
                let new = source.instead_of(graph, old)?;
                graph.set_origin(user, new);
            }
            Edit::Return(function, value, ref calls) => {
                signature::set_result(graph, function, value);
                calls.iter().try_for_each(|&call| bypass(graph, call, &[]))?;
            }
            Edit::DropParameter(parameter) => signature::drop_parameter(graph, parameter)?,
            Edit::Strip(node, Remark::Flags) => graph.set_flags(node, Flags::empty()),
            Edit::Strip(node, Remark::Notes) => graph.set_notes(node, Notes::NONE),
            Edit::Strip(node, Remark::Traits) => graph.symbol_mut(node)?.traits = Traits::empty(),
            Edit::Strip(node, Remark::Location) => graph.set_location(node, None),
            Edit::StripModuleNotes => graph.set_module_notes(Notes::NONE),
        }
        Some(())
    }
}

impl Source {
    pub(super) fn zero(graph: &Graph, ty: Type) -> Source {
        Source::Constant(Constant::zero(graph.types(), ty))
    }

    fn is_there(&self, graph: &Graph) -> bool {
        !matches!(*self, Source::Value(value) if !graph.has_value(value))
    }

    /// This as a value with the type and the region of `old`.
    fn instead_of(&self, graph: &mut Graph, old: Value) -> Option<Value> {
        let (region, ty) = (graph.region_of(old), graph.ty(old));
        let (op, operand) = match *self {
            Source::Constant(ref constant) => (Op::Const(ty, constant.clone()), None),
            Source::Value(new) if graph.ty(new) == ty => return Some(new),
            Source::Value(new) => {
                let [from, to] = [graph.ty(new), ty].map(|ty| graph.types().width(ty));
                (Op::Cast(CastOp::resizing(from?, to?, false)?, ty), Some(new))
            }
        };
        let node = graph.try_add_op(region, op, operand.as_slice()).ok()?;
        Some(graph.output(node, 0))
    }
}

fn replace(graph: &mut Graph, old: Value, source: &Source) -> Option<()> {
    let new = source.instead_of(graph, old)?;
    graph.divert(old, new);
    Some(())
}

/// An output that `values` does not list becomes what the node was given, or else zero.
fn bypass(graph: &mut Graph, node: Node, values: &[(Value, Source)]) -> Option<()> {
    for (index, output) in graph.outputs(node).to_vec().into_iter().enumerate() {
        let ty = graph.ty(output);
        let source = match values.iter().find(|pair| pair.0 == output) {
            Some((_, source)) => source.clone(),
            None if graph.is_theta(node) => Source::Value(graph.input(node, index)),
            None if ty.is_state() => {
                let before = graph.inputs(node).rfind(|&input| graph.ty(input) == ty);
                before.map_or(Source::Constant(Constant::Undef), Source::Value)
            }
            None => Source::zero(graph, ty),
        };
        replace(graph, output, &source)?;
    }
    graph.remove_node(node);
    Some(())
}

fn dissolve(graph: &mut Graph, node: Node, region: usize) {
    let entries: Vec<Value> = graph.inputs(node).skip(graph.is_gamma(node).into()).collect();
    substitute(graph, node, graph.regions(node)[region], &entries);
}

fn inline(graph: &mut Graph, call: Node) -> Option<()> {
    let callee = graph.callee(call).filter(|&it| matches!(graph.kind(it), NodeKind::Lambda(_)))?;
    let is_well_typed = graph.op(call) == Some(&Op::Call(graph.symbol(callee)?.ty));
    if !is_well_typed || graph.enclosing_symbol(call) == Some(callee) {
        return None;
    }
    let (mut arguments, mut router) =
        (Vec::from_iter(graph.inputs(call).skip(1)), Router::default());
    for entry in graph.inputs(callee).collect::<Vec<_>>() {
        arguments.push(router.route(graph, graph.source(entry), graph.parent(call))?);
    }
    let body = graph.body(callee);
    (arguments.len() == graph.arguments(body).len())
        .then(|| substitute(graph, call, body, &arguments))
}

/// Puts a copy of `region` in the place of `node`, whose outputs become the last of its results.
fn substitute(graph: &mut Graph, node: Node, region: Region, arguments: &[Value]) {
    let results = graph.copy_region(region, graph.parent(node), arguments);
    for (output, result) in graph.outputs(node).to_vec().into_iter().rev().zip(results.iter().rev())
    {
        graph.divert(output, *result);
    }
    graph.remove_node(node);
}
