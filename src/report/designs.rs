//! Plots the cycles of the designs that the search weighed against their area, on logarithmic axes.

use std::fmt::Write;

use super::draw::{Drawing, title};
use super::markup::label;
use crate::diagnostic::counted;
use crate::hls::{Outcome, Weighed};

/// The edges of the first plot, and how far the second lies to its right.
const LEFT: i32 = 90;
const RIGHT: i32 = 500;
const TOP: i32 = 50;
const BOTTOM: i32 = 380;
const PITCH: i32 = 520;
const RADIUS: i32 = 5;
/// An axis goes beyond its extreme values by this factor.
const ROOM: f64 = 1.3;

const KEY: [(&str, &str); 3] = [("chosen", "chosen"), ("fits", "fits"), ("over", "does not fit")];

/// What a plot has along its horizontal axis.
struct Resource {
    name: &'static str,
    budget: Option<u64>,
    used: fn(&Weighed) -> u64,
}

pub(super) fn plot(search: &Outcome) -> Drawing {
    let resources = [
        Resource { name: "LUTs", budget: search.max_luts, used: |it| it.luts },
        Resource { name: "DSP blocks", budget: search.max_dsps, used: |it| it.dsps },
    ];
    let (mut markup, mut width) = (String::new(), 0);
    for resource in &resources {
        if search.designs.iter().any(|design| (resource.used)(design) > 0) {
            let own = resource.plot(&search.designs);
            _ = writeln!(markup, "<g transform='translate({width},0)'>{own}</g>");
            width += PITCH;
        }
    }
    for ((class, name), x) in KEY.into_iter().zip((LEFT..).step_by(110)) {
        markup += &dot(class, (x, TOP - 30), "");
        markup += &label("start", (x + 2 * RADIUS, TOP - 26), name);
    }
    Drawing { markup, width: width.max(PITCH), height: BOTTOM + 50 }
}

impl Resource {
    fn plot(&self, designs: &[Weighed]) -> String {
        let across = Axis::new(designs.iter().map(self.used).chain(self.budget), [LEFT, RIGHT]);
        let up = Axis::new(designs.iter().map(|it| it.cycles), [BOTTOM, TOP]);
        let mut markup = label("", ((LEFT + RIGHT) / 2, BOTTOM + 38), self.name);
        markup += &label("end", (LEFT - 8, TOP - 6), "cycles");
        for (mark, x) in across.marks() {
            _ = writeln!(markup, "<path class='rule' d='M{x},{TOP}V{BOTTOM}'/>");
            markup += &label("faint", (x, BOTTOM + 16), &mark.to_string());
        }
        for (mark, y) in up.marks() {
            _ = writeln!(markup, "<path class='rule' d='M{LEFT},{y}H{RIGHT}'/>");
            markup += &label("end faint", (LEFT - 8, y + 4), &mark.to_string());
        }
        if let Some(x) = self.budget.map(|it| across.place(it)) {
            _ = writeln!(markup, "<path class='budget' d='M{x},{TOP}V{BOTTOM}'/>");
            markup += &label("end", (x - 4, TOP + 12), "budget");
        }
        // The chosen one comes last, so that no other hides it.
        let (chosen, others): (Vec<_>, Vec<_>) = designs.iter().partition(|it| it.is_chosen);
        for design in others.into_iter().chain(chosen) {
            let place = (across.place((self.used)(design)), up.place(design.cycles));
            markup += &dot(class(design), place, &describe(design));
        }
        markup
    }
}

fn class(design: &Weighed) -> &'static str {
    match design {
        Weighed { is_chosen: true, .. } => "chosen",
        Weighed { fits: true, .. } => "fits",
        _ => "over",
    }
}

fn describe(&Weighed { lanes, cycles, luts, dsps, .. }: &Weighed) -> String {
    let parts = [(lanes, "lane"), (cycles, "cycle"), (luts, "LUT"), (dsps, "DSP")];
    parts.map(|(count, what)| counted(count, what)).join(", ")
}

fn dot(class: &str, (x, y): (i32, i32), tip: &str) -> String {
    let tip = title(tip, None);
    format!("<circle class='design {class}' cx='{x}' cy='{y}' r='{RADIUS}'>{tip}</circle>\n")
}

/// A logarithmic scale, on which 0 counts as 1.
struct Axis {
    least: f64,
    most: f64,
    /// Where those two are drawn.
    ends: [i32; 2],
}

impl Axis {
    fn new(values: impl Iterator<Item = u64> + Clone, ends: [i32; 2]) -> Axis {
        let [least, most] =
            [values.clone().min(), values.max()].map(|it| it.unwrap_or(1).max(1) as f64);
        Axis { least: least / ROOM, most: most * ROOM, ends }
    }

    fn place(&self, value: u64) -> i32 {
        let share = (value.max(1) as f64 / self.least).log(self.most / self.least);
        self.ends[0] + (share * f64::from(self.ends[1] - self.ends[0])).round() as i32
    }

    /// Round numbers with their places: the fewer to a decade, the more decades there are.
    fn marks(&self) -> Vec<(u64, i32)> {
        let digits: &[u64] = match (self.most / self.least).log10() {
            ..0.6 => &[1, 2, 3, 4, 5, 6, 8],
            ..2.0 => &[1, 2, 5],
            _ => &[1],
        };
        let decades = std::iter::successors(Some(1u64), |it| it.checked_mul(10));
        let marks = decades.flat_map(|ten| digits.iter().filter_map(move |it| it.checked_mul(ten)));
        let shown = marks.filter(|&it| (self.least..=self.most).contains(&(it as f64)));
        shown.map(|it| (it, self.place(it))).collect()
    }
}
