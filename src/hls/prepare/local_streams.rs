//! Makes a queue on the chip of each local `hls::stream` that is first written and then read.
//!
//! If as many values are sure to be read as are written, that is all. Otherwise it takes a pragma. The
//! writer then ends with a mark, by which `empty` is exact however fast either task is, and the
//! reader ends by dropping all up to that mark. A trial on a copy of the kernel tells which it is.

use hashbrown::HashSet;
use indexmap::IndexMap;

use super::hook::{Step, VOLATILE, read_call, take_step};
use super::pipeline;
use crate::analysis::Ranges;
use crate::analysis::affine::Forms;
use crate::analysis::calls::Callers;
use crate::analysis::induction::known_int;
use crate::error::Result;
use crate::hls::interface::Queue;
use crate::hls::memory::{Fifo, Object, Objects, Reach, node_name};
use crate::hls::pragmas::{self, Kind};
use crate::hls::tasks::{Local, balance, dataflow, locals};
use crate::ir::{BinaryOp, Flags, Graph, Logic, Node, Op, Router, Type, Use, Value};
use crate::passes::motion::add_undef;

/// With its mark, a value must be an integer that a circuit can have.
const MOST_BITS: u32 = 1023;

/// A stream on the chip, whose every step names it.
pub(super) struct Stream {
    /// The local or the variable that it is, or is a part of.
    object: Node,
    queue: Queue,
    calls: Vec<(Node, Step)>,
    /// The innermost loop around each place where it is made empty.
    births: Vec<Option<Node>>,
}

/// Whether it needs a mark for its end, or why it stays a ring in RAM.
type Verdict = Result<bool, &'static str>;

pub(super) fn find(graph: &Graph, top: Node, hook: Node) -> Result<Vec<Stream>> {
    let ranges = Ranges::new(graph);
    let (objects, mut forms) = (Objects::new(graph, &ranges, top), Forms::new(graph, &ranges));
    let mut place = |pointer: Value| {
        let at = forms.address(pointer);
        let object = graph.symbol_node(at.base).or(graph.producer(at.base))?;
        let index = objects.list.get_index_of(&Object::Node(object))?;
        (objects.reach[index] == Reach::Private).then_some((object, at.offset.as_constant()?))
    };
    let (mut streams, mut unnamed) = (IndexMap::new(), HashSet::new());
    for call in Callers::of(graph, hook).calls {
        let (pointer, (step, queue)) = (graph.input(call, 1), read_call(graph, call)?);
        match place(pointer).filter(|_| graph.enclosing_symbol(call) == Some(top)) {
            Some(key @ (object, _)) => {
                let new = || Stream { object, queue, calls: Vec::new(), births: Vec::new() };
                streams.entry(key).or_insert_with(new).calls.push((call, step));
            }
            None => unnamed.extend(objects.named(pointer).map(|it| objects.list[it])),
        }
    }
    for node in graph.nodes_within(graph.body(top)) {
        if matches!(graph.op(node), Some(Op::Store(_)))
            && known_int(graph, graph.input(node, 1)).is_some()
            && let Some(stream) = place(graph.input(node, 0)).and_then(|it| streams.get_mut(&it))
        {
            stream.births.push(loop_around(graph, node));
        }
    }
    Ok(streams.into_values().filter(|it| !unnamed.contains(&Object::Node(it.object))).collect())
}

fn loop_around(graph: &Graph, node: Node) -> Option<Node> {
    graph.ancestors(node).skip(1).find(|&it| graph.is_theta(it))
}

/// `settle` folds what the hook's answers decide.
pub(super) fn open(
    graph: &mut Graph,
    top: Node,
    streams: &[Stream],
    settle: impl Fn(&mut Graph) -> Result,
) -> Result {
    let mut marked = HashSet::new();
    for (stream, verdict) in streams.iter().zip(judge(graph, top, streams, &settle)?) {
        match verdict {
            Ok(has_end) => {
                marked.extend(Some(stream.convert(graph, top, has_end)).filter(|_| has_end))
            }
            Err(reason) => stream.refuse(graph, reason),
        }
    }
    settle(graph)?;
    if !marked.is_empty() {
        let all = locals(graph, &Ranges::new(graph), top);
        all.iter().filter(|it| marked.contains(&it.node)).for_each(|it| close(graph, it));
    }
    Ok(())
}

fn judge(
    graph: &Graph,
    top: Node,
    streams: &[Stream],
    settle: impl Fn(&mut Graph) -> Result,
) -> Result<Vec<Verdict>> {
    if streams.is_empty() {
        return Ok(Vec::new());
    }
    let mut trial = graph.clone();
    let nodes: Vec<Node> = streams.iter().map(|it| it.convert(&mut trial, top, false)).collect();
    settle(&mut trial)?;
    let plain = trial.clone();
    pipeline().run(&mut trial)?;
    let ranges = Ranges::new(&trial);
    let (written, optimized) =
        (locals(&plain, &Ranges::new(&plain), top), locals(&trial, &ranges, top));
    let mut forms = Forms::new(&trial, &ranges);
    let verdict = |(stream, node): (&Stream, Node)| {
        let [local, optimized] =
            [&written, &optimized].map(|all| all.iter().find(|it| it.node == node));
        let is_balanced = optimized.and_then(|it| balance(&trial, &mut forms, it)).is_some();
        stream.verdict(graph, (&plain, local), is_balanced)
    };
    Ok(streams.iter().zip(nodes).map(verdict).collect())
}

impl Stream {
    fn bits(&self) -> u32 {
        self.queue.channels.iter().map(|channel| channel.bits).sum()
    }

    /// The functions and loops around its steps that have `dataflow`.
    fn dataflow(&self, graph: &Graph) -> Vec<Node> {
        dataflow(graph, self.calls.iter().map(|it| it.0))
    }

    /// `local` is its queue in the `trial`.
    fn verdict(
        &self,
        graph: &Graph,
        (trial, local): (&Graph, Option<&Local>),
        is_balanced: bool,
    ) -> Verdict {
        let require = |holds: bool, reason| holds.then_some(()).ok_or(reason);
        require(self.calls.iter().all(|it| it.1 != Step::Size), "is asked for its size")?;
        require(self.bits() <= MOST_BITS, "has values of 1,024 bits or more")?;
        let local = local.filter(|it| it.sides(trial).is_some());
        let local = local.ok_or("is not first written and then read")?;
        let is_polled =
            local.touches.iter().any(|it| trial.ty(trial.output(it.node, 0)) == Type::I1);
        if is_balanced && !is_polled {
            return Ok(false);
        }
        let around = loop_around(trial, local.phases[0].node);
        let is_new = graph.symbol(self.object).is_none()
            && (around.is_none() || self.births.contains(&around));
        require(is_new, "may keep values for a later call or iteration")?;
        let is_asked =
            pragmas::stream(graph, self.object).is_some() || !self.dataflow(graph).is_empty();
        require(is_asked, "may not be read as far as it is written").map(|()| true)
    }

    fn refuse(&self, graph: &mut Graph, reason: &str) {
        let reason = format!("`{}` {reason}", node_name(graph, self.object));
        pragmas::refuse(graph, self.object, Kind::Stream, &reason);
        for node in self.dataflow(graph) {
            pragmas::refuse(graph, node, Kind::Dataflow, &reason);
        }
    }

    /// Makes its steps volatile accesses of a new local, and gives that.
    fn convert(&self, graph: &mut Graph, top: Node, has_end: bool) -> Node {
        let (bits, name) = (self.bits() + u32::from(has_end), node_name(graph, self.object));
        let (ty, name) = (graph.types_mut().int(bits), graph.intern(&name));
        let local = graph.add_op(graph.body(top), Op::Alloca { ty, align: 1 }, &[]);
        let address = graph.output(local, 0);
        graph.set_name(address, Some(name));
        pragmas::copy(graph, self.object, local);
        let length = self.queue.room + u32::from(has_end);
        Fifo { bits, length, has_end, local, ..Fifo::default() }.mark(graph);
        let mut router = Router::default();
        for &(call, step) in &self.calls {
            let inner = router.route(graph, address, graph.parent(call)).expect("it is in scope");
            graph.set_origin(Use::Input(call, 1), inner);
            take_step(graph, call, step, &self.queue, bits);
        }
        local
    }
}

/// Writes the mark after the last value, and reads up to it after the last read.
fn close(graph: &mut Graph, local: &Local) {
    let bits = Fifo::of(graph, local.node).expect("it is a queue").bits;
    let sides = local.sides(graph).expect("the trial has shown that");
    let ([writer, reader], address) =
        (sides.map(|it| it[it.len() - 1].node), graph.output(local.node, 0));
    follow(graph, writer, |logic, io| {
        let (one, memory) = (logic.int(bits, 1), add_undef(logic.graph, logic.region, Type::MEM));
        let mark = logic.with(BinaryOp::Shl, one, bits - 1);
        logic.node(Op::Store(VOLATILE), Flags::empty(), &[address, mark, memory, io])[1]
    });
    follow(graph, reader, |logic, io| {
        let theta = logic.graph.add_theta(logic.region);
        logic.graph.set_location(theta, logic.location);
        let (index, ty) = (logic.graph.add_entry(theta, io), logic.int_type(bits));
        logic.region = logic.graph.body(theta);
        let (var, memory) =
            (logic.graph.loop_var(theta, index), add_undef(logic.graph, logic.region, Type::MEM));
        let outputs =
            logic.node(Op::Load(ty, VOLATILE), Flags::empty(), &[address, memory, var.argument]);
        let is_end = logic.bits(outputs[0], bits - 1, 1);
        let goes_on = logic.not(is_end);
        logic.graph.set_repeat(theta, goes_on);
        logic.graph.set_next(theta, index, outputs[2]);
        var.output
    });
}

/// Puts what `add` makes of the I/O state between `node` and all that comes after it.
fn follow(graph: &mut Graph, node: Node, add: impl FnOnce(&mut Logic, Value) -> Value) {
    let is_own = |&(index, output): &(usize, Value)| {
        graph.ty(output) == Type::IO
            && !(graph.is_theta(node) && graph.loop_var(node, index).is_invariant())
    };
    let own = graph.outputs(node).iter().copied().enumerate().find(is_own);
    let io = own.expect("a volatile access is in it").1;
    let (users, location, region) =
        (graph.users(io).to_vec(), graph.location(node), graph.parent(node));
    let mut logic = Logic::new(graph, region);
    logic.location = location;
    let after = add(&mut logic, io);
    users.into_iter().for_each(|user| graph.set_origin(user, after));
}
