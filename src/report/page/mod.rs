//! One HTML page that needs nothing else: the drawn sheets, and a script that shows them.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use super::draw::{Drawing, HEAD, Painter, STYLE};
use super::markup::{clipped, escaped};
use super::scene::{Atlas, SceneId};
use super::sources::Sources;
use super::{designs, graph, rounds};
use crate::diagnostic::counted;
use crate::hls::Circuit;
use crate::ir::Graph;
use crate::mpc::Program;
use crate::passes::{PassStatistics, Size};

/// About the most markup for one view, and for the graphs between all passes.
const MOST_BYTES: usize = 12 << 20;
/// The most nodes that are looked at between passes, over all of them.
const MOST_NODES: usize = 1 << 19;
/// No graph between passes is kept once the page holds this many different items.
const MOST_ITEMS: usize = 1 << 17;
const LONGEST_CAPTION: usize = 600;

/// An HTML page with pictures of one program. It works offline, and loads nothing.
///
/// The page opens at the view that was added last. Each view takes at most about 12 MiB, and so do
/// all passes together; the page says where it leaves something out.
pub struct Page<'a> {
    title: String,
    atlas: Atlas,
    sources: Sources<'a>,
    views: Vec<View>,
    /// The nodes that have been looked at between passes.
    nodes: usize,
}

#[derive(Serialize)]
struct View {
    name: String,
    caption: String,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Content {
    Graph { sheet: SceneId },
    Circuit { sheet: SceneId },
    Pass { sheet: Option<SceneId>, before: Size, after: Size },
    Dependences { sheet: SceneId },
    Timeline { drawing: Drawing },
    Plot { drawing: Drawing },
}

/// What the script gets.
#[derive(Serialize)]
struct Data<'a> {
    views: &'a [View],
    sheets: BTreeMap<SceneId, Drawing>,
    lines: Vec<&'a str>,
    head: i32,
}

impl<'a> Page<'a> {
    /// An empty page. `read` gives the text of a source file that the program names, if its lines
    /// are to be quoted.
    pub fn new(title: &str, read: impl FnMut(&str) -> Option<String> + 'a) -> Self {
        let (atlas, views, nodes) = Default::default();
        Page { title: title.to_owned(), sources: Sources::new(read), atlas, views, nodes }
    }

    /// Adds a view of a valid graph, which may be a circuit.
    pub fn graph(&mut self, name: &str, graph: &Graph) {
        let sheet = graph::scene(graph, &mut self.atlas);
        let [nodes, inputs] = [graph.node_count(), graph.use_count()].map(|count| count as u64);
        let caption = format!("{}, {}", counted(nodes, "node"), counted(inputs, "input"));
        let content =
            if graph.is_hardware() { Content::Circuit { sheet } } else { Content::Graph { sheet } };
        self.add(name, caption, content);
    }

    /// Adds a pass and the graph that it left, to be compared with the graph that was added before.
    pub fn pass(&mut self, pass: &PassStatistics, graph: &Graph) {
        let &PassStatistics { name, before, after, .. } = pass;
        self.nodes += after.nodes;
        let fits = self.nodes <= MOST_NODES && self.atlas.items() + after.nodes <= MOST_ITEMS;
        let sheet = fits.then(|| graph::scene(graph, &mut self.atlas));
        let caption = format!(
            "nodes {} → {}, inputs {} → {}",
            before.nodes, after.nodes, before.inputs, after.inputs
        );
        self.add(name, caption, Content::Pass { sheet, before, after });
    }

    /// Adds the dependences between the rounds of `program`, and their timeline.
    ///
    /// If it was compiled without [`trace`](crate::mpc::Options::trace), the view only says so.
    pub fn rounds(&mut self, program: &Program<'_>) {
        let Some((graph, trace)) = program.trace() else {
            let caption = "The rounds were not recorded: compile with `Options::trace`.".to_owned();
            return self.add("Rounds", caption, Content::Timeline { drawing: Drawing::default() });
        };
        let sheet = rounds::dependences(graph, trace, &mut self.atlas);
        let caption =
            "What each round waits for. A node is its share from one place in the source.";
        self.add("Dependences", caption.to_owned(), Content::Dependences { sheet });
        let drawing = rounds::timeline(graph, trace, &mut self.sources);
        let summary = program.report().to_string();
        let caption = summary.lines().next().unwrap_or_default().to_owned();
        self.add("Rounds", caption, Content::Timeline { drawing });
    }

    /// Adds a view of `circuit`, with the names of its memories. If it was chosen among several
    /// designs, a plot of those comes first.
    pub fn circuit(&mut self, circuit: &Circuit) {
        let search = &circuit.report().search;
        if search.designs.len() > 1 {
            let caption = "The estimates of the designs that were weighed.".to_owned();
            self.add("Designs", caption, Content::Plot { drawing: designs::plot(search) });
        }
        let sheet = graph::scene(circuit.graph(), &mut self.atlas);
        let names =
            circuit.memory_names().enumerate().map(|(number, name)| format!("m{number} is {name}"));
        let caption = clipped(&names.collect::<Vec<_>>().join(", "), LONGEST_CAPTION);
        self.add("Circuit", caption, Content::Circuit { sheet });
    }

    /// The page's text.
    pub fn html(mut self) -> String {
        let sheets = self.draw();
        let data = Data { views: &self.views, sheets, lines: self.sources.texts(), head: HEAD };
        // Only these two can end a script's text, or change how it is read.
        let data = serde_json::to_string(&data)
            .expect("the data has only numbers and strings for keys")
            .replace("</", "<\\/")
            .replace("<!", "<\\u0021");
        format!(
            include_str!("page.html"),
            title = escaped(&self.title),
            page_style = include_str!("page.css"),
            picture_style = STYLE,
            data = data,
            fold = include_str!("fold.js"),
            script = include_str!("page.js"),
        )
    }

    fn add(&mut self, name: &str, caption: String, content: Content) {
        self.views.push(View { name: name.to_owned(), caption, content });
    }

    /// Draws the sheets of the views, the outermost first, while their bytes last.
    fn draw(&mut self) -> BTreeMap<SceneId, Drawing> {
        let (mut sheets, mut passes) = (BTreeMap::new(), Vec::new());
        let mut painter = Painter::new(&self.atlas, &mut self.sources, true);
        let mut draw = |roots: &[SceneId]| {
            let mut bytes = 0;
            for &root in roots {
                let mut pending = VecDeque::from([root]);
                while let Some(id) = pending.pop_front().filter(|_| bytes < MOST_BYTES) {
                    sheets.entry(id).or_insert_with(|| {
                        let drawing = painter.sheet(id);
                        bytes += drawing.markup.len();
                        pending.extend(painter.closed.drain(..).map(|(_, inside)| inside));
                        drawing
                    });
                }
            }
        };
        for view in &self.views {
            match view.content {
                Content::Graph { sheet }
                | Content::Circuit { sheet }
                | Content::Dependences { sheet } => draw(&[sheet]),
                Content::Pass { sheet, .. } => passes.extend(sheet),
                Content::Timeline { .. } | Content::Plot { .. } => {}
            }
        }
        draw(&passes);
        sheets
    }
}
