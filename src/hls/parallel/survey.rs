//! What is known of a kernel's loops and accesses. It is worked out once, for all its designs.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::freedom::{self, Freedom, Judge};
use super::sizes::{self, Limits};
use crate::analysis::affine::{Affine, Atom, Forms, Located};
use crate::analysis::dependence::DependenceTest;
use crate::analysis::memory::{Touch, touches};
use crate::analysis::nest::{arms_around, holds};
use crate::analysis::{CountedLoop, Dependences, ForkJoins, Ranges};
use crate::error::Result;
use crate::hls::memory::{self, Layout, Memories};
use crate::hls::{Options, pragmas, trips};
use crate::ir::{Graph, Node, Op, Region, Type, Value};

/// Only so many of the innermost loops are reshaped: those that run most.
const MOST_LEAVES: usize = 24;
/// A value that can be no more than this is taken to be a size, and to be as large as it can.
const LARGEST_SIZE: i128 = 1 << 20;

pub(super) struct Survey {
    pub graph: Graph,
    pub memories: Memories,
    pub layout: Layout,
    /// The forms that are at least 0 just when an arm or an iteration runs, where there are such.
    pub conditions: HashMap<Region, Vec<Affine>>,
    /// For a loop that starts at a varying place, the number of its first iteration if that of
    /// each is its counter, or the counter's opposite.
    pub firsts: HashMap<Node, Affine>,
    /// The loop variables that follow from the numbers of iterations. An integer has itself as its base.
    pub counters: HashMap<Value, Located>,
    /// The plain loads and stores.
    pub accesses: HashMap<Node, Access>,
    /// The innermost loops, the busiest first.
    pub leaves: Vec<Node>,
    /// The loops, of those and around them, that can have lanes.
    pub freedoms: HashMap<Node, Freedom>,
    pub ranges: Ranges,
}

pub(super) struct Access {
    pub touch: Touch,
    pub at: Located,
    /// What it loads or stores.
    pub ty: Type,
}

impl Survey {
    /// `function` is the top one of `graph`.
    pub fn new(mut graph: Graph, function: Node, options: &Options) -> Result<Survey> {
        let plans = freedom::plans(&mut graph);
        let (memories, layout) = memory::plan(&graph, function, options)?;
        let (conditions, firsts, counters, accesses, leaves, freedoms) = Default::default();
        let ranges = Ranges::new(&graph);
        let mut this = Survey {
            graph,
            memories,
            layout,
            conditions,
            firsts,
            counters,
            accesses,
            leaves,
            freedoms,
            ranges,
        };
        this.read_forms();
        this.weigh_loops();
        this.freedoms = this.find_freedoms(&plans);
        Ok(this)
    }

    pub fn range(&self, atom: Atom) -> Option<(i128, i128)> {
        Forms::new(&self.graph, &self.ranges).range(atom)
    }

    /// Those of the top function's sizes. Of the arrays of unknown length, only these `memories` count.
    pub fn limits(&self, memories: &BTreeSet<usize>) -> Limits {
        let wants_room =
            |pointer| self.layout.memories(pointer).iter().any(|it| memories.contains(it));
        let top = self.layout.functions[0];
        let mut limits = sizes::limits((&self.graph, &self.ranges), top, &wants_room);
        // Where only the call knows how long the rows are, the array is taken to be square.
        for Access { touch, at, .. } in self.accesses.values() {
            let has_scale = at.offset.terms().iter().any(|(term, _)| term.scale.is_some());
            let Some(size) = touch.size.filter(|_| has_scale && wants_room(touch.pointer)) else {
                continue;
            };
            for atom in at.offset.atoms() {
                let Atom::Iteration(theta) = atom else { continue };
                self.limit_count(&mut limits, theta, (sizes::ROOM / size.max(1) as u64).isqrt());
            }
        }
        limits
    }

    /// Adds the limit that gives `theta` no more than so many iterations, if there is one.
    pub fn limit_count(&self, limits: &mut Limits, theta: Node, most: u64) {
        let Some(bound) = self.bound(theta) else { return };
        let last = bound.clone().add(1, &Affine::of(Atom::Iteration(theta), 1));
        let body = self.graph.body(self.layout.functions[0]);
        sizes::keep_below(limits, (&self.graph, body), &last, most);
    }

    /// The forms that are all at least 0 just when `node` runs in an iteration of the loop around it.
    pub fn guards(&self, node: Node) -> Option<Vec<&Affine>> {
        let (graph, theta) = (&self.graph, self.loops_around(node).next()?);
        let arms = arms_around(graph, graph.parent(node), graph.body(theta));
        let all: Vec<_> = arms.map(|(_, arm)| self.conditions.get(&arm)).collect::<Option<_>>()?;
        Some(all.into_iter().flatten().collect())
    }

    /// The form that is at least 0 in each iteration that `theta` has, and in no later one.
    pub fn bound(&self, theta: Node) -> Option<&Affine> {
        self.conditions.get(&self.graph.body(theta))?.first()
    }

    /// `node` if it is a loop, and those around it from the inside out.
    pub fn loops_around(&self, node: Node) -> impl Iterator<Item = Node> {
        self.graph.ancestors(node).filter(|&it| self.graph.is_theta(it))
    }

    /// How often the body of `theta` runs in a call.
    pub fn work(&self, theta: Node) -> f64 {
        trips::runs(&self.graph, theta) * trips::of(&self.graph, theta)
    }

    pub fn holds_loop(&self, node: Node) -> bool {
        self.graph.within(node).skip(1).any(|it| self.graph.is_theta(it))
    }

    /// Whether a loop has no calls and no I/O, and memory can hold its values.
    pub fn is_plain(&self, theta: Node) -> bool {
        freedom::is_plain(&self.graph, theta)
    }

    /// Whether the bound and the counters of `theta` need no value that is made in `outer`. Only then
    /// can each lane compute its own within a strip of that loop, which may be `theta` itself.
    pub fn is_known_ahead(&self, theta: Node, outer: Node) -> bool {
        let is_early = |form: &Affine| is_made_outside(&self.graph, outer, form);
        let mut counters = self
            .graph
            .loop_vars(theta)
            .filter_map(|var| Some((var, self.counters.get(&var.argument)?)));
        self.bound(theta).is_some_and(is_early)
            && counters.all(|(var, at)| {
                is_early(&at.offset)
                    && (at.base == var.argument || !holds(&self.graph, outer, at.base))
            })
    }

    /// Whether the count of `theta` changes with the loops around it.
    pub fn is_triangular(&self, theta: Node) -> bool {
        let is_outer = |atom: Atom| matches!(atom, Atom::Iteration(other) if other != theta);
        self.bound(theta).is_some_and(|bound| bound.atoms().any(is_outer))
    }

    /// The memories that `node` itself may use, each with whether it may write it.
    pub fn uses(&self, node: Node) -> Vec<(usize, bool)> {
        let own = touches(&self.graph, node).into_iter().flat_map(|touch| {
            self.layout.memories(touch.pointer).into_iter().map(move |it| (it, touch.writes))
        });
        let called = self.layout.callee(&self.graph, node).into_iter().flat_map(|callee| {
            callee.read.union(&callee.written).map(|it| (*it, callee.written.contains(it)))
        });
        own.chain(called).collect()
    }

    /// The same, without that.
    pub fn memories_of(&self, node: Node) -> Vec<usize> {
        self.uses(node).into_iter().map(|(memory, _)| memory).collect()
    }

    /// Those of all functions, each before what it holds.
    fn nodes(&self) -> Vec<Node> {
        let bodies = self.layout.functions.iter().map(|&it| self.graph.body(it));
        bodies.flat_map(|body| self.graph.nodes_within(body)).collect()
    }

    fn read_forms(&mut self) {
        let (nodes, graph) = (self.nodes(), &self.graph);
        let (mut forms, mut test) =
            (Forms::new(graph, &self.ranges), DependenceTest::new(graph, &self.ranges));
        for node in nodes {
            for &region in graph.regions(node) {
                self.conditions.extend(test.conditions(region).map(|forms| (region, forms)));
            }
            if let Some(access) = access(graph, &mut forms, node) {
                self.accesses.insert(node, access);
            } else if graph.is_theta(node) {
                let changing = graph.loop_vars(node).filter(|var| !var.is_invariant());
                let spelled = changing
                    .filter_map(|it| Some((it.argument, counter(graph, &mut forms, it.argument)?)));
                self.counters.extend(spelled);
                self.firsts.extend(first(graph, &mut forms, node).map(|first| (node, first)));
            }
        }
    }

    /// Notes the likely count of each loop, and lists the innermost.
    fn weigh_loops(&mut self) {
        let parameters = self.graph.arguments(self.graph.body(self.layout.functions[0]));
        let limits = self.limits(&BTreeSet::new()).into_iter();
        let sizes = limits.map(|(index, most)| (parameters[index], most)).collect();
        let thetas: Vec<Node> =
            self.nodes().into_iter().filter(|&it| self.graph.is_theta(it)).collect();
        for &theta in &thetas {
            let stated = pragmas::tripcount(&self.graph, theta).map(|it| it as f64);
            // What an earlier survey noted stays, so that all designs are weighed on like calls.
            let count = trips::noted(&self.graph, theta).or(stated);
            let count = count
                .or_else(|| self.likely_count(theta, &sizes))
                .unwrap_or(trips::of(&self.graph, theta));
            trips::mark(&mut self.graph, theta, count);
        }
        let mut leaves = thetas.clone();
        leaves.retain(|&theta| !self.holds_loop(theta) && self.work(theta) > 0.0);
        leaves.sort_by(|&a, &b| self.work(b).total_cmp(&self.work(a)));
        leaves.truncate(MOST_LEAVES);
        for theta in thetas {
            trips::set_rank(&mut self.graph, theta, leaves.iter().position(|&it| it == theta));
        }
        self.leaves = leaves;
    }

    /// With each loop around it half done, and the `sizes` of the arrays as large as they can be.
    fn likely_count(&self, theta: Node, sizes: &HashMap<Value, i128>) -> Option<f64> {
        let (bound, own) = (self.bound(theta)?, Atom::Iteration(theta));
        let likely = |atom: Atom| match (atom, self.range(atom)) {
            _ if atom == own => 0.0,
            (Atom::Iteration(outer), _) => (trips::of(&self.graph, outer) - 1.0) / 2.0,
            (Atom::Value(value, _), _) if let Some(&most) = sizes.get(&value) => most as f64,
            (_, Some((_, most))) if most <= LARGEST_SIZE => most as f64,
            _ => trips::GUESS,
        };
        let room: f64 =
            bound.terms().iter().map(|&(term, factor)| factor as f64 * likely(term.atom)).sum();
        let count = room / -bound.coefficient(own) as f64 + 1.0;
        Some(if self.is_triangular(theta) { count } else { count.floor() }).filter(|&it| it >= 1.0)
    }

    fn find_freedoms(&self, plans: &ForkJoins) -> HashMap<Node, Freedom> {
        let (graph, mut found) = (&self.graph, HashMap::new());
        let (dependences, is_counter) =
            (Dependences::new(graph, &self.ranges), &|it| self.counters.contains_key(&it));
        let (firsts, conditions) = (&self.firsts, &self.conditions);
        let mut judge = Judge { graph, dependences, plans, is_counter, firsts, conditions };
        for theta in self.leaves.iter().flat_map(|&leaf| self.loops_around(leaf)) {
            found.entry(theta).or_insert_with(|| {
                self.is_known_ahead(theta, theta).then(|| judge.freedom(theta))?
            });
        }
        found.into_iter().filter_map(|(theta, freedom)| Some((theta, freedom?))).collect()
    }
}

/// Whether `form` names no value that is made in `theta`.
pub(super) fn is_made_outside(graph: &Graph, theta: Node, form: &Affine) -> bool {
    form.atoms().all(|atom| !matches!(atom, Atom::Value(value, _) if holds(graph, theta, value)))
}

fn access(graph: &Graph, forms: &mut Forms, node: Node) -> Option<Access> {
    let value = match graph.op(node)? {
        Op::Load(..) => graph.output(node, 0),
        Op::Store(_) => graph.input(node, 1),
        _ => return None,
    };
    let touch = touches(graph, node).pop().filter(|touch| !touch.ordered)?;
    Some(Access { touch, at: forms.address(touch.pointer), ty: graph.ty(value) })
}

fn counter(graph: &Graph, forms: &mut Forms, variable: Value) -> Option<Located> {
    if graph.ty(variable) == Type::PTR {
        return Some(forms.address(variable)).filter(|at| at.base != variable);
    }
    let bits = graph.types().width(graph.ty(variable)).filter(|&bits| bits <= 64)?;
    let is_known = |form: &Affine| {
        form.atoms().all(|it| !matches!(it, Atom::Value(own, _) if own == variable))
    };
    let offset =
        [true, false].into_iter().map(|signed| forms.integer(variable, signed)).find(is_known)?;
    Some(Located { base: variable, offset, bits, is_exact: true })
}

fn first(graph: &Graph, forms: &mut Forms, theta: Node) -> Option<Affine> {
    let counted = CountedLoop::new(graph, theta).filter(|counted| counted.step.abs() == 1)?;
    graph.types().width(graph.ty(counted.start))?;
    let start = forms.integer(counted.start, true);
    let (low, high) = start.range(|atom| forms.range(atom))?;
    (low < high && high - low <= LARGEST_SIZE)
        .then(|| Affine::default().add(counted.step.into(), &start))
}
