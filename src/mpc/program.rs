//! A compiled program: its files, its figures, and a run in the clear.

use std::borrow::BorrowMut;
use std::io;

use super::tape::{Compiled, Fault, RunError, Trace};
use super::{Error, Report, SequentialLoop};
use crate::interp::{ErrorKind, Inputs, Interpreter};
use crate::ir::Graph;

/// A tape for MP-SPDZ.
#[derive(Debug)]
pub struct Program<'g> {
    graph: &'g Graph,
    /// What a simulation is held against.
    source: &'g Graph,
    pub(super) compiled: Compiled,
    sequential: Vec<SequentialLoop>,
}

/// What a simulated run took.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The rounds of communication, without those of preprocessing.
    pub rounds: u64,
    /// Whether the run is known to have no undefined behaviour. The interpreter cannot tell that of
    /// a program past its limits.
    pub is_defined: bool,
}

impl<'g> Program<'g> {
    pub(super) fn new(
        graph: &'g Graph,
        compiled: Compiled,
        sequential: Vec<SequentialLoop>,
    ) -> Self {
        Program { graph, source: graph, compiled, sequential }
    }

    /// Has [`Program::simulate`] look for undefined behaviour in `source`, the graph before any
    /// pass. Passes are free to remove or to hide it.
    #[must_use]
    pub fn with_source(self, source: &'g Graph) -> Self {
        Program { source, ..self }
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
        Report::new(self.graph, &self.compiled, self.sequential.clone())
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
        let inputs = inputs.borrow_mut();
        let (mut printed, mut defined) = (Vec::new(), Vec::new());
        let interpreter = Interpreter::new(self.source).inputs(inputs.clone());
        let mut outcome = self.run_tape(inputs, &mut printed);
        if let Ok(run) = &mut outcome {
            match interpreter.run("main", &[], &mut defined) {
                Err(error) if is_undefined(error.kind()) => {
                    let help = "C gives these inputs no meaning, which real parties cannot notice";
                    let error = Error::new(error.message()).at(error.line().cloned());
                    (printed, outcome) = (defined, Err(error.with_help(help)));
                }
                end => run.is_defined = end.is_ok(),
            }
        }
        out.write_all(&printed).map_err(|error| Error::new(Fault::from(error).to_string()))?;
        outcome
    }

    fn run_tape(&self, inputs: &mut Inputs, out: &mut Vec<u8>) -> Result<Run, Error> {
        match self.compiled.simulate(inputs, rand::random(), out) {
            Ok(run) => Ok(Run { rounds: run.rounds, is_defined: false }),
            Err(RunError { fault: Fault::Crash(reason), .. }) => Err(reason),
            Err(RunError { fault, location }) => {
                Err(Error::new(fault.to_string()).at(location.map(|at| self.graph.resolve(at))))
            }
        }
    }
}

fn is_undefined(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Poison | ErrorKind::Trap | ErrorKind::Memory | ErrorKind::LoopBound)
}
