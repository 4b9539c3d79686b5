//! Deals a limited number of operators out among the nodes of one region, cycle by cycle.

use hashbrown::HashMap;

use crate::ir::Node;

#[derive(Default)]
pub(super) struct Rations {
    pub list: Vec<Ration>,
    /// The products and shifts that must share, each with the delay of the muxes ahead of it.
    pub muxes: HashMap<Node, u32>,
    /// The interval, if cycles that far apart happen at once.
    modulus: Option<u32>,
    /// How many copies are in use, by the index of their ration and the cycle.
    taken: HashMap<(usize, u32), u32>,
    /// The cycle after the last of those.
    end: u32,
}

/// The operators of one kind.
pub(super) struct Ration {
    pub copies: u32,
    pub needs: HashMap<Node, Need>,
    /// Whether the uses of several iterations interleave. If not, a recurrence keeps them apart.
    pub is_cyclic: bool,
}

/// So many copies for so many cycles. A loop or branch needs them for all that is in it.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub copies: u32,
    pub cycles: u32,
}

impl Rations {
    /// The least interval in which each use gets a turn.
    pub fn interval(&self) -> u32 {
        let cyclic = self.list.iter().filter(|it| it.is_cyclic);
        cyclic.map(|it| (it.needs.len() as u32).div_ceil(it.copies)).fold(1, u32::max)
    }

    pub fn clear(&mut self, modulus: Option<u32>) {
        (self.modulus, self.end) = (modulus, 0);
        self.taken.clear();
    }

    /// The first cycle from `earliest` on in which all is free that `node` needs.
    pub fn take(&mut self, node: Node, earliest: u32) -> u32 {
        let Rations { list, modulus, taken, end, .. } = self;
        let own = list
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it, *it.needs.get(&node)?)));
        let turns = |start: u32| {
            let modulus = *modulus;
            own.clone().flat_map(move |(index, ration, need)| {
                let period = modulus.filter(|_| ration.is_cyclic).unwrap_or(u32::MAX);
                (start..start + need.cycles)
                    .map(move |it| ((index, it % period), need.copies, ration.copies))
            })
        };
        let is_free = |&start: &u32| {
            turns(start).all(|(turn, needed, all)| taken.get(&turn).unwrap_or(&0) + needed <= all)
        };
        // Two rations that go round may have no free cycle in common.
        let last = earliest.max(*end) + modulus.unwrap_or(0);
        let start = (earliest..=last).find(is_free).unwrap_or(earliest);
        for (turn, needed, _) in turns(start) {
            *taken.entry(turn).or_default() += needed;
            *end = (turn.1 + 1).max(*end);
        }
        start
    }
}
