//! Verifies the openings that no mask hides.

use crate::mpc::tape::Error;
use crate::mpc::tape::code::{Code, Inst, Tables};
use crate::mpc::tape::op::{Op, Opening};

/// What is handed back to a party must be copies of its own inputs, and nothing else.
pub(in crate::mpc::tape) fn check_owners(code: &Code, tables: &Tables) -> Result<(), Error> {
    let mut owners = vec![None; tables.vectors.len()];
    for inst in code.iter() {
        // A shuffle's first argument is public.
        let args = &inst.args[usize::from(inst.op == Op::Shuffle)..];
        let is_all_of = |party: &u32| args.iter().all(|it| owners[it.vector()] == Some(*party));
        let owner = match inst.op {
            Op::Input(input) => Some(input.party),
            Op::Move | Op::Pick(_) | Op::Concat | Op::Shuffle => {
                owners[args[0].vector()].filter(is_all_of)
            }
            // Its messages are masked, but nothing shows whether they are true.
            Op::Truncate(_) | Op::Permute { .. } if !tables.is_semi_honest => {
                return Err(leak(
                    tables,
                    inst,
                    "a party could cheat in its truncation or its shuffle",
                ));
            }
            Op::OpenTo(party, Opening::Own) if is_all_of(&party) => None,
            Op::OpenTo(_, Opening::Own | Opening::Masked | Opening::Order)
            | Op::Open(Opening::Own) => {
                return Err(leak(tables, inst, "it is not the party's own input"));
            }
            _ => None,
        };
        inst.results.iter().for_each(|result| owners[result.vector()] = owner);
    }
    Ok(())
}

/// A party that cheats must be caught before it gains by it. In scheduled `code`, nothing may be
/// disclosed while earlier messages are unverified, and nothing may be printed or decided while an
/// opening is. Only the ring's opening to all parties verifies itself.
pub(in crate::mpc::tape) fn check_verification(code: &Code, tables: &Tables) -> Result<(), Error> {
    // If there were rounds since the last check, their kind, unless it varies or is not known.
    let (mut unverified, mut has_opened) = (Some(None), false);
    for step in code.steps() {
        let first = code.get(step.start);
        let discloses = step.into_iter().any(|member| code.get(member).op.discloses());
        // The pieces of one round do not depend on each other.
        if discloses && unverified.is_some_and(|kind| kind != first.kind()) {
            return Err(leak(tables, first, "what was sent before it is not checked"));
        }
        if has_opened && first.kind().is_none() && first.op.has_effect() {
            return Err(leak(tables, first, "it is used before it is checked"));
        }
        has_opened |= match first.op {
            Op::Open(_) => first.results[0].class().is_bits(),
            op => matches!(op, Op::OpenTo(..)),
        };
        if first.op == Op::Check {
            (unverified, has_opened) = (None, false);
        } else if first.op.is_control() || first.kind().is_some() {
            let is_same = unverified.is_none_or(|kind| kind == first.kind());
            unverified = Some(first.kind().filter(|_| is_same));
        }
    }
    Ok(())
}

pub(super) fn leak(tables: &Tables, inst: Inst<'_>, problem: &'static str) -> Error {
    Error::Leak { problem, location: tables.locations[inst.site as usize] }
}
