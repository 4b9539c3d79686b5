//! Unroll-and-jam: runs several iterations of an outer loop through one inner loop.
//!
//! The old nest stays for the iterations that fill no group. If its count is known only at run
//! time, it always gets the last one, so it needs no guard.

use super::edit::{add_loop_like, add_variable, is_measurable, recount, repeats};
use super::judge::Judge;
use super::nest::{Nest, Threaded, reshape_each};
use crate::ir::{BinaryOp, Graph, Logic, Region, Substitution, Type, Use, Value};
use crate::passes::CostModel;
use crate::passes::motion::replace;

/// The most that the outer body may cost.
const MAX_BODY: usize = 64;
/// How many iterations are jammed. In hardware, each copy takes area.
const FACTOR: u64 = 4;
const HARDWARE_FACTOR: u64 = 2;

pub(crate) fn run(graph: &mut Graph, model: CostModel) {
    let factor = if model == CostModel::Hardware { HARDWARE_FACTOR } else { FACTOR };
    let choose = |judge: &mut Judge, nest: &Nest| {
        nest.counted.count.is_none_or(|count| count >= factor)
            && is_measurable(judge.graph, &nest.counted)
            && pays(judge, nest, model)
            && nest.may_interleave(judge)
    };
    reshape_each(graph, MAX_BODY, choose, |graph, nest| unroll_and_jam(graph, nest, factor));
}

/// The copies can share a load that the outer loop does not move, or wait side by side.
fn pays(judge: &mut Judge, &Nest { outer, inner, .. }: &Nest, model: CostModel) -> bool {
    let strides = judge.strides(inner, [outer, inner]);
    let shares = strides.iter().any(|(touch, [outer, _])| !touch.writes && *outer == 0);
    match model {
        CostModel::Instructions => shares,
        CostModel::Hardware => shares || judge.waits(inner, model),
        CostModel::Mpc => judge.waits(inner, model),
    }
}

/// Reshapes a nest that [may interleave](Nest::may_interleave). Its outer count must be at least
/// `factor` if it is a constant, and otherwise be that of an integer.
pub(crate) fn unroll_and_jam(graph: &mut Graph, nest: &Nest, factor: u64) {
    let (outer, region) = (nest.outer, graph.parent(nest.outer));
    let initial: Vec<Value> = graph.inputs(outer).collect();
    nest.loosen_folds(graph);
    let after = match nest.counted.count {
        Some(count) => {
            let groups = graph.add_int(region, Type::I64, (count / factor).into());
            add_groups(graph, nest, factor, groups, &initial)
        }
        None => {
            let repeats = repeats(graph, outer, &nest.counted);
            let mut logic = Logic::new(graph, region);
            let groups = logic.with(BinaryOp::UDiv, repeats, factor);
            let is_short = logic.equals(groups, 0);
            let gamma = graph.add_gamma(region, is_short);
            initial.iter().chain([&groups]).for_each(|&value| _ = graph.add_entry(gamma, value));
            let [mut long, short] =
                [0, 1].map(|it| graph.arguments(graph.regions(gamma)[it]).to_vec());
            let groups = long.pop().expect("it is the last entry");
            let long = add_groups(graph, nest, factor, groups, &long);
            long.into_iter().zip(short).map(|(a, b)| graph.add_exit(gamma, &[a, b])).collect()
        }
    };
    match nest.counted.count.map(|count| count % factor) {
        Some(0) => return replace(graph, outer, &after),
        Some(rest) => {
            let repeats = graph.add_int(region, Type::I64, i128::from(rest) - 1);
            recount(graph, outer, repeats);
        }
        None => {}
    }
    for (index, value) in after.into_iter().enumerate() {
        if !graph.loop_var(outer, index).is_invariant() {
            graph.set_origin(Use::Input(outer, index as u32), value);
        }
    }
}

/// Adds a loop that runs so many `groups`, at least one, and returns the variables after it.
fn add_groups(
    graph: &mut Graph,
    nest: &Nest,
    factor: u64,
    groups: Value,
    initial: &[Value],
) -> Vec<Value> {
    let region = graph.region_of(groups);
    let theta = add_loop_like(graph, nest.outer, region);
    let variables = initial.iter().map(|&value| add_variable(graph, theta, value).1).collect();
    let variables = add_group(graph, nest, factor, graph.body(theta), variables);
    variables.into_iter().enumerate().for_each(|(index, next)| graph.set_next(theta, index, next));
    let repeats = Logic::new(graph, region).with(BinaryOp::Sub, groups, 1);
    recount(graph, theta, repeats);
    graph.outputs(theta)[..initial.len()].to_vec()
}

/// Adds `factor` iterations of the outer loop to `into`, and returns the variables after them.
fn add_group(
    graph: &mut Graph,
    nest: &Nest,
    factor: u64,
    into: Region,
    mut variables: Vec<Value>,
) -> Vec<Value> {
    let (body, inner) = (graph.body(nest.outer), nest.inner);
    let (early, late): (Vec<_>, Vec<_>) = graph
        .loop_vars(nest.outer)
        .filter(|var| nest.threaded.iter().all(|it| it.outer != var.index))
        .partition(|var| nest.ahead.arguments.contains(&var.argument));

    let mut copies: Vec<Substitution> = Vec::new();
    for _ in 0..factor {
        let mut copy = graph.arguments(body).iter().copied().zip(variables.clone()).collect();
        nest.ahead.copy(graph, [body, into], &mut copy);
        early.iter().for_each(|var| variables[var.index] = copy[&var.next]);
        for &Threaded { outer, inner: own } in &nest.threaded {
            variables[outer] = copy[&graph.input(inner, own)];
        }
        copies.push(copy);
    }

    add_jammed(graph, nest, into, &mut copies, &mut variables);

    for mut copy in copies {
        copy.extend(late.iter().map(|var| (var.argument, variables[var.index])));
        copy.extend(
            nest.threaded.iter().map(|it| (graph.output(inner, it.inner), variables[it.outer])),
        );
        nest.behind.iter().for_each(|&node| _ = graph.copy_node(node, into, &mut copy));
        for index in late.iter().map(|var| var.index).chain(nest.threaded.iter().map(|it| it.outer))
        {
            variables[index] = copy[&graph.loop_var(nest.outer, index).next];
        }
    }
    variables
}

/// Adds one inner loop for all `copies`. They get its outputs, and `variables` the threaded ones.
fn add_jammed(
    graph: &mut Graph,
    nest: &Nest,
    into: Region,
    copies: &mut [Substitution],
    variables: &mut [Value],
) {
    let theta = add_loop_like(graph, nest.inner, into);
    let shared: Vec<usize> =
        nest.threaded.iter().map(|it| graph.add_entry(theta, variables[it.outer])).collect();
    for copy in copies {
        let mut indices = Vec::new();
        for var in graph.loop_vars(nest.inner).collect::<Vec<_>>() {
            let index = match nest.threaded.iter().position(|it| it.inner == var.index) {
                Some(position) => shared[position],
                None => graph.add_entry(theta, copy[&var.initial]),
            };
            copy.insert(var.output, graph.output(theta, index));
            indices.push(index);
        }
        // A new variable is still invariant, and a shared one goes on from the copy before.
        let arguments: Vec<Value> =
            indices.iter().map(|&it| graph.loop_var(theta, it).next).collect();
        let results = graph.copy_region(graph.body(nest.inner), graph.body(theta), &arguments);
        graph.set_repeat(theta, results[0]);
        indices.iter().zip(&results[1..]).for_each(|(&it, &next)| graph.set_next(theta, it, next));
    }
    for (&Threaded { outer, .. }, index) in nest.threaded.iter().zip(shared) {
        variables[outer] = graph.output(theta, index);
    }
}
