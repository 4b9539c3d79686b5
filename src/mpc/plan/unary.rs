//! Picks the words that count in unary when they are in bits: those that can, and are compared.

use crate::mpc::circuit::{Circuit, Op};

pub(super) fn choose(circuit: &Circuit) -> Vec<bool> {
    let (uses, mut is_unary) = (circuit.use_counts(), vec![false; circuit.len()]);
    let able = || circuit.words().filter(|&word| circuit[word].can_count && uses[word.index()] > 0);
    for word in able().rev() {
        let op = &circuit[word].op;
        let counted = || op.operands().filter(|&operand| circuit[operand].range.steps() > 1);
        let compares = matches!(op, Op::Less(..) | Op::Equal(..)) && counted().next().is_some();
        if is_unary[word.index()] || compares {
            is_unary[word.index()] = true;
            counted().for_each(|operand| is_unary[operand.index()] = true);
        }
    }
    for word in able().filter(|&word| circuit.extremum_of(&circuit[word].op).is_some()) {
        is_unary[word.index()] |= circuit[word].op.operands().any(|test| is_unary[test.index()]);
    }
    is_unary
}
