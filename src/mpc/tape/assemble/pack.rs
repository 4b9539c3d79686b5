//! Regroups the lanes of a round, with local instructions around it, so that it sends less or fits
//! one instruction. Each function takes the members that it replaces out of the list.

use super::Limits;
use crate::mpc::tape::code::{Code, Inst, Site, Tables};
use crate::mpc::tape::op::Op;
use crate::mpc::tape::register::{Class, Reg, WORD};

#[derive(Default)]
pub(super) struct Packed {
    pub(super) before: Code,
    pub(super) round: Code,
    pub(super) after: Code,
}

impl Packed {
    /// The lanes of a word, each in a register of its own.
    fn bits(&mut self, word: Reg, site: Site, tables: &mut Tables) -> Vec<Reg> {
        if tables.whole(word).lanes() == 1 {
            return vec![word];
        }
        let bits = tables.single_bits(word.lanes());
        self.before.push(Inst { op: Op::Decompose, results: &bits, args: &[word], site });
        bits
    }
}

/// The machine sends a whole word for each group that it reveals, so narrow groups share words.
pub(super) fn openings_of_bits(members: &mut Vec<Inst<'_>>, tables: &mut Tables) -> Option<Packed> {
    let is_narrow = |member: &Inst<'_>| member.args[0].lanes() <= WORD / 2;
    members.iter().filter(|member| is_narrow(member)).nth(1)?;
    let narrow: Vec<Inst<'_>> = members.extract_if(.., |member| is_narrow(member)).collect();
    let mut packed = Packed::default();
    let mut rest = &narrow[..];
    while let Some(&Inst { op, site, .. }) = rest.first() {
        let (mut bits, mut fields) = (Vec::new(), Vec::new());
        while let [member, others @ ..] = rest
            && bits.len() as u32 + member.args[0].lanes() <= WORD
        {
            fields.push((Op::Field(bits.len() as u8), member));
            bits.extend(packed.bits(member.args[0], site, tables));
            rest = others;
        }
        let [secret, clear] = [Class::SecretBits, Class::ClearBits]
            .map(|class| [tables.vector(class, bits.len() as u32)]);
        packed.before.push(Inst { op: Op::Compose, results: &secret, args: &bits, site });
        packed.round.push(Inst { op, results: &clear, args: &secret, site });
        for (op, &member) in fields {
            packed.after.push(Inst { op, args: &clear, ..member });
        }
    }
    Some(packed)
}

/// The machine pads each group of ANDs to bytes, except for groups that divide a byte. So narrow
/// groups that would be padded go bit by bit, while `budget` lasts.
pub(super) fn ands(
    members: &mut Vec<Inst<'_>>,
    tables: &mut Tables,
    budget: &mut u32,
) -> Option<Packed> {
    let padding = |and: &Inst<'_>| match and.results[0].lanes() {
        1 | 2 | 4 | WORD.. => 0,
        3 => 1,
        lanes => lanes.next_multiple_of(8) - lanes,
    };
    let padded = members.iter().filter(|and| padding(and) > 0);
    let lanes: u32 = padded.clone().map(|and| and.results[0].lanes()).sum();
    if padded.map(padding).sum::<u32>() < 8 {
        return None;
    }
    *budget = budget.checked_sub(lanes)?;
    let mut packed = Packed::default();
    for and in members.extract_if(.., |and| padding(and) > 0) {
        let [left, right] = [0, 1].map(|side| packed.bits(and.args[side], and.site, tables));
        let bits = tables.single_bits(and.results[0].lanes());
        for ((&bit, left), right) in bits.iter().zip(left).zip(right) {
            packed.round.push(Inst { results: &[bit], args: &[left, right], ..and });
        }
        packed.after.push(Inst { op: Op::Compose, args: &bits, ..and });
    }
    Some(packed)
}

/// Opens vectors of any lengths as one.
pub(super) fn openings(members: &mut Vec<Inst<'_>>, tables: &mut Tables) -> Packed {
    let Inst { op, site, .. } = members[0];
    let parts: Vec<Reg> = members.iter().map(|member| member.args[0]).collect();
    let lanes = parts.iter().map(|part| part.lanes()).sum();
    let [secret, clear] = [Class::Secret, Class::Clear].map(|class| tables.vector(class, lanes));
    let mut packed = Packed::default();
    packed.before.push(Inst { op: Op::Concat, results: &[secret], args: &parts, site });
    packed.round.push(Inst { op, results: &[clear], args: &[secret], site });
    let mut start = 0;
    for member in members.drain(..) {
        let part = clear.part(start, member.args[0].lanes());
        packed.after.push(Inst { op: Op::Move, args: &[part], ..member });
        start += part.lanes();
    }
    packed
}

/// Takes each product of matrices whose second factor is too wide for the `limits` cell by cell,
/// with that factor's columns picked out as vectors.
pub(super) fn matrices(members: &mut Vec<Inst<'_>>, tables: &mut Tables, limits: Limits) -> Packed {
    let mut packed = Packed::default();
    members.retain(|&product| {
        let (Op::MatMul { inner }, &[a, b]) = (product.op, product.args) else { return true };
        let columns = b.lanes() / inner;
        if columns == 1 || limits.rows_at_once(b, inner) > 0 {
            return true;
        }
        for column in 0..columns {
            let picked = tables.vector(Class::Secret, inner);
            let span = b.part(column, (inner - 1) * columns + 1);
            packed.before.push(Inst {
                op: Op::Pick(columns as i32),
                results: &[picked],
                args: &[span],
                ..product
            });
            for row in 0..a.lanes() / inner {
                let cell = product.results[0].lane(row * columns + column);
                packed.round.push(Inst {
                    results: &[cell],
                    args: &[a.part(row * inner, inner), picked],
                    ..product
                });
            }
        }
        false
    });
    packed
}
