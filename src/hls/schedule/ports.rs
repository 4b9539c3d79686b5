//! Deals the ports of block RAMs out among the accesses of one region, cycle by cycle.

use hashbrown::{HashMap, HashSet};

use crate::hls::pragmas::Ports as Kind;

/// The port that writes. On some devices it can read too.
pub(super) const SECOND: u32 = 1;

#[derive(Default)]
pub(super) struct Ports {
    /// What ports each memory has.
    kinds: HashMap<u32, Kind>,
    /// For each memory, how many reads and writes the region makes.
    demand: HashMap<u32, [u32; 2]>,
    /// The interval, if cycles that far apart happen at once.
    modulus: Option<u32>,
    /// By memory, port and cycle.
    taken: HashSet<(u32, u32, u32)>,
    /// For each memory, how many reads each port has got.
    reads: HashMap<u32, [u32; 2]>,
}

impl Ports {
    /// Each access is given by its memory, and whether it writes.
    pub fn new(accesses: impl Iterator<Item = (u32, bool)>, kind: impl Fn(u32) -> Kind) -> Ports {
        let mut ports = Ports::default();
        for (memory, writes) in accesses {
            ports.kinds.insert(memory, kind(memory));
            ports.demand.entry(memory).or_default()[usize::from(writes)] += 1;
        }
        ports
    }

    /// The least interval in which every access gets a turn.
    pub fn interval(&self) -> u32 {
        let turns = |(memory, &[reads, writes]): (&u32, &[u32; 2])| match self.kinds[memory] {
            Kind::One => reads + writes,
            Kind::Simple => reads.max(writes),
            Kind::Two => (reads + writes).div_ceil(2).max(writes),
        };
        self.demand.iter().map(turns).fold(1, u32::max)
    }

    pub fn clear(&mut self, modulus: Option<u32>) {
        self.modulus = modulus;
        self.taken.clear();
        self.reads.clear();
    }

    /// The first cycle from `earliest` on in which a port is free, and that port.
    pub fn take(&mut self, memory: u32, writes: bool, earliest: u32) -> (u32, u32) {
        let (reads, stores) = (self.reads.entry(memory).or_default(), self.demand[&memory][1]);
        let (second, kind) = (reads[1] + stores, self.kinds[&memory]);
        let choices: &[u32] = match writes {
            _ if kind == Kind::One => &[0],
            true => &[SECOND],
            // The stores that are still to come need their turns.
            false if kind == Kind::Simple || self.modulus.is_some_and(|turns| second >= turns) => {
                &[0]
            }
            false if second < reads[0] => &[SECOND, 0],
            false => &[0, SECOND],
        };
        let mut turns =
            (earliest..).flat_map(|cycle| choices.iter().map(move |&port| (cycle, port)));
        let is_free = |&(cycle, port): &(u32, u32)| {
            self.taken.insert((memory, port, self.modulus.map_or(cycle, |turns| cycle % turns)))
        };
        let (cycle, port) = turns.find(is_free).expect("the interval has a turn for each");
        reads[port as usize] += u32::from(!writes);
        (cycle, port)
    }
}
