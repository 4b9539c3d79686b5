//! A gamma becomes a branch, a pipeline for each arm and muxes. A theta becomes a hardware loop.

use super::Converter;
use super::pipe::{Arrival, Pipe, Source, Test};
use crate::hls::schedule::Exit;
use crate::ir::{Hardware, Node, Value, Values};

impl Converter<'_> {
    pub(super) fn gamma(&mut self, outer: &mut Pipe, stage: usize, gamma: Node, token: Value) {
        let (schedule, place) = (self.schedule, self.location);
        let (exits, arrivals) = (&schedule.exits[gamma], self.arrivals(outer, gamma));
        let last = arrivals[arrivals.len() - 1];
        let predicate = self.wire(outer, self.graph.input(gamma, 0), stage);
        let origins: Values = self.graph.inputs(gamma).skip(1).collect();
        let mut arms = vec![Vec::new(); exits.len()];
        for (index, token) in
            self.outputs(Hardware::Branch, &[token, predicate]).into_iter().enumerate()
        {
            let arm = self.graph.regions(gamma)[index];
            let mut pipe =
                Pipe::new(arm, &schedule.plans[arm], outer.pace, outer.alone_from[last] <= stage);
            for (&origin, argument) in origins.iter().zip(self.graph.arguments(arm).to_vec()) {
                if self.needs_wire(argument) {
                    let (wire, is_steady) = self.lent(outer, origin, [stage, last]);
                    pipe.sources.insert(
                        argument,
                        if is_steady { Source::Steady(wire) } else { Source::Until(0, wire) },
                    );
                }
            }
            for (exit, &arrival) in exits.iter().zip(&arrivals) {
                let results =
                    self.data(gamma, exit).map(|output| self.graph.result(arm, output)).collect();
                pipe.exits[pipe.plan.stage(exit.cycle)]
                    .push((results, outer.slots(stage, arrival, 0)));
            }
            self.location = place;
            let end = self.stages(&mut pipe, token);
            self.add(Hardware::Sink, &[end]);
            arms.iter_mut()
                .zip(pipe.left)
                .for_each(|(arms, buffer)| arms.extend(self.graph.outputs(buffer)));
        }
        for ((exit, arrival), arms) in exits.iter().zip(arrivals).zip(arms) {
            let outputs =
                self.data(gamma, exit).map(|output| self.graph.output(gamma, output)).collect();
            outer.arrivals[arrival].push(Arrival::Arms(gamma, outputs, arms));
        }
    }

    pub(super) fn theta(&mut self, outer: &mut Pipe, stage: usize, theta: Node, token: Value) {
        let (schedule, body) = (self.schedule, self.graph.body(theta));
        let (exits, arrivals) = (&schedule.exits[theta], self.arrivals(outer, theta));
        let mut pipe = Pipe::new(body, &schedule.plans[body], 1, false);
        let test = Test { theta, stage: pipe.plan.stage(schedule.ready[self.graph.repeat(theta)]) };
        pipe.test = Some(test);

        let node = self.graph.add_loop(self.region);
        self.graph.set_location(node, self.location);
        let entry = self.enter(node, token);
        for var in self.graph.loop_vars(theta).collect::<Vec<_>>() {
            if self.needs_wire(var.argument) && self.needs_wire(var.initial) {
                let (wire, is_steady) =
                    self.lent(outer, var.initial, [stage, arrivals[arrivals.len() - 1]]);
                let wire = self.enter(node, wire);
                let source =
                    if is_steady { Source::Steady(wire) } else { Source::Until(test.stage, wire) };
                pipe.sources
                    .insert(if var.is_invariant() { var.argument } else { var.initial }, source);
            }
        }
        for exit in exits {
            let results = self
                .data(theta, exit)
                .map(|output| self.graph.loop_var(theta, output).next)
                .collect();
            // Only a loop of one iteration can end in two cycles that follow each other.
            let slots = if outer.pace > 1 { 1 } else { outer.slots(stage, stage + 1, 0).min(2) };
            pipe.exits[pipe.plan.stage(exit.cycle)].push((results, slots));
        }
        self.fill(node, &mut pipe, entry);

        for ((exit, arrival), buffer) in exits.iter().zip(arrivals).zip(pipe.left) {
            let mut outputs = Values::new();
            for result in self.graph.outputs(buffer).to_vec() {
                self.graph.push_result(self.graph.body(node), result);
                outputs.push(self.graph.push_output(node, self.graph.ty(result)));
            }
            outer.arrivals[arrival].push(Arrival::Token(outputs[0]));
            for (output, &wire) in
                self.data(theta, exit).collect::<Vec<_>>().into_iter().zip(&outputs[1..])
            {
                self.define(outer, self.graph.output(theta, output), arrival, wire);
            }
        }
    }

    /// Builds `pipe` as the body of the hardware loop `node`, and closes its back edges.
    fn fill(&mut self, node: Node, pipe: &mut Pipe, entry: Value) {
        let around = std::mem::replace(&mut self.region, self.graph.body(node));
        let outer_edges = std::mem::take(&mut self.back_edges);
        let end = self.stages(pipe, entry);
        self.add(Hardware::Sink, &[end]);
        for edge in std::mem::replace(&mut self.back_edges, outer_edges) {
            self.graph.push_result(self.region, edge.expect("each back edge is fed"));
        }
        self.region = around;
    }

    fn enter(&mut self, node: Node, origin: Value) -> Value {
        let input = self.graph.add_entry(node, origin);
        self.graph.entry_argument(self.graph.body(node), input)
    }

    /// A constant is made anew where it is used.
    fn needs_wire(&self, value: Value) -> bool {
        let graph = &*self.graph;
        !graph.ty(value).is_state()
            && !graph.users(value).is_empty()
            && graph.constant(graph.source(value)).is_none()
    }

    /// The stage of `outer` in which each exit of `node` arrives.
    fn arrivals(&self, outer: &Pipe, node: Node) -> Vec<usize> {
        let arrival = |exit: &Exit| outer.plan.stage(self.schedule.cycles[node] + exit.delay);
        self.schedule.exits[node].iter().map(arrival).collect()
    }

    /// The outputs in `exit` that are wires.
    fn data<'e>(&'e self, node: Node, exit: &'e Exit) -> impl Iterator<Item = usize> + 'e {
        exit.outputs
            .iter()
            .copied()
            .filter(move |&output| !self.graph.ty(self.graph.output(node, output)).is_state())
    }
}
