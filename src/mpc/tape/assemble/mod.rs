//! Turns the scheduler's rounds into steps that the machine can execute.
//!
//! The members of a round become one instruction, unless the limits on registers or on values in
//! a round forbid it, or they would have to be spelled out over too many lanes.
//!
//! A machine with active security puts off verifying most of what it is sent. So a `check` goes
//! ahead of each round that discloses, and between an opening and whatever acts on it.

mod cut;
mod pack;
mod shape;

use hashbrown::HashMap;

pub(super) use self::cut::{Limits, demand, least_registers};
pub(super) use self::shape::{Form, Shape};
use super::build::Scratch;
use super::code::{Code, Inst, Site, Tables};
use super::op::{Kind, Op};
use super::register::{Class, Reg};

/// The words of bytecode that one round may spend on spelling vectors out, and all rounds together.
const ROUND_BUDGET: u64 = 1 << 13;
const TAPE_BUDGET: u64 = 1 << 22;
/// The lanes of ANDs that may be taken apart to save their padding.
const UNPADDING_BUDGET: u32 = 1 << 14;

pub(super) struct Assembler<'a> {
    tables: &'a mut Tables,
    limits: Limits,
    /// The length at which edaBits of each length are drawn.
    edabit_lengths: HashMap<usize, usize>,
    words_left: u64,
    lanes_left: u32,
    code: Code,
    scratch: Scratch,
    /// For each round, the source that it is charged to.
    causes: Vec<Site>,
    /// Whether an opening has come since the last check, of a kind that does not check itself.
    is_unchecked: bool,
}

impl<'a> Assembler<'a> {
    pub(super) fn new(
        tables: &'a mut Tables,
        limits: Limits,
        edabit_lengths: HashMap<usize, usize>,
    ) -> Self {
        Assembler {
            tables,
            limits,
            edabit_lengths,
            words_left: TAPE_BUDGET,
            lanes_left: UNPADDING_BUDGET,
            code: Code::default(),
            scratch: Scratch::default(),
            causes: Vec::new(),
            is_unchecked: false,
        }
    }

    /// The code, and for each of its rounds the source that it is charged to.
    pub(super) fn finish(self) -> (Code, Vec<Site>) {
        (self.code, self.causes)
    }

    pub(super) fn local(&mut self, inst: Inst<'_>) {
        if matches!(inst.op, Op::Shuffle | Op::Invert) {
            return self
                .scratch
                .spell_out(inst, self.tables, self.limits.is_none())
                .iter()
                .for_each(|inst| self.local(inst));
        }
        // Variables are set directly ahead of a control instruction.
        let acts = inst.op.has_effect() || inst.op == Op::Assign;
        if acts && self.is_unchecked || inst.op == Op::Keep {
            self.check(inst.site);
        }
        if inst.op != Op::EdaBit {
            return self.limits.cut(inst, self.tables, &mut self.code);
        }
        // The bits that a longer draw brings all go to one register.
        let unused = self.tables.vector(Class::SecretBits, inst.results[0].lanes());
        let mut results = inst.results.to_vec();
        results.resize(1 + self.edabit_lengths[&(results.len() - 1)], unused);
        self.limits.cut(Inst { results: &results, ..inst }, self.tables, &mut self.code);
    }

    /// Adds independent instructions of one kind. Inputs come in their order.
    pub(super) fn round(&mut self, members: &mut Vec<Inst<'_>>, cause: Site) {
        let kind = members[0].kind().expect("the members of a round communicate");
        if let Some(member) = members.iter().find(|member| member.op.discloses()) {
            self.check(member.site);
        }
        self.is_unchecked |= matches!(kind, Kind::OpenBits | Kind::OpenTo);
        let unlimited = self.limits.is_none();
        let packed = match kind {
            Kind::OpenBits if self.limits.registers >= cut::ALWAYS_ENOUGH => {
                pack::openings_of_bits(members, self.tables)
            }
            Kind::Product if !unlimited => Some(pack::matrices(members, self.tables, self.limits)),
            Kind::And if unlimited => pack::ands(members, self.tables, &mut self.lanes_left),
            Kind::Open if unlimited && self.is_too_long(Shape::of_all(members.iter().copied())) => {
                Some(pack::openings(members, self.tables))
            }
            _ => None,
        };
        let Some(packed) = packed else { return self.cut_round(members, cause) };
        packed.before.iter().for_each(|inst| self.local(inst));
        self.cut_round(
            &mut packed.round.iter().chain(members.iter().copied()).collect::<Vec<_>>(),
            cause,
        );
        packed.after.iter().for_each(|inst| self.local(inst));
    }

    fn check(&mut self, site: Site) {
        self.code.push(Inst { op: Op::Check, results: &[], args: &[], site });
        self.is_unchecked = false;
    }

    fn cut_round(&mut self, members: &mut [Inst<'_>], cause: Site) {
        if self.limits.is_none() {
            return self.merge(members, cause);
        }
        let mut pieces = Code::default();
        members.iter().for_each(|&member| self.limits.cut(member, self.tables, &mut pieces));
        let (mut members, sums): (Vec<_>, Vec<_>) =
            pieces.iter().partition(|piece| piece.kind().is_some());
        self.merge(&mut members, cause);
        sums.into_iter().for_each(|sum| self.code.push(sum));
    }

    fn merge(&mut self, members: &mut [Inst<'_>], cause: Site) {
        match members[0].kind() {
            // The machine packs groups of under eight bits into bytes, if they are neighbours.
            Some(Kind::And) => {
                members.sort_by_key(|and| std::cmp::Reverse(last_word(and.results[0]).min(8)))
            }
            Some(Kind::Product | Kind::Open) => {
                members.sort_by_key(|&member| Shape::family(member))
            }
            _ => {}
        }
        let mut step: Option<(Shape, cut::Load)> = None;
        for &member in &*members {
            let alone = (Shape::of(member), self.limits.load(member));
            let joined = step.map(|(shape, load)| (shape.with(alone.0), load.with(alone.1)));
            let joined =
                joined.filter(|&(shape, load)| !self.is_too_long(shape) && self.limits.allow(load));
            if joined.is_none() {
                self.pay_for(step.map(|(shape, _)| shape));
                self.causes.push(cause);
            }
            self.code.push_member(member, joined.is_some());
            step = joined.or(Some(alone));
        }
        self.pay_for(step.map(|(shape, _)| shape));
    }

    fn is_too_long(&self, shape: Shape) -> bool {
        shape.extra_words() > ROUND_BUDGET.min(self.words_left)
    }

    fn pay_for(&mut self, shape: Option<Shape>) {
        self.words_left -= shape.map_or(0, Shape::extra_words);
    }
}

/// The lanes in the last word of a bit vector.
fn last_word(bits: Reg) -> u32 {
    (bits.lanes() - 1) % super::register::WORD + 1
}
