//! What a back end can honour of attributes and linkages.
//!
//! Both see the whole program, run it on one thread, and link nothing to it. So they agree, and one
//! exhaustive match decides for both: a new attribute does not compile until it is placed here.

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use crate::ir::{Attribute, Graph, Linkage, Node, NodeKind, Refusal, Section, Traits, TypeKind};

pub(crate) type Symbols = IndexSet<Node, DefaultHashBuilder>;

/// The `roots`, and all symbols whose addresses they can come to use.
pub(crate) fn reached(graph: &Graph, roots: impl IntoIterator<Item = Node>) -> Symbols {
    let (mut symbols, mut next) = (Symbols::from_iter(roots), 0);
    while let Some(&node) = symbols.get_index(next) {
        next += 1;
        let is_used = |&(input, _): &(usize, _)| {
            let body = graph.regions(node).first();
            body.is_none_or(|&body| !graph.users(graph.entry_argument(body, input)).is_empty())
        };
        let used = graph.inputs(node).enumerate().filter(is_used);
        symbols.extend(used.filter_map(|(_, address)| graph.symbol_node(address)));
    }
    symbols
}

/// Refuses the first symbol that `function` reaches whose address or contents are not known.
/// A function's other attributes matter only if it is called.
pub(crate) fn check_symbols(graph: &Graph, function: Node) -> Result<(), Refusal> {
    let matters =
        |&node: &Node| node == function || !graph.is_function(node) || is_weak(graph, node);
    reached(graph, [function]).into_iter().filter(matters).try_for_each(|node| check(graph, node))
}

/// Refuses a call of `callee` that cannot be made as the source means it.
pub(crate) fn check_call(graph: &Graph, call: Node, callee: Node) -> Result<(), Refusal> {
    match [call, callee].into_iter().find_map(|node| objection(graph, node)) {
        Some(what) => Err(Refusal::new(graph, call, what)),
        None => Ok(()),
    }
}

/// Refuses a symbol that has something which cannot be honoured.
pub(crate) fn check(graph: &Graph, symbol: Node) -> Result<(), Refusal> {
    objection(graph, symbol).map_or(Ok(()), |what| Err(Refusal::new(graph, symbol, what)))
}

/// A phrase for what cannot be honoured of a symbol or call.
fn objection(graph: &Graph, node: Node) -> Option<String> {
    let name = graph.symbol_name(node);
    if is_weak(graph, node) {
        return Some(format!("the weak declaration of `{name}`, which only a linker can settle,"));
    }
    let word = graph.attributes(node).all().find_map(|it| refused_word(graph, node, it))?;
    Some(match graph.symbol(node) {
        Some(_) => format!("the attribute `{word}` of `{name}`"),
        None => format!("the attribute `{word}` of this call"),
    })
}

fn is_weak(graph: &Graph, node: Node) -> bool {
    matches!(graph.kind(node), NodeKind::Import(symbol)
        if symbol.traits.contains(Traits::INTERPOSABLE)
            && !graph.attributes(node).has(Attribute::ExternallyInitialized))
}

fn refused_word(graph: &Graph, node: Node, attribute: Attribute) -> Option<&str> {
    use Attribute::*;
    match attribute {
        // These concern a processor's code, or promise what a back end need not use.
        Hint | Promise | Passing | NoUndef | NoAlias | Align(_) | NoSync | NoReturn
        | ArgumentMemory => None,
        NoInline | AlwaysInline | OptNone | FramePointer | NoDuplicate | NoMerge | Pragma => None,
        Mode(_) | Restraint(_) | Licence(_) | Features(_) | VectorWidth(_) | Triple(_) => None,
        NoBuiltin | NoBuiltins(_) => None,
        // There is one thread, and no other module.
        Convergent | ThreadLocal | Local | UnnamedAddress | SemanticInterposition => None,
        // `passes::link` spells these out, and `Graph::constructors` refuses the rest of the kind.
        ByVal(_) | StartupAssembly => None,
        Section(self::Section::Plain | self::Section::Startup(_)) => None,
        Section(self::Section::Constructors(_) | self::Section::Destructors(_)) => None,
        // Nothing can change the rounding mode, and the evaluator refuses a number that is flushed.
        StrictFloats | FlushesDenormals(_) => None,
        // No object is at address 0, so an access there is out of bounds like any other.
        NullIsValid => None,
        Linkage(linkage) => {
            use self::Linkage::*;
            match linkage {
                External | Internal | Private | AvailableExternally | Appending | Common => None,
                Linkonce | LinkonceOdr | Weak | WeakOdr => None,
                ExternWeak => Some("extern_weak"),
            }
        }
        // What such a variable starts with comes from outside anyway.
        ExternallyInitialized if matches!(graph.kind(node), NodeKind::Import(_)) => None,
        ExternallyInitialized => Some("externally_initialized"),
        Naked => Some("naked"),
        ReturnsTwice => Some("returns_twice"),
        Coroutine => Some("presplitcoroutine"),
        CallerFrame(word) | UnknownSetting(word) | Unknown(word) => Some(graph.text(word)),
    }
}

/// Whether a back end may put the body of `callee` in the place of `call`, and lose no refusal.
pub(crate) fn may_inline(graph: &Graph, call: Node, callee: Node) -> bool {
    let has_floats = || {
        let mut values = graph.nodes_within(graph.body(callee)).flat_map(|it| graph.inputs(it));
        let types = graph.types();
        values.any(|it| matches!(types.kind(types.lanes(graph.ty(it)).1), TypeKind::Float(_)))
    };
    objection(graph, call).is_none()
        && objection(graph, callee).is_none()
        && !(graph.flushes_denormals(callee) && !graph.flushes_denormals(call) && has_floats())
}
