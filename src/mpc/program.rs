//! A compiled program: its files, its figures, and a run in the clear.

use std::borrow::BorrowMut;
use std::io;

use hashbrown::HashSet;
use indexmap::IndexMap;

use super::machine::Machine;
use super::tape::{self, Compiled, Fault, RunError, Tally, Trace};
use super::{Error, Estimate, Report, SequentialLoop};
use crate::interp::{ErrorKind, Inputs, Interpreter};
use crate::ir::{Graph, Location, SourceLine};

/// A tape for MP-SPDZ.
#[derive(Debug)]
pub struct Program<'g> {
    graph: &'g Graph,
    /// What a simulation is held against.
    source: &'g Graph,
    /// The program with floats, if that one is in fixed point.
    reals: Option<&'g Graph>,
    pub(super) compiled: Compiled,
    machine: Machine,
    sequential: Vec<SequentialLoop>,
}

/// What a simulated run took.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The rounds of communication, without those of preprocessing.
    pub rounds: u64,
    /// What real parties would report of this run.
    pub estimate: Estimate,
    /// Whether the run is known to have no undefined behaviour. The interpreter cannot tell that of
    /// a program past its limits.
    pub is_defined: bool,
}

/// How far what one line prints in fixed point is from what it prints with floats.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deviation {
    /// Where it is printed, if the graph knows that.
    pub line: Option<SourceLine>,
    /// The greatest difference.
    pub greatest: f64,
}

impl<'g> Program<'g> {
    pub(super) fn new(
        graph: &'g Graph,
        compiled: Compiled,
        machine: Machine,
        sequential: Vec<SequentialLoop>,
    ) -> Self {
        Program { graph, source: graph, reals: None, compiled, machine, sequential }
    }

    /// Has [`Program::simulate`] look for undefined behaviour in `source`, the graph before any
    /// pass. Passes are free to remove or to hide it.
    #[must_use]
    pub fn with_source(self, source: &'g Graph) -> Self {
        Program { source, ..self }
    }

    /// For a source that [`to_fixed`](super::to_fixed) has made of `original`: has
    /// [`Program::simulate`] tell an overflow from what is undefined there too.
    #[must_use]
    pub fn with_reals(self, original: &'g Graph) -> Self {
        Program { reals: Some(original), ..self }
    }

    /// Sets after how many instructions [`Program::simulate`] gives up. The default is
    /// [`Interpreter::DEFAULT_STEP_LIMIT`].
    #[must_use]
    pub fn step_limit(mut self, step_limit: u64) -> Self {
        self.compiled.step_limit = step_limit;
        self
    }

    /// The contents of `Programs/Bytecode/NAME-0.bc`.
    pub fn bytecode(&self) -> &[u8] {
        &self.compiled.bytecode
    }

    /// The contents of `Programs/Schedules/NAME.sch`. MP-SPDZ ends a name at white space or `:`.
    pub fn schedule(&self, name: &str) -> String {
        self.compiled.schedule(name)
    }

    /// The bytecode as assembly, with the source lines in comments.
    pub fn listing(&self) -> String {
        self.compiled
            .listing(|location| self.graph.resolve(location).to_string().escape_debug().to_string())
    }

    /// What the tape costs.
    pub fn report(&self) -> Report {
        let estimate = self.estimate(&self.compiled.tally());
        Report::new(self.graph, &self.compiled, estimate, self.sequential.clone())
    }

    fn estimate(&self, tally: &Tally) -> Estimate {
        Estimate::new(&self.machine, &self.compiled.figures, tally)
    }

    /// The rounds if they were recorded, and the graph that their locations belong to.
    pub(crate) fn trace(&self) -> Option<(&Graph, &Trace)> {
        Some((self.graph, self.compiled.trace.as_ref()?))
    }

    /// Decodes the bytecode and runs it with fresh random masks. What any party prints goes to
    /// `out`. One process sees every input, so this gives no secrecy.
    ///
    /// Real parties cannot notice undefined behaviour on secrets. The interpreter can, so it runs
    /// too, and what it finds is an error.
    ///
    /// `inputs` that are only lent can be asked for their [warnings](Inputs::warnings) afterwards.
    pub fn simulate(
        &self,
        mut inputs: impl BorrowMut<Inputs>,
        out: &mut dyn io::Write,
    ) -> Result<Run, Error> {
        self.simulate_reals(inputs.borrow_mut(), out).map(|it| it.0)
    }

    /// The same. After [`Program::with_reals`], it also tells how far the printed reals are off.
    pub fn simulate_reals(
        &self,
        inputs: &mut Inputs,
        out: &mut dyn io::Write,
    ) -> Result<(Run, Vec<Deviation>), Error> {
        inputs.limit_parties(self.compiled.figures.parties);
        let (given, mut printed) = (inputs.clone().saving(false), Vec::new());
        let outcome = self.run_tape(inputs, &mut printed).and_then(|run| {
            let (exact, mut is_defined) =
                interpret(self.reals.unwrap_or(self.source), &given, &mut printed)?;
            if self.reals.is_some() {
                is_defined &= interpret(self.source, &given, &mut printed).map_err(overflow)?.1;
            }
            // The interpreter draws other numbers than the tape.
            let draws =
                ["rv_random", "rv_shuffle"].iter().any(|it| self.source.find_symbol(it).is_some());
            let deviations = self
                .reals
                .filter(|_| !draws)
                .map(|_| self.deviations(&run.reals, [&printed, &exact]));
            inputs.save().map_err(|error| Error::new(error.to_string()))?;
            let estimate = self.estimate(&run.tally);
            Ok((Run { rounds: run.rounds, estimate, is_defined }, deviations.unwrap_or_default()))
        });
        out.write_all(&printed).map_err(|error| Error::new(Fault::from(error).to_string()))?;
        outcome
    }

    fn run_tape(&self, inputs: &mut Inputs, out: &mut Vec<u8>) -> Result<tape::Run, Error> {
        self.compiled.simulate(inputs, rand::random(), out).map_err(
            |RunError { fault, location }| match fault {
                Fault::Crash(reason) => reason,
                _ => Error::new(fault.to_string()).at(location.map(|at| self.graph.resolve(at))),
            },
        )
    }

    /// `reals` are the lines to compare in the two `outputs`. One that is missing is infinitely far
    /// off.
    fn deviations(
        &self,
        reals: &[(usize, Option<Location>)],
        outputs: [&[u8]; 2],
    ) -> Vec<Deviation> {
        let numbers = |text| {
            Vec::from_iter(String::from_utf8_lossy(text).lines().map(|it| it.parse::<f64>().ok()))
        };
        let ([own, exact], mut greatest) = (outputs.map(numbers), IndexMap::<_, f64>::new());
        for &(line, location) in reals {
            let apart =
                own[line].zip(exact.get(line).copied().flatten()).map(|(a, b)| (a - b).abs());
            let most = greatest.entry(location).or_default();
            *most = apart.filter(|it| !it.is_nan()).unwrap_or(f64::INFINITY).max(*most);
        }
        // An integer that is worked out from reals can be off too.
        let is_real = HashSet::<usize>::from_iter(reals.iter().map(|it| it.0));
        for (_, (&own, &exact)) in
            own.iter().zip(&exact).enumerate().filter(|it| !is_real.contains(&it.0))
        {
            if let Some(apart) = own.zip(exact).map(|(a, b)| (a - b).abs()).filter(|&it| it > 0.0) {
                let most = greatest.entry(None).or_default();
                *most = apart.max(*most);
            }
        }
        let deviation = |(at, greatest): (Option<Location>, f64)| Deviation {
            line: at.map(|it| self.graph.resolve(it)),
            greatest,
        };
        greatest.into_iter().map(deviation).collect()
    }
}

/// What `source` prints, and whether it has run to its end. If it does something undefined, what
/// it has printed by then replaces `printed`.
pub(super) fn interpret(
    source: &Graph,
    inputs: &Inputs,
    printed: &mut Vec<u8>,
) -> Result<(Vec<u8>, bool), Error> {
    let mut own = Vec::new();
    match Interpreter::new(source).inputs(inputs.clone()).run("main", &[], &mut own) {
        Err(error) if is_undefined(error.kind()) => {
            *printed = own;
            let help = "C gives these inputs no meaning, which real parties cannot notice";
            Err(Error::new(error.message()).at(error.line().cloned()).with_help(help))
        }
        end => Ok((own, end.is_ok())),
    }
}

pub(super) fn overflow(error: Error) -> Error {
    Error::new("a real overflows in fixed point, or is no number")
        .at(error.line().cloned())
        .with_help(
            "use fewer bits after the point, or scale the data; real parties cannot notice this",
        )
}

fn is_undefined(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Poison | ErrorKind::Trap | ErrorKind::Memory | ErrorKind::LoopBound)
}
