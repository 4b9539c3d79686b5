//! Constant data that mentions no symbol.

use std::sync::Arc;

use super::{Int, Type, TypeKind, Types};

/// A constant, to be read with a type. Data that holds an address is built from nodes instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constant {
    /// LLVM's poison.
    Poison,
    /// Any value. As a state, it is one that orders nothing.
    Undef,
    /// A null pointer, or an array, vector or struct of zeros.
    Zero,
    /// An integer, the encoding of a float, or the arm that a control value picks (32 bits wide).
    Bits(Int),
    /// An array of `i8`.
    Bytes(Arc<[u8]>),
    /// The elements of an array, vector or struct.
    Elements(Arc<[Constant]>),
}

impl Constant {
    /// The zero of `ty`, in its one valid spelling.
    pub fn zero(types: &Types, ty: Type) -> Constant {
        Constant::scalar_width(types, ty).map_or(Constant::Zero, |w| Constant::Bits(Int::new(w, 0)))
    }

    /// The bits of a scalar.
    pub fn as_bits(&self) -> Option<&Int> {
        if let Constant::Bits(bits) = self { Some(bits) } else { None }
    }

    /// Whether it, or any part of it, is poison.
    pub(crate) fn holds_poison(&self) -> bool {
        match self {
            Constant::Elements(elements) => elements.iter().any(Constant::holds_poison),
            other => *other == Constant::Poison,
        }
    }

    /// The element at `index` of a constant of the array, vector or struct type `ty`.
    pub fn element(&self, types: &Types, ty: Type, index: u64) -> Option<Constant> {
        let (element, _) = types.element(ty, index)?;
        match self {
            Constant::Poison | Constant::Undef => Some(self.clone()),
            Constant::Zero => Some(Constant::zero(types, element)),
            Constant::Bits(_) => None,
            Constant::Bytes(bytes) => {
                Some(Constant::Bits(Int::new(8, (*bytes.get(index as usize)?).into())))
            }
            Constant::Elements(elements) => elements.get(index as usize).cloned(),
        }
    }

    /// The elements of a constant of type `ty`, with their types.
    pub(crate) fn elements(
        &self,
        types: &Types,
        ty: Type,
    ) -> impl Iterator<Item = (Type, Constant)> {
        (0..).map_while(move |at| Some((types.element(ty, at)?.0, self.element(types, ty, at)?)))
    }

    /// The width of the [`Constant::Bits`] that spell a constant of type `ty`, if they do.
    pub(crate) fn scalar_width(types: &Types, ty: Type) -> Option<u32> {
        match types.kind(ty) {
            TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Control(_) => {
                types.bits(ty).map(|bits| bits as u32)
            }
            _ => None,
        }
    }

    pub(crate) fn has_type(&self, types: &Types, ty: Type) -> bool {
        match self {
            Constant::Undef => types.signature(ty).is_none(),
            Constant::Poison => !ty.is_state() && types.signature(ty).is_none(),
            Constant::Zero => types.is_pointer(ty) || types.element_count(ty).is_some(),
            Constant::Bits(bits) => {
                Constant::scalar_width(types, ty) == Some(bits.width())
                    && types.arms(ty).is_none_or(|arms| bits.to_u64() < Some(arms.into()))
            }
            Constant::Bytes(bytes) => {
                *types.kind(ty) == TypeKind::Array(bytes.len() as u64, Type::I8)
            }
            Constant::Elements(elements) => {
                types.element_count(ty) == Some(elements.len() as u64)
                    && elements.iter().zip(0..).all(|(element, index)| {
                        types.element(ty, index).is_some_and(|(ty, _)| element.has_type(types, ty))
                    })
            }
        }
    }
}

/// The elements of an array, vector or struct.
impl FromIterator<Constant> for Constant {
    fn from_iter<I: IntoIterator<Item = Constant>>(elements: I) -> Constant {
        Constant::Elements(elements.into_iter().collect())
    }
}
