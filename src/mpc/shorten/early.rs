//! Moves words ahead of the branches on the tape that they do not depend on.
//!
//! A round holds only instructions of one basic block. In a loop that prints what a revealed bit
//! says to, the iterations could otherwise share none.

use hashbrown::HashMap;

use crate::mpc::circuit::{Circuit, Op, Place, Word};

/// The first stretch between two markers to which each kind of word of a block may move.
#[derive(Clone, Copy, Default)]
struct Floors {
    pure: u32,
    /// Nothing is revealed or read ahead of a crash.
    reveal: u32,
    input: u32,
}

pub(super) fn hoist(circuit: Circuit) -> Circuit {
    let (mut stretches, mut stretch) = (vec![0; circuit.len()], 0);
    let (mut floors, mut outer) = (Floors::default(), Vec::new());
    // The last stretches that hold an input, and a crash or a loop.
    let (mut last_input, mut last_stop) = (None, None);
    let mut records = HashMap::new();
    for word in circuit.words() {
        let op = &circuit[word].op;
        let ready = op.operands().map(|operand| stretches[operand.index()]).fold(0, u32::max);
        stretches[word.index()] = match op {
            // A record stays together.
            Op::Input(read, _) if read.place == Place::Later => records[&read.party],
            Op::Input { .. } => ready.max(floors.input).max(floors.reveal),
            Op::Reveal { .. } => ready.max(floors.reveal),
            _ if op.is_effect() => stretch,
            _ => ready.max(floors.pure),
        };
        match op {
            Op::Input(read, _) => {
                (last_input, floors.input) =
                    (Some(stretch), floors.input.max(stretches[word.index()]));
                records.insert(read.party, stretches[word.index()]);
            }
            Op::Stop(..) => (last_stop, floors.reveal) = (Some(stretch), stretch),
            Op::If(..) | Op::Loop(_) => {
                stretch += 1;
                outer.push((floors, stretch));
                floors = Floors { pure: stretch, reveal: stretch, input: stretch };
            }
            Op::EndIf | Op::Repeat(_) => {
                last_stop = matches!(op, Op::Repeat(_)).then_some(stretch).or(last_stop);
                let start;
                (floors, start) = outer.pop().expect("a block is open");
                stretch += 1;
                if last_stop >= Some(start) {
                    (floors.pure, floors.reveal) = (stretch, stretch);
                }
                floors.input = if last_input >= Some(start) { stretch } else { floors.input };
            }
            _ => {}
        }
    }
    if stretch == 0 {
        return circuit;
    }
    let mut order: Vec<Word> = circuit.words().collect();
    order.sort_by_key(|&word| (stretches[word.index()], circuit[word].op.is_marker()));
    circuit.rebuild_in(&mut order.into_iter(), &mut |_, _, _, _| None)
}
