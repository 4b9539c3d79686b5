//! Turns a very wide `switch` into a tree of narrow ones, if its cases use many symbols.
//!
//! Every arm of a gamma has an argument for whatever any arm uses. So a dispatcher whose *n* cases
//! each call a function of their own has *n*² of them, and as a tree only *n* log *n*.

use super::cfg::{Action, Block, Edge, Function, Instruction, Operand};
use crate::ir::{Int, MatchTable, Op, Types};

/// Up to this many targets, a switch always stays as it is.
const WIDE: usize = 256;
/// The most targets times symbols of a wider one that does.
const ARGUMENTS: usize = 1 << 17;
/// The most branches at each level of the tree.
const FAN_OUT: usize = 24;

/// Returns whether any block changed. The function mentions this many `symbols`.
pub(super) fn split_wide(types: &mut Types, function: &mut Function, symbols: usize) -> bool {
    let count = function.blocks.len();
    let mut wide: Vec<usize> =
        (0..count).filter(|&b| function.blocks[b].edges.len() > WIDE).collect();
    wide.retain(|&block| function.blocks[block].edges.len() * symbols > ARGUMENTS);
    while let Some(block) = wide.pop() {
        let children = split(types, function, block);
        wide.extend(children.filter(|&child| function.blocks[child].edges.len() > FAN_OUT));
    }
    function.blocks.len() > count
}

/// Makes the switch that ends `block` pick among new blocks, and returns those. Each takes a run of
/// its edges. The first edge of a switch is its default, and stays.
fn split(types: &mut Types, function: &mut Function, block: usize) -> std::ops::Range<usize> {
    let (first, location) = (function.blocks.len(), function.blocks[block].location);
    let hints = std::mem::take(&mut function.blocks[block].hints);
    let choice = function.blocks[block].instructions.pop().expect("a switch has a match");
    let Action::Op(Op::Match(table)) = &choice.action else { unreachable!("a switch has a match") };
    let edges: Vec<Edge> = function.blocks[block].edges.drain(1..).collect();
    let run = edges.len().div_ceil(FAN_OUT);
    let mut inner = vec![Vec::new(); edges.len().div_ceil(run)];
    let mut outer = Vec::new();
    for (key, arm) in table.cases.iter().filter(|case| case.1 != 0) {
        let index = *arm as usize - 1;
        outer.push((key.clone(), (index / run) as u32 + 1));
        inner[index / run].push((key.clone(), (index % run) as u32));
    }
    for (edges, cases) in edges.chunks(run).zip(inner) {
        let child = function.blocks.len();
        function.blocks.push(Block { edges: edges.into(), location, hints, ..Block::default() });
        function.blocks[block].edges.push(Edge::to(child));
        end_with_match(types, function, child, &choice, cases);
    }
    function.blocks[block].hints = hints;
    end_with_match(types, function, block, &choice, outer);
    first..function.blocks.len()
}

/// Lets `cases` pick among the edges of `block`, on the key of `original`.
fn end_with_match(
    types: &mut Types,
    function: &mut Function,
    block: usize,
    original: &Instruction,
    mut cases: Vec<(Int, u32)>,
) {
    let arms = function.blocks[block].edges.len();
    if arms == 1 {
        return;
    }
    cases.retain(|case| case.1 != 0);
    let selector = function.selector(types, arms);
    function.variables[selector.index()].reads = 1;
    if let Operand::Var(key) = original.operands[0] {
        function.variables[key.index()].reads += 1;
    }
    let table = MatchTable { ty: types.predicate(arms as u32), cases, default: 0 };
    let choice = Instruction::new(Action::Op(Op::Match(Box::new(table))), &original.operands);
    let (span, location) = (original.span.clone(), original.location);
    let block = &mut function.blocks[block];
    block.instructions.push(Instruction { result: Some(selector), span, location, ..choice });
    block.predicate = Some(Operand::Var(selector));
}
