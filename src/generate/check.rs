//! Tests passes and other properties on programs, and shrinks those that fail.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Options, Program, program};
use crate::interp::{self, Inputs, Interpreter};
use crate::ir::{Graph, verify};
use crate::reduce::Search;
use crate::text;

/// The steps that a program may take, which is far more than any does.
const STEPS: u64 = 1_000_000;
/// How many times as many it may take after a pass.
const SLOWDOWN: u64 = 20;

/// Why a test failed. It prints in full with `{:?}` too, so `unwrap` shows it well.
#[derive(Clone)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong.
    pub reason: String,
    /// The smallest program that was found to show it. There is none if no program tested anything.
    pub program: Option<Box<Program>>,
}

/// Runs `pass` on the programs of the first `cases` seeds, or as many as `PROPTEST_CASES` says, and
/// has the interpreter compare what each does before and after. Gives how many the pass changed.
///
/// It fails with a shrunk program if the pass gives an error, panics, leaves an invalid graph or
/// changes the behaviour. It also fails if the pass changes no program, since that tests nothing.
pub fn check_pass<T, E: fmt::Display>(
    options: &Options,
    cases: u32,
    mut pass: impl FnMut(&mut Graph) -> Result<T, E>,
) -> Result<u32, Failure> {
    let cases =
        std::env::var("PROPTEST_CASES").ok().and_then(|it| it.parse().ok()).unwrap_or(cases);
    let mut changed = 0;
    for seed in 0..cases {
        let has_changed = program(seed.into(), options).check(|it| it.try_pass(&mut pass))?;
        changed += u32::from(has_changed);
    }
    let reason = format!("the pass changes none of {cases} programs, so they test nothing");
    (changed > 0).then_some(changed).ok_or(Failure { reason, program: None })
}

impl Program {
    /// What the program prints.
    pub fn output(&self) -> Result<String, interp::Error> {
        self.run(&self.graph, STEPS).map(|(printed, _)| printed)
    }

    /// Runs `pass` on a copy, and gives whether that changed. The error says what the pass did
    /// wrong.
    pub fn try_pass<T, E: fmt::Display>(
        &self,
        pass: impl FnOnce(&mut Graph) -> Result<T, E>,
    ) -> Result<bool, String> {
        let mut after = self.graph.clone();
        pass(&mut after).map_err(|error| format!("the pass fails: {error}"))?;
        verify(&after).map_err(|error| format!("the pass leaves an invalid graph: {error}"))?;
        let sizes = [&self.graph, &after].map(|graph| (graph.node_count(), graph.use_count()));
        if sizes[0] == sizes[1] && text::print(&after) == text::print(&self.graph) {
            return Ok(false);
        }
        let expected = self.behaviour(&self.graph, STEPS);
        let expected = expected.map_err(|error| format!("the program does not run: {error}"))?;
        let difference = match self.behaviour(&after, STEPS * SLOWDOWN) {
            Ok(found) if found == expected => return Ok(true),
            Ok(found) => first_difference(&expected, &found),
            Err(error) => format!("it now stops: {error}"),
        };
        let after = text::print(&after);
        Err(format!(
            "the pass changes what the program does: {difference}\n\nafter the pass:\n{after}"
        ))
    }

    /// Tests a property of this program. If that gives an error or panics, the program is shrunk.
    ///
    /// The smaller programs are valid and run to their end. One counts as failing only if its error
    /// is the same up to the first colon, which keeps one fault from being taken for another.
    pub fn check<T>(
        &self,
        mut property: impl FnMut(&Program) -> Result<T, String>,
    ) -> Result<T, Failure> {
        let mut test = |program: &Program| {
            catch_unwind(AssertUnwindSafe(|| property(program))).unwrap_or_else(|payload| {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("");
                Err(format!("a panic: {text}"))
            })
        };
        let mut reason = match test(self) {
            Ok(value) => return Ok(value),
            Err(reason) => reason,
        };
        let mut shrinker = Shrinker::new(self.clone());
        while let Some(candidate) = shrinker.propose() {
            let is_alike = |found: &String| found.split(':').next() == reason.split(':').next();
            if let Some(found) = test(&candidate).err().filter(is_alike) {
                reason = found;
                shrinker.accept(candidate);
            }
        }
        let mut program = shrinker.best;
        program.drop_unread_inputs();
        Err(Failure { reason, program: Some(Box::new(program)) })
    }

    fn drop_unread_inputs(&mut self) {
        let mut values = self.values();
        for party in 0..values.len() {
            let all = values[party].clone();
            let is_too_few = |&count: &usize| {
                values[party] = all[..count].to_vec();
                self.inputs = Inputs::from_values(&values);
                self.output().is_err()
            };
            let needed = Vec::from_iter(0..all.len()).partition_point(is_too_few);
            values[party] = all[..needed].to_vec();
        }
        self.inputs = Inputs::from_values(&values);
    }

    fn run(&self, graph: &Graph, steps: u64) -> Result<(String, interp::Exit), interp::Error> {
        let (run, mut printed) = (Interpreter::new(graph).inputs(self.inputs.clone()), Vec::new());
        let exit = run.step_limit(steps).run("main", &[], &mut printed)?;
        Ok((String::from_utf8_lossy(&printed).into_owned(), exit))
    }

    /// What `graph` prints, and last what it returns.
    fn behaviour(&self, graph: &Graph, steps: u64) -> Result<Vec<String>, interp::Error> {
        let (printed, exit) = self.run(graph, steps)?;
        let lines = printed.lines().map(|line| format!("prints {line}"));
        let end = exit.value.map_or("returns".to_owned(), |value| format!("returns {value}"));
        Ok(lines.chain([end]).collect())
    }
}

/// Each ends in a return, so neither is the start of the other.
fn first_difference(expected: &[String], found: &[String]) -> String {
    let at = std::iter::zip(expected, found).take_while(|(a, b)| a == b).count();
    let place = if at == 0 { String::new() } else { format!("after output {at}, ") };
    format!("{place}it {} before the pass and {} after it", expected[at], found[at])
}

/// The reducer, with only those of its candidates that run to their end.
pub(super) struct Shrinker {
    pub best: Program,
    /// It is made at the first need, which most programs never have.
    search: Option<Search>,
}

impl Shrinker {
    pub(super) fn new(program: Program) -> Shrinker {
        Shrinker { best: program, search: None }
    }

    pub(super) fn propose(&mut self) -> Option<Program> {
        let Shrinker { best, search } = self;
        let search =
            search.get_or_insert_with(|| Search::new(best.graph.clone(), best.inputs.clone()));
        // Many edits make a loop endless, and those should be seen through quickly.
        let steps = best.run(&best.graph, STEPS).map_or(STEPS, |(_, exit)| 2 * exit.steps + 1000);
        let mut candidates = std::iter::from_fn(|| search.propose());
        let graph = candidates.find(|graph| best.run(graph, steps.min(STEPS)).is_ok())?;
        Some(Program { graph, inputs: best.inputs.clone(), seed: best.seed })
    }

    pub(super) fn accept(&mut self, candidate: Program) {
        self.search.iter_mut().for_each(|search| search.accept(candidate.graph.clone()));
        self.best = candidate;
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        self.program.iter().try_for_each(|program| {
            write!(f, "\nthe program, shrunk to {} nodes:\n{program:?}", program.graph.node_count())
        })
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
