//! Reads clang's loop pragmas, which reach the graph as LLVM's loop metadata.

use indexmap::IndexSet;

use super::directive::{Directive, MOST_INTERVAL, Pipelining};
use super::notes::LOOP;
use super::options::Parsed;
use crate::ir::{Graph, Node};

/// What the metadata of `theta` asks for.
pub(super) fn directives(graph: &Graph, theta: Node) -> Vec<Parsed<Directive>> {
    let all = metadata(graph, theta);
    let hint = |name: &str| {
        let key = format!("\"llvm.loop.{name}\"");
        all.iter().find_map(|text| Some(text.split_once(&key)?.1))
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
        None => number("pipeline.initiationinterval")
            .map(|it| Pipelining::On(Some(it.clamp(1, MOST_INTERVAL)))),
    };
    let asked = unroll.map(Directive::Unroll).into_iter().chain(pipeline.map(Directive::Pipeline));
    let is_on = |name| hint(name).is_some_and(|it| it.contains("true"));
    let refusals = [
        (is_on("distribute.enable"), "rivus does not follow `distribute`"),
        (
            hint("unroll_and_jam.enable").or(hint("unroll_and_jam.count")).is_some(),
            "rivus does not follow `unroll_and_jam`",
        ),
        (is_on("vectorize.enable") && unroll.is_none(), "it names no width"),
    ];
    asked.map(Ok).chain(refusals.iter().filter(|it| it.0).map(|it| Err(it.1.to_owned()))).collect()
}

/// Its own, and all that those refer to. Clang nests what is to follow another transform.
fn metadata(graph: &Graph, theta: Node) -> IndexSet<&str> {
    let own = graph.read_notes(graph.notes(theta)).filter(|it| it.0 == LOOP);
    let (mut all, mut next) = (IndexSet::from_iter(own.map(|it| it.1)), 0);
    while let Some(&text) = all.get_index(next) {
        let names = text
            .split([' ', ',', '{', '}'])
            .filter(|it| it.starts_with('!') && it[1..].parse::<u32>().is_ok());
        let defines = |name| {
            graph
                .read_notes(graph.module_notes())
                .find_map(|it| it.1.strip_prefix(name)?.strip_prefix(" = "))
        };
        all.extend(names.filter_map(defines));
        next += 1;
    }
    all
}
