//! The straight-line allocator: one backward pass, with no limit and no spills.
//!
//! A vector gets its registers at its last mention, and gives them back at its first write. One
//! that comes from before a loop and is mentioned in it keeps them to the loop's end.

use std::ops::Range;

use super::Allocation;
use super::space::Space;
use crate::mpc::tape::code::{Code, Tables};
use crate::mpc::tape::op::Op;
use crate::mpc::tape::register::{Class, Reg};

const NONE: u32 = u32::MAX;

pub(super) fn allocate(code: Code, tables: &Tables) -> Allocation {
    let Lives { mut first_write, mut kept_by_loops } = Lives::new(&code, tables);
    let mut files =
        Files { tables, spaces: Default::default(), bases: vec![NONE; tables.vectors.len()] };
    let steps: Vec<u32> = code.steps().map(|step| step.start as u32).collect();
    let mut end = code.len();
    for &start in steps.iter().rev() {
        let step: Range<usize> = start as usize..end;
        end = step.start;
        let first = code.get(step.start);
        if first.op == Op::EndLoop {
            kept_by_loops.pop().into_iter().flatten().for_each(|reg| files.hold(reg));
        }
        let members = || step.clone().map(|index| (index as u32, code.get(index)));
        members().for_each(|(_, inst)| inst.results.iter().for_each(|&reg| files.hold(reg)));
        let hold_args = |files: &mut Files<'_>| {
            members().for_each(|(_, inst)| inst.args.iter().for_each(|&reg| files.hold(reg)));
        };
        let may_overlap = first.reads_before_writing();
        if !may_overlap {
            hold_args(&mut files);
        }
        for (index, inst) in members() {
            for &result in inst.results {
                if first_write[result.vector()] == index {
                    first_write[result.vector()] = NONE;
                    files.release(result);
                }
            }
        }
        if may_overlap {
            hold_args(&mut files);
        }
    }
    let places =
        code.operands().iter().map(|reg| files.bases[reg.vector()] + reg.first_cell()).collect();
    Allocation {
        code,
        places,
        registers: files.spaces.map(|space| space.end),
        ..Allocation::default()
    }
}

struct Files<'a> {
    tables: &'a Tables,
    spaces: [Space; Class::COUNT],
    bases: Vec<u32>,
}

impl Files<'_> {
    #[inline]
    fn hold(&mut self, reg: Reg) {
        if self.bases[reg.vector()] == NONE {
            let cells = self.tables.whole(reg).cells();
            self.bases[reg.vector()] = self.spaces[reg.class() as usize].take_or_grow(cells);
        }
    }

    fn release(&mut self, reg: Reg) {
        self.spaces[reg.class() as usize]
            .give(self.bases[reg.vector()], self.tables.whole(reg).cells());
    }
}

pub(super) struct Lives {
    /// For each vector, the first instruction that writes it.
    pub(super) first_write: Vec<u32>,
    /// For each loop, in the order of their ends, the vectors that must live to that end.
    pub(super) kept_by_loops: Vec<Vec<Reg>>,
}

impl Lives {
    pub(super) fn new(code: &Code, tables: &Tables) -> Lives {
        let mut lives =
            Lives { first_write: vec![NONE; tables.vectors.len()], kept_by_loops: Vec::new() };
        let mut keeper = vec![0; tables.vectors.len()];
        let mut loops: Vec<(u32, Vec<Reg>)> = Vec::new();
        for (index, inst) in (0..).zip(code.iter()) {
            for result in inst.results {
                let first = &mut lives.first_write[result.vector()];
                *first = index.min(*first);
            }
            if !loops.is_empty() {
                for reg in inst.operands() {
                    let outermost = loops
                        .partition_point(|&(start, _)| start < lives.first_write[reg.vector()]);
                    if let Some((start, kept)) = loops.get_mut(outermost)
                        && std::mem::replace(&mut keeper[reg.vector()], *start) != *start
                    {
                        kept.push(reg);
                    }
                }
            }
            match inst.op {
                Op::Loop(_) => loops.push((index, Vec::new())),
                Op::EndLoop => lives.kept_by_loops.extend(loops.pop().map(|(_, kept)| kept)),
                _ => {}
            }
        }
        lives
    }
}
