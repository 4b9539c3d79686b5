//! The keys under which the reader leaves notes for the writer, and the flags. The graph gives some
//! of them a meaning, in `ir/attributes/spelling.rs`.

use crate::ir::{BinaryOp, CastOp, Flags, Op};

// On the module. Headers, types and trailers hold one top-level entity each, and may repeat.
/// Which syntax the input used: `TYPED_POINTERS`, and the operations with `recent_flags`.
pub(super) const DIALECT: &str = "dialect";
pub(super) const TYPED_POINTERS: &str = "typed-pointers";
/// The input had no data layout, so the output has none.
pub(super) const LAYOUT: &str = "layout";
/// The source file's name, the triple, module assembly or a comdat.
pub(super) const HEADER: &str = "header";
/// Metadata, or an attribute group that a foreign function uses.
pub(super) const TRAILER: &str = "trailer";

/// On the module, a type's definition. On a node, its type as spelled with typed pointers.
pub(super) const TYPE: &str = "type";

// On symbols.
/// Without it, an export is external and any other definition internal.
pub(super) const LINKAGE: &str = "linkage";
/// The words after the linkage, such as the visibility.
pub(super) const PREFIX: &str = "prefix";
/// Whether a function's address is significant.
pub(super) const UNNAMED: &str = "unnamed";
/// The section, the comdat and the like.
pub(super) const SUFFIX: &str = "suffix";
/// The metadata attached to a function or variable.
pub(super) const ATTACHED: &str = "attached";
/// The whole definition of a foreign symbol.
pub(super) const TEXT: &str = "text";

// On functions and calls. `param.N` has a parameter's attributes, and `param.N.type` its type.
pub(super) const CONVENTION: &str = "cc";
pub(super) const ATTRIBUTES: &str = "attributes";
pub(super) const PARAM: &str = "param";
/// `param.N.byval` has the number of bytes of which the callee gets a copy.
pub(super) const BYVAL: &str = "byval";
pub(super) const RESULT: &str = "result";
pub(super) const RESULT_TYPE: &str = "result.type";
/// How many parameters there were, if the attributes speak of them.
pub(super) const ARITY: &str = "arity";
pub(super) const TAIL: &str = "tail";

/// On atomic operations, the synchronization scope.
pub(super) const SCOPE: &str = "scope";

// On thetas.
/// One operand of the loop's metadata. It may repeat.
pub(super) const LOOP: &str = "loop";
/// The one operand that is not noted: a theta says it by holding no `progress`.
pub(super) const MUST_PROGRESS: &str = "!{!\"llvm.loop.mustprogress\"}";
/// The loop had several entries, and its first branch only picks among them.
pub(super) const IRREDUCIBLE: &str = "irreducible";

pub(super) const FAST: Flags = Flags::REASSOC
    .union(Flags::NNAN)
    .union(Flags::NINF)
    .union(Flags::NSZ)
    .union(Flags::ARCP)
    .union(Flags::CONTRACT)
    .union(Flags::AFN);

/// The words for flags, in the order in which they are written.
pub(super) const FLAG_WORDS: [(&str, Flags); 16] = [
    ("inbounds", Flags::INBOUNDS),
    ("nusw", Flags::NUSW),
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
    ("fast", FAST),
    ("reassoc", Flags::REASSOC),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
    ("arcp", Flags::ARCP),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::AFN),
];

/// The flags that LLVM 14 does not know on `op`. Passes may add them, so the writer drops them
/// from operations whose name the dialect does not list.
pub(super) fn recent_flags(op: &Op) -> Flags {
    match op {
        Op::Binary(BinaryOp::Or) => Flags::DISJOINT,
        Op::Gep(_) => Flags::NUSW | Flags::NUW,
        Op::Compare(_) => Flags::SAMESIGN,
        Op::Cast(CastOp::Trunc, _) => Flags::NUW | Flags::NSW,
        Op::Cast(CastOp::ZExt | CastOp::UiToFp, _) => Flags::NNEG,
        Op::Cast(CastOp::FpExt | CastOp::FpTrunc, _) => FAST,
        _ => Flags::empty(),
    }
}

/// Whether a function's attribute stops being true when a parameter is dropped or replaced.
pub(super) fn names_parameters(attribute: &str) -> bool {
    !attribute.starts_with('"') && attribute.contains("argmem")
        || attribute.starts_with("allocsize")
}
