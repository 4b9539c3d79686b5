//! The built-in passes, and the levels that are made of them.

use std::str::FromStr;

use super::inline::Allowance;
use super::pass::{Habits, Pass};
use super::{
    arguments, branch, cne, dne, exits, factor, fold, hoist, inline, invariant, invert, library,
    loops, memory, merge, order, rewrite, scalarize, select, sink, specialize, states, tail_calls,
    values,
};

const WHOLE: Habits = Habits::empty();
const LOCAL: Habits = Habits::LOCAL;
const COSTED: Habits = Habits::WEIGHS_COSTS;

/// Defines a constant for each pass, and the list of them all.
macro_rules! passes {
    ($($constant:ident $name:literal $summary:literal $habits:expr, $run:expr;)*) => {
        $(pub(crate) const $constant: Pass = Pass::managed($name, $summary, $habits, $run);)*
        const ALL: &[Pass] = &[$($constant),*];
    };
}

passes! {
    CNE "cne" "moves the users of congruent values to one of them"
        LOCAL.union(Habits::SUITS_HARDWARE),
        |graph, cx| cne::run(graph, cx.functions, &mut cx.phases);
    DNE "dne" "removes nodes, ports, functions and globals that nothing needs"
        LOCAL.union(Habits::THOROUGH).union(Habits::SUITS_HARDWARE),
        |graph, cx| dne::run(graph, cx.is_settled, &mut cx.phases);
    FOLD "fold" "folds constants and applies peepholes, with `branch` and `invariant`"
        LOCAL, |graph, cx| fold::run(graph, cx.functions, &mut cx.firings);
    REWRITE "rewrite" "gives arithmetic the cheapest form that the proved rules reach"
        COSTED,
        |graph, cx| rewrite::run(graph, cx.functions, cx.settings, cx.analyses, &mut cx.firings);
    BRANCH "branch" "folds gammas and thetas whose predicate is known"
        LOCAL, |graph, cx| branch::run(graph, cx.functions);
    INVARIANT "invariant" "takes values around the gammas and thetas that only pass them on"
        LOCAL, |graph, cx| invariant::run(graph, cx.functions);
    STATES "states" "takes states around calls and finite loops that do not need them"
        WHOLE, |graph, cx| states::run(graph, cx.functions);
    INLINE "inline" "replaces calls by their callees, where that pays"
        WHOLE, |graph, _| inline::run(graph, Allowance::MODEST);
    INLINE_MORE "inline-more" "also replaces calls by bigger callees, for a faster program"
        WHOLE, |graph, _| inline::run(graph, Allowance::GENEROUS);
    LIBRARY "library" "folds library calls on constants, and drops heap blocks that nothing reads"
        LOCAL.union(COSTED), |graph, cx| library::run(graph, cx.for_processor());
    TAIL_CALLS "tail-calls" "marks the calls that can be jumps"
        LOCAL.union(COSTED), |graph, cx| tail_calls::run(graph, cx.for_processor());
    SPECIALIZE "specialize" "copies a function for a function that it is given and calls in a loop"
        WHOLE, |graph, cx| specialize::run(graph, cx.functions);
    ORDER "order" "lists the nodes in an order that needs few registers"
        LOCAL.union(COSTED), |graph, cx| order::run(graph, cx.for_processor());
    ARGUMENTS "arguments" "propagates constant arguments and results, and removes dead ones"
        WHOLE, |graph, cx| arguments::run(graph, cx.functions);
    INVERT "invert" "turns a loop that tests first into a guarded one that tests last"
        LOCAL, |graph, cx| invert::run(graph, cx.functions);
    HOIST "hoist" "moves pure nodes out of the loops in which they do not change"
        LOCAL, |graph, cx| hoist::run(graph, cx.functions);
    SINK "sink" "moves pure nodes into the one arm that uses them"
        LOCAL, |graph, cx| sink::run(graph, cx.functions);
    FACTOR "factor" "moves what ends every arm of a gamma behind it"
        LOCAL, |graph, cx| factor::run(graph, cx.functions);
    EXITS "exits" "computes the final values of counted loops' counters"
        LOCAL.union(COSTED), |graph, cx| exits::run(graph, cx.functions, cx.settings.model);
    ADVANCE "advance" "steps the counters of a loop ahead of its early exits"
        WHOLE, |graph, _| loops::advance::run(graph);
    MERGE "merge" "merges a gamma into an earlier one that settles its choice"
        LOCAL, |graph, cx| merge::run(graph, cx.functions);
    SELECT "select" "replaces gammas with cheap arms by selects"
        LOCAL, |graph, cx| select::run(graph, cx.functions);
    SELECT_SHORT "select-short" "replaces only those gammas by selects for which that pays on a processor"
        LOCAL, |graph, cx| select::run_short(graph, cx.functions);
    UNROLL "unroll" "unrolls short counted loops in full"
        COSTED, |graph, cx| loops::unroll::run(graph, cx.settings.model);
    UNROLL_PARTIAL "unroll-partial" "unrolls small counted loops four times"
        WHOLE, |graph, _| loops::unroll::run_partial(graph);
    UNROLL_MORE "unroll-more" "unrolls longer counted loops in full, for a faster program"
        LOCAL, |graph, cx| loops::unroll_fast::run_in_full(graph, cx.functions);
    UNROLL_INNER "unroll-inner" "runs the iterations of small innermost loops in groups, with one test for each"
        LOCAL, |graph, cx| loops::unroll_fast::run_by_factor(graph, cx.functions);
    UNSWITCH "unswitch" "takes a branch that never changes out of its loop"
        LOCAL, |graph, cx| loops::unswitch::run(graph, cx.functions);
    WIDEN "widen" "makes the counters that index memory as wide as an address"
        WHOLE, |graph, cx| loops::widen::run(graph, cx.functions, cx.analyses);
    END_TESTS "end-tests" "makes a loop with a constant count test for equality"
        LOCAL.union(COSTED), |graph, cx| loops::end_tests::run(graph, cx.for_processor());
    IDIOMS "idioms" "replaces loops that fill or copy an array by `memset` and `memcpy`"
        WHOLE, |graph, cx| loops::idioms::run(graph, cx.functions, cx.analyses);
    UNROLL_AND_JAM "unroll-and-jam" "runs several iterations of an outer loop through one inner loop"
        COSTED, |graph, cx| loops::jam::run(graph, cx.settings.model);
    DISTRIBUTE "distribute" "parts the work of a loop that must wait from the rest"
        COSTED, |graph, cx| loops::distribute::run(graph, cx.settings.model);
    FUSE "fuse" "makes one loop of neighbours with the same count"
        COSTED, |graph, cx| loops::fuse::run(graph, cx.settings.model);
    INTERCHANGE "interchange" "swaps the two innermost loops of a nest"
        COSTED, |graph, cx| loops::interchange::run(graph, cx.settings.model);
    STRIP_MINE "strip-mine" "cuts long loops into strips"
        COSTED, |graph, cx| loops::strip::run(graph, cx.settings.model);
    STRENGTH "strength" "replaces products of counters by running sums"
        WHOLE, |graph, _| loops::strength::run(graph);
    SURFACE "surface" "brings out the recurrences of loops: cells beside indices, inner loops apart"
        WHOLE, |graph, _| _ = loops::surface::run(graph);
    PROMOTE "promote" "splits allocas that are only accessed at constant offsets into values"
        LOCAL, |graph, cx| memory::promote::run(graph, cx.functions);
    FORWARD "forward" "replaces loads by what memory is known to hold"
        WHOLE, |graph, cx| memory::forward::run(graph, cx.functions, cx.analyses);
    DSE "dse" "removes stores that nothing can read"
        Habits::KEEPS_POINTERS,
        |graph, cx| memory::dead_stores::run(graph, cx.functions, cx.analyses);
    GLOBALS "globals" "folds what is never written, and drops what is never read"
        Habits::KEEPS_POINTERS, |graph, cx| memory::globals::run(graph, cx.functions, cx.analyses);
    LOOP_CELLS "loop-cells" "keeps cells in variables while a loop runs"
        COSTED, |graph, cx| loops::cells::run(graph, cx.functions, cx.analyses, cx.settings.model);
    CARRY "carry" "passes cells from one iteration to a later one"
        WHOLE, |graph, _| loops::carry::run(graph);
    HEADS "heads" "moves a load that every arm makes ahead of them"
        WHOLE, |graph, _| memory::heads::run(graph);
    FIELDS "fields" "splits accesses of whole structs"
        WHOLE, |graph, _| memory::fields::run(graph);
    SCALARIZE "scalarize" "replaces vectors by their lanes"
        LOCAL, |graph, cx| scalarize::run(graph, cx.functions);
    SPLIT_STATES "split-states" "gives memory that cannot overlap separate states"
        WHOLE, |graph, _| memory::split_states::run(graph);
    SCCP "sccp" "propagates constants, ranges and known bits through gammas and thetas"
        WHOLE, |graph, cx| values::sccp::run(graph, cx.functions, cx.analyses);
    REMAINDERS "remainders" "subtracts instead of dividing, where a remainder has at most two quotients"
        WHOLE, |graph, cx| values::remainders::run(graph, cx.functions, cx.analyses);
    NARROW "narrow" "gives integer operations and ports the fewest bits that do"
        WHOLE, |graph, _| values::narrow::run(graph);
    REMAT "remat" "recomputes constants and fixed addresses where they are used"
        WHOLE, |graph, _| values::remat::run(graph);
}

pub(crate) const O1: &[Pass] = &[FOLD, DNE, PROMOTE, STATES, CNE, FORWARD, SCCP, FOLD, DSE, DNE];

#[rustfmt::skip]
pub(crate) const O2: &[Pass] = &[
    FOLD, DNE, PROMOTE, GLOBALS, INLINE, ARGUMENTS, FOLD, DNE, PROMOTE, MERGE, INVERT,
    STATES, CNE, LIBRARY, FORWARD, FOLD, DNE, GLOBALS, DSE, DNE, PROMOTE, INLINE, ARGUMENTS,
    HOIST, LOOP_CELLS, SCCP, FOLD, DNE, STATES, EXITS, UNROLL,
    CNE, FOLD, DNE, PROMOTE, FORWARD, SCCP, FOLD, DNE, LIBRARY, GLOBALS, DSE,
    MERGE, FACTOR, SELECT, FOLD, CNE, DNE, REWRITE, DNE, SINK, DNE,
    END_TESTS, ORDER, TAIL_CALLS,
];

#[rustfmt::skip]
pub(crate) const O3: &[Pass] = &[
    FOLD, DNE, PROMOTE, INLINE, ARGUMENTS, FOLD, DNE, PROMOTE, MERGE, INVERT,
    STATES, CNE, LIBRARY, FORWARD, FOLD, DNE, GLOBALS, DSE, DNE, PROMOTE, SPECIALIZE,
    INLINE_MORE, ARGUMENTS, FOLD, DNE, PROMOTE, MERGE, CNE, HOIST, LOOP_CELLS, SCCP, FOLD, DNE,
    LIBRARY, HOIST, UNSWITCH, FOLD, DNE, STATES, IDIOMS, EXITS, FOLD, DNE, UNROLL_MORE,
    FOLD, CNE, DNE, PROMOTE, FORWARD, SCCP, FOLD, DNE, LIBRARY, GLOBALS, DSE, LOOP_CELLS,
    MERGE, SELECT_SHORT, FOLD, DNE, UNROLL_INNER, FOLD, DNE, WIDEN, HOIST, FOLD, CNE, DNE,
    REMAINDERS, REWRITE, DNE, SINK, DNE, END_TESTS, ORDER, TAIL_CALLS,
];

/// The names that stand for the passes of a level in a list.
pub(super) const LEVELS: [(&str, &[Pass]); 4] = [("O0", &[]), ("O1", O1), ("O2", O2), ("O3", O3)];

impl Pass {
    /// The built-in passes.
    pub fn all() -> &'static [Pass] {
        ALL
    }
}

impl FromStr for Pass {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<Pass, UnknownPass> {
        ALL.iter().find(|pass| pass.name() == name).cloned().ok_or(UnknownPass(name.to_owned()))
    }
}

/// A name that no pass has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no pass called `{0}`; {advice}", advice = self.advice())]
pub struct UnknownPass(String);

impl UnknownPass {
    /// The name that was probably meant, or else all names.
    fn advice(&self) -> String {
        let (typed, names) = (self.0.to_lowercase(), ALL.iter().map(Pass::name));
        let distance = |name: &&str| strsim::osa_distance(&typed, &name.to_lowercase());
        let nearest = names.clone().chain(LEVELS.map(|level| level.0)).min_by_key(distance);
        match nearest.filter(|name| distance(name) <= typed.len().div_ceil(3)) {
            Some(name) if name == self.0 => "that is a level".to_owned(),
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("the passes are {}", names.collect::<Vec<_>>().join(", ")),
        }
    }
}
