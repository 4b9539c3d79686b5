//! Truncation that may round either way. A sum of such is the truncation of one sum.

use std::collections::BTreeMap;

use super::{Circuit, Op, Range, Word};
use crate::mpc::tape::TRUNCATED_BITS;

/// What is truncated is less than this in size.
pub(super) const ROOM: i128 = 1 << (TRUNCATED_BITS - 1);

/// Terms that are truncated as one.
#[derive(Default)]
struct Group {
    size: i128,
    terms: Vec<(i128, Word)>,
}

impl Circuit {
    /// `of` over 2^`by`, rounded up or down. If the result is used, it lies within `promise`.
    pub(crate) fn truncated(&mut self, of: Word, by: u32, promise: Range) -> Word {
        let Range { lo, hi } = self[of].range;
        let range = Range::settle(lo >> by, -(-hi >> by), Some(promise));
        match self[of].op.clone() {
            // A public word may become an address even where it is not used.
            _ if self[of].public => {
                let raised = self.linear((1 << by) >> 1, &[(1, of)], None);
                self.slice(raised, by, 64, true)
            }
            _ if by == 0 => self.restrict(of, range),
            Op::Sum { constant, terms }
                if terms
                    .iter()
                    .map(|it| it.scale)
                    .chain([constant])
                    .all(|it| it.trailing_zeros() >= by) =>
            {
                let terms =
                    Vec::from_iter(terms.iter().map(|it| (i128::from(it.scale >> by), it.word)));
                self.linear((constant >> by).into(), &terms, Some(promise))
            }
            _ => self.add(Op::Truncate(of, by), range),
        }
    }

    /// How much of the room of a truncation the one that gives `word` needs, in parts of [`ROOM`].
    pub(super) fn share_of_room(&self, word: Word) -> i128 {
        let Op::Truncate(of, by) = self[word].op else { unreachable!("it is a truncation") };
        let size = |word: Word| self[word].range.hi.max(-self[word].range.lo);
        size(of).min((size(word) + 1) << by) + 1
    }

    /// The truncation of `sum`, which adds up what several would have truncated.
    pub(super) fn truncated_sum(&mut self, sum: Word, by: u32) -> Word {
        self.truncated(sum, by, Range::of_type(TRUNCATED_BITS - by, true))
    }

    /// A truncation that only a sum uses joins the others there, as far as they have room.
    pub(crate) fn with_fewer_truncations(self) -> Circuit {
        if !self.words().any(|word| matches!(self[word].op, Op::Truncate(..))) {
            return self;
        }
        let (uses, mut is_inner) = (self.use_counts(), vec![false; self.len()]);
        for word in self.words().filter(|&it| uses[it.index()] > 0) {
            if let Op::Sum { terms, .. } = &self[word].op {
                terms.iter().for_each(|it| {
                    is_inner[it.word.index()] = uses[it.word.index()] == 1 && it.scale.abs() == 1
                });
            }
        }
        self.rebuild(|new, copies, word, op| {
            if !matches!(op, Op::Sum { .. }) || is_inner[word.index()] {
                return None;
            }
            let (mut pending, mut constant, mut kept) = (vec![(1, word)], 0, Vec::new());
            let mut by_scale = BTreeMap::<u32, Vec<Group>>::new();
            while let Some((scale, part)) = pending.pop() {
                match self[part].op {
                    _ if part != word && !is_inner[part.index()] => {
                        kept.push((scale, copies[part.index()]))
                    }
                    Op::Sum { constant: own, ref terms } => {
                        constant += scale * i128::from(own);
                        pending
                            .extend(terms.iter().map(|it| (scale * i128::from(it.scale), it.word)));
                    }
                    Op::Truncate(of, by) => {
                        let (groups, size) =
                            (by_scale.entry(by).or_default(), self.share_of_room(part));
                        if groups.last().is_none_or(|group| group.size + size > ROOM) {
                            groups.push(Group::default());
                        }
                        let group = groups.last_mut().expect("there is one");
                        group.size += size;
                        group.terms.push((scale, copies[of.index()]));
                    }
                    _ => kept.push((scale, copies[part.index()])),
                }
            }
            if !by_scale.values().flatten().any(|group| group.terms.len() > 1) {
                return None;
            }
            for (by, groups) in by_scale {
                for group in groups {
                    let sum = new.linear(0, &group.terms, None);
                    kept.push((1, new.truncated_sum(sum, by)));
                }
            }
            Some(new.linear(constant, &kept, None))
        })
    }
}
