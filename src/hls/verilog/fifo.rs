//! Connects the two ends of a queue between tasks.

use super::Writer;
use super::signals::{all, any};
use crate::hls::memory::Fifo;
use crate::ir::Hardware;

impl Writer<'_> {
    pub(super) fn fifo(&mut self, fifo: &Fifo) {
        let [tail, head] = [fifo.tail, fifo.head].map(|it| &self.boundary.memories[it]);
        if tail.is_idle() && head.is_idle() {
            return;
        }
        emit!(self, "// The queue {}.", tail.stem);
        let [room, some, oldest] = [("room", 1), ("some", 1), ("oldest", fifo.bits)]
            .map(|(name, width)| self.declare("wire", &format!("{}_{name}", tail.stem), width));
        let (mut offers, mut pops) = (Vec::new(), Vec::new());
        for &store in &tail.stores {
            let (from, wires) = self.operands(store);
            let [_, data, enable] = &wires[..] else { unreachable!("a store has these") };
            self.set_ready(&from, &format!("{room} || !{enable}"));
            offers.push((all(&[&from.valid, enable]), data.clone()));
        }
        for &pop in &head.loads {
            let ((from, wires), (to, words)) = (self.operands(pop), self.results(pop));
            let (enable, bits) = (&wires[0], fifo.bits);
            emit!(self, "assign {} = {} && ({some} || !{enable});", to.valid, from.valid);
            emit!(self, "assign {} = {enable} ? {oldest} : {bits}'d0;", words[0]);
            self.set_ready(&from, &to.moves());
            let peeks = matches!(self.graph.hardware(pop), Some(Hardware::Pop { peeks: true, .. }));
            pops.extend((!peeks).then(|| all(&[&to.moves(), enable])));
        }
        let data = match offers.is_empty() {
            true => format!("{}'d0", fifo.bits),
            false => self.picked(&offers),
        };
        let (push, pop) = (any(offers.into_iter().map(|it| it.0)), any(pops));
        let ports = format!("clock, reset, {push}, {room}, {data}, {some}, {pop}, {oldest}");
        self.instance("buffer", &[fifo.bits, fifo.depth], &ports);
    }
}
