//! Prepares a function whose ladders of branches must not nest all the way.
//!
//! A symbol has an argument in each region on the way to its use, so *n* early returns that each
//! call a function of their own have *n*² of them, as do *n* that each leave a value for the end.
//! Structuring can cut a ladder into a row of short ones, and does that best if all its rungs jump
//! straight to its end.

use std::ops::RangeInclusive;

use super::cfg::{Action, Edge, Function, Operand, Var};
use crate::llvm::flow::Flow;

/// With more symbols than this, a function has its ladders cut.
const MOST_SYMBOLS: usize = 512;
/// So does one with more values than this that are read more than so many blocks after their first
/// write.
const MOST_FAR_VALUES: usize = 64;
const FAR: usize = 128;
/// How deep each piece nests. Each such value has a port on every rung, so many of them get short
/// pieces.
const RUNGS: RangeInclusive<usize> = 8..=32;
const FAR_PORTS: usize = 8192;
/// A block that passes on more values than this stays, since each edge into it would copy them.
const MOST_COPIES: usize = 16;

/// How deep the pieces nest, if a function that names this many symbols might have too many ports
/// with whole ladders.
pub(super) fn rungs(function: &Function, flow: &Flow, symbols: usize) -> Option<usize> {
    let far = if flow.order.len() > FAR { far_values(function, flow) } else { 0 };
    (symbols > MOST_SYMBOLS || far > MOST_FAR_VALUES)
        .then(|| (FAR_PORTS / far.max(1)).clamp(*RUNGS.start(), *RUNGS.end()))
}

fn far_values(function: &Function, flow: &Flow) -> usize {
    let mut spans = vec![(usize::MAX, 0); function.variables.len()];
    for (rank, block) in flow.order.iter().map(|&it| &function.blocks[it]).enumerate() {
        let copies = block.edges.iter().flat_map(|edge| &edge.copies);
        let results = block.instructions.iter().filter_map(|it| Some((it.result?, rank)));
        let phis = block
            .edges
            .iter()
            .flat_map(|edge| edge.copies.iter().map(|copy| (copy.0, flow.rank[edge.target])));
        for (written, rank) in results.chain(phis) {
            spans[written.index()].0 = spans[written.index()].0.min(rank);
        }
        let operands = block.instructions.iter().flat_map(|it| &it.operands);
        for read in operands.chain(copies.map(|copy| &copy.1)) {
            if let Operand::Var(read) = read {
                spans[read.index()].1 = rank;
            }
        }
    }
    spans.iter().filter(|&&(first, last)| last.saturating_sub(first) > FAR).count()
}

/// Leads edges past the blocks that only pass their phis on, such as the ends of an `else if`.
pub(super) fn skip_empty_blocks(function: &mut Function, flow: &Flow) {
    let mut empty = flow.order[1..].to_vec();
    empty.retain(|&block| only_passes_on(function, flow, block));
    for block in empty.into_iter().rev() {
        let onward = function.blocks[block].edges[0].clone();
        for &(from, index) in &flow.predecessors[block] {
            extend(&mut function.blocks[from].edges[index], &onward);
        }
    }
}

fn only_passes_on(function: &Function, flow: &Flow, block: usize) -> bool {
    let (data, edges) = (&function.blocks[block], &flow.predecessors[block]);
    let [onward] = &data.edges[..] else { return false };
    let (from, edge) = edges[0];
    let phis = &function.blocks[from].edges[edge].copies;
    let is_passed_on = |&(phi, _): &(Var, Operand)| {
        let reads = onward.copies.iter().filter(|copy| copy.1 == Operand::Var(phi)).count();
        function.variables[phi.index()].reads as usize == reads
    };
    data.instructions.iter().all(|it| matches!(it.action, Action::Nothing))
        && !flow.goes_back(block, onward.target)
        && !edges.iter().any(|&(from, _)| flow.goes_back(from, block))
        && onward.copies.len() <= MOST_COPIES
        && phis.iter().all(is_passed_on)
}

/// Makes `edge` go on along `onward`.
fn extend(edge: &mut Edge, onward: &Edge) {
    let source = |operand: Operand| {
        let mut copies = edge.copies.iter();
        copies.find(|copy| Operand::Var(copy.0) == operand).map_or(operand, |copy| copy.1)
    };
    edge.copies = onward.copies.iter().map(|&(to, from)| (to, source(from))).collect();
    edge.target = onward.target;
}
