//! Which loads may read what a store wrote, in the same iteration or in a later one.
//!
//! Within an iteration, such a load comes after the store, or takes its word. Across iterations the
//! memory gets a queue: a store is announced as soon as its address is known, and the load compares
//! addresses at run time. The dependence test of the fork-join analysis spares all other loads
//! both. Where a queue would gain little, the load just waits for the iterations before. If
//! it can only read what an earlier run of its inner loop wrote, it waits for that run alone.

use hashbrown::{HashMap, HashSet};

use super::promises::{are_apart_across, are_apart_within, least_distance};
use super::{Banking, Layout, Memories, Memory};
use crate::analysis::dependence::{DependenceTest, Span};
use crate::analysis::memory::touches;
use crate::analysis::nest::{holds, varies};
use crate::analysis::{CountedLoop, Ranges};
use crate::ir::{Graph, Node, Op, Region, deeper};

/// With more pairs of a load and a store in one memory, every load in a loop compares.
const MOST_PAIRS: usize = 4096;

/// With more accesses of one memory in a loop, its ports leave a queue little to gain.
const FEW_SITES: usize = 4;

/// Behind a longer run of an inner loop, the wait for the whole iteration costs less than the buffers
/// that would spare it. Only a design that may spend area on banks spends it on those too.
const SHORT_RUN: u32 = 16;

struct Site {
    node: Node,
    writes: bool,
    span: Option<Span>,
    /// The loops around it, outermost first. A copy is a loop itself.
    loops: Vec<Node>,
}

/// Finds the loads that compare, and gives their memories a queue. Finds the loops that wait.
pub(super) fn find(graph: &Graph, ranges: &Ranges, layout: &mut Layout, memories: &mut Memories) {
    let sites = memories.list.iter().map(|_| Vec::new()).collect();
    let (test, outer) = (DependenceTest::new(graph, ranges), HashSet::new());
    let mut survey = Survey { graph, layout, test, sites, outer };
    for (number, &function) in layout.functions.iter().enumerate() {
        // Calls that overlap are like the iterations of a loop.
        let repeats = number == 0 && memories.overlap.is_some();
        survey.region(graph.body(function), repeats.then_some(function).as_slice());
    }

    let (sites, mut checked, mut drained) =
        (std::mem::take(&mut survey.sites), Vec::new(), Vec::new());
    let slow = memories.list.iter().zip(&sites).filter(|it| !it.0.is_prompt()).flat_map(|it| it.1);
    let slow: HashSet<Node> =
        slow.filter(|site| !site.writes).flat_map(|it| it.loops.clone()).collect();
    for (number, (memory, sites)) in memories.list.iter_mut().zip(&sites).enumerate() {
        if !memory.is_volatile && !memory.is_held {
            let (loads, loops) = survey.guards((number, memory), sites, &slow);
            memory.store_slots = u32::from(!loads.is_empty());
            checked.extend(loads);
            drained.extend(loops.into_iter().map(|(theta, distance)| (theta, (number, distance))));
        }
    }
    layout.checked.extend(checked);
    drained.into_iter().for_each(|(theta, it)| layout.drained.entry(theta).or_default().push(it));
    layout
        .spans
        .extend(sites.into_iter().flatten().filter_map(|site| Some((site.node, site.span?))));
}

impl Layout {
    /// Whether `load` may read what `store` wrote earlier in the same pass through a region.
    pub fn may_read(&self, graph: &Graph, load: Node, store: Node) -> bool {
        let is_in_other_arm = |node: Node| {
            let (arm, owner) = (graph.parent(node), graph.owner(graph.parent(node)));
            graph
                .ancestors(store)
                .map(|node| graph.parent(node))
                .any(|other| other != arm && graph.owner(other) == owner)
        };
        let spans = self.spans.get(&load).zip(self.spans.get(&store));
        !spans.is_some_and(|(read, written)| read.is_beside(written))
            && ([load, store].iter().any(|&it| self.bundles.is_merged(it))
                || !graph.ancestors(load).any(is_in_other_arm)
                    && !are_apart_within(graph, store, load))
    }
}

struct Survey<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    test: DependenceTest<'a>,
    /// For each memory, its accesses in the order of the program.
    sites: Vec<Vec<Site>>,
    /// The loops that hold another, or a call.
    outer: HashSet<Node>,
}

impl Survey<'_> {
    fn region(&mut self, region: Region, around: &[Node]) {
        let graph = self.graph;
        for node in graph.top_down(region) {
            let is_copy = matches!(graph.op(node), Some(Op::MemCopy { .. } | Op::MemSet { .. }));
            let loops = || {
                around
                    .iter()
                    .copied()
                    .chain((is_copy || graph.is_theta(node)).then_some(node))
                    .collect::<Vec<_>>()
            };
            let callee = self.layout.callee(graph, node);
            self.outer.extend(around.last().filter(|_| graph.is_theta(node) || callee.is_some()));
            for (memories, writes) in
                callee.iter().flat_map(|it| [(&it.read, false), (&it.written, true)])
            {
                let site = || Site { node, writes, span: None, loops: loops() };
                memories.iter().for_each(|&memory| self.sites[memory].push(site()));
            }
            for &inner in graph.regions(node) {
                deeper(|| self.region(inner, &loops()));
            }
            let bundles = &self.layout.bundles;
            for touch in touches(graph, node).into_iter().filter(|_| !bundles.follows(node)) {
                let span =
                    touch.size.filter(|_| !is_copy).map(|size| self.test.span(touch.pointer, size));
                let span = bundles.hull(node).or(span);
                let writes = if is_copy {
                    touch.pointer == graph.input(node, 0) && touch.writes
                } else {
                    matches!(graph.op(node), Some(Op::Store(_)))
                };
                for memory in self.layout.banks(&touch) {
                    self.sites[memory].push(Site {
                        node,
                        writes,
                        span: span.clone(),
                        loops: loops(),
                    });
                    if is_copy && touch.ordered {
                        self.sites[memory].push(Site {
                            node,
                            writes: false,
                            span: None,
                            loops: loops(),
                        });
                    }
                }
            }
        }
    }

    /// The loads of `memory` that compare addresses, and the loops that wait instead, each with its
    /// distance. In a `slow` one, the wait would take in the latency of another memory.
    fn guards(
        &mut self,
        (number, memory): (usize, &Memory),
        sites: &[Site],
        slow: &HashSet<Node>,
    ) -> (Vec<Node>, HashMap<Node, u32>) {
        let (graph, layout) = (self.graph, self.layout);
        let (mut counts, mut calling) = (HashMap::<Node, usize>::new(), HashSet::<Node>::new());
        for site in sites {
            site.loops.iter().for_each(|&theta| *counts.entry(theta).or_default() += 1);
            calling.extend(site.loops.iter().filter(|_| layout.callee(graph, site.node).is_some()));
        }
        let repeated = sites.iter().filter(|site| !site.loops.is_empty());
        let (stores, loads): (Vec<_>, Vec<_>) = repeated.partition(|site| site.writes);
        let is_crowded = stores.len() * loads.len() > MOST_PAIRS;
        // In a bank of one word, the addresses would always be found equal.
        let is_cell = memory.whole.is_some() && memory.size <= memory.word;
        let (mut checked, mut drained) = (Vec::new(), HashMap::new());
        for load in loads {
            for (depth, &theta) in load.loops.iter().enumerate() {
                let is_busy = self.outer.contains(&theta) || counts[&theta] > FEW_SITES;
                let waits = calling.contains(&theta)
                    || is_cell
                    || memory.is_prompt() && is_busy && !slow.contains(&theta);
                if drained.get(&theta) == Some(&1) || layout.is_fresh(graph, number, theta) {
                    continue;
                }
                let inside = stores.iter().filter(|store| store.loops.get(depth) == Some(&theta));
                let mut seen = inside.filter_map(|it| match is_crowded {
                    true => Some(None),
                    false => self.may_follow(theta, it, load).then(|| {
                        self.promised(theta, it, load).or_else(|| self.run(theta, it, load))
                    }),
                });
                let Some(first) = seen.next() else { continue };
                match first.filter(|_| memory.is_prompt() && seen.all(|other| other == first)) {
                    Some((inner, count)) => {
                        let distance = drained.entry(inner).or_insert(count);
                        *distance = count.min(*distance);
                    }
                    None if waits => _ = drained.insert(theta, 1),
                    None => checked.push(load.node),
                }
            }
        }
        (checked, drained)
    }

    /// Whether `load` may read what `store` wrote in an earlier iteration of `theta`.
    fn may_follow(&mut self, theta: Node, store: &Site, load: &Site) -> bool {
        let graph = self.graph;
        match (&store.span, &load.span) {
            _ if graph.is_function(theta) => true,
            _ if are_apart_across(graph, theta, store.node, load.node)
                && !self.is_merged([store, load]) =>
            {
                false
            }
            (Some(early), Some(late))
                if early.base() == late.base() && !holds(graph, theta, early.base()) =>
            {
                self.test.may_meet(theta, [early, late], &|atom| varies(graph, theta, atom))
            }
            // Each iteration has such an array afresh.
            (Some(early), Some(late)) if early.base() == late.base() => {
                let maker = graph.producer(early.base()).and_then(|it| graph.op(it));
                !matches!(maker, Some(Op::Alloca { .. }))
            }
            _ => true,
        }
    }

    /// An innermost `theta`, and how many iterations a pragma says that `load` is behind `store`.
    fn promised(&self, theta: Node, store: &Site, load: &Site) -> Option<(Node, u32)> {
        let distance = least_distance(self.graph, theta, store.node, load.node)?;
        (!self.outer.contains(&theta) && !self.is_merged([store, load]))
            .then_some((theta, distance))
    }

    /// Whether either also stands for other accesses, of which no promise speaks.
    fn is_merged(&self, sites: [&Site; 2]) -> bool {
        sites.iter().any(|it| self.layout.bundles.is_merged(it.node))
    }

    /// The innermost loop and its count, if `load` is at least a whole run of it behind what it
    /// reads of `store` from an earlier iteration of `theta`.
    fn run(&mut self, theta: Node, store: &Site, load: &Site) -> Option<(Node, u32)> {
        let (graph, inner) = (self.graph, *load.loops.last()?);
        let (written, read) = (store.span.as_ref()?, load.span.as_ref()?);
        let count = u32::try_from(CountedLoop::new(graph, inner)?.count?).ok()?;
        let is_apt = inner != theta
            && (count <= SHORT_RUN || Banking::is_allowed(graph))
            && store.loops == load.loops
            && !self.outer.contains(&inner)
            && written.base() == read.base()
            && !holds(graph, theta, read.base());
        (is_apt && !self.test.may_meet(inner, [read, written], &|atom| varies(graph, theta, atom)))
            .then_some((inner, count))
    }
}
