//! Takes a prepared kernel as far as a circuit whose area and speed are known.

use super::estimate::Estimate;
use super::memory::{self, Memories};
use super::prepare::Failure;
use super::report::{self, LoopReport, Overlap};
use super::timing::Clock;
use super::verilog::Boundary;
use super::{
    Options, audit, bind, dividers, elastic, functions, lower, overlap, pragmas, schedule, tasks,
    tidy,
};
use crate::error::Result;
use crate::ir::{Graph, Node, Notes};
use crate::passes::catalog::{CNE, DNE, INVARIANT, REMAT};

/// With no budget, a design may take this times the LUTs.
pub(super) const NEARLY_FREE: f64 = 1.2;
/// Tasks are worth their queues and buffers if they are this times as fast.
const FASTER: f64 = 1.05;
/// The LUTs that a queue may add, with the handshakes of the two loops that it lets stall.
const HANDSHAKES: f64 = 160.0;
/// The top function of a kernel.
pub(super) struct Top<'a> {
    pub name: &'a str,
    pub function: Node,
    pub failures: Vec<Failure>,
}

pub(super) struct Draft {
    /// What it is made from.
    pub kernel: Graph,
    pub graph: Graph,
    pub memories: Memories,
    pub boundary: Boundary,
    pub loops: Vec<LoopReport>,
    pub overlap: Option<Overlap>,
    pub estimate: Estimate,
    /// Those that a call is likely to take.
    pub cycles: f64,
}

impl Draft {
    /// Its loops run side by side where that pays.
    pub fn new(kernel: Graph, top: &Top, options: &Options) -> Result<Draft> {
        let clock = Clock::new(&options.device, options.clock_period)?;
        let lower = |kernel: &Graph| {
            let (mut memories, layout) = memory::plan(kernel, top.function, options)?;
            Ok((lower::lower(kernel, &mut memories, &layout, clock, options.rewrites), memories))
        };
        let variants = tasks::variants(&kernel, top.function, lower)?.into_iter();
        let mut drafts = variants.map(|it| Draft::build(it, top, options, clock));
        let plain = drafts.next().expect("the plainest variant is always there")?;
        drafts.try_fold(plain, |best, other| {
            other.map(|it| if it.pays(&best, options) { it } else { best })
        })
    }

    /// Whether it is faster than a `plainer` one, and within the budget. With none, it may have no more
    /// operators, and its handshakes must gain as much in speed as they cost in area.
    fn pays(&self, plainer: &Draft, options: &Options) -> bool {
        let (own, other, gain) = (&self.estimate, &plainer.estimate, plainer.cycles / self.cycles);
        let doubles = self.memories.list.iter().filter(|it| it.is_double && it.whole.is_none());
        let handshakes = HANDSHAKES * (self.memories.fifos.len() + doubles.count()) as f64;
        let luts = other.luts as f64;
        let affordable = (luts * gain).min(luts + handshakes).max(luts * NEARLY_FREE);
        let is_free = own.dsps <= other.dsps && own.luts as f64 <= affordable;
        gain >= FASTER
            && if options.has_budget() { options.has_room_for(own.dsps, own.luts) } else { is_free }
    }

    fn build(mut kernel: Graph, top: &Top, options: &Options, clock: Clock) -> Result<Draft> {
        let (mut memories, layout) = memory::plan(&kernel, top.function, options)?;
        memory::settle_storage(&mut kernel, &layout, &mut memories, clock.device);
        let mut graph = lower::lower(&kernel, &mut memories, &layout, clock, options.rewrites);
        tasks::form(&mut graph, &memories)?;
        layout.answer_partitions(&mut kernel, &memories);
        layout.answer_reshapes(&mut kernel, &memories);
        if !dividers::divisions(&graph).is_empty() {
            let first = schedule::schedule(&graph, &memories, clock);
            dividers::build(&mut graph, &first, clock);
            tidy(&mut graph, clock.device, &[CNE, INVARIANT, REMAT, DNE]);
        }
        let schedule = schedule::schedule(&graph, &memories, clock);
        let binding = bind::bind(&graph, &schedule, &mut memories, clock);
        audit::audit(&mut graph, &memories, &schedule, &binding);
        pragmas::copy_to_module(&graph, &mut kernel);
        graph.set_module_notes(Notes::NONE);
        let loops = report::loops(&graph, &memories, &schedule, &binding);
        let overlap = Overlap::of(&graph, &memories, &schedule);
        overlap::judge(&mut kernel, top.function, overlap.as_ref());
        let mut estimate = Estimate::of_time(&graph, &schedule);
        let plan = &schedule.plans[graph.body(functions(&graph)[0])];
        let cycles = f64::from(plan.last_cycle() + 1) + plan.likely.excess;

        elastic::convert(&mut graph, &mut memories, &schedule, &binding);
        tidy(&mut graph, clock.device, &[CNE, DNE]);
        tasks::review_depths(&mut kernel, &memories);
        let source = (&kernel, top.function);
        let boundary = Boundary::new(top.name, source, &graph, &memories, top.failures.clone());
        estimate.add_area(&graph, &memories, &boundary, clock);
        Ok(Draft { kernel, graph, memories, boundary, loops, overlap, estimate, cycles })
    }
}
