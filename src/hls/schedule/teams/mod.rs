//! Starts the tasks that queues connect in one stage, and sizes those queues.
//!
//! The stage holds its token until all of them have run, so no task waits for another but at a
//! queue. `depths` has the argument that they cannot all wait at once.

mod depths;
mod scripts;
mod trial;

use std::collections::BTreeMap;

use hashbrown::HashSet;
use petgraph::unionfind::UnionFind;

use self::scripts::Link;
use super::{Context, Schedule};
use crate::ir::{Graph, Node, Region};

/// Gammas and thetas of one region that run side by side.
#[derive(Default)]
pub(super) struct Team {
    pub tasks: Vec<Node>,
    links: Vec<Link>,
}

impl Context<'_> {
    pub(super) fn teams(&self, region: Region) -> Vec<Team> {
        let user = |memory: usize| {
            let group = self.memories.list[memory].group?;
            self.graph.nodes(region).find(|&node| self.groups[node].contains(&group))
        };
        let (mut tasks, mut links) = (indexmap::IndexSet::<Node>::new(), Vec::new());
        for (number, fifo) in self.memories.fifos.iter().enumerate().filter(|it| !it.1.is_ordered) {
            if let Some(ends) = user(fifo.tail).zip(user(fifo.head)).filter(|(a, b)| a != b) {
                links.push((number, fifo, [ends.0, ends.1].map(|it| tasks.insert_full(it).0)));
            }
        }
        let (mut company, mut teams) = (UnionFind::new(tasks.len()), BTreeMap::<_, Team>::new());
        links.iter().for_each(|&(.., [writer, reader])| _ = company.union(writer, reader));
        let enrol = |(index, &task): (usize, &Node)| {
            let own = &mut teams.entry(company.find(index)).or_default().tasks;
            own.push(task);
            own.len() - 1
        };
        let places: Vec<usize> = tasks.iter().enumerate().map(enrol).collect();
        for (number, fifo, ends) in links {
            let link = Link { number, tasks: ends.map(|it| places[it]), fifo: fifo.clone() };
            teams.entry(company.find(ends[0])).or_default().links.push(link);
        }
        teams.into_values().collect()
    }

    /// Gives the queues of `team` their depths, and its tasks the time that they wait at them.
    pub(super) fn size_team(&self, schedule: &mut Schedule, team: &Team) {
        let scripts = |links: &[Link]| {
            Vec::from_iter(team.tasks.iter().map(|&task| self.script(schedule, task, links)))
        };
        let (depths, lags) = depths::choose(&team.links, scripts);
        schedule.depths.extend(team.links.iter().map(|link| link.number).zip(depths));
        schedule.lags.extend(team.tasks.iter().copied().zip(lags));
    }
}

/// Those that start with `node`, itself among them.
pub(super) fn mates<'a>(teams: &'a [Team], node: &'a Node) -> &'a [Node] {
    let own = teams.iter().find(|team| team.tasks.contains(node));
    own.map_or(std::slice::from_ref(node), |team| &team.tasks)
}

/// The nodes of `region`, each after those that it or one of its mates uses.
pub(super) fn top_down(graph: &Graph, region: Region, teams: &[Team]) -> Vec<Node> {
    let (mut rest, mut order, mut placed) = (graph.top_down(region), Vec::new(), HashSet::new());
    if teams.is_empty() {
        return rest;
    }
    while !rest.is_empty() {
        let before = rest.len();
        rest.retain(|node| {
            let inputs = mates(teams, node).iter().flat_map(|&mate| graph.inputs(mate));
            let waits = inputs.filter_map(|it| graph.producer(it)).any(|it| !placed.contains(&it));
            if !waits {
                placed.insert(*node);
                order.push(*node);
            }
            waits
        });
        assert!(rest.len() < before, "no task uses what one of its team gives");
    }
    order
}
