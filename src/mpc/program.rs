//! A compiled program: its files, its figures, and a run in the clear.

use std::io;

use super::tape::{Compiled, Trace};
use super::{Error, Report};
use crate::interp::{ErrorKind, Inputs, Interpreter};
use crate::ir::Graph;

/// A tape for MP-SPDZ.
#[derive(Debug)]
pub struct Program<'g> {
    graph: &'g Graph,
    compiled: Compiled,
    trusts_bounds: bool,
}

/// What a simulated run took.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The rounds of communication, without those of preprocessing.
    pub rounds: u64,
}

impl<'g> Program<'g> {
    pub(super) fn new(graph: &'g Graph, compiled: Compiled, trusts_bounds: bool) -> Self {
        Program { graph, compiled, trusts_bounds }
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
        Report::new(self.graph, &self.compiled.figures)
    }

    /// The rounds if they were recorded, and the graph that their locations belong to.
    pub(crate) fn trace(&self) -> Option<(&Graph, &Trace)> {
        Some((self.graph, self.compiled.trace.as_ref()?))
    }

    /// Decodes the bytecode and runs it with fresh random masks. What any party prints goes to
    /// `out`. One process sees every input, so this gives no secrecy.
    pub fn simulate(&self, mut inputs: Inputs, out: &mut dyn io::Write) -> Result<Run, Error> {
        self.check_bounds(&inputs)?;
        let run = self.compiled.simulate(&mut inputs, rand::random(), out).map_err(|error| {
            Error::new(error.to_string()).at(error.location().map(|at| self.graph.resolve(at)))
        })?;
        Ok(Run { rounds: run.rounds })
    }

    /// The tape cannot tell that a loop would have gone on, since that is a secret. The graph can.
    fn check_bounds(&self, inputs: &Inputs) -> Result<(), Error> {
        if !self.trusts_bounds {
            return Ok(());
        }
        match Interpreter::new(self.graph).inputs(inputs.clone()).run("main", &[], &mut io::sink())
        {
            Err(error) if error.kind() == ErrorKind::LoopBound => {
                let help =
                    "raise the bound; real parties would go on with a wrong result, and not notice";
                Err(Error::new(error.message()).at(error.line().cloned()).with_help(help))
            }
            _ => Ok(()),
        }
    }
}
