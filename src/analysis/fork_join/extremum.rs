//! Recognizes minima and maxima that are spelled with comparisons, and their payloads.
//!
//! Each value that the key takes in an iteration gets a *history*: the candidates that it has been
//! offered, under which conditions. A payload is a variable with the same history.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;

use super::cone::Cone;
use super::fold::holder;
use super::{Extremum, Operator, Tie};
use crate::analysis::flow::{decider, passed_from};
use crate::analysis::induction::{extended, known_int, without_negation};
use crate::ir::{BinaryOp, CastOp, Graph, LoopVar, Node, Op, Type, Value};

/// How many conjunctions deep a condition is read.
const DEPTH: u32 = 6;

/// An index into [`Matcher::histories`].
type HistoryId = usize;

/// A value without its extensions, and whether it is read as signed.
type Number = (Value, bool);

#[derive(Clone, PartialEq, Eq, Hash)]
enum History {
    Start,
    /// Takes the candidate if it is better and all guards hold.
    Update {
        before: HistoryId,
        candidate: Number,
        guards: Vec<(Value, bool)>,
    },
    /// Follows a predicate that does not depend on the key.
    Choice(Value, Vec<HistoryId>),
    /// The argument of an inner loop.
    Head(Node),
    /// The output of an inner loop, from its initial and next values.
    Loop(Node, HistoryId, HistoryId),
}

/// The variable at some point, perhaps extended as signed or unsigned.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Held {
    history: HistoryId,
    extension: Option<bool>,
}

#[derive(Clone)]
enum Version {
    Held(Held),
    /// `fresh` if all guards hold, and else `before`. A comparison further out completes it.
    Offered {
        before: Held,
        fresh: Value,
        guards: Vec<(Value, bool)>,
    },
}

/// The conjunction under which a choice takes a fresh value.
#[derive(Default)]
struct Conditions {
    guards: Vec<(Value, bool)>,
    tests: Vec<(Node, bool)>,
}

pub(super) struct Matcher<'a> {
    graph: &'a Graph,
    key: LoopVar,
    key_cone: &'a Cone,
    histories: IndexSet<History, DefaultHashBuilder>,
    key_versions: HashMap<Value, Version>,
    history: HistoryId,
    operator: Option<Operator>,
    tie: Option<Tie>,
    tests: Vec<(Node, bool)>,
    payloads: Vec<usize>,
}

/// The state of following one variable.
struct Trace<'a> {
    cone: &'a Cone,
    is_key: bool,
    versions: HashMap<Value, Version>,
    /// The inner loops that carry the variable, each in only one of its own.
    loops: HashSet<Node>,
}

impl<'a> Matcher<'a> {
    /// Succeeds if `key` keeps the least or the greatest of some candidates.
    pub(super) fn new(graph: &'a Graph, key: LoopVar, key_cone: &'a Cone) -> Option<Self> {
        graph.types().width(graph.ty(key.argument))?;
        let mut matcher = Matcher {
            graph,
            key,
            key_cone,
            histories: [History::Start].into_iter().collect(),
            key_versions: HashMap::new(),
            history: 0,
            operator: None,
            tie: None,
            tests: Vec::new(),
            payloads: Vec::new(),
        };
        (matcher.history, matcher.key_versions) = matcher.follow(&key, key_cone, true)?;
        matcher.operator.map(|_| matcher)
    }

    /// Adds `var` if it is assigned just when the key is, and tells whether it is.
    pub(super) fn add_payload(&mut self, var: &LoopVar, cone: &Cone) -> bool {
        let (tie, tests, histories) = (self.tie, self.tests.len(), self.histories.len());
        let matches = self.follow(var, cone, false).is_some_and(|found| found.0 == self.history);
        if matches {
            self.payloads.push(var.index);
        } else {
            self.tie = tie;
            self.tests.truncate(tests);
            self.histories.truncate(histories);
        }
        matches
    }

    pub(super) fn finish(self) -> Option<Extremum> {
        let count = |is: fn(&History) -> bool| self.histories.iter().filter(|&h| is(h)).count();
        Some(Extremum {
            key: self.key.index,
            operator: self.operator?,
            tie: self.tie.unwrap_or(Tie::First),
            once: count(|h| matches!(h, History::Update { .. } | History::Head(_))) == 1,
            guarded: 0 < count(|history| match history {
                History::Update { guards, .. } => !guards.is_empty(),
                other => matches!(other, History::Choice(..)),
            }),
            payloads: self.payloads,
            tests: self.tests,
        })
    }

    fn follow(
        &mut self,
        var: &LoopVar,
        cone: &Cone,
        is_key: bool,
    ) -> Option<(HistoryId, HashMap<Value, Version>)> {
        let mut trace = Trace { cone, is_key, versions: HashMap::new(), loops: HashSet::new() };
        trace.versions.insert(var.argument, Version::Held(Held { history: 0, extension: None }));
        let graph = self.graph;
        // Off the cycle, only copies of the key matter: a payload's test may compare one.
        let is_copy =
            |value: Value| graph.outer(value).is_some() || extended(graph, value).is_some();
        for &value in cone.values[1..].iter().filter(|&&v| cone.is_on_cycle(v) || is_copy(v)) {
            let version = self.version(&mut trace, value);
            trace.versions.extend(version.map(|version| (value, version)));
        }
        Some((held(&trace.versions, var.next)?.history, trace.versions))
    }

    fn version(&mut self, trace: &mut Trace, value: Value) -> Option<Version> {
        let (graph, node) = (self.graph, holder(self.graph, value));
        let input = |index: usize| graph.input(node, index);
        let from = passed_from(graph, value);
        let held = match graph.op(node) {
            Some(Op::Select) => return self.choice(trace, input(0), &[input(2), input(1)]),
            Some(&Op::Cast(op @ (CastOp::SExt | CastOp::ZExt), _)) => {
                let narrow = held(&trace.versions, input(0)).filter(|h| h.extension.is_none())?;
                Held { extension: Some(op == CastOp::SExt), ..narrow }
            }
            Some(&Op::Cast(CastOp::Trunc, ty)) if ty == graph.ty(trace.cone.values[0]) => {
                Held { extension: None, ..held(&trace.versions, input(0))? }
            }
            Some(op) => self.intrinsic(trace, Operator::applied(op, 0)?, [input(0), input(1)])?,
            None => match (graph.outer(value), decider(graph, value)) {
                (Some(outer), _) => return trace.versions.get(&outer).cloned(),
                (_, Some(predicate)) if graph.is_gamma(node) => {
                    return self.choice(trace, predicate, &from);
                }
                (_, Some(repeat)) => self.loop_output(trace, node, value, repeat)?,
                _ if graph.producer(value).is_some() => {
                    return trace.versions.get(&from[0]).cloned();
                }
                _ => {
                    let initial =
                        held(&trace.versions, from[0]).filter(|_| trace.loops.insert(node))?;
                    Held { history: self.intern(History::Head(node)), ..initial }
                }
            },
        };
        Some(Version::Held(held))
    }

    fn loop_output(
        &mut self,
        trace: &Trace,
        theta: Node,
        output: Value,
        repeat: Value,
    ) -> Option<Held> {
        let var = self.graph.loop_vars(theta).find(|var| var.output == output)?;
        let [initial, head, next] =
            [var.initial, var.argument, var.next].map(|v| held(&trace.versions, v));
        let (initial, next) =
            (initial?, next.filter(|next| head.is_some_and(|h| h.extension == next.extension))?);
        let history = self.intern(History::Loop(theta, initial.history, next.history));
        self.is_free(trace, repeat).then_some(Held { history, ..next })
    }

    fn intrinsic(
        &mut self,
        trace: &Trace,
        operator: Operator,
        operands: [Value; 2],
    ) -> Option<Held> {
        let signed = operator.order().filter(|_| trace.is_key)?;
        let side = operands.iter().position(|&operand| self.is_free(trace, operand))?;
        let before = held(&trace.versions, operands[1 - side])?;
        let is_min = matches!(operator, Operator::SMin | Operator::UMin);
        let candidate = self.candidate(before, operands[side], signed, is_min)?;
        self.fits_key(candidate).then(|| self.update(before, candidate, Vec::new()))
    }

    fn choice(&mut self, trace: &Trace, predicate: Value, arms: &[Value]) -> Option<Version> {
        let kept: Vec<Option<Held>> = arms.iter().map(|&arm| held(&trace.versions, arm)).collect();
        if let Some(all) = kept.iter().copied().collect::<Option<Vec<Held>>>() {
            if all.iter().all(|&arm| arm == all[0]) {
                return Some(Version::Held(all[0]));
            }
            let agree = all.iter().all(|arm| arm.extension == all[0].extension);
            let histories = all.iter().map(|arm| arm.history).collect();
            let choice = History::Choice(self.graph.source(predicate), histories);
            return (agree && self.is_free(trace, predicate))
                .then(|| Version::Held(Held { history: self.intern(choice), ..all[0] }));
        }
        let (before, taken) = match kept[..] {
            [Some(before), None] => (before, 1),
            [None, Some(before)] => (before, 0),
            _ => return None,
        };
        let (fresh, guards) = match trace.versions.get(&arms[taken]) {
            Some(Version::Offered { before: same, fresh, guards }) if *same == before => {
                (*fresh, guards.clone())
            }
            _ => (Some(arms[taken]).filter(|&fresh| self.is_free(trace, fresh))?, Vec::new()),
        };
        let mut conditions = Conditions { guards, tests: Vec::new() };
        self.split(trace, predicate, taken == 1, DEPTH, &mut conditions)?;
        let Conditions { guards, tests } = conditions;
        match tests[..] {
            [] => Some(Version::Offered { before, fresh, guards }),
            [test] => {
                let candidate = self.test(trace, test, before, fresh)?;
                Some(Version::Held(self.update(before, candidate, guards)))
            }
            _ => None,
        }
    }

    /// Checks that `test` holds just when its candidate is better than the key at `before`.
    fn test(
        &mut self,
        trace: &Trace,
        test: (Node, bool),
        before: Held,
        fresh: Value,
    ) -> Option<Number> {
        let (graph, (node, holds)) = (self.graph, test);
        let &Op::Compare(condition) = graph.op(node)? else { return None };
        let side = graph.inputs(node).position(|operand| self.is_free(trace, operand))?;
        let condition = if holds { condition } else { condition.negated() };
        let condition = if side == 0 { condition } else { condition.swapped() };
        let [less, equal, greater] = [-1, 0, 1].map(|order: i8| condition.holds(order.cmp(&0)));
        let keys = if trace.is_key { &trace.versions } else { &self.key_versions };
        let key = held(keys, graph.input(node, 1 - side))
            .filter(|key| key.history == before.history && less != greater)?;
        let candidate =
            self.candidate(key, graph.input(node, side), condition.is_signed(), less)?;
        let tie = if equal { Tie::Last } else { Tie::First };
        let suits = if trace.is_key {
            let signed = self.operator?.order()?;
            let stored = self.number(fresh, signed);
            before.extension.is_none_or(|extension| extension == signed)
                && (stored == candidate || self.same_constant(stored, candidate))
                && self.fits_key(stored)
        } else {
            *self.tie.get_or_insert(tie) == tie
        };
        if suits && !self.tests.contains(&test) {
            self.tests.push(test);
        }
        suits.then_some(candidate)
    }

    /// The number that is compared with `key`, if that is done in the same order as elsewhere.
    fn candidate(&mut self, key: Held, value: Value, signed: bool, is_min: bool) -> Option<Number> {
        let operator = match (key.extension.unwrap_or(signed), is_min) {
            (true, _) if !signed => return None,
            (true, true) => Operator::SMin,
            (true, false) => Operator::SMax,
            (false, true) => Operator::UMin,
            (false, false) => Operator::UMax,
        };
        (*self.operator.get_or_insert(operator) == operator).then(|| self.number(value, signed))
    }

    fn number(&self, value: Value, mut signed: bool) -> Number {
        let mut value = self.graph.source(value);
        while let Some((narrow, sign)) = extended(self.graph, value).filter(|e| signed || !e.1) {
            (value, signed) = (self.graph.source(narrow), sign);
        }
        (value, signed)
    }

    /// Each region has its own copy of a constant.
    fn same_constant(&self, a: Number, b: Number) -> bool {
        let read =
            |(value, signed): Number| known_int(self.graph, value).map(|int| int.to_big(signed));
        read(a).is_some() && read(a) == read(b)
    }

    fn fits_key(&self, (value, signed): Number) -> bool {
        let width = |value: Value| self.graph.types().width(self.graph.ty(value));
        let order = width(value).cmp(&width(self.key.argument));
        if self.operator.and_then(Operator::order) == Some(signed) {
            order.is_le()
        } else {
            !signed && order.is_lt()
        }
    }

    fn update(&mut self, before: Held, candidate: Number, mut guards: Vec<(Value, bool)>) -> Held {
        guards.sort_unstable();
        let history = self.intern(History::Update { before: before.history, candidate, guards });
        Held { history, ..before }
    }

    /// Spells `value == holds` as a conjunction.
    fn split(
        &self,
        trace: &Trace,
        value: Value,
        holds: bool,
        depth: u32,
        into: &mut Conditions,
    ) -> Option<()> {
        let graph = self.graph;
        let (value, holds) = without_negation(graph, graph.source(value), holds);
        let value = graph.source(value);
        if self.is_free(trace, value) {
            into.guards.push((value, holds));
            return Some(());
        }
        let (node, depth) = (graph.producer(value)?, depth.checked_sub(1)?);
        let arms = match graph.op(node) {
            Some(Op::Compare(_)) => {
                into.tests.push((node, holds));
                return Some(());
            }
            Some(&Op::Binary(op)) if op == if holds { BinaryOp::And } else { BinaryOp::Or } => {
                return graph
                    .inputs(node)
                    .try_for_each(|part| self.split(trace, part, holds, depth, into));
            }
            Some(Op::Select) => [graph.input(node, 2), graph.input(node, 1)],
            None if graph.is_gamma(node) && graph.ty(graph.input(node, 0)) == Type::I1 => {
                passed_from(graph, value)[..].try_into().ok()?
            }
            _ => return None,
        };
        let refusing =
            arms.iter().position(|&arm| known_int(graph, arm) == Some(&(!holds).into()))?;
        self.split(trace, graph.input(node, 0), refusing == 0, depth, into)?;
        self.split(trace, arms[1 - refusing], holds, depth, into)
    }

    /// Whether `value` depends neither on the key nor on the variable that is followed.
    fn is_free(&self, trace: &Trace, value: Value) -> bool {
        !self.key_cone.holds(value) && !trace.cone.holds(value)
    }

    fn intern(&mut self, history: History) -> HistoryId {
        self.histories.insert_full(history).0
    }
}

fn held(versions: &HashMap<Value, Version>, value: Value) -> Option<Held> {
    if let Version::Held(held) = versions.get(&value)? { Some(*held) } else { None }
}
