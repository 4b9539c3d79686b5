//! Finds the objects that a pragma means by `variable=`.
//!
//! A parameter of a helper stands for all that its callers pass, and a member for its whole object.

use hashbrown::HashSet;

use super::notes::Subject;
use super::options::Parsed;
use super::reached::{Reached, plain_name};
use super::shape::Shape;
use crate::analysis::calls::Callers;
use crate::analysis::flow::{passed_from, passed_to};
use crate::ir::{Def, Graph, Node, Op, Type, TypeKind, Use, Value, source_name};
use crate::llvm::Pragma;

impl Reached<'_> {
    /// The objects behind `path`, such as `a` or `a.rows`, each with its shape as seen from there.
    pub fn objects(
        &self,
        function: Node,
        pragma: &Pragma,
        path: &str,
    ) -> Parsed<Vec<(Subject, Shape)>> {
        let (pointer, member) = self.variable(function, pragma, path)?;
        let symbol = self.graph.symbol_name(function);
        let length = pragma.scope.length.as_ref().and_then(|it| pragma.number(it, symbol));
        let length = length.and_then(|it| u64::try_from(it).ok());
        let shaped = |(subject, part): (Subject, Option<Type>)| {
            let ty = member.map_or(Some(part), |name| {
                self.member(subject, name).or_else(|| self.any_member(subject)).map(Some)
            })?;
            Some((subject, self.shape(subject, ty, length)))
        };
        let objects: Vec<_> = self.origins(pointer).into_iter().filter_map(shaped).collect();
        if objects.is_empty() {
            Err(format!("it is not known where `{path}` is"))
        } else {
            Ok(objects)
        }
    }

    /// The pointer that `path` starts from, and the member that is meant of what it leads to.
    pub fn variable<'p>(
        &self,
        function: Node,
        pragma: &Pragma,
        path: &'p str,
    ) -> Parsed<(Value, Option<&'p str>)> {
        let names = path.split(['.', '-', '>']).map(|it| it.rsplit(':').next().unwrap_or(it));
        let names =
            names.filter_map(|it| it.trim_matches([' ', '*', '&', '(', ')']).split('[').next());
        let names: Vec<&str> = names.filter(|it| !it.is_empty()).collect();
        let found =
            names.first().and_then(|name| self.look_up(function, pragma, name, &names[1..]));
        found.ok_or_else(|| format!("no array `{path}` is in use there"))
    }

    fn look_up<'n>(
        &self,
        function: Node,
        pragma: &Pragma,
        name: &'n str,
        members: &[&'n str],
    ) -> Option<(Value, Option<&'n str>)> {
        let graph = self.graph;
        let has_it =
            |this: &Value| self.origins(*this).iter().any(|it| self.member(it.0, name).is_some());
        let own = self.declared(function, pragma, name).or_else(|| self.global(function, name));
        match own {
            Some(pointer) => Some((pointer, members.last().copied())),
            None => {
                let this = locals(graph, function, "this").into_iter().find(has_it)?;
                Some((this, members.last().copied().or(Some(name))))
            }
        }
    }

    /// Of several locals with one name, that which is used only in the innermost block.
    fn declared(&self, function: Node, pragma: &Pragma, name: &str) -> Option<Value> {
        let graph = self.graph;
        let is_static = |&it: &Value| {
            graph.symbol_node(it).is_some_and(|symbol| {
                let whole = source_name(graph.symbol_name(symbol));
                plain_name(graph, symbol) == name
                    && whole.contains(&plain_name(graph, function))
                    && whole != name
            })
        };
        let mut all = locals(graph, function, name);
        all.extend(graph.arguments(graph.body(function)).iter().copied().filter(is_static));
        let used: Vec<(Value, Vec<u32>)> =
            all.iter().map(|&it| (it, lines_of_uses(graph, it))).collect();
        let innermost = pragma.scope.blocks.iter().find_map(|block| {
            used.iter()
                .find(|(_, lines)| !lines.is_empty() && lines.iter().all(|it| block.contains(it)))
        });
        innermost.map(|it| it.0).or(all.first().copied())
    }

    fn global(&self, function: Node, name: &str) -> Option<Value> {
        let graph = self.graph;
        let own = graph.inputs(function).filter_map(|input| graph.symbol_node(input));
        let mut all = own.chain(self.symbols.iter().copied());
        all.find(|&it| !graph.is_function(it) && plain_name(graph, it) == name)
            .map(|it| graph.output(it, 0))
    }

    /// The objects that `pointer` leads into, each with the type of the part that it is to.
    fn origins(&self, pointer: Value) -> Vec<(Subject, Option<Type>)> {
        let (graph, mut found) = (self.graph, Vec::new());
        let (mut pending, mut seen) = (vec![(pointer, None)], HashSet::new());
        while let Some((value, part)) = pending.pop() {
            let value = graph.source(value);
            let mut follow =
                |from: Value, part| pending.extend(seen.insert(from).then_some((from, part)));
            match (graph.def(value), graph.producer(value).and_then(|it| graph.op(it))) {
                _ if let Some(symbol) = graph.symbol_node(value) => {
                    found.push((symbol.into(), part))
                }
                (Def::Output(node, _), Some(Op::Alloca { .. })) => found.push((node.into(), part)),
                (Def::Output(node, _), Some(Op::Gep(_))) => {
                    follow(graph.input(node, 0), part.or(indexed(graph, node)))
                }
                (Def::Output(node, _), Some(Op::Select)) => {
                    graph.inputs(node).skip(1).for_each(|it| follow(it, part))
                }
                (Def::Argument(body, index), _)
                    if let Some(function) =
                        graph.owner(body).filter(|&it| graph.is_function(it)) =>
                {
                    found.extend(
                        (function == self.top)
                            .then_some((Subject::Parameter(function, index as usize), part)),
                    );
                    self.calls_of(function)
                        .for_each(|call| follow(graph.input(call, index as usize + 1), part));
                }
                _ => passed_from(graph, value).into_iter().for_each(|it| follow(it, part)),
            }
        }
        found
    }

    fn calls_of(&self, function: Node) -> impl Iterator<Item = Node> {
        let is_reached = |&call: &Node| {
            self.graph.enclosing_symbol(call).is_some_and(|it| self.symbols.contains(&it))
        };
        Callers::of(self.graph, function).calls.into_iter().filter(is_reached)
    }

    /// The first `gep` into `subject` for which `pick` has an answer.
    fn find_gep<T>(&self, subject: Subject, pick: impl Fn(Node, Type) -> Option<T>) -> Option<T> {
        self.nodes().find_map(|node| {
            let &Op::Gep(ty) = self.graph.op(node)? else { return None };
            pick(node, ty).filter(|_| {
                self.origins(self.graph.input(node, 0)).iter().any(|it| it.0 == subject)
            })
        })
    }

    fn member(&self, subject: Subject, name: &str) -> Option<Type> {
        let graph = self.graph;
        self.find_gep(subject, |gep, _| is_member(graph, gep, name).then(|| indexed(graph, gep))?)
    }

    /// The address of a global's member is a constant, with no name. If all its arrays are alike, any
    /// will do.
    fn any_member(&self, subject: Subject) -> Option<Type> {
        let (Subject::Node(node), types) = (subject, self.graph.types()) else { return None };
        let whole = self.graph.symbol(node)?.ty;
        let TypeKind::Struct(record) = types.kind(whole) else { return None };
        let mut arrays =
            record.fields.iter().filter(|&&it| matches!(types.kind(it), TypeKind::Array(..)));
        Some(arrays.next().copied().filter(|first| arrays.all(|it| it == first)).unwrap_or(whole))
    }

    /// `length` is that which a parameter is declared with.
    fn shape(&self, subject: Subject, part: Option<Type>, length: Option<u64>) -> Shape {
        let (graph, types) = (self.graph, self.graph.types());
        let ty = match subject {
            _ if part.is_some() => part,
            Subject::Node(node) if let Some(&Op::Alloca { ty, .. }) = graph.op(node) => Some(ty),
            // The type of a global follows its initializer, which may end in a run of zeros.
            Subject::Node(node) => graph.symbol(node).map(|it| {
                self.find_gep(subject, |_, ty| (types.size(ty) == types.size(it.ty)).then_some(ty))
                    .unwrap_or(it.ty)
            }),
            Subject::Parameter(..) => None,
        };
        let Some(mut shape) = ty.map(|ty| Shape::of(types, ty)) else {
            let row =
                self.find_gep(subject, |_, ty| Some(Shape::of(types, ty))).unwrap_or_default();
            return Shape { lengths: [vec![length.unwrap_or(0)], row.lengths].concat(), ..row };
        };
        // A reference to a row looks like a pointer into all rows.
        shape.lengths.drain(..shape.lengths.iter().position(|&it| Some(it) == length).unwrap_or(0));
        shape
    }
}

/// The parameters and local variables of `function` with this name that are, or hold, addresses.
fn locals(graph: &Graph, function: Node, name: &str) -> Vec<Value> {
    let body = graph.body(function);
    let nodes = graph.nodes_within(body).filter(|&it| graph.op(it).is_some());
    let values = graph.arguments(body).iter().chain(nodes.flat_map(|it| graph.outputs(it)));
    let is_named = |&it: &Value| {
        graph.ty(it) == Type::PTR
            && graph.symbol_node(it).is_none()
            && graph.name(it).is_some_and(|it| graph.text(it) == name)
    };
    values.copied().filter(is_named).collect()
}

fn lines_of_uses(graph: &Graph, pointer: Value) -> Vec<u32> {
    let (mut lines, mut pending, mut seen) = (Vec::new(), vec![pointer], HashSet::new());
    while let Some(value) = pending.pop() {
        for &user in graph.users(value) {
            match user {
                Use::Input(node, _) if graph.op(node).is_some() => {
                    lines.extend(graph.location(node).map(|it| it.line))
                }
                _ => {
                    pending.extend(passed_to(graph, user).into_iter().filter(|&it| seen.insert(it)))
                }
            }
        }
    }
    lines
}

/// The array that the last index of `gep` is into, or the member that it picks.
fn indexed(graph: &Graph, gep: Node) -> Option<Type> {
    let (&Op::Gep(mut ty), types) = (graph.op(gep)?, graph.types()) else { return None };
    let mut part = None;
    for index in graph.inputs(gep).skip(2) {
        (part, ty) = match *types.kind(ty) {
            TypeKind::Array(_, element) => (Some(ty), element),
            _ => {
                let field =
                    types.element(ty, graph.constant_bits(graph.source(index))?.to_u64()?)?.0;
                (Some(field), field)
            }
        };
    }
    part
}

/// Whether `gep` picks this member. Clang names it so, with a number if that name is taken.
pub(super) fn is_member(graph: &Graph, gep: Node, name: &str) -> bool {
    let own = graph.name(graph.output(gep, 0)).and_then(|it| graph.text(it).strip_prefix(name));
    matches!(graph.op(gep), Some(&Op::Gep(ty)) if matches!(graph.types().kind(ty), TypeKind::Struct(_)))
        && own.is_some_and(|number| number.bytes().all(|it| it.is_ascii_digit()))
}
