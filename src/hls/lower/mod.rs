//! Restates a function with nothing but integers, and loads and stores of numbered memories.
//!
//! A struct becomes its scalars, and a pointer a tag and an offset. The reads and the writes of
//! each memory get states of their own. A gamma stays only if an arm is slow; the others become
//! selects, and their accesses get an enable. Then the passes fold what is known, and narrow the
//! widths.

mod access;
mod arithmetic;
mod banks;
mod branches;
mod bundles;
mod calls;
mod digits;
mod directed;
mod floats;
mod lookahead;
mod order;
mod products;
mod quotients;
mod reduce;
mod registers;
mod stores;
mod tasks;
mod trees;
mod values;

use hashbrown::{HashMap, HashSet};

use self::order::Earlier;
pub(super) use self::quotients::Division;
pub(super) use self::registers::registers;
pub(super) use self::tasks::free_of_ports;
use super::library::{ERROR_BITS, Library, library};
use super::memory::{Layout, Memories, is_number};
use super::pragmas;
use super::thrift::Thrift;
use super::tidy;
use super::timing::Clock;
use super::trips;
use crate::ir::{
    BinaryOp, Graph, Location, Logic, Node, Op, Region, Symbol, Type, Value, Values, deeper,
};
use crate::passes::catalog::*;

/// The bits of a pointer's tag, and of its offset.
const HALF: u32 = 32;

/// A new graph that exports the lowered functions. The first takes the integer parameters and the
/// addresses in the shared memory, and gives one integer: the result, with the line of a failure
/// above it.
pub(super) fn lower(
    old: &Graph,
    memories: &mut Memories,
    layout: &Layout,
    clock: Clock,
    rewrites: bool,
) -> Graph {
    let mut graph = Graph::default();
    pragmas::copy_to_module(old, &mut graph);
    Thrift::of(old).mark(&mut graph);
    let root = graph.root();
    let mut lowering = Lowering {
        old,
        memories,
        layout,
        new: Logic::new(&mut graph, root),
        parts: HashMap::new(),
        chains: Vec::new(),
        earlier: Vec::new(),
        open: bundles::Open::default(),
        held: Vec::new(),
        guard: None,
        failure: None,
        branching: branches::branching(old, memories, layout),
        piecewise: HashSet::new(),
        iterations: HashMap::new(),
        units: floats::units(old, &layout.functions),
    };
    lowering.top(layout.functions[0]);
    layout.functions[1..].iter().for_each(|&function| lowering.callee(function));
    lowering.define_units();
    let piecewise = lowering.piecewise;
    let tidy = |graph: &mut Graph, passes: &[_]| tidy(graph, clock.device, passes);
    tidy(
        &mut graph,
        &[INVARIANT, FOLD, DNE, CNE, FOLD, SCCP, FOLD, CNE, DNE, HOIST, INVARIANT, DNE],
    );
    registers::drop_idle_keeps(&mut graph, memories);
    stores::run(&mut graph, memories);
    stores::find_wires(&graph, memories, &piecewise);
    tidy(&mut graph, &[STRENGTH]);
    // Rewriting loses the promises about overflow that the dependence test needs, so it comes only
    // now.
    if rewrites {
        pragmas::pin_products(&mut graph);
        tidy(&mut graph, &[DNE, REWRITE]);
    }
    tidy(&mut graph, &[CNE, DNE]);
    reduce::run(&mut graph, clock);
    if memories.overlap.is_some() || pragmas::has_unrolled(old) {
        trees::run(&mut graph);
    }
    order::cut_addresses(&mut graph, memories);
    tidy(&mut graph, &[DNE, INVARIANT, NARROW, FOLD, CNE, FOLD, DNE]);
    digits::run(&mut graph, clock);
    lookahead::run(&mut graph, clock);
    arithmetic::expand(&mut graph, clock);
    tidy(&mut graph, &[CNE, INVARIANT, REMAT, DNE]);
    graph
}

/// Exports a new function of integers, moves into its body, and gives its parameters.
pub(super) fn open_function(
    logic: &mut Logic,
    name: &str,
    widths: &[u32],
    result_bits: u32,
) -> Vec<Value> {
    let params: Vec<Type> = widths.iter().map(|&width| logic.int_type(width)).collect();
    let result = (result_bits > 0).then(|| logic.int_type(result_bits));
    let graph = &mut *logic.graph;
    let symbol = Symbol::new(graph.intern(name), graph.types_mut().function(&params, result));
    let lambda = graph.add_lambda(graph.root(), symbol);
    graph.set_location(lambda, logic.location);
    graph.push_result(graph.root(), graph.output(lambda, 0));
    logic.region = graph.body(lambda);
    graph.arguments(logic.region)[..widths.len()].to_vec()
}

/// Ends that function, once the state `finished` is there.
pub(super) fn close_function(logic: &mut Logic, result: Option<Value>, finished: Value) {
    let result = result.map(|result| logic.here(result));
    let io = *logic.graph.arguments(logic.region).last().expect("a function takes states");
    for result in result.into_iter().chain([finished, io]) {
        logic.graph.push_result(logic.region, result);
    }
}

struct Lowering<'a> {
    old: &'a Graph,
    memories: &'a Memories,
    layout: &'a Layout,
    new: Logic<'a>,
    /// The integers that each old value has become.
    parts: HashMap<Value, Values>,
    /// The latest state of the reads and then of the writes of each group. One more keeps the loops
    /// that may not end.
    chains: Vec<Value>,
    /// For each group, what a load may have to wait for.
    earlier: Vec<Earlier>,
    open: bundles::Open,
    /// The words of the memories that are held in registers.
    held: Vec<Value>,
    /// Whether the arm being lowered runs, if it has become selects.
    guard: Option<Value>,
    /// The line at which the call has failed, or 0.
    failure: Option<Value>,
    /// The gammas that stay.
    branching: HashSet<Node>,
    /// The memories in which a store may write only part of a word.
    piecewise: HashSet<usize>,
    /// How many iterations of each old loop came before the one at hand.
    iterations: HashMap<Node, Value>,
    units: floats::Units,
}

impl Lowering<'_> {
    fn top(&mut self, function: Node) {
        let (old, body) = (self.old, self.old.body(function));
        let is_given = |&(index, value): &(usize, Value)| {
            is_number(old, value) || self.memories.is_address(index)
        };
        let numbers = old.arguments(body).iter().copied().enumerate().filter(is_given);
        let numbers: Vec<Value> = numbers.map(|(_, value)| value).collect();
        let widths: Vec<u32> = numbers.iter().map(|&it| self.widths(old.ty(it))[0]).collect();
        let result = Some(old.result(body, 0)).filter(|&result| !old.ty(result).is_state());
        let may_fail = old.nodes(body).any(|node| {
            matches!(old.op(node), Some(Op::Call(_))) && library(old, node) == Some(Library::Report)
        });
        let own_bits = result.map_or(0, |result| self.packed_width(old.ty(result)));
        let bits = own_bits + if may_fail { ERROR_BITS } else { 0 };

        let mut arguments = self.open(function, &[widths, self.register_widths()].concat(), bits);
        let registers = arguments.split_off(numbers.len());
        self.hold_words(&registers);
        self.drain(function);
        for &pointer in old.arguments(body).iter().filter(|&&value| old.ty(value) == Type::PTR) {
            self.define_object(pointer);
        }
        for (&number, &argument) in numbers.iter().zip(&arguments) {
            let tag = (old.ty(number) == Type::PTR).then(|| self.parts[&number][0]);
            self.define(number, tag.into_iter().chain([argument]).collect());
        }
        self.region(body);
        self.keep_words(&registers);
        let result = result.map(|result| self.pack(old.ty(result), &self.parts[&result].clone()));
        let parts = [
            result.map(|it| self.new.fit(it, bits)),
            self.failure.map(|it| self.new.placed(it, own_bits, bits)),
        ];
        let result = parts.into_iter().flatten().reduce(|low, high| self.new.merge(low, high));
        self.close(result);
    }

    /// Starts the function that stands for `function`, and gives its parameters.
    fn open(&mut self, function: Node, widths: &[u32], result_bits: u32) -> Vec<Value> {
        self.locate_at(function);
        let arguments = open_function(
            &mut self.new,
            super::symbol_name(self.old, function),
            widths,
            result_bits,
        );
        let chains: Vec<Value> = (0..=2 * self.memories.groups).map(|_| self.unordered()).collect();
        self.resume(chains);
        arguments
    }

    fn close(&mut self, result: Option<Value>) {
        let finished = self.new.value(Op::Join, &self.chains);
        close_function(&mut self.new, result, finished);
    }

    /// Gives what is added from now on the place of the old `node`.
    fn locate_at(&mut self, node: Node) {
        let old = self.old;
        let location = old.ancestors(node).take(2).find_map(|node| old.location(node));
        self.new.location =
            location.map(|at| Location { file: self.new.graph.intern(old.text(at.file)), ..at });
    }

    fn region(&mut self, region: Region) {
        let old = self.old;
        self.take_turns(region);
        for node in old.top_down(region) {
            self.locate_at(node);
            self.make_way(node);
            match old.op(node) {
                Some(op) if op.is_pure() => self.pure(node, op),
                Some(op) => self.effect(node, op),
                None if old.is_theta(node) => deeper(|| self.theta(node)),
                None => deeper(|| self.gamma(node)),
            }
        }
        if !old.owner(region).is_some_and(|owner| self.becomes_selects(owner)) {
            self.end_bundles();
        }
    }

    fn theta(&mut self, theta: Node) {
        let old = self.old;
        let data = old.loop_vars(theta).filter(|var| !old.ty(var.initial).is_state());
        let (invariant, changing): (Vec<_>, Vec<_>) = data.partition(|var| var.is_invariant());
        for var in invariant {
            let parts = self.parts[&var.initial].clone();
            self.parts.extend([(var.argument, parts.clone()), (var.output, parts)]);
        }
        let mut initial = self.gather(changing.iter().map(|var| var.initial));
        initial.push(self.new.int(HALF, 0));
        let outputs = self.repeat(theta, &initial, |this, arguments| {
            let done = arguments[initial.len() - 1];
            this.iterations.insert(theta, done);
            this.scatter(changing.iter().map(|var| var.argument), arguments);
            this.region(old.body(theta));
            let mut next = this.gather(changing.iter().map(|var| var.next));
            next.push(this.new.with(BinaryOp::Add, done, 1));
            (this.one(old.repeat(theta)), next)
        });
        self.scatter(changing.iter().map(|var| var.output), &outputs);
    }

    /// Adds a theta for an `old` loop or copy, with these variables and the chains. `body` gives
    /// the test and the next values.
    fn repeat(
        &mut self,
        old: Node,
        initial: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Value, Vec<Value>),
    ) -> Vec<Value> {
        self.follow_ports(old);
        let (outer, count) = (self.new.region, initial.len() + self.held.len());
        let theta = self.new.graph.add_theta(outer);
        self.new.graph.set_location(theta, self.new.location);
        trips::copy((self.old, old), (self.new.graph, theta));
        pragmas::copy_to_loop((self.old, old), (self.new.graph, theta));
        for value in [initial, &self.held, &self.chains].concat() {
            let origin = self.new.here(value);
            self.new.graph.add_entry(theta, origin);
        }
        self.new.region = self.new.graph.body(theta);
        let mut arguments = self.new.graph.arguments(self.new.region).to_vec();
        self.resume(arguments.split_off(count));
        self.held = arguments.split_off(initial.len());
        self.drain(old);
        let (test, next) = body(self, &arguments);
        let test = self.new.here(test);
        self.new.graph.set_repeat(theta, test);
        for (index, value) in [&next[..], &self.held, &self.chains].concat().into_iter().enumerate()
        {
            let next = self.new.here(value);
            self.new.graph.set_next(theta, index, next);
        }
        self.new.region = outer;
        let outputs = self.new.graph.outputs(theta).to_vec();
        self.resume(outputs[count..][..self.chains.len()].to_vec());
        self.held = outputs[initial.len()..count].to_vec();
        outputs[..initial.len()].to_vec()
    }

    /// Adds a gamma for an `old` one or a copy, through which the chains go. `arm` gives the results of each arm.
    fn branch(
        &mut self,
        old: Node,
        predicate: Value,
        mut arm: impl FnMut(&mut Self, usize) -> Vec<Value>,
    ) -> Vec<Value> {
        self.follow_ports(old);
        let (outer, predicate) = (self.new.region, self.new.here(predicate));
        let gamma = self.new.graph.add_gamma(outer, predicate);
        self.new.graph.set_location(gamma, self.new.location);
        self.chains.iter().for_each(|&state| _ = self.new.graph.add_entry(gamma, state));
        let (mut results, held) = (Vec::new(), self.held.clone());
        for (index, region) in self.new.graph.regions(gamma).to_vec().into_iter().enumerate() {
            self.new.region = region;
            self.resume(self.new.graph.arguments(region)[..self.chains.len()].to_vec());
            self.held.clone_from(&held);
            let values = [arm(self, index), self.held.clone(), self.chains.clone()].concat();
            results.push(values.into_iter().map(|value| self.new.here(value)).collect::<Vec<_>>());
        }
        self.new.region = outer;
        let exit = |index: usize| {
            let values: Values = results.iter().map(|arm| arm[index]).collect();
            self.new.graph.add_exit(gamma, &values)
        };
        let mut outputs: Vec<Value> = (0..results[0].len()).map(exit).collect();
        self.resume(outputs.split_off(outputs.len() - self.chains.len()));
        self.held = outputs.split_off(outputs.len() - held.len());
        outputs
    }

    /// The one integer that `value` has become.
    fn one(&self, value: Value) -> Value {
        self.parts[&value][0]
    }

    fn gather(&self, values: impl Iterator<Item = Value>) -> Vec<Value> {
        values.flat_map(|value| self.parts[&value].iter().copied()).collect()
    }

    /// Deals `parts` out among old `values`.
    fn scatter(&mut self, values: impl Iterator<Item = Value>, mut parts: &[Value]) {
        for value in values {
            let own;
            (own, parts) = parts.split_at(self.widths(self.old.ty(value)).len());
            self.define(value, Values::from_slice(own));
        }
    }

    fn define(&mut self, value: Value, parts: Values) {
        if let Some(name) = self.old.name(value) {
            let graph = &mut *self.new.graph;
            let name = graph.intern(self.old.text(name));
            for &part in &parts {
                if graph.constant(part).is_none() {
                    graph.set_name(
                        part,
                        graph.name(part).filter(|_| graph.producer(part).is_some()).or(Some(name)),
                    );
                }
            }
        }
        self.parts.insert(value, parts);
    }

    fn define_object(&mut self, address: Value) {
        let (tag, offset) = self.layout.address(address);
        let parts = [self.new.int(HALF, tag), self.new.int(HALF, offset)];
        self.parts.insert(address, Values::from_slice(&parts));
    }
}
