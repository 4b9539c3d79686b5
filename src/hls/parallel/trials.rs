//! The designs that have been built as far as their estimates, and the best of them.

use super::design::Design;
use super::emit::emit;
use super::plan::{Plan, Space};
use super::survey::Survey;
use super::{choices, sizes, variants};
use crate::error::{Error, Result};
use crate::hls::draft::{Draft, NEARLY_FREE, Top};
use crate::hls::memory::Banking;
use crate::hls::options::needed;
use crate::hls::outcome::{Choice, Outcome, Tile, Weighed};
use crate::hls::thrift::Thrift;
use crate::hls::{Options, pragmas};
use crate::ir::{Graph, SourceLine, verify};

/// A design that takes no more than this times the cycles of another is as fast.
const AS_FAST: f64 = 1.04;
/// One that takes more than this times the cycles is not tried again.
const NEAR: f64 = 1.25;
/// With no budget, a design must take at most this share of the plain one's cycles.
const WORTH_IT: f64 = 0.9;
/// It may take twice that one's blocks of RAM, and so many more: a few line buffers.
const FEW_RAMS: u64 = 4;
/// With a budget, it may add so many: about those of a middling FPGA.
const MANY_RAMS: u64 = 256;

/// The number of the trial of the kernel as it stands.
pub(super) const PLAIN: usize = 0;

pub(super) struct Trials<'a> {
    top: &'a Top<'a>,
    pub options: &'a Options,
    all: Vec<Trial>,
    /// The trial of each design in each space, unless it is no candidate.
    known: Vec<((usize, Design), Option<usize>)>,
    spaces: usize,
    /// The lines of the pragmas that the kernel does not meet as it stands. No design may add one.
    unmet: Vec<Option<SourceLine>>,
    /// The best that fits, by its place among those.
    best: Option<(usize, Draft)>,
    /// The nodes of all their circuits, by which the search counts its time.
    pub effort: usize,
}

pub(super) struct Trial {
    thrift: Thrift,
    cycles: f64,
    luts: u64,
    pub dsps: u64,
    rams: u64,
    pub fits: bool,
    choices: Vec<Choice>,
    tiles: Vec<Tile>,
}

fn unmet(draft: &Draft) -> Vec<Option<SourceLine>> {
    pragmas::warnings(&draft.kernel).iter().map(|it| it.line().cloned()).collect()
}

impl Trial {
    /// Whether it may still beat `other` with more lanes.
    pub fn is_near(&self, other: &Trial) -> bool {
        self.cycles <= NEAR * other.cycles
    }

    pub fn is_faster(&self, other: &Trial) -> bool {
        self.cycles * AS_FAST < other.cycles
    }

    /// Of two that are as fast, the smaller wins.
    pub fn beats(&self, other: &Trial) -> bool {
        if self.fits != other.fits {
            return self.fits;
        }
        let is_smaller = (self.luts, self.dsps) < (other.luts, other.dsps);
        self.is_faster(other) || is_smaller && !other.is_faster(self)
    }
}

impl std::ops::Index<usize> for Trials<'_> {
    type Output = Trial;

    fn index(&self, number: usize) -> &Trial {
        &self.all[number]
    }
}

impl<'a> Trials<'a> {
    pub fn new(top: &'a Top<'a>, options: &'a Options) -> Self {
        let (all, known, spaces, unmet, best, effort) = Default::default();
        Trials { top, options, all, known, spaces, unmet, best, effort }
    }

    pub fn is_best(&self, number: usize) -> bool {
        self.best.as_ref().is_some_and(|best| best.0 == number)
    }

    /// Surveys `kernel`, and weighs it as it stands. `is_unrolled` if its windows are.
    pub fn open(&mut self, kernel: Graph, is_unrolled: bool) -> Result<Space> {
        let survey = Survey::new(kernel, self.top.function, self.options)?;
        let plain = Draft::new(survey.graph.clone(), self.top, self.options)?;
        let space = Space::new(self.spaces, survey, &plain, is_unrolled);
        if self.spaces == 0 {
            self.unmet = unmet(&plain);
        }
        self.spaces += 1;
        self.record(&space, &Design::default(), plain, Vec::new());
        Ok(space)
    }

    /// Gives the number of the trial of `plan`, unless it gives no circuit or breaks a pragma.
    pub fn weigh(&mut self, space: &Space, plan: &Plan) -> Option<usize> {
        let key = (space.number, space.design(plan));
        if let Some(&(_, number)) = self.known.iter().find(|(other, _)| *other == key) {
            return number;
        }
        let built = self.build(space, &key.1);
        let number = built.and_then(|(draft, tiles)| self.record(space, &key.1, draft, tiles));
        self.known.push((key, number));
        number
    }

    /// The cycles of `plan`, which is no candidate.
    pub fn probe(&mut self, space: &Space, plan: &Plan) -> Option<f64> {
        let (draft, _) = self.build(space, &space.design(plan))?;
        self.effort += draft.graph.node_count();
        Some(draft.cycles)
    }

    fn build(&self, space: &Space, design: &Design) -> Option<(Draft, Vec<Tile>)> {
        let (mut kernel, tiles) = emit(space, design, self.options);
        debug_assert_eq!(verify(&kernel).map_err(|it| it.to_string()), Ok(()));
        variants::tidy(&mut kernel);
        Banking::allow(&mut kernel, self.options.device.ram().is_true_dual);
        Some((Draft::new(kernel, self.top, self.options).ok()?, tiles))
    }

    /// Weighs the kernel as it stands, with fewer operators.
    pub fn weigh_thrifty(&mut self, space: &Space, thrift: Thrift) -> Option<usize> {
        let mut kernel = space.survey.graph.clone();
        thrift.mark(&mut kernel);
        let draft = Draft::new(kernel, self.top, self.options).ok()?;
        self.record(space, &Design::default(), draft, Vec::new())
    }

    fn record(
        &mut self,
        space: &Space,
        design: &Design,
        draft: Draft,
        tiles: Vec<Tile>,
    ) -> Option<usize> {
        self.effort += draft.graph.node_count();
        if !unmet(&draft).iter().all(|line| self.unmet.contains(line)) {
            return None;
        }
        let (estimate, number) = (&draft.estimate, self.all.len());
        let mut trial = Trial {
            choices: choices::of(space, design, &draft),
            thrift: Thrift::of(&draft.kernel),
            cycles: draft.cycles,
            luts: estimate.luts,
            dsps: estimate.dsps,
            rams: estimate.rams,
            fits: true,
            tiles,
        };
        trial.fits = match self.all.get(PLAIN) {
            Some(plain) if !self.options.has_budget() => self.is_nearly_free(&trial, plain, space),
            _ => self.is_within_budget(&trial),
        };
        if trial.fits && self.best.as_ref().is_none_or(|best| trial.beats(&self.all[best.0])) {
            self.best = Some((number, draft));
        }
        self.all.push(trial);
        Some(number)
    }

    /// The share of a trial that the budget has room for.
    pub fn room_for(&self, number: usize) -> f64 {
        let (trial, Options { max_dsps, max_luts, .. }) = (&self.all[number], self.options);
        let share =
            |most: Option<u64>, used: u64| most.map_or(1.0, |it| it as f64 / used.max(1) as f64);
        share(*max_dsps, trial.dsps).min(share(*max_luts, needed(trial.luts)))
    }

    fn is_within_budget(&self, trial: &Trial) -> bool {
        self.has_rams_for(trial) && self.options.has_room_for(trial.dsps, trial.luts)
    }

    fn has_rams_for(&self, trial: &Trial) -> bool {
        self.all.get(PLAIN).is_none_or(|plain| trial.rams <= plain.rams + MANY_RAMS)
    }

    /// The area may grow with the speed where lanes fill the wide words that the user has asked for,
    /// and where a window is unrolled. Its products then have constant factors, so any DSP blocks
    /// only stand in for adders.
    fn is_nearly_free(&self, trial: &Trial, plain: &Trial, space: &Space) -> bool {
        let has_lanes = trial.choices.iter().any(|it| it.lanes > 1);
        let growth = match space.is_unrolled || has_lanes && self.options.port_bits.is_some() {
            true => plain.cycles / trial.cycles,
            false => 1.0,
        };
        trial.luts as f64 <= growth * NEARLY_FREE * plain.luts as f64
            && (trial.dsps <= plain.dsps || space.is_unrolled)
            && trial.rams as f64 <= growth * (2 * plain.rams + FEW_RAMS) as f64
            && trial.cycles <= WORTH_IT * plain.cycles
    }

    pub fn finish(mut self) -> Result<(Draft, Outcome)> {
        let Some((number, draft)) = self.best.take() else { return Err(self.too_small()) };
        let (chosen, kernel) = (&self.all[number], &draft.kernel);
        let weighed = |(at, it): (usize, &Trial)| Weighed {
            lanes: it.choices.first().map_or(1, |it| it.lanes),
            cycles: it.cycles.round() as u64,
            luts: it.luts,
            dsps: it.dsps,
            fits: it.fits,
            is_chosen: at == number,
        };
        let explained = |it: &Choice| Choice { limit: self.limit(chosen, it), ..it.clone() };
        let outcome = Outcome {
            max_dsps: self.options.max_dsps,
            max_luts: self.options.max_luts,
            choices: chosen.choices.iter().map(explained).collect(),
            tiles: chosen.tiles.clone(),
            sizes: sizes::noted(kernel),
            operators: chosen.thrift.operators,
            spares_dsps: chosen.thrift.spares_dsps,
            designs: self.all.iter().enumerate().map(weighed).collect(),
        };
        Ok((draft, outcome))
    }

    /// What keeps a loop from being faster. If nothing does in the loop itself, that is what keeps
    /// more lanes from being taken.
    fn limit(&self, chosen: &Trial, choice: &Choice) -> String {
        let is_short = self.all.iter().any(|it| !it.fits && it.is_faster(chosen));
        let others =
            self.all.iter().flat_map(|it| &it.choices).filter(|it| {
                (it.line, it.interleaved_line) == (choice.line, choice.interleaved_line)
            });
        let mut wider = others.filter(|it| it.lanes > choice.lanes && !it.limit.is_empty());
        match wider.next() {
            _ if chosen.thrift != Thrift::default() => "the budget",
            _ if !choice.limit.is_empty() => &choice.limit,
            _ if !self.options.has_budget() => "the lack of a budget",
            _ if is_short => "the budget",
            Some(wider) => {
                return format!("what {} lanes would meet: {}", wider.lanes, wider.limit);
            }
            None => "the memory ports",
        }
        .to_owned()
    }

    /// It raises the DSP blocks only if no number of LUTs would do without.
    fn too_small(&self) -> Error {
        let has_dsps = |it: &&Trial| self.options.max_dsps.is_none_or(|most| it.dsps <= most);
        let all = self.all.iter().filter(|it| self.has_rams_for(it));
        let within = all.clone().filter(has_dsps).min_by_key(|it| it.luts);
        let least = within.or(all.min_by_key(|it| (it.dsps, it.luts)));
        let least = least.expect("the kernel was weighed as it stands");
        let Options { max_dsps, max_luts, .. } = *self.options;
        let dsps = max_dsps.map(|most| format!("--max-dsps {}", most.max(least.dsps)));
        let luts = max_luts.map(|most| format!("--max-luts {}", most.max(needed(least.luts))));
        let flags = Vec::from_iter(dsps.into_iter().chain(luts)).join(" ");
        Error::new(format!("no design fits this budget; the least that works is `{flags}`"))
    }
}
