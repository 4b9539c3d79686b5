//! Makes operations of the calls of `math.h`, and of LLVM's intrinsics on floats.

use super::calls::{calls_of, operands, settle};
use crate::arith::Format;
use crate::ir::{
    Condition, Flags, FloatOp, Graph, Logic, Math, MathCall, Node, Op, Type, TypeKind, Value, Words,
};

pub(crate) fn spell_out(graph: &mut Graph) {
    for (call, function) in calls_of(graph, MathCall::named) {
        replace(graph, call, |logic, arguments| spell(logic, call, function, arguments));
    }
    for (call, ()) in calls_of(graph, |name| name.starts_with("llvm.is.fpclass.").then_some(())) {
        replace(graph, call, classify);
    }
}

fn replace(
    graph: &mut Graph,
    call: Node,
    build: impl FnOnce(&mut Logic, &[Value]) -> Option<Value>,
) {
    let (arguments, states) = operands(graph, call);
    let mut logic = Logic::new(graph, graph.parent(call));
    logic.location = logic.graph.location(call);
    if let Some(result) = build(&mut logic, &arguments) {
        settle(graph, call, Some(result), states);
    }
}

fn format(graph: &Graph, ty: Type) -> Option<Format> {
    let &TypeKind::Float(kind) = graph.types().kind(ty) else { return None };
    Format::new(kind, Flags::empty())
}

fn spell(logic: &mut Logic, call: Node, function: MathCall, arguments: &[Value]) -> Option<Value> {
    let graph = &*logic.graph;
    let (types, result) =
        (Vec::from_iter(arguments.iter().map(|&it| graph.ty(it))), graph.ty(graph.output(call, 0)));
    let format = format(graph, graph.types().lanes(*types.first()?).1)
        .filter(|_| function.takes(&types, result))?;
    let (flags, two) = (graph.flags(call), 1 << (format.width() - 2));
    let is_two =
        |it: &Value| graph.constant_bits(graph.source(*it)).and_then(|it| it.to_u64()) == Some(two);
    if function == MathCall::Plain(Math::Pow) && is_two(&arguments[1]) {
        return Some(logic.node(Op::Float(FloatOp::FMul), flags, &[arguments[0]; 2])[0]);
    }
    Some(function.spell(arguments, result, |op, operands| {
        let flags = if matches!(op, Op::Cast(..)) { Flags::empty() } else { flags };
        logic.node(op, flags, operands)[0]
    }))
}

/// Whether a float is in one of the classes of a mask: signalling and quiet NaNs, then the others
/// from least to greatest.
fn classify(logic: &mut Logic, arguments: &[Value]) -> Option<Value> {
    let &[float, mask] = arguments else { return None };
    let (format, mask) =
        (format(logic.graph, logic.graph.ty(float))?, logic.graph.constant_bits(mask)?.to_u64()?);
    let (bits, width) = (logic.as_integer(float), format.width() - 1);
    let (magnitude, negative) = (logic.fit(bits, width), logic.bits(bits, width, 1));
    let (normal, infinity) = format.limits();
    // The least magnitude of each kind, and its classes if it is positive and if it is negative.
    let kinds = [
        (1, [7, 4]),
        (normal, [8, 3]),
        (infinity, [9, 2]),
        (infinity + 1, [0, 0]),
        (infinity + normal / 2, [1, 1]),
    ];
    let accepts = |logic: &mut Logic, classes: [u32; 2]| {
        let [positive, other] = classes.map(|class| logic.int(1, mask >> class & 1));
        logic.choose(negative, other, positive)
    };
    let zero = accepts(logic, [6, 5]);
    Some(kinds.into_iter().fold(zero, |lesser, (least, classes)| {
        let (least, own) = (logic.int(width, least), accepts(logic, classes));
        let is_less = logic.compare(Condition::Ult, &magnitude, &least);
        logic.choose(is_less, lesser, own)
    }))
}
