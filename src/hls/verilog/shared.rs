//! What several nodes use in turn: operators, and the modules of functions.

use super::Writer;
use super::logic::{product, shift};
use super::signals::{all, any};
use crate::ir::{BinaryOp, Hardware, Node};

impl Writer<'_> {
    /// One operator for all of `users`, as wide as the widest.
    pub(super) fn unit(&mut self, users: &[Node]) {
        let graph = self.graph;
        let Some(Hardware::Share { op, .. }) = graph.hardware(users[0]) else {
            unreachable!("it shares")
        };
        emit!(self, "// One operator for {} of the operations `{op}`.", users.len());
        let [a, b] = [1, 2].map(|index| {
            let bits =
                users.iter().map(|&it| self.width(graph.input(it, index))).max().unwrap_or(1);
            let choice = |&it: &Node| {
                (self.signal(graph.input(it, 0)), self.resized(graph.input(it, index), bits, true))
            };
            let choices: Vec<_> = users.iter().map(choice).collect();
            let chosen = self.picked(&choices);
            (self.let_wire("operand", bits, &chosen), bits)
        });
        let bits = users.iter().map(|&it| self.width(graph.output(it, 0))).max().unwrap_or(1);
        let expression =
            if op == BinaryOp::Mul { product(&a.0, &b.0) } else { shift(op, &a.0, &b.0, b.1) };
        let result = self.let_wire("shared", bits, &expression);
        for output in users.iter().map(|&it| graph.output(it, 0)) {
            let own = self.width(output);
            let part = if own == bits { String::new() } else { format!("[{}:0]", own - 1) };
            emit!(self, "assign {} = {result}{part};", self.signal(output));
        }
    }

    /// Connects `uses` to a pipelined function, whose signals start with `stem`.
    pub(super) fn senders(&mut self, stem: &str, uses: &[Node]) {
        let sent: Vec<_> = uses.iter().map(|&node| self.sender(stem, node)).collect();
        self.start(stem, &sent);
        emit!(self, "assign {stem}_done_ready = 1'b1;");
    }

    /// Gives when `node` sends its arguments, and those. It does so only if its result has a slot.
    fn sender(&mut self, stem: &str, node: Node) -> (String, Vec<String>) {
        let Some(Hardware::Pipe { latency, slots, .. }) = self.graph.hardware(node) else {
            unreachable!("it uses a pipelined function")
        };
        let ((from, wires), result) = (self.operands(node), self.graph.output(node, 1));
        if slots == 0 {
            emit!(self, "assign {} = {stem}_result;", self.signal(result));
            return (from.valid, wires);
        }
        let ((to, kept), room) = (self.results(node), self.declare("wire", "room", 1));
        let (sends, flight) =
            (all(&[&from.valid, &room]), self.declare("reg", "flight", latency + 1));
        let shifted = format!("{{{flight}[{}:0], {sends}}}", latency - 1);
        emit!(self, "always @(posedge clock) {flight} <= reset ? {}'d0 : {shifted};", latency + 1);
        self.set_ready(&from, &room);
        let arrival = format!("{flight}[{}], {stem}_result", latency - 1);
        let ports = format!(
            "clock, reset, {room}, {sends}, {arrival}, {}, {}, {}",
            to.valid, to.ready, kept[0]
        );
        self.instance("answers", &[self.width(result), slots], &ports);
        (sends, wires)
    }

    /// Starts a function whenever one of the conditions holds, with the arguments beside it.
    fn start(&mut self, stem: &str, starts: &[(String, Vec<String>)]) {
        emit!(self, "assign {stem}_start_valid = {};", any(starts.iter().map(|it| it.0.clone())));
        for index in 0..starts[0].1.len() {
            let choices = Vec::from_iter(
                starts.iter().map(|(when, wires)| (when.clone(), wires[index].clone())),
            );
            emit!(self, "assign {stem}_arg{index}_in = {};", self.picked(&choices));
        }
    }

    /// Connects `calls` to the signals that start with `stem`. The result goes to the last caller.
    pub(super) fn callers(&mut self, stem: &str, calls: &[Node]) {
        let operands: Vec<_> = calls.iter().map(|&call| self.operands(call)).collect();
        self.start(
            stem,
            &Vec::from_iter(operands.iter().map(|it| (it.0.valid.clone(), it.1.clone()))),
        );
        let mut taken = Vec::new();
        for (&call, (from, _)) in calls.iter().zip(&operands) {
            let ((to, result), is_last) = (self.results(call), self.declare("reg", "is_caller", 1));
            self.set_ready(from, &format!("{stem}_start_ready"));
            emit!(
                self,
                "always @(posedge clock) if ({stem}_start_ready) {is_last} <= {};",
                from.valid
            );
            emit!(self, "assign {} = {stem}_done_valid && {is_last};", to.valid);
            emit!(self, "assign {} = {stem}_result;", result[0]);
            taken.push(all(&[&is_last, &to.ready]));
        }
        emit!(self, "assign {stem}_done_ready = {};", any(taken));
    }
}
