//! Gammas. Each arm runs under its condition, and their values and states become choices.

use super::trace::State;
use super::{Position, Result, Walker};
use crate::ir::{Condition, Def, Node};
use crate::prove::model::Word;
use crate::prove::words::Algebra;

impl Walker<'_> {
    pub(super) fn gamma(&mut self, gamma: Node) -> Result {
        let graph = self.graph();
        let predicate = self.input(gamma, 0);
        let entries: Vec<Word> = graph.inputs(gamma).skip(1).map(|entry| self.get(entry)).collect();
        let outputs = self.choose(gamma, predicate, |this, arm| {
            let region = graph.regions(gamma)[arm];
            this.set_all(graph.arguments(region), &entries);
            this.region(region)?;
            let result = |(&output, result)| {
                this.operand(result, |before| {
                    let Def::Output(node, index) =
                        before.has_value(output).then(|| before.def(output))?
                    else {
                        return None;
                    };
                    let is_kept = node == gamma && before.regions(gamma).contains(&region);
                    is_kept.then(|| before.result(region, index as usize))
                })
            };
            Ok(graph.outputs(gamma).iter().zip(graph.results(region)).map(result).collect())
        })?;
        self.set_all(graph.outputs(gamma), &outputs);
        Ok(())
    }

    /// Runs each arm that `predicate` may pick, and merges their values and states.
    pub(super) fn choose(
        &mut self,
        gamma: Node,
        predicate: Word,
        mut run: impl FnMut(&mut Self, usize) -> Result<Vec<Word>>,
    ) -> Result<Vec<Word>> {
        self.need_proper(
            gamma,
            predicate,
            "a branch may depend on poison or on an undefined value",
        )?;
        let (start, count) = (self.state, self.graph().regions(gamma).len());
        let conditions = Vec::from_iter((0..count as u64).map(|arm| match count {
            2 if arm == 1 => predicate.bits,
            2 => self.judge.model.not(predicate.bits),
            _ => self.judge.model.test_with(Condition::Eq, predicate.bits, arm),
        }));
        let sure = conditions.iter().position(|&it| self.judge.plainly(it) == Some(true));
        let mut merged: Option<(Vec<Word>, State)> = None;
        for (arm, condition) in
            conditions.into_iter().enumerate().filter(|it| sure.is_none_or(|arm| arm == it.0))
        {
            self.state = start;
            let guard = if sure.is_some() {
                self.at.guard
            } else {
                self.judge.model.and(self.at.guard, condition)
            };
            // In a place that is never reached, any one arm will do.
            let runs = self.judge.enter(condition)
                || merged.is_none() && (sure.is_some() || arm + 1 == count);
            let words =
                runs.then(|| self.moved(Position { guard, ..self.at }, |this| run(this, arm)));
            self.judge.leave();
            let Some(mut words) = words.transpose()? else { continue };
            let (model, mut state) = (&mut self.judge.model, self.state);
            if let Some((others, other)) = merged {
                words
                    .iter_mut()
                    .zip(others)
                    .for_each(|(word, other)| *word = model.choose_word(condition, *word, other));
                state.memory = model.choose(condition, state.memory, other.memory);
                state.io = model.choose(condition, state.io, other.io);
            }
            merged = Some((words, state));
        }
        let (words, state) = merged.expect("an arm has run");
        self.state = state;
        Ok(words)
    }
}
