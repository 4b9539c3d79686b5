//! Gathers each tree of sums and products into one sum: a dot product in the ring, or one
//! carry-save tree in bits.

use smallvec::SmallVec;

use crate::mpc::circuit::{Circuit, Op, Term, Word, merge_like_terms};

/// A sum with several users is repeated in each, if it has at most this many terms. In bits that
/// saves each of them a carry chain.
const MOST_REPEATED_TERMS: u32 = 8;

pub(super) fn gather(circuit: &mut Circuit, is_unary: &[bool]) {
    let uses = circuit.use_counts();
    let live: Vec<Word> =
        circuit.words().filter(|word| uses[word.index()] > 0 && !is_unary[word.index()]).collect();
    let is_absorbed = absorbed(circuit, &live, &uses);
    let mut pending: Vec<Term> = Vec::new();
    for &word in live.iter().rev().filter(|word| !is_absorbed[word.index()]) {
        let Op::Sum { mut constant, ref terms } = circuit[word].op else { continue };
        let mut gathered: SmallVec<[Term; 2]> = SmallVec::new();
        pending.extend(terms);
        while let Some(term) = pending.pop() {
            match circuit[term.word].op {
                _ if !is_absorbed[term.word.index()] => gathered.push(term),
                Op::Mul(word, times) => gathered.push(Term { word, times: Some(times), ..term }),
                Op::Sum { constant: inner, ref terms } => {
                    constant = constant.wrapping_add(inner.wrapping_mul(term.scale));
                    pending.extend(terms.iter().map(|inner| {
                        Term::scaled(inner.scale.wrapping_mul(term.scale), inner.word)
                    }));
                }
                _ => unreachable!("only sums and products are absorbed"),
            }
        }
        merge_like_terms(&mut gathered);
        circuit.replace(word, Op::Sum { constant, terms: gathered });
    }
}

/// The sums and products that exist only as parts of sums.
fn absorbed(circuit: &Circuit, live: &[Word], uses: &[u32]) -> Vec<bool> {
    let mut in_sums = vec![0; circuit.len()];
    for &word in live.iter().filter(|&&word| matches!(circuit[word].op, Op::Sum { .. })) {
        circuit[word].op.operands().for_each(|operand| in_sums[operand.index()] += 1);
    }
    // The terms that each word adds to a sum. A product counts as too many to repeat.
    let (mut sizes, mut is_absorbed) = (vec![1; circuit.len()], vec![false; circuit.len()]);
    for &word in live
        .iter()
        .filter(|&&word| in_sums[word.index()] == uses[word.index()] && !circuit[word].public)
    {
        let size = match circuit[word].op {
            Op::Mul(..) => u32::MAX,
            Op::Sum { ref terms, .. } => {
                terms.iter().map(|term| sizes[term.word.index()]).fold(0, u32::saturating_add)
            }
            _ => continue,
        };
        if uses[word.index()] == 1 || size <= MOST_REPEATED_TERMS {
            (sizes[word.index()], is_absorbed[word.index()]) = (size, true);
        }
    }
    is_absorbed
}
