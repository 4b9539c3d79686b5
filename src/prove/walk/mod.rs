//! Runs two functions on terms, and shows that the second refines the first.
//!
//! The first function *leads*. What it must not do becomes facts, and its effects and loops go
//! into a trace. The second *follows*: what it must not do has to be proved, and each of its
//! effects and loops has to be matched in the trace.
//!
//! Every operation is monotonic. So wherever a value of the follower refines one of the leader, it
//! is replaced by that, and from there on the two functions have the same terms again.

mod access;
mod branch;
mod effects;
mod function;
mod guess;
mod induction;
mod invariants;
mod loops;
mod plan;
mod shape;
mod trace;
mod values;

use std::borrow::Cow;
use std::rc::Rc;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;
use smallvec::SmallVec;

use self::loops::Belief;
use self::plan::Frame;
pub(super) use self::plan::{Plan, Tactic, can_inline};
use self::trace::{Index, Marks, Site, Spot, State, Trace};
use super::judge::{Fact, Judge, Lead, Oracle};
use super::model::{Loop, Model, Word};
use super::programs::{BEFORE, Programs};
use super::solve::Term;
use crate::ir::{Graph, Node, NodeKind, Region, Type, Value, deeper};

type Words = SmallVec<[Word; 4]>;

/// Why there is no proof.
pub(super) struct Stuck {
    pub reason: Cow<'static, str>,
    /// The node of the second program at which it ended.
    pub node: Option<Node>,
}

type Result<T = ()> = std::result::Result<T, Stuck>;

const TOO_LONG: &str = "the proof takes too long";

fn stuck<T>(node: Node, reason: impl Into<Cow<'static, str>>) -> Result<T> {
    Err(Stuck { reason: reason.into(), node: Some(node) })
}

/// What to make of a `progress`.
#[derive(Clone, Copy)]
enum Progress {
    /// It is an event, for the loop may be endless.
    Counts,
    /// It is none if the loop can be shown to end.
    Doubted,
    Void,
}

/// Where the walk is.
#[derive(Clone, Copy)]
struct Position {
    frame: Frame,
    /// The frame of the call.
    call: Frame,
    guard: Term,
    /// The I/O state when the region began.
    entered: Term,
    within: Loop,
    /// The loop around the call.
    called_within: Loop,
    progress: Progress,
    /// How much of the trace the follower may go by. All that comes after a loop speaks of its
    /// last iteration, and so is of no use within it.
    horizon: Marks,
}

pub(super) struct Walker<'p> {
    judge: Judge<'p>,
    programs: &'p Programs<'p>,
    plan: Plan,
    tactic: Tactic,
    side: usize,
    leads: bool,
    at: Position,
    state: State,
    values: [HashMap<(Frame, Value), Word>; 2],
    orders: HashMap<(usize, Region), Rc<[Node]>>,
    trace: Trace,
    index: Index,
    beliefs: HashMap<(usize, Site, Loop), Belief>,
    /// Whether the innermost loop has had a `progress` that is doubted.
    has_doubted: bool,
    /// The leader's loops that the follower has matched.
    matched: IndexSet<Loop, DefaultHashBuilder>,
    /// The sites that freeze each value in each loop.
    freezes: HashMap<(usize, Word, Loop), Vec<Site>>,
}

/// Shows that the second program's `function` refines the first's, if its callees do.
pub(super) fn prove(
    programs: &Programs,
    function: usize,
    plan: &Plan,
    tactic: Tactic,
    budget: u64,
    oracle: &mut Oracle,
    leads: &mut Vec<Lead>,
) -> Result {
    let mut model = Model::new(programs);
    model.locals.clone_from(&plan.extents);
    let (start, guard) = (model.start, model.yes);
    let mut walker = Walker {
        judge: Judge::new(model, oracle, tactic.effort, budget),
        programs,
        plan: plan.clone(),
        tactic,
        side: BEFORE,
        leads: true,
        at: Position {
            frame: 0,
            call: 0,
            guard,
            entered: start,
            within: 0,
            called_within: 0,
            progress: Progress::Counts,
            horizon: Marks::END,
        },
        state: State { memory: start, io: start },
        values: Default::default(),
        orders: HashMap::new(),
        trace: Trace::default(),
        index: Index::default(),
        beliefs: HashMap::new(),
        has_doubted: false,
        matched: IndexSet::default(),
        freezes: HashMap::new(),
    };
    let outcome = walker.compare(function);
    leads.splice(..0, std::mem::take(&mut walker.judge.leads));
    outcome.map_err(|stuck| {
        if walker.judge.is_spent() { Stuck { reason: TOO_LONG.into(), ..stuck } } else { stuck }
    })
}

impl<'p> Walker<'p> {
    fn graph(&self) -> &'p Graph {
        self.programs.graphs[self.side]
    }

    fn get(&self, value: Value) -> Word {
        self.values[self.side][&(self.at.frame, value)]
    }

    fn set(&mut self, value: Value, word: Word) {
        self.judge.model.steps += 1;
        self.values[self.side].insert((self.at.frame, value), word);
    }

    fn set_all(&mut self, values: &[Value], words: &[Word]) {
        values.iter().zip(words).for_each(|(&value, &word)| self.set(value, word));
    }

    /// The judge, set to this point of the walk.
    fn ask(&mut self) -> &mut Judge<'p> {
        self.judge.stand_at(self.state.io, self.at.horizon.facts);
        &mut self.judge
    }

    fn require(
        &mut self,
        node: Node,
        reason: &'static str,
        claim: impl FnOnce(&mut Judge) -> bool,
    ) -> Result {
        if claim(self.ask()) || self.judge.is_doomed() { Ok(()) } else { stuck(node, reason) }
    }

    /// Says that the behaviour is undefined unless `claim` holds, from the I/O state `time` on.
    fn need(&mut self, node: Node, time: Term, claim: Term, reason: &'static str) -> Result {
        if claim == self.judge.model.yes {
            return Ok(());
        }
        if self.leads {
            self.judge.facts.push(Fact { guard: self.at.guard, time, claim });
            return Ok(());
        }
        self.judge.stand_at(time, self.at.horizon.facts);
        if self.judge.holds(claim) || self.judge.is_doomed() { Ok(()) } else { stuck(node, reason) }
    }

    fn need_proper(&mut self, node: Node, word: Word, reason: &'static str) -> Result {
        let is_proper = self.judge.model.is_proper(word);
        self.need(node, self.state.io, is_proper, reason)
    }

    /// The earliest I/O state at which a simple `node` may run.
    fn time_of(&mut self, node: Node) -> Term {
        let (graph, last) = (self.graph(), self.graph().inputs(node).len() - 1);
        let anchor =
            (graph.ty(graph.input(node, last)) == Type::IO).then(|| self.input(node, last));
        anchor.filter(|it| it.undef == self.judge.model.no).map_or(self.at.entered, |it| it.bits)
    }

    fn spot(&mut self, node: Node) -> Spot {
        let (site, time) = ((self.at.frame, node), self.time_of(node));
        Spot { site, guard: self.at.guard, time, before: self.state, within: self.at.within }
    }

    fn marks(&self) -> Marks {
        let Trace { accesses, effects, cycles, written, .. } = &self.trace;
        let (accesses, effects, cycles, written) =
            (accesses.len(), effects.len(), cycles.len(), written.len());
        Marks { facts: self.judge.facts.len(), accesses, effects, cycles, written }
    }

    fn rewind(&mut self, marks: Marks) {
        self.judge.facts.truncate(marks.facts);
        self.judge.forget();
        self.trace.accesses.truncate(marks.accesses);
        self.trace.effects.truncate(marks.effects);
        self.trace.cycles.truncate(marks.cycles);
        self.trace.written.truncate(marks.written);
    }

    /// Runs `walk` at another position.
    fn moved<T>(&mut self, at: Position, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.at, Position { entered: self.state.io, ..at });
        let result = deeper(|| walk(self));
        self.at = outer;
        result
    }

    fn top_down(&mut self, region: Region) -> Rc<[Node]> {
        let graph = self.graph();
        self.orders
            .entry((self.side, region))
            .or_insert_with(|| graph.top_down(region).into())
            .clone()
    }

    fn region(&mut self, region: Region) -> Result {
        self.top_down(region).iter().try_for_each(|&node| self.node(node))
    }

    fn node(&mut self, node: Node) -> Result {
        match self.graph().kind(node) {
            _ if self.judge.is_spent() => stuck(node, TOO_LONG),
            NodeKind::Simple(op) if op.is_pure() => self.pure(node, op),
            NodeKind::Simple(op) => self.impure(node, op),
            NodeKind::Gamma => self.gamma(node),
            NodeKind::Theta => self.theta(node),
            _ => stuck(node, "it is a circuit"),
        }
    }
}
