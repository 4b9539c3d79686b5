//! Records the rounds of scheduled code, and what each waits for, so that they can be shown.

use std::ops::Range;
use std::rc::Rc;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use super::Vector;
use super::graph::Graph;
use crate::ir::Location;
use crate::mpc::tape::code::{Code, Inst, Site, Tables};
use crate::mpc::tape::count::Counts;
use crate::mpc::tape::op::{Kind, Op};

/// Of the shares that an instruction waits for, this many of the latest are kept.
const MOST_SOURCES: usize = 16;

/// The rounds as they stand on the tape. Those of a loop's body come once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trace {
    pub(crate) rounds: Vec<Round>,
    pub(crate) shares: Vec<Share>,
    /// The rounds of a whole run, by the line that they are charged to.
    pub(crate) critical_path: Vec<(Option<Location>, u64)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Round {
    pub(crate) kind: Kind,
    pub(crate) shares: Range<usize>,
    /// The product of the trips of the loops around it, if they are known.
    pub(crate) trips: Option<u64>,
    pub(crate) is_in_branch: bool,
}

/// The members of a round that come from one place in the source.
#[derive(Clone, Debug, Default)]
pub(crate) struct Share {
    pub(crate) location: Option<Location>,
    pub(crate) instructions: u64,
    pub(crate) values: u64,
    /// Whether the round is charged to it.
    pub(crate) is_critical: bool,
    /// The shares of earlier rounds that it waits for, the latest first.
    pub(crate) sources: Vec<usize>,
}

impl Trace {
    /// Traces `code`, whose rounds are charged to `causes`.
    pub(in crate::mpc::tape) fn new(
        code: &Code,
        causes: &[Site],
        counts: &Counts,
        tables: &Tables,
    ) -> Trace {
        let critical_path = counts.figures(tables).critical_path;
        let (mut trace, mut share_of) = (Trace { critical_path, ..Trace::default() }, Vec::new());
        let mut scopes = vec![(Some(1u64), false)];
        for step in code.steps() {
            let (first, (trips, is_in_branch)) = (code.get(step.start), scopes[scopes.len() - 1]);
            match first.op {
                Op::If(_) => scopes.push((trips, true)),
                Op::Loop(own) => {
                    let trips = trips.zip(own).map(|(outer, own)| outer.saturating_mul(own.into()));
                    scopes.push((trips, is_in_branch));
                }
                Op::EndIf | Op::EndLoop => drop(scopes.pop()),
                _ => {}
            }
            if let Some(kind) = first.kind() {
                let (members, cause) =
                    (step.map(|index| code.get(index)), causes[trace.rounds.len()]);
                let shares = trace.add_shares(members, cause, tables, &mut share_of);
                trace.rounds.push(Round { kind, shares, trips, is_in_branch });
            }
        }
        trace.find_sources(code, tables, share_of);
        trace.drop_implied_sources();
        trace
    }

    /// The index of the round that has this share.
    pub(crate) fn round_of(&self, share: usize) -> usize {
        self.rounds.partition_point(|round| round.shares.end <= share)
    }

    /// Adds the shares of one round, and notes each member's in `share_of`.
    fn add_shares<'a>(
        &mut self,
        members: impl Iterator<Item = Inst<'a>>,
        cause: Site,
        tables: &Tables,
        share_of: &mut Vec<usize>,
    ) -> Range<usize> {
        let (start, mut places) = (self.shares.len(), IndexSet::<_, DefaultHashBuilder>::default());
        for member in members {
            let location = tables.locations[member.site as usize];
            let (index, is_new) = places.insert_full(location);
            self.shares.extend(is_new.then(|| Share { location, ..Share::default() }));
            let share = &mut self.shares[start + index];
            let is_word = member.kind() == Some(Kind::InputBits);
            share.values += if is_word { 1 } else { member.results[0].lanes().into() };
            share.instructions += 1;
            share_of.push(start + index);
        }
        // Members that are packed together have kept the place of only one of them.
        let location = tables.locations[cause as usize];
        let critical = &mut self.shares[start + places.get_index_of(&location).unwrap_or(0)];
        (critical.location, critical.is_critical) = (location, true);
        start..self.shares.len()
    }

    /// Follows the scheduler's dependences through the local instructions.
    fn find_sources(&mut self, code: &Code, tables: &Tables, share_of: Vec<usize>) {
        let graph =
            Graph::new(code, 0..code.len(), &mut vec![Vector::default(); tables.vectors.len()]);
        let (mut share_of, mut writers) = (share_of.into_iter(), vec![None; tables.vectors.len()]);
        // For each node, the shares that its users wait for.
        let mut awaited: Vec<Rc<[usize]>> = Vec::with_capacity(graph.len());
        for node in 0..graph.len() {
            let before =
                graph.before.of(node).iter().flat_map(|&source| &*awaited[source as usize]);
            let mut shares: Vec<usize> = before.copied().collect();
            if let Some(share) = graph.kinds[node].and_then(|_| share_of.next()) {
                let round = self.rounds[self.round_of(share)].shares.clone();
                shares.retain(|source| !round.contains(source));
                shares.append(&mut self.shares[share].sources);
                self.shares[share].sources = latest(std::mem::replace(&mut shares, vec![share]));
            }
            // A variable, or a vector that is written in pieces, also holds what it got before.
            for result in graph.inst(node).map_or(&[][..], |inst| inst.results) {
                let earlier =
                    writers[result.vector()].replace(node).filter(|&writer| writer != node);
                shares.extend(earlier.into_iter().flat_map(|writer| &*awaited[writer]));
            }
            awaited.push(latest(shares).into());
        }
    }

    /// Drops each source that a later one waits for anyway, if it is among the 128 shares before.
    fn drop_implied_sources(&mut self) {
        // For each share, bit `n` tells whether it waits for the one `n + 1` before it.
        let mut awaited: Vec<u128> = Vec::with_capacity(self.shares.len());
        for (index, share) in self.shares.iter_mut().enumerate() {
            let mut own = 0u128;
            share.sources.retain(|&source| {
                let Some(bit) = 1u128.checked_shl((index - source - 1) as u32) else { return true };
                let is_new = own & bit == 0;
                own |= bit | awaited[source].unbounded_shl((index - source) as u32);
                is_new
            });
            awaited.push(own);
        }
    }
}

fn latest(mut shares: Vec<usize>) -> Vec<usize> {
    shares.sort_unstable_by(|a, b| b.cmp(a));
    shares.dedup();
    shares.truncate(MOST_SOURCES);
    shares
}
