//! Operands, and the pure operations on them.

use super::{Result, Walker, Words};
use crate::ir::{Graph, Node, Op, Type, Value};
use crate::prove::model::{Function, Sort, Word};
use crate::prove::programs::BEFORE;
use crate::prove::words::Algebra;

impl Walker<'_> {
    /// The value at a use. An edit keeps most nodes, so the leader's `twin` is a likely match.
    pub(super) fn operand(
        &mut self,
        value: Value,
        twin: impl FnOnce(&Graph) -> Option<Value>,
    ) -> Word {
        let (own, before) = (self.get(value), self.programs.graphs[BEFORE]);
        if self.leads || !self.programs.is_edit {
            return own;
        }
        let ty = self.graph().ty(value);
        let twin = twin(before).filter(|&twin| before.ty(twin) == ty && ty != Type::MEM);
        match twin.and_then(|twin| self.values[BEFORE].get(&(self.at.frame, twin)).copied()) {
            Some(old) if old != own && self.ask().refines(old, own) => old,
            _ => own,
        }
    }

    pub(super) fn input(&mut self, node: Node, index: usize) -> Word {
        let graph = self.graph();
        self.operand(graph.input(node, index), |before| {
            let is_kept = before.has_node(node)
                && before.kind(node) == graph.kind(node)
                && (graph.op(node).is_none()
                    || before.inputs(node).len() == graph.inputs(node).len());
            is_kept.then(|| before.input(node, index))
        })
    }

    /// The operands of a simple node that are no states.
    pub(super) fn operands(&mut self, node: Node) -> Words {
        let graph = self.graph();
        let count = graph.inputs(node).take_while(|&it| !graph.ty(it).is_state()).count();
        let is_read =
            |index: usize| index == 0 || !matches!(graph.op(node), Some(Op::Select | Op::Store(_)));
        let operand = |index: usize| {
            let word = self.input(node, index);
            if is_read(index) { self.without_undef(word) } else { word }
        };
        (0..count).map(operand).collect()
    }

    /// A variable that some paths leave unset is mostly read on the others, where it is one value.
    fn without_undef(&mut self, word: Word) -> Word {
        let model = &mut self.judge.model;
        if word.undef == model.no || word.undef == model.yes {
            return word;
        }
        let (is_fixed, undef) = (model.not(word.undef), model.no);
        if self.ask().holds_by_logic(is_fixed) { Word { undef, ..word } } else { word }
    }

    pub(super) fn pure(&mut self, node: Node, op: &Op) -> Result {
        let (graph, operands) = (self.graph(), self.operands(node));
        match *op {
            Op::Freeze => {
                let frozen = self.freeze(node, operands[0]);
                self.set(graph.output(node, 0), frozen);
                return Ok(());
            }
            Op::Binary(op) if op.is_division() && !graph.is_speculatable(node) => {
                let claim = self.judge.model.division(self.side, node, op, &operands);
                let time = self.time_of(node);
                self.need(node, time, claim, "a division may trap")?;
            }
            _ => {}
        }
        let outputs = self.judge.model.compute(self.side, node, op, &operands);
        self.set_all(graph.outputs(node), &outputs);
        Ok(())
    }

    fn freeze(&mut self, node: Node, word: Word) -> Word {
        let sort = self.judge.model.sort(self.side, self.graph().ty(self.graph().output(node, 0)));
        let (picked, model) = (self.pick(node, word, sort), &mut self.judge.model);
        let is_proper =
            if matches!(sort, Sort::Other(_)) { model.no } else { model.is_proper(word) };
        Word { defined: model.yes, undef: model.no, ..model.choose_word(is_proper, word, picked) }
    }

    /// Each node that may pick a value for `word` does so by itself. The nth of both functions may
    /// pick the same.
    pub(super) fn pick(&mut self, node: Node, word: Word, sort: Sort) -> Word {
        let site = (self.at.frame, node);
        let sites = self.freezes.entry((self.side, word, self.at.within)).or_default();
        let number = sites.iter().position(|&other| other == site).unwrap_or_else(|| {
            sites.push(site);
            sites.len() - 1
        });
        let model = &mut self.judge.model;
        let operands = [&[model.iteration(self.at.within)][..], &word.parts()].concat();
        let picked = model.result(Function::Frozen(number as u32), sort, &operands);
        Word { defined: model.yes, ..picked }
    }
}
