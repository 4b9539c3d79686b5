//! Edits the graph so that the plans of its loops can be lowered as they stand.

use hashbrown::{HashMap, HashSet};

use super::judge::is_innermost;
use super::speculate::Speculator;
use super::{chosen, keys};
use crate::analysis::nest::arms_around;
use crate::analysis::{Dependence, ForkJoins, Nested, Operator, Ranges, Recurrence, StageKind};
use crate::ir::{Constant, Flags, Graph, Logic, Node, Op, Use, Value, Values, Words};

pub(crate) mod reloads;
pub(crate) mod searches;
pub(crate) mod strides;
#[cfg(test)]
mod tests;

/// How often the plans are found anew. Loads move first, then keys, and then inner loops are
/// detached.
const MOST_EDITS: usize = 5;
/// The cells of the greatest filter that is common, 7 by 7.
const WINDOW: u64 = 49;

/// The plans, in which each reduce and scan is on numbers of up to 64 bits, and has its operands
/// in the body's own region. One for which that cannot be had is sequential.
pub(crate) fn run(graph: &mut Graph) -> ForkJoins {
    chosen::run(graph, true);
    chosen::index_pointers(graph);
    let mut plans = ForkJoins::new(graph);
    for _ in 0..MOST_EDITS {
        if !reveal_operands(graph, &plans)
            && !keys::run(graph, &plans)
            && !detach_inner_loops(graph, &plans)
        {
            break;
        }
        plans = ForkJoins::new(graph);
    }
    for theta in thetas(graph) {
        let mut exits = HashMap::new();
        for stage in plans.stages_mut(theta) {
            let (StageKind::Reduce(recurrence) | StageKind::Scan(recurrence)) = &mut stage.kind
            else {
                continue;
            };
            if let Some(node) = obstacle(graph, theta, &stage.vars, recurrence) {
                stage.kind = StageKind::Sequential(Dependence::Operation(node));
                continue;
            }
            for operand in &mut recurrence.operands {
                *operand = *exits.entry(*operand).or_insert_with(|| expose(graph, theta, *operand));
            }
        }
    }
    plans
}

fn thetas(graph: &Graph) -> Vec<Node> {
    graph.nodes_within(graph.root()).filter(|&node| graph.is_theta(node)).collect()
}

fn recurrences<'a>(graph: &Graph, plans: &'a ForkJoins) -> Vec<&'a Recurrence> {
    let stages = thetas(graph).into_iter().flat_map(|theta| plans.stages(theta));
    stages.filter_map(|stage| stage.kind.recurrence()).collect()
}

/// The node that keeps a recurrence from being lowered.
fn obstacle(graph: &Graph, theta: Node, vars: &[usize], recurrence: &Recurrence) -> Option<Node> {
    let is_odd = |&it: &Value| graph.types().number_width(graph.ty(it)).is_none_or(|it| it > 64);
    let nexts = vars.iter().map(|&var| graph.loop_var(theta, var).next);
    let odd = nexts.chain(recurrence.operands.iter().copied()).find(is_odd);
    let value = recurrence.hidden.first().map(|hidden| hidden.0).or(odd);
    let node = value.map(|value| graph.producer(value).unwrap_or(theta));
    node.or(recurrence.nested.first().map(|nested| nested.theta))
}

/// `value` in the body of `theta`, where it is 0 unless the arms that it is in run.
pub(crate) fn expose(graph: &mut Graph, theta: Node, value: Value) -> Value {
    let arms: Vec<_> = arms_around(graph, graph.region_of(value), graph.body(theta)).collect();
    let ty = graph.ty(value);
    let zero = Op::Const(ty, Constant::zero(graph.types(), ty));
    arms.into_iter().fold(value, |value, (gamma, own)| {
        let arms = graph.regions(gamma).to_vec();
        let result =
            |arm| if arm == own { value } else { Logic::new(graph, arm).value(zero.clone(), &[]) };
        let results: Values = arms.into_iter().map(result).collect();
        graph.add_exit(gamma, &results)
    })
}

/// Moves operands out of the arms that the variables themselves decide on, and tells if any did.
fn reveal_operands(graph: &mut Graph, plans: &ForkJoins) -> bool {
    let hidden: Vec<_> = recurrences(graph, plans).into_iter().flat_map(|it| &it.hidden).collect();
    if hidden.is_empty() {
        return false;
    }
    let (ranges, mut moved) = (Ranges::new(graph), HashSet::new());
    for &(value, gamma) in hidden {
        let region = graph.parent(gamma);
        let mut speculator = Speculator { graph, ranges: &ranges, region, given: None };
        if !moved.contains(&value)
            && let Some(copy) = speculator.copy(value, Some(gamma))
        {
            let copy = Logic::new(graph, graph.region_of(value)).here(copy);
            graph.divert(value, copy);
            moved.insert(value);
        }
    }
    !moved.is_empty()
}

/// Detaches the inner loops that continue a recurrence, and tells if there were any.
fn detach_inner_loops(graph: &mut Graph, plans: &ForkJoins) -> bool {
    let mut done = HashSet::new();
    for nested in recurrences(graph, plans).into_iter().flat_map(|it| &it.nested) {
        if nested.is_speculatable
            && !sums_a_window(graph, plans, nested)
            && done.insert((nested.theta, nested.vars[0]))
        {
            detach(graph, nested);
        }
    }
    !done.is_empty()
}

/// Whether it is a row of a sum over a few cells, in a loop that may have lanes of its own. Such a
/// sum is free as it stands, and would lose the promise that it does not wrap.
fn sums_a_window(graph: &Graph, plans: &ForkJoins, nested: &Nested) -> bool {
    let count = |theta| plans.get(theta).and_then(|it| it.counted.count).unwrap_or(u64::MAX);
    let mut around = graph.ancestors(nested.theta).skip(1).filter(|&it| graph.is_theta(it));
    nested.restart.operator == Operator::Add
        && is_innermost(graph, nested.theta)
        && around.next().is_some_and(|it| count(it).saturating_mul(count(nested.theta)) <= WINDOW)
        && around.next().is_some()
}

/// Starts the variables from their neutral values, and merges the result in after the loop.
pub(crate) fn detach(graph: &mut Graph, nested: &Nested) {
    let Nested { theta, ref vars, ref restart, .. } = *nested;
    nested.nodes.iter().for_each(|&node| graph.set_flags(node, Flags::empty()));
    let (before, totals): (Vec<_>, Vec<_>) =
        vars.iter().map(|&var| (graph.input(theta, var), graph.output(theta, var))).unzip();
    let users: Vec<_> = totals.iter().map(|&total| graph.users(total).to_vec()).collect();
    let mut logic = Logic::new(graph, graph.parent(theta));
    logic.location = logic.graph.location(theta);
    for (&var, neutral) in vars.iter().zip(&restart.neutral) {
        let start = logic.constant(neutral.clone());
        logic.graph.set_origin(Use::Input(theta, var as u32), start);
    }
    for (merged, users) in restart.merge(&mut logic, &before, &totals).into_iter().zip(users) {
        users.into_iter().for_each(|user| graph.set_origin(user, merged));
    }
}
