//! Lets loops that hand an array on run side by side.
//!
//! An array that is written and read in order becomes a queue, as an `hls::stream` is. One that each
//! iteration of an outer loop writes afresh becomes two buffers that take turns. Both are noted on a
//! copy of the kernel, which is kept if a pragma asks for it or the estimate shows that it pays.

mod buffers;
mod copies;
mod length;
mod locals;
mod ports;
mod queues;
mod teams;

use std::collections::BTreeMap;

use hashbrown::HashSet;

pub(super) use self::locals::{Local, dataflow, locals};
pub(super) use self::queues::balance;
use super::memory::{Fifo, Memories, Scratch, node_name};
use super::pragmas::{self, Kind};
use crate::analysis::Ranges;
use crate::analysis::affine::Forms;
use crate::error::{Error, Result};
use crate::ir::{Graph, Node};

/// Why the tasks of a queue cannot start together, after its name.
const WAITS: &str =
    "joins loops that cannot start together, since they also share a value, a memory or a port";

/// What can become of one local.
struct Choices {
    local: Local,
    queue: Result<Fifo, &'static str>,
    can_double: bool,
    is_promised: bool,
    is_stream: bool,
    /// Whether a pragma asks for a queue, or else for two buffers, if any does.
    asked: Option<bool>,
    /// The functions and loops whose `dataflow` speaks of it.
    dataflow: Vec<Node>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Plain,
    Queue,
    /// A queue whose tasks run one after the other.
    Ordered,
    Double,
}

/// Those of the locals that do not stay plain.
type Fates = BTreeMap<Node, Fate>;

/// How far the locals go that no pragma speaks of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Plain,
    Buffers,
    Queues,
}

/// The kernels that are worth building, the plainest first. `lower` must do what it later does.
pub(super) fn variants(
    kernel: &Graph,
    top: Node,
    lower: impl Fn(&Graph) -> Result<(Graph, Memories)>,
) -> Result<Vec<Graph>> {
    let all = survey(kernel, top);
    let copies = BTreeMap::from_iter(all.iter().flat_map(|it| copies::of(kernel, &it.local)));
    let mut spelled = (!copies.is_empty()).then(|| kernel.clone());
    if let Some(graph) = &mut spelled {
        copies.iter().for_each(|(&copy, &size)| copies::spell(graph, copy, size));
    }
    let spelled = spelled.map(|graph| (survey(&graph, top), graph));

    let (mut variants, mut tried, mut refused) = (Vec::new(), Vec::new(), HashSet::new());
    for reach in [Reach::Plain, Reach::Buffers, Reach::Queues] {
        loop {
            let fates = |all: &[Choices]| {
                let each = all
                    .iter()
                    .map(|it| (it.local.node, it.fate(reach, refused.contains(&it.local.node))));
                Fates::from_iter(each.filter(|it| it.1 != Fate::Plain))
            };
            // A copy is left whole unless that costs a queue.
            let (all, kernel) = match &spelled {
                Some((others, graph)) if queues_in(&fates(others)) > queues_in(&fates(&all)) => {
                    (others, graph)
                }
                _ => (&all, kernel),
            };
            let (fates, before) = (fates(all), refused.len());
            if tried.contains(&fates) {
                break;
            }
            let variant = apply(kernel, all, &fates);
            if queues_in(&fates) > 0 {
                let (mut graph, memories) = lower(&variant)?;
                refused.extend(
                    teams::form(&mut graph, &memories)
                        .into_iter()
                        .map(|it| memories.fifos[it].local),
                );
            }
            if refused.len() == before {
                tried.push(fates);
                variants.push(variant);
            }
        }
    }
    Ok(variants)
}

fn survey(kernel: &Graph, top: Node) -> Vec<Choices> {
    let ranges = Ranges::new(kernel);
    let mut forms = Forms::new(kernel, &ranges);
    locals(kernel, &ranges, top)
        .into_iter()
        .map(|it| Choices::new(kernel, &mut forms, it))
        .collect()
}

fn queues_in(fates: &Fates) -> usize {
    fates.values().filter(|&&it| it == Fate::Queue).count()
}

/// Makes one node of each task in the lowered `graph` of a variant.
pub(super) fn form(graph: &mut Graph, memories: &Memories) -> Result {
    let is_sound = memories.fifos.is_empty() || teams::form(graph, memories).is_empty();
    if is_sound { Ok(()) } else { Err(Error::bug("the tasks of a queue cannot start together")) }
}

/// Warns of each depth that a pragma asks for, and that has been raised.
pub(super) fn review_depths(kernel: &mut Graph, memories: &Memories) {
    for fifo in &memories.fifos {
        if let Some(asked) = fifo.asked.filter(|&it| it < fifo.depth.min(fifo.length)) {
            let reason = format!("a depth of {asked} could deadlock, so it is {}", fifo.depth);
            pragmas::refuse(kernel, fifo.local, Kind::Stream, &reason);
        }
    }
}

impl Choices {
    fn new(kernel: &Graph, forms: &mut Forms, local: Local) -> Choices {
        let stream = queues::of_stream(kernel, forms, &local);
        Choices {
            is_promised: Scratch::is_promised(kernel, local.node),
            is_stream: stream.is_some(),
            queue: stream.map_or_else(|| queues::of_array(kernel, forms, &local), Ok),
            can_double: buffers::suits(kernel, forms, &local),
            asked: pragmas::stream(kernel, local.node).map(|it| it.is_queue),
            dataflow: dataflow(kernel, local.touches.iter().map(|it| it.node)),
            local,
        }
    }

    fn fate(&self, reach: Reach, is_refused: bool) -> Fate {
        let reach = match self.asked {
            Some(false) => Reach::Buffers,
            None if self.dataflow.is_empty() && self.is_promised => reach.max(Reach::Buffers),
            None if self.dataflow.is_empty() => reach,
            _ => Reach::Queues,
        };
        match &self.queue {
            Ok(fifo) if self.is_stream && (fifo.is_ordered || is_refused) => Fate::Ordered,
            Ok(_) if self.is_stream || reach == Reach::Queues && !is_refused => Fate::Queue,
            _ if self.can_double && reach >= Reach::Buffers => Fate::Double,
            _ => Fate::Plain,
        }
    }

    /// Records what `fate` does for the pragmas that speak of it.
    fn answer(&self, kernel: &mut Graph, fate: Fate) {
        let (local, name) = (&self.local, node_name(kernel, self.local.node));
        let no_queue = format!("`{name}` {}", self.queue.as_ref().err().unwrap_or(&WAITS));
        match (self.asked, fate) {
            (None, _) => {}
            (Some(true), Fate::Queue) | (Some(false), Fate::Double) => {
                pragmas::honour(kernel, local.node, Kind::Stream)
            }
            (Some(true), _) => pragmas::refuse(kernel, local.node, Kind::Stream, &no_queue),
            (Some(false), _) => {
                let reason =
                    format!("`{name}` is no array that each iteration of a loop writes afresh");
                pragmas::refuse(kernel, local.node, Kind::Stream, &reason)
            }
        }
        let is_handed_on =
            local.sides(kernel).is_some_and(|it| it.iter().all(|it| it[0].repeats(kernel)));
        for &node in &self.dataflow {
            match fate {
                Fate::Queue | Fate::Double => pragmas::honour(kernel, node, Kind::Dataflow),
                _ if is_handed_on => pragmas::refuse(kernel, node, Kind::Dataflow, &no_queue),
                _ => {}
            }
        }
    }
}

fn apply(kernel: &Graph, all: &[Choices], fates: &Fates) -> Graph {
    let (mut variant, mut flowing) = (kernel.clone(), Vec::new());
    for choices in all {
        let fate = fates.get(&choices.local.node).copied().unwrap_or(Fate::Plain);
        match (fate, &choices.queue) {
            (Fate::Queue | Fate::Ordered, Ok(fifo)) => {
                Fifo { is_ordered: fate == Fate::Ordered, ..fifo.clone() }.mark(&mut variant)
            }
            (Fate::Double, _) => buffers::double(&mut variant, &choices.local),
            _ => {}
        }
        flowing.extend(
            (fate == Fate::Queue && !choices.dataflow.is_empty()).then_some(&choices.local),
        );
        choices.answer(&mut variant, fate);
    }
    ports::free(&mut variant, &flowing);
    variant
}
