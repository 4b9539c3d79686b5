//! Verifies that a fresh mask covers each masked opening in full.
//!
//! From each such opening, the checker follows operations that keep a uniform value uniform back to
//! a draw of preprocessing, and *claims* the lanes of each value on the way. The draw must be long
//! enough for the bits that scaling leaves, and lie in the same run of the loop body. No lane may
//! be claimed twice. And no other use of a claimed lane, or of the same draw in the other domain,
//! may flow into this opening or an earlier one. The opened value is then uniform, whatever the
//! secrets are and whatever was opened before.

use std::ops::Range;

use hashbrown::HashMap;

use crate::mpc::tape::Error;
use crate::mpc::tape::code::{Code, Inst, Tables};
use crate::mpc::tape::op::{Op, Opening};
use crate::mpc::tape::register::{Class, Reg};

/// The most operations between a draw and its opening.
const DEPTH: u32 = 8;
const NEVER: usize = usize::MAX;

pub(in crate::mpc::tape) fn check_masks(code: &Code, tables: &Tables) -> Result<(), Error> {
    if !code.iter().any(|inst| inst.op == Op::Open(Opening::Masked)) {
        return Ok(());
    }
    let leak = |(opening, problem): (usize, &'static str)| Error::Leak {
        problem,
        location: tables.locations[code.get(opening).site as usize],
    };
    let mut search = Search {
        code,
        writer: vec![0; tables.vectors.len()],
        loops: Vec::new(),
        claims: Vec::new(),
        opening: 0,
        problem: "",
    };
    search.claim_masks().map_err(leak)?;
    search.check_other_uses(tables).map_err(leak)
}

/// An argument of an instruction, by their numbers.
type Use = (usize, usize);

/// Lanes of an instruction's result that carry the mask of `opening` to `user`.
struct Claim {
    /// The vector or, for a draw, its first result: the others hold the same randomness.
    source: usize,
    lanes: Range<u32>,
    user: Use,
    opening: usize,
}

/// What a mask must cover.
#[derive(Clone, Copy)]
struct Need {
    /// The low bits of each lane that reach the opening.
    bits: u32,
    /// Whether a secret has been added since, whose low bits a scaled mask would leave bare.
    under_secret: bool,
    depth: u32,
}

struct Search<'a> {
    code: &'a Code,
    /// For each vector, the instruction that writes it.
    writer: Vec<u32>,
    /// Where the loops around the opening start.
    loops: Vec<usize>,
    claims: Vec<Claim>,
    opening: usize,
    problem: &'static str,
}

impl Search<'_> {
    fn claim_masks(&mut self) -> Result<(), (usize, &'static str)> {
        for (index, inst) in self.code.iter().enumerate() {
            inst.results.iter().for_each(|result| self.writer[result.vector()] = index as u32);
            match inst.op {
                Op::Loop(_) => self.loops.push(index),
                Op::EndLoop => drop(self.loops.pop()),
                Op::Open(Opening::Masked) => {
                    (self.opening, self.problem) = (index, "it has no mask");
                    let value = inst.args[0];
                    let bits = if value.class().is_bits() { 1 } else { 64 };
                    // The nearest draw is the mask. Those further back hid other values.
                    let mut needs =
                        (0..DEPTH).map(|depth| Need { bits, under_secret: false, depth });
                    if !needs.any(|need| self.covers((index, 0), 0..value.lanes(), need)) {
                        return Err((index, self.problem));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether a mask covers `lanes` of the argument `user`. If so, it is claimed.
    fn covers(&mut self, user: Use, lanes: Range<u32>, need: Need) -> bool {
        let arg = self.code.get(user.0).args[user.1];
        let lanes = arg.span().start + lanes.start..arg.span().start + lanes.end;
        let before = self.claims.len();
        let covered = self.result_covers(arg, lanes.clone(), need);
        if covered {
            self.claims.push(Claim {
                source: self.source(arg),
                lanes,
                user,
                opening: self.opening,
            });
        } else {
            self.claims.truncate(before);
        }
        covered
    }

    fn result_covers(&mut self, value: Reg, lanes: Range<u32>, need: Need) -> bool {
        let at = self.writer[value.vector()] as usize;
        let inst = self.code.get(at);
        match inst.op {
            Op::DaBit => return self.draw_covers(at, 1, need),
            Op::EdaBit if value.class() == Class::Secret => {
                return self.draw_covers(at, inst.results.len() as u32 - 1, need);
            }
            _ => {}
        }
        let Some(depth) = need.depth.checked_sub(1) else { return false };
        let need = Need { depth, ..need };
        match inst.op {
            Op::Move | Op::Not | Op::AddImmediate(_) => self.covers((at, 0), lanes, need),
            Op::Add | Op::Sub | Op::Xor => {
                let secret = |arg: &Reg| arg.class() == value.class();
                let need = Need {
                    under_secret: need.under_secret || inst.args.iter().all(secret),
                    ..need
                };
                let mut sides = [1, 0].into_iter().filter(|&side| secret(&inst.args[side]));
                sides.any(|side| self.covers((at, side), lanes.clone(), need))
            }
            Op::Scale { .. } | Op::Mul => match self.zeros_shifted_in(inst) {
                Some(zeros) if zeros == 0 || !need.under_secret => self.covers(
                    (at, 0),
                    lanes,
                    Need { bits: need.bits.saturating_sub(zeros), ..need },
                ),
                _ => false,
            },
            Op::Concat | Op::Compose => {
                let mut end = 0;
                inst.args.iter().enumerate().all(|(position, part)| {
                    let start = end;
                    end += part.lanes();
                    let (from, to) = (lanes.start.max(start), lanes.end.min(end));
                    from >= to || self.covers((at, position), from - start..to - start, need)
                })
            }
            Op::Decompose => {
                let lane = (value.vector() - inst.results[0].vector()) as u32;
                self.covers((at, 0), lane..lane + 1, need)
            }
            _ => false,
        }
    }

    fn draw_covers(&mut self, draw: usize, bits: u32, need: Need) -> bool {
        if bits < need.bits {
            self.problem = "its mask is too short";
        } else if self.loops.last().is_some_and(|&start| draw < start) {
            self.problem = "its mask is drawn outside the loop, and so used again";
        } else {
            return true;
        }
        false
    }

    /// For a product with a constant, the constant's trailing zeros.
    fn zeros_shifted_in(&self, product: Inst<'_>) -> Option<u32> {
        let factor = product.args.get(1).map(|factor| self.writer[factor.vector()] as usize);
        match (product.op, factor.map(|at| self.code.get(at).op)) {
            (Op::Scale { factor, shift }, _) => Some((i64::from(factor) << shift).trailing_zeros()),
            (_, Some(Op::Constant(factor))) => Some(factor.trailing_zeros()),
            _ => None,
        }
    }

    fn source(&self, value: Reg) -> usize {
        let writer = self.code.get(self.writer[value.vector()] as usize);
        if matches!(writer.op, Op::DaBit | Op::EdaBit) { writer.results[0] } else { value }.vector()
    }

    fn check_other_uses(mut self, tables: &Tables) -> Result<(), (usize, &'static str)> {
        self.claims.sort_unstable_by_key(|claim| (claim.source, claim.lanes.start, claim.opening));
        let mut by_source = HashMap::new();
        for claims in self.claims.chunk_by(|a, b| a.source == b.source) {
            if let Some([a, b]) = claims.array_windows().find(|[a, b]| b.lanes.start < a.lanes.end)
            {
                return Err((a.opening.max(b.opening), "its mask is used twice"));
            }
            by_source.insert(claims[0].source, claims);
        }
        // The first opening that each vector and array flows into. Flow around a loop is left out:
        // by then the masks of that loop have been drawn anew.
        let mut first_opening = vec![NEVER; tables.vectors.len()];
        let mut first_from_array = vec![NEVER; tables.arrays.len()];
        for (index, inst) in self.code.iter().enumerate().rev() {
            let onward = inst.results.iter().map(|result| first_opening[result.vector()]).min();
            let mut reaches = onward.unwrap_or(NEVER);
            if matches!(inst.op, Op::Open(_) | Op::OpenTo(..)) {
                reaches = index;
            } else if let Some(access) = inst.access() {
                let array = &mut first_from_array[access.array.0 as usize];
                *array = reaches.min(*array);
                if access.writes {
                    reaches = *array;
                }
            }
            for (position, &arg) in inst.args.iter().enumerate() {
                first_opening[arg.vector()] = reaches.min(first_opening[arg.vector()]);
                let claims = by_source.get(&self.source(arg)).copied().unwrap_or_default();
                let skipped = claims.partition_point(|claim| claim.lanes.end <= arg.span().start);
                let broken = claims[skipped..]
                    .iter()
                    .take_while(|claim| claim.lanes.start < arg.span().end)
                    .find(|claim| claim.user != (index, position) && reaches <= claim.opening);
                if let Some(claim) = broken {
                    return Err((claim.opening, "its mask has gone into a value opened by then"));
                }
            }
        }
        Ok(())
    }
}
