//! What address a `gep` computes.

use smallvec::SmallVec;

use super::{Graph, Node, Op, TypeKind, Value};

/// A `gep`'s address: `base + offset + Σ index × stride`, with each index read as signed and the
/// sum taken modulo the pointer's width.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub base: Value,
    pub offset: i64,
    /// Each index that is not a constant of the `gep`'s region, with its stride in bytes.
    pub terms: SmallVec<[(Value, u64); 2]>,
    /// For each term, the length of the array that it is an index into. The first index has none.
    pub lengths: SmallVec<[Option<u64>; 2]>,
}

impl Graph {
    /// The address that `node` computes, if it is a `gep` whose indices follow its type.
    pub(crate) fn address(&self, node: Node) -> Option<Address> {
        let &Op::Gep(mut ty) = self.op(node)? else { return None };
        let types = self.types();
        let (terms, lengths) = Default::default();
        let mut address = Address { base: self.input(node, 0), offset: 0, terms, lengths };
        for (level, index) in self.inputs(node).skip(1).enumerate() {
            let length = types.element_count(ty).filter(|_| level > 0);
            match *types.kind(ty) {
                _ if level == 0 => {}
                TypeKind::Array(_, element) | TypeKind::Vector(_, element) => ty = element,
                _ => {
                    let (field, offset) = types.element(ty, self.field_index(index)?)?;
                    (ty, address.offset) = (field, address.offset.wrapping_add(offset as i64));
                    continue;
                }
            }
            let stride = types.size(ty);
            match self.constant_bits(index).and_then(|index| index.to_i64()) {
                Some(count) => {
                    address.offset = address.offset.wrapping_add(count.wrapping_mul(stride as i64))
                }
                None => {
                    address.terms.push((index, stride));
                    address.lengths.push(length);
                }
            }
        }
        Some(address)
    }

    /// A field is named by a constant, which may be passed in, or repeated across a vector.
    fn field_index(&self, index: Value) -> Option<u64> {
        let constant = self.constant(self.source(index))?;
        let lane = constant.element(self.types(), self.ty(index), 0);
        lane.as_ref().unwrap_or(constant).as_bits()?.to_u64()
    }
}
