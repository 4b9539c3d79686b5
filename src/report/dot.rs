//! A graph in Graphviz's language, with a cluster for each box.

use std::fmt::{self, Display, Write};

use super::markup::write_visibly;
use super::scene::{Atlas, BoxKind, Item, Mark, Port, SceneId, Shape, Side, WireKind};
use crate::ir::{Graph, deeper};

/// A picture of a valid graph, for Graphviz's `dot`. It is whole, however big the graph is.
pub fn dot(graph: &Graph) -> String {
    let mut atlas = Atlas::endless();
    let root = super::graph::scene(graph, &mut atlas);
    let mut writer = Writer { atlas: &atlas, out: PREAMBLE.to_owned(), items: 0 };
    writer.scene(root).expect("a string accepts all text");
    writer.out + "}\n"
}

const PREAMBLE: &str = "digraph rvsdg {
graph [fontname=monospace, fontsize=11, labeljust=l, nodesep=0.2, ranksep=0.25];
node [fontname=monospace, fontsize=10, shape=box, style=\"filled,rounded\", height=0.25, width=0.3, margin=\"0.08,0.02\"];
edge [arrowsize=0.5];
";

struct Writer<'a> {
    atlas: &'a Atlas,
    out: String,
    /// How many items have a number.
    items: usize,
}

impl Writer<'_> {
    /// Writes a scene, and returns the number of its first item.
    fn scene(&mut self, id: SceneId) -> Result<usize, fmt::Error> {
        let (scene, first) = (self.atlas.scene(id), self.items);
        self.items += scene.items.len();
        let numbered = scene.items.iter().zip(first..);
        let insides: Vec<_> =
            numbered.map(|(item, number)| self.item(item, number)).collect::<Result<_, _>>()?;
        for (side, rank) in [(Side::Top, "min"), (Side::Bottom, "max")] {
            let terminals =
                (0..scene.terminals()).filter(|&at| scene.items[at].side() == Some(side));
            let names: String = terminals.map(|at| format!(" n{};", first + at)).collect();
            if !names.is_empty() {
                writeln!(self.out, "{{rank={rank};{names}}}")?;
            }
        }
        let number =
            |port: Port| insides[port.item].map_or(first + port.item, |at| at + port.index);
        for wire in &scene.wires {
            let style = match wire.kind {
                WireKind::Value => "",
                WireKind::Memory => " [style=dashed, color=\"#1a73d9\"]",
                WireKind::Channel => " [style=bold, color=\"#b0389f\"]",
                WireKind::Io => " [style=dotted, color=\"#b0389f\"]",
            };
            writeln!(self.out, "n{} -> n{}{style};", number(wire.from), number(wire.to))?;
        }
        Ok(first)
    }

    /// Writes an item. For a box, returns the number of the first item inside.
    fn item(&mut self, item: &Item, number: usize) -> Result<Option<usize>, fmt::Error> {
        let tip = format!(
            "{}\n{}",
            item.tip,
            item.line.as_ref().map_or(String::new(), |at| at.to_string())
        );
        let text = format!("label={}, tooltip={}", quoted(&item.label), quoted(tip.trim()));
        let fill = format!("fillcolor=\"{}\"", fill(item));
        match item.shape {
            Shape::Box { inside, .. } => {
                writeln!(self.out, "subgraph cluster_{number} {{")?;
                writeln!(self.out, "graph [{text}, style=\"filled,rounded\", {fill}];")?;
                // Graphviz leaves out a cluster that has no node.
                if self.atlas.scene(inside).items.is_empty() {
                    writeln!(self.out, "n{number} [shape=point, style=invis];")?;
                }
                let first = deeper(|| self.scene(inside))?;
                writeln!(self.out, "}}")?;
                return Ok(Some(first));
            }
            Shape::Terminal { is_quiet: true, .. } => {
                writeln!(self.out, "n{number} [{text}, shape=point, width=0.05, height=0.05];")?
            }
            _ => writeln!(self.out, "n{number} [{text}, {fill}];")?,
        }
        Ok(None)
    }
}

fn fill(item: &Item) -> &'static str {
    match (item.shape, item.mark) {
        (Shape::Box { kind: BoxKind::Choice, .. }, _) => "#f1edfc",
        (Shape::Box { kind: BoxKind::Loop, .. }, _) => "#eaf2fb",
        (Shape::Box { kind: BoxKind::ForkJoin, .. }, _) => "#ddf6f0",
        (Shape::Box { .. }, _) => "white",
        (_, Some(Mark::Parallel)) => "#dcf6dd",
        (_, Some(Mark::Associative)) => "#ffedb8",
        (_, Some(Mark::Sequential | Mark::Critical)) => "#ffdedb",
        (_, Some(Mark::Handshake)) => "#fbe6f8",
        (_, Some(Mark::Register)) => "#ffe9cf",
        (_, Some(Mark::Access)) => "#cfe3fb",
        (Shape::Terminal { .. }, _) => "#e7eaee",
        _ => "white",
    }
}

/// Within quotes, Graphviz still gives a meaning to backslashes and to HTML's entities.
fn quoted(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        text.chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            '&' => f.write_str("&amp;"),
            '\n' => f.write_str("\\n"),
            c => write_visibly(f, c),
        })?;
        f.write_char('"')
    })
}
