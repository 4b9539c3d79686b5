//! Ties each pragma to the loops, functions or variables that it speaks of.

use super::directive::{Directive, Kind};
use super::hints;
use super::notes::{Note, Site, Subject};
use super::options::Parsed;
use super::parse::{Request, parse};
use super::reached::Reached;
use super::shape::Shape;
use crate::error::Error;
use crate::ir::{Graph, Node, SourceLine};
use crate::llvm::Pragma;

/// The pragmas of one circuit. Those in code that it does not reach count for nothing.
#[derive(Default)]
pub(in crate::hls) struct Attached {
    notes: Vec<(Subject, Note)>,
    /// For each that is left out.
    pub warnings: Vec<Error>,
}

impl Attached {
    pub fn new(program: &Graph, top: Node, pragmas: &[Pragma]) -> Attached {
        let (reached, mut this) = (Reached::new(program, top), Attached::default());
        for theta in reached.nodes().filter(|&it| program.is_theta(it)) {
            let line = program.source_line(theta).unwrap_or(SourceLine {
                file: String::new(),
                line: 0,
                column: 0,
            });
            for directive in hints::directives(program, theta) {
                let site = Site::new(line.clone(), &format!("{:?}", Kind::from(&directive)));
                this.notes.push((theta.into(), Note { site, directive, shape: Shape::default() }));
            }
        }
        for pragma in merged(pragmas) {
            let site = Site::new(pragma.line.clone(), &pragma.text);
            for function in reached.around(&pragma) {
                if let Err(reason) = this.attach(&reached, function, &pragma, &site) {
                    let warning = left_out(&site, &reason);
                    this.warnings.extend((!this.warnings.contains(&warning)).then_some(warning));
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

    /// Notes the others in `kernel`, where `new` has taken the place of the function `top`.
    pub fn mark(self, kernel: &mut Graph, [top, new]: [Node; 2]) {
        for (subject, note) in self.notes {
            let subject = match subject {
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
    }

    fn attach(
        &mut self,
        reached: &Reached,
        function: Node,
        pragma: &Pragma,
        site: &Site,
    ) -> Parsed<()> {
        let graph = reached.graph;
        let Some(Request { directive, variable }) = parse(pragma, graph.symbol_name(function))?
        else {
            return Ok(());
        };
        let kind = Kind::from(&directive);
        let note = |shape| Note { site: site.clone(), directive: directive.clone(), shape };
        if let (Kind::Partition | Kind::Reshape | Kind::Stream | Kind::Storage, Some(path)) =
            (kind, variable)
        {
            for (subject, shape) in reached.objects(function, pragma, path)? {
                if let Directive::Partition(split) | Directive::Reshape(split) = directive {
                    shape.banks(split)?;
                }
                self.notes.push((subject, note(shape)));
            }
            return Ok(());
        }
        let nodes = subjects(reached, function, pragma, kind)?;
        self.notes.extend(nodes.into_iter().map(|it| (it.into(), note(Shape::default()))));
        Ok(())
    }
}

/// The warning for a pragma that has no meaning where it stands.
pub(in crate::hls) fn left_out(site: &Site, reason: &str) -> Error {
    site.error(format!("this pragma is left out: {reason}"))
}

/// The loops and functions that a pragma of this kind speaks of.
fn subjects(reached: &Reached, function: Node, pragma: &Pragma, kind: Kind) -> Parsed<Vec<Node>> {
    let graph = reached.graph;
    let own = match (kind, pragma.scope.inner_loop) {
        _ if pragma.scope.function.is_none() => return Err("it is in no function".into()),
        (Kind::Interface, _) if function != reached.top => {
            return Err("only the top function has ports".into());
        }
        (Kind::Unroll | Kind::Tripcount, None) => return Err("it is in no loop".into()),
        (Kind::Interface | Kind::Inline, _) | (_, None) => Some(function),
        (_, Some(place)) => reached.theta(function, place)?,
    };
    // A function may be inlined, so its tasks must know of it themselves.
    let tasks = own.filter(|_| kind == Kind::Dataflow).map(|it| loops_under(graph, it));
    Ok(own.into_iter().chain(tasks.into_iter().flatten()).collect())
}

/// The loops in a loop or function, and in all that it calls.
fn loops_under(graph: &Graph, node: Node) -> Vec<Node> {
    let mut all: Vec<Node> = graph.nodes_within(graph.body(node)).collect();
    let callees: Vec<Node> = all.iter().filter_map(|&it| graph.callee(it)).collect();
    callees.into_iter().for_each(|it| all.extend(Reached::new(graph, it).nodes()));
    all.retain(|&it| graph.is_theta(it));
    all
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
