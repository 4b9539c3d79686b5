//! Congruence by its definition, pair by pair, as a check that `cne` misses nothing.
//!
//! All pairs that look alike start out congruent, and a pair is struck when its parts are not.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use proptest::prelude::*;
use rivus::ir::{Def, Graph, Node, NodeKind, Op, Value};
use rivus::text::print;

use super::{behaviour, optimize, program};
use crate::common::config;
use crate::common::parse;

struct Oracle<'a> {
    graph: &'a Graph,
    pairs: HashSet<(Value, Value)>,
}

impl Oracle<'_> {
    /// The pairs of congruent values that share a region of `function`.
    fn pairs(graph: &Graph, function: Node) -> Vec<(Value, Value)> {
        let mut values = Vec::new();
        for region in graph.regions_within(graph.body(function)) {
            values.extend(graph.arguments(region));
            values.extend(graph.nodes(region).flat_map(|node| graph.outputs(node)));
        }
        values.retain(|&value| !graph.ty(value).is_state());
        let mut oracle = Oracle { graph, pairs: HashSet::new() };
        let mut alike: HashMap<String, Vec<Value>> = HashMap::new();
        for &value in &values {
            if let Some(looks) = oracle.looks(value) {
                alike.entry(looks).or_default().push(value);
            }
        }
        oracle.pairs = alike.values().flat_map(|values| all_pairs(values)).collect();
        loop {
            let holds = |&(a, b): &(Value, Value)| oracle.parts_agree(a, b);
            let kept: HashSet<_> = oracle.pairs.iter().copied().filter(holds).collect();
            if std::mem::replace(&mut oracle.pairs, kept).len() == oracle.pairs.len() {
                break;
            }
        }
        let mut by_region: HashMap<_, Vec<Value>> = HashMap::new();
        values.iter().for_each(|&v| by_region.entry(graph.region_of(v)).or_default().push(v));
        let pairs = by_region.values().flat_map(|values| all_pairs(values));
        pairs.filter(|&(a, b)| a < b && oracle.congruent(a, b)).collect()
    }

    fn congruent(&self, a: Value, b: Value) -> bool {
        let (a, b) = (self.origin(a), self.origin(b));
        a == b || self.pairs.contains(&(a, b))
    }

    /// Follows entries, and the outputs of loop variables that do not change.
    fn origin(&self, value: Value) -> Value {
        let value = self.graph.source(value);
        match self.graph.def(value) {
            Def::Output(node, index) if self.graph.is_theta(node) => {
                let var = self.graph.loop_var(node, index as usize);
                if var.is_invariant() { self.origin(var.initial) } else { value }
            }
            _ => value,
        }
    }

    /// The node that `value` belongs to, and its index there.
    fn port(&self, value: Value) -> (Node, usize) {
        match self.graph.def(value) {
            Def::Output(node, index) => (node, index as usize),
            Def::Argument(region, index) => (self.graph.owner(region).unwrap(), index as usize),
        }
    }

    /// What two values must share to be congruent, if `value` can be at all.
    fn looks(&self, value: Value) -> Option<String> {
        let (graph, (node, index)) = (self.graph, self.port(value));
        let kind = match graph.kind(node) {
            _ if self.origin(value) != value => return None,
            NodeKind::Simple(Op::Compare(_)) => "compare".to_owned(),
            NodeKind::Simple(op) if op.is_pure() => format!("{op:?} {index}"),
            NodeKind::Gamma => "gamma".to_owned(),
            NodeKind::Theta => {
                let depth = graph.ancestors(node).filter(|&node| graph.is_theta(node)).count();
                format!("theta {depth} {}", graph.producer(value).is_some())
            }
            _ => return None,
        };
        Some(format!("{kind} {:?} {:?}", graph.ty(value), graph.notes(node)))
    }

    fn parts_agree(&self, a: Value, b: Value) -> bool {
        let (graph, nodes) = (self.graph, [a, b].map(|value| self.port(value).0));
        let (first, mut second) = (self.parts(a), self.parts(b));
        let agree = |second: &[Value]| {
            first.len() == second.len()
                && first.iter().zip(second).all(|(&a, &b)| self.congruent(a, b))
        };
        let (in_order, exchanged) = match nodes.map(|node| graph.op(node)) {
            [Some(Op::Compare(x)), Some(Op::Compare(y))] => (x == y, *x == y.swapped()),
            [op, _] => (true, op.is_some_and(Op::is_commutative)),
        };
        (in_order && agree(&second)) || {
            second.reverse();
            exchanged && agree(&second)
        }
    }

    fn parts(&self, value: Value) -> Vec<Value> {
        let (graph, (node, index)) = (self.graph, self.port(value));
        if graph.is_theta(node) {
            let var = graph.loop_var(node, index);
            let end = graph.producer(value).map(|theta| graph.repeat(theta));
            [var.initial, var.next].into_iter().chain(end).collect()
        } else if graph.is_gamma(node) {
            let results = graph.regions(node).iter().map(|&arm| graph.result(arm, index));
            results.chain([graph.input(node, 0)]).collect()
        } else {
            graph.inputs(node).filter(|&input| !graph.ty(input).is_state()).collect()
        }
    }
}

fn all_pairs(values: &[Value]) -> impl Iterator<Item = (Value, Value)> {
    values.iter().flat_map(move |&a| values.iter().map(move |&b| (a, b)))
}

/// Runs `cne`, and requires that of two congruent values at most one is still read.
fn check(graph: &mut Graph) {
    let is_function = |&node: &Node| matches!(graph.kind(node), NodeKind::Lambda(_));
    // No pass may change a function that the source marks so.
    let is_open =
        |&node: &Node| !graph.read_notes(graph.notes(node)).any(|it| it.1.contains("optnone"));
    let functions = graph.symbol_nodes().into_iter().filter(is_function).filter(is_open);
    let pairs: Vec<_> = functions.flat_map(|function| Oracle::pairs(graph, function)).collect();
    optimize(graph, "cne");
    for (a, b) in pairs {
        let is_missed = [a, b].iter().all(|&value| !graph.users(value).is_empty());
        assert!(!is_missed, "{:?} is {:?} in\n{}", graph.def(a), graph.def(b), print(graph));
    }
}

const VARIABLES: usize = 5;

/// A statement about variables that all start equal, so that many stay so for a while.
#[derive(Clone, Debug)]
enum Statement {
    Copy(usize, usize),
    Apply(&'static str, usize, usize, usize),
    /// The same operation on two variables, each with itself and a third.
    Both(&'static str, usize, usize, usize),
    If(usize, Vec<Statement>, Vec<Statement>),
    Loop(u8, Vec<Statement>),
}

fn statements() -> impl Strategy<Value = Vec<Statement>> {
    let (var, op) = (|| 0..VARIABLES, || prop::sample::select(&["add", "sub", "mul"][..]));
    let simple = prop_oneof![
        (var(), var()).prop_map(|(to, from)| Statement::Copy(to, from)),
        (op(), var(), var(), var()).prop_map(|(op, to, a, b)| Statement::Apply(op, to, a, b)),
        (op(), var(), var(), var()).prop_map(|(op, a, b, c)| Statement::Both(op, a, b, c)),
    ];
    let nested = simple.prop_recursive(4, 24, 3, move |inner| {
        let block = || prop::collection::vec(inner.clone(), 0..4);
        prop_oneof![
            (var(), block(), block()).prop_map(|(test, no, yes)| Statement::If(test, no, yes)),
            (2..5u8, block()).prop_map(|(count, body)| Statement::Loop(count, body)),
        ]
    });
    prop::collection::vec(nested, 1..5)
}

fn write(text: &mut String, block: &[Statement]) {
    let all = (0..VARIABLES).map(|index| format!("%v{index}")).collect::<Vec<_>>().join(", ");
    let inner = |block: &[Statement]| {
        let mut text = String::new();
        write(&mut text, block);
        text
    };
    for statement in block {
        match statement {
            Statement::Copy(to, from) => writeln!(
                text,
                "%v{to} = gamma %p case 0 {{ yield %v{from} }} case 1 {{ yield %v{from} }}"
            ),
            Statement::Apply(op, to, a, b) => writeln!(text, "%v{to} = {op} %v{a}, %v{b}"),
            Statement::Both(op, a, b, c) => {
                writeln!(text, "%v{a} = {op} %v{a}, %v{c}\n%v{b} = {op} %v{b}, %v{c}")
            }
            Statement::If(test, no, yes) => writeln!(
                text,
                "%c = icmp slt %v{test}, 20
                 {all} = gamma %c case 0 {{ {} yield {all} }} case 1 {{ {} yield {all} }}",
                inner(no),
                inner(yes)
            ),
            Statement::Loop(count, body) => writeln!(
                text,
                "_, {all} = theta [%i = i8 0, {all}] {{ {}
                 %i = add %i, 1  %more = icmp ult %i, {count}  repeat %more }}",
                inner(body)
            ),
        }
        .unwrap();
    }
}

fn tangle(block: &[Statement]) -> Graph {
    let mut text = "import @rv_output: fn(i64) lambda @main() { %p = const i1 1\n".to_owned();
    text.extend((0..VARIABLES).map(|index| format!("%v{index} = add i64 1, 2\n")));
    write(&mut text, block);
    text.extend((0..VARIABLES).map(|v| format!("%mem, %io = call @rv_output(%v{v}), %mem, %io\n")));
    parse(&(text + "yield %mem, %io } export @main"))
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn cne_finds_all_congruent_loop_variables_and_no_others(block in statements()) {
        let mut graph = tangle(&block);
        let expected = behaviour(&graph, &Default::default());
        check(&mut graph);
        prop_assert_eq!(behaviour(&graph, &Default::default()), expected);
    }
}

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn cne_finds_all_that_the_oracle_finds(seed: u64) {
        check(&mut program(seed).graph);
    }
}
