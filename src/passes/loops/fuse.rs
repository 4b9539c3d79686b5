//! Fusion: makes one loop of two that follow each other and have the same count.
//!
//! The dependence test compares the iterations of one loop. So the fused loop is first drafted
//! beside the two, where nothing uses it, and takes their place only if the test agrees.

use hashbrown::{HashMap, HashSet};

use super::edit::{add_loop_like, add_variable};
use super::judge::{Gate, Judge, MAX_BODY};
use crate::analysis::induction::known_int;
use crate::analysis::{CountedLoop, Ranges};
use crate::ir::{Def, Graph, Node, Region, Type, Value};
use crate::passes::CostModel;
use crate::passes::motion::{functions, replace};

/// Each round analyzes the graph once, and can halve a row of loops.
const ROUNDS: usize = 16;
/// The most operations in a row through which two tests are compared.
const DEEPEST_TEST: u32 = 6;

/// A processor gains from every fusion. The other targets must not lose iterations that could run
/// side by side.
pub(crate) fn run(graph: &mut Graph, model: CostModel) {
    let (gate, mut tried) = (Gate::new(graph), HashSet::new());
    for _ in 0..ROUNDS {
        let drafts = drafts(graph, &gate, &mut tried);
        if drafts.is_empty() {
            return;
        }
        let ranges = Ranges::new(graph);
        let mut judge = Judge::new(graph, &ranges);
        let verdict = |draft: &Fusion| {
            let pays = model == CostModel::Instructions
                || !judge.waits(draft.fused, model)
                || draft.loops.iter().all(|&theta| judge.waits(theta, model));
            pays && draft.is_legal(&mut judge)
        };
        let verdicts: Vec<bool> = drafts.iter().map(verdict).collect();
        for (draft, is_good) in drafts.into_iter().zip(verdicts) {
            if is_good { draft.commit(graph) } else { draft.discard(graph) }
        }
    }
}

/// Drafts for pairs of neighbours that were not `tried`. No loop is in two of them, at any depth.
fn drafts(graph: &mut Graph, gate: &Gate, tried: &mut HashSet<[Node; 2]>) -> Vec<Fusion> {
    let mut pending: Vec<Region> = functions(graph).iter().map(|&it| graph.body(it)).collect();
    let mut drafts = Vec::new();
    while let Some(region) = pending.pop() {
        let (order, mut taken) = (graph.top_down(region), HashSet::new());
        let loops: Vec<usize> = (0..order.len()).filter(|&at| graph.is_theta(order[at])).collect();
        for ends in loops.windows(2) {
            let pair = [order[ends[0]], order[ends[1]]];
            if !taken.contains(&pair[0])
                && tried.insert(pair)
                && let Some(draft) = Fusion::draft(graph, gate, pair, &order[ends[0] + 1..ends[1]])
            {
                taken.extend(pair);
                drafts.push(draft);
            }
        }
        let others = order.into_iter().filter(|node| !taken.contains(node));
        pending.extend(others.flat_map(|node| graph.regions(node)));
    }
    drafts
}

/// Two loops, and the loop that may take their place. It must be committed or discarded.
pub(crate) struct Fusion {
    loops: [Node; 2],
    fused: Node,
    /// The nodes of the fused body that come from each loop.
    parts: [Vec<Node>; 2],
    /// For each variable of the second loop, its index in the fused one. The first's keep theirs.
    indices: Vec<usize>,
}

impl Fusion {
    /// Drafts the fusion, if the loops run equally often and the second needs only the first's
    /// memory. `between` has the nodes between them, in a top-down order of their region.
    pub(crate) fn draft(
        graph: &mut Graph,
        gate: &Gate,
        loops @ [first, second]: [Node; 2],
        between: &[Node],
    ) -> Option<Fusion> {
        let [a, b] = loops.map(|theta| gate.admit(graph, theta, MAX_BODY));
        let (a, b) = (a?.0, b?.0);
        let is_in_step = a.step == b.step && are_equal(graph, a.start, b.start);
        let has_same_count = match a.count {
            Some(_) => a.count == b.count,
            None => is_in_step && have_same_test(graph, loops, [&a, &b]),
        };
        let chained = chained_states(graph, loops, between).filter(|_| has_same_count)?;

        let fused = add_loop_like(graph, first, graph.parent(first));
        let (body, initial) = (graph.body(fused), graph.inputs(first).collect::<Vec<_>>());
        let arguments: Vec<Value> =
            initial.into_iter().map(|value| add_variable(graph, fused, value).1).collect();
        let results = graph.copy_region(graph.body(first), body, &arguments);
        let earlier: Vec<Node> = graph.nodes(body).collect();

        let count = graph.outputs(second).len();
        let variable = |index: usize| match chained.get(&index) {
            Some(&from) => (from, results[1 + from]),
            None => add_variable(graph, fused, graph.input(second, index)),
        };
        let (indices, mut later): (Vec<usize>, Vec<Value>) = (0..count).map(variable).unzip();
        if is_in_step {
            later[b.thread] = arguments[a.thread];
        }
        let last = graph.copy_region(graph.body(second), body, &later);
        let nexts = (0..).zip(&results[1..]).chain(indices.iter().copied().zip(&last[1..]));
        nexts.for_each(|(index, &next)| graph.set_next(fused, index, next));
        graph.set_repeat(fused, results[0]);
        let later = graph.nodes(body).skip(earlier.len()).collect();
        Some(Fusion { loops, fused, parts: [earlier, later], indices })
    }

    /// Whether the first loop's iterations may overtake the earlier ones of the second.
    pub(crate) fn is_legal(&self, judge: &mut Judge) -> bool {
        !judge.dependences.is_carried(self.fused, &self.parts[1], &self.parts[0])
    }

    pub(crate) fn commit(self, graph: &mut Graph) {
        let ([first, second], outputs) = (self.loops, graph.outputs(self.fused).to_vec());
        let later: Vec<Value> = self.indices.iter().map(|&index| outputs[index]).collect();
        replace(graph, second, &later);
        replace(graph, first, &outputs[..graph.outputs(first).len()]);
    }

    pub(crate) fn discard(self, graph: &mut Graph) {
        graph.remove_node(self.fused);
    }
}

/// The memory states that go straight from the first loop to the second, by their indices in the
/// second and in the first. There is no answer if the second needs anything else of the first.
fn chained_states(
    graph: &Graph,
    [first, second]: [Node; 2],
    between: &[Node],
) -> Option<HashMap<usize, usize>> {
    let mut waiting = HashSet::from([first]);
    let waits = |waiting: &HashSet<Node>, value: Value| {
        graph.producer(value).is_some_and(|node| waiting.contains(&node))
    };
    for &node in between {
        if graph.inputs(node).any(|input| waits(&waiting, input)) {
            waiting.insert(node);
        }
    }
    let inputs = graph.inputs(second).enumerate().filter(|&(_, input)| waits(&waiting, input));
    let chain = |(index, input): (usize, Value)| match graph.def(input) {
        Def::Output(node, from) if node == first && graph.ty(input) == Type::MEM => {
            (graph.users(input).len() == 1).then_some((index, from as usize))
        }
        _ => None,
    };
    inputs.map(chain).collect()
}

fn are_equal(graph: &Graph, a: Value, b: Value) -> bool {
    graph.ty(a) == graph.ty(b)
        && (graph.source(a) == graph.source(b)
            || known_int(graph, a).is_some_and(|a| Some(a) == known_int(graph, b)))
}

/// Whether two loops, whose thread ids are in step, compare them alike.
fn have_same_test(graph: &Graph, loops: [Node; 2], [a, b]: [&CountedLoop; 2]) -> bool {
    let threads =
        [(loops[0], a), (loops[1], b)].map(|(at, it)| graph.loop_var(at, it.thread).argument);
    let mut sides = std::iter::zip(a.compared, b.compared);
    a.condition == b.condition && sides.all(|it| are_alike(graph, threads, it.into(), DEEPEST_TEST))
}

fn are_alike(graph: &Graph, threads: [Value; 2], [a, b]: [Value; 2], depth: u32) -> bool {
    if [a, b] == threads || are_equal(graph, a, b) {
        return true;
    }
    let (Some(x), Some(y)) = (graph.producer(a), graph.producer(b)) else { return false };
    let mut operands = std::iter::zip(graph.inputs(x), graph.inputs(y));
    depth > 0
        && graph.is_speculatable(x)
        && graph.op(x) == graph.op(y)
        && operands.all(|pair| are_alike(graph, threads, pair.into(), depth - 1))
}
