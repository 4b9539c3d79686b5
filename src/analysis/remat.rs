//! Which values can be computed anew wherever they are needed, after Briggs, Cooper and Torczan.
//!
//! Each value starts *unknown*, and may fall to *recomputable by this formula* and then to *not
//! recomputable*. Formulas are made of constants, addresses of symbols, and operations on those
//! that cannot trap. A port passes a tag on, and where paths meet it survives only if the formulas
//! are equal. Whatever takes a state, such as an input or a load, is never recomputed.

use hashbrown::DefaultHashBuilder;
use indexmap::IndexMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::calls::lambdas;
use super::flow::passed_to;
use crate::ir::{Flags, Graph, Node, Notes, Op, Use, Value};

/// The most operations in a formula, constants included.
const SIZE: usize = 8;

/// A [`Formula`]. Equal formulas have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FormulaId(u32);

/// How to compute a value from what is always at hand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    /// The address of a symbol, as an argument of the function.
    Symbol(Value),
    Operation {
        op: Op,
        flags: Flags,
        notes: Notes,
        operands: SmallVec<[FormulaId; 2]>,
    },
}

/// The tag of every value in a function.
#[derive(Default)]
pub(crate) struct Recomputable {
    /// An unknown value has no entry, and one that is not recomputable has `None`.
    tags: SecondaryMap<Value, Option<FormulaId>>,
    /// Each with its size.
    formulas: IndexMap<Formula, usize, DefaultHashBuilder>,
}

impl Recomputable {
    pub(crate) fn new(graph: &Graph) -> Recomputable {
        let (mut this, mut pending) = (Recomputable::default(), Vec::new());
        for body in lambdas(graph).into_iter().map(|lambda| graph.body(lambda)) {
            for &argument in graph.arguments(body) {
                let symbol =
                    graph.entry_input(argument).map(|_| this.intern(Formula::Symbol(argument), 0));
                pending.push((argument, symbol));
            }
            for node in graph.nodes_within(body).filter(|&node| graph.op(node).is_some()) {
                this.evaluate(graph, node, &mut pending);
            }
        }
        while let Some((value, tag)) = pending.pop() {
            let tag = match this.tags.get(value) {
                Some(&known) if known == tag || known.is_none() => continue,
                Some(_) => None,
                None => tag,
            };
            this.tags.insert(value, tag);
            for &user in graph.users(value) {
                match user {
                    Use::Input(node, _) if graph.op(node).is_some() => {
                        this.evaluate(graph, node, &mut pending)
                    }
                    _ => pending.extend(passed_to(graph, user).into_iter().map(|to| (to, tag))),
                }
            }
        }
        this
    }

    /// The formula of `value`, if it is recomputable.
    pub(crate) fn formula_of(&self, value: Value) -> Option<FormulaId> {
        *self.tags.get(value)?
    }

    pub(crate) fn formula(&self, id: FormulaId) -> &Formula {
        self.formulas.get_index(id.0 as usize).expect("the id is from this analysis").0
    }

    /// Tags the outputs of a simple node, unless an operand is still unknown.
    fn evaluate(
        &mut self,
        graph: &Graph,
        node: Node,
        pending: &mut Vec<(Value, Option<FormulaId>)>,
    ) {
        // Two freezes of one poison may differ.
        let op = graph.op(node).filter(|&op| *op != Op::Freeze && graph.is_speculatable(node));
        let op = op.filter(|_| graph.outputs(node).len() == 1 && graph.inputs(node).len() < SIZE);
        let Some(op) = op.filter(|_| !graph.ty(graph.output(node, 0)).is_state()) else {
            return pending.extend(graph.outputs(node).iter().map(|&output| (output, None)));
        };
        let operands = graph.inputs(node).filter(|&operand| Some(operand) != graph.anchor(node));
        let Some(tags) = operands.map(|v| self.tags.get(v).copied()).collect::<Option<Vec<_>>>()
        else {
            return;
        };
        let formula = tags.into_iter().collect::<Option<SmallVec<_>>>().and_then(|operands| {
            let size = 1 + operands
                .iter()
                .map(|id: &FormulaId| self.formulas[id.0 as usize])
                .sum::<usize>();
            let (op, flags, notes) = (op.clone(), graph.flags(node), graph.notes(node));
            (size <= SIZE)
                .then(|| self.intern(Formula::Operation { op, flags, notes, operands }, size))
        });
        pending.push((graph.output(node, 0), formula));
    }

    fn intern(&mut self, formula: Formula, size: usize) -> FormulaId {
        FormulaId(self.formulas.insert_full(formula, size).0 as u32)
    }
}
