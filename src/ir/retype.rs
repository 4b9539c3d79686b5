//! Gives every float of a graph the integer type of its width.

use hashbrown::HashMap;

use super::{Graph, NodeKind, Signature, StructType, Type, TypeKind, Types, deeper};

impl Graph {
    /// Constants and layouts keep their bits. The graph is valid again once the caller has replaced
    /// each operation on floats.
    pub(crate) fn retype_floats(&mut self) {
        let (mut types, mut known) = (self.types().clone(), HashMap::new());
        let mut retype = |ty: &mut Type| *ty = as_integers(&mut types, *ty, &mut known);
        self.values.values_mut().for_each(|value| retype(&mut value.ty));
        for node in self.nodes.values_mut() {
            if let NodeKind::Simple(op) = &mut node.kind
                && let Some(ty) = op.stated_type()
            {
                retype(ty);
            }
        }
        for node in self.symbol_nodes() {
            self.symbol_mut(node).into_iter().for_each(|symbol| retype(&mut symbol.ty));
        }
        *self.types_mut() = types;
    }
}

fn as_integers(types: &mut Types, ty: Type, known: &mut HashMap<Type, Type>) -> Type {
    if let Some(&new) = known.get(&ty) {
        return new;
    }
    let old = types.kind(ty).clone();
    let mut inner = |ty: Type| deeper(|| as_integers(types, ty, known));
    let kind = match old {
        TypeKind::Float(kind) if kind.bits() <= 64 => TypeKind::Int(kind.bits()),
        TypeKind::Array(count, of) => TypeKind::Array(count, inner(of)),
        TypeKind::Vector(count, of) => TypeKind::Vector(count, inner(of)),
        TypeKind::Struct(record) => {
            let fields: Vec<Type> = record.fields.iter().copied().map(inner).collect();
            // A name stands for one list of fields.
            TypeKind::Struct(StructType {
                name: record.name.filter(|_| fields == record.fields),
                fields,
                packed: record.packed,
            })
        }
        TypeKind::Function(Signature { params, result, variadic }) => {
            let params = params.into_iter().map(&mut inner).collect();
            TypeKind::Function(Signature { params, result: result.map(inner), variadic })
        }
        other => other,
    };
    *known.entry(ty).or_insert(types.intern(kind))
}
