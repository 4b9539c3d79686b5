//! Applies a sequence of rules to a program round after round, until it is where it has been.
//!
//! This uses the optimizer's matcher, and nothing that composition worked out but the places. Only
//! the window that the next round can see is kept, so a program that grows repeats too.

use std::fmt;
use std::ops::ControlFlow::Break;

use hashbrown::HashSet;

use super::program::Program;
use super::search::Candidate;
use crate::rules::apply::{Code, Pattern};
use crate::rules::compose::Meeting;
use crate::rules::rule::{Id, Kind, Rule};

/// Enough for a constant of 8 bits to take every value a few times.
const MOST_ROUNDS: usize = 1100;

/// A program on which rules never end. It displays as the program after each rule of a round.
#[derive(Clone, Debug)]
pub struct Replay(String);

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The operand numbers that lead from a root to a value.
type Path = Vec<usize>;

/// One application of each rule of a sequence.
pub(super) struct Round<'a> {
    steps: Vec<(&'a Rule, &'a Pattern, Path)>,
    /// Where the next round's root is.
    next: Path,
    /// How deep a round can look.
    depth: usize,
}

impl<'a> Round<'a> {
    /// The round, and the composite of its rules.
    pub(super) fn new(
        rules: &'a [Rule],
        patterns: &'a [Pattern],
        candidate: &Candidate,
    ) -> (Self, Rule) {
        let step = |index: usize, path: Path| (&rules[index], &patterns[index], path);
        let (mut once, mut steps) =
            (rules[candidate.first].clone(), vec![step(candidate.first, Path::new())]);
        for &(index, meeting) in &candidate.rest {
            if let Meeting::Above(id) = meeting {
                let down = path(&rules[index], rules[index].source, id);
                steps.iter_mut().for_each(|step| step.2 = [&down[..], &step.2].concat());
            }
            steps.push(step(index, place(&once, meeting)));
            once = once.then(&rules[index], meeting).expect("the search composed them");
        }
        (Round { steps, next: place(&once, candidate.again), depth: once.pattern().count() }, once)
    }

    pub(super) fn replay(&self, program: Program) -> Option<Replay> {
        let (sees_constants, mut seen) = (self.sees_constants(), HashSet::new());
        let mut program = program.window(program.root, self.depth);
        while seen.insert(program.state(sees_constants)) {
            program = self.run(program, |_, _| {}).filter(|_| seen.len() < MOST_ROUNDS)?.0;
        }
        self.describe(program.relabeled(), sees_constants)
    }

    /// The window that the next round starts from, and whether any instruction is left out of it.
    pub(super) fn run(
        &self,
        mut program: Program,
        mut watch: impl FnMut(&Rule, &Program),
    ) -> Option<(Program, bool)> {
        for (rule, pattern, path) in &self.steps {
            let old = program.follow(path)?;
            let found = pattern
                .matches(&program, old, program.definition(old, 0)?.1, &mut Break)
                .break_value()?;
            let first_built = program.len();
            let new = found.build(&mut program);
            program.replace(old, new, first_built);
            program = program.window(program.root, usize::MAX);
            watch(rule, &program);
        }
        let window = program.window(program.follow(&self.next)?, self.depth);
        let grows = window.instructions() < program.instructions();
        Some((window, grows))
    }

    /// Whether the value of a constant can keep a rule from applying.
    fn sees_constants(&self) -> bool {
        self.steps.iter().any(|(rule, ..)| {
            let is_particular =
                |id: Id| matches!(rule.nodes[id].kind, Kind::Literal(_)) || rule.uses(id) > 1;
            !rule.precondition.is_empty() || (0..rule.created.start).any(is_particular)
        })
    }

    /// `start` is a program that comes again.
    fn describe(&self, start: Program, sees_constants: bool) -> Option<Replay> {
        let mut text = match start.assumptions().join(", ") {
            known if known.is_empty() => format!("  from{start}"),
            known => format!("  from this, where the analyses know that {known}{start}"),
        };
        let show = |rule: &Rule, program: &Program| {
            text += &format!("\n  `{}` makes{program}", rule.name())
        };
        let ((mut program, mut grows), mut rounds) = (self.run(start.clone(), show)?, 1);
        while program.state(sees_constants) != start.state(sees_constants) {
            let (next, leaves_more) = self.run(program, |_, _| {})?;
            (program, grows, rounds) = (next, grows || leaves_more, rounds + 1);
        }
        let what = if grows {
            "the program holds the first again, and more"
        } else {
            "it is the first program again"
        };
        let when = if rounds == 1 { "one round".into() } else { format!("{rounds} rounds") };
        let is_exact = program.state(true) == start.state(true);
        let but = if is_exact { "" } else { ", but for constants that no rule tests" };
        Some(Replay(format!("{text}\n  after {when} {what}{but}")))
    }
}

/// Where in the result of `rule` the next one has its root, unless that is above.
fn place(rule: &Rule, meeting: Meeting) -> Path {
    if let Meeting::Inside(id) = meeting { path(rule, rule.target, id) } else { Path::new() }
}

fn path(rule: &Rule, mut from: Id, to: Id) -> Path {
    let mut path = Path::new();
    while from != to {
        let operands = &rule.nodes[from].operands;
        let index = operands.iter().position(|&id| rule.reached(id)[to]).expect("it leads there");
        path.push(index);
        from = operands[index];
    }
    path
}
