//! Which functions the pragmas want to be modules, and which inlined.

use hashbrown::HashSet;

use crate::hls::pragmas::{self, Directive, Inlining, Note, Pipelining, Resource, plain_name};
use crate::ir::{Graph, Node};

pub(super) struct Wishes {
    /// The pragmas of all functions.
    notes: Vec<Note>,
    /// The functions so far that become part of something pipelined.
    pipelined: HashSet<Node>,
}

impl Wishes {
    pub fn new(graph: &Graph) -> Wishes {
        Wishes { notes: pragmas::of_functions(graph), pipelined: HashSet::new() }
    }

    /// Whether `function` stays a module, if a pragma decides that. Inlined, it would have `count`
    /// copies. Its callers must have been settled.
    pub fn settle(
        &mut self,
        graph: &mut Graph,
        function: Node,
        (calls, count): (&[Node], u64),
        obstacle: Option<&str>,
    ) -> Option<bool> {
        let is_on = |node: Node| {
            self.pipelined.contains(&node)
                || matches!(pragmas::pipelining(graph, node), Some(Pipelining::On(_)))
        };
        let is_pipelined =
            is_on(function) || calls.iter().flat_map(|&it| graph.ancestors(it)).any(is_on);
        let (own, limits) = (
            Vec::from_iter(pragmas::of(graph, function.into())),
            self.limits(graph, function, count),
        );
        let is_off = |it: &&Note| {
            matches!(
                it.directive,
                Directive::Inline(Inlining::Off) | Directive::Pipeline(Pipelining::Off)
            )
        };
        let is_inline = own.iter().any(|it| it.directive == Directive::Inline(Inlining::On));
        let wanting: Vec<&Note> = own.iter().filter(is_off).chain(limits.iter().copied()).collect();
        let obstacle = obstacle.or_else(|| match () {
            _ if wanting.is_empty() || !limits.is_empty() => None,
            _ if is_pipelined => Some("its calls are pipelined, and a module takes one at a time"),
            _ => is_task(graph, function)
                .then_some("its loops are tasks of `dataflow`, which are all in one module"),
        });
        for note in &wanting {
            match obstacle {
                Some(reason) => note.site.refuse(graph, reason),
                None => note.site.honour(graph),
            }
        }
        let stays = !wanting.is_empty() && obstacle.is_none();
        let is_decided = !wanting.is_empty() || is_pipelined || is_inline;
        self.pipelined.extend((is_pipelined && !stays).then_some(function));
        is_decided.then_some(stays)
    }

    /// The pragmas that allow fewer than `count` copies of `function`.
    fn limits(&self, graph: &Graph, function: Node, count: u64) -> Vec<&Note> {
        let is_own = |it: &Resource| matches!(it, Resource::Function(name) if *name == plain_name(graph, function));
        let limits = |it: &&Note| matches!(&it.directive, Directive::Allocation(all, limit) if count > u64::from(*limit) && all.iter().any(is_own));
        self.notes.iter().filter(limits).collect()
    }
}

fn is_task(graph: &Graph, function: Node) -> bool {
    graph
        .nodes_within(graph.body(function))
        .any(|it| graph.is_theta(it) && pragmas::is_dataflow(graph, it))
}
