//! Lets the targets of a wide branch share the variables of their phis.
//!
//! A gamma has a result in every arm for each variable that any arm writes, so a variable for each
//! target would be quadratic. Only one edge is under way at a time, so one set of them serves all.

use hashbrown::HashMap;

use super::cfg::{Action, EdgeId, Function, Instruction, Operand, Var};
use crate::ir::Type;
use crate::llvm::flow::Flow;

/// The most joins after one branch that keep their own variables.
pub(super) const MOST_JOINS: usize = 12;

pub(super) fn share_phis(function: &mut Function, flow: &Flow, is_header: &[bool]) {
    let count = function.blocks.len();
    let is_join =
        |&to: &usize| to != Function::EXIT && !is_header[to] && flow.predecessors[to].len() > 1;
    // A join is after the branches that lead straight to it, and after the one that dominates it.
    let (mut dominated, mut is_crowded) = (vec![0; count], vec![false; count]);
    for &block in &flow.order {
        dominated[flow.dominator[block]] += usize::from(is_join(&block));
        let joins = function.blocks[block].edges.iter().map(|edge| edge.target).filter(is_join);
        if joins.clone().count() > MOST_JOINS {
            joins.for_each(|join| is_crowded[join] = true);
        }
    }
    let mut shared = Shared::default();
    for join in flow.order.iter().copied().filter(is_join) {
        if is_crowded[join] || dominated[flow.dominator[join]] > MOST_JOINS {
            shared.use_for(function, join, &flow.predecessors[join]);
        }
    }
}

/// The shared variables, by their type and their number among those of that type.
#[derive(Default)]
pub(super) struct Shared(HashMap<(Option<Type>, usize), Var>);

impl Shared {
    /// Makes `edges`, which are all those into `block`, write shared variables for it to read.
    pub fn use_for(&mut self, function: &mut Function, block: usize, edges: &[EdgeId]) {
        let (mut counts, mut reads) = (HashMap::new(), Vec::new());
        let (from, edge) = edges[0];
        for (index, (phi, _)) in
            function.blocks[from].edges[edge].copies.clone().into_iter().enumerate()
        {
            let ty = function.variables[phi.index()].ty;
            let number = *counts.entry(ty).and_modify(|count| *count += 1).or_insert(0);
            let variable = *self.0.entry((ty, number)).or_insert_with(|| function.variable(ty));
            for &(from, edge) in edges {
                function.blocks[from].edges[edge].copies[index].0 = variable;
            }
            let read = Instruction::new(Action::Copy, &[Operand::Var(variable)]);
            reads.push(Instruction { result: Some(phi), ..read });
        }
        function.blocks[block].instructions.splice(..0, reads);
    }
}
