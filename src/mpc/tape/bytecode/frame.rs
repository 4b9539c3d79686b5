//! What stands ahead of a program's own instructions, and behind them.

use super::opcode::Opcode::*;
use super::writer::{Jump, Writer};
use super::{Instruction, Notes};
use crate::mpc::tape::code::{Code, Tables};
use crate::mpc::tape::count::{Counts, Item};
use crate::mpc::tape::op::Op;

/// The least preprocessing to ask for at once if a loop of unknown length may need more.
const OPEN_ENDED_BATCH: u64 = 64;

/// The domains and the kinds of preprocessing, as `use` numbers them.
const RING: u32 = 0;
const BITS: u32 = 2;
const TRIPLE: u32 = 0;
const INVERSE: u32 = 3;
const DABIT: u32 = 4;
const RANDOM: u32 = 6;
const OPENING: u32 = 7;
const LOOSE: u32 = 0;

/// Has each machine that would leak or fail on the way stop before it reads an input.
pub(super) fn pin_machine(out: &mut Writer, code: &Code, tables: &Tables, parties: Option<u32>) {
    // A negative length asks for a ring, of just that many bits.
    out.fixed(Reqbl, 1, &[(-64i32).cast_unsigned()]);
    if tables.is_semi_honest {
        out.fixed(Active, 1, &[0]);
    }
    if let Some(parties) = parties {
        out.fixed(Nplayers, 1, &[0]);
        out.fixed(Ldint, 1, &[1, parties]);
        out.fixed(Eqc, 1, &[0, 0, 1]);
        let past = out.jump(Jmpnz, &[0]);
        crash(out, &format!("the program was compiled for {parties} parties"));
        let here = out.label();
        out.aim(past, here);
    }
    // No instruction asks for a machine that can split, so the tape tries it out.
    if code.iter().any(|inst| inst.op == Op::Split) {
        out.fixed(Ldsi, 1, &[0, 0]);
        out.list(Split, 1, &[3, 0, 0, 0, 0]);
    }
}

/// Tells the machine how much preprocessing to make.
pub(super) fn announce(out: &mut Writer, counts: &Counts) {
    let mut is_bounded = !counts.is_open_ended;
    for (&item, &count) in &counts.items {
        let (opcode, args) = match item {
            Item::Triples => (Use, [RING, TRIPLE]),
            Item::Ands => (Use, [BITS, TRIPLE]),
            Item::RingOpenings => (Use, [RING, OPENING]),
            Item::WordOpenings => (Use, [BITS, OPENING]),
            Item::Randoms => (Use, [RING, RANDOM]),
            Item::DaBits => (Use, [RING, DABIT]),
            Item::EdaBits(length) => (UseEdabit, [LOOSE, length as u32]),
            Item::RingMasks(party) => (UseInp, [RING, party]),
            Item::BitMasks(party) => (UseInp, [BITS, party]),
            Item::Products | Item::Openings | Item::Inputs => continue,
        };
        let least = if counts.is_open_ended { OPEN_ENDED_BATCH } else { 1 };
        // The machine sizes its batches in an `int`.
        is_bounded &= count <= i32::MAX as u64;
        out.long(opcode, 1, &args, count.clamp(least, i32::MAX as u64));
    }
    // A run that uses more than was announced fails at its end, unless some count is -1.
    if !is_bounded {
        out.long(Use, 1, &[BITS, INVERSE], u64::MAX);
    }
}

/// What an instruction of [`announce`] says of an item that is made in batches.
pub(in crate::mpc::tape) fn announced(instruction: Instruction<'_>) -> Option<(Item, u64)> {
    let &[domain, kind, count] = instruction.args else { return None };
    let item = match (instruction.opcode, domain as u32, kind as u32) {
        (Use, RING, TRIPLE) => Item::Triples,
        (Use, BITS, TRIPLE) => Item::Ands,
        (Use, RING, DABIT) => Item::DaBits,
        (UseEdabit, LOOSE, length) => Item::EdaBits(length as usize),
        _ => return None,
    };
    Some((item, count as u64))
}

/// Writes where the `crashes` jump to: for each reason, code that prints it and stops.
pub(super) fn stop(
    out: &mut Writer,
    notes: &mut Notes,
    mut crashes: Vec<(u32, Jump)>,
    tables: &Tables,
) {
    if crashes.is_empty() {
        return;
    }
    notes.sites.push((out.count, 0));
    let past = out.jump(Jmp, &[]);
    crashes.sort_by_key(|crash| crash.0);
    for crashes in crashes.chunk_by(|a, b| a.0 == b.0) {
        let (reason, here) = (crashes[0].0, out.label());
        crashes.iter().for_each(|&(_, jump)| out.aim(jump, here));
        crash(out, &tables.reasons[reason as usize].brief());
        notes.reasons.push((out.count - 1, reason));
    }
    let end = out.label();
    out.aim(past, end);
}

fn crash(out: &mut Writer, reason: &str) {
    // The machine prints four bytes at a time.
    let mut text = format!("error: {reason}").into_bytes();
    text.resize((text.len() + 1).next_multiple_of(4) - 1, b' ');
    text.push(b'\n');
    for &bytes in text.as_chunks().0 {
        out.fixed(PrintStr, 1, &[u32::from_le_bytes(bytes)]);
    }
    out.fixed(Ldint, 1, &[0, 1]);
    out.fixed(Crash, 1, &[0]);
}
