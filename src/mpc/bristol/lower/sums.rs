//! Sums and products. One that only another sum uses is added up as a part of that, so that
//! counting `n` bits takes about `n` ANDs.

use std::rc::Rc;

use super::Lowering;
use crate::bits::{Heap, Number};
use crate::mpc::Error;
use crate::mpc::circuit::{Circuit, Op, Word};

/// Whether each word is added up as a part of the one sum that uses it.
pub(super) fn inner_words(circuit: &Circuit, demand: &[u8]) -> Vec<bool> {
    let (uses, mut block_start) = (circuit.use_counts(), Vec::new());
    for word in circuit.words() {
        let last = block_start.last().copied().filter(|_| !circuit[word].op.is_marker());
        block_start.push(last.unwrap_or(word));
    }
    // For an inner word, how many of its bits reach the outermost sum.
    let mut rooms: Vec<Option<u32>> = vec![None; circuit.len()];
    for word in circuit.words().rev().filter(|&it| uses[it.index()] > 0 && !circuit[it].public) {
        let own = circuit[word].range.width().min(demand[word.index()].into());
        let (room, is_inner) = (rooms[word.index()].unwrap_or(own), rooms[word.index()].is_some());
        let parts = match circuit[word].op {
            Op::Sum { ref terms, .. } => terms.iter().map(|it| (it.scale, it.word)).collect(),
            Op::Total(of) => vec![(1, of)],
            Op::Slice { of, .. } if is_inner => vec![(1, of)],
            _ => Vec::new(),
        };
        for (scale, part) in parts {
            let room = room.saturating_sub(scale.trailing_zeros());
            let joins = uses[part.index()] == 1
                && part > block_start[word.index()]
                && scale.unsigned_abs().is_power_of_two()
                && room <= demand[part.index()].into()
                && can_be_inner(circuit, part, room);
            rooms[part.index()] = joins.then_some(room);
        }
    }
    rooms.iter().map(Option::is_some).collect()
}

/// Whether the low bits of `word`, as many as there is `room` for, are those of a sum as it is.
fn can_be_inner(circuit: &Circuit, word: Word, room: u32) -> bool {
    let node = &circuit[word];
    let fills = room <= node.range.width();
    match node.op {
        _ if node.public => false,
        Op::Slice { shift, .. } => shift == 0 && fills,
        ref op => circuit.bounds(op).is_some_and(|bounds| fills || bounds.is_within(node.range)),
    }
}

impl Lowering<'_> {
    /// A lane of the running word, as the sum of the `parts`: lanes of words, which are opened up
    /// if they are inner or that word itself.
    pub(super) fn sum(
        &mut self,
        parts: impl Iterator<Item = (Word, usize)>,
    ) -> Result<Rc<Number>, Error> {
        let mut heap = Heap::new(self.width(self.word));
        let mut pending = Vec::from_iter(parts.map(|(word, lane)| (1i64, word, lane)));
        while let Some((scale, word, lane)) = pending.pop() {
            let is_open = word == self.word || self.is_inner[word.index()];
            match self.circuit[word].op {
                Op::Sum { constant, ref terms } if is_open => {
                    heap.add(&Number::constant(constant.wrapping_mul(scale).into()), 1);
                    let terms = terms.iter().rev();
                    pending.extend(terms.map(|it| (it.scale.wrapping_mul(scale), it.word, lane)));
                }
                Op::Slice { of, .. } if is_open => pending.push((scale, of, lane)),
                Op::Mul(a, b) if is_open => {
                    self.add_product(&mut heap, [(a, lane), (b, lane)], scale)?
                }
                _ => heap.add(&self.number(word, lane), scale.into()),
            }
        }
        Ok(self.total(heap))
    }

    /// A lane of the running word, as the sum of the products of these lanes of words.
    pub(super) fn dot_product(
        &mut self,
        pairs: impl Iterator<Item = [(Word, usize); 2]>,
    ) -> Result<Rc<Number>, Error> {
        let mut heap = Heap::new(self.width(self.word));
        for factors in pairs {
            self.add_product(&mut heap, factors, 1)?;
        }
        Ok(self.total(heap))
    }

    /// A lane of the running word, as the sum of two numbers.
    pub(super) fn plus(&mut self, numbers: [&Number; 2]) -> Rc<Number> {
        let mut heap = Heap::new(self.width(self.word));
        numbers.into_iter().for_each(|number| heap.add(number, 1));
        self.total(heap)
    }

    fn add_product(
        &mut self,
        heap: &mut Heap,
        factors: [(Word, usize); 2],
        scale: i64,
    ) -> Result<(), Error> {
        let [a, b] = factors.map(|(word, lane)| self.number(word, lane));
        heap.add_product(&mut self.gates, &a, &b, scale.into());
        self.check_size(1)
    }

    fn total(&mut self, heap: Heap) -> Rc<Number> {
        let bits = heap.frugal_sum(&mut self.gates);
        self.made(|_, place| bits[place])
    }
}
