//! Rewrites a circuit into a new one, node by node.

use super::{Circuit, Node, Op, Word};

type Rewrite<'a> = &'a mut dyn FnMut(&mut Circuit, &[Word], Word, &Op) -> Option<Word>;

impl Circuit {
    /// Copies what the effects need. `rewrite` is given the new circuit, the copies so far, each
    /// old word, and its operation on the new operands; it may return a word of the same value.
    pub(crate) fn rebuild(
        &self,
        mut rewrite: impl FnMut(&mut Circuit, &[Word], Word, &Op) -> Option<Word>,
    ) -> Circuit {
        self.rebuild_in(&mut self.words(), &mut rewrite)
    }

    /// The same, in another order of all words.
    pub(crate) fn rebuild_in(
        &self,
        order: &mut dyn Iterator<Item = Word>,
        rewrite: Rewrite,
    ) -> Circuit {
        let mut new = Circuit { arrays: self.arrays.clone(), ..Circuit::default() };
        let (uses, mut copies) = (self.use_counts(), vec![Word::ZERO; self.len()]);
        for word in order.filter(|&word| uses[word.index()] > 0 || self[word].op.is_effect()) {
            let node = &self[word];
            let mut op = node.op.clone();
            op.map_operands(|operand| copies[operand.index()]);
            new.location = node.location;
            copies[word.index()] = match rewrite(&mut new, &copies, word, &op) {
                Some(copy) => new.restrict(copy, node.range),
                None => new.copy_of(node, op),
            };
        }
        new
    }

    /// A node like `node`, of another circuit, with `op` as its operation.
    pub(crate) fn copy_of(&mut self, node: &Node, op: Op) -> Word {
        if op.is_effect() {
            self.effect(op, node.range, node.lanes)
        } else {
            self.share(op, node.range, node.lanes)
        }
    }
}
