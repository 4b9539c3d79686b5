//! A graph as one SVG file, with its sheets below each other.

use std::fmt::Write;

use super::draw::{Drawing, HEAD, Painter, STYLE};
use super::markup::{escaped, width};
use super::scene::Atlas;
use super::sources::Sources;
use crate::diagnostic::counted;
use crate::ir::Graph;

/// No further sheet is drawn once the file is this long.
const MOST_BYTES: usize = 8 << 20;
const MARGIN: i32 = 8;

/// A picture of a valid graph, as SVG.
///
/// What is too big for its place stands further down, on a numbered sheet. The file stops growing
/// at about 8 MiB, and then ends by saying how many sheets it leaves out.
pub fn svg(graph: &Graph) -> String {
    let (mut atlas, mut sources) = (Atlas::default(), Sources::new(|_| None));
    let root = super::graph::scene(graph, &mut atlas);
    let mut painter = Painter::new(&atlas, &mut sources, false);
    let mut all = Drawing { height: MARGIN, ..Drawing::default() };
    append(&mut all, painter.sheet(root));
    for next in 0.. {
        let Some(&(item, inside)) = painter.closed.get(next) else { break };
        if all.markup.len() > MOST_BYTES {
            let left = counted((painter.closed.len() - next) as u64, "sheet");
            append(&mut all, heading(&format!("The picture is full, and leaves out {left}.")));
            break;
        }
        append(&mut all, heading(&format!("Sheet {}: {}", inside.0, item.label)));
        append(&mut all, painter.sheet(inside));
    }
    let Drawing { markup, width, height } = all;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' class='picture' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}'>\n<style>\n{STYLE}</style>\n\
         <rect width='{width}' height='{height}' rx='6' fill='#fff'/>\n{markup}</svg>\n"
    )
}

fn heading(text: &str) -> Drawing {
    let markup = format!("<text class='heading' y='{}'>{}</text>", 2 * HEAD - 4, escaped(text));
    Drawing { markup, width: width(text), height: 2 * HEAD }
}

fn append(all: &mut Drawing, next: Drawing) {
    _ = writeln!(
        all.markup,
        "<g transform='translate({MARGIN},{})'>\n{}</g>",
        all.height, next.markup
    );
    all.width = all.width.max(next.width + 2 * MARGIN);
    all.height += next.height + MARGIN;
}
