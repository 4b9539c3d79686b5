//! Finds the overlap that a program's own calls of its top function show.

use hashbrown::HashSet;

use super::outermost_address;
use super::sharing::{Sharing, Survey};
use super::variables::is_variable;
use crate::analysis::Ranges;
use crate::analysis::calls::lambdas;
use crate::analysis::flow::passed_from;
use crate::analysis::memory::Places;
use crate::hls::memory::{Object, Objects};
use crate::ir::{Def, Graph, Node, Op, Traits, Type, Value};
use crate::passes::Pipeline;
use crate::passes::catalog::*;

/// The most pairs of pointers that are followed back for one pair of arguments.
const MOST_PAIRS: usize = 256;
/// Inlining keeps the calls of a helper apart. Past this many nodes more, they count as one.
const MOST_NODES: usize = 1 << 14;

/// The parameters and variables of `top` that a call may make one object, which `top` writes.
pub(super) fn find(
    program: &Graph,
    top: Node,
    survey: &Survey,
    restricted: &HashSet<Object>,
) -> Vec<Sharing> {
    let is_used =
        |object: &Object| survey.used.contains_key(object) && !restricted.contains(object);
    let has_parameter = survey.used.keys().any(|o| is_used(o) && matches!(o, Object::Parameter(_)));
    if survey.used.len() < 2 || !has_parameter || survey.written.is_empty() {
        return Vec::new();
    }
    let (graph, mut found) = (simplified(program, top), Vec::new());
    let (leading, mut functions) = (leading_to(&graph, top), lambdas(&graph));
    functions.retain(|function| *function != top && leading.contains(function));
    if functions.is_empty() {
        return found;
    }
    let objects = Objects::of_all(&graph, &Ranges::new(&graph), &functions);
    let mut callers =
        Callers { graph: &graph, objects: &objects, survey, places: Places::default() };
    for call in callers.calls_of(top) {
        let pairs = callers.pairs(call).into_iter().filter(|pair| {
            pair.iter().all(is_used) && pair.iter().any(|object| survey.written.contains(object))
        });
        let (line, reason) = (graph.source_line(call), "a call may pass pointers that overlap");
        found.extend(pairs.flatten().map(|object| Sharing { object, line: line.clone(), reason }));
    }
    found
}

/// `top`, and the symbols that name it, directly or through others.
fn leading_to(graph: &Graph, top: Node) -> HashSet<Node> {
    let (mut found, symbols) = (HashSet::from([top]), graph.symbol_nodes());
    // Only recursion puts a symbol ahead of one that it names, and so takes more rounds.
    loop {
        let before = found.len();
        for &node in &symbols {
            if graph
                .inputs(node)
                .filter_map(|input| graph.symbol_node(input))
                .any(|n| found.contains(&n))
            {
                found.insert(node);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

/// `program` with its locals in values, and few calls left but those of `top`.
fn simplified(program: &Graph, top: Node) -> Graph {
    let mut graph = program.clone();
    graph.symbol_mut(top).expect("a function has a symbol").traits |= Traits::FIXED_FRAME;
    let callers = leading_to(program, top);
    let matters = |export: Value| {
        program.symbol_node(export).is_some_and(|n| callers.contains(&n) || is_variable(program, n))
    };
    graph.retain_results(graph.root(), |index| matters(program.result(program.root(), index)));
    graph.push_result(graph.root(), outermost_address(&graph, top));
    Pipeline::of(&[DNE]).run(&mut graph).expect("nothing is verified or inlined");
    // Whatever is left at the limit is followed as a call.
    _ = Pipeline::of(&[INLINE]).inline_all(graph.node_count() + MOST_NODES).run(&mut graph);
    Pipeline::of(&[DNE, PROMOTE, FOLD, CNE, MERGE, FORWARD, DNE])
        .run(&mut graph)
        .expect("nothing is verified or inlined");
    graph
}

/// The functions that lead to the top one.
struct Callers<'a> {
    graph: &'a Graph,
    objects: &'a Objects,
    survey: &'a Survey,
    places: Places,
}

impl Callers<'_> {
    fn calls_of(&self, top: Node) -> Vec<Node> {
        let (graph, objects) = (self.graph, self.objects);
        let nodes = objects.functions.iter().flat_map(|&f| graph.nodes_within(graph.body(f)));
        let calls_top = |&node: &Node| {
            matches!(graph.op(node), Some(Op::Call(_)))
                && objects.named(graph.input(node, 0)).any(|o| objects.list[o] == Object::Node(top))
        };
        nodes.filter(calls_top).collect()
    }

    /// Each parameter with each other, and each symbol, that `call` may let it overlap.
    fn pairs(&mut self, call: Node) -> Vec<[Object; 2]> {
        let (graph, objects, mut pairs) = (self.graph, self.objects, Vec::new());
        let arguments = (0..).map(Object::Parameter).zip(graph.inputs(call).skip(1));
        let pointers: Vec<_> =
            arguments.filter(|&(_, value)| graph.ty(value) == Type::PTR).collect();
        for (position, &own) in pointers.iter().enumerate() {
            let named = objects.named(own.1).map(|object| objects.list[object]);
            let symbols =
                named.filter(|o| matches!(*o, Object::Node(n) if graph.symbol(n).is_some()));
            let others = pointers[..position].iter().filter(|&&other| {
                !self.lie_apart([own, other]) && self.may_share_object([own.1, other.1])
            });
            pairs.extend(symbols.chain(others.map(|other| other.0)).map(|other| [other, own.0]));
        }
        pairs
    }

    /// Whether two arguments are a constant apart, and further than their parameters are accessed.
    fn lie_apart(&mut self, arguments: [(Object, Value); 2]) -> bool {
        let [a, b] = arguments.map(|(parameter, pointer)| {
            let place = self.places.of(self.graph, pointer);
            Some((
                place.base,
                self.survey.used.get(&parameter)?.words().shifted(place.offset.into()),
            ))
        });
        a.zip(b).is_some_and(|(a, b)| a.0 == b.0 && !a.1.meets(b.1))
    }

    /// Follows both pointers back in step, so that two buffers which take turns stay apart.
    fn may_share_object(&mut self, pointers: [Value; 2]) -> bool {
        let (graph, objects) = (self.graph, self.objects);
        let (mut pending, mut seen) = (vec![pointers], HashSet::new());
        while let Some(pair) = pending.pop() {
            let [a, b] = pair.map(|pointer| {
                let base = self.places.of(graph, pointer).base;
                self.places.pointer(base)
            });
            if !seen.insert([a, b]) {
                continue;
            }
            match choices(graph, a, b).filter(|_| seen.len() < MOST_PAIRS) {
                _ if a == b && graph.constant(a).is_none() => return true,
                Some(choices) => pending.extend(choices),
                None if objects.named(a).any(|own| objects.named(b).any(|other| own == other)) => {
                    return true;
                }
                None => {}
            }
        }
        false
    }
}

/// The pairs that `a` and `b` may be at one time, if one branch, loop or condition chooses both.
fn choices(graph: &Graph, a: Value, b: Value) -> Option<Vec<[Value; 2]>> {
    let is_select = |node: Node| graph.op(node) == Some(&Op::Select);
    let [own, others] = match (graph.def(a), graph.def(b)) {
        (Def::Output(x, _), Def::Output(y, _)) if is_select(x) && is_select(y) => {
            if graph.input(x, 0) != graph.input(y, 0) {
                return None;
            }
            [x, y].map(|select| graph.inputs(select).skip(1).collect())
        }
        (Def::Output(x, _), Def::Output(y, _)) if x == y => [a, b].map(|v| passed_from(graph, v)),
        (Def::Argument(x, _), Def::Argument(y, _)) if x == y => {
            [a, b].map(|v| passed_from(graph, v))
        }
        _ => return None,
    };
    let pairs: Vec<_> = own.into_iter().zip(others).map(Into::into).collect();
    (!pairs.is_empty()).then_some(pairs)
}
