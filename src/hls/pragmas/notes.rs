//! How a kernel's graph holds its pragmas, and what has become of each.
//!
//! A pragma is a note on its loop, function or variable, so every copy of that node has it too.
//! The module's notes say which are honoured, and which cannot be met.

use std::ops::RangeInclusive;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::directive::{Directive, Kind, Medium, Storage};
use super::shape::Shape;
use crate::error::Error;
use crate::ir::{Graph, Node, Notes, SourceLine};

const PRAGMA: &str = "hls.pragma";
/// On the module: a pragma whose node may go without making it needless.
const OWED: &str = "hls.pragma.owed";
const HONOURED: &str = "hls.pragma.honoured";
const UNMET: &str = "hls.pragma.unmet";

/// As loop metadata, it keeps the passes from reshaping a loop.
const DIRECTED: &str = "!{!\"rivus.directed\"}";
pub(super) const LOOP: &str = "loop";

/// What a pragma speaks of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::hls) enum Subject {
    /// A theta, a function, an `alloca` or a global.
    Node(Node),
    /// The top function, and the index of a pointer parameter.
    Parameter(Node, usize),
}

impl From<Node> for Subject {
    fn from(node: Node) -> Subject {
        Subject::Node(node)
    }
}

impl Subject {
    fn place(self) -> (Node, Option<usize>) {
        match self {
            Subject::Node(node) => (node, None),
            Subject::Parameter(function, index) => (function, Some(index)),
        }
    }
}

/// One pragma of the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::hls) struct Site {
    file: String,
    line: u32,
    /// It tells apart those on one line.
    text: String,
}

impl Site {
    pub(super) fn new(SourceLine { file, line, .. }: SourceLine, text: &str) -> Site {
        Site { file, line, text: text.to_owned() }
    }

    pub fn line(&self) -> u32 {
        self.line
    }

    /// A message at its line.
    pub fn error(&self, message: String) -> Error {
        let line = SourceLine { file: self.file.clone(), line: self.line, column: 0 };
        Error::new(message).at(Some(line).filter(|it| it.line > 0))
    }

    pub fn honour(&self, kernel: &mut Graph) {
        add_to_module(kernel, HONOURED, self);
    }

    /// `reason` follows "this pragma cannot be met: ".
    pub fn refuse(&self, kernel: &mut Graph, reason: &str) {
        add_to_module(kernel, UNMET, &(self, reason));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::hls) struct Note {
    pub site: Site,
    pub directive: Directive,
    /// That of the variable, as the pragma sees it.
    pub(super) shape: Shape,
    /// Where the operations are that it speaks of. The passes keep their places, but not their notes.
    pub(super) lines: Vec<RangeInclusive<u32>>,
}

impl Note {
    pub(super) fn new(site: Site, directive: Directive) -> Note {
        Note { site, directive, shape: Shape::default(), lines: Vec::new() }
    }

    /// Whether `node` comes from the lines that it speaks of.
    pub fn covers(&self, graph: &Graph, node: Node) -> bool {
        graph.location(node).is_some_and(|at| {
            self.lines.iter().any(|it| it.contains(&at.line))
                && is_same_file(graph.text(at.file), &self.site.file)
        })
    }

    pub(super) fn write(&self, graph: &mut Graph, subject: Subject) {
        let (node, parameter) = subject.place();
        add(graph, node, (PRAGMA, &spell(&(parameter, self))));
        let is_owed = match self.directive {
            Directive::Storage(Storage { medium, .. }) => {
                medium.is_some_and(|it| it != Medium::Registers)
            }
            _ => graph.is_function(node) && parameter.is_none(),
        };
        if is_owed {
            add_to_module(graph, OWED, self);
        }
        let kind = Kind::from(&self.directive);
        if graph.is_theta(node) && matches!(kind, Kind::Pipeline | Kind::Unroll | Kind::Dependence)
        {
            add(graph, node, (LOOP, DIRECTED));
        }
    }

    /// Why no step has acted on it.
    fn idle_because(&self, is_parameter: bool) -> &'static str {
        match self.directive {
            Directive::Partition(_) if is_parameter => {
                "a parameter is one memory outside the circuit; copy it to a local array, or use `array_reshape`"
            }
            Directive::Unroll(_) => "the passes that unroll loops have been left out",
            Directive::Storage(_) => "the variable has become plain values, and needs no memory",
            Directive::Operator(_) => {
                "no product that needs a multiplier is assigned to the variable"
            }
            Directive::Inline(_) => "a circuit with a stream for a port is one module",
            Directive::Dataflow => "no loop hands on an array or a stream that can become a queue",
            Directive::Stream(_) => "no loop hands the variable on to another",
            _ => "nothing in this circuit follows it",
        }
    }
}

/// The preprocessor and the debug information may reach a file by different paths.
pub(super) fn is_same_file(a: &str, b: &str) -> bool {
    Path::new(a).file_name() == Path::new(b).file_name()
}

/// Whether any loop, function or variable has a pragma.
pub(in crate::hls) fn has_any(graph: &Graph) -> bool {
    graph.nodes_within(graph.root()).any(|it| graph.note(graph.notes(it), PRAGMA).is_some())
}

/// The pragmas of all functions, even of those that have been inlined.
pub(in crate::hls) fn of_functions(graph: &Graph) -> Vec<Note> {
    read(graph, graph.module_notes(), OWED).collect()
}

/// Has `change` say what becomes of each pragma of a loop.
pub(in crate::hls) fn rewrite(
    graph: &mut Graph,
    theta: Node,
    change: impl Fn(Directive) -> Option<Directive>,
) {
    let old: Vec<Note> = of(graph, theta.into()).collect();
    graph.remove_note(theta, PRAGMA);
    for note in old {
        let new = change(note.directive.clone()).map(|directive| Note { directive, ..note });
        new.inspect(|it| it.write(graph, theta.into()));
    }
}

/// Gives a loop of a new graph the pragmas of the one that it is made from.
pub(in crate::hls) fn copy_to_loop((old, model): (&Graph, Node), (new, theta): (&mut Graph, Node)) {
    of(old, model.into()).for_each(|it| add(new, theta, (PRAGMA, &spell(&(None::<usize>, it)))));
}

/// Adds what the module of one graph says of pragmas to that of another.
pub(in crate::hls) fn copy_to_module(from: &Graph, to: &mut Graph) {
    for pair in
        from.read_notes(from.module_notes()).filter(|it| [OWED, HONOURED, UNMET].contains(&it.0))
    {
        let notes = with(to, to.module_notes(), pair);
        to.set_module_notes(notes);
    }
}

/// The pragmas of `subject`, in the order of the source.
pub(in crate::hls) fn of(graph: &Graph, subject: Subject) -> impl Iterator<Item = Note> {
    let (node, parameter) = subject.place();
    on(graph, node).filter(move |it| it.0 == parameter).map(|it| it.1)
}

fn on(graph: &Graph, node: Node) -> impl Iterator<Item = (Option<usize>, Note)> {
    read(graph, graph.notes(node), PRAGMA)
}

/// A warning for each pragma that cannot be met, or that still stands and has not been honoured.
pub(in crate::hls) fn warnings(kernel: &Graph) -> Vec<Error> {
    let module = kernel.module_notes();
    let mut unmet: Vec<(Site, String)> = read(kernel, module, UNMET).collect();
    let honoured: Vec<Site> = read(kernel, module, HONOURED).collect();
    let standing = kernel.nodes_within(kernel.root()).flat_map(|it| on(kernel, it));
    let all = standing.chain(of_functions(kernel).into_iter().map(|it| (None, it)));
    for (parameter, note) in all.filter(|it| !honoured.contains(&it.1.site)) {
        unmet.push((note.site.clone(), note.idle_because(parameter.is_some()).to_owned()));
    }
    unmet.sort_by(|a, b| a.0.cmp(&b.0));
    unmet.dedup_by(|a, b| a.0 == b.0);
    unmet
        .iter()
        .map(|(site, why)| site.error(format!("this pragma cannot be met: {why}")))
        .collect()
}

pub(super) fn read<T: DeserializeOwned>(
    graph: &Graph,
    notes: Notes,
    key: &str,
) -> impl Iterator<Item = T> {
    let own = graph.read_notes(notes).filter(move |it| it.0 == key);
    own.filter_map(|(_, text)| serde_json::from_str(text).ok())
}

pub(super) fn spell(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it holds only numbers and names")
}

pub(super) fn add(graph: &mut Graph, node: Node, pair: (&str, &str)) {
    let notes = with(graph, graph.notes(node), pair);
    graph.set_notes(node, notes);
}

pub(super) fn add_to_module(graph: &mut Graph, key: &str, value: &impl Serialize) {
    let notes = with(graph, graph.module_notes(), (key, &spell(value)));
    graph.set_module_notes(notes);
}

/// `notes` with one more, unless they have it.
fn with(graph: &mut Graph, notes: Notes, pair: (&str, &str)) -> Notes {
    if graph.read_notes(notes).any(|it| it == pair) {
        return notes;
    }
    let pairs = graph.read_notes(notes).chain([pair]);
    let pairs: Vec<(String, String)> = pairs.map(|(key, text)| (key.into(), text.into())).collect();
    graph.intern_notes(&Vec::from_iter(pairs.iter().map(|(key, text)| (&**key, &**text))))
}
