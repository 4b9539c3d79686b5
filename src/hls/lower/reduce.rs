//! Leaves one operation on the cycle of an associative reduce, so that it can start every cycle.
//!
//! `if (c) s = s + a - b` becomes `s += c ? a - b : 0`, through selects and gammas. All but the
//! last step then depends on no earlier iteration, and is pipelined. A product's last step is too
//! slow for one cycle, so two products are interleaved, each with half a multiplier ahead of it. An
//! inner loop starts from the operator's identity, so that it need not wait for its last run.

use hashbrown::{HashMap, HashSet};

use super::arithmetic::partial_products;
use crate::analysis::flow::passed_to;
use crate::hls::timing::Clock;
use crate::ir::{
    BinaryOp, Def, Graph, Int, Intrinsic, Logic, LoopVar, Node, Op, Use, Value, Values, Words,
};

/// The most values that may depend on a reduce within an iteration.
const LARGEST_CONE: usize = 200;

pub(super) fn run(graph: &mut Graph, function: Node, clock: Clock) {
    let thetas: Vec<Node> =
        graph.nodes_within(graph.body(function)).filter(|&n| graph.is_theta(n)).collect();
    for theta in thetas.into_iter().rev() {
        for index in 0..graph.outputs(theta).len() {
            let var = graph.loop_var(theta, index);
            if !var.is_invariant() && graph.types().width(graph.ty(var.argument)).is_some() {
                shorten(graph, theta, var, clock);
            }
        }
    }
}

fn shorten(graph: &mut Graph, theta: Node, var: LoopVar, clock: Clock) -> Option<()> {
    let cone = cone(graph, theta, var)?;
    let mut cycle = Cycle { graph, var, cone: &cone, operator: None, members: HashSet::new() };
    cycle.follow(var.next)?;
    let (operator, members) = (cycle.operator?, cycle.members);
    let is_product = operator == Op::Binary(BinaryOp::Mul);
    let steps = members.iter().filter(|&&value| graph.producer(value).is_some()).count();
    let is_nested = graph.ancestors(theta).skip(1).any(|around| graph.is_theta(around));
    let is_unobserved =
        cone.len() == members.len() + 1 && is_only_carried(graph, theta, var, &cone);

    let mut logic = Logic::new(graph, graph.body(theta));
    logic.location = logic.graph.location(theta);
    let mut rebuilder = Rebuilder { logic, var, cone: &cone, operator, changes: HashMap::new() };
    let change = rebuilder.change(var.next)?;
    let Rebuilder { mut logic, operator, .. } = rebuilder;
    let width = logic.width(change);
    let is_slow =
        is_product && logic.graph.constant(change).is_none() && clock.factor_bits(width) < width;
    let is_detached = is_nested
        && is_unobserved
        && !is_product
        && logic.graph.constant(logic.graph.source(var.initial)).is_none();
    if is_slow && is_unobserved {
        interleave(&mut logic, theta, var, change, clock);
    } else if steps > 1 || is_detached {
        let next = logic.value(operator.clone(), &[var.argument, change]);
        logic.graph.set_name(next, logic.graph.name(var.next));
        logic.graph.divert(var.next, next);
    }
    if is_detached {
        detach(&mut logic, theta, var, operator);
    }
    Some(())
}

/// Starts the variable from the identity, and combines it with its first value after the loop.
fn detach(logic: &mut Logic, theta: Node, var: LoopVar, operator: Op) {
    let (users, initial) =
        (logic.graph.users(var.output).to_vec(), logic.graph.input(theta, var.index));
    let (start, total) = logic.within(logic.graph.parent(theta), |logic| {
        let start = logic.constant(identity(&operator, logic.width(initial)));
        (start, logic.value(operator, &[initial, var.output]))
    });
    logic.graph.set_origin(Use::Input(theta, var.index as u32), start);
    users.into_iter().for_each(|user| logic.graph.set_origin(user, total));
}

fn identity(operator: &Op, width: u32) -> Int {
    let half = num_bigint::BigInt::from(1) << (width - 1);
    match operator {
        Op::Binary(BinaryOp::Mul) => Int::new(width, 1),
        Op::Binary(BinaryOp::And) | Op::Intrinsic(Intrinsic::UMin) => Int::new(width, -1),
        Op::Intrinsic(Intrinsic::SMax) => Int::from_big(width, &half),
        Op::Intrinsic(Intrinsic::SMin) => Int::from_big(width, &(half - 1)),
        _ => Int::new(width, 0),
    }
}

/// Whether `op` is commutative and associative, with an [`identity`].
fn combines(op: &Op) -> bool {
    use {BinaryOp::*, Intrinsic::*};
    matches!(op, Op::Binary(Add | Mul | And | Or | Xor) | Op::Intrinsic(SMin | SMax | UMin | UMax))
}

/// The values that depend on the variable within one iteration, itself among them.
fn cone(graph: &Graph, theta: Node, var: LoopVar) -> Option<HashSet<Value>> {
    let (mut cone, mut pending) = (HashSet::new(), vec![var.argument]);
    while let Some(value) = pending.pop() {
        if cone.len() > LARGEST_CONE {
            return None;
        }
        if !cone.insert(value) {
            continue;
        }
        for &user in graph.users(value) {
            match user {
                Use::Result(region, _) if region == graph.body(theta) => {}
                Use::Input(node, index) if index == 0 || !graph.is_gamma(node) => {
                    pending.extend(graph.outputs(node))
                }
                _ => pending.extend(passed_to(graph, user)),
            }
        }
    }
    Some(cone)
}

/// Whether nothing in `cone` leaves the iteration but as the variable's own next value.
fn is_only_carried(graph: &Graph, theta: Node, var: LoopVar, cone: &HashSet<Value>) -> bool {
    let mut results = graph.results(graph.body(theta)).enumerate();
    results.all(|(index, result)| index == var.index + 1 || !cone.contains(&result))
}

/// Checks that the next value is the variable combined, by one operator, with what is not in its
/// cone.
struct Cycle<'a> {
    graph: &'a Graph,
    var: LoopVar,
    cone: &'a HashSet<Value>,
    operator: Option<Op>,
    members: HashSet<Value>,
}

impl Cycle<'_> {
    fn follow(&mut self, value: Value) -> Option<()> {
        self.cone.get(&value)?;
        if value == self.var.argument || !self.members.insert(value) {
            return Some(());
        }
        let graph = self.graph;
        let Def::Output(node, index) = graph.def(value) else {
            let (gamma, input) = graph.entry_input(value)?;
            return self.follow(graph.input(gamma, input));
        };
        let is_free = |operand: usize| !self.cone.contains(&graph.input(node, operand));
        let operator = match graph.op(node) {
            None if graph.is_gamma(node) && is_free(0) => {
                return graph
                    .regions(node)
                    .iter()
                    .try_for_each(|&arm| self.follow(graph.result(arm, index as usize)));
            }
            Some(Op::Select) if is_free(0) => {
                return graph.inputs(node).skip(1).try_for_each(|arm| self.follow(arm));
            }
            Some(Op::Binary(BinaryOp::Sub)) if is_free(1) => Op::Binary(BinaryOp::Add),
            Some(op) if combines(op) && is_free(0) != is_free(1) => op.clone(),
            _ => return None,
        };
        let earlier = graph.input(node, usize::from(is_free(0)));
        (*self.operator.get_or_insert(operator.clone()) == operator)
            .then(|| self.follow(earlier))?
    }
}

/// Computes what each value on the cycle has combined the variable with.
struct Rebuilder<'a> {
    logic: Logic<'a>,
    var: LoopVar,
    cone: &'a HashSet<Value>,
    operator: Op,
    changes: HashMap<Value, Option<Value>>,
}

impl Rebuilder<'_> {
    /// There is no change while `value` is still the variable itself.
    fn change(&mut self, value: Value) -> Option<Value> {
        if value == self.var.argument {
            return None;
        }
        if let Some(&known) = self.changes.get(&value) {
            return known;
        }
        let change = match self.logic.graph.def(value) {
            Def::Output(node, index) => Some(self.after(node, index as usize)),
            Def::Argument(..) => {
                self.change(self.logic.graph.outer(value).expect("it enters an arm"))
            }
        };
        self.changes.insert(value, change);
        change
    }

    fn after(&mut self, node: Node, output: usize) -> Value {
        let graph = &*self.logic.graph;
        let (region, inputs): (_, Values) = (graph.parent(node), graph.inputs(node).collect());
        let (op, operands) = match graph.op(node).cloned() {
            None => {
                let results: Values =
                    graph.regions(node).iter().map(|&arm| graph.result(arm, output)).collect();
                let changes: Values =
                    results.into_iter().map(|result| self.spelled(result)).collect();
                return self.logic.graph.add_exit(node, &changes);
            }
            Some(Op::Select) => {
                (Op::Select, vec![inputs[0], self.spelled(inputs[1]), self.spelled(inputs[2])])
            }
            Some(op) => {
                let (earlier, term) = if self.cone.contains(&inputs[0]) {
                    (inputs[0], inputs[1])
                } else {
                    (inputs[1], inputs[0])
                };
                if op == self.operator && self.change(earlier).is_none() {
                    return term;
                }
                (op, vec![self.spelled(earlier), term])
            }
        };
        self.logic.within(region, |logic| logic.value(op, &operands))
    }

    /// The change of `value` in its own region, which is the operator's identity if there is none.
    fn spelled(&mut self, value: Value) -> Value {
        let (change, width) = (self.change(value), self.logic.width(value));
        let identity = identity(&self.operator, width);
        self.logic.within(self.logic.graph.region_of(value), |logic| match change {
            Some(change) => logic.here(change),
            None => logic.constant(identity),
        })
    }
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
