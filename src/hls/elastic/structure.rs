//! A gamma becomes a branch, a pipeline for each arm and muxes. A theta becomes a hardware loop.
//! A call waits for its module.

use super::Converter;
use super::pipe::{Arrival, Outlet, Pipe, Source, Test};
use crate::hls::schedule::Exit;
use crate::ir::{Hardware, Node, Type, Value, Values};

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
            let mut pipe = self.pipe(arm, outer.pace);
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
                let buffer = outer.outlet(stage, arrival, outer.slots(stage, arrival, 0));
                pipe.exits[pipe.plan.stage(exit.cycle)].push((results, Outlet::Through(buffer)));
            }
            self.location = place;
            let end = self.stages(&mut pipe, token);
            self.add(Hardware::Sink, &[end]);
            arms.iter_mut()
                .zip(pipe.left)
                .for_each(|(arms, (token, wires))| arms.extend(token.into_iter().chain(wires)));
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
        let (mut pipe, beat) = (self.pipe(body, 1), self.binding.beats.get(body).copied());
        let test =
            Test { theta, stage: pipe.plan.stage(schedule.ready[self.graph.repeat(theta)]), beat };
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
        for (exit, &arrival) in exits.iter().zip(&arrivals) {
            let results = self
                .data(theta, exit)
                .map(|output| self.graph.loop_var(theta, output).next)
                .collect();
            // Only a loop of one iteration can end in two cycles that follow each other.
            let slots = if outer.pace > 1 { 1 } else { outer.slots(stage, stage + 1, 0).min(2) };
            let outlet = match (beat, outer.outlet(stage, arrival, slots)) {
                (None, buffer) => Outlet::Through(buffer),
                _ if outer.punctual.contains(&theta) => Outlet::Punctual,
                (_, Hardware::Hold(_)) => Outlet::Announced,
                _ => Outlet::Through(Hardware::Hold(outer.capacity(stage, arrival))),
            };
            pipe.exits[pipe.plan.stage(exit.cycle)].push((results, outlet));
        }
        self.fill(node, |this| {
            let end = this.stages(&mut pipe, entry);
            this.add(Hardware::Sink, &[end]);
        });

        for ((exit, arrival), (token, wires)) in exits.iter().zip(arrivals).zip(pipe.left) {
            outer.arrivals[arrival].extend(token.map(|it| Arrival::Token(self.let_out(node, it))));
            for (output, wire) in self.data(theta, exit).collect::<Vec<_>>().into_iter().zip(wires)
            {
                let wire = self.let_out(node, wire);
                self.define(outer, self.graph.output(theta, output), arrival, wire);
            }
        }
    }

    pub(super) fn call(
        &mut self,
        outer: &mut Pipe,
        stage: usize,
        call: Node,
        ty: Type,
        token: Value,
    ) {
        let operands = [&[token], &self.wires(outer, call, 1, stage)[..]].concat();
        let op = Hardware::Call { function: self.binding.callees[call].module, ty };
        let (outputs, arrival) = (self.outputs(op, &operands), self.arrivals(outer, call)[0]);
        outer.arrivals[arrival].push(Arrival::Token(outputs[0]));
        self.define(outer, self.graph.output(call, 1), arrival, outputs[1]);
    }

    pub(super) fn let_out(&mut self, node: Node, result: Value) -> Value {
        self.graph.push_result(self.graph.body(node), result);
        self.graph.push_output(node, self.graph.ty(result))
    }

    /// Builds the body of the hardware loop `node`, and closes its back edges.
    pub(super) fn fill<T>(&mut self, node: Node, build: impl FnOnce(&mut Self) -> T) -> T {
        let around = std::mem::replace(&mut self.region, self.graph.body(node));
        let outer_edges = std::mem::take(&mut self.back_edges);
        let built = build(self);
        for edge in std::mem::replace(&mut self.back_edges, outer_edges) {
            self.graph.push_result(self.region, edge.expect("each back edge is fed"));
        }
        self.region = around;
        built
    }

    pub(super) fn enter(&mut self, node: Node, origin: Value) -> Value {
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
