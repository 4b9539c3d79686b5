//! Finds integers that keep given distances and have the least weighted sum of differences. That
//! gives both the rows and the positions along them, as in Gansner, Koutsofios, North and Vo's
//! "A technique for drawing directed graphs".
//!
//! This is the network simplex method. A spanning tree of tight constraints fixes all values. Each
//! step moves the subtree that gains most from it, until another constraint becomes tight. Every
//! step keeps all constraints, so running out of steps only costs beauty.

use petgraph::algo::toposort;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

/// Every step leaves a valid layout, so stopping here only leaves some edges longer.
const MOST_STEPS: usize = 2000;
/// The most steps times constraints.
const MOST_WORK: usize = 1 << 23;

/// `high - low` is at least `distance`, and each unit of it costs `weight`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Constraint {
    pub low: usize,
    pub high: usize,
    pub distance: i64,
    pub weight: i64,
}

/// The values of `count` variables, none negative. The constraints must form no cycle.
pub(super) fn solve(count: usize, mut constraints: Vec<Constraint>) -> Vec<i64> {
    let floor = |high| Constraint { low: count, high, distance: 0, weight: 0 };
    constraints.extend((0..count).map(floor));
    let mut tree = Tree::new(count, &constraints);
    for _ in 0..MOST_STEPS.min(MOST_WORK / (constraints.len() + 1)) {
        if !tree.improve() {
            break;
        }
    }
    tree.values.truncate(count);
    tree.values
}

struct Tree<'a> {
    constraints: &'a [Constraint],
    /// The last variable, which stays 0.
    root: usize,
    values: Vec<i64>,
    /// For each other variable, the tight constraint that leads towards the root.
    links: Vec<usize>,
    /// What raising each variable by one gains.
    pulls: Vec<i64>,
}

impl<'a> Tree<'a> {
    /// Each variable is as low as it can be.
    fn new(root: usize, constraints: &'a [Constraint]) -> Self {
        let (values, pulls) = (vec![0; root + 1], vec![0; root + 1]);
        let mut tree = Tree { constraints, root, values, pulls, links: vec![usize::MAX; root] };
        let graph =
            DiGraph::<(), (), usize>::from_edges(constraints.iter().map(|c| (c.low, c.high)));
        let order = toposort(&graph, None).expect("the constraints form no cycle");
        for edge in order.into_iter().flat_map(|low: NodeIndex<usize>| graph.edges(low)) {
            let Constraint { low, high, distance, weight } = constraints[edge.id().index()];
            if tree.links[high] == usize::MAX || tree.values[low] + distance > tree.values[high] {
                (tree.values[high], tree.links[high]) =
                    (tree.values[low] + distance, edge.id().index());
            }
            tree.pulls[low] += weight;
            tree.pulls[high] -= weight;
        }
        tree
    }

    fn parent(&self, variable: usize) -> usize {
        let Constraint { low, high, .. } = self.constraints[self.links[variable]];
        if low == variable { high } else { low }
    }

    /// All variables but the root, each before its parent.
    fn upwards(&self) -> Vec<usize> {
        let mut children = vec![0u32; self.root + 1];
        (0..self.root).for_each(|variable| children[self.parent(variable)] += 1);
        let mut order: Vec<usize> = (0..self.root).filter(|&leaf| children[leaf] == 0).collect();
        for next in 0..self.root {
            let parent = self.parent(order[next]);
            children[parent] -= 1;
            if children[parent] == 0 && parent != self.root {
                order.push(parent);
            }
        }
        order
    }

    /// Takes one step, unless the values are the best.
    fn improve(&mut self) -> bool {
        let (order, mut pulls) = (self.upwards(), self.pulls.clone());
        order.iter().for_each(|&variable| pulls[self.parent(variable)] += pulls[variable]);
        let direction =
            |top: usize| if self.constraints[self.links[top]].high == top { 1 } else { -1 };
        let gain = |&top: &usize| pulls[top] * direction(top);
        let Some(top) = (0..self.root).max_by_key(gain).filter(|top| gain(top) > 0) else {
            return false;
        };
        let direction = direction(top);

        let mut moves = vec![false; self.root + 1];
        order.iter().rev().for_each(|&each| moves[each] = each == top || moves[self.parent(each)]);
        let obstacles = self.constraints.iter().enumerate().filter_map(|(link, c)| {
            let (near, far) = if direction > 0 { (c.low, c.high) } else { (c.high, c.low) };
            let slack = || self.values[c.high] - self.values[c.low] - c.distance;
            (moves[near] && !moves[far]).then(|| (slack(), link, near))
        });
        let (slack, mut link, mut near) = obstacles.min().expect("what pulls is also in the way");
        order
            .iter()
            .filter(|&&each| moves[each])
            .for_each(|&each| self.values[each] += direction * slack);

        // The subtree now hangs from the obstacle, so the links up to its old top turn around.
        loop {
            let parent = self.parent(near);
            link = std::mem::replace(&mut self.links[near], link);
            if near == top {
                return true;
            }
            near = parent;
        }
    }
}
