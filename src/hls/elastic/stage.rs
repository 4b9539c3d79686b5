//! Builds the stages of one region, first to last.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Converter;
use super::pipe::{Arrival, Outlet, Pipe, Source, Test};
use crate::hls::bind::Instance;
use crate::hls::memory::Memory;
use crate::hls::schedule::{Cause, Span};
use crate::hls::timing::{is_wiring, shareable};
use crate::ir::{BinaryOp, Hardware, LoopVar, Node, Op, Type, Value, Values, deeper};

impl Converter<'_> {
    /// Builds `pipe` behind the channel `entry`, and gives the channel that leaves its last stage.
    pub(super) fn stages(&mut self, pipe: &mut Pipe, entry: Value) -> Value {
        let (plan, order) = (pipe.plan, self.graph.top_down(pipe.old));
        let mut nodes = vec![Vec::new(); plan.stages.len()];
        order.iter().for_each(|&node| nodes[plan.stage(self.schedule.cycles[node])].push(node));
        self.size_queues(pipe, &order);
        self.find_flow(pipe, &nodes);
        if pipe.test.is_none_or(|test| test.beat.is_none()) {
            self.credits(pipe);
        }
        let mut variables = vec![Vec::new(); plan.stages.len()];
        for span in &plan.spans {
            if let Cause::Variable(var) = span.cause {
                variables[plan.stage(span.first)].push((var, plan.stage(span.last)));
            }
        }

        let place = self.location;
        let (mut channel, kept) = match pipe.test {
            Some(test @ Test { beat: Some(interval), .. }) => {
                (self.beat(pipe, test, interval, entry), entry)
            }
            Some(test) if test.stage > 0 => self.late_entry(pipe, test, entry),
            _ => (entry, entry),
        };
        for (stage, nodes) in nodes.iter().enumerate() {
            if stage > 0 {
                let buffer = self.add(pipe.buffer(stage - 1), &[channel]);
                pipe.buffers.push(buffer);
                channel = self.graph.output(buffer, 0);
            }
            self.variables(pipe, stage, &variables[stage]);
            channel = match pipe.test.filter(|test| test.stage == stage && test.beat.is_none()) {
                Some(test) => self.gather_with_test(pipe, test, nodes, channel, kept),
                None => {
                    let channel = self.gather(pipe, stage, channel);
                    self.logic(pipe, stage, nodes, channel)
                }
            };
            channel = self.record(pipe, stage, channel);
            self.keep(pipe, stage, nodes, &mut channel);
            self.effects(pipe, stage, nodes, &mut channel);
            self.location = place;
            self.leave(pipe, stage, &mut channel);
        }
        if let Some(Test { theta, stage, beat: Some(_) }) = pipe.test {
            self.back_edges[0] = Some(self.wire(pipe, self.graph.repeat(theta), stage));
        }
        for (edge, value, stage) in std::mem::take(&mut pipe.fed_back) {
            self.back_edges[edge] = Some(self.latched(pipe, value, stage));
        }
        channel
    }

    /// Starts the iterations of a loop in which nothing waits. Its test is the first back edge.
    fn beat(&mut self, pipe: &Pipe, test: Test, interval: u32, entry: Value) -> Value {
        let (repeats, depth) = (self.back_edge(Type::I1).0, pipe.plan.last_cycle());
        self.outputs(Hardware::Beat { interval, test: test.stage as u32, depth }, &[entry, repeats])
            [0]
    }

    /// Gives each span a credit from its last stage to its first, unless a wider span holds it.
    fn credits(&mut self, pipe: &mut Pipe) {
        let (plan, starts) = (pipe.plan, pipe.alone_from);
        // Those of one token come last, where `late_entry` looks for the test's.
        let key = |it: &Span| (Reverse(it.tokens), plan.stage(it.last), plan.stage(it.first));
        for (Reverse(tokens), last, first) in BTreeSet::from_iter(plan.spans.iter().map(key)) {
            let is_needed = match tokens {
                1 => starts[last] == first && starts.get(last + 1).is_none_or(|&next| next > first),
                _ => starts[last] > first,
            };
            if first < last && is_needed {
                let (credit, edge) = self.back_edge(Type::IO);
                pipe.arrivals[first].push(Arrival::Token(credit));
                pipe.credits[last].push((edge, tokens));
            }
        }
    }

    /// Whether the iteration before the one in `stage` repeated.
    fn repeated(&mut self, pipe: &mut Pipe, test: Test, stage: usize) -> Value {
        let (repeated, edge) = self.back_edge(Type::I1);
        let name = self.graph.intern("repeated");
        self.graph.set_name(repeated, Some(name));
        pipe.fed_back.push((edge, self.graph.repeat(test.theta), stage.max(test.stage)));
        repeated
    }

    /// An iteration of a loop that tests late starts on its credit, and the first on `entry` too.
    /// Gives that channel, and one that keeps the entry's wires steady until the last test.
    fn late_entry(&mut self, pipe: &mut Pipe, test: Test, entry: Value) -> (Value, Value) {
        let Some(Arrival::Token(credit)) = pipe.arrivals[0].pop() else {
            unreachable!("the test is a span")
        };
        let (copies, repeated) =
            (self.outputs(Hardware::Fork(2), &[entry]), self.repeated(pipe, test, 0));
        let yes = self.graph.add_int(self.region, Type::I1, 1);
        let is_first =
            self.graph.add_value(self.region, Op::Binary(BinaryOp::Xor), &[repeated, yes]);
        (self.outputs(Hardware::Take, &[credit, is_first, copies[0]])[0], copies[1])
    }

    /// Adds the muxes of the loop variables that start here. Each comes with its last stage.
    fn variables(&mut self, pipe: &mut Pipe, stage: usize, variables: &[(LoopVar, usize)]) {
        let Some(test) = pipe.test.filter(|_| !variables.is_empty()) else { return };
        let repeated = self.repeated(pipe, test, stage);
        for &(var, last) in variables {
            let (carried, edge) = self.back_edge(self.graph.ty(var.argument));
            pipe.fed_back.push((edge, var.next, last));
            let initial = self.wire(pipe, var.initial, stage);
            let current =
                self.graph.add_value(self.region, Op::Select, &[repeated, carried, initial]);
            self.graph.set_name(carried, self.graph.name(var.argument));
            self.define(pipe, var.argument, stage, current);
        }
    }

    pub(super) fn define(&mut self, pipe: &mut Pipe, value: Value, stage: usize, wire: Value) {
        self.graph.set_name(wire, self.graph.name(value));
        pipe.sources.insert(value, Source::Until(stage, wire));
    }

    /// Syncs `channel` with all that arrives in `stage`.
    fn gather(&mut self, pipe: &mut Pipe, stage: usize, channel: Value) -> Value {
        let mut channels = vec![channel];
        for arrival in std::mem::take(&mut pipe.arrivals[stage]) {
            match arrival {
                Arrival::Token(token) => channels.push(token),
                Arrival::Answer(load, answer) => {
                    let enable = self.wire(pipe, self.graph.input(load, 2), stage);
                    channels[0] = self.outputs(Hardware::Take, &[channels[0], enable, answer])[0];
                    if self.memory(load).is_prompt() {
                        continue;
                    }
                    // No wire is ever unknown, even where nothing was read.
                    let loaded = self.graph.output(load, 1);
                    let (word, zero) = (
                        self.wire(pipe, loaded, stage),
                        self.graph.add_int(self.region, self.graph.ty(loaded), 0),
                    );
                    let word = self.graph.add_value(self.region, Op::Select, &[enable, word, zero]);
                    self.define(pipe, loaded, stage, word);
                }
                Arrival::Arms(gamma, values, arms) => {
                    let predicate = self.wire(pipe, self.graph.input(gamma, 0), stage);
                    let outputs = self
                        .outputs(Hardware::Mux, &[&[channels[0], predicate], &arms[..]].concat());
                    channels[0] = outputs[0];
                    values
                        .into_iter()
                        .zip(&outputs[1..])
                        .for_each(|(value, &wire)| self.define(pipe, value, stage, wire));
                }
            }
        }
        self.sync(&channels)
    }

    /// The stage with a loop's test takes the token that started the loop only in the last
    /// iteration.
    fn gather_with_test(
        &mut self,
        pipe: &mut Pipe,
        test: Test,
        nodes: &[Node],
        channel: Value,
        kept: Value,
    ) -> Value {
        let pops = |&it: &Node| matches!(self.graph.hardware(it), Some(Hardware::Pop { .. }));
        if test.stage == 0 && nodes.iter().any(pops) {
            // The test may need the word that its iteration takes from a queue.
            let (repeats, edge) = self.back_edge(Type::I1);
            let again = self.outputs(Hardware::Repeat, &[kept, repeats])[0];
            let gathered = self.gather(pipe, 0, again);
            let channel = self.logic(pipe, 0, nodes, gathered);
            self.back_edges[edge] = Some(self.wire(pipe, self.graph.repeat(test.theta), 0));
            return channel;
        }
        let gathered = (test.stage > 0).then(|| self.gather(pipe, test.stage, channel));
        let channel = self.logic(pipe, test.stage, nodes, gathered.unwrap_or(channel));
        let repeats = self.wire(pipe, self.graph.repeat(test.theta), test.stage);
        let again = self.outputs(Hardware::Repeat, &[kept, repeats])[0];
        match gathered {
            Some(_) => self.sync(&[channel, again]),
            None => self.gather(pipe, 0, again),
        }
    }

    /// Adds the logic of a stage that has all it waits for on `channel`, and gives what follows.
    fn logic(&mut self, pipe: &mut Pipe, stage: usize, nodes: &[Node], channel: Value) -> Value {
        let shares = nodes.iter().any(|&node| self.binding.units.contains_key(node));
        let active = shares.then(|| self.outputs(Hardware::Active, &[channel]));
        let mut channel = active.as_ref().map_or(channel, |outputs| outputs[0]);
        for &node in nodes {
            if let Some(op @ Hardware::Pop { .. }) = self.graph.hardware(node) {
                let enable = self.wire(pipe, self.graph.input(node, 1), stage);
                let outputs = self.outputs(op, &[channel, enable]);
                self.define(pipe, self.graph.output(node, 1), stage, outputs[1]);
                channel = outputs[0];
            }
            let Some(op) = self
                .graph
                .op(node)
                .filter(|op| op.is_pure() && !matches!(op, Op::Const(..)))
                .cloned()
            else {
                continue;
            };
            let mut operands = self.wires(pipe, node, 0, stage);
            let shared = self.binding.units.get(node).zip(shareable(self.graph, node));
            let op = shared.zip(active.as_ref()).map_or(op, |((&unit, op), active)| {
                operands.insert(0, active[1]);
                Op::Hardware(Hardware::Share {
                    unit,
                    op,
                    ty: self.graph.ty(self.graph.output(node, 0)),
                })
            });
            let copy = self.graph.add_op(self.region, op, &operands);
            self.graph.set_location(copy, self.graph.location(node));
            let (old, new) = (self.graph.output(node, 0), self.graph.output(copy, 0));
            self.define(pipe, old, stage, new);
            let is_steady = |input| matches!(pipe.sources[&input], Source::Steady(_));
            if is_wiring(self.graph, node) && self.graph.inputs(node).all(is_steady) {
                pipe.sources.insert(old, Source::Steady(new));
            }
        }
        channel
    }

    pub(super) fn wires(
        &mut self,
        pipe: &mut Pipe,
        node: Node,
        skipped: usize,
        stage: usize,
    ) -> Values {
        let inputs: Values = self.graph.inputs(node).skip(skipped).collect();
        inputs.into_iter().map(|input| self.wire(pipe, input, stage)).collect()
    }

    /// Adds what happens in the cycle in which the stage is done: its latch and its credits.
    fn record(&mut self, pipe: &mut Pipe, stage: usize, channel: Value) -> Value {
        let latch = self.add(Hardware::Latch, &[channel]);
        pipe.latches.push(latch);
        let mut channel = self.graph.output(latch, 0);
        for &(edge, tokens) in &pipe.credits[stage] {
            let outputs = self.outputs(Hardware::Credit(tokens), &[channel]);
            (channel, self.back_edges[edge]) = (outputs[0], Some(outputs[1]));
        }
        channel
    }

    /// Issues the accesses, calls, gammas and thetas. Announcements come after the loads of their stage.
    fn effects(&mut self, pipe: &mut Pipe, stage: usize, nodes: &[Node], channel: &mut Value) {
        let graph = &*self.graph;
        let is_effect = |&node: &Node| {
            self.schedule.exits.contains_key(node)
                || match graph.hardware(node) {
                    Some(Hardware::Pipe { .. }) => true,
                    Some(Hardware::Pop { .. }) => false,
                    op => op.and_then(Hardware::memory).is_some(),
                }
        };
        let (late, early): (Vec<Node>, Vec<Node>) = nodes
            .iter()
            .copied()
            .filter(is_effect)
            .partition(|&node| matches!(graph.hardware(node), Some(Hardware::Announce(_))));
        for nodes in [early, late] {
            for (token, node) in self.issue(channel, nodes.len()).into_iter().zip(nodes) {
                self.location = self.graph.location(node);
                match self.graph.hardware(node) {
                    Some(Hardware::Call { ty, .. }) => self.call(pipe, stage, node, ty, token),
                    Some(op) => self.access(pipe, stage, node, op, token),
                    None if self.graph.is_theta(node) => {
                        deeper(|| self.theta(pipe, stage, node, token))
                    }
                    None => deeper(|| self.gamma(pipe, stage, node, token)),
                }
            }
        }
    }

    fn access(&mut self, pipe: &mut Pipe, stage: usize, node: Node, op: Hardware, token: Value) {
        let operands = [&[token], &self.wires(pipe, node, 1, stage)[..]].concat();
        if !matches!(op, Hardware::Load { .. } | Hardware::Pipe { .. }) {
            self.add(op, &operands);
            return;
        }
        let loaded = self.graph.output(node, 1);
        let answered = pipe.plan.stage(self.schedule.ready[loaded]);
        let is_punctual = pipe.punctual.contains(&node);
        let slots = if is_punctual {
            0
        } else {
            pipe.slots(stage, answered, pipe.plan.pace.stays[stage] - 1)
        };
        let outputs = self.outputs(self.bound(node, op, slots), &operands);
        self.define(pipe, loaded, answered, outputs[1]);
        let is_sure = op.memory().is_none()
            || self.graph.constant_bits(operands[2]).is_some_and(|it| !it.is_zero());
        match is_sure {
            _ if is_punctual => _ = self.add(Hardware::Sink, &outputs[..1]),
            true => pipe.arrivals[answered].push(Arrival::Token(outputs[0])),
            false => pipe.arrivals[answered].push(Arrival::Answer(node, outputs[0])),
        }
    }

    /// A load or a use of a pipelined function, with all that has been decided about it.
    fn bound(&self, node: Node, op: Hardware, slots: u32) -> Hardware {
        let (schedule, binding) = (self.schedule, self.binding);
        match op {
            Hardware::Load { memory, check, ty, .. } => {
                let port = binding.ports.get(node).copied().unwrap_or(0);
                let (yields, forwards) =
                    (binding.yielding.contains(&node), schedule.forwarding.contains(&node));
                Hardware::Load { memory, port, yields, slots, check, forwards, ty }
            }
            Hardware::Pipe { ty, .. } => {
                let latency = schedule.ready[self.graph.output(node, 1)] - schedule.cycles[node];
                let Instance { module: function, copy } = binding.callees[node];
                Hardware::Pipe { function, copy, latency, slots, ty }
            }
            other => other,
        }
    }

    fn memory(&self, access: Node) -> &Memory {
        let number = self.graph.hardware(access).and_then(Hardware::memory);
        &self.memories.list[number.expect("it is an access") as usize]
    }

    /// Sends outputs to the pipeline around. A loop does so only in its last iteration.
    fn leave(&mut self, pipe: &mut Pipe, stage: usize, channel: &mut Value) {
        let exits = std::mem::take(&mut pipe.exits[stage]);
        let count = exits.iter().filter(|exit| exit.1 != Outlet::Punctual).count();
        let mut tokens = self.issue(channel, count).into_iter();
        for (values, outlet) in exits {
            let token = (outlet != Outlet::Punctual).then(|| tokens.next()).flatten();
            let token = token.map(|token| self.unless_repeated(pipe, stage, token));
            let left = match (outlet, token) {
                (Outlet::Through(buffer), Some(token)) => {
                    let wires = values.into_iter().map(|value| self.wire(pipe, value, stage));
                    let operands: Values = [token].into_iter().chain(wires).collect();
                    let mut outputs = self.outputs(buffer, &operands);
                    (Some(outputs.remove(0)), outputs)
                }
                _ => (
                    token.map(|token| self.outputs(Hardware::Hold(1), &[token])[0]),
                    values.into_iter().map(|value| self.latched(pipe, value, stage)).collect(),
                ),
            };
            pipe.left.push(left);
        }
    }

    fn unless_repeated(&mut self, pipe: &mut Pipe, stage: usize, token: Value) -> Value {
        let Some(test) = pipe.test else { return token };
        let repeats = self.wire(pipe, self.graph.repeat(test.theta), stage);
        let ways = self.outputs(Hardware::Branch, &[token, repeats]);
        self.add(Hardware::Sink, &[ways[1]]);
        ways[0]
    }
}
