//! Which calls a proof looks into, and which variables of the two functions are the same.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;

use crate::ir::{Graph, Node, NodeKind, Op, Traits};
use crate::prove::judge::Effort;
use crate::prove::model::{Extent, Object};
use crate::prove::programs::{AFTER, BEFORE, Programs, Usage};

/// The most nodes that a function may have with the calls that are looked into.
const MOST_NODES: usize = 1 << 20;

/// One way to go about a proof.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::prove) struct Tactic {
    /// Whether a loop that tests first is taken for a guard around one that tests last.
    pub rotates: bool,
    /// Whether a loop of a small, constant count is taken iteration by iteration.
    pub unrolls: bool,
    pub effort: Effort,
}

/// One run of some nodes: the function's own, or that of a call or an unrolled iteration in it.
pub(super) type Frame = u32;

/// Each frame but the first, by the frame around it, the node that makes it and a number.
#[derive(Clone, Default)]
pub(super) struct Frames(IndexSet<(Frame, Node, u32), DefaultHashBuilder>);

impl Frames {
    pub fn within(&mut self, outer: Frame, node: Node, number: u32) -> Frame {
        self.0.insert_full((outer, node, number)).0 as Frame + 1
    }
}

/// A function with the calls that are looked into.
#[derive(Clone, Default)]
pub(super) struct Outline {
    pub size: usize,
    pub functions: Vec<(usize, Node)>,
    pub loops: Vec<Node>,
    /// How often each function is called.
    calls: HashMap<usize, usize>,
    /// Whether a function with a body is called with another type, or with copies.
    has_odd_calls: bool,
    /// Each `alloca`, with its frame and its function.
    variables: Vec<(Frame, Node, usize)>,
}

#[derive(Clone)]
pub(in crate::prove) struct Plan {
    pub inlined: HashSet<usize>,
    pub(super) outlines: [Outline; 2],
    pub(super) frames: Frames,
    pub(super) objects: HashMap<(usize, Frame, Node), Object>,
    pub(super) extents: Vec<Extent>,
}

impl Plan {
    /// Looks into the functions that are `opened` or have no twin. To `even` the calls, it also
    /// looks into those that one side calls more often. There is no plan if that takes too much.
    pub fn new(
        programs: &Programs,
        function: usize,
        opened: &HashSet<usize>,
        even: bool,
    ) -> Option<Plan> {
        let (outlines, frames, objects, extents) = Default::default();
        let mut plan = Plan { inlined: HashSet::new(), outlines, frames, objects, extents };
        loop {
            plan.outlines = [
                plan.outline(programs, BEFORE, function)?,
                plan.outline(programs, AFTER, function)?,
            ];
            let [before, after] = plan.outlines.each_ref().map(|outline| &outline.calls);
            let callees = before.keys().chain(after.keys()).copied();
            let callees: Vec<usize> = callees.filter(|&it| can_inline(programs, it)).collect();
            let is_needed =
                |it: &usize| opened.contains(it) || programs.symbols[*it].nodes.contains(&None);
            let mut more: Vec<usize> = callees.iter().copied().filter(is_needed).collect();
            if more.is_empty() && even {
                // A caller comes later, and may hold the calls that are missing.
                more.extend(callees.into_iter().filter(|it| before.get(it) != after.get(it)).max());
            }
            if more.is_empty() {
                plan.pair_variables(programs);
                return Some(plan);
            }
            plan.inlined.extend(more);
        }
    }

    pub fn size(&self) -> usize {
        self.outlines.iter().map(|outline| outline.size).sum()
    }

    /// The second function, and those that are looked into there.
    pub fn functions(&self) -> impl Iterator<Item = usize> {
        self.outlines[AFTER].functions.iter().map(|function| function.0)
    }

    /// Whether a call of `function` may be left that is not looked into.
    pub fn may_call(&self, function: usize) -> bool {
        !self.inlined.contains(&function) || self.outlines[AFTER].has_odd_calls
    }

    /// The ways to go about the loops, the likeliest first.
    pub fn tactics(&self, programs: &Programs) -> Vec<Tactic> {
        let [lost, new] = [BEFORE, AFTER].map(|side| {
            let is_kept = |&&it: &&Node| programs.is_edit && programs.graphs[1 - side].has_node(it);
            self.outlines[side].loops.iter().filter(|it| !is_kept(it)).count()
        });
        let plain = Tactic::default();
        let (rotating, unrolling) =
            (Tactic { rotates: true, ..plain }, Tactic { unrolls: true, ..plain });
        match (lost, new) {
            (0, 0) => vec![plain],
            _ if !programs.is_edit => {
                vec![plain, rotating, unrolling, Tactic { unrolls: true, ..rotating }]
            }
            (0, _) => vec![plain],
            (_, 0) => vec![plain, unrolling],
            _ if self.inlined.is_empty() => vec![rotating, plain, unrolling],
            _ => vec![plain, rotating, unrolling],
        }
    }

    /// The number and node of the function that `call` runs, if that is looked into.
    pub(super) fn callee(
        &self,
        programs: &Programs,
        side: usize,
        call: Node,
    ) -> Option<(usize, Node)> {
        plain_callee(programs, side, call).filter(|callee| self.inlined.contains(&callee.0))
    }

    fn outline(&mut self, programs: &Programs, side: usize, function: usize) -> Option<Outline> {
        let (graph, mut outline) = (programs.graphs[side], Outline::default());
        let mut pending = vec![(0, (function, programs.symbols[function].nodes[side]?))];
        while let Some((frame, (function, lambda))) = pending.pop() {
            if !outline.functions.contains(&(function, lambda)) {
                outline.functions.push((function, lambda));
            }
            let first = pending.len();
            for node in graph.nodes_within(graph.body(lambda)) {
                outline.size += 1;
                match graph.kind(node) {
                    NodeKind::Theta => outline.loops.push(node),
                    NodeKind::Simple(Op::Alloca { .. }) if graph.inputs(node).len() == 0 => {
                        outline.variables.push((frame, node, function));
                    }
                    NodeKind::Simple(Op::Call(_)) => match plain_callee(programs, side, node) {
                        Some(callee) if self.inlined.contains(&callee.0) => {
                            pending.push((self.frames.within(frame, node, 0), callee));
                        }
                        Some((callee, _)) => *outline.calls.entry(callee).or_default() += 1,
                        None => {
                            outline.has_odd_calls |=
                                graph.callee(node).is_some_and(|it| !graph.regions(it).is_empty())
                        }
                    },
                    _ => {}
                }
            }
            pending[first..].reverse();
            if outline.size > MOST_NODES {
                return None;
            }
        }
        Some(outline)
    }

    /// Any pairing is sound in which the second variable can do all that the first can.
    fn pair_variables(&mut self, programs: &Programs) {
        let [before, after] = [BEFORE, AFTER].map(|side| {
            let variables = self.outlines[side].variables.iter();
            Vec::from_iter(variables.map(|&it| Variable::new(programs, side, it, &self.inlined)))
        });
        let own = self.outlines[BEFORE].functions[0].0;
        let suits = |old: &Variable, new: &Variable| {
            old.extent.size == new.extent.size
                && old.extent.align <= new.extent.align
                && [own, old.function].contains(&new.function)
        };
        let likeness =
            |old: &Variable, new: &Variable| match programs.is_edit && old.node == new.node {
                true => 2 + u8::from(old.frame == new.frame),
                false => u8::from(old.name == new.name),
            };
        let (mut twins, mut free) = (vec![None; after.len()], Vec::from_iter(0..before.len()));
        for least in (0..=3).rev().filter(|&least| least < 2 || programs.is_edit) {
            for (twin, new) in twins.iter_mut().zip(&after).filter(|it| it.0.is_none()) {
                let found = free.iter().position(|&old| {
                    likeness(&before[old], new) >= least && suits(&before[old], new)
                });
                *twin = found.map(|at| free.remove(at));
            }
        }
        for (twin, new) in twins.into_iter().zip(&after) {
            self.add_object([twin.map(|old| &before[old]), Some(new)]);
        }
        free.into_iter().for_each(|old| self.add_object([Some(&before[old]), None]));
    }

    fn add_object(&mut self, variables: [Option<&Variable>; 2]) {
        let is_private = variables.iter().flatten().all(|variable| variable.is_private);
        let is_hidden = is_private && variables[AFTER].is_none_or(|variable| !variable.is_read);
        let object =
            Object { number: self.extents.len() as u32, is_local: true, is_private, is_hidden };
        self.extents.extend(variables[AFTER].or(variables[BEFORE]).map(|variable| variable.extent));
        for (side, variable) in variables.into_iter().enumerate() {
            self.objects.extend(variable.map(|it| ((side, it.frame, it.node), object)));
        }
    }
}

struct Variable<'g> {
    frame: Frame,
    node: Node,
    function: usize,
    name: Option<&'g str>,
    extent: Extent,
    is_private: bool,
    is_read: bool,
}

impl<'g> Variable<'g> {
    fn new(
        programs: &Programs<'g>,
        side: usize,
        (frame, node, function): (Frame, Node, usize),
        inlined: &HashSet<usize>,
    ) -> Self {
        let (graph, address) = (programs.graphs[side], programs.graphs[side].output(node, 0));
        let Some(&Op::Alloca { ty, align }) = graph.op(node) else {
            unreachable!("it is an `alloca`")
        };
        let usage =
            Usage::of(graph, address, |callee| inlined.contains(&programs.numbers[side][&callee]));
        let extent =
            Extent { size: graph.types().size(ty), align: align.into(), is_writable: true };
        let name = graph.name(address).map(|name| graph.text(name));
        Variable {
            frame,
            node,
            function,
            name,
            extent,
            is_private: usage.is_private(),
            is_read: usage.is_read,
        }
    }
}

/// The function that `call` runs, or one that means the same, if its arguments are just passed.
fn plain_callee(programs: &Programs, side: usize, call: Node) -> Option<(usize, Node)> {
    let graph = programs.graphs[side];
    let callee = graph.callee(call)?;
    let NodeKind::Lambda(symbol) = graph.kind(callee) else { return None };
    let is_plain =
        graph.op(call) == Some(&Op::Call(symbol.ty)) && graph.attributes(call).copied().is_empty();
    is_plain.then(|| (programs.numbers[side][&callee], callee))
}

pub(in crate::prove) fn can_inline(programs: &Programs, function: usize) -> bool {
    let symbol = &programs.symbols[function];
    let is_plain = |(graph, node): (&&Graph, Option<Node>)| {
        node.is_none_or(|node| {
            let traits = graph.symbol(node).map_or(Traits::empty(), |symbol| symbol.traits);
            !traits.intersects(Traits::FIXED_FRAME | Traits::RETURNS_TWICE)
                && !graph.is_replaceable(node)
                && graph.attributes(node).copied().is_empty()
        })
    };
    !symbol.is_recursive && programs.graphs.iter().zip(symbol.nodes).all(is_plain)
}
