//! Ties each pragma to the loops, functions or variables that it speaks of.

use super::directive::{Directive, Inlining, Kind, Pipelining, Promise, Resource};
use super::hints;
use super::notes::{LOOP, Note, Site, Subject};
use super::options::Parsed;
use super::parse::{Request, parse};
use super::promises::Claim;
use super::reached::{Reached, called, plain_name};
use crate::error::{Error, Result};
use crate::ir::{Graph, Node, SourceLine};
use crate::llvm::Pragma;

/// The pragmas of one circuit. Those in code that it does not reach count for nothing.
pub(in crate::hls) struct Attached<'a> {
    reached: Reached<'a>,
    notes: Vec<(Subject, Note)>,
    claims: Vec<Claim>,
    /// For each that is left out.
    pub warnings: Vec<Error>,
}

impl<'a> Attached<'a> {
    pub fn new(program: &'a Graph, top: Node, pragmas: &[Pragma]) -> Self {
        let (notes, claims, warnings) = Default::default();
        let mut this = Attached { reached: Reached::new(program, top), notes, claims, warnings };
        this.thetas().into_iter().for_each(|theta| this.attach_hints(theta));
        for pragma in merged(pragmas) {
            let site = Site::new(pragma.line.clone(), &pragma.text);
            for function in this.reached.around(&pragma) {
                if let Err(reason) = this.attach(function, &pragma, &site) {
                    this.warn(&site, &reason);
                }
            }
        }
        this
    }

    /// The mode and the port of each `interface`.
    pub fn interfaces(&self) -> impl Iterator<Item = (&Site, &str, &str)> {
        self.notes.iter().filter_map(|(_, note)| match &note.directive {
            Directive::Interface { mode, port } => Some((&note.site, &**mode, &**port)),
            _ => None,
        })
    }

    /// Notes the others in a clone of the program, where `new` has taken the place of the top function.
    pub fn mark(self, kernel: &mut Graph, new: Node) -> Result {
        let top = self.reached.top;
        self.thetas().into_iter().for_each(|theta| kernel.remove_note(theta, LOOP));
        for (subject, note) in &self.notes {
            if is_taken_as_met(&note.directive, *subject == top.into()) {
                note.site.honour(kernel);
            }
            let subject = match *subject {
                _ if Kind::from(&note.directive) == Kind::Interface => None,
                Subject::Node(node) => Some(Subject::Node(if node == top { new } else { node })),
                Subject::Parameter(_, index) => {
                    let name = kernel.name(kernel.arguments(kernel.body(top))[index]);
                    let mut parameters = kernel.arguments(kernel.body(new)).iter();
                    parameters
                        .position(|&it| kernel.name(it) == name)
                        .map(|it| Subject::Parameter(new, it))
                }
            };
            subject.inspect(|&it| note.write(kernel, it));
        }
        Claim::mark(&self.claims, self.reached.graph, kernel)
    }

    fn thetas(&self) -> Vec<Node> {
        self.reached.nodes().filter(|&it| self.reached.graph.is_theta(it)).collect()
    }

    fn warn(&mut self, site: &Site, reason: &str) {
        let warning = left_out(site, reason);
        self.warnings.extend((!self.warnings.contains(&warning)).then_some(warning));
    }

    fn attach_hints(&mut self, theta: Node) {
        let graph = self.reached.graph;
        let nowhere = || SourceLine { file: String::new(), line: 0, column: 0 };
        let site = |text: &str| Site::new(graph.source_line(theta).unwrap_or_else(nowhere), text);
        for hint in hints::directives(graph, theta) {
            match hint {
                Ok(it) => {
                    self.notes.push((theta.into(), Note::new(site(Kind::from(&it).into()), it)))
                }
                Err(reason) => self.warn(&site(""), &reason),
            }
        }
    }

    fn attach(&mut self, function: Node, pragma: &Pragma, site: &Site) -> Parsed<()> {
        let graph = self.reached.graph;
        let Some(Request { directive, variable }) = parse(pragma, graph.symbol_name(function))?
        else {
            return Ok(());
        };
        let (kind, mut note) = (Kind::from(&directive), Note::new(site.clone(), directive));
        if let (Kind::Partition | Kind::Reshape | Kind::Stream | Kind::Storage, Some(path)) =
            (kind, variable)
        {
            for (subject, shape) in self.reached.objects(function, pragma, path)? {
                match (&note.directive, subject) {
                    (Directive::Partition(_), Subject::Parameter(..)) => {}
                    (&(Directive::Partition(split) | Directive::Reshape(split)), _) => {
                        _ = shape.banks(split)?
                    }
                    _ => {}
                }
                self.notes.push((subject, Note { shape, ..note.clone() }));
            }
            return Ok(());
        }
        if note.directive == Directive::Dependence(Promise::Nothing) {
            return Ok(());
        }
        let Some(node) = self.subject(function, pragma, kind)? else { return Ok(()) };
        match note.directive {
            Directive::Dependence(promise) => {
                let variable =
                    variable.map(|it| self.reached.variable(function, pragma, it)).transpose()?;
                self.claims.push(Claim::new(graph, (site.clone(), promise), node, variable)?);
            }
            Directive::Operator(_) => note.lines.clone_from(&pragma.scope.assignments),
            Directive::Allocation(ref resources, _) => {
                resources.iter().try_for_each(|it| self.check_name(it))?;
                note.lines.extend(pragma.scope.lines());
            }
            _ => self.pass_on(node, &note),
        }
        self.notes.push((node.into(), note));
        Ok(())
    }

    fn check_name(&self, resource: &Resource) -> Parsed<()> {
        let Resource::Function(name) = resource else { return Ok(()) };
        let mut names = self.reached.functions().map(|it| plain_name(self.reached.graph, it));
        if names.any(|it| it == *name) {
            Ok(())
        } else {
            Err(format!("no function `{name}` is called"))
        }
    }

    /// The loop or function that a pragma of this kind speaks of.
    fn subject(&self, function: Node, pragma: &Pragma, kind: Kind) -> Parsed<Option<Node>> {
        match (kind, pragma.scope.inner_loop) {
            _ if pragma.scope.function.is_none() => Err("it is in no function".into()),
            (Kind::Interface, _) if function != self.reached.top => {
                Err("only the top function has ports".into())
            }
            (Kind::Unroll | Kind::Tripcount | Kind::Dependence, None) => {
                Err("it is in no loop".into())
            }
            (Kind::Interface | Kind::Inline | Kind::Allocation | Kind::Operator, _) | (_, None) => {
                Ok(Some(function))
            }
            (_, Some(place)) => self.reached.theta(function, place),
        }
    }

    /// A function may be inlined, so what follows from its pragma is noted on what it holds and calls.
    fn pass_on(&mut self, node: Node, note: &Note) {
        let graph = self.reached.graph;
        let loops = || {
            let all = called(graph, node).into_iter().chain([node]);
            all.flat_map(|it| graph.nodes_within(graph.body(it)))
                .filter(|&it| graph.is_theta(it))
                .collect()
        };
        let (nodes, directive): (Vec<Node>, _) = match note.directive {
            Directive::Dataflow => (loops(), Directive::Dataflow),
            Directive::Pipeline(Pipelining::On(_)) if !graph.is_theta(node) => {
                (loops(), Directive::Unroll(None))
            }
            Directive::Inline(Inlining::Recursive) => {
                (called(graph, node), Directive::Inline(Inlining::On))
            }
            _ => return,
        };
        let note = Note::new(note.site.clone(), directive);
        self.notes.extend(nodes.into_iter().map(|it| (it.into(), note.clone())));
    }
}

/// The warning for a pragma that has no meaning where it stands.
pub(in crate::hls) fn left_out(site: &Site, reason: &str) -> Error {
    site.error(format!("this pragma is left out: {reason}"))
}

/// Whether a pragma is met unless some step finds that it cannot be.
fn is_taken_as_met(directive: &Directive, is_of_top: bool) -> bool {
    match directive {
        Directive::Pipeline(Pipelining::On(_)) => !is_of_top,
        Directive::Inline(Inlining::Off) => is_of_top,
        Directive::Pipeline(Pipelining::Off)
        | Directive::Inline(_)
        | Directive::Unroll(Some(1))
        | Directive::Tripcount(_)
        | Directive::Dependence(_)
        | Directive::Allocation(..) => true,
        _ => false,
    }
}

/// A header's pragma is found once for each file that includes it, with that file's instances.
fn merged(pragmas: &[Pragma]) -> Vec<Pragma> {
    let mut all = Vec::<Pragma>::new();
    for pragma in pragmas {
        let is_same = |it: &&mut Pragma| {
            (&it.line, &it.words, &it.scope) == (&pragma.line, &pragma.words, &pragma.scope)
        };
        match all.iter_mut().find(is_same) {
            Some(known) => known.values.extend(pragma.values.clone()),
            None => all.push(pragma.clone()),
        }
    }
    all
}
