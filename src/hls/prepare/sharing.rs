//! Finds the objects that cannot be memories of their own.
//!
//! A port stands for one object, with no address. That is enough while a function only indexes it.
//! An object goes to the shared memory if the function can tell where it is, lets its address out
//! or keeps it, or may get to it by another way. The passes rely on the answer, so it comes first,
//! from a copy of the function in which little more than the calls and the local variables are
//! gone.

use hashbrown::{HashMap, HashSet};

use super::variables::is_variable;
use crate::analysis::Ranges;
use crate::analysis::affine::Forms;
use crate::analysis::memory::{Extent, Touch, touches};
use crate::error::{Error, Result};
use crate::hls::memory::{Object, Objects, Reach, holds_pointer};
use crate::hls::symbol_name;
use crate::ir::{BinaryOp, CastOp, Condition, Graph, Node, NodeKind, Op, SourceLine, Type, Value};

/// An object that goes to the shared memory, and why.
pub(super) struct Sharing {
    pub object: Object,
    pub line: Option<SourceLine>,
    pub reason: &'static str,
}

/// What a function does with its objects.
#[derive(Default)]
pub(super) struct Survey {
    pub shared: Vec<Sharing>,
    /// The objects that it accesses.
    pub used: HashMap<Object, Footprint>,
    pub read: HashSet<Object>,
    pub written: HashSet<Object>,
    pub volatile: HashSet<Object>,
}

impl Survey {
    /// Whether only the first word of `object` is written, and nothing of it is read.
    pub fn is_scalar_output(&self, object: Object) -> bool {
        let is_word = |it: &Footprint| it.bytes.start == 0 && it.bytes.end == it.widest;
        !self.read.contains(&object) && self.used.get(&object).is_some_and(is_word)
    }
}

/// Where an object is accessed, counted from its parameter.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    bytes: Extent,
    /// The bytes in its widest access.
    widest: i128,
}

impl Footprint {
    /// The bytes, out to the ends of the widest words that a port may have.
    pub fn words(self) -> Extent {
        let (Extent { start, end }, word) = (self.bytes, 1 << self.widest.clamp(1, 8).ilog2());
        Extent { start: start - start.rem_euclid(word), end: end + (-end).rem_euclid(word) }
    }
}

/// What is known of the code around a function.
pub(super) struct Context<'a> {
    /// The symbols whose addresses it can have.
    pub open: &'a HashSet<Node>,
    /// The parameters that it promises not to let overlap anything.
    pub restricted: &'a HashSet<Object>,
}

/// Restates each difference of two pointers as a comparison, which tells as much of them.
pub(super) fn compare_differences(graph: &mut Graph, function: Node) {
    for node in graph.nodes_within(graph.body(function)).collect::<Vec<_>>() {
        let pointer = |index: usize| {
            let cast =
                graph.producer(graph.input(node, index)).filter(|&n| is_to_number(graph, n))?;
            Some(graph.input(cast, 0)).filter(|&pointer| graph.ty(pointer) == Type::PTR)
        };
        if graph.op(node) == Some(&Op::Binary(BinaryOp::Sub))
            && let (Some(a), Some(b)) = (pointer(0), pointer(1))
        {
            let (region, difference) = (graph.parent(node), graph.output(node, 0));
            let compare = graph.add_op(region, Op::Compare(Condition::Ult), &[a, b]);
            graph.set_location(compare, graph.location(node));
            let operands = [
                graph.output(compare, 0),
                graph.add_int(region, graph.ty(difference), 1),
                graph.add_int(region, graph.ty(difference), 0),
            ];
            let stand_in = graph.add_value(region, Op::Select, &operands);
            graph.divert(difference, stand_in);
        }
    }
}

fn is_to_number(graph: &Graph, node: Node) -> bool {
    matches!(graph.op(node), Some(Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr, _)))
}

pub(super) fn survey(graph: &Graph, function: Node, context: &Context) -> Result<Survey> {
    let ranges = Ranges::new(graph);
    let objects = Objects::new(graph, &ranges, function);
    let casts = graph.nodes_within(graph.body(function)).filter(|&node| is_to_number(graph, node));
    let mut surveyor = Surveyor {
        numbered: casts.flat_map(|cast| objects.named(graph.input(cast, 0))).collect(),
        graph,
        ranges: &ranges,
        objects: &objects,
        context,
        forms: Forms::new(graph, &ranges),
        survey: Survey::default(),
        seen: HashSet::new(),
        has_shared_all: false,
    };
    let body = graph.body(function);
    for node in graph.nodes_within(body) {
        touches(graph, node).iter().try_for_each(|touch| surveyor.access(touch))?;
        surveyor.operation(node)?;
    }
    let result = graph.result(body, 0);
    // A pointer into a port is returned as its tag and offset.
    let mut returned = surveyor.carried(result);
    returned.retain(|&object| objects.reach[object] == Reach::Private);
    surveyor.let_out(returned, graph.producer(result).unwrap_or(function))?;
    surveyor.initializers();
    Ok(surveyor.survey)
}

struct Surveyor<'a> {
    graph: &'a Graph,
    ranges: &'a Ranges,
    objects: &'a Objects,
    context: &'a Context<'a>,
    forms: Forms<'a>,
    survey: Survey,
    /// The objects whose addresses are made numbers.
    numbered: HashSet<usize>,
    /// The objects that are shared already.
    seen: HashSet<usize>,
    has_shared_all: bool,
}

impl Surveyor<'_> {
    fn operation(&mut self, node: Node) -> Result {
        let (graph, objects) = (self.graph, self.objects);
        let input = |index: usize| graph.input(node, index);
        let is_import = |callee: Node| matches!(graph.kind(callee), NodeKind::Import(_));
        match graph.op(node) {
            Some(Op::Compare(_)) if graph.ty(input(0)) == Type::PTR => {
                return self.compare(node, [input(0), input(1)]);
            }
            Some(Op::MemCopy { overlap: true, .. }) => {
                let mut ends = self.foreign([input(0), input(1)]);
                ends.retain(|&end| !self.context.restricted.contains(&objects.list[end]));
                ends.retain(|&end| objects.reach[end] != Reach::Private);
                if ends.len() > 1 && ends.iter().any(|&end| self.is_parameter(end)) {
                    self.share(ends, node, "`memmove` lets them overlap");
                }
            }
            Some(Op::Cast(..)) if is_to_number(graph, node) => {
                self.share(self.foreign([input(0)]), node, "an address is used as a number");
            }
            // A union or `memcpy` makes a number of a pointer with no cast.
            Some(Op::Load(..)) if !holds_pointer(graph, graph.output(node, 0)) => {
                let carried = self.carried(graph.output(node, 0));
                let parameters: Vec<_> =
                    carried.into_iter().filter(|&object| self.is_parameter(object)).collect();
                self.share(parameters, node, "an address may be read as a number");
            }
            // Only the passes can do away with such a call, and what it does is not known.
            Some(Op::Call(_)) if !graph.callee(node).is_some_and(is_import) => {
                let open = (0..objects.list.len()).filter(|&o| objects.reach[o] != Reach::Private);
                self.share(open, node, "a call is not known");
            }
            _ => {}
        }
        Ok(())
    }

    /// A comparison tells where objects are if callers choose two of the things that it may meet.
    fn compare(&mut self, node: Node, pointers: [Value; 2]) -> Result {
        let (objects, [a, b]) = (self.objects, pointers.map(|p| self.forms.address(p).base));
        let chosen = self.foreign(pointers);
        let is_unknown = pointers.iter().any(|&pointer| objects.is_from_outside(pointer));
        let is_null = pointers.iter().any(|&pointer| objects.may_be_null(pointer));
        let has_parameter = chosen.iter().any(|&object| self.is_parameter(object));
        if a == b || !(has_parameter || is_unknown) {
            return Ok(());
        }
        if chosen.len() + usize::from(is_unknown) + usize::from(is_null) > 1 {
            self.refuse_functions(&chosen, node)?;
            self.share(chosen, node, "pointers are compared");
        }
        Ok(())
    }

    fn access(&mut self, touch: &Touch) -> Result {
        let (graph, objects, node) = (self.graph, self.objects, touch.node);
        let targets: Vec<usize> = objects.named(touch.pointer).collect();
        self.note_use(touch);
        let is_unknown = objects.is_from_outside(touch.pointer);
        if is_unknown {
            self.share_all(node, "a pointer is loaded from outside");
        }
        let stored: Vec<usize> = match graph.op(node) {
            Some(Op::Store(_)) => self.carried(graph.input(node, 1)),
            Some(Op::MemCopy { .. }) if touch.pointer == graph.input(node, 0) => {
                objects.held(graph, self.ranges, &touches(graph, node)[1])
            }
            _ => return Ok(()),
        };
        let parameters: Vec<usize> =
            stored.iter().copied().filter(|&o| self.is_parameter(o)).collect();
        let is_private = |&object: &usize| objects.reach[object] == Reach::Private;
        if !parameters.is_empty() && targets.iter().any(|o| is_private(o) && self.can_move(*o)) {
            let reason = "a pointer is kept for a later call";
            self.share(parameters, node, reason);
            self.share_all(node, reason);
        } else if is_unknown || !targets.iter().all(is_private) {
            self.let_out(stored, node)?;
        }
        Ok(())
    }

    fn note_use(&mut self, touch: &Touch) {
        let found = Extent::of(self.graph, self.ranges, touch, false);
        let is_parameter = |&(base, _): &(Value, Extent)| {
            self.graph.producer(base).is_none() && self.graph.entry_input(base).is_none()
        };
        let bytes = found.filter(is_parameter).map_or(Extent::EVERYWHERE, |(_, extent)| extent);
        let widest = touch.size.unwrap_or(1).into();
        let Survey { used, read, written, volatile, .. } = &mut self.survey;
        for object in self.objects.named(touch.pointer).map(|object| self.objects.list[object]) {
            let all = used.entry(object).or_insert(Footprint { bytes, widest });
            (all.bytes, all.widest) = (all.bytes.hull(bytes), all.widest.max(widest));
            if touch.writes { &mut *written } else { &mut *read }.insert(object);
            volatile.extend(touch.ordered.then_some(object));
        }
    }

    /// Other code can follow the pointers that its variables start with.
    fn initializers(&mut self) {
        let (graph, objects) = (self.graph, self.objects);
        for (&object, &reach) in objects.list.iter().zip(&objects.reach) {
            if let (Object::Node(node), true) = (object, reach != Reach::Private) {
                let named = graph.inputs(node).filter_map(|input| graph.symbol_node(input));
                let named =
                    named.filter_map(|symbol| objects.list.get_index_of(&Object::Node(symbol)));
                self.share(named, node, "a variable starts as an address");
            }
        }
    }

    /// The objects whose addresses `value` may hold. A number seems to hold all that lay beside it
    /// in memory, which counts only for parameters: to share a variable takes it off the chip.
    fn carried(&self, value: Value) -> Vec<usize> {
        let is_pointer = holds_pointer(self.graph, value);
        let counts = |&o: &usize| is_pointer || self.is_parameter(o) || self.numbered.contains(&o);
        self.objects.named(value).filter(counts).collect()
    }

    fn let_out(&mut self, objects: Vec<usize>, node: Node) -> Result {
        self.refuse_functions(&objects, node)?;
        self.share(objects, node, "an address leaves the circuit");
        Ok(())
    }

    fn refuse_functions(&self, objects: &[usize], node: Node) -> Result {
        let graph = self.graph;
        let function = objects.iter().find_map(|&object| match self.objects.list[object] {
            Object::Node(node) if matches!(graph.kind(node), NodeKind::Lambda(_)) => Some(node),
            _ => None,
        });
        function.map_or(Ok(()), |function| {
            let name = symbol_name(graph, function);
            let message = format!("the function `{name}` has no address outside the circuit");
            Err(Error::new(message)
                .at_node(graph, node)
                .with_help("use a number that stands for it"))
        })
    }

    /// Shares all that a pointer of unknown origin may lead to.
    fn share_all(&mut self, node: Node, reason: &'static str) {
        if std::mem::replace(&mut self.has_shared_all, true) {
            return;
        }
        let objects = self.objects;
        let open =
            (0..objects.list.len()).filter(|&object| objects.reach[object] != Reach::Private);
        let (restricted, free): (Vec<_>, Vec<_>) =
            open.partition(|&object| self.context.restricted.contains(&objects.list[object]));
        // The shared memory is there only if something is in it.
        let is_alone = !free.iter().any(|&object| self.is_parameter(object));
        self.share(
            free.into_iter().chain(restricted.into_iter().filter(|_| is_alone)),
            node,
            reason,
        );
    }

    fn share(
        &mut self,
        objects: impl IntoIterator<Item = usize>,
        node: Node,
        reason: &'static str,
    ) {
        for index in objects {
            if self.can_move(index) && self.seen.insert(index) {
                let (object, line) = (self.objects.list[index], self.graph.source_line(node));
                self.survey.shared.push(Sharing { object, line, reason });
            }
        }
    }

    /// The objects that `pointers` may lead to, and that other code can have an address of too.
    fn foreign(&self, pointers: impl IntoIterator<Item = Value>) -> Vec<usize> {
        let named = pointers.into_iter().flat_map(|pointer| self.objects.named(pointer));
        let is_open = |&object: &usize| match self.objects.list[object] {
            Object::Node(node) if self.context.open.contains(&node) => true,
            _ => self.objects.reach[object] != Reach::Private,
        };
        let mut foreign: Vec<usize> = named.filter(is_open).collect();
        foreign.sort_unstable();
        foreign.dedup();
        foreign
    }

    fn is_parameter(&self, object: usize) -> bool {
        matches!(self.objects.list[object], Object::Parameter(_))
    }

    /// Locals and functions stay on the chip.
    fn can_move(&self, object: usize) -> bool {
        match self.objects.list[object] {
            Object::Parameter(_) => true,
            Object::Node(node) => is_variable(self.graph, node),
        }
    }
}
