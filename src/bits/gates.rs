//! A network of and and xor gates, hashed and folded as it is built.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Not;

use hashbrown::HashMap;

/// A gate's output, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bit(u32);

impl Bit {
    pub(crate) const FALSE: Bit = Bit(0);
    pub(crate) const TRUE: Bit = Bit(1);

    pub(super) fn of_gate(index: usize) -> Bit {
        Bit(2 * index as u32)
    }

    /// The gate's place in its network. Operands come before their users.
    pub(crate) fn gate(self) -> usize {
        self.0 as usize / 2
    }

    pub(crate) fn is_negated(self) -> bool {
        self.0 % 2 == 1
    }

    pub(crate) fn negated_if(self, negate: bool) -> Bit {
        Bit(self.0 ^ u32::from(negate))
    }

    pub(super) fn plain(self) -> Bit {
        Bit(self.0 & !1)
    }
}

impl From<bool> for Bit {
    fn from(value: bool) -> Bit {
        Bit(value.into())
    }
}

impl Not for Bit {
    type Output = Bit;

    fn not(self) -> Bit {
        self.negated_if(true)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Gate {
    False,
    /// A bit from outside. An and with one that is `known` to all parties is free.
    Input {
        known: bool,
    },
    And(Bit, Bit),
    /// The operands are never negated.
    Xor(Bit, Bit),
}

#[derive(Debug)]
pub(crate) struct Gates {
    /// Each gate, with the round in which its output is ready.
    gates: Vec<(Gate, u32)>,
    made: HashMap<Gate, Bit>,
    /// No bit counts as ready before this round, and the latest in which one is.
    floor: u32,
    latest: u32,
}

impl Default for Gates {
    fn default() -> Self {
        Gates { gates: vec![(Gate::False, 0)], made: HashMap::new(), floor: 0, latest: 0 }
    }
}

impl Gates {
    pub(crate) fn len(&self) -> usize {
        self.gates.len()
    }

    pub(crate) fn gate(&self, index: usize) -> Gate {
        self.gates[index].0
    }

    /// The round in which `bit` is ready.
    pub(crate) fn time(&self, bit: Bit) -> u32 {
        self.gates[bit.gate()].1.max(self.floor)
    }

    pub(crate) fn is_known(&self, bit: Bit) -> bool {
        self.gate(bit.gate()) == Gate::Input { known: true }
    }

    /// Stops sharing the gates made so far with those to come.
    pub(crate) fn forget(&mut self) {
        self.made = HashMap::new();
    }

    /// Has the gates to come wait for all that are made so far, and for `round`. Gives that time.
    pub(crate) fn wait(&mut self, round: u32) -> u32 {
        self.floor = self.latest.max(self.floor).max(round);
        self.floor
    }

    pub(crate) fn input(&mut self, time: u32, known: bool) -> Bit {
        self.latest = self.latest.max(time);
        self.gates.push((Gate::Input { known }, time));
        Bit(2 * (self.len() as u32 - 1))
    }

    pub(crate) fn and(&mut self, a: Bit, b: Bit) -> Bit {
        let (a, b) = (a.min(b), a.max(b));
        if a == Bit::FALSE || a == !b {
            Bit::FALSE
        } else if a == Bit::TRUE || a == b {
            b
        } else {
            self.make(Gate::And(a, b), a, b, u32::from(!self.is_known(a) && !self.is_known(b)))
        }
    }

    pub(crate) fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    pub(crate) fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        let negate = a.is_negated() != b.is_negated();
        let (a, b) = (a.min(b).plain(), a.max(b).plain());
        let plain = match self.gate(b.gate()) {
            _ if a == b => Bit::FALSE,
            _ if a == Bit::FALSE => b,
            Gate::Xor(x, y) if x == a => y,
            Gate::Xor(x, y) if y == a => x,
            _ => self.make(Gate::Xor(a, b), a, b, 0),
        };
        plain.negated_if(negate)
    }

    /// One and gate, which both orders of `yes` and `no` share.
    pub(crate) fn select(&mut self, condition: Bit, yes: Bit, no: Bit) -> Bit {
        if condition.is_negated() {
            return self.select(!condition, no, yes);
        }
        let change = self.xor(yes, no);
        let changed = self.and(condition, change);
        self.xor(no, changed)
    }

    /// Whether all of `bits` are set. The earliest two are joined first.
    pub(crate) fn all(&mut self, bits: impl IntoIterator<Item = Bit>) -> Bit {
        let mut queue: Arrivals = bits.into_iter().map(|bit| self.arrival(bit)).collect();
        loop {
            let Some(Reverse((_, a))) = queue.pop() else { return Bit::TRUE };
            let Some(Reverse((_, b))) = queue.pop() else { return a };
            let both = self.and(a, b);
            queue.push(self.arrival(both));
        }
    }

    pub(super) fn arrival(&self, bit: Bit) -> Reverse<(u32, Bit)> {
        Reverse((self.time(bit), bit))
    }

    fn make(&mut self, gate: Gate, a: Bit, b: Bit, delay: u32) -> Bit {
        let time = self.time(a).max(self.time(b)) + delay;
        self.latest = self.latest.max(time);
        *self.made.entry(gate).or_insert_with(|| {
            self.gates.push((gate, time));
            Bit(2 * (self.gates.len() as u32 - 1))
        })
    }
}

/// Bits, the earliest first.
pub(super) type Arrivals = BinaryHeap<Reverse<(u32, Bit)>>;
