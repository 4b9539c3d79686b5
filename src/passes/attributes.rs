//! What attributes forbid a pass to do. One that rivus does not know forbids everything.

use crate::analysis::calls::lambdas;
use crate::ir::{Attribute, Graph, Library, Name, Node};

/// LLVM handles vectors of up to so many bits, whatever a function asks for.
const ALWAYS_LEGAL_BITS: u32 = 256;

/// The functions that passes may change, each after those that it calls unless they are recursive.
pub(super) fn functions(graph: &Graph) -> Vec<Node> {
    let mut functions = lambdas(graph);
    // At `-O0` clang marks all functions `optnone`, which then is no wish of the source's.
    let is_marked = |&function: &Node| {
        let has = |attribute| graph.attributes(function).has(attribute);
        has(Attribute::FramePointer) && (has(Attribute::NoInline) || has(Attribute::AlwaysInline))
    };
    let is_unoptimized = functions.iter().all(is_marked);
    functions.retain(|&function| {
        let attributes = graph.attributes(function);
        !(attributes.has_unknown()
            || attributes.has(Attribute::Coroutine)
            || attributes.has(Attribute::OptNone) && !is_unoptimized)
    });
    functions
}

/// Whether a call, or the symbol that it names, has an attribute that passes `test`.
fn call_has(graph: &Graph, call: Node, test: impl Fn(Attribute) -> bool) -> bool {
    let has = |node: Node| graph.attributes(node).all().any(&test);
    graph.may_have(&test) && (has(call) || graph.callee(call).is_some_and(has))
}

/// Whether a call must stay the one copy of itself.
pub(super) fn is_unique(graph: &Graph, call: Node) -> bool {
    use Attribute::{Convergent, NoDuplicate, Unknown};
    call_has(graph, call, |it| matches!(it, Convergent | NoDuplicate | Unknown(_)))
}

/// Whether a call forbids copies of the function that it is in. A convergent call is in the same
/// company wherever its whole function goes.
pub(super) fn forbids_copies(graph: &Graph, call: Node) -> bool {
    call_has(graph, call, |it| matches!(it, Attribute::NoDuplicate | Attribute::Unknown(_)))
}

/// Whether a call does no more than hand over its operands.
pub(super) fn is_plain_call(graph: &Graph, call: Node) -> bool {
    !graph.attributes(call).all().any(|it| matches!(it, Attribute::ByVal(_)) || is_obscure(it))
}

/// Whether a call does no more than hand over its operands, and the copies that `callee` expects.
pub(super) fn is_plain_but_for_copies(graph: &Graph, call: Node, callee: Node) -> bool {
    let copies = |node| graph.attributes(node).copied().iter().map(|it| (it.argument, it.size));
    copies(call).eq(copies(callee)) && !graph.attributes(call).all().any(is_obscure)
}

/// Whether the frame of `function` is fixed for no other reason than its `byval` parameters.
pub(super) fn only_takes_copies(graph: &Graph, function: Node) -> bool {
    let attributes = graph.attributes(function);
    let reads_frame = |node: Node| {
        let name = graph.callee(node).map(|callee| graph.symbol_name(callee));
        name.and_then(|it| it.strip_prefix("llvm.")).is_some_and(Library::reads_frame)
    };
    !attributes.copied().is_empty()
        && !attributes.all().any(|it| it == Attribute::Naked || is_obscure(it))
        && !graph.nodes_within(graph.body(function)).any(reads_frame)
}

fn is_obscure(attribute: Attribute) -> bool {
    matches!(attribute, Attribute::CallerFrame(_) | Attribute::ReturnsTwice | Attribute::Unknown(_))
}

/// Whether the code of `callee` means the same, and is compiled as it asks, within `caller`.
pub(super) fn can_host(graph: &Graph, caller: Node, callee: Node) -> bool {
    let (outer, inner) = (graph.attributes(caller), graph.attributes(callee));
    let fits = |attribute: Attribute| match (binding(attribute), attribute) {
        (Binding::Both | Binding::Callee, _) => outer.has(attribute),
        (_, Attribute::Features(wanted)) => has_features(graph, caller, wanted),
        _ => true,
    };
    let suits = |attribute: Attribute| match (binding(attribute), attribute) {
        (Binding::Both | Binding::Caller, _) => inner.has(attribute),
        (_, Attribute::VectorWidth(bits)) => {
            let legal = bits.max(ALWAYS_LEGAL_BITS);
            inner.whole().all(|it| !matches!(it, Attribute::VectorWidth(it) if it > legal))
        }
        _ => true,
    };
    inner.whole().all(fits) && outer.whole().all(suits)
}

/// Which of two functions' attributes the other must have too, for one to be inlined in the other.
enum Binding {
    Neither,
    Callee,
    Caller,
    Both,
}

fn binding(attribute: Attribute) -> Binding {
    use Attribute::*;
    match attribute {
        Hint
        | Promise
        | Passing
        | NoUndef
        | NoAlias
        | Align(_)
        | NoSync
        | NoReturn
        | ArgumentMemory
        | NoInline
        | AlwaysInline
        | FramePointer
        | NoDuplicate
        | NoMerge
        | Convergent
        | NoBuiltin
        | Linkage(_)
        | Local
        | UnnamedAddress
        | ThreadLocal
        | ExternallyInitialized
        | Section(_)
        | Pragma
        | Triple(_)
        | SemanticInterposition
        | StartupAssembly => Binding::Neither,
        // These are compared by their arguments.
        Features(_) | VectorWidth(_) => Binding::Neither,
        // The inliner makes the copy.
        ByVal(_) => Binding::Neither,
        // These keep a function from being inlined at all.
        CallerFrame(_) | OptNone | Naked | ReturnsTwice | Coroutine => Binding::Neither,
        NullIsValid | NoBuiltins(_) | Restraint(_) => Binding::Callee,
        Licence(_) => Binding::Caller,
        StrictFloats | FlushesDenormals(_) | Mode(_) | UnknownSetting(_) | Unknown(_) => {
            Binding::Both
        }
    }
}

/// Whether `function` has each of the `wanted` features that is on, and none that is off.
fn has_features(graph: &Graph, function: Node, wanted: Name) -> bool {
    let features = |it| if let Attribute::Features(list) = it { Some(list) } else { None };
    let own = graph.attributes(function).whole().find_map(features);
    let has = |feature: &str| {
        let mut list = own.map_or("", |own| graph.text(own)).split(',');
        list.any(|it| it.strip_prefix('+') == Some(feature))
    };
    own == Some(wanted)
        || graph.text(wanted).split(',').all(|feature| match feature.split_at_checked(1) {
            Some(("+", feature)) => has(feature),
            Some((_, feature)) => !has(feature),
            None => true,
        })
}
