//! Which accesses a `dependence` speaks of.
//!
//! They are those that its loop makes through the name that it gives, and not all that reach the
//! same object. Each gets a note, and one that a pass makes in its place is taken to promise nothing.

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::directive::{Directive, Promise};
use super::notes::{self, Site};
use super::options::Parsed;
use super::reached::Reached;
use super::variables::is_member;
use crate::analysis::calls::lambdas;
use crate::analysis::flow::passed_from;
use crate::error::Result;
use crate::ir::{Graph, Logic, Node, NodeKind, Op, Type, Use, Value};
use crate::passes::catalog::{FIELDS, INLINE, PROMOTE};
use crate::passes::motion::replace;
use crate::passes::{IN_ITERATION, KEPT, Pipeline, is_kept};

/// The key of the module's notes with each [`Claim`].
const CLAIM: &str = "hls.pragma.claim";
/// The most nodes that inlining may add to bring out the accesses.
const MOST_NODES: usize = 1 << 18;

/// One promise, with its places in the program as it was read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::hls) struct Claim {
    pub site: Site,
    pub promise: Promise,
    /// The symbol of its function, and how many nodes that has. The other numbers count among them.
    function: (String, usize),
    theta: usize,
    /// The operands of loads, stores and calls that lead into the variable.
    pointers: Vec<(usize, u32)>,
}

impl Claim {
    /// With no `variable`, it speaks of all that has a subscript.
    pub(super) fn new(
        graph: &Graph,
        (site, promise): (Site, Promise),
        theta: Node,
        variable: Option<(Value, Option<&str>)>,
    ) -> Parsed<Claim> {
        let function = graph.enclosing_symbol(theta).expect("a loop is in a function");
        let nodes: Vec<Node> = graph.nodes_within(graph.body(function)).collect();
        let is_meant = |pointer: Value| match variable {
            Some((root, member)) => {
                let is_root = |it: Value| {
                    it == root
                        || graph
                            .symbol_node(it)
                            .is_some_and(|it| Some(it) == graph.symbol_node(root))
                };
                comes_from(graph, pointer, is_root)
                    && member.is_none_or(|name| {
                        comes_through(graph, pointer, |gep| is_member(graph, gep, name))
                    })
            }
            None => comes_through(graph, pointer, |gep| {
                graph.address(gep).is_some_and(|it| !it.terms.is_empty())
            }),
        };
        let inside =
            nodes.iter().enumerate().filter(|&(_, &it)| graph.ancestors(it).any(|it| it == theta));
        let operands =
            inside.flat_map(|(at, &node)| addresses(graph, node).map(move |it| (at, it)));
        let pointers: Vec<_> =
            operands.filter(|&(at, it)| is_meant(graph.input(nodes[at], it as usize))).collect();
        if pointers.is_empty() {
            return Err("the loop makes no access of it".into());
        }
        let theta = nodes.iter().position(|&it| it == theta).expect("it is in its function");
        Ok(Claim {
            site,
            promise,
            function: (graph.symbol_name(function).into(), nodes.len()),
            theta,
            pointers,
        })
    }

    /// Those of a kernel.
    pub fn all(kernel: &Graph) -> Vec<Claim> {
        notes::read(kernel, kernel.module_notes(), CLAIM).collect()
    }

    /// Whether it speaks of this load or store, or is about this loop.
    pub fn marks(&self, graph: &Graph, node: Node) -> bool {
        is_marked(graph, node, &self.site)
    }

    /// Marks the loops and the accesses in `copy`, which is a clone of the `program`. An access in a
    /// function that is given the variable, such as an operator of `ap_int`, is inlined for that.
    pub fn mark(claims: &[Claim], program: &Graph, copy: &mut Graph) -> Result {
        if claims.is_empty() {
            return Ok(());
        }
        let callees: Vec<Node> =
            claims.iter().flat_map(|it| it.mark_pointers(program, copy)).collect();
        let needed: HashSet<Node> =
            callees.into_iter().flat_map(|it| Reached::new(copy, it).symbols).collect();
        if !needed.is_empty() {
            let mut others = lambdas(copy);
            others.retain(|it| !needed.contains(it) && !is_kept(copy, *it));
            others.iter().for_each(|&it| notes::add(copy, it, (KEPT, "")));
            Pipeline::of(&[INLINE, FIELDS, PROMOTE])
                .inline_all(copy.node_count() + MOST_NODES)
                .run(copy)?;
            others.iter().for_each(|&it| copy.remove_note(it, KEPT));
        }
        claims.iter().for_each(|it| it.mark_accesses(copy));
        for gep in copy.nodes_within(copy.root()).collect::<Vec<_>>() {
            if matches!(copy.op(gep), Some(Op::Gep(_)))
                && copy.note(copy.notes(gep), IN_ITERATION).is_some()
            {
                let pointer = copy.input(gep, 0);
                replace(copy, gep, &[pointer]);
            }
        }
        Ok(())
    }

    /// Leads each pointer through a marked `gep`, and gives the functions that take one.
    fn mark_pointers(&self, program: &Graph, copy: &mut Graph) -> Vec<Node> {
        let function = program.find_symbol(&self.function.0);
        let function = function.filter(|&it| matches!(program.kind(it), NodeKind::Lambda(_)));
        let nodes: Vec<Node> =
            function.into_iter().flat_map(|it| program.nodes_within(program.body(it))).collect();
        if nodes.len() != self.function.1 {
            return Vec::new();
        }
        let mark = (IN_ITERATION, &*notes::spell(&self.site));
        notes::add_to_module(copy, CLAIM, self);
        notes::add(copy, nodes[self.theta], mark);
        for &(at, operand) in &self.pointers {
            let (pointer, region) =
                (copy.input(nodes[at], operand as usize), copy.parent(nodes[at]));
            let mut logic = Logic::new(copy, region);
            let zero = logic.int(32, 0);
            let marked = logic.value(Op::Gep(Type::I8), &[pointer, zero]);
            notes::add(copy, copy.producer(marked).expect("it has just been made"), mark);
            copy.set_origin(Use::Input(nodes[at], operand), marked);
        }
        self.pointers.iter().filter_map(|it| program.callee(nodes[it.0])).collect()
    }

    fn mark_accesses(&self, graph: &mut Graph) {
        let is_meant = |&node: &Node| {
            matches!(graph.op(node), Some(Op::Load(..) | Op::Store(_)))
                && comes_through(graph, graph.input(node, 0), |gep| self.marks(graph, gep))
        };
        let loops = graph
            .nodes_within(graph.root())
            .filter(|&it| graph.is_theta(it) && self.marks(graph, it));
        let accesses: Vec<Node> =
            loops.flat_map(|it| graph.nodes_within(graph.body(it))).filter(is_meant).collect();
        accesses
            .into_iter()
            .for_each(|it| notes::add(graph, it, (IN_ITERATION, &notes::spell(&self.site))));
    }
}

/// What the pragmas of `theta` promise of these two accesses in it.
pub(in crate::hls) fn promises(
    graph: &Graph,
    theta: Node,
    pair: [Node; 2],
) -> impl Iterator<Item = Promise> {
    let has_marks = pair.iter().all(|&it| graph.note(graph.notes(it), IN_ITERATION).is_some());
    let own = has_marks.then(|| notes::of(graph, theta.into())).into_iter().flatten();
    own.filter_map(move |note| match note.directive {
        Directive::Dependence(promise) => {
            pair.iter().all(|&it| is_marked(graph, it, &note.site)).then_some(promise)
        }
        _ => None,
    })
}

fn is_marked(graph: &Graph, node: Node, site: &Site) -> bool {
    notes::read(graph, graph.notes(node), IN_ITERATION).any(|it: Site| it == *site)
}

/// The operands through which `node` may reach memory.
fn addresses(graph: &Graph, node: Node) -> impl Iterator<Item = u32> {
    let operands = match graph.op(node) {
        Some(Op::Load(..) | Op::Store(_)) => 0..1,
        Some(Op::Call(_)) => 1..graph.inputs(node).len() as u32,
        _ => 0..0,
    };
    operands.filter(move |&it| graph.ty(graph.input(node, it as usize)) == Type::PTR)
}

fn comes_through(graph: &Graph, pointer: Value, test: impl Fn(Node) -> bool) -> bool {
    let is_gep = |&node: &Node| matches!(graph.op(node), Some(Op::Gep(_)));
    comes_from(graph, pointer, |it| graph.producer(it).filter(is_gep).is_some_and(&test))
}

/// Whether every way back from `pointer` leads to a value that passes `test`.
fn comes_from(graph: &Graph, pointer: Value, test: impl Fn(Value) -> bool) -> bool {
    let (mut pending, mut seen) = (vec![pointer], HashSet::new());
    while let Some(value) = pending.pop() {
        if !seen.insert(value) || test(value) {
            continue;
        }
        match (graph.producer(value), passed_from(graph, value)) {
            (Some(node), _) if matches!(graph.op(node), Some(Op::Gep(_))) => {
                pending.push(graph.input(node, 0))
            }
            (_, origins) if origins.is_empty() => return false,
            (_, origins) => pending.extend(origins),
        }
    }
    true
}
