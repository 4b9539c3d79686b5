//! Writes a tape, instruction by instruction.
//!
//! Operands of the wrong class or length are a bug in the caller, and panic.

mod arithmetic;
mod bits;
mod control;
mod memory;
mod parties;
mod shuffle;

use hashbrown::HashMap;

pub(super) use self::shuffle::Scratch;
use super::code::{Code, Inst, Site, Tables};
use super::op::Op;
use super::register::Class::{self, Int};
use super::register::Reg;
use crate::ir::Location;

/// A program for MP-SPDZ on virtual registers, each written once.
///
/// Emit in any order that respects data flow: dead instructions are removed, and the rest is
/// reordered within each basic block. Each party's inputs, the printing, and memory accesses that
/// may overlap keep their order.
#[derive(Clone, Debug)]
pub(crate) struct Tape {
    pub(super) code: Code,
    pub(super) tables: Tables,
    site: Site,
    sites: HashMap<Option<Location>, Site>,
    /// The constants and patterns in `ci`.
    fixed: HashMap<Reg, Op>,
    /// The variables of each branch and loop that has not ended.
    open: Vec<Vec<Reg>>,
}

impl Default for Tape {
    fn default() -> Self {
        Tape::on(Tables { locations: vec![None], ..Tables::default() })
    }
}

impl Tape {
    fn on(tables: Tables) -> Self {
        Tape {
            code: Code::default(),
            tables,
            site: 0,
            sites: HashMap::from([(None, 0)]),
            fixed: HashMap::new(),
            open: Vec::new(),
        }
    }

    /// The instructions so far.
    pub(crate) fn len(&self) -> usize {
        self.code.len()
    }

    /// Makes `location` the source of the instructions that follow.
    pub(crate) fn locate(&mut self, location: Option<Location>) {
        let locations = &mut self.tables.locations;
        if locations[self.site as usize] != location {
            self.site = *self.sites.entry(location).or_insert_with(|| {
                locations.push(location);
                locations.len() as Site - 1
            });
        }
    }

    fn emit(&mut self, op: Op, results: &[Reg], args: &[Reg]) {
        self.code.push(Inst { op, results, args, site: self.site });
    }

    fn make(&mut self, op: Op, class: Class, lanes: u32, args: &[Reg]) -> Reg {
        let result = self.tables.vector(class, lanes);
        self.emit(op, &[result], args);
        if class == Int && op.is_recomputable() {
            self.fixed.insert(result, op);
        }
        result
    }

    fn vectors(&mut self, count: usize, class: Class, lanes: u32) -> Vec<Reg> {
        (0..count).map(|_| self.tables.vector(class, lanes)).collect()
    }

    /// Emits `op` on `args`, which have the classes `from` and equally many lanes.
    #[track_caller]
    fn map<const N: usize>(&mut self, op: Op, to: Class, args: [Reg; N], from: [Class; N]) -> Reg {
        for (arg, class) in args.into_iter().zip(from) {
            expect(arg, class, args[0].lanes());
        }
        self.make(op, to, args[0].lanes(), &args)
    }
}

#[track_caller]
fn expect(reg: Reg, class: Class, lanes: u32) {
    assert!(reg.class() == class && reg.lanes() == lanes, "{reg:?} is not {lanes} of {class:?}");
}

fn secret_first(a: Reg, b: Reg) -> (Reg, Reg) {
    if b.class() < a.class() { (b, a) } else { (a, b) }
}
