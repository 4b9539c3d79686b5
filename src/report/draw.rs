//! Draws a sheet as SVG.
//!
//! The page folds a box down to its head, and moves up what lies below. For that, every `y` follows
//! a comma, and a wire starts behind the head of the box that it comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::layout::{Bend, Link, Point, Rectangle, layout};
use super::markup::{escaped, width};
use super::scene::{Atlas, BoxKind, Item, Port, Scene, SceneId, Shape, Side, WireKind};
use super::sources::Sources;
use crate::diagnostic::counted;
use crate::ir::SourceLine;

/// What the classes look like.
pub(super) const STYLE: &str = include_str!("picture.css");

/// The height of an operation, and of the head of a box.
pub(super) const HEAD: i32 = 22;
/// The height of a terminal or a constant.
const PILL: i32 = 18;
/// The room inside a box, beside and below its contents.
const MARGIN: Point = (10, 6);
/// The room around a label, and for each port.
const PADDING: i32 = 14;
/// Where a wire turns.
const RADIUS: i32 = 8;

/// Markup, with the room that it takes.
#[derive(Default, serde::Serialize)]
pub(super) struct Drawing {
    pub markup: String,
    pub width: i32,
    pub height: i32,
}

pub(super) struct Painter<'a, 's> {
    atlas: &'a Atlas,
    sources: &'a mut Sources<'s>,
    /// The closed boxes that have been drawn, with the sheets that they lead to.
    pub closed: Vec<(&'a Item, SceneId)>,
    /// Whether items say which they are, for the page's script.
    has_ids: bool,
}

/// An item that has no place yet.
struct Figure {
    drawing: Drawing,
    /// How far from the left the ports are: those on top, and those below.
    ports: [BTreeMap<usize, i32>; 2],
}

/// The ports of an item that have wires, on top and below.
type Wired = [BTreeMap<usize, WireKind>; 2];

impl<'a, 's> Painter<'a, 's> {
    pub(super) fn new(atlas: &'a Atlas, sources: &'a mut Sources<'s>, has_ids: bool) -> Self {
        Painter { atlas, sources, closed: Vec::new(), has_ids }
    }

    pub(super) fn sheet(&mut self, id: SceneId) -> Drawing {
        self.scene(self.atlas.scene(id), true).0
    }

    /// The scene's drawing, and where the tops of its items have their middles.
    fn scene(&mut self, scene: &'a Scene, is_sheet: bool) -> (Drawing, Vec<Point>) {
        let mut wired = vec![Wired::default(); scene.items.len()];
        for wire in &scene.wires {
            wired[wire.to.item][0].insert(wire.to.index, wire.kind);
            wired[wire.from.item][1].insert(wire.from.index, wire.kind);
        }
        let figure = |(item, wired)| self.figure(item, wired, is_sheet);
        let figures: Vec<Figure> = scene.items.iter().zip(&wired).map(figure).collect();

        let rectangle = |(item, Figure { drawing, .. }): (&Item, &Figure)| Rectangle {
            width: drawing.width,
            height: drawing.height,
            side: item.side(),
            is_ordered: matches!(item.shape, Shape::Box { kind: BoxKind::Arm, .. }),
        };
        let rectangles: Vec<_> = scene.items.iter().zip(&figures).map(rectangle).collect();
        let end =
            |port: Port, side: usize| (port.item, figures[port.item].ports[side][&port.index]);
        let links = scene.wires.iter().map(|wire| Link {
            from: end(wire.from, 1),
            to: end(wire.to, 0),
            weight: if wire.mark.is_some() { 4 } else { 2 },
        });
        let layout = layout(&rectangles, &links.collect::<Vec<_>>());

        let mut markup = wires(scene, &layout.corners, &layout.routes);
        let mut middles = Vec::new();
        for ((item, Figure { drawing, .. }), &(x, y)) in
            scene.items.iter().zip(figures).zip(&layout.corners)
        {
            if !drawing.markup.is_empty() {
                let attributes = self.attributes(item);
                _ = writeln!(
                    markup,
                    "<g{attributes} transform='translate({x},{y})'>{}</g>",
                    drawing.markup
                );
            }
            middles.push((x + drawing.width / 2, y));
        }
        (Drawing { markup, width: layout.width, height: layout.height }, middles)
    }

    fn figure(&mut self, item: &'a Item, wired: &Wired, is_sheet: bool) -> Figure {
        let ports = wired.iter().map(BTreeMap::len).max().unwrap_or(0) as i32;
        let drawing = match item.shape {
            Shape::Box { inside, is_open: true, .. } => return self.open_box(item, inside, wired),
            Shape::Box { inside, .. } => {
                self.closed.push((item, inside));
                let nodes = counted(self.atlas.nodes(inside) as u64, "node");
                let label = match self.has_ids {
                    true => format!("{} · {nodes} ›", item.label),
                    false => format!("{} · {nodes} › sheet {}", item.label, inside.0),
                };
                self.plate(item, &label, HEAD, ports)
            }
            Shape::Terminal { is_quiet: true, .. } if !is_sheet => Drawing::default(),
            Shape::Terminal { .. } | Shape::Constant => self.plate(item, &item.label, PILL, 1),
            Shape::Operation | Shape::Symbol => self.plate(item, &item.label, HEAD, ports),
        };
        let spread = |ports: &BTreeMap<usize, WireKind>| {
            let x = |rank: usize| (2 * rank + 1) * drawing.width as usize / (2 * ports.len());
            ports.keys().enumerate().map(|(rank, &index)| (index, x(rank) as i32)).collect()
        };
        Figure { ports: wired.each_ref().map(spread), drawing }
    }

    /// A label in a frame.
    fn plate(&mut self, item: &Item, label: &str, height: i32, ports: i32) -> Drawing {
        let width = (width(label) + PADDING).max(ports * PADDING);
        let markup = format!(
            "{}<rect width='{width}' height='{height}' rx='{}'/><text x='{}' y='{}'>{}</text>",
            title(&item.tip, item.line.as_ref()),
            if height == PILL { PILL / 2 } else { 4 },
            width / 2,
            height / 2 + 4,
            escaped(label)
        );
        Drawing { markup, width, height }
    }

    fn open_box(&mut self, item: &Item, inside: SceneId, wired: &Wired) -> Figure {
        let (inner, middles) = self.scene(self.atlas.scene(inside), false);
        let width = (inner.width + 2 * MARGIN.0).max(width(&item.label) + 2 * PADDING + MARGIN.0);
        let (left, top) = ((width - inner.width) / 2, HEAD + MARGIN.1);
        let height = top + inner.height + MARGIN.1;

        let mut stubs = String::new();
        for (side, edge) in [(Side::Top, -top), (Side::Bottom, height - top)] {
            for (&index, kind) in &wired[side as usize] {
                let (x, y) = middles[index];
                _ = writeln!(stubs, "<path class='wire {kind}' d='M{x},{edge}L{x},{y}'/>");
            }
        }
        let markup = format!(
            "<rect class='frame' width='{width}' height='{height}' rx='5'/>\n\
             <g class='scene' transform='translate({left},{top})'>\n{stubs}{}</g>\n\
             <g class='head'>{}<rect width='{width}' height='{HEAD}' rx='5'/>\
             <text x='{}' y='15'>{}</text></g>",
            inner.markup,
            title(&item.tip, item.line.as_ref()),
            if self.has_ids { PADDING + 6 } else { MARGIN.0 },
            escaped(&item.label)
        );
        let at_terminals = |ports: &BTreeMap<usize, WireKind>| {
            ports.keys().map(|&index| (index, left + middles[index].0)).collect()
        };
        Figure {
            drawing: Drawing { markup, width, height },
            ports: wired.each_ref().map(at_terminals),
        }
    }

    fn attributes(&mut self, item: &Item) -> String {
        let mut class = match item.shape {
            Shape::Terminal { .. } => "terminal".to_owned(),
            Shape::Operation => "operation".to_owned(),
            Shape::Constant => "constant".to_owned(),
            Shape::Symbol => "symbol".to_owned(),
            Shape::Box { kind, is_open: true, .. } => format!("open {kind}"),
            Shape::Box { kind, is_open: false, .. } => format!("closed {kind}"),
        };
        class.extend(item.mark.map(|mark| format!(" {mark}")));
        let mut attributes = format!(" class='{class}'");
        if self.has_ids {
            if !item.id.is_empty() {
                _ = write!(attributes, " data-id='{}'", item.id);
            }
            if let Shape::Box { inside, is_open: false, .. } = item.shape {
                _ = write!(attributes, " data-sheet='{}'", inside.0);
            }
            attributes += &line_attribute(item.line.as_ref(), self.sources);
        }
        attributes
    }
}

/// A path for the wires of each port, so that they light up together.
fn wires(scene: &Scene, corners: &[Point], routes: &[Vec<Bend>]) -> String {
    let mut paths = BTreeMap::new();
    for (wire, route) in scene.wires.iter().zip(routes) {
        let (pieces, _) =
            paths.entry((wire.mark, wire.from, wire.kind)).or_insert((BTreeSet::new(), wire));
        pieces.insert(path(corners[wire.from.item].1, route));
    }
    let mut markup = String::new();
    for (pieces, wire) in paths.into_values() {
        let mark = wire.mark.map_or(String::new(), |mark| format!(" {mark}"));
        let (path, title) = (String::from_iter(pieces), title(&wire.name, None));
        _ = writeln!(markup, "<path class='wire {}{mark}' d='{path}'>{title}</path>", wire.kind);
    }
    markup
}

/// The outline of a wire that starts at the height `top`.
fn path(top: i32, route: &[Bend]) -> String {
    let mut at = (route[0].start.0, top);
    let mut path = format!("M{},{top}", at.0);
    for &Bend { start: (x0, y0), end: (x1, y1), track } in
        route.iter().filter(|bend| bend.start.0 != bend.end.0)
    {
        let (y, side) = (track.unwrap_or((y0 + y1) / 2), RADIUS * (x1 - x0).signum());
        let (above, below, leaves, arrives) = (y - RADIUS, y + RADIUS, x0 + side, x1 - side);
        _ = match track {
            None => write!(path, "L{x0},{y0}C{x0},{y} {x1},{y} {x1},{y1}"),
            Some(_) => write!(
                path,
                "L{x0},{above}Q{x0},{y} {leaves},{y}L{arrives},{y}Q{x1},{y} {x1},{below}"
            ),
        };
        at = (x1, if track.is_some() { below } else { y1 });
    }
    let end = route[route.len() - 1].end;
    path.extend((at != end).then(|| format!("L{},{}", end.0, end.1)));
    path
}

/// What hovering shows.
pub(super) fn title(tip: &str, line: Option<&SourceLine>) -> String {
    let text = format!("{tip}\n{}", line.map_or(String::new(), SourceLine::to_string));
    match text.trim() {
        "" => String::new(),
        text => format!("<title>{}</title>", escaped(text)),
    }
}

/// What lets the page show the line's text, and light up all else from that line.
pub(super) fn line_attribute(line: Option<&SourceLine>, sources: &mut Sources<'_>) -> String {
    line.map_or(String::new(), |line| format!(" data-line='{}'", sources.line(line).0))
}
