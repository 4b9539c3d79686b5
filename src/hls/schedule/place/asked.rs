//! What pragmas ask of a region's schedule: an interval, no overlap, or few operators.

use hashbrown::HashMap;

use super::Placer;
use super::rations::{Need, Ration};
use crate::hls::pragmas::{self, Pipelining};
use crate::hls::quotas::Quota;
use crate::hls::schedule::Cause;
use crate::hls::schedule::orders::{Event, Recurrence};
use crate::hls::schedule::teams;
use crate::hls::timing::{registers, shareable, width};
use crate::ir::{BinaryOp, Hardware, Node};

/// What a product, a shift or a use of a pipelined function needs.
const ONCE: Need = Need { copies: 1, cycles: 1 };

impl Placer<'_> {
    /// Adds the recurrences and the rations that must hold, whatever they cost.
    pub(super) fn follow_pragmas(&mut self, recurrences: &mut Vec<Recurrence>) {
        let last = match self
            .graph
            .owner(self.region)
            .and_then(|it| pragmas::pipelining(self.graph, it))
        {
            Some(Pipelining::Off) => Some(Event::End),
            _ => (self.least > 1).then_some(Event::Cycle(self.least - 1)),
        };
        recurrences.extend(last.map(|it| recurrence(vec![Event::Start], vec![it], Cause::Asked)));
        for quota in self.context.quotas.iter().filter(|it| it.users.len() > it.copies as usize) {
            let sharers = (quota.users.len() as u32).div_ceil(quota.copies);
            self.ration(self.needs(quota), (quota.copies, sharers), recurrences);
        }
    }

    /// In a loop that is given time, the products take turns as far as that keeps the `interval`.
    pub(super) fn share_products(&mut self, recurrences: &mut Vec<Recurrence>, interval: u32) {
        let is_free = |node: &Node| {
            shareable(self.graph, *node) == Some(BinaryOp::Mul)
                && !self.rations.muxes.contains_key(node)
        };
        let needs: HashMap<Node, Need> =
            self.graph.nodes(self.region).filter(is_free).map(|it| (it, ONCE)).collect();
        let (demand, before) = (needs.len() as u32, (recurrences.len(), self.rations.list.len()));
        if demand < 2 || self.least == 1 {
            return;
        }
        let doubled = std::iter::successors(Some(demand.div_ceil(interval)), |it| Some(2 * it));
        for copies in doubled.take_while(|&it| it < demand) {
            self.ration(needs.clone(), (copies, demand.div_ceil(copies)), recurrences);
            if self.settles(recurrences, interval) {
                return;
            }
            recurrences.truncate(before.0);
            self.rations.list.truncate(before.1);
            self.rations.muxes.retain(|node, _| !needs.contains_key(node));
        }
        self.settles(recurrences, interval);
    }

    /// The cycles that must take their time, even if nothing happens in them.
    pub(super) fn asked_stages(&self) -> impl Iterator<Item = u32> {
        let held = self
            .order
            .iter()
            .map(|&(node, _)| (self.schedule.cycles[node], registers(self.graph, node)));
        held.flat_map(|(cycle, held)| cycle..cycle + held).chain(0..self.least)
    }

    /// The first cycle from `earliest` on in which a product or shift has its operator.
    pub(super) fn turn(&mut self, node: Node, earliest: u32) -> u32 {
        // Nothing can share in the first stage of a loop or an arm.
        let is_inner =
            self.graph.owner(self.region).is_some_and(|it| self.graph.symbol(it).is_none());
        let held = self.held_nodes.get(&node).copied().unwrap_or(0);
        self.rations.take(node, earliest.max(held).max(is_inner.into()))
    }

    /// The cycles from the start of `node` until it can start again.
    fn busy(&self, node: Node) -> u32 {
        1 + match self.graph.hardware(node) {
            Some(Hardware::Divide(_)) => self.division_latency(node),
            _ => self.schedule.exits.get(node).and_then(|it| it.last()).map_or(0, |it| it.delay),
        }
    }

    /// What each node of the region needs of `quota`, itself or inside.
    fn needs(&self, quota: &Quota) -> HashMap<Node, Need> {
        let (graph, mut needs) = (self.graph, HashMap::new());
        for &user in &quota.users {
            if let Some(node) = graph.ancestors(user).find(|&it| graph.parent(it) == self.region)
                // Tasks that wait for each other cannot take turns.
                && teams::mates(&self.teams, &node).len() == 1
            {
                let need = needs.entry(node).or_insert(Need { copies: 0, cycles: self.busy(node) });
                need.copies = quota.copies.min(need.copies + 1);
            }
        }
        needs
    }

    /// Each of the `copies` serves about so many `sharers`, here and elsewhere.
    fn ration(
        &mut self,
        needs: HashMap<Node, Need>,
        (copies, sharers): (u32, u32),
        recurrences: &mut Vec<Recurrence>,
    ) {
        let graph = self.graph;
        for &node in needs.keys().filter(|&&it| shareable(graph, it).is_some()) {
            let bits = graph.inputs(node).map(|it| width(graph, graph.ty(it))).sum();
            // The uses may not come out even.
            self.rations.muxes.insert(node, self.clock.device.selector(bits, 2 * sharers).delay);
        }
        if needs.values().map(|it| it.copies).sum::<u32>() <= copies {
            return;
        }
        let is_cyclic = self.is_regular && needs.values().all(|it| it.cycles == 1);
        if self.repeats && !is_cyclic {
            let events = needs
                .iter()
                .map(|(&node, need)| (Event::Node(node, 0), Event::Node(node, need.cycles - 1)));
            let (firsts, lasts) = events.unzip();
            recurrences.push(recurrence(firsts, lasts, Cause::Operators));
        }
        self.rations.list.push(Ration { copies, needs, is_cyclic });
    }
}

fn recurrence(firsts: Vec<Event>, lasts: Vec<Event>, cause: Cause) -> Recurrence {
    Recurrence { firsts, lasts, distance: 1, cause }
}
