//! Decides how each parameter and variable of a kernel is reached, and marks its graph so.

use hashbrown::HashSet;

use super::sharing::{self, Context, Sharing, Survey};
use super::variables::{Exposure, is_variable};
use super::{inline, outermost_address, overlap};
use crate::error::{Error, Result};
use crate::hls::interface::{self, Protocol};
use crate::hls::memory::{Object, Reach, is_restricted};
use crate::hls::symbol_name;
use crate::ir::{Graph, Node, NodeKind, Type};
use crate::passes::Pipeline;
use crate::passes::catalog::*;

/// The key of the module's note that says why there is a shared memory.
const REASON: &str = "hls.shared";

/// `kernel` is cut from `program`, and exports the variables of `exposure`.
pub(super) fn decide(
    kernel: &mut Graph,
    program: &Graph,
    top: Node,
    exposure: &Exposure,
) -> Result {
    // Only an address can make two things overlap.
    let has_no_address = |index| interface::asked(kernel, index) == Some(Protocol::Stream);
    let restricted = pointers(program, top)
        .filter(|&index| is_restricted(program, top, index) || has_no_address(index));
    let mut restricted: HashSet<Object> = restricted.map(Object::Parameter).collect();
    let context = Context { open: &exposure.open, restricted: &restricted };
    let survey = settled_survey(kernel, top, &context)?;
    let wires =
        pointers(program, top).filter(|&it| interface::asked(kernel, it) == Some(Protocol::Wire));
    restricted.extend(wires.map(Object::Parameter).filter(|&it| survey.is_scalar_output(it)));
    let overlapping = overlap::find(program, top, &survey, &restricted);
    let on_bus = on_bus(kernel, &survey, exposure, &restricted);
    let Survey { mut shared, volatile, .. } = survey;
    shared.extend(overlapping.into_iter().chain(on_bus));
    for variable in exposure.variables(program) {
        // What is volatile can be seen and changed while a call runs.
        if !volatile.contains(&Object::Node(variable)) {
            exposure.reach(kernel, variable).mark(kernel, variable);
        }
    }
    share_variables(kernel, &shared);
    let is_shared = |index: usize| shared.iter().any(|s| s.object == Object::Parameter(index));
    let is_stream = |&index: &usize| interface::asked(kernel, index) == Some(Protocol::Stream);
    let streams: Vec<Object> =
        pointers(program, top).filter(is_stream).map(Object::Parameter).collect();
    if let Some(Sharing { line, reason, .. }) =
        shared.iter().find(|it| streams.contains(&it.object))
    {
        return Err(Error::new(format!("a stream has no address, but {reason}")).at(line.clone()));
    }
    let separate: Vec<usize> = pointers(program, top).filter(|&index| !is_shared(index)).collect();
    kernel.restrict_parameters(top, &separate);
    if let Some(Sharing { line, reason, .. }) = shared.first() {
        let place = line.as_ref().map(|at| format!(" at line {}", at.line)).unwrap_or_default();
        let notes = kernel.with_note(kernel.module_notes(), REASON, &format!("{reason}{place}"));
        kernel.set_module_notes(notes);
    }
    Ok(())
}

/// On a bus, the caller chooses addresses. Whatever is not `restrict` may then overlap.
fn on_bus(
    kernel: &Graph,
    survey: &Survey,
    exposure: &Exposure,
    restricted: &HashSet<Object>,
) -> Vec<Sharing> {
    let general = interface::general(kernel);
    let is_there = |object: &Object| match *object {
        Object::Parameter(index) => {
            interface::asked_of_array(kernel, index).unwrap_or(general) == Protocol::Axi
                && !restricted.contains(object)
        }
        Object::Node(node) => {
            general == Protocol::Axi
                && kernel.has_node(node)
                && Reach::of(kernel, node, exposure.open.contains(&node)) == Reach::Port
                && (survey.volatile.contains(object)
                    || matches!(kernel.kind(node), NodeKind::Import(_))
                    || exposure.reach(kernel, node) == Reach::Port)
        }
    };
    let mut objects: Vec<Object> = survey.used.keys().copied().filter(is_there).collect();
    objects.sort_unstable();
    let may_overlap = matches!(objects[..], [Object::Parameter(_), _, ..])
        && objects.iter().any(|object| survey.written.contains(object));
    let reason = "pointers on a bus may overlap, unless they are `restrict`";
    objects
        .into_iter()
        .filter(|_| may_overlap)
        .map(|object| Sharing { object, line: None, reason })
        .collect()
}

/// Why a kernel has a shared memory, in words.
pub(in crate::hls) fn reason_for_sharing(kernel: &Graph) -> Option<&str> {
    kernel.note(kernel.module_notes(), REASON)
}

/// A variable that is shared may hold pointers from outside, so the survey repeats until no more
/// are.
fn settled_survey(kernel: &Graph, top: Node, context: &Context) -> Result<Survey> {
    let mut graph = kernel.clone();
    graph.restrict_parameters(top, &pointers(kernel, top).collect::<Vec<_>>());
    inline(&mut graph, symbol_name(kernel, top))?;
    Pipeline::of(&[PROMOTE, SCCP, FOLD, DNE]).run(&mut graph)?;
    sharing::compare_differences(&mut graph, top);
    Pipeline::of(&[DNE]).run(&mut graph)?;
    let mut shared = Vec::new();
    loop {
        let mut survey = sharing::survey(&graph, top, context)?;
        let is_settled = !share_variables(&mut graph, &survey.shared);
        shared.append(&mut survey.shared);
        if is_settled {
            return Ok(Survey { shared, ..survey });
        }
    }
}

/// Marks and exports the variables among `shared`. Tells if any was not so before.
fn share_variables(graph: &mut Graph, shared: &[Sharing]) -> bool {
    let mut has_changed = false;
    for sharing in shared {
        if let Object::Node(node) = sharing.object
            && graph.has_node(node)
            && is_variable(graph, node)
            && Reach::of(graph, node, false) != Reach::Shared
        {
            Reach::Shared.mark(graph, node);
            let address = outermost_address(graph, node);
            let is_exported = graph.results(graph.root()).any(|export| export == address);
            if !is_exported && matches!(graph.kind(node), NodeKind::Delta(_)) {
                graph.push_result(graph.root(), address);
            }
            has_changed = true;
        }
    }
    has_changed
}

/// The indices of the pointer parameters.
fn pointers(graph: &Graph, function: Node) -> impl Iterator<Item = usize> {
    let arguments = graph.arguments(graph.body(function));
    let parameters = arguments.iter().take_while(|&&argument| !graph.ty(argument).is_state());
    parameters.enumerate().filter(|&(_, &p)| graph.ty(p) == Type::PTR).map(|(index, _)| index)
}
