//! Gives a count to a loop that steps by an invariant, as in `for (i = 0; i < n; i += 2 * half)`.

use crate::analysis::induction::{invariant_input, invariant_step, known_int, without_negation};
use crate::analysis::{CountedLoop, Ranges, Step};
use crate::ir::{BinaryOp, Condition, Flags, Graph, Logic, Node, Op, Value, Words, extremes};
use crate::passes::calls::is_loop_bound;
use crate::passes::loops::edit::{Slice, initial_values, recount};
use crate::passes::motion::all_nodes;

/// How many sums may lie between the counter and its test.
const MOST_SUMS: u32 = 4;

/// A loop that repeats while `condition` holds of `compared`, of which the first rises by `step`.
struct Stride {
    theta: Node,
    condition: Condition,
    compared: [Value; 2],
    /// A value outside the loop.
    step: Value,
}

pub(crate) fn run(graph: &mut Graph) {
    let is_uncounted = |&it: &Node| graph.is_theta(it) && CountedLoop::new(graph, it).is_none();
    let thetas = Vec::from_iter(all_nodes(graph).into_iter().filter(is_uncounted));
    if thetas.is_empty() {
        return;
    }
    let ranges = Ranges::new(graph);
    let strides =
        Vec::from_iter(thetas.into_iter().filter_map(|it| Stride::of(graph, &ranges, it)));
    strides.iter().for_each(|stride| stride.count(graph));
}

impl Stride {
    fn of(graph: &Graph, ranges: &Ranges, theta: Node) -> Option<Stride> {
        use Condition::{Sle, Slt, Ule, Ult};
        let (test, holds) = without_negation(graph, graph.repeat(theta), true);
        let compare = graph.producer(test)?;
        let &Op::Compare(condition) = graph.op(compare)? else { return None };
        let (condition, [a, b]) = (
            if holds { condition } else { condition.negated() },
            [0, 1].map(|it| graph.input(compare, it)),
        );
        let (condition, compared) = [(condition, [a, b]), (condition.swapped(), [b, a])]
            .into_iter()
            .find(|it| matches!(it.0, Slt | Sle | Ult | Ule) && is_steady(graph, it.1[1]))?;
        let (width, signed) =
            (graph.types().width(graph.ty(a)).filter(|&it| it <= 64)?, condition.is_signed());
        let flag = if signed { Flags::NSW } else { Flags::NUW };
        let (var, is_exact) = counter(graph, compared[0], flag, MOST_SUMS)?;
        let Step::Input { index, factor: 1 } = invariant_step(graph, theta, var)? else {
            return None;
        };
        let (step, next) =
            (graph.input(theta, index), graph.producer(graph.loop_var(theta, var).next)?);
        let has_room = || {
            let [(least, step), (_, bound)] =
                [ranges.facts(step)?, ranges.facts(compared[1])?].map(|it| it.range(signed));
            Some(least >= 0 && bound + step <= extremes(width, signed).1)
        };
        // A bound says that a secret ends the loop, and then a count is of no use.
        let is_bounded = graph.nodes_within(graph.body(theta)).any(|it| is_loop_bound(graph, it));
        let cannot_wrap = is_exact && graph.flags(next).contains(flag) || has_room() == Some(true);
        (cannot_wrap && !is_bounded).then_some(Stride { theta, condition, compared, step })
    }

    /// A step that does not lead to the bound is taken only once in a program that ends.
    fn count(&self, graph: &mut Graph) {
        let Stride { theta, condition, compared, step } = *self;
        let (region, mut copies) = (graph.parent(theta), initial_values(graph, theta));
        Slice::of(graph, compared).copy(graph, [graph.body(theta), region], &mut copies);
        let [first, bound] = compared.map(|value| copies[&value]);
        let mut logic = Logic::new(graph, region);
        logic.location = logic.graph.location(theta);
        let distance = logic.op(BinaryOp::Sub, bound, first);
        let room = logic.with(
            BinaryOp::Sub,
            distance,
            u8::from(!condition.holds(std::cmp::Ordering::Equal)),
        );
        let [room, step] = [room, step].map(|it| logic.fit(it, 64));
        let [zero, one] = [0, 1].map(|it| logic.int(64, it));
        let stands = logic.compare(Condition::Eq, &step, &zero);
        let step = logic.choose(stands, one, step);
        let steps = logic.op(BinaryOp::UDiv, room, step);
        let repeats = logic.with(BinaryOp::Add, steps, 1);
        let goes_on = logic.compare(condition, &first, &bound);
        let repeats = logic.gated(goes_on, repeats);
        recount(graph, theta, repeats);
    }
}

fn is_steady(graph: &Graph, value: Value) -> bool {
    known_int(graph, value).is_some() || invariant_input(graph, value).is_some()
}

/// The variable that `value` is, plus invariants, and whether each of those sums has `flag`.
fn counter(graph: &Graph, value: Value, flag: Flags, depth: u32) -> Option<(usize, bool)> {
    let Some(node) = graph.producer(value) else {
        return Some((graph.entry_input(value)?.1, true));
    };
    if graph.op(node)? != &Op::Binary(BinaryOp::Add) {
        return None;
    }
    let moving = (0..2).find(|&it| is_steady(graph, graph.input(node, 1 - it)))?;
    let (var, is_exact) = counter(graph, graph.input(node, moving), flag, depth.checked_sub(1)?)?;
    Some((var, is_exact && graph.flags(node).contains(flag)))
}
