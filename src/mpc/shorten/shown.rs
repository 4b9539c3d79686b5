//! What follows from values that are already open needs no opening, and no secret operation.

use hashbrown::HashMap;

use crate::ir::deeper;
use crate::mpc::circuit::{Circuit, Op, Word};

/// Computes in the clear each opening that earlier ones decide, as the best of printed scores is.
pub(in crate::mpc) fn reuse_openings(old: Circuit) -> Circuit {
    let (openers, decided) = find(&old);
    if decided.is_empty() {
        return old;
    }
    let mut clear = HashMap::new();
    old.rebuild(|new, copies, word, _| {
        let &Op::Reveal { of, width, signed } = &old[word].op else { return None };
        decided.binary_search(&word).ok()?;
        let value =
            Copier { old: &old, copies, openers: &openers, clear: &mut clear, new }.copy(of);
        Some(new.wrap(value, width, signed))
    })
}

/// The opening of each word that one shows whole, and the openings that follow from earlier ones.
fn find(circuit: &Circuit) -> (HashMap<Word, Word>, Vec<Word>) {
    let (mut openers, mut decided) = (HashMap::new(), Vec::new());
    if circuit.words().filter(|&it| matches!(circuit[it].op, Op::Reveal { .. })).nth(1).is_none() {
        return (openers, decided);
    }
    let (mut follows, mut depth) = (vec![false; circuit.len()], 0);
    // For each word that does not follow yet, those that wait for it.
    let mut waiting = HashMap::<Word, Vec<Word>>::new();
    for word in circuit.words() {
        let mut pending = Vec::new();
        match circuit[word].op {
            Op::If(..) | Op::Loop(_) => depth += 1,
            Op::EndIf | Op::Repeat(_) => depth -= 1,
            _ if depth > 0 => {}
            Op::Reveal { of, .. } if follows[of.index()] => decided.push(word),
            Op::Reveal { of, width, signed } if circuit[of].range.fits(width, signed) => {
                openers.insert(of, word);
                follows[of.index()] = true;
                pending = waiting.remove(&of).unwrap_or_default();
            }
            ref op if is_plain(op) => pending.push(word),
            _ => {}
        }
        follows[word.index()] = circuit[word].public;
        while let Some(next) = pending.pop() {
            match circuit[next].op.operands().find(|it| !follows[it.index()]) {
                Some(secret) => waiting.entry(secret).or_default().push(next),
                None => {
                    follows[next.index()] = true;
                    pending.extend(waiting.remove(&next).into_iter().flatten());
                }
            }
        }
    }
    (openers, decided)
}

/// Whether it gives the same in the clear, whatever its operands hold.
fn is_plain(op: &Op) -> bool {
    use Op::*;
    matches!(
        op,
        Sum { .. }
            | Mul(..)
            | Slice { .. }
            | Logic(..)
            | Less(..)
            | Equal(..)
            | Select(..)
            | View(..)
            | Concat(_)
    )
}

struct Copier<'a> {
    old: &'a Circuit,
    copies: &'a [Word],
    openers: &'a HashMap<Word, Word>,
    clear: &'a mut HashMap<Word, Word>,
    new: &'a mut Circuit,
}

impl Copier<'_> {
    /// The public word for an old one that follows from openings.
    fn copy(&mut self, word: Word) -> Word {
        let (node, opener) = (&self.old[word], self.openers.get(&word));
        if node.public || opener.is_some() {
            return self.copies[opener.unwrap_or(&word).index()];
        }
        if let Some(&known) = self.clear.get(&word) {
            return known;
        }
        let mut op = node.op.clone();
        op.map_operands(|operand| deeper(|| self.copy(operand)));
        let copy = self.new.copy_of(node, op);
        *self.clear.entry(word).or_insert(copy)
    }
}
