//! Rewrites each region's integer arithmetic into the cheapest form that the rules can reach.
//!
//! `space` puts the region into an e-graph, `explore` grows that by the rules, `extract` chooses
//! from it by the `model` of cost, and this file changes the nodes whose choice is new.

mod explore;
mod extract;
mod model;
mod space;

use egg::{Id, Language};
use hashbrown::HashMap;

use self::extract::Choices;
pub use self::model::CostModel;
pub(crate) use self::space::PINNED;
use self::space::{Space, Term};
use super::statistics::Firings;
use crate::analysis::Analyses;
use crate::device::Device;
use crate::ir::{Graph, Location, Node, Region, Use, Value, Values};
use crate::rules::{Index, RuleSet, library};

/// What a pipeline tells the pass.
#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub model: CostModel,
    pub device: Device,
    pub rules: Vec<RuleSet>,
}

pub(super) fn run(
    graph: &mut Graph,
    functions: &[Node],
    settings: &Settings,
    analyses: &Analyses,
    firings: &mut Firings,
) {
    let mut rules: Vec<&Index> = settings.rules.iter().map(|set| &set.0).collect();
    rules.extend([library::peepholes(), library::alternatives()]);
    rules.extend((settings.model != CostModel::Instructions).then(library::for_back_ends));
    rules.extend((settings.model == CostModel::Hardware).then(library::for_circuits));
    // Facts on the old graph stay good, for a rewrite only turns poison into values.
    for &function in functions {
        for region in graph.regions_within(graph.body(function)) {
            let Some(mut space) = Space::of(graph, region) else { continue };
            if explore::grow(&mut space, &rules, graph, analyses, firings)
                && let Some(choices) = extract::improve(&space, settings.model, &settings.device)
            {
                Writer::new(graph, region, &space, &choices).write();
            }
        }
    }
}

struct Writer<'a> {
    graph: &'a mut Graph,
    region: Region,
    space: &'a Space,
    choices: &'a Choices,
    /// The nodes that there already are. They keep their names, notes and places.
    existing: HashMap<Term, Node>,
    values: HashMap<Id, Value>,
}

impl<'a> Writer<'a> {
    fn new(graph: &'a mut Graph, region: Region, space: &'a Space, choices: &'a Choices) -> Self {
        let existing = space
            .members
            .iter()
            .rev()
            .map(|member| (space.canonical(member.term), member.node))
            .collect();
        Writer { graph, region, space, choices, existing, values: HashMap::new() }
    }

    fn write(mut self) {
        for member in self.space.members.iter().filter(|member| !member.outside.is_empty()) {
            let old = self.graph.output(member.node, 0);
            let new =
                self.value(self.space.egraph.find(member.class), self.graph.location(member.node));
            if self.graph.name(new).is_none() && self.graph.constant(new).is_none() {
                self.graph.set_name(new, self.graph.name(old));
            }
            member
                .outside
                .iter()
                .filter(|_| new != old)
                .for_each(|&user| self.graph.set_origin(user, new));
        }
    }

    fn value(&mut self, root: Id, location: Option<Location>) -> Value {
        let mut pending = vec![root];
        while let Some(&class) = pending.last() {
            let term = self.choices.of(class);
            match term.children().iter().find(|child| !self.values.contains_key(*child)) {
                Some(&child) => pending.push(child),
                None if self.values.contains_key(&class) => _ = pending.pop(),
                None => {
                    let value = self.make(term, location);
                    self.values.insert(class, value);
                }
            }
        }
        self.values[&root]
    }

    fn make(&mut self, term: Term, location: Option<Location>) -> Value {
        let operands: Values = term.children().iter().map(|child| self.values[child]).collect();
        let graph = &mut *self.graph;
        match (term, self.existing.get(&term)) {
            (Term::Leaf { value, .. }, _) => value,
            (Term::Refines { .. }, _) => operands[0],
            (Term::Constant(known), _) => {
                let ty = graph.types_mut().int(known.width);
                graph.add_int(self.region, ty, known.bits.into())
            }
            (_, Some(&node)) => {
                for (index, &new) in operands.iter().enumerate() {
                    let old = graph.input(node, index);
                    if old != new && graph.constant(old).is_none() {
                        graph.set_origin(Use::Input(node, index as u32), new);
                    }
                }
                graph.output(node, 0)
            }
            (Term::Apply { instruction, width, .. }, None) => {
                let op = instruction.opcode.op(graph.types_mut().int(width));
                let node = graph.add_op(self.region, op, &operands);
                graph.set_flags(node, instruction.flags);
                graph.set_location(node, location);
                graph.output(node, 0)
            }
        }
    }
}
