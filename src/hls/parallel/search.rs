//! Picks the design. Each that is weighed is built as far as its estimate.
//!
//! With a budget, the lanes are doubled while they fit and pay. On the way each busy loop tries its
//! other ways, and each array tries doing with or without a tile. With no budget, only ways that
//! need no more operators are tried. The effort is counted in nodes, so every run gives the same.

use super::design::Design;
use super::emit::{Kept, emit};
use super::outcome::{Choice, Outcome, Tile, Weighed};
use super::plan::{Plan, Space, Way};
use super::survey::Survey;
use super::{sizes, variants};
use crate::analysis::affine::Atom;
use crate::error::{Error, Result};
use crate::hls::draft::{Draft, NEARLY_FREE, Top, needed};
use crate::hls::memory::Banking;
use crate::hls::{Options, pragmas};
use crate::ir::{Graph, Node};

const MOST_LANES: u64 = 256;
/// Ways are compared at so many lanes: enough to show their ports' limits, and quick to build.
const TRIAL_LANES: u64 = 8;
/// The nodes of all circuits that are built, after which no further way is tried.
const EFFORT: usize = 150_000;
const FRUGAL_EFFORT: usize = 30_000;
/// A design that takes no more than this times the cycles of another is as fast.
const AS_FAST: f64 = 1.02;
/// With no budget, a design may take at most this times the cycles.
const WORTH_IT: f64 = 0.9;
/// A loop with less than this share of the busiest one's iterations is not worth a trial.
const BUSY: f64 = 0.02;

/// The circuit of a prepared `kernel`.
pub(in crate::hls) fn run(
    mut kernel: Graph,
    top: &Top,
    options: &Options,
) -> Result<(Draft, Outcome)> {
    if kernel
        .nodes_within(kernel.root())
        .any(|it| kernel.is_theta(it) && pragmas::is_directed(&kernel, it))
    {
        Banking::allow(&mut kernel, options.device.ram().is_true_dual);
    }
    let has_budget = options.max_dsps.or(options.max_luts).is_some();
    let mut search = Search { top, options, has_budget, trials: Vec::new(), best: None, effort: 0 };
    let space = search.open(kernel)?;
    if has_budget {
        let mut confined = space.survey.graph.clone();
        let has_sizes = top.failures.is_empty() && sizes::confine(&mut confined, top.function);
        let confined = has_sizes.then(|| search.open(confined).ok()).flatten();
        let roomy = confined.as_ref().unwrap_or(&space);
        search.windows(roomy);
        search.widen(roomy);
        search.frugally(&space);
    } else {
        search.frugally(&space);
        search.fill_words(&space);
        search.windows(&space);
    }
    search.finish()
}

struct Search<'a> {
    top: &'a Top<'a>,
    options: &'a Options,
    has_budget: bool,
    /// The first is the kernel as it stands.
    trials: Vec<Trial>,
    /// The best that fits, by its place among those.
    best: Option<(usize, Draft)>,
    effort: usize,
}

struct Trial {
    /// The kernel that it is a design of, by its address, and that design.
    key: Option<(*const Space, Design)>,
    cycles: f64,
    luts: u64,
    dsps: u64,
    rams: u64,
    fits: bool,
    choices: Vec<Choice>,
    tiles: Vec<Tile>,
}

impl Trial {
    fn beats(&self, other: &Trial) -> bool {
        match (self.cycles * AS_FAST < other.cycles, other.cycles * AS_FAST < self.cycles) {
            _ if self.fits != other.fits => self.fits,
            (false, false) => (self.luts, self.dsps) < (other.luts, other.dsps),
            (is_faster, _) => is_faster,
        }
    }
}

impl Search<'_> {
    /// Surveys `kernel`, and weighs it as it stands.
    fn open(&mut self, kernel: Graph) -> Result<Space> {
        let survey = Survey::new(kernel, self.top.function, self.options)?;
        let plain = Draft::new(survey.graph.clone(), self.top, self.options)?;
        let space = Space::new(survey, &plain);
        self.record(&space, None, plain, Vec::new());
        Ok(space)
    }

    /// Gives the place of the trial of `plan`, unless it cannot be built.
    fn weigh(&mut self, space: &Space, plan: &Plan) -> Option<usize> {
        let design = space.design(plan);
        let key = Some((std::ptr::from_ref(space), design.clone()));
        if let Some(known) = self.trials.iter().position(|it| it.key == key) {
            return Some(known);
        }
        let (mut kernel, kept) = emit(&space.survey, &design, &space.windows, self.options);
        debug_assert_eq!(crate::ir::verify(&kernel).map_err(|it| it.to_string()), Ok(()));
        variants::tidy(&mut kernel);
        Banking::allow(&mut kernel, self.options.device.ram().is_true_dual);
        let draft = Draft::new(kernel, self.top, self.options).ok()?;
        Some(self.record(space, Some(design), draft, kept))
    }

    fn record(
        &mut self,
        space: &Space,
        design: Option<Design>,
        draft: Draft,
        kept: Vec<Kept>,
    ) -> usize {
        let (estimate, number) = (&draft.estimate, self.trials.len());
        let tile = |Kept { memory, lengths, line }| Tile {
            memory: space.survey.memories.list[memory].name.clone(),
            lengths,
            line,
        };
        let mut trial = Trial {
            cycles: draft.cycles,
            luts: estimate.luts,
            dsps: estimate.dsps,
            rams: estimate.rams,
            fits: true,
            choices: choices(space, design.as_ref().unwrap_or(&Design::default()), &draft),
            tiles: kept.into_iter().map(tile).collect(),
            key: design.map(|design| (std::ptr::from_ref(space), design)),
        };
        trial.fits = self.fits(&trial);
        self.effort += draft.graph.node_count();
        if trial.fits && self.best.as_ref().is_none_or(|best| trial.beats(&self.trials[best.0])) {
            self.best = Some((number, draft));
        }
        self.trials.push(trial);
        number
    }

    fn fits(&self, trial: &Trial) -> bool {
        let Options { max_dsps, max_luts, port_bits, .. } = *self.options;
        match self.trials.first() {
            Some(plain) if !self.has_budget => {
                let fills_words =
                    port_bits.is_some() && trial.choices.iter().any(|it| it.lanes > 1);
                (trial.luts as f64 <= NEARLY_FREE * plain.luts as f64 || fills_words)
                    && trial.dsps <= plain.dsps
                    && trial.rams <= 2 * plain.rams + 4
                    && trial.cycles <= WORTH_IT * plain.cycles
            }
            _ => {
                max_dsps.is_none_or(|it| trial.dsps <= it)
                    && max_luts.is_none_or(|it| needed(trial.luts) <= it)
            }
        }
    }

    /// The places of the innermost loops that are worth a trial.
    fn busy(space: &Space) -> Vec<usize> {
        let (survey, leaves) = (&space.survey, &space.survey.leaves);
        (0..leaves.len())
            .filter(|&it| survey.work(leaves[it]) >= BUSY * survey.work(leaves[0]))
            .collect()
    }

    /// Makes `plan` the `other` one if that is better, and tells so.
    fn prefer(&mut self, space: &Space, plan: &mut Plan, other: Plan) -> bool {
        let (own, rival) = (self.weigh(space, plan), self.weigh(space, &other));
        let is_better = rival
            .is_some_and(|rival| own.is_none_or(|own| self.trials[rival].beats(&self.trials[own])));
        if is_better {
            *plan = other;
        }
        is_better
    }

    /// Tries banks, and for each loop the ways that need no more operators.
    fn frugally(&mut self, space: &Space) {
        let (mut plan, limit) = (space.plain(), self.effort + FRUGAL_EFFORT);
        let busy = Search::busy(space);
        let ways: Vec<Vec<Way>> = busy.iter().map(|&leaf| space.frugal_ways(leaf)).collect();
        if ways.iter().all(Vec::is_empty) && !space.waits_for_ram() {
            return;
        }
        let mut all = plan.clone();
        busy.iter()
            .zip(&ways)
            .for_each(|(&leaf, ways)| all.ways[leaf] = ways.first().copied().unwrap_or_default());
        if self.weigh(space, &all).is_some_and(|it| self.trials[it].fits) {
            return;
        }
        for (&leaf, ways) in busy.iter().zip(ways) {
            for way in ways {
                let mut other = plan.clone();
                other.ways[leaf] = way;
                if self.effort < limit
                    && self
                        .weigh(space, &other)
                        .is_some_and(|it| self.best.as_ref().is_some_and(|best| best.0 == it))
                {
                    plan = other;
                    break;
                }
            }
        }
    }

    /// Tries a lane for each element in a word of the ports.
    fn fill_words(&mut self, space: &Space) {
        let Some(bits) = self.options.port_bits else { return };
        let (survey, mut plan) = (&space.survey, space.plain());
        for leaf in Search::busy(space) {
            let own = Way { lanes: Some(survey.leaves[leaf]), ..Way::default() };
            let step = Atom::Iteration(survey.leaves[leaf]);
            let sizes = survey
                .graph
                .within(survey.leaves[leaf])
                .filter_map(|it| survey.accesses.get(&it))
                // An iteration that steps over several elements needs fewer lanes.
                .filter_map(|it| {
                    Some(it.at.offset.coefficient(step).abs().max(it.touch.size?.into()))
                });
            if let Some(size) = sizes.min().filter(|_| space.ways(leaf).contains(&own)) {
                (plan.ways[leaf], plan.lanes) =
                    (own, plan.lanes.max(u64::from(bits) / 8 / (size as u64).next_power_of_two()));
            }
        }
        while plan.lanes > 1 {
            plan.exceptions.clear();
            plan.exceptions = space.design(&plan).tiles;
            self.weigh(space, &plan);
            plan.lanes /= 2;
        }
    }

    /// Tries the loops over sliding windows unrolled, with line buffers or with shift registers.
    fn windows(&mut self, space: &Space) {
        let Some(kernel) = variants::unroll_windows(&space.survey) else { return };
        let Ok(space) = &self.open(kernel) else { return };
        let mut carried = space.survey.graph.clone();
        variants::carry(&mut carried);
        _ = self.open(carried);
        let ways =
            (0..space.survey.leaves.len()).map(|leaf| space.line_buffers(leaf).unwrap_or_default());
        self.weigh(space, &Plan { ways: ways.collect(), ..space.plain() });
        self.trials.iter_mut().for_each(|trial| trial.key = None);
    }

    /// Spends the budget.
    fn widen(&mut self, space: &Space) {
        let leaves = 0..space.survey.leaves.len();
        let mut plan =
            Plan { ways: leaves.map(|leaf| space.ways(leaf)[0]).collect(), ..space.plain() };
        if plan.ways.is_empty() {
            return;
        }
        let fits = |this: &mut Self, plan: &Plan| {
            this.weigh(space, plan).is_some_and(|it| this.trials[it].fits)
        };
        plan.lanes = TRIAL_LANES;
        while plan.lanes > 1 && !fits(self, &plan) {
            plan.lanes /= 2;
        }
        self.vary(space, &mut plan, self.effort + EFFORT / 2);
        self.scale(space, &mut plan);
        if plan.lanes > TRIAL_LANES {
            self.vary(space, &mut plan, EFFORT);
        }
    }

    /// Tries the other ways of each busy loop, and the other choice of tile for each array.
    fn vary(&mut self, space: &Space, plan: &mut Plan, limit: usize) {
        for leaf in Search::busy(space) {
            for way in space.ways(leaf) {
                let mut other = plan.clone();
                other.ways[leaf] = way;
                _ = self.effort < limit && self.prefer(space, plan, other);
            }
        }
        for memory in space.tileable() {
            let other = Plan { exceptions: &plan.exceptions ^ &[memory].into(), ..plan.clone() };
            _ = self.effort < limit && self.prefer(space, plan, other);
        }
    }

    /// Finds the number of lanes. Only those count that leave fewer strips than one less would.
    fn scale(&mut self, space: &Space, plan: &mut Plan) {
        let Some(count) = plan.ways.iter().find_map(|way| way.lanes).map(|it| space.count(it))
        else {
            return;
        };
        let with = |plan: &Plan, lanes: u64| Plan { lanes, ..plan.clone() };
        let (first, mut over) = (plan.lanes, MOST_LANES + 1);
        while 2 * plan.lanes < over {
            if !self.prefer(space, plan, with(plan, 2 * plan.lanes)) {
                over = 2 * plan.lanes;
            }
        }
        while plan.lanes <= first
            && plan.lanes > 1
            && self.prefer(space, plan, with(plan, plan.lanes / 2))
        {
            over = 2 * plan.lanes;
        }
        let is_even = |lanes: &u64| count.div_ceil(*lanes) < count.div_ceil(lanes - 1);
        let mut between: Vec<u64> =
            (plan.lanes + 1..over.min(MOST_LANES)).filter(is_even).collect();
        for _ in 0..BISECTIONS {
            let Some(&lanes) = between.get(between.len() / 2) else { break };
            let other = with(plan, lanes);
            let fits = self.weigh(space, &other).is_some_and(|it| self.trials[it].fits);
            self.prefer(space, plan, other);
            between.retain(|&it| it != lanes && (it > lanes) == fits);
        }
    }

    fn finish(self) -> Result<(Draft, Outcome)> {
        let Search { options, mut trials, .. } = self;
        let Some((chosen, draft)) = self.best else { return Err(too_small(options, &trials)) };
        let weighed = |(number, it): (usize, &Trial)| Weighed {
            lanes: it.choices.first().map_or(1, |it| it.lanes),
            cycles: it.cycles.round() as u64,
            luts: it.luts,
            dsps: it.dsps,
            fits: it.fits,
            is_chosen: number == chosen,
        };
        let designs = trials.iter().enumerate().map(weighed).collect();
        let Trial { mut choices, tiles, cycles, .. } = trials.swap_remove(chosen);
        let is_short =
            !self.has_budget || trials.iter().any(|it| !it.fits && it.cycles * AS_FAST < cycles);
        for choice in choices.iter_mut().filter(|it| it.limit.is_empty()) {
            let wider = trials
                .iter()
                .flat_map(|it| &it.choices)
                .filter(|it| it.line == choice.line && it.lanes > choice.lanes);
            let met = wider.map(|it| it.limit.clone()).find(|it| !it.is_empty() && !is_short);
            choice.limit = met.unwrap_or_else(|| {
                if is_short { "the budget" } else { "the loops around it" }.to_owned()
            });
        }
        Ok((
            draft,
            Outcome {
                max_dsps: options.max_dsps,
                max_luts: options.max_luts,
                choices,
                tiles,
                designs,
            },
        ))
    }
}

const BISECTIONS: usize = 3;

fn too_small(options: &Options, trials: &[Trial]) -> Error {
    let has_dsps = |it: &&Trial| options.max_dsps.is_none_or(|most| it.dsps <= most);
    let least = trials
        .iter()
        .filter(has_dsps)
        .min_by_key(|it| it.luts)
        .or(trials.iter().min_by_key(|it| (it.dsps, it.luts)));
    let least = least.expect("the kernel was weighed as it stands");
    let dsps = options.max_dsps.map(|most| format!("--max-dsps {}", most.max(least.dsps)));
    let luts = options.max_luts.map(|most| format!("--max-luts {}", most.max(needed(least.luts))));
    let flags = Vec::from_iter(dsps.into_iter().chain(luts)).join(" ");
    Error::new(format!("no design fits this budget; the least that works is `{flags}`"))
}

/// What `design` makes of each busy loop. The limit is left empty if the loop itself has none.
fn choices(space: &Space, design: &Design, draft: &Draft) -> Vec<Choice> {
    let survey = &space.survey;
    let line = |theta: Node| survey.graph.location(theta).map(|it| it.line);
    let choice = |leaf: usize| {
        let theta = survey.leaves[leaf];
        let shapes = || {
            survey.loops_around(theta).filter_map(|it| Some((line(it), *design.shapes.get(&it)?)))
        };
        let (lanes_line, lanes) =
            shapes().find(|it| it.1.lanes > 1).map_or((None, 1), |it| (it.0, it.1.lanes));
        let (interleaved_line, interleaved) =
            shapes().find(|it| it.1.turns > 1).map_or((None, 1), |it| (it.0, it.1.turns));
        let windows =
            design.windows.get(&theta).into_iter().flat_map(|it| &space.windows[it].windows);
        let innermost =
            draft.loops.iter().filter(|it| it.leaf == Some(leaf)).max_by_key(|it| it.depth);
        let limit = innermost.and_then(|it| it.limit.clone()).unwrap_or_default();
        Choice {
            line: line(theta),
            lanes,
            lanes_line,
            interleaved,
            interleaved_line,
            window: windows.map(|it| it.taps.len()).sum(),
            limit,
        }
    };
    Search::busy(space).into_iter().map(choice).collect()
}
