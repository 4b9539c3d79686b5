//! Prepares a function whose ladders of branches must not nest all the way.
//!
//! A symbol has an argument in each region on the way to its use, so *n* early returns that each
//! call a function of their own have *n*² of them. Structuring can cut a ladder into a row of short
//! ones, and does that best if all its rungs jump straight to its end.

use super::cfg::{Edge, Function, Operand, Var};
use crate::llvm::flow::Flow;

/// With more symbols than this, a function has its ladders cut.
pub(super) const MOST_SYMBOLS: usize = 512;
/// How deep each piece nests.
pub(super) const RUNGS: usize = 32;
/// A block that passes on more values than this stays, since each edge into it would copy them.
const MOST_COPIES: usize = 16;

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
    let phis = &function.blocks[edges[0].0].edges[edges[0].1].copies;
    let is_passed_on = |&(phi, _): &(Var, Operand)| {
        let reads = onward.copies.iter().filter(|copy| copy.1 == Operand::Var(phi)).count();
        function.variables[phi.index()].reads as usize == reads
    };
    data.instructions.is_empty()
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
