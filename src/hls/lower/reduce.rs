//! Leaves one operation on the cycle of an associative reduce, so that it can start every cycle.
//!
//! `if (c) s = s + a - b` becomes `s += c ? a - b : 0`, through selects and gammas. All but the
//! last step then depends on no earlier iteration, and is pipelined. A product's last step is too
//! slow for one cycle, so two products are interleaved, each with half a multiplier ahead of it. An
//! inner loop starts from the operator's identity, so that it need not wait for its last run.

use super::products::partial_products;
use crate::analysis::induction::constant_step;
use crate::analysis::{ForkJoins, Operator, Stage, StageKind};
use crate::hls::timing::Clock;
use crate::ir::{BinaryOp, Graph, Logic, LoopVar, Node, Op, Use, Value};
use crate::passes::loops::surface::{detach, expose};

pub(super) fn run(graph: &mut Graph, clock: Clock) {
    let thetas: Vec<Node> =
        graph.nodes_within(graph.root()).filter(|&n| graph.is_theta(n)).collect();
    let mut plans = plans_of(graph);
    let mut continued = std::mem::take(&mut plans.nested);
    continued.retain(|nested| {
        let initial = graph.source(graph.input(nested.theta, nested.vars[0]));
        let is_cheap = nested.vars.len() == 1 && nested.restart.operator != Operator::Mul;
        is_cheap && nested.is_speculatable && graph.constant(initial).is_none()
    });
    if !continued.is_empty() {
        continued.iter().for_each(|nested| detach(graph, nested));
        plans = plans_of(graph);
    }
    // The later stages come first: their operands may be the next values of the earlier ones.
    for theta in thetas.into_iter().rev() {
        for stage in plans.stages(theta).iter().rev() {
            shorten(graph, theta, stage, clock);
        }
    }
}

/// A loop that only counts has nothing to shorten, and may have hundreds of states to follow.
fn plans_of(graph: &Graph) -> ForkJoins {
    let accumulates = |theta: Node| {
        let mut data = graph.loop_vars(theta).filter(|var| !graph.ty(var.argument).is_state());
        data.any(|var| {
            let is_counter = constant_step(graph, theta, var.index).is_some()
                && graph.users(var.output).is_empty();
            !var.is_invariant() && !is_counter
        })
    };
    ForkJoins::of_thetas(graph, accumulates)
}

fn shorten(graph: &mut Graph, theta: Node, stage: &Stage, clock: Clock) -> Option<()> {
    let fold = stage.kind.recurrence().filter(|it| it.hidden.is_empty() && it.nested.is_empty())?;
    let (operator, var) = (fold.operator()?, graph.loop_var(theta, stage.vars[0]));
    let width = graph.types().width(graph.ty(var.argument))?;
    let last = graph.producer(var.next)?;
    let is_short = matches!(graph.op(last), Some(Op::Binary(_) | Op::Intrinsic(_)))
        && graph
            .users(var.argument)
            .iter()
            .any(|&user| matches!(user, Use::Input(node, _) if node == last));
    let may_interleave = operator == Operator::Mul
        && clock.factor_bits(width) < width
        && matches!(stage.kind, StageKind::Reduce(_));
    if is_short && !may_interleave {
        return None;
    }

    let operands: Vec<Value> = fold.operands.iter().map(|&it| expose(graph, theta, it)).collect();
    let mut logic = Logic::new(graph, graph.body(theta));
    logic.location = logic.graph.location(theta);
    let change = fold.lift(&mut logic, &operands)[0];
    if may_interleave && logic.graph.constant(change).is_none() {
        interleave(&mut logic, theta, var, change, clock);
    } else if !is_short {
        let next = logic.value(operator.op(), &[var.argument, change]);
        logic.graph.set_name(next, logic.graph.name(var.next));
        logic.graph.divert(var.next, next);
    }
    Some(())
}

/// The variable holds one product, and new ones hold the partial products of another. In each
/// iteration the first takes `factor` and the second is added up, and they change places.
fn interleave(logic: &mut Logic, theta: Node, var: LoopVar, factor: Value, clock: Clock) {
    let (width, outside) = (logic.width(factor), logic.graph.parent(theta));
    let mut partials = Vec::new();
    for next in partial_products(logic, clock, var.argument, factor, width) {
        let initial = logic.within(outside, |logic| logic.int(width, partials.is_empty()));
        let index = logic.graph.add_entry(theta, initial);
        logic.graph.set_next(theta, index, next);
        partials.push(logic.graph.loop_var(theta, index));
    }
    let (arguments, outputs): (Vec<_>, Vec<_>) =
        partials.iter().map(|p| (p.argument, p.output)).unzip();
    let other = logic.tree(BinaryOp::Add, &arguments).expect("there is a partial product");
    logic.graph.set_next(theta, var.index, other);
    let users = logic.graph.users(var.output).to_vec();
    let product = logic.within(outside, |logic| {
        let other = logic.tree(BinaryOp::Add, &outputs).expect("there is a partial product");
        logic.op(BinaryOp::Mul, var.output, other)
    });
    users.into_iter().for_each(|user| logic.graph.set_origin(user, product));
}
