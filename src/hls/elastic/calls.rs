//! The top function, where its calls overlap. Each is a token, as an iteration of a loop is.

use super::Converter;
use super::pipe::{Pipe, Source};
use crate::hls::schedule::Cause;
use crate::ir::{Hardware, Node, Region, Value};

impl Converter<'_> {
    /// Builds the pipeline of `old` in a hardware loop, so that a stage can wait for a later one.
    pub(super) fn overlapping(
        &mut self,
        old: Region,
        parameters: &[Value],
        start: Value,
    ) -> (Option<Value>, Value) {
        let (plan, node) = (&self.schedule.plans[old], self.graph.add_loop(self.region));
        let given =
            parameters.len() - self.memories.list.iter().map(|it| it.registers()).sum::<usize>();
        let (start, mut sources) = (self.enter(node, start), Vec::new());
        for (index, &parameter) in parameters.iter().enumerate() {
            let argument = self.graph.arguments(old)[index];
            let kept = plan.spans.iter().find(|span| {
                matches!(span.cause, Cause::Register(keep) if self.graph.input(keep, 1) == argument)
            });
            let wire = self.enter(node, parameter);
            sources.push(match kept {
                Some(span) => Source::Until(plan.stage(span.first), wire),
                None if index < given => Source::Until(0, wire),
                None => Source::Steady(wire),
            });
        }
        let (result, done) = self.fill(node, |this| this.body(old, sources, start));
        (result.map(|it| self.let_out(node, it)), self.let_out(node, done))
    }

    /// Has the token on `channel` set the registers that `nodes` keep, as it leaves `stage`.
    pub(super) fn keep(
        &mut self,
        pipe: &mut Pipe,
        stage: usize,
        nodes: &[Node],
        channel: &mut Value,
    ) {
        for &node in nodes {
            if self.graph.hardware(node) == Some(Hardware::Keep) {
                let (Source::Steady(register) | Source::Until(_, register)) =
                    pipe.sources[&self.graph.input(node, 1)];
                let next = self.wire(pipe, self.graph.input(node, 2), stage);
                *channel = self.outputs(Hardware::Keep, &[*channel, register, next])[0];
            }
        }
    }
}
