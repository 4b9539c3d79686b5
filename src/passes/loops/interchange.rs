//! Interchange: swaps the two loops of a nest that has only pure nodes between them.

use super::edit::{Slice, add_variable, wrap};
use super::judge::{Judge, MAX_BODY};
use super::nest::{Nest, is_steady, reshape_each};
use crate::ir::{Graph, LoopVar, Node, Op, Substitution, Use, Value};
use crate::passes::CostModel;
use crate::passes::motion::{replace, splice};

pub(crate) fn run(graph: &mut Graph, model: CostModel) {
    let choose = |judge: &mut Judge, nest: &Nest| {
        is_perfect(judge.graph, nest) && pays(judge, nest, model) && nest.may_interleave(judge)
    };
    reshape_each(graph, MAX_BODY, choose, interchange);
}

/// A processor wants the shorter strides inside. The other targets want the loop there whose
/// iterations need not wait.
fn pays(judge: &mut Judge, &Nest { outer, inner, .. }: &Nest, model: CostModel) -> bool {
    if model != CostModel::Instructions {
        return judge.waits(inner, model) && !judge.waits(outer, model);
    }
    let strides = judge.strides(inner, [outer, inner]);
    strides.iter().map(|(_, [outer, inner])| inner - outer).sum::<i128>() > 0
}

/// Whether each loop can do its counting in the other's place.
pub(crate) fn is_perfect(graph: &Graph, nest: &Nest) -> bool {
    // What stands between the loops is computed again, and a `freeze` could then differ.
    let is_pure = |&node: &Node| graph.op(node).is_some_and(|op| op.is_pure() && *op != Op::Freeze);
    let counting = counting(graph, nest);
    let is_threaded = |var: &LoopVar| nest.threaded.iter().any(|it| it.inner == var.index);
    let fits = |var: LoopVar| {
        let counts = counting.arguments.contains(&var.argument);
        if is_threaded(&var) {
            !counts
        } else {
            (!counts || is_steady(graph, var.initial)) && graph.users(var.output).is_empty()
        }
    };
    nest.ahead.nodes.iter().chain(&nest.behind).chain(&counting.nodes).all(is_pure)
        && graph.loop_vars(nest.inner).all(fits)
}

/// Swaps the loops of a nest that [`is_perfect`] and [may interleave](Nest::may_interleave).
pub(crate) fn interchange(graph: &mut Graph, nest: &Nest) {
    let (outer, inner, counting) = (nest.outer, nest.inner, counting(graph, nest));
    nest.loosen_folds(graph);
    let starts = graph.loop_vars(inner).filter(|var| counting.arguments.contains(&var.argument));
    let mut counters: Vec<LoopVar> = starts.collect();
    for var in &mut counters {
        let outside = graph.parent(outer);
        let start = graph.outer(var.initial).or_else(|| graph.copy_constant(var.initial, outside));
        var.initial = start.expect("the start is steady");
    }

    // The old outer loop starts anew in each iteration of the new one.
    let restarted = graph
        .loop_vars(outer)
        .filter(|var| !var.is_invariant() && nest.threaded.iter().all(|it| it.outer != var.index));
    let restarted: Vec<LoopVar> = restarted.collect();
    let wrapper = wrap(graph, outer, inner);
    for var in restarted {
        let (_, start) = add_variable(graph, wrapper, var.initial);
        graph.set_origin(Use::Input(outer, var.index as u32), start);
    }

    let added: Vec<_> =
        counters.iter().map(|it| add_variable(graph, wrapper, it.initial)).collect();
    let mut copies: Substitution =
        counters.iter().zip(&added).map(|(var, &(_, argument))| (var.argument, argument)).collect();
    counting.copy(graph, [graph.body(inner), graph.body(wrapper)], &mut copies);
    graph.set_repeat(wrapper, copies[&graph.repeat(inner)]);
    let mut arguments: Vec<Value> = graph.inputs(inner).collect();
    for (var, (index, argument)) in counters.iter().zip(added) {
        graph.set_next(wrapper, index, copies[&var.next]);
        graph.set_name(argument, graph.name(var.argument));
        arguments[var.index] = add_variable(graph, outer, argument).1;
    }
    let results = splice(graph, graph.body(inner), graph.body(outer), &arguments);
    replace(graph, inner, &results[1..]);
}

/// What steps the inner loop's own variables, and tests them.
fn counting(graph: &Graph, nest: &Nest) -> Slice {
    let own = graph
        .loop_vars(nest.inner)
        .filter(|var| !var.is_invariant() && nest.threaded.iter().all(|it| it.inner != var.index));
    let values = own.flat_map(|var| [var.argument, var.next]);
    Slice::of(graph, values.chain([graph.repeat(nest.inner)]))
}
