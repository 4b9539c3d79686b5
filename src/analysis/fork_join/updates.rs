//! Recognizes `*p = *p op x` in any spelling, by taking the cell as the state of a recurrence.

use hashbrown::HashMap;

use super::cone::{Order, Reach};
use super::operator::Operator;
use super::recurrence::{Group, Source};
use crate::analysis::Ranges;
use crate::analysis::flow::{decider, passed_from};
use crate::analysis::memory::Pointers;
use crate::analysis::nest::is_same_address;
use crate::ir::{Graph, Node, Op, Type, Use};

/// How many other accesses may stand between the load and the store.
const FARTHEST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Update {
    pub load: Node,
    pub store: Node,
    pub operator: Operator,
    pub ty: Type,
}

pub(super) struct Updates<'a> {
    pub graph: &'a Graph,
    pub order: &'a Order,
    pub ranges: &'a Ranges,
    pub pointers: &'a Pointers,
    pub theta: Node,
}

impl Updates<'_> {
    /// The update that `access` is the load or the store of.
    pub(super) fn of(&self, access: Node) -> Option<Update> {
        let graph = self.graph;
        let load =
            if let Op::Store(_) = graph.op(access)? { self.load_of(access)? } else { access };
        let &Op::Load(ty, how) = graph.op(load)? else { return None };
        let cell = graph.output(load, 0);
        let reach = Reach::new(graph, self.order, self.theta, vec![cell]);
        let store = self.only_effect(&reach).filter(|store| [load, *store].contains(&access))?;
        let is_whole = matches!(graph.op(store)?, Op::Store(_))
            && graph.types().width(ty).is_some()
            && graph.ty(graph.input(store, 1)) == ty
            && u64::from(how.align) >= graph.types().size(ty);
        if !is_whole || self.load_of(store) != Some(load) {
            return None;
        }
        let (region, holds) = (graph.parent(load), |value| reach.members.contains(&value));
        let (ranges, inner) = (self.ranges, &HashMap::new());
        let source =
            Source { graph, ranges, region, holds: &holds, is_original: &|_| false, inner };
        let next = vec![graph.input(store, 1)];
        let operator = Group { source, state: vec![cell], next, count: u64::MAX }.operator()?;
        Some(Update { load, store, operator, ty })
    }

    /// The one node through which the values of `reach` have any effect.
    fn only_effect(&self, reach: &Reach) -> Option<Node> {
        let graph = self.graph;
        let is_state = |&var: &usize| graph.ty(graph.loop_var(self.theta, var).argument).is_state();
        if !reach.readers.iter().all(is_state) {
            return None;
        }
        let mut effects = Vec::new();
        for &value in reach.members.iter().filter(|&&value| !graph.ty(value).is_state()) {
            for &user in graph.users(value) {
                match user {
                    Use::Input(node, _) if graph.is_theta(node) => return None,
                    Use::Result(region, 0) if graph.is_theta(graph.owner(region)?) => return None,
                    Use::Input(node, 0) if graph.is_gamma(node) => {
                        let arms = graph.regions(node).iter();
                        effects.extend(arms.flat_map(|&arm| graph.nodes_within(arm)));
                    }
                    Use::Input(node, _) => effects.push(node),
                    Use::Result(..) => {}
                }
            }
        }
        effects.retain(|&node| !graph.is_gamma(node) && !graph.is_speculatable(node));
        let first = *effects.first()?;
        effects.iter().all(|&node| node == first).then_some(first)
    }

    /// The load of the cell that `store` writes, in its region or around it, with no write between.
    fn load_of(&self, store: Node) -> Option<Node> {
        let graph = self.graph;
        let (pointer, mut state) = (graph.input(store, 0), graph.input(store, 2));
        let target = self.pointers.target(pointer);
        for _ in 0..FARTHEST {
            let Some(node) = graph.producer(state) else {
                let (gamma, input) = graph.entry_input(state).filter(|it| graph.is_gamma(it.0))?;
                state = graph.input(gamma, input);
                continue;
            };
            if graph.is_gamma(node) && decider(graph, state).is_none() {
                state = passed_from(graph, state)[0];
                continue;
            }
            state = match graph.op(node)? {
                Op::Load(..)
                    if is_same_address(graph, self.ranges, graph.input(node, 0), pointer) =>
                {
                    return Some(node);
                }
                Op::Load(..) => graph.input(node, 1),
                Op::Store(_) if !self.pointers.target(graph.input(node, 0)).may_overlap(target) => {
                    graph.input(node, 2)
                }
                _ => return None,
            };
        }
        None
    }
}
