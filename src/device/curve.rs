//! An operator's delay and area at any width, from those at a few.

use serde::Deserialize;

use super::{Bounded, Price};

/// Picoseconds, which a file gives as nanoseconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Delay(pub u32);

/// No sum of the delays in one operator then leaves 32 bits.
const LONGEST_NS: f64 = 1000.0;

impl TryFrom<f64> for Delay {
    type Error = String;

    fn try_from(nanoseconds: f64) -> Result<Delay, String> {
        let fits = (0.001..=LONGEST_NS).contains(&nanoseconds);
        let delay = fits.then(|| Delay((nanoseconds * 1000.0).round() as u32));
        delay.ok_or(format!("a delay is 0.001 to {LONGEST_NS} nanoseconds"))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Point {
    bits: Bounded<1, 1024>,
    delay: Delay,
    luts: Bounded<0, 1_000_000>,
}

/// Two points or more, the narrowest first.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Vec<Point>")]
pub(super) struct Curve(Vec<Point>);

impl TryFrom<Vec<Point>> for Curve {
    type Error = &'static str;

    fn try_from(points: Vec<Point>) -> Result<Curve, &'static str> {
        let is_fine = points.len() >= 2 && points.is_sorted_by(|a, b| a.bits.0 < b.bits.0);
        is_fine
            .then_some(Curve(points))
            .ok_or("an operator needs two widths or more, in rising order")
    }
}

impl Curve {
    /// Straight between two points, and on beyond the last. Below the first, only the area falls.
    pub fn at(&self, width: u32) -> Price {
        let (points, first) = (&self.0, self.0[0]);
        if width <= first.bits.0 {
            return Price {
                delay: first.delay.0,
                luts: (first.luts.0 * width).div_ceil(first.bits.0),
            };
        }
        let next = points.partition_point(|point| point.bits.0 < width).min(points.len() - 1);
        let (low, high) = (points[next - 1], points[next]);
        let share = f64::from(width - low.bits.0) / f64::from(high.bits.0 - low.bits.0);
        let between = |low: u32, high: u32, most: f64| {
            (f64::from(low) + f64::from(high.saturating_sub(low)) * share).round().min(most) as u32
        };
        Price {
            delay: between(low.delay.0, high.delay.0, 1000.0 * LONGEST_NS),
            luts: between(low.luts.0, high.luts.0, 1e6),
        }
    }
}
