//! Keeps a cell in a variable while a loop runs: it is loaded before, and stored after if the loop
//! changes it.
//!
//! The address must not change, and nothing else in the loop may write the cell, nor read it if it
//! changes. The accesses are pointed at a new `alloca`, which is then promoted.
//!
//! In `if (c) *count += 1` the cell may not exist. Such a cell can be kept *lazily*: the first
//! access that runs fetches it, and it is written back only if it was changed. That takes two
//! flags.
//!
//! In `*sum += a[i]` another load may read the cell. For a processor it is then *written through*:
//! the stores stay, and only the cell's own loads go.

mod find;
mod lift;

pub(super) use find::extent;

use self::find::{Finder, Lazy};
use crate::analysis::Analyses;
use crate::analysis::dependence::DependenceTest;
use crate::ir::{Graph, Node};
use crate::passes::CostModel;
use crate::passes::memory::promote::promote;
use crate::passes::motion::functions;

pub(crate) fn run(graph: &mut Graph, functions: &[Node], analyses: &Analyses, model: CostModel) {
    keep(graph, functions, analyses, None, model == CostModel::Instructions);
}

/// For a target on which an access costs far more than a flag: also keeps cells lazily, and asks
/// the dependence test. `is_inert` tells the calls that touch no cell on that target.
pub(crate) fn run_lazily(graph: &mut Graph, is_inert: fn(&Graph, Node) -> bool) {
    keep(graph, &functions(graph), &Analyses::default(), Some(is_inert), false);
}

fn keep(
    graph: &mut Graph,
    functions: &[Node],
    analyses: &Analyses,
    is_inert: Option<fn(&Graph, Node) -> bool>,
    writes_through: bool,
) {
    let (pointers, effects) = (analyses.pointers(graph), analyses.effects(graph));
    let ranges = is_inert.map(|_| analyses.ranges(graph));
    let find = |&function: &Node| {
        let test = ranges.map(|ranges| DependenceTest::new(graph, ranges));
        let lazy = is_inert.zip(test).map(|(is_inert, test)| Lazy { is_inert, test });
        (function, Finder::new(graph, pointers, effects, lazy, writes_through).cells(function))
    };
    for (function, cells) in functions.iter().map(find).collect::<Vec<_>>() {
        let allocas = lift::lift(graph, &cells);
        promote(graph, function, &allocas);
    }
}
