//! Draws the rounds from left to right: bars for what they send, and below them a row for each
//! line of the source, with a cell where it takes part. The critical path runs through the cells.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexMap;

use super::values;
use crate::diagnostic::counted;
use crate::ir::{Graph, Location, SourceLine};
use crate::mpc::{Round, RoundKind, Trace};
use crate::report::draw::{Drawing, line_attribute, title};
use crate::report::markup::{self, clipped, escaped};
use crate::report::sources::Sources;

/// Past these, neighbouring rounds share a column, and the lines with the fewest rounds a row.
const MOST_COLUMNS: usize = 200;
const MOST_ROWS: usize = 40;

/// Where the columns start, and the room for them.
const LEFT: i32 = 340;
const WIDTH: i32 = 800;
const WIDEST_COLUMN: i32 = 40;
/// Where the bars stand, and how high they get.
const BASE: i32 = 170;
const BAR: f64 = 130.0;
/// Where the rows start, and their height.
const TOP: i32 = BASE + 52;
const ROW: i32 = 38;

const KEY: [(&str, &str); 4] =
    [("inputs", "inputs"), ("products", "products"), ("ands", "ANDs"), ("openings", "openings")];

struct Timeline<'a, 's> {
    trace: &'a Trace,
    sources: &'a mut Sources<'s>,
    rows: Vec<Row>,
    /// The row of each line that has one of its own. The others have the last.
    row_of: IndexMap<Option<Location>, usize, DefaultHashBuilder>,
    /// The rounds in a column, and its width.
    batch: usize,
    pitch: i32,
    markup: String,
}

struct Row {
    label: String,
    line: Option<SourceLine>,
    /// The rounds of a whole run that are charged to it.
    rounds: u64,
}

pub(in crate::report) fn timeline(
    graph: &Graph,
    trace: &Trace,
    sources: &mut Sources<'_>,
) -> Drawing {
    if trace.rounds.is_empty() {
        let markup = "<text x='150' y='20'>The parties never communicate.</text>".to_owned();
        return Drawing { markup, width: 300, height: 30 };
    }
    let batch = trace.rounds.len().div_ceil(MOST_COLUMNS);
    let columns = trace.rounds.len().div_ceil(batch) as i32;
    let pitch = (WIDTH / columns).min(WIDEST_COLUMN);
    let (rows, row_of, markup) = Default::default();
    let mut timeline = Timeline { trace, sources, rows, row_of, batch, pitch, markup };
    timeline.pick_rows(graph);
    let (width, height) = (LEFT + columns * pitch + 16, TOP + timeline.rows.len() as i32 * ROW);
    timeline.labels(width);
    timeline.axis(height);
    timeline.bars(width);
    timeline.repetitions();
    timeline.cells();
    Drawing { markup: timeline.markup, width, height }
}

/// The file's own name and the line.
fn short(at: &SourceLine) -> String {
    let name = Path::new(&at.file).file_name().unwrap_or_default().to_string_lossy();
    format!("{}:{}", clipped(&name, 20), at.line)
}

fn line_of(location: Option<Location>) -> Option<Location> {
    location.map(|location| Location { column: 0, ..location })
}

impl Timeline<'_, '_> {
    /// A row for each line, in the order in which they first take part.
    fn pick_rows(&mut self, graph: &Graph) {
        let mut charged: IndexMap<_, u64, DefaultHashBuilder> =
            self.trace.shares.iter().map(|share| (line_of(share.location), 0)).collect();
        for &(line, rounds) in &self.trace.critical_path {
            charged.insert(line, rounds);
        }
        let mut ranked: Vec<usize> = (0..charged.len()).collect();
        ranked.sort_by_key(|&index| Reverse(charged[index]));
        let others = ranked.split_off(ranked.len().min(MOST_ROWS));
        ranked.sort();
        for (&location, &rounds) in ranked.into_iter().filter_map(|index| charged.get_index(index))
        {
            let line = location.map(|location| graph.resolve(location));
            self.row_of.insert(location, self.rows.len());
            self.rows.push(Row {
                label: line.as_ref().map_or("no line".to_owned(), short),
                line,
                rounds,
            });
        }
        if !others.is_empty() {
            let rounds = others.iter().map(|&index| charged[index]).fold(0, u64::saturating_add);
            self.rows.push(Row {
                label: counted(others.len() as u64, "other line"),
                line: None,
                rounds,
            });
        }
    }

    fn labels(&mut self, width: i32) {
        for (Row { label, line, rounds }, y) in self.rows.iter().zip((TOP..).step_by(ROW as usize))
        {
            let code =
                line.as_ref().map_or(String::new(), |line| clipped(self.sources.line(line).1, 46));
            _ = writeln!(
                self.markup,
                "<g class='stripe'><rect y='{}' width='{width}' height='{}'/>\
                 <text class='heading' x='6' y='{first}'>{}</text>\
                 <text class='end' x='{}' y='{first}'>{}</text>\
                 <text class='start faint' x='6' y='{}'>{}</text></g>",
                y + 1,
                ROW - 2,
                escaped(label),
                LEFT - 12,
                counted(*rounds, "round"),
                y + 31,
                escaped(&code),
                first = y + 16,
            );
        }
    }

    fn axis(&mut self, height: i32) {
        let count = self.trace.rounds.len();
        let steps = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)));
        let step =
            { steps }.find(|step| step * self.pitch as usize >= 56 * self.batch).unwrap_or(count);
        self.text("end faint", LEFT - 12, BASE + 16, "round on the tape");
        for number in (0..=count).step_by(step).map(|number| number.max(1)) {
            let x = self.x((number - 1) / self.batch) + self.pitch / 2;
            self.text("faint", x, BASE + 16, &number.to_string());
            _ = writeln!(self.markup, "<path class='rule' d='M{x},{TOP}V{height}'/>");
        }
    }

    /// A bar for the largest round of each column, on a logarithmic scale.
    fn bars(&mut self, width: i32) {
        let trace = self.trace;
        let sent = |round: &Round| {
            trace.shares[round.shares.clone()].iter().map(|share| share.values).sum::<u64>()
        };
        let decades = trace.rounds.iter().map(sent).max().unwrap_or(1).max(1).ilog10() + 1;
        let height =
            |values: u64| 4 + ((values.max(1) as f64).log10() * BAR / f64::from(decades)) as i32;
        for mark in (0..=decades).map(|power| 10u64.saturating_pow(power)) {
            let y = BASE - height(mark);
            self.text("end faint", LEFT - 12, y + 4, &mark.to_string());
            _ = writeln!(self.markup, "<path class='rule' d='M{LEFT},{y}H{width}'/>");
        }
        self.text("heading", 6, 40, "Values in a round");
        for ((class, name), y) in KEY.into_iter().zip((54..).step_by(20)) {
            self.block(class, [6, y, 12, 12], "", None);
            self.text("start", 24, y + 10, name);
        }
        for (column, rounds) in trace.rounds.chunks(self.batch).enumerate() {
            let largest =
                rounds.iter().max_by_key(|round| sent(round)).expect("a chunk has a round");
            let class = match largest.kind {
                RoundKind::Truncate => "truncations",
                RoundKind::Input | RoundKind::InputBits | RoundKind::Share => "inputs",
                RoundKind::Product | RoundKind::Permute => "products",
                RoundKind::And => "ands",
                RoundKind::Open | RoundKind::OpenBits | RoundKind::OpenTo => "openings",
            };
            let most = if rounds.len() > 1 { "at most " } else { "" };
            let tip =
                format!("{}: {most}{}", self.name(column), values(largest.kind, sent(largest)));
            let height = height(sent(largest));
            self.block(class, [self.x(column), BASE - height, self.pitch - 1, height], &tip, None);
        }
    }

    /// A band under the rounds that do not run exactly once.
    fn repetitions(&mut self) {
        let firsts: Vec<&Round> = self.trace.rounds.iter().step_by(self.batch).collect();
        let mut column = 0;
        for run in firsts.chunk_by(|a, b| (a.trips, a.is_in_branch) == (b.trips, b.is_in_branch)) {
            let (x, width) = (self.x(column), run.len() as i32 * self.pitch - 1);
            column += run.len();
            let (label, tip) = match (run[0].trips, run[0].is_in_branch) {
                (Some(1), false) => continue,
                (Some(1), true) => ("if".to_owned(), "in a branch".to_owned()),
                (Some(trips), _) => {
                    (format!("×{trips}"), format!("in a loop: up to {trips} times"))
                }
                (None, _) => ("×?".to_owned(), "in a loop of unknown length".to_owned()),
            };
            self.block("repeated", [x, BASE + 26, width, 18], &tip, None);
            if markup::width(&label) <= width {
                self.text("", x + width / 2, BASE + 39, &label);
            }
        }
    }

    fn cells(&mut self) {
        let (trace, mut path, mut cells) = (self.trace, String::new(), BTreeMap::new());
        for (index, round) in trace.rounds.iter().enumerate() {
            for share in &trace.shares[round.shares.clone()] {
                let row = self
                    .row_of
                    .get(&line_of(share.location))
                    .map_or(self.rows.len() - 1, |&row| row);
                let (sent, is_critical) =
                    cells.entry((index / self.batch, row)).or_insert((0, false));
                (*sent, *is_critical) = (*sent + share.values, *is_critical || share.is_critical);
                if share.is_critical && index % self.batch == 0 {
                    let (x, y) = (self.x(index / self.batch), TOP + row as i32 * ROW + ROW / 2);
                    _ = write!(
                        path,
                        "{}{x},{y}h{}",
                        if path.is_empty() { 'M' } else { 'L' },
                        self.pitch - 1
                    );
                }
            }
        }
        _ = writeln!(self.markup, "<path class='path' d='{path}'/>");
        for ((column, row), (sent, is_critical)) in cells {
            let tip = format!("{}: {}", self.name(column), counted(sent, "value"));
            let area = [self.x(column), TOP + row as i32 * ROW + 11, self.pitch - 1, ROW - 22];
            let (class, line) =
                (if is_critical { "cell critical" } else { "cell" }, self.rows[row].line.clone());
            self.block(class, area, &tip, line.as_ref());
        }
    }

    fn x(&self, column: usize) -> i32 {
        LEFT + column as i32 * self.pitch
    }

    fn name(&self, column: usize) -> String {
        let (first, last) =
            (column * self.batch + 1, ((column + 1) * self.batch).min(self.trace.rounds.len()));
        if first == last { format!("round {first}") } else { format!("rounds {first} to {last}") }
    }

    fn text(&mut self, class: &str, x: i32, y: i32, text: &str) {
        self.markup += &markup::label(class, (x, y), text);
    }

    fn block(
        &mut self,
        class: &str,
        [x, y, width, height]: [i32; 4],
        tip: &str,
        line: Option<&SourceLine>,
    ) {
        _ = writeln!(
            self.markup,
            "<g class='{class}'{}>{}<rect x='{x}' y='{y}' width='{width}' height='{height}'/></g>",
            line_attribute(line, self.sources),
            title(tip, line)
        );
    }
}
