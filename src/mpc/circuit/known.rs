//! The values of the vectors that follow from lane numbers and constants alone.
//!
//! The tape computes such a vector in a few instructions. The compiler works it out only when it
//! must know: to test addresses, or for a lane that is taken out.

use std::rc::Rc;

use hashbrown::HashMap;

use super::{Circuit, Logic, Op, Word};
use crate::ir::deeper;

/// The most lanes that are worked out in one vector, and that are remembered in all.
const MOST_LANES: u32 = 1 << 22;
const MOST_CACHED: usize = 1 << 20;

/// A residue for each lane.
pub(crate) type Residues = Rc<[i64]>;

#[derive(Debug, Default)]
pub(super) struct Cache {
    words: HashMap<Word, Residues>,
    lanes: usize,
}

impl Circuit {
    /// The lanes of `word`, if they are known at compile time and not too many.
    pub(crate) fn known_lanes(&mut self, word: Word) -> Option<Residues> {
        if !self[word].is_known {
            return None;
        }
        let mut cache = std::mem::take(&mut self.evaluated);
        if cache.lanes > MOST_CACHED
            && !self[word]
                .op
                .operands()
                .chain([word])
                .any(|it| cache.words.contains_key(&it) && self[it].lanes > 1)
        {
            cache = Cache::default();
        }
        let values = self.work_out(word, &mut cache);
        self.evaluated = cache;
        values
    }

    fn work_out(&self, word: Word, cache: &mut Cache) -> Option<Residues> {
        if let Some(values) = cache.words.get(&word) {
            return Some(values.clone());
        }
        let node = &self[word];
        if node.lanes > MOST_LANES {
            return None;
        }
        let operands = node.op.operands().map(|operand| deeper(|| self.work_out(operand, cache)));
        let values = self.compute(word, &operands.collect::<Option<Vec<_>>>()?);
        cache.lanes += values.len();
        Some(cache.words.entry(word).or_insert(values).clone())
    }

    fn compute(&self, word: Word, operands: &[Residues]) -> Residues {
        let (node, lanes) = (&self[word], self[word].lanes as usize);
        // A constant has one lane, which stands for all.
        let at =
            |operand: usize, lane: usize| operands[operand][lane.min(operands[operand].len() - 1)];
        let exact = |of: Word, operand: usize, lane: usize| self[of].range.pick(at(operand, lane));
        macro_rules! each {
            ($lane:ident => $value:expr) => {
                (0..lanes).map(|$lane| $value).collect()
            };
        }
        match node.op {
            Op::Const => Rc::new([node.range.lo as i64]),
            Op::Lane => each!(lane => lane as i64),
            Op::Sum { constant, ref terms } => each!(lane => {
                let part = |index: usize| terms[index].scale.wrapping_mul(at(index, lane));
                (0..terms.len()).map(part).fold(constant, i64::wrapping_add)
            }),
            Op::Mul(..) => each!(lane => at(0, lane).wrapping_mul(at(1, lane))),
            Op::Slice { of, shift, width, signed } => each!(lane => {
                let spare = 64 - width;
                let raised = ((exact(of, 0, lane) >> shift) as i64) << spare;
                if signed { raised >> spare } else { (raised as u64 >> spare) as i64 }
            }),
            Op::Logic(Logic::And, ..) => each!(lane => at(0, lane) & at(1, lane)),
            Op::Logic(Logic::Or, ..) => each!(lane => at(0, lane) | at(1, lane)),
            Op::Logic(Logic::Xor, ..) => each!(lane => at(0, lane) ^ at(1, lane)),
            Op::Less(a, b) => each!(lane => (exact(a, 0, lane) < exact(b, 1, lane)).into()),
            Op::Equal(..) => each!(lane => (at(0, lane) == at(1, lane)).into()),
            Op::Quotient(..) => each!(lane => at(0, lane).checked_div(at(1, lane)).unwrap_or(0)),
            Op::Select(..) => each!(lane => at(if at(0, lane) == 1 { 1 } else { 2 }, lane)),
            Op::Pick(ref pairs) => each!(lane => {
                let picked = |pair: usize| at(2 * pair, lane) * at(2 * pair + 1, lane);
                (0..pairs.len()).map(picked).fold(0, i64::wrapping_add)
            }),
            Op::View(_, ref view) => each!(lane => at(0, view.position(lane as u32) as usize)),
            Op::Gather(..) => each!(lane => at(0, at(1, lane) as usize)),
            Op::Concat(_) => operands.concat().into(),
            Op::Any(_) => Rc::new([operands[0].contains(&1).into()]),
            Op::Invert(_) => {
                let mut namers = vec![0; lanes + 1];
                (1..).zip(&*operands[0]).for_each(|(number, &lane)| namers[lane as usize] = number);
                namers[..lanes].into()
            }
            ref op => unreachable!("{op:?} is never known"),
        }
    }
}
