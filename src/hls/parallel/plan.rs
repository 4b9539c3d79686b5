//! What the search varies, and the design that follows from it.

use std::collections::BTreeSet;
use std::ops::Range;

use hashbrown::HashMap;

use super::design::{Design, Shape};
use super::pivot::{self, Pivot};
use super::survey::{Survey, is_made_outside};
use super::windows::{self, Windows};
use crate::analysis::affine::Atom;
use crate::hls::draft::Draft;
use crate::hls::interface::Protocol;
use crate::hls::{pragmas, trips};
use crate::ir::Node;

/// What a slot's RAM adds to a recurrence: a cycle to read it, and one to write.
const ROUND_TRIP: u64 = 2;
/// The turns that cover the way from a load through a sum of floats to its store.
const FEW_TURNS: u64 = 8;
/// Longer strips fill their pipelines less often. Up to this many turns take no more LUTs as RAM.
const MANY_TURNS: u64 = 32;
/// A loop with less than this share of the busiest one's iterations is not worth a trial.
const BUSY: f64 = 0.02;

/// How an innermost loop gets faster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Way {
    /// The loop around it whose iterations take turns in it.
    pub turns: Option<Node>,
    /// The loop whose iterations run side by side: itself, or one around it.
    pub lanes: Option<Node>,
    pub has_line_buffers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    /// One for each of the survey's innermost loops.
    pub ways: Vec<Way>,
    pub lanes: u64,
    /// The outside memories that get a tile although no lanes call for one, or none although they do.
    pub exceptions: BTreeSet<usize>,
}

impl Plan {
    pub fn with_way(&self, leaf: usize, way: Way) -> Plan {
        let mut other = self.clone();
        other.ways[leaf] = way;
        other
    }
}

/// A kernel with all the ways that its loops can go.
pub(super) struct Space {
    /// Tells it from the other spaces of a search.
    pub number: usize,
    /// Whether its loops over windows have been unrolled.
    pub is_unrolled: bool,
    pub survey: Survey,
    pub windows: HashMap<Node, Windows>,
    pub pivots: HashMap<Node, Pivot>,
    /// For each innermost loop, the interval that a recurrence sets it, or 1.
    waits: Vec<u64>,
    /// Whether one of them waits for a port of a RAM on the chip.
    waits_for_ram: bool,
}

impl Space {
    /// `plain` is the survey's kernel as it stands.
    pub fn new(number: usize, survey: Survey, plain: &Draft, is_unrolled: bool) -> Space {
        let wait = |leaf: usize| {
            let own = plain.loops.iter().filter(|it| it.leaf == Some(leaf) && it.port.is_none());
            own.map(|it| it.interval).max().unwrap_or(1)
        };
        let waits = (0..survey.leaves.len()).map(wait).collect();
        let windows =
            survey.leaves.iter().filter_map(|&it| Some((it, windows::find(&survey, it)?)));
        let mut ports = plain.loops.iter().filter(|it| it.leaf.is_some()).filter_map(|it| it.port);
        let waits_for_ram = ports.any(|it| !plain.memories.list[it].is_outside());
        let (windows, pivots) = (windows.collect(), pivot::all(&survey));
        Space { number, is_unrolled, windows, pivots, waits, waits_for_ram, survey }
    }

    pub fn waits_for_ram(&self) -> bool {
        self.waits_for_ram
    }

    pub fn plain(&self) -> Plan {
        Plan { ways: vec![Way::default(); self.waits.len()], lanes: 1, exceptions: BTreeSet::new() }
    }

    /// The plan with the most promising way of each loop.
    pub fn promising(&self, lanes: u64) -> Plan {
        let ways = (0..self.waits.len()).map(|leaf| self.ways(leaf)[0]).collect();
        Plan { ways, lanes, ..self.plain() }
    }

    /// The places of the innermost loops that are worth a trial.
    pub fn busy(&self) -> Vec<usize> {
        let work = |leaf: usize| self.survey.work(self.survey.leaves[leaf]);
        (0..self.survey.leaves.len()).filter(|&leaf| work(leaf) >= BUSY * work(0)).collect()
    }

    /// The numbers of lanes in `range` that leave some loop fewer strips than one less would. Two
    /// ports fill an even number of banks twice as fast, so an odd one has the next beside it.
    pub fn useful_lanes(&self, plan: &Plan, range: Range<u64>) -> Vec<u64> {
        let loops = self.busy().into_iter().filter_map(|leaf| plan.ways[leaf].lanes);
        let counts: Vec<u64> = loops.map(|theta| self.count(theta)).collect();
        let gains = |lanes: u64| {
            lanes > 1 && counts.iter().any(|it| it.div_ceil(lanes) < it.div_ceil(lanes - 1))
        };
        range.filter(|&lanes| gains(lanes) || lanes % 2 == 0 && gains(lanes - 1)).collect()
    }

    /// The ways of an innermost loop, the most promising first.
    pub fn ways(&self, leaf: usize) -> Vec<Way> {
        let (survey, theta) = (&self.survey, self.survey.leaves[leaf]);
        let mut outer: Vec<Node> =
            survey.loops_around(theta).skip(1).filter(|&it| self.reaches(it, theta)).collect();
        // A skew or a split leaves lanes idle, so those are a last resort.
        let is_direct = |outer: &Node| !survey.freedoms[outer].needs_detour();
        if outer.iter().any(is_direct) {
            outer.retain(is_direct);
        }
        let own =
            survey.freedoms.contains_key(&theta).then_some(theta).filter(|&it| self.is_open(it));
        let way = |turns, lanes| Way { turns, lanes, has_line_buffers: false };
        let mut ways = Vec::new();
        if self.waits[leaf] > 1 {
            let pairs = outer
                .iter()
                .enumerate()
                .flat_map(|(at, &a)| outer[at + 1..].iter().map(move |&b| (a, b)))
                .filter(|&(inner, outer)| survey.freedoms[&outer].passage(inner, true).is_none());
            ways.extend(pairs.flat_map(|(inner, outer)| {
                [way(Some(outer), Some(inner)), way(Some(inner), Some(outer))]
            }));
            ways.extend(
                outer.iter().flat_map(|&it| [way(Some(it), Some(it)), way(Some(it), None)]),
            );
            // Lanes alone can share their operators while they wait.
            ways.extend(outer.iter().chain(&own).map(|&it| way(None, Some(it))));
        } else {
            ways.extend(own.map(|_| way(None, own)));
            ways.extend(outer.iter().filter(|_| own.is_some()).map(|&it| way(Some(it), own)));
            // Lanes shorten the loop, which must then wait for its last run unless others come between.
            let parent = survey.loops_around(theta).nth(1);
            if ways.len() > 1 && parent != outer.first().copied() {
                ways.swap(0, 1);
            }
            ways.extend(
                outer.iter().flat_map(|&it| [way(None, Some(it)), way(Some(it), Some(it))]),
            );
        }
        let is_chained = |outer: Node| survey.freedoms[&outer].chained.contains(&theta);
        let is_stuck = self.waits[leaf] > 1 && outer.iter().all(|&it| is_chained(it));
        let is_freed = |outer: Node| is_stuck && survey.freedoms[&outer].sinks(theta, true);
        ways.retain(|way| way.turns.is_none_or(|it| !is_chained(it) || is_freed(it)));
        ways.extend(self.line_buffers(leaf));
        ways.push(Way::default());
        ways
    }

    /// Those that need no more operators than the loop has.
    pub fn frugal_ways(&self, leaf: usize) -> Vec<Way> {
        let is_frugal = |way: &Way| way.lanes.is_none() && *way != Way::default();
        let mut ways: Vec<Way> = self.ways(leaf).into_iter().filter(is_frugal).collect();
        // Turns take a bus out of its bursts.
        let is_on_bus = |node: Node| {
            let protocol = |&memory: &usize| self.survey.memories.list[memory].protocol;
            self.survey.memories_of(node).iter().any(|it| protocol(it) == Protocol::Axi)
        };
        let has_bus = self.survey.graph.within(self.survey.leaves[leaf]).any(is_on_bus);
        ways.retain(|way| !has_bus || way.turns.is_none());
        ways
    }

    pub fn line_buffers(&self, leaf: usize) -> Option<Way> {
        let slides = &self.windows.get(&self.survey.leaves[leaf])?.slides;
        let is_open = slides.iter().all(|it| !pragmas::is_directed(&self.survey.graph, it.theta));
        is_open.then_some(Way { has_line_buffers: true, ..Way::default() })
    }

    /// Whether no pragma has decided on `theta`, or on a loop in it.
    fn is_open(&self, theta: Node) -> bool {
        let graph = &self.survey.graph;
        !graph.within(theta).any(|it| graph.is_theta(it) && pragmas::is_directed(graph, it))
    }

    /// Whether the lanes of `outer` can go into `leaf` together.
    fn reaches(&self, outer: Node, leaf: Node) -> bool {
        let (survey, graph) = (&self.survey, &self.survey.graph);
        let path: Vec<Node> = graph.ancestors(leaf).take_while(|&it| it != outer).collect();
        let is_bounded = |&node: &Node| {
            !graph.is_theta(node)
                || survey.bound(node).is_some_and(|it| is_made_outside(graph, outer, it))
        };
        let nearest = path.iter().rfind(|&&it| graph.is_theta(it)).expect("the leaf is a loop");
        survey.freedoms.get(&outer).is_some_and(|it| it.sunk.contains(nearest))
            && path.iter().all(is_bounded)
            && self.is_open(outer)
    }

    /// The likely iterations of `theta`.
    fn count(&self, theta: Node) -> u64 {
        trips::of(&self.survey.graph, theta).ceil().max(1.0) as u64
    }

    /// The busier loops choose first. Another gets only what does not clash with that.
    pub fn design(&self, plan: &Plan) -> Design {
        let (survey, mut design) =
            (&self.survey, Design { lanes: plan.lanes, ..Design::default() });
        for (leaf, (&theta, way)) in survey.leaves.iter().zip(&plan.ways).enumerate() {
            let slides_around = |design: &Design, own: Node| {
                let mut slides = design.windows.iter().map(|it| self.windows[it].slides[0].theta);
                slides.any(|it| self.nesting(it, own).is_some())
            };
            let is_clear = |design: &Design, own: Node, is_rival: fn(Shape) -> bool| {
                let suits = |(&other, &shape): (&Node, &Shape)| {
                    let nest = self.nesting(other, own);
                    nest.is_none_or(|it| {
                        self.can_nest(it) && !(is_rival(shape) && self.clashes(it))
                    })
                };
                !slides_around(design, own) && design.shapes.iter().all(suits)
            };
            if way.has_line_buffers {
                let own = self.windows[&theta].slides[0].theta;
                let is_alone = design.shapes.keys().all(|&it| self.nesting(it, own).is_none());
                if is_alone && !slides_around(&design, own) {
                    design.windows.insert(theta);
                }
            }
            if let Some(own) = way.lanes.filter(|&it| is_clear(&design, it, |it| it.lanes > 1)) {
                let share = survey.work(theta) / survey.work(survey.leaves[0]);
                let lanes = design.lanes_for(share, plan.lanes).min(self.longest(own));
                design.shapes.entry(own).or_insert(Shape::PLAIN).lanes = lanes;
            }
            if let Some(own) = way.turns.filter(|&it| is_clear(&design, it, |it| it.turns > 1)) {
                let shape = design.shapes.entry(own).or_insert(Shape::PLAIN);
                let beside = if way.lanes.is_some_and(|it| it != own) { plan.lanes } else { 1 };
                shape.turns = self.turns(leaf, own, shape.lanes, beside);
            }
            design.shapes.retain(|_, shape| *shape != Shape::PLAIN);
        }
        design.tiles = &self.crowded(&design) ^ &plan.exceptions;
        design
    }

    /// Whether the strips of `outer` go into `inner`. Behind a split loop, they go into no other.
    pub fn clashes(&self, (inner, outer): (Node, Node)) -> bool {
        self.split(outer).is_none_or(|split| self.nesting(split, inner).is_some())
    }

    /// Whether `inner` can run in strips within those of `outer`.
    fn can_nest(&self, (inner, outer): (Node, Node)) -> bool {
        let survey = &self.survey;
        let is_early = |theta: Node| {
            survey.bound(theta).is_some_and(|it| is_made_outside(&survey.graph, outer, it))
        };
        survey.is_known_ahead(inner, outer)
            && self.split(inner).is_none_or(is_early)
            && survey.freedoms.get(&outer).is_none_or(|it| it.passage(inner, true).is_none())
    }

    fn split(&self, theta: Node) -> Option<Node> {
        self.survey.freedoms.get(&theta)?.split()
    }

    /// The inner and the outer one of two loops, if one is in the other or is the other.
    fn nesting(&self, a: Node, b: Node) -> Option<(Node, Node)> {
        [(a, b), (b, a)]
            .into_iter()
            .find(|&(inner, outer)| self.survey.loops_around(inner).any(|it| it == outer))
    }

    /// The most iterations that `theta` may have.
    fn longest(&self, theta: Node) -> u64 {
        let last = self.survey.range(Atom::Iteration(theta)).map(|it| it.1);
        last.and_then(|it| u64::try_from(it + 1).ok()).unwrap_or(u64::MAX)
    }

    /// How many iterations of `theta`, each with so many `lanes`, take turns in an innermost loop.
    /// They also give the lanes `beside` them the time to load what they keep, through two ports.
    fn turns(&self, leaf: usize, theta: Node, lanes: u64, beside: u64) -> u64 {
        let survey = &self.survey;
        let least = (self.waits[leaf] + ROUND_TRIP).max(FEW_TURNS).max(beside / 2);
        let shapes_another = |it: Node| {
            it != theta
                && survey.bound(it).is_some_and(|it| it.coefficient(Atom::Iteration(theta)) != 0)
        };
        let is_even = self.longest(theta) == self.count(theta)
            && !survey.loops_around(survey.leaves[leaf]).any(shapes_another);
        let count = self.longest(theta).div_ceil(lanes);
        if !is_even {
            return least.min(count);
        }
        let strips = count.div_ceil(least.max(MANY_TURNS)).min(count / least).max(1);
        count.div_ceil(strips)
    }

    /// The outside memories that several lanes would use at once.
    fn crowded(&self, design: &Design) -> BTreeSet<usize> {
        let survey = &self.survey;
        let wide = design.shapes.iter().filter(|it| it.1.lanes > 1).map(|it| *it.0);
        let accesses = wide.flat_map(|theta| {
            let moves = move |node: &Node| {
                survey
                    .accesses
                    .get(node)
                    .is_some_and(|it| it.at.offset.atoms().any(|it| it == Atom::Iteration(theta)))
            };
            survey.graph.within(theta).filter(moves)
        });
        let tiled = self.tileable();
        accesses.flat_map(|node| survey.memories_of(node)).filter(|it| tiled.contains(it)).collect()
    }

    /// The outside memories that the innermost loops use, and that may have a tile.
    pub fn tileable(&self) -> BTreeSet<usize> {
        let survey = &self.survey;
        let nodes = survey.leaves.iter().flat_map(|&leaf| survey.graph.within(leaf));
        let is_plain = |number: &usize| {
            let memory = &survey.memories.list[*number];
            memory.is_outside() && !memory.is_volatile
        };
        nodes.flat_map(|node| survey.memories_of(node)).filter(is_plain).collect()
    }
}
