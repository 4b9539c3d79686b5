//! What `#pragma HLS` and clang's loop pragmas ask for.
//!
//! Each is parsed, attached to its loop, function or variable, and kept there as a note of the
//! kernel. The step that acts on one says so with [`honour`], or else why not with [`refuse`]. Any
//! other that still stands at the end gets a warning too.

mod attach;
mod directive;
mod hints;
mod notes;
mod options;
mod parse;
mod promises;
mod reached;
mod shape;
mod variables;

pub(super) use self::attach::{Attached, left_out};
use self::directive::Split;
pub(super) use self::directive::{
    Directive, Inlining, Kind, Medium, Operator, Pipelining, Ports, Promise, Resource, Storage,
    Stream,
};
pub(super) use self::notes::{
    Note, Subject, copy_to_loop, copy_to_module, has_any, of, of_functions, rewrite, warnings,
};
pub(super) use self::promises::{Claim, promises};
pub(super) use self::reached::plain_name;
use crate::ir::{Attribute, BinaryOp, Graph, Node, Op};
use crate::passes::PINNED;

const UNROLLED: &str = "hls.pragma.unrolled";

/// Whether a pragma has decided the shape of a loop, so that nothing else may change it.
pub(super) fn is_directed(graph: &Graph, theta: Node) -> bool {
    graph.attributes(theta).has(Attribute::Pragma)
}

/// What `pipeline` asks of a loop or a function.
pub(super) fn pipelining(graph: &Graph, node: Node) -> Option<Pipelining> {
    last(graph, node, |it| if let Directive::Pipeline(how) = it { Some(how) } else { None })
}

/// The interval that it names.
pub(super) fn interval(graph: &Graph, node: Node) -> Option<u32> {
    if let Pipelining::On(interval) = pipelining(graph, node)? { interval } else { None }
}

/// How often a loop usually runs, by `loop_tripcount`.
pub(super) fn tripcount(graph: &Graph, theta: Node) -> Option<u64> {
    last(graph, theta, |it| if let Directive::Tripcount(count) = it { Some(count) } else { None })
}

/// Whether a function or loop has `dataflow`, or a loop is in or is called from one that has.
pub(super) fn is_dataflow(graph: &Graph, node: Node) -> bool {
    notes::of(graph, node.into()).any(|it| it.directive == Directive::Dataflow)
}

/// What `stream` asks of a variable.
pub(super) fn stream(graph: &Graph, variable: impl Into<Subject>) -> Option<Stream> {
    last(graph, variable, |it| if let Directive::Stream(how) = it { Some(how) } else { None })
}

/// What `bind_storage` asks of a variable.
pub(super) fn storage(graph: &Graph, variable: impl Into<Subject>) -> Option<Storage> {
    last(graph, variable, |it| if let Directive::Storage(how) = it { Some(how) } else { None })
}

/// Whether each element of an array is to be a register.
pub(super) fn is_registers(graph: &Graph, array: Node) -> bool {
    let shapes =
        of(graph, array.into()).filter(|it| matches!(it.directive, Directive::Partition(_)));
    let elements = shapes.map(|it| it.shape.lengths.into_iter().fold(1, u64::saturating_mul)).max();
    let banks = partitions(graph, array)
        .map(|all| all.iter().map(|it| it.1.into()).fold(1, u64::saturating_mul));
    banks.zip(elements).is_some_and(|(banks, elements)| banks >= elements)
        || storage(graph, array).is_some_and(|it| it.medium == Some(Medium::Registers))
}

/// The cuts of `array_partition`, each as `(granule, banks)`: the byte at `offset` is in the bank
/// `offset / granule % banks`. There are none if the pragma asks to keep the array whole.
pub(super) fn partitions(graph: &Graph, array: impl Into<Subject>) -> Option<Vec<(u64, u32)>> {
    cuts(graph, array.into(), |it| if let Directive::Partition(it) = it { Some(*it) } else { None })
}

/// The same for `array_reshape`, whose banks lie side by side in one wide word.
pub(super) fn reshapes(graph: &Graph, array: impl Into<Subject>) -> Option<Vec<(u64, u32)>> {
    cuts(graph, array.into(), |it| if let Directive::Reshape(it) = it { Some(*it) } else { None })
}

/// Records that pragmas have made long bodies of the loops of `kernel`.
pub(super) fn note_unrolling(kernel: &mut Graph) {
    notes::add_to_module(kernel, UNROLLED, &());
}

pub(super) fn has_unrolled(kernel: &Graph) -> bool {
    kernel.note(kernel.module_notes(), UNROLLED).is_some()
}

/// Keeps the products that `bind_op` speaks of from being rewritten into others.
pub(super) fn pin_products(graph: &mut Graph) {
    let mut bindings = of_functions(graph);
    bindings.retain(|it| matches!(it.directive, Directive::Operator(_)));
    let is_bound = |&node: &Node| {
        graph.op(node) == Some(&Op::Binary(BinaryOp::Mul))
            && bindings.iter().any(|it| it.covers(graph, node))
    };
    for product in Vec::from_iter(graph.nodes_within(graph.root()).filter(is_bound)) {
        notes::add(graph, product, (PINNED, ""));
    }
}

/// Records that the circuit does what the pragmas of this kind ask of `subject`.
pub(super) fn honour(kernel: &mut Graph, subject: impl Into<Subject>, kind: Kind) {
    sites(kernel, subject.into(), kind).iter().for_each(|site| site.honour(kernel));
}

/// Records that it cannot, even if it does so elsewhere. The warning ends in `reason`.
pub(super) fn refuse(kernel: &mut Graph, subject: impl Into<Subject>, kind: Kind, reason: &str) {
    sites(kernel, subject.into(), kind).iter().for_each(|site| site.refuse(kernel, reason));
}

/// Gives `node` the pragmas of the variable that it stands for.
pub(super) fn copy(graph: &mut Graph, variable: Node, node: Node) {
    let own: Vec<notes::Note> = notes::of(graph, variable.into()).collect();
    own.iter().for_each(|note| note.write(graph, node.into()));
}

fn sites(graph: &Graph, subject: Subject, kind: Kind) -> Vec<notes::Site> {
    notes::of(graph, subject)
        .filter(|it| Kind::from(&it.directive) == kind)
        .map(|it| it.site)
        .collect()
}

fn last<T>(
    graph: &Graph,
    subject: impl Into<Subject>,
    pick: impl Fn(Directive) -> Option<T>,
) -> Option<T> {
    notes::of(graph, subject.into()).filter_map(|it| pick(it.directive)).last()
}

fn cuts(
    graph: &Graph,
    array: Subject,
    pick: impl Fn(&Directive) -> Option<Split>,
) -> Option<Vec<(u64, u32)>> {
    let each = notes::of(graph, array).filter_map(|it| it.shape.banks(pick(&it.directive)?).ok());
    let mut all = each.reduce(|all, own| [all, own].concat())?;
    // Of two cuts at one granule, the finer is kept.
    all.sort_unstable_by(|a, b| b.cmp(a));
    all.dedup_by_key(|it| it.0);
    Some(all)
}
