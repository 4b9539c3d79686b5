//! Places rectangles in rows, with the links between them running downwards.
//!
//! The steps are Sugiyama's: pick each rectangle's row, `order` the rows, then pick the positions
//! along them. The long links from one port share a *lane*, a straight line past the rows between.
//! Rectangles and lanes are both *blocks*, and no two blocks of a row overlap.

mod gap;
mod order;
mod simplex;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::scene::Side;
use gap::{Gap, Move};
use order::Segment;
use simplex::{Constraint, solve};

/// The room between two blocks of a row.
const SPACING: i32 = 12;
/// Each pixel of width costs as a link of weight 1 does. Past the widest rectangle and its leeway,
/// and past a width that any screen has room for, it costs this much more.
const WIDTH_WEIGHT: i64 = 8;
const LEEWAY: i32 = 60;
const FREE_WIDTH: i32 = 420;
/// Where a row of rectangles that have no links breaks.
const SHELF_WIDTH: i32 = 1000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rectangle {
    pub width: i32,
    pub height: i32,
    /// Whether it must be in the first or the last row.
    pub side: Option<Side>,
    /// A row of only such rectangles keeps their order.
    pub is_ordered: bool,
}

/// Each end is a rectangle, and a distance from its left edge. Links form no cycle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub from: (usize, i32),
    pub to: (usize, i32),
    /// How much it matters that the link is straight.
    pub weight: i64,
}

#[derive(Debug)]
pub(super) struct Layout {
    pub width: i32,
    pub height: i32,
    /// The top left corner of each rectangle.
    pub corners: Vec<Point>,
    /// The one or two bends of each link. Before and between them it is vertical.
    pub routes: Vec<Vec<Bend>>,
}

/// Where a link crosses the gap between two rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bend {
    pub start: Point,
    pub end: Point,
    /// The `y` at which it runs level, if it goes too far to slant.
    pub track: Option<i32>,
}

pub(super) type Point = (i32, i32);

pub(super) fn layout(rectangles: &[Rectangle], links: &[Link]) -> Layout {
    let mut grid = Grid::new(rectangles, links);
    let is_ordered = |&block: &usize| rectangles.get(block).is_some_and(|each| each.is_ordered);
    let (segments, blocks) = (grid.segments(), rectangles.len() + grid.lanes.len());
    order::untangle(&mut grid.rows, &segments, blocks, |row| row.iter().all(is_ordered));
    let lefts = grid.lefts();

    let mut moves = vec![BTreeSet::new(); grid.rows.len()];
    for (gap, each) in links.iter().flat_map(|link| grid.moves(link, &lefts)) {
        moves[gap].insert(each);
    }
    let gaps: Vec<Gap> = moves.iter().map(Gap::new).collect();
    let spans = grid.spans(&gaps);
    let bend = |(gap, (from, to)): (usize, Move)| Bend {
        start: (from, spans[gap].end),
        end: (to, spans[gap + 1].start),
        track: gaps[gap].tracks.get(&(from, to)).map(|down| spans[gap].end + down),
    };
    let corner = |(&row, &left): (&usize, &i32)| (left, spans[row].start);
    Layout {
        width: (0..blocks).map(|block| lefts[block] + grid.width(block)).max().unwrap_or(0),
        height: spans.last().map_or(0, |span| span.end),
        corners: grid.row_of.iter().zip(&lefts).map(corner).collect(),
        routes: links.iter().map(|link| grid.moves(link, &lefts).map(bend).collect()).collect(),
    }
}

struct Grid<'a> {
    rectangles: &'a [Rectangle],
    links: &'a [Link],
    row_of: Vec<usize>,
    /// The lane from each port that has one.
    lanes: BTreeMap<(usize, i32), Lane>,
    rows: Vec<Vec<usize>>,
}

struct Lane {
    block: usize,
    rows: Range<usize>,
    weight: i64,
}

impl<'a> Grid<'a> {
    fn new(rectangles: &'a [Rectangle], links: &'a [Link]) -> Self {
        let row_of = pick_rows(rectangles, links);
        let mut lanes = BTreeMap::new();
        for link in links {
            let rows = row_of[link.from.0] + 1..row_of[link.to.0];
            if !rows.is_empty() {
                let (block, end) = (rectangles.len() + lanes.len(), rows.end);
                let lane =
                    lanes.entry(link.from).or_insert(Lane { block, rows, weight: link.weight });
                lane.rows.end = lane.rows.end.max(end);
            }
        }
        let mut rows = vec![Vec::new(); row_of.iter().max().map_or(0, |last| last + 1)];
        row_of.iter().enumerate().for_each(|(block, &row)| rows[row].push(block));
        for lane in lanes.values() {
            rows[lane.rows.clone()].iter_mut().for_each(|row| row.push(lane.block));
        }
        Grid { rectangles, links, row_of, lanes, rows }
    }

    fn width(&self, block: usize) -> i32 {
        self.rectangles.get(block).map_or(0, |rectangle| rectangle.width)
    }

    /// What `link` comes from in the row just above its end: its own port, or that port's lane.
    fn feed(&self, link: &Link) -> (usize, i32) {
        let is_short = self.row_of[link.from.0] + 1 == self.row_of[link.to.0];
        if is_short { link.from } else { (self.lanes[&link.from].block, 0) }
    }

    /// Every piece that may bend, with the row above it. Those of a lane's start come once.
    fn pieces(&self) -> impl Iterator<Item = (usize, Link)> {
        let starts = self.lanes.iter().map(|(&from, lane)| {
            (lane.rows.start - 1, Link { from, to: (lane.block, 0), weight: lane.weight })
        });
        let end =
            |link: &Link| (self.row_of[link.to.0] - 1, Link { from: self.feed(link), ..*link });
        starts.chain(self.links.iter().map(end))
    }

    fn segments(&self) -> Vec<Vec<Segment>> {
        let end =
            |(block, x): (usize, i32)| (block, (x + 1) as f32 / (self.width(block) + 2) as f32);
        let mut gaps = vec![Vec::new(); self.rows.len().saturating_sub(1)];
        self.pieces().for_each(|(gap, piece)| gaps[gap].push([end(piece.from), end(piece.to)]));
        for lane in self.lanes.values() {
            let within = &mut gaps[lane.rows.start..lane.rows.end - 1];
            within.iter_mut().for_each(|gap| gap.push([end((lane.block, 0)); 2]));
        }
        gaps
    }

    /// The left edge of each block, such that links bend little and the whole is narrow.
    fn lefts(&self) -> Vec<i32> {
        let blocks = self.rectangles.len() + self.lanes.len();
        let apart = |low, high, distance: i32, weight| Constraint {
            low,
            high,
            distance: distance.into(),
            weight,
        };
        let [left_wall, right_wall, far_wall] = [blocks, blocks + 1, blocks + 2];
        let widest = self.rectangles.iter().map(|each| each.width).max().unwrap_or(0);
        let mut neighbours = BTreeSet::new();
        let mut constraints = vec![
            apart(left_wall, right_wall, 0, 1),
            apart(right_wall, far_wall, 0, 0),
            apart(left_wall, far_wall, FREE_WIDTH.max(widest + LEEWAY), WIDTH_WEIGHT),
        ];
        for row in &self.rows {
            neighbours.extend(row.windows(2).map(|pair| (pair[0], pair[1])));
            constraints.push(apart(left_wall, row[0], 0, 0));
            constraints.push(apart(
                row[row.len() - 1],
                right_wall,
                self.width(row[row.len() - 1]),
                0,
            ));
        }
        constraints
            .extend(neighbours.into_iter().map(|(a, b)| apart(a, b, self.width(a) + SPACING, 0)));

        // A variable that stays left of both ends of a piece pays for the distance between them.
        let mut count = far_wall + 1;
        for (_, Link { from, to, weight }) in self.pieces() {
            constraints.extend([from, to].map(|(block, x)| apart(count, block, -x, weight)));
            count += 1;
        }
        let lefts = &solve(count, constraints)[..blocks];
        let least = lefts.iter().min().unwrap_or(&0);
        lefts.iter().map(|left| (left - least) as i32).collect()
    }

    /// Where `link` moves sideways, each time with the row above.
    fn moves(&self, link: &Link, lefts: &[i32]) -> impl Iterator<Item = (usize, Move)> {
        let [from, feed, to] =
            [link.from, self.feed(link), link.to].map(|(block, x)| lefts[block] + x);
        let (first, last) = (self.row_of[link.from.0], self.row_of[link.to.0] - 1);
        (first < last).then_some((first, (from, feed))).into_iter().chain([(last, (feed, to))])
    }

    /// The top and bottom of each row.
    fn spans(&self, gaps: &[Gap]) -> Vec<Range<i32>> {
        let mut top = 0;
        let span = |(row, gap): (&Vec<usize>, &Gap)| {
            let heights = row.iter().filter_map(|&block| Some(self.rectangles.get(block)?.height));
            let span = top..top + heights.max().unwrap_or(0);
            top = span.end + gap.height;
            span
        };
        self.rows.iter().zip(gaps).map(span).collect()
    }
}

/// The row of each rectangle, such that links are short. No row is empty.
fn pick_rows(rectangles: &[Rectangle], links: &[Link]) -> Vec<usize> {
    let (top, bottom) = (rectangles.len(), rectangles.len() + 1);
    let variable = |index: usize| match rectangles[index].side {
        Some(Side::Top) => top,
        Some(Side::Bottom) => bottom,
        None => index,
    };
    let below = |low, high, weight| Constraint { low, high, distance: 1, weight };
    let mut constraints = vec![below(top, bottom, 1)];
    let mut is_loose: Vec<bool> = rectangles.iter().map(|each| each.side.is_none()).collect();
    for inner in (0..top).filter(|&index| is_loose[index]) {
        constraints.extend([below(top, inner, 0), below(inner, bottom, 0)]);
    }
    for &Link { from: (from, _), to: (to, _), .. } in links {
        constraints.push(below(variable(from), variable(to), 1));
        (is_loose[from], is_loose[to]) = (false, false);
    }
    let ranks = solve(bottom + 1, constraints);

    // What has no link at all goes on shelves, just above the last row.
    let (mut shelf, mut used, mut shelf_height) = (0, 0, 0);
    let mut key = |index: usize| {
        let Rectangle { width, height, .. } = rectangles[index];
        if !is_loose[index] {
            return (ranks[variable(index)], 0);
        }
        if used + width > SHELF_WIDTH || height != shelf_height {
            (shelf, used, shelf_height) = (shelf + 1, 0, height);
        }
        used += width + SPACING;
        (ranks[bottom] - 1, shelf)
    };
    let keys: Vec<(i64, usize)> = (0..top).map(&mut key).collect();
    let rows = Vec::from_iter(BTreeSet::from_iter(&keys));
    keys.iter().map(|key| rows.partition_point(|&row| row < key)).collect()
}
