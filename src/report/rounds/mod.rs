//! The rounds of a secure computation: what each waits for, and their timeline.

mod timeline;

use super::scene::{Atlas, Item, Mark, Port, Scene, SceneId, Shape, Wire, WireKind};
use crate::diagnostic::counted;
use crate::ir::Graph;
use crate::mpc::{RoundKind, Trace};
pub(super) use timeline::timeline;

/// Adds the scenes with a node for each share of a round, and returns the outermost.
pub(super) fn dependences(graph: &Graph, trace: &Trace, atlas: &mut Atlas) -> SceneId {
    let mut scene = Scene::default();
    for (round, number) in trace.rounds.iter().zip(1..) {
        for share in &trace.shares[round.shares.clone()] {
            let (values, line) =
                (values(round.kind, share.values), share.location.map(|at| graph.resolve(at)));
            let place = line.as_ref().map_or(String::new(), |line| format!(", line {}", line.line));
            let mark = share.is_critical.then_some(Mark::Critical);
            let tip = counted(share.instructions, "instruction");
            let item = Item::new(Shape::Operation, format!("round {number}: {values}{place}"));
            let to =
                scene.push(Item { tip, line, mark, id: format!("r{}", scene.items.len()), ..item });
            for &from in &share.sources {
                scene.wires.push(Wire {
                    from: Port::of(from),
                    to: Port::of(to),
                    kind: WireKind::Value,
                    mark: mark.filter(|_| trace.shares[from].is_critical),
                    name: format!("round {}", trace.round_of(from) + 1),
                });
            }
        }
    }
    atlas.add(scene)
}

/// Such as `64 ANDs`.
fn values(kind: RoundKind, count: u64) -> String {
    let noun = match kind {
        RoundKind::Truncate => "truncation",
        RoundKind::Input | RoundKind::Share => "ring input",
        RoundKind::InputBits => "binary input",
        RoundKind::Permute => "shuffled word",
        RoundKind::Product => "product",
        RoundKind::And => "AND",
        RoundKind::Open => "ring opening",
        RoundKind::OpenBits => "opened bit",
        RoundKind::OpenTo => "private output",
    };
    counted(count, noun)
}
