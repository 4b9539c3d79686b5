//! Where a function starts and ends.

use super::trace::Index;
use super::{Result, Stuck, Walker, stuck};
use crate::ir::{Attribute, Node, Subject, Type};
use crate::prove::judge::Effort;
use crate::prove::model::{Function, Place, Word};
use crate::prove::programs::{AFTER, BEFORE};
use crate::prove::solve::Term;

impl Walker<'_> {
    pub(super) fn compare(&mut self, function: usize) -> Result {
        let [old, new] =
            self.programs.symbols[function].nodes.map(|node| node.expect("both have it"));
        self.check_plan(new)?;
        let (parameters, start) = (self.parameters(old), self.state);
        let expected = self.function(old, &parameters).map_err(|it| Stuck { node: None, ..it })?;
        let end = std::mem::replace(&mut self.state, start);
        if self.tactic.effort > Effort::Light {
            self.prove_ranges();
        }
        self.index = Index::of(&self.trace, &self.judge.model);
        self.judge
            .written
            .extend(self.trace.accesses.iter().filter(|it| it.is_write).map(|it| it.cell));
        self.judge.first_new_term = Term(self.judge.model.terms.len() as u32);
        (self.side, self.leads) = (AFTER, false);
        let result = self.function(new, &parameters)?;

        let state = self.state;
        self.require(new, "its calls or other effects may differ", |it| it.same(end.io, state.io))?;
        self.require(new, "its result may differ", |judge| {
            expected.zip(result).is_none_or(|(expected, result)| judge.refines(expected, result))
        })?;
        self.require(new, "what it leaves in memory may differ", |judge| {
            let places = judge.differences(end.memory, state.memory);
            let object = |place: &Place| judge.model.object(place.origin()?);
            places.iter().all(|place| object(place).is_some_and(|object| object.is_local))
        })
    }

    /// Refuses what a walk would not notice.
    fn check_plan(&self, function: Node) -> Result {
        let (programs, outlines) = (self.programs, &self.plan.outlines);
        let root = outlines[AFTER].functions[0].0;
        for &(number, lambda) in &outlines[AFTER].functions {
            if !programs.is_ordered(lambda) {
                return stuck(function, "its effects are not all on one chain of states");
            }
            if let Some(objection) = programs.new_claim_of(number, root) {
                return stuck(function, objection);
            }
            let copied = [BEFORE, AFTER].map(|side| {
                let attributes =
                    programs.graphs[side].attributes(programs.symbols[number].nodes[side]?);
                Some(Vec::from_iter(attributes.copied().iter().map(|it| (it.argument, it.size))))
            });
            if let [Some(old), Some(new)] = copied
                && old != new
            {
                return stuck(function, "it copies other parameters");
            }
        }
        let objection = programs.new_omission(outlines.each_ref().map(|it| &it.functions[..]));
        objection.map_or(Ok(()), |it| stuck(function, it))
    }

    fn parameters(&mut self, function: Node) -> Vec<Word> {
        let graph = self.graph();
        let arguments = graph.arguments(graph.body(function)).iter().map(|&it| graph.ty(it));
        let parameter = |(index, ty): (u32, Type)| {
            let has =
                |it| graph.attributes(function).part_has(Subject::Parameter(index as usize), it);
            let function = Function::Parameter { index, is_restricted: has(Attribute::NoAlias) };
            let sort = self.judge.model.sort(BEFORE, ty);
            let word = self.judge.model.result(function, sort, &[]);
            if has(Attribute::NoUndef) {
                Word { defined: self.judge.model.yes, ..word }
            } else {
                word
            }
        };
        (0..).zip(arguments.take_while(|ty| !ty.is_state())).map(parameter).collect()
    }

    /// Runs the body of a function, and gives its result.
    pub(super) fn function(&mut self, lambda: Node, arguments: &[Word]) -> Result<Option<Word>> {
        let (graph, body) = (self.graph(), self.graph().body(lambda));
        let states =
            [self.judge.model.start, self.state.io].map(|state| self.judge.model.plain(state));
        self.set_all(graph.arguments(body), &[arguments, &states].concat());
        for (index, entry) in graph.inputs(lambda).enumerate() {
            let symbol = self.programs.symbol_at(self.side, entry);
            let Some(word) = symbol.map(|symbol| self.judge.model.symbol(symbol)) else {
                return stuck(lambda, "it uses a value that is no symbol");
            };
            self.set(graph.entry_argument(body, index), word);
        }
        self.need_stated(lambda, lambda, arguments, None)?;
        self.region(body)?;
        let result = graph.results(body).nth_back(2).map(|result| self.get(result));
        self.need_stated(lambda, lambda, &[], result).map(|()| result)
    }

    /// Needs what the attributes of a function or call say is neither poison nor undefined.
    pub(super) fn need_stated(
        &mut self,
        node: Node,
        stater: Node,
        arguments: &[Word],
        result: Option<Word>,
    ) -> Result {
        let arguments =
            arguments.iter().enumerate().map(|(index, &it)| (Subject::Parameter(index), it));
        for (subject, word) in arguments.chain(result.map(|it| (Subject::Result, it))) {
            if self.graph().attributes(stater).part_has(subject, Attribute::NoUndef) {
                self.need_proper(
                    node,
                    word,
                    "a value that is `noundef` may be poison or undefined",
                )?;
            }
        }
        Ok(())
    }
}
