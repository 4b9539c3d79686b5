//! From a single-assignment program on virtual registers to MP-SPDZ's bytecode.
//!
//! The lowering writes a [`Tape`]. Compiling it checks its scopes, removes what is dead, checks
//! that masks hide its openings, orders it into rounds, merges each round into one instruction,
//! allocates registers and encodes the result. The simulator runs the encoded bytes.

mod allocate;
mod assemble;
mod build;
mod bytecode;
mod check;
mod code;
mod count;
mod op;
mod prune;
mod register;
mod schedule;
mod simulate;
mod tally;
#[cfg(test)]
mod tests;

use std::fmt::Write as _;
use std::io;

use self::assemble::{Assembler, Limits};
pub(crate) use self::build::Tape;
use self::bytecode::{Decoded, Notes};
use self::code::{Code, Site, Tables};
pub(crate) use self::count::BATCH;
use self::count::Counts;
pub(crate) use self::op::{ClearOp, Input, Kind, Opening, Pattern, Rivals, TRUNCATED_BITS};
pub(crate) use self::register::{Array, Class, Reg};
pub(crate) use self::schedule::{Round, Trace};
pub(crate) use self::simulate::{Fault, Run, RunError};
pub(crate) use self::tally::{Amount, Tally, Work};
use crate::interp::{Inputs, Interpreter};
use crate::ir::Location;
use crate::mpc;

/// How many parties a tape is reported for, unless the options or the program ask for more.
const USUAL_PARTIES: u32 = 3;

/// How to schedule and allocate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// Whether independent instructions share rounds.
    pub(crate) merge: bool,
    /// The most values in one round. A word of up to 64 bits is one value.
    pub(crate) max_parallel: Option<u32>,
    /// The most registers of each class.
    pub(crate) max_registers: Option<u32>,
    /// Whether constants are computed again instead of spilled.
    pub(crate) remat: bool,
    /// Whether to prove the allocation right, at a cost that grows with the lanes.
    pub(crate) check_allocation: bool,
    /// Whether to keep a [`Trace`].
    pub(crate) trace: bool,
    /// The only number of parties that the tape runs on.
    pub(crate) parties: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            merge: true,
            max_parallel: None,
            max_registers: None,
            remat: true,
            check_allocation: cfg!(debug_assertions),
            trace: false,
            parties: None,
        }
    }
}

/// Why a tape has no bytecode.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "{limit} registers per class are too few for this program; {least} is the least that works"
    )]
    TooFewRegisters { limit: u32, least: u32 },
    #[error(
        "the limit on registers or on values in a round would cut the program's vectors into more \
         than four million pieces; raise it"
    )]
    TooManyPieces { location: Option<Location> },
    /// The program needs more registers or memory than the machine can address.
    #[error("the program needs more than 2^31 {what} of class {}", class.name())]
    TooLarge { what: &'static str, class: Class },
    /// An opening is not hidden. This is a bug in rivus.
    #[error("an opening would leak a secret: {problem}")]
    Leak { problem: &'static str, location: Option<Location> },
    /// A checker has found the tape or its allocation wrong. This is a bug in rivus.
    #[error("the tape is malformed: {problem}")]
    Malformed { problem: String, location: Option<Location> },
}

/// What a tape costs. A branch counts as its dearer arm, and a loop as its body times its trips.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Figures {
    /// False if a loop that communicates has an unknown number of trips. It then counts once.
    pub(crate) exact: bool,
    /// Whether machines with active security refuse the tape.
    pub(crate) is_semi_honest: bool,
    /// As many as were asked for. Otherwise those that the tape names, and at least three.
    pub(crate) parties: u32,
    pub(crate) rounds: u64,
    /// Secret products sent. A dot product is one.
    pub(crate) multiplications: u64,
    pub(crate) ands: u64,
    /// Ring elements and bits opened.
    pub(crate) openings: u64,
    pub(crate) inputs: u64,
    pub(crate) dabits: u64,
    pub(crate) edabits: u64,
    /// Instructions in the bytecode.
    pub(crate) instructions: u64,
    /// Registers in use, in the order of [`Class::ALL`].
    pub(crate) registers: [u32; Class::COUNT],
    /// Instructions that the allocator added.
    pub(crate) spills: u64,
    pub(crate) reloads: u64,
    pub(crate) recomputations: u64,
    /// The spills and reloads of values that could have been recomputed.
    pub(crate) recomputable_transfers: u64,
    /// The rounds by source line (column 0), the most first. A round is charged to its most
    /// urgent member.
    pub(crate) critical_path: Vec<(Option<Location>, u64)>,
}

impl Tape {
    /// Checks, schedules, allocates and encodes the program.
    pub(crate) fn compile(self, options: &Options) -> Result<Compiled, Error> {
        let Tape { mut code, tables, .. } = self;
        check::check_scopes(&code, &tables)?;
        prune::prune(&mut code, &tables);
        check::check_masks(&code, &tables)?;
        check::check_owners(&code, &tables)?;
        check::check_orders(&code, &tables)?;
        let Some(limit) = options.max_registers else { return finish(code, tables, options) };

        // Cutting plans for the worst, so a tape that fits as it is must not go through it.
        let mut least = assemble::least_registers(&code);
        match finish(code.clone(), tables.clone(), &Options { max_registers: None, ..*options }) {
            Ok(compiled) => {
                let needed = compiled.figures.registers.into_iter().max().unwrap_or(0);
                if needed <= limit {
                    return Ok(compiled);
                }
                least = least.min(needed);
            }
            Err(Error::TooLarge { .. }) => {}
            Err(error) => return Err(error),
        }
        if limit < least {
            return Err(Error::TooFewRegisters { limit, least });
        }
        finish(code, tables, options)
    }
}

/// Compiles checked code, under a limit that it can be cut to.
fn finish(code: Code, mut tables: Tables, options: &Options) -> Result<Compiled, Error> {
    let (code, causes) = order(code, &mut tables, options)?;
    check::check_verification(&code, &tables)?;
    let counts = Counts::new(&code, &causes);
    let parties = options.parties.unwrap_or_else(|| count::parties(&code).max(USUAL_PARTIES));
    let trace = options.trace.then(|| Trace::new(&code, &causes, &counts, &tables));

    let unallocated = options.check_allocation.then(|| code.clone());
    let limit = options.max_registers.unwrap_or(u32::MAX);
    let mut allocation = allocate::allocate(code, &mut tables, limit, options.remat);
    if options.parties.is_some() {
        // The test of their number takes two.
        let ints = &mut allocation.registers[Class::Int as usize];
        *ints = 2.max(*ints);
    }
    for (what, sizes) in [("registers", allocation.registers), ("cells of memory", tables.memory)] {
        if let Some(&class) =
            Class::ALL.iter().find(|&&class| sizes[class as usize] > i32::MAX as u32)
        {
            return Err(Error::TooLarge { what, class });
        }
    }
    if let Some(unallocated) = unallocated {
        check::check_allocation(&unallocated, &allocation, &tables)?;
    }

    let (bytecode, instructions, notes) =
        bytecode::encode(&allocation, &counts, &tables, options.parties);
    let figures = Figures {
        parties,
        instructions: instructions as u64,
        registers: allocation.registers,
        is_semi_honest: tables.is_semi_honest,
        spills: allocation.added.spills,
        reloads: allocation.added.reloads,
        recomputations: allocation.added.recomputations,
        recomputable_transfers: allocation.added.recomputable_transfers,
        ..counts.figures(&tables)
    };
    let Tables { locations, reasons, records, .. } = tables;
    let reasons = reasons.into_iter().collect();
    Ok(Compiled {
        bytecode,
        figures,
        trace,
        notes,
        locations,
        reasons,
        records,
        step_limit: Interpreter::DEFAULT_STEP_LIMIT,
        #[cfg(test)]
        flaw: None,
    })
}

/// `code` in steps that fit the limits, and the source that each round is charged to.
fn order(code: Code, tables: &mut Tables, options: &Options) -> Result<(Code, Vec<Site>), Error> {
    let limits = Limits {
        registers: options.max_registers.unwrap_or(u32::MAX),
        values: options.max_parallel.unwrap_or(u32::MAX).max(1),
    };
    if let Some(inst) = limits.overwhelmed_by(&code) {
        return Err(Error::TooManyPieces { location: tables.locations[inst.site as usize] });
    }
    let vectors = tables.vectors.len();
    let mut assembler = Assembler::new(tables, limits, count::edabit_lengths(&code));
    if options.merge {
        schedule::schedule(&code, vectors, &mut assembler);
    } else {
        schedule::keep_order(&code, &mut assembler);
    }
    Ok(assembler.finish())
}

/// A finished tape.
#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    /// The contents of `NAME-0.bc`.
    pub(crate) bytecode: Vec<u8>,
    pub(crate) figures: Figures,
    pub(crate) trace: Option<Trace>,
    /// After how many instructions a simulation is given up.
    pub(crate) step_limit: u64,
    notes: Notes,
    locations: Vec<Option<Location>>,
    reasons: Vec<mpc::Error>,
    records: Vec<Vec<Input>>,
    #[cfg(test)]
    pub(crate) flaw: Option<Flaw>,
}

/// What the simulator can leave out of a shuffle, to show that a test would notice.
#[cfg(test)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    NoShuffle,
    /// The last column, which has the rows' numbers, comes out as zeros.
    NoTieBreak,
}

impl Compiled {
    /// The contents of `NAME.sch`. The machine ends `name` at white space or a colon.
    pub(crate) fn schedule(&self, name: &str) -> String {
        let count = self.figures.instructions;
        format!(
            "1\n1\n{name}-0:{count}\n1 0\n0\nrivus\nR:64\nopts: \nsec:0\nlg2:0\nno expectations\n"
        )
    }

    /// The bytecode as assembly, with a comment wherever the source changes, as `describe` puts it.
    pub(crate) fn listing(&self, describe: impl Fn(Location) -> String) -> String {
        let (mut text, mut source) = (String::new(), None);
        for (index, instruction) in self.decoded().iter().enumerate() {
            let location = self.location(index);
            let comment =
                location.filter(|_| location != source).map(|at| format!("# {}\n", describe(at)));
            writeln!(text, "{}{index:>6}  {instruction}", comment.unwrap_or_default())
                .expect("a string takes any text");
            source = location;
        }
        text
    }

    /// The work of a run, as far as that is known without one.
    pub(crate) fn tally(&self) -> Tally {
        Tally::expected(&self.decoded(), &self.notes)
    }

    fn decoded(&self) -> Decoded {
        Decoded::new(&self.bytecode).expect("the decoder reads what the encoder writes")
    }

    /// Runs the bytecode in the clear, with shares and masks drawn from `seed`. What any party
    /// prints goes to `out`.
    pub(crate) fn simulate(
        &self,
        inputs: &mut Inputs,
        seed: u64,
        out: &mut dyn io::Write,
    ) -> Result<Run, RunError> {
        simulate::run(self, inputs, seed, out)
    }

    /// Has the simulator take any 64 bits for an input, as the machine does in the ring.
    #[cfg(test)]
    pub(crate) fn forget_input_types(&mut self) {
        for (_, input) in &mut self.notes.inputs {
            *input = Input::new(input.party, 64, true);
        }
    }

    fn location(&self, instruction: usize) -> Option<Location> {
        self.locations[self.notes.site(instruction) as usize]
    }
}
