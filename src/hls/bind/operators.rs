//! Lets products, and shifts by a variable, share an operator where that is smaller and still in time.

use slotmap::SecondaryMap;

use super::Occupancy;
use crate::device::Price;
use crate::hls::schedule::{Schedule, Slack};
use crate::hls::timing::{Clock, shareable, width};
use crate::ir::{BinaryOp, Graph, Node};

/// A node looks for company among so many of the latest operators.
const LOOK_BACK: usize = 256;

#[derive(Clone)]
struct Unit {
    op: BinaryOp,
    /// The bits of the operands, and of the result.
    widths: [u32; 3],
    slack: Slack,
    users: Vec<Node>,
}

/// The number of the operator, for each node that has company.
pub(super) fn bind(
    graph: &Graph,
    schedule: &Schedule,
    occupancy: &mut Occupancy,
    clock: Clock,
) -> SecondaryMap<Node, u32> {
    let mut own: Vec<Unit> =
        graph.nodes_within(graph.root()).filter_map(|it| Unit::of(graph, schedule, it)).collect();
    // Those with like timing then come together, and leave each other the most room.
    own.sort_by_key(|unit| std::cmp::Reverse((unit.slack.is_rationed, unit.slack.arrival)));
    let mut units: Vec<Unit> = Vec::new();
    for unit in own {
        let host = units.iter_mut().rev().take(LOOK_BACK).find_map(|host| {
            let both = host.with(&unit, clock)?;
            (!host.users.iter().any(|&it| occupancy.may_meet(it, unit.users[0])))
                .then_some((host, both))
        });
        match host {
            Some((host, both)) => *host = both,
            None => units.push(unit),
        }
    }
    let shared = units.into_iter().filter(|unit| unit.users.len() > 1).zip(0..);
    shared
        .flat_map(|(unit, number)| unit.users.into_iter().map(move |node| (node, number)))
        .collect()
}

impl Unit {
    /// In the first stage of a loop or an arm, whether a token is there may hang on logic outside.
    fn of(graph: &Graph, schedule: &Schedule, node: Node) -> Option<Unit> {
        let is_outermost =
            graph.owner(graph.parent(node)).is_some_and(|it| graph.symbol(it).is_some());
        let slack =
            *schedule.slacks.get(node).filter(|_| is_outermost || schedule.cycles[node] > 0)?;
        let values = [graph.input(node, 0), graph.input(node, 1), graph.output(node, 0)];
        let widths = values.map(|value| width(graph, graph.ty(value)));
        Some(Unit { op: shareable(graph, node)?, widths, slack, users: vec![node] })
    }

    /// The operator that serves both, if it pays and is in time.
    fn with(&self, other: &Unit, clock: Clock) -> Option<Unit> {
        let is_alike =
            self.op == other.op && (self.op == BinaryOp::Mul || self.widths == other.widths);
        let widths = is_alike.then(|| [0, 1, 2].map(|it| self.widths[it].max(other.widths[it])))?;
        let slack = Slack {
            arrival: self.slack.arrival.max(other.slack.arrival),
            deadline: self.slack.deadline.min(other.slack.deadline),
            is_rationed: self.slack.is_rationed || other.slack.is_rationed,
        };
        let both =
            Unit { op: self.op, widths, slack, users: [&self.users[..], &other.users].concat() };
        let fits = clock.device.dsp().is_none_or(|dsp| {
            self.op != BinaryOp::Mul || widths[0].min(widths[1]) <= dsp.bits()[1]
        });
        let price = both.price(clock);
        let pays = self.slack.is_rationed && other.slack.is_rationed
            || price.luts < self.price(clock).luts + other.price(clock).luts;
        (fits && pays && slack.arrival + price.delay <= slack.deadline).then_some(both)
    }

    fn price(&self, clock: Clock) -> Price {
        let [a, b, result] = self.widths;
        let (own, chosen) = match self.op {
            BinaryOp::Mul => (clock.product([a, b], result), a + b),
            _ => (clock.device.shifter(a, b), a + a.ilog2() + 1),
        };
        let choice = clock.device.selector(chosen, self.users.len() as u32);
        Price { delay: choice.delay + own.delay, luts: choice.luts + own.luts }
    }
}
