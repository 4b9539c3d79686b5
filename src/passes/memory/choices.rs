//! Frees an `alloca` from the selects, gammas and thetas that choose between its address and
//! others.
//!
//! A tag is chosen beside the address, and says where in the `alloca` that points, if at all. Each
//! access through the choice becomes a branch on the tag, whose arms name the `alloca` directly.
//! So `std::min(a, b)`, which returns a reference, ends as a choice between two values.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;

use super::edit::displace;
use crate::analysis::flow::{handed_on, passed_from, passed_to};
use crate::analysis::memory::touches;
use crate::ir::{
    Def, Graph, Int, MatchTable, Node, Op, Region, Router, Substitution, Type, Use, Value, Values,
};
use crate::passes::motion::{add_unread, is_undefined, replace};

/// The most values that may hold a chosen address, and the most places in one `alloca` among them.
const MOST_VALUES: usize = 256;
const MOST_OFFSETS: usize = 4;

/// Whether `alloca`, which stands directly in its function, had such choices and now has none.
pub(super) fn separate(graph: &mut Graph, alloca: Node) -> bool {
    let Some(web) = Web::of(graph, alloca) else { return false };
    let has_others = web.chosen.iter().flat_map(|&it| sources(graph, it)).any(|source| {
        !(web.chosen.contains(&source)
            || web.fixed.contains_key(&source)
            || is_undefined(graph, source))
    });
    let ways = web.offsets.len() + usize::from(has_others);
    let ty = if ways <= 2 { Type::I1 } else { Type::I32 };
    let (tags, router) = (HashMap::new(), Router::default());
    let mut tagger = Tagger { graph, web: &web, ways, ty, tags, router };
    web.accesses.iter().for_each(|access| tagger.branch(access, alloca));
    for &user in &web.feeds {
        let origin = graph.origin(user);
        let nothing = add_unread(graph, graph.region_of(origin), graph.ty(origin));
        graph.set_origin(user, nothing);
    }
    true
}

/// An access through a chosen address, `offset` bytes further on.
struct Access {
    node: Node,
    operand: u32,
    chosen: Value,
    offset: i64,
    size: i64,
}

/// Where the address of an `alloca` goes.
#[derive(Default)]
struct Web {
    /// The values that always point into it, with their offsets.
    fixed: HashMap<Value, i64>,
    /// The values that sometimes do, at one of `offsets`.
    chosen: IndexSet<Value, DefaultHashBuilder>,
    offsets: Vec<i64>,
    /// Where a choice reads a fixed value.
    feeds: Vec<Use>,
    accesses: Vec<Access>,
}

/// What a user does with a pointer.
enum Step {
    /// These values are the pointer, so many bytes further on.
    Moves(Values, i64),
    /// These values may be the pointer.
    Chooses(Values),
    /// It touches this many bytes.
    Touches(Node, u32, i64),
}

impl Web {
    /// There is none if the address is never chosen, or is used for anything but accesses.
    fn of(graph: &Graph, alloca: Node) -> Option<Web> {
        let &Op::Alloca { ty, .. } = graph.op(alloca)? else { return None };
        graph
            .symbol(graph.owner(graph.parent(alloca))?)
            .filter(|_| graph.inputs(alloca).len() == 0)?;
        let (mut web, mut pending) = (Web::default(), vec![(graph.output(alloca, 0), 0)]);
        while let Some((pointer, offset)) = pending.pop() {
            web.fixed.insert(pointer, offset);
            for &user in graph.users(pointer) {
                match step(graph, user)? {
                    Step::Moves(values, by) => {
                        let moved = offset.checked_add(by)?;
                        pending.extend(values.into_iter().map(|it| (it, moved)));
                    }
                    Step::Chooses(values) => {
                        web.chosen.extend(values);
                        web.feeds.push(user);
                        web.offsets.extend((!web.offsets.contains(&offset)).then_some(offset));
                        if web.offsets.len() > MOST_OFFSETS {
                            return None;
                        }
                    }
                    Step::Touches(..) => {}
                }
            }
        }
        web.follow_choices(graph)?;
        let size = i128::from(graph.types().size(ty));
        let fits = |access: &Access| {
            let mut starts =
                web.offsets.iter().map(|&it| i128::from(it) + i128::from(access.offset));
            starts.all(|start| 0 <= start && start + i128::from(access.size) <= size)
        };
        (!web.chosen.is_empty() && web.accesses.iter().all(fits)).then_some(web)
    }

    fn follow_choices(&mut self, graph: &Graph) -> Option<()> {
        let (mut done, mut nodes) = (0, HashSet::new());
        while let Some(&chosen) = self.chosen.get_index(done) {
            done += 1;
            let mut pending = vec![(chosen, None)];
            while let Some((pointer, offset)) = pending.pop() {
                for &user in graph.users(pointer) {
                    let is_gep = matches!(user, Use::Input(node, _) if graph.op(node).is_some());
                    match (step(graph, user)?, offset) {
                        (Step::Touches(node, operand, size), _) => {
                            if !nodes.insert(node) {
                                return None;
                            }
                            let offset = offset.unwrap_or(0);
                            self.accesses.push(Access { node, operand, chosen, offset, size });
                        }
                        (Step::Chooses(values), None) => self.chosen.extend(values),
                        (Step::Chooses(_), Some(_)) => return None,
                        (Step::Moves(values, _), None) if !is_gep => self.chosen.extend(values),
                        (Step::Moves(values, by), _) => {
                            let moved = by.checked_add(offset.unwrap_or(0))?;
                            pending.extend(values.into_iter().map(|it| (it, Some(moved))));
                        }
                    }
                }
            }
            if self.chosen.len() + self.accesses.len() > MOST_VALUES {
                return None;
            }
        }
        Some(())
    }
}

fn step(graph: &Graph, user: Use) -> Option<Step> {
    if let Use::Input(node, operand) = user
        && let Some(op) = graph.op(node)
    {
        let output = Values::from_slice(&graph.outputs(node)[..graph.outputs(node).len().min(1)]);
        return match op {
            Op::Select => Some(Step::Chooses(output)),
            Op::Gep(_) => {
                let address = graph.address(node).filter(|it| it.terms.is_empty())?;
                (graph.ty(output[0]) == graph.ty(address.base))
                    .then_some(Step::Moves(output, address.offset))
            }
            _ => {
                let touch = *touches(graph, node).get(operand as usize).filter(|it| !it.ordered)?;
                Some(Step::Touches(node, operand, touch.size?))
            }
        };
    }
    let chooses = || Some(passed_to(graph, user)).filter(|it| !it.is_empty()).map(Step::Chooses);
    handed_on(graph, user).map(|values| Step::Moves(values, 0)).or_else(chooses)
}

/// The values that a chosen one may be.
fn sources(graph: &Graph, chosen: Value) -> Values {
    match graph.producer(chosen).filter(|&node| graph.op(node).is_some()) {
        Some(select) => graph.inputs(select).skip(1).collect(),
        None => passed_from(graph, chosen),
    }
}

struct Tagger<'a> {
    graph: &'a mut Graph,
    web: &'a Web,
    /// A tag is the index of an offset, or the last way for an address that is elsewhere.
    ways: usize,
    ty: Type,
    tags: HashMap<Value, Value>,
    router: Router,
}

impl Tagger<'_> {
    /// The tag of `pointer`, in its region.
    fn tag(&mut self, pointer: Value) -> Value {
        let region = self.graph.region_of(pointer);
        if !self.web.chosen.contains(&pointer) {
            let offset = self.web.fixed.get(&pointer);
            let way = self.web.offsets.iter().position(|it| Some(it) == offset);
            return self.graph.add_int(region, self.ty, way.unwrap_or(self.ways - 1) as i128);
        }
        if let Some(&tag) = self.tags.get(&pointer) {
            return tag;
        }
        let tag = match (self.graph.outer(pointer), self.graph.def(pointer)) {
            (Some(outer), _) => {
                let tag = self.tag(outer);
                self.bring(tag, region)
            }
            (_, Def::Argument(body, index)) => {
                let theta = self.graph.owner(body).expect("a variable has a loop");
                return self.add_variable(theta, index as usize)[0];
            }
            (_, Def::Output(theta, index)) if self.graph.is_theta(theta) => {
                return self.add_variable(theta, index as usize)[1];
            }
            (_, Def::Output(node, _)) => {
                let sources = sources(self.graph, pointer);
                let tags: Values = sources.into_iter().map(|it| self.tag(it)).collect();
                match self.graph.is_gamma(node) {
                    true => self.graph.add_exit(node, &tags),
                    false => {
                        let operands = [self.graph.input(node, 0), tags[0], tags[1]];
                        self.graph.add_value(region, Op::Select, &operands)
                    }
                }
            }
        };
        *self.tags.entry(pointer).or_insert(tag)
    }

    /// Adds the variable with the tags of variable `index`, and returns its argument and output.
    fn add_variable(&mut self, theta: Node, index: usize) -> [Value; 2] {
        let var = self.graph.loop_var(theta, index);
        let nothing = add_unread(self.graph, self.graph.parent(theta), self.ty);
        let index = self.graph.add_entry(theta, nothing);
        let twin = self.graph.loop_var(theta, index);
        self.tags.extend([(var.argument, twin.argument), (var.output, twin.output)]);
        let [initial, next] = [var.initial, var.next].map(|it| self.tag(it));
        self.graph.set_origin(Use::Input(theta, index as u32), initial);
        self.graph.set_next(theta, index, next);
        [twin.argument, twin.output]
    }

    fn bring(&mut self, value: Value, region: Region) -> Value {
        self.router.route(self.graph, value, region).expect("the value is in scope")
    }

    fn branch(&mut self, access: &Access, alloca: Node) {
        let (region, tag) = (self.graph.parent(access.node), self.tag(access.chosen));
        let mut predicate = self.bring(tag, region);
        if self.ways > 2 {
            let (ty, default) =
                (self.graph.types_mut().predicate(self.ways as u32), self.ways as u32 - 1);
            let cases = (0..default).map(|way| (Int::new(32, way.into()), way)).collect();
            let table = Box::new(MatchTable { ty, cases, default });
            predicate = self.graph.add_value(region, Op::Match(table), &[predicate]);
        }
        let gamma = self.graph.add_gamma(region, predicate);
        let mut copies = Vec::new();
        for (way, arm) in self.graph.regions(gamma).to_vec().into_iter().enumerate() {
            let inputs: Values = self.graph.inputs(access.node).collect();
            let mut operands: Substitution = Substitution::new();
            for (input, index) in inputs.into_iter().zip(0..) {
                let operand = match self.web.offsets.get(way.min(self.ways - 1)) {
                    Some(offset) if index == access.operand => {
                        let start = self.bring(self.graph.output(alloca, 0), arm);
                        displace(self.graph, start, offset + access.offset)
                    }
                    _ => self.bring(input, arm),
                };
                operands.insert(input, operand);
            }
            copies.push(self.graph.copy_node(access.node, arm, &mut operands));
        }
        let outputs = (0..self.graph.outputs(access.node).len()).map(|index| {
            let results: Values = copies.iter().map(|&it| self.graph.output(it, index)).collect();
            self.graph.add_exit(gamma, &results)
        });
        let outputs: Values = outputs.collect();
        replace(self.graph, access.node, &outputs);
    }
}
