//! The dimensions of an array, and the banks into which a pragma cuts them.

use serde::{Deserialize, Serialize};

use super::directive::{Split, Style};
use super::options::Parsed;
use crate::ir::{Type, TypeKind, Types};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Shape {
    /// The bytes in an element.
    pub element: u64,
    /// From the outermost dimension in. That one has 0 if it is not known.
    pub lengths: Vec<u64>,
}

impl Shape {
    /// A struct with one field, such as `std::array`, counts as that field.
    pub fn of(types: &Types, mut ty: Type) -> Shape {
        let mut lengths = Vec::new();
        loop {
            ty = match types.kind(ty) {
                &TypeKind::Array(length, element) => {
                    lengths.push(length);
                    element
                }
                TypeKind::Struct(record) if record.fields.len() == 1 => record.fields[0],
                _ => return Shape { element: types.size(ty), lengths },
            };
        }
    }

    /// For each dimension that is cut, the bytes that stay together and the number of banks.
    pub fn banks(&self, Split { style, dimension }: Split) -> Parsed<Vec<(u64, u32)>> {
        let (rank, dimension) = (self.lengths.len(), dimension as usize);
        if rank == 0 {
            return Err("the variable is no array".into());
        }
        if dimension > rank {
            return Err(format!("the array has no dimension {dimension}"));
        }
        let cut = |index: usize| {
            let inner = self.lengths[index + 1..].iter();
            let stride = inner.fold(self.element.max(1), |all, &it| all.saturating_mul(it.max(1)));
            let (run, banks) = match (style, self.lengths[index]) {
                (Style::Cyclic(factor), 0) => (1, factor.into()),
                (_, 0) => return Err("the length of that dimension is not known".to_owned()),
                (Style::Cyclic(factor), length) => (1, length.min(factor.into())),
                (Style::Block(factor), length) => {
                    (length.div_ceil(factor.into()), length.min(factor.into()))
                }
                (Style::Complete, length) => (1, length),
            };
            Ok((stride.saturating_mul(run), u32::try_from(banks).unwrap_or(u32::MAX)))
        };
        let chosen = (0..rank).filter(|index| dimension == 0 || dimension == index + 1);
        let cuts: Vec<(u64, u32)> = chosen.map(cut).collect::<Parsed<_>>()?;
        Ok(cuts.into_iter().filter(|&(_, banks)| banks > 1).collect())
    }
}
