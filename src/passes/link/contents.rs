//! Turns what a run has left in memory into the first contents of variables.

use num_bigint::{BigInt, Sign};

use super::{fresh_names, heap};
use crate::interp::{Constructed, Home, Image};
use crate::ir::{
    Constant, Graph, Int, Node, NodeKind, Op, StructType, Symbol, Type, TypeKind, Types, Value,
};

/// Within a [`Graph::relink`]. A block of the heap becomes a variable of its own.
pub(super) fn install(graph: &mut Graph, objects: &[Constructed]) {
    let mut names = fresh_names(graph, "heap");
    let mut variable = |object: &Constructed| {
        object.variable.unwrap_or_else(|| {
            let name = graph.intern(&names.next().expect("the numbers do not run out"));
            let ty = bytes_type(graph, object.bytes.len());
            let symbol = Symbol { align: heap::ALIGN, ..Symbol::new(name, ty) };
            graph.add_symbol(graph.root(), NodeKind::Delta, symbol)
        })
    };
    let deltas: Vec<Node> = objects.iter().map(&mut variable).collect();
    for (object, &delta) in objects.iter().zip(&deltas) {
        clear(graph, delta);
        let old = graph.symbol(delta).expect("a variable has a symbol").ty;
        let contents = match typed(graph.types(), old, &object.bytes) {
            Some(constant) if is_faithful(graph.types(), old, &constant, object) => {
                graph.add_value(graph.body(delta), Op::Const(old, constant), &[])
            }
            _ => pieces(graph, delta, object, &deltas),
        };
        graph.push_result(graph.body(delta), contents);
        let (ty, natural) = (graph.ty(contents), graph.types().align(old) as u32);
        let symbol = graph.symbol_mut(delta).expect("a variable has a symbol");
        (symbol.ty, symbol.align) = (ty, if symbol.align == 0 { natural } else { symbol.align });
    }
}

fn clear(graph: &mut Graph, delta: Node) {
    let body = graph.body(delta);
    graph.retain_results(body, |_| false);
    graph.bottom_up(body).into_iter().for_each(|node| graph.remove_node(node));
    graph.retain_inputs(delta, |_| false);
    graph.retain_arguments(body, |_| false);
}

/// The `ty` that `bytes` start with, unless it needs an address.
fn typed(types: &Types, ty: Type, bytes: &[u8]) -> Option<Constant> {
    let bytes = &bytes[..types.store_size(ty) as usize];
    match *types.kind(ty) {
        _ if bytes.iter().all(|&byte| byte == 0) => Some(Constant::zero(types, ty)),
        TypeKind::Array(_, Type::I8) => Some(Constant::Bytes(bytes.into())),
        TypeKind::Array(..) | TypeKind::Struct(_) => (0..)
            .map_while(|index| types.element(ty, index))
            .map(|(element, offset)| typed(types, element, &bytes[offset as usize..]))
            .collect(),
        _ => {
            let width = Constant::scalar_width(types, ty)?;
            Some(Constant::Bits(Int::from_big(width, &BigInt::from_bytes_le(Sign::Plus, bytes))))
        }
    }
}

/// A union may hold an address in an integer, or data in its type's padding.
fn is_faithful(types: &Types, ty: Type, constant: &Constant, object: &Constructed) -> bool {
    object.addresses.is_empty() && object.bytes.starts_with(&Image::of(types, ty, constant).bytes)
}

/// The object as its addresses and the bytes between them.
fn pieces(graph: &mut Graph, delta: Node, object: &Constructed, deltas: &[Node]) -> Value {
    let (body, mut parts, mut done) = (graph.body(delta), Vec::new(), 0);
    let bytes = |graph: &mut Graph, bytes: &[u8]| {
        let ty = bytes_type(graph, bytes.len());
        let op = Op::Const(ty, Constant::Bytes(bytes.into()));
        (!bytes.is_empty()).then(|| graph.add_value(body, op, &[]))
    };
    for address in &object.addresses {
        parts.extend(bytes(graph, &object.bytes[done..address.at]));
        let symbol = match address.home {
            Home::Symbol(node) => node,
            Home::Block(index) => deltas[index],
        };
        let entry = graph.add_entry(delta, graph.output(symbol, 0));
        let mut pointer = graph.entry_argument(body, entry);
        if address.offset != 0 {
            let offset = graph.add_int(body, Type::I64, address.offset.into());
            pointer = graph.add_value(body, Op::Gep(Type::I8), &[pointer, offset]);
        }
        parts.push(pointer);
        done = address.at + graph.types().size(Type::PTR) as usize;
    }
    parts.extend(bytes(graph, &object.bytes[done..]));
    if let [whole] = parts[..] {
        return whole;
    }
    let fields = parts.iter().map(|&part| graph.ty(part)).collect();
    let record = TypeKind::Struct(StructType { name: None, fields, packed: true });
    let ty = graph.types_mut().intern(record);
    graph.add_value(body, Op::Aggregate(ty), &parts)
}

fn bytes_type(graph: &mut Graph, length: usize) -> Type {
    graph.types_mut().intern(TypeKind::Array(length as u64, Type::I8))
}
