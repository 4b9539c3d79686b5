//! The functions that stay whole. Each takes the integers of its parameters, and gives those of its
//! result side by side.

use super::Lowering;
use crate::hls::memory::Callee;
use crate::ir::{Flags, Hardware, Node, Op, Type, Value};

impl Lowering<'_> {
    pub(super) fn callee(&mut self, function: Node) {
        let (old, body) = (self.old, self.old.body(function));
        let mut arguments = old.arguments(body).iter().copied();
        let parameters: Vec<Value> =
            arguments.by_ref().take_while(|&it| !old.ty(it).is_state()).collect();
        let widths: Vec<u32> = parameters.iter().flat_map(|&it| self.widths(old.ty(it))).collect();
        let result = old.result(body, 0);
        let bits = self.result_bits(result);

        let integers = self.open(function, &widths, bits);
        self.scatter(parameters.into_iter(), &integers);
        arguments.filter(|&it| old.ty(it) == Type::PTR).for_each(|it| self.define_object(it));
        self.region(body);
        let (mut packed, mut start) = (self.new.int(bits, 0), 0);
        for part in self.parts.get(&result).cloned().unwrap_or_default() {
            let placed = self.new.placed(part, start, bits);
            (packed, start) = (self.new.merge(packed, placed), start + self.new.width(part));
        }
        self.close(Some(packed));
    }

    /// A call is ordered like a read and a write of all that it may touch.
    pub(super) fn call_module(&mut self, call: Node, callee: &Callee) {
        let (old, result) = (self.old, self.old.output(call, 0));
        let mut chains: Vec<usize> =
            callee.groups.iter().flat_map(|it| [2 * it, 2 * it + 1]).collect();
        chains.extend(self.barred().into_iter().filter(|_| callee.may_hang));
        let states: Vec<Value> = chains.iter().map(|&chain| self.chains[chain]).collect();
        let mut operands = vec![self.new.value(Op::Join, &states)];
        operands.extend(self.gather(old.inputs(call).skip(1).filter(|&it| !old.ty(it).is_state())));

        let ty = self.new.int_type(self.result_bits(result));
        let op = Op::Hardware(Hardware::Call { function: callee.number, ty });
        let outputs = self.new.node(op, Flags::empty(), &operands);
        chains.into_iter().for_each(|chain| self.chains[chain] = outputs[0]);
        callee.groups.iter().for_each(|&group| self.settle(group));
        if !old.ty(result).is_state() {
            let (widths, mut start) = (self.widths(old.ty(result)), 0);
            let part = |width: u32| {
                start += width;
                self.new.bits(outputs[1], start - width, width)
            };
            let parts = widths.into_iter().map(part).collect();
            self.define(result, parts);
        }
    }

    /// A function without a result gives a bit.
    fn result_bits(&self, result: Value) -> u32 {
        let ty = self.old.ty(result);
        if ty.is_state() { 1 } else { self.widths(ty).into_iter().sum::<u32>().max(1) }
    }
}
