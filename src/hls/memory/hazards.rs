//! Which loads may read what a store wrote, in the same iteration or in a later one.
//!
//! Within an iteration, such a load comes after the store, or takes its word. Across iterations the
//! memory gets a queue: a store is announced as soon as its address is known, and the load compares
//! addresses at run time. The dependence test of the fork-join analysis spares all other loads
//! both.

use super::{Layout, Memories};
use crate::analysis::Ranges;
use crate::analysis::dependence::{DependenceTest, Span};
use crate::analysis::memory::touches;
use crate::analysis::nest::{holds, varies};
use crate::ir::{Graph, Node, Op, Region, deeper};

/// With more pairs of a load and a store in one memory, every load in a loop compares.
const MOST_PAIRS: usize = 4096;

struct Site {
    node: Node,
    writes: bool,
    span: Option<Span>,
    /// The loops around it, outermost first. A copy is a loop itself.
    loops: Vec<Node>,
}

/// Finds the loads that compare, and gives their memories a queue.
pub(super) fn find(
    graph: &Graph,
    ranges: &Ranges,
    function: Node,
    layout: &mut Layout,
    memories: &mut Memories,
) {
    let sites = memories.list.iter().map(|_| Vec::new()).collect();
    let mut survey = Survey { graph, layout, test: DependenceTest::new(graph, ranges), sites };
    survey.region(graph.body(function), &[]);

    let (sites, mut checked) = (std::mem::take(&mut survey.sites), Vec::new());
    for (memory, sites) in memories.list.iter_mut().zip(&sites).filter(|(m, _)| !m.is_volatile) {
        let repeated = sites.iter().filter(|site| !site.loops.is_empty());
        let (stores, loads): (Vec<_>, Vec<_>) = repeated.partition(|site| site.writes);
        let is_crowded = stores.len() * loads.len() > MOST_PAIRS;
        for load in loads {
            if is_crowded || stores.iter().any(|store| survey.may_follow(store, load)) {
                memory.queue = 1;
                checked.push(load.node);
            }
        }
    }
    layout.checked.extend(checked);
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
            && !graph.ancestors(load).any(is_in_other_arm)
    }
}

struct Survey<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    test: DependenceTest<'a>,
    /// For each memory, its accesses in the order of the program.
    sites: Vec<Vec<Site>>,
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
            for &inner in graph.regions(node) {
                deeper(|| self.region(inner, &loops()));
            }
            for touch in touches(graph, node) {
                let span =
                    touch.size.filter(|_| !is_copy).map(|size| self.test.span(touch.pointer, size));
                let writes = if is_copy {
                    touch.pointer == graph.input(node, 0) && touch.writes
                } else {
                    matches!(graph.op(node), Some(Op::Store(_)))
                };
                for memory in self.layout.memories(touch.pointer) {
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

    /// Whether `load` may read what `store` wrote in an earlier iteration of a loop around both.
    fn may_follow(&mut self, store: &Site, load: &Site) -> bool {
        let graph = self.graph;
        let mut common = store.loops.iter().zip(&load.loops).take_while(|(a, b)| a == b);
        common.any(|(&theta, _)| match (&store.span, &load.span) {
            (Some(early), Some(late))
                if early.base() == late.base() && !holds(graph, theta, early.base()) =>
            {
                self.test.may_meet(theta, [early, late], &|atom| varies(graph, theta, atom))
            }
            _ => true,
        })
    }
}
