//! The ways to take a theta: as it is, as a guard around a loop that tests last, or iteration by
//! iteration.

use super::{Position, Progress, Result, Walker};
use crate::ir::{Constant, Def, Graph, Node, Op, Region, Use, Value};
use crate::prove::model::Word;
use crate::prove::programs::AFTER;
use crate::prove::words::Algebra;

/// The most iterations that are taken one by one.
const MOST_ITERATIONS: u32 = 256;

/// A loop to prove something of.
pub(super) struct Shape {
    pub theta: Node,
    /// The values that stand for its variables.
    pub values: Vec<Value>,
    /// If it is rotated: the gamma that ends the theta's body, and its arm that repeats.
    test: Option<(Node, usize)>,
}

impl Walker<'_> {
    pub(super) fn theta(&mut self, theta: Node) -> Result {
        let graph = self.graph();
        let initial: Vec<Word> = graph.inputs(theta).map(|input| self.get(input)).collect();
        // Of an edit, only the loops that it has removed need another shape.
        let may_reshape = !(self.programs.is_edit && self.programs.graphs[AFTER].has_node(theta));
        let unrolled =
            (may_reshape && self.tactic.unrolls).then(|| self.unroll(theta, &initial)).flatten();
        let test = (may_reshape && self.tactic.rotates).then(|| final_test(graph, theta)).flatten();
        let outputs = match (unrolled, test) {
            (Some(outputs), _) => outputs,
            (None, Some(test)) => self.rotate(theta, test, &initial)?,
            (None, None) => {
                let values = graph.arguments(graph.body(theta)).to_vec();
                self.cycle(&Shape { theta, values, test: None }, &initial)?
            }
        };
        self.set_all(graph.outputs(theta), &outputs);
        Ok(())
    }

    fn cycle(&mut self, shape: &Shape, initial: &[Word]) -> Result<Vec<Word>> {
        if self.leads { self.lead_loop(shape, initial) } else { self.follow_loop(shape, initial) }
    }

    /// Runs one iteration. Gives whether to repeat, and the next values.
    pub(super) fn iterate(&mut self, shape: &Shape, values: &[Word]) -> Result<(Word, Vec<Word>)> {
        let (mut repeat, next) = match shape.test {
            Some((gamma, arm)) => {
                let variables = self.finish(shape, gamma, arm, values)?;
                self.begin(shape, gamma, &variables)?
            }
            None => {
                let (graph, body) = (self.graph(), self.graph().body(shape.theta));
                self.set_all(graph.arguments(body), values);
                self.region(body)?;
                let next = graph.results(body).skip(1).map(|result| self.get(result)).collect();
                let twin = |before: &Graph| {
                    (before.has_node(shape.theta) && before.is_theta(shape.theta))
                        .then(|| before.repeat(shape.theta))
                };
                (self.operand(graph.repeat(shape.theta), twin), next)
            }
        };
        self.need_proper(shape.theta, repeat, "whether a loop repeats may be poison or undefined")?;
        if matches!(shape.test, Some((_, 0))) {
            repeat.bits = self.judge.model.not(repeat.bits);
        }
        Ok((repeat, next))
    }

    /// The outputs, if each iteration plainly shows whether there is another.
    fn unroll(&mut self, theta: Node, initial: &[Word]) -> Option<Vec<Word>> {
        let values = self.graph().arguments(self.graph().body(theta)).to_vec();
        let (shape, mut words) = (Shape { theta, values, test: None }, initial.to_vec());
        let (marks, state, matched) = (self.marks(), self.state, self.matched.len());
        for iteration in 1..=MOST_ITERATIONS {
            let frame = self.plan.frames.within(self.at.frame, theta, iteration);
            let at = Position { frame, progress: Progress::Void, ..self.at };
            let Ok((repeat, next)) = self.moved(at, |this| this.iterate(&shape, &words)) else {
                break;
            };
            match self.judge.plainly(repeat.bits) {
                Some(true) => words = next,
                Some(false) => return Some(next),
                None => break,
            }
        }
        self.rewind(marks);
        self.matched.truncate(matched);
        self.state = state;
        None
    }

    /// Runs the header, then a loop of the repeating arm and the header, then the other arm.
    fn rotate(
        &mut self,
        theta: Node,
        (gamma, arm): (Node, usize),
        initial: &[Word],
    ) -> Result<Vec<Word>> {
        let graph = self.graph();
        let results = graph
            .results(graph.body(theta))
            .skip(1)
            .filter(|&it| graph.producer(it) != Some(gamma));
        let mut values = Vec::new();
        for value in graph.inputs(gamma).skip(1).chain(results) {
            values.extend((!values.contains(&value)).then_some(value));
        }
        let shape = Shape { theta, values, test: Some((gamma, arm)) };
        let frame = self.plan.frames.within(self.at.frame, theta, 0);
        let at = Position { frame, progress: Progress::Void, ..self.at };
        let (predicate, first) = self.moved(at, |this| this.begin(&shape, gamma, initial))?;
        let last = self.choose(gamma, predicate, |this, picked| {
            if picked == arm { this.cycle(&shape, &first) } else { Ok(first.clone()) }
        })?;
        self.finish(&shape, gamma, 1 - arm, &last)
    }

    /// Runs all of a theta's body but `gamma`. Gives its predicate, and the values of `shape`.
    fn begin(
        &mut self,
        shape: &Shape,
        gamma: Node,
        variables: &[Word],
    ) -> Result<(Word, Vec<Word>)> {
        let (graph, body) = (self.graph(), self.graph().body(shape.theta));
        self.set_all(graph.arguments(body), variables);
        self.top_down(body).iter().filter(|&&it| it != gamma).try_for_each(|&it| self.node(it))?;
        Ok((self.get(graph.input(gamma, 0)), shape.values.iter().map(|&it| self.get(it)).collect()))
    }

    /// Runs an arm of `gamma` on the values of `shape`, and gives the theta's next variables.
    fn finish(
        &mut self,
        shape: &Shape,
        gamma: Node,
        arm: usize,
        values: &[Word],
    ) -> Result<Vec<Word>> {
        let (graph, arm) = (self.graph(), self.graph().regions(gamma)[arm]);
        self.set_all(&shape.values, values);
        for (entry, &argument) in graph.inputs(gamma).skip(1).zip(graph.arguments(arm)) {
            self.set(argument, self.get(entry));
        }
        self.region(arm)?;
        for (result, &output) in graph.results(arm).zip(graph.outputs(gamma)) {
            self.set(output, self.get(result));
        }
        Ok(graph.results(graph.body(shape.theta)).skip(1).map(|it| self.get(it)).collect())
    }
}

/// The gamma that ends the body of `theta` and decides whether it repeats, and the arm that does.
fn final_test(graph: &Graph, theta: Node) -> Option<(Node, usize)> {
    let (repeat, body) = (graph.repeat(theta), graph.body(theta));
    let by_arms = || {
        let Def::Output(gamma, index) = graph.def(repeat) else { return None };
        let repeats = |arm: &Region| {
            let result = graph.source(graph.result(*arm, index as usize));
            graph.constant(result).and_then(Constant::as_bits).map(|bits| !bits.is_zero())
        };
        let [first, second] = graph.regions(gamma) else { return None };
        (graph.is_gamma(gamma) && repeats(first)? != repeats(second)?)
            .then_some((gamma, repeats(second)?.into()))
    };
    let by_predicate = || {
        graph.users(repeat).iter().find_map(|&user| match user {
            Use::Input(gamma, 0) if graph.is_gamma(gamma) => Some((gamma, 1)),
            _ => None,
        })
    };
    let (gamma, arm) = by_arms().or_else(by_predicate)?;
    let mut users = graph.outputs(gamma).iter().flat_map(|&output| graph.users(output));
    // A variable that is made in the header would be carried from one iteration to the next.
    let allocates = graph.nodes(body).any(|node| matches!(graph.op(node), Some(Op::Alloca { .. })));
    (!allocates && users.all(|user| matches!(user, Use::Result(..)))).then_some((gamma, arm))
}
