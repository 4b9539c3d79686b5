//! What a task does with its queues, in the order in which one token alone would do it.

use super::trial::{Event, Step};
use crate::analysis::CountedLoop;
use crate::hls::memory::Fifo;
use crate::hls::schedule::{Context, Schedule};
use crate::hls::trips;
use crate::ir::{Graph, Hardware, Node, Region, deeper};

/// The most events of one task in a trial that is only timed.
const SAMPLE: usize = 1 << 14;

/// A queue of a team.
#[derive(Clone)]
pub(super) struct Link {
    pub number: usize,
    /// The places of its writer and its reader in the team.
    pub tasks: [usize; 2],
    pub fifo: Fifo,
}

/// Each line comes with its likely cycle.
pub(super) type Script = Vec<(f64, Line)>;

pub(super) enum Line {
    /// A step on the queue at this place among the links.
    Step(Step, usize),
    Block(Block),
}

/// A loop, an arm, or a step with an enable.
pub(super) struct Block {
    body: Script,
    /// How often it runs, if that is sure, and how often it is likely to.
    count: Option<u64>,
    trips: u64,
    interval: f64,
    /// Whether its events may be others than those of its body, or come in another order.
    is_rough: bool,
}

impl Block {
    fn once(body: Script, is_sure: bool, is_rough: bool) -> Line {
        Line::Block(Block { body, count: is_sure.then_some(1), trips: 1, interval: 0.0, is_rough })
    }
}

impl Context<'_> {
    /// That of a gamma or a theta, for the queues of `links`.
    pub(super) fn script(&self, schedule: &Schedule, task: Node, links: &[Link]) -> Script {
        let mut within =
            self.graph.regions(task).iter().flat_map(|&it| self.graph.regions_within(it));
        let has_team = within.any(|region| !self.teams(region).is_empty());
        let block = self.block(schedule, task, links).map(|line| vec![(0.0, line)]);
        Vec::from_iter(block.map(|body| (0.0, Block::once(body, true, has_team))))
    }

    fn block(&self, schedule: &Schedule, node: Node, links: &[Link]) -> Option<Line> {
        let graph = self.graph;
        let inner =
            graph.regions(node).iter().map(|&it| deeper(|| self.lines(schedule, it, links)));
        let mut bodies: Vec<Script> = inner.filter(|body| !body.is_empty()).collect();
        let body = bodies.pop()?;
        if graph.is_gamma(node) {
            return Some(Block::once(body, is_true(graph, node, 0), !bodies.is_empty()));
        }
        Some(Line::Block(Block {
            body,
            count: CountedLoop::new(graph, node).and_then(|counted| counted.count),
            trips: trips::of(graph, node).ceil() as u64,
            interval: schedule.plans[graph.body(node)].likely.interval,
            is_rough: false,
        }))
    }

    fn lines(&self, schedule: &Schedule, region: Region, links: &[Link]) -> Script {
        let (graph, plan) = (self.graph, &schedule.plans[region]);
        let mut stages: Vec<(f64, Vec<Node>)> = vec![Default::default(); plan.stages.len()];
        for node in graph.top_down(region) {
            let (excess, nodes) = &mut stages[plan.stage(schedule.cycles[node])];
            *excess = excess.max(self.inner(schedule, node).excess);
            nodes.push(node);
        }
        let (mut script, mut lost) = (Script::new(), 0.0);
        for (&cycle, (excess, nodes)) in plan.stages.iter().zip(stages) {
            let time = f64::from(cycle) + lost;
            let steps =
                |step: Step| nodes.iter().filter_map(move |&it| line(graph, it, step, links));
            let blocks = nodes.iter().filter_map(|&it| self.block(schedule, it, links));
            let first = steps(Step::Await).chain(steps(Step::Push)).chain(blocks);
            script.extend(first.map(|line| (time, line)));
            script.extend(steps(Step::Release).map(|line| (time + excess, line)));
            lost += excess;
        }
        script
    }
}

/// The `step` that `node` takes on one of `links`, if any.
fn line(graph: &Graph, node: Node, step: Step, links: &[Link]) -> Option<Line> {
    let (op, writes) = (graph.hardware(node)?, step == Step::Push);
    let memory = Hardware::memory(op)? as usize;
    let queue =
        links.iter().position(|it| memory == if writes { it.fifo.tail } else { it.fifo.head })?;
    if let Hardware::Pop { peeks: true, .. } = op {
        return Some(Block::once(Script::new(), false, true));
    }
    let (line, is_sure) =
        (Line::Step(step, queue), is_true(graph, node, graph.inputs(node).len() - 1));
    Some(if is_sure { line } else { Block::once(vec![(0.0, line)], false, false) })
}

fn is_true(graph: &Graph, node: Node, input: usize) -> bool {
    graph.constant_bits(graph.source(graph.input(node, input))).is_some_and(|it| !it.is_zero())
}

/// The first events that are likely, by their cycles.
pub(super) fn sample(script: &Script) -> Vec<Event> {
    let mut events = Vec::new();
    play(script, 0.0, &|block| Some(block.trips), SAMPLE, &mut events);
    events.sort_by(|a, b| a.time.total_cmp(&b.time).then(a.step.cmp(&b.step)));
    events
}

/// At most `most` events, which the task is sure to repeat in this order for as long as it runs.
pub(super) fn period(mut script: &Script, most: usize) -> Option<Vec<Event>> {
    while let [(_, Line::Block(block @ Block { is_rough: false, .. }))] = &script[..] {
        script = &block.body;
    }
    let mut events = Vec::new();
    play(script, 0.0, &|block| block.count.filter(|_| !block.is_rough), most, &mut events)?;
    Some(events)
}

/// Adds to `events`, and gives up at a block that has no `count`, or when there are `most`.
fn play(
    script: &Script,
    start: f64,
    count: &impl Fn(&Block) -> Option<u64>,
    most: usize,
    events: &mut Vec<Event>,
) -> Option<()> {
    script.iter().try_for_each(|(time, line)| match line {
        &Line::Step(step, queue) => {
            (events.len() < most).then(|| events.push(Event { time: start + time, step, queue }))
        }
        Line::Block(block) => (0..count(block)?).try_for_each(|done| {
            let start = start + time + done as f64 * block.interval;
            deeper(|| play(&block.body, start, count, most, events))
        }),
    })
}
