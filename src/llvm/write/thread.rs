//! Recovers the control flow that structuring hid, by threading jumps.
//!
//! An edge into a block without instructions is sent on to that block's successor, if there is only
//! one or the edge's own assignments decide which. It takes the assignments on the way with it.

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use super::Writer;
use super::code::{Block, Code, Edge, End, Local, Operand, Role};
use crate::ir::Op;

/// Each round can empty more blocks, but few are left after these.
const ROUNDS: usize = 4;

pub(super) fn simplify<'g>(writer: &Writer<'g>, code: &mut Code<'g>) {
    let mut reads = sweep(code);
    for _ in 0..ROUNDS {
        let (bindings, seen) = (vec![None; code.locals.len()], vec![0; code.blocks.len()]);
        let mut walk =
            Threading { writer, code, reads, bindings, bound: Vec::new(), seen, walks: 0 };
        // Later edges first, so that a walk takes long strides.
        if !(0..walk.code.blocks.len())
            .rev()
            .fold(false, |changed, block| walk.block(block) | changed)
        {
            break;
        }
        reads = sweep(code);
    }
    split_edges(code);
}

/// Where a local is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reads {
    Nowhere,
    /// Only at the end of its own block, so an edge that bypasses the block need not assign it.
    AtHome,
    /// In no block after this one.
    UpTo(usize),
}

/// Empties the blocks that cannot be reached, and removes what is computed in vain.
fn sweep(code: &mut Code) -> Vec<Reads> {
    let (mut is_reached, mut pending) = (vec![false; code.blocks.len()], vec![0]);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reached[block], true) {
            pending.extend(code.blocks[block].edges.iter().map(|edge| edge.target));
        }
    }
    for (block, _) in code.blocks.iter_mut().zip(is_reached).filter(|(_, is_reached)| !is_reached) {
        *block = Block { position: block.position, ..Block::default() };
    }
    let reads = find_reads(code);
    let is_read = |local: Local| reads[local.index()] != Reads::Nowhere;
    for block in &mut code.blocks {
        block.instructions.retain(|it| !is_removable(&it.op) || it.result.is_some_and(is_read));
        for edge in &mut block.edges {
            edge.copies.retain(|&(to, _)| is_read(to));
        }
    }
    reads
}

fn is_removable(op: &Op) -> bool {
    op.is_pure() || matches!(op, Op::Alloca { .. })
}

/// Finds what the effects, branches and returns need, directly or not.
fn find_reads(code: &Code) -> Vec<Reads> {
    // A read, its block, and whether it is at the end. `needs` chains those that each local causes.
    type Read = (Operand, usize, bool);
    let (mut first, mut needs) = (vec![None; code.locals.len()], Vec::<(Read, Option<u32>)>::new());
    let mut add = |local: Local, read: Read| {
        if let Operand::Local(_) = read.0 {
            needs.push((read, first[local.index()].replace(needs.len() as u32)));
        }
    };
    let (mut pending, mut reads) = (Vec::<Read>::new(), vec![Reads::Nowhere; code.locals.len()]);
    let mut hints = Vec::new();
    for (index, block) in code.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            let operands = instruction.operands.iter().map(|&operand| (operand, index, false));
            match instruction.result.filter(|_| is_removable(&instruction.op)) {
                Some(result) => operands.for_each(|read| add(result, read)),
                None => pending.extend(operands),
            }
        }
        for &(to, from) in block.edges.iter().flat_map(|edge| &edge.copies) {
            add(to, (from, index, true));
        }
        match &block.end {
            End::Return(value) => pending.extend(value.map(|value| (value, index, false))),
            End::Branch(test) => {
                pending.push((test.key, index, true));
                hints.extend(test.hint.map(|hint| (hint, index)));
            }
            End::Jump | End::Unreachable => {}
        }
    }
    let mut note = |local: Local, block: usize, is_at_end: bool| {
        let before = reads[local.index()];
        reads[local.index()] = match before {
            Reads::UpTo(last) => Reads::UpTo(last.max(block)),
            _ if is_at_end && block == code.locals[local.index()].home => Reads::AtHome,
            _ => Reads::UpTo(block),
        };
        before == Reads::Nowhere
    };
    while let Some((operand, block, is_at_end)) = pending.pop() {
        if let Operand::Local(local) = operand
            && note(local, block, is_at_end)
        {
            let chain = std::iter::successors(first[local.index()], |&it| needs[it as usize].1);
            pending.extend(chain.map(|it| needs[it as usize].0));
            if let Role::Shadow(real) = code.locals[local.index()].role {
                pending.push((real, usize::MAX, false));
            }
        }
    }
    for (hint, block) in hints {
        note(hint, block, true);
    }
    reads
}

struct Threading<'a, 'g> {
    writer: &'a Writer<'g>,
    code: &'a mut Code<'g>,
    reads: Vec<Reads>,
    /// What the walk at hand has assigned, in terms of the values where it began.
    bindings: Vec<Option<Operand>>,
    bound: Vec<Local>,
    /// The last walk that passed each block.
    seen: Vec<usize>,
    walks: usize,
}

impl Threading<'_, '_> {
    /// Threads the edges out of `block`, and says whether anything changed.
    fn block(&mut self, block: usize) -> bool {
        let mut changed = false;
        for index in 0..self.code.blocks[block].edges.len() {
            if let Some(edge) = self.thread(block, index) {
                self.code.blocks[block].edges[index] = edge;
                changed = true;
            }
        }
        let data = &self.code.blocks[block];
        let is_pointless = || data.edges.iter().all(|edge| *edge == data.edges[0]);
        if let End::Branch(_) = data.end
            && let Some(taken) = self.decide(data).or_else(|| is_pointless().then_some(0))
        {
            let data = &mut self.code.blocks[block];
            (data.end, data.edges) = (End::Jump, smallvec![data.edges.swap_remove(taken)]);
            return true;
        }
        changed
    }

    fn thread(&mut self, block: usize, index: usize) -> Option<Edge> {
        let start = self.code.blocks[block].edges[index].target;
        if !self.can_bypass(start) {
            return None;
        }
        self.walks += 1;
        let mut last = (block, index);
        let target = loop {
            self.assign(last);
            let target = self.code.blocks[last.0].edges[last.1].target;
            let is_new = std::mem::replace(&mut self.seen[target], self.walks) != self.walks;
            let next =
                (is_new && self.can_bypass(target)).then(|| self.decide(&self.code.blocks[target]));
            match next.flatten() {
                Some(edge) => last = (target, edge),
                None => break target,
            }
        };
        let bound =
            self.bound.drain(..).filter_map(|it| Some((it, self.bindings[it.index()].take()?)));
        let is_needed = |&(local, _): &(Local, Operand)| {
            self.code.locals[local.index()].home == target
                || match self.reads[local.index()] {
                    Reads::UpTo(last) => target <= last || self.code.is_irreducible,
                    Reads::AtHome | Reads::Nowhere => false,
                }
        };
        let copies = bound.filter(is_needed).collect();
        let repeats = self.code.blocks[last.0].edges[last.1].repeats;
        (target != start).then_some(Edge { target, copies, repeats })
    }

    fn can_bypass(&self, block: usize) -> bool {
        let block = &self.code.blocks[block];
        block.instructions.is_empty() && !block.is_header && !block.edges.is_empty()
    }

    fn assign(&mut self, (block, edge): (usize, usize)) {
        let copies = self.code.blocks[block].edges[edge].copies.iter();
        for (to, value) in
            copies.map(|&(to, from)| (to, self.value(from))).collect::<SmallVec<[_; 8]>>()
        {
            if self.bindings[to.index()].replace(value).is_none() {
                self.bound.push(to);
            }
        }
    }

    fn value(&self, operand: Operand) -> Operand {
        let Operand::Local(local) = operand else { return operand };
        self.bindings[local.index()].unwrap_or(operand)
    }

    /// The edge that the end of `block` is known to take.
    fn decide(&self, block: &Block) -> Option<usize> {
        let End::Branch(test) = &block.end else { return Some(0) };
        let hinted = test.hint.and_then(|hint| self.writer.bits(self.value(Operand::Local(hint))));
        match hinted {
            Some(arm) => test.arms.binary_search(&(arm.to_u64()? as u32)).ok(),
            None => test.edge_for_key(self.writer.bits(self.value(test.key))?),
        }
    }
}

/// Gives an edge a block of its own where LLVM cannot tell it from another out of the same block:
/// a phi has one value for each block, and a branch one piece of loop metadata.
fn split_edges(code: &mut Code) {
    let mut first_to = HashMap::new();
    for block in 0..code.blocks.len() {
        let mut edges = std::mem::take(&mut code.blocks[block].edges);
        for edge in &mut edges {
            edge.copies.retain(|&(to, _)| code.locals[to.index()].role == Role::Variable);
        }
        let (mut repeats, mut detours) = (None, HashMap::new());
        for index in 0..edges.len() {
            let first = *first_to.entry((block, edges[index].target)).or_insert(index);
            let is_other_loop =
                edges[index].repeats.is_some_and(|it| *repeats.get_or_insert(it) != it);
            if is_other_loop || first != index && edges[first] != edges[index] {
                let edge = std::mem::take(&mut edges[index]);
                edges[index].target = *detours.entry(edge).or_insert_with_key(|edge: &Edge| {
                    let (end, position) = (End::Jump, code.blocks[block].position);
                    code.blocks.push(Block {
                        end,
                        edges: smallvec![edge.clone()],
                        position,
                        ..Block::default()
                    });
                    code.blocks.len() - 1
                });
            }
        }
        code.blocks[block].edges = edges;
    }
}
