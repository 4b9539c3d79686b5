//! Gives each stop its place, and a public condition.
//!
//! A stop must come before whatever it may affect is opened. Done one by one in program order, that
//! would cost rounds for each. So a block is sorted into *stages*: its values, then its stops, then
//! its openings, whose results belong to the next stage. All stops on secrets in one stage share
//! one opening, which shows only which of them came first, and is 0 in every correct run.

use std::rc::Rc;

use hashbrown::HashMap;
use indexmap::IndexSet;

use super::circuit::{Circuit, Op, Reason, Word};

/// The parts of a stage, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Value,
    PublicStop,
    SecretStop,
    Output,
}

pub(super) fn settle(old: Circuit) -> Circuit {
    if !old.words().any(|word| matches!(old[word].op, Op::Stop(..))) {
        return old;
    }
    let places = places(&old);
    let mut order: Vec<Word> = old.words().collect();
    order.sort_by_key(|word| places[word.index()]);
    let is_secret = |word: Word| places[word.index()].1 == Part::SecretStop;
    let mut left: HashMap<u32, usize> = HashMap::new();
    for word in old.words().filter(|&word| is_secret(word)) {
        *left.entry(places[word.index()].0).or_default() += 1;
    }
    let mut pending = Vec::new();
    old.rebuild_in(&mut order.into_iter(), &mut |new, _, word, op| {
        let (Op::Stop(when, reason), true) = (op, is_secret(word)) else { return None };
        pending.push((*when, reason.clone()));
        if pending.len() == left[&places[word.index()].0] {
            stop_at_first(new, &std::mem::take(&mut pending));
        }
        Some(Word::ZERO)
    })
}

/// The earliest stage that each kind of word may have, by those before it.
#[derive(Default)]
struct Floors {
    block: u32,
    stop: u32,
    reveal: u32,
    print: u32,
}

/// The stage of each word, counted through all blocks, and its part of it.
fn places(circuit: &Circuit) -> Vec<(u32, Part)> {
    let (mut places, mut ready) = (Vec::new(), Vec::<u32>::new());
    let (mut floors, mut last) = (Floors::default(), 0);
    // For each array, the stages of its last store and of its last access.
    let mut accessed = vec![(0, 0); circuit.arrays.len()];
    for word in circuit.words() {
        let op = &circuit[word].op;
        let stage = op.operands().map(|it| ready[it.index()]).fold(floors.block, u32::max);
        let (stage, part) = match op {
            Op::Load { array, .. } | Op::Store { array, .. } => {
                let (stored, touched) = &mut accessed[array.index()];
                let stores = matches!(op, Op::Store { .. });
                let stage = stage.max(if stores { *touched } else { *stored });
                (*stored, *touched) = (if stores { stage } else { *stored }, stage.max(*touched));
                (stage, Part::Value)
            }
            Op::Reveal { .. } | Op::Order(_) => (stage.max(floors.reveal), Part::Output),
            Op::PublicInput => (floors.block, Part::Value),
            _ if op.is_outward() => {
                floors.print = stage.max(floors.print);
                (floors.print, Part::Output)
            }
            // What a failed assertion has printed before, it still prints.
            Op::Stop(when, reason) if reason.is_fence && circuit[*when].public => {
                let stage = stage.max(floors.print).max(floors.reveal);
                floors = Floors { stop: stage + 1, reveal: stage, print: stage, ..floors };
                (stage, Part::Output)
            }
            Op::Stop(when, reason) => {
                let stage = stage.max(floors.stop);
                floors.print = stage.max(floors.print);
                if reason.is_fence {
                    (floors.stop, floors.reveal) = (stage, stage.max(floors.reveal));
                }
                (stage, if circuit[*when].public { Part::PublicStop } else { Part::SecretStop })
            }
            _ if op.is_marker() => {
                let block = last + 2;
                floors = Floors { block, stop: block, reveal: block, print: block };
                (last + 1, Part::Value)
            }
            _ => (stage, Part::Value),
        };
        last = stage.max(last);
        places.push((stage, part));
        ready.push(
            stage + u32::from(matches!(op, Op::Reveal { .. } | Op::Order(_) | Op::Recall(_))),
        );
    }
    places
}

/// Opens the number of the first reason whose bit is set, or else 0, and stops unless it is 0.
/// Later bits may have come from garbage, so they stay secret.
fn stop_at_first(circuit: &mut Circuit, stops: &[(Word, Rc<Reason>)]) {
    let (mut reasons, mut runs) = (IndexSet::new(), Vec::new());
    for run in stops.chunk_by(|a, b| a.1 == b.1) {
        let any = run.iter().fold(Word::ZERO, |any, stop| circuit.or(any, stop.0));
        let number = reasons.insert_full(&run[0].1).0 + 1;
        runs.push([any, circuit.linear(0, &[(number as i128, any)], None)]);
    }
    while runs.len() > 1 {
        let first = |pair: &[[Word; 2]]| match *pair {
            [[a, a_number], [b, b_number]] => {
                [circuit.or(a, b), circuit.select(a, a_number, b_number)]
            }
            _ => pair[0],
        };
        runs = runs.chunks(2).map(first).collect();
    }
    let first = circuit.reveal(runs[0][1]);
    for (reason, number) in reasons.into_iter().zip(1..) {
        let number = circuit.constant(number);
        let is_first = circuit.equal(first, number);
        circuit.statement(Op::Stop(is_first, reason.clone()));
    }
}
