//! Every loop of a program, described for people and as JSON.

use std::fmt;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;
use serde::Serialize;

use super::affine::Forms;
use super::calls::lambdas;
use super::flow::passed_from;
use super::fork_join::{Family, Footprint, footprints};
use super::memory::Pointers;
use super::{
    Dependence, ForkJoin, ForkJoins, Ranges, Recurrence, Reduce, ReduceKind, Stage, StageKind, Step,
};
use crate::ir::{Graph, Node, Op, Type, Value, source_name};

/// Through how many regions a variable's next value is followed for a name.
const NAME_REACH: usize = 8;
/// Deeper loops are not indented further, so the text stays linear in size.
const DEEPEST_INDENT: usize = 32;

/// What `rivus analyze` shows. Its [`Display`](fmt::Display) is the text, and it serializes to
/// the JSON.
#[derive(Clone, Debug, Serialize)]
pub struct LoopReport {
    fork_joins: Vec<Loop>,
    other_loops: Vec<Loop>,
}

#[derive(Clone, Debug, Serialize)]
struct Loop {
    /// Loops are numbered from 1, each before those that it holds.
    id: usize,
    /// The loop around this one.
    parent: Option<usize>,
    #[serde(skip)]
    depth: usize,
    function: String,
    file: Option<String>,
    line: Option<u32>,
    /// That of the worst reduce.
    kind: &'static str,
    #[serde(flatten)]
    threads: Option<Threads>,
}

#[derive(Clone, Debug, Serialize)]
struct Threads {
    thread: String,
    step: i64,
    /// There is none if it is known only at run time.
    count: Option<u64>,
    nodes: usize,
    reduces: Vec<ReduceLine>,
    stages: Vec<StageLine>,
    footprints: Vec<FootprintLine>,
}

#[derive(Clone, Debug, Serialize)]
struct StageLine {
    variables: Vec<String>,
    kind: &'static str,
    /// The bits in each word of a summary.
    summary: Option<Vec<u32>>,
    detail: String,
}

#[derive(Clone, Debug, Serialize)]
struct FootprintLine {
    access: &'static str,
    line: Option<u32>,
    object: Option<String>,
    stride: Option<i128>,
    reuse: Option<i128>,
}

#[derive(Clone, Debug, Serialize)]
struct ReduceLine {
    variable: String,
    kind: &'static str,
    operator: Option<String>,
    /// The number of nodes on the cycle.
    cycle: usize,
    detail: String,
}

impl LoopReport {
    /// Describes the loops of `graph` as they are. Optimize it first.
    pub fn new(graph: &Graph) -> LoopReport {
        let fork_joins = ForkJoins::new(graph);
        let (ranges, pointers) = (Ranges::new(graph), Pointers::new(graph));
        let (mut forms, mut loops) = (Forms::new(graph, &ranges), Vec::<Loop>::new());
        for lambda in lambdas(graph) {
            let function = graph.symbol_name(lambda);
            let mut pending: Vec<(Node, Option<usize>)> = vec![(lambda, None)];
            while let Some((node, mut parent)) = pending.pop() {
                if graph.is_theta(node) {
                    let threads = fork_joins.get(node).map(|fork_join| {
                        threads(graph, fork_join, &footprints(graph, &mut forms, &pointers, node))
                    });
                    let (file, line) = graph.source_line(node).map(|at| (at.file, at.line)).unzip();
                    let id = loops.len() + 1;
                    let kind = fork_joins.get(node).map_or("sequential", kind);
                    let depth = parent.map_or(0, |parent| loops[parent - 1].depth + 1);
                    let function = source_name(function).into_owned();
                    loops.push(Loop { id, parent, depth, function, file, line, kind, threads });
                    parent = Some(id);
                }
                pending.extend(inner_loops(graph, node).into_iter().rev().map(|n| (n, parent)));
            }
        }
        let (fork_joins, other_loops) = loops.into_iter().partition(|l| l.threads.is_some());
        LoopReport { fork_joins, other_loops }
    }
}

/// The outermost loops in `holder`, by their lines, or else in the order in which they start.
fn inner_loops(graph: &Graph, holder: Node) -> Vec<Node> {
    let (mut loops, mut pending) = (Vec::new(), graph.bottom_up(graph.body(holder)));
    while let Some(node) = pending.pop() {
        if graph.is_theta(node) {
            loops.push(node);
        } else {
            pending.extend(graph.regions(node).iter().rev().flat_map(|&arm| graph.bottom_up(arm)));
        }
    }
    loops.sort_by_key(|&theta| graph.location(theta).map(|at| (graph.text(at.file), at.line)));
    loops
}

fn kind(fork_join: &ForkJoin) -> &'static str {
    let waits = |reduce: &Reduce| matches!(reduce.kind, ReduceKind::Sequential(_));
    match (fork_join.is_parallel(), fork_join.reduces.iter().any(waits)) {
        (true, _) => "parallel",
        (_, false) => "associative",
        (_, true) => "sequential",
    }
}

fn threads(graph: &Graph, fork_join: &ForkJoin, footprints: &[Footprint]) -> Threads {
    let describer = Describer::new(graph, fork_join);
    let line = |reduce: &Reduce| ReduceLine {
        variable: describer.variable(reduce.var),
        kind: reduce.kind.name(),
        operator: reduce.kind.operator().map(|operator| operator.to_string()),
        cycle: reduce.cycle.len(),
        detail: describer.detail(reduce.var, &reduce.kind),
    };
    let stage = |stage: &Stage| StageLine {
        variables: stage.vars.iter().map(|&var| describer.variable(var)).collect(),
        kind: stage.kind.name(),
        summary: stage.kind.recurrence().map(Recurrence::summary_widths),
        detail: describer.stage(stage),
    };
    let name = |object: Node| {
        let name = graph.symbol(object).map(|symbol| symbol.name);
        Some(graph.text(name.or(graph.name(graph.output(object, 0)))?).to_owned())
    };
    let footprint = |footprint: &Footprint| FootprintLine {
        access: if footprint.writes { "store" } else { "load" },
        line: graph.source_line(footprint.node).map(|at| at.line),
        object: footprint.object.and_then(name),
        stride: footprint.stride,
        reuse: footprint.reuse,
    };
    Threads {
        thread: describer.variable(fork_join.counted.thread),
        step: fork_join.counted.step,
        count: fork_join.counted.count,
        nodes: fork_join.nodes.len(),
        reduces: fork_join.reduces.iter().map(line).collect(),
        stages: fork_join.stages.iter().map(stage).collect(),
        footprints: footprints.iter().map(footprint).collect(),
    }
}

/// What most firmly keeps the iterations of a fork-join in order, if anything does, and that in
/// words.
pub(crate) fn why_sequential<'a>(
    graph: &Graph,
    plan: &'a ForkJoin,
) -> Option<(&'a Dependence, String)> {
    let sequential = |stage: &'a Stage| {
        if let StageKind::Sequential(why) = &stage.kind { Some((why, stage)) } else { None }
    };
    let (why, stage) =
        plan.stages.iter().filter_map(sequential).min_by_key(|it| it.0.is_about_addresses())?;
    let describer = Describer::new(graph, plan);
    let names: Vec<String> = stage.vars.iter().map(|&var| describer.variable(var)).collect();
    Some((why, format!("{}: {}", names.join(", "), describer.stage(stage))))
}

struct Describer<'a> {
    graph: &'a Graph,
    fork_join: &'a ForkJoin,
    /// A number for each reduce that shares its name, as the fields of a struct do.
    serials: HashMap<usize, usize>,
}

impl<'a> Describer<'a> {
    fn new(graph: &'a Graph, fork_join: &'a ForkJoin) -> Self {
        let mut describer = Describer { graph, fork_join, serials: HashMap::new() };
        let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
        for reduce in &fork_join.reduces {
            namesakes.entry(describer.name(reduce.var)).or_default().push(reduce.var);
        }
        let shared = namesakes.into_values().filter(|vars| vars.len() > 1);
        describer.serials.extend(shared.flat_map(|vars| vars.into_iter().zip(1..)));
        describer
    }

    fn variable(&self, index: usize) -> String {
        match self.serials.get(&index) {
            Some(serial) => format!("{} {serial}", self.name(index)),
            None => self.name(index),
        }
    }

    fn name(&self, index: usize) -> String {
        let (graph, var) = (self.graph, self.graph.loop_var(self.fork_join.theta, index));
        let earlier = |&value: &Value| passed_from(graph, value).last().copied();
        let updates = std::iter::successors(Some(var.next), earlier).take(NAME_REACH);
        let mut values = [var.argument, var.output].into_iter().chain(updates).chain([var.initial]);
        let name = values.find_map(|value| graph.name(value));
        match (graph.ty(var.argument), name.map(|name| graph.text(name))) {
            (Type::IO, _) => "I/O".to_owned(),
            (Type::MEM, Some(name)) if name != "mem" => format!("memory of {name}"),
            (Type::MEM, _) => "memory".to_owned(),
            (_, Some(name)) => name.to_owned(),
            (_, None) => format!("variable {index}"),
        }
    }

    fn stage(&self, stage: &Stage) -> String {
        let first = stage.vars[0];
        match &stage.kind {
            StageKind::Reduce(recurrence) | StageKind::Scan(recurrence) => {
                self.recurrence(&stage.vars, recurrence)
            }
            StageKind::Effects => "inputs and outputs keep their order".to_owned(),
            StageKind::Sequential(Dependence::Coupled(_)) => "they depend on each other".to_owned(),
            StageKind::Sequential(dependence) => self.dependence(first, dependence),
            _ => self
                .fork_join
                .reduce(first)
                .map(|it| self.detail(first, &it.kind))
                .unwrap_or_default(),
        }
    }

    fn recurrence(&self, vars: &[usize], recurrence: &Recurrence) -> String {
        match (recurrence.family, &recurrence.restart) {
            (Family::Fold(operator), _) => operator.to_string(),
            (Family::Linear, _) => "a linear step".to_owned(),
            (Family::Modular, _) => "a linear step with a remainder".to_owned(),
            (Family::Bitwise, _) => "a step that sets, clears or flips bits".to_owned(),
            (Family::Latest, _) => "the latest value that was assigned".to_owned(),
            (Family::Clamp, _) => "a sum or a value between bounds".to_owned(),
            (Family::Table(states), _) => format!("an automaton with {states} states"),
            (Family::Best(1, tie), Some(restart)) => {
                let key = self.variable(vars[restart.key]);
                format!("the {} in {key}, the {tie} of equals", restart.operator)
            }
            (Family::Best(1, tie), None) => format!("the best iteration, the {tie} of equals"),
            (Family::Best(kept, _), _) => format!("the best {kept} iterations"),
        }
    }

    fn detail(&self, var: usize, kind: &ReduceKind) -> String {
        match kind {
            ReduceKind::Parallel => String::new(),
            ReduceKind::Last => "only the last value is used".to_owned(),
            ReduceKind::Induction(Step::Constant(step)) => format!("add, a step of {step}"),
            ReduceKind::Induction(_) => "add, a fixed step".to_owned(),
            ReduceKind::Associative(fold) => fold.operator.to_string(),
            ReduceKind::Extremum(best) if best.key == var => {
                let payloads: Vec<_> = best.payloads.iter().map(|&p| self.variable(p)).collect();
                format!(
                    "{} with {}, the {} of equals",
                    best.operator,
                    payloads.join(" and "),
                    best.tie
                )
            }
            ReduceKind::Extremum(best) => {
                format!("payload of the {} in {}", best.operator, self.variable(best.key))
            }
            ReduceKind::Summarized => {
                let stage = self.fork_join.stages.iter().find(|stage| stage.vars.contains(&var));
                stage.map(|stage| self.stage(stage)).unwrap_or_default()
            }
            ReduceKind::Scatter(scatter) => {
                let operators: IndexSet<_, DefaultHashBuilder> =
                    scatter.operators.iter().map(ToString::to_string).collect();
                format!("{}, into cells that may coincide", Vec::from_iter(operators).join(" and "))
            }
            ReduceKind::Sequential(dependence) => self.dependence(var, dependence),
        }
    }

    fn dependence(&self, var: usize, dependence: &Dependence) -> String {
        match *dependence {
            Dependence::Effect(node) => format!("{} keeps its order", self.node(node)),
            Dependence::Memory { earlier, later } if earlier == later => {
                format!("{} may hit the same place in two iterations", self.node(later))
            }
            Dependence::Memory { earlier, later } => format!(
                "{} may touch what {} did in an earlier iteration",
                self.node(later),
                self.node(earlier)
            ),
            Dependence::Aliasing(a, b) if a == b => {
                format!("where {} writes is not an affine function of the thread id", self.node(a))
            }
            Dependence::Aliasing(a, b) => {
                format!("{} and {} may reach the same object", self.node(a), self.node(b))
            }
            Dependence::TooManyAccesses => "there are too many accesses to compare".to_owned(),
            Dependence::Operation(node) => {
                format!("{} keeps the iterations from being summarized", self.node(node))
            }
            Dependence::Delayed => "an iteration reads what the one before assigned".to_owned(),
            Dependence::Coupled(other) => {
                format!("it and {} depend on each other", self.variable(other))
            }
            Dependence::Observed { by, ref scan } => format!(
                "{} needs its running value ({})",
                self.variable(by),
                self.detail(var, scan)
            ),
        }
    }

    fn node(&self, node: Node) -> String {
        let graph = self.graph;
        let what = match (graph.op(node), graph.callee(node).and_then(|n| graph.symbol(n))) {
            (_, Some(callee)) => format!("the call of {}", graph.text(callee.name)),
            (Some(Op::Compare(_)), _) => "the comparison".to_owned(),
            (Some(Op::Math(function)), _) => format!("the {function}"),
            (Some(op), _) => format!("the {}", op.name()),
            (None, _) if graph.is_gamma(node) => "the branch".to_owned(),
            (None, _) => "the inner loop".to_owned(),
        };
        match graph.source_line(node) {
            Some(at) => format!("{what} on line {}", at.line),
            None => what,
        }
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut loops: Vec<&Loop> = self.fork_joins.iter().chain(&self.other_loops).collect();
        loops.sort_by_key(|entry| entry.id);
        if loops.is_empty() {
            return writeln!(f, "no loops");
        }
        for group in loops.chunk_by(|a, b| a.function == b.function) {
            writeln!(f, "{}", group[0].function)?;
            group.iter().try_for_each(|entry| entry.fmt(f))?;
        }
        Ok(())
    }
}

impl fmt::Display for Loop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indent = "  ".repeat(1 + self.depth.min(DEEPEST_INDENT));
        match self.file.as_ref().zip(self.line) {
            Some((file, line)) => write!(f, "{indent}{file}:{line}: ")?,
            None => write!(f, "{indent}loop {}: ", self.id)?,
        }
        let Some(Threads { thread, count, stages, .. }) = &self.threads else {
            return writeln!(
                f,
                "sequential, not a fork-join: its count is not fixed when it starts"
            );
        };
        match count {
            Some(count) => writeln!(f, "{count} threads over {thread}")?,
            None => writeln!(f, "threads over {thread}, counted at run time")?,
        }
        stages.iter().try_for_each(|StageLine { variables, kind, detail, .. }| {
            let separator = if detail.is_empty() { "" } else { ": " };
            writeln!(f, "{indent}- {kind} ({}){separator}{detail}", variables.join(", "))
        })
    }
}
