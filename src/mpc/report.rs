//! What a tape costs, as JSON and as a summary.

use std::collections::BTreeMap;
use std::fmt;

use super::tape::{Class, Compiled};
use super::{Estimate, SequentialLoop};
use crate::ir::Graph;

/// How many lines of the critical path, and how many loops, the summary shows.
const LINES_SHOWN: usize = 5;
const LOOPS_SHOWN: usize = 3;

/// What a tape costs. A branch counts as its dearer arm, and a loop as its body times its trips.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Rounds of communication, as MP-SPDZ's compiler counts "virtual machine rounds".
    pub rounds: u64,
    /// What real parties would report.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// False if a loop that communicates has an unknown number of trips, and so counts once, or if
    /// the tape shuffles. A sort counts as it runs on average.
    pub exact: bool,
    /// Whether the tape needs parties that follow the protocol. Machines with active security then
    /// refuse it.
    pub semi_honest: bool,
    /// Instructions in the bytecode.
    pub instructions: u64,
    /// The size of the bytecode.
    pub tape_bytes: u64,
    /// The registers of each class.
    pub registers: BTreeMap<&'static str, u32>,
    /// Products of secrets in the ring. A dot product is one.
    pub multiplications: u64,
    /// And gates on secret bits.
    pub ands: u64,
    /// Ring elements and bits that are opened.
    pub openings: u64,
    /// Values that the parties give.
    pub inputs: u64,
    /// The daBits that preprocessing makes.
    pub dabits: u64,
    /// The edaBits that preprocessing makes.
    pub edabits: u64,
    /// Stores that the register allocator added.
    pub spills: u64,
    /// Loads that the register allocator added.
    pub reloads: u64,
    /// Instructions that the register allocator repeats instead.
    pub recomputations: u64,
    /// The spills and reloads of values that could have been recomputed.
    pub recomputable_transfers: u64,
    /// Where the rounds go, the most first.
    pub critical_path: Vec<RoundsAt>,
    /// The loops that cost many of them, or much tape, because their iterations wait for each
    /// other.
    pub sequential: Vec<SequentialLoop>,
}

/// The rounds that wait for one line of the source.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct RoundsAt {
    /// The file and line, if the graph knows them.
    pub line: Option<String>,
    /// How many rounds.
    pub rounds: u64,
}

impl Report {
    pub(super) fn new(
        graph: &Graph,
        compiled: &Compiled,
        estimate: Estimate,
        sequential: Vec<SequentialLoop>,
    ) -> Report {
        let figures = &compiled.figures;
        let path = figures.critical_path.iter();
        Report {
            rounds: figures.rounds,
            estimate,
            exact: figures.exact,
            semi_honest: figures.is_semi_honest,
            instructions: figures.instructions,
            tape_bytes: compiled.bytecode.len() as u64,
            sequential,
            registers: Class::ALL.into_iter().map(Class::name).zip(figures.registers).collect(),
            multiplications: figures.multiplications,
            ands: figures.ands,
            openings: figures.openings,
            inputs: figures.inputs,
            dabits: figures.dabits,
            edabits: figures.edabits,
            spills: figures.spills,
            reloads: figures.reloads,
            recomputations: figures.recomputations,
            recomputable_transfers: figures.recomputable_transfers,
            critical_path: path
                .map(|&(at, rounds)| RoundsAt {
                    line: at.map(|at| graph.resolve(at).to_string()),
                    rounds,
                })
                .collect(),
        }
    }
}

fn on_machine(estimate: &Estimate) -> String {
    let &Estimate { parties, machine, built_with, run_rounds, bytes, seconds } = estimate;
    let machine = built_with.map_or_else(|| machine.to_owned(), |it| format!("{machine} ({it})"));
    let Some((rounds, bytes)) = run_rounds.zip(bytes) else {
        return format!(
            "{parties} parties of {machine}: no estimate, as its charges are not known"
        );
    };
    let traffic = match bytes {
        ..10_000_000 => format!("{} kB", bytes.div_ceil(1_000)),
        _ => format!("{} MB", bytes.div_ceil(1_000_000)),
    };
    let time = match seconds {
        None => String::new(),
        Some(seconds @ ..1.0) => format!(", {:.1} ms on the network", seconds * 1e3),
        Some(seconds) => format!(", {seconds:.1} s on the network"),
    };
    format!("{parties} parties of {machine}, with preprocessing: {rounds} rounds, {traffic}{time}")
}

/// A summary of a few lines.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report {
            rounds,
            multiplications,
            ands,
            instructions,
            spills,
            reloads,
            recomputations,
            ..
        } = self;
        let caveat = if self.exact {
            ""
        } else {
            " (a loop of unknown length counts once, and a sort as on average)"
        };
        writeln!(f, "rounds: {rounds}, multiplications: {multiplications}, ANDs: {ands}{caveat}")?;
        writeln!(f, "{}", on_machine(&self.estimate))?;
        let registers: Vec<String> =
            self.registers.iter().map(|(class, count)| format!("{count} {class}")).collect();
        let size = self.tape_bytes.div_ceil(1000);
        writeln!(
            f,
            "tape: {size} kB, instructions: {instructions}, registers: {}",
            registers.join(", ")
        )?;
        if self.semi_honest {
            writeln!(f, "for semi-honest machines only; `--malicious` compiles for the others")?;
        }
        if spills + recomputations > 0 {
            writeln!(f, "spills: {spills}, reloads: {reloads}, recomputations: {recomputations}")?;
        }
        let mut lines = self
            .critical_path
            .iter()
            .filter_map(|at| Some((at.rounds, at.line.as_ref()?)))
            .take(LINES_SHOWN)
            .peekable();
        if lines.peek().is_some() {
            writeln!(f, "where the rounds go:")?;
        }
        lines.try_for_each(|(rounds, line)| writeln!(f, "{rounds:>8}  {line}"))?;
        for sequential in self.sequential.iter().take(LOOPS_SHOWN) {
            let SequentialLoop { line, rounds, operations, reason, help } = sequential;
            let bulk = operations
                .map_or_else(String::new, |it| format!(" and {it} operations on the tape"));
            let place =
                line.as_ref().map_or_else(|| "a loop".into(), |line| format!("the loop at {line}"));
            writeln!(f, "{place} is sequential, and takes {rounds} of the rounds{bulk}")?;
            writeln!(f, "  why: {reason}\n  help: {help}")?;
        }
        Ok(())
    }
}
