//! Picks the designs to weigh.
//!
//! With a budget, the lanes are doubled while they fit and pay. On the way each busy loop tries its
//! other ways, and each array tries doing with or without a tile. With no budget, only ways that
//! need no more operators are tried. The effort is counted in nodes, so every run gives the same.

use std::collections::BTreeSet;

use super::emit::emit;
use super::plan::{Plan, Space, Way};
use super::survey::Survey;
use super::trials::{PLAIN, Trials};
use super::{sizes, variants, windows};
use crate::analysis::affine::Atom;
use crate::error::Result;
use crate::hls::draft::{Draft, Top};
use crate::hls::memory::Banking;
use crate::hls::outcome::Outcome;
use crate::hls::thrift::Thrift;
use crate::hls::{Options, pragmas};
use crate::ir::{Graph, Node};

/// More would not fit the largest devices, and take long to weigh.
const MOST_LANES: u64 = 256;
/// Ways are first compared at so many lanes: enough to show their ports' limits, and quick to build.
const TRIAL_LANES: u64 = 8;
/// The nodes of all circuits that are built, after which no further way is tried. With a budget that
/// is some seconds, and without one less than a second.
const EFFORT: usize = 100_000;
const FRUGAL_EFFORT: usize = 20_000;
/// What the first comparison of the ways may take, which leaves the most for the lanes.
const FIRST_EFFORT: usize = EFFORT / 3;
/// A bound that the source does not have must gain this much, since calls beyond it gain nothing.
const WORTH_A_BOUND: f64 = 1.5;
/// Operators are shared only where there are fewer than this of a kind, which few loops exceed.
const MOST_OPERATORS: u32 = 64;

/// The circuit of a prepared `kernel`.
pub(in crate::hls) fn run(
    mut kernel: Graph,
    top: &Top,
    options: &Options,
) -> Result<(Draft, Outcome)> {
    let is_directed = |it| kernel.is_theta(it) && pragmas::is_directed(&kernel, it);
    if kernel.nodes_within(kernel.root()).any(is_directed) {
        Banking::allow(&mut kernel, options.device.ram().is_true_dual);
    }
    let mut trials = Trials::new(top, options);
    let plain = trials.open(variants::carried(&kernel), false)?;
    if options.has_budget() {
        let roomy = with_sizes(&mut trials, kernel, top).ok();
        roomy.iter().for_each(|space| unroll_windows(&mut trials, space));
        if trials[PLAIN].fits {
            roomy.iter().for_each(|space| widen(&mut trials, space));
            interleave(&mut trials, &plain);
        } else {
            shrink(&mut trials, &plain);
        }
    } else {
        interleave(&mut trials, &plain);
        fill_words(&mut trials, &plain);
        unroll_windows(&mut trials, &plain);
    }
    trials.finish()
}

/// The space of `kernel` for the calls whose sizes fit its arrays and line buffers. If an array then
/// lacks a tile only because its first subscript has no bound, that is bounded too.
fn with_sizes(trials: &mut Trials, kernel: Graph, top: &Top) -> Result<Space> {
    if !top.failures.is_empty() {
        return trials.open(kernel, false);
    }
    let survey = Survey::new(kernel, top.function, trials.options)?;
    let mut limits = survey.limits(&BTreeSet::new());
    let unrolled = variants::unroll_windows(&survey);
    let unrolled = unrolled.map(|it| Survey::new(it, top.function, trials.options)).transpose()?;
    if windows::limit_lines(unrolled.as_ref().unwrap_or(&survey), &mut limits) {
        return trials.open(sizes::confined(&survey.graph, top.function, &limits), false);
    }
    let rows = trials.open(sizes::confined(&survey.graph, top.function, &limits), false)?;
    let lacking = lacking_tiles(&rows, trials.options);
    let more = survey.limits(&lacking);
    if more == limits {
        return Ok(rows);
    }
    let all = trials.open(sizes::confined(&survey.graph, top.function, &more), false)?;
    let mut cycles = |space: &Space| trials.probe(space, &space.promising(TRIAL_LANES));
    let pays =
        cycles(&all).is_some_and(|own| cycles(&rows).is_none_or(|it| own * WORTH_A_BOUND <= it));
    Ok(if pays { all } else { rows })
}

/// The memories that lanes would like a tile of, and that can have none.
fn lacking_tiles(space: &Space, options: &Options) -> BTreeSet<usize> {
    let mut design = space.design(&space.promising(TRIAL_LANES));
    let (_, tiles) = emit(space, &design, options);
    design.tiles.retain(|&it| tiles.iter().all(|tile| tile.number != it));
    design.tiles
}

fn fits(trials: &mut Trials, space: &Space, plan: &Plan) -> bool {
    trials.weigh(space, plan).is_some_and(|it| trials[it].fits)
}

/// Makes `plan` the `other` one if that is better, and tells so.
fn prefer(trials: &mut Trials, space: &Space, plan: &mut Plan, other: Plan) -> bool {
    let (own, rival) = (trials.weigh(space, plan), trials.weigh(space, &other));
    let is_better = rival.is_some_and(|it| own.is_none_or(|own| trials[it].beats(&trials[own])));
    if is_better {
        *plan = other;
    }
    is_better
}

/// Halves the operators until the kernel fits, first with DSP blocks and then without.
fn shrink(trials: &mut Trials, space: &Space) {
    let has_too_many = |most: &u64| trials[PLAIN].dsps > *most;
    let blocks = trials.options.max_dsps.filter(has_too_many);
    let first = blocks.map_or(MOST_OPERATORS, |most| most.min(u32::MAX.into()) as u32);
    let halved = |most: u32| (0..u32::BITS).map(move |it| most >> it).take_while(|&it| it > 0);
    let mut weigh = |operators: Option<u32>, spares_dsps: bool| {
        trials
            .weigh_thrifty(space, Thrift { operators, spares_dsps })
            .is_some_and(|it| trials[it].fits)
    };
    halved(first).any(|it| weigh(Some(it), false));
    if blocks.is_some() && !weigh(None, true) {
        halved(MOST_OPERATORS).any(|it| weigh(Some(it), true));
    }
}

/// Tries banks, and for each loop the ways that need no more operators: first all at once.
fn interleave(trials: &mut Trials, space: &Space) {
    let (mut plan, limit) = (space.plain(), trials.effort + FRUGAL_EFFORT);
    let choices = Vec::from_iter(space.busy().into_iter().map(|it| (it, space.frugal_ways(it))));
    let firsts = choices.iter().filter_map(|(leaf, ways)| Some((*leaf, *ways.first()?)));
    let all = firsts.fold(plan.clone(), |plan, (leaf, way)| plan.with_way(leaf, way));
    if all == plan && !space.waits_for_ram() || fits(trials, space, &all) {
        return;
    }
    for (leaf, ways) in choices {
        let is_best = |other: &Plan| {
            trials.effort < limit && trials.weigh(space, other).is_some_and(|it| trials.is_best(it))
        };
        let better = ways.into_iter().map(|way| plan.with_way(leaf, way)).find(is_best);
        plan = better.unwrap_or(plan);
    }
}

/// Tries a lane for each element in a word of the ports, and then fewer.
fn fill_words(trials: &mut Trials, space: &Space) {
    let Some(bits) = trials.options.port_bits else { return };
    let (survey, mut plan) = (&space.survey, space.plain());
    for leaf in space.busy() {
        let own = Way { lanes: Some(survey.leaves[leaf]), ..Way::default() };
        // An iteration that steps over several elements needs fewer lanes.
        let step = |node: Node| {
            let access = survey.accesses.get(&node)?;
            let step = access.at.offset.coefficient(Atom::Iteration(survey.leaves[leaf]));
            Some(step.abs().max(access.touch.size?.into()))
        };
        let narrowest = survey.graph.within(survey.leaves[leaf]).filter_map(step).min();
        if let Some(bytes) = narrowest.filter(|_| space.ways(leaf).contains(&own)) {
            let in_word = u64::from(bits / u8::BITS) / (bytes as u64).next_power_of_two();
            plan = Plan { lanes: plan.lanes.max(in_word), ..plan.with_way(leaf, own) };
        }
    }
    while plan.lanes > 1 {
        let exceptions = space.design(&plan).tiles;
        trials.weigh(space, &Plan { exceptions, ..plan.clone() });
        plan.lanes /= 2;
    }
}

/// Tries the loops over sliding windows unrolled, with shift registers and with line buffers.
fn unroll_windows(trials: &mut Trials, space: &Space) {
    let Some(kernel) = variants::unroll_windows(&space.survey) else { return };
    let needs_more = variants::operators(&kernel) > variants::operators(&space.survey.graph);
    if needs_more && !trials.options.has_budget() {
        return;
    }
    let carried = variants::carried(&kernel);
    if let (Ok(_), Ok(space)) = (trials.open(carried, true), trials.open(kernel, true)) {
        let leaves = 0..space.survey.leaves.len();
        let ways = leaves.map(|leaf| space.line_buffers(leaf).unwrap_or_default()).collect();
        let plan = Plan { ways, ..space.plain() };
        // Weights that are read under a condition cannot leave the loops, but can be on the chip.
        if trials.weigh(&space, &plan).is_some() {
            trials.weigh(&space, &Plan { exceptions: space.tileable(), ..plan });
        }
    }
}

/// Spends the budget.
fn widen(trials: &mut Trials, space: &Space) {
    let mut plan = space.promising(TRIAL_LANES);
    if plan.ways.is_empty() {
        return;
    }
    while plan.lanes > 1 && !fits(trials, space, &plan) {
        plan.lanes /= 2;
    }
    let mut changes = changes(space);
    vary(trials, space, (&mut plan, &mut changes), true);
    // Of three designs, each may beat the next by its speed or its size, so plans can come again.
    let mut scaled = Vec::new();
    while !scaled.contains(&plan) {
        scale(trials, space, &mut plan);
        if scaled.contains(&plan) {
            return;
        }
        scaled.push(plan.clone());
        vary(trials, space, (&mut plan, &mut changes), false);
    }
}

/// A step from one plan to another.
#[derive(Clone, Copy)]
enum Change {
    /// The innermost loop at this place goes this way.
    Way(usize, Way),
    /// This memory gets a tile if it has none, and else loses it.
    Tile(usize),
}

/// The more promising ways of all busy loops come before the others of any.
fn changes(space: &Space) -> Vec<Change> {
    let ranked = |leaf| (0..).zip(space.ways(leaf)).map(move |(rank, way)| (rank, leaf, way));
    let mut ways: Vec<(u32, usize, Way)> = space.busy().into_iter().flat_map(ranked).collect();
    ways.sort_by_key(|&(rank, ..)| rank);
    let ways = ways.into_iter().map(|(_, leaf, way)| Change::Way(leaf, way));
    ways.chain(space.tileable().into_iter().map(Change::Tile)).collect()
}

/// Tries `changes` while the effort lasts, and drops those that do much harm. The round that
/// `is_first` leaves most of the effort for the later ones.
fn vary(
    trials: &mut Trials,
    space: &Space,
    (plan, changes): (&mut Plan, &mut Vec<Change>),
    is_first: bool,
) {
    let limit = if is_first { EFFORT.min(trials.effort + FIRST_EFFORT) } else { EFFORT };
    changes.retain(|&change| {
        if trials.effort >= limit {
            return true;
        }
        let other = match change {
            Change::Way(leaf, way) => plan.with_way(leaf, way),
            Change::Tile(memory) => {
                Plan { exceptions: &plan.exceptions ^ &BTreeSet::from([memory]), ..plan.clone() }
            }
        };
        let both = trials.weigh(space, plan).zip(trials.weigh(space, &other));
        let other =
            both.and_then(|(own, _)| narrowed(trials, space, other.clone(), own)).unwrap_or(other);
        // A way that is only smaller at few lanes may not scale as well as the more promising one.
        let is_slower = both.is_some_and(|(own, other)| !trials[other].is_faster(&trials[own]));
        if !(is_slower && is_first && matches!(change, Change::Way(..))) {
            prefer(trials, space, plan, other);
        }
        both.is_none_or(|(own, other)| trials[other].is_near(&trials[own]))
    });
}

/// `plan` with as many fewer lanes as make it fit, if it is then still faster than the trial `rival`.
fn narrowed(trials: &mut Trials, space: &Space, mut plan: Plan, rival: usize) -> Option<Plan> {
    loop {
        let own = trials.weigh(space, &plan).filter(|&it| trials[it].is_faster(&trials[rival]))?;
        if trials[own].fits {
            return Some(plan);
        }
        let most = (plan.lanes as f64 * trials.room_for(own)) as u64;
        plan.lanes = space.useful_lanes(&plan, 2..plan.lanes.min(most + 1)).pop()?;
    }
}

/// Finds the number of lanes: by doubling or halving, and then by bisection.
fn scale(trials: &mut Trials, space: &Space, plan: &mut Plan) {
    let with = |plan: &Plan, lanes: u64| Plan { lanes, ..plan.clone() };
    let first = plan.lanes;
    while 2 * plan.lanes <= MOST_LANES && prefer(trials, space, plan, with(plan, 2 * plan.lanes)) {}
    if plan.lanes == first {
        while plan.lanes > 1 && prefer(trials, space, plan, with(plan, plan.lanes / 2)) {}
    }
    let mut between = space.useful_lanes(plan, plan.lanes + 1..MOST_LANES.min(2 * plan.lanes));
    while let Some(&lanes) = between.get(between.len() / 2) {
        let has_room = fits(trials, space, &with(plan, lanes));
        prefer(trials, space, plan, with(plan, lanes));
        between.retain(|&other| if has_room { other > lanes } else { other < lanes });
    }
}
