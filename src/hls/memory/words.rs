//! Chooses the width of each memory's words, and of the steps in which copies move them.

use hashbrown::HashMap;

use super::{Layout, Memories, Memory, alignment, scalars};
use crate::analysis::Ranges;
use crate::analysis::memory::{Touch, stated_alignment};
use crate::ir::{Graph, Node, Op};

/// A word is as wide as the widest aligned load or store.
pub(super) fn choose(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    layout: &Layout,
    memories: &mut Memories,
) {
    let (types, list) = (graph.types(), &mut memories.list);
    let mut copies = Vec::new();
    for touch in accesses {
        let (ty, access) = match graph.op(touch.node) {
            Some(&Op::Load(ty, access)) => (ty, access),
            Some(&Op::Store(access)) => (graph.ty(graph.input(touch.node, 1)), access),
            _ => {
                copies.push(touch);
                continue;
            }
        };
        let align = layout.alignment(touch.pointer, access.align.into());
        let piece = |(ty, offset)| alignment(align, offset).min(1 << types.store_size(ty).ilog2());
        let widest = scalars(types, ty).into_iter().map(piece).max().unwrap_or(1);
        for number in layout.memories(touch.pointer) {
            list[number].word = list[number].word.max(widest);
        }
    }
    let steps = copy_steps(graph, ranges, accesses, layout, list);
    let is_typed: Vec<bool> = list.iter().map(|memory| memory.word > 0).collect();
    for touch in copies {
        for number in layout.memories(touch.pointer).into_iter().filter(|&n| !is_typed[n]) {
            list[number].word = list[number].word.max(steps[&touch.node]);
        }
    }
    list.iter_mut().for_each(|memory| memory.word = memory.word.max(1));
}

/// The bytes that each copy moves at a time: a word, or less.
pub(super) fn copy_steps(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    layout: &Layout,
    list: &[Memory],
) -> HashMap<Node, u64> {
    let mut steps = HashMap::<Node, u64>::new();
    let is_copy = |it: &&Touch| !matches!(graph.op(it.node), Some(Op::Load(..) | Op::Store(_)));
    for touch in accesses.iter().filter(is_copy) {
        let zeros = ranges.facts(graph.input(touch.node, 2)).map_or(0, |length| length.zeros());
        let operand = usize::from(!touch.writes);
        let words = layout.memories(touch.pointer).into_iter().map(|number| list[number].word);
        let align = layout.alignment(touch.pointer, stated_alignment(graph, touch.node, operand));
        let step = words.fold(alignment(align, !zeros), alignment);
        steps.entry(touch.node).and_modify(|other| *other = step.min(*other)).or_insert(step);
    }
    steps
}
