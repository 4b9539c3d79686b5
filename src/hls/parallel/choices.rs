//! Says what a design makes of each busy loop.

use super::design::{Design, Shape};
use super::plan::Space;
use crate::hls::draft::Draft;
use crate::hls::outcome::Choice;
use crate::ir::Node;

/// The limit is left empty if the loop itself has none.
pub(super) fn of(space: &Space, design: &Design, draft: &Draft) -> Vec<Choice> {
    space.busy().into_iter().map(|leaf| choice(space, design, draft, leaf)).collect()
}

fn choice(space: &Space, design: &Design, draft: &Draft, leaf: usize) -> Choice {
    let (survey, theta) = (&space.survey, space.survey.leaves[leaf]);
    let line = |theta: Node| survey.graph.location(theta).map(|it| it.line);
    // The nearest loop that has this factor, and the factor.
    let factor = |of: fn(&Shape) -> u64| {
        let around = survey.loops_around(theta).filter(|&it| space.clashes((theta, it)));
        let shaped = around.filter_map(|it| Some((it, design.shapes.get(&it)?)));
        let mut factors = shaped.map(|(theta, shape)| (line(theta), of(shape)));
        factors.find(|&(_, factor)| factor > 1).unwrap_or((None, 1))
    };
    let (lanes_line, lanes) = factor(|it| it.lanes);
    let (interleaved_line, interleaved) = factor(|it| it.turns);
    let windows = design.windows.get(&theta).into_iter().flat_map(|it| &space.windows[it].windows);
    let window = windows.map(|it| it.taps.len()).sum();
    let innermost = draft.loops.iter().filter(|it| it.leaf == Some(leaf)).max_by_key(|it| it.depth);
    let limit = match innermost.and_then(|it| it.limit.clone()) {
        Some(limit) => limit,
        None if window > 0 => "the port that feeds its line buffers".to_owned(),
        None => String::new(),
    };
    Choice { line: line(theta), lanes, lanes_line, interleaved, interleaved_line, window, limit }
}
