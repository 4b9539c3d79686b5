//! The functions of `rivus.h`. In the graph they are calls of imports, known by their names.

use super::{FloatKind, Graph, Node, NodeKind, Signature, Type, TypeKind};

/// What the bits of an input or an output mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Notation {
    Integer,
    /// A real, with so many bits after the point.
    Fixed(u8),
    /// A `float` or a `double`.
    Float,
}

/// A function of `rivus.h` that does not touch the program's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    /// `rv_input_*(party)`.
    Input { width: u32, signed: bool, notation: Notation },
    /// `rv_reveal(value)`.
    Reveal,
    /// `rv_output(value)` or `rv_output_real(value)`.
    Output(Notation),
    /// `rv_output_to(party, value)`.
    OutputTo,
    /// `rv_loop_bound(iterations)`.
    LoopBound,
    /// `rv_random(bits)`.
    Random,
    /// `rv_public_input()`.
    PublicInput,
    /// `rv_public_length(capacity)`.
    PublicLength,
}

impl Builtin {
    /// What the functions on reals become in fixed point. The bits after the point follow, and for
    /// an input those in all.
    pub(crate) const FIXED_INPUT: &str = "rivus.input.";
    pub(crate) const FIXED_OUTPUT: &str = "rivus.output.";

    /// What the source calls it, for messages.
    pub(crate) fn name_before_fixed_point(self) -> Option<&'static str> {
        match self {
            Builtin::Input { notation: Notation::Fixed(_), .. } => Some("rv_input_f*"),
            Builtin::Output(Notation::Fixed(_)) => Some("rv_output_real"),
            _ => None,
        }
    }

    /// The builtin that `node` imports. A declaration with another signature is none.
    pub(crate) fn imported_by(graph: &Graph, node: Node) -> Option<Builtin> {
        let NodeKind::Import(symbol) = graph.kind(node) else { return None };
        let input = |width: u32, signed: bool, ty: Type| {
            (
                Builtin::Input { width, signed, notation: Notation::Integer },
                &[Type::I32][..],
                Some(ty),
            )
        };
        let own = graph.types().signature(symbol.ty)?;
        let is = |ty: &Type, kind| *graph.types().kind(*ty) == TypeKind::Float(kind);
        let real = |width: u32, notation: Notation, ty: Type| {
            (Builtin::Input { width, signed: true, notation }, &[Type::I32][..], Some(ty))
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
            "rv_output" => (Builtin::Output(Notation::Integer), &[Type::I64][..], None),
            "rv_output_to" => (Builtin::OutputTo, &[Type::I32, Type::I64][..], None),
            "rv_loop_bound" => (Builtin::LoopBound, &[Type::I32][..], None),
            "rv_random" => (Builtin::Random, &[Type::I32][..], Some(Type::I64)),
            "rv_public_input" => (Builtin::PublicInput, &[][..], Some(Type::I64)),
            "rv_public_length" => (Builtin::PublicLength, &[Type::I32][..], Some(Type::I32)),
            "rv_input_f32" => {
                real(32, Notation::Float, own.result.filter(|it| is(it, FloatKind::Float))?)
            }
            "rv_input_f64" => {
                real(64, Notation::Float, own.result.filter(|it| is(it, FloatKind::Double))?)
            }
            "rv_output_real" if matches!(&own.params[..], [ty] if is(ty, FloatKind::Double)) => {
                (Builtin::Output(Notation::Float), &own.params[..], None)
            }
            name if let Some(point) = name.strip_prefix(Builtin::FIXED_OUTPUT) => (
                Builtin::Output(Notation::Fixed(point.parse().ok().filter(|&it| it < 64)?)),
                &[Type::I64][..],
                None,
            ),
            name if let Some(sizes) = name.strip_prefix(Builtin::FIXED_INPUT) => {
                let (point, bits) = sizes.split_once('.')?;
                let (ty, bits) = (own.result?, bits.parse().ok()?);
                let room = graph.types().width(ty).filter(|&it| it <= 64)?;
                let point =
                    point.parse().ok().filter(|&it| u32::from(it) < bits && bits <= room)?;
                real(bits, Notation::Fixed(point), ty)
            }
            _ => return None,
        };
        let expected = Signature { params: params.into(), result, variadic: false };
        (*own == expected).then_some(builtin)
    }
}

/// What an array that `rv_store` has stored must have in common with one that `rv_load` fills.
pub(crate) struct StoredLayout<'a> {
    pub name: &'a [u8],
    pub count: u64,
    /// The bytes of an element, negated if it is signed.
    pub kind: i64,
}

impl StoredLayout<'_> {
    pub(crate) const MISMATCH: &'static str =
        "what is stored here has another name, length or type, or comes from different runs";

    /// A hash that is never 0. Stored shares hold it, so it must never change; `rivus.h` has it
    /// too.
    pub(crate) fn tag(&self) -> i64 {
        let parts = self.name.iter().map(|&byte| byte.into()).chain([self.count, self.kind as u64]);
        let hash = parts.fold(0xcbf2_9ce4_8422_2325, |hash: u64, part: u64| {
            (hash ^ part).wrapping_mul(0x100_0000_01b3)
        });
        (hash | 1).cast_signed()
    }

    /// The bits of an element, if that is a size of integers.
    pub(crate) fn width(&self) -> Option<u32> {
        matches!(self.kind.unsigned_abs(), 1 | 2 | 4 | 8)
            .then(|| 8 * self.kind.unsigned_abs() as u32)
    }
}
