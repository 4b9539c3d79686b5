//! Works out what the library's functions on strings give for constants.

use super::call::{Replacement, arguments, import, result};
use crate::analysis::induction::known_int;
use crate::analysis::memory::Places;
use crate::ir::{Constant, Graph, Node, Op, Type, Value};
use crate::passes::memory::edit::displace;
use crate::passes::memory::initializer::constant_bytes;

/// Longer strings are left to the library.
const LONGEST: usize = 4096;

/// The bytes from `pointer` on, for as long as they are known to be constant.
fn bytes(graph: &Graph, pointer: Value) -> impl Iterator<Item = u8> {
    let mut places = Places::default();
    let place = (graph.ty(pointer) == Type::PTR).then(|| places.of(graph, pointer));
    let start =
        place.filter(|it| places.is_plain(it.base)).map(|it| (places.pointer(it.base), it.offset));
    start.into_iter().flat_map(|(base, offset)| constant_bytes(graph, base, offset)).take(LONGEST)
}

/// The constant string at `pointer`, without its final 0.
pub(super) fn string(graph: &Graph, pointer: Value) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    bytes(graph, pointer).inspect(|&byte| text.push(byte)).find(|&byte| byte == 0)?;
    text.pop();
    Some(text)
}

pub(super) fn fold(graph: &mut Graph, call: Node, name: &str) -> Option<()> {
    let ty = graph.ty(result(graph, call)?);
    let number = |value: Value| known_int(graph, value)?.to_u64();
    let known = match (name, &arguments(graph, call)[..]) {
        ("strlen", &[text]) => string(graph, text)?.len() as i128,
        ("strcmp", &[a, b]) => difference(graph, [a, b], u64::MAX, true)?,
        ("strncmp", &[a, b, most]) => difference(graph, [a, b], number(most)?, true)?,
        ("memcmp" | "bcmp", &[a, b, most]) => difference(graph, [a, b], number(most)?, false)?,
        ("strchr" | "strrchr", &[text, byte]) if ty == Type::PTR => {
            return search(graph, call, text, number(byte)? as u8, name == "strrchr");
        }
        ("strcpy" | "strcat", &[to, from]) if [ty, graph.ty(to)] == [Type::PTR; 2] => {
            return copy(graph, call, [to, from], name == "strcat");
        }
        _ => return None,
    };
    graph.types().width(ty).filter(|&width| width >= 16)?;
    let mut code = Replacement::of(graph, call);
    let known = code.int(ty, known);
    code.finish(Some(known));
    Some(())
}

/// How the first two bytes that differ do, within the first `most`.
fn difference(graph: &Graph, [a, b]: [Value; 2], most: u64, ends_at_zero: bool) -> Option<i128> {
    let mut pairs = bytes(graph, a).zip(bytes(graph, b));
    for _ in 0..most {
        let (a, b) = pairs.next()?;
        if a != b || a == 0 && ends_at_zero {
            return Some(i128::from(a) - i128::from(b));
        }
    }
    Some(0)
}

fn search(graph: &mut Graph, call: Node, text: Value, byte: u8, is_last: bool) -> Option<()> {
    let bytes = [string(graph, text)?, vec![0]].concat();
    let mut places = (0..bytes.len()).filter(|&at| bytes[at] == byte);
    let found = match if is_last { places.next_back() } else { places.next() } {
        Some(at) => displace(graph, text, at as i64),
        None => graph.add_value(graph.parent(call), Op::Const(Type::PTR, Constant::Zero), &[]),
    };
    Replacement::of(graph, call).finish(Some(found));
    Some(())
}

fn copy(graph: &mut Graph, call: Node, [to, from]: [Value; 2], appends: bool) -> Option<()> {
    let length = string(graph, from)?.len() + 1;
    let size = graph.types().layout().pointer_bits(0);
    let size = graph.types_mut().int(size);
    let strlen = if appends { Some(import(graph, "strlen", &[Type::PTR], size)?) } else { None };
    let mut code = Replacement::of(graph, call);
    let end = strlen.map_or(to, |strlen| {
        let used = code.call(strlen, &[to]);
        let end = code.add(Op::Gep(Type::I8), &[to, used]);
        code.graph.output(end, 0)
    });
    code.copy(end, from, length);
    code.finish(Some(to));
    Some(())
}
