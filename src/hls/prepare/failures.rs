//! Turns the paths that never return into ones that do, with the number of their line.
//!
//! What follows a failure runs only if there has been none, and a loop ends at one. The function ends
//! by handing the line, or 0, to [`REPORT`], which becomes the circuit's `error`. A function that stays
//! whole gives the line beside its result.

use std::collections::BTreeSet;
use std::fmt;

use hashbrown::{HashMap, HashSet};

use crate::analysis::calls::{Callers, lambdas};
use crate::hls::library::{REPORT, fails};
use crate::ir::{
    Graph, Library, Logic, Node, NodeKind, Op, Region, SourceLine, StructType, Symbol, Traits,
    Type, TypeKind, Use, Value, Values, deeper,
};
use crate::passes::is_kept;
use crate::passes::motion::{add_undef, add_unread, constant_op, replace};

/// What stands for a line that is not known.
const NO_LINE: u32 = u32::MAX;

/// A place at which a call of a circuit may fail.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// What the port `error` then is: the line, or all ones if that is not known.
    pub code: u32,
    /// The source file.
    pub file: Option<String>,
    /// What goes wrong there.
    pub cause: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.cause)?;
        self.file.iter().try_for_each(|file| write!(f, ", in {file}"))
    }
}

/// Makes `top` and all that it calls return in any case, and lists where they may fail.
pub(super) fn confine(graph: &mut Graph, top: Node) -> Vec<Failure> {
    let (mut failures, mut failing) = (BTreeSet::new(), HashSet::new());
    for function in
        lambdas(graph).into_iter().filter(|&it| it == top || is_kept(graph, it)).collect::<Vec<_>>()
    {
        let body = graph.body(function);
        for call in graph.nodes_within(body).filter(|&node| fails(graph, node)) {
            failures.insert(describe(graph, call));
            failing.extend(graph.ancestors(call));
        }
        match (Confiner { graph, failing: &failing }).region(body) {
            Some(code) if function == top => report(graph, body, code),
            Some(code) => {
                let calls = give_code(graph, function, code);
                failing.extend(calls.into_iter().flat_map(|call| graph.ancestors(call)));
            }
            None => {}
        }
    }
    failures.into_iter().collect()
}

/// Makes `function` give a struct of `code` and its result, and gives the calls that now stand for its own.
fn give_code(graph: &mut Graph, function: Node, code: Value) -> Vec<Node> {
    let (body, calls) = (graph.body(function), Callers::of(graph, function).calls);
    let mut results: Vec<Value> = graph.results(body).collect();
    let states = results.split_off(results.len() - 2);
    results.insert(0, code);
    let fields = results.iter().map(|&it| graph.ty(it)).collect();
    let both = graph.types_mut().intern(TypeKind::Struct(StructType {
        name: None,
        fields,
        packed: false,
    }));
    let given = graph.add_value(body, Op::Aggregate(both), &results);
    graph.retain_results(body, |_| false);
    [given].into_iter().chain(states).for_each(|result| graph.push_result(body, result));

    let parameters =
        graph.arguments(body).iter().map(|&it| graph.ty(it)).take_while(|ty| !ty.is_state());
    let parameters: Vec<Type> = parameters.collect();
    let ty = graph.types_mut().function(&parameters, Some(both));
    graph.symbol_mut(function).expect("it is a function").ty = ty;
    let retype = |old: Node| {
        let (region, operands) = (graph.parent(old), Values::from_iter(graph.inputs(old)));
        let call = graph.add_op(region, Op::Call(ty), &operands);
        graph.set_location(call, graph.location(old));
        let mut outputs = Values::from_slice(graph.outputs(call));
        let given = outputs.remove(0);
        if results.len() > 1 {
            outputs.insert(0, graph.add_value(region, Op::Extract([1].into()), &[given]));
        }
        replace(graph, old, &outputs);
        call
    };
    calls.into_iter().map(retype).collect()
}

fn describe(graph: &Graph, call: Node) -> Failure {
    let (line, callee) =
        (graph.source_line(call), graph.callee(call).expect("it calls the library"));
    let line = line.filter(|it| it.line > 0).map(|SourceLine { file, line, .. }| (line, file));
    let (code, file) = line.unzip();
    Failure {
        code: code.unwrap_or(NO_LINE),
        file,
        cause: Library::failure(graph.symbol_name(callee)),
    }
}

fn report(graph: &mut Graph, body: Region, code: Value) {
    let ty = graph.types_mut().function(&[Type::I32], None);
    let symbol = Symbol::new(graph.intern(REPORT), ty);
    let import = graph.add_symbol(graph.root(), NodeKind::Import, symbol);
    graph.add_traits(import, Traits::NO_READ | Traits::NO_WRITE);
    let (last, callee) = (graph.results(body).len() - 1, graph.output(import, 0));
    let operands = [callee, code, add_undef(graph, body, Type::MEM), graph.result(body, last)];
    let io = Logic::new(graph, body).node(Op::Call(ty), Default::default(), &operands)[1];
    graph.set_origin(Use::Result(body, last as u32), io);
}

struct Confiner<'g> {
    graph: &'g mut Graph,
    /// The calls that fail, and all around them.
    failing: &'g HashSet<Node>,
}

impl Confiner<'_> {
    /// The code of the first failure in `region` or 0, unless there can be none.
    fn region(&mut self, region: Region) -> Option<Value> {
        // The code so far, after each node that may fail.
        let mut codes: Vec<Value> = Vec::new();
        for (node, waits_for) in self.order(region) {
            let mut own = self.failing.contains(&node).then(|| deeper(|| self.code_of(node)));
            if let Some(last) =
                waits_for.filter(|_| self.graph.has_node(node) && has_effect(self.graph, node))
            {
                let outputs = unless(self.graph, codes[last], node);
                own = own.and(if self.graph.op(node).is_some() {
                    own
                } else {
                    outputs.last().copied()
                });
            }
            let mut logic = Logic::new(self.graph, region);
            codes.extend(own.map(|own| match codes.last() {
                Some(&earlier) => {
                    let is_fine = logic.equals(earlier, 0);
                    logic.choose(is_fine, own, earlier)
                }
                None => own,
            }));
        }
        codes.pop()
    }

    /// The nodes, each with the number of the last one that may fail and that it waits for.
    fn order(&self, region: Region) -> Vec<(Node, Option<usize>)> {
        let (graph, mut passes_on, mut count) = (&*self.graph, HashMap::new(), 0);
        let place = |node: Node| {
            let last = graph
                .inputs(node)
                .filter_map(|it| passes_on.get(&graph.producer(it)?).copied())
                .max();
            let own = self.failing.contains(&node).then_some(count);
            count += usize::from(own.is_some());
            passes_on.extend(own.or(last).map(|number| (node, number)));
            (node, last)
        };
        graph.top_down(region).into_iter().map(place).collect()
    }

    /// Gives a gamma or a theta its code as a last output. A call of the library makes way for its own.
    fn code_of(&mut self, node: Node) -> Value {
        let (region, regions) = (self.graph.parent(node), self.graph.regions(node).to_vec());
        let code = |&inner: &Region| {
            self.region(inner).unwrap_or_else(|| self.graph.add_int(inner, Type::I32, 0))
        };
        let (codes, graph): (Values, _) = (regions.iter().map(code).collect(), &mut *self.graph);
        if graph.is_gamma(node) {
            return graph.add_exit(node, &codes);
        }
        if graph.is_theta(node) {
            let (zero, again) = (graph.add_int(region, Type::I32, 0), graph.repeat(node));
            let (var, mut logic) = (graph.add_entry(node, zero), Logic::new(graph, regions[0]));
            let is_fine = logic.equals(codes[0], 0);
            let again = logic.gated(is_fine, again);
            graph.set_repeat(node, again);
            graph.set_next(node, var, codes[0]);
            return graph.output(node, var);
        }
        if !fails(graph, node) {
            return graph.add_value(region, Op::Extract([0].into()), &[graph.output(node, 0)]);
        }
        let (code, inputs): (_, Values) =
            (describe(graph, node).code, graph.inputs(node).collect());
        let outputs = skipped(graph, node, region, &inputs);
        replace(graph, node, &outputs);
        graph.add_int(region, Type::I32, code.into())
    }
}

/// A gamma counts, since its predicate may come from a path that has failed.
fn has_effect(graph: &Graph, node: Node) -> bool {
    matches!(
        graph.op(node),
        None | Some(
            Op::Load(..) | Op::Store(_) | Op::MemCopy { .. } | Op::MemSet { .. } | Op::Call(_)
        )
    )
}

/// Moves `node` into a gamma that skips it unless `code` is 0, and gives that gamma's outputs.
fn unless(graph: &mut Graph, code: Value, node: Node) -> Values {
    let region = graph.parent(node);
    let is_fine = Logic::new(graph, region).equals(code, 0);
    let (gamma, inputs): (_, Values) =
        (graph.add_gamma(region, is_fine), graph.inputs(node).collect());
    graph.set_location(gamma, graph.location(node));
    let [skips, runs] = [0, 1].map(|arm| graph.regions(gamma)[arm]);
    graph.move_node(node, runs);
    for (index, origin) in (0..).zip(inputs) {
        let entry = match constant_op(graph, origin).cloned() {
            Some(constant) => graph.add_value(runs, constant, &[]),
            None => {
                let input = graph.add_entry(gamma, origin);
                graph.entry_argument(runs, input)
            }
        };
        graph.set_origin(Use::Input(node, index), entry);
    }
    let entries = graph.arguments(skips).to_vec();
    let pairs: Vec<_> = Values::from_slice(graph.outputs(node))
        .into_iter()
        .zip(skipped(graph, node, skips, &entries))
        .collect();
    let exit = |(own, other): (Value, Value)| {
        let users = graph.users(own).to_vec();
        let exit = graph.add_exit(gamma, &[other, own]);
        users.into_iter().for_each(|user| graph.set_origin(user, exit));
        exit
    };
    pairs.into_iter().map(exit).collect()
}

/// What stands in `region` for the outputs of `node` if it does not run: the states among `inputs`.
fn skipped(graph: &mut Graph, node: Node, region: Region, inputs: &[Value]) -> Values {
    let types: Vec<Type> = graph.outputs(node).iter().map(|&output| graph.ty(output)).collect();
    let stand_in = |ty: Type| {
        let states: Values =
            inputs.iter().copied().filter(|&it| ty.is_state() && graph.ty(it) == ty).collect();
        match states[..] {
            [] if ty.is_state() => add_undef(graph, region, ty),
            [] => add_unread(graph, region, ty),
            [_, _, ..] if ty == Type::MEM => graph.add_value(region, Op::Join, &states),
            [first, ..] => first,
        }
    };
    types.into_iter().map(stand_in).collect()
}
