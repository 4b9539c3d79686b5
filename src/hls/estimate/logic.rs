//! Counts the LUTs and flip-flops of a circuit's nodes, much as a synthesis tool would.
//!
//! Only bits that can change count. A gate takes in the gates that feed it alone, as long as all
//! their inputs fit in one LUT.

use std::collections::BTreeMap;
use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use super::{Area, buffer};
use crate::hls::timing::{Clock, is_shift, is_wiring, width};
use crate::hls::{functions, instances};
use crate::ir::{
    BinaryOp, CastOp, Condition, Def, Flags, Graph, Hardware, Int, Node, Op, Use, Value,
};

/// A LUT of so many inputs is all used by a bit of a sum.
const ADDER_INPUTS: u32 = 4;

pub(super) struct Counter<'a> {
    pub graph: &'a Graph,
    pub clock: Clock<'a>,
    /// The bits of each wire that are neither constant nor copies of the one below.
    live: HashMap<Value, Range<u32>>,
    /// How many low bits of each wire anything reads.
    needed: HashMap<Value, u32>,
    /// The gates that are part of their user's LUTs.
    absorbed: HashSet<Node>,
}

impl<'a> Counter<'a> {
    pub fn new(graph: &'a Graph, clock: Clock<'a>) -> Self {
        let (live, needed, absorbed) = Default::default();
        let mut this = Counter { graph, clock, live, needed, absorbed };
        let regions = graph.regions_within(graph.root());
        let nodes: Vec<Node> = regions.into_iter().flat_map(|it| graph.top_down(it)).collect();
        let mut supports = HashMap::new();
        for &node in nodes.iter().filter(|&&node| graph.op(node).is_some()) {
            this.find_live(node);
            this.pack(node, &mut supports);
            this.accumulate(node);
            this.feed_adder(node, &supports);
        }
        nodes.into_iter().rev().for_each(|node| this.find_needed(node));
        this
    }

    pub fn total(&self) -> Area {
        let (graph, mut area) = (self.graph, Area::default());
        for (function, instances) in functions(graph).into_iter().zip(instances(graph)) {
            let own = self.module(function);
            for calls in instances {
                area += own;
                area += self.callers(&calls);
            }
        }
        let mut units = BTreeMap::<u32, Vec<Node>>::new();
        for node in graph.nodes_within(graph.root()) {
            if let Some(Hardware::Share { unit, .. }) = graph.hardware(node) {
                units.entry(unit).or_default().push(node);
            }
        }
        for users in units.values() {
            area += self.operation(users[0], graph.op(users[0]).expect("it is simple"));
            area += Area::new(self.choice(users, 1) + self.choice(users, 2), 0u32);
        }
        area
    }

    /// One instance of `function`, without the operators that are shared.
    fn module(&self, function: Node) -> Area {
        let (graph, body) = (self.graph, self.graph.body(function));
        let mut area = Area::new(3, 2 + self.sum(graph.arguments(body)));
        for node in graph.nodes_within(body) {
            match graph.op(node) {
                Some(&Op::Hardware(Hardware::Pipe { slots: slots @ 1.., ty, .. })) => {
                    area += buffer(self.clock.device, slots, width(graph, ty));
                    area += Area::new(width(graph, ty), 0u32);
                }
                None | Some(Op::Hardware(Hardware::Share { .. })) => {}
                Some(&Op::Hardware(op)) if !op.is_logic() => area += self.control(node, op),
                Some(op) => area += self.operation(node, op),
            }
        }
        area
    }

    /// What connects `calls` to one instance.
    fn callers(&self, calls: &[Node]) -> Area {
        let operands = calls.first().map_or(0, |&call| self.graph.inputs(call).len());
        let choices: f64 = (1..operands).map(|index| self.choice(calls, index)).sum();
        Area::new(choices + 2.0 * calls.len() as f64, calls.len() as u64)
    }

    /// The LUTs that choose among the operands of `users` at `index`.
    pub fn choice(&self, users: &[Node], index: usize) -> f64 {
        let distinct: HashSet<Value> =
            users.iter().map(|&it| self.graph.source(self.graph.input(it, index))).collect();
        let bits: u32 = distinct.iter().map(|&it| self.live(it).len() as u32).sum();
        // Each choice takes two inputs of a LUT: its bit, and whether it is the one.
        let choices_per_lut = f64::from(self.clock.device.lut_inputs()) / 2.0;
        if distinct.len() < 2 {
            0.0
        } else {
            (f64::from(bits) / choices_per_lut).max(users.len() as f64)
        }
    }

    pub fn bits(&self, value: Value) -> u32 {
        let Range { start, end } = self.live(value);
        end.min(self.needed.get(&value).copied().unwrap_or(end)).saturating_sub(start)
    }

    fn sum(&self, values: &[Value]) -> u32 {
        values.iter().filter(|&&it| !self.graph.users(it).is_empty()).map(|&it| self.bits(it)).sum()
    }

    fn width(&self, value: Value) -> u32 {
        width(self.graph, self.graph.ty(value))
    }

    fn live(&self, value: Value) -> Range<u32> {
        match self.graph.constant(self.graph.source(value)) {
            Some(_) => 0..0,
            None => {
                self.live.get(&self.graph.source(value)).cloned().unwrap_or(0..self.width(value))
            }
        }
    }

    /// The last operand of `node`, if it is a small constant.
    fn constant(&self, node: Node) -> Option<u64> {
        self.graph.constant_bits(self.graph.source(self.graph.inputs(node).last()?))?.to_u64()
    }

    fn find_live(&mut self, node: Node) {
        let graph = self.graph;
        if is_register(graph, node) {
            for (input, &output) in graph.inputs(node).zip(graph.outputs(node)) {
                self.live.insert(output, self.live(input));
            }
        }
        let (Some(op), &[output]) = (graph.op(node).filter(|op| op.is_pure()), graph.outputs(node))
        else {
            return;
        };
        let (all, own) = (self.width(output), |index| self.live(graph.input(node, index)));
        let hull = |a: Range<u32>, b: Range<u32>| match (a.is_empty(), b.is_empty()) {
            (true, _) => b,
            (_, true) => a,
            _ => a.start.min(b.start)..a.end.max(b.end),
        };
        let by = self.constant(node).map(|it| it.min(all.into()) as u32);
        let Range { start, end } = match (op, by) {
            (Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt, _) | Op::Freeze, _) => own(0),
            (Op::Binary(BinaryOp::Shl), Some(by)) => own(0).start + by..own(0).end + by,
            (Op::Binary(BinaryOp::LShr | BinaryOp::AShr), Some(by)) => {
                own(0).start.saturating_sub(by)..own(0).end.saturating_sub(by)
            }
            (Op::Binary(BinaryOp::And), _) if let Some(mask) = self.constant(node) => {
                own(0).start.max(mask.trailing_zeros())
                    ..own(0).end.min(u64::BITS - mask.leading_zeros())
            }
            (Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor), _) => hull(own(0), own(1)),
            (Op::Binary(BinaryOp::Add | BinaryOp::Sub), None) => {
                let both = hull(own(0), own(1));
                both.start..both.end + 1
            }
            (Op::Select, _) => hull(hull(own(1), own(2)), 0..1),
            _ => 0..all,
        };
        self.live.insert(output, start.min(all)..end.min(all));
    }

    fn find_needed(&mut self, node: Node) {
        let graph = self.graph;
        for &output in graph.outputs(node) {
            let reads = |&user: &Use| {
                let Use::Input(user, index) = user else { return None };
                let passed = if is_register(graph, user) { index as usize } else { 0 };
                let own = self.needed.get(graph.outputs(user).get(passed)?).copied()?;
                let by = self.constant(user).map(|it| it.min(Int::MAX_WIDTH.into()) as u32);
                match graph.op(user)? {
                    _ if is_register(graph, user) => Some(own),
                    Op::Binary(BinaryOp::LShr | BinaryOp::AShr) => Some(own + by?),
                    Op::Binary(BinaryOp::Shl) => Some(own.saturating_sub(by?)),
                    Op::Binary(_) | Op::Cast(..) | Op::Freeze | Op::Select => Some(own),
                    _ => None,
                }
            };
            let most = graph.users(output).iter().map(|it| reads(it).unwrap_or(u32::MAX)).max();
            self.needed.insert(output, most.unwrap_or(0).min(self.width(output)));
        }
    }

    /// `supports` has the number of inputs of each gate so far.
    fn pack(&mut self, node: Node, supports: &mut HashMap<Node, u32>) {
        let graph = self.graph;
        if !self.is_gate(node) {
            return;
        }
        let mut support = graph.inputs(node).filter(|&it| !self.live(it).is_empty()).count() as u32;
        for input in graph.inputs(node).filter(|&it| graph.users(it).len() == 1) {
            let feeder = graph
                .producer(input)
                .filter(|_| self.width(input) == self.width(graph.output(node, 0)));
            if let Some((feeder, &more)) = feeder.and_then(|it| Some((it, supports.get(&it)?)))
                && support + more - 1 <= self.clock.device.lut_inputs()
            {
                support += more - 1;
                self.absorbed.insert(feeder);
            }
        }
        supports.insert(node, support.max(1));
    }

    /// The LUT ahead of each bit of a carry chain has room for a gate on one operand.
    fn feed_adder(&mut self, node: Node, supports: &HashMap<Node, u32>) {
        let graph = self.graph;
        let inputs = self.clock.device.lut_inputs();
        if inputs > ADDER_INPUTS
            && graph.op(node) == Some(&Op::Binary(BinaryOp::Add))
            && self.constant(node).is_none()
        {
            let own = graph.inputs(node).filter(|&it| graph.users(it).len() == 1);
            let mut gates = own.filter_map(|it| graph.producer(it));
            self.absorbed
                .extend(gates.find(|it| supports.get(it).is_some_and(|&own| own < inputs)));
        }
    }

    /// A DSP block may take in the sum with its product, and the mux that starts that sum.
    fn accumulate(&mut self, node: Node) {
        let (graph, accumulates) =
            (self.graph, self.clock.device.dsp().is_some_and(|dsp| dsp.accumulates));
        if accumulates && graph.op(node) == Some(&Op::Binary(BinaryOp::Add)) {
            let is_own = |it: &Value| graph.users(*it).len() == 1;
            // The block has a register for its product.
            let maker = |value: Value| match graph.def(value) {
                Def::Output(register, index) if is_register(graph, register) => {
                    Some(graph.input(register, index as usize))
                        .filter(is_own)
                        .and_then(|it| graph.producer(it))
                }
                _ => graph.producer(value),
            };
            let own: Vec<Node> = graph.inputs(node).filter(is_own).filter_map(maker).collect();
            if own.iter().any(|&it| matches!(graph.hardware(it), Some(Hardware::Product(_)))) {
                let muxes = own.into_iter().filter(|&it| graph.op(it) == Some(&Op::Select));
                self.absorbed.extend(muxes.chain([node]));
            }
        }
    }

    /// Whether each bit of the result needs a LUT, and only the same bit of each word.
    fn is_gate(&self, node: Node) -> bool {
        let graph = self.graph;
        match graph.op(node) {
            Some(Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)) => {
                graph.inputs(node).all(|it| !self.live(it).is_empty())
                    && !graph.flags(node).contains(Flags::DISJOINT)
            }
            op => op == Some(&Op::Select),
        }
    }

    fn operation(&self, node: Node, op: &Op) -> Area {
        let (graph, device) = (self.graph, self.clock.device);
        let last = |back: usize| graph.input(node, graph.inputs(node).len() - back);
        let own = self.bits(graph.output(node, 0));
        let overlap = || {
            let [a, b] = [2, 1].map(|back| self.live(last(back)));
            own.min(a.end.min(b.end).saturating_sub(a.start.max(b.start)))
        };
        let luts = match *op {
            _ if is_wiring(graph, node) || self.absorbed.contains(&node) => 0,
            Op::Hardware(Hardware::Product(_) | Hardware::Share { op: BinaryOp::Mul, .. }) => {
                if device.dsp().is_some() {
                    return Area { dsps: 1, ..Area::default() };
                }
                self.clock.product([2, 1].map(|back| self.width(last(back))), own.max(1)).luts
            }
            Op::Binary(op) | Op::Hardware(Hardware::Share { op, .. }) if is_shift(op) => {
                device.shifter(own.max(1), self.bits(last(1))).luts
            }
            Op::Binary(BinaryOp::Add | BinaryOp::Sub) => {
                device.adder(overlap()).luts + device.incrementer(own - overlap()).luts
            }
            Op::Binary(_) => overlap(),
            Op::Select => own,
            Op::Compare(Condition::Eq | Condition::Ne) => {
                device.equality(self.bits(last(1)) + self.bits(last(2))).luts
            }
            Op::Compare(_) => {
                device.comparator((self.bits(last(1)) + self.bits(last(2))).div_ceil(2)).luts
            }
            Op::ExtractLane => own << self.width(last(1)).saturating_sub(device.lut_inputs()),
            _ => own,
        };
        Area::new(luts, 0u32)
    }

    fn control(&self, node: Node, op: Hardware) -> Area {
        let (graph, outputs) = (self.graph, self.graph.outputs(node));
        let bits = self.sum(outputs);
        match op {
            Hardware::Latch => Area::new(0, bits),
            Hardware::Hold(1) => Area::new(0.5, bits + 1),
            Hardware::Stage => Area::new(2, bits + 1),
            Hardware::Buffer(slots) | Hardware::Hold(slots) => {
                buffer(self.clock.device, slots, bits)
            }
            Hardware::Credit(slots) => Area::new(1 + 2 * slots.ilog2(), 1 + slots.ilog2()),
            Hardware::Beat { interval, depth, .. } => {
                Area::new(2, if interval > 1 { depth.max(interval) } else { 0 })
            }
            Hardware::Fork(ways) | Hardware::Issue(ways) => Area::new(0.5 * f64::from(ways), 0u32),
            Hardware::Mux => {
                let arms = (graph.inputs(node).len() - 2) as u32 / outputs.len() as u32;
                let each = (arms - 1).div_ceil(self.clock.device.lut_inputs() - 3);
                Area::new(arms + bits * each, 0u32)
            }
            Hardware::Sync | Hardware::Branch | Hardware::Take | Hardware::Repeat => {
                Area::new(1, 0u32)
            }
            _ => Area::default(),
        }
    }
}

fn is_register(graph: &Graph, node: Node) -> bool {
    matches!(
        graph.hardware(node),
        Some(Hardware::Latch | Hardware::Stage | Hardware::Hold(_) | Hardware::Buffer(_))
    )
}
