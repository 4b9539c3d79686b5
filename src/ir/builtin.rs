//! The functions of `rivus.h`. In the graph they are calls of imports, known by their names.

use super::{Graph, Node, NodeKind, Signature, Type};

/// A function of `rivus.h`. None of them touches the program's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    /// `rv_input_*(party)`.
    Input { width: u32, signed: bool },
    /// `rv_reveal(value)`.
    Reveal,
    /// `rv_output(value)`.
    Output,
    /// `rv_output_to(party, value)`.
    OutputTo,
    /// `rv_loop_bound(iterations)`.
    LoopBound,
}

impl Builtin {
    /// The builtin that `node` imports. A declaration with another signature is none.
    pub(crate) fn imported_by(graph: &Graph, node: Node) -> Option<Builtin> {
        let NodeKind::Import(symbol) = graph.kind(node) else { return None };
        let input = |width: u32, signed: bool, ty: Type| {
            (Builtin::Input { width, signed }, &[Type::I32][..], Some(ty))
        };
        let (builtin, params, result) = match graph.text(symbol.name) {
            "rv_input_i8" => input(8, true, Type::I8),
            "rv_input_i16" => input(16, true, Type::I16),
            "rv_input_i32" => input(32, true, Type::I32),
            "rv_input_i64" => input(64, true, Type::I64),
            "rv_input_u8" => input(8, false, Type::I8),
            "rv_input_u16" => input(16, false, Type::I16),
            "rv_input_u32" => input(32, false, Type::I32),
            "rv_reveal" => (Builtin::Reveal, &[Type::I64][..], Some(Type::I64)),
            "rv_output" => (Builtin::Output, &[Type::I64][..], None),
            "rv_output_to" => (Builtin::OutputTo, &[Type::I32, Type::I64][..], None),
            "rv_loop_bound" => (Builtin::LoopBound, &[Type::I32][..], None),
            _ => return None,
        };
        let expected = Signature { params: params.into(), result, variadic: false };
        (graph.types().signature(symbol.ty) == Some(&expected)).then_some(builtin)
    }
}
