//! Whether two nodes may be at work in the same cycle.
//!
//! They cannot if one token passes both at different times, and no second token is near. In a loop
//! that keeps a beat, they cannot unless their cycles are whole intervals apart.

use hashbrown::HashMap;
use slotmap::SecondaryMap;

use crate::hls::functions;
use crate::hls::schedule::{Plan, Schedule, callee};
use crate::ir::{Graph, Node, Region, deeper};

pub(super) struct Occupancy<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    alone_from: SecondaryMap<Region, Vec<usize>>,
    beats: SecondaryMap<Region, u32>,
    /// For each function's body, its rank after its callers, and its calls.
    callers: HashMap<Region, (usize, Vec<Node>)>,
    /// The body of the function that each region is in, and how deep.
    homes: SecondaryMap<Region, (Region, u32)>,
    /// The answers for nodes in different functions.
    known: HashMap<[Node; 2], bool>,
}

impl<'a> Occupancy<'a> {
    pub fn new(graph: &'a Graph, schedule: &'a Schedule) -> Self {
        let (alone_from, beats, callers, homes, known) = Default::default();
        let mut this = Occupancy { graph, schedule, alone_from, beats, callers, homes, known };
        for (rank, function) in functions(graph).into_iter().enumerate() {
            this.callers.entry(graph.body(function)).or_default().0 = rank;
            graph.regions_within(graph.body(function)).into_iter().for_each(|it| this.enter(it));
        }
        this
    }

    fn enter(&mut self, region: Region) {
        let graph = self.graph;
        let owner = graph.owner(region).filter(|&owner| graph.symbol(owner).is_none());
        let is_alone = !self.schedule.units.contains_key(region)
            && self.schedule.overlap.is_none_or(|(body, _)| body != region)
            && owner.is_none_or(|it| graph.is_gamma(it) && self.is_alone([it, it]));
        self.alone_from.insert(region, alone_from(&self.schedule.plans[region], is_alone));
        let around = owner.map(|owner| self.homes[graph.parent(owner)]);
        self.homes.insert(region, around.map_or((region, 0), |(body, depth)| (body, depth + 1)));
        for (call, body) in graph.nodes(region).filter_map(|it| Some((it, callee(graph, it)?))) {
            self.callers.entry(body).or_default().1.push(call);
        }
    }

    /// Lets a regular loop keep its beat.
    pub fn set_beat(&mut self, body: Region, beat: u32) {
        self.beats.insert(body, beat);
        for (stage, first) in self.alone_from[body].iter_mut().enumerate() {
            *first = (stage + 1).saturating_sub(beat as usize);
        }
    }

    pub fn keeps_beat(&self, region: Region) -> bool {
        self.beats.contains_key(region)
    }

    pub fn finish(self) -> (SecondaryMap<Region, Vec<usize>>, SecondaryMap<Region, u32>) {
        (self.alone_from, self.beats)
    }

    /// For two simple nodes.
    pub fn may_meet(&mut self, a: Node, b: Node) -> bool {
        let [own, other] = [a, b].map(|node| self.homes[self.graph.parent(node)].0);
        if own == other {
            return self.may_meet_within([a, b]);
        }
        if let Some(&known) = self.known.get(&[a, b]) {
            return known;
        }
        let is_inner = self.callers[&own].0 > self.callers[&other].0;
        let (inner, outer) = if is_inner { (own, b) } else { (other, a) };
        let calls = self.callers[&inner].1.clone();
        let meets = calls.into_iter().any(|call| deeper(|| self.may_meet(call, outer)));
        self.known.insert([a, b], meets);
        meets
    }

    fn may_meet_within(&self, mut pair: [Node; 2]) -> bool {
        let graph = self.graph;
        let holds_call = pair.map(|node| callee(graph, node).is_some());
        while graph.parent(pair[0]) != graph.parent(pair[1]) {
            let [first, second] = pair.map(|node| self.homes[graph.parent(node)].1);
            for (node, climbs) in pair.iter_mut().zip([first >= second, second >= first]) {
                *node = graph.owner(graph.parent(*node)).filter(|_| climbs).unwrap_or(*node);
            }
        }
        let [a, b] = pair.map(|node| self.cycles(node));
        if let Some(&beat) = self.beats.get(graph.parent(pair[0])) {
            return a.0 % beat == b.0 % beat;
        }
        // What is inside a node is over before its last exit. A callee is busy until that is taken.
        let waits = u32::from(holds_call == [true; 2]);
        let is_before =
            |(first, last): (u32, u32), (next, _): (u32, u32)| first < next && last + waits <= next;
        // One token runs only one arm.
        let is_apart =
            pair[0] == pair[1] && graph.is_gamma(pair[0]) || is_before(a, b) || is_before(b, a);
        !(is_apart && self.is_alone(pair))
    }

    /// The cycle in which `node` starts, and that of its last exit.
    fn cycles(&self, node: Node) -> (u32, u32) {
        let (cycle, exits) = (self.schedule.cycles[node], self.schedule.exits.get(node));
        (cycle, cycle + exits.and_then(|exits| exits.last()).map_or(0, |exit| exit.delay))
    }

    /// Whether the stages that two nodes of a region stretch over hold one token at a time.
    fn is_alone(&self, pair: [Node; 2]) -> bool {
        let (region, [a, b]) = (self.graph.parent(pair[0]), pair.map(|node| self.cycles(node)));
        let plan = &self.schedule.plans[region];
        self.alone_from[region][plan.stage(a.1.max(b.1))] <= plan.stage(a.0.min(b.0))
    }
}

/// `is_alone` if what is around the pipeline lets in one token at a time.
fn alone_from(plan: &Plan, is_alone: bool) -> Vec<usize> {
    let count = plan.stages.len();
    let mut firsts: Vec<usize> = (0..count).map(|stage| if is_alone { 0 } else { stage }).collect();
    for span in plan.spans.iter().filter(|span| span.tokens == 1) {
        let last = &mut firsts[plan.stage(span.last)];
        *last = plan.stage(span.first).min(*last);
    }
    for stage in (1..count).rev() {
        firsts[stage - 1] = firsts[stage - 1].min(firsts[stage]);
    }
    firsts
}
