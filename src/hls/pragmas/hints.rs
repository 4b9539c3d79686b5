//! Reads clang's loop pragmas, which reach the graph as LLVM's loop metadata.

use super::directive::{Directive, Pipelining};
use crate::ir::{Graph, Node};

/// What the metadata of `theta` asks for.
pub(super) fn directives(graph: &Graph, theta: Node) -> Vec<Directive> {
    let hint = |name: &str| {
        let key = format!("\"llvm.loop.{name}\"");
        graph.read_notes(graph.notes(theta)).find_map(|(_, text)| Some(text.split_once(&key)?.1))
    };
    let number = |name| hint(name)?.trim_end_matches('}').rsplit(' ').next()?.parse::<u32>().ok();
    // Lanes, and groups of them that take turns, are copies of the body here.
    let factors = ["unroll.count", "vectorize.width", "interleave.count"].map(number);
    let factor = factors.into_iter().flatten().reduce(u32::saturating_mul);
    let unroll = match factor {
        _ if hint("unroll.full").or(hint("unroll.enable")).is_some() => Some(None),
        Some(2..) => Some(factor),
        _ => (factor.is_some() || hint("unroll.disable").is_some()).then_some(Some(1)),
    };
    let pipeline = match hint("pipeline.disable") {
        Some(_) => Some(Pipelining::Off),
        None => number("pipeline.initiationinterval").map(|it| Pipelining::On(Some(it.max(1)))),
    };
    unroll.map(Directive::Unroll).into_iter().chain(pipeline.map(Directive::Pipeline)).collect()
}
