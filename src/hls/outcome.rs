//! What the search chose, and what else it weighed.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::diagnostic::counted;

/// The choices that a circuit is built with.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The budget of DSP blocks.
    pub max_dsps: Option<u64>,
    /// The budget of LUTs.
    pub max_luts: Option<u64>,
    /// One for each busy innermost loop of the source, the busiest first.
    pub choices: Vec<Choice>,
    /// The parts of outside arrays that are kept on the chip.
    pub tiles: Vec<Tile>,
    /// The most that each of these parameters may be. A call with a greater one runs plain loops.
    pub sizes: BTreeMap<String, u64>,
    /// The most operators of one kind, if the budget calls for such a limit.
    pub operators: Option<u32>,
    /// Whether products are made of LUTs, for lack of DSP blocks.
    pub spares_dsps: bool,
    /// Every design that was built as far as its estimate.
    pub designs: Vec<Weighed>,
}

/// What an innermost loop has become.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// Its line in the source.
    pub line: Option<u32>,
    /// How many of its iterations run side by side.
    pub lanes: u64,
    /// The line of the loop that gives the lanes.
    pub lanes_line: Option<u32>,
    /// How many iterations of a loop around it take turns in its pipeline.
    pub interleaved: u64,
    /// The line of that loop.
    pub interleaved_line: Option<u32>,
    /// How many of its loads come from line buffers.
    pub window: usize,
    /// What keeps it from being faster, in words.
    pub limit: String,
}

/// A copy on the chip of a part of an outside array.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tile {
    /// The name of the array.
    pub memory: String,
    #[serde(skip)]
    pub(super) number: usize,
    /// The elements along each dimension, outermost first.
    pub lengths: Vec<u64>,
    /// The line of the first access that it serves.
    pub line: Option<u32>,
}

/// The estimate of one design.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Weighed {
    /// The lanes of its busiest loop.
    pub lanes: u64,
    /// The cycles that a call is likely to take.
    pub cycles: u64,
    /// Look-up tables.
    pub luts: u64,
    /// Multiplier blocks.
    pub dsps: u64,
    /// Whether it is within the budget, or nearly free if there is none.
    pub fits: bool,
    /// Whether the circuit is this one.
    pub is_chosen: bool,
}

fn at(line: Option<u32>) -> String {
    line.map(|line| format!(" at line {line}")).unwrap_or_default()
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.designs.len() < 2 {
            return Ok(());
        }
        writeln!(f, "  weighed {}:", counted(self.designs.len() as u64, "design"))?;
        self.choices.iter().try_for_each(|choice| writeln!(f, "    {choice}"))?;
        if !self.sizes.is_empty() {
            let sizes =
                Vec::from_iter(self.sizes.iter().map(|(name, most)| format!("{name} <= {most}")));
            writeln!(f, "    for calls with {}; others run plain loops", sizes.join(", "))?;
        }
        if let Some(most) = self.operators {
            writeln!(f, "    at most {} of each kind", counted(most.into(), "operator"))?;
        }
        if self.spares_dsps {
            writeln!(f, "    products are made of LUTs")?;
        }
        self.tiles.iter().try_for_each(|Tile { memory, lengths, line, .. }| {
            let lengths = Vec::from_iter(lengths.iter().map(u64::to_string)).join(" x ");
            writeln!(f, "    a tile of {lengths} for `{memory}`{}", at(*line))
        })
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "loop{}: {}", at(self.line), counted(self.lanes, "lane"))?;
        if self.lanes > 1 && self.lanes_line != self.line {
            write!(f, " from the loop{}", at(self.lanes_line))?;
        }
        if self.interleaved > 1 {
            write!(
                f,
                ", {} iterations of the loop{} interleaved",
                self.interleaved,
                at(self.interleaved_line)
            )?;
        }
        if self.window > 0 {
            write!(f, ", line buffers for {} loads", self.window)?;
        }
        write!(f, "; limited by {}", self.limit)
    }
}
