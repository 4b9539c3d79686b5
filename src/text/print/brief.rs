//! Single operations and constants as the text spells them.

use std::fmt;

use super::Printer;
use crate::ir::{Constant, Graph, Node, Op, Type};

pub(crate) struct Brief<'g>(Printer<'g>);

impl<'g> Brief<'g> {
    pub(crate) fn new(graph: &'g Graph) -> Self {
        Brief(Printer::new(graph))
    }

    /// The name, with a comparison's condition and the like.
    pub(crate) fn head(&mut self, op: &Op) -> String {
        op.name().to_owned() + &self.take(|printer| printer.modes(op))
    }

    /// All but the operands and their types.
    pub(crate) fn full(&mut self, node: Node, op: &Op) -> String {
        let graph = self.0.graph;
        op.name().to_owned()
            + &self.take(|printer| {
                printer.words(graph.flags(node))?;
                printer.modes(op)?;
                printer.details(op, &graph.inputs(node).collect::<Vec<_>>())
            })
    }

    /// All but the operands.
    pub(crate) fn typed(&mut self, node: Node, op: &Op) -> String {
        let (graph, full) = (self.0.graph, self.full(node, op));
        let outputs =
            graph.types().display_list(graph.outputs(node).iter().map(|&it| graph.ty(it)));
        let own = match *op {
            Op::Const(ty, ref constant) => self.constant(ty, constant),
            Op::Gep(ty) | Op::Alloca { ty, .. } | Op::Call(ty) => {
                graph.types().display(ty).to_string()
            }
            _ => String::new(),
        };
        format!("{full} {own} -> {outputs}")
    }

    pub(crate) fn constant(&mut self, ty: Type, constant: &Constant) -> String {
        self.take(|printer| printer.constant(ty, constant))
    }

    fn take(&mut self, write: impl FnOnce(&mut Printer<'g>) -> fmt::Result) -> String {
        write(&mut self.0).expect("a string accepts all text");
        std::mem::take(&mut self.0.out)
    }
}
