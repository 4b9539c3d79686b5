//! Verifies the openings that a sort makes.
//!
//! Each may depend on no secret but the rows of one secret permutation. Bits are the outcomes of
//! comparisons, so that permutation must also have mixed the rows' numbers, which tell equal keys
//! apart, and the opening must depend on those.

use super::openings::leak;
use crate::mpc::tape::Error;
use crate::mpc::tape::code::{Code, Inst, Tables};
use crate::mpc::tape::op::{Op, Opening, Pattern};
use crate::mpc::tape::register::Reg;

/// The secrets that a value depends on.
#[derive(Clone, Copy, Default, PartialEq)]
enum Source {
    #[default]
    None,
    /// The results of the permutation at this place, and whether the rows' numbers are among them.
    Mixed(usize, bool),
    Other,
}

impl Source {
    fn with(self, other: Source) -> Source {
        match (self, other) {
            (Source::None, it) | (it, Source::None) => it,
            (Source::Mixed(a, x), Source::Mixed(b, y)) if a == b => Source::Mixed(a, x || y),
            _ => Source::Other,
        }
    }
}

struct Flow<'a> {
    tables: &'a Tables,
    vectors: Vec<Source>,
    arrays: Vec<Source>,
    /// For each vector, where it has a run of lanes that count up, and their number.
    counts: Vec<Option<(u32, u32)>>,
    is_zero: Vec<bool>,
}

pub(in crate::mpc::tape) fn check_orders(code: &Code, tables: &Tables) -> Result<(), Error> {
    if !code.iter().any(|inst| inst.op == Op::Open(Opening::Order)) {
        return Ok(());
    }
    let vectors = tables.vectors.len();
    let mut flow = Flow {
        tables,
        vectors: vec![Source::None; vectors],
        arrays: vec![Source::None; tables.arrays.len()],
        counts: vec![None; vectors],
        is_zero: vec![false; vectors],
    };
    // Values go round loops, so this repeats until nothing changes.
    while code.iter().enumerate().fold(false, |any, (at, inst)| flow.follow(at, inst) | any) {}
    for inst in code.iter().filter(|inst| inst.op == Op::Open(Opening::Order)) {
        match flow.source(inst.args[0]) {
            Source::Other => return Err(leak(tables, inst, "its rows are not shuffled")),
            Source::Mixed(_, false) if inst.args[0].class().is_bits() => {
                return Err(leak(tables, inst, "nothing tells equal keys apart"));
            }
            _ => {}
        }
    }
    Ok(())
}

impl Flow<'_> {
    fn source(&self, reg: Reg) -> Source {
        let (source, span) = (self.vectors[reg.vector()], reg.span());
        match (source, self.counts[reg.vector()]) {
            (Source::Mixed(at, _), Some((start, rows))) => {
                Source::Mixed(at, span.start <= start && start + rows <= span.end)
            }
            _ => source,
        }
    }

    /// Whether that has changed anything.
    fn follow(&mut self, at: usize, inst: Inst<'_>) -> bool {
        let given = inst.args.iter().fold(Source::None, |all, &arg| all.with(self.source(arg)));
        let source = match (inst.op, inst.access()) {
            (Op::Permute { .. }, _) => Source::Mixed(at, false),
            (Op::Open(Opening::Deliberate | Opening::Order), _) => Source::None,
            (Op::Input(_) | Op::Random | Op::Recall | Op::Share(_), _) => Source::Other,
            (_, Some(access)) if access.writes => {
                return join(&mut self.arrays[access.array.0 as usize], given);
            }
            (_, Some(access)) => given.with(self.arrays[access.array.0 as usize]),
            _ => given,
        };
        if let Some(result) = inst.results.first() {
            self.counts[result.vector()] = self.count_in(inst);
            self.is_zero[result.vector()] = inst.op == Op::Constant(0);
        }
        inst.results
            .iter()
            .fold(false, |any, it| join(&mut self.vectors[it.vector()], source) | any)
    }

    fn count_in(&self, inst: Inst<'_>) -> Option<(u32, u32)> {
        let of = |reg: &Reg| self.counts[reg.vector()].filter(|_| *reg == self.tables.whole(*reg));
        let is_plain = |reg: &Reg| self.vectors[reg.vector()] == Source::None;
        match (inst.op, inst.args) {
            (Op::Pattern(number), _) => {
                let Pattern { step, repeat, wrap, .. } = self.tables.patterns[number as usize];
                let lanes = inst.results[0].lanes();
                (step == 1 && repeat == 1 && wrap >= lanes).then_some((0, lanes))
            }
            (Op::Convert, [arg]) if is_plain(arg) => of(arg),
            (Op::Add, [zero, arg]) if self.is_zero[zero.vector()] && is_plain(arg) => of(arg),
            (Op::Concat, [.., last]) if is_plain(last) => {
                of(last).map(|(start, rows)| (inst.results[0].lanes() - last.lanes() + start, rows))
            }
            (Op::Permute { rows }, [arg]) => of(arg).filter(|it| it.1 == rows && it.0 % rows == 0),
            _ => None,
        }
    }
}

fn join(old: &mut Source, new: Source) -> bool {
    let both = old.with(new);
    std::mem::replace(old, both) != both
}
