//! How many low bits of each word its users read.

use crate::mpc::circuit::{Circuit, Op, Word};

pub(crate) fn demand(circuit: &Circuit, is_unary: &[bool]) -> Vec<u8> {
    let mut demand = vec![0; circuit.len()];
    for word in circuit.words().rev() {
        let (op, own, kept) =
            (&circuit[word].op, u32::from(demand[word.index()]), width(circuit, &demand, word));
        if own == 0 && !op.is_effect() {
            continue;
        }
        for operand in op.operands() {
            let whole = circuit[operand].range.width();
            let bits = match *op {
                Op::Slice { shift, .. } => whole.min(shift + kept),
                Op::Logic(..) => whole.min(kept),
                Op::Less(a, b) | Op::Equal(a, b) => {
                    circuit.difference_range(a, b).map_or(whole, |range| whole.max(range.width()))
                }
                Op::Quotient(..) | Op::Remainder(..) | Op::Invert(_) | Op::Any(_) => whole,
                Op::Reveal { width, .. } | Op::PrintTo { width, .. } => width,
                Op::Truncate(..) => 64,
                _ if op.is_effect() => 64,
                // The ring has no way to extend a word, so all that is read must be right.
                _ => own,
            };
            let bits = if is_unary[word.index()] { bits.max(whole) } else { bits };
            demand[operand.index()] = demand[operand.index()].max(bits as u8);
        }
    }
    demand
}

pub(super) fn width(circuit: &Circuit, demand: &[u8], word: Word) -> u32 {
    circuit[word].range.width().min(demand[word.index()].into())
}
