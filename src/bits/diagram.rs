//! Binary decision diagrams of gates.
//!
//! With the bits of equal weight side by side, sums, comparisons and bitwise operations have
//! diagrams of linear size. Products do not, so every question comes with a limit on the work.

use hashbrown::HashMap;

use super::{Bit, Gate, Gates};

/// Twice a node's index, plus 1 for its negation. Node 0 is false.
type Edge = u32;

const UNKNOWN: Edge = Edge::MAX;
const CACHE_BITS: u32 = 14;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    /// The greatest level is decided first.
    level: u32,
    /// Never negated, which makes a diagram unique.
    low: Edge,
    high: Edge,
}

pub(crate) struct Diagrams {
    nodes: Vec<Decision>,
    made: HashMap<Decision, Edge>,
    /// Recent operands and results. Those of an xor are stored with the greater operand first.
    cache: Vec<[Edge; 3]>,
    of_gate: Vec<Edge>,
    /// The steps that the present question may still take.
    pub steps: u64,
}

impl Default for Diagrams {
    fn default() -> Self {
        Diagrams {
            nodes: vec![Decision { level: 0, low: 0, high: 0 }],
            made: HashMap::new(),
            cache: vec![[0; 3]; 1 << CACHE_BITS],
            of_gate: vec![0],
            steps: 0,
        }
    }
}

impl Diagrams {
    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Gives an input its place in the order, which is above 0 and its own.
    pub(crate) fn declare(&mut self, input: Bit, level: u32) {
        self.of_gate.resize(self.of_gate.len().max(input.gate() + 1), UNKNOWN);
        self.of_gate[input.gate()] = self.decide(level, 0, 1);
    }

    /// The levels of some inputs that make `goal` true when only they are set, if any do.
    /// There is no answer if the steps run out.
    pub(crate) fn satisfy(&mut self, gates: &Gates, goal: Bit) -> Option<Option<Vec<u32>>> {
        let mut edge = self.diagram(gates, goal)?;
        let mut set = Vec::new();
        while edge > 1 {
            let level = self.level(edge);
            let (low, high) = self.branches(edge, level);
            set.extend((low == 0).then_some(level));
            edge = if low == 0 { high } else { low };
        }
        Some((edge == 1).then_some(set))
    }

    fn diagram(&mut self, gates: &Gates, goal: Bit) -> Option<Edge> {
        self.of_gate.resize(gates.len(), UNKNOWN);
        let mut pending = vec![goal];
        while let Some(&bit) = pending.last() {
            let gate = gates.gate(bit.gate());
            let (None, Gate::And(a, b) | Gate::Xor(a, b)) = (self.known(bit), gate) else {
                pending.pop();
                continue;
            };
            let is_and = matches!(gate, Gate::And(..));
            self.of_gate[bit.gate()] = match (self.known(a), self.known(b)) {
                (Some(0), _) | (_, Some(0)) if is_and => 0,
                (Some(a), Some(b)) => self.apply(is_and, a, b)?,
                (first, _) => {
                    pending.push(if first.is_none() { a } else { b });
                    continue;
                }
            };
        }
        self.known(goal)
    }

    fn known(&self, bit: Bit) -> Option<Edge> {
        let edge = self.of_gate[bit.gate()];
        (edge != UNKNOWN).then(|| edge ^ Edge::from(bit.is_negated()))
    }

    /// The and, or else the xor, of two diagrams.
    fn apply(&mut self, is_and: bool, a: Edge, b: Edge) -> Option<Edge> {
        let (a, b) = (a.min(b), a.max(b));
        match is_and {
            true if a == 0 || a == b ^ 1 => return Some(0),
            true if a == 1 || a == b => return Some(b),
            false if a <= 1 || a ^ b <= 1 => return Some(a ^ b),
            _ => {}
        }
        let key = if is_and { [a, b] } else { [b, a] };
        let hash = (u64::from(key[0]) << 32 | u64::from(key[1])).wrapping_mul(0x9e3779b97f4a7c15);
        let slot = (hash >> (64 - CACHE_BITS)) as usize;
        if self.cache[slot][..2] == key {
            return Some(self.cache[slot][2]);
        }
        self.steps = self.steps.checked_sub(1)?;
        let level = self.level(a).max(self.level(b));
        let (a, b) = (self.branches(a, level), self.branches(b, level));
        let (low, high) = (self.apply(is_and, a.0, b.0)?, self.apply(is_and, a.1, b.1)?);
        let result = self.decide(level, low, high);
        self.cache[slot] = [key[0], key[1], result];
        Some(result)
    }

    fn level(&self, edge: Edge) -> u32 {
        self.nodes[edge as usize / 2].level
    }

    fn branches(&self, edge: Edge, level: u32) -> (Edge, Edge) {
        let (node, negated) = (self.nodes[edge as usize / 2], edge & 1);
        if node.level == level { (node.low ^ negated, node.high ^ negated) } else { (edge, edge) }
    }

    fn decide(&mut self, level: u32, low: Edge, high: Edge) -> Edge {
        if low == high {
            return low;
        }
        let negated = low & 1;
        let node = Decision { level, low: low ^ negated, high: high ^ negated };
        let plain = self.made.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            2 * (self.nodes.len() as Edge - 1)
        });
        *plain ^ negated
    }
}
