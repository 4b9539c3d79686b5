//! The basic blocks of a tape, and the live ranges of one class that cross them.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::Goal;
use super::straight::Lives;
use crate::mpc::tape::assemble::demand;
use crate::mpc::tape::code::{Code, Tables};
use crate::mpc::tape::op::Op;
use crate::mpc::tape::register::Reg;

pub(super) struct Block {
    /// The instructions of each step. The last step leaves the block.
    pub(super) steps: Vec<Range<usize>>,
    /// For a loop's first block: the one before the loop, then the loop's last.
    pub(super) predecessors: SmallVec<[usize; 2]>,
    /// For a loop's last block, its first.
    pub(super) jumps_back_to: Option<usize>,
    /// How many loops are around it.
    pub(super) depth: u32,
    /// The registers, from 0 up, that are kept for what lives in this block alone.
    pub(super) reserved: u32,
}

/// A vector that lives in more than one block.
pub(super) struct LiveRange {
    pub(super) vector: Reg,
    pub(super) blocks: Range<usize>,
    /// The last block that the vector enters without a value.
    pub(super) born: usize,
    /// The blocks that mention it, in order, and how often.
    pub(super) units: Vec<(usize, u32)>,
}

pub(super) fn blocks(code: &Code) -> Vec<Block> {
    let block = |predecessors, depth| Block {
        steps: Vec::new(),
        predecessors,
        jumps_back_to: None,
        depth,
        reserved: 0,
    };
    let mut blocks = vec![block(smallvec![], 0)];
    // The block that ends with the `If`, `Else` or `Loop` of each open scope.
    let mut openers = Vec::new();
    for step in code.steps() {
        let (op, current) = (code.get(step.start).op, blocks.len() - 1);
        let depth = blocks[current].depth;
        blocks[current].steps.push(step);
        let mut close = || openers.pop().expect("scopes nest");
        blocks.push(match op {
            Op::If(_) => block(smallvec![current], depth),
            Op::Else => block(smallvec![close()], depth),
            Op::EndIf => block(smallvec![close(), current], depth),
            Op::Loop(_) => block(smallvec![current], depth + 1),
            Op::EndLoop => block(smallvec![current], depth - 1),
            _ => continue,
        });
        match op {
            Op::EndLoop => {
                let start = openers.pop().expect("scopes nest") + 1;
                blocks[start].predecessors.push(current);
                blocks[current].jumps_back_to = Some(start);
            }
            Op::EndIf => {}
            _ => openers.push(current),
        }
    }
    blocks
}

/// Finds the live ranges, and reserves registers in each block for the other vectors.
pub(super) fn live_ranges(
    code: &Code,
    blocks: &mut [Block],
    goal: &Goal<'_>,
    tables: &Tables,
) -> Vec<LiveRange> {
    let in_class = |reg: &Reg| reg.class() == goal.class;
    let operands = |step: &Range<usize>| {
        code.operands()[code.slots(step.clone())].iter().copied().filter(in_class)
    };
    let mut kept_by_loops = Lives::new(code, tables).kept_by_loops.into_iter();
    // For each vector, its first block, its last block, and the last step that mentions it.
    let mut extents = vec![(usize::MAX, 0, 0); tables.vectors.len()];
    for (number, block) in blocks.iter().enumerate() {
        for step in &block.steps {
            let kept =
                (code.get(step.start).op == Op::EndLoop).then(|| kept_by_loops.next()).flatten();
            for reg in operands(step).chain(kept.into_iter().flatten().filter(in_class)) {
                let extent = &mut extents[reg.vector()];
                *extent = (extent.0.min(number), number, step.start);
            }
        }
    }

    let mut ranges: Vec<LiveRange> = Vec::new();
    let mut range_of = hashbrown::HashMap::new();
    let mut is_live = vec![false; tables.vectors.len()];
    for (number, block) in blocks.iter_mut().enumerate() {
        let ends_branch =
            block.steps.last().is_some_and(|step| code.get(step.start).op == Op::EndIf);
        let (mut pressure, mut peak, mut widest) = (0u64, 0, 0);
        for step in &block.steps {
            widest = demand(operands(step))[goal.class as usize].max(widest);
            for vector in operands(step).map(|reg| tables.whole(reg)) {
                let (first, last, _) = extents[vector.vector()];
                if first == last {
                    let is_new = !std::mem::replace(&mut is_live[vector.vector()], true);
                    pressure += u64::from(is_new) * u64::from(vector.cells());
                    continue;
                }
                let index = *range_of.entry(vector.vector()).or_insert_with(|| {
                    ranges.push(LiveRange {
                        vector,
                        blocks: first..last + 1,
                        born: first,
                        units: Vec::new(),
                    });
                    ranges.len() - 1
                });
                let (range, inst) = (&mut ranges[index], code.get(step.start));
                match range.units.last_mut() {
                    Some((unit, mentions)) if *unit == number => *mentions += 1,
                    _ => range.units.push((number, 1)),
                }
                if ends_branch
                    && inst.op == Op::Assign
                    && inst.results[0].vector() == vector.vector()
                {
                    range.born = number;
                }
            }
            peak = pressure.max(peak);
            for reg in operands(step).filter(|reg| extents[reg.vector()].2 == step.start) {
                let was_live = std::mem::take(&mut is_live[reg.vector()]);
                pressure -= u64::from(was_live) * u64::from(tables.whole(reg).cells());
            }
        }
        // However crowded a block is, a quarter is left for values such as its loop's counter.
        block.reserved = widest.max(peak.min((goal.limit - goal.limit / 4).into()) as u32);
    }
    ranges
}
