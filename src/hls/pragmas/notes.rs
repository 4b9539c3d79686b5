//! How a kernel's graph holds its pragmas, and what has become of each.
//!
//! A pragma is a note on its loop, function or variable, so every copy of that node has it too.
//! The module's notes say which are honoured, and which cannot be met.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::directive::{Directive, Kind};
use super::shape::Shape;
use crate::error::Error;
use crate::ir::{Graph, Node, Notes, SourceLine};

const PRAGMA: &str = "hls.pragma";
/// On the module: a pragma whose node may go without making it needless.
const OWED: &str = "hls.pragma.owed";
const HONOURED: &str = "hls.pragma.honoured";
const UNMET: &str = "hls.pragma.unmet";

/// As loop metadata, it keeps the passes from reshaping a loop.
const DIRECTED: (&str, &str) = ("loop", "!{!\"rivus.directed\"}");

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
pub(super) struct Note {
    pub site: Site,
    pub directive: Directive,
    /// That of the variable, as the pragma sees it.
    pub shape: Shape,
}

impl Note {
    pub fn write(&self, graph: &mut Graph, subject: Subject) {
        let (node, parameter) = subject.place();
        let mut notes = with(graph, graph.notes(node), (PRAGMA, &spell(&(parameter, self))));
        let kind = Kind::from(&self.directive);
        if graph.is_theta(node) && matches!(kind, Kind::Pipeline | Kind::Unroll | Kind::Dependence)
        {
            notes = with(graph, notes, DIRECTED);
        }
        graph.set_notes(node, notes);
        if graph.is_function(node) && parameter.is_none() {
            add_to_module(graph, OWED, self);
        }
    }
}

/// The pragmas of `subject`, in the order of the source.
pub(super) fn of(graph: &Graph, subject: Subject) -> impl Iterator<Item = Note> {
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
    let standing = kernel.nodes_within(kernel.root()).flat_map(|it| on(kernel, it)).map(|it| it.1);
    let idle = standing.chain(read(kernel, module, OWED)).filter(|it| !honoured.contains(&it.site));
    unmet.extend(idle.map(|it| (it.site, "nothing in this circuit follows it".to_owned())));
    unmet.sort_by(|a, b| a.0.cmp(&b.0));
    unmet.dedup_by(|a, b| a.0 == b.0);
    unmet
        .iter()
        .map(|(site, why)| site.error(format!("this pragma cannot be met: {why}")))
        .collect()
}

fn read<T: DeserializeOwned>(graph: &Graph, notes: Notes, key: &str) -> impl Iterator<Item = T> {
    let own = graph.read_notes(notes).filter(move |it| it.0 == key);
    own.filter_map(|(_, text)| serde_json::from_str(text).ok())
}

fn spell(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it holds only numbers and names")
}

fn add_to_module(graph: &mut Graph, key: &str, value: &impl Serialize) {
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
