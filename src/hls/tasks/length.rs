//! How many accesses a task makes, in a form that tells whether another makes as many.

use hashbrown::HashSet;

use crate::analysis::CountedLoop;
use crate::analysis::affine::{Affine, Forms};
use crate::analysis::induction::bit_width;
use crate::analysis::nest::are_alike;
use crate::ir::{Graph, Node, Region, Type, Value, deeper};

#[derive(Clone, Default)]
pub(in crate::hls) struct Length {
    fixed: u64,
    /// The further accesses, each as often as its factor says.
    open: Vec<(Factor, Length)>,
}

#[derive(Clone)]
enum Factor {
    Count(u64),
    /// Once if this predicate picks this arm.
    Arm(Value, usize),
    Trips(Trips),
}

/// All that decides how often a counted loop repeats.
#[derive(Clone, PartialEq)]
struct Trips {
    /// From the first value that is tested to the one that ends it.
    distance: Affine,
    step: i64,
    is_ordered: bool,
    /// The bits of the counter, where it may wrap around.
    width: Option<u32>,
}

impl Length {
    /// That of `accesses` in one pass through `region`, unless a loop around one is not counted.
    pub fn of(
        graph: &Graph,
        forms: &mut Forms,
        region: Region,
        accesses: &[Node],
    ) -> Option<Length> {
        let holders = accesses.iter().flat_map(|&it| graph.ancestors(it)).collect();
        Counter { graph, forms, holders }.region(region)
    }

    pub fn as_constant(&self) -> Option<u64> {
        self.open.is_empty().then_some(self.fixed)
    }

    pub fn equals(&self, graph: &Graph, other: &Length) -> bool {
        let is_same = |((a, x), (b, y)): (&(Factor, Length), &(Factor, Length))| {
            deeper(|| x.equals(graph, y))
                && match (a, b) {
                    (Factor::Count(a), Factor::Count(b)) => a == b,
                    (&Factor::Arm(a, own), &Factor::Arm(b, arm)) => {
                        own == arm && are_alike(graph, a, b)
                    }
                    (Factor::Trips(a), Factor::Trips(b)) => a == b,
                    _ => false,
                }
        };
        (self.fixed, self.open.len()) == (other.fixed, other.open.len())
            && self.open.iter().zip(&other.open).all(is_same)
    }
}

struct Counter<'a, 'f> {
    graph: &'a Graph,
    forms: &'a mut Forms<'f>,
    /// The accesses, and all around them.
    holders: HashSet<Node>,
}

impl Counter<'_, '_> {
    fn region(&mut self, region: Region) -> Option<Length> {
        let (graph, mut all) = (self.graph, Length::default());
        for node in graph.top_down(region) {
            let own = match graph.op(node) {
                _ if !self.holders.contains(&node) => continue,
                Some(_) => Length { fixed: 1, open: Vec::new() },
                None if graph.is_theta(node) => deeper(|| self.theta(node))?,
                None => deeper(|| self.gamma(node))?,
            };
            all.fixed = all.fixed.checked_add(own.fixed)?;
            all.open.extend(own.open);
        }
        Some(all)
    }

    fn theta(&mut self, theta: Node) -> Option<Length> {
        let (counted, once) =
            (CountedLoop::new(self.graph, theta)?, self.region(self.graph.body(theta))?);
        let factor = match (counted.count, once.as_constant()) {
            (Some(count), Some(each)) => {
                return Some(Length { fixed: count.checked_mul(each)?, open: Vec::new() });
            }
            (Some(count), None) => Factor::Count(count),
            (None, _) => Factor::Trips(self.trips(&counted)?),
        };
        Some(Length { fixed: 0, open: vec![(factor, once)] })
    }

    fn gamma(&mut self, gamma: Node) -> Option<Length> {
        let graph = self.graph;
        let mut arms: Vec<Length> =
            graph.regions(gamma).iter().map(|&arm| self.region(arm)).collect::<Option<_>>()?;
        if arms.iter().all(|arm| arm.equals(graph, &arms[0])) {
            return arms.pop();
        }
        let used = arms.into_iter().enumerate().filter(|it| it.1.as_constant() != Some(0));
        let open = used.map(|(arm, length)| (Factor::Arm(graph.input(gamma, 0), arm), length));
        Some(Length { fixed: 0, open: open.collect() })
    }

    fn trips(&mut self, counted: &CountedLoop) -> Option<Trips> {
        let (graph, reach, ends) =
            (self.graph, counted.reach()?, [counted.start, counted.compared[1]]);
        let [start, bound] = if graph.ty(counted.start) == Type::PTR {
            let [start, bound] = ends.map(|it| self.forms.address(it));
            (start.base == bound.base).then_some([start.offset, bound.offset])?
        } else {
            ends.map(|it| self.forms.integer(it, reach.is_signed))
        };
        let beyond = counted.step.signum() * i64::from(reach.is_ordered && !reach.is_strict);
        let cannot_wrap =
            reach.is_ordered && start.as_constant().is_some_and(|it| (0..=1).contains(&it));
        let distance = bound.plus(-1, &start)?;
        Some(Trips {
            distance: distance
                .plus(1, &Affine::constant(i128::from(beyond) - i128::from(reach.lead)))?,
            step: counted.step,
            is_ordered: reach.is_ordered,
            width: bit_width(graph, counted.start).filter(|_| !cannot_wrap),
        })
    }
}
