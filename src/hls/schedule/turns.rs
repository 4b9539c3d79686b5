//! Spreads the uses of a pipelined function over the cycles of a region, so that few copies serve all.

use hashbrown::HashMap;

use crate::ir::Region;

#[derive(Default)]
pub(super) struct Turns {
    /// How often the region uses each function, by its body.
    demand: HashMap<Region, u32>,
    /// Over how many cycles the uses may be spread. With none, each goes at once.
    cycles: Option<u32>,
    /// The interval, if cycles that far apart happen at once.
    modulus: Option<u32>,
    taken: HashMap<(Region, u32), u32>,
}

impl Turns {
    pub fn new(uses: impl Iterator<Item = Region>) -> Turns {
        let mut turns = Turns::default();
        uses.for_each(|unit| *turns.demand.entry(unit).or_default() += 1);
        turns
    }

    /// Whether any function is used twice.
    pub fn has_rivals(&self) -> bool {
        self.demand.values().any(|&count| count > 1)
    }

    pub fn spread(&mut self, cycles: Option<u32>) {
        self.cycles = cycles;
    }

    pub fn clear(&mut self, modulus: Option<u32>) {
        self.modulus = modulus;
        self.taken.clear();
    }

    /// The first cycle from `earliest` on in which a copy of `unit` is free.
    pub fn take(&mut self, unit: Region, earliest: u32) -> u32 {
        let Some(cycles) = self.cycles else { return earliest };
        let copies = self.demand[&unit].div_ceil(cycles.min(self.modulus.unwrap_or(cycles)));
        let is_free = |&cycle: &u32| {
            let taken =
                self.taken.entry((unit, self.modulus.map_or(cycle, |it| cycle % it))).or_default();
            *taken += 1;
            *taken <= copies
        };
        (earliest..).find(is_free).expect("the copies have a turn for each")
    }
}
