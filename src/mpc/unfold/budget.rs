//! How far loops are unrolled, and how big a program may get.

use super::{Flow, Stop, Unfolder};
use crate::analysis::{Dependence, ReduceKind};
use crate::ir::Node;
use crate::mpc::circuit::{Op, Word};

/// The most words in a circuit, and the most nodes of the graph that are run to make it.
const MOST_WORDS: u64 = 1 << 24;
const MOST_STEPS: u64 = 1 << 27;
/// The most calls that are run. A recursion that doubles gets here long before it runs out of
/// steps.
const MOST_CALLS: u64 = 1 << 21;
/// How many nodes of the graph cost as much to run as one word does to keep.
const STEPS_PER_WORD: u64 = 32;
/// The body of a loop on the tape gets this part of the budget.
const BODY_SHARE: u64 = 16;
/// A serial loop gets this part, if an iteration has at least this many words.
const SERIAL_SHARE: u64 = 64;
const LEAST_SERIAL_WORDS: u64 = 64;
/// A fork-join of this bulk costs the compiler too much unrolled, and runs on vectors.
const HEAVY: Bulk = Bulk { iterations: 4, weight: 1 << 14 };
/// So does a lighter one that the loops around it repeat, until all its runs have this weight.
const HEAVY_IF_REPEATED: Bulk = Bulk { iterations: 16, weight: 1 << 11 };
const WEIGHT_OF_REPEATS: u64 = 1 << 16;
/// Iterations wait for each other if fewer than so many of them add a round.
const ITERATIONS_PER_ROUND: u64 = 8;
/// The most iterations in one trip of a loop whose count is known only at run time.
const MOST_COPIES: u64 = 256;
/// After this many iterations or this much work, a loop's cost so far is trusted to tell what the
/// rest would cost.
const TRIAL_ITERATIONS: u64 = 256;
const TRIAL_WORK: u64 = 1 << 19;
/// What it costs to load or store one element, in nodes of the graph that are run.
const STEPS_PER_ACCESS: u64 = 8;

/// The least count of a loop, and the least that it weighs unrolled.
struct Bulk {
    iterations: u64,
    weight: u64,
}

/// What the iterations of one loop have cost.
pub(super) struct Meter {
    count: Option<u64>,
    done: u64,
    /// The work, the weight and the latest round when the loop began, with its first word, and the
    /// rounds of its first iteration.
    work: u64,
    weight: u64,
    words: usize,
    time: u32,
    first_rounds: u64,
    recurs_in_memory: bool,
    may_roll: bool,
    copies: Option<u64>,
    /// How many fork-joins had had their addresses tested.
    tested: u64,
}

/// The rest of a loop, as a loop on the tape whose body holds `copies` iterations.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub copies: u64,
    pub trips: Option<u64>,
    /// Whether it stops while iterations are left, once they are too few for a trip.
    pub leaves_rest: bool,
}

impl Meter {
    pub(super) fn count_iteration(&mut self) {
        self.done += 1;
    }

    pub(super) fn must_unroll(&mut self) {
        self.may_roll = false;
    }

    /// Whether each iteration is wide and waits for the whole of the last. Unrolling such a loop
    /// saves no round: its iterations neither overlap nor compose.
    fn is_serial(&self, each: u64, rounds: u64) -> bool {
        let later = (rounds - self.first_rounds).checked_div(self.done - 1).unwrap_or(0);
        self.recurs_in_memory && each >= LEAST_SERIAL_WORDS && later >= self.first_rounds.max(1)
    }
}

impl Unfolder<'_> {
    pub(super) fn meter(&self, theta: Node, count: Option<u64>) -> Meter {
        let mut reduces = self.fork_joins.get(theta).into_iter().flat_map(|found| &found.reduces);
        Meter {
            count,
            done: 0,
            work: self.work(),
            weight: self.circuit.weight().into(),
            words: self.circuit.len(),
            time: self.circuit.latest,
            first_rounds: 0,
            recurs_in_memory: reduces.any(|reduce| {
                matches!(reduce.kind, ReduceKind::Sequential(Dependence::Memory { .. }))
            }),
            may_roll: self.lanes.shape.is_empty(),
            copies: None,
            tested: self.tested,
        }
    }

    /// Counts an iteration, and says whether the rest should now go on the tape.
    pub(super) fn cut(&self, meter: &mut Meter) -> Flow<Option<Cut>> {
        let rounds = u64::from(self.circuit.latest - meter.time);
        meter.done += 1;
        if meter.done == 1 {
            meter.first_rounds = rounds;
        }
        let each = (self.work() - meter.work).div_ceil(meter.done);
        let left = meter.count.map(|count| count.saturating_sub(meter.done));
        // A loop with no count is taken to be half done.
        let rest = each.saturating_mul(left.unwrap_or(meter.done));
        if !meter.may_roll {
            let limit = MOST_WORDS + MOST_STEPS / STEPS_PER_WORD;
            // A few heavy iterations tell less: those of a triangle are twice the average.
            let is_hopeless = (meter.done >= TRIAL_ITERATIONS && rest > limit)
                || (meter.done > 1 && each * meter.done >= TRIAL_WORK && rest > 2 * limit);
            return if is_hopeless { Err(self.too_big()) } else { Ok(None) };
        }
        // On the tape, the addresses of its fork-joins could not be tested.
        let rolls_early = meter.is_serial(each, rounds) && meter.tested == self.tested;
        let budget = self.options.unroll_budget / if rolls_early { SERIAL_SHARE } else { 1 };
        // It takes two iterations to see whether they wait for each other.
        let is_known = meter.done > 1 || each > budget / BODY_SHARE;
        if is_known && rest > budget && meter.copies.is_none() {
            meter.copies = Some(
                left.map_or(1, |left| (budget / BODY_SHARE / each).clamp(1, left.div_ceil(2))),
            );
        }
        // Iterations are peeled off until the rest are whole trips.
        let copies =
            meter.copies.filter(|&copies| left.is_none_or(|left| left.is_multiple_of(copies)));
        Ok(copies.map(|copies| Cut {
            copies,
            trips: left.map(|left| left / copies),
            leaves_rest: false,
        }))
    }

    /// Whether the iterations so far show a loop too costly to be compiled one by one.
    pub(super) fn is_heavy(&self, meter: &Meter) -> bool {
        let (count, runs) =
            (meter.count.unwrap_or(0), self.innermost_loop.map_or(1, |state| state.runs));
        let weight = count.saturating_mul(self.work() - meter.work) / (meter.done + 1);
        let reaches = |least: Bulk| count >= least.iterations && weight >= least.weight;
        reaches(HEAVY)
            || (reaches(HEAVY_IF_REPEATED) && weight.saturating_mul(runs) >= WEIGHT_OF_REPEATS)
    }

    /// Whether the later iterations have added to the rounds of the first.
    pub(super) fn has_waited(&self, meter: &Meter) -> bool {
        let later = u64::from(self.circuit.latest - meter.time).saturating_sub(meter.first_rounds);
        ITERATIONS_PER_ROUND * later > meter.done
    }

    /// Whether a loop with no count has used its budget up.
    pub(super) fn is_long(&self, meter: &Meter) -> bool {
        self.work() - meter.work > self.options.unroll_budget
    }

    /// How many iterations like those so far may share a trip, if they have rounds to share.
    pub(super) fn most_copies(&self, meter: &Meter) -> u64 {
        let is_loop = |word: Word| matches!(self.circuit[word].op, Op::Loop(_));
        let shares = self.has_rounds_since(meter.words)
            && !self.circuit.words_from(meter.words).any(is_loop);
        let each = (self.work() - meter.work).div_ceil(meter.done + 1).max(1);
        if shares { MOST_COPIES.min(self.options.unroll_budget / BODY_SHARE / each) } else { 1 }
    }

    /// Whether the parties may have to talk for any word but the first `start`.
    pub(super) fn has_rounds_since(&self, start: usize) -> bool {
        self.circuit.words_from(start).map(|word| &self.circuit[word]).any(|node| match node.op {
            Op::Reveal { .. } => true,
            Op::Sum { .. } | Op::Load { .. } | Op::Store { .. } | Op::View(..) | Op::Total(_) => {
                false
            }
            _ => !node.public,
        })
    }

    /// What unfolding has cost so far, in words.
    fn work(&self) -> u64 {
        u64::from(self.circuit.weight()) + self.steps / STEPS_PER_WORD
    }

    pub(super) fn check_size(&mut self) -> Flow<()> {
        self.steps += 1;
        // No other way to compile it would be smaller, so the verdict outlasts what is taken back.
        self.is_too_big |= u64::from(self.circuit.weight()).max(self.choices.len() as u64)
            > MOST_WORDS
            || self.steps > MOST_STEPS;
        if self.is_too_big { Err(self.too_big()) } else { Ok(()) }
    }

    /// Counts `count` accesses before they are made, so that too many are refused at once.
    pub(super) fn plan_accesses(&mut self, count: u64) -> Flow<()> {
        self.steps =
            self.steps.saturating_add(count.saturating_mul(STEPS_PER_ACCESS)).min(MOST_STEPS);
        self.check_size()
    }

    pub(super) fn count_call(&mut self) -> Flow<()> {
        self.calls += 1;
        if self.calls > MOST_CALLS {
            let message = format!("this takes the program past the limit of {MOST_CALLS} calls");
            return Err(self.refuse(message, "every call of a recursion is compiled; write a loop"));
        }
        self.check_size()
    }

    /// Ends unfolding, past all that would try another way, for `search` to change its form.
    pub(super) fn give_up_for(&mut self, search: Node) -> Stop {
        self.unfit_search.get_or_insert(search);
        self.is_too_big = true;
        self.too_big()
    }

    /// About how many operations the iterations so far have come to.
    pub(super) fn weight_since(&self, meter: &Meter) -> u64 {
        u64::from(self.circuit.weight()).saturating_sub(meter.weight)
    }

    pub(super) fn too_big(&self) -> Stop {
        let what = if self.graph.is_theta(self.node) { "this loop" } else { "this" };
        let message = format!(
            "{what} takes the program past the limit of {MOST_WORDS} operations on secrets, or \
             {MOST_STEPS} in all"
        );
        self.refuse(
            message,
            "lower its bound, or make its condition public so that it can stay a loop",
        )
    }
}
