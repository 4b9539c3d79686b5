//! Takes a prepared kernel as far as a circuit whose area and speed are known.

use super::estimate::Estimate;
use super::memory::{self, Memories};
use super::prepare::Failure;
use super::report::{self, LoopReport, Overlap};
use super::timing::Clock;
use super::verilog::Boundary;
use super::{Options, bind, dividers, elastic, functions, lower, overlap, schedule, tidy};
use crate::error::Result;
use crate::ir::{Graph, Node};
use crate::passes::catalog::{CNE, DNE, INVARIANT, REMAT};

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
    pub fn new(mut kernel: Graph, top: &Top, options: &Options) -> Result<Draft> {
        let clock = Clock::new(&options.device, options.clock_period)?;
        let (mut memories, layout) = memory::plan(&kernel, top.function, options)?;
        let mut graph = lower::lower(&kernel, &mut memories, &layout, clock, options.rewrites);
        layout.answer_partitions(&mut kernel, &memories);
        if !dividers::divisions(&graph).is_empty() {
            let first = schedule::schedule(&graph, &memories, clock);
            dividers::build(&mut graph, &first, clock);
            tidy(&mut graph, clock.device, &[CNE, INVARIANT, REMAT, DNE]);
        }
        let schedule = schedule::schedule(&graph, &memories, clock);
        let binding = bind::bind(&graph, &schedule, &mut memories, clock);
        let loops = report::loops(&graph, &memories, &schedule, &binding);
        let overlap = Overlap::of(&graph, &memories, &schedule);
        overlap::judge(&mut kernel, top.function, overlap.as_ref());
        let mut estimate = Estimate::of_time(&graph, &schedule);
        let plan = &schedule.plans[graph.body(functions(&graph)[0])];
        let cycles = f64::from(plan.last_cycle() + 1) + plan.likely.excess;

        elastic::convert(&mut graph, &mut memories, &schedule, &binding);
        tidy(&mut graph, clock.device, &[CNE, DNE]);
        let source = (&kernel, top.function);
        let boundary = Boundary::new(top.name, source, &graph, &memories, top.failures.clone());
        estimate.add_area(&graph, &memories, &boundary, clock);
        Ok(Draft { kernel, graph, memories, boundary, loops, overlap, estimate, cycles })
    }
}
