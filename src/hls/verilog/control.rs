//! The operations that move tokens. No signal is unknown while the channel beside it is valid.

use super::logic::extended;
use super::signals::{Channel, all, any};
use super::{Writer, concatenation};
use crate::ir::{Hardware, Node, Value};

impl Writer<'_> {
    /// An access is written with its memory, and a call or a shared operation with what it uses.
    pub(super) fn control(&mut self, node: Node, op: Hardware) {
        match op {
            Hardware::Fork(_) | Hardware::Issue(_) => {
                self.fork(node, matches!(op, Hardware::Issue(_)))
            }
            Hardware::Sync => {
                let (inputs, to) = (self.channels(self.graph.inputs(node)), self.results(node).0);
                let valids: Vec<&str> = inputs.iter().map(|from| &*from.valid).collect();
                emit!(self, "assign {} = {};", to.valid, all(&valids));
                inputs.iter().for_each(|from| self.set_ready(from, &to.moves()));
            }
            Hardware::Hold(1) | Hardware::Stage => self.register(node, op == Hardware::Stage),
            Hardware::Buffer(slots) | Hardware::Hold(slots) => self.buffer(node, slots),
            Hardware::Latch => self.latch(node),
            Hardware::Keep => _ = self.pass(node),
            Hardware::Credit(slots) => self.credit(node, slots),
            Hardware::Active => {
                let (from, is_there) = (self.pass(node), self.signal(self.graph.output(node, 1)));
                emit!(self, "assign {is_there} = {};", from.valid);
            }
            Hardware::Branch => {
                let (from, arms) = (
                    self.operands(node).0,
                    self.channels(self.graph.outputs(node).iter().copied()),
                );
                for (arm, to) in arms.iter().enumerate() {
                    emit!(
                        self,
                        "assign {} = {} && {};",
                        to.valid,
                        from.valid,
                        self.picks(node, arm)
                    );
                }
                self.set_ready(&from, &any(arms.iter().map(Channel::moves)));
            }
            Hardware::Mux => self.mux(node),
            Hardware::Take => {
                let [from, other] = [0, 2].map(|index| self.channel(self.graph.input(node, index)));
                let (needed, to) = (self.signal(self.graph.input(node, 1)), self.results(node).0);
                emit!(
                    self,
                    "assign {} = {} && (!{needed} || {});",
                    to.valid,
                    from.valid,
                    other.valid
                );
                self.set_ready(&from, &to.moves());
                self.set_ready(&other, &format!("{} && {needed}", from.ready));
            }
            Hardware::Repeat => self.repeat(node, 1, 0, 0),
            Hardware::Beat { interval, test, depth } => self.repeat(node, interval, test, depth),
            Hardware::Sink
            | Hardware::Share { .. }
            | Hardware::Call { .. }
            | Hardware::Pipe { .. } => {}
            Hardware::Load { .. }
            | Hardware::Pop { .. }
            | Hardware::Store(_)
            | Hardware::Announce(_)
            | Hardware::Commit(_) => {}
            Hardware::Product(_) => self.product(node),
            Hardware::Barrier
            | Hardware::Turn(_)
            | Hardware::Drain { .. }
            | Hardware::Divide(_) => {
                unreachable!("the conversion leaves none")
            }
        }
    }

    fn channels(&mut self, values: impl Iterator<Item = Value>) -> Vec<Channel> {
        values.map(|value| self.channel(value)).collect()
    }

    /// Joins the first channels of `node`, and gives the one that it takes.
    fn pass(&mut self, node: Node) -> Channel {
        let [from, to] =
            [self.graph.input(node, 0), self.graph.output(node, 0)].map(|it| self.channel(it));
        emit!(self, "assign {} = {};", to.valid, from.valid);
        self.set_ready(&from, &to.ready);
        from
    }

    fn credit(&mut self, node: Node, slots: u32) {
        let (from, credit) = (self.pass(node), self.channel(self.graph.output(node, 1)));
        let (bits, gains) = (slots.ilog2() + 1, from.moves());
        let held = self.declare("reg", "held", bits);
        emit!(self, "assign {} = |{held};", credit.valid);
        let next = match slots {
            1 => format!("reset || {gains} || {held} && !{}", credit.ready),
            _ => {
                let [up, down] =
                    [gains, credit.moves()].map(|it| extended(&format!("({it})"), 1, bits));
                format!("reset ? {bits}'d{slots} : {held} + {up} - {down}")
            }
        };
        emit!(self, "always @(posedge clock) {held} <= {next};");
    }

    /// Offers a token once to each consumer. If it `waits`, the first gets it after the others.
    fn fork(&mut self, node: Node, waits: bool) {
        let (from, outputs) =
            (self.operands(node).0, self.channels(self.graph.outputs(node).iter().copied()));
        let (last, others) = outputs.split_at(usize::from(waits));
        let mut taken = Vec::new();
        for to in others {
            // A token that leaves just when this consumer takes it cannot be offered twice.
            if outputs.iter().all(|other| other.valid == to.valid || other.is_always_ready()) {
                emit!(self, "assign {} = {};", to.valid, from.valid);
                taken.push(to.ready.clone());
                continue;
            }
            let served = self.declare("reg", "served", 1);
            emit!(self, "assign {} = {} && !{served};", to.valid, from.valid);
            let has_it = if to.is_always_ready() {
                to.ready.clone()
            } else {
                format!("({served} || {})", to.ready)
            };
            let stays = format!("!reset && {} && !{}", from.valid, from.ready);
            emit!(self, "always @(posedge clock) {served} <= {};", all(&[&stays, &has_it]));
            taken.push(has_it);
        }
        let taken = all(&taken);
        match last {
            [to] => {
                emit!(self, "assign {} = {};", to.valid, all(&[&from.valid, &taken]));
                self.set_ready(&from, &to.moves());
                self.pulse(&from);
            }
            _ => self.set_ready(&from, &taken),
        }
    }

    /// Offers a token again until the test of an iteration fails. A shift register follows the
    /// iterations, and a new one starts only a whole number of intervals after each.
    fn repeat(&mut self, node: Node, interval: u32, test: u32, depth: u32) {
        let ((from, repeats), to) = (self.operands(node), self.results(node).0);
        let (mut is_open, mut is_tested) = (from.valid.clone(), to.moves());
        if interval > 1 {
            let length = depth.max(interval - 1).max(2);
            let flight = self.declare("reg", "flight", length);
            let shifted = format!("{{{flight}[{}:0], {}}}", length - 2, to.moves());
            emit!(self, "always @(posedge clock) {flight} <= reset ? {length}'d0 : {shifted};");
            let out_of_step =
                (1..=length).rev().map(|age| if age % interval == 0 { '0' } else { '1' });
            is_open += &format!(" && ~|({flight} & {length}'b{})", String::from_iter(out_of_step));
            is_tested = test.checked_sub(1).map_or(is_tested, |bit| format!("{flight}[{bit}]"));
        }
        emit!(self, "assign {} = {is_open};", to.valid);
        self.set_ready(&from, &format!("{is_tested} && !{}", repeats[0]));
        self.pulse(&to);
    }

    fn buffer(&mut self, node: Node, slots: u32) {
        let ((from, wires), (to, outputs)) = (self.operands(node), self.results(node));
        let bits: u32 = self.graph.inputs(node).skip(1).map(|wire| self.width(wire)).sum();
        let [data_in, data_out] = match bits {
            0 => ["1'b0".to_owned(), self.declare("wire", "unused", 1)],
            _ => [concatenation(&wires), concatenation(&outputs)],
        };
        let room =
            if from.is_always_ready() { self.declare("wire", "unused", 1) } else { from.ready };
        let ends = format!("{}, {room}, {data_in}, {}, {}", from.valid, to.valid, to.ready);
        self.instance(
            "buffer",
            &[bits.max(1), slots],
            &format!("clock, reset, {ends}, {data_out}"),
        );
        self.pulse(&to);
    }

    /// One slot, which `may_refuse` a token or else never has to.
    fn register(&mut self, node: Node, may_refuse: bool) {
        let ((from, wires), (to, registers)) = (self.operands(node), self.results(node));
        let full = self.declare("reg", "full", 1);
        emit!(self, "assign {} = {full};", to.valid);
        self.set_ready(&from, &format!("!{full} || {}", to.ready));
        let (stays, takes) = match to.is_always_ready() {
            true => (String::new(), String::new()),
            false => (
                format!(" || {full} && !{}", to.ready),
                format!("if ({}) ", if may_refuse { &from.ready } else { &from.valid }),
            ),
        };
        emit!(self, "always @(posedge clock) begin");
        emit!(self, "  {full} <= !reset && ({}{stays});", from.valid);
        for (wire, register) in wires.iter().zip(registers) {
            emit!(self, "  {takes}{register} <= {wire};");
        }
        emit!(self, "end");
        self.pulse(&to);
    }

    fn latch(&mut self, node: Node) {
        let (from, wires, registers) =
            (self.pass(node), self.operands(node).1, self.results(node).1);
        emit!(self, "always @(posedge clock) begin");
        emit!(self, "  if ({}) begin", from.moves());
        for (wire, register) in wires.iter().zip(&registers) {
            emit!(self, "    {register} <= {wire};");
        }
        emit!(self, "  end");
        for (input, register) in self.graph.inputs(node).skip(1).zip(registers) {
            if self.width(input) == 1 {
                emit!(self, "  if (reset) {register} <= 1'b0;");
            }
        }
        emit!(self, "end");
    }

    /// Whether the predicate of a branch or mux picks this arm.
    fn picks(&mut self, node: Node, arm: usize) -> String {
        let predicate = self.graph.input(node, 1);
        format!("{} == {}'d{arm}", self.signal(predicate), self.width(predicate))
    }

    fn mux(&mut self, node: Node) {
        let (from, (to, outputs)) = (self.channel(self.graph.input(node, 0)), self.results(node));
        let inputs: Vec<Value> = self.graph.inputs(node).skip(2).collect();
        let arms: Vec<&[Value]> = inputs.chunks(1 + outputs.len()).collect();
        let picks: Vec<String> = (0..arms.len()).map(|arm| self.picks(node, arm)).collect();
        let chosen = |mut choices: Vec<String>| {
            let last = choices.pop().expect("a gamma has an arm");
            let earlier =
                choices.iter().zip(&picks).map(|(it, picked)| format!("{picked} ? {it} : "));
            earlier.collect::<String>() + &last
        };
        let tokens = self.channels(arms.iter().map(|arm| arm[0]));
        let is_back = chosen(tokens.iter().map(|token| token.valid.clone()).collect());
        emit!(self, "assign {} = {} && ({is_back});", to.valid, from.valid);
        self.set_ready(&from, &to.moves());
        for (token, picked) in tokens.iter().zip(&picks) {
            self.set_ready(token, &format!("{} && {picked}", from.ready));
        }
        for (wire, index) in outputs.iter().zip(1..) {
            let choices = arms.iter().map(|arm| self.signal(arm[index])).collect();
            emit!(self, "assign {wire} = {};", chosen(choices));
        }
    }
}
